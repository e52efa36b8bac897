//! Reaching the store: through its daemon if one runs, and otherwise by opening it in this process.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use dedupd::http::{Client, Endpoint, Request};
use dedupd::{Access, Config, Engine, Policy};
use tempfile::TempDir;

use super::{interrupt, output};

#[derive(clap::Args)]
#[command(next_help_heading = "The store")]
pub struct StoreOptions {
    /// The data directory [default: $DEDUPD_DATA, or ./dedupd-data]
    #[arg(long, global = true, value_name = "DIR")]
    data: Option<PathBuf>,
    /// A daemon's TCP address, in place of a data directory [default: $DEDUPD_URL]
    #[arg(long, global = true, value_name = "http://HOST:PORT")]
    url: Option<url::Url>,
    /// The bearer token for --url
    #[arg(long, global = true, env = "DEDUPD_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A policy file or preset (default, dedup.v5) for a new store
    #[arg(long, global = true, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The memory budget
    #[arg(long, global = true, value_name = "SIZE", default_value = "1GiB")]
    memory: ByteSize,
    /// Worker threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

/// A client, and the temporary store behind it if there is one.
pub struct Scratch {
    pub client: Client,
    _folder: Option<TempDir>,
}

fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

impl StoreOptions {
    pub fn connect(&self, access: Access) -> Result<Client> {
        ensure!(self.data.is_none() || self.url.is_none(), "give --data or --url, not both");
        let from_environment =
            variable("DEDUPD_URL").filter(|_| self.data.is_none()).map(|url| url.to_string_lossy().parse());
        let (config, directory) = (self.config()?, self.directory());
        let endpoint = match self.url.clone().map(Ok).or(from_environment).transpose().context("DEDUPD_URL")? {
            Some(url) => match (url.scheme(), url.host_str(), url.port_or_known_default(), url.path()) {
                ("http", Some(host), Some(port), "/") => Endpoint::Tcp(format!("{host}:{port}")),
                _ => bail!("the URL must be http://HOST:PORT"),
            },
            None => wait_for(&directory, || match Endpoint::daemon(&directory) {
                Some(daemon) => Ok(Some(daemon)),
                None => Ok(Engine::try_open(&directory, access, &config)?.map(Endpoint::local)),
            })?,
        };
        let client = Client::new(endpoint, self.token.clone())?;
        if let Some(asked) = &config.policy {
            client.call::<Policy>(Request::get(&["policy"]))?.require_same(asked)?;
        }
        Ok(client)
    }

    /// A store that lasts as long as this command.
    pub fn temporary(&self) -> Result<Scratch> {
        let folder = tempfile::Builder::new().prefix("dedupd-").tempdir().context("cannot make a temporary store")?;
        interrupt::remove_on_interrupt(folder.path());
        let engine = Engine::try_open(folder.path(), Access::Create, &self.config()?)?
            .context("the temporary store is in use")?;
        Ok(Scratch { client: Client::new(Endpoint::local(engine), None)?, _folder: Some(folder) })
    }

    /// The store that a flag names, or else a temporary one. The environment may name a store that this job should not enter.
    pub fn named_or_temporary(&self) -> Result<Scratch> {
        if self.data.is_none() && self.url.is_none() {
            return self.temporary();
        }
        Ok(Scratch { client: self.connect(Access::Create)?, _folder: None })
    }

    pub fn serve(&self, listen: Option<SocketAddr>) -> Result<()> {
        let (config, directory) = (self.config()?, self.directory());
        let engine = wait_for(&directory, || {
            ensure!(Endpoint::daemon(&directory).is_none(), "a daemon is serving {} already", directory.display());
            Ok(Engine::try_open(&directory, Access::Create, &config)?)
        })?;
        Ok(dedupd::http::serve(engine, &directory, listen)?)
    }

    fn directory(&self) -> PathBuf {
        self.data.clone().or_else(|| variable("DEDUPD_DATA").map(PathBuf::from)).unwrap_or_else(|| "dedupd-data".into())
    }

    fn config(&self) -> Result<Config> {
        ensure!(self.memory >= ByteSize::mib(64), "--memory must be at least 64MiB");
        let read = |path: &PathBuf| match path.to_str().and_then(Policy::preset).filter(|_| !path.is_file()) {
            Some(preset) => Ok(preset),
            None => output::read_text(path).and_then(|json| Policy::parse(&json).context(path.display().to_string())),
        };
        let threads = self.threads.map_or(Config::default().threads, usize::from);
        Ok(Config {
            policy: self.policy.as_ref().map(read).transpose()?,
            memory: self.memory.as_u64() as usize,
            threads,
        })
    }
}

fn wait_for<T>(directory: &Path, attempt: impl Fn() -> Result<Option<T>>) -> Result<T> {
    let mut has_said = false;
    loop {
        if let Some(opened) = attempt()? {
            return Ok(opened);
        }
        if !std::mem::replace(&mut has_said, true) {
            output::warn(format_args!(
                "waiting for another dedupd that is using {}; `dedupd serve` lets many share it",
                directory.display()
            ));
        }
        std::thread::sleep(Duration::from_millis(25));
    }
}

//! Reaching the store: through its daemon if one runs, and otherwise by opening it in this process.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use tempfile::TempDir;

use super::{interrupt, output, progress};
use crate::engine::{Config, Engine};
use crate::evals::Pack;
use crate::http::{Client, Endpoint, Request, SOCKET};
use crate::policy::Policy;
use crate::store::Access;

#[derive(clap::Args)]
#[command(next_help_heading = "The store")]
pub struct StoreOptions {
    /// The data directory [default: ./dedupd-data]
    #[arg(long, global = true, value_name = "DIR")]
    data: Option<PathBuf>,
    /// A daemon's address, in place of a data directory: http://HOST:PORT or unix:PATH
    #[arg(long, global = true, value_parser = parse_url)]
    url: Option<url::Url>,
    /// The bearer token for --url
    #[arg(long, global = true)]
    token: Option<String>,
    /// A policy file or preset (default, dedup.v5) for a new store
    #[arg(long, global = true, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The memory budget
    #[arg(long, global = true, value_name = "SIZE", default_value = "1GiB")]
    pub memory: ByteSize,
    /// Worker threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Refuse ingest rather than leave less free [default: a tenth of the disk, up to 1GiB]
    #[arg(long, global = true, value_name = "SIZE")]
    min_free_disk: Option<ByteSize>,
    /// Defaults for these flags, which variables such as DEDUPD_DATA override [default: /etc/dedupd/dedupd.toml]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Whether a flag says where the store is.
    #[arg(skip)]
    pub is_flagged: bool,
    /// The socket that the configuration file has the daemon share with other users.
    #[arg(skip)]
    pub shared_socket: Option<PathBuf>,
}

const URL_FORMS: &str = "the URL must be http://HOST:PORT or unix:PATH";

fn parse_url(text: &str) -> Result<url::Url, &'static str> {
    text.parse().map_err(|_| URL_FORMS)
}

/// A client, and the temporary store behind it if there is one.
pub struct Scratch {
    pub client: Client,
    _folder: Option<TempDir>,
}

impl StoreOptions {
    pub fn connect(&self, access: Access) -> Result<Client> {
        ensure!(!self.is_flagged || self.data.is_none() || self.url.is_none(), "give --data or --url, not both");
        let (config, directory) = (self.config()?, self.directory());
        let is_new_default = self.url.is_none() && self.data.is_none() && !directory.exists();
        let endpoint = match &self.url {
            Some(url) => match (url.scheme(), url.host_str(), url.port_or_known_default(), url.path()) {
                ("http", Some(host), Some(port), "/") => Endpoint::Tcp(format!("{host}:{port}")),
                ("unix", None, None, path) => {
                    Endpoint::Socket(percent_encoding::percent_decode_str(path).decode_utf8()?.as_ref().into())
                }
                _ => bail!(URL_FORMS),
            },
            None => wait_for(&directory, || match self.daemon() {
                Some(daemon) => Ok(Some(daemon)),
                None => Ok(Engine::try_open(&directory, access, &config)
                    .map_err(|error| self.explain(error))?
                    .map(Endpoint::local)),
            })?,
        };
        // A crawler that is started in the wrong folder would otherwise fill a second store unseen.
        if is_new_default && directory.exists() {
            let made = std::path::absolute(&directory)?;
            output::warn(format_args!("made a new store in {}; --data names another", made.display()));
        }
        let client = Client::new(endpoint, self.token.clone())?;
        if let Some(asked) = &config.policy {
            client.call::<Policy>(Request::get(&["policy"]))?.require_same(asked)?;
        }
        Ok(client)
    }

    fn daemon(&self) -> Option<Endpoint> {
        Endpoint::daemon(&self.directory().join(SOCKET)).or_else(|| Endpoint::daemon(self.shared_socket.as_ref()?))
    }

    /// Another user cannot open the store, and has to hear that its daemon is down.
    fn explain(&self, error: crate::Error) -> anyhow::Error {
        match (&self.shared_socket, &error) {
            (Some(socket), crate::Error::Io { .. }) => {
                anyhow::Error::from(error).context(format!("no daemon answers on {}", socket.display()))
            }
            _ => error.into(),
        }
    }

    /// A store that lasts as long as this command.
    pub fn temporary(&self) -> Result<Scratch> {
        self.temporary_with(None)
    }

    /// A temporary store that knows the sets of the pack in this file.
    pub fn of_pack(&self, path: &Path) -> Result<Scratch> {
        ensure!(!self.is_flagged, "--pack takes the place of a store; leave out --data and --url");
        let pack = Pack::read(path)?;
        output::warn(pack.claim());
        self.temporary_with(Some(pack))
    }

    pub fn named(&self, access: Access) -> Result<Scratch> {
        Ok(Scratch { client: self.connect(access)?, _folder: None })
    }

    fn temporary_with(&self, pack: Option<Pack>) -> Result<Scratch> {
        let folder = temporary_folder()?;
        let config = Config { is_temporary: true, ..self.config()? };
        let engine =
            Engine::try_open(folder.path(), Access::Create, &config)?.context("the temporary store is in use")?;
        pack.map_or(Ok(()), |pack| engine.install_pack(pack))?;
        Ok(Scratch { client: Client::new(Endpoint::local(engine), None)?, _folder: Some(folder) })
    }

    /// The store that a flag names, or else a temporary one. The environment may name a store that this job should not enter.
    pub fn named_or_temporary(&self) -> Result<Scratch> {
        if self.is_flagged { self.named(Access::Create) } else { self.temporary() }
    }

    /// Does what no daemon can do for it, once no other process holds the directory.
    pub fn alone<T>(&self, attempt: impl Fn(&Path, &Config) -> crate::Result<Option<T>>) -> Result<T> {
        ensure!(
            self.url.is_none() || self.data.is_some(),
            "this works on a data directory, not through a URL; give --data"
        );
        let (config, directory) = (self.config()?, self.directory());
        wait_for(&directory, || {
            ensure!(
                Endpoint::daemon(&directory.join(SOCKET)).is_none(),
                "a daemon is serving {} already; stop it first",
                directory.display()
            );
            Ok(attempt(&directory, &config)?)
        })
    }

    pub fn directory(&self) -> PathBuf {
        self.data.clone().unwrap_or_else(|| "dedupd-data".into())
    }

    /// The policy that --policy names, if it names one.
    pub fn policy(&self) -> Result<Option<Policy>> {
        self.policy.as_deref().map(read_policy).transpose()
    }

    pub fn config(&self) -> Result<Config> {
        ensure!(self.memory >= ByteSize::mib(64), "--memory must be at least 64MiB");
        Ok(Config {
            policy: self.policy()?,
            memory: self.memory.as_u64() as usize,
            threads: self.threads.map_or(Config::default().threads, usize::from),
            min_free_disk: self.min_free_disk.map(|size| size.as_u64()),
            is_temporary: false,
            report_upgrade: progress::upgrade,
        })
    }
}

pub fn temporary_folder() -> Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("dedupd-").tempdir().context("cannot make a temporary store")?;
    interrupt::remove_on_interrupt(folder.path());
    Ok(folder)
}

/// A file, or else a preset of that name.
pub fn read_policy(path: &Path) -> Result<Policy> {
    match path.to_str().and_then(Policy::preset).filter(|_| !path.is_file()) {
        Some(preset) => Ok(preset),
        None => {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            Policy::parse_named(&output::read_text(path)?, &name).context(path.display().to_string())
        }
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

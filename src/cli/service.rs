//! `serve` and `nightly`: the two commands that systemd runs.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use serde_json::json;

use super::connect::StoreOptions;
use super::output::Output;
use super::snapshots::{Freezing, describe_pruned, freeze};
use super::{Exit, manifest};
use crate::engine::Engine;
use crate::http::{Listeners, Names, Prune, Request};
use crate::snapshot::{FreezeOptions, Summary};
use crate::store::{Access, Role, SnapshotState};

#[derive(clap::Args)]
pub struct Serve {
    /// Also listen on TCP, where every request needs a token, and a browser finds the web page
    #[arg(long, value_name = "IP:PORT", value_parser = parse_address)]
    listen: Option<SocketAddr>,
    /// Also listen on this socket, which other local users can reach
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
    /// Give a local user a role on that socket; others need a token
    #[arg(long, value_name = "USER=ROLE", value_delimiter = ',')]
    allow_user: Vec<String>,
    /// How the log on standard error is written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(clap::Args)]
#[command(mut_arg("activate", |always| always.hide(true)))]
pub struct Nightly {
    /// How many READY snapshots of each series to keep
    #[arg(long, value_name = "N", default_value_t = 14)]
    keep: u32,
    #[command(flatten)]
    freezing: Freezing,
}

impl Serve {
    pub fn execute(self, store: &StoreOptions) -> Result<Exit> {
        let users =
            self.allow_user.iter().map(|grant| parse_grant(grant).with_context(|| format!("--allow-user {grant}")));
        let listeners = Listeners { tcp: self.listen, socket: self.socket, users: users.collect::<Result<_>>()? };
        let engine = store.alone(|directory, config| Engine::try_open(directory, Access::Create, config))?;
        Ok(crate::http::serve(engine, &store.directory(), &listeners).map(|()| Exit::Yes)?)
    }
}

fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse().map_err(|_| "write an IP address and a port, such as 127.0.0.1:7420")
}

fn parse_grant(grant: &str) -> Result<(u32, Role)> {
    let (user, role) = grant.split_once('=').context("write it as USER=ROLE")?;
    let uid = uzers::get_user_by_name(user)
        .map(|user| user.uid())
        .or_else(|| user.parse().ok())
        .context("there is no such user")?;
    Ok((uid, Role::from_str(role, true).map_err(|_| anyhow!("the role must be query, ingest, builder or admin"))?))
}

impl Nightly {
    pub fn execute(self, store: &StoreOptions, output: Output) -> Result<Exit> {
        let options = FreezeOptions { activate: true, ..self.freezing.options()? };
        let (client, date) = (store.connect(Access::Write)?, jiff::Timestamp::now().strftime("%Y-%m-%d").to_string());
        let existing: Vec<Summary> = client.call(Request::get(&["snapshots"]))?;
        let manifest = freeze(&client, &Summary::free_name(&existing, options.series.as_deref(), &date), &options)?;
        // After a blocked night, the older snapshots are all that there is to fall back on.
        let is_ready = manifest.state == SnapshotState::Ready;
        let prune = || client.call::<Names>(Request::post(&["prune"]).json(&Prune { keep: self.keep }));
        let pruned = is_ready.then(prune).transpose()?;
        output.show(&json!({"manifest": manifest, "pruned": pruned}), |_| {
            let done =
                pruned.as_ref().map(|pruned| format!("\n{} is active. {}", manifest.name, describe_pruned(pruned)));
            manifest::describe(&manifest) + &done.unwrap_or_default()
        })?;
        Ok(Exit::yes_if(is_ready))
    }
}

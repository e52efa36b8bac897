//! `permit`, `model`, `token` and `log`.

use anyhow::Result;

use super::Exit;
use super::connect::StoreOptions;
use super::output::{Output, facts, relay, render, table};
use crate::gate::{IssuedToken, Model, NewModel, NewToken, PermitRequest};
use crate::http::Request;
use crate::report::tables;
use crate::report::words::{some_of, word};
use crate::store::{Access, Decision, Permit, Token};

#[derive(clap::Subcommand)]
pub enum Gate {
    /// Ask for leave to train, checkpoint or promote
    #[command(subcommand, after_help = "Example: dedupd permit request --run base-7b --kind train")]
    Permit(PermitCommand),
    /// Record models, and see which of their scores are void
    #[command(subcommand, after_help = "Example: dedupd model list")]
    Model(ModelCommand),
    /// Manage the bearer tokens that TCP needs
    #[command(subcommand, after_help = "Example: dedupd token create --role ingest")]
    Token(TokenCommand),
    /// Show the gate's decisions, oldest first
    #[command(after_help = "Example: dedupd log --after 1200")]
    Log {
        /// Leave out the decisions up to this commit
        #[arg(long, value_name = "COMMIT", default_value_t)]
        after: u64,
    },
}

#[derive(clap::Subcommand)]
pub enum PermitCommand {
    /// Take a permit; exits 1 if it is denied
    #[command(
        after_help = "Example: permit=$(dedupd permit request --run base-7b --kind train --json | jq -r .permit)"
    )]
    Request(PermitRequest),
    /// Ask whether a permit still holds; exits 1 if it does not
    #[command(after_help = "Example: dedupd permit check \"$permit\" && save_checkpoint")]
    Check {
        /// Its id, which begins with permit-
        permit: String,
    },
}

#[derive(clap::Subcommand)]
pub enum ModelCommand {
    /// Record a model or checkpoint
    #[command(after_help = "Example: dedupd model add chat-7b --permit \"$permit\" --parent base-7b")]
    Add(NewModel),
    /// Show its snapshots, and the sets on which its scores are void
    #[command(after_help = "Example: dedupd model show chat-7b")]
    Show {
        /// The model
        name: String,
    },
    /// List the models, and the sets on which each one's scores are void
    #[command(after_help = "Example: dedupd model list")]
    List,
}

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Make a token, and print its secret this once
    #[command(after_help = "Example: DEDUPD_TOKEN=$(dedupd token create --role ingest --name crawler-1)")]
    Create(NewToken),
    /// List the tokens
    #[command(after_help = "Example: dedupd token list")]
    List,
    /// Revoke a token by its name
    #[command(after_help = "Example: dedupd token revoke crawler-1")]
    Revoke {
        /// Its name in `token list`
        name: String,
    },
}

impl Gate {
    pub fn execute(self, store: &StoreOptions, output: Output) -> Result<Exit> {
        let (read, write) = (|| store.connect(Access::Read), || store.connect(Access::Write));
        match self {
            Self::Permit(PermitCommand::Request(request)) => {
                output.show(&write()?.call(Request::post(&["permits"]).json(&request))?, describe_permit)
            }
            Self::Permit(PermitCommand::Check { permit }) => {
                output.show(&write()?.call(Request::post(&["permits", &permit, "check"]))?, describe_permit)
            }
            Self::Model(ModelCommand::Add(model)) => {
                output.show(&write()?.call(Request::post(&["models"]).json(&model))?, describe_model)
            }
            Self::Model(ModelCommand::Show { name }) => {
                output.show(&read()?.call(Request::get(&["models", &name]))?, describe_model)
            }
            Self::Model(ModelCommand::List) => {
                let row = |model: &Model| {
                    let dismissed: Vec<_> =
                        model.dismissals.iter().map(|ruling| format!("{} ({})", ruling.id, ruling.eval)).collect();
                    [model.name.clone(), void_on(model), model.unknown_evals.join(", "), some_of(&dismissed)]
                };
                output.show(&read()?.call::<Vec<_>>(Request::get(&["models"]))?, |models| {
                    table(
                        &["Model", "Scores void on", "Scores unknown on", "Dismissed matches"],
                        models.iter().map(row),
                    )
                })
            }
            Self::Token(TokenCommand::Create(token)) => {
                let issued: IssuedToken =
                    store.connect(Access::Create)?.call(Request::post(&["tokens"]).json(&token))?;
                output.show(&issued, |issued| issued.token.clone())
            }
            Self::Token(TokenCommand::List) => {
                let row = |token: &Token| [token.name.clone(), word(token.role), word(token.created_at)];
                output.show(&read()?.call::<Vec<_>>(Request::get(&["tokens"]))?, |tokens| {
                    table(&["Token", "Role", "Created"], tokens.iter().map(row))
                })
            }
            Self::Token(TokenCommand::Revoke { name }) => {
                let token: Token = write()?.call(Request::new(hyper::Method::DELETE, &["tokens", &name]))?;
                output.show(&token, |token| format!("Revoked {}.", token.name))
            }
            Self::Log { after } => log(store, output, after),
        }
    }
}

fn log(store: &StoreOptions, output: Output, after: u64) -> Result<Exit> {
    let (client, request) = (store.connect(Access::Read)?, Request::get(&["decisions"]).query(&[("after", after)]));
    if output.json {
        return relay(&client, request);
    }
    let mut rows = Vec::new();
    client.lines(request, |line| {
        let Decision { commit, at, who, action, subject, reason, fence, .. } = serde_json::from_slice(line)?;
        let decision = reason.map_or_else(|| "granted".into(), |reason| format!("denied: {reason}"));
        rows.push([word(commit), word(at), who, format!("{action} {subject}"), word(fence), decision]);
        anyhow::Ok(())
    })?;
    output.show(&(), |()| table(&["Commit", "When", "Who", "What", "Fence", "Decision"], rows))
}

fn describe_permit(permit: &Permit) -> String {
    let run = format!("{}, to {}", permit.run, word(permit.kind));
    facts([
        ("Permit", permit.permit.clone()),
        ("Run", run),
        ("Snapshot", permit.snapshot.clone()),
        ("Fence", word(permit.fence)),
    ])
}

fn void_on(model: &Model) -> String {
    if model.frozen_evals.is_empty() { "no set".into() } else { model.frozen_evals.join(", ") }
}

fn describe_model(model: &Model) -> String {
    let standing = facts([
        ("Model", model.name.clone()),
        ("Permit", if model.permit.is_none() { "none".into() } else { String::new() }),
        ("Parents", model.parents.join(", ")),
        ("Snapshots", model.snapshots.join(", ")),
        ("Scores void on", void_on(model)),
        ("Scores unknown on", model.unknown_evals.join(", ")),
    ]);
    if model.dismissals.is_empty() {
        standing
    } else {
        standing + "\n" + &render(&tables::dismissals(&model.dismissals))
    }
}

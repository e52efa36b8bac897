//! `policy`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::connect::{StoreOptions, read_policy};
use super::output::{Output, relay, render};
use super::{Exit, progress};
use crate::engine::{NewNote, ShadowOptions, Trial, TrialState};
use crate::http::{Client, Request};
use crate::policy::Policy;
use crate::report::tables::{self, Table};
use crate::report::words::{count, word};
use crate::store::Access;

#[derive(clap::Subcommand)]
pub enum PolicyCommand {
    /// Print the live policy with every default filled in, or a shadow's comparison
    #[command(after_help = "Example: dedupd policy show")]
    Show {
        /// A policy that has been on trial
        name: Option<String>,
    },
    /// Write a policy file to edit, named after the file: a copy of --policy, the store's or the default
    #[command(after_help = "Example: dedupd policy init strict.json")]
    Init {
        /// The new file
        file: PathBuf,
    },
    /// Index the stored documents under another policy too, and compare the two
    #[command(after_help = "Example: dedupd policy shadow strict.json")]
    Shadow {
        /// A policy file or preset
        file: PathBuf,
        /// Return at once, and leave the work to the daemon or to this command without the flag
        #[arg(long)]
        no_wait: bool,
        #[command(flatten)]
        options: ShadowOptions,
    },
    /// List the policies that have been on trial
    #[command(after_help = "Example: dedupd policy list")]
    List,
    /// Print the documents that a shadow newly keeps or drops, as JSON Lines
    #[command(after_help = "Example: dedupd policy changes strict | jq 'select(.state != \"kept\")'")]
    Changes {
        /// A policy that is or was on trial
        name: String,
    },
    /// Attach a note, or a trial training run's results, to a comparison
    #[command(after_help = "Example: dedupd policy note strict \"160M model, 3B tokens\" --result loss=2.91")]
    Note {
        /// A policy that is or was on trial
        name: String,
        /// The note
        #[arg(required_unless_present = "result")]
        text: Option<String>,
        /// A figure; repeat for several
        #[arg(long, value_name = "NAME=NUMBER", value_parser = super::snapshots::parse_figure)]
        result: Vec<(String, f64)>,
    },
    /// Make a compared shadow the live policy, and free the old index
    #[command(after_help = "Example: dedupd policy promote strict")]
    Promote {
        /// A policy that is or was on trial
        name: String,
    },
    /// Free a shadow's index, and keep its comparison
    #[command(after_help = "Example: dedupd policy discard strict")]
    Discard {
        /// A policy that is or was on trial
        name: String,
    },
}

impl PolicyCommand {
    pub fn execute(self, store: &StoreOptions, output: Output) -> Result<Exit> {
        let (read, write) = (|| store.connect(Access::Read), || store.connect(Access::Write));
        match self {
            Self::Show { name: None } => {
                Output { json: true }.show(&read()?.call::<Policy>(Request::get(&["policy"]))?, |_| String::new())
            }
            Self::Show { name: Some(name) } => output.show(&read()?.call(Request::get(&["shadows", &name]))?, describe),
            Self::Init { file } => output.show(&init(store, &file)?, |policy| {
                format!(
                    "Wrote policy '{}' to {1}. Edit it, and try it with `dedupd policy shadow {1}`.",
                    policy.policy,
                    file.display()
                )
            }),
            Self::Shadow { file, no_wait, options } => {
                let (policy, client) = (read_policy(&file)?, write()?);
                let trial = client.call(Request::post(&["shadows"]).query(&options).json(&policy))?;
                output.show(&if no_wait { trial } else { wait(&client, trial)? }, describe)
            }
            Self::List => {
                output.show(&read()?.call::<Vec<_>>(Request::get(&["shadows"]))?, |trials| describe_list(trials))
            }
            Self::Changes { name } => relay(&read()?, Request::get(&["shadows", &name, "changes"])),
            Self::Note { name, text, result } => {
                let note = NewNote { text: text.unwrap_or_default(), results: result.into_iter().collect() };
                output.show(&write()?.call(Request::post(&["shadows", &name, "notes"]).json(&note))?, |trial| {
                    render(&tables::trial(trial))
                })
            }
            Self::Promote { name } => {
                let client = write()?;
                let trial: Trial =
                    progress::spin("Promoting", || client.call(Request::post(&["shadows", &name, "promote"])))?;
                output.show(&trial, |_| format!("'{name}' is the live policy. The next snapshot is frozen under it."))
            }
            Self::Discard { name } => {
                let trial: Trial = write()?.call(Request::post(&["shadows", &name, "discard"]))?;
                output.show(&trial, |_| format!("The index of '{name}' is freed."))
            }
        }
    }
}

fn init(store: &StoreOptions, file: &Path) -> Result<Policy> {
    let stored = || match store.connect(Access::Read) {
        Err(error) if matches!(error.downcast_ref(), Some(crate::Error::NoStore(_))) => Ok(Policy::default()),
        client => anyhow::Ok(client?.call(Request::get(&["policy"]))?),
    };
    ensure!(!file.exists(), "{} exists; name a new file", file.display());
    let base = store.policy()?.map_or_else(stored, Ok)?;
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let (policy, json) = base.to_edit(&stem)?;
    std::fs::File::create_new(file)
        .and_then(|mut file| writeln!(file, "{json:#}"))
        .context(file.display().to_string())?;
    Ok(policy)
}

fn wait(client: &Client, mut trial: Trial) -> Result<Trial> {
    let bar = progress::documents("Indexing", 0);
    while let Some(progress) = &trial.progress {
        if let Some(cause) = &progress.failure {
            bail!("the shadow failed: {cause}. The same command resumes it");
        }
        bar.set_length(progress.total.into());
        bar.set_position(progress.scanned.into());
        bar.set_prefix(if progress.scanned < progress.total { "Indexing" } else { "Comparing" });
        std::thread::sleep(Duration::from_millis(50));
        trial = client.call(Request::get(&["shadows", &trial.name]))?;
    }
    Ok(trial)
}

fn describe(trial: &Trial) -> String {
    let mut parts = vec![tables::trial(trial)];
    if let Some(comparison) = &trial.comparison {
        parts.extend(
            (!comparison.moves.is_empty())
                .then(|| tables::moves([&comparison.live_policy, &trial.name], &comparison.moves)),
        );
        parts.extend(tables::comparison(&trial.name, comparison));
    }
    parts.extend(trial.sample.as_ref().map(tables::sample));
    parts.extend(trial.review.as_ref().map(|rates| tables::rates(std::slice::from_ref(rates))));
    let next = trial.comparison.as_ref().filter(|_| trial.state == TrialState::Compared).map(|comparison| {
        let (snapshot, name) = (&comparison.snapshot, &trial.name);
        format!("Review it on the web page or with `dedupd review sample {snapshot} --out pairs.csv`, and switch with `dedupd policy promote {name}`.")
    });
    parts.iter().filter(|part| !part.rows.is_empty()).map(render).chain(next).collect::<Vec<_>>().join("\n")
}

fn describe_list(trials: &[Trial]) -> String {
    let row = |trial: &Trial| {
        let changes =
            trial.comparison.as_ref().map(|comparison| [comparison.newly_dropped, comparison.newly_kept].map(count));
        let [dropped, kept] = changes.unwrap_or_default();
        [trial.name.clone(), word(trial.state), word(trial.created_at), dropped, kept]
    };
    render(&Table::new(["Policy", "State", "Begun", "Newly dropped", "Newly kept"], trials.iter().map(row)))
}

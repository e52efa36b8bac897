//! `snapshot`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::connect::StoreOptions;
use super::output::{Output, read_text, relay, render};
use super::{Exit, export, manifest, progress};
use crate::export::ExportOptions;
use crate::http::{Active, Client, ExportReceipt, Names, Prune, Request, VerifyRequest};
use crate::report::tables;
use crate::report::words::count;
use crate::snapshot::{Diff, FreezeOptions, Manifest, Summary, Verification};
use crate::store::{Access, SnapshotState};

#[derive(clap::Subcommand)]
pub enum Snapshot {
    /// Decide which documents are kept, and in which split
    #[command(
        after_help = "Example: dedupd snapshot freeze 2026-03-01 --split 98/1/1 --group-by domain:url --activate"
    )]
    Freeze {
        /// The snapshot's name
        name: String,
        #[command(flatten)]
        freezing: Box<Freezing>,
    },
    /// List the snapshots
    #[command(after_help = "Example: dedupd snapshot list")]
    List,
    /// Show a snapshot's manifest
    #[command(after_help = "Example: dedupd snapshot show 2026-03-01 --json")]
    Show {
        /// The snapshot
        name: String,
    },
    /// Print every candidate and its fate, as JSON Lines
    #[command(after_help = "Example: dedupd snapshot members 2026-03-01 | jq 'select(.state == \"duplicate\")'")]
    Members {
        /// The snapshot
        name: String,
    },
    /// Write the kept records to a folder that Hugging Face datasets loads
    #[command(after_help = "Example: dedupd snapshot export 2026-03-01 --out clean --format parquet")]
    Export {
        /// The snapshot
        name: String,
        #[command(flatten)]
        options: ExportOptions,
    },
    /// Work a snapshot out again from the stored records, and compare
    #[command(after_help = "Example: dedupd snapshot verify 2026-03-01 --export clean")]
    Verify {
        /// Leave it out to check an export alone, without a store
        #[arg(required_unless_present = "export")]
        name: Option<String>,
        /// Also check this exported folder against its manifest
        #[arg(long, value_name = "DIR")]
        export: Option<PathBuf>,
    },
    /// Show how documents' fates differ between two snapshots
    #[command(after_help = "Example: dedupd snapshot diff 2026-03-01 2026-03-02")]
    Diff {
        /// The earlier snapshot
        before: String,
        /// The later one
        after: String,
    },
    /// Make a snapshot the one that new permits are for
    #[command(after_help = "Example: dedupd snapshot activate 2026-03-01")]
    Activate {
        /// The snapshot
        name: String,
    },
    /// Bring a stale snapshot up to the fence, if nothing that it keeps is contaminated
    #[command(after_help = "Example: dedupd snapshot recertify 2026-03-01")]
    Recertify {
        /// The snapshot
        name: String,
    },
    /// Activate the latest earlier snapshot that satisfies the fence
    #[command(after_help = "Example: dedupd snapshot rollback")]
    Rollback,
    /// Remove old snapshots, but not the active one or any that a permit or model refers to
    #[command(after_help = "Example: dedupd snapshot prune --keep 14")]
    Prune(Prune),
}

/// A freeze's options, with those that the command line spells differently.
#[derive(clap::Args)]
pub struct Freezing {
    #[command(flatten)]
    options: FreezeOptions,
    /// A JSON file of target shares for --stratify, such as {"en": 70, "de": 30}
    #[arg(long, value_name = "FILE")]
    targets: Option<PathBuf>,
    /// Replace one of the policy's gate limits, such as maxUnknownProvenanceRate=0.2
    #[arg(long, value_name = "NAME=SHARE", value_parser = parse_figure)]
    limit: Vec<(String, f64)>,
}

pub fn parse_figure(text: &str) -> Result<(String, f64)> {
    let (name, figure) = text.split_once('=').context("write it as NAME=NUMBER")?;
    Ok((
        name.into(),
        Some(figure.parse::<f64>()?).filter(|figure| figure.is_finite()).context("it is not a finite number")?,
    ))
}

impl Freezing {
    pub fn options(&self) -> Result<FreezeOptions> {
        let read = |path: &PathBuf| -> Result<BTreeMap<String, f64>> {
            serde_json::from_str(&read_text(path)?)
                .context(format!("{} must be a JSON object from values to shares", path.display()))
        };
        let targets = self.targets.as_ref().map(read).transpose()?.unwrap_or_default();
        let options = FreezeOptions { targets, limits: self.limit.iter().cloned().collect(), ..self.options.clone() };
        Ok(options.check().map(|()| options)?)
    }
}

pub fn freeze(client: &Client, name: &str, options: &FreezeOptions) -> Result<Manifest> {
    Ok(progress::spin("Freezing", || client.call(Request::post(&["snapshots", name]).json(options)))?)
}

impl Snapshot {
    pub fn execute(self, store: &StoreOptions, output: Output) -> Result<Exit> {
        let (read, write) = (|| store.connect(Access::Read), || store.connect(Access::Write));
        let activated = |active: &Active| format!("{} is active.", active.active_snapshot);
        match self {
            Self::Freeze { name, freezing } => {
                let options = freezing.options()?;
                let manifest = freeze(&write()?, &name, &options)?;
                output.show(&manifest, manifest::describe).map(|_| Exit::yes_if(manifest.state == SnapshotState::Ready))
            }
            Self::List => output.show(&read()?.call::<Vec<Summary>>(Request::get(&["snapshots"]))?, |all| {
                render(&tables::snapshots(all))
            }),
            Self::Show { name } => {
                let client = read()?;
                let all: Vec<Summary> = client.call(Request::get(&["snapshots"]))?;
                let stale = all.into_iter().find(|summary| summary.name == name).and_then(|summary| summary.stale);
                output.show(&client.call(Request::get(&["snapshots", &name]))?, |manifest| {
                    manifest::describe(manifest)
                        + &stale.map(|why| format!("\nIt cannot be used now: {why}.")).unwrap_or_default()
                })
            }
            Self::Members { name } => relay(&read()?, Request::get(&["snapshots", &name, "members"])),
            Self::Export { name, options } => output
                .show(&export::export(&write()?, &name, &options, None)?, |manifest| {
                    export::describe(manifest, &options)
                }),
            Self::Verify { name, export } => verify(store, output, name, export),
            Self::Diff { before, after } => {
                output.show(&read()?.call(Request::get(&["snapshots", &before, "diff", &after]))?, describe_diff)
            }
            Self::Activate { name } => {
                output.show(&write()?.call(Request::post(&["snapshots", &name, "activate"]))?, activated)
            }
            Self::Recertify { name } => {
                let manifest: Manifest = write()?.call(Request::post(&["snapshots", &name, "recertify"]))?;
                output.show(&manifest, |manifest| format!("{name} is clean at fence {}.", manifest.benchmark_fence))
            }
            Self::Rollback => output.show(&write()?.call(Request::post(&["rollback"]))?, activated),
            Self::Prune(prune) => {
                let removed: Names = write()?.call(Request::post(&["prune"]).json(&prune))?;
                output.show(&removed, describe_pruned)
            }
        }
    }
}

fn verify(store: &StoreOptions, output: Output, name: Option<String>, folder: Option<PathBuf>) -> Result<Exit> {
    let checked = progress::spin("Verifying", || folder.as_deref().map(crate::export::check).transpose())?;
    let export =
        checked.as_ref().map(|checked| ExportReceipt { manifest_sha256: checked.manifest_sha256.clone(), deleted: 0 });
    let mut verification = Verification::default();
    if let Some(name) = &name {
        let (client, request) = (store.connect(Access::Read)?, Request::post(&["snapshots", name, "verify"]));
        verification = progress::spin("Verifying", || client.call(request.json(&VerifyRequest { export })))?;
    }
    verification.faults.extend(checked.into_iter().flat_map(|checked| checked.faults));
    verification.ok = verification.faults.is_empty();
    output.show(&verification, |verification| match (verification.ok, name) {
        (true, Some(name)) if verification.not_redone.is_some() => {
            format!("{name} matches its digests. {}", verification.not_redone.as_deref().unwrap_or_default())
        }
        (true, Some(name)) if verification.unverifiable > 0 => format!(
            "{name} is what its records and policy give, but for {} documents whose clusters have lost a text to a delete.",
            count(verification.unverifiable)
        ),
        (true, Some(name)) => format!("{name} is what its records and policy give."),
        (true, None) => "The files match their manifest.".into(),
        (false, _) => format!("Verification failed:\n- {}", verification.faults.join("\n- ")),
    })?;
    Ok(Exit::yes_if(verification.ok))
}

pub fn describe_pruned(Names(names): &Names) -> String {
    format!("Removed {}.", if names.is_empty() { "nothing".into() } else { names.join(", ") })
}

fn describe_diff(Diff { added, removed, changed, unchanged, moves }: &Diff) -> String {
    let details = if moves.is_empty() { String::new() } else { render(&tables::moves(["From", "To"], moves)) };
    format!(
        "{} added, {} removed, {} changed, {} unchanged\n\n{details}",
        count(*added),
        count(*removed),
        count(*changed),
        count(*unchanged)
    )
}

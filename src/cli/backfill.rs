//! `backfill`: the steps that a scheduler such as Spark runs.

use std::io;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::connect::{StoreOptions, temporary_folder};
use super::feed::{Reading, Summary};
use super::output::{Output, warn};
use super::snapshots::parse_figure;
use super::{Exit, manifest, run};
use crate::backfill::{Conclusion, Order, Work};
use crate::export::ExportOptions;
use crate::snapshot::FreezeOptions;
use crate::store::SnapshotState;

#[derive(clap::Subcommand)]
pub enum Backfill {
    /// Fix a job's files and options in a work folder, or take up the same job there
    #[command(after_help = "Example: dedupd backfill plan work crawl/ --pack evals.pack --parts 64 --out clean")]
    Plan(Box<Plan>),
    /// Write one reader's records, and the keys that could link them to others
    #[command(after_help = "Example: dedupd backfill keys work 0")]
    Keys(Task),
    /// Run the engine on whole components, whose records come on standard input
    #[command(after_help = "Example: dedupd backfill part work 0 < work/keys/0/records")]
    Part(Task),
    /// Give the units of all parts their splits, and judge the limits; exits 1 if the job is BLOCKED
    #[command(after_help = "Example: dedupd backfill decide work")]
    Decide {
        /// The work folder
        work: PathBuf,
    },
    /// Write one part's shards and members
    #[command(after_help = "Example: dedupd backfill write work 0")]
    Write(Task),
    /// Make one export of all parts; exits 1 if the job is BLOCKED, and then exports nothing
    #[command(after_help = "Example: dedupd backfill merge work")]
    Merge {
        /// The work folder
        work: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Task {
    /// The work folder
    work: PathBuf,
    /// The task's number, from 0
    number: u32,
}

#[derive(clap::Args)]
pub struct Plan {
    /// A folder that every machine has at the same path, as it must have the inputs and the pack
    work: PathBuf,
    /// Files or folders
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The benchmarks to keep out, from `dedupd eval pack`
    #[arg(long, value_name = "FILE")]
    pack: Option<PathBuf>,
    /// How many engines share the work [default: one for each 256 MiB of files]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    parts: Option<u32>,
    /// The name in the manifest [default: run- and the time]
    #[arg(long)]
    name: Option<String>,
    /// Shares of train, validation and test [default: 90/5/5]
    #[arg(long, value_name = "T/V/T", conflicts_with = "cutoffs")]
    split: Option<String>,
    /// Keep documents that share a value of this field in one split, and so in one part
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    group_by: Vec<String>,
    /// Split by time: train before T1, validation before T2, and test from then on
    #[arg(long, value_name = "T1,T2", value_delimiter = ',')]
    cutoffs: Vec<String>,
    /// Replace one of the policy's gate limits, which are judged on the whole job
    #[arg(long, value_name = "NAME=SHARE", value_parser = parse_figure)]
    limit: Vec<(String, f64)>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    export: ExportOptions,
}

impl Backfill {
    pub fn execute(self, store: &StoreOptions, output: Output) -> Result<Exit> {
        let (config, folder) = (store.config()?, temporary_folder()?);
        let scratch = folder.path();
        match self {
            Self::Plan(plan) => {
                let layout = Work::plan(&plan.work.clone(), plan.order()?, scratch, &config)?;
                return output.show(&layout, |layout| {
                    format!(
                        "Planned {} readers and {} parts in {}",
                        layout.readers,
                        layout.parts,
                        layout.work.display()
                    )
                });
            }
            Self::Keys(Task { work, number }) => Work::open(&work)?.keys(number)?,
            Self::Part(Task { work, number }) => {
                Work::open(&work)?.part(number, io::BufReader::with_capacity(1 << 18, io::stdin()), scratch, &config)?
            }
            Self::Decide { work } => {
                let Conclusion { manifest, .. } = Work::open(&work)?.decide(scratch, config.memory)?;
                output.show(&manifest, manifest::describe)?;
                return Ok(Exit::yes_if(manifest.state != SnapshotState::Blocked));
            }
            Self::Write(Task { work, number }) => Work::open(&work)?.write(number)?,
            Self::Merge { work } => {
                let work = Work::open(&work)?;
                return conclude(&work, work.merge(scratch, config.memory)?, output);
            }
        }
        Ok(Exit::Yes)
    }
}

impl Plan {
    fn order(self) -> Result<Order> {
        let Self { split, group_by, cutoffs, limit, reading, .. } = self;
        Ok(Order {
            name: self.name.unwrap_or_else(run::default_name),
            inputs: reading.find(&self.paths)?,
            files: reading.files,
            records: reading.records,
            rejects: reading.rejects,
            pack: self.pack,
            freezing: FreezeOptions {
                split,
                group_by,
                cutoffs,
                limits: limit.into_iter().collect(),
                ..Default::default()
            },
            export: self.export,
            parts: self.parts,
        })
    }
}

fn conclude(work: &Work, whole: Conclusion, output: Output) -> Result<Exit> {
    let Conclusion {
        manifest, ingest: tally, fields, skipped_files, skipped_records, rejections, largest_part, ..
    } = whole;
    let summary = Summary { tally, fields, skipped_files, skipped_records, failed_files: 0 };
    for rejection in &rejections {
        warn(format_args!("{}:{}: {}", rejection.input, rejection.row, rejection.reason));
    }
    let is_ready = manifest.state == SnapshotState::Ready;
    output.show(
        &json!({"ingest": summary, "rejections": rejections, "largestPart": largest_part, "manifest": manifest}),
        |_| {
            let written = is_ready.then(|| format!("Wrote {}", work.out().display()));
            [summary.describe(), manifest::describe(&manifest)]
                .into_iter()
                .chain(written)
                .collect::<Vec<_>>()
                .join("\n")
        },
    )?;
    Ok(if is_ready { summary.exit() } else { Exit::No })
}

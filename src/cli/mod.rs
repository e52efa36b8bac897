//! The command line: parse, call the API, render. Results go to standard output, and all else to standard error.

mod audit;
mod backfill;
mod connect;
mod documents;
mod evals;
mod export;
mod feed;
mod gate;
mod interrupt;
mod manifest;
mod manual;
mod output;
mod policy;
mod process;
mod progress;
mod review;
mod run;
mod service;
mod settings;
mod snapshots;
mod summary;
mod upkeep;

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::connect::StoreOptions;
use self::output::Output;
use self::service::LogFormat;
use crate::http::Problem;

/// Deduplicates and decontaminates training data, durably and as it arrives.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 110,
    after_help = "Example: dedupd run crawl/ --eval gsm8k.jsonl --out clean\n\n\
    A set is a protected benchmark. The fence counts changes to the sets, and a snapshot from an earlier fence is stale. \
    A cluster is a document with its exact and near duplicates, and a unit is what must share a split.\n\n\
    Exit status: 0 yes; 1 no (contaminated, denied, blocked, leak found, records rejected); 2 error; 3 unknown."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    store: StoreOptions,
    /// Print JSON in place of tables
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Do the whole job: register benchmarks, ingest, freeze and export
    #[command(after_help = "Example: dedupd run crawl/ --eval gsm8k.jsonl --split 98/1/1 --out clean\n\n\
        --members FILE says which records were removed, and why. The store is temporary; with --data DIR it stays, \
        and whatever DIR holds already is exported too.")]
    Run(Box<run::Run>),
    /// Own the store and answer HTTP on DIR/dedupd.sock
    #[command(after_help = "Example: dedupd --data store serve --listen 127.0.0.1:7420\n\n\
        Then: curl --unix-socket store/dedupd.sock http://dedupd/v1/documents \
        -H 'Content-Type: application/x-ndjson' --data-binary @pages.jsonl")]
    Serve(service::Serve),
    /// Freeze a snapshot named by the date in UTC, activate it if it is READY, and prune; exits 1 if it is BLOCKED
    #[command(after_help = "Example: dedupd nightly --split 98/1/1 --keep 30")]
    Nightly(Box<service::Nightly>),
    /// Store and index documents
    #[command(after_help = "Example: crawler | dedupd ingest - --source news --verdicts verdicts.jsonl")]
    Ingest(documents::Ingest),
    /// Ask whether documents are duplicates or contaminated, and change nothing
    #[command(after_help = "Example: dedupd check --text \"$(cat page.txt)\"")]
    Check(documents::Check),
    /// Show a stored document's cluster, what it matched and how closely
    #[command(after_help = "Example: dedupd explain crawl.jsonl:17")]
    Explain {
        /// The document's id or key
        id: String,
    },
    /// Show the counts, the fence and the active snapshot
    #[command(after_help = "Example: dedupd status --json")]
    Status,
    /// Protect evaluation sets
    #[command(subcommand, after_help = "Example: dedupd eval add gsm8k test.jsonl")]
    Eval(evals::Eval),
    /// Freeze, inspect, export and activate snapshots
    #[command(subcommand, after_help = "Example: dedupd snapshot freeze 2026-03-01 --activate")]
    Snapshot(snapshots::Snapshot),
    /// Find leaks in a split that was made elsewhere; needs no store
    #[command(after_help = "Example: dedupd audit --train train.jsonl --test test.jsonl --group-by customer")]
    Audit(audit::AuditArgs),
    /// The steps of `run` as tasks for many machines, which the Python module dedupd.spark schedules
    #[command(subcommand, after_help = "Example: dedupd backfill plan work crawl/ --out clean")]
    Backfill(backfill::Backfill),
    #[command(flatten)]
    Gate(gate::Gate),
    /// Try another policy on the stored documents, and switch to it
    #[command(subcommand, after_help = "Example: dedupd policy init strict.json")]
    Policy(policy::PolicyCommand),
    /// Judge a sample of what a policy removed and nearly removed
    #[command(subcommand, after_help = "Example: dedupd review sample --out pairs.csv")]
    Review(review::Review),
    /// Write a snapshot's report, as one HTML page without any document's text
    #[command(after_help = "Example: dedupd report 2026-03-01 --out report.html")]
    Report {
        /// The snapshot
        snapshot: String,
        /// The page to write; --json prints its figures
        #[arg(long, value_name = "FILE", required_unless_present = "json")]
        out: Option<PathBuf>,
    },
    #[command(flatten)]
    Upkeep(upkeep::Upkeep),
    #[command(flatten)]
    Manual(manual::Manual),
}

/// What a command found, as its exit status.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Yes = 0,
    No = 1,
    Error = 2,
    Unknown = 3,
}

impl Exit {
    fn yes_if(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

/// Runs the `dedupd` command with this process's arguments.
pub fn main() -> ExitCode {
    // Only test builds have fail points.
    let _faults = fail::FailScenario::setup();
    process::raise_file_limit();
    process::limit_idle_heaps();
    let exit = settings::parse().inspect(start_log).and_then(execute).unwrap_or_else(|error| {
        let is_denial = error.downcast_ref::<Problem>().is_some_and(Problem::is_denial);
        // Whoever closed the pipe has seen enough, but the work is unfinished and must not pass for a yes.
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) {
            output::warn(format_args!("{}: {error:#}", if is_denial { "denied" } else { "error" }));
        }
        if is_denial { Exit::No } else { Exit::Error }
    });
    ExitCode::from(exit as u8)
}

fn start_log(cli: &Cli) {
    let format = if let Command::Serve(serve) = &cli.command { Some(serve.log_format) } else { None };
    let level = std::env::var("DEDUPD_LOG").ok().and_then(|level| level.parse().ok());
    let level = level.unwrap_or(if format.is_some() { LevelFilter::INFO } else { LevelFilter::OFF });
    // Libraries log the markup that they parse, so only dedupd's own events are ever let through.
    let all = tracing_subscriber::registry().with(Targets::new().with_target("dedupd", level));
    let log = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    match format {
        Some(LogFormat::Json) => all.with(log.json().flatten_event(true)).init(),
        _ => all.with(log).init(),
    }
}

fn execute(Cli { command, store, json }: Cli) -> Result<Exit> {
    let output = Output { json };
    process::fit_pages_to(store.memory);
    match command {
        Command::Run(run) => run.execute(&store, output),
        Command::Serve(serve) => serve.execute(&store),
        Command::Nightly(nightly) => nightly.execute(&store, output),
        Command::Ingest(ingest) => ingest.execute(&store, output),
        Command::Check(check) => check.execute(&store, output),
        Command::Explain { id } => documents::explain(&store, output, &id),
        Command::Status => documents::status(&store, output),
        Command::Eval(eval) => eval.execute(&store, output),
        Command::Snapshot(snapshot) => snapshot.execute(&store, output),
        Command::Audit(audit) => audit.execute(&store, output),
        Command::Backfill(backfill) => backfill.execute(&store, output),
        Command::Gate(gate) => gate.execute(&store, output),
        Command::Policy(policy) => policy.execute(&store, output),
        Command::Review(review) => review.execute(&store, output),
        Command::Report { snapshot, out } => review::report(&store, output, &snapshot, out),
        Command::Upkeep(upkeep) => upkeep.execute(&store, output),
        Command::Manual(manual) => manual.execute(),
    }
}

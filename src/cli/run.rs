//! `run`: the whole job in one command.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;

use super::connect::StoreOptions;
use super::feed::{LineFile, Reading, Source};
use super::output::Output;
use super::snapshots::{Freezing, freeze};
use super::{Exit, evals, export, manifest, review};
use crate::evals::MemberFields;
use crate::export::ExportOptions;
use crate::http::Request;
use crate::input::{InputOptions, Inputs};
use crate::snapshot::Member;
use crate::store::SnapshotState;

#[derive(clap::Args)]
pub struct Run {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A benchmark to keep out, as a file or folder that names it; repeat for several
    #[arg(long = "eval", value_name = "PATH")]
    evals: Vec<PathBuf>,
    /// The benchmarks to keep out, as a file from `dedupd eval pack`
    #[arg(long, value_name = "FILE", conflicts_with = "evals")]
    pack: Option<PathBuf>,
    /// The snapshot's name [default: run- and the time]
    #[arg(long)]
    name: Option<String>,
    /// Write what became of each record to this file, as `snapshot members` prints it
    #[arg(long, value_name = "FILE")]
    members: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    freezing: Freezing,
    #[command(flatten)]
    export: ExportOptions,
    #[command(flatten)]
    eval_fields: EvalFields,
}

/// Each name counts for the benchmarks that have such a field.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading benchmarks")]
struct EvalFields {
    /// The field that holds a benchmark's question; repeat for several. Nested fields are written a.b
    #[arg(long, value_name = "FIELD", requires = "evals")]
    question_field: Vec<String>,
    /// The field that holds the passage or story that the question is about
    #[arg(long, value_name = "FIELD", requires = "evals", alias = "context-field")]
    passage_field: Vec<String>,
    /// The field that holds the choices
    #[arg(long, value_name = "FIELD", requires = "evals")]
    choices_field: Vec<String>,
    /// The field that holds the answer or solution
    #[arg(long, value_name = "FIELD", requires = "evals")]
    answer_field: Vec<String>,
}

impl EvalFields {
    fn for_sets(self, sets: usize) -> MemberFields {
        let Self { question_field, passage_field, choices_field, answer_field } = self;
        let if_present = sets > 1;
        MemberFields { question_field, passage_field, choices_field, answer_field, if_present, ..Default::default() }
    }
}

impl Run {
    pub fn execute(self, store: &StoreOptions, output: Output) -> Result<Exit> {
        self.export.check_vacant()?;
        let (mut inputs, freezing) = (self.reading.find(&self.paths)?, self.freezing.options()?);
        // The flags that describe the corpus need not fit the benchmarks.
        let plain = InputOptions::default();
        let sets = self
            .evals
            .iter()
            .map(|path| Inputs::find(std::slice::from_ref(path), &plain))
            .collect::<Result<Vec<_>, _>>()?;
        inputs.files.retain(|input| sets.iter().all(|set| !set.include(Path::new(&input.label))));
        let all = Vec::from_iter(sets.iter().chain([&inputs]));
        let mut rejects = self.reading.open_rejects(&all)?;
        let members = self.members.as_deref().map(|path| LineFile::create::<Member>(path, &all)).transpose()?;
        let scratch = self.pack.as_deref().map_or_else(|| store.named_or_temporary(), |pack| store.of_pack(pack))?;
        let client = &scratch.client;

        let fields = self.eval_fields.for_sets(sets.len());
        let register = |(path, set): (&PathBuf, Inputs)| {
            evals::register(client, &set_name(path), (set, &plain), (&Default::default(), &fields))
        };
        let registrations = self.evals.iter().zip(sets).map(register).collect::<Result<Vec<_>>>()?;
        evals::wait_for_scan(client)?;
        let summary = self.reading.send((client, "documents", None), Source::Files(inputs), rejects.as_mut(), None)?;
        ensure!(summary.failed_files == 0, "nothing was exported, because not every file could be read");
        ensure!(summary.tally.read > summary.tally.rejected, "nothing was exported, because no record could be read");

        let name = self.name.unwrap_or_else(default_name);
        let mut manifest = freeze(client, &name, &freezing)?;
        let is_ready = manifest.state == SnapshotState::Ready;
        if is_ready {
            members.map(|file| file.relay(client, Request::get(&["snapshots", &name, "members"]))).transpose()?;
            let report = crate::report::render(&review::fetch_report(client, &name)?);
            manifest = export::export(client, &name, &self.export, Some(&report))?;
        }
        output.show(&json!({"evals": registrations, "ingest": summary, "manifest": manifest}), |_| {
            let sections = registrations
                .iter()
                .map(evals::describe_registration)
                .chain([summary.describe(), manifest::describe(&manifest)]);
            let written = || {
                format!(
                    "{}, and a report to {}",
                    export::describe(&manifest, &self.export),
                    self.export.out.join(export::REPORT).display()
                )
            };
            sections.chain(is_ready.then(written)).collect::<Vec<_>>().join("\n")
        })?;
        Ok(if is_ready { summary.exit() } else { Exit::No })
    }
}

/// `--eval evals/*.jsonl` gives the flag one benchmark, and would make training data of the others.
pub fn require_plain_evals(given: &clap::ArgMatches) -> Result<()> {
    let [paths, evals] = ["paths", "evals"].map(|id| Vec::from_iter(given.indices_of(id).into_iter().flatten()));
    ensure!(
        paths.len() == 1 || evals.iter().all(|eval| !paths.contains(&(eval + 1))),
        "a path after --eval PATH could be a benchmark or an input; put the inputs first, and --eval before each benchmark"
    );
    Ok(())
}

pub fn default_name() -> String {
    jiff::Timestamp::now().strftime("run-%Y%m%d-%H%M%S%.3f").to_string()
}

/// The file's name without its extensions, in the characters that a set's name may have.
fn set_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem =
        name.split('.').next().unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    Some(stem.trim_start_matches(['-', '_']))
        .filter(|stem| !stem.is_empty())
        .unwrap_or("eval")
        .chars()
        .take(128)
        .collect()
}

//! `ingest`, `check`, `explain` and `status`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Exit;
use super::connect::StoreOptions;
use super::feed::{LineFile, Reading, Source, Verdicts};
use super::output::{Output, facts, printable, render, table};
use super::summary::{compared_fields, other_fields};
use crate::engine::{Contamination, Duplicate, Explanation, Status, Verdict};
use crate::http::Request;
use crate::input::Chunk;
use crate::report::tables;
use crate::report::words::{contamination, count, duplicate, word};
use crate::store::Access;

#[derive(clap::Args)]
pub struct Ingest {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write each record's verdict to this file once it is on disk; - is standard output
    #[arg(long, value_name = "FILE")]
    verdicts: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

#[derive(clap::Args)]
pub struct Check {
    /// Files, folders, or - for standard input
    #[arg(required_unless_present = "text", conflicts_with = "text", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Check this text
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    /// Answer unknown for the records that are not reached within this time
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// Check against this file from `dedupd eval pack`, in place of a store
    #[arg(long, value_name = "FILE")]
    pack: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl Ingest {
    pub fn execute(self, store: &StoreOptions, output: Output) -> Result<Exit> {
        let inputs = self.reading.find(&self.paths)?;
        let mut rejects = self.reading.open_rejects(&[&inputs])?;
        let file = self.verdicts.as_deref().map(|path| LineFile::create::<Verdict>(path, &[&inputs])).transpose()?;
        let mut write = file.map(|mut file| move |verdicts: Vec<Verdict>| file.write(verdicts));
        let (client, verdicts) = (store.connect(Access::Create)?, write.as_mut().map(|write| write as Verdicts));
        let summary =
            self.reading.send((&client, "documents", None), Source::Files(inputs), rejects.as_mut(), verdicts)?;
        if self.verdicts.as_deref() == Some(Path::new("-")) {
            write!(io::stderr(), "{}", summary.describe())?;
        } else {
            output.show(&summary, |summary| summary.describe())?;
        }
        Ok(summary.exit())
    }
}

impl Check {
    pub fn execute(self, store: &StoreOptions, output: Output) -> Result<Exit> {
        let (source, mut rejects) = match &self.text {
            Some(text) => (Source::Record(Chunk::new("text", 1, serde_json::json!({"text": text}).to_string())), None),
            None => {
                let inputs = self.reading.find(&self.paths)?;
                let rejects = self.reading.open_rejects(&[&inputs])?;
                (Source::Files(inputs), rejects)
            }
        };
        let (mut lines, mut last_reason) = (LineFile::stdout(), None);
        let mut print = |mut verdicts: Vec<Verdict>| {
            if output.json {
                return lines.write(verdicts);
            }
            // For people, a file's verdicts are shown only where there is news.
            verdicts.retain(|verdict| {
                let is_new_doubt =
                    verdict.reason.is_some() && last_reason.replace(verdict.reason.clone()).flatten() != verdict.reason;
                let is_duplicate = matches!(verdict.duplicate, Some(Duplicate::Exact | Duplicate::Near));
                self.text.is_some()
                    || is_duplicate
                    || is_new_doubt
                    || verdict.contamination == Contamination::Contaminated
            });
            let described: String = verdicts.iter().map(|verdict| describe(verdict, self.text.is_none())).collect();
            Ok(io::stdout().write_all(printable(&described).as_bytes())?)
        };
        let asked = self.pack.as_deref().map_or_else(|| store.named(Access::Read), |pack| store.of_pack(pack))?;
        let summary =
            self.reading.send((&asked.client, "check", self.timeout), source, rejects.as_mut(), Some(&mut print))?;
        if !output.json && self.text.is_none() {
            output.show(&summary, |summary| summary.describe())?;
        }
        Ok(match summary.exit() {
            Exit::Yes if summary.tally.contaminated > 0 => Exit::No,
            Exit::Yes if summary.tally.unknown > 0 => Exit::Unknown,
            exit => exit,
        })
    }
}

fn describe(verdict: &Verdict, with_id: bool) -> String {
    let id = if with_id { format!("{}: ", verdict.id) } else { String::new() };
    format!("{id}{}; {}\n", duplicate(verdict), contamination(verdict.contamination, &verdict.reason, &verdict.matches))
}

pub fn explain(store: &StoreOptions, output: Output, id: &str) -> Result<Exit> {
    let explanations: Vec<Explanation> = store.connect(Access::Read)?.call(Request::get(&["documents", id]))?;
    let described = |document: &Explanation| {
        let relatives = document
            .relatives
            .iter()
            .map(|other| [other.id.clone(), word(other.relation), format!("{:.3}", other.jaccard)]);
        let relatives = (document.duplicate_cluster_size > 1)
            .then(|| format!("\n{}", table(&["Relative", "Relation", "Jaccard"], relatives)));
        facts([
            ("Document", document.id.clone()),
            ("Key", document.key.clone()),
            ("Source", document.source.clone()),
            ("Licence", word(&document.license)),
            ("Time", word(document.timestamp)),
            ("Profile", format!("{}, {} tokens", document.profile, count(document.tokens))),
            ("Compared", compared_fields(&document.fields)),
            ("Not compared", other_fields(&document.fields)),
            ("Verdict", contamination(document.contamination, &document.reason, &document.matches)),
            ("Cluster", format!("{}, size {}", document.duplicate_cluster_id, count(document.duplicate_cluster_size))),
        ]) + &relatives.unwrap_or_default()
    };
    output.show(&explanations, |all| all.iter().map(described).collect::<Vec<_>>().join("\n"))
}

pub fn status(store: &StoreOptions, output: Output) -> Result<Exit> {
    let status: Status = store.connect(Access::Read)?.call(Request::get(&["status"]))?;
    output.show(&status, |status| render(&tables::status(status)))
}

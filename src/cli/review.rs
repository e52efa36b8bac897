//! `review` and `report`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::connect::StoreOptions;
use super::feed::send_whole;
use super::output::{Output, render};
use super::{Exit, progress};
use crate::engine::Report;
use crate::http::{Client, Request};
use crate::input::{InputOptions, Inputs};
use crate::report::spreadsheet::write_row;
use crate::report::tables;
use crate::report::words::{count, word};
use crate::review::{Imported, LabelOptions, Rates, Sample, SampleOptions, ShownPair};
use crate::store::Access;

#[derive(clap::Subcommand)]
pub enum Review {
    /// Draw removals and near misses from a snapshot, and add them to the web page's queue
    #[command(after_help = "Example: dedupd review sample 2026-03-01 --seed 7 --out pairs.csv")]
    Sample {
        #[command(flatten)]
        options: SampleOptions,
        /// Also write the pairs and their texts to this new file, as CSV if it ends in .csv and otherwise as JSON Lines
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Take labels from a file with the columns pair and label: agree, disagree, duplicate or distinct
    #[command(after_help = "Example: dedupd review import pairs.csv --by person")]
    Import {
        /// CSV, TSV, JSON or JSON Lines, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        options: LabelOptions,
        #[command(flatten)]
        files: InputOptions,
    },
    /// Show the agreement rate, and the estimated rates of false removals and misses
    #[command(after_help = "Example: dedupd review show")]
    Show,
}

impl Review {
    pub fn execute(self, store: &StoreOptions, output: Output) -> Result<Exit> {
        let rates = |client: &Client| client.call::<Vec<Rates>>(Request::get(&["reviews"]));
        match self {
            Self::Sample { options, out } => {
                // It may hold hours of labels.
                ensure!(
                    !out.as_ref().is_some_and(|path| path.exists()),
                    "--out names a file that exists; name a new one"
                );
                let client = store.connect(Access::Write)?;
                let sample: Sample =
                    progress::spin("Sampling", || client.call(Request::post(&["reviews", "samples"]).json(&options)))?;
                let written = out.as_deref().map(|path| write_pairs(&client, &sample, path)).transpose()?;
                output.show(&sample, |sample| describe_sample(sample, out.as_deref().zip(written)))
            }
            Self::Import { file, options, files } => {
                let (inputs, client) = (Inputs::find(&[file], &files)?, store.connect(Access::Write)?);
                let request = Request::post(&["reviews", "labels"]).query(&options);
                let Imported { labelled, blank } =
                    send_whole(&client, request, (inputs, &files), "No label was imported")?;
                let rates = rates(&client)?;
                output.show(&json!({"labelled": labelled, "blank": blank, "rates": rates}), |_| {
                    format!(
                        "Imported {} labels, and passed over {} empty ones.\n\n{}",
                        count(labelled),
                        count(blank),
                        render(&tables::rates(&rates))
                    )
                })
            }
            Self::Show => output.show(&rates(&store.connect(Access::Read)?)?, |rates| render(&tables::rates(rates))),
        }
    }
}

fn describe_sample(sample: &Sample, written: Option<(&Path, usize)>) -> String {
    if sample.pairs.is_empty() {
        return format!("{} has no removal or near miss to review, other than exact copies.", sample.snapshot);
    }
    let next = match written {
        Some((path, pairs)) => format!(
            "Wrote {pairs} pairs to {0}. Fill in `label`, and run `dedupd review import {0} --by person`.",
            path.display()
        ),
        None => "Label them on the web page, or write them to a file with --out.".into(),
    };
    format!(
        "Sampled {} pairs from {}.\n\n{}\n{next}",
        sample.pairs.len(),
        sample.snapshot,
        render(&tables::sample(sample))
    )
}

/// Leaves out the pairs whose texts may not be shown. Returns how many it wrote.
fn write_pairs(client: &Client, sample: &Sample, path: &Path) -> Result<usize> {
    // It is denied while a scan is unfinished, which must not look like an empty sample.
    client.call::<serde_json::Value>(Request::get(&["reviews", "pairs"]))?;
    let mut file = BufWriter::new(File::create_new(path).context(path.display().to_string())?);
    let (is_csv, mut written) = (path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")), 0);
    if is_csv {
        // Excel reads UTF-8 only after a byte order mark.
        file.write_all("\u{feff}".as_bytes())?;
        write_row(&mut file, &COLUMNS.map(String::from))?;
    }
    for pair in &sample.pairs {
        let shown = match client.call::<ShownPair>(Request::get(&["reviews", "pairs", &pair.pair])) {
            Err(problem) if problem.is_denial() => continue,
            shown => json!(shown?),
        };
        let cells = COLUMNS.map(|column| (column.to_owned(), shown.get(column).cloned().unwrap_or("".into())));
        match is_csv {
            true => write_row(&mut file, &cells.map(|(_, value)| word(value))),
            false => writeln!(file, "{}", serde_json::Value::Object(cells.into_iter().collect())),
        }
        .context(path.display().to_string())?;
        written += 1;
    }
    file.flush().map(|()| written).context(path.display().to_string())
}

const COLUMNS: [&str; 9] = ["pair", "label", "kind", "stratum", "jaccard", "id", "otherId", "text", "otherText"];

pub fn fetch_report(client: &Client, snapshot: &str) -> Result<Report> {
    Ok(progress::spin("Reporting", || client.call(Request::get(&["snapshots", snapshot, "report"])))?)
}

pub fn report(store: &StoreOptions, output: Output, snapshot: &str, out: Option<PathBuf>) -> Result<Exit> {
    let is_page = |path: &Path| path.extension().is_some_and(|extension| extension == "html" || extension == "htm");
    ensure!(
        !out.as_deref().is_some_and(|path| path.is_file() && !is_page(path)),
        "--out names a file that exists and is no page; name a new one, or one that ends in .html"
    );
    let report = fetch_report(&store.connect(Access::Read)?, snapshot)?;
    if let Some(path) = &out {
        std::fs::write(path, crate::report::render(&report)).context(path.display().to_string())?;
    }
    output.show(&report, |_| format!("Wrote the report of {snapshot} to {}", out.unwrap_or_default().display()))
}

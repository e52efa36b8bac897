//! `audit`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Exit;
use super::connect::StoreOptions;
use super::feed::{Reading, Source};
use super::output::{Output, table};
use crate::http::Request;
use crate::report::words::{count, percent, word};
use crate::snapshot::{Audit, AuditOptions};
use crate::store::Split;

#[derive(clap::Args)]
pub struct AuditArgs {
    /// The training split's files or folders
    #[arg(long, required = true, num_args = 1.., value_name = "PATH")]
    train: Vec<PathBuf>,
    /// The validation split's files or folders
    #[arg(long, num_args = 1.., value_name = "PATH")]
    validation: Vec<PathBuf>,
    /// The test split's files or folders
    #[arg(long, required = true, num_args = 1.., value_name = "PATH")]
    test: Vec<PathBuf>,
    /// Also count it as a leak when two splits share a value of this field: a name, a.b, or domain:url
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    group_by: Vec<String>,
    /// Write the ids of the test documents that do not leak to this file, one a line
    #[arg(long, value_name = "FILE")]
    clean_ids: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl AuditArgs {
    pub fn execute(self, store: &StoreOptions, output: Output) -> Result<Exit> {
        let given = Split::ALL
            .into_iter()
            .zip([&self.train, &self.validation, &self.test])
            .filter(|(_, paths)| !paths.is_empty());
        let splits = given.map(|(split, paths)| Ok((split, self.reading.find(paths)?))).collect::<Result<Vec<_>>>()?;
        let inputs: Vec<_> = splits.iter().map(|(_, inputs)| inputs).collect();
        let overwrites = |path: &PathBuf| inputs.iter().any(|inputs| inputs.include(path));
        ensure!(
            !self.clean_ids.as_ref().is_some_and(overwrites),
            "--clean-ids names one of the inputs; write to another file"
        );
        let (mut rejects, scratch) = (self.reading.open_rejects(&inputs)?, store.temporary()?);

        let mut options =
            AuditOptions { group_by: self.group_by, clean_ids: self.clean_ids.is_some(), ..AuditOptions::default() };
        let (mut reading, mut rejected) = (self.reading, 0);
        for (split, inputs) in splits {
            reading.records.source = Some(split.to_string());
            options.sources.insert(split.to_string(), split);
            let summary =
                reading.send((&scratch.client, "documents", None), Source::Files(inputs), rejects.as_mut(), None)?;
            ensure!(summary.failed_files == 0, "nothing was audited, because not every file could be read");
            rejected += summary.tally.rejected;
        }
        let mut audit: Audit = scratch.client.call(Request::post(&["audit"]).json(&options))?;
        if let Some((path, ids)) = self.clean_ids.zip(audit.clean_test_ids.take()) {
            std::fs::write(&path, ids.into_iter().map(|id| id + "\n").collect::<String>())
                .context(path.display().to_string())?;
        }
        output.show(&audit, |audit| describe(audit, rejected))?;
        Ok(Exit::yes_if(!audit.leaked && rejected == 0))
    }
}

fn describe(audit: &Audit, rejected: u64) -> String {
    let (affected, tested) = (count(audit.test_affected), count(audit.documents[&Split::Test]));
    let mut sections = vec![match audit.leaked {
        true => format!(
            "{affected} of {tested} test documents ({}) leak from another split.\n",
            percent(audit.test_affected_share)
        ),
        false => format!("No leak was found. The test split has {tested} documents.\n"),
    }];
    sections.extend((rejected > 0).then(|| format!("{} records were rejected, and not checked.\n", count(rejected))));
    if audit.leaked {
        let rows = audit.leaks.iter().map(|leaks| {
            let kind = leaks.kind.clone()
                + &leaks.values.map(|values| format!(" ({} values)", count(values))).unwrap_or_default();
            [word(leaks.from), word(leaks.into), kind, count(leaks.documents), percent(leaks.share)]
        });
        let examples = audit.leaks.iter().flat_map(|leaks| {
            leaks.examples.iter().take(3).map(|example| {
                let evidence =
                    example.jaccard.map_or_else(|| word(&example.value), |jaccard| format!("Jaccard {jaccard:.2}"));
                [
                    format!("{} {}", leaks.into, example.id),
                    format!("{} {}", leaks.from, example.other),
                    leaks.kind.clone(),
                    evidence,
                ]
            })
        });
        sections.extend([
            table(&["From", "Into", "Kind", "Documents", "Share"], rows),
            table(&["Example", "Leaks from", "Kind", "Evidence"], examples),
        ]);
    }
    sections.join("\n")
}

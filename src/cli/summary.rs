//! What a command says about the records that it has read.

use serde::Serialize;

use super::Exit;
use super::output::facts;
use crate::engine::Tally;
use crate::record::FieldReport;
use crate::report::words::count;

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    #[serde(flatten)]
    pub tally: Tally,
    pub fields: FieldReport,
    /// Files in folders that are hidden, describe a data set, or are of no known format.
    pub skipped_files: u64,
    /// WARC records that hold no page.
    pub skipped_records: u64,
    /// Files that could not be read to their end.
    pub failed_files: u64,
}

impl Summary {
    pub fn exit(&self) -> Exit {
        if self.failed_files > 0 { Exit::Error } else { Exit::yes_if(self.tally.rejected == 0) }
    }

    pub fn describe(&self) -> String {
        let tally = self.tally;
        let kinds = listed(&[
            (tally.new, "new"),
            (tally.exact, "exact duplicates"),
            (tally.near, "near duplicates"),
            (tally.unchanged, "unchanged"),
            (tally.empty, "empty"),
            (tally.rejected, "rejected"),
        ]);
        let contamination =
            [(tally.clean(), "clean"), (tally.contaminated, "contaminated"), (tally.unknown, "unknown")];
        let skipped = [
            (self.skipped_files, "hidden, metadata or unknown files"),
            (self.skipped_records, "WARC records without a page"),
        ];
        facts([
            ("Records", format!("{}: {kinds}", count(tally.read)).trim_end_matches(": ").into()),
            ("Contamination", listed(&contamination)),
            ("Related", listed(&[(tally.related, "new records share a split with an earlier one")])),
            (
                "Conflicts",
                listed(&[(
                    tally.conflicting,
                    "records give another reply or label to an earlier one's prompt; both stay",
                )]),
            ),
            ("Compared", compared_fields(&self.fields)),
            ("Not compared", other_fields(&self.fields)),
            ("Skipped", listed(&skipped)),
            ("Failed", listed(&[(self.failed_files, "files")])),
        ]) + &self.hints()
    }

    /// A field that many records differ in alone may be bookkeeping under a name of its own.
    fn hints(&self) -> String {
        const FEWEST: u64 = 3;
        let is_many = |records: u64| records >= FEWEST && 100 * records >= self.tally.read;
        let FieldReport { compared, only_difference, .. } = &self.fields;
        let prompts: Vec<_> = compared.iter().filter(|(_, role)| *role == "prompt").map(|(name, _)| name).collect();
        // Of course examples differ in their one prompt.
        let fields = only_difference.iter().filter(|&(name, &records)| is_many(records) && prompts != [name]);
        let hint = |(field, &records): (&String, &u64)| {
            format!(
                "{} records differ from another in '{field}' alone, and are kept. If that field is not content, give --ignore-field.\n",
                count(records)
            )
        };
        fields.map(hint).collect()
    }
}

fn listed(counts: &[(u64, &str)]) -> String {
    let present = counts.iter().filter(|(number, _)| *number > 0);
    present.map(|&(number, what)| format!("{} {what}", count(number))).collect::<Vec<_>>().join(", ")
}

pub fn compared_fields(fields: &FieldReport) -> String {
    fields.compared.iter().map(|(name, role)| format!("{name} ({role})")).collect::<Vec<_>>().join(", ")
}

pub fn other_fields(fields: &FieldReport) -> String {
    fields.not_compared.iter().map(String::as_str).collect::<Vec<_>>().join(", ")
}

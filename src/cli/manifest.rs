//! A manifest, for people.

use super::output::{facts, render, table};
use crate::report::tables;
use crate::report::words::{count, percent, some_of, word};
use crate::snapshot::Manifest;
use crate::store::{EvalSet, Split};

pub fn describe(manifest: &Manifest) -> String {
    let Manifest { counts, metrics, .. } = manifest;
    let evals: Vec<_> = manifest.evals.iter().map(EvalSet::label).collect();
    let heading = facts([
        ("Snapshot", format!("{}: {}", manifest.name, word(manifest.state))),
        ("Because", manifest.reasons.join("\n")),
        ("Policy", if manifest.shadow { format!("{}, on trial", manifest.policy) } else { String::new() }),
        (
            "Fence",
            format!(
                "{} ({})",
                manifest.benchmark_fence,
                if evals.is_empty() { manifest.notes.join(" ") } else { evals.join(", ") }
            ),
        ),
    ]);
    if manifest.members_digest.is_none() {
        return heading;
    }
    let withheld: Vec<_> =
        counts.withheld.iter().map(|(reason, &documents)| format!("{} {}", count(documents), word(reason))).collect();
    let retention = metrics
        .retention_by_language
        .iter()
        .filter(|row| row.is_telling())
        .map(|row| format!("{} {}", row.language, percent(row.retention)));
    let conflicts = manifest.split_conflicts.iter().map(|conflict| {
        let splits: Vec<_> = conflict.splits.iter().map(word).collect();
        format!("{} ({} withheld, such as {})", splits.join("+"), conflict.withheld, conflict.example)
    });
    let fates = facts([
        ("Candidates", format!("{} in {} clusters", count(counts.candidates), count(metrics.clusters))),
        ("Kept", format!("{}; the largest unit has {}", count(counts.kept), count(metrics.largest_unit))),
        ("Duplicates", count(counts.duplicate)),
        ("Quarantined", count(counts.quarantined)),
        ("Withheld", withheld.join(", ")),
        (
            "Approved overlaps",
            if manifest.approvals.is_empty() { String::new() } else { count(manifest.approvals.len() as u64) },
        ),
        (
            "Deleted since",
            Some(manifest.deleted_documents()).filter(|&deleted| deleted > 0).map(count).unwrap_or_default(),
        ),
        ("Review agreement", metrics.review_agreement_rate.map(percent).unwrap_or_default()),
        ("Split conflicts", some_of(&conflicts.collect::<Vec<_>>())),
        ("Retention", some_of(&retention.collect::<Vec<_>>())),
    ]);
    let splits = Split::ALL.into_iter().filter_map(|split| {
        let counts = counts.splits.get(&split)?;
        Some([word(split), count(counts.documents), percent(counts.share), count(counts.tokens)])
    });
    let strata = tables::stratification(manifest).map(|strata| render(&strata));
    let sections = [heading, fates, table(&["Split", "Documents", "Share", "Tokens"], splits)];
    let is_lopsided = metrics.largest_unit > 50 && 5 * metrics.largest_unit > counts.kept;
    let lopsided = is_lopsided.then(|| {
        let cause = "share a cluster, lineage or --group-by value, and so one split, which skews the shares";
        format!(
            "{} kept documents {cause}. If they share a field that is not their prompt, give --ignore-field.\n",
            count(metrics.largest_unit)
        )
    });
    sections.into_iter().chain(strata).chain(lopsided).collect::<Vec<_>>().join("\n")
}

//! The tables that both a terminal and a page show, as plain cells.

use super::words::{all_or_none, count, estimate, percent, snapshot_state, word};
use crate::engine::{Progress, Status, Trial};
use crate::gate::{Dismissal, Impact};
use crate::review::{Rates, Sample};
use crate::snapshot::{Compared, Comparison, Manifest, Move, Sides, Summary};
use crate::store::{EvalSet, Split};

/// Without a header, each row is a label and its value.
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Self {
        Self { header: header.map(String::from).into(), rows: rows.into_iter().map(Vec::from).collect() }
    }

    /// Labels and their values, leaving out those that are empty.
    pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        let rows =
            facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| vec![label.into(), value]);
        Self { header: Vec::new(), rows: rows.collect() }
    }
}

pub fn progress(progress: &Option<Progress>) -> String {
    let described = |Progress { scanned, total, failure }: &Progress| {
        let failure = failure.as_ref().map(|cause| format!("; failed: {cause}")).unwrap_or_default();
        format!("{} of {} documents{failure}", count(*scanned), count(*total))
    };
    progress.as_ref().map(described).unwrap_or_default()
}

pub fn status(status: &Status) -> Table {
    Table::facts([
        ("Documents", count(status.documents)),
        ("Deleted", if status.deleted > 0 { count(status.deleted) } else { String::new() }),
        ("Clusters", count(status.clusters)),
        ("Policy", status.policy.clone()),
        ("On trial", status.shadows.join(", ")),
        ("Fence", status.fence.to_string()),
        ("Evaluation sets", all_or_none(&status.evals)),
        ("Scan", progress(&status.scan)),
        ("Active snapshot", status.active_snapshot.clone().unwrap_or_else(|| "none".into())),
        ("Stale", word(&status.active_snapshot_stale)),
        ("Writes stopped", word(&status.writes_stopped)),
    ])
}

pub fn snapshots(snapshots: &[Summary]) -> Table {
    let row = |snapshot: &Summary| {
        let Summary { name, series, created_at, benchmark_fence, kept, .. } = snapshot;
        [name.clone(), snapshot_state(snapshot), series.clone(), word(created_at), word(benchmark_fence), count(*kept)]
    };
    Table::new(["Snapshot", "State", "Series", "Frozen", "Fence", "Kept"], snapshots.iter().map(row))
}

pub fn stratification(manifest: &Manifest) -> Option<Table> {
    let strata = manifest.stratification.as_ref()?;
    let rows = strata.values.iter().map(|stratum| {
        let [train, validation, test] =
            Split::ALL.map(|split| match (stratum.percent[&split], stratum.short[&split]) {
                (percent, 0) => format!("{percent:.1}"),
                (percent, short) => format!("{percent:.1} ({short} short)"),
            });
        [or_none(&stratum.value), format!("{:.1}", stratum.target_percent), train, validation, test]
    });
    Some(Table::new([&strata.field, "Target %", "Train %", "Validation %", "Test %"], rows))
}

pub(super) fn or_none(value: &str) -> String {
    if value.is_empty() { "(none)".into() } else { value.into() }
}

pub fn moves(header: [&str; 2], moves: &[Move]) -> Table {
    let fate = |fate: &Option<String>| fate.clone().unwrap_or_else(|| "absent".into());
    let rows = moves
        .iter()
        .map(|moved| [fate(&moved.from), fate(&moved.to), count(moved.documents), moved.examples.join(", ")]);
    Table::new([header[0], header[1], "Documents", "Such as"], rows)
}

pub fn sets(sets: &[EvalSet]) -> Table {
    let row = |set: &EvalSet| {
        let state = set.retired_at.map_or_else(|| "active".into(), |fence| format!("retired at fence {fence}"));
        let (name, version) = (set.name.clone(), set.version.to_string());
        [
            name,
            version,
            count(set.members),
            word(set.access),
            word(set.rule),
            word(set.fence_sequence),
            word(set.freeze_time),
            set.usage_policy.clone(),
            state,
        ]
    };
    Table::new(
        ["Set", "Version", "Members", "Access", "Rule", "Fence", "Frozen", "Usage policy", "State"],
        sets.iter().map(row),
    )
}

pub fn dismissals(dismissals: &[Dismissal]) -> Table {
    let row = |Dismissal { eval, id, reason, by, .. }: &Dismissal| [id, eval, by, reason].map(String::clone);
    Table::new(["Dismissed match", "Set", "By", "Reason"], dismissals.iter().map(row))
}

/// The summary, the leaks, and the matches that were dismissed.
pub fn impact(impact: &Impact) -> [Table; 3] {
    let [leaked, clean, unknown] =
        [&impact.leaked_members, &impact.clean_members, &impact.unknown_members].map(|ids| count(ids.len() as u64));
    let snapshots: Vec<_> =
        impact.snapshots.iter().map(|snapshot| format!("{} (keeps {})", snapshot.name, snapshot.documents)).collect();
    let leaks = impact.leaks.iter().map(|leak| {
        let kind = word(leak.kind) + if leak.approved { ", approved" } else { "" };
        [
            leak.member.clone(),
            kind,
            leak.id.clone(),
            leak.duplicate_cluster_id.clone(),
            word(leak.source_time),
            word(leak.timing),
        ]
    });
    let summary = Table::facts([
        ("Set", impact.eval.label()),
        ("Written", word(impact.eval.source_time)),
        ("Frozen", word(impact.eval.freeze_time)),
        ("Usage policy", impact.eval.usage_policy.clone()),
        ("Members", format!("{leaked} leaked, {clean} clean, {unknown} unknown")),
        (
            "Contaminated",
            format!("{} documents in {} clusters", count(impact.documents), count(impact.clusters.len() as u64)),
        ),
        ("Snapshots", all_or_none(&snapshots)),
        ("Scores void", all_or_none(&impact.models)),
        ("Scores unknown", impact.unknown_models.join(", ")),
        ("Scores stand", impact.clean_models.join(", ")),
    ]);
    let leaks = Table::new(["Member", "Kind", "Document", "Cluster", "Source time", "Timing"], leaks);
    [summary, leaks, dismissals(&impact.dismissals)]
}

/// The totals under each policy, and then retention by language, source, length and profile.
pub fn comparison(name: &str, comparison: &Comparison) -> [Table; 5] {
    const MOST_ROWS: usize = 12;
    let live = comparison.live_policy.as_str();
    let total = |(label, Sides { live, shadow }): (&str, Sides<u64>)| {
        let change = format!("{}{}", if shadow < live { "-" } else { "+" }, count(live.abs_diff(shadow)));
        [label.into(), count(live), count(shadow), change]
    };
    let retention = |heading, rows: &[Compared]| {
        let row = |Compared { value, documents, retention: Sides { live, shadow } }: &Compared| {
            [
                or_none(value),
                count(*documents),
                percent(*live),
                percent(*shadow),
                format!("{:+.1}", 100.0 * (shadow - live)),
            ]
        };
        Table::new([heading, "Documents", live, name, "Points"], rows.iter().take(MOST_ROWS).map(row))
    };
    let totals = [
        ("Kept documents", comparison.kept),
        ("Kept tokens", comparison.kept_tokens),
        ("Clusters", comparison.clusters),
        ("Largest unit", comparison.largest_unit),
        ("Split conflicts", comparison.split_conflicts),
    ];
    [
        Table::new(["Total", live, name, "Change"], totals.map(total)),
        retention("Kept by language", &comparison.by_language),
        retention("Kept by source", &comparison.by_source),
        retention("Kept by tokens", &comparison.by_length),
        retention("Kept by profile", &comparison.by_profile),
    ]
}

pub fn sample(sample: &Sample) -> Table {
    let rows =
        sample.strata.iter().map(|row| [word(row.kind), word(row.stratum), count(row.sampled), count(row.population)]);
    Table::new(["Kind", "Stratum", "Sampled", "Of about"], rows)
}

pub fn rates(rates: &[Rates]) -> Table {
    let agreed = |labelled, rate: Option<f64>| {
        rate.map_or_else(|| "no labels".into(), |rate| format!("{} of {}", percent(rate), count(labelled)))
    };
    let row = |rates: &Rates| {
        [
            rates.policy.clone(),
            count(rates.sampled),
            agreed(rates.labelled_by_people, rates.agreement_rate),
            estimate(rates.false_removal_rate),
            estimate(rates.miss_rate),
            agreed(rates.labelled_by_models, rates.model_agreement_rate),
        ]
    };
    Table::new(
        ["Policy", "Pairs", "People agree", "False removals (95%)", "Misses (95%)", "Models agree"],
        rates.iter().map(row),
    )
}

/// A trial's state, headline and notes.
pub fn trial(trial: &Trial) -> Table {
    let compared = trial.comparison.iter().flat_map(|comparison| {
        [
            ("Compared with", format!("{}, on {} candidates", comparison.live_policy, count(comparison.candidates))),
            ("Newly dropped", count(comparison.newly_dropped)),
            ("Newly kept", count(comparison.newly_kept)),
            ("Snapshot", comparison.snapshot.clone()),
        ]
    });
    let notes = trial.notes.iter().map(|note| {
        let results = note.results.iter().map(|(name, value)| format!("{name}={value}"));
        let said: Vec<_> = [note.text.clone()].into_iter().chain(results).filter(|part| !part.is_empty()).collect();
        ("Note", format!("{} ({}, {})", said.join(", "), note.by, note.at))
    });
    let state = [("Policy", format!("{}: {}", trial.name, word(trial.state))), ("Indexed", progress(&trial.progress))];
    Table::facts(state.into_iter().chain(compared).chain(notes))
}

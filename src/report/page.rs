//! A snapshot's report, section by section.

use maud::{Markup, html};

use super::charts::Chart;
use super::html::{decorated, notice, section, table, tiles, with_commands};
use super::tables::{self, Table, or_none};
use super::words::{all_or_none, count, estimate, percent, word};
use crate::engine::Report;
use crate::snapshot::{Histogram, Manifest, Slice, Statistics, share};
use crate::store::SnapshotState;

pub fn body(report: &Report) -> Markup {
    let manifest = &report.manifest;
    html! {
        h1 { "Snapshot " (manifest.name) }
        (verdict(report))
        @if let Some(statistics) = &report.statistics {
            (headline(manifest))
            (section("Where the documents and tokens went", fates(manifest, statistics)))
            .columns {
                @for histogram in &statistics.similarity { (similarity(histogram)) }
                (section("Cluster sizes", cluster_sizes(statistics)))
                (section("Retention by language", languages(manifest)))
                (section("Retention by source", retention("Source", &statistics.retention.by_source)))
                (section("Retention by length", retention("Tokens", &statistics.retention.by_length)))
                (section("Gate metrics", table(&metrics(report))))
                (section("Overlap with evaluation sets", overlaps(statistics)))
                (section("Split conflicts", conflicts(manifest)))
            }
            @if !manifest.evals.is_empty() { (section("Evaluation sets and their leaks", leaks(report))) }
            (section("Stratification", match tables::stratification(manifest) {
                Some(strata) => table(&strata),
                None => html! { p.faint { "The splits were not stratified." } },
            }))
        }
        (section("How it was made", table(&origin(manifest))))
    }
}

fn verdict(Report { manifest, stale, active, .. }: &Report) -> Markup {
    let (tone, state, summary) = match (manifest.state, stale) {
        (SnapshotState::Building, _) => ("grey", "BUILDING", "The freeze is under way."),
        (SnapshotState::Blocked, _) => ("bad", "BLOCKED", "It must not be trained on."),
        (SnapshotState::Ready, Some(_)) => ("bad", "STALE", "It passed the gate once, and must not be trained on now."),
        _ if manifest.shadow => {
            ("warn", "READY", "Its policy was on trial, so it can be exported but never activated.")
        }
        _ if manifest.evals.is_empty() => ("warn", "READY", "No cluster is in two splits."),
        _ => (
            "good",
            "READY",
            "No cluster is in two splits, and nothing kept overlaps an evaluation set without approval.",
        ),
    };
    let deleted = Some(manifest.deleted_documents()).filter(|&deleted| deleted > 0);
    notice(
        tone,
        state,
        html! {
            (summary) @if *active { " It is the active snapshot." }
            @for line in manifest.reasons.iter().chain(stale).chain(&manifest.notes) { p { (with_commands(line)) } }
            @if let Some(deleted) = deleted { p { (count(deleted)) " kept documents have been deleted since, and exports leave them out." } }
        },
    )
}

fn headline(Manifest { counts, metrics, .. }: &Manifest) -> Markup {
    let tile = |label, documents: u64| {
        (label, count(documents), format!("{} of candidates", percent(share(documents, counts.candidates))))
    };
    tiles([
        ("Candidates", count(counts.candidates), format!("in {} clusters", count(metrics.clusters))),
        tile("Kept", counts.kept),
        tile("Duplicates", counts.duplicate),
        tile("Quarantined", counts.quarantined),
        tile("Withheld", counts.withheld.values().sum()),
    ])
}

fn fates(Manifest { counts, .. }: &Manifest, Statistics { fates, .. }: &Statistics) -> Markup {
    let rows = fates.iter().map(|row| {
        let shares = [share(row.documents, counts.candidates), share(row.tokens, counts.tokens)];
        [row.fate.replace('/', ": "), count(row.documents), percent(shares[0]), count(row.tokens), percent(shares[1])]
    });
    let tone = |fate: &str| match fate.split('/').next() {
        Some("kept") => "good",
        Some("quarantined") => "bad",
        Some("withheld") => "warn",
        _ => "grey",
    };
    let bar = |at: usize| fates.get(at).map(|row| (tone(&row.fate), share(row.tokens, counts.tokens)));
    decorated(&Table::new(["Fate", "Documents", "Share", "Tokens", "Share"], rows), |_| None, bar)
}

fn similarity(Histogram { profile, candidate_threshold, decision_threshold, sampled, bins }: &Histogram) -> Markup {
    let place = |jaccard: f64| (2.0 * jaccard - 1.0).max(0.0);
    let tone =
        |at: usize| if (at as f64 + 0.5) / bins.len() as f64 >= place(*decision_threshold) { "" } else { "grey" };
    let chart = Chart {
        label: "Documents by their similarity to the closest other text",
        width: 440.0,
        columns: bins.iter().enumerate().map(|(at, &documents)| (documents, tone(at))).collect(),
        ticks: (5..=10)
            .map(|tenths| f64::from(tenths) / 10.0)
            .map(|jaccard| (place(jaccard), format!("{jaccard:.1}")))
            .collect(),
        mark: Some((place(*decision_threshold), format!("threshold {decision_threshold}"))),
    };
    section(
        &format!("Similarity, {profile} profile"),
        html! {
            (chart.render())
            p.faint {
                "Exact Jaccard with the closest other text, for " (count(*sampled)) " sampled documents. "
                (count(sampled - bins.iter().sum::<u64>())) " have none above 0.5. Pairs under " (candidate_threshold) " are often not found."
            }
        },
    )
}

fn cluster_sizes(Statistics { cluster_sizes: classes, .. }: &Statistics) -> Markup {
    let all = classes.iter().map(|class| class.documents).sum();
    let rows = classes.iter().map(|class| [class.size.clone(), count(class.clusters), count(class.documents)]);
    let bar = |at: usize| classes.get(at).map(|class| ("", share(class.documents, all)));
    decorated(&Table::new(["Size", "Clusters", "Documents"], rows), |_| None, bar)
}

fn languages(manifest: &Manifest) -> Markup {
    const SHOWN: usize = 15;
    let all = &manifest.metrics.retention_by_language;
    let shown: Vec<_> = all.iter().filter(|row| row.is_telling()).take(SHOWN).collect();
    let rows = shown
        .iter()
        .map(|row| [row.language.clone(), count(row.documents), count(row.examined), percent(row.retention)]);
    html! {
        (decorated(&Table::new(["Language", "Documents", "Examined", "Kept"], rows), |_| None, |at| shown.get(at).map(|row| ("", row.retention))))
        p.faint {
            "Undeclared languages are detected on a sample, and unclear cases go by script."
            @if all.len() > shown.len() { " The manifest has " (all.len() - shown.len()) " more." }
        }
    }
}

fn retention(heading: &str, slices: &[Slice]) -> Markup {
    let rows = slices
        .iter()
        .map(|slice| [or_none(&slice.value), count(slice.documents), percent(share(slice.kept, slice.documents))]);
    let bar = |at: usize| slices.get(at).map(|slice| ("", share(slice.kept, slice.documents)));
    decorated(&Table::new([heading, "Documents", "Kept"], rows), |_| None, bar)
}

fn metrics(Report { manifest: Manifest { metrics, plan, .. }, review, .. }: &Report) -> Table {
    let limited =
        |label: &str, value, limit: Option<f64>| [label.into(), percent(value), limit.map(percent).unwrap_or_default()];
    let free = |label: &str, value| [label.into(), value, String::new()];
    let zero = |label: &str, value: u64| [label.into(), count(value), "0".into()];
    let rows = [
        zero("Clusters in two splits", metrics.cross_split_clusters),
        zero("Unapproved overlaps kept", metrics.benchmark_overlap.unapproved_remaining),
        limited("Unknown provenance", metrics.unknown_provenance_rate, plan.limits.max_unknown_provenance_rate),
        limited("Quarantined tokens", metrics.quarantined_token_share, plan.limits.max_quarantined_token_share),
        limited(
            "Exact duplicate tokens",
            metrics.exact_duplicate_token_share,
            plan.limits.max_exact_duplicate_token_share,
        ),
        free("Near edges", count(metrics.near_edges)),
        free("Largest unit", count(metrics.largest_unit)),
        free("Review agreement", metrics.review_agreement_rate.map_or_else(|| "no labels".into(), percent)),
        free("False removals (95%)", estimate(review.as_ref().and_then(|rates| rates.false_removal_rate))),
        free("Misses (95%)", estimate(review.as_ref().and_then(|rates| rates.miss_rate))),
    ];
    Table::new(["Metric", "Value", "Limit"], rows)
}

fn overlaps(Statistics { overlaps, .. }: &Statistics) -> Markup {
    let rows = overlaps.iter().map(|set| {
        let kinds: Vec<_> =
            set.documents.iter().map(|(kind, &documents)| format!("{} {}", count(documents), word(kind))).collect();
        [set.eval.clone(), count(set.documents.values().sum::<u64>()), count(set.kept), all_or_none(&kinds)]
    });
    html! {
        @if overlaps.is_empty() { p.faint { "No evaluation set is registered, so nothing was checked." } }
        @else { (table(&Table::new(["Set", "Documents", "Kept", "Kinds"], rows))) }
    }
}

fn leaks(Report { manifest, leaks, .. }: &Report) -> Markup {
    let rows = leaks.iter().map(|leak| [leak.id.clone(), leak.eval.clone(), word(leak.source_time), word(leak.timing)]);
    html! {
        (table(&tables::sets(&manifest.evals)))
        @if !leaks.is_empty() {
            (table(&Table::new(["Document", "Set", "Source time", "Timing"], rows)))
            p.faint { (with_commands("Up to 100 are shown. `dedupd eval impact NAME` has them all.")) }
        }
    }
}

fn conflicts(Manifest { split_conflicts: all, .. }: &Manifest) -> Markup {
    const SHOWN: usize = 20;
    let rows = all.iter().take(SHOWN).map(|conflict| {
        let splits: Vec<_> = conflict.splits.iter().map(word).collect();
        [splits.join(", "), word(conflict.stays), count(conflict.withheld), conflict.example.clone()]
    });
    html! {
        @if all.is_empty() { p.faint { "No document bridges two splits of earlier snapshots." } }
        @else { (table(&Table::new(["Bridged", "Stays", "Withheld", "Key of one"], rows))) }
        @if all.len() > SHOWN { p.faint { "The manifest has " (all.len() - SHOWN) " more." } }
    }
}

fn origin(manifest: &Manifest) -> Table {
    Table::facts([
        ("Frozen", format!("{} by {}, at commit {}", manifest.created_at, manifest.builder, manifest.commit)),
        ("Series", manifest.plan.series.clone()),
        ("Sources", manifest.plan.sources.join(", ")),
        ("Grouped by", manifest.plan.splitting.group_by.join(", ")),
        ("Fence", manifest.benchmark_fence.to_string()),
        ("Policy", format!("{}, {}", manifest.policy, manifest.policy_digest)),
        ("Normaliser", manifest.normalizer.clone()),
        ("Registry", manifest.registry_digest.clone()),
        ("Candidates", word(&manifest.candidates_digest)),
        ("Members", word(&manifest.members_digest)),
    ])
}

//! Numbers and values, spelled for people.

use serde::Serialize;

use crate::engine::{Contamination, Duplicate, Match, Verdict};
use crate::review::Estimate;
use crate::snapshot::Summary;
use crate::store::Relation;

/// A value as JSON spells it, without quotes. Null is nothing.
pub fn word(value: impl Serialize) -> String {
    match serde_json::json!(value) {
        serde_json::Value::String(word) => word,
        serde_json::Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn count(number: impl Into<u64>) -> String {
    indicatif::HumanCount(number.into()).to_string()
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

pub fn bytes(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}

/// The first few, and how many more there are.
pub fn some_of(items: &[String]) -> String {
    const SHOWN: usize = 8;
    let more = items.len().checked_sub(SHOWN + 1).map(|more| format!(" and {} more", more + 1));
    items[..items.len().min(SHOWN)].join(", ") + &more.unwrap_or_default()
}

pub fn all_or_none(items: &[String]) -> String {
    if items.is_empty() { "none".into() } else { items.join(", ") }
}

pub fn estimate(estimate: Option<Estimate>) -> String {
    let spelled =
        |Estimate { rate, low, high, .. }| format!("{} ({} to {})", percent(rate), percent(low), percent(high));
    estimate.map_or_else(|| "no labels".into(), spelled)
}

pub fn snapshot_state(snapshot: &Summary) -> String {
    let marks = [(snapshot.shadow, "shadow"), (snapshot.stale.is_some(), "stale"), (snapshot.active, "active")];
    marks
        .iter()
        .filter(|(applies, _)| *applies)
        .fold(word(snapshot.state), |state, (_, mark)| format!("{state}, {mark}"))
}

pub fn duplicate(verdict: &Verdict) -> String {
    let original = verdict.duplicate_of.as_deref().unwrap_or_default();
    match verdict.duplicate {
        Some(Duplicate::None) => match (verdict.relation, &verdict.related_to) {
            (Some(relation), Some(relative)) => {
                let how = match relation {
                    Relation::Url => "has the URL of".into(),
                    Relation::Prompt => "has the prompt of".into(),
                    Relation::Conflict => "gives another reply to the prompt of".into(),
                    Relation::Similar => match verdict.jaccard {
                        Some(jaccard) => format!("is similar (Jaccard {jaccard:.2}) to"),
                        None => "is similar to".into(),
                    },
                };
                format!("not a duplicate, but {how} {relative}")
            }
            _ => "not a duplicate".into(),
        },
        Some(Duplicate::Exact) => format!("exact duplicate of {original}"),
        Some(Duplicate::Near) => {
            format!("near duplicate of {original} (Jaccard {:.2})", verdict.jaccard.unwrap_or_default())
        }
        Some(Duplicate::Unchanged) if !original.is_empty() => format!("stored already, as a duplicate of {original}"),
        Some(Duplicate::Unchanged) => "stored already".into(),
        Some(Duplicate::Empty) => "empty".into(),
        None if verdict.contamination == Contamination::Contaminated => "duplicates not shown".into(),
        None => "not checked".into(),
    }
}

pub fn contamination(contamination: Contamination, reason: &Option<String>, matches: &[Match]) -> String {
    let described = |found: &Match| {
        let details = [
            Some(word(found.kind)),
            found.score.map(|score| format!("score {score:.2}")),
            found.span.map(|[start, end]| format!("characters {start}-{end}")),
            found.via.as_ref().map(|via| format!("via {via}")),
        ];
        let member = found.member.as_ref().map(|member| format!(" {member}")).unwrap_or_default();
        format!("{}{member} ({})", found.eval, details.into_iter().flatten().collect::<Vec<_>>().join(", "))
    };
    match contamination {
        Contamination::Clean => "clean".into(),
        Contamination::Unknown => format!("contamination unknown: {}", word(reason)),
        Contamination::Contaminated if matches.is_empty() => "contaminated".into(),
        Contamination::Contaminated => {
            format!("contaminated by {}", some_of(&matches.iter().map(described).collect::<Vec<_>>()))
        }
    }
}

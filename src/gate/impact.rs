//! What a set's leaks reach: members, documents, clusters, snapshots and models.

use std::collections::BTreeSet;

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::models::{leaks, trained_on};
use crate::error::Result;
use crate::evals::{self, Protection};
use crate::index::Clusters;
use crate::snapshot::{Membership, unscanned_deleted};
use crate::store::{EvalSet, MatchKind, SnapshotState, View, tables};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Impact {
    pub eval: EvalSet,
    /// Whether every stored document has been scanned for it. Until then, no member is called clean.
    pub complete: bool,
    /// Members found in any stored document.
    pub leaked_members: Vec<String>,
    pub clean_members: Vec<String>,
    /// Members not found, but too short to be found inside a page, or not yet looked for everywhere.
    pub unknown_members: Vec<String>,
    /// How many documents are contaminated.
    pub documents: u64,
    pub clusters: Vec<String>,
    /// The first of the leaks, up to the limit asked for.
    pub leaks: Vec<Leak>,
    pub snapshots: Vec<AffectedSnapshot>,
    /// Their scores on this set are void.
    pub models: Vec<String>,
    /// Trained on documents that were deleted before the set was added, so nobody can say.
    pub unknown_models: Vec<String>,
    /// Their scores on this set stand. None is listed until the scan is complete.
    pub clean_models: Vec<String>,
    pub next_steps: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Leak {
    pub member: String,
    pub kind: MatchKind,
    pub id: String,
    pub key: String,
    pub source: String,
    pub duplicate_cluster_id: String,
    pub timing: Timing,
    pub approved: bool,
}

/// The document's own time, against the set's freeze time.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Timing {
    BeforeFreeze,
    AfterFreeze,
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AffectedSnapshot {
    pub name: String,
    /// How many of the documents it keeps.
    pub documents: u64,
}

pub fn impact(view: &View, name: &str, most_leaks: usize) -> Result<Impact> {
    let (set, eval) = evals::current_version(view, name)?;
    let members = view
        .scan::<tables::Fingerprints>(&set)
        .map(|row| row.map(|(_, print)| (evals::protection(&print, eval.rule) != Protection::Unfindable, print.id)));
    let members: Vec<(bool, String)> = members.collect::<Result<_>>()?;
    let (mut docs, mut leaked, mut clusters, mut listed) =
        (RoaringBitmap::new(), RoaringBitmap::new(), BTreeSet::new(), Vec::new());
    for row in view.scan::<tables::Overlaps>(&()) {
        let ((doc, overlapped), overlap) = row?;
        if overlapped != set {
            continue;
        }
        let (document, cluster) = (view.document(doc)?.document, Clusters::default().cluster(view, doc)?.id);
        let approved = view.get::<tables::Approvals>(&(doc, set))?.is_some();
        docs.insert(doc.0);
        clusters.insert(cluster);
        leaked.extend(overlap.findings.iter().map(|finding| finding.member));
        listed.extend(overlap.findings.iter().take(most_leaks - listed.len()).map(|finding| Leak {
            member: members[finding.member as usize].1.clone(),
            kind: finding.kind,
            id: document.id.clone(),
            key: document.key.to_string(),
            source: document.source.clone(),
            duplicate_cluster_id: cluster.to_string(),
            timing: match document.timestamp {
                Some(time) if time < eval.freeze_time.as_second() => Timing::BeforeFreeze,
                Some(_) => Timing::AfterFreeze,
                None => Timing::Unknown,
            },
            approved,
        }));
    }

    let (mut snapshots, mut unscanned) = (Vec::new(), Vec::new());
    for (name, row) in view.all::<tables::Snapshots>()?.into_iter().filter(|(_, row)| row.state == SnapshotState::Ready)
    {
        let membership = Membership::load(view, row.id)?;
        unscanned.extend(unscanned_deleted(view, &membership, eval.fence_sequence)?.then(|| name.clone()));
        let documents = leaks(view, (&row, &membership), set, &docs)?;
        snapshots.extend((documents > 0).then_some(AffectedSnapshot { name, documents }));
    }
    let models = trained_on(view, &Vec::from_iter(snapshots.iter().map(|snapshot| &snapshot.name)))?;
    let mut unknown_models = trained_on(view, &Vec::from_iter(&unscanned))?;
    let saw_all = unknown_models.is_empty();
    unknown_models.retain(|model| !models.contains(model));
    let mut impact = Impact {
        complete: eval.fence_sequence <= view.head.scanned_fence && eval.retired_at.is_none(),
        eval,
        leaked_members: Vec::new(),
        clean_members: Vec::new(),
        unknown_members: Vec::new(),
        documents: docs.len(),
        clusters: clusters.iter().map(ToString::to_string).collect(),
        leaks: listed,
        snapshots,
        models,
        unknown_models,
        clean_models: Vec::new(),
        next_steps: Vec::new(),
    };
    for ((findable, id), number) in members.into_iter().zip(0..) {
        match (leaked.contains(number), findable && impact.complete && saw_all) {
            (true, _) => impact.leaked_members.push(id),
            (false, true) => impact.clean_members.push(id),
            (false, false) => impact.unknown_members.push(id),
        }
    }
    let is_clean =
        |name: &String| impact.complete && !impact.models.contains(name) && !impact.unknown_models.contains(name);
    impact.clean_models = view.all::<tables::Models>()?.into_iter().map(|(name, _)| name).filter(is_clean).collect();
    impact.next_steps = impact.advice();
    Ok(impact)
}

impl Impact {
    fn advice(&self) -> Vec<String> {
        let (retired, found) = (self.eval.retired_at.is_some(), self.documents > 0);
        let advice = [
            (retired, "The set is retired, so newer documents are not scanned for it."),
            (
                !self.complete && !retired,
                "The scan is unfinished, so there may be more. Wait for it with `dedupd eval wait`.",
            ),
            (
                self.complete && !found && self.unknown_models.is_empty(),
                "Nothing leaked. Bring older snapshots up to the fence with `dedupd snapshot recertify NAME`.",
            ),
            (
                found && !retired,
                "Run `dedupd snapshot freeze NAME --activate`: a new snapshot leaves these documents out.",
            ),
            (
                !self.models.is_empty(),
                "Withdraw these models' scores on this set. Only another holdout, or a model trained on a clean snapshot, gives a valid one.",
            ),
            (
                !self.unknown_models.is_empty(),
                "Some models were trained on documents that were deleted before this set was added. Their scores on it cannot be vouched for.",
            ),
            (
                found,
                "A score on the clean members is a new measurement on a smaller set. It does not repair the old score.",
            ),
        ];
        advice.into_iter().filter(|(applies, _)| *applies).map(|(_, step)| step.into()).collect()
    }
}

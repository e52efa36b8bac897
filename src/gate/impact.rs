//! What a set's leaks reach: members, documents, clusters, snapshots and models.
//!
//! Every earlier version of the set counts, so a score does not thaw when the set is added again without its leak.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};
use jiff::Timestamp;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::models::trained_on;
use super::standing::{Dismissal, Leaks};
use crate::error::Result;
use crate::evals::{self, Print, Protection};
use crate::ids::{DocId, SetId};
use crate::index::Clusters;
use crate::snapshot::{Membership, unscanned_deleted};
use crate::store::{EvalSet, Finding, MatchKind, SnapshotState, View, tables};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Impact {
    pub eval: EvalSet,
    /// Whether every stored document has been scanned for it. Until then, no member is called clean.
    pub complete: bool,
    /// Members found in any stored document, those of earlier versions included.
    pub leaked_members: Vec<String>,
    pub clean_members: Vec<String>,
    /// Members that are unprotected, found only in fragments, or not yet looked for everywhere.
    pub unknown_members: Vec<String>,
    /// How many documents are contaminated.
    pub documents: u64,
    /// How many of those hold no more than a fragment.
    pub fragments: u64,
    pub clusters: Vec<String>,
    /// The first of the leaks, up to the limit asked for.
    pub leaks: Vec<Leak>,
    pub snapshots: Vec<AffectedSnapshot>,
    /// Their scores on this set are void.
    pub models: Vec<String>,
    /// Trained on fragments alone, or on documents that were deleted before the set was added.
    pub unknown_models: Vec<String>,
    /// Their scores on this set stand. None is listed until the scan is complete.
    pub clean_models: Vec<String>,
    /// Matches that an admin ruled false. They count nowhere above.
    pub dismissals: Vec<Dismissal>,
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
    /// The document's own time.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub source_time: Option<Timestamp>,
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

impl Timing {
    fn of(source_time: Option<Timestamp>, set: &EvalSet) -> Self {
        match source_time {
            Some(time) if time < set.freeze_time => Self::BeforeFreeze,
            Some(_) => Self::AfterFreeze,
            None => Self::Unknown,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AffectedSnapshot {
    pub name: String,
    /// How many of the documents it keeps.
    pub documents: u64,
}

/// A leak as a snapshot's report shows it to any caller, without its member.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DatedLeak {
    /// `NAME@VERSION`.
    pub eval: String,
    pub id: String,
    /// The document's own time.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub source_time: Option<Timestamp>,
    pub timing: Timing,
}

/// The first of a snapshot's candidates that overlap an active set.
pub fn dated_leaks(view: &View, membership: &Membership) -> Result<Vec<DatedLeak>> {
    const MOST: usize = 100;
    let active = evals::active_sets(view)?;
    let mut leaks = Vec::new();
    for row in view.scan::<tables::Overlaps>(&()) {
        let ((doc, id), overlap) = row?;
        let Some(set) = active.get(&id).filter(|_| membership.part(doc).is_some()) else { continue };
        if !evals::is_dismissed(view, doc, id)? {
            let Leak { id, source_time, timing, .. } = leak(view, set, doc, &overlap.findings[0])?;
            leaks.push(DatedLeak { eval: set.label(), id, source_time, timing });
        }
        if leaks.len() == MOST {
            break;
        }
    }
    Ok(leaks)
}

/// An item of any version of the set.
struct Item {
    id: String,
    /// False if it is unprotected.
    can_be_clean: bool,
    is_current: bool,
    is_leaked: bool,
    has_fragment: bool,
}

/// The items of a set's versions, each once.
#[derive(Default)]
struct Items {
    all: Vec<Item>,
    /// For each version, each member's place in `all`.
    places: HashMap<SetId, Vec<usize>>,
}

impl Items {
    /// `versions` are newest first.
    fn of(view: &View, versions: &[(SetId, EvalSet)]) -> Result<Self> {
        let mut items = Self::default();
        let mut by_text = HashMap::new();
        let mut ids = HashSet::new();
        for (set, eval) in versions {
            let is_current = items.places.is_empty();
            let mut places = Vec::new();
            for print in Print::of_set(view, set)? {
                let print = print?;
                let later = print.member.exact.iter().find_map(|text| by_text.get(text).copied());
                let place = later.filter(|_| !is_current).unwrap_or(items.all.len());
                if place == items.all.len() {
                    let can_be_clean = print.protection(eval.rule) != Protection::Unfindable;
                    let mut id = print.member.id;
                    // Row numbers are ids, and move when a row is taken out.
                    if !ids.insert(id.clone()) && !is_current {
                        id = format!("{}/{id}", eval.label());
                    }
                    items.all.push(Item { id, can_be_clean, is_current, is_leaked: false, has_fragment: false });
                    by_text.extend(print.member.exact.into_iter().map(|text| (text, place)));
                }
                places.push(place);
            }
            items.places.insert(*set, places);
        }
        Ok(items)
    }
}

pub fn impact(view: &View, name: &str, most_leaks: usize) -> Result<Impact> {
    let (_, eval) = evals::versions(view, name)?.pop().expect("a set has a version");
    let mut versions = evals::versions(view, &eval.name)?;
    versions.retain(|(_, version)| version.version <= eval.version);
    versions.reverse();
    let mut items = Items::of(view, &versions)?;
    let mut overlaps = evals::set_overlaps(view)?;
    let mut all_leaks = Vec::new();
    let mut clusters = BTreeSet::new();
    let mut listed = Vec::new();
    let mut seen = HashSet::new();
    for (set, version) in &versions {
        let overlaps = overlaps.remove(set).unwrap_or_default();
        let leaks = Leaks::of(view, *set, &overlaps)?;
        for (&doc, overlap) in overlaps.iter().filter(|(doc, _)| !leaks.dismissed.contains_key(doc)) {
            clusters.insert(Clusters::default().cluster(view, doc)?.id);
            for finding in &overlap.findings {
                let place = items.places[set][finding.member as usize];
                let item = &mut items.all[place];
                let is_fragment = finding.kind == MatchKind::Fragment || leaks.fragments.contains(doc.0);
                item.has_fragment |= is_fragment;
                item.is_leaked |= !is_fragment;
                if listed.len() < most_leaks && seen.insert((doc, place)) {
                    let approved = leaks.approved.contains_key(&doc);
                    listed.push(Leak { member: item.id.clone(), approved, ..leak(view, version, doc, finding)? });
                }
            }
        }
        all_leaks.push(leaks);
    }

    let certain = all_leaks.iter().fold(RoaringBitmap::new(), |docs, leaks| docs | &leaks.certain);
    let fragments = all_leaks.iter().fold(RoaringBitmap::new(), |docs, leaks| docs | &leaks.fragments) - &certain;
    let mut impact = Impact {
        complete: eval.fence_sequence <= view.head.scanned_fence && eval.retired_at.is_none(),
        eval,
        leaked_members: Vec::new(),
        clean_members: Vec::new(),
        unknown_members: Vec::new(),
        documents: certain.len() + fragments.len(),
        fragments: fragments.len(),
        clusters: clusters.iter().map(ToString::to_string).collect(),
        leaks: listed,
        snapshots: Vec::new(),
        models: Vec::new(),
        unknown_models: Vec::new(),
        clean_models: Vec::new(),
        dismissals: all_leaks.iter().flat_map(|leaks| leaks.dismissed.values().cloned()).collect(),
        next_steps: Vec::new(),
    };
    let saw_all = impact.judge_models(view, &all_leaks)?;
    let has_unprotected = items.all.iter().any(|item| item.is_current && !item.can_be_clean);
    for item in items.all.into_iter().filter(|item| item.is_current || item.is_leaked) {
        if item.is_leaked {
            impact.leaked_members.push(item.id);
        } else if item.can_be_clean && !item.has_fragment && impact.complete && saw_all {
            impact.clean_members.push(item.id);
        } else {
            impact.unknown_members.push(item.id);
        }
    }
    impact.next_steps = impact.advice(saw_all, has_unprotected);
    Ok(impact)
}

/// All but the member's id and the approval.
fn leak(view: &View, set: &EvalSet, doc: DocId, finding: &Finding) -> Result<Leak> {
    let document = view.document(doc)?.document;
    let source_time = document.timestamp.and_then(|second| Timestamp::from_second(second).ok());
    Ok(Leak {
        member: String::new(),
        kind: finding.kind,
        id: document.id,
        key: document.key.to_string(),
        source: document.source,
        duplicate_cluster_id: Clusters::default().cluster(view, doc)?.id.to_string(),
        source_time,
        timing: Timing::of(source_time, set),
        approved: false,
    })
}

impl Impact {
    /// Whether more than a fragment leaked, unless that is not known.
    pub fn has_leak(&self) -> Option<bool> {
        let is_known = self.complete && self.fragments == 0 && self.unknown_models.is_empty();
        let has_leak = self.documents > self.fragments;
        (has_leak || is_known).then_some(has_leak)
    }

    /// Fills in the snapshots and models. Returns whether all that models were trained on could be scanned.
    fn judge_models(&mut self, view: &View, all_leaks: &[Leaks]) -> Result<bool> {
        let mut voiding = Vec::new();
        let mut with_fragments = Vec::new();
        let mut unscanned = Vec::new();
        let snapshots = view.all::<tables::Snapshots>()?;
        for (name, row) in snapshots.iter().filter(|(_, row)| row.state == SnapshotState::Ready) {
            let membership = Membership::load(view, row.id)?;
            let mut certain = RoaringBitmap::new();
            let mut fragments = RoaringBitmap::new();
            for leaks in all_leaks {
                certain |= leaks.kept(&leaks.certain, row, &membership);
                fragments |= leaks.kept(&leaks.fragments, row, &membership);
            }
            if !certain.is_empty() {
                voiding.push(name);
            }
            if !fragments.is_empty() {
                with_fragments.push(name);
            }
            if unscanned_deleted(view, &membership, self.eval.fence_sequence)? {
                unscanned.push(name);
            }
            let documents = certain.union_len(&fragments);
            if documents > 0 {
                self.snapshots.push(AffectedSnapshot { name: name.clone(), documents });
            }
        }
        self.models = trained_on(view, &voiding)?;
        self.unknown_models = trained_on(view, &[&with_fragments[..], &unscanned].concat())?;
        self.unknown_models.retain(|model| !self.models.contains(model));
        let all = view.all::<tables::Models>()?.into_iter().map(|(name, _)| name);
        let is_clean =
            |name: &String| self.complete && !self.models.contains(name) && !self.unknown_models.contains(name);
        self.clean_models = all.filter(is_clean).collect();
        Ok(trained_on(view, &unscanned)?.is_empty())
    }

    fn advice(&self, saw_all: bool, has_unprotected: bool) -> Vec<String> {
        let retired = self.eval.retired_at.is_some();
        let advice = [
            (retired, "The set is retired, so newer documents are not scanned for it."),
            (
                !self.complete && !retired,
                "The scan is unfinished, so there may be more. Wait for it with `dedupd eval wait`.",
            ),
            (
                self.has_leak() == Some(false),
                "No leak was found. Bring older snapshots up to the fence with `dedupd snapshot recertify NAME`.",
            ),
            (
                self.documents > 0 && !retired,
                "Run `dedupd snapshot freeze NAME --activate`: a new snapshot leaves these documents out.",
            ),
            (
                !self.models.is_empty(),
                "Withdraw these models' scores on this set. Only another holdout, or a model trained on a clean snapshot, gives a valid one.",
            ),
            (
                self.fragments > 0,
                "A fragment alone leaves a score unknown. Read those documents, and rule on a false match with `dedupd eval dismiss NAME DOCUMENT --reason TEXT`.",
            ),
            (
                !saw_all && !self.unknown_models.is_empty(),
                "Some models were trained on documents that were deleted before this set was added. Their scores on it cannot be vouched for.",
            ),
            (
                has_unprotected,
                "Some members cannot be found inside a document, so no score on them is vouched for. `--list unknown` names them.",
            ),
            (
                self.has_leak() == Some(true),
                "A score on the clean members is a new measurement on a smaller set. It does not repair the old score.",
            ),
        ];
        advice.into_iter().filter(|(applies, _)| *applies).map(|(_, step)| step.into()).collect()
    }
}

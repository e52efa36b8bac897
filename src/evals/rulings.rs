//! An admin's rulings on a match: that it may be trained on, or that it was false.
//!
//! Neither removes the overlap. Each is a row beside it, which snapshots and the gate read.

use std::collections::{BTreeMap, BTreeSet};

use super::{children, reach, set_overlaps, versions};
use crate::error::{Error, Result};
use crate::ids::{DocId, SetId};
use crate::store::{Approval, Finding, MatchKind, Overlap, View, tables};

/// Who rules, on which documents of which set, and why.
pub struct Ruling {
    pub set: String,
    /// Ids or keys.
    pub documents: Vec<String>,
    pub reason: String,
    pub by: String,
}

/// A document's overlap with one version of a set.
struct Target {
    doc: DocId,
    set: SetId,
    key: String,
}

impl Ruling {
    fn targets(&self, view: &View) -> Result<Vec<Target>> {
        if self.reason.trim().is_empty() {
            return Err(Error::Invalid("it needs a reason".into()));
        }
        let sets = versions(view, &self.set)?;
        let mut targets = Vec::new();
        for document in &self.documents {
            let mut named = Vec::new();
            for (doc, row) in view.named(document)? {
                for &(set, _) in &sets {
                    if view.get::<tables::Overlaps>(&(doc, set))?.is_some() {
                        named.push(Target { doc, set, key: row.document.key.to_string() });
                    }
                }
            }
            if named.is_empty() {
                return Err(Error::not_found("overlap with that set in a document named", document));
            }
            if named.iter().any(|target| target.key != named[0].key) {
                return Err(Error::Conflict(format!(
                    "several documents have the id '{document}'; name each by its key"
                )));
            }
            targets.extend(named);
        }
        Ok(targets)
    }

    fn row(&self, view: &View, is_dismissal: bool) -> Approval {
        Approval { reason: self.reason.clone(), by: self.by.clone(), commit: view.head.commit, is_dismissal }
    }
}

fn keys(targets: Vec<Target>) -> Vec<String> {
    let mut keys: Vec<_> = targets.into_iter().map(|target| target.key).collect();
    keys.dedup();
    keys
}

/// Lets snapshots keep these documents despite their overlap with the set. Returns their keys.
pub fn approve(view: &mut View, ruling: &Ruling) -> Result<Vec<String>> {
    let targets = ruling.targets(view)?;
    for &Target { doc, set, .. } in &targets {
        if view.get::<tables::Approvals>(&(doc, set))?.is_none() {
            view.put::<tables::Approvals>(&(doc, set), &ruling.row(view, false));
        }
    }
    Ok(keys(targets))
}

pub fn is_dismissed(view: &View, doc: DocId, set: SetId) -> Result<bool> {
    Ok(view.get::<tables::Approvals>(&(doc, set))?.is_some_and(|approval| approval.is_dismissal))
}

/// Rules that these documents' matches were false, and with them what others inherited from them alone. Returns the
/// named documents' keys.
pub fn dismiss(view: &mut View, ruling: &Ruling) -> Result<Vec<String>> {
    let targets = ruling.targets(view)?;
    for (set, overlaps) in set_overlaps(view)? {
        let named: Vec<&Target> = targets.iter().filter(|target| target.set == set).collect();
        if named.is_empty() {
            continue;
        }
        let mut released = BTreeSet::from_iter(named.iter().map(|target| target.doc));
        for &doc in overlaps.keys() {
            if is_dismissed(view, doc, set)? {
                released.insert(doc);
            }
        }
        release_heirs(&overlaps, &mut released);
        let standing = overlaps.iter().filter(|(doc, _)| !released.contains(doc));
        let standing = standing.map(|(&doc, overlap)| (doc, overlap.whole)).collect();
        let standing = reach(view, standing, |doc| children(view, doc))?;
        for Target { doc, key, .. } in named {
            let inherits =
                "is related to a document whose match stands, which `dedupd explain` names; dismiss that too";
            let objection = overlaps[doc].findings.iter().find_map(objection);
            if let Some(objection) = objection.or(standing.contains(doc.0).then_some(inherits)) {
                return Err(Error::Denied(format!("the match cannot be dismissed: document {key} {objection}")));
            }
        }
        for doc in released.into_iter().filter(|doc| !standing.contains(doc.0)) {
            if !is_dismissed(view, doc, set)? {
                view.put::<tables::Approvals>(&(doc, set), &ruling.row(view, true));
            }
        }
    }
    Ok(keys(targets))
}

/// Why a finding cannot have been false, if it cannot.
fn objection(finding: &Finding) -> Option<&'static str> {
    match finding.kind {
        _ if finding.is_verbatim() => Some("holds a whole member verbatim"),
        MatchKind::Lineage if finding.via.is_none() => Some("says that it is derived from a member"),
        _ => None,
    }
}

/// Adds the documents that inherited all they have from released ones.
fn release_heirs(overlaps: &BTreeMap<DocId, Overlap>, released: &mut BTreeSet<DocId>) {
    loop {
        let is_released = |finding: &Finding| finding.via.is_some_and(|via| released.contains(&via));
        let heirs = overlaps
            .iter()
            .filter(|(doc, overlap)| !released.contains(doc) && overlap.findings.iter().all(is_released));
        let heirs: Vec<DocId> = heirs.map(|(&doc, _)| doc).collect();
        if heirs.is_empty() {
            return;
        }
        released.extend(heirs);
    }
}

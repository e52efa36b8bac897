//! Verification's own search for leaks among what a snapshot keeps.

use std::collections::BTreeMap;

use super::Faults;
use super::membership::Membership;
use crate::error::Result;
use crate::evals::{self, Matcher};
use crate::ids::{DocId, SetId};
use crate::store::{DocumentRow, SnapshotRow, View, tables};

/// A snapshot that keeps a document which the store knows to leak is at fault, even if it was clean at its fence.
pub fn check_recorded(view: &View, row: &SnapshotRow, membership: &Membership, faults: &mut Faults) -> Result<()> {
    for (set, overlaps) in evals::set_overlaps(view)? {
        if view.require::<tables::Sets>(&set)?.retired_at.is_none_or(|retired| row.fence < retired) {
            let fault = "a kept document is known to overlap an evaluation set";
            check_kept(view, set, overlaps.into_keys(), membership, faults, fault)?;
        }
    }
    Ok(())
}

fn check_kept(
    view: &View,
    set: SetId,
    leaks: impl Iterator<Item = DocId>,
    membership: &Membership,
    faults: &mut Faults,
    fault: &'static str,
) -> Result<()> {
    for doc in leaks.filter(|&doc| membership.keeps(doc)) {
        let is_approved = view.get::<tables::Approvals>(&(doc, set))?.is_some();
        faults.unless(is_approved, fault, view.document(doc)?.document.key);
    }
    Ok(())
}

/// Contamination as the records give it, whatever was written down.
#[derive(Default)]
pub struct FreshLeaks {
    /// The documents with a match of their own, and whether each stands for a whole member.
    sources: BTreeMap<SetId, Vec<(DocId, bool)>>,
    children: BTreeMap<DocId, Vec<DocId>>,
}

impl FreshLeaks {
    /// `scanned` is what the document holds.
    pub fn note(
        &mut self,
        view: &View,
        matcher: &Matcher,
        doc: DocId,
        row: &DocumentRow,
        scanned: evals::Scanned,
    ) -> Result<()> {
        for (parent, _) in evals::parents(view, doc, &row.document)? {
            self.children.entry(parent).or_default().push(doc);
        }
        let mut own = Vec::new();
        for (set, findings) in scanned {
            own.push((set, findings.iter().any(|finding| evals::stands_for_member(finding.kind))));
        }
        own.extend(evals::named_members(view, &row.document)?.into_iter().map(|(set, _)| (set, true)));
        // Nothing is left of a deleted document but what was found in it.
        if row.tombstone.is_some() {
            own.extend(evals::overlaps(view, doc)?.into_iter().map(|(set, overlap)| (set, overlap.whole)));
        }
        for (set, is_whole) in own {
            if matcher.set(set).is_some() && !evals::is_dismissed(view, doc, set)? {
                self.sources.entry(set).or_default().push((doc, is_whole));
            }
        }
        Ok(())
    }

    /// Passes it on through lineage and through the clusters of `fresh`.
    pub fn check(self, view: &View, fresh: &View, membership: &Membership, faults: &mut Faults) -> Result<()> {
        for (set, sources) in self.sources {
            let reached = evals::reach(fresh, sources, |doc| Ok(self.children.get(&doc).cloned().unwrap_or_default()))?;
            let fault = "a kept document overlaps an evaluation set, itself or through its cluster or lineage";
            check_kept(view, set, reached.iter().map(DocId), membership, faults, fault)?;
        }
        Ok(())
    }
}

//! What the overlaps with one version of a set mean for whatever was trained on a snapshot.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::Result;
use crate::evals;
use crate::ids::{Commit, DocId, SetId};
use crate::snapshot::Membership;
use crate::store::{MatchKind, Overlap, SnapshotRow, View, tables};

/// An admin's ruling that a document's match was false.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Dismissal {
    /// `NAME@VERSION`.
    pub eval: String,
    pub id: String,
    pub key: String,
    pub reason: String,
    pub by: String,
    pub commit: Commit,
}

/// The documents that overlap one version of a set, by how much that says.
#[derive(Default)]
pub struct Leaks {
    /// They hold a member or stand for one, or descend from one that does. They void a score.
    pub certain: RoaringBitmap,
    /// They have no more than a fragment, which leaves a score unknown.
    pub fragments: RoaringBitmap,
    pub dismissed: BTreeMap<DocId, Dismissal>,
    /// The commit of each approval.
    pub approved: BTreeMap<DocId, Commit>,
}

impl Leaks {
    pub fn of(view: &View, set: SetId, overlaps: &BTreeMap<DocId, Overlap>) -> Result<Self> {
        let eval = view.require::<tables::Sets>(&set)?.label();
        let mut leaks = Self::default();
        let mut sources = Vec::new();
        let mut standing = RoaringBitmap::new();
        for (&doc, overlap) in overlaps {
            match view.get::<tables::Approvals>(&(doc, set))? {
                Some(ruling) if ruling.is_dismissal => {
                    let document = view.document(doc)?.document;
                    let dismissal = Dismissal {
                        eval: eval.clone(),
                        id: document.id,
                        key: document.key.to_string(),
                        reason: ruling.reason,
                        by: ruling.by,
                        commit: ruling.commit,
                    };
                    leaks.dismissed.insert(doc, dismissal);
                    continue;
                }
                Some(approval) => _ = leaks.approved.insert(doc, approval.commit),
                None => {}
            }
            standing.insert(doc.0);
            if overlap.whole || overlap.findings.iter().any(|finding| finding.kind == MatchKind::Overlap) {
                // Its cluster, if that is tainted, is recorded as whole already.
                sources.push((doc, false));
            }
        }
        leaks.certain = evals::reach(view, sources, |doc| evals::children(view, doc))? & &standing;
        leaks.fragments = standing - &leaks.certain;
        Ok(leaks)
    }

    /// Those of `docs` that the snapshot keeps. An approval excuses one only if it came before the freeze.
    pub fn kept(&self, docs: &RoaringBitmap, row: &SnapshotRow, membership: &Membership) -> RoaringBitmap {
        let is_excused = |doc| self.approved.get(&doc).is_some_and(|&approved| approved <= row.commit);
        docs.iter().filter(|&doc| membership.keeps(DocId(doc)) && !is_excused(DocId(doc))).collect()
    }
}

//! What a snapshot did with each document, and how two snapshots differ.

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::membership::Membership;
use crate::error::Result;
use crate::evals;
use crate::ids::{ClusterId, DocId, SnapshotId};
use crate::record::Document;
use crate::store::{Part, Relative, Split, View, tables};

/// What a snapshot did with one document.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    /// Ids can repeat.
    pub id: String,
    /// It names this one document.
    pub key: String,
    /// Empty if none was given.
    pub source: String,
    /// Whether exports hold it.
    pub state: MemberState,
    /// Only a kept document has one.
    pub split: Option<Split>,
    /// The same for a document and all its exact and near duplicates.
    pub duplicate_cluster_id: String,
    /// The documents in that cluster, itself included.
    pub duplicate_cluster_size: u32,
    /// The id of the kept document that it duplicates.
    pub duplicate_of: Option<String>,
    /// That document's key.
    pub duplicate_of_key: Option<String>,
    /// Why it is withheld, or the sets that it is quarantined for.
    pub reason: Option<String>,
    /// How many times an export holds it.
    pub repeats: u32,
    /// It has been deleted since the freeze, and exports leave it out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deleted: bool,
}

/// A document's fate in a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum MemberState {
    /// It is in a split.
    Kept,
    /// A kept document stands for it.
    Duplicate,
    /// It is contaminated.
    Quarantined,
    /// It is left out for another reason.
    Withheld,
}

/// A member's row, or what it would be for one that is alone.
pub fn relative(view: &View, snapshot: SnapshotId, doc: DocId) -> Result<Relative> {
    match view.get::<tables::Relatives>(&(snapshot, doc))? {
        Some(relative) => Ok(relative),
        None => Ok(Relative {
            cluster: id_when_alone(view, snapshot, doc)?,
            cluster_size: 1,
            duplicate_of: None,
            repeats: 1,
        }),
    }
}

fn id_when_alone(view: &View, snapshot: SnapshotId, doc: DocId) -> Result<ClusterId> {
    if view.head.from_format_3.is_some_and(|held| snapshot < held.snapshots)
        && let Some(former) = view.get::<tables::FormerClusterIds>(&doc)?
    {
        return Ok(former);
    }
    Ok(view.placement(doc)?.content.canonical.into())
}

pub fn member(view: &View, snapshot: SnapshotId, doc: DocId, document: Document, part: Part) -> Result<Member> {
    let relative = relative(view, snapshot, doc)?;
    let keeper = relative.duplicate_of.map(|keeper| view.document(keeper)).transpose()?.map(|row| row.document);
    let (state, split, reason) = match part {
        Part::Kept(split) => (MemberState::Kept, Some(split), None),
        Part::Duplicate => (MemberState::Duplicate, None, None),
        Part::Withheld(reason) => (MemberState::Withheld, None, serde_json::json!(reason).as_str().map(String::from)),
        Part::Quarantined => {
            let sets =
                evals::overlaps(view, doc)?.into_iter().map(|(set, _)| Ok(view.require::<tables::Sets>(&set)?.name));
            let sets = Some(sets.collect::<Result<Vec<_>>>()?.join(", ")).filter(|sets| !sets.is_empty());
            (
                MemberState::Quarantined,
                None,
                Some(format!("overlaps {}", sets.as_deref().unwrap_or("a set, through a cluster of the shadow"))),
            )
        }
    };
    Ok(Member {
        id: document.id,
        key: document.key.to_string(),
        source: document.source,
        state,
        split,
        duplicate_cluster_id: relative.cluster.to_string(),
        duplicate_cluster_size: relative.cluster_size,
        duplicate_of_key: keeper.as_ref().map(|keeper| keeper.key.to_string()),
        duplicate_of: keeper.map(|keeper| keeper.id),
        reason,
        repeats: if split.is_some() { relative.repeats } else { 0 },
        deleted: view.is_deleted(doc),
    })
}

/// Every candidate, in order of arrival.
pub fn members(
    view: &View,
    snapshot: SnapshotId,
    membership: &Membership,
    mut each: impl FnMut(Member) -> Result<()>,
) -> Result<()> {
    let last = membership.candidates().max().map_or(0, |last| last as usize + 1);
    for row in view.scan::<tables::Documents>(&()).take(last) {
        let (doc, row) = row?;
        if let Some(part) = membership.part(doc) {
            each(member(view, snapshot, doc, row.document, part)?)?;
        }
    }
    Ok(())
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Diff {
    /// Candidates of the second snapshot only.
    pub added: u64,
    /// Candidates of the first snapshot only.
    pub removed: u64,
    pub changed: u64,
    pub unchanged: u64,
    pub moves: Vec<Move>,
}

/// The documents that went from one fate to another, such as `kept/train` to `quarantined`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Move {
    /// Null where they were not candidates.
    pub from: Option<String>,
    pub to: Option<String>,
    pub documents: u64,
    /// A few of their ids.
    pub examples: Vec<String>,
}

pub fn diff(view: &View, before: &Membership, after: &Membership) -> Result<Diff> {
    let fates = |own: &Membership, other: &Membership| -> Vec<(Option<Part>, RoaringBitmap)> {
        let absent = (None, other.candidates() - own.candidates());
        Part::ALL.into_iter().map(|part| (Some(part), own.of(part).clone())).chain([absent]).collect()
    };
    let (mut diff, later) =
        (Diff { added: 0, removed: 0, changed: 0, unchanged: 0, moves: Vec::new() }, fates(after, before));
    for (from, were) in fates(before, after) {
        for (to, are) in &later {
            let docs = &were & are;
            *match (from, to) {
                (None, _) => &mut diff.added,
                (_, None) => &mut diff.removed,
                _ if from == *to => &mut diff.unchanged,
                _ => &mut diff.changed,
            } += docs.len();
            if from != *to && !docs.is_empty() {
                let examples =
                    docs.iter().take(3).map(|doc| Ok(view.document(DocId(doc))?.document.id)).collect::<Result<_>>()?;
                let [from, to] = [from, *to].map(|part| part.map(|part| part.to_string()));
                diff.moves.push(Move { from, to, documents: docs.len(), examples });
            }
        }
    }
    Ok(diff)
}

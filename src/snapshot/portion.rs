//! A snapshot as one portion of a larger whole: all that is needed to deal its units again among those of others.

use serde::{Deserialize, Serialize};

use super::Context;
use super::assign::shuffled;
use super::forest::Forest;
use super::members::{Member, member, relative};
use super::membership::Membership;
use super::records::records;
use super::sorter::Sorter;
use crate::error::Result;
use crate::ids::{ClusterId, DocId, DocKey, SnapshotId};
use crate::store::{Part, Split};

/// A candidate's fate. Sorts by key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    pub key: DocKey,
    pub unit: DocId,
    pub cluster: ClusterId,
    pub part: Part,
    pub keeper: Option<DocKey>,
    pub tokens: u32,
}

/// A unit that keeps a document. Sorts in the order in which a freeze deals units.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Unit {
    order: (u64, DocKey),
    pub root: DocId,
    pub kept: u64,
    /// Where this snapshot put it.
    pub split: Split,
}

pub enum Piece<'a> {
    Candidate(Entry, &'a Member),
    Unit(Unit),
    /// A kept record and its unit, in the order of an export.
    Record(DocId, &'a [u8]),
}

/// `group_by` is what the snapshot was frozen with. The store must not have changed since.
pub fn portion(
    context: Context,
    (id, membership): (SnapshotId, &Membership),
    (group_by, with_cluster): (&[String], bool),
    mut each: impl FnMut(Piece) -> Result<()>,
) -> Result<()> {
    let view = context.view;
    let (mut units, mut kept) = (Forest::of_units(context, group_by, |_, _| true)?, Sorter::new(context));
    for placed in view.placed() {
        let (doc, row, placement) = placed?;
        let Some(part) = membership.part(doc) else { continue };
        let (key, unit, relative) = (row.document.key, units.root(doc), relative(view, id, doc)?);
        if let Part::Kept(split) = part {
            kept.push((unit, key, split))?;
        }
        let member = member(view, id, doc, row.document, part)?;
        let keeper = member.duplicate_of_key.as_deref().and_then(DocKey::parse);
        let entry = Entry { key, unit, cluster: relative.cluster, part, keeper, tokens: placement.content.tokens };
        each(Piece::Candidate(entry, &member))?;
    }
    let mut kept = kept.sorted()?.peekable();
    while let Some((root, least, split)) = kept.next().transpose()? {
        let others = std::iter::from_fn(|| kept.next_if(|next| next.as_ref().is_ok_and(|next| next.0 == root)));
        each(Piece::Unit(Unit { order: (shuffled(least, 0), least), root, kept: 1 + others.count() as u64, split }))?;
    }
    Split::ALL.into_iter().try_for_each(|split| {
        records(context, (id, membership), split, with_cluster, |doc, record| {
            each(Piece::Record(units.root(doc), record))
        })
    })
}

//! A snapshot's membership, and the ledger that keeps a series' splits from moving.

use roaring::{MultiOps, RoaringBitmap};

use crate::error::Result;
use crate::ids::{DocId, SnapshotId};
use crate::store::{Part, Split, View, tables};

/// One bitmap of documents for each [`Part`].
#[derive(Default)]
pub struct Membership([RoaringBitmap; Part::ALL.len()]);

impl Membership {
    pub fn load(view: &View, snapshot: SnapshotId) -> Result<Self> {
        let mut membership = Self::default();
        for part in Part::ALL {
            membership.0[usize::from(part.number())] =
                view.get::<tables::Parts>(&(snapshot, part.number()))?.unwrap_or_default();
        }
        Ok(membership)
    }

    pub(super) fn save(&mut self, view: &mut View, snapshot: SnapshotId) {
        for (docs, number) in self.0.iter_mut().zip(0..) {
            docs.optimize();
            view.put::<tables::Parts>(&(snapshot, number), docs);
        }
    }

    pub(super) fn insert(&mut self, doc: DocId, part: Part) {
        self.0[usize::from(part.number())].insert(doc.0);
    }

    pub fn of(&self, part: Part) -> &RoaringBitmap {
        &self.0[usize::from(part.number())]
    }

    pub fn part(&self, doc: DocId) -> Option<Part> {
        Part::ALL.into_iter().zip(&self.0).find_map(|(part, docs)| docs.contains(doc.0).then_some(part))
    }

    pub fn keeps(&self, doc: DocId) -> bool {
        matches!(self.part(doc), Some(Part::Kept(_)))
    }

    pub fn kept(&self) -> RoaringBitmap {
        Split::ALL.map(|split| self.of(Part::Kept(split))).union()
    }

    pub fn candidates(&self) -> RoaringBitmap {
        self.0.iter().union()
    }
}

/// A set of documents for each split.
#[derive(Default)]
pub struct BySplit([RoaringBitmap; 3]);

impl BySplit {
    /// The documents, kept or duplicate, that a series has ever put in each split.
    ///
    /// Document numbers are never reused, and a later copy joins its original's cluster, so this
    /// ties content to a split without a row for each document.
    pub fn ledger(view: &View, series: &str) -> Result<Self> {
        let mut ledger = Self::default();
        for (docs, number) in ledger.0.iter_mut().zip(0..) {
            *docs = view.get::<tables::Ledgers>(&(number, series.into()))?.unwrap_or_default();
        }
        Ok(ledger)
    }

    pub fn save_as_ledger(&self, view: &mut View, series: &str) {
        for (docs, number) in self.0.iter().zip(0..) {
            view.put::<tables::Ledgers>(&(number, series.into()), docs);
        }
    }

    pub fn insert(&mut self, split: Split, doc: DocId) {
        self.0[split as usize].insert(doc.0);
    }

    pub fn of(&self, split: Split) -> &RoaringBitmap {
        &self.0[split as usize]
    }

    /// The splits that hold `doc`, in the order of [`Split::ALL`].
    pub fn splits(&self, doc: DocId) -> impl Iterator<Item = Split> {
        Split::ALL.into_iter().filter(move |&split| self.of(split).contains(doc.0))
    }

    /// How many are in more than one split.
    pub fn shared(&self) -> u64 {
        let [a, b, c] = &self.0;
        ((a & b) | (c & (a | b))).len()
    }
}

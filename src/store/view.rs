//! A pinned state of the store, with changes that only its holder sees until they are committed.
//!
//! The writer commits its views. `check` makes the same changes and discards them, so that it
//! answers what `ingest` would by running the same code.

use std::iter;
use std::sync::Arc;

use roaring::RoaringBitmap;
use rocksdb::{ReadOptions, Snapshot, WriteBatch};

use super::buckets::Filed;
use super::changes::Changes;
use super::key::{Key, KeyBytes};
use super::options::Family;
use super::rows::Head;
use super::tables::{self, Table};
use super::{Packed, Store};
use crate::error::{Error, Result};
use crate::ids::{Commit, IndexId, SegmentId};

/// A segment is sealed once it has this many bytes. A delete copies no more than that for each one that it touches.
const SEGMENT_BYTES: u32 = 64 << 20;

pub struct View<'s> {
    pub(super) store: &'s Store,
    pub(super) reads: ReadOptions,
    snapshot: Snapshot<'s>,
    changes: [Changes; Family::ALL.len()],
    cleared: Vec<(Family, KeyBytes)>,
    pub(super) filed: Filed<'s>,
    /// What is to be added to the last segment, and at which offset.
    pub(super) appended: Vec<(u32, Packed)>,
    /// Segments whose files go once this view is committed.
    pub(super) replaced: Vec<SegmentId>,
    pub(super) pinned: Head,
    pub deleted: Arc<RoaringBitmap>,
    /// Changes to this are committed with the rest.
    pub head: Head,
}

impl<'s> View<'s> {
    pub(super) fn new(store: &'s Store) -> Result<Self> {
        let (snapshot, mut reads) = (store.db.snapshot(), ReadOptions::default());
        reads.set_snapshot(&snapshot);
        let (changes, cleared, filed, appended, replaced, pinned, deleted, head) = Default::default();
        let mut view =
            Self { store, reads, snapshot, changes, cleared, filed, appended, replaced, pinned, deleted, head };
        view.pinned = view.get::<tables::Heads>(&())?.unwrap_or_default();
        view.head = view.pinned.clone();
        if view.head.deleted > 0 {
            // The set only grows, so its size names it.
            let mut latest = store.deleted.lock();
            if latest.0 != view.head.deleted {
                *latest = (view.head.deleted, view.require::<tables::Deleted>(&())?.into());
            }
            view.deleted = latest.1.clone();
        }
        Ok(view)
    }

    /// Marks this view as the writer's, and gives it the next commit number.
    pub fn for_commit(mut self) -> Self {
        self.head.commit = Commit(self.pinned.commit.0 + 1);
        self.filed = Filed::shared(&self.store.recent);
        self
    }

    /// A temporary store is read back at once, and while it is small, time is worth more than its disk.
    pub fn should_compress(&self) -> bool {
        self.store.is_durable || self.head.tail.segment.0 as usize * SEGMENT_BYTES as usize >= self.store.memory / 2
    }

    pub fn will_commit(&self) -> bool {
        self.filed.is_shared()
    }

    pub fn get<T: Table>(&self, key: &T::Key) -> Result<Option<T::Value>> {
        let key = key_bytes::<T>(key);
        match self.changes[T::FAMILY as usize].get(&key) {
            Some((_, changed)) => changed.map(decode::<T>).transpose(),
            None => {
                let stored = self.store.db.get_pinned_cf_opt(self.store.family(T::FAMILY), key, &self.reads)?;
                stored.as_deref().map(decode::<T>).transpose()
            }
        }
    }

    /// A row that another row points at.
    pub fn require<T: Table>(&self, key: &T::Key) -> Result<T::Value> {
        self.get::<T>(key)?.ok_or_else(|| damaged::<T>("is missing"))
    }

    /// The rows whose keys begin with `prefix`, in order.
    pub fn scan<T: Table>(&self, prefix: &impl Key) -> impl Iterator<Item = Result<(T::Key, T::Value)>> {
        let start = key_bytes::<T>(prefix);
        let end = successor(&start);
        self.between::<T>(start, end)
    }

    /// The rows from `start` to the end of the table, in order.
    pub fn scan_from<T: Table>(&self, start: &impl Key) -> impl Iterator<Item = Result<(T::Key, T::Value)>> {
        self.between::<T>(key_bytes::<T>(start), successor(T::TAG))
    }

    fn between<T: Table>(&self, start: KeyBytes, end: Vec<u8>) -> impl Iterator<Item = Result<(T::Key, T::Value)>> {
        let mut options = ReadOptions::default();
        options.set_snapshot(&self.snapshot);
        options.set_iterate_upper_bound(end.clone());
        let mut stored = self.store.db.raw_iterator_cf_opt(self.store.family(T::FAMILY), options);
        stored.seek(&start);
        let mut changed = self.changes[T::FAMILY as usize].between(&start, &end).peekable();
        let row = |key: &[u8], value: &[u8]| {
            let key = T::Key::read(&mut &key[T::TAG.len()..]).ok_or_else(|| damaged::<T>("has a broken key"))?;
            Ok((key, decode::<T>(value)?))
        };
        let mut failed = false;
        iter::from_fn(move || {
            while let Some((key, value)) = changed.next_if(|(key, _)| stored.key().is_none_or(|next| *key <= next)) {
                if stored.key() == Some(key) {
                    stored.next();
                }
                if let Some(value) = value {
                    return Some(row(key, value));
                }
            }
            let Some((key, value)) = stored.item() else {
                return stored
                    .status()
                    .err()
                    .filter(|_| !std::mem::replace(&mut failed, true))
                    .map(|error| Err(error.into()));
            };
            let next = row(key, value);
            stored.next();
            Some(next)
        })
    }

    /// Every value of a small table.
    pub fn all<T: Table>(&self) -> Result<Vec<(T::Key, T::Value)>> {
        self.scan::<T>(&()).collect()
    }

    pub fn put<T: Table>(&mut self, key: &T::Key, value: &T::Value) {
        self.changes[T::FAMILY as usize].put(&key_bytes::<T>(key), |bytes| T::encode(value, bytes));
    }

    pub fn delete<T: Table>(&mut self, key: &T::Key) {
        self.changes[T::FAMILY as usize].delete(&key_bytes::<T>(key));
    }

    /// Deletes the committed rows whose keys begin with `prefix`. This view still sees them.
    pub fn clear<T: Table>(&mut self, prefix: &impl Key) {
        self.cleared.push((T::FAMILY, key_bytes::<T>(prefix)));
    }

    /// Forgets every change, and goes on reading the same state.
    pub fn discard(&mut self) {
        self.changes.iter_mut().for_each(Changes::clear);
        self.cleared.clear();
        self.appended.clear();
        self.replaced.clear();
        self.filed.discard();
        self.head = Head { commit: self.head.commit, ..self.pinned.clone() };
    }

    pub(super) fn take_changes(&mut self) -> Option<WriteBatch> {
        let filed = self.filed.keep();
        if !filed.is_empty() {
            self.put::<tables::BucketLog>(&self.head.commit.clone(), &filed);
        }
        if self.head.tail.bytes >= SEGMENT_BYTES {
            self.seal_tail();
        }
        let same_head = self.head == Head { commit: self.head.commit, ..self.pinned.clone() };
        if self.changes.iter().all(Changes::is_empty) && self.cleared.is_empty() && same_head {
            return None;
        }
        self.put::<tables::Heads>(&(), &self.head.clone());
        let mut batch = WriteBatch::with_capacity_bytes(self.changes.iter().map(Changes::bytes).sum());
        for (family, start) in &self.cleared {
            batch.delete_range_cf(self.store.family(*family), &start[..], &successor(start));
        }
        for (family, changes) in iter::zip(Family::ALL, std::mem::take(&mut self.changes)) {
            let family = self.store.family(family);
            for (key, value) in changes.iter() {
                match value {
                    Some(value) => batch.put_cf(family, key, value),
                    None => batch.delete_cf(family, key),
                }
            }
        }
        Some(batch)
    }
}

/// Indexes. All code reads and writes the view's own, so a shadow is worked on by swapping it in.
impl View<'_> {
    pub fn index(&self) -> IndexId {
        self.head.index.id
    }

    /// Exchanges the view's index with this shadow. Doing it again undoes it.
    pub fn swap_shadow(&mut self, name: &str) -> Result<()> {
        let shadow = self.head.shadows.get_mut(name).ok_or_else(|| Error::not_found("shadow of the policy", name))?;
        std::mem::swap(&mut self.head.index, shadow);
        Ok(())
    }

    /// Removes all that an index knows. Its buckets go at once, and its rows with this view's commit.
    pub(super) fn remove_entries(&mut self, index: IndexId) -> Result<()> {
        self.store.drop_buckets(index)?;
        self.clear::<tables::Placements>(&index);
        self.clear::<tables::Outlines>(&index);
        self.clear::<tables::Parents>(&index);
        Ok(())
    }

    /// Removes every index that is neither live nor a shadow. No check may still be reading one.
    pub fn free_unused_indexes(&mut self) -> Result<()> {
        for (index, _) in self.all::<tables::Identities>()? {
            if self.head.shadows.values().chain([&self.head.index]).all(|used| used.id != index) {
                self.remove_entries(index)?;
                self.delete::<tables::Identities>(&index);
            }
        }
        Ok(())
    }
}

fn key_bytes<T: Table>(key: &impl Key) -> KeyBytes {
    let mut bytes = KeyBytes::from_slice(T::TAG);
    key.write(&mut bytes);
    bytes
}

/// A key above all that begin with `prefix`, and below all later ones.
fn successor(prefix: &[u8]) -> Vec<u8> {
    match prefix.iter().rposition(|&byte| byte != u8::MAX) {
        Some(last) => [&prefix[..last], &[prefix[last] + 1]].concat(),
        None => vec![u8::MAX; 64],
    }
}

fn decode<T: Table>(bytes: &[u8]) -> Result<T::Value> {
    T::decode(bytes).ok_or_else(|| damaged::<T>("cannot be decoded"))
}

fn damaged<T: Table>(problem: &str) -> Error {
    Error::Corrupt(format!("a row of '{}' {problem}", T::FAMILY.name()))
}

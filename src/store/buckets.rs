//! Buckets: from a hash to the documents that have it. Most hashes are of LSH bands, and the rest of ids and texts.
//!
//! A memtable insert for each band would cost more than the rest of ingest. New entries go to a
//! hash table instead, and to one log row for each commit. A full table is spilled as a sorted run,
//! in the write that clears its log, so a crash at any point loses nothing.

use std::iter;

use hashbrown::HashTable;
use parking_lot::RwLock;
use rocksdb::WriteBatch;

use super::options::Family;
use super::run::Entry;
use super::tables::Table;
use super::{Access, Store, View, tables};
use crate::error::Result;
use crate::ids::{DocId, IndexId};

/// A key with random bytes at both ends, which is where the table looks.
fn spread(key: u64) -> u64 {
    key ^ key << 40
}

/// The entries since the last spill. The writer adds them before it commits their
/// documents, so readers skip the documents that they cannot see yet.
#[derive(Default)]
pub struct RecentBuckets {
    table: RwLock<HashTable<Entry>>,
}

/// The table is spilled when it has an entry for so many bytes of the budget, of which it takes a sixteenth.
const MEMORY_AN_ENTRY: usize = 320;

impl RecentBuckets {
    fn add(&self, entries: &[Entry]) {
        let mut table = self.table.write();
        for &entry in entries {
            table.insert_unique(spread(entry.0), entry, |entry| spread(entry.0));
        }
    }
}

/// The entries that a view has added. The writer's are in the table too, and leave it unless they are committed.
#[derive(Default)]
pub struct Filed<'s> {
    recent: Option<&'s RecentBuckets>,
    entries: Vec<Entry>,
}

impl<'s> Filed<'s> {
    pub fn shared(recent: &'s RecentBuckets) -> Self {
        Self { recent: Some(recent), entries: Vec::new() }
    }

    pub fn is_shared(&self) -> bool {
        self.recent.is_some()
    }

    /// Leaves them in the table, and returns them for the log.
    pub fn keep(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.entries)
    }

    pub fn discard(&mut self) {
        let entries = self.entries.drain(..);
        let Some(recent) = self.recent else { return };
        for entry in entries {
            let _ = recent.table.write().find_entry(spread(entry.0), |&other| other == entry).map(|own| own.remove());
        }
    }
}

impl Drop for Filed<'_> {
    fn drop(&mut self) {
        self.discard();
    }
}

/// Memory is read first, and then the latest runs: a spill in between moves entries the same way.
impl View<'_> {
    /// The documents in each band's bucket, in order. Deleted ones are among them.
    pub fn buckets(&self, bands: &[u64]) -> Result<Vec<Vec<DocId>>> {
        let keys: Vec<u64> = bands.iter().map(|&band| Entry::key(self.index(), band)).collect();
        let recent = self.store.recent.table.read();
        let mut buckets = vec![Vec::new(); keys.len()];
        // All probes are begun before any is followed, so that their cache misses overlap.
        let probes: Vec<_> = keys.iter().map(|&key| recent.iter_hash(spread(key))).collect();
        for ((&key, bucket), probe) in keys.iter().zip(&mut buckets).zip(probes) {
            probe.filter(|entry| entry.0 == key).for_each(|entry| bucket.push(entry.1));
        }
        drop(recent);

        for at in self.store.maybe_on_disk(&keys) {
            for open in self.store.runs().iter().filter(|open| open.run.index == self.index()) {
                open.read_bucket(keys[at], &mut buckets[at])?;
            }
        }
        for bucket in buckets.iter_mut().filter(|bucket| !bucket.is_empty()) {
            bucket.retain(|doc| doc.0 < self.head.index.documents);
            bucket.sort_unstable();
            // A spill in between shows entries twice.
            bucket.dedup();
        }
        Ok(buckets)
    }

    /// What `take` first makes of a document in this bucket. It is also shown some that came after this view.
    pub(super) fn find_in_bucket<T>(&self, key: u64, take: impl Fn(DocId) -> Result<Option<T>>) -> Result<Option<T>> {
        let first_of = |docs: &[DocId]| docs.iter().find_map(|&doc| take(doc).transpose()).transpose();
        let recent = self.store.recent.table.read();
        let own = if self.filed.is_shared() { &[][..] } else { &self.filed.entries };
        let entries = recent.iter_hash(spread(key)).chain(own).filter(|entry| entry.0 == key);
        let mut docs: Vec<DocId> = entries.map(|entry| entry.1).collect();
        drop(recent);

        let mut found = first_of(&docs)?;
        if found.is_none() && !self.store.maybe_on_disk(&[key]).is_empty() {
            for open in self.store.runs().iter().filter(|open| open.run.index == Entry::index_of(key)) {
                if found.is_none() {
                    docs.clear();
                    found = open.read_bucket(key, &mut docs).and_then(|()| first_of(&docs))?;
                }
            }
        }
        Ok(found)
    }

    /// Adds `doc` to these bands' buckets. Only a view that will be committed finds it there.
    pub fn file_in_buckets(&mut self, doc: DocId, bands: &[u64]) {
        let index = self.index();
        self.file(doc, bands.iter().map(|&band| Entry::key(index, band)));
    }

    pub(super) fn file(&mut self, doc: DocId, keys: impl Iterator<Item = u64>) {
        let (earlier, Filed { recent, entries }) = (self.filed.entries.len(), &mut self.filed);
        entries.extend(keys.map(|key| Entry(key, doc)));
        recent.inspect(|recent| recent.add(&entries[earlier..]));
    }
}

impl Store {
    pub(super) fn replay_buckets(&self) -> Result<()> {
        let view = self.view()?;
        self.open_runs(&view)?;
        self.filter.expect(self.entries_on_disk());
        for row in view.scan::<tables::BucketLog>(&()) {
            self.recent.add(&row?.1);
        }
        Ok(())
    }

    /// How many entries the table takes before it is spilled.
    pub(super) fn table_entries(&self) -> usize {
        self.memory / MEMORY_AN_ENTRY
    }

    /// Keeps the table within its share of memory, and says whether that took a new run. The writer calls this
    /// between commits.
    pub fn spill_buckets_if_full(&self) -> Result<bool> {
        let is_full = self.access() != Access::Read && self.recent.table.read().len() > self.table_entries();
        if is_full {
            self.prepare_filter(&|| Ok(()));
            self.spill_buckets_over(0)?;
        }
        Ok(is_full)
    }

    pub(super) fn spill_buckets_over(&self, most: usize) -> Result<()> {
        if self.recent.table.read().len() <= most {
            return Ok(());
        }
        let _sorting = self.runs.sorting.lock();
        let mut entries: Vec<Entry> = self.recent.table.read().iter().copied().collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        self.filter.add(&entries);
        let run = |entries: &[Entry]| {
            self.write_run((Entry::index_of(entries[0].0), entries.len() as u64), iter::once(Ok(entries)), &|| Ok(()))
        };
        let runs =
            entries.chunk_by(|a, b| Entry::index_of(a.0) == Entry::index_of(b.0)).map(run).collect::<Result<_>>()?;
        let (mut batch, [log]) = (WriteBatch::default(), *tables::BucketLog::TAG.first_chunk().expect("it has a tag"));
        batch.delete_range_cf(self.family(Family::BucketLog), [log], [log + 1]);
        self.replace_runs(|_| false, runs, batch)?;
        self.recent.table.write().clear();
        Ok(())
    }

    /// Removes an index's entries from memory, the log and the runs, so that the next of its number finds none.
    pub(super) fn drop_buckets(&self, index: IndexId) -> Result<()> {
        self.spill_buckets_over(0)?;
        let _sorting = self.runs.sorting.lock();
        self.replace_runs(|run| run.index == index, Vec::new(), WriteBatch::default())
    }
}

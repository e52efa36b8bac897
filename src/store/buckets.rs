//! LSH buckets: from a band's key to the documents that have that band.
//!
//! A memtable insert for each band would cost more than the rest of ingest. New entries go to a
//! hash table instead, and to one log row for each commit. A full table is spilled as a sorted run,
//! in the write that clears its log, so a crash at any point loses nothing.

use std::iter;

use hashbrown::HashTable;
use parking_lot::RwLock;
use rocksdb::WriteBatch;

use super::options::Family;
use super::runs::{Entry, bucket_key, index_of};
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
    fn add(&self, doc: DocId, bands: impl Iterator<Item = u64>) {
        let mut table = self.table.write();
        for band in bands {
            table.insert_unique(spread(band), Entry(band, doc), |entry| spread(entry.0));
        }
    }
}

/// What a view has added to the table. It is taken out again unless the view is committed.
pub struct Filed<'s> {
    recent: &'s RecentBuckets,
    pub entries: Vec<(DocId, Vec<[u8; 8]>)>,
}

impl<'s> Filed<'s> {
    pub fn new(recent: &'s RecentBuckets) -> Self {
        Self { recent, entries: Vec::new() }
    }
}

impl Drop for Filed<'_> {
    fn drop(&mut self) {
        for (doc, keys) in &self.entries {
            let mut table = self.recent.table.write();
            for key in keys.iter().map(|&key| u64::from_le_bytes(key)) {
                let _ = table.find_entry(spread(key), |&entry| entry == Entry(key, *doc)).map(|found| found.remove());
            }
        }
    }
}

impl View<'_> {
    /// The documents in each band's bucket, in order. Deleted ones are among them.
    pub fn buckets(&self, bands: &[u64]) -> Result<Vec<Vec<DocId>>> {
        let bands: Vec<u64> = bands.iter().map(|&band| bucket_key(self.index(), band)).collect();
        // Memory first, then the latest files: a spill in between moves entries the same way.
        let recent = self.store.recent.table.read();
        let mut buckets = vec![Vec::new(); bands.len()];
        // All probes are begun before any is followed, so that their cache misses overlap.
        let probes: Vec<_> = bands.iter().map(|&band| recent.iter_hash(spread(band))).collect();
        for ((&band, bucket), probe) in bands.iter().zip(&mut buckets).zip(probes) {
            for &Entry(key, doc) in probe {
                if key == band {
                    bucket.push(doc);
                }
            }
        }
        drop(recent);

        for at in self.store.maybe_on_disk(&bands) {
            self.store.read_bucket(bands[at], &mut buckets[at])?;
        }
        for bucket in buckets.iter_mut().filter(|bucket| !bucket.is_empty()) {
            bucket.retain(|doc| doc.0 < self.head.index.documents);
            bucket.sort_unstable();
            // A spill in between shows entries twice.
            bucket.dedup();
        }
        Ok(buckets)
    }

    /// Adds `doc` to these buckets. A view that will not be committed adds nothing.
    pub fn file_in_buckets(&mut self, doc: DocId, bands: &[u64]) {
        if let Some(filed) = &mut self.filed {
            let keys = bands.iter().map(|&band| bucket_key(self.head.index.id, band));
            self.store.recent.add(doc, keys.clone());
            filed.entries.push((doc, keys.map(u64::to_le_bytes).collect()));
        }
    }
}

impl Store {
    pub(super) fn replay_buckets(&self) -> Result<()> {
        let view = self.view()?;
        self.open_runs(&view)?;
        self.filter.expect(self.entries_on_disk());
        for row in view.scan::<tables::BucketLog>(&()) {
            for (doc, bands) in row?.1 {
                self.recent.add(doc, bands.into_iter().map(u64::from_le_bytes));
            }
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
            self.write_run((index_of(entries[0].0), entries.len() as u64), iter::once(Ok(entries)), &|| Ok(()))
        };
        let runs = entries.chunk_by(|a, b| index_of(a.0) == index_of(b.0)).map(run).collect::<Result<_>>()?;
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

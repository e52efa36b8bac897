//! LSH buckets: from a band's key to the documents that have that band.
//!
//! A memtable insert for each band would cost more than the rest of ingest. New entries go to a
//! hash table instead, and to one log row for each commit. A full table is spilled as one sorted
//! file, and only then is its log cleared, so a crash at any point loses nothing.

use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering};

use hashbrown::HashTable;
use parking_lot::{Mutex, RwLock};
use rocksdb::{Cache, IngestExternalFileOptions, IteratorMode, ReadOptions, SstFileWriter, WriteBatch};

use super::filter::Filter;
use super::options::{self, Family};
use super::{Access, Store, View, tables};
use crate::error::Result;
use crate::ids::{DocId, IndexId};

/// A bucket's key and a document, packed to spare the padding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C, packed(4))]
struct Entry(u64, DocId);

/// An index's number, then seven bytes of a band's hash. So one table and one log serve every index.
fn bucket_key(index: IndexId, band: u64) -> u64 {
    u64::from(index.0) << 56 | band >> 8
}

/// A key with random bytes at both ends, which is where the table looks.
fn spread(key: u64) -> u64 {
    key ^ key << 40
}

/// The entries since the last spill. The writer adds them before it commits their
/// documents, so readers skip the documents that they cannot see yet.
#[derive(Default)]
pub struct RecentBuckets {
    table: RwLock<HashTable<Entry>>,
    /// Until the first spill, there is nothing on disk to ask for.
    has_spilled: AtomicBool,
    on_disk: RwLock<Option<Filter>>,
    /// How many more keys may be asked for without a filter before building one has become the cheaper way.
    patience: AtomicIsize,
    /// Held by a spill, and while the filter is built.
    sorting: Mutex<()>,
}

/// The table is spilled when it has an entry for so many bytes of the budget, of which it takes a sixteenth.
const MEMORY_AN_ENTRY: usize = 320;
/// Asking RocksDB for one key takes as long as reading this many in order.
const KEYS_A_LOOKUP: usize = 50;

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

        let asked = self.store.maybe_on_disk(&bands)?;
        if !asked.is_empty() {
            let keys: Vec<_> = asked.iter().map(|&at| bands[at].to_be_bytes()).collect();
            let stored = self.store.db.batched_multi_get_cf(self.store.family(Family::Buckets), &keys, false);
            for (at, stored) in asked.into_iter().zip(stored) {
                let docs = stored?;
                buckets[at].extend(
                    docs.as_deref().unwrap_or_default().as_chunks().0.iter().map(|&doc| DocId(u32::from_be_bytes(doc))),
                );
            }
        }
        for bucket in buckets.iter_mut().filter(|bucket| !bucket.is_empty()) {
            bucket.retain(|doc| doc.0 < self.head.index.documents);
            bucket.sort_unstable();
            // A crash between a spill and the clearing of its log leaves entries twice.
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
    /// The positions of the keys that may have a bucket on disk.
    fn maybe_on_disk(&self, keys: &[u64]) -> Result<Vec<usize>> {
        if !self.recent.has_spilled.load(Ordering::Acquire) {
            return Ok(Vec::new());
        }
        if let Some(filter) = &*self.recent.on_disk.read() {
            return Ok(filter.sift(keys));
        }
        if self.recent.patience.fetch_sub(keys.len() as isize, Ordering::Relaxed) < 0 {
            self.prepare_filter(&|| Ok(()))?;
        }
        Ok((0..keys.len()).collect())
    }

    fn keys_on_disk(&self) -> Result<usize> {
        Ok(self.db.property_int_value_cf(self.family(Family::Buckets), "rocksdb.estimate-num-keys")?.unwrap_or(0)
            as usize)
    }

    pub(super) fn replay_buckets(&self) -> Result<()> {
        let first = self.db.iterator_cf(self.family(Family::Buckets), IteratorMode::Start).next().transpose()?;
        self.recent.has_spilled.store(first.is_some(), Ordering::Release);
        self.recent.patience.store((self.keys_on_disk()? / KEYS_A_LOOKUP) as isize, Ordering::Relaxed);
        let view = self.view()?;
        for row in view.scan::<tables::BucketLog>(&()) {
            for (doc, bands) in row?.1 {
                self.recent.add(doc, bands.into_iter().map(u64::from_le_bytes));
            }
        }
        Ok(())
    }

    /// Keeps the table within its share of memory. The writer calls this between commits.
    pub fn spill_buckets_if_full(&self) -> Result<()> {
        let most = self.memory / MEMORY_AN_ENTRY;
        if self.access() == Access::Read || self.recent.table.read().len() <= most {
            return Ok(());
        }
        self.prepare_filter(&|| Ok(())).and_then(|()| self.spill_buckets_over(most))
    }

    /// Builds the filter if there is none or it is outgrown, unless another thread is at it. `go_on` can end that.
    pub fn prepare_filter(&self, go_on: &dyn Fn() -> Result<()>) -> Result<()> {
        let (most_bytes, Some(_sorting)) = (self.memory / 5, self.recent.sorting.try_lock()) else { return Ok(()) };
        if self.recent.on_disk.read().as_ref().is_some_and(|filter| !filter.is_outgrown(most_bytes)) {
            return Ok(());
        }
        // The old one goes first, so that both need not be held.
        *self.recent.on_disk.write() = None;
        self.recent.patience.store(isize::MAX, Ordering::Relaxed);
        let Some(mut filter) = Filter::for_keys(self.keys_on_disk()? + self.memory / MEMORY_AN_ENTRY, most_bytes)
        else {
            return Ok(());
        };
        let mut options = ReadOptions::default();
        options.fill_cache(false);
        options.set_readahead_size(1 << 20);
        let mut keys = self.db.raw_iterator_cf_opt(self.family(Family::Buckets), options);
        keys.seek_to_first();
        while let Some(&key) = keys.key().and_then(<[u8]>::last_chunk) {
            go_on()?;
            filter.add(u64::from_be_bytes(key));
            keys.next();
        }
        keys.status()?;
        *self.recent.on_disk.write() = Some(filter);
        Ok(())
    }

    pub(super) fn spill_buckets_over(&self, most: usize) -> Result<()> {
        if self.recent.table.read().len() <= most {
            return Ok(());
        }
        let _sorting = self.recent.sorting.lock();
        let mut entries: Vec<Entry> = self.recent.table.read().iter().copied().collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        if let Some(filter) = &mut *self.recent.on_disk.write() {
            entries.iter().for_each(|entry| filter.add(entry.0));
        }

        let path = self.scratch.join("buckets.sst");
        let options = options::tuned(Family::Buckets, &Cache::new_lru_cache(0), self.memory);
        let mut file = SstFileWriter::create(&options);
        file.open(&path)?;
        let mut docs = Vec::new();
        for bucket in entries.chunk_by(|a, b| a.0 == b.0) {
            docs.clear();
            docs.extend(bucket.iter().flat_map(|&Entry(_, doc)| doc.0.to_be_bytes()));
            file.merge(bucket[0].0.to_be_bytes(), &docs)?;
        }
        file.finish()?;

        let mut ingestion = IngestExternalFileOptions::default();
        ingestion.set_move_files(true);
        self.db.ingest_external_file_cf_opts(self.family(Family::Buckets), &ingestion, vec![path])?;
        fail::fail_point!("after-spill");
        self.recent.has_spilled.store(true, Ordering::Release);
        self.recent.table.write().clear();
        let mut batch = WriteBatch::default();
        batch.delete_range_cf(self.family(Family::BucketLog), [0], [u8::MAX]);
        self.write(batch)
    }
}

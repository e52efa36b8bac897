//! LSH buckets: from a band's key to the documents that have that band.
//!
//! A memtable insert for each band would cost more than the rest of ingest. New entries go to a
//! hash table instead, and to one log row for each commit. A full table is spilled as one sorted
//! file, and only then is its log cleared, so a crash at any point loses nothing.

use std::sync::atomic::{AtomicBool, Ordering};

use hashbrown::HashTable;
use parking_lot::RwLock;
use rocksdb::{Cache, IngestExternalFileOptions, IteratorMode, SstFileWriter, WriteBatch};

use super::options::{self, Family};
use super::{Store, View, tables};
use crate::error::Result;
use crate::ids::{DocId, IndexId};

/// A band's key and a document, packed to spare the padding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C, packed(4))]
struct Entry(u64, DocId);

/// The live index's entries since its last spill. The writer adds them before it commits their
/// documents, so readers skip the documents that they cannot see yet.
#[derive(Default)]
pub struct RecentBuckets {
    table: RwLock<HashTable<Entry>>,
    /// Until the first spill, there is nothing on disk to ask for.
    has_spilled: AtomicBool,
}

impl RecentBuckets {
    fn add(&self, doc: DocId, bands: impl Iterator<Item = u64>) {
        let mut table = self.table.write();
        for band in bands {
            table.insert_unique(band, Entry(band, doc), |entry| entry.0);
        }
    }
}

fn bucket_key(index: IndexId, band: u64) -> [u8; 9] {
    let mut key = [index.0; 9];
    key[1..].copy_from_slice(&band.to_be_bytes());
    key
}

impl View<'_> {
    /// The documents before `limit` in each band's bucket, in order.
    pub fn buckets(&self, bands: &[u64], limit: DocId) -> Result<Vec<Vec<DocId>>> {
        // Memory first, then the latest files: a spill in between moves entries the same way.
        let recent = self.store.recent.table.read();
        let in_memory =
            |&band: &u64| recent.iter_hash(band).filter(|entry| entry.0 == band).map(|entry| entry.1).collect();
        let mut buckets: Vec<Vec<DocId>> = bands.iter().map(in_memory).collect();
        drop(recent);

        if self.store.recent.has_spilled.load(Ordering::Acquire) {
            let keys: Vec<_> = bands.iter().map(|&band| bucket_key(self.head.index, band)).collect();
            let stored = self.store.db.batched_multi_get_cf(self.store.family(Family::Buckets), &keys, false);
            for (bucket, stored) in buckets.iter_mut().zip(stored) {
                let docs = stored?;
                bucket.extend(
                    docs.as_deref().unwrap_or_default().as_chunks().0.iter().map(|&doc| DocId(u32::from_be_bytes(doc))),
                );
            }
        }
        for bucket in &mut buckets {
            bucket.retain(|&doc| doc < limit);
            bucket.sort_unstable();
            // A crash between a spill and the clearing of its log leaves entries twice.
            bucket.dedup();
        }
        Ok(buckets)
    }

    /// Adds `doc` to these buckets. A view that will not be committed adds nothing.
    pub fn file_in_buckets(&mut self, doc: DocId, bands: &[u64]) {
        if let Some(filed) = &mut self.filed {
            self.store.recent.add(doc, bands.iter().copied());
            filed.push((doc, bands.iter().map(|band| band.to_le_bytes()).collect()));
        }
    }
}

impl Store {
    pub(super) fn replay_buckets(&self) -> Result<()> {
        let first = self.db.iterator_cf(self.family(Family::Buckets), IteratorMode::Start).next().transpose()?;
        self.recent.has_spilled.store(first.is_some(), Ordering::Release);
        let view = self.view()?;
        for row in view.scan::<tables::BucketLog>(&view.head.index) {
            for (doc, bands) in row?.1 {
                self.recent.add(doc, bands.into_iter().map(u64::from_le_bytes));
            }
        }
        Ok(())
    }

    /// Keeps the table within its share of memory. The writer calls this between commits.
    pub fn spill_buckets_if_full(&self) -> Result<()> {
        self.spill_buckets_over(self.memory / 320)
    }

    pub(super) fn spill_buckets_over(&self, most: usize) -> Result<()> {
        if self.recent.table.read().len() <= most {
            return Ok(());
        }
        let mut entries: Vec<Entry> = self.recent.table.read().iter().copied().collect();
        entries.sort_unstable_by_key(|entry| entry.0);

        let (index, path) = (self.view()?.head.index, self.scratch.join("buckets.sst"));
        let options = options::tuned(Family::Buckets, &Cache::new_lru_cache(0), self.memory);
        let mut file = SstFileWriter::create(&options);
        file.open(&path)?;
        let mut docs = Vec::new();
        for bucket in entries.chunk_by(|a, b| a.0 == b.0) {
            docs.clear();
            docs.extend(bucket.iter().flat_map(|&Entry(_, doc)| doc.0.to_be_bytes()));
            file.merge(bucket_key(index, bucket[0].0), &docs)?;
        }
        file.finish()?;

        let mut ingestion = IngestExternalFileOptions::default();
        ingestion.set_move_files(true);
        self.db.ingest_external_file_cf_opts(self.family(Family::Buckets), &ingestion, vec![path])?;
        fail::fail_point!("after-spill");
        self.recent.has_spilled.store(true, Ordering::Release);
        self.recent.table.write().clear();
        let mut batch = WriteBatch::default();
        batch.delete_range_cf(self.family(Family::BucketLog), [index.0].as_slice(), &[index.0, u8::MAX]);
        self.write(batch)
    }
}

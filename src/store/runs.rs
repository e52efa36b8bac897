//! The buckets that are on disk, as sorted runs of entries.
//!
//! RocksDB spends far longer on a row than on its bytes, so a row here is a page of a few hundred entries.
//! A run is one ingested file that never changes, and two of like size are merged into a third. One row
//! lists the runs that count, so a crash leaves at most a file that the next start drops.

use std::fs::File;
use std::io::Read;
use std::iter;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};
use rocksdb::{Cache, IngestExternalFileOptions, ReadOptions, SstFileWriter, WriteBatch};

use super::options::{self, Family};
use super::rows::Run;
use super::tables::{self, Table};
use super::{Store, View};
use crate::error::{Error, IoContext, Result};
use crate::ids::{DocId, IndexId};

/// The entries of an average page. A lookup reads one page of each run.
const PAGE_ENTRIES: u64 = 256;
pub const ENTRY_BYTES: usize = 12;

/// A bucket's key and a document, packed to spare the padding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C, packed(4))]
pub struct Entry(pub u64, pub DocId);

impl Entry {
    fn from_bytes(&[key @ .., a, b, c, d]: &[u8; ENTRY_BYTES]) -> Self {
        Self(u64::from_le_bytes(key), DocId(u32::from_le_bytes([a, b, c, d])))
    }

    fn append_to(self, page: &mut Vec<u8>) {
        let Self(key, DocId(doc)) = self;
        page.extend_from_slice(&key.to_le_bytes());
        page.extend_from_slice(&doc.to_le_bytes());
    }
}

/// An index's number, then seven bytes of a band's hash. So one table and one log serve every index.
pub fn bucket_key(index: IndexId, band: u64) -> u64 {
    u64::from(index.0) << 56 | band >> 8
}

pub fn index_of(key: u64) -> IndexId {
    IndexId((key >> 56) as u8)
}

/// The locks are taken in the order in which they stand here.
#[derive(Default)]
pub struct Runs {
    merging: Mutex<()>,
    /// Held while runs come or go, and while the filter is built from them.
    pub sorting: Mutex<()>,
    /// Held while files and list disagree.
    pub changing: Mutex<()>,
    /// Their files stay for as long as this is read.
    listed: RwLock<Vec<Run>>,
    next_number: AtomicU64,
}

impl Run {
    fn pages(&self) -> u64 {
        self.entries.div_ceil(PAGE_ENTRIES)
    }

    /// Keys are hashes, so equal stretches of them hold about as many entries.
    fn page_of(&self, key: u64) -> u64 {
        ((u128::from(key << 8) * u128::from(self.pages())) >> 64) as u64
    }
}

fn page_key(run: u64, page: u64) -> [u8; 16] {
    (u128::from(run) << 64 | u128::from(page)).to_be_bytes()
}

fn missing_page() -> Error {
    Error::Corrupt(format!("a row of '{}' is missing", Family::Buckets.name()))
}

impl Store {
    pub(super) fn open_runs(&self, view: &View) -> Result<()> {
        let runs = view.get::<tables::BucketRuns>(&())?.unwrap_or_default();
        self.runs.next_number.store(runs.iter().map(|run| run.number + 1).max().unwrap_or(0), Ordering::Relaxed);
        // If the list were older than the files, an unlisted one would hold the only copy of a missing one's entries.
        for run in &runs {
            self.db.get_pinned_cf(self.family(Family::Buckets), page_key(run.number, 0))?.ok_or_else(missing_page)?;
        }
        *self.runs.listed.write() = runs;
        if self.access() == super::Access::Read { Ok(()) } else { self.drop_unlisted_runs() }
    }

    pub(super) fn runs(&self) -> Vec<Run> {
        self.runs.listed.read().clone()
    }

    pub(super) fn entries_on_disk(&self) -> usize {
        self.runs.listed.read().iter().map(|run| run.entries as usize).sum()
    }

    /// Adds the documents that the runs have under `key` to `bucket`.
    pub(super) fn read_bucket(&self, key: u64, bucket: &mut Vec<DocId>) -> Result<()> {
        let family = self.family(Family::Buckets);
        for run in self.runs.listed.read().iter().filter(|run| run.index == index_of(key)) {
            let page = self.db.get_pinned_cf(family, page_key(run.number, run.page_of(key)))?;
            let entries = page.as_deref().ok_or_else(missing_page)?.as_chunks().0;
            let from = entries.partition_point(|entry| Entry::from_bytes(entry).0 < key);
            let found = entries[from..].iter().map(Entry::from_bytes).take_while(|entry| entry.0 == key);
            bucket.extend(found.map(|entry| entry.1));
        }
        Ok(())
    }

    /// A run's entries in order, a page at a time.
    pub(super) fn pages(&self, run: Run) -> impl Iterator<Item = Result<Vec<Entry>>> {
        let mut options = ReadOptions::default();
        options.fill_cache(false);
        options.set_readahead_size(256 << 10);
        options.set_iterate_upper_bound(page_key(run.number + 1, 0));
        let mut rows = self.db.raw_iterator_cf_opt(self.family(Family::Buckets), options);
        rows.seek(page_key(run.number, 0));
        (0..run.pages()).map(move |_| {
            let page = rows.value().map(|page| page.as_chunks().0.iter().map(Entry::from_bytes).collect());
            let page = page.ok_or_else(|| rows.status().map_or_else(Error::from, |()| missing_page()))?;
            rows.next();
            Ok(page)
        })
    }

    /// Writes so many `entries` of one index, which come in order, to a file that is not yet part of the store.
    pub(super) fn write_run(
        &self,
        (index, entries): (IndexId, u64),
        sorted: impl Iterator<Item = Result<impl AsRef<[Entry]>>>,
        go_on: &dyn Fn() -> Result<()>,
    ) -> Result<(Run, tempfile::TempPath)> {
        let run = Run { number: self.runs.next_number.fetch_add(1, Ordering::Relaxed), index, entries };
        let path = tempfile::NamedTempFile::new_in(&self.scratch).at(self.scratch.display())?.into_temp_path();
        let options = options::tuned(Family::Buckets, &Cache::new_lru_cache(0), self.memory);
        let (mut file, mut page, mut number) = (SstFileWriter::create(&options), Vec::new(), 0);
        file.open(&path)?;
        // Empty pages are written too, so that a missing one is known to be damage.
        let mut turn_to = |next: u64, page: &mut Vec<u8>| {
            while number < next {
                file.put(page_key(run.number, number), &page)?;
                page.clear();
                number += 1;
            }
            Ok::<_, Error>(())
        };
        for entries in sorted {
            for entry in go_on().and(entries)?.as_ref() {
                turn_to(run.page_of(entry.0), &mut page)?;
                entry.append_to(&mut page);
            }
        }
        turn_to(run.pages(), &mut page)?;
        file.finish()?;
        // RocksDB drops such a file from the page cache, and lookups would fetch it again a page at a time.
        let (mut written, mut piece) = (File::open(&path).at(path.display())?, vec![0; 256 << 10]);
        while written.read(&mut piece).at(path.display())? > 0 {
            go_on()?;
        }
        Ok((run, path))
    }

    /// Lists `added` in place of the runs that `goes`, in one write with `batch`.
    pub(super) fn replace_runs(
        &self,
        goes: impl Fn(&Run) -> bool,
        added: Vec<(Run, tempfile::TempPath)>,
        mut batch: WriteBatch,
    ) -> Result<()> {
        let (_changing, mut runs) = (self.runs.changing.lock(), self.runs());
        runs.retain(|run| !goes(run));
        let mut ingestion = IngestExternalFileOptions::default();
        ingestion.set_move_files(true);
        for (run, file) in added {
            self.db.ingest_external_file_cf_opts(self.family(Family::Buckets), &ingestion, vec![&file])?;
            runs.push(run);
        }
        fail::fail_point!("after-spill");
        batch.put_cf(self.family(Family::BucketLog), tables::BucketRuns::TAG, tables::BucketRuns::encode(&runs));
        self.write(batch)?;
        *self.runs.listed.write() = runs;
        self.drop_unlisted_runs()
    }

    fn drop_unlisted_runs(&self) -> Result<()> {
        let mut listed: Vec<_> = self.runs().iter().map(|run| run.number).collect();
        listed.sort_unstable();
        let starts = iter::once(0).chain(listed.iter().map(|number| number + 1));
        for (from, to) in starts.zip(listed.iter().copied().chain([u64::MAX])).filter(|(from, to)| from < to) {
            let family = self.family(Family::Buckets);
            self.db.delete_file_in_range_cf(family, page_key(from, 0), page_key(to - 1, u64::MAX))?;
        }
        Ok(())
    }

    /// Merges runs, none with more than `most_entries`, until each of an index has twice the entries of the next.
    /// So their number grows with the logarithm of the store's size. `go_on` can end it at any time.
    pub fn merge_runs(&self, most_entries: u64, go_on: &dyn Fn() -> Result<()>) -> Result<()> {
        loop {
            let (_merging, mut runs) = (self.runs.merging.lock(), self.runs());
            runs.sort_unstable_by_key(|run| (run.index, run.entries));
            let is_due = |[a, b]: &[Run; 2]| a.index == b.index && b.entries < most_entries.min(2 * a.entries);
            let due = runs.windows(2).map(|pair| [pair[0], pair[1]]).filter(is_due);
            let Some(pair @ [a, b]) = due.min_by_key(|[_, b]| b.entries) else { return Ok(()) };
            let run = self.write_run((a.index, a.entries + b.entries), merged(self.pages(a), self.pages(b)), go_on)?;
            // The index may have been freed meanwhile, and its number given to another.
            let _staying = self.runs.sorting.lock();
            if self.runs().contains(&a) {
                self.replace_runs(|run| pair.contains(run), vec![run], WriteBatch::default())?;
            }
        }
    }
}

/// The entries of two runs in one order, a stretch at a time.
fn merged<P: Iterator<Item = Result<Vec<Entry>>>>(a: P, b: P) -> impl Iterator<Item = Result<Vec<Entry>>> {
    let mut sides = [a, b].map(|pages| (pages, Vec::new(), 0));
    iter::from_fn(move || {
        for (pages, page, at) in &mut sides {
            while *at == page.len() {
                match pages.next() {
                    Some(Ok(next)) => (*page, *at) = (next, 0),
                    Some(error) => return Some(error),
                    None => break,
                }
            }
        }
        let [(_, a, at_a), (_, b, at_b)] = &mut sides;
        let mut stretch = Vec::with_capacity(a.len() + b.len());
        while let (Some(&left), Some(&right)) = (a.get(*at_a), b.get(*at_b)) {
            let is_left = left.0 <= right.0;
            stretch.push(std::hint::select_unpredictable(is_left, left, right));
            (*at_a, *at_b) = (*at_a + usize::from(is_left), *at_b + usize::from(!is_left));
        }
        if stretch.is_empty() {
            // One run has ended.
            stretch.extend(a.drain(*at_a..).chain(b.drain(*at_b..)));
        }
        (!stretch.is_empty()).then_some(Ok(stretch))
    })
}

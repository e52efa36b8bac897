//! A Bloom filter of the buckets that are on disk. Nearly all keys asked for are new, and one read here
//! spares a page of each run.

use std::sync::atomic::{AtomicIsize, AtomicU64, AtomicUsize, Ordering};

use parking_lot::RwLock;

use super::Store;
use super::run::Entry;
use crate::error::Result;

/// The bits for each key when it is built, and those left when it is built again, larger.
const ROOMY_BITS: usize = 28;
const CROWDED_BITS: usize = 14;
/// Asking the runs for one key takes as long as reading this many in order.
const KEYS_A_LOOKUP: usize = 1000;

/// It is built only once that pays, so a single check starts at once at any size of store.
#[derive(Default)]
pub struct DiskFilter {
    built: RwLock<Option<Filter>>,
    /// How many more keys may be asked for without a filter before building one has become the cheaper way.
    patience: AtomicIsize,
}

impl DiskFilter {
    pub fn expect(&self, entries_on_disk: usize) {
        self.patience.store((entries_on_disk / KEYS_A_LOOKUP) as isize, Ordering::Relaxed);
    }

    pub fn add(&self, entries: &[Entry]) {
        self.built.read().iter().for_each(|filter| filter.add(entries));
    }
}

impl Store {
    /// The positions of the keys that may have a bucket on disk.
    pub(super) fn maybe_on_disk(&self, keys: &[u64]) -> Vec<usize> {
        if self.entries_on_disk() == 0 {
            return Vec::new();
        }
        if let Some(filter) = &*self.filter.built.read() {
            return filter.sift(keys);
        }
        if self.filter.patience.fetch_sub(keys.len() as isize, Ordering::Relaxed) < 0 {
            self.prepare_filter(&|| Ok(()));
        }
        (0..keys.len()).collect()
    }

    /// Builds the filter if there is none or it is outgrown, unless another thread is at it. `go_on` can end that.
    /// Lookups are right without one, so a failure is only logged.
    pub fn prepare_filter(&self, go_on: &dyn Fn() -> Result<()>) {
        let (most_bytes, Some(_sorting)) = (self.memory / 4, self.runs.sorting.try_lock()) else { return };
        if self.filter.built.read().as_ref().is_some_and(|filter| !filter.is_outgrown(most_bytes)) {
            return;
        }
        // The old one goes first, so that both need not be held.
        *self.filter.built.write() = None;
        self.filter.patience.store(isize::MAX, Ordering::Relaxed);
        let Some(filter) = Filter::for_keys(self.entries_on_disk() + self.table_entries(), most_bytes) else {
            return;
        };
        let runs = self.runs();
        let mut stretches = runs.iter().flat_map(|run| run.stretches());
        match stretches.try_for_each(|entries| go_on().and(entries).map(|entries| filter.add(&entries))) {
            Ok(()) => *self.filter.built.write() = Some(filter),
            Err(error) => tracing::warn!(%error, "the buckets have no filter, so lookups are slow"),
        }
    }
}

/// Each key sets four bits of one word, and keys in order have their words in order.
///
/// Lookups go on while one thread adds to it. They find those keys in memory until it has finished.
struct Filter {
    words: Vec<AtomicU64>,
    keys: AtomicUsize,
}

impl Filter {
    /// An empty one for about this many keys, unless `most_bytes` would give them under two bits each.
    fn for_keys(keys: usize, most_bytes: usize) -> Option<Self> {
        let words = (0..(keys * ROOMY_BITS / 64).clamp(1, most_bytes / 8)).map(|_| AtomicU64::new(0));
        (2 * keys < 8 * most_bytes).then(|| Self { words: words.collect(), keys: 0.into() })
    }

    fn is_outgrown(&self, most_bytes: usize) -> bool {
        self.keys.load(Ordering::Relaxed) * CROWDED_BITS > self.words.len() * 64 && self.words.len() < most_bytes / 8
    }

    fn place(&self, key: u64) -> (&AtomicU64, u64) {
        let word = (u64::from((key >> 24) as u32) * self.words.len() as u64) >> 32;
        (
            &self.words[word as usize],
            1 << (key & 63) | 1 << (key >> 6 & 63) | 1 << (key >> 12 & 63) | 1 << (key >> 18 & 63),
        )
    }

    fn add(&self, entries: &[Entry]) {
        for entry in entries {
            let (word, bits) = self.place(entry.0);
            word.store(word.load(Ordering::Relaxed) | bits, Ordering::Relaxed);
        }
        self.keys.fetch_add(entries.len(), Ordering::Relaxed);
    }

    /// The positions of the keys that it may have.
    fn sift(&self, keys: &[u64]) -> Vec<usize> {
        let places = keys.iter().map(|&key| self.place(key)).enumerate();
        places.filter(|&(_, (word, bits))| bits & !word.load(Ordering::Relaxed) == 0).map(|(at, _)| at).collect()
    }
}

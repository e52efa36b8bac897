//! A Bloom filter of the buckets that are on disk. Nearly all keys asked for are new, and one read here
//! spares a search of RocksDB's own filters in each sorted run.

/// Each key sets four bits of one word, and keys in order have their words in order.
pub struct Filter {
    words: Vec<u64>,
    keys: usize,
}

/// The bits for each key when it is built, and those left when it is built again, larger.
const ROOMY_BITS: usize = 48;
const CROWDED_BITS: usize = 12;

impl Filter {
    /// An empty one for about this many keys, unless `most_bytes` would give them under two bits each.
    pub fn for_keys(keys: usize, most_bytes: usize) -> Option<Self> {
        (2 * keys < 8 * most_bytes)
            .then(|| Self { words: vec![0; (keys * ROOMY_BITS / 64).clamp(1, most_bytes / 8)], keys: 0 })
    }

    pub fn is_outgrown(&self, most_bytes: usize) -> bool {
        self.keys * CROWDED_BITS > self.words.len() * 64 && self.words.len() < most_bytes / 8
    }

    fn place(&self, key: u64) -> (usize, u64) {
        let word = (u64::from((key >> 24) as u32) * self.words.len() as u64) >> 32;
        (word as usize, 1 << (key & 63) | 1 << (key >> 6 & 63) | 1 << (key >> 12 & 63) | 1 << (key >> 18 & 63))
    }

    pub fn add(&mut self, key: u64) {
        let (word, bits) = self.place(key);
        self.words[word] |= bits;
        self.keys += 1;
    }

    /// The positions of the keys that it may have.
    pub fn sift(&self, keys: &[u64]) -> Vec<usize> {
        // Read first and branch later, so that the cache misses overlap.
        let missing: Vec<u64> =
            keys.iter().map(|&key| self.place(key)).map(|(word, bits)| bits & !self.words[word]).collect();
        (0..keys.len()).filter(|&at| missing[at] == 0).collect()
    }
}

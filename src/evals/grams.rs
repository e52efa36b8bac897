//! A list of grams, and a table of where each stands in it, built for the case that nearly every gram asked for is absent.

use fearless_simd::{Level, dispatch, prelude::*, u64x8};

use crate::buffer::Buffer;

/// Grams that go through the filter together, and those of them that are then looked up together.
const BLOCK: usize = 256;
const LOOKUPS: usize = 64;

/// A bit filter in front of entries that are grouped by the top bits of their gram.
pub struct GramTable {
    filter: Vec<u64>,
    /// Where each group starts in `entries`, and a small filter of its own, which spares most reads there.
    groups: Vec<(u32, u32)>,
    /// Places in `grams`.
    entries: Vec<u32>,
    /// A match is decided on all 64 bits. Zero is no gram.
    pub grams: Vec<u64>,
}

/// Spreads a gram over `0..size` by its top bits.
#[inline(always)]
fn slot(gram: u64, size: usize) -> usize {
    (((gram >> 32) * size as u64) >> 32) as usize
}

/// Three bits of one filter word, so that a test costs one read.
#[inline(always)]
fn bits(gram: u64) -> u64 {
    1 << (gram >> 8 & 63) | 1 << (gram >> 14 & 63) | 1 << (gram >> 20 & 63)
}

/// Two bits of a group's filter.
#[inline(always)]
fn group_bits(gram: u64) -> u32 {
    1 << (gram >> 1 & 31) | 1 << (gram >> 26 & 31)
}

impl GramTable {
    /// A gram's number is its place in `grams`.
    pub fn new(grams: Vec<u64>) -> Self {
        let numbered = || grams.iter().copied().zip(0..).filter(|&(gram, _)| gram != 0);
        let count = numbered().count();
        // Up to 256 KiB the filter is generous. Past that, staying near the cache is worth more than passing fewer.
        let words = (count / 3).clamp(1 << 10, 1 << 15).max(count / 10);
        let group_count = count / 2 + 1;
        let mut filter = vec![0; words];
        let mut groups = vec![(0, 0); group_count + 1];
        for (gram, _) in numbered() {
            filter[slot(gram, words)] |= bits(gram);
            let (size, group_filter) = &mut groups[slot(gram, group_count)];
            *size += 1;
            *group_filter |= group_bits(gram);
        }
        for group in 1..=group_count {
            groups[group].0 += groups[group - 1].0;
        }
        let mut entries = vec![0; count];
        for (gram, number) in numbered() {
            let (start, _) = &mut groups[slot(gram, group_count)];
            *start -= 1;
            entries[*start as usize] = number;
        }
        Self { filter, groups, entries, grams }
    }

    /// Every number that one gram has.
    pub fn numbers(&self, gram: u64) -> impl Iterator<Item = u32> {
        let group = slot(gram, self.groups.len() - 1);
        self.numbers_among(self.groups[group].0, self.groups[group + 1].0, gram)
    }

    fn numbers_among(&self, start: u32, end: u32, gram: u64) -> impl Iterator<Item = u32> {
        let entries = self.entries[start as usize..end as usize].iter().copied();
        entries.filter(move |&number| self.grams[number as usize] == gram)
    }

    /// Calls `found` with the position in `grams` and each number of it: at its first position only, if `once`.
    ///
    /// Each stage reads memory without branching on it, so the cache misses of a large table overlap.
    pub fn find(&self, grams: &[u64], once: bool, found: impl FnMut(usize, u32)) {
        self.find_at(crate::text::simd_level(), grams, once, found);
    }

    fn find_at(&self, level: Level, grams: &[u64], once: bool, mut found: impl FnMut(usize, u32)) {
        let mut passed = Buffer::<u32>::with_capacity(grams.len());
        let mut seen = hashbrown::HashSet::<u64>::new();
        dispatch!(level, simd => self.sift(simd, grams, &mut passed));
        for passed in passed.chunks(LOOKUPS) {
            let mut groups = [[0; 3]; LOOKUPS];
            for (group, gram) in groups.iter_mut().zip(passed.iter().map(|&at| grams[at as usize])) {
                let slot = slot(gram, self.groups.len() - 1);
                let ((start, filter), (end, _)) = (self.groups[slot], self.groups[slot + 1]);
                *group = [start, end, group_bits(gram) & !filter];
            }
            for (at, &[start, end, missing]) in passed.iter().map(|&at| at as usize).zip(&groups) {
                if missing == 0 && (!once || seen.insert(grams[at])) {
                    self.numbers_among(start, end, grams[at]).for_each(|number| found(at, number));
                }
            }
        }
    }

    /// Lists the positions of the grams that may be in the table.
    #[inline(always)]
    fn sift<S: Simd>(&self, simd: S, grams: &[u64], passed: &mut Vec<u32>) {
        let (mut words, filter) = ([0u64; BLOCK], self.filter.as_slice());
        for (grams, block) in grams.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
            // Apart, the arithmetic becomes vector code, and the reads are nothing but reads.
            for (word, &gram) in words.iter_mut().zip(grams) {
                *word = slot(gram, filter.len() as u32 as usize) as u64;
            }
            words[..grams.len()].iter_mut().for_each(|word| *word = filter[*word as usize]);
            for (word, &gram) in words.iter_mut().zip(grams) {
                *word = bits(gram) & !*word;
            }
            for (first, words) in (0..grams.len()).step_by(64).zip(words.as_chunks::<64>().0) {
                let hits =
                    (0..8).map(|at| u64x8::from_slice(simd, &words[8 * at..][..8]).simd_eq(0).to_bitmask() << (8 * at));
                let mut hits = hits.sum::<u64>() & u64::MAX >> (first + 64).saturating_sub(grams.len());
                while hits != 0 {
                    passed.push(block + first as u32 + hits.trailing_zeros());
                    hits &= hits - 1;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::simd_levels;

    fn plain_twin(listed: &[u64], asked: &[u64]) -> Vec<(usize, u32)> {
        let mut found = Vec::new();
        for (at, gram) in asked.iter().enumerate() {
            found.extend((0..).zip(listed).filter(|(_, own)| *own == gram).map(|(number, _)| (at, number)));
        }
        found
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        /// Half of what is asked for is one bit away from a gram in the table, and so passes its filters.
        #[test]
        fn every_vector_width_equals_the_plain_twin(
            listed in prop::collection::vec(prop_oneof![any::<u64>(), 0..4u64], 1..100),
            picks in prop::collection::vec((any::<prop::sample::Index>(), 0..128u32), 0..700),
        ) {
            let flipped = |(pick, bit): &(prop::sample::Index, u32)| pick.get(&listed) ^ 1u64.checked_shl(*bit).unwrap_or(0);
            let asked: Vec<u64> = picks.iter().map(flipped).filter(|&gram| gram != 0).collect();
            let table = GramTable::new(listed.clone());
            for level in simd_levels() {
                let mut found = Vec::new();
                table.find_at(level, &asked, false, |at, number| found.push((at, number)));
                found.sort_unstable();
                prop_assert_eq!(found, plain_twin(&listed, &asked));
            }
        }
    }
}

//! A table from grams to numbers, built for the case that nearly every gram asked for is absent.

use fearless_simd::{dispatch, prelude::*, u64x8};

use crate::buffer::Buffer;

/// Grams that go through the filter together, and those of them that are then looked up together.
const BLOCK: usize = 256;
const LOOKUPS: usize = 64;

/// A bit filter in front of entries that are grouped by the top bits of their gram.
pub struct GramTable {
    filter: Vec<u64>,
    /// Where each group starts in `entries`, and a small filter of its own, which spares most reads there.
    groups: Vec<(u32, u32)>,
    /// The low half of a gram, and its number.
    entries: Vec<(u32, u32)>,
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
    /// `pairs` is gone through three times, which spares a copy of them all.
    pub fn new<I: Iterator<Item = (u64, u32)>>(pairs: impl Fn() -> I) -> Self {
        let count = pairs().count();
        // Up to 256 KiB the filter is generous. Past that, staying near the cache is worth more than passing fewer.
        let (words, groups) = ((count / 3).clamp(1 << 10, 1 << 15).max(count / 10), count / 2 + 1);
        let mut table = Self { filter: vec![0; words], groups: vec![(0, 0); groups + 1], entries: vec![(0, 0); count] };
        pairs().for_each(|(gram, _)| {
            table.filter[slot(gram, words)] |= bits(gram);
            let (count, filter) = &mut table.groups[slot(gram, groups)];
            (*count, *filter) = (*count + 1, *filter | group_bits(gram));
        });
        for group in 1..=groups {
            table.groups[group].0 += table.groups[group - 1].0;
        }
        pairs().for_each(|(gram, number)| {
            let (start, _) = &mut table.groups[slot(gram, groups)];
            *start -= 1;
            table.entries[*start as usize] = (gram as u32, number);
        });
        table
    }

    /// Calls `found` with the position in `grams` and the number of each entry for it: at its first position only, if `once`.
    ///
    /// Each stage reads memory without branching on it, so the cache misses of a large table overlap.
    pub fn find(&self, grams: &[u64], once: bool, mut found: impl FnMut(usize, u32)) {
        let (mut passed, mut seen) = (Buffer::<u32>::with_capacity(grams.len()), hashbrown::HashSet::<u64>::new());
        dispatch!(crate::text::simd_level(), simd => self.sift(simd, grams, &mut passed));
        for passed in passed.chunks(LOOKUPS) {
            let mut groups = [[0; 3]; LOOKUPS];
            for (group, gram) in groups.iter_mut().zip(passed.iter().map(|&at| grams[at as usize])) {
                let slot = slot(gram, self.groups.len() - 1);
                let ((start, filter), (end, _)) = (self.groups[slot], self.groups[slot + 1]);
                *group = [start, end, group_bits(gram) & !filter];
            }
            for (at, &[start, end, missing]) in passed.iter().map(|&at| at as usize).zip(&groups) {
                if missing == 0 && (!once || seen.insert(grams[at])) {
                    let entries = self.entries[start as usize..end as usize].iter();
                    entries.filter(|entry| entry.0 == grams[at] as u32).for_each(|entry| found(at, entry.1));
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

//! The tokeniser: runs of letters, marks and digits, and single characters of unspaced scripts.

use std::ops::Range;

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x64};
use xxhash_rust::xxh3::xxh3_64;

use super::chars::{Class, class_of};
use super::sequence::Sequence;
use crate::buffer::Buffer;

/// The tokens of a normalised text, as byte ranges and hashes.
#[derive(Debug, PartialEq)]
pub struct Tokens {
    starts: Buffer<u32>,
    ends: Buffer<u32>,
    pub sequence: Sequence,
}

impl Tokens {
    pub fn new(normal: &str) -> Self {
        Self::at_level(crate::text::simd_level(), normal)
    }

    fn at_level(level: Level, normal: &str) -> Self {
        dispatch!(level, simd => tokenise(simd, normal))
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn range(&self, index: usize) -> Range<usize> {
        self.starts[index] as usize..self.ends[index] as usize
    }

    /// How many tokens start before this byte.
    pub fn count_before(&self, byte: usize) -> usize {
        self.starts.partition_point(|&start| (start as usize) < byte)
    }
}

/// Marks the bytes inside tokens a block at a time, and reads the tokens off the marks' edges.
#[inline(always)]
fn tokenise<S: Simd>(simd: S, normal: &str) -> Tokens {
    let bytes = normal.as_bytes();
    let expected = bytes.len() / 4 + 64;
    let (mut starts, mut ends) = (Buffer::with_capacity(expected), Buffer::with_capacity(expected));
    let (blocks, tail) = bytes.as_chunks::<64>();
    let mut last = [0; 64];
    last[..tail.len()].copy_from_slice(tail);
    // The upper halves carry what a character that straddles two blocks leaves for the next.
    let (mut inside, mut cuts, mut was_inside) = (0u128, 0u128, 0u64);
    for (number, block) in blocks.iter().chain([&last]).enumerate() {
        let base = number * 64;
        let block = u8x64::from_slice(simd, block);
        inside |= u128::from((((block | 32) - b'a').simd_lt(26) | (block - b'0').simd_lt(10)).to_bitmask());
        let mut leads = block.simd_ge(0xc0).to_bitmask();
        while leads != 0 {
            let bit = leads.trailing_zeros() as usize;
            leads &= leads - 1;
            let c = normal[base + bit..].chars().next().unwrap_or(' ');
            let (class, past) = (class_of(c), 1u128 << c.len_utf8());
            inside |= if class == Class::Separator { 0 } else { (past - 1) << bit };
            cuts |= if class == Class::Alone { (past + 1) << bit } else { 0 };
        }
        let (here, cut) = (inside as u64, cuts as u64);
        let before = here << 1 | was_inside;
        push_positions(simd, &mut starts, base, here & (!before | cut));
        push_positions(simd, &mut ends, base, before & (!here | cut));
        (inside, cuts, was_inside) = (inside >> 64, cuts >> 64, here >> 63);
    }
    Tokens { sequence: hash_all(bytes, &starts, &ends), starts, ends }
}

/// Inlined, it would lose its registers to the vector code.
#[inline(never)]
fn hash_all(bytes: &[u8], starts: &[u32], ends: &[u32]) -> Sequence {
    starts.iter().zip(ends).map(move |(&start, &end)| hash_within(bytes, start as usize, end as usize)).collect()
}

/// Writes sixteen positions at a time and drops the surplus: a loop per bit would mispredict its end.
#[inline(always)]
fn push_positions<S: Simd>(simd: S, positions: &mut Vec<u32>, base: usize, bits: u64) {
    let places = u8x64::from_fn(simd, |place| place as u8).compress(mask8x64::from_bitmask(simd, bits));
    let end = positions.len() + bits.count_ones() as usize;
    let sixteens = places.as_slice().as_chunks::<16>().0;
    let widen = |sixteen: &[u8; 16]| sixteen.map(|place| base as u32 + u32::from(place));
    positions.extend(widen(&sixteens[0]));
    if bits.count_ones() > 16 {
        sixteens[1..].iter().for_each(|sixteen| positions.extend(widen(sixteen)));
    }
    positions.truncate(end);
}

/// [`hash_token`] of `bytes[start..end]`, without a copy when sixteen bytes can be read.
#[inline(always)]
fn hash_within(bytes: &[u8], start: usize, end: usize) -> u64 {
    const MASKS: [u128; 17] = {
        let mut masks = [0; 17];
        let mut length = 1;
        while length <= 16 {
            masks[length] = u128::MAX >> (128 - 8 * length);
            length += 1;
        }
        masks
    };
    match (bytes.get(start..start + 16).and_then(<[u8]>::first_chunk), MASKS.get(end - start)) {
        (Some(&wide), Some(mask)) => hash_short(u128::from_le_bytes(wide) & mask),
        _ => hash_rare(&bytes[start..end]),
    }
}

#[cold]
#[inline(never)]
fn hash_rare(token: &[u8]) -> u64 {
    hash_token(token)
}

#[inline]
pub fn hash_token(token: &[u8]) -> u64 {
    if token.len() > 16 {
        return xxh3_64(token);
    }
    hash_short(token.iter().rev().fold(0, |wide, &byte| wide << 8 | u128::from(byte)))
}

/// The hash of up to sixteen bytes, read as a little-endian number.
#[inline(always)]
pub fn hash_short(token: u128) -> u64 {
    let (low, high) = (token as u64 ^ 0xf4c2_9d7b_c1e5_83fb, (token >> 64) as u64 ^ 0xc0ac_29b7_c97c_50ff);
    let product = u128::from(low) * u128::from(high);
    product as u64 ^ (product >> 64) as u64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::{Analysed, awkward_text, normalise, simd_levels};

    fn plain_twin(normal: &str) -> Tokens {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        let mut previous = Class::Separator;
        for (at, c) in normal.char_indices() {
            let (class, end) = (class_of(c), at + c.len_utf8());
            match (previous, class, ranges.last_mut()) {
                (_, Class::Separator, _) => {}
                (Class::Word, Class::Word, Some(last)) => last.end = end,
                _ => ranges.push(at..end),
            }
            previous = class;
        }
        let (mut starts, mut ends) = (Buffer::zeroed(0), Buffer::zeroed(0));
        (*starts, *ends) = ranges.iter().map(|range| (range.start as u32, range.end as u32)).unzip();
        Tokens {
            starts,
            ends,
            sequence: ranges.into_iter().map(|range| hash_token(normal[range].as_bytes())).collect(),
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn every_vector_width_equals_the_plain_twin(text in awkward_text()) {
            let normal = normalise(&text);
            for level in simd_levels() {
                prop_assert_eq!(Tokens::at_level(level, &normal), plain_twin(&normal));
            }
        }
    }

    #[test]
    fn spaced_scripts_give_words_and_unspaced_ones_characters() {
        let text = Analysed::of_text("It's 3.5 — नमस्ते 한국어 abc中文ไทย");
        let tokens: Vec<_> = (0..text.text_tokens()).map(|index| text.token(index)).collect();
        assert_eq!(tokens, ["it", "s", "3", "5", "नमस्ते", "한국어", "abc", "中", "文", "ไ", "ท", "ย"]);
    }
}

//! Hashes of any run of tokens, in constant time and without building strings.

use fearless_simd::dispatch;

use crate::buffer::Buffer;

const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

/// A sequence of token hashes, kept as the polynomial hashes of its prefixes.
#[derive(Debug, PartialEq)]
pub struct Sequence {
    prefixes: Buffer<u64>,
}

impl Sequence {
    pub fn len(&self) -> usize {
        self.prefixes.len() - 1
    }

    /// The hash of one token, as it was given.
    pub fn hash(&self, index: usize) -> u64 {
        self.prefixes[index + 1].wrapping_sub(self.prefixes[index].wrapping_mul(BASE))
    }

    /// The hash of `length` tokens from `start`, if there are that many.
    pub fn run(&self, start: usize, length: usize) -> Option<u64> {
        let end = *self.prefixes.get(start + length)?;
        Some(between(self.prefixes[start], end, BASE.wrapping_pow(length as u32)))
    }

    /// The hash of every run of `n` among the first `tokens` tokens, in order.
    pub fn grams(&self, n: usize, tokens: usize) -> Buffer<u64> {
        let prefixes = &self.prefixes[..=tokens];
        let ends = prefixes.get(n..).unwrap_or_default();
        let shift = BASE.wrapping_pow(n as u32);
        let mut grams = Buffer::to_overwrite(ends.len());
        dispatch!(crate::text::simd_level(), _ => {
            for ((gram, &start), &end) in grams.iter_mut().zip(prefixes).zip(ends) {
                *gram = between(start, end, shift);
            }
        });
        grams
    }
}

/// Never zero, so that tables can use zero for an empty slot.
#[inline(always)]
fn between(start: u64, end: u64, shift: u64) -> u64 {
    let sum = end.wrapping_sub(start.wrapping_mul(shift));
    (sum ^ sum >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) | 1
}

impl FromIterator<u64> for Sequence {
    #[inline(always)]
    fn from_iter<I: IntoIterator<Item = u64>>(hashes: I) -> Self {
        let hashes = hashes.into_iter();
        let mut prefixes = Buffer::with_capacity(hashes.size_hint().0 + 1);
        let mut prefix = 0u64;
        prefixes.push(prefix);
        prefixes.extend(hashes.map(move |hash| {
            prefix = prefix.wrapping_mul(BASE).wrapping_add(hash);
            prefix
        }));
        Self { prefixes }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn a_gram_depends_on_its_own_tokens_alone(hashes in prop::collection::vec(any::<u64>(), 0..80), n in 1..14usize) {
            let alone = hashes.windows(n).map(|window| window.iter().copied().collect::<Sequence>().run(0, n).unwrap());
            let whole: Sequence = hashes.iter().copied().collect();
            prop_assert_eq!(whole.grams(n, hashes.len()).to_vec(), alone.collect::<Vec<_>>());
        }
    }
}

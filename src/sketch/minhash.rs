//! MinHash signatures, with one 32-bit multiply for each permutation. Shingles are hashes, so that mixes enough.

use fearless_simd::{dispatch, prelude::*, u32x16};
use xxhash_rust::xxh3::xxh3_64;

/// Permutations computed together. Their minima stay in registers for a whole document.
const GROUP: usize = 64;

#[derive(Clone, Debug)]
pub struct MinHash {
    multipliers: Vec<u32>,
}

impl MinHash {
    /// At least this many permutations: the number is rounded up to a whole group.
    pub fn new(permutations: usize) -> Self {
        let seeds = (0..permutations.next_multiple_of(GROUP) as u64).map(|number| xxh3_64(&number.to_le_bytes()));
        Self { multipliers: seeds.map(|seed| seed as u32 | 1).collect() }
    }

    pub fn signature(&self, shingles: &[u64]) -> Vec<u32> {
        dispatch!(crate::text::simd_level(), simd => self.minima(simd, shingles))
    }

    #[inline(always)]
    fn minima<S: Simd>(&self, simd: S, shingles: &[u64]) -> Vec<u32> {
        let mut signature = Vec::with_capacity(self.multipliers.len());
        for multipliers in self.multipliers.chunks_exact(GROUP) {
            let mut minima = [u32x16::splat(simd, u32::MAX); GROUP / 16];
            for &shingle in shingles {
                let value = u32x16::splat(simd, (shingle >> 32) as u32);
                for (index, minimum) in minima.iter_mut().enumerate() {
                    let multiplier = u32x16::from_slice(simd, &multipliers[16 * index..][..16]);
                    *minimum = minimum.min(value * multiplier);
                }
            }
            for minimum in minima {
                signature.extend_from_slice(minimum.as_slice());
            }
        }
        signature
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::{Sequence, hash_token, simd_levels};

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn every_vector_width_equals_the_plain_twin(shingles in prop::collection::vec(any::<u64>(), 1..200)) {
            let minhash = MinHash::new(128);
            let minimum = |&a: &u32| shingles.iter().map(|x| ((x >> 32) as u32).wrapping_mul(a)).min();
            let plain: Vec<u32> = minhash.multipliers.iter().filter_map(minimum).collect();
            for level in simd_levels() {
                prop_assert_eq!(&dispatch!(level, simd => minhash.minima(simd, &shingles)), &plain);
            }
        }
    }

    #[test]
    fn the_estimate_is_unbiased_from_ten_shingles_to_a_million() {
        let minhash = MinHash::new(256);
        let mut words = (0u64..).map(|number| hash_token(number.to_string().as_bytes()));
        for (size, trials) in [(10, 400), (100, 400), (10_000, 60), (1_000_000, 4)] {
            let mut agreeing = 0;
            for _ in 0..trials {
                let all = words.by_ref().take(size + 4).collect::<Sequence>().grams(5, size + 4);
                let (a, b) = (minhash.signature(&all[size / 10..]), minhash.signature(&all[..size - size / 10]));
                agreeing += a.iter().zip(&b).filter(|(a, b)| a == b).count();
            }
            let samples = f64::from(256 * trials);
            let error = agreeing as f64 / samples - 0.8;
            assert!(error.abs() < 4.0 * (0.8 * 0.2 / samples).sqrt(), "{size} shingles: off by {error}");
        }
    }
}

//! A lossless bound on Jaccard similarity, to reject candidates without loading their text.

use serde::{Deserialize, Serialize};

/// A set's size and parity bitmap, in which each shingle flips one bit.
///
/// Shared shingles cancel, so two bitmaps differ in no more bits than the sets do in shingles.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outline {
    shingles: u32,
    /// Two to four bits a shingle. A power of two, so that a longer bitmap folds onto a shorter.
    parity: Vec<[u8; 8]>,
}

impl Outline {
    pub fn of(distinct: &[u64]) -> Self {
        let bits = (2 * distinct.len()).next_power_of_two().max(128);
        let mut words = vec![0u64; bits / 64];
        for &shingle in distinct {
            let bit = (shingle >> 16) as usize & (bits - 1);
            words[bit / 64] ^= 1 << (bit % 64);
        }
        Self { shingles: distinct.len() as u32, parity: words.into_iter().map(u64::to_le_bytes).collect() }
    }

    /// The two sets' Jaccard similarity is at most this.
    pub fn ceiling(&self, other: &Self) -> f64 {
        let (short, long) = if self.shingles <= other.shingles { (self, other) } else { (other, self) };
        let words = short.parity.iter().map(|&word| u64::from_le_bytes(word));
        let distance: u32 = if short.parity.len() == long.parity.len() {
            words.zip(&long.parity).map(|(a, &b)| (a ^ u64::from_le_bytes(b)).count_ones()).sum()
        } else {
            let folded =
                |at| long.parity[at..].iter().step_by(short.parity.len()).map(|&word| u64::from_le_bytes(word));
            words.enumerate().map(|(at, word)| folded(at).fold(word, |a, b| a ^ b).count_ones()).sum()
        };
        let total = f64::from(short.shingles + long.shingles);
        let differing = f64::from(distance.max(long.shingles - short.shingles));
        (total - differing) / (total + differing)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.parity.as_slice())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sketch::ShingleSet;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn the_ceiling_is_never_below_the_truth(all in prop::collection::hash_set(1..u64::MAX, 120..700), left in 0..60usize, right in 0..60usize) {
            let all: Vec<u64> = all.into_iter().collect();
            let (a, b) = (&all[left..], &all[..all.len() - right]);
            prop_assert!(Outline::of(a).ceiling(&Outline::of(b)) >= ShingleSet::new(a.to_vec()).jaccard(b));
        }
    }

    #[test]
    fn half_similar_sets_are_ruled_out() {
        let mut random = fastrand::Rng::with_seed(1);
        let all: Vec<u64> = (0..1200).map(|_| random.u64(..)).collect();
        assert!(Outline::of(&all[..900]).ceiling(&Outline::of(&all[300..])) < 0.7);
    }
}

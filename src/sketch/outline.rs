//! A lossless bound on Jaccard similarity, to reject candidates without loading their text.

/// A set's size and parity bitmap, in which each shingle flips one bit.
///
/// Shared shingles cancel, so two bitmaps differ in no more bits than the sets do in shingles.
#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    shingles: u32,
    /// Two to eight bits a shingle. A power of two, so that a longer bitmap folds onto a shorter.
    parity: Box<[u64]>,
}

impl Outline {
    pub fn of(distinct: &[u64]) -> Self {
        // A small set gets twice the bits: they cost next to nothing, and chance would blur its bound most.
        let bits = (4 * distinct.len()).min(2048).max(2 * distinct.len()).next_power_of_two().max(128);
        let mut words = vec![0u64; bits / 64];
        for &shingle in distinct {
            let bit = (shingle >> 16) as usize & (bits - 1);
            words[bit / 64] ^= 1 << (bit % 64);
        }
        Self { shingles: distinct.len() as u32, parity: words.into() }
    }

    /// The two sets' Jaccard similarity is at most this.
    pub fn ceiling(&self, other: &Self) -> f64 {
        let (short, long) = if self.shingles <= other.shingles { (self, other) } else { (other, self) };
        let (short_words, long_words) = (&short.parity, &long.parity);
        let distance: u32 = if short_words.len() == long_words.len() {
            short_words.iter().zip(long_words).map(|(a, b)| (a ^ b).count_ones()).sum()
        } else {
            let folded = |(at, &word)| long_words[at..].iter().step_by(short_words.len()).fold(word, |a: u64, b| a ^ b);
            short_words.iter().enumerate().map(folded).map(u64::count_ones).sum()
        };
        let total = f64::from(short.shingles + long.shingles);
        let differing = f64::from(distance.max(long.shingles - short.shingles));
        (total - differing) / (total + differing)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.parity)
    }

    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.shingles.to_le_bytes());
        bytes.extend(self.parity.iter().flat_map(|word| word.to_le_bytes()));
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (&shingles, words) =
            bytes.split_first_chunk().filter(|(_, words)| words.len() >= 16 && words.len().is_power_of_two())?;
        Some(Self {
            shingles: u32::from_le_bytes(shingles),
            parity: words.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect(),
        })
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
            prop_assert!(Outline::of(a).ceiling(&Outline::of(b)) >= ShingleSet::new(a).jaccard(b));
        }
    }

    #[test]
    fn half_similar_sets_are_ruled_out() {
        let mut random = fastrand::Rng::with_seed(1);
        let all: Vec<u64> = (0..1200).map(|_| random.u64(..)).collect();
        assert!(Outline::of(&all[..900]).ceiling(&Outline::of(&all[300..])) < 0.7);
    }
}

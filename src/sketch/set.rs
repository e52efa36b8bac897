//! Exact set operations on shingles.

/// An open-addressing set of shingle hashes, which are already well mixed and never zero.
pub struct ShingleSet {
    slots: Vec<u64>,
    shift: u32,
    len: usize,
}

impl ShingleSet {
    pub fn new(mut shingles: Vec<u64>) -> Self {
        Self::deduplicate(&mut shingles)
    }

    /// Removes the repeats from `shingles`, and returns their set.
    pub fn deduplicate(shingles: &mut Vec<u64>) -> Self {
        // A sparse table avoids mispredicted probes, but only pays while it stays in the cache.
        let room = if shingles.len() < 1 << 14 { 4 * shingles.len() } else { shingles.len() * 3 / 2 };
        let size = room.next_power_of_two().max(16);
        let mut set = Self { slots: vec![0; size], shift: 64 - size.trailing_zeros(), len: 0 };
        let mut len = 0;
        for index in 0..shingles.len() {
            let shingle = shingles[index];
            let slot = set.slot(shingle);
            shingles[len] = shingle;
            len += usize::from(std::mem::replace(&mut set.slots[slot], shingle) == 0);
        }
        shingles.truncate(len);
        set.len = len;
        set
    }

    /// Where `shingle` is, or would go.
    #[inline(always)]
    fn slot(&self, shingle: u64) -> usize {
        let mut slot = (shingle >> self.shift) as usize;
        // One test for "neither empty nor equal" leaves a single, well predicted branch.
        while self.slots[slot].min(self.slots[slot] ^ shingle) != 0 {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        slot
    }

    fn contains(&self, shingle: u64) -> bool {
        self.slots[self.slot(shingle)] != 0
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.slots.as_slice())
    }

    /// Exact Jaccard similarity with another document's distinct shingles.
    pub fn jaccard(&self, distinct: &[u64]) -> f64 {
        let shared = distinct.iter().filter(|&&shingle| self.contains(shingle)).count();
        shared as f64 / (self.len + distinct.len() - shared).max(1) as f64
    }

    /// The longest run of `ordered` that this set lacks. Runs at either end count only if `with_ends`.
    pub fn longest_gap(&self, ordered: &[u64], with_ends: bool) -> usize {
        let mut gaps = ordered.split(|&shingle| self.contains(shingle));
        if !with_ends {
            gaps.next();
            gaps.next_back();
        }
        gaps.map(<[u64]>::len).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn jaccard_equals_that_of_plain_sets(a in prop::collection::vec(1..200u64, 1..300), b in prop::collection::btree_set(1..200u64, 0..150)) {
            let spread = |value: &u64| value.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let plain: BTreeSet<u64> = a.iter().copied().collect();
            let expected = plain.intersection(&b).count() as f64 / plain.union(&b).count() as f64;
            let set = ShingleSet::new(a.iter().map(spread).collect());
            prop_assert_eq!(set.jaccard(&b.iter().map(spread).collect::<Vec<_>>()), expected);
        }
    }

    #[test]
    fn gaps_at_the_ends_count_only_when_asked() {
        let set = ShingleSet::new(vec![1, 2]);
        let ordered = [7, 7, 7, 1, 8, 8, 2, 9, 9, 9, 9];
        assert_eq!((set.longest_gap(&ordered, false), set.longest_gap(&ordered, true)), (2, 4));
    }
}

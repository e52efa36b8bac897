//! Exact set operations on shingles.

use crate::buffer::Buffer;

/// An open-addressing set of shingle hashes, which are already well mixed and never zero.
pub struct ShingleSet {
    slots: Vec<u64>,
    shift: u32,
    len: usize,
}

/// The shingles without their repeats.
pub fn distinct(shingles: &[u64]) -> Vec<u64> {
    let mut distinct = Vec::with_capacity(shingles.len());
    if shingles.len() >= usize::from(u16::MAX) {
        let mut set = ShingleSet::with_room(shingles.len());
        distinct.extend(shingles.iter().filter(|&&shingle| set.insert(shingle)));
        return distinct;
    }
    // Places in `shingles` take a quarter of the room, so the table can be so sparse that probes seldom collide.
    let size = (8 * shingles.len()).next_power_of_two().max(16);
    let (mut places, shift) = (Buffer::<u16>::zeroed(size), 64 - size.trailing_zeros());
    let places = &mut places[..size];
    'next: for (&shingle, own_place) in shingles.iter().zip(1..) {
        let mut slot = (shingle >> shift) as usize;
        while let Some(place) = places[slot].checked_sub(1) {
            if shingles[usize::from(place)] == shingle {
                continue 'next;
            }
            slot = (slot + 1) & (size - 1);
        }
        places[slot] = own_place;
        distinct.push(shingle);
    }
    distinct
}

impl ShingleSet {
    pub fn new(shingles: &[u64]) -> Self {
        let mut set = Self::with_room(shingles.len());
        shingles.iter().for_each(|&shingle| _ = set.insert(shingle));
        set
    }

    fn with_room(shingles: usize) -> Self {
        // A sparse table avoids mispredicted probes, but only pays while it stays in the cache.
        let room = if shingles < 1 << 14 { 4 * shingles } else { shingles * 3 / 2 };
        let size = room.next_power_of_two().max(16);
        Self { slots: vec![0; size], shift: 64 - size.trailing_zeros(), len: 0 }
    }

    /// Whether it is new.
    #[inline(always)]
    fn insert(&mut self, shingle: u64) -> bool {
        let slot = self.slot(shingle);
        let is_new = std::mem::replace(&mut self.slots[slot], shingle) == 0;
        self.len += usize::from(is_new);
        is_new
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

    /// Whether `ordered`, another document's shingles in order, has such a passage that this set lacks.
    pub fn lacks(&self, passage: Passage, ordered: &[u64]) -> bool {
        // Where the stretch under way began, where its last missing shingle ended, and the matches since.
        let (mut start, mut end, mut matched) = (0, 0, 0);
        for (at, &shingle) in ordered.iter().enumerate() {
            (end, matched) = if self.contains(shingle) { (end, matched + 1) } else { (at + 1, 0) };
            if matched >= passage.anchor {
                if end >= start + passage.length && (start > 0 || passage.with_ends) {
                    return true;
                }
                start = at + 1;
            }
        }
        passage.with_ends && end >= start + passage.length
    }
}

/// A stretch of one document that another has nothing of but chance matches. All is counted in shingles.
#[derive(Clone, Copy)]
pub struct Passage {
    pub length: usize,
    /// This many matches in a row are no chance, and end the stretch.
    pub anchor: usize,
    /// Whether a stretch at the very start or end counts.
    pub with_ends: bool,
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
            let set = ShingleSet::new(&a.iter().map(spread).collect::<Vec<_>>());
            prop_assert_eq!(set.jaccard(&b.iter().map(spread).collect::<Vec<_>>()), expected);
        }
    }

    #[test]
    fn a_passage_survives_chance_matches_and_counts_at_the_ends_only_when_asked() {
        let (set, ordered) = (ShingleSet::new(&[1]), [7, 7, 7, 7, 1, 1, 8, 8, 1, 8, 8, 1, 1, 9, 9, 9, 9, 9, 9]);
        let longest = |anchor, with_ends| {
            (1..20).filter(|&length| set.lacks(Passage { length, anchor, with_ends }, &ordered)).max()
        };
        assert_eq!([longest(1, false), longest(2, false), longest(2, true)], [Some(2), Some(5), Some(6)]);
    }
}

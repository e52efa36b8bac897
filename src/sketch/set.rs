//! Exact set operations on shingles.

use super::Outline;
use crate::buffer::Buffer;

/// A document's shingles in order, with an open-addressing table of where each first stands.
pub struct ShingleSet {
    shingles: Vec<u64>,
    places: Vec<u32>,
    len: usize,
}

/// A place among some shingles, counted from 1 so that a table of zeros is empty.
trait Place: Copy + Into<u32> + TryFrom<usize> {}
impl Place for u16 {}
impl Place for u32 {}

/// The index of `shingle` in `shingles`, or else the slot for it. Shingles are hashes, and so mixed already.
#[inline(always)]
fn search(shingles: &[u64], places: &[impl Place], shingle: u64) -> Result<usize, usize> {
    let mut slot = (shingle >> 32) as usize & (places.len() - 1);
    while let Some(index) = (places[slot].into() as usize).checked_sub(1) {
        if shingles[index] == shingle {
            return Ok(index);
        }
        slot = (slot + 1) & (places.len() - 1);
    }
    Err(slot)
}

/// Fills an empty table, and hands each shingle to `first_seen` once.
#[inline(always)]
fn fill<P: Place>(shingles: &[u64], places: &mut [P], mut first_seen: impl FnMut(u64)) {
    for (&shingle, place) in shingles.iter().zip(1..) {
        if let Err(slot) = search(shingles, places, shingle) {
            places[slot] = P::try_from(place).ok().expect("the places are wide enough");
            first_seen(shingle);
        }
    }
}

/// A sparse table avoids mispredicted probes, but only pays while it stays in the cache.
fn slots_for(shingles: usize, sparseness: usize) -> usize {
    (shingles * if shingles < 1 << 16 { sparseness } else { 2 }).next_power_of_two()
}

/// The shingles without their repeats, in order.
pub fn distinct(shingles: &[u64]) -> Vec<u64> {
    let (mut distinct, slots) = (Vec::with_capacity(shingles.len()), slots_for(shingles.len(), 8));
    if shingles.len() < 1 << 16 {
        fill(shingles, &mut Buffer::<u16>::zeroed(slots), |shingle| distinct.push(shingle));
    } else {
        fill(shingles, &mut vec![0u32; slots], |shingle| distinct.push(shingle));
    }
    distinct
}

impl ShingleSet {
    pub fn new(shingles: &[u64]) -> Self {
        let (mut places, mut len) = (vec![0; slots_for(shingles.len(), 3)], 0);
        fill(shingles, &mut places, |_| len += 1);
        Self { shingles: shingles.into(), places, len }
    }

    /// Whether it has each of these. Near duplicates share long runs, so the table is asked only where one breaks.
    fn has_each(&self, others: &[u64]) -> impl Iterator<Item = bool> {
        let mut next = 0;
        others.iter().map(move |&shingle| {
            let follows = self.shingles.get(next) == Some(&shingle);
            let found = if follows { Ok(next) } else { search(&self.shingles, &self.places, shingle) };
            found.map(|index| next = index + 1).is_ok()
        })
    }

    pub fn outline(&self) -> Outline {
        Outline::of(&distinct(&self.shingles))
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.shingles) + size_of_val(&*self.places)
    }

    /// Exact Jaccard similarity with another document's distinct shingles.
    pub fn jaccard(&self, distinct: &[u64]) -> f64 {
        self.jaccard_of(self.has_each(distinct).filter(|&has| has).count(), distinct.len())
    }

    /// The same, where it is known how many of the other's shingles it has.
    pub fn jaccard_of(&self, shared: usize, others: usize) -> f64 {
        shared as f64 / (self.len + others - shared).max(1) as f64
    }

    /// For each of another document's shingles, whether this set lacks it.
    pub fn lacks_each(&self, others: &[u64]) -> Vec<bool> {
        self.has_each(others).map(|has| !has).collect()
    }

    pub fn has(&self, shingle: u64) -> bool {
        search(&self.shingles, &self.places, shingle).is_ok()
    }

    /// The first and the last `count` of its shingles, not counting repeats.
    pub fn ends(&self, count: usize) -> [Vec<u64>; 2] {
        let is_first = |&(place, &shingle): &(usize, &u64)| search(&self.shingles, &self.places, shingle) == Ok(place);
        let distinct = self.shingles.iter().enumerate().filter(is_first).map(|(_, &shingle)| shingle);
        [distinct.clone().take(count).collect(), distinct.rev().take(count).collect()]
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
            let set = ShingleSet::new(&a.iter().map(spread).collect::<Vec<_>>());
            prop_assert_eq!(set.jaccard(&b.iter().map(spread).collect::<Vec<_>>()), expected);
        }
    }
}

//! The rows of one family that a view has written or deleted, in order of key.

use std::collections::BTreeMap;
use std::ops::Range;

use super::key::KeyBytes;

/// The values lie end to end, so that a row costs no allocation.
#[derive(Default)]
pub struct Changes {
    rows: BTreeMap<Sorted, Option<Range<usize>>>,
    values: Vec<u8>,
}

/// A key and its value, which is nothing if it is deleted.
type Change<'a> = (&'a [u8], Option<&'a [u8]>);

/// A key behind its first eight bytes as a number, which settles nearly every comparison.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Sorted(u64, KeyBytes);

impl Sorted {
    fn new(key: &[u8]) -> Self {
        Self(u64::from_be_bytes(std::array::from_fn(|at| key.get(at).copied().unwrap_or(0))), KeyBytes::from_slice(key))
    }
}

impl Changes {
    pub fn put(&mut self, key: &[u8], append_value: impl FnOnce(&mut Vec<u8>)) {
        let start = self.values.len();
        append_value(&mut self.values);
        self.rows.insert(Sorted::new(key), Some(start..self.values.len()));
    }

    pub fn delete(&mut self, key: &[u8]) {
        self.rows.insert(Sorted::new(key), None);
    }

    pub fn get(&self, key: &[u8]) -> Option<Change<'_>> {
        self.rows.get_key_value(&Sorted::new(key)).map(|row| self.change(row))
    }

    pub fn between<'a>(&'a self, start: &[u8], end: &[u8]) -> impl Iterator<Item = Change<'a>> + use<'a> {
        self.rows.range(Sorted::new(start)..Sorted::new(end)).map(|row| self.change(row))
    }

    pub fn iter(&self) -> impl Iterator<Item = Change<'_>> {
        self.rows.iter().map(|row| self.change(row))
    }

    fn change<'a>(&'a self, (key, place): (&'a Sorted, &Option<Range<usize>>)) -> Change<'a> {
        (&key.1, place.clone().map(|place| &self.values[place]))
    }

    /// About what they take in a write batch.
    pub fn bytes(&self) -> usize {
        self.values.len() + 32 * self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn clear(&mut self) {
        self.rows.clear();
        self.values.clear();
    }
}

//! A chunk's rows with their SHA-256, most of which is worked out for free.
//!
//! Each step of a SHA-256 waits for the one before it, so a core does two in little more time than one.
//! While a record's normalised text is hashed, the bytes of the records after it are hashed alongside.

use std::collections::VecDeque;

use sha2::{Digest, Sha256};

use crate::input::Chunk;

const BLOCK: usize = 64;

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub number: u64,
    pub line: &'a [u8],
    pub digest: [u8; 32],
}

pub struct DigestedRows<'a> {
    /// The rows that are still to be yielded. Those before `finished` have their digest.
    rows: VecDeque<Row<'a>>,
    finished: usize,
    /// The hash of the next row, and how many of its bytes are in it.
    begun: (Sha256, usize),
}

impl<'a> DigestedRows<'a> {
    pub fn of(chunk: &'a Chunk) -> Self {
        let rows = chunk.rows().map(|(number, line)| Row { number, line, digest: [0; 32] }).collect();
        Self { rows, finished: 0, begun: Default::default() }
    }

    /// The SHA-256 of `bytes`.
    pub fn hash_alongside(&mut self, mut bytes: &[u8]) -> [u8; 32] {
        let mut hash = Sha256::new();
        while let Some(row) = self.rows.get(self.finished).filter(|_| bytes.len() >= BLOCK) {
            let (ahead, taken) = &mut self.begun;
            for (own, other) in bytes.as_chunks::<BLOCK>().0.iter().zip(row.line[*taken..].as_chunks::<BLOCK>().0) {
                hash.update(own);
                ahead.update(other);
                (bytes, *taken) = (&bytes[BLOCK..], *taken + BLOCK);
            }
            if row.line.len() - *taken < BLOCK {
                self.finish_row();
            }
        }
        hash.chain_update(bytes).finalize().into()
    }

    fn finish_row(&mut self) {
        let (row, (hash, taken)) = (&mut self.rows[self.finished], std::mem::take(&mut self.begun));
        row.digest = hash.chain_update(&row.line[taken..]).finalize().into();
        self.finished += 1;
    }
}

impl<'a> Iterator for DigestedRows<'a> {
    type Item = Row<'a>;

    fn next(&mut self) -> Option<Row<'a>> {
        if self.finished == 0 && !self.rows.is_empty() {
            self.finish_row();
        }
        self.rows.pop_front().inspect(|_| self.finished -= 1)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.rows.iter().size_hint()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn every_digest_equals_the_plain_one(pairs in prop::collection::vec(("[a-z]{1,300}", "[a-z]{0,400}"), 0..12)) {
            let chunk = Chunk::new("in", 1, pairs.iter().map(|(line, _)| format!("{line}\n")).collect::<String>());
            let mut rows = DigestedRows::of(&chunk);
            for (line, text) in &pairs {
                prop_assert_eq!(rows.next().unwrap().digest, Sha256::digest(line).0);
                prop_assert_eq!(rows.hash_alongside(text.as_bytes()), Sha256::digest(text).0);
            }
            prop_assert!(rows.next().is_none());
        }
    }
}

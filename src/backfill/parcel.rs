//! A record on its way from the task that read it to its part. To the scheduler it is only bytes.

use std::path::{Path, PathBuf};

use lz4_flex::block;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::record::MAX_RECORD_BYTES;

/// A record's place. Its own bytes follow in LZ4, so the engine gives it the id and key that it would have in its file.
#[derive(Serialize, Deserialize)]
pub struct Parcel<'a> {
    pub input: &'a str,
    pub row: u64,
    /// A bit for each `--group-by` field that it has a value for.
    pub groups: u64,
    /// The digest of its file's schema, which is in the work folder.
    pub schema: Option<u64>,
    length: usize,
}

/// Where a work folder keeps the schema with this digest.
pub fn schema_path(work: &Path, digest: u64) -> PathBuf {
    work.join(format!("schema-{digest:016x}"))
}

/// Shows that the parts got every record once and unchanged, however they were shuffled.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Checksum {
    pub records: u64,
    sum: u64,
}

impl<'a> Parcel<'a> {
    pub fn wrap(input: &str, row: u64, groups: u64, schema: Option<u64>, record: &[u8]) -> Vec<u8> {
        let head = postcard::to_stdvec(&Parcel { input, row, groups, schema, length: record.len() });
        [head.expect("a vector takes any write"), block::compress(record)].concat()
    }

    /// The parcel, and its record.
    pub fn open(bytes: &'a [u8]) -> Result<(Self, Vec<u8>)> {
        let head =
            postcard::take_from_bytes::<Self>(bytes).ok().filter(|(head, _)| head.length <= 2 * MAX_RECORD_BYTES);
        let opened =
            head.and_then(|(head, rest)| block::decompress(rest, head.length).ok().map(|record| (head, record)));
        opened.ok_or_else(|| Error::Invalid("a record was damaged on its way; run the job in a new work folder".into()))
    }
}

impl Checksum {
    pub fn add(&mut self, number: u64, parcel: &[u8]) {
        *self = self.and(Self { records: 1, sum: xxhash_rust::xxh3::xxh3_64_with_seed(parcel, number) });
    }

    pub fn and(self, other: Self) -> Self {
        Self { records: self.records + other.records, sum: self.sum.wrapping_add(other.sum) }
    }
}

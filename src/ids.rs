//! The numbers and digests that name things.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

macro_rules! number {
    ($($(#[$doc:meta])* $name:ident($int:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        pub struct $name(pub $int);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

number! {
    /// A document's number in order of arrival. It never leaves the store.
    DocId(u32);
    /// One policy's index over the documents.
    IndexId(u8);
    /// A file of records.
    SegmentId(u32);
    /// One version of an evaluation set.
    SetId(u32);
    /// A snapshot's number, which is never reused.
    SnapshotId(u32);
    /// How many times the registry of evaluation sets has changed.
    Fence(u64);
    /// A change's place in the one order of all changes.
    Commit(u64);
}

impl IndexId {
    /// The buckets that find documents by id belong to no policy, and go under this number.
    pub const OF_IDS: Self = Self(u8::MAX);
}

/// 64 bits of a hash, for what relates or keeps documents and never drops one. Postcard would spend ten bytes on a `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(unnameable_types, reason = "only the crate's own rows hold one")]
pub struct ShortHash(pub [u8; 8]);

impl ShortHash {
    pub fn of(bytes: &[u8]) -> Self {
        xxhash_rust::xxh3::xxh3_64(bytes).into()
    }
}

impl From<u64> for ShortHash {
    fn from(hash: u64) -> Self {
        Self(hash.to_le_bytes())
    }
}

impl From<ShortHash> for u64 {
    fn from(hash: ShortHash) -> Self {
        Self::from_le_bytes(hash.0)
    }
}

/// The SHA-256 that exact duplicates share: of a page's normalised text, or of an example's fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CanonicalHash(pub [u8; 32]);

/// The first half of the least canonical hash in a cluster, so it does not depend on arrival order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClusterId(pub [u8; 16]);

impl From<CanonicalHash> for ClusterId {
    fn from(hash: CanonicalHash) -> Self {
        Self(prefix(&hash.0))
    }
}

/// A digest of a document's source, id and bytes.
///
/// It starts with a digest of the id alone, so one lookup finds documents by key and by id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DocKey(pub [u8; 20]);

impl DocKey {
    pub fn new(source: &str, id: &str, raw_digest: &[u8; 32]) -> Self {
        let whole = Sha256::new_with_prefix(raw_digest)
            .chain_update((source.len() as u64).to_le_bytes())
            .chain_update(source)
            .chain_update(id)
            .finalize();
        let mut key = [0; 20];
        key[..8].copy_from_slice(&Self::prefix_for(id));
        key[8..].copy_from_slice(&whole[..12]);
        Self(key)
    }

    /// What the key of every document with this id starts with.
    pub fn prefix_for(id: &str) -> [u8; 8] {
        prefix(&Sha256::digest(id))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut key = [0; 20];
        hex::decode_to_slice(text, &mut key).ok().map(|()| Self(key))
    }
}

macro_rules! shown_in_hex {
    ($($name:ident),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let digits = &mut [0; 64][..2 * self.0.len()];
                hex::encode_to_slice(self.0, digits).map_err(|_| fmt::Error)?;
                f.write_str(str::from_utf8(digits).map_err(|_| fmt::Error)?)
            }
        }
    )*};
}

shown_in_hex!(CanonicalHash, ClusterId, DocKey);

/// The first bytes of a digest.
pub fn prefix<const N: usize>(digest: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| digest[index])
}

/// A finished digest as people see it: `sha256:` and 64 hex digits.
pub fn labelled(digest: Sha256) -> String {
    format!("sha256:{}", hex::encode(digest.finalize()))
}

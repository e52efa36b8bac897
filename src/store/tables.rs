//! Every table: its column family, its tag where it shares one, its key and its value.
//!
//! Tables with a row for each document use postcard, which is compact. The rest use JSON, to which a field with a
//! default can be added without an upgrade.

use roaring::RoaringBitmap;

use super::key::Key;
use super::options::Family;
use super::rows::*;
use super::run::Entry;
use crate::ids::{ClusterId, Commit, DocId, DocKey, IndexId, SegmentId, SetId, SnapshotId};

use crate::sketch::Outline;

pub trait Table {
    const FAMILY: Family;
    const TAG: &[u8];
    type Key: Key;
    type Value;
    /// Appends the value to `bytes`.
    fn encode(value: &Self::Value, bytes: &mut Vec<u8>);
    fn decode(bytes: &[u8]) -> Option<Self::Value>;

    fn encoded(value: &Self::Value) -> Vec<u8> {
        let mut bytes = Vec::new();
        Self::encode(value, &mut bytes);
        bytes
    }
}

macro_rules! tables {
    ($($(#[$doc:meta])* $table:ident in $family:ident $tag:literal: $key:ty => $value:ty, $codec:ident;)*) => {$(
        $(#[$doc])*
        pub struct $table;

        impl Table for $table {
            const FAMILY: Family = Family::$family;
            const TAG: &[u8] = $tag;
            type Key = $key;
            type Value = $value;

            fn encode(value: &Self::Value, bytes: &mut Vec<u8>) {
                $codec::encode(value, bytes);
            }

            fn decode(bytes: &[u8]) -> Option<Self::Value> {
                $codec::decode(bytes)
            }
        }
    )*};
}

tables! {
    Documents in Documents b"": DocId => DocumentRow, versioned;
    /// The same rows, for those documents that an upgrade has not reached.
    Format3Documents in Documents b"": DocId => super::format3::DocumentRow, compact;
    /// The documents that were not the first with their id.
    Namesakes in Namesakes b"": DocKey => DocId, compact;

    Placements in Placements b"": (IndexId, DocId) => Placement, compact;
    /// Of the documents that have been candidates. The last part of the key is the profile's number.
    Outlines in Outlines b"": (IndexId, DocId, u8) => Outline, outline;
    /// Bucket entries that are not yet in a run.
    BucketLog in BucketLog b"l": Commit => Vec<Entry>, entries;
    /// The runs that count. Only `runs.rs` writes this.
    BucketRuns in BucketLog b"r": () => Vec<Run>, json;
    /// A document without relatives or taint has no row.
    Parents in Parents b"": (IndexId, DocId) => Node, compact;

    Fingerprints in Fingerprints b"m": (SetId, u32) => MemberPrint, compact;
    MemberExtras in Fingerprints b"x": (SetId, u32) => MemberExtra, compact;
    Likenesses in Fingerprints b"s": (SetId, u32) => Vec<Likeness>, compact;
    /// From a digest of `eval:NAME/MEMBER`, or of the member's question, to the member's number.
    MemberNames in Fingerprints b"n": ([u8; 16], SetId) => u32, compact;
    Overlaps in Overlaps b"o": (DocId, SetId) => Overlap, compact;
    /// Overlaps found after their document was stored, which a snapshot may have missed.
    LateOverlaps in Overlaps b"l": (Commit, DocId, SetId) => (), compact;
    /// From the key prefix that a `derivedFrom` entry points at, to the document that has the entry.
    Children in Lineage b"c": ([u8; 8], DocId) => (), compact;
    /// Documents whose provenance is unknown.
    Doubts in Lineage b"d": DocId => (), compact;

    Manifests in Snapshots b"m": SnapshotId => serde_json::Value, json;
    /// What a snapshot was frozen under.
    FrozenUnder in Snapshots b"i": SnapshotId => Identity, json;
    /// The documents that a shadow's snapshot keeps where the live policy does not, or the reverse.
    Changes in Snapshots b"c": SnapshotId => RoaringBitmap, bitmap;
    /// The last part of the key is a [`Part`].
    Parts in Snapshots b"p": (SnapshotId, u8) => RoaringBitmap, bitmap;
    Relatives in Snapshots b"r": (SnapshotId, DocId) => Relative, compact;
    /// The cluster id that a lone document has in the snapshots of format 3, where its canonical hash has changed since.
    FormerClusterIds in Snapshots b"f": DocId => ClusterId, compact;
    /// The SHA-256 of each finished export's `manifest.json`.
    Exports in Snapshots b"x": (SnapshotId, [u8; 32]) => (), compact;
    /// The documents that a series has ever put in each split.
    Ledgers in Snapshots b"l": (u8, String) => RoaringBitmap, bitmap;

    /// A digest of each `--group-by` value that a deleted document had, with the field's name.
    Bequests in Snapshots b"g": (DocId, [u8; 16], String) => (), compact;
    /// The schemas of the Parquet and Arrow files that documents came from, by digest, with the first such document.
    Schemas in Catalog b"y": [u8; 8] => (DocId, String), compact;
    /// The digest of the schema of this document and those after it.
    SchemaChanges in Catalog b"z": DocId => Option<u64>, compact;
    Identities in Catalog b"i": IndexId => Identity, json;
    Heads in Catalog b"h": () => Head, json;
    Segments in Catalog b"g": SegmentId => SegmentRow, json;
    Deleted in Catalog b"x": () => RoaringBitmap, bitmap;
    /// Each policy that has been on trial, by name, with its comparison.
    Trials in Catalog b"c": String => serde_json::Value, json;
    Pairs in Catalog b"q": [u8; 8] => PairRow, json;
    Sets in Catalog b"e": SetId => EvalSet, json;
    Approvals in Catalog b"a": (DocId, SetId) => Approval, json;
    Snapshots in Catalog b"s": String => SnapshotRow, json;
    /// The split options that a series was begun with.
    Series in Catalog b"r": String => serde_json::Value, json;
    Permits in Catalog b"p": String => Permit, json;
    /// The snapshots that each training run has been given permits for.
    Runs in Catalog b"u": String => Vec<String>, json;
    Models in Catalog b"m": String => ModelRow, json;
    Decisions in Catalog b"d": Commit => Decision, json;
    /// Keyed by the SHA-256 of the secret.
    Tokens in Catalog b"t": [u8; 32] => Token, json;
}

mod compact {
    pub fn encode(value: &impl serde::Serialize, bytes: &mut Vec<u8>) {
        postcard::to_io(value, bytes).expect("rows hold nothing that postcard refuses");
    }

    pub fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Option<T> {
        postcard::from_bytes(bytes).ok()
    }
}

/// Postcard behind a byte that says which format the row has. Postcard alone might misread another without a word.
mod versioned {
    const VERSION: u8 = 4;

    pub fn encode(value: &impl serde::Serialize, bytes: &mut Vec<u8>) {
        bytes.push(VERSION);
        super::compact::encode(value, bytes);
    }

    pub fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Option<T> {
        super::compact::decode(bytes.strip_prefix(&[VERSION])?)
    }
}

mod json {
    pub fn encode(value: &impl serde::Serialize, bytes: &mut Vec<u8>) {
        serde_json::to_writer(bytes, value).expect("rows hold nothing that JSON refuses");
    }

    pub fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Option<T> {
        serde_json::from_slice(bytes).ok()
    }
}

mod bitmap {
    pub fn encode(bitmap: &super::RoaringBitmap, bytes: &mut Vec<u8>) {
        bitmap.serialize_into(bytes).expect("a vector takes any write");
    }

    pub fn decode(bytes: &[u8]) -> Option<super::RoaringBitmap> {
        super::RoaringBitmap::deserialize_from(bytes).ok()
    }
}

/// A document's entries come together, so its number and their count stand once before their keys.
mod entries {
    use super::{DocId, Entry};

    pub fn encode(entries: &[Entry], bytes: &mut Vec<u8>) {
        bytes.reserve(9 * entries.len());
        for own in entries.chunk_by(|a, b| { a.1 } == { b.1 }).flat_map(|own| own.chunks(u8::MAX.into())) {
            bytes.extend({ own[0].1 }.0.to_le_bytes());
            bytes.push(own.len() as u8);
            own.iter().for_each(|entry| bytes.extend({ entry.0 }.to_le_bytes()));
        }
    }

    pub fn decode(mut bytes: &[u8]) -> Option<Vec<Entry>> {
        let mut entries = Vec::with_capacity(bytes.len() / 8);
        while !bytes.is_empty() {
            let [doc @ .., count] = *bytes.split_off(..5)?.first_chunk::<5>()?;
            let keys = bytes.split_off(..8 * usize::from(count))?.as_chunks().0;
            entries.extend(keys.iter().map(|&key| Entry(u64::from_le_bytes(key), DocId(u32::from_le_bytes(doc)))));
        }
        Some(entries)
    }
}

mod outline {
    pub fn encode(outline: &super::Outline, bytes: &mut Vec<u8>) {
        outline.append_to(bytes);
    }

    pub fn decode(bytes: &[u8]) -> Option<super::Outline> {
        super::Outline::from_bytes(bytes)
    }
}

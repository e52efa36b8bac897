//! Rows about documents and their place in an index.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::ids::{CanonicalHash, ClusterId, DocId, SetId};
use crate::profile::Profile;
use crate::record::Document;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DocumentRow {
    pub document: Document,
    /// The document under whose number the text is stored.
    pub text: DocId,
}

/// A codec byte, which is 1 for LZ4, then the text's length and one LZ4 block.
#[derive(Clone, Default)]
pub struct PackedText(pub(in crate::store) Vec<u8>);

impl PackedText {
    const LZ4: u8 = 1;

    pub fn new(text: &str) -> Self {
        const FITS: &str = "a record is far below LZ4's limit of 2 GB";
        let mut bytes = vec![Self::LZ4; 5 + lz4::block::compress_bound(text.len()).expect(FITS)];
        let length = lz4::block::compress_to_buffer(
            text.as_bytes(),
            Some(lz4::block::CompressionMode::FAST(4)),
            true,
            &mut bytes[1..],
        )
        .expect(FITS);
        Self(bytes[..=length].to_vec())
    }

    pub fn unpack(&self) -> Result<String> {
        let block = self.0.strip_prefix(&[Self::LZ4]).and_then(|block| lz4::block::decompress(block, None).ok());
        let text = block.and_then(|bytes| Some(simdutf8::basic::from_utf8(&bytes).ok()?.to_owned()));
        text.ok_or_else(|| Error::Corrupt("a text cannot be decompressed".into()))
    }
}

/// The documents with one canonical hash.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub first: DocId,
    /// Hashes of the first few spellings of the text, and where each is stored.
    pub spellings: Vec<([u8; 16], DocId)>,
    /// Digests of the shingles that are in buckets already, under profiles other than `text`.
    pub sketches: Vec<u64>,
}

/// What an index knows about one document.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Placement {
    pub canonical: CanonicalHash,
    /// The first document with this canonical hash. An empty text has none.
    pub group: Option<DocId>,
    pub tokens: u32,
    /// ISO 15924.
    pub script: [u8; 4],
    /// The near pairs by which it joined clusters when it arrived.
    pub edges: Vec<Edge>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Edge {
    pub to: DocId,
    pub profile: Profile,
    pub jaccard: f64,
}

/// A document in union-find. `size`, `id` and `taints` are current only at a root.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub parent: DocId,
    /// A cluster's documents form a ring, so that they can be listed.
    pub next: DocId,
    pub size: u32,
    pub id: ClusterId,
    pub taints: Vec<Taint>,
}

/// A cluster holds a whole member of this set.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Taint {
    pub set: SetId,
    pub member: u32,
    /// The document that is the member.
    pub via: DocId,
}

//! Rows about documents and their place in an index.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::{CanonicalHash, ClusterId, Commit, DocId, Fence, IndexId, SegmentId, SetId, ShortHash};
use crate::record::{Document, FieldDigests};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DocumentRow {
    pub document: Document,
    /// The document that holds its text: itself, or an earlier one with the very same text.
    pub holder: DocId,
    pub text_bytes: u32,
    /// Only a holder has one. It outlives a deleted holder for as long as a copy needs it.
    pub text: Option<Place>,
    /// Only a deleted document has none.
    pub envelope: Option<Place>,
    pub tombstone: Option<Tombstone>,
}

/// The part of a row that leads to its record, which is small enough to be sorted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Whereabouts {
    pub text: Option<Place>,
    pub envelope: Option<Place>,
}

/// Where some packed bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub segment: SegmentId,
    pub offset: u32,
    pub length: u32,
}

/// A segment that takes no more records.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SegmentRow {
    pub docs: std::ops::Range<DocId>,
    pub bytes: u32,
    /// It holds bytes of deleted documents, and is to be written again without them.
    pub has_garbage: bool,
}

/// A sorted file of one index's bucket entries.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub number: u64,
    pub index: IndexId,
    pub entries: u64,
    pub pages: u64,
}

/// What a delete leaves, so that a later copy still lands in the same split and inherits the same taint.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tombstone {
    pub commit: Commit,
    /// Sets added after this fence never saw it.
    pub scanned_fence: Fence,
    pub content: Content,
}

/// A text, as far as an index describes it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Content {
    pub canonical: CanonicalHash,
    pub is_empty: bool,
    pub tokens: u32,
    /// ISO 15924.
    pub script: [u8; 4],
    /// What is compared but is not in the shingles: a system turn, or a short page's title. Near duplicates agree in it.
    pub setting: Option<ShortHash>,
    /// An example's prompt, without its system turn.
    pub prompt: Option<ShortHash>,
    pub url: Option<ShortHash>,
    /// A source file's words, in any order and case.
    pub words: Option<ShortHash>,
}

impl Content {
    /// That of a page of which nothing else is known.
    pub fn of_page(canonical: CanonicalHash, is_empty: bool, tokens: u32, script: [u8; 4]) -> Self {
        Self { canonical, is_empty, tokens, script, setting: None, prompt: None, url: None, words: None }
    }
}

/// The documents with one canonical hash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub first: DocId,
    /// The first that is not deleted. It stands for the group in buckets and verdicts.
    pub living: Option<DocId>,
    /// Hashes of the first few spellings of the text, and the holder of each.
    pub spellings: Vec<([u8; 16], DocId)>,
    /// Digests of the first few sets of shingles that are in buckets already, under measures other than `text`.
    pub sketches: Vec<u64>,
}

impl Group {
    /// A group that no document stands for yet.
    pub fn vacant(first: DocId) -> Self {
        Self { first, living: None, spellings: Vec::new(), sketches: Vec::new() }
    }
}

/// What an index knows about one document.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Placement {
    pub content: Content,
    /// The first document with this canonical hash. An empty text has none.
    pub group: Option<DocId>,
    /// The group itself, if this is its first document.
    pub leads: Option<Group>,
    /// The relatives by which it joined clusters when it arrived.
    pub edges: Vec<Edge>,
    pub standing: Standing,
    /// Only an example has them.
    pub fields: Option<FieldDigests>,
}

/// What a document was to those before it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Standing {
    Alone,
    Empty,
    Exact(DocId),
    /// Redundant to this document, with this Jaccard similarity.
    Near(DocId, f64),
    /// Not redundant, and with this closest relative.
    Related(Edge),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Edge {
    pub to: DocId,
    pub relation: Relation,
    /// Only if they were compared by it.
    pub jaccard: Option<f64>,
}

/// Why two documents that are both kept share a cluster, and so a split. The later ones say more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Relation {
    /// They have the same URL.
    Url,
    /// They have the same prompt.
    Prompt,
    /// Their Jaccard similarity is at or above the threshold.
    Similar,
    /// They have the very same prompt, and each another reply or label.
    Conflict,
}

/// A document in union-find. `size`, `living`, `id` and `taints` are current only at a root.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub parent: DocId,
    /// A cluster's documents form a ring, so that they can be listed.
    pub next: DocId,
    pub size: u32,
    /// Its size without the deleted documents.
    pub living: u32,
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

//! The values of the tables. Changing one that postcard encodes changes the store's format.

mod documents;
mod evals;
mod gate;
mod snapshots;

use serde::{Deserialize, Serialize};

pub use documents::*;
pub use evals::*;
pub use gate::*;
pub use snapshots::*;

use crate::ids::{Commit, DocId, Fence, IndexId, SnapshotId};
use crate::policy::Policy;

/// What an index was built with. It is refused by code that would fingerprint differently.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub policy: Policy,
    /// The digest of the profiles and the sketches.
    pub sketcher: String,
}

/// The store's state in one row, which every commit rewrites.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    pub commit: Commit,
    /// The live index.
    pub index: IndexId,
    /// How many documents there are, and so the next one's number.
    pub documents: u32,
    pub clusters: u64,
    /// Verified near pairs that joined two clusters.
    pub near_edges: u64,
    /// Buckets that reached their cap.
    pub full_buckets: u64,
    /// Whether any document has a `derivedFrom`, or is `synthetic`.
    pub has_lineage: bool,
    pub fence: Fence,
    /// Every stored document has been scanned against the sets up to this fence.
    pub scanned_fence: Fence,
    /// The documents that remain to be scanned against newer sets.
    pub scan: Option<std::ops::Range<DocId>>,
    pub next_snapshot: SnapshotId,
    /// The active snapshot, after the latest of those that were active before it.
    pub activations: Vec<String>,
}

impl Head {
    /// Once no document is left to scan, all are scanned up to the fence.
    pub fn note_if_scanned(&mut self) {
        if self.scan.as_ref().is_none_or(std::ops::Range::is_empty) {
            (self.scan, self.scanned_fence) = (None, self.fence);
        }
    }
}

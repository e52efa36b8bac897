//! The values of the tables. Changing one that postcard encodes changes the store's format.

mod documents;
mod evals;
mod gate;
mod reviews;
mod snapshots;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use documents::*;
pub use evals::*;
pub use gate::*;
pub use reviews::*;
pub use snapshots::*;

use crate::error::{Error, Result};
use crate::ids::{Commit, DocId, Fence, IndexId, SegmentId, SnapshotId};
use crate::policy::{Policy, Sketcher};
use crate::text;

/// What an index was built with. It is refused by code that would fingerprint differently.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub policy: Policy,
    /// The digest of the profiles and the sketches.
    pub sketcher: String,
}

impl Identity {
    pub fn of(sketcher: &Sketcher) -> Self {
        Self { policy: sketcher.policy.clone(), sketcher: sketcher.digest() }
    }

    /// Its policy, made ready, unless this dedupd would fingerprint differently.
    pub fn require_current(&self, what: &str, advice: &'static str) -> Result<Sketcher> {
        let sketcher = Sketcher::new(&self.policy)?;
        let stored = [self.policy.normalizer.clone().unwrap_or_default(), self.sketcher.clone()];
        match stored.into_iter().zip([text::digest(), sketcher.digest()]).find(|(stored, running)| stored != running) {
            Some((stored, running)) => Err(Error::NormaliserChanged { what: what.into(), stored, running, advice }),
            None => Ok(sketcher),
        }
    }
}

/// One index's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IndexHead {
    /// Used again once the index is freed.
    pub id: IndexId,
    /// The commit that began it, which no other index shares.
    pub born: Commit,
    /// It holds the documents below this number.
    pub documents: u32,
    pub clusters: u64,
    /// Verified near pairs that joined two clusters.
    pub near_edges: u64,
    /// Buckets that reached their cap.
    pub full_buckets: u64,
}

/// The segment that new records are appended to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tail {
    pub segment: SegmentId,
    pub first: DocId,
    pub bytes: u32,
}

/// The steps of an upgrade, in order. Each commits its progress, so the next start goes on with it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum UpgradeStep {
    /// The documents below this number are still in the old format.
    Records(DocId),
    EmptyIndexes,
    Index,
}

/// What a store held when it was upgraded from format 3: the documents and the snapshots below these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FromFormat3 {
    pub documents: DocId,
    pub snapshots: SnapshotId,
}

/// The store's state in one row, which every commit rewrites.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    /// The format of the rows. Format 3 did not say, so it has 0 here.
    #[serde(default)]
    pub format: u32,
    /// What is left to do of an upgrade that has begun.
    #[serde(default)]
    pub upgrade: Option<UpgradeStep>,
    #[serde(default)]
    pub from_format_3: Option<FromFormat3>,
    pub commit: Commit,
    /// Random, and the same in every backup and restored copy.
    pub origin: String,
    /// How many documents were ever stored, and so the next one's number.
    pub documents: u32,
    pub deleted: u32,
    pub tail: Tail,
    pub last_segment: SegmentId,
    /// The live index.
    pub index: IndexHead,
    /// The indexes of policies on trial, by the policy's name.
    pub shadows: BTreeMap<String, IndexHead>,
    /// The derived tables are being rebuilt, and must not be read.
    pub is_under_repair: bool,
    /// The commit of the latest restore. Permits from before it are void.
    pub restored: Commit,
    /// Whether any document has a `derivedFrom`, or is `synthetic`.
    pub has_lineage: bool,
    /// The digest of the last document's schema.
    #[serde(default)]
    pub last_schema: Option<u64>,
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
    /// A store without a commit is new.
    pub fn needs_upgrade(&self) -> bool {
        self.upgrade.is_some() || self.format < super::FORMAT_VERSION && self.commit > Commit(0)
    }

    /// Once no document is left to scan, all are scanned up to the fence.
    pub fn note_if_scanned(&mut self) {
        if self.scan.as_ref().is_none_or(std::ops::Range::is_empty) {
            (self.scan, self.scanned_fence) = (None, self.fence);
        }
    }
}

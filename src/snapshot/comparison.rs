//! What the live policy and a shadow each make of the same candidates.

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::manifest::{Manifest, share};
use super::members::{Move, diff};
use super::membership::Membership;
use super::statistics::{Slice, breakdown};
use crate::error::Result;
use crate::ids::Commit;
use crate::store::View;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    /// The shadow's snapshot.
    pub snapshot: String,
    pub commit: Commit,
    pub live_policy: String,
    pub live_policy_digest: String,
    pub candidates: u64,
    /// Kept by the live policy and not by the shadow.
    pub newly_dropped: u64,
    pub newly_kept: u64,
    pub kept: Sides<u64>,
    pub kept_tokens: Sides<u64>,
    pub clusters: Sides<u64>,
    pub largest_unit: Sides<u64>,
    pub split_conflicts: Sides<u64>,
    /// From a fate under the live policy to one under the shadow.
    pub moves: Vec<Move>,
    pub by_language: Vec<Compared>,
    pub by_source: Vec<Compared>,
    /// In tokens.
    pub by_length: Vec<Compared>,
    pub by_profile: Vec<Compared>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Sides<T> {
    pub live: T,
    pub shadow: T,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Compared {
    pub value: String,
    pub documents: u64,
    /// The share that is kept.
    pub retention: Sides<f64>,
}

impl<T: Copy> Sides<T> {
    fn map<U>(self, of: impl Fn(T) -> U) -> Sides<U> {
        Sides { live: of(self.live), shadow: of(self.shadow) }
    }
}

/// The documents that one side keeps and the other does not.
pub fn changed(memberships: Sides<&Membership>) -> RoaringBitmap {
    memberships.live.kept() ^ memberships.shadow.kept()
}

pub fn compare(view: &View, manifests: Sides<&Manifest>, memberships: Sides<&Membership>) -> Result<Comparison> {
    let (kept, [live, shadow]) =
        (memberships.map(Membership::kept), breakdown(view, [memberships.live, memberships.shadow], |_, _, _| {})?);
    let paired = |live: Vec<Slice>, shadow: Vec<Slice>| {
        let row = |(live, shadow): (Slice, Slice)| Compared {
            retention: Sides { live: live.kept, shadow: shadow.kept }.map(|kept| share(kept, live.documents)),
            value: live.value,
            documents: live.documents,
        };
        live.into_iter().zip(shadow).map(row).collect()
    };
    // Both sides detect languages on the same sample.
    let languages = manifests.map(|manifest| &manifest.metrics.retention_by_language);
    let by_language = languages.live.iter().filter(|live| live.is_telling()).filter_map(|live| {
        let shadow = languages.shadow.iter().find(|row| (&row.language, row.basis) == (&live.language, live.basis))?;
        let retention = Sides { live: live.retention, shadow: shadow.retention };
        Some(Compared { value: live.language.clone(), documents: live.documents, retention })
    });
    Ok(Comparison {
        snapshot: manifests.shadow.name.clone(),
        commit: manifests.shadow.commit,
        live_policy: manifests.live.policy.clone(),
        live_policy_digest: manifests.live.policy_digest.clone(),
        candidates: manifests.shadow.counts.candidates,
        newly_dropped: kept.live.difference_len(&kept.shadow),
        newly_kept: kept.shadow.difference_len(&kept.live),
        kept: manifests.map(|manifest| manifest.counts.kept),
        kept_tokens: manifests.map(|manifest| manifest.counts.splits.values().map(|split| split.tokens).sum()),
        clusters: manifests.map(|manifest| manifest.metrics.clusters),
        largest_unit: manifests.map(|manifest| manifest.metrics.largest_unit),
        split_conflicts: manifests.map(|manifest| manifest.split_conflicts.len() as u64),
        moves: diff(view, memberships.live, memberships.shadow)?.moves,
        by_language: by_language.collect(),
        by_source: paired(live.by_source, shadow.by_source),
        by_length: paired(live.by_length, shadow.by_length),
        by_profile: paired(live.by_profile, shadow.by_profile),
    })
}

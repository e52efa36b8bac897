//! Rows about the pairs that were sampled for review, and their labels.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::DocId;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PairRow {
    pub policy: String,
    pub policy_digest: String,
    pub snapshot: String,
    pub kind: PairKind,
    pub stratum: ReviewStratum,
    /// The document that was judged, then the kept one that it was compared with.
    pub docs: [DocId; 2],
    pub jaccard: f64,
    /// How many of the snapshot's pairs it stands for.
    pub weight: f64,
    /// By `person:NAME` or `model:NAME`, so a second label from the same hand replaces the first.
    pub labels: BTreeMap<String, Label>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PairKind {
    /// The document was dropped as a duplicate of the other.
    Removal,
    /// Both were kept, although they are alike.
    NearMiss,
}

/// Kinds of text on which a threshold often goes wrong. A pair is in the first that fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReviewStratum {
    /// A shadow decides otherwise than the live policy.
    Changed,
    Short,
    MinorityLanguage,
    CodeLicense,
    Legal,
    General,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    /// Whether the policy's decision was right.
    pub agrees: bool,
    pub by: Labeller,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Labeller {
    /// These labels give the agreement rate and the estimates
    Person,
    /// These are kept, and counted apart
    Model,
}

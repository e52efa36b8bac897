//! Rows about evaluation sets and what overlaps them. None holds a member's text.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::{Commit, DocId, Fence};
use crate::profile::Profile;

/// One version of a protected benchmark.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EvalSet {
    pub name: String,
    pub version: u32,
    pub members: u32,
    /// Covers the members' ids and fingerprints.
    pub digest: String,
    /// The normaliser and tokeniser that made the fingerprints.
    pub normalizer: String,
    pub rule: Rule,
    pub access: SetAccess,
    pub usage_policy: String,
    /// When its members were written or published.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub source_time: Option<Timestamp>,
    /// When it was fixed as a holdout.
    #[schema(value_type = String, format = DateTime)]
    pub freeze_time: Timestamp,
    /// The fence that adding it began.
    pub fence_sequence: Fence,
    /// The fence that retiring it began.
    pub retired_at: Option<Fence>,
}

impl EvalSet {
    /// `NAME@VERSION`.
    pub fn label(&self) -> String {
        format!("{}@{}", self.name, self.version)
    }
}

/// How documents are matched against a set's members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    /// Most of a member, verbatim or edited, or a long run of it
    #[default]
    Overlap,
    /// Any shared run of 8 tokens
    #[serde(rename = "any-8")]
    #[value(name = "any-8")]
    Any8,
    /// Any shared run of 13 tokens
    #[serde(rename = "any-13")]
    #[value(name = "any-13")]
    Any13,
}

/// Who may learn which member a document matched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum SetAccess {
    /// Only admins
    #[default]
    Hidden,
    /// Every caller
    Public,
}

/// A hash of a run of tokens. Postcard would spend ten bytes on most `u64`s.
pub type Gram = [u8; 8];

/// What is kept of every member.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemberPrint {
    pub id: String,
    /// The canonical hashes, halved, and lengths in bytes of the texts that are exactly this member. Those
    /// without an answer come first.
    pub exact: Vec<([u8; 16], u32)>,
    pub parts: Vec<PartPrint>,
    pub probes: Vec<Probe>,
}

/// What a part is to its member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PartRole {
    /// Its choices, an answer, a question about its passage, or any other prose.
    Detail,
    /// A question or passage that is the member's alone.
    Main,
    /// A passage that several members ask about.
    SharedPassage,
}

/// One text of a member, in one reading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartPrint {
    pub role: PartRole,
    /// In order. Zero stands for a gram that is template or trivial.
    pub grams: Vec<Gram>,
}

/// Pieces that are the member when all appear verbatim and close together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    /// A gram of the first piece, by which the probe is looked up, and how many tokens precede it.
    pub anchor: Gram,
    pub offset: u32,
    /// Each piece's hash and length in tokens.
    pub pieces: Vec<(Gram, u32)>,
}

/// What only some members have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MemberExtra {
    pub short_probes: Vec<ShortProbe>,
    /// Registration looked for it, and did not find it in every rendering.
    pub failed_self_test: bool,
}

/// A probe that says so little that it counts only where it is set apart, as a line, a turn or a sentence is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShortProbe {
    pub probe: Probe,
    /// A hash of the signs that must stand among and after its tokens, if they matter.
    pub signs: Option<Gram>,
    pub kind: MatchKind,
}

/// A sample of a member's shingles under a profile that folds its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Likeness {
    pub profile: Profile,
    /// How many distinct shingles there are.
    pub shingles: u32,
    /// The top halves of the lowest of them, in order.
    pub sample: Vec<[u8; 4]>,
}

/// How a document is contaminated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum MatchKind {
    /// It is a member.
    Exact,
    /// It is an edited member and little else.
    Near,
    /// It contains a member, verbatim or edited.
    Overlap,
    /// It contains part of a member: a long run of its tokens, or a passage that it shares with others.
    Fragment,
    /// A document in its cluster is a member.
    Cluster,
    /// It is derived from a member or from a contaminated document.
    Lineage,
}

/// What one document has of one set. Overlaps are only ever added to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlap {
    /// Whether the document stands for a whole member, and so taints its cluster.
    pub whole: bool,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub member: u32,
    pub kind: MatchKind,
    /// The share of the member's part that was found.
    pub score: Option<f32>,
    /// Character offsets, when the match is in the text rather than another field.
    pub span: Option<[u32; 2]>,
    /// The document that passed the contamination on.
    pub via: Option<DocId>,
}

impl Finding {
    /// Whether a whole member, or a whole answer, is there word for word.
    pub fn is_verbatim(&self) -> bool {
        self.kind <= MatchKind::Overlap && self.score == Some(1.0)
    }
}

/// An admin's decision that one document may be trained on despite one set.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    pub reason: String,
    pub by: String,
    pub commit: Commit,
    /// The match was ruled false, so it voids no score either.
    #[serde(default)]
    pub is_dismissal: bool,
}

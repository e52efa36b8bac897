//! Rows about snapshots.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::{ClusterId, Commit, DocId, Fence, SnapshotId};

/// What the gate needs to know about a snapshot. The rest is in its manifest.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotRow {
    pub id: SnapshotId,
    pub state: SnapshotState,
    pub series: String,
    /// It was made under a policy on trial, and can never be activated.
    pub is_shadow: bool,
    pub created_at: Timestamp,
    /// The commit that it pinned, and the documents there were then.
    pub commit: Commit,
    pub documents: u32,
    /// The fence and commit at which it was last found clean: those of its freeze or recertification.
    pub fence: Fence,
    pub certified: Commit,
}

/// How far a snapshot has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum SnapshotState {
    /// Its freeze is under way.
    Building,
    /// It passed every check.
    Ready,
    /// It failed one, and cannot be used.
    Blocked,
}

/// A part of a snapshot. They stand in the order in which they win a conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Split {
    Train,
    Test,
    Validation,
}

impl Split {
    /// In the order in which people name them, which is also that of time.
    pub const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The state, then the split or the reason, as in `kept/train`. The members digest covers this spelling.
impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kept(split) => write!(f, "kept/{split}"),
            Self::Duplicate => f.write_str("duplicate"),
            Self::Quarantined => f.write_str("quarantined"),
            Self::Withheld(reason) => f.write_str("withheld/").and_then(|()| reason.serialize(f)),
        }
    }
}

/// Why a document that is not contaminated is left out of a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Withholding {
    Empty,
    UnknownProvenance,
    /// The split is temporal, and it has no time.
    NoTime,
    /// Its time is in another window than its unit's.
    OtherWindow,
    SplitConflict,
    SampledDown,
}

/// What a snapshot does with a candidate. Each has one bitmap of documents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Part {
    Kept(Split),
    Duplicate,
    Quarantined,
    Withheld(Withholding),
}

impl Part {
    /// A part is stored under its position here, so add new ones at the end.
    pub const ALL: [Self; 11] = [
        Self::Kept(Split::Train),
        Self::Kept(Split::Test),
        Self::Kept(Split::Validation),
        Self::Duplicate,
        Self::Quarantined,
        Self::Withheld(Withholding::Empty),
        Self::Withheld(Withholding::UnknownProvenance),
        Self::Withheld(Withholding::NoTime),
        Self::Withheld(Withholding::OtherWindow),
        Self::Withheld(Withholding::SplitConflict),
        Self::Withheld(Withholding::SampledDown),
    ];

    pub fn number(self) -> u8 {
        Self::ALL.iter().position(|&part| part == self).expect("every part is listed") as u8
    }
}

/// The row of a member that has relatives, or is repeated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relative {
    pub cluster: ClusterId,
    pub cluster_size: u32,
    pub duplicate_of: Option<DocId>,
    /// How many times an export holds it, if it is kept.
    pub repeats: u32,
}

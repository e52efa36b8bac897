//! Rows about permits, models, tokens and the gate's decisions.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::{Commit, Fence};

/// Leave to use the snapshot that was active when it was granted, until the fence moves.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Permit {
    pub permit: String,
    pub run: String,
    pub kind: PermitKind,
    pub snapshot: String,
    pub fence: Fence,
    /// The commit that granted it.
    pub commit: Commit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum PermitKind {
    Train,
    Checkpoint,
    Promote,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelRow {
    pub permit: Option<String>,
    pub parents: Vec<String>,
    /// Every snapshot that its run or an ancestor was trained on.
    pub snapshots: Vec<String>,
}

/// One entry in the gate's log.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Decision {
    pub commit: Commit,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub who: String,
    /// The command, such as `permit request`.
    pub action: String,
    pub subject: String,
    pub granted: bool,
    /// Why not, if it was denied.
    pub reason: Option<String>,
    /// The fence after the decision.
    pub fence: Fence,
}

/// What a caller may do. Every role may query, and an admin may do everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Check documents, and read status, snapshots and models
    Query,
    /// Also add documents
    Ingest,
    /// Also freeze, export and activate snapshots, and take permits
    Builder,
    /// Everything, including evaluation sets and tokens
    Admin,
}

/// A bearer token, without its secret.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub name: String,
    pub role: Role,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
}

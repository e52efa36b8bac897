//! The user's word on which fields are compared.

use serde::{Deserialize, Serialize};

/// Each entry is a field's path. It may be the role `system` instead, and in `compare` also `prompt` or `reply`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// The fields that are the whole text.
    pub text: Vec<String>,
    /// If there are any, no other field is compared.
    pub compare: Vec<String>,
    pub ignored: Vec<String>,
}

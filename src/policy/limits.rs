//! The limits on a snapshot's gate metrics.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{Error, Result};

/// A snapshot past any of these shares is `BLOCKED`. Null means no limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    pub max_unknown_provenance_rate: Option<f64>,
    pub max_quarantined_token_share: Option<f64>,
    pub max_exact_duplicate_token_share: Option<f64>,
    /// Applies to each language with at least 100 documents.
    pub min_language_retention: Option<f64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_unknown_provenance_rate: Some(0.05),
            max_quarantined_token_share: None,
            max_exact_duplicate_token_share: None,
            min_language_retention: None,
        }
    }
}

impl Limits {
    /// The changes after which no snapshot is past a limit.
    pub(crate) fn lifted() -> BTreeMap<String, f64> {
        let limits = serde_json::json!(Self::default());
        let names = limits.as_object().into_iter().flat_map(|limits| limits.keys());
        names.map(|name| (name.clone(), if name.starts_with("min") { 0.0 } else { 1.0 })).collect()
    }

    /// These limits, with some of them replaced by name.
    pub(crate) fn with<'a>(&self, changes: impl IntoIterator<Item = (&'a String, &'a f64)>) -> Result<Self> {
        let mut limits = serde_json::json!(self);
        for (name, &share) in changes {
            limits[name] = share.into();
        }
        let limits: Self =
            serde_json::from_value(limits).map_err(|error| Error::Invalid(format!("limits: {error}")))?;
        limits.check().map(|()| limits)
    }

    pub(super) fn check(&self) -> Result<()> {
        for (name, limit) in serde_json::json!(self).as_object().into_iter().flatten() {
            if limit.as_f64().is_some_and(|share| !(0.0..=1.0).contains(&share)) {
                return Err(Error::Invalid(format!("{name} is {limit}, but must be a share from 0 to 1")));
            }
        }
        Ok(())
    }
}

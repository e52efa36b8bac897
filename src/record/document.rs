//! What is kept about a record beside its bytes.

use serde::{Deserialize, Serialize};

use super::selection::Selection;
use crate::ids::{DocKey, ShortHash};
use crate::profile::{Profile, Treatment};

/// What a record says about itself, and how it was read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Document {
    pub key: DocKey,
    pub raw_digest: [u8; 32],
    pub id: String,
    /// Empty if none was given.
    pub source: String,
    pub treatment: Treatment,
    pub license: Option<String>,
    pub quality: Option<f64>,
    /// Seconds since 1970.
    pub timestamp: Option<i64>,
    pub language: Option<String>,
    pub derived_from: Vec<String>,
    pub synthetic: bool,
    pub url: Option<ShortHash>,
    /// That of a page whose body is so short that its title counts.
    pub title: Option<ShortHash>,
    /// The fields that flags named, if they named any.
    pub selection: Option<Box<Selection>>,
    /// The digest of all the options that it was read with. Format 3 did not keep them.
    pub options: Option<ShortHash>,
}

impl Document {
    /// Whether its key is still that of its source, id and digest.
    pub fn has_own_key(&self) -> bool {
        DocKey::new(&self.source, &self.id, &self.raw_digest) == self.key
    }

    /// Whether its canonical hash is that of its normalised text.
    pub fn is_plain_page(&self) -> bool {
        !self.treatment.is_example && self.treatment.profile != Profile::Code && self.title.is_none()
    }

    /// Whether it says that it was made from something else.
    pub fn claims_provenance(&self) -> bool {
        self.synthetic || !self.derived_from.is_empty()
    }
}

//! Which fields of some records were compared, for the user to check.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::example::FieldDigests;
use super::json::shown_name;
use super::layout::Layout;

/// Records that are keyed by their data have no end of names.
const MOST_NAMES: usize = 100;

/// What was made of the fields of some records. A name is on both lists if records of two shapes have it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FieldReport {
    /// Each field that was compared, with its role: `prompt`, `reply`, `body`, `title` or `content`.
    pub compared: BTreeMap<String, String>,
    /// The fields that were taken for bookkeeping, or that a flag left out.
    pub not_compared: BTreeSet<String>,
    /// For each field, how many new examples differ from a stored one in that field alone.
    pub only_difference: BTreeMap<String, u64>,
}

impl FieldReport {
    pub(crate) fn is_empty(&self) -> bool {
        self.compared.is_empty() && self.not_compared.is_empty()
    }

    pub(crate) fn note(&mut self, layout: &Layout) {
        for (name, role) in layout.uses() {
            self.note_field(shown_name(name), role.map(|role| role.label()));
        }
    }

    fn note_field(&mut self, name: &str, role: Option<&str>) {
        match role {
            Some(role) if !self.compared.contains_key(name) && self.compared.len() < MOST_NAMES => {
                self.compared.insert(name.into(), role.into());
            }
            None if !self.not_compared.contains(name) && self.not_compared.len() < MOST_NAMES => {
                self.not_compared.insert(name.into());
            }
            _ => {}
        }
    }

    /// `name` is the digest of a compared field's name.
    pub(crate) fn note_only_difference(&mut self, name: u32) {
        if let Some(name) = self.compared.keys().find(|known| FieldDigests::name(known) == name) {
            *self.only_difference.entry(name.clone()).or_default() += 1;
        }
    }

    pub(crate) fn add(&mut self, more: &Self) {
        for (name, role) in &more.compared {
            self.note_field(name, Some(role));
        }
        for name in &more.not_compared {
            self.note_field(name, None);
        }
        for (name, count) in more.only_difference.iter().filter(|(name, _)| self.compared.contains_key(*name)) {
            *self.only_difference.entry(name.clone()).or_default() += count;
        }
    }
}

//! Which of several duplicates is kept.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Documents are compared by each criterion in `order`, then by length, and last by key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ranking {
    pub order: Vec<Criterion>,
    /// Best first, in any letter case. Other licences follow, then documents without one.
    pub licenses: Vec<String>,
    /// Best first. Other sources follow.
    pub sources: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Criterion {
    Source,
    License,
    /// Higher first.
    Quality,
    /// Newer first.
    Recency,
}

impl Default for Ranking {
    fn default() -> Self {
        let licenses =
            "public-domain CC0-1.0 Unlicense MIT BSD-2-Clause BSD-3-Clause ISC Apache-2.0 CC-BY-4.0 ODC-By-1.0";
        Self {
            order: vec![Criterion::Source, Criterion::License, Criterion::Quality, Criterion::Recency],
            licenses: licenses.split(' ').map(String::from).collect(),
            sources: Vec::new(),
        }
    }
}

impl Ranking {
    /// A value that sorts the better document first. What a document lacks ranks last.
    pub(crate) fn rank(
        &self,
        source: &str,
        license: Option<&str>,
        quality: Option<f64>,
        time: Option<i64>,
    ) -> [u64; 4] {
        let place = |list: &[String], name: &str| {
            list.iter().position(|listed| listed.eq_ignore_ascii_case(name)).unwrap_or(list.len()) as u64
        };
        let descending = |value: i64| i64::MAX.abs_diff(value);
        // Negative floats sort backwards as integers, so all but their sign bit is flipped.
        let as_integer = |value: f64| value.to_bits() as i64 ^ if value.is_sign_negative() { i64::MAX } else { 0 };
        let mut rank = [0; 4];
        for (slot, criterion) in rank.iter_mut().zip(&self.order) {
            let value = match criterion {
                Criterion::Source => Some(place(&self.sources, source)),
                Criterion::License => license.map(|license| place(&self.licenses, license)),
                Criterion::Quality => quality.map(as_integer).map(descending),
                Criterion::Recency => time.map(descending),
            };
            *slot = value.unwrap_or(u64::MAX);
        }
        rank
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn licence_outranks_quality_which_outranks_recency() {
        let best_first = [
            (Some("mit"), None, None),
            (Some("Apache-2.0"), Some(9.0), None),
            (Some("in-house"), None, None),
            (None, Some(0.5), Some(0)),
            (None, Some(-0.5), Some(9)),
            (None, Some(-2.0), Some(9)),
            (None, None, Some(9)),
            (None, None, Some(-9)),
            (None, None, None),
        ];
        let ranks = best_first.map(|(license, quality, time)| Ranking::default().rank("", license, quality, time));
        assert!(ranks.is_sorted_by(|a, b| a < b));
    }
}

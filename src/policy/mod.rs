//! Policies: the versioned settings that decide what is a duplicate and which copy is kept.
//!
//! A store remembers its policy with every default filled in, so a later release cannot change it.

mod limits;
mod ranking;
mod sketcher;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

pub use limits::Limits;
pub use ranking::Ranking;
pub use sketcher::Sketcher;

use crate::error::{Error, Result, check_name};
use crate::ids::{Fence, labelled};
use crate::profile::Profile;
use crate::text;

const PRESETS: [(&str, &str); 2] = [
    ("default", include_str!("../../schema/policies/default.json")),
    ("dedup.v5", include_str!("../../schema/policies/dedup.v5.json")),
];

/// A policy file. Its top-level fingerprint and thresholds are those of the `text` profile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    /// The policy's name.
    pub(crate) policy: String,
    /// Where given, it must be the running normaliser's digest.
    pub(crate) normalizer: Option<String>,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) candidate_threshold: f64,
    pub(crate) decision_threshold: f64,
    pub(crate) representative_policy: RepresentativePolicy,
    /// The lowest fence that a snapshot may pin.
    pub(crate) benchmark_fence: Fence,
    /// Settings of the profiles other than `text`.
    #[serde(default)]
    pub(crate) profiles: BTreeMap<Profile, ProfileSettings>,
    /// A near duplicate stays if it has a passage this long that its keeper lacks.
    #[serde(default = "usual_passage")]
    pub(crate) passage_tokens: u32,
    #[serde(default)]
    pub(crate) ranking: Ranking,
    #[serde(default)]
    pub(crate) limits: Limits,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ProfileSettings {
    pub fingerprint: Fingerprint,
    /// A pair this similar is proposed at least half the time.
    pub candidate_threshold: f64,
    /// A pair this similar, by exact Jaccard, is a near duplicate.
    pub decision_threshold: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Fingerprint {
    pub kind: FingerprintKind,
    /// Units in a shingle.
    pub ngrams: usize,
    /// The most permutations that the bands may use.
    pub permutations: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub enum FingerprintKind {
    #[serde(rename = "minhash")]
    MinHash,
}

/// The rule that picks which documents of a cluster are kept. `ranking` adjusts it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub enum RepresentativePolicy {
    #[serde(rename = "licensed-quality-recency-v2")]
    LicensedQualityRecency,
}

fn usual_passage() -> u32 {
    50
}

impl Default for Policy {
    fn default() -> Self {
        Self::preset("default").expect("the default policy is shipped")
    }
}

impl Policy {
    /// A copy under another name, and its file. That names no normaliser, so it stays good for a release with another.
    pub(crate) fn to_edit(&self, name: &str) -> Result<(Self, serde_json::Value)> {
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-");
        let policy = Self { policy: name, normalizer: None, ..self.clone() };
        let mut json = serde_json::json!(policy);
        json.as_object_mut().map(|fields| fields.shift_remove("normalizer"));
        Self::parse(&json.to_string()).map(|_| (policy, json))
    }

    /// A policy that ships with dedupd: `default` or `dedup.v5`.
    pub fn preset(name: &str) -> Option<Self> {
        let (_, json) = PRESETS.iter().find(|(preset, _)| *preset == name)?;
        Self::parse(json).ok()
    }

    /// Reads a policy file, fills in its defaults and checks that it can be honoured.
    pub fn parse(json: &str) -> Result<Self> {
        let invalid = |cause: String| Error::Invalid(format!("the policy is not valid: {cause}"));
        let read = |json| serde_json::from_str::<Self>(json).map_err(|error| invalid(error.to_string()));
        let mut policy = read(json.trim_start_matches('\u{feff}'))?;
        check_name("policy", &policy.policy)?;
        let running = text::digest();
        if let Some(named) = policy.normalizer.replace(running.clone()).filter(|named| *named != running) {
            return Err(invalid(format!("it names normalizer {named}, but this dedupd has {running}")));
        }
        if policy.profiles.contains_key(&Profile::Text) {
            return Err(invalid("the text profile is set by the top-level keys, not under `profiles`".into()));
        }
        for (profile, settings) in read(PRESETS[0].1)?.profiles {
            policy.profiles.entry(profile).or_insert(settings);
        }
        policy.limits.check()?;
        Sketcher::new(&policy)?;
        Ok(policy)
    }

    pub(crate) fn digest(&self) -> String {
        labelled(Sha256::new_with_prefix(serde_json::to_vec(self).expect("a policy is plain JSON")))
    }

    pub(crate) fn settings(&self, profile: Profile) -> ProfileSettings {
        self.profiles.get(&profile).copied().unwrap_or(ProfileSettings {
            fingerprint: self.fingerprint,
            candidate_threshold: self.candidate_threshold,
            decision_threshold: self.decision_threshold,
        })
    }

    /// Refuses `asked` unless it is this policy, which a store was built with.
    pub(crate) fn require_same(&self, asked: &Self) -> Result<()> {
        if self == asked {
            return Ok(());
        }
        let (stored, asked) = (serde_json::json!(self), serde_json::json!(asked));
        let differing = stored.as_object().into_iter().flatten().filter(|&(key, value)| asked[key] != *value);
        Err(Error::Conflict(format!(
            "the store was built with policy '{}', and the given one differs in {}. Leave out --policy to go on \
             with the store's, or change it with `dedupd policy shadow FILE` and `dedupd policy promote NAME`",
            self.policy,
            differing.map(|(key, _)| key.as_str()).collect::<Vec<_>>().join(", "),
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_presets_are_valid_for_the_running_normaliser() {
        for (_, json) in PRESETS {
            Policy::parse(json).unwrap();
        }
    }

    #[test]
    fn a_policy_that_cannot_be_honoured_is_refused_with_its_cause() {
        for (from, to, cause) in [
            ("\"benchmarkFence\"", "\"benchmarkFense\"", "unknown field `benchmarkFense`"),
            ("sha256:", "sha256:0", "names normalizer"),
            ("0.72", "0.9", "candidateThreshold"),
            (": 256", ": 2", "permutations"),
            ("13,", "0,", "ngrams"),
        ] {
            let error = Policy::parse(&PRESETS[1].1.replace(from, to)).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}

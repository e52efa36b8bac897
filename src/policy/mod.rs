//! Policies: the versioned settings that decide what is a duplicate and which copy is kept.
//!
//! A store remembers its policy with every default filled in, so a later release cannot change it.

mod limits;
mod ranking;
mod sketcher;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

pub use limits::Limits;
pub use ranking::Ranking;
pub use sketcher::{Measure, Sketcher};

use crate::error::{Error, Result, check_name};
use crate::ids::{Fence, labelled};
use crate::profile::Profile;
use crate::text;

const PRESETS: [(&str, &str); 2] = [
    ("default", include_str!("../../schema/policies/default.json")),
    ("dedup.v5", include_str!("../../schema/policies/dedup.v5.json")),
];

/// A candidate threshold that is not given lies this share below its decision threshold, as 0.7 does below 0.8.
const CANDIDATE_MARGIN: f64 = 0.125;

/// A policy file, which may give only the keys that differ from the default. Its top-level fingerprint and thresholds are those of the `text` profile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    /// The policy's name.
    #[schema(required = false)]
    pub(crate) policy: String,
    /// Where given, it must be the running normaliser's digest.
    pub(crate) normalizer: Option<String>,
    #[schema(required = false)]
    pub(crate) fingerprint: Fingerprint,
    #[schema(required = false)]
    pub(crate) candidate_threshold: f64,
    #[schema(required = false)]
    pub(crate) decision_threshold: f64,
    #[schema(required = false)]
    pub(crate) representative_policy: RepresentativePolicy,
    /// The lowest fence that a snapshot may pin.
    #[schema(required = false)]
    pub(crate) benchmark_fence: Fence,
    /// Settings of the profiles other than `text`.
    #[serde(default)]
    pub(crate) profiles: BTreeMap<Profile, ProfileSettings>,
    /// A near page stays if it has a passage this long in its middle that its keeper lacks, even one that other pages have.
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
    #[schema(required = false)]
    pub fingerprint: Fingerprint,
    /// A pair this similar is proposed at least half the time.
    #[schema(required = false)]
    pub candidate_threshold: f64,
    /// A pair this similar, by exact Jaccard, is a near duplicate.
    #[schema(required = false)]
    pub decision_threshold: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Fingerprint {
    #[schema(required = false)]
    pub kind: FingerprintKind,
    /// Units in a shingle.
    #[schema(required = false)]
    pub ngrams: usize,
    /// The most permutations that the bands may use.
    #[schema(required = false)]
    pub permutations: usize,
    /// With `rows`, it fixes the bands in place of the thresholds and `permutations`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bands: Option<usize>,
    /// Permutations in each band.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<usize>,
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

fn plain_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-")
}

/// Puts each value of `changes` in its place in `whole`.
fn overlay(whole: &mut Value, changes: Value) {
    let (Value::Object(whole), Value::Object(changed)) = (&mut *whole, &changes) else { return *whole = changes };
    if let Some(decision) = changed.get("decisionThreshold").and_then(Value::as_f64) {
        let candidate = (decision * (1.0 - CANDIDATE_MARGIN) * 1e4).round() / 1e4;
        if whole.get("decisionThreshold").and_then(Value::as_f64) != Some(decision) {
            whole.insert("candidateThreshold".into(), candidate.into());
        }
    }
    for (key, value) in changed {
        overlay(whole.entry(key).or_insert(Value::Null), value.clone());
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::preset("default").expect("the default policy is shipped")
    }
}

impl Policy {
    /// A copy under another name, and its file. That names no normaliser, so it stays good for a release with another.
    pub(crate) fn to_edit(&self, name: &str) -> Result<(Self, serde_json::Value)> {
        let policy = Self { policy: plain_name(name), normalizer: None, ..self.clone() };
        let mut json = serde_json::json!(policy);
        json.as_object_mut().map(|fields| fields.shift_remove("normalizer"));
        Self::parse(&json.to_string()).map(|_| (policy, json))
    }

    /// A policy that ships with dedupd: `default` or `dedup.v5`.
    pub fn preset(name: &str) -> Option<Self> {
        let (_, json) = PRESETS.iter().find(|(preset, _)| *preset == name)?;
        Self::parse(json).ok()
    }

    /// Reads a policy file, takes what it leaves out from the default policy, and checks that it can be honoured.
    pub fn parse(json: &str) -> Result<Self> {
        Self::parse_named(json, "custom")
    }

    /// The same, with the name for a policy that gives none.
    pub(crate) fn parse_named(json: &str, name: &str) -> Result<Self> {
        let invalid = |cause: String| Error::Invalid(format!("the policy is not valid: {cause}"));
        let read = |json| serde_json::from_str::<Value>(json).map_err(|error| invalid(error.to_string()));
        let mut whole = read(PRESETS[0].1)?;
        whole["policy"] = plain_name(name).into();
        overlay(&mut whole, read(json.trim_start_matches('\u{feff}'))?);
        let mut policy: Self = serde_json::from_value(whole).map_err(|error| invalid(error.to_string()))?;
        check_name("policy", &policy.policy)?;
        let running = text::digest();
        if let Some(named) = policy.normalizer.replace(running.clone()).filter(|named| *named != running) {
            return Err(invalid(format!("it names normalizer {named}, but this dedupd has {running}")));
        }
        if policy.profiles.contains_key(&Profile::Text) {
            return Err(invalid("the text profile is set by the top-level keys, not under `profiles`".into()));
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
    fn a_file_may_give_only_what_it_changes() {
        let json = r#"{"decisionThreshold": 0.6, "profiles": {"code": {"fingerprint": {"bands": 14, "rows": 8}}}}"#;
        let mut expected = Policy {
            policy: "custom".into(),
            candidate_threshold: 0.525,
            decision_threshold: 0.6,
            ..Policy::default()
        };
        let code = &mut expected.profiles.get_mut(&Profile::Code).unwrap().fingerprint;
        (code.bands, code.rows) = (Some(14), Some(8));
        assert_eq!(Policy::parse(json).unwrap(), expected);
        let sketch =
            Sketcher::new(&expected).unwrap().sketch(Measure { profile: Profile::Code, looser: None }, &[1, 3]);
        assert_eq!(sketch.unwrap().bands.len(), 14);
        assert!(Policy::parse(r#"{"fingerprint": {"bands": 14}}"#).unwrap_err().to_string().contains("rows"));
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

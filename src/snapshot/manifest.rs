//! The manifest: what a snapshot was made from, how, and whether it passed the gate.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::membership::Membership;
use super::options::Plan;
use crate::error::Result;
use crate::evals;
use crate::ids::{Commit, Fence, labelled};
use crate::policy::Policy;
use crate::store::{EvalSet, SnapshotState, Split, View, Withholding, tables};

/// What a snapshot was frozen from and under, and what it holds. Its JSON is an export's `manifest.json`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    /// The snapshot's name.
    pub name: String,
    /// Whether it may be used.
    pub state: SnapshotState,
    /// Why it is `BLOCKED`, and what to do.
    pub reasons: Vec<String>,
    pub(crate) notes: Vec<String>,
    #[schema(value_type = String, format = DateTime)]
    pub(crate) created_at: Timestamp,
    pub(crate) builder: String,
    pub(crate) policy: String,
    pub(crate) policy_digest: String,
    /// Whether its policy was on trial. It can then be exported, but never activated.
    pub(crate) shadow: bool,
    pub(crate) normalizer: String,
    /// The commit that it pinned. It considered every document acknowledged by then.
    pub(crate) commit: Commit,
    /// The fence at which it was frozen or last recertified.
    pub benchmark_fence: Fence,
    /// The fence at which it was frozen, if it has been recertified since.
    pub(crate) recertified_from: Option<Fence>,
    pub(crate) registry_digest: String,
    /// The sets that it was checked against.
    pub(crate) evals: Vec<EvalSet>,
    /// Overlaps of kept documents that an admin approved.
    pub(crate) approvals: Vec<ListedApproval>,
    pub(crate) plan: Plan,
    /// SHA-256 of the candidates' keys, sorted, one a line.
    pub(crate) candidates_digest: Option<String>,
    /// SHA-256 of the candidates' keys and fates, sorted, one a line.
    pub members_digest: Option<String>,
    pub(crate) counts: Counts,
    pub(crate) metrics: Metrics,
    pub(crate) stratification: Option<Stratification>,
    pub(crate) split_conflicts: Vec<Conflict>,
    /// Kept documents that have been deleted since the freeze. `counts` includes them, and exports do not.
    pub(crate) deleted: BTreeMap<Split, u64>,
    /// Only an export's manifest lists files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) files: Vec<ExportedFile>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub candidates: u64,
    pub tokens: u64,
    pub kept: u64,
    pub duplicate: u64,
    pub quarantined: u64,
    pub withheld: BTreeMap<Withholding, u64>,
    pub splits: BTreeMap<Split, SplitCounts>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SplitCounts {
    pub documents: u64,
    /// Rows in an export, repeats included.
    pub rows: u64,
    pub tokens: u64,
    /// Of the kept documents.
    pub share: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Metrics {
    /// Tokens in the copies beyond the first of each exact group.
    pub exact_duplicate_token_share: f64,
    /// Verified pairs that join the candidates' exact groups into clusters.
    pub near_edges: u64,
    pub clusters: u64,
    /// Must be 0.
    pub cross_split_clusters: u64,
    /// Kept documents in the largest set that had to share a split.
    pub largest_unit: u64,
    /// Buckets at their cap. Only past one can the order of arrival change a cluster.
    pub full_buckets: u64,
    pub benchmark_overlap: BenchmarkOverlap,
    pub unknown_provenance_rate: f64,
    pub quarantined_token_share: f64,
    pub retention_by_language: Vec<Retention>,
    /// The share of reviewed pairs on which people agreed with this policy. Null until they have labelled one.
    pub review_agreement_rate: Option<f64>,
}

/// Candidates that overlap an active set. `exact` ones are members; `near` is every other kind.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BenchmarkOverlap {
    pub exact_found: u64,
    pub near_found: u64,
    pub exact_remaining: u64,
    pub near_remaining: u64,
    /// Must be 0.
    pub unapproved_remaining: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Retention {
    pub language: String,
    pub basis: Basis,
    /// An estimate where it is more than `examined`.
    pub documents: u64,
    pub examined: u64,
    /// The share of those examined that were kept.
    pub retention: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Declared,
    Detected,
    Script,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Stratification {
    pub field: String,
    pub values: Vec<Stratum>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stratum {
    /// Empty for documents that lack the field.
    pub value: String,
    pub target_percent: f64,
    pub percent: BTreeMap<Split, f64>,
    pub rows: BTreeMap<Split, u64>,
    /// Rows still missing for the target.
    pub short: BTreeMap<Split, u64>,
}

/// A unit whose members earlier snapshots had put in different splits.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Conflict {
    pub splits: Vec<Split>,
    pub stays: Split,
    pub withheld: u64,
    /// The key of one withheld document.
    pub example: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ListedApproval {
    pub eval: String,
    pub key: String,
    pub reason: String,
    pub by: String,
    pub commit: Commit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ExportedFile {
    pub path: String,
    pub sha256: String,
    pub bytes: u64,
}

impl Retention {
    /// Whether enough were examined for a gate limit to apply.
    pub fn is_judged(&self) -> bool {
        self.examined >= 100
    }

    /// From each language's documents, those of them kept, and those examined. The largest comes first.
    pub(crate) fn table(found: BTreeMap<(&str, Basis), (f64, f64, u64)>) -> Vec<Self> {
        let row = |((language, basis), (documents, kept, examined)): ((&str, _), (f64, f64, _))| {
            let retention = (kept / documents * 1e4).round() / 1e4;
            Self { language: language.into(), basis, documents: documents.round() as u64, examined, retention }
        };
        let mut table: Vec<_> = found.into_iter().map(row).collect();
        table.sort_by_key(|row| std::cmp::Reverse(row.documents));
        table
    }

    /// Whether enough of its documents were examined for the figure to mean something.
    pub fn is_telling(&self) -> bool {
        self.examined >= self.documents.min(30)
    }
}

pub fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Manifest {
    /// The manifest of a freeze that has pinned `view` and decided nothing yet.
    pub(crate) fn begin(view: &View, name: &str, policy: &Policy, plan: Plan) -> Result<Self> {
        let mut manifest = Self {
            name: name.into(),
            state: SnapshotState::Building,
            reasons: Vec::new(),
            notes: Vec::new(),
            created_at: crate::now(),
            builder: concat!("dedupd ", env!("CARGO_PKG_VERSION")).into(),
            policy: policy.policy.clone(),
            policy_digest: policy.digest(),
            shadow: false,
            normalizer: crate::text::digest(),
            commit: view.head.commit,
            benchmark_fence: view.head.fence,
            recertified_from: None,
            registry_digest: String::new(),
            evals: Vec::new(),
            approvals: Vec::new(),
            plan,
            candidates_digest: None,
            members_digest: None,
            counts: Counts::default(),
            metrics: Metrics::default(),
            stratification: None,
            split_conflicts: Vec::new(),
            deleted: BTreeMap::new(),
            files: Vec::new(),
        };
        manifest.describe_registry(view, &Membership::default())?;
        Ok(manifest)
    }

    /// How many of its kept documents have been deleted since the freeze.
    pub(crate) fn deleted_documents(&self) -> u64 {
        self.deleted.values().sum()
    }

    /// Records the fence, the active sets and the approvals that the membership relies on.
    pub(super) fn describe_registry(&mut self, view: &View, membership: &Membership) -> Result<()> {
        let sets = evals::active_sets(view)?;
        let lines = sets.values().map(|set| format!("{} {}\n", set.label(), set.digest));
        self.registry_digest = labelled(lines.fold(Sha256::new(), Sha256::chain_update));
        self.benchmark_fence = view.head.fence;
        self.approvals.clear();
        for ((doc, set), approval) in view.all::<tables::Approvals>()? {
            if let Some(set) = sets.get(&set).filter(|_| membership.keeps(doc)) {
                let (eval, key) = (set.label(), view.document(doc)?.document.key.to_string());
                self.approvals.push(ListedApproval {
                    eval,
                    key,
                    reason: approval.reason,
                    by: approval.by,
                    commit: approval.commit,
                });
            }
        }
        let unchecked = "No evaluation set is registered, so nothing was checked for contamination.";
        self.notes = Vec::from_iter(sets.is_empty().then(|| unchecked.into()));
        self.evals = sets.into_values().collect();
        Ok(())
    }

    /// Adds a reason for each gate metric that is past its limit.
    pub(crate) fn apply_limits(&mut self) {
        let (metrics, limits) = (&self.metrics, &self.plan.limits);
        for (count, what) in [
            (metrics.cross_split_clusters, "clusters cross splits"),
            (metrics.benchmark_overlap.unapproved_remaining, "kept documents overlap an evaluation set"),
        ] {
            self.reasons.extend((count > 0).then(|| {
                format!("{count} {what}. That is a fault in dedupd or in the store; do not use this snapshot.")
            }));
        }
        let is_timeless = self.counts.kept == 0 && self.counts.withheld.contains_key(&Withholding::NoTime);
        self.reasons.extend(is_timeless.then(|| {
            "--cutoffs keeps nothing, since the documents have no time. Ingest them with --time-field or --timestamp.".into()
        }));
        let raise = |name| format!("or change the limit with --limit {name}=SHARE");
        for (name, limit, value, advice) in [
            (
                "maxUnknownProvenanceRate",
                limits.max_unknown_provenance_rate,
                metrics.unknown_provenance_rate,
                "Ingest the missing parents",
            ),
            (
                "maxQuarantinedTokenShare",
                limits.max_quarantined_token_share,
                metrics.quarantined_token_share,
                "See `dedupd eval impact` for the cause",
            ),
            (
                "maxExactDuplicateTokenShare",
                limits.max_exact_duplicate_token_share,
                metrics.exact_duplicate_token_share,
                "Leave out the repeating source with --sources",
            ),
        ] {
            let exceeded = limit.filter(|&limit| value > limit);
            self.reasons.extend(
                exceeded.map(|limit| format!("{value:.4} is over {name} of {limit}. {advice}, {}.", raise(name))),
            );
        }
        for row in metrics.retention_by_language.iter().filter(|row| row.is_judged()) {
            self.reasons.extend(limits.min_language_retention.filter(|&limit| row.retention < limit).map(|limit| {
                let (language, kept) = (&row.language, row.retention);
                format!("'{language}' keeps {kept:.4}, under minLanguageRetention of {limit}. See why in `snapshot members`, {}.", raise("minLanguageRetention"))
            }));
        }
    }
}

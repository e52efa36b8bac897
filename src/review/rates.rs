//! What the labels say about a policy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::Result;
use crate::snapshot::share;
use crate::store::{Labeller, PairKind, PairRow, View, tables};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rates {
    pub policy: String,
    pub policy_digest: String,
    pub sampled: u64,
    pub labelled_by_people: u64,
    /// The share of those pairs on which people agreed with the policy.
    pub agreement_rate: Option<f64>,
    /// The share of removals, other than copies to the byte, that people would have kept.
    pub false_removal_rate: Option<Estimate>,
    /// The share of near misses that people would have removed.
    pub miss_rate: Option<Estimate>,
    /// Models' labels enter none of the rates above.
    pub labelled_by_models: u64,
    pub model_agreement_rate: Option<f64>,
}

/// A rate in the whole snapshot, and its 95% interval.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Estimate {
    pub rate: f64,
    pub low: f64,
    pub high: f64,
    pub labelled: u64,
}

/// One entry for each policy that has been sampled, by name.
pub fn rates(view: &View) -> Result<Vec<Rates>> {
    let mut policies = BTreeMap::<_, Vec<PairRow>>::new();
    for (_, row) in view.all::<tables::Pairs>()? {
        policies.entry((row.policy.clone(), row.policy_digest.clone())).or_default().push(row);
    }
    let of_policy = |((policy, policy_digest), rows): (_, Vec<PairRow>)| {
        let agreement = |by| {
            let verdicts: Vec<bool> = rows.iter().filter_map(|row| verdict(row, by)).collect();
            let (labelled, agreed) = (verdicts.len() as u64, verdicts.iter().filter(|&&agrees| agrees).count() as u64);
            (labelled, (labelled > 0).then(|| share(agreed, labelled)))
        };
        let wrong = |kind| {
            let of_kind = rows.iter().filter(|row| row.kind == kind);
            estimate(&Vec::from_iter(of_kind.filter_map(|row| Some((row.weight, !verdict(row, Labeller::Person)?)))))
        };
        let ((labelled_by_people, agreement_rate), (labelled_by_models, model_agreement_rate)) =
            (agreement(Labeller::Person), agreement(Labeller::Model));
        Rates {
            policy,
            policy_digest,
            sampled: rows.len() as u64,
            labelled_by_people,
            agreement_rate,
            false_removal_rate: wrong(PairKind::Removal),
            miss_rate: wrong(PairKind::NearMiss),
            labelled_by_models,
            model_agreement_rate,
        }
    };
    Ok(policies.into_iter().map(of_policy).collect())
}

/// Whether most of these labellers agree with the policy. A tie counts against it.
fn verdict(row: &PairRow, by: Labeller) -> Option<bool> {
    let votes = row.labels.values().filter(|label| label.by == by).map(|label| if label.agrees { 1 } else { -1 });
    votes.reduce(|sum, vote| sum + vote).map(|sum| sum > 0)
}

/// The weighted share of hits, with Wilson's interval at Kish's effective sample size.
fn estimate(weighted: &[(f64, bool)]) -> Option<Estimate> {
    const Z: f64 = 1.96;
    let sum = |of: fn(f64, bool) -> f64| weighted.iter().map(|&(weight, hit)| of(weight, hit)).sum::<f64>();
    let total = Some(sum(|weight, _| weight)).filter(|&total| total > 0.0)?;
    let (rate, size) =
        (sum(|weight, hit| weight * f64::from(hit)) / total, total * total / sum(|weight, _| weight * weight));
    let (centre, scale) = (rate + Z * Z / (2.0 * size), 1.0 + Z * Z / size);
    let margin = Z * (rate * (1.0 - rate) / size + Z * Z / (4.0 * size * size)).sqrt();
    let [low, high] = [centre - margin, centre + margin].map(|end| (end / scale).clamp(0.0, 1.0));
    Some(Estimate { rate, low, high, labelled: weighted.len() as u64 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_covers_the_truth_although_rare_strata_are_oversampled() {
        // Nine tenths of the population are wrong 10% of the time, and one tenth 60%.
        let (mut random, truth) = (fastrand::Rng::with_seed(1), 0.15);
        let estimates: Vec<Estimate> = (0..2000)
            .filter_map(|_| {
                let strata = [(9.0, 0.1), (1.0, 0.6)].repeat(30);
                estimate(&Vec::from_iter(strata.into_iter().map(|(weight, rate)| (weight, random.f64() < rate))))
            })
            .collect();
        assert!((estimates.iter().map(|found| found.rate).sum::<f64>() / 2000.0 - truth).abs() < 0.01);
        assert!(estimates.iter().filter(|found| (found.low..=found.high).contains(&truth)).count() >= 1900);
        assert!(estimates.iter().all(|found| found.high - found.low < 0.35));
    }
}

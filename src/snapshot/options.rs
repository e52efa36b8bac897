//! What a freeze is asked for, and the plan that this comes to in its series.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{Error, Result, check_name};
use crate::policy::{Limits, Policy};
use crate::record::parse_time;
use crate::store::{Split, View, tables};

/// How to freeze. Split options that are left out are those of the series.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[command(next_help_heading = "Freezing")]
pub struct FreezeOptions {
    /// Shares of train, validation and test [default: 90/5/5]
    #[arg(long, value_name = "T/V/T", conflicts_with = "cutoffs")]
    pub split: Option<String>,
    /// Keep documents that share a value of this field in one split: a name, a.b, or domain:url
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    pub group_by: Vec<String>,
    /// Split by time: train before T1, validation before T2, and test from then on
    #[arg(long, value_name = "T1,T2", value_delimiter = ',')]
    pub cutoffs: Vec<String>,
    /// Give every split the same mix of this field's values, and report the mix
    #[arg(long, value_name = "FIELD")]
    pub stratify: Option<String>,
    /// The share that each value of the stratified field is sampled towards.
    #[arg(skip)]
    pub targets: BTreeMap<String, f64>,
    /// The most times that a train document appears to meet a target [default: 4]
    #[arg(long, value_name = "N")]
    pub max_repeats: Option<u32>,
    /// The series within which no document changes split [default: default]
    #[arg(long, value_name = "NAME")]
    pub series: Option<String>,
    /// Consider only documents from these sources
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub sources: Vec<String>,
    /// Gate limits that replace the policy's for this freeze.
    #[arg(skip)]
    pub limits: BTreeMap<String, f64>,
    /// How long to wait for an unfinished scan before the snapshot is BLOCKED [default: 3600]
    #[arg(long, value_name = "SECONDS")]
    pub scan_timeout: Option<u32>,
    /// Make it the active snapshot if it is READY
    #[arg(long)]
    pub activate: bool,
}

/// The options that a series remembers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Splitting {
    /// Of train, validation and test. A temporal split has none.
    pub shares: Option<[f64; 3]>,
    #[schema(value_type = Option<Vec<String>>)]
    pub cutoffs: Option<[Timestamp; 2]>,
    pub group_by: Vec<String>,
    pub stratify: Option<String>,
}

/// A freeze's options, checked and with every default filled in.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub series: String,
    pub splitting: Splitting,
    /// Empty for all.
    pub sources: Vec<String>,
    pub targets: BTreeMap<String, f64>,
    pub max_repeats: u32,
    pub limits: Limits,
}

impl FreezeOptions {
    /// Finds the mistakes that can be found without a store, before hours are spent on filling one.
    pub(crate) fn check(&self) -> Result<()> {
        self.plan(&Limits::default()).map(drop)
    }

    /// The plan as far as these options give it.
    fn plan(&self, limits: &Limits) -> Result<Plan> {
        let series = self.series.clone().unwrap_or_else(|| "default".into());
        check_name("series", &series)?;
        let splitting = Splitting {
            shares: self.split.as_deref().map(parse_shares).transpose()?,
            cutoffs: (!self.cutoffs.is_empty()).then(|| parse_cutoffs(&self.cutoffs)).transpose()?,
            group_by: BTreeSet::from_iter(&self.group_by).into_iter().cloned().collect(),
            stratify: self.stratify.clone(),
        };
        if splitting.shares.is_some() && splitting.cutoffs.is_some() {
            return Err(invalid("give --split or --cutoffs, not both"));
        }
        let shares = as_shares(self.targets.values().copied())
            .ok_or_else(|| invalid("targets must be shares from 0 up, and not all 0"))?;
        let max_repeats = Some(self.max_repeats.unwrap_or(4)).filter(|most| (1..=100).contains(most));
        Ok(Plan {
            series,
            splitting,
            sources: self.sources.clone(),
            targets: self.targets.keys().cloned().zip(shares).collect(),
            max_repeats: max_repeats.ok_or_else(|| invalid("--max-repeats must be from 1 to 100"))?,
            limits: limits.with(&self.limits)?,
        })
    }
}

impl Plan {
    pub(crate) fn new(view: &View, policy: &Policy, options: &FreezeOptions) -> Result<Self> {
        let mut plan = options.plan(&policy.limits)?;
        if let Some(stored) = view.get::<tables::Series>(&plan.series)? {
            let stored: Splitting =
                serde_json::from_value(stored).map_err(|error| Error::Corrupt(error.to_string()))?;
            if !stored.allows(&plan.splitting) {
                return Err(Error::Conflict(format!(
                    "series '{}' splits by {stored}, and changing that would move documents between splits; \
                     leave the split options out, or begin another series with --series NAME",
                    plan.series
                )));
            }
            plan.splitting = stored;
        }
        if plan.splitting.cutoffs.is_none() {
            plan.splitting.shares.get_or_insert([0.9, 0.05, 0.05]);
        }
        if !plan.targets.is_empty() && plan.splitting.stratify.is_none() {
            return Err(invalid("targets need --stratify FIELD"));
        }
        Ok(plan)
    }

    pub(super) fn takes(&self, source: &str) -> bool {
        self.sources.is_empty() || self.sources.iter().any(|chosen| chosen == source)
    }
}

/// As the flags that ask for it.
impl fmt::Display for Splitting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = |share: f64| ((share * 1e6).round() / 1e4).to_string();
        let flags = [
            self.shares.map(|shares| format!("--split {}", shares.map(percent).join("/"))),
            self.cutoffs.map(|[first, second]| format!("--cutoffs {first},{second}")),
            (!self.group_by.is_empty()).then(|| format!("--group-by {}", self.group_by.join(","))),
            self.stratify.as_ref().map(|field| format!("--stratify {field}")),
        ];
        f.write_str(&Vec::from_iter(flags.into_iter().flatten()).join(" "))
    }
}

impl Splitting {
    fn allows(&self, asked: &Self) -> bool {
        let same_shares = |a: [f64; 3], b: [f64; 3]| a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-9);
        asked.shares.is_none_or(|asked| self.shares.is_some_and(|own| same_shares(own, asked)))
            && (asked.cutoffs.is_none() || asked.cutoffs == self.cutoffs)
            && (asked.group_by.is_empty() || asked.group_by == self.group_by)
            && (asked.stratify.is_none() || asked.stratify == self.stratify)
    }

    /// The split that a time falls in, if the split is temporal.
    pub(super) fn window(&self, time: Option<i64>) -> Option<Split> {
        let (cutoffs, time) = (self.cutoffs?, time?);
        Some(Split::ALL[cutoffs.iter().filter(|cutoff| cutoff.as_second() <= time).count()])
    }
}

fn invalid(cause: &str) -> Error {
    Error::Invalid(cause.into())
}

/// Weights scaled to sum to 1, so that percentages and fractions mean the same.
fn as_shares(weights: impl Iterator<Item = f64> + Clone) -> Option<Vec<f64>> {
    let total: f64 = weights.clone().sum();
    weights.map(|weight| (weight >= 0.0 && total > 0.0 && total.is_finite()).then_some(weight / total)).collect()
}

/// Two numbers are train and test.
fn parse_shares(text: &str) -> Result<[f64; 3]> {
    let weights: Option<Vec<f64>> = text.split(['/', ',', ':']).map(|part| part.trim().parse().ok()).collect();
    // 8/1/1 is a ratio, but 80/10/20 is a slip.
    let total: f64 = weights.iter().flatten().sum();
    if [1.0, 100.0].iter().any(|whole| (0.011..0.4).contains(&(total / whole - 1.0).abs())) {
        return Err(Error::Invalid(format!("--split {text} adds up to {total:.2}; make it 100")));
    }
    match weights.and_then(|weights| as_shares(weights.into_iter())).as_deref() {
        Some(&[train, validation, test]) => Ok([train, validation, test]),
        Some(&[train, test]) => Ok([train, 0.0, test]),
        _ => Err(Error::Invalid(format!("--split {text} is not shares of train, validation and test, such as 90/5/5"))),
    }
}

fn parse_cutoffs(texts: &[String]) -> Result<[Timestamp; 2]> {
    let seconds =
        texts.iter().map(|text| parse_time(text, None)).collect::<Result<Vec<_>, _>>().map_err(Error::Invalid)?;
    match seconds.into_iter().flat_map(Timestamp::from_second).collect::<Vec<_>>()[..] {
        [first, second] if first <= second => Ok([first, second]),
        _ => Err(invalid("--cutoffs takes two times, the earlier first, such as 2024-01-01,2024-07-01")),
    }
}

//! Reviews: seeded samples of a policy's decisions, the labels that they get, and what those say about the policy.
//!
//! A label belongs to the policy that was judged, so it counts for every snapshot of that policy.

mod labels;
mod rates;
mod sample;
mod strata;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use labels::{Imported, Judgement, LabelOptions, label, read_judgements};
pub use rates::{Estimate, Rates, rates};
pub use sample::{Sample, SampleOptions, Sampler, enqueue};

use crate::error::{Error, Result};
use crate::evals;
use crate::store::{Labeller, PairKind, PairRow, ReviewStratum, View, tables};

/// Two documents, and what a policy decided about them.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pair {
    /// What a label names it by.
    pub pair: String,
    pub policy: String,
    pub snapshot: String,
    pub kind: PairKind,
    pub stratum: ReviewStratum,
    pub jaccard: f64,
    /// The document that was judged.
    pub id: String,
    /// The kept document that it was compared with.
    pub other_id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShownPair {
    #[serde(flatten)]
    pub pair: Pair,
    pub text: String,
    pub other_text: String,
}

type PairKey = [u8; 8];

/// The letter keeps a spreadsheet from taking it for a number.
fn pair_name(key: PairKey) -> String {
    format!("p{}", hex::encode(key))
}

fn find(view: &View, name: &str) -> Result<(PairKey, PairRow)> {
    let key = name.trim().strip_prefix(['p', 'P']).and_then(|digits| hex::FromHex::from_hex(digits).ok());
    let row = key.map(|key| view.get::<tables::Pairs>(&key)).transpose()?.flatten();
    key.zip(row).ok_or_else(|| Error::not_found("sampled pair", name.chars().take(40).collect::<String>()))
}

fn describe(view: &View, key: PairKey, row: &PairRow) -> Result<Pair> {
    let [id, other_id] = row.docs.map(|doc| view.document(doc).map(|row| row.document.id));
    let PairRow { policy, snapshot, kind, stratum, jaccard, .. } = row.clone();
    Ok(Pair { pair: pair_name(key), policy, snapshot, kind, stratum, jaccard, id: id?, other_id: other_id? })
}

/// A set that was added after the sample may be in either text, so this is asked each time that they are shown.
fn may_be_shown(view: &View, row: &PairRow) -> Result<bool> {
    if view.head.scan.is_some() {
        return Err(Error::Denied("no text is shown while the scan for a new evaluation set is unfinished".into()));
    }
    for doc in row.docs {
        if view.is_deleted(doc) || !evals::overlaps(view, doc)?.is_empty() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A pair with its texts.
pub fn show(view: &View, name: &str) -> Result<ShownPair> {
    let (key, row) = find(view, name)?;
    if !may_be_shown(view, &row)? {
        return Err(Error::Denied(format!("a document of pair {name} is contaminated or deleted, and is not shown")));
    }
    let [text, other_text] = row.docs.map(|doc| view.text(&view.document(doc)?));
    Ok(ShownPair { pair: describe(view, key, &row)?, text: text?, other_text: other_text? })
}

/// The pairs that no person has labelled and that may be shown. Their order is random, so any first few are a fair sample.
pub fn queue(view: &View) -> Result<Vec<Pair>> {
    let mut waiting = Vec::new();
    for (key, row) in view.all::<tables::Pairs>()? {
        if row.labels.values().all(|label| label.by != Labeller::Person) && may_be_shown(view, &row)? {
            waiting.push(describe(view, key, &row)?);
        }
    }
    Ok(waiting)
}

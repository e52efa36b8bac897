//! Reads labels, and records who gave them.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::find;
use crate::error::{Error, Result};
use crate::input::Chunk;
use crate::record::{Json, Refusal, parse_record};
use crate::store::{Label, Labeller, PairKind, View, tables};

/// Who gave the labels. There is no default, so that a model's are never taken for a person's.
#[derive(Clone, Debug, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub struct LabelOptions {
    /// Whether a person or a model gave the labels
    #[arg(long)]
    pub by: Labeller,
    /// The person's or model's name; their later label of a pair replaces their earlier [default: the caller]
    #[arg(long)]
    pub name: Option<String>,
}

/// What is said of a pair: about the policy's decision, or about the two texts.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Judgement {
    Agree,
    Disagree,
    Duplicate,
    Distinct,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Imported {
    pub labelled: u64,
    /// Rows whose label was left empty.
    pub blank: u64,
}

/// Each row's pair and label, if it has one.
pub fn read_judgements(chunks: impl IntoIterator<Item = Result<Chunk>>) -> Result<Vec<(String, Option<Judgement>)>> {
    const MOST: usize = 100_000;
    let mut judgements = Vec::new();
    for chunk in chunks {
        let chunk = chunk?;
        for (row, line) in chunk.rows() {
            let judgement = chunk.refusal.clone().map_or_else(|| read_row(line), Err);
            judgements.push(
                judgement.map_err(|cause| {
                    Error::Invalid(format!("{}:{row}: {cause}. No label was imported", chunk.input))
                })?,
            );
        }
        if judgements.len() > MOST {
            return Err(Error::Invalid(format!("there are more labels than the limit of {MOST} at a time")));
        }
    }
    Ok(judgements)
}

fn read_row(line: &[u8]) -> Result<(String, Option<Judgement>), Refusal> {
    let (_, fields) = parse_record(line)?;
    let pair = fields.require("pair")?.label().ok_or("its pair is empty")?;
    let known = |word: String| {
        serde_json::from_value(word.to_lowercase().into())
            .map_err(|_| "its label must be agree, disagree, duplicate or distinct")
    };
    Ok((pair, Json::label(fields.require("label")?).map(known).transpose()?))
}

/// Records all of the labels, or none.
pub fn label(
    view: &mut View,
    by: Labeller,
    name: &str,
    judgements: Vec<(String, Option<Judgement>)>,
) -> Result<Imported> {
    let mut imported = Imported { labelled: 0, blank: 0 };
    for (pair, judgement) in judgements {
        let Some(judgement) = judgement else {
            imported.blank += 1;
            continue;
        };
        let (key, mut row) = find(view, &pair)?;
        let agrees = match judgement {
            Judgement::Agree => true,
            Judgement::Disagree => false,
            Judgement::Duplicate => row.kind == PairKind::Removal,
            Judgement::Distinct => row.kind == PairKind::NearMiss,
        };
        let hand = if by == Labeller::Person { "person" } else { "model" };
        row.labels.insert(format!("{hand}:{name}"), Label { agrees, by, at: crate::now() });
        view.put::<tables::Pairs>(&key, &row);
        imported.labelled += 1;
    }
    Ok(imported)
}

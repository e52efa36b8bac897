//! Relating documents that have the same prompt or the same URL.
//!
//! A key has two buckets: one for the documents that have it as a whole, and one for those that have it as a part of
//! their prompt. A bucket that fills up marks a stock phrase, which relates no more documents.

use super::BUCKET_CAP;
use crate::error::Result;
use crate::ids::{DocId, ShortHash};
use crate::record::{PromptKey, Reach};
use crate::store::{Edge, Relation, View};

#[derive(Clone, Copy)]
pub struct SharedKey {
    pub hash: u64,
    pub reach: Reach,
    relation: Relation,
}

impl SharedKey {
    pub fn of_prompt(PromptKey { hash, reach }: PromptKey) -> Self {
        Self { hash, reach, relation: Relation::Prompt }
    }

    /// For a deleted example, whose other keys have gone with its text.
    pub fn of_question(question: ShortHash) -> Self {
        Self { hash: question.into(), reach: Reach::WhileRare, relation: Relation::Prompt }
    }

    /// All the examples of a data set may give its home page for their URL.
    pub fn of_url(url: ShortHash, is_example: bool) -> Self {
        Self {
            hash: url.into(),
            reach: if is_example { Reach::WhileRare } else { Reach::Always },
            relation: Relation::Url,
        }
    }
}

/// Files `doc` under its keys, and returns an edge to each document that they relate it to.
pub fn relate(view: &mut View, doc: DocId, keys: &[SharedKey]) -> Result<Vec<Edge>> {
    let mut edges: Vec<Edge> = Vec::new();
    if keys.is_empty() {
        return Ok(edges);
    }
    let bucket_keys: Vec<u64> = keys.iter().flat_map(|key| [key.hash, !key.hash]).collect();
    let buckets = view.buckets(&bucket_keys)?;
    let mut to_file = Vec::new();
    // An earlier document with the same whole prompt. It stands for this one in every bucket that it is in.
    let mut twin = None;
    for (number, (key, [wholes, parts])) in keys.iter().zip(buckets.as_chunks().0).enumerate() {
        let (own_bucket, own_key) = if key.reach == Reach::Part { (parts, !key.hash) } else { (wholes, key.hash) };
        if key.reach != Reach::Always && own_bucket.len() >= BUCKET_CAP {
            continue;
        }
        let living = wholes.iter().copied().find(|&other| !view.is_deleted(other));
        let needs_filing = match key.reach {
            Reach::Always => living.is_none(),
            _ => twin.is_none_or(|twin| !own_bucket.contains(&twin)),
        };
        if needs_filing {
            to_file.push(own_key);
        }
        if number == 0 && key.reach == Reach::Always {
            twin = living;
        }
        let is_first_whole = key.reach != Reach::Part && wholes.is_empty() && parts.len() < BUCKET_CAP;
        let waiting = if is_first_whole { &parts[..] } else { &[] };
        // A deleted document still holds its relatives in their split.
        for to in living.or(wholes.first().copied()).into_iter().chain(waiting.iter().copied()) {
            if edges.iter().all(|edge| edge.to != to) {
                edges.push(Edge { to, relation: key.relation, jaccard: None });
            }
        }
    }
    if view.will_commit() && !to_file.is_empty() {
        view.file_in_buckets(doc, &to_file);
    }
    Ok(edges)
}

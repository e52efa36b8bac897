//! Finds the leaks in a split that was made elsewhere. Each side is a set of sources in the store.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Context;
use super::fields::Selector;
use super::forest::{Forest, group_values};
use super::manifest::share;
use super::membership::BySplit;
use crate::error::{Error, Result};
use crate::evals;
use crate::ids::{DocId, ShortHash};
use crate::index::{Clusters, similarity};
use crate::store::{Content, Relation, Split};

const EXAMPLES: usize = 5;

/// The pairs of splits to compare: the one learnt from, and the one judged on.
const PAIRS: [(Split, Split); 3] =
    [(Split::Train, Split::Test), (Split::Train, Split::Validation), (Split::Validation, Split::Test)];

/// A kind of leak, the value that both documents have, and the edges that show it too.
type SharedValue = (&'static str, fn(Content) -> Option<ShortHash>, &'static [Relation]);

const SHARED_VALUES: [SharedValue; 2] = [
    ("prompt", |content| content.prompt, &[Relation::Prompt, Relation::Conflict]),
    ("url", |content| content.url, &[Relation::Url]),
];

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct AuditOptions {
    /// The split that each source stands for.
    pub sources: BTreeMap<String, Split>,
    pub group_by: Vec<String>,
    /// Whether to list the ids of the test documents that leak in no way.
    pub clean_ids: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    pub leaked: bool,
    pub documents: BTreeMap<Split, u64>,
    /// Test documents with a relative or a group in another split.
    pub test_affected: u64,
    pub test_affected_share: f64,
    pub leaks: Vec<Leaks>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clean_test_ids: Option<Vec<String>>,
}

/// The documents of `into` that are tied to `from` in one way. Each counts under the first way that fits, but groups count all.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Leaks {
    pub from: Split,
    pub into: Split,
    /// `exact`, `prompt`, `url`, `near`, `lineage`, or `group:FIELD`.
    pub kind: String,
    pub documents: u64,
    pub share: f64,
    /// For a group, how many of its values are on both sides.
    pub values: Option<u64>,
    pub examples: Vec<Example>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = LeakExample)]
pub struct Example {
    pub id: String,
    /// A document on the other side.
    pub other: String,
    /// Under the threshold if the two are related only through others.
    pub jaccard: Option<f64>,
    /// The value that they share, for a group.
    pub value: Option<String>,
}

/// Leaked documents, and a few of them with a document on the other side.
#[derive(Default)]
struct Found {
    docs: RoaringBitmap,
    values: u64,
    examples: Vec<(DocId, DocId)>,
}

pub fn audit(context: Context, options: &AuditOptions) -> Result<Audit> {
    let (view, mut sides, mut test_ids) = (context.view, BySplit::default(), Vec::new());
    for row in view.living() {
        let (doc, row) = row?;
        let Some(&split) = options.sources.get(&row.document.source) else { continue };
        sides.insert(split, doc);
        test_ids.extend((options.clean_ids && split == Split::Test).then_some((doc, row.document.id)));
    }
    if let Some(split) = options.sources.values().find(|&&split| sides.of(split).is_empty()) {
        return Err(Error::Invalid(format!("the {split} split has no documents, so nothing was checked")));
    }
    let (mut clusters, mut families) = (Forest::of_clusters(context)?, Forest::of_clusters(context)?);
    families.join_lineage(context)?;

    let (mut leaks, mut affected) = (Vec::new(), RoaringBitmap::new());
    for (from, into) in
        PAIRS.into_iter().filter(|&(from, into)| !sides.of(from).is_empty() && !sides.of(into).is_empty())
    {
        let (from_docs, into_docs) = (sides.of(from), sides.of(into));
        let exact = tied(from_docs, into_docs, |doc| Ok(view.placement(doc)?.group))?;
        let mut left = into_docs - &exact.docs;
        let mut ways = vec![("exact".into(), None, exact)];
        // A stock question relates no documents, so a shared prompt or URL counts only inside a cluster.
        let mut related = tied(from_docs, &left, |doc| Ok(Some(clusters.root(doc))))?.docs;
        for (kind, value, relations) in SHARED_VALUES {
            let mut found = tied(from_docs, &related, |doc| {
                Ok(value(view.placement(doc)?.content).map(|value| (clusters.root(doc), value)))
            })?;
            // One prompt may also be a part of another.
            for doc in &related - &found.docs {
                let edges = view.placement(DocId(doc))?.edges;
                if let Some(edge) =
                    edges.iter().find(|edge| relations.contains(&edge.relation) && from_docs.contains(edge.to.0))
                {
                    found.add(&[doc], edge.to);
                }
            }
            related -= &found.docs;
            left -= &found.docs;
            if !found.docs.is_empty() {
                ways.push((kind.into(), None, found));
            }
        }
        let near = tied(from_docs, &related, |doc| Ok(Some(clusters.root(doc))))?;
        let lineage = tied(from_docs, &(left - &near.docs), |doc| Ok(Some(families.root(doc))))?;
        ways.push(("near".into(), None, near));
        ways.extend(view.head.has_lineage.then(|| ("lineage".into(), None, lineage)));
        for field in &options.group_by {
            ways.push((format!("group:{field}"), Some(field), grouped(context, field, from_docs, into_docs)?));
        }
        for (kind, field, found) in ways {
            // Only in a cluster of near documents may another be a better example than the one that was found.
            let alternatives = if kind == "near" { from_docs } else { &RoaringBitmap::new() };
            let examples = found
                .examples
                .iter()
                .map(|&pair| example(context, pair, field, alternatives))
                .collect::<Result<_>>()?;
            let (documents, values) = (found.docs.len(), field.map(|_| found.values));
            leaks.push(Leaks {
                from,
                into,
                kind,
                documents,
                share: share(documents, into_docs.len()),
                values,
                examples,
            });
            affected |= found.docs & sides.of(Split::Test);
        }
    }

    let tainted: BTreeSet<_> =
        test_ids.iter().filter(|(doc, _)| affected.contains(doc.0)).map(|(_, id)| id.clone()).collect();
    Ok(Audit {
        leaked: leaks.iter().any(|leaks| leaks.documents > 0),
        documents: Split::ALL.into_iter().map(|split| (split, sides.of(split).len())).collect(),
        test_affected: affected.len(),
        test_affected_share: share(affected.len(), sides.of(Split::Test).len()),
        leaks,
        clean_test_ids: options
            .clean_ids
            .then(|| test_ids.into_iter().map(|(_, id)| id).filter(|id| !tainted.contains(id)).collect()),
    })
}

/// The documents of `into` that have the same `tie` as one of `from`.
fn tied<T: Copy + Eq + std::hash::Hash>(
    from: &RoaringBitmap,
    into: &RoaringBitmap,
    mut tie: impl FnMut(DocId) -> Result<Option<T>>,
) -> Result<Found> {
    let (mut waiting, mut found) = (HashMap::<T, Vec<u32>>::new(), Found::default());
    for doc in into {
        tie(DocId(doc))?.inspect(|&tie| waiting.entry(tie).or_default().push(doc));
    }
    for other in from.iter().map(DocId) {
        if let Some(docs) = tie(other)?.and_then(|tie| waiting.remove(&tie)) {
            found.add(&docs, other);
        }
    }
    Ok(found)
}

fn grouped(context: Context, field: &String, from: &RoaringBitmap, into: &RoaringBitmap) -> Result<Found> {
    let mut values =
        group_values(context, std::slice::from_ref(field), |doc, _| from.contains(doc.0) || into.contains(doc.0))?;
    let (mut values, mut found) = (values.sorted()?.peekable(), Found::default());
    while let Some(first) = values.peek() {
        let (value, mut docs, mut other) = (first.as_ref().map_or(0, |first| first.0), Vec::new(), None);
        while let Some(entry) = values.next_if(|next| next.as_ref().map_or(true, |next| next.0 == value)) {
            let (_, doc) = entry?;
            if into.contains(doc.0) { docs.push(doc.0) } else { other = other.or(Some(doc)) }
        }
        other.filter(|_| !docs.is_empty()).inspect(|&other| found.add(&docs, other));
    }
    Ok(found)
}

impl Found {
    fn add(&mut self, docs: &[u32], other: DocId) {
        self.docs.extend(docs);
        self.values += 1;
        self.examples.extend((self.examples.len() < EXAMPLES).then_some((DocId(docs[0]), other)));
    }
}

fn example(
    context: Context,
    (doc, other): (DocId, DocId),
    field: Option<&String>,
    alternatives: &RoaringBitmap,
) -> Result<Example> {
    let (view, row) = (context.view, context.view.document(doc)?);
    let values = |doc| {
        let row = view.document(doc)?;
        field.map_or(Ok(Vec::new()), |field| Selector(field).values(view, &row, &view.envelope(doc, &row)?))
    };
    // A value may be any text of the record, so none is shown from a contaminated one.
    let theirs = if evals::overlaps(view, doc)?.is_empty() { values(other)? } else { Vec::new() };
    let value =
        values(doc)?.into_iter().find(|value| theirs.iter().any(|their| their.to_lowercase() == value.to_lowercase()));
    let mut nearby = Clusters::default().members(view, doc, 32)?;
    nearby.retain(|relative| alternatives.contains(relative.0));
    nearby.push(other);
    let similarities = similarity(view, context.sketcher, doc, &nearby)?;
    let (jaccard, other) =
        similarities.into_iter().zip(nearby).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((0.0, other));
    Ok(Example {
        id: row.document.id,
        other: view.document(other)?.document.id,
        jaccard: field.is_none().then_some(jaccard),
        value,
    })
}

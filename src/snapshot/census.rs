//! The first pass of a freeze: every candidate, with all that the later passes need to know about it.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::Context;
use super::fields::Selector;
use super::forest::Forest;
use super::languages::Languages;
use super::membership::BySplit;
use super::options::Plan;
use super::sorter::Sorter;
use super::stratify::stratum_name;
use crate::error::{Error, Result};
use crate::evals;
use crate::ids::{DocId, DocKey};
use crate::policy::Ranking;
use crate::record::Document;
use crate::store::{Part, Split, View, Withholding, tables};

const MAX_STRATA: usize = 1000;

/// Sorts by unit, then by cluster, and then the better document first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Candidate {
    pub unit: DocId,
    pub cluster: DocId,
    pub rank: Rank,
    pub facts: Facts,
    pub window: Option<Split>,
    /// Why it cannot be kept, whatever its relatives are.
    pub excluded: Option<Part>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Facts {
    pub key: DocKey,
    pub doc: DocId,
    /// The first of its exact group.
    pub group: DocId,
    pub has_relatives: bool,
    pub tokens: u32,
    pub language: u16,
    pub stratum: u16,
}

pub struct Census<'a> {
    pub candidates: Sorter<'a, Candidate>,
    pub clusters: Forest,
    /// The units that have a member in each split of the ledger.
    pub placed: BySplit,
    /// The units that have an eligible member in each window of time.
    pub windows: BySplit,
    pub languages: Languages,
    /// The values of the stratified field, by number.
    pub strata: Vec<String>,
    pub exact_duplicate_tokens: u64,
    pub groups: u64,
    pub distinct_clusters: u64,
    pub unknown_provenance: u64,
}

/// Sorts the better document first: by the policy's criteria, and then the longer. Of two near duplicates, the longer
/// is the less likely to lack something that the other has.
pub type Rank = ([u64; 4], u32);

pub fn rank(ranking: &Ranking, document: &Document, tokens: u32) -> Rank {
    let by_policy = ranking.rank(&document.source, document.license.as_deref(), document.quality, document.timestamp);
    (by_policy, u32::MAX - tokens)
}

/// The documents that overlap an active set without an approval.
pub fn quarantine(view: &View) -> Result<RoaringBitmap> {
    let (active, mut docs) = (evals::active_sets(view)?, RoaringBitmap::new());
    for row in view.scan::<tables::Overlaps>(&()) {
        let ((doc, set), _) = row?;
        if active.contains_key(&set) && view.get::<tables::Approvals>(&(doc, set))?.is_none() {
            docs.insert(doc.0);
        }
    }
    Ok(docs)
}

impl<'a> Census<'a> {
    pub fn take(context: Context<'a>, plan: &Plan, ledger: &BySplit) -> Result<Self> {
        let (view, splitting) = (context.view, &plan.splitting);
        let mut units = Forest::of_units(context, &splitting.group_by, |doc, source| {
            plan.takes(source) || ledger.splits(doc).next().is_some()
        })?;
        let quarantined = quarantine(view)?;
        let doubts = view.scan::<tables::Doubts>(&()).map(|row| Ok(row?.0.0)).collect::<Result<RoaringBitmap>>()?;
        let related =
            view.scan::<tables::Parents>(&view.index()).map(|row| Ok(row?.0.1.0)).collect::<Result<RoaringBitmap>>()?;

        let mut census = Self {
            candidates: Sorter::new(context),
            clusters: Forest::of_clusters(context)?,
            placed: BySplit::default(),
            windows: BySplit::default(),
            languages: Languages::default(),
            strata: Vec::new(),
            exact_duplicate_tokens: 0,
            groups: 0,
            distinct_clusters: 0,
            unknown_provenance: 0,
        };
        let (mut groups, mut clusters, mut strata) = (RoaringBitmap::new(), RoaringBitmap::new(), HashMap::new());
        let mut absent: BTreeSet<&str> = plan.sources.iter().map(String::as_str).collect();
        for placed in view.placed() {
            let (doc, row, placement) = placed?;
            let (document, unit, cluster) = (&row.document, units.root(doc), census.clusters.root(doc));
            ledger.splits(doc).for_each(|split| census.placed.insert(split, unit));
            if row.tombstone.is_some() || !plan.takes(&document.source) {
                continue;
            }
            absent.remove(document.source.as_str());

            let (window, in_doubt) = (splitting.window(document.timestamp), doubts.contains(doc.0));
            let excluded = match placement.group {
                _ if quarantined.contains(doc.0) => Some(Part::Quarantined),
                None => Some(Part::Withheld(Withholding::Empty)),
                _ if in_doubt => Some(Part::Withheld(Withholding::UnknownProvenance)),
                _ if splitting.cutoffs.is_some() && window.is_none() => Some(Part::Withheld(Withholding::NoTime)),
                _ => None,
            };
            if let (Some(window), None) = (window, excluded) {
                census.windows.insert(window, unit);
            }
            if let Some(group) = placement.group {
                clusters.insert(cluster.0);
                census.exact_duplicate_tokens +=
                    if groups.insert(group.0) { 0 } else { u64::from(placement.content.tokens) };
            }
            census.unknown_provenance += u64::from(in_doubt);
            // The manifest shows these values to every role, so none may come from a quarantined document.
            let value = match splitting.stratify.as_ref().filter(|_| excluded.is_none()) {
                Some(field) => Selector(field).values(view, &row, &view.envelope(doc, &row)?)?.join(","),
                None => String::new(),
            };
            let facts = Facts {
                key: document.key,
                doc,
                group: placement.group.unwrap_or(doc),
                has_relatives: related.contains(doc.0),
                tokens: placement.content.tokens,
                language: census.languages.number(document.language.as_deref(), placement.content.script),
                stratum: *strata.entry(stratum_name(value)).or_insert_with_key(|value| {
                    census.strata.push(value.clone());
                    census.strata.len() as u16 - 1
                }),
            };
            if strata.len() > MAX_STRATA {
                return Err(Error::Invalid(format!(
                    "the --stratify field has more values than the limit of {MAX_STRATA}, from the document {} on",
                    document.key
                )));
            }
            let rank = rank(&context.sketcher.policy.ranking, document, facts.tokens);
            census.candidates.push(Candidate { unit, cluster, rank, facts, window, excluded })?;
        }
        if let Some(source) = absent.first() {
            return Err(Error::not_found("document from the source", source));
        }
        if let (Some(field), [only]) = (&splitting.stratify, &census.strata[..])
            && only.is_empty()
        {
            return Err(Error::Invalid(format!("no document has a value for --stratify {field}; check its spelling")));
        }
        Ok(Self { groups: groups.len(), distinct_clusters: clusters.len(), ..census })
    }
}

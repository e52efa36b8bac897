//! Draws a stratified sample of a snapshot's removals and near misses.
//!
//! Documents are first drawn by what their rows say. Those are then screened: a kept one is a near miss
//! only if it has a kept neighbour, and some strata show only in the text. Each pair's weight undoes both steps.

use std::collections::{BTreeMap, BinaryHeap};

use hashbrown::HashMap;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::strata::Strata;
use super::{Pair, PairKey, describe};
use crate::error::{Error, Result};
use crate::ids::{DocId, SnapshotId, prefix};
use crate::index::{neighbours, similarity};
use crate::policy::Sketcher;
use crate::snapshot::{Manifest, Membership, relative, shuffled};
use crate::store::{PairKind, PairRow, Part, ReviewStratum, View, tables};

/// Documents screened in a stratum for each pair wanted from it.
const SCREENED_EACH: usize = 25;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct SampleOptions {
    /// The snapshot [default: the active one, or else the newest]
    pub snapshot: Option<String>,
    /// The most removals, and the most near misses, from each stratum
    #[arg(long, value_name = "N", default_value_t = Self::default().size)]
    pub size: u32,
    /// The same seed draws the same pairs
    #[arg(long, default_value_t)]
    pub seed: u64,
}

impl Default for SampleOptions {
    fn default() -> Self {
        Self { snapshot: None, size: 10, seed: 0 }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Sample {
    pub snapshot: String,
    pub policy: String,
    pub seed: u64,
    pub strata: Vec<SampledStratum>,
    pub pairs: Vec<Pair>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SampledStratum {
    pub kind: PairKind,
    pub stratum: ReviewStratum,
    pub sampled: u64,
    /// An estimate of how many the snapshot has.
    pub population: u64,
}

pub struct Sampler<'a> {
    pub view: &'a View<'a>,
    /// The snapshot's policy, which measures, and that of the view's index, which finds the pairs.
    pub sketchers: (&'a Sketcher, &'a Sketcher),
    pub snapshot: SnapshotId,
    pub manifest: &'a Manifest,
    pub membership: &'a Membership,
}

/// The documents of one kind and stratum, and those of them that come first in the seed's order.
#[derive(Default)]
struct Pool {
    population: u64,
    drawn: BinaryHeap<(u64, DocId)>,
}

impl Sampler<'_> {
    pub fn draw(&self, options: &SampleOptions) -> Result<Vec<PairRow>> {
        const LARGEST: u32 = 500;
        if !(1..=LARGEST).contains(&options.size) {
            return Err(Error::Invalid(format!("the size must be from 1 to {LARGEST}")));
        }
        let (size, mut scripts) = (options.size as usize, HashMap::new());
        let candidates = self.membership.candidates();
        for row in self.view.scan::<tables::Placements>(&self.view.index()) {
            let ((_, doc), placement) = row?;
            *scripts.entry(placement.content.script).or_default() += u64::from(candidates.contains(doc.0));
        }
        let (strata, mut rows) = (Strata::new(self.manifest, scripts), Vec::new());
        for ((kind, first_stratum), pool) in self.pools(&strata, size * SCREENED_EACH, options.seed)? {
            // Only where the text decides, or most are no pair at all, is there anything to screen for.
            let is_settled = kind == PairKind::Removal && first_stratum != ReviewStratum::General;
            let mut drawn = pool.drawn.into_sorted_vec();
            drawn.truncate(if is_settled { size } else { usize::MAX });
            let mut found = BTreeMap::<_, Vec<_>>::new();
            for &(_, doc) in &drawn {
                let Some(partner) = self.partner(kind, first_stratum, doc)? else { continue };
                let row = self.view.document(doc)?;
                let stratum = match first_stratum {
                    ReviewStratum::General => strata.of_text(&row.document, &self.view.text(&row)?),
                    known => known,
                };
                found.entry(stratum).or_default().push([doc, partner]);
            }
            for (stratum, pairs) in found {
                let weight =
                    pool.population as f64 / drawn.len() as f64 * pairs.len() as f64 / pairs.len().min(size) as f64;
                for docs in pairs.into_iter().take(size) {
                    rows.push(PairRow {
                        policy: self.manifest.policy.clone(),
                        policy_digest: self.manifest.policy_digest.clone(),
                        snapshot: self.manifest.name.clone(),
                        kind,
                        stratum,
                        docs,
                        jaccard: similarity(self.view, self.sketchers.0, docs[0], &docs[1..])?[0],
                        weight,
                        labels: BTreeMap::new(),
                    });
                }
            }
        }
        Ok(rows)
    }

    fn pools(&self, strata: &Strata, most: usize, seed: u64) -> Result<BTreeMap<(PairKind, ReviewStratum), Pool>> {
        let (view, mut pools) = (self.view, BTreeMap::<_, Pool>::new());
        let changed: RoaringBitmap = view.get::<tables::Changes>(&self.snapshot)?.unwrap_or_default();
        for placed in view.placed() {
            let (doc, row, placement) = placed?;
            let kind = match self.membership.part(doc).filter(|_| row.tombstone.is_none()) {
                Some(Part::Kept(_)) => PairKind::NearMiss,
                // Nobody needs to review a copy that is the same to the byte.
                Some(Part::Duplicate) => match self.keeper(doc)? {
                    Some(keeper) if view.document(keeper)?.holder != row.holder => PairKind::Removal,
                    _ => continue,
                },
                _ => continue,
            };
            let stratum = if changed.contains(doc.0) {
                ReviewStratum::Changed
            } else {
                strata.of_row(&row.document, placement.content)
            };
            let pool = pools.entry((kind, stratum)).or_default();
            pool.population += 1;
            pool.drawn.push((shuffled(row.document.key, seed), doc));
            if pool.drawn.len() > most {
                pool.drawn.pop();
            }
        }
        Ok(pools)
    }

    /// The kept document that stands for `doc`, unless it is deleted.
    fn keeper(&self, doc: DocId) -> Result<Option<DocId>> {
        let keeper = match self.membership.part(doc) {
            Some(Part::Kept(_)) => Some(doc),
            Some(Part::Duplicate) => relative(self.view, self.snapshot, doc)?.duplicate_of,
            _ => None,
        };
        Ok(keeper.filter(|&keeper| !self.view.is_deleted(keeper)))
    }

    /// The other half of `doc`'s pair, if it has one.
    fn partner(&self, kind: PairKind, stratum: ReviewStratum, doc: DocId) -> Result<Option<DocId>> {
        let (view, (own, indexed)) = (self.view, self.sketchers);
        if kind == PairKind::Removal {
            return self.keeper(doc);
        }
        let keepers = neighbours(view, indexed, doc)?.into_iter().filter_map(|other| self.keeper(other).transpose());
        let mut others = keepers.collect::<Result<Vec<_>>>()?;
        others.retain(|&other| other != doc);
        // What the live policy drops is worth a look however unlike the shadow finds it.
        let profile = view.document(doc)?.document.treatment.profile;
        let least = if stratum == ReviewStratum::Changed { 0.0 } else { own.candidate_threshold(profile) };
        let closest = similarity(view, own, doc, &others)?.into_iter().zip(others).max_by(|a, b| a.0.total_cmp(&b.0));
        Ok(closest.filter(|&(jaccard, _)| jaccard >= least).map(|(_, other)| other))
    }
}

/// Adds pairs to the queue. One that is there already keeps its labels.
pub fn enqueue(view: &mut View, manifest: &Manifest, seed: u64, rows: Vec<PairRow>) -> Result<Sample> {
    let (mut strata, mut pairs) = (BTreeMap::<_, (u64, f64)>::new(), BTreeMap::<PairKey, PairRow>::new());
    for row in rows {
        let mut keys = [view.document(row.docs[0])?.document.key, view.document(row.docs[1])?.document.key];
        keys.sort_unstable();
        let key = prefix(&Sha256::digest(format!("{} {:?} {} {}", row.policy_digest, row.kind, keys[0], keys[1])));
        // A near miss can be drawn from both its ends, and then stands for both.
        let weight = row.weight;
        pairs.entry(key).and_modify(|first| first.weight += weight).or_insert(row);
    }
    let mut listed = Vec::new();
    for (key, mut row) in pairs {
        let (sampled, population) = strata.entry((row.kind, row.stratum)).or_default();
        (*sampled, *population) = (*sampled + 1, *population + row.weight);
        row.labels = view.get::<tables::Pairs>(&key)?.map(|known| known.labels).unwrap_or_default();
        view.put::<tables::Pairs>(&key, &row);
        listed.push(describe(view, key, &row)?);
    }
    let stratum = |((kind, stratum), (sampled, population)): (_, (_, f64))| SampledStratum {
        kind,
        stratum,
        sampled,
        population: population.round() as u64,
    };
    let (snapshot, policy) = (manifest.name.clone(), manifest.policy.clone());
    Ok(Sample { snapshot, policy, seed, strata: strata.into_iter().map(stratum).collect(), pairs: listed })
}

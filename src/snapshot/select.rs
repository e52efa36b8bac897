//! Who is kept. Going down a cluster's ranks, a document is dropped only as a direct duplicate of one that is kept.

use hashbrown::HashMap;

use super::Context;
use crate::error::Result;
use crate::ids::{DocId, DocKey};
use crate::index::{BUCKET_CAP, shingles_of};
use crate::profile::{Profile, Treatment};
use crate::sketch::{Outline, ShingleSet, Sketch};

/// Exact comparisons for one document. Past these bounds it is kept, since that loses nothing.
const MOST_COMPARISONS: usize = 4;
const MOST_KEEPERS: usize = 100_000;
const CACHE_BYTES: usize = 16 << 20;

pub type Keeper = (DocId, DocKey);

/// Takes the eligible documents cluster by cluster, the best first.
pub struct Selection<'a> {
    context: Context<'a>,
    cluster: Option<DocId>,
    keepers: Vec<Keeper>,
    /// The keeper that stands for each exact group seen so far.
    groups: HashMap<DocId, u32>,
    shelves: HashMap<Profile, Shelf>,
}

/// The keepers as one profile sees them. It is filled only when a document has to be compared.
#[derive(Default)]
struct Shelf {
    outlines: Vec<Option<Outline>>,
    buckets: HashMap<u64, Vec<u32>>,
    sets: HashMap<u32, ShingleSet>,
    cached_bytes: usize,
}

impl<'a> Selection<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self { context, cluster: None, keepers: Vec::new(), groups: HashMap::new(), shelves: HashMap::new() }
    }

    /// The kept document that this one duplicates. With none, it is kept itself.
    pub fn duplicate_of(&mut self, cluster: DocId, group: DocId, candidate: Keeper) -> Result<Option<Keeper>> {
        if self.cluster.replace(cluster) != Some(cluster) {
            *self = Self { cluster: Some(cluster), ..Self::new(self.context) };
        }
        let keeper = match self.groups.get(&group) {
            Some(&keeper) => Some(keeper),
            None if self.keepers.is_empty() => None,
            None => self.near_keeper(candidate.0)?,
        };
        self.groups.insert(group, keeper.unwrap_or(self.keepers.len() as u32));
        self.keepers.extend(keeper.is_none().then_some(candidate));
        Ok(keeper.map(|keeper| self.keepers[keeper as usize]))
    }

    fn near_keeper(&mut self, doc: DocId) -> Result<Option<u32>> {
        let Context { view, sketcher, .. } = self.context;
        let row = view.document(doc)?;
        let treatment @ Treatment { profile, .. } = row.document.treatment;
        let ordered = sketcher.shingles_of(treatment, &view.text(&row)?);
        let Some(sketch) = sketcher.sketch(profile, ordered.clone()) else { return Ok(None) };
        let shelf = self.shelves.entry(profile).or_default();
        for &(keeper, _) in self.keepers.iter().take(MOST_KEEPERS).skip(shelf.outlines.len()) {
            shelf.add(sketcher.sketch(profile, shingles_of(view, sketcher, keeper, treatment)?));
        }

        let passage = profile.passage(
            sketcher.policy.passage_tokens as usize,
            sketcher.shingle_size(profile),
            sketch.shingles.len(),
        );
        for keeper in shelf.likeliest(&sketch, sketcher.threshold(profile)) {
            if !shelf.sets.contains_key(&keeper) {
                shelf.cache(keeper, shingles_of(view, sketcher, self.keepers[keeper as usize].0, treatment)?);
            }
            let set = &shelf.sets[&keeper];
            if !set.lacks(passage, &ordered) && set.jaccard(&sketch.shingles) >= sketcher.threshold(profile) {
                return Ok(Some(keeper));
            }
        }
        if shelf.outlines.len() < MOST_KEEPERS {
            shelf.add(Some(sketch));
        }
        Ok(None)
    }
}

impl Shelf {
    fn add(&mut self, sketch: Option<Sketch>) {
        let keeper = self.outlines.len() as u32;
        let Some(Sketch { shingles, outline, bands }) = sketch else { return self.outlines.push(None) };
        for band in bands {
            let bucket = self.buckets.entry(band).or_default();
            bucket.extend((bucket.len() < BUCKET_CAP).then_some(keeper));
        }
        self.outlines.push(Some(outline));
        if self.cached_bytes < CACHE_BYTES / 2 {
            self.cache(keeper, shingles);
        }
    }

    fn cache(&mut self, keeper: u32, shingles: Vec<u64>) {
        if self.cached_bytes > CACHE_BYTES {
            (self.sets, self.cached_bytes) = (HashMap::new(), 0);
        }
        let set = ShingleSet::new(shingles);
        self.cached_bytes += set.bytes();
        self.sets.insert(keeper, set);
    }

    fn likeliest(&self, sketch: &Sketch, threshold: f64) -> Vec<u32> {
        let mut sharing: Vec<u32> =
            sketch.bands.iter().filter_map(|band| self.buckets.get(band)).flatten().copied().collect();
        sharing.sort_unstable();
        sharing.dedup();
        let ceiling = |keeper: u32| Some((self.outlines[keeper as usize].as_ref()?.ceiling(&sketch.outline), keeper));
        let mut possible: Vec<_> =
            sharing.into_iter().filter_map(ceiling).filter(|&(ceiling, _)| ceiling >= threshold).collect();
        possible.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        possible.into_iter().take(MOST_COMPARISONS).map(|(_, keeper)| keeper).collect()
    }
}

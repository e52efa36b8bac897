//! Who is kept. Going down a cluster's ranks, a document is dropped only as a direct duplicate of one that is kept.

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::Context;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::ids::{DocId, DocKey};
use crate::index::{BUCKET_CAP, shingles_of};
use crate::profile::{Profile, Treatment};
use crate::sketch::{Outline, ShingleSet, Sketch, distinct};

/// Exact comparisons for one document. Past these bounds it is kept, since that loses nothing.
const MOST_COMPARISONS: usize = 4;
const MOST_KEEPERS: usize = 100_000;
const CACHE_BYTES: usize = 16 << 20;

pub type Keeper = (DocId, DocKey);

/// Comparisons that have been made, so that the next freeze, or the other side of a trial, need not read the texts.
#[derive(Default)]
pub struct Remembered(Mutex<HashMap<Question, Answer>>);

/// A document, a keeper, the units in a shingle and the tokens in a passage. A document's text never changes.
type Question = (DocId, DocId, u32, u32);

#[derive(Clone, Copy)]
struct Answer {
    jaccard: f64,
    has_own_passage: bool,
}

/// Takes the eligible documents cluster by cluster, the best first.
pub struct Selection<'a> {
    context: Context<'a>,
    cluster: Option<DocId>,
    keepers: Vec<Keeper>,
    /// The keeper that stands for each exact group seen so far.
    groups: HashMap<DocId, u32>,
    shelves: HashMap<Profile, Shelf>,
}

/// The keepers as one profile sees them. It is filled only as far as comparisons need.
#[derive(Default)]
struct Shelf {
    outlines: Vec<Option<Outline>>,
    buckets: HashMap<u64, Vec<u32>>,
    sets: HashMap<u32, ShingleSet>,
    cached_bytes: usize,
}

/// The shingles of the document that is being judged.
struct Judged {
    ordered: Buffer<u64>,
    distinct: Vec<u64>,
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
        let Context { view, sketcher, remembered, memory, .. } = self.context;
        let row = view.document(doc)?;
        let treatment @ Treatment { profile, .. } = row.document.treatment;
        let (size, passage_tokens, threshold) =
            (sketcher.shingle_size(profile), sketcher.policy.passage_tokens, sketcher.threshold(profile));
        let read = || view.text(&row).map(|text| sketcher.shingles_of(treatment, &text));
        let (shelf, mut judged, mut own_sketch) = (self.shelves.entry(profile).or_default(), None, None);
        let mut likeliest: Vec<u32> = (0..self.keepers.len().min(MOST_COMPARISONS) as u32).collect();
        if self.keepers.len() > MOST_COMPARISONS {
            let ordered = read()?;
            let Some(sketch) = sketcher.sketch(profile, &ordered) else { return Ok(None) };
            for &(keeper, _) in self.keepers.iter().take(MOST_KEEPERS).skip(shelf.outlines.len()) {
                shelf.add(sketcher.sketch(profile, &shingles_of(view, sketcher, keeper, treatment)?));
            }
            likeliest = shelf.likeliest(&sketch, threshold);
            (judged, own_sketch) = (Some(Judged { ordered, distinct: sketch.shingles.clone() }), Some(sketch));
        }
        for keeper in likeliest {
            let question = (doc, self.keepers[keeper as usize].0, size as u32, passage_tokens);
            let known = remembered.0.lock().get(&question).copied();
            let Answer { jaccard, has_own_passage } = match known {
                Some(answer) => answer,
                None => {
                    let own = judged.take().map_or_else(|| read().map(Judged::new), Ok)?;
                    if !shelf.sets.contains_key(&keeper) {
                        shelf.cache(keeper, &shingles_of(view, sketcher, question.1, treatment)?);
                    }
                    let (set, passage) =
                        (&shelf.sets[&keeper], profile.passage(passage_tokens as usize, size, own.distinct.len()));
                    let answer = Answer {
                        jaccard: set.jaccard(&own.distinct),
                        has_own_passage: set.lacks(passage, &own.ordered),
                    };
                    let mut remembered = remembered.0.lock();
                    if remembered.len() < memory / 64 / 80 {
                        remembered.insert(question, answer);
                    }
                    judged = Some(own);
                    answer
                }
            };
            if !has_own_passage && jaccard >= threshold {
                return Ok(Some(keeper));
            }
        }
        if own_sketch.is_some() && shelf.outlines.len() < MOST_KEEPERS {
            shelf.add(own_sketch);
        }
        Ok(None)
    }
}

impl Judged {
    fn new(ordered: Buffer<u64>) -> Self {
        Self { distinct: distinct(&ordered), ordered }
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
            self.cache(keeper, &shingles);
        }
    }

    fn cache(&mut self, keeper: u32, shingles: &[u64]) {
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

//! Who is kept. Going down a cluster's ranks, a document is dropped only if it is redundant to one that is kept.

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::Context;
use crate::error::Result;
use crate::ids::{DocId, DocKey};
use crate::index::{BUCKET_CAP, Clusters, Finding, Judged, MOST_COMPARISONS, Redundancy, Sets, shingles_of};
use crate::policy::Measure;
use crate::sketch::{Outline, Sketch, distinct};
use crate::store::DocumentRow;

/// Later keepers are not compared with, since keeping a document loses nothing.
const MOST_KEEPERS: usize = 100_000;

pub type Keeper = (DocId, DocKey);

/// Comparisons that have been made, so that the next freeze, or the other side of a trial, need not read the texts.
#[derive(Default)]
pub struct Remembered(Mutex<HashMap<Question, Finding>>);

/// All that a comparison depends on. A document's text never changes.
#[derive(PartialEq, Eq, Hash)]
struct Question {
    doc: DocId,
    keeper: DocId,
    shingle_size: u32,
    passage_tokens: u32,
    threshold_bits: u64,
}

/// Takes the eligible documents cluster by cluster, the best first.
pub struct Selection<'a> {
    context: Context<'a>,
    sets: Sets,
    witnesses: Sets,
    clusters: Clusters,
    cluster: Cluster,
}

/// The cluster that is under way.
#[derive(Default)]
struct Cluster {
    root: Option<DocId>,
    keepers: Vec<Keeper>,
    /// The keeper that stands for each exact group seen so far.
    groups: HashMap<DocId, u32>,
    indexes: HashMap<Measure, KeeperIndex>,
    asked_other_clusters: bool,
}

/// The keepers as one measure sees them. It is filled only as far as comparisons need.
#[derive(Default)]
struct KeeperIndex {
    outlines: Vec<Option<Outline>>,
    buckets: HashMap<u64, Vec<u32>>,
}

impl<'a> Selection<'a> {
    pub fn new(context: Context<'a>) -> Self {
        let sets = Sets::new(context.memory / 64);
        Self {
            context,
            sets,
            witnesses: Sets::new(context.memory / 128),
            clusters: Clusters::default(),
            cluster: Cluster::default(),
        }
    }

    /// The kept document that this one duplicates. With none, it is kept itself.
    pub fn duplicate_of(&mut self, root: DocId, group: DocId, candidate: Keeper) -> Result<Option<Keeper>> {
        if self.cluster.root != Some(root) {
            self.cluster = Cluster { root: Some(root), ..Cluster::default() };
            self.clusters.trim(self.context.memory / 12_000);
        }
        let keeper = match self.cluster.groups.get(&group) {
            Some(&keeper) => Some(keeper),
            None if self.cluster.keepers.is_empty() => None,
            None => self.near_keeper(candidate.0)?,
        };
        let Cluster { keepers, groups, .. } = &mut self.cluster;
        groups.insert(group, keeper.unwrap_or(keepers.len() as u32));
        if keeper.is_none() {
            keepers.push(candidate);
        }
        Ok(keeper.map(|keeper| keepers[keeper as usize]))
    }

    /// Whether a choice in the present cluster has depended on the headers and footers of others.
    pub fn has_asked_other_clusters(&self) -> bool {
        self.cluster.asked_other_clusters
    }

    fn near_keeper(&mut self, doc: DocId) -> Result<Option<u32>> {
        let Context { view, sketcher, remembered, memory, .. } = self.context;
        let row = view.document(doc)?;
        let treatment = row.document.treatment;
        let Some(threshold) = sketcher.drop_threshold(treatment) else { return Ok(None) };
        let measure = sketcher.measure_of(treatment);

        let mut sketch = None;
        let mut likeliest: Vec<u32> = (0..self.cluster.keepers.len() as u32).take(MOST_COMPARISONS).collect();
        if self.cluster.keepers.len() > MOST_COMPARISONS {
            sketch = sketcher.sketch(measure, &sketcher.shingles_of(treatment, &view.text(&row)?));
            let Some(sketch) = &sketch else { return Ok(None) };
            likeliest = self.index_of_keepers(measure)?.likeliest(sketch, threshold);
        }

        let mut shingles = sketch.as_ref().map(|sketch| sketch.shingles.clone());
        let mut redundancy = Redundancy {
            view,
            sketcher,
            sets: &mut self.sets,
            witnesses: &mut self.witnesses,
            clusters: &mut self.clusters,
        };
        for place in likeliest {
            let keeper = self.cluster.keepers[place as usize].0;
            let question = Question {
                doc,
                keeper,
                shingle_size: sketcher.shingle_size(treatment.profile) as u32,
                passage_tokens: sketcher.policy.passage_tokens,
                threshold_bits: threshold.to_bits(),
            };
            let known = remembered.0.lock().get(&question).copied();
            match known {
                Some(Finding::Distinct) => continue,
                Some(Finding::Redundant(_)) => return Ok(Some(place)),
                _ => {}
            }
            let shingles = match &mut shingles {
                Some(shingles) => shingles,
                unread => unread.insert(distinct_shingles(self.context, &row)?),
            };
            let judged = Judged { doc, treatment, content: view.placement(doc)?.content, shingles };
            let finding = redundancy.compare(judged, keeper, view.placement(keeper)?.content)?;
            if remembered.0.lock().len() < memory / 64 / 80 {
                remembered.0.lock().insert(question, finding);
            }
            let is_redundant = match finding {
                Finding::Distinct => false,
                Finding::Redundant(_) => true,
                Finding::RedundantIfFurniture(_) => {
                    self.cluster.asked_other_clusters = true;
                    redundancy.has_only_furniture(judged, keeper)?
                }
            };
            if is_redundant {
                return Ok(Some(place));
            }
        }
        // It is about to be a keeper, and need not be read again for that.
        if let Some(index) = self.cluster.indexes.get_mut(&measure).filter(|index| index.outlines.len() < MOST_KEEPERS)
        {
            index.add(sketch);
        }
        Ok(None)
    }

    fn index_of_keepers(&mut self, measure: Measure) -> Result<&KeeperIndex> {
        let Context { view, sketcher, .. } = self.context;
        let index = self.cluster.indexes.entry(measure).or_default();
        for &(keeper, _) in self.cluster.keepers.iter().take(MOST_KEEPERS).skip(index.outlines.len()) {
            index.add(sketcher.sketch(measure, &shingles_of(view, sketcher, keeper, measure.profile)?));
        }
        Ok(index)
    }
}

fn distinct_shingles(Context { view, sketcher, .. }: Context, row: &DocumentRow) -> Result<Vec<u64>> {
    Ok(distinct(&sketcher.shingles_of(row.document.treatment, &view.text(row)?)))
}

impl KeeperIndex {
    fn add(&mut self, sketch: Option<Sketch>) {
        let keeper = self.outlines.len() as u32;
        let Some(Sketch { outline, bands, .. }) = sketch else { return self.outlines.push(None) };
        for band in bands {
            let bucket = self.buckets.entry(band).or_default();
            bucket.extend((bucket.len() < BUCKET_CAP).then_some(keeper));
        }
        self.outlines.push(Some(outline));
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

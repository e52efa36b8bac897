//! The candidates for near edges: buckets propose, and outlines rule out. Exact Jaccard decides the rest.

use std::sync::Arc;

use hashbrown::HashMap;

use super::shingles::{Cache, Sets};
use crate::error::{Result, unless_damaged};
use crate::ids::DocId;
use crate::policy::{Measure, Sketcher};
use crate::profile::Profile;
use crate::sketch::{Outline, ShingleSet, Sketch};
use crate::store::{View, tables};

/// Boilerplate fills buckets, and comparing with all of a full one would take quadratic time.
pub const BUCKET_CAP: usize = 32;

/// Finds near duplicates. The documents of full buckets come up again and again, so they are cached.
pub struct Candidates {
    sketcher: Arc<Sketcher>,
    outlines: Cache<KnownOutline>,
    pub sets: Sets,
    /// Full buckets, which only a delete changes.
    full: HashMap<u64, Vec<DocId>>,
    most_full: usize,
}

/// Most documents are never a candidate, so an outline is stored only once it has been needed.
struct KnownOutline {
    outline: Outline,
    is_stored: bool,
}

impl Candidates {
    pub fn new(sketcher: Arc<Sketcher>, memory: usize) -> Self {
        Self {
            sketcher,
            outlines: Cache::new(memory / 32),
            sets: Cache::new(memory / 128),
            full: HashMap::new(),
            most_full: memory / 128 / 200,
        }
    }

    /// Puts `doc` in those of its buckets that have room, and returns the documents that were in any of them.
    pub fn file(&mut self, view: &mut View, doc: DocId, measure: Measure, sketch: &Sketch) -> Result<Vec<DocId>> {
        let (mut sharing, mut with_room, mut asked) =
            (Vec::new(), Vec::with_capacity(sketch.bands.len()), sketch.bands.clone());
        asked.retain(|band| self.full.get(band).inspect(|bucket| sharing.extend_from_slice(bucket)).is_none());
        if self.full.len() > self.most_full {
            self.full.clear();
        }
        for (&band, mut bucket) in asked.iter().zip(view.buckets(&asked)?) {
            bucket.retain(|&other| !view.is_deleted(other));
            sharing.extend_from_slice(&bucket);
            if bucket.len() >= BUCKET_CAP {
                self.full.insert(band, bucket);
            } else if !bucket.contains(&doc) {
                with_room.push(band);
                view.head.index.full_buckets += u64::from(bucket.len() + 1 == BUCKET_CAP);
            }
        }
        if !with_room.is_empty() && view.will_commit() {
            view.file_in_buckets(doc, &with_room);
            let known = || KnownOutline { outline: sketch.outline.clone(), is_stored: false };
            self.outlines.get((doc, measure.profile), || Ok((known(), sketch.outline.bytes())))?;
        }
        Ok(sharing)
    }

    /// Those of `sharing` that may be near the sketch's document, likeliest first.
    pub fn likeliest(
        &mut self,
        view: &mut View,
        mut sharing: Vec<DocId>,
        measure: Measure,
        sketch: &Sketch,
    ) -> Result<Vec<DocId>> {
        sharing.sort_unstable();
        sharing.dedup();
        let mut possible = Vec::new();
        for candidate in sharing {
            let outline = unless_damaged(self.outline(view, candidate, measure.profile))?;
            let ceiling = outline.map_or(1.0, |outline| outline.ceiling(&sketch.outline));
            if ceiling >= self.sketcher.threshold(measure) {
                possible.push((ceiling, candidate));
            }
        }
        possible.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(possible.into_iter().map(|(_, candidate)| candidate).collect())
    }

    fn outline(&mut self, view: &mut View, doc: DocId, profile: Profile) -> Result<&Outline> {
        let key = (view.index(), doc, profile as u8);
        let known = self.outlines.get((doc, profile), || {
            let stored = view.get::<tables::Outlines>(&key)?;
            let is_stored = stored.is_some();
            let work_out = || self.sets.of(view, &self.sketcher, doc, profile).map(ShingleSet::outline);
            let outline = stored.map_or_else(work_out, Ok)?;
            let bytes = outline.bytes();
            Ok((KnownOutline { outline, is_stored }, bytes))
        })?;
        if view.will_commit() && !std::mem::replace(&mut known.is_stored, true) {
            view.put::<tables::Outlines>(&key, &known.outline);
        }
        Ok(&known.outline)
    }
}

/// The few documents with other texts that share most buckets with `doc`. `sketcher` is that of the view's index.
pub fn neighbours(view: &View, sketcher: &Sketcher, doc: DocId) -> Result<Vec<DocId>> {
    const MOST: usize = 3;
    let row = view.document(doc)?;
    let (treatment, own) = (row.document.treatment, view.placement(doc)?.group);
    let measure = sketcher.measures(treatment).next().unwrap_or(Measure::TEXT);
    let shingles = sketcher.shingles_of(treatment.under(measure.profile), &view.text(&row)?);
    let Some(sketch) = sketcher.sketch(measure, &shingles) else { return Ok(Vec::new()) };
    let mut sharing = view.buckets(&sketch.bands)?.concat();
    sharing.retain(|&other| other != doc && !view.is_deleted(other));
    sharing.sort_unstable();
    let mut counted: Vec<_> =
        sharing.chunk_by(PartialEq::eq).map(|run| (std::cmp::Reverse(run.len()), run[0])).collect();
    counted.sort_unstable();
    let others = counted.into_iter().map(|(_, other)| Ok((view.placement(other)?.group != own).then_some(other)));
    others.filter_map(Result::transpose).take(MOST).collect()
}

//! Near edges: buckets propose, outlines rule out, and exact Jaccard decides.

use std::sync::Arc;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use crate::buffer::Buffer;
use crate::error::Result;
use crate::ids::DocId;
use crate::policy::Sketcher;
use crate::profile::{Profile, Treatment};
use crate::sketch::{Outline, ShingleSet, Sketch, distinct};
use crate::store::{Edge, View, tables};

/// Boilerplate fills buckets, and comparing with all of a full one would take quadratic time.
pub const BUCKET_CAP: usize = 32;

/// Finds near duplicates. The documents of full buckets come up again and again, so they are cached.
pub struct Candidates {
    sketcher: Arc<Sketcher>,
    outlines: Cache<KnownOutline>,
    sets: Cache<ShingleSet>,
    /// Full buckets, which only a delete changes.
    full: HashMap<u64, Vec<DocId>>,
    most_full: usize,
}

/// Most documents are never a candidate, so an outline is stored only once it has been needed.
struct KnownOutline {
    outline: Outline,
    is_stored: bool,
}

/// It is emptied when it is full, which costs nothing on a hit.
struct Cache<T> {
    entries: HashMap<(DocId, Profile), T>,
    bytes: usize,
    most_bytes: usize,
}

impl<T> Cache<T> {
    fn new(most_bytes: usize) -> Self {
        Self { entries: HashMap::new(), bytes: 0, most_bytes }
    }

    /// `load` gives the value and its size.
    fn get(&mut self, key: (DocId, Profile), load: impl FnOnce() -> Result<(T, usize)>) -> Result<&mut T> {
        if self.bytes > self.most_bytes {
            self.entries.clear();
            self.bytes = 0;
        }
        Ok(match self.entries.entry(key) {
            Entry::Occupied(cached) => cached.into_mut(),
            Entry::Vacant(slot) => {
                let (value, bytes) = load()?;
                self.bytes += bytes + 64;
                slot.insert(value)
            }
        })
    }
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
    pub fn file(&mut self, view: &mut View, doc: DocId, profile: Profile, sketch: &Sketch) -> Result<Vec<DocId>> {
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
            self.outlines.get((doc, profile), || Ok((known(), sketch.outline.bytes())))?;
        }
        Ok(sharing)
    }

    /// Those of `sharing` that may be near the sketch's document, likeliest first.
    pub fn likeliest(
        &mut self,
        view: &mut View,
        mut sharing: Vec<DocId>,
        profile: Profile,
        sketch: &Sketch,
    ) -> Result<Vec<DocId>> {
        sharing.sort_unstable();
        sharing.dedup();
        let mut possible = Vec::new();
        for candidate in sharing {
            let ceiling = self.outline(view, candidate, profile)?.ceiling(&sketch.outline);
            if ceiling >= self.sketcher.threshold(profile) {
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
            let work_out = || Self::set(&mut self.sets, &self.sketcher, view, (doc, profile)).map(ShingleSet::outline);
            let outline = stored.map_or_else(work_out, Ok)?;
            let bytes = outline.bytes();
            Ok((KnownOutline { outline, is_stored }, bytes))
        })?;
        if view.will_commit() && !std::mem::replace(&mut known.is_stored, true) {
            view.put::<tables::Outlines>(&key, &known.outline);
        }
        Ok(&known.outline)
    }

    fn set<'a>(
        sets: &'a mut Cache<ShingleSet>,
        sketcher: &Sketcher,
        view: &View,
        (doc, profile): (DocId, Profile),
    ) -> Result<&'a ShingleSet> {
        let set = sets.get((doc, profile), || {
            let set = ShingleSet::new(&shingles_of(view, sketcher, doc, Treatment { profile, syntax: None })?);
            let bytes = set.bytes();
            Ok((set, bytes))
        });
        set.map(|set| &*set)
    }

    pub fn verify(&mut self, view: &View, candidate: DocId, profile: Profile, sketch: &Sketch) -> Result<Option<Edge>> {
        let set = Self::set(&mut self.sets, &self.sketcher, view, (candidate, profile))?;
        let jaccard = set.jaccard(&sketch.shingles);
        Ok((jaccard >= self.sketcher.threshold(profile)).then_some(Edge { to: candidate, profile, jaccard }))
    }
}

/// A stored document's shingles in order, under the profile of `like`. It keeps its own syntax if it has one.
pub fn shingles_of(view: &View, sketcher: &Sketcher, doc: DocId, like: Treatment) -> Result<Buffer<u64>> {
    let row = view.document(doc)?;
    let own = row.document.treatment;
    Ok(sketcher.shingles_of(if own.profile == like.profile { own } else { like }, &view.text(&row)?))
}

/// Each of the others' exact Jaccard similarity with `doc`, under its profile. A copy's is 1, however short.
pub fn similarity(view: &View, sketcher: &Sketcher, doc: DocId, others: &[DocId]) -> Result<Vec<f64>> {
    if others.is_empty() {
        return Ok(Vec::new());
    }
    let (treatment, canonical) = (view.document(doc)?.document.treatment, view.placement(doc)?.content.canonical);
    let own = distinct(&shingles_of(view, sketcher, doc, treatment)?);
    let with = |&other: &DocId| match view.placement(other)?.content.canonical == canonical {
        true => Ok(1.0),
        false => Ok(ShingleSet::new(&shingles_of(view, sketcher, other, treatment)?).jaccard(&own)),
    };
    others.iter().map(with).collect()
}

/// The few documents with other texts that share most buckets with `doc`. `sketcher` is that of the view's index.
pub fn neighbours(view: &View, sketcher: &Sketcher, doc: DocId) -> Result<Vec<DocId>> {
    const MOST: usize = 3;
    let row = view.document(doc)?;
    let (treatment, own) = (row.document.treatment, view.placement(doc)?.group);
    let Some(sketch) = sketcher.sketch(treatment.profile, &sketcher.shingles_of(treatment, &view.text(&row)?)) else {
        return Ok(Vec::new());
    };
    let mut sharing = view.buckets(&sketch.bands)?.concat();
    sharing.retain(|&other| other != doc && !view.is_deleted(other));
    sharing.sort_unstable();
    let mut counted: Vec<_> =
        sharing.chunk_by(PartialEq::eq).map(|run| (std::cmp::Reverse(run.len()), run[0])).collect();
    counted.sort_unstable();
    let others = counted.into_iter().map(|(_, other)| Ok((view.placement(other)?.group != own).then_some(other)));
    others.filter_map(Result::transpose).take(MOST).collect()
}

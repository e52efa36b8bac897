//! The index of duplicates and relatives.
//!
//! Documents are *related* if they are exact copies, are near by Jaccard similarity, or have one prompt or URL.
//! That is generous, and makes clusters. A document is *redundant* only if it is an exact copy, or passes
//! `redundancy.rs`. That is strict, and alone decides what is dropped.
//!
//! Whether two documents are related depends on those two alone, so clusters do not depend on
//! arrival order. The one exception is a bucket that has reached its cap.

mod clusters;
mod fingerprint;
mod furniture;
mod keys;
mod near;
mod redundancy;
mod shingles;
mod unlink;

use std::sync::Arc;

pub use clusters::{Clusters, Exposure};
pub use fingerprint::{Fingerprint, Subject};
pub use furniture::furniture_keys;
pub use near::{BUCKET_CAP, neighbours};
pub use redundancy::{Finding, Judged, MOST_COMPARISONS, Redundancy};
pub use shingles::{Sets, shingles_of, similarity};

use self::near::Candidates;
use crate::error::{Result, unless_damaged};
use crate::ids::DocId;
use crate::policy::{Measure, Sketcher};
use crate::sketch::Sketch;
use crate::store::{Edge, Group, Placement, Relation, Standing, View};

pub struct Linked {
    pub standing: Standing,
    /// The document that holds this very text, or is to.
    pub holder: DocId,
    /// Documents that came to share a cluster with a member of an evaluation set.
    pub exposures: Vec<Exposure>,
    /// The digest of the name of the one field in which it differs from a relative.
    pub only_difference: Option<u32>,
}

/// Adds documents to one index. It caches rows, so it must hear of changes that are discarded or made
/// without it, and must not outlive a delete.
pub struct Linker {
    pub clusters: Clusters,
    pub sketcher: Arc<Sketcher>,
    candidates: Candidates,
    witnesses: Sets,
    memory: usize,
}

/// A document's entry into its exact group.
struct Enrolment<'a> {
    first: DocId,
    /// The document that stood for the group already.
    original: Option<DocId>,
    holder: DocId,
    /// The group, if it is new. It is stored with the document's placement.
    founded: Option<Group>,
    /// Its sketches that no copy has put in buckets.
    unfiled: Vec<&'a (Measure, Sketch)>,
}

/// What linking a document has found so far.
#[derive(Default)]
struct Found {
    edges: Vec<Edge>,
    exposures: Vec<Exposure>,
    /// The documents that it may be near, likeliest first.
    likeliest: Vec<DocId>,
    furniture_keys: Vec<u64>,
}

impl Linker {
    /// `memory` is the whole process's budget.
    pub fn new(sketcher: Arc<Sketcher>, memory: usize) -> Self {
        Self {
            clusters: Clusters::default(),
            candidates: Candidates::new(sketcher.clone(), memory),
            witnesses: Sets::new(memory / 128),
            sketcher,
            memory,
        }
    }

    /// Keeps the cache of clusters within its share of memory. Call it only between documents.
    pub fn trim(&mut self) {
        self.clusters.trim(self.memory / 12_000);
    }

    /// Drops what it cached of rows that can change.
    pub fn forget_changes(&mut self) {
        self.clusters = Clusters::default();
    }

    /// `doc` is the first that the view's index lacks.
    pub fn link(&mut self, view: &mut View, doc: DocId, print: &Fingerprint) -> Result<Linked> {
        let mut placement = Placement {
            content: print.content,
            group: None,
            leads: None,
            edges: Vec::new(),
            standing: Standing::Empty,
            fields: print.fields.clone(),
        };
        self.clusters.begin(view, doc, print.content);
        if print.content.is_empty {
            view.place(doc, &placement);
            return Ok(Linked { standing: Standing::Empty, holder: doc, exposures: Vec::new(), only_difference: None });
        }
        view.head.index.clusters += u64::from(!view.is_deleted(doc));
        let Enrolment { first, original, holder, founded, unfiled } = enrol(view, doc, print)?;
        let mut found = Found::default();
        for other in [first].into_iter().chain(print.deleted_original) {
            found.exposures.extend(self.clusters.join(view, doc, other)?);
        }
        for (measure, sketch) in unfiled {
            self.join_near(view, doc, print, (*measure, sketch), &mut found)?;
        }
        for edge in keys::relate(view, doc, &print.keys)?.into_iter().filter(|edge| Some(edge.to) != original) {
            found.exposures.extend(self.clusters.join(view, doc, edge.to)?);
            found.edges.push(edge);
        }

        let mut only_difference = None;
        placement.standing = match original {
            Some(original) => Standing::Exact(original),
            None => {
                only_difference = note_differences(view, print, &mut found.edges)?;
                self.standing_of_new_text(view, doc, print, &found)?
            }
        };
        if view.will_commit() && !found.furniture_keys.is_empty() {
            furniture::file(view, doc, found.furniture_keys)?;
        }
        placement.group = Some(first);
        placement.leads = founded;
        placement.edges = found.edges;
        view.place(doc, &placement);
        Ok(Linked { standing: placement.standing, holder, exposures: found.exposures, only_difference })
    }

    /// Files a sketch, and joins the document to every cluster that has a document near it.
    fn join_near(
        &mut self,
        view: &mut View,
        doc: DocId,
        print: &Fingerprint,
        (measure, sketch): (Measure, &Sketch),
        found: &mut Found,
    ) -> Result<()> {
        let sharing = self.candidates.file(view, doc, measure, sketch)?;
        for candidate in self.candidates.likeliest(view, sharing, measure, sketch)? {
            found.likeliest.push(candidate);
            let is_joined = self.clusters.root(view, candidate)? == self.clusters.root(view, doc)?;
            // The copy of a deleted text is in its cluster at once, but has yet to find a relative to name.
            if is_joined && !found.edges.is_empty() {
                continue;
            }
            // A damaged record must not stop others. It shares a bucket, so it is taken for a relative.
            let set = unless_damaged(self.candidates.sets.of(view, &self.sketcher, candidate, measure.profile))?;
            let jaccard = set.map(|set| set.jaccard(&sketch.shingles));
            if jaccard.is_some_and(|jaccard| jaccard < self.sketcher.threshold(measure)) {
                continue;
            }
            if let Some(set) = set.filter(|_| print.treatment.is_prose() && view.will_commit()) {
                found.furniture_keys.extend(furniture::keys_of_pair(&sketch.shingles, set));
            }
            view.head.index.near_edges += u64::from(!is_joined);
            found.edges.push(Edge { to: candidate, relation: Relation::Similar, jaccard });
            found.exposures.extend(self.clusters.join(view, doc, candidate)?);
        }
        Ok(())
    }

    /// A document is redundant only to one that is not, so that a filter keeps a direct duplicate of all that it drops.
    fn standing_of_new_text(
        &mut self,
        view: &View,
        doc: DocId,
        print: &Fingerprint,
        found: &Found,
    ) -> Result<Standing> {
        let Fingerprint { treatment, content, .. } = *print;
        let own = print.sketches.iter().find(|(measure, _)| measure.profile == treatment.profile);
        let may_be_dropped = !found.edges.is_empty() && self.sketcher.drop_threshold(treatment).is_some();
        if let Some((_, sketch)) = own.filter(|_| may_be_dropped) {
            let judged = Judged { doc, treatment, content, shingles: &sketch.shingles };
            let mut redundancy = Redundancy {
                view,
                sketcher: &self.sketcher,
                sets: &mut self.candidates.sets,
                witnesses: &mut self.witnesses,
                clusters: &mut self.clusters,
            };
            let mut compared = Vec::new();
            for &candidate in found.likeliest.iter().take(BUCKET_CAP) {
                let placement = view.placement(candidate)?;
                // In a storm of near copies, the one that is kept may have no room among the likeliest.
                let (keeper, keepers_content) = match placement.standing {
                    Standing::Near(keeper, _) if !view.is_deleted(keeper) => (keeper, view.placement(keeper)?.content),
                    _ => (candidate, placement.content),
                };
                if compared.contains(&keeper) {
                    continue;
                }
                if let Some(jaccard) = unless_damaged(redundancy.of(judged, keeper, keepers_content))?.flatten() {
                    return Ok(Standing::Near(keeper, jaccard));
                }
                compared.push(keeper);
                if compared.len() == MOST_COMPARISONS {
                    break;
                }
            }
        }
        let living = found.edges.iter().filter(|edge| !view.is_deleted(edge.to));
        let closest = living.max_by(|a, b| {
            a.relation.cmp(&b.relation).then(a.jaccard.unwrap_or(0.0).total_cmp(&b.jaccard.unwrap_or(0.0)))
        });
        Ok(closest.map_or(Standing::Alone, |&edge| Standing::Related(edge)))
    }
}

/// Marks the edges to examples that give another reply to the same prompt. Returns the digest of the name of the one
/// field in which the example differs from a relative, if there is one.
fn note_differences(view: &View, print: &Fingerprint, edges: &mut [Edge]) -> Result<Option<u32>> {
    let Some(own) = &print.fields else { return Ok(None) };
    let mut only_difference = None;
    for edge in edges.iter_mut().filter(|edge| !view.is_deleted(edge.to)) {
        let Some(other) = view.placement(edge.to)?.fields else { continue };
        if own.conflicts_with(&other) {
            edge.relation = Relation::Conflict;
        }
        only_difference = only_difference.or(own.only_difference(&other));
    }
    Ok(only_difference)
}

fn enrol<'a>(view: &mut View, doc: DocId, print: &'a Fingerprint) -> Result<Enrolment<'a>> {
    const SPELLINGS_REMEMBERED: usize = 8;
    const SKETCHES_REMEMBERED: usize = 32;
    let known =
        print.unchanged_group.clone().map_or_else(|| view.group(print.content.canonical), |known| Ok(Some(known)))?;
    let mut group = known.clone().unwrap_or(Group::vacant(doc));
    let (original, mut holder, mut unfiled) = (group.living, print.holder.unwrap_or(doc), Vec::new());
    if !view.is_deleted(doc) {
        group.living.get_or_insert(doc);
    }
    if let Some(spelling) = print.spelling {
        match group.spellings.iter().find(|known| known.0 == spelling) {
            Some(&(_, earlier)) => holder = earlier,
            None if group.spellings.len() < SPELLINGS_REMEMBERED => group.spellings.push((spelling, holder)),
            None => {}
        }
    }
    for entry @ (measure, sketch) in &print.sketches {
        // Copies share their `text` shingles. Other profiles read line ends and file types, so theirs may differ.
        let digest = || sketch.shingles.iter().fold(measure.seed(), |sum, &shingle| sum.wrapping_add(shingle));
        match *measure {
            Measure::TEXT if original.is_some() => continue,
            Measure::TEXT => {}
            _ if group.sketches.contains(&digest()) => continue,
            _ => group.sketches.extend((group.sketches.len() < SKETCHES_REMEMBERED).then(digest)),
        }
        unfiled.push(entry);
    }
    let first = group.first;
    let founded = match known {
        None => Some(group),
        Some(known) if known == group => None,
        Some(_) => view.update_group(group).map(|()| None)?,
    };
    Ok(Enrolment { first, original, holder, founded, unfiled })
}

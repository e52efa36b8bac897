//! The duplicate index: exact groups, near edges and clusters.
//!
//! Whether two documents have an edge depends on those two alone, so clusters do not depend on
//! arrival order. The one exception is a bucket that has reached its cap.

mod clusters;
mod fingerprint;
mod near;
mod unlink;

use std::sync::Arc;

pub use clusters::{Clusters, Exposure};
pub use fingerprint::{Fingerprint, linked_under};
pub use near::{BUCKET_CAP, neighbours, shingles_of, similarity};

use self::near::Candidates;
use crate::error::Result;
use crate::ids::DocId;
use crate::policy::Sketcher;
use crate::profile::Profile;
use crate::sketch::Sketch;
use crate::store::{Edge, Group, Placement, View};

/// How a new document relates to those before it.
pub enum Relation {
    None,
    Empty,
    Exact(DocId),
    Near(Edge),
}

pub struct Linked {
    pub relation: Relation,
    /// The document that holds this very text, or is to.
    pub holder: DocId,
    /// Documents that came to share a cluster with a member of an evaluation set.
    pub exposures: Vec<Exposure>,
}

/// Adds documents to one index. It caches rows, so it must hear of changes that are discarded or made
/// without it, and must not outlive a delete.
pub struct Linker {
    pub clusters: Clusters,
    pub sketcher: Arc<Sketcher>,
    candidates: Candidates,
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
    unfiled: Vec<&'a (Profile, Sketch)>,
}

impl Linker {
    /// `memory` is the whole process's budget.
    pub fn new(sketcher: Arc<Sketcher>, memory: usize) -> Self {
        Self { clusters: Clusters::default(), candidates: Candidates::new(sketcher.clone(), memory), sketcher, memory }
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
        let mut placement = Placement { content: print.content, group: None, leads: None, edges: Vec::new() };
        let mut linked = Linked { relation: Relation::Empty, holder: doc, exposures: Vec::new() };
        self.clusters.begin(view, doc, print.content);
        if !print.content.is_empty {
            view.head.index.clusters += u64::from(!view.is_deleted(doc));
            let Enrolment { first, original, holder, founded, unfiled } = enrol(view, doc, print)?;
            linked.exposures = self.clusters.join(view, doc, first)?;
            for (profile, sketch) in unfiled {
                let sharing = self.candidates.file(view, doc, *profile, sketch)?;
                for candidate in self.candidates.likeliest(view, sharing, *profile, sketch)? {
                    let is_joined = self.clusters.root(view, candidate)? == self.clusters.root(view, doc)?;
                    // The copy of a deleted text is in its cluster at once, but has yet to find an original.
                    if is_joined && (original.is_some() || *profile != print.profile || !placement.edges.is_empty()) {
                        continue;
                    }
                    if let Some(edge) = self.candidates.verify(view, candidate, *profile, sketch)? {
                        view.head.index.near_edges += u64::from(!is_joined);
                        placement.edges.push(edge);
                        linked.exposures.extend(self.clusters.join(view, doc, candidate)?);
                    }
                }
            }
            let own_edges = placement.edges.iter().filter(|edge| edge.profile == print.profile);
            let closest = own_edges.max_by(|a, b| a.jaccard.total_cmp(&b.jaccard)).copied();
            linked.relation = original.map(Relation::Exact).or(closest.map(Relation::Near)).unwrap_or(Relation::None);
            (linked.holder, placement.group, placement.leads) = (holder, Some(first), founded);
        }
        view.place(doc, &placement);
        Ok(linked)
    }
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
    for entry @ (profile, sketch) in &print.sketches {
        // Copies share their `text` shingles. Other profiles read line ends and file types, so theirs may differ.
        let digest = || sketch.shingles.iter().fold(*profile as u64, |sum, &shingle| sum.wrapping_add(shingle));
        match profile {
            Profile::Text if original.is_some() => continue,
            Profile::Text => {}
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

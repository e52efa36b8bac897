//! The duplicate index: exact groups, near edges and clusters.
//!
//! Whether two documents have an edge depends on those two alone, so clusters do not depend on
//! arrival order. The one exception is a bucket that has reached its cap.

mod clusters;
mod near;

use xxhash_rust::xxh3::xxh3_128;

pub use clusters::{Clusters, Exposure};
pub use near::{BUCKET_CAP, shingles_of, similarity};

use self::near::Candidates;
use crate::error::Result;
use crate::ids::{CanonicalHash, DocId};
use crate::policy::Sketcher;
use crate::profile::{Profile, Treatment};
use crate::sketch::Sketch;
use crate::store::{Edge, Group, Placement, View, tables};
use crate::text::{Analysed, main_script};

/// What the index needs to know about a text. Making it changes nothing, so workers do it in parallel.
pub struct Fingerprint {
    canonical: CanonicalHash,
    is_empty: bool,
    /// Where this very text is known to be stored.
    pub stored_text: Option<DocId>,
    /// Tells apart the texts of one exact group, so that each is stored once.
    spelling: [u8; 16],
    tokens: u32,
    script: [u8; 4],
    profile: Profile,
    /// Under its own profile first, and then under `text`.
    sketches: Vec<(Profile, Sketch)>,
}

impl Fingerprint {
    /// Spares the `text` sketch of a copy that `view` has already, since groups are never removed.
    pub fn new(
        view: &View,
        sketcher: &Sketcher,
        treatment: Treatment,
        text: &str,
        analysed: &Analysed,
    ) -> Result<Self> {
        let (canonical, spelling) = (analysed.canonical_hash(), xxh3_128(text.as_bytes()).to_le_bytes());
        // For a short text, the lookup would cost more than it could save.
        let group =
            if text.len() < 2048 { None } else { view.get::<tables::Canonical>(&(view.head.index, canonical))? };
        let is_needed = |treatment: &Treatment| group.is_none() || treatment.profile != Profile::Text;
        let also = (treatment.profile != Profile::Text).then_some(Treatment::TEXT);
        let sketch = |treatment: Treatment| {
            Some((treatment.profile, sketcher.sketch(treatment.profile, sketcher.shingles(treatment, text, analysed))?))
        };
        Ok(Self {
            canonical,
            stored_text: group
                .iter()
                .flat_map(|group| &group.spellings)
                .find(|known| known.0 == spelling)
                .map(|known| known.1),
            is_empty: analysed.text().is_empty(),
            spelling,
            tokens: analysed.text_tokens() as u32,
            script: main_script(analysed.text()),
            profile: treatment.profile,
            sketches: [treatment].into_iter().chain(also).filter(is_needed).filter_map(sketch).collect(),
        })
    }
}

/// How a new document relates to those before it.
pub enum Relation {
    None,
    Empty,
    Exact(DocId),
    Near(Edge),
}

pub struct Linked {
    pub relation: Relation,
    /// The document under which this very text is stored, or is to be.
    pub text: DocId,
    /// Documents that came to share a cluster with a member of an evaluation set.
    pub exposures: Vec<Exposure>,
}

/// Adds documents to the index. It caches rows, so it must hear of changes that are discarded or made without it.
pub struct Linker<'a> {
    pub clusters: Clusters,
    candidates: Candidates<'a>,
}

impl<'a> Linker<'a> {
    /// `memory` is the whole process's budget.
    pub fn new(sketcher: &'a Sketcher, memory: usize) -> Self {
        Self { clusters: Clusters::default(), candidates: Candidates::new(sketcher, memory) }
    }

    /// Drops what it cached of rows that can change.
    pub fn forget_changes(&mut self) {
        self.clusters = Clusters::default();
    }

    pub fn link(&mut self, view: &mut View, doc: DocId, print: &Fingerprint) -> Result<Linked> {
        const SPELLINGS_REMEMBERED: usize = 8;
        let (index, &Fingerprint { canonical, tokens, script, .. }) = (view.head.index, print);
        let mut placement = Placement { canonical, group: None, tokens, script, edges: Vec::new() };
        let mut linked = Linked { relation: Relation::Empty, text: doc, exposures: Vec::new() };
        self.clusters.begin(doc, canonical);
        if print.is_empty {
            view.put::<tables::Placements>(&(index, doc), &placement);
            return Ok(linked);
        }

        view.head.clusters += 1;
        let known = view.get::<tables::Canonical>(&(index, canonical))?;
        let mut group = known.unwrap_or(Group { first: doc, spellings: Vec::new(), sketches: Vec::new() });
        let known_size = group.spellings.len() + group.sketches.len();
        match group.spellings.iter().find(|(spelling, _)| *spelling == print.spelling) {
            Some(&(_, holder)) => linked.text = holder,
            None if group.spellings.len() < SPELLINGS_REMEMBERED => group.spellings.push((print.spelling, doc)),
            None => {}
        }
        linked.exposures = self.clusters.join(view, doc, group.first)?;

        for (profile, sketch) in &print.sketches {
            // Copies share their `text` shingles. Other profiles read line ends and file types, so theirs may differ.
            let digest = || sketch.shingles.iter().fold(*profile as u64, |sum, &shingle| sum.wrapping_add(shingle));
            match profile {
                Profile::Text if group.first != doc => continue,
                Profile::Text => {}
                _ if group.sketches.contains(&digest()) => continue,
                _ => group.sketches.push(digest()),
            }
            for candidate in self.candidates.propose(view, doc, *profile, sketch)? {
                if self.clusters.root(view, candidate)? == self.clusters.root(view, doc)? {
                    continue;
                }
                if let Some(edge) = self.candidates.verify(view, candidate, *profile, sketch)? {
                    view.head.near_edges += 1;
                    placement.edges.push(edge);
                    linked.exposures.extend(self.clusters.join(view, doc, candidate)?);
                }
            }
        }

        let own_edges = placement.edges.iter().filter(|edge| edge.profile == print.profile);
        linked.relation = match own_edges.max_by(|a, b| a.jaccard.total_cmp(&b.jaccard)) {
            _ if group.first != doc => Relation::Exact(group.first),
            Some(&closest) => Relation::Near(closest),
            None => Relation::None,
        };
        placement.group = Some(group.first);
        view.put::<tables::Placements>(&(index, doc), &placement);
        if group.spellings.len() + group.sketches.len() > known_size {
            view.put::<tables::Canonical>(&(index, canonical), &group);
        }
        Ok(linked)
    }
}

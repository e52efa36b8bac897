//! Union-find over documents. Joining by size keeps every path under 32 steps, so reads never write.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use crate::error::Result;
use crate::ids::{ClusterId, DocId};
use crate::store::{Content, Node, Taint, View, tables};

/// Documents that a taint has just reached through their cluster.
pub struct Exposure {
    pub taint: Taint,
    pub docs: Vec<DocId>,
}

/// Reads and changes the clusters of one view, through a cache of its nodes.
#[derive(Default)]
pub struct Clusters {
    nodes: HashMap<DocId, Node>,
}

fn alone(view: &View, doc: DocId, content: Content) -> Node {
    let living = u32::from(!view.is_deleted(doc));
    Node { parent: doc, next: doc, size: 1, living, id: ClusterId::from(content.canonical), taints: Vec::new() }
}

impl Clusters {
    /// Bounds the cache. Call it only between documents.
    pub fn trim(&mut self, most: usize) {
        if self.nodes.len() > most {
            self.nodes.clear();
        }
    }

    /// Introduces a document that is not stored yet.
    pub(super) fn begin(&mut self, view: &View, doc: DocId, content: Content) {
        self.nodes.insert(doc, alone(view, doc, content));
    }

    /// Counts a deleted document out of its cluster, which it still holds together.
    pub(super) fn leave(&mut self, view: &mut View, doc: DocId) -> Result<()> {
        let mut root = self.cluster(view, doc)?;
        if view.get::<tables::Parents>(&(view.index(), root.parent))?.is_some() {
            root.living -= 1;
            self.save(view, root.parent, root.clone());
        }
        view.head.index.clusters -= u64::from(root.living == 0);
        Ok(())
    }

    fn node(&mut self, view: &View, doc: DocId) -> Result<&mut Node> {
        Ok(match self.nodes.entry(doc) {
            Entry::Occupied(cached) => cached.into_mut(),
            Entry::Vacant(slot) => slot.insert(match view.get::<tables::Parents>(&(view.index(), doc))? {
                Some(node) => node,
                None => alone(view, doc, view.placement(doc)?.content),
            }),
        })
    }

    fn save(&mut self, view: &mut View, doc: DocId, node: Node) {
        view.put::<tables::Parents>(&(view.index(), doc), &node);
        self.nodes.insert(doc, node);
    }

    pub fn root(&mut self, view: &View, mut doc: DocId) -> Result<DocId> {
        loop {
            match self.node(view, doc)?.parent {
                parent if parent == doc => return Ok(doc),
                parent => doc = parent,
            }
        }
    }

    /// The root node of the document's cluster.
    pub fn cluster(&mut self, view: &View, doc: DocId) -> Result<Node> {
        let root = self.root(view, doc)?;
        self.node(view, root).cloned()
    }

    /// Up to `most` documents of the cluster, starting with `doc`.
    pub fn members(&mut self, view: &View, doc: DocId, most: usize) -> Result<Vec<DocId>> {
        let (mut members, mut next) = (vec![doc], self.node(view, doc)?.next);
        while next != doc && members.len() < most {
            members.push(next);
            next = self.node(view, next)?.next;
        }
        Ok(members)
    }

    /// Makes two documents' clusters one, and returns those whom the other side's taints now reach.
    pub(super) fn join(&mut self, view: &mut View, a: DocId, b: DocId) -> Result<Vec<Exposure>> {
        let (mut large, mut small) = (self.cluster(view, b)?, self.cluster(view, a)?);
        if large.parent == small.parent {
            return Ok(Vec::new());
        }
        if large.size < small.size {
            std::mem::swap(&mut large, &mut small);
        }
        let mut exposures = Vec::new();
        for taint in large.taints.clone() {
            exposures.extend(self.expose(view, &mut small, taint)?);
        }
        for taint in std::mem::take(&mut small.taints) {
            exposures.extend(self.expose(view, &mut large, taint)?);
        }
        std::mem::swap(&mut large.next, &mut small.next);
        view.head.index.clusters -= u64::from(large.living > 0 && small.living > 0);
        large.size += small.size;
        large.living += small.living;
        large.id = large.id.min(small.id);
        self.save(view, small.parent, Node { parent: large.parent, ..small });
        self.save(view, large.parent, large);
        Ok(exposures)
    }

    /// Taints the cluster of `taint.via`, unless that set has tainted it already.
    pub fn taint(&mut self, view: &mut View, taint: Taint) -> Result<Option<Exposure>> {
        let mut root = self.cluster(view, taint.via)?;
        let exposure = self.expose(view, &mut root, taint)?;
        if exposure.is_some() {
            self.save(view, root.parent, root);
        }
        Ok(exposure)
    }

    fn expose(&mut self, view: &View, root: &mut Node, taint: Taint) -> Result<Option<Exposure>> {
        if root.taints.iter().any(|known| known.set == taint.set) {
            return Ok(None);
        }
        root.taints.push(taint);
        Ok(Some(Exposure { taint, docs: self.members(view, root.parent, usize::MAX)? }))
    }
}

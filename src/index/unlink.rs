//! Takes deleted documents out of an index. Their clusters stay whole, and the rest of each stays findable.

use std::collections::BTreeSet;

use hashbrown::HashSet;

use super::{Fingerprint, Linker, enrol};
use crate::error::Result;
use crate::ids::DocId;
use crate::profile::Profile;
use crate::store::{Group, View, tables};

impl Linker {
    /// `docs` are buried already. Returns the holders whose texts the rest of their clusters need.
    pub fn unlink(&mut self, view: &mut View, docs: &[DocId]) -> Result<HashSet<DocId>> {
        let (index, indexed, mut roots) = (view.index(), view.head.index.documents, BTreeSet::new());
        for &doc in docs.iter().filter(|doc| doc.0 < indexed) {
            if view.placement(doc)?.group.is_some() {
                self.clusters.leave(view, doc)?;
                roots.insert(self.clusters.root(view, doc)?);
            }
            for profile in [Profile::Text, view.document(doc)?.document.treatment.profile] {
                view.delete::<tables::Outlines>(&(index, doc, profile as u8));
            }
        }
        let mut needed = HashSet::new();
        for root in roots {
            self.clusters.trim();
            self.file_again(view, root, &mut needed)?;
        }
        Ok(needed)
    }

    /// A deleted document may have stood for its copies, or filled a bucket that a relative now has room in.
    fn file_again(&mut self, view: &mut View, root: DocId, holders: &mut HashSet<DocId>) -> Result<()> {
        let (mut members, mut groups, mut done) =
            (self.clusters.members(view, root, usize::MAX)?, HashSet::new(), HashSet::new());
        members.sort_unstable();
        for doc in members {
            let placement = view.placement(doc)?;
            if let Some(first) = placement.group.filter(|&first| groups.insert(first)) {
                view.put::<tables::Canonical>(&(view.index(), placement.content.canonical), &Group::vacant(first));
            }
            if view.is_deleted(doc) {
                continue;
            }
            let row = view.document(doc)?;
            holders.insert(row.holder);
            if done.insert((row.holder, row.document.treatment)) {
                let print = Fingerprint::of_stored(view, &self.sketcher, &row)?;
                for (profile, sketch) in enrol(view, doc, &print)?.unfiled {
                    self.candidates.file(view, doc, *profile, sketch)?;
                }
            }
        }
        Ok(())
    }
}

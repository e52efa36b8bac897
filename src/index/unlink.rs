//! Takes deleted documents out of an index. Their clusters stay whole, and the rest of each stays findable.

use std::collections::BTreeMap;

use hashbrown::HashSet;

use super::{BUCKET_CAP, Fingerprint, Linker, enrol, shingles_of};
use crate::error::{Result, unless_damaged};
use crate::ids::DocId;
use crate::policy::Measure;
use crate::store::{Group, View, tables};

/// What one cluster has lost.
#[derive(Default)]
struct Loss {
    /// The exact groups that a deleted document may have stood for.
    groups: HashSet<DocId>,
    /// Whether a bucket that may have turned a relative away has room now.
    made_room: bool,
}

impl Linker {
    /// `docs` are buried already, but still have their texts. Returns the holders whose texts their copies need.
    pub fn unlink(&mut self, view: &mut View, docs: &[DocId]) -> Result<HashSet<DocId>> {
        let (index, indexed, mut losses) = (view.index(), view.head.index.documents, BTreeMap::<_, Loss>::new());
        let (leaving, mut examined) = (HashSet::from_iter(docs.iter().copied()), HashSet::new());
        for &doc in docs.iter().filter(|doc| doc.0 < indexed) {
            let Some(group) = view.placement(doc)?.group else { continue };
            self.clusters.leave(view, doc)?;
            let cluster = self.clusters.cluster(view, doc)?;
            let loss = losses.entry(cluster.parent).or_default();
            loss.groups.insert(group);
            let row = view.document(doc)?;
            for measure in self.sketcher.measures(row.document.treatment) {
                let outline = (index, doc, measure.profile as u8);
                if view.get::<tables::Outlines>(&outline)?.is_some() {
                    view.delete::<tables::Outlines>(&outline);
                }
                // Copies of one text have the same buckets.
                if !loss.made_room && cluster.living > 0 && examined.insert((row.holder, measure)) {
                    loss.made_room = self.has_a_full_bucket_with(view, (doc, measure), &leaving)?;
                }
            }
        }
        let mut needed = HashSet::new();
        for (root, loss) in losses {
            self.trim();
            self.file_again(view, root, &loss, &mut needed)?;
        }
        Ok(needed)
    }

    fn has_a_full_bucket_with(
        &self,
        view: &View,
        (doc, measure): (DocId, Measure),
        leaving: &HashSet<DocId>,
    ) -> Result<bool> {
        let Some(shingles) = unless_damaged(shingles_of(view, &self.sketcher, doc, measure.profile))? else {
            return Ok(true);
        };
        let bands = self.sketcher.sketch(measure, &shingles).map(|sketch| sketch.bands).unwrap_or_default();
        Ok(view
            .buckets(&bands)?
            .iter()
            .any(|bucket| bucket.len() >= BUCKET_CAP && bucket.iter().any(|doc| leaving.contains(doc))))
    }

    fn file_again(&mut self, view: &mut View, root: DocId, loss: &Loss, holders: &mut HashSet<DocId>) -> Result<()> {
        let (mut members, mut vacated, mut done) =
            (self.clusters.members(view, root, usize::MAX)?, HashSet::new(), HashSet::new());
        members.sort_unstable();
        for doc in members {
            let placement = view.placement(doc)?;
            let Some(first) = placement.group.filter(|group| loss.made_room || loss.groups.contains(group)) else {
                continue;
            };
            if vacated.insert(first) {
                view.update_group(Group::vacant(first))?;
            }
            if view.is_deleted(doc) {
                continue;
            }
            let row = view.document(doc)?;
            holders.insert(row.holder);
            if done.insert((row.holder, row.document.treatment))
                && let Some(print) = unless_damaged(Fingerprint::of_stored(view, &self.sketcher, doc, &row))?
            {
                for (measure, sketch) in enrol(view, doc, &print)?.unfiled {
                    self.candidates.file(view, doc, *measure, sketch)?;
                }
            }
        }
        Ok(())
    }
}

//! Works out again how far some documents' contamination goes, without writing anything.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;

use crate::error::Result;
use crate::ids::{DocId, SetId};
use crate::index::Clusters;
use crate::store::{Overlap, View, tables};

/// Every recorded overlap, by set and document.
pub fn set_overlaps(view: &View) -> Result<BTreeMap<SetId, BTreeMap<DocId, Overlap>>> {
    let mut sets = BTreeMap::<_, BTreeMap<_, _>>::new();
    for row in view.scan::<tables::Overlaps>(&()) {
        let ((doc, set), overlap) = row?;
        sets.entry(set).or_default().insert(doc, overlap);
    }
    Ok(sets)
}

/// `sources` and all that they contaminate. Each has a flag for whether it stands for a whole member, and so taints
/// its cluster in `view`.
pub fn reach(
    view: &View,
    mut sources: Vec<(DocId, bool)>,
    children: impl Fn(DocId) -> Result<Vec<DocId>>,
) -> Result<RoaringBitmap> {
    let mut clusters = Clusters::default();
    let mut reached = RoaringBitmap::new();
    let mut reached_whole = RoaringBitmap::new();
    let mut tainted_roots = RoaringBitmap::new();
    while let Some((doc, is_whole)) = sources.pop() {
        let is_new = reached.insert(doc.0);
        let becomes_whole = is_whole && reached_whole.insert(doc.0);
        if is_new || becomes_whole {
            sources.extend(children(doc)?.into_iter().map(|child| (child, is_whole)));
        }
        if becomes_whole && tainted_roots.insert(clusters.root(view, doc)?.0) {
            sources.extend(clusters.members(view, doc, usize::MAX)?.into_iter().map(|relative| (relative, true)));
        }
    }
    Ok(reached)
}

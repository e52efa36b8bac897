//! The records that a snapshot keeps, in the order of an export.

use hashbrown::HashMap;

use super::Context;
use super::assign::shuffled;
use super::members::relative;
use super::membership::Membership;
use super::sorter::Sorter;
use crate::error::{Error, Result};
use crate::ids::{DocId, SnapshotId};
use crate::record::Fields;
use crate::store::{DocumentRow, Part, Split, Whereabouts, tables};

pub const CLUSTER_FIELDS: [&str; 2] = ["duplicateClusterId", "duplicateClusterSize"];

/// Hands `each` the records of one split, each as one line of JSON, in an order that their keys decide.
pub fn records(
    context: Context,
    (snapshot, membership): (SnapshotId, &Membership),
    split: Split,
    with_cluster: bool,
    mut each: impl FnMut(DocId, &[u8]) -> Result<()>,
) -> Result<()> {
    let (view, mut order) = (context.view, Sorter::new(context));
    let mut repeated = HashMap::new();
    for row in view.scan::<tables::Relatives>(&snapshot).take_while(|_| split == Split::Train) {
        let ((_, doc), relative) = row?;
        repeated.extend((relative.repeats > 1).then_some((doc, relative.repeats)));
    }
    for row in view.documents(&(membership.of(Part::Kept(split)) - &*view.deleted)) {
        let (doc, DocumentRow { document, text, envelope, .. }) = row?;
        for repeat in 1..=repeated.get(&doc).copied().unwrap_or(1) {
            order.push((shuffled(document.key, repeat.into()), doc, Whereabouts { text, envelope }))?;
        }
    }
    for entry in order.sorted()? {
        let (_, doc, whereabouts) = entry?;
        let record = view.record(doc, whereabouts)?;
        if !with_cluster {
            each(doc, &record)?;
            continue;
        }
        let (relative, record) = (relative(view, snapshot, doc)?, String::from_utf8_lossy(&record));
        let added = [relative.cluster.to_string().into(), relative.cluster_size.into()];
        each(
            doc,
            Fields::parse(&record).map_err(Error::Corrupt)?.with(&[], CLUSTER_FIELDS.into_iter().zip(added)).as_bytes(),
        )?;
    }
    Ok(())
}

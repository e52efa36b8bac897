//! Union-find over all documents for the length of one job, in a file that the kernel can page out.

use std::collections::BTreeSet;

use memmap2::MmapMut;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::Context;
use super::fields::{Selector, Text};
use super::options::Splitting;
use super::sorter::Sorter;
use crate::error::{Error, IoContext, Result, unless_damaged};
use crate::evals;
use crate::ids::DocId;
use crate::record::{Document, Envelope};
use crate::store::{DocumentRow, View, tables};

/// Each cell holds a document's parent plus one, so that a file of zeros is a forest of roots.
pub struct Forest(MmapMut);

impl Forest {
    /// The clusters of the view.
    pub fn of_clusters(context: Context) -> Result<Self> {
        let (view, scratch) = (context.view, context.scratch);
        let file = tempfile::tempfile_in(scratch).at(scratch.display())?;
        // Reserved now, because a full disk under a mapped file kills the process.
        let bytes = 4 * (u64::from(view.head.documents) + 1);
        std::io::copy(&mut std::io::Read::take(std::io::repeat(0), bytes), &mut &file).at(scratch.display())?;
        // SAFETY: the file has no name, so nothing else can change it.
        let mut forest = Self(unsafe { MmapMut::map_mut(&file) }.at(scratch.display())?);
        for row in view.scan::<tables::Parents>(&view.index()) {
            let ((_, doc), node) = row?;
            forest.cells()[doc.0 as usize] = if node.parent == doc { 0 } else { node.parent.0 + 1 };
        }
        Ok(forest)
    }

    /// What must share a split: clusters, joined by lineage, and by the fields of the documents that `counts`.
    pub fn of_units(context: Context, fields: &[String], counts: impl Fn(DocId, &str) -> bool) -> Result<Self> {
        let mut units = Self::of_clusters(context)?;
        units.join_lineage(context)?;
        units.join_groups(context, fields, counts).map(|()| units)
    }

    fn cells(&mut self) -> &mut [u32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }

    pub fn documents(&self) -> u32 {
        (self.0.len() / 4 - 1) as u32
    }

    pub fn root(&mut self, doc: DocId) -> DocId {
        let (cells, mut at) = (self.cells(), doc.0 as usize);
        while let Some(parent) = (cells[at] as usize).checked_sub(1) {
            if cells[parent] != 0 {
                cells[at] = cells[parent];
            }
            at = parent;
        }
        DocId(at as u32)
    }

    fn join(&mut self, a: DocId, b: DocId) {
        let (a, b) = (self.root(a), self.root(b));
        if a != b {
            self.cells()[a.max(b).0 as usize] = a.min(b).0 + 1;
        }
    }

    /// Joins each document to those it is derived from, and to its siblings, whose parent may be no document.
    pub fn join_lineage(&mut self, context: Context) -> Result<()> {
        let (view, mut previous) = (context.view, None);
        for row in view.scan::<tables::Children>(&()) {
            let ((parent, child), ()) = row?;
            if let Some((_, sibling)) = previous.replace((parent, child)).filter(|(other, _)| *other == parent) {
                self.join(child, sibling);
            }
            for (parent, _) in evals::parents(view, child, &view.document(child)?.document)? {
                self.join(child, parent);
            }
        }
        Ok(())
    }

    /// Joins the documents that `counts` and that share a value of any of these fields.
    pub fn join_groups(
        &mut self,
        context: Context,
        fields: &[String],
        counts: impl Fn(DocId, &str) -> bool,
    ) -> Result<()> {
        let mut values = group_values(context, fields, counts)?;
        let mut previous = None;
        for entry in values.sorted()? {
            let (value, doc) = entry?;
            if let Some((_, other)) = previous.replace((value, doc)).filter(|(other, _)| *other == value) {
                self.join(doc, other);
            }
        }
        Ok(())
    }
}

/// A digest of each value of these fields in each document that `counts`, given its source.
pub fn group_values<'a>(
    context: Context<'a>,
    fields: &[String],
    counts: impl Fn(DocId, &str) -> bool,
) -> Result<Sorter<'a, (u128, DocId)>> {
    let (view, mut values) = (context.view, Sorter::new(context));
    let (mut unseen, mut any) = (fields.iter().collect::<Vec<_>>(), false);
    for row in view.living().take_while(|_| !fields.is_empty()) {
        let (doc, row) = row?;
        if !counts(doc, &row.document.source) {
            continue;
        }
        any = true;
        let envelope = view.envelope(doc, &row)?;
        for field in fields {
            for value in digests(view, field, &row, &envelope)? {
                unseen.retain(|unseen| *unseen != field);
                values.push((value, doc))?;
            }
        }
    }
    for row in view.scan::<tables::Bequests>(&()).take_while(|_| !fields.is_empty()) {
        let ((doc, value, field), ()) = row?;
        if fields.contains(&field) && counts(doc, &view.document(doc)?.document.source) {
            values.push((u128::from_be_bytes(value), doc))?;
        }
    }
    unseen.first().filter(|_| any).map_or(Ok(values), |field| Err(no_value_for(field)))
}

pub fn no_value_for(field: &str) -> Error {
    Error::Invalid(format!("no document has a value for --group-by {field}; check its spelling"))
}

fn digests(view: &View, field: &str, row: &DocumentRow, envelope: &Envelope) -> Result<Vec<u128>> {
    group_digests(field, &row.document, envelope, &|| view.text(row))
}

/// Of each value that a document has for a `--group-by` field.
pub fn group_digests(field: &str, document: &Document, envelope: &Envelope, text: Text) -> Result<Vec<u128>> {
    let digest = |value: &String| xxh3_128_with_seed(value.to_lowercase().as_bytes(), xxh3_64(field.as_bytes()));
    Ok(Selector(field).values_of(document, envelope, text)?.iter().map(digest).collect())
}

/// Remembers the groups of documents that are about to be deleted, so that each group stays in its split.
pub fn bequeath_groups(view: &mut View, docs: &[DocId]) -> Result<()> {
    let series = view
        .all::<tables::Series>()?
        .into_iter()
        .filter_map(|(_, stored)| serde_json::from_value::<Splitting>(stored).ok());
    for field in BTreeSet::from_iter(series.flat_map(|splitting| splitting.group_by)) {
        for &doc in docs {
            let row = view.document(doc)?;
            let values =
                unless_damaged(view.envelope(doc, &row).and_then(|envelope| digests(view, &field, &row, &envelope)))?;
            values
                .into_iter()
                .flatten()
                .for_each(|value| view.put::<tables::Bequests>(&(doc, value.to_be_bytes(), field.clone()), &()));
        }
    }
    Ok(())
}

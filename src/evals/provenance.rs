//! Lineage, and whose provenance is unknown.
//!
//! A document is in doubt if it names a parent that is missing or deleted, is synthetic and names none, or
//! descends from one that is in doubt. A parent that arrives late can lift the doubt.

use hashbrown::HashSet;
use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::ids::{DocId, SetId, prefix};
use crate::record::Document;
use crate::store::{DocumentRow, View, tables};

pub const MEMBER_PREFIX: &str = "eval:";

/// The key of `eval:NAME/MEMBER` in the table of member names.
pub fn member_name(reference: &str) -> [u8; 16] {
    prefix(&Sha256::digest(reference))
}

pub fn names_a_member(document: &Document) -> bool {
    document.derived_from.iter().any(|reference| reference.starts_with(MEMBER_PREFIX))
}

fn members_named(view: &View, reference: &str) -> Result<Vec<(SetId, u32)>> {
    if !reference.starts_with(MEMBER_PREFIX) {
        return Ok(Vec::new());
    }
    view.scan::<tables::MemberNames>(&member_name(reference))
        .map(|row| row.map(|((_, set), member)| (set, member)))
        .collect()
}

/// The members that the document says it is derived from, in every set that has the same item under any name.
pub fn named_members(view: &View, document: &Document) -> Result<Vec<(SetId, u32)>> {
    let mut members = Vec::new();
    for reference in &document.derived_from {
        for named in members_named(view, reference)? {
            members.push(named);
            for (text, _) in view.require::<tables::Fingerprints>(&named)?.exact {
                for row in view.scan::<tables::MemberNames>(&text) {
                    let ((_, set), member) = row?;
                    if set != named.0 {
                        members.push((set, member));
                    }
                }
            }
        }
    }
    members.sort_unstable();
    members.dedup();
    Ok(members)
}

/// Every other document that `derivedFrom` names, by id or key.
pub fn parents(view: &View, doc: DocId, document: &Document) -> Result<Vec<(DocId, DocumentRow)>> {
    let mut parents = Vec::new();
    for reference in &document.derived_from {
        parents.extend(view.named(reference)?.into_iter().filter(|(parent, _)| *parent != doc));
    }
    Ok(parents)
}

pub fn children(view: &View, doc: DocId) -> Result<Vec<DocId>> {
    if !view.head.has_lineage {
        return Ok(Vec::new());
    }
    let (parent, mut children) = (view.document(doc)?.document, Vec::new());
    let names = [parent.id, parent.key.to_string()];
    for row in view.scan::<tables::Children>(&prefix::<8>(&parent.key.0)) {
        let ((_, child), ()) = row?;
        if child != doc && view.document(child)?.document.derived_from.iter().any(|name| names.contains(name)) {
            children.push(child);
        }
    }
    Ok(children)
}

/// Why the document's provenance is unknown, if it is.
pub fn doubt(view: &View, doc: DocId, document: &Document) -> Result<Option<String>> {
    if !document.claims_provenance() || view.get::<tables::Doubts>(&doc)?.is_none() {
        return Ok(None);
    }
    Ok(own_doubt(view, document)?.or_else(|| Some("it descends from a document of unknown provenance".into())))
}

fn own_doubt(view: &View, document: &Document) -> Result<Option<String>> {
    if document.synthetic && document.derived_from.is_empty() {
        return Ok(Some("it is synthetic and has no derivedFrom".into()));
    }
    for reference in &document.derived_from {
        // Translations often keep their original's id, and must not vouch for each other.
        let vouches = |(_, namesake): &(DocId, DocumentRow)| {
            namesake.tombstone.is_none() && !namesake.document.derived_from.contains(reference)
        };
        if members_named(view, reference)?.is_empty() && !view.named(reference)?.iter().any(vouches) {
            return Ok(Some(format!("its derivedFrom parent '{reference}' is missing")));
        }
    }
    Ok(None)
}

/// Links a stored document to its parents, and brings its own doubt and its descendants' up to date.
pub fn settle(view: &mut View, doc: DocId, document: &Document) -> Result<()> {
    view.head.has_lineage |= document.claims_provenance();
    if !view.head.has_lineage {
        return Ok(());
    }
    for prefix in document.derived_from.iter().flat_map(|reference| View::prefixes_for(reference)) {
        view.put::<tables::Children>(&(prefix, doc), &());
    }
    let in_doubt = |view: &View, doc| Ok::<_, crate::Error>(view.get::<tables::Doubts>(&doc)?.is_some());

    // Clear every doubt that may have rested on this document, then raise again those that still
    // have a cause. Otherwise the members of a cycle would keep each other in doubt.
    let (mut region, mut seen) = (vec![doc], HashSet::<_>::from([doc]));
    let is_only_a_namesake = !view.was_stored(doc) && document.derived_from.contains(&document.id);
    let mut next = usize::from(is_only_a_namesake || own_doubt(view, document)?.is_some());
    while let Some(&cleared) = region.get(next) {
        next += 1;
        if in_doubt(view, cleared)? {
            view.delete::<tables::Doubts>(&cleared);
        }
        for child in children(view, cleared)? {
            if in_doubt(view, child)? && seen.insert(child) {
                region.push(child);
            }
        }
    }
    let mut raised = Vec::new();
    for doc in region {
        let document = view.document(doc)?.document;
        let mut has_cause = own_doubt(view, &document)?.is_some();
        for (parent, _) in parents(view, doc, &document)? {
            has_cause |= in_doubt(view, parent)?;
        }
        raised.extend(has_cause.then_some(doc));
    }
    while let Some(doc) = raised.pop() {
        if !in_doubt(view, doc)? {
            view.put::<tables::Doubts>(&doc, &());
            raised.extend(children(view, doc)?);
        }
    }
    Ok(())
}

//! Finding a document by its key, its id or its canonical hash.
//!
//! Nearly all that ingest asks for is new, and rows under such hashes would be written in no order. So a bucket
//! names the first document with each id, and the first with each text. Only an id's later documents have rows.

use super::rows::{DocumentRow, Group, Placement};
use super::run::Entry;
use super::{View, tables};
use crate::error::Result;
use crate::ids::{CanonicalHash, DocId, DocKey, IndexId, prefix};

/// What is known of a key.
pub struct Keyed {
    /// The latest document with it, which may be deleted.
    pub doc: Option<DocId>,
    id_has_bucket: bool,
}

fn id_bucket(id_prefix: [u8; 8]) -> u64 {
    Entry::key(IndexId::OF_IDS, u64::from_be_bytes(id_prefix))
}

impl View<'_> {
    /// Of two ids whose hashes begin alike, the second counts as a later document of the first.
    fn first_with_id(&self, id_prefix: [u8; 8]) -> Result<Option<DocId>> {
        self.find_in_bucket(id_bucket(id_prefix), |doc| Ok((doc.0 < self.head.documents).then_some(doc)))
    }

    pub fn keyed(&self, key: &DocKey) -> Result<Keyed> {
        let Some(first) = self.first_with_id(prefix(&key.0))? else {
            return Ok(Keyed { doc: None, id_has_bucket: false });
        };
        let doc = match self.get::<tables::Namesakes>(key)? {
            None => (self.document(first)?.document.key == *key).then_some(first),
            later => later,
        };
        Ok(Keyed { doc, id_has_bucket: true })
    }

    /// `known` is what [`keyed`](Self::keyed) said of it just before.
    pub fn enter_key(&mut self, key: &DocKey, known: &Keyed, doc: DocId) {
        if known.id_has_bucket {
            self.put::<tables::Namesakes>(key, &doc);
        } else {
            self.file(doc, [id_bucket(prefix(&key.0))].into_iter());
        }
    }

    /// The document with this key, unless it is deleted.
    pub fn stored(&self, key: &DocKey) -> Result<Option<DocId>> {
        Ok(self.keyed(key)?.doc.filter(|&doc| !self.is_deleted(doc)))
    }

    /// The document with this key, or else all with this id, in order of key. Deleted ones are among them.
    pub fn named(&self, name: &str) -> Result<Vec<(DocId, DocumentRow)>> {
        if let Some(doc) = DocKey::parse(name).map(|key| self.keyed(&key)).transpose()?.and_then(|known| known.doc) {
            return Ok(vec![(doc, self.document(doc)?)]);
        }
        let (id_prefix, mut found) = (DocKey::prefix_for(name), Vec::new());
        let Some(first) = self.first_with_id(id_prefix)? else { return Ok(found) };
        for doc in self.scan::<tables::Namesakes>(&id_prefix).map(|row| row.map(|(_, doc)| doc)).chain([Ok(first)]) {
            let doc = doc?;
            found.extend(Some((doc, self.document(doc)?)).filter(|(_, row)| row.document.id == name));
        }
        // If the first was deleted and then sent again, the later one has its key.
        found.sort_by_key(|(_, row)| row.document.key);
        found.dedup_by_key(|(_, row)| row.document.key);
        Ok(found)
    }

    /// The key prefixes under which [`named`](Self::named) looks for `name`.
    pub fn prefixes_for(name: &str) -> impl Iterator<Item = [u8; 8]> {
        DocKey::parse(name).map(|key| prefix(&key.0)).into_iter().chain([DocKey::prefix_for(name)])
    }

    fn text_bucket(&self, canonical: CanonicalHash) -> u64 {
        Entry::key(self.index(), u64::from_be_bytes(prefix(&canonical.0)))
    }

    pub fn group(&self, canonical: CanonicalHash) -> Result<Option<Group>> {
        self.find_in_bucket(self.text_bucket(canonical), |doc| {
            let placement = (doc.0 < self.head.index.documents).then(|| self.placement(doc)).transpose()?;
            Ok(placement.filter(|placement| placement.content.canonical == canonical).and_then(|first| first.leads))
        })
    }

    /// Stores a change to a group that is in the index.
    pub fn update_group(&mut self, group: Group) -> Result<()> {
        let first = group.first;
        let placement = Placement { leads: Some(group), ..self.placement(first)? };
        self.put::<tables::Placements>(&(self.index(), first), &placement);
        Ok(())
    }

    /// Adds the next document to the view's index.
    pub fn place(&mut self, doc: DocId, placement: &Placement) {
        if placement.leads.is_some() {
            self.file(doc, [self.text_bucket(placement.content.canonical)].into_iter());
        }
        self.put::<tables::Placements>(&(self.index(), doc), placement);
        self.head.index.documents = doc.0 + 1;
    }
}

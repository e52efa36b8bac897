//! Storing, reading and erasing documents: their rows, and their bytes in the segments.

use std::io::ErrorKind;
use std::sync::Arc;

use roaring::RoaringBitmap;

use super::rows::{DocumentRow, Place, Placement, SegmentRow, Tail, Tombstone, Whereabouts};
use super::{Packed, View, tables};
use crate::error::{Error, IoContext, Result};
use crate::ids::{DocId, SegmentId};
use crate::record::{Envelope, Example, with_layout};

impl View<'_> {
    pub fn document(&self, doc: DocId) -> Result<DocumentRow> {
        self.require::<tables::Documents>(&doc)
    }

    /// Every document that is not deleted, in order of arrival.
    pub fn living(&self) -> impl Iterator<Item = Result<(DocId, DocumentRow)>> {
        self.scan::<tables::Documents>(&()).filter(|row| !matches!(row, Ok((_, row)) if row.tombstone.is_some()))
    }

    /// Every document in the index, deleted ones included, with its place there.
    pub fn placed(&self) -> impl Iterator<Item = Result<(DocId, DocumentRow, Placement)>> {
        let mut placements = self.scan::<tables::Placements>(&self.head.index.id);
        self.scan::<tables::Documents>(&()).take(self.head.index.documents as usize).map(move |row| {
            let (doc, row) = row?;
            match placements.next().transpose()? {
                Some(((_, placed), placement)) if placed == doc => Ok((doc, row, placement)),
                _ => Err(Error::Corrupt(format!("document {} is not indexed", row.document.key))),
            }
        })
    }

    /// Whether the document was committed before this view was taken.
    pub fn was_stored(&self, doc: DocId) -> bool {
        doc.0 < self.pinned.documents
    }

    pub fn is_deleted(&self, doc: DocId) -> bool {
        self.deleted.contains(doc.0)
    }

    pub fn placement(&self, doc: DocId) -> Result<Placement> {
        self.require::<tables::Placements>(&(self.index(), doc))
    }

    /// The rows of these documents, in order. Reading through short gaps costs less than finding each.
    pub fn documents(&self, docs: &RoaringBitmap) -> impl Iterator<Item = Result<(DocId, DocumentRow)>> {
        const ROWS_A_LOOKUP: u64 = 5;
        let is_dense = docs.len() * ROWS_A_LOOKUP > self.head.documents.into();
        let is_wanted = |row: &Result<(DocId, _)>| row.as_ref().map_or(true, |(doc, _)| docs.contains(doc.0));
        let mut scanned = is_dense.then(|| self.scan::<tables::Documents>(&()).filter(is_wanted).peekable());
        docs.iter().map(DocId).map(move |doc| {
            let is_next = |row: &Result<(DocId, _)>| row.as_ref().map_or(true, |(next, _)| *next == doc);
            let next = scanned.as_mut().and_then(|rows| rows.next_if(is_next));
            next.unwrap_or_else(|| Ok((doc, self.document(doc)?)))
        })
    }

    /// A document as it was received, on one line.
    pub fn record(&self, doc: DocId, Whereabouts { text, envelope }: Whereabouts) -> Result<Vec<u8>> {
        let read =
            |place: Option<Place>| Ok::<_, Error>(place.map(|place| self.read_in_place(place)).transpose()?.flatten());
        let envelope = read(envelope)?.and_then(|packed| packed.to_envelope());
        if let Some((envelope, text)) = envelope.zip(read(text)?.and_then(|packed| packed.to_text())) {
            return Ok(envelope.fill(&text));
        }
        // Another holds its text, or its bytes have moved or are damaged.
        let row = self.document(doc)?;
        Ok(self.envelope(doc, &row)?.fill(&self.text(&row)?))
    }

    pub fn text(&self, row: &DocumentRow) -> Result<String> {
        let place = if row.text.is_some() { row.text } else { self.document(row.holder)?.text };
        self.read(place, row.holder, |row| row.text)?.and_then(|packed| packed.to_text()).ok_or_else(|| damaged(row))
    }

    /// What a stored example's fields say. A page has none. `text` is the document's.
    pub fn example(&self, doc: DocId, row: &DocumentRow, text: &str) -> Result<Option<Example>> {
        if !row.document.treatment.is_example {
            return Ok(None);
        }
        let record = self.envelope(doc, row)?.fill(text);
        with_layout(&row.document, &record, Example::of).map(Some).map_err(|_| damaged(row))
    }

    /// Whether a new copy can rely on this holder's text.
    pub fn holds_intact(&self, holder: DocId) -> Result<bool> {
        Ok(self
            .read(self.document(holder)?.text, holder, |row| row.text)?
            .is_some_and(|packed| packed.contents().is_some()))
    }

    pub fn envelope(&self, doc: DocId, row: &DocumentRow) -> Result<Envelope> {
        let packed = self.read(row.envelope, doc, |row| row.envelope)?;
        packed.and_then(|packed| packed.to_envelope()).ok_or_else(|| damaged(row))
    }

    /// Nothing if the bytes are lost. `part` finds them in `doc`'s latest row, should a delete have moved them.
    fn read(
        &self,
        place: Option<Place>,
        doc: DocId,
        part: fn(&DocumentRow) -> Option<Place>,
    ) -> Result<Option<Packed>> {
        let place = place.ok_or_else(|| Error::Conflict("a document was deleted meanwhile; try again".into()))?;
        if place.segment == self.pinned.tail.segment && place.offset >= self.pinned.tail.bytes {
            let at = self.appended.binary_search_by_key(&place.offset, |(offset, _)| *offset);
            return Ok(at.ok().map(|at| self.appended[at].1.clone()));
        }
        if let Some(packed) = self.read_in_place(place)? {
            return Ok(Some(packed));
        }
        let latest = self.store.view()?;
        match part(&latest.document(doc)?) {
            Some(same) if same.segment == place.segment => Ok(None),
            moved => latest.read(moved, doc, part),
        }
    }

    /// Nothing if the segment is gone or cut short.
    pub(super) fn read_in_place(&self, place: Place) -> Result<Option<Packed>> {
        match self.store.segments.read(place) {
            Err(error) if [ErrorKind::NotFound, ErrorKind::UnexpectedEof].contains(&error.kind()) => Ok(None),
            read => read.map(|bytes| Some(Packed(bytes))).at(self.store.segments.path(place.segment).display()),
        }
    }

    /// Adds bytes to the last segment, as part of this view's commit.
    pub fn append(&mut self, packed: Packed) -> Place {
        let tail = &mut self.head.tail;
        let place = Place { segment: tail.segment, offset: tail.bytes, length: packed.0.len() as u32 };
        tail.bytes += place.length;
        self.appended.push((place.offset, packed));
        place
    }

    /// Begins a new segment with the next commit. Nothing may be appended to this view afterwards.
    pub(super) fn seal_tail(&mut self) {
        let (Tail { segment, first, bytes }, end) = (self.head.tail, DocId(self.head.documents));
        self.put::<tables::Segments>(&segment, &SegmentRow { docs: first..end, bytes, has_garbage: false });
        self.head.tail = Tail { segment: self.new_segment(), first: end, bytes: 0 };
    }

    pub(super) fn new_segment(&mut self) -> SegmentId {
        self.head.last_segment.0 += 1;
        self.head.last_segment
    }

    /// Marks documents as deleted, and gives up their envelopes. Returns the holders of their texts.
    pub fn bury(&mut self, docs: &[DocId]) -> Result<Vec<DocId>> {
        let (mut holders, mut freed) = (Vec::new(), Vec::new());
        for &doc in docs {
            let (mut row, content) = (self.document(doc)?, self.placement(doc)?.content);
            row.tombstone =
                Some(Tombstone { commit: self.head.commit, scanned_fence: self.head.scanned_fence, content });
            freed.extend(row.envelope.take());
            holders.push(row.holder);
            self.put::<tables::Documents>(&doc, &row);
        }
        Arc::make_mut(&mut self.deleted).extend(docs.iter().map(|doc| doc.0));
        self.head.deleted = self.deleted.len() as u32;
        self.put::<tables::Deleted>(&(), &self.deleted.clone());
        self.give_up(freed).map(|()| holders)
    }

    /// Gives up the texts of these holders, which no living document may need.
    pub fn drop_texts(&mut self, holders: impl IntoIterator<Item = DocId>) -> Result<()> {
        let mut freed = Vec::new();
        for holder in holders {
            let mut row = self.document(holder)?;
            freed.extend(row.text.take());
            self.put::<tables::Documents>(&holder, &row);
        }
        self.give_up(freed)
    }

    fn give_up(&mut self, mut places: Vec<Place>) -> Result<()> {
        places.dedup_by_key(|place| place.segment);
        for Place { segment, .. } in places {
            if segment == self.head.tail.segment {
                self.seal_tail();
            }
            let row = self.require::<tables::Segments>(&segment)?;
            self.put::<tables::Segments>(&segment, &SegmentRow { has_garbage: true, ..row });
        }
        Ok(())
    }

    /// Writes one segment again without its garbage, if any has some. Returns the bytes that this frees.
    pub fn collect_garbage(&mut self) -> Result<Option<u32>> {
        let dirty = self.all::<tables::Segments>()?.into_iter().find(|(_, row)| row.has_garbage);
        let Some((old, SegmentRow { docs, bytes, .. })) = dirty else { return Ok(None) };
        let (segments, segment, mut kept) = (&self.store.segments, self.new_segment(), Vec::new());
        let rows = self.scan_from::<tables::Documents>(&docs.start).take((docs.end.0 - docs.start.0) as usize);
        for (doc, mut row) in rows.collect::<Result<Vec<_>>>()? {
            for place in [&mut row.text, &mut row.envelope].into_iter().flatten() {
                let offset = kept.len() as u32;
                // Bytes that are lost stay damaged, and do not keep the others' garbage on the disk.
                kept.extend(
                    self.read_in_place(*place)?.map_or_else(|| vec![0; place.length as usize], |packed| packed.0),
                );
                *place = Place { segment, offset, ..*place };
            }
            if row.text.is_some() || row.envelope.is_some() {
                self.put::<tables::Documents>(&doc, &row);
            }
        }
        if !kept.is_empty() {
            segments.write(segment, 0, [kept.as_slice()], self.store.is_durable)?;
            self.put::<tables::Segments>(&segment, &SegmentRow { docs, bytes: kept.len() as u32, has_garbage: false });
        }
        self.delete::<tables::Segments>(&old);
        self.replaced.push(old);
        Ok(Some(bytes - kept.len() as u32))
    }
}

fn damaged(row: &DocumentRow) -> Error {
    Error::Corrupt(format!("the record of document {} cannot be read", row.document.key))
}

//! The steps of an upgrade that change the store's own rows and files. `engine/upgrade.rs` runs them.
//!
//! Records are written again, the latest first, so that a copy is read while the text that it shares is still there.
//! Each commit replaces about one segment, which is all the room that this needs.

use hashbrown::HashMap;
use xxhash_rust::xxh3::Xxh3;

use super::rows::{DocumentRow, FromFormat3, Identity, IndexHead, Place, SegmentRow, UpgradeStep};
use super::{FORMAT_VERSION, Packed, Store, View, format3, markers, tables};
use crate::error::Result;
use crate::ids::{ClusterId, DocId, SegmentId};
use crate::policy::Sketcher;
use crate::profile::Profile;
use crate::record::Record;
use crate::text::Analysed;

/// What a document weighs besides its bytes, so that a commit of short ones is bounded too.
const ROW_BYTES: usize = 512;

/// One commit's documents.
struct Round {
    segment: SegmentId,
    bytes: Vec<u8>,
    /// What the holders of shared texts have become.
    holders: HashMap<DocId, Option<u128>>,
}

impl Store {
    /// Brings every document's row and record to the present format. `progress` hears how many are done.
    pub fn upgrade_records(&self, progress: &dyn Fn(u32)) -> Result<()> {
        loop {
            let mut view = self.view()?.for_commit();
            match view.head.upgrade {
                None if view.pinned.needs_upgrade() => {
                    self.disk(Some(0))?.require_room()?;
                    // From here on, an earlier release refuses the store.
                    markers::write_format(self.lock.directory())?;
                    view.begin_upgrade();
                }
                Some(UpgradeStep::Records(DocId(0))) => view.finish_records()?,
                Some(UpgradeStep::Records(end)) => {
                    progress(view.head.documents - end.0);
                    self.disk(Some(0))?.require_room()?;
                    view.upgrade_records_before(end)?;
                }
                _ => return Ok(()),
            }
            fail::fail_point!("mid-upgrade");
            self.commit(view)?;
        }
    }
}

impl View<'_> {
    fn begin_upgrade(&mut self) {
        let documents = DocId(self.head.documents);
        if self.head.tail.bytes > 0 {
            self.seal_tail();
        }
        self.head.format = FORMAT_VERSION;
        self.head.from_format_3 = Some(FromFormat3 { documents, snapshots: self.head.next_snapshot });
        self.head.upgrade = Some(UpgradeStep::Records(documents));
    }

    /// Each index keeps its policy, and is to be built under the present rules.
    fn finish_records(&mut self) -> Result<()> {
        for (index, identity) in self.all::<tables::Identities>()? {
            self.put::<tables::Identities>(&index, &Identity::of(&Sketcher::new(&identity.policy)?));
        }
        self.head.upgrade = Some(UpgradeStep::EmptyIndexes);
        Ok(())
    }

    /// Empties the live index and the shadows.
    pub fn empty_indexes(&mut self) -> Result<()> {
        for (index, _) in self.all::<tables::Identities>()? {
            self.remove_entries(index)?;
        }
        for index in self.head.shadows.values_mut().chain([&mut self.head.index]) {
            *index = IndexHead { id: index.id, born: index.born, ..IndexHead::default() };
        }
        Ok(())
    }

    fn upgrade_records_before(&mut self, end: DocId) -> Result<()> {
        let mut round = Round { segment: self.new_segment(), bytes: Vec::new(), holders: HashMap::new() };
        let most_bytes = (self.store.memory / 16).min(64 << 20);
        let mut start = end;
        while start.0 > 0 && round.bytes.len() + (end.0 - start.0) as usize * ROW_BYTES < most_bytes {
            start.0 -= 1;
            self.upgrade_document(start, &mut round)?;
        }
        for (old, row) in self.all::<tables::Segments>()? {
            if row.docs.start >= end || row.docs.end <= start {
                continue;
            }
            if row.docs.start >= start {
                self.delete::<tables::Segments>(&old);
                self.replaced.push(old);
            } else {
                self.put::<tables::Segments>(&old, &SegmentRow { docs: row.docs.start..start, ..row });
            }
        }
        if !round.bytes.is_empty() {
            self.store.segments.write(round.segment, 0, [round.bytes.as_slice()], true)?;
            let row = SegmentRow { docs: start..end, bytes: round.bytes.len() as u32, has_garbage: false };
            self.put::<tables::Segments>(&round.segment, &row);
        }
        self.head.upgrade = Some(UpgradeStep::Records(start));
        Ok(())
    }

    fn upgrade_document(&mut self, doc: DocId, round: &mut Round) -> Result<()> {
        let old = self.require::<tables::Format3Documents>(&doc)?;
        let mut row = DocumentRow {
            document: old.document.without_record(),
            holder: doc,
            text_bytes: old.text_bytes,
            text: None,
            envelope: None,
            tombstone: old.tombstone.map(Into::into),
        };
        match self.read_again(&old)? {
            Some((record, old_text)) => {
                if !record.document.is_plain_page() || record.text != old_text {
                    let former = ClusterId::from(Analysed::of_text(&old_text).canonical_hash());
                    self.put::<tables::FormerClusterIds>(&doc, &former);
                }
                if old.holder != doc && self.holder_digest(old.holder, round)? == Some(sharing_digest(&record)) {
                    row.holder = old.holder;
                } else {
                    row.text = Some(round.append(Packed::text(&record.text, true)));
                }
                row.envelope = Some(round.append(Packed::envelope(&record.envelope)));
                row.text_bytes = record.text.len() as u32;
                row.document = record.document;
                self.head.has_lineage |= row.document.claims_provenance();
            }
            // Damaged bytes stay damaged, for the doctor to find and a delete to cure.
            None if old.tombstone.is_none() => {
                row.text = Some(round.append(Packed::damaged()));
                row.envelope = Some(round.append(Packed::damaged()));
            }
            None => {}
        }
        self.put::<tables::Documents>(&doc, &row);
        Ok(())
    }

    /// The record and its old text, unless it is deleted or damaged.
    fn read_again(&self, old: &format3::DocumentRow) -> Result<Option<(Record, String)>> {
        let read = |place: Option<Place>| place.map_or(Ok(None), |place| self.read_in_place(place));
        let Some(envelope) = read(old.envelope)?.and_then(|packed| packed.to_envelope()) else { return Ok(None) };
        let place =
            if old.text.is_some() { old.text } else { self.require::<tables::Format3Documents>(&old.holder)?.text };
        let Some(text) = read(place)?.and_then(|packed| packed.to_text()) else { return Ok(None) };
        Ok(Some((old.document.read_again(text.clone(), envelope), text)))
    }

    fn holder_digest(&self, holder: DocId, round: &mut Round) -> Result<Option<u128>> {
        if let Some(&known) = round.holders.get(&holder) {
            return Ok(known);
        }
        let record = self.read_again(&self.require::<tables::Format3Documents>(&holder)?)?;
        let digest = record.map(|(record, _)| sharing_digest(&record));
        round.holders.insert(holder, digest);
        Ok(digest)
    }
}

/// Two records may share a stored text only if this is the same: a delete looks for the copies of a text in its exact group.
fn sharing_digest(Record { document, text, example, .. }: &Record) -> u128 {
    let mut digest = Xxh3::new();
    digest.update(&example.as_ref().map_or([0; 32], |example| example.exact.0));
    digest.update(&document.title.map_or([0; 8], |title| title.0));
    digest.update(&[u8::from(document.treatment.profile == Profile::Code)]);
    digest.update(text.as_bytes());
    digest.digest128()
}

impl Round {
    fn append(&mut self, packed: Packed) -> Place {
        let place = Place { segment: self.segment, offset: self.bytes.len() as u32, length: packed.0.len() as u32 };
        self.bytes.extend(packed.0);
        place
    }
}

//! The parallel part of ingest and check: parse, normalise, hash, sketch, scan and compress.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::Core;
use super::digests::{DigestedRows, Row};
use super::documents::{Job, Mode};
use super::resent;
use super::verdict::Rejection;
use crate::error::Result;
use crate::evals::{Matcher, Scannable, Scanned};
use crate::ids::{DocId, Fence};
use crate::index::{Fingerprint, Subject};
use crate::input::Chunk;
use crate::policy::Sketcher;
use crate::record::{Document, FieldReport, Received, Record, RecordOptions, Refusal, repair_line};
use crate::store::{Packed, Schema, View};
use crate::text::Analysed;

#[expect(clippy::large_enum_variant, reason = "nearly all are new, and a box would cost each an allocation")]
pub enum Prepared {
    New(NewDocument),
    Stored(DocId),
    Rejected(Rejection),
}

pub struct PreparedChunk {
    pub records: Vec<Prepared>,
    pub fields: FieldReport,
}

pub struct NewDocument {
    pub input: Arc<str>,
    pub row: u64,
    pub schema: Option<Arc<Schema>>,
    pub document: Document,
    /// Left empty by a check.
    pub envelope: Packed,
    /// Nothing in a check, or if it is stored already.
    pub text: Option<Packed>,
    pub text_bytes: u32,
    pub fingerprint: Fingerprint,
    pub scanned: Scanned,
    /// The fence that `scanned` is good for.
    pub fence: Fence,
}

/// Prepares the records of one chunk.
pub struct Preparer<'a> {
    pub sketcher: &'a Sketcher,
    pub matcher: &'a Matcher,
    pub job: &'a Job,
    pub chunk: &'a Chunk,
    input: Arc<str>,
    schema: Option<Arc<Schema>>,
}

pub fn prepare_chunk(core: &Core, job: &Job, chunk: &Chunk) -> Result<PreparedChunk> {
    let view = core.store.view()?;
    let (sketcher, matcher) = (core.sketcher(&view)?, core.matcher(&view)?);
    let preparer = Preparer::new(&sketcher, &matcher, job, chunk);
    let mut rows = DigestedRows::of(chunk);
    let mut prepared =
        PreparedChunk { records: Vec::with_capacity(rows.size_hint().0), fields: FieldReport::default() };
    while let Some(row) = rows.next() {
        prepared.records.push(preparer.prepare(&view, row, &mut rows, &mut prepared.fields)?);
    }
    Ok(prepared)
}

/// The HTML extractor meets every page on the web, and one that trips it must not end a crawl.
pub fn read_guarded(received: &Received, options: &RecordOptions, fields: &mut FieldReport) -> Result<Record, Refusal> {
    let read = catch_unwind(AssertUnwindSafe(|| received.read(options, fields)));
    read.unwrap_or_else(|_| Err("reading it failed inside dedupd".into()))
}

impl<'a> Preparer<'a> {
    pub fn new(sketcher: &'a Sketcher, matcher: &'a Matcher, job: &'a Job, chunk: &'a Chunk) -> Self {
        let schema = chunk.schema.as_deref().map(|schema| Schema::new(schema).into());
        Self { sketcher, matcher, job, chunk, input: chunk.input.as_str().into(), schema }
    }

    /// A record that is refused is tried again as Python's JSON, so that sound records pay nothing for that.
    pub fn prepare(
        &self,
        view: &View,
        row: Row,
        later_rows: &mut DigestedRows,
        fields: &mut FieldReport,
    ) -> Result<Prepared> {
        let Row { number, line, .. } = row;
        let prepared = self.prepare_as_is(view, row, later_rows, fields)?;
        let Prepared::Rejected(mut rejection) = prepared else { return Ok(prepared) };
        let Some(line) = repair_line(line) else { return Ok(Prepared::Rejected(rejection)) };
        let repaired = Row { number, line: &line, digest: Sha256::digest(&line).into() };
        match self.prepare_as_is(view, repaired, later_rows, fields)? {
            Prepared::Rejected(again) => {
                rejection.reason = again.reason;
                Ok(Prepared::Rejected(rejection))
            }
            prepared => Ok(prepared),
        }
    }

    fn prepare_as_is(
        &self,
        view: &View,
        Row { number: row, line, digest }: Row,
        later_rows: &mut DigestedRows,
        fields: &mut FieldReport,
    ) -> Result<Prepared> {
        let Self { sketcher, matcher, job, chunk, .. } = *self;
        let rejected = |reason: Refusal| {
            let record = job.keep_rejected.then(|| String::from_utf8_lossy(line).into());
            Ok(Prepared::Rejected(Rejection { input: chunk.input.clone(), row, reason, record }))
        };
        let parse = || Received::parse_digested((line, digest), &job.options, || chunk.place(row));
        let received = match chunk.refusal.clone().map_or_else(parse, Err) {
            Ok(received) => received,
            Err(reason) => return rejected(reason),
        };
        let stored = resent::stored_as(view, &received, chunk, row)?;
        let stored = stored.map(|doc| view.document(doc).map(|row| (doc, row))).transpose()?;
        // With the same flags it need not be read again, except that one record of a chunk tells its fields.
        if let Some((doc, stored)) = &stored
            && stored.document.options == Some(job.options.digest())
            && !fields.is_empty()
        {
            return Ok(Prepared::Stored(*doc));
        }
        let record = match read_guarded(&received, &job.options, fields) {
            Ok(record) => record,
            Err(reason) => return rejected(reason),
        };
        if let Some((doc, stored)) = &stored {
            match resent::objection(view, *doc, stored, &record)? {
                None => return Ok(Prepared::Stored(*doc)),
                Some(reason) if job.mode == Mode::Ingest => return rejected(reason),
                // A check changes nothing, so it judges the record as it is read now.
                Some(_) => {}
            }
        }

        let Record { document, text, envelope, other_strings, example } = record;
        let analysed = Analysed::new(&text, if matcher.is_empty() { "" } else { &other_strings });
        if document.is_plain_page() {
            analysed.hash_with(|normal| later_rows.hash_alongside(normal));
        }
        let subject = Subject { document: &document, example: example.as_ref(), text: &text, analysed: &analysed };
        let fingerprint = Fingerprint::new(view, sketcher, subject)?;
        let is_kept = job.mode == Mode::Ingest;
        let needs_storing = is_kept && !fingerprint.holder.map_or(Ok(false), |holder| view.holds_intact(holder))?;
        let profile = document.treatment.profile;
        let scannable = Scannable { text: &text, other_strings: &other_strings, analysed: &analysed, profile };
        Ok(Prepared::New(NewDocument {
            input: self.input.clone(),
            schema: self.schema.clone(),
            row,
            scanned: matcher.scan(view, &scannable)?,
            fence: matcher.fence,
            text: needs_storing.then(|| Packed::text(&text, view.should_compress())),
            text_bytes: text.len() as u32,
            envelope: if is_kept { Packed::envelope(&envelope) } else { Packed::default() },
            fingerprint,
            document,
        }))
    }
}

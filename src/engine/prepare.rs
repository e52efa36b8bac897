//! The parallel part of ingest and check: parse, normalise, hash, sketch, scan and compress.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Core;
use super::digests::{DigestedRows, Row};
use super::documents::{Job, Mode};
use super::verdict::Rejection;
use crate::error::Result;
use crate::evals::{Matcher, Scanned};
use crate::ids::{DocId, Fence};
use crate::index::Fingerprint;
use crate::input::Chunk;
use crate::policy::Sketcher;
use crate::record::{Document, Received, Record, RecordOptions, Refusal};
use crate::store::{Packed, View};
use crate::text::Analysed;

#[expect(clippy::large_enum_variant, reason = "nearly all are new, and a box would cost each an allocation")]
pub enum Prepared {
    New(NewDocument),
    Stored(DocId),
    Rejected(Rejection),
}

pub struct NewDocument {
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

pub fn prepare_chunk(core: &Core, job: &Job, chunk: &Chunk) -> Result<Vec<Prepared>> {
    let view = core.store.view()?;
    let (sketcher, matcher) = (core.sketcher(&view)?, core.matcher(&view)?);
    let mut rows = DigestedRows::of(chunk);
    let mut prepared = Vec::with_capacity(rows.size_hint().0);
    while let Some(row) = rows.next() {
        prepared.push(prepare(&sketcher, &view, &matcher, job, chunk, (row, &mut rows))?);
    }
    Ok(prepared)
}

const READ_OTHERWISE: &str = "it is stored already, but was read with another --text-field or --profile; \
    to read it anew, delete it first, or use a new store";

/// Documents never change, so `unchanged` would pass a corrected option over in silence.
fn is_read_otherwise(view: &View, stored: DocId, received: &Received, options: &RecordOptions) -> Result<bool> {
    if options.text_field.is_empty() && options.profile.is_none() {
        return Ok(false);
    }
    let row = view.document(stored)?;
    if options.profile.is_some_and(|profile| profile != row.document.treatment.profile) {
        return Ok(true);
    }
    let text = (!options.text_field.is_empty()).then(|| view.text(&row)).transpose()?;
    Ok(text.is_some_and(|text| !read_guarded(received, options).is_ok_and(|now| now.text == text)))
}

/// The HTML extractor meets every page on the web, and one that trips it must not end a crawl.
pub fn read_guarded(received: &Received, options: &RecordOptions) -> Result<Record, Refusal> {
    let read = catch_unwind(AssertUnwindSafe(|| received.read(options)));
    read.unwrap_or_else(|_| Err("reading it failed inside dedupd".into()))
}

pub fn prepare(
    sketcher: &Sketcher,
    view: &View,
    matcher: &Matcher,
    job: &Job,
    chunk: &Chunk,
    (Row { number: row, line, digest }, later_rows): (Row, &mut DigestedRows),
) -> Result<Prepared> {
    let rejected = |reason: Refusal| {
        let record = job.keep_rejected.then(|| String::from_utf8_lossy(line).into());
        Ok(Prepared::Rejected(Rejection { input: chunk.input.clone(), row, reason, record }))
    };
    let parse = || Received::parse_digested((line, digest), &job.options, || chunk.place(row));
    let received = match chunk.refusal.clone().map_or_else(parse, Err) {
        Ok(received) => received,
        Err(reason) => return rejected(reason),
    };
    if let Some(doc) = view.stored(&received.key)? {
        return match is_read_otherwise(view, doc, &received, &job.options)? {
            true => rejected(READ_OTHERWISE.into()),
            false => Ok(Prepared::Stored(doc)),
        };
    }
    let Record { document, text, envelope, other_strings } = match read_guarded(&received, &job.options) {
        Ok(record) => record,
        Err(reason) => return rejected(reason),
    };
    let analysed = Analysed::new(&text, if matcher.is_empty() { "" } else { &other_strings });
    analysed.hash_with(|normal| later_rows.hash_alongside(normal));
    let fingerprint = Fingerprint::new(view, sketcher, document.treatment, &text, &analysed)?;
    let is_kept = job.mode == Mode::Ingest;
    let needs_storing = is_kept && !fingerprint.holder.map_or(Ok(false), |holder| view.holds_intact(holder))?;
    Ok(Prepared::New(NewDocument {
        scanned: matcher.scan(&text, &analysed),
        fence: matcher.fence,
        text: needs_storing.then(|| Packed::text(&text, view.should_compress())),
        text_bytes: text.len() as u32,
        envelope: if is_kept { Packed::envelope(&envelope) } else { Packed::default() },
        fingerprint,
        document,
    }))
}

//! A record that is stored already. Documents never change, so `unchanged` must not pass a corrected flag over.

use crate::error::Result;
use crate::ids::DocId;
use crate::input::Chunk;
use crate::record::{Document, Received, Record, Refusal, has_all_text};
use crate::store::{DocumentRow, View};

/// The document that this record is, if it is stored. `row` is its row in `chunk`.
pub fn stored_as(view: &View, received: &Received, chunk: &Chunk, row: u64) -> Result<Option<DocId>> {
    let stored = view.stored(&received.key)?;
    let Some(held) = view.head.from_format_3.filter(|_| stored.is_none() && !received.has_own_id) else {
        return Ok(stored);
    };
    // Format 3 named a record after its file alone.
    let former_key = received.key_with_id(&format!("{}:{row}", chunk.file_name()));
    Ok(view.stored(&former_key)?.filter(|&doc| doc < held.documents))
}

/// Why the record is refused, if it reads otherwise now than when it was stored.
pub fn objection(view: &View, doc: DocId, stored: &DocumentRow, now: &Record) -> Result<Option<Refusal>> {
    let mut has_other_content = false;
    if stored.document.selection != now.document.selection {
        let text = view.text(stored)?;
        let exact = view.example(doc, stored, &text)?.map(|example| example.exact);
        has_other_content = text != now.text
            || exact != now.example.as_ref().map(|example| example.exact)
            || stored.document.title != now.document.title;
    }
    if stored.document.options != now.document.options {
        has_other_content |= has_all_text(&view.envelope(doc, stored)?.json) != has_all_text(&now.envelope.json);
    }
    Ok(refusal(&stored.document, &now.document, has_other_content))
}

/// The same, where it is known whether other fields are compared.
pub fn refusal(stored: &Document, now: &Document, has_other_content: bool) -> Option<Refusal> {
    let differences = [
        (has_other_content, "compared fields (--text-field, --compare, --ignore-field, --page-text)"),
        (!has_other_content && stored.treatment.profile != now.treatment.profile, "--profile"),
        (stored.treatment.threshold != now.treatment.threshold, "--threshold"),
        (stored.license != now.license, "--license"),
        (stored.timestamp != now.timestamp, "time (--time-field, --timestamp, --date-order)"),
    ];
    let differing: Vec<_> = differences.iter().filter(|(differs, _)| *differs).map(|&(_, what)| what).collect();
    (!differing.is_empty()).then(|| {
        format!(
            "it is stored already, but was read with other flags: {}. Give the flags that it had, or use a new store; \
             or, to read it anew, run `dedupd delete {}` and send it again",
            differing.join(", "),
            stored.key
        )
    })
}

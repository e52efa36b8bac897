//! A document's row in format 3, and what it becomes in the present format.
//!
//! Format 3 took a record's text from a list of known fields, and did not keep the flags that it was read with. So
//! each record is read again, and the fields that `--text-field` named are told from where its text was cut out.

use serde::{Deserialize, Serialize};

use super::rows::{self, Place};
use crate::ids::{CanonicalHash, Commit, DocId, DocKey, Fence};
use crate::profile::{Profile, Syntax, Treatment};
use crate::record::{self, BODIES, Envelope, FieldReport, Fields, Json, Received, Record, RecordOptions};

#[derive(Serialize, Deserialize)]
pub struct DocumentRow {
    pub document: Document,
    pub holder: DocId,
    pub text_bytes: u32,
    pub text: Option<Place>,
    pub envelope: Option<Place>,
    pub tombstone: Option<Tombstone>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Document {
    key: DocKey,
    raw_digest: [u8; 32],
    id: String,
    source: String,
    profile: Profile,
    syntax: Option<Syntax>,
    license: Option<String>,
    quality: Option<f64>,
    timestamp: Option<i64>,
    language: Option<String>,
    derived_from: Vec<String>,
    synthetic: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Tombstone {
    commit: Commit,
    scanned_fence: Fence,
    canonical: CanonicalHash,
    is_empty: bool,
    tokens: u32,
    script: [u8; 4],
}

impl From<Tombstone> for rows::Tombstone {
    fn from(Tombstone { commit, scanned_fence, canonical, is_empty, tokens, script }: Tombstone) -> Self {
        Self { commit, scanned_fence, content: rows::Content::of_page(canonical, is_empty, tokens, script) }
    }
}

impl Document {
    /// As a page, which is all that can be said of a document whose record is deleted or damaged.
    pub fn without_record(&self) -> record::Document {
        let old = self.clone();
        record::Document {
            key: old.key,
            raw_digest: old.raw_digest,
            id: old.id,
            source: old.source,
            treatment: Treatment { syntax: old.syntax, ..Treatment::of_page(old.profile) },
            license: old.license,
            quality: old.quality,
            timestamp: old.timestamp,
            language: old.language,
            derived_from: old.derived_from,
            synthetic: old.synthetic,
            url: None,
            title: None,
            selection: None,
            options: None,
        }
    }

    /// Its record under the present rules. One that they would refuse stays the page that it was.
    pub fn read_again(&self, text: String, envelope: Envelope) -> Record {
        let text_field = self.named_text_fields(&envelope);
        let options = RecordOptions {
            // A time that needed a flag would be refused now. The stored one stays.
            timestamp: Some("1970-01-01".into()),
            profile: (self.profile != Profile::Text).then_some(self.profile),
            text_field,
            ..RecordOptions::default()
        };
        let json = envelope.fill(&text);
        let read = Received::parse(&json, &options, || self.id.clone())
            .and_then(|received| received.read(&options, &mut FieldReport::default()));
        let old = self.without_record();
        let Ok(mut record) = read else {
            return Record { document: old, text, envelope, other_strings: String::new(), example: None };
        };
        let record::Document { mut treatment, url, title, selection, derived_from, synthetic, .. } = record.document;
        // Format 3 gave such a record this profile only if a flag asked for it.
        let was_asked_for =
            || Fields::parse(&envelope.json).is_ok_and(|fields| fields.first(&["ext", "hexsha", "profile"]).is_some());
        if !treatment.is_example && self.profile == Profile::Text && was_asked_for() {
            treatment = Treatment { profile: self.profile, syntax: self.syntax, ..treatment };
        }
        record.document = record::Document { treatment, url, title, selection, derived_from, synthetic, ..old };
        record
    }

    /// The paths of the fields that made its text, in order, unless they are those that it would have had anyway.
    fn named_text_fields(&self, envelope: &Envelope) -> Vec<String> {
        let Ok(fields) = Fields::parse(&envelope.json) else { return Vec::new() };
        let mut cut = Vec::new();
        find_cut_fields(envelope, "", &fields, &mut cut);
        cut.sort();
        let names: Vec<_> = cut.into_iter().map(|(_, name)| name).collect();
        let is_among =
            |name: &String, known: &[&str]| known.iter().any(|known| known.eq_ignore_ascii_case(name.trim()));
        let first_body = BODIES.into_iter().find(|name| {
            fields.get(name).is_some_and(|value| !value.is_blank() || envelope.first_cut_from(value).is_some())
        });
        let is_usual = match &names[..] {
            [] => true,
            // Only the shape of a record, and no `--text-field`, led to this profile.
            _ if self.profile == Profile::Dialogue => true,
            [body] => is_among(body, first_body.as_slice()),
            [body, code] => is_among(body, &["text"]) && is_among(code, &["code"]),
            _ => false,
        };
        if is_usual { Vec::new() } else { names }
    }
}

/// Adds each field that has text cut out of it, with where that begins.
fn find_cut_fields(envelope: &Envelope, outer: &str, fields: &Fields, cut: &mut Vec<(u32, String)>) {
    for (name, value) in &fields.0 {
        let Some(start) = envelope.first_cut_from(*value) else { continue };
        let path = format!("{outer}{name}");
        let has_uncut_string =
            |inner: &Fields| inner.0.iter().any(|(_, value): &(_, Json)| envelope.first_cut_from(*value).is_none());
        match value.fields().filter(has_uncut_string) {
            Some(inner) => find_cut_fields(envelope, &format!("{path}."), &inner, cut),
            None => cut.push((start, path)),
        }
    }
}

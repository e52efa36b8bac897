//! One JSON record, read as a document: its text, what it says about itself, and all the rest.
//!
//! Every input format becomes JSON records first. `layout.rs` gives their fields roles, and says which are compared.

mod document;
mod envelope;
mod example;
mod html;
mod json;
mod layout;
mod leaves;
mod metadata;
mod neighbours;
mod options;
mod prompts;
mod repair;
mod report;
mod roles;
mod selection;
mod strings;
mod time;

use sha2::{Digest, Sha256};

pub use document::Document;
pub use envelope::Envelope;
pub use example::{Example, FieldDigests};
pub use html::{PageText, has_all_text, reduce_html, reduce_html_to};
pub use json::{Fields, Json};
pub use layout::Layout;
pub use options::RecordOptions;
pub use prompts::{PromptKey, Reach, Words};
pub use repair::{repair, repair_line};
pub use report::FieldReport;
pub use roles::{BODIES, FieldRole, is_prose, is_text_field, plain_name};
pub use selection::Selection;
pub use time::{DateOrder, parse_time};

use self::metadata::{Metadata, Provenance};
use crate::ids::{DocKey, ShortHash};
use crate::profile::{Profile, Syntax, Treatment};
use crate::text::normalise;

/// The largest record, after decompression.
pub const MAX_RECORD_BYTES: usize = 64 << 20;
/// The deepest nesting of arrays and objects, the record itself included.
pub const MAX_NESTING: usize = 128;

/// Why a record was refused. It names fields, and never quotes a text.
pub type Refusal = String;

pub fn too_large() -> Refusal {
    format!("the record is larger than the limit of {} MiB", MAX_RECORD_BYTES >> 20)
}

pub struct Record {
    pub document: Document,
    /// A page's body, or an example's content without its system turn and tools.
    pub text: String,
    pub envelope: Envelope,
    /// Every other string in the record, for the contamination scan.
    pub other_strings: String,
    /// Nothing for a page.
    pub example: Option<Example>,
}

/// A record that has been read just far enough to tell whether it is stored already.
pub struct Received<'a> {
    json: &'a str,
    fields: Fields<'a>,
    pub id: String,
    pub has_own_id: bool,
    source: String,
    raw_digest: [u8; 32],
    pub key: DocKey,
}

impl<'a> Received<'a> {
    /// `place` gives the id of a record that has none.
    pub fn parse(line: &'a [u8], options: &RecordOptions, place: impl FnOnce() -> String) -> Result<Self, Refusal> {
        Self::parse_digested((line, Sha256::digest(line.trim_ascii()).into()), options, place)
    }

    /// The same for a trimmed line and its SHA-256.
    pub fn parse_digested(
        (line, raw_digest): (&'a [u8], [u8; 32]),
        options: &RecordOptions,
        place: impl FnOnce() -> String,
    ) -> Result<Self, Refusal> {
        let (json, fields) = parse_line(line)?;
        let own_id = match &options.id_field {
            Some(name) => fields.require(name)?.label(),
            None => fields.first(&["id", "task_id", "hexsha"]).and_then(Json::label),
        };
        let has_own_id = own_id.is_some();
        let id = own_id.unwrap_or_else(place);
        let declared = || Metadata::of(&fields).label(&["source", "pile_set_name"]);
        let source = options.source.clone().or_else(declared).unwrap_or_default();
        Ok(Self { key: DocKey::new(&source, &id, &raw_digest), json, fields, id, has_own_id, source, raw_digest })
    }

    /// The key that it would have under another id.
    pub fn key_with_id(&self, id: &str) -> DocKey {
        DocKey::new(&self.source, id, &self.raw_digest)
    }

    /// `report` hears what became of its fields.
    pub fn read(&self, options: &RecordOptions, report: &mut FieldReport) -> Result<Record, Refusal> {
        match if options.text_field.is_empty() {
            reduce_html_to(options.page_text.unwrap_or_default(), &self.fields)?
        } else {
            None
        } {
            Some(reduced) => self.read_as(&reduced, &Fields::parse(&reduced)?, options, report),
            None => self.read_as(self.json, &self.fields, options, report),
        }
    }

    fn read_as(
        &self,
        json: &str,
        fields: &Fields,
        options: &RecordOptions,
        report: &mut FieldReport,
    ) -> Result<Record, Refusal> {
        let selection = options.selection();
        let metadata = Metadata::of(fields);
        let profile = options.profile.or_else(|| declared_profile(fields));
        let layout = Layout::of(fields, &selection)?;
        report.note(&layout);
        let example = (layout.is_example || profile == Some(Profile::Dialogue)).then(|| Example::of(&layout));
        let title = layout.compared().find(|leaf| leaf.role == FieldRole::Title);
        let title = title.map(|title| ShortHash::of(normalise(&title.text).as_bytes()));

        let is_source_file = || layout.has_body_named("content") && metadata::is_source_file(fields);
        let profile = match profile {
            Some(profile) => profile,
            None if layout.is_example => Profile::Dialogue,
            None if selection.text.is_empty() && is_source_file() => Profile::Code,
            None => Profile::Text,
        };
        let treatment = Treatment {
            profile,
            syntax: (profile == Profile::Code).then(|| syntax(&metadata)),
            threshold: options.threshold,
            is_example: example.is_some(),
            system_bytes: example.as_ref().map_or(0, |example| example.system_bytes),
        };

        let has_prompt = example::has_prompt(&layout);
        let parts = layout.leaves.into_iter().filter(|leaf| leaf.is_compared && example::is_in_text(leaf, has_prompt));
        let (text, envelope) = Envelope::cut(json, parts.map(|leaf| (leaf.value, leaf.text)));
        let other_strings = envelope.strings(&text)?;

        let Provenance { derived_from, synthetic } = metadata.provenance()?;
        let quality = metadata.label(&["quality"]).and_then(|text| text.replace(',', ".").parse().ok());
        let document = Document {
            key: self.key,
            raw_digest: self.raw_digest,
            id: self.id.clone(),
            source: self.source.clone(),
            treatment,
            license: options.license.clone().or_else(|| metadata.label(&["license", "licence", "licenses"])),
            quality: quality.filter(|quality: &f64| quality.is_finite()),
            timestamp: time::of_record(fields, options, |names| metadata.find(names))?,
            language: metadata.label(&["language", "lang"]).map(|language| language.to_lowercase()),
            derived_from,
            synthetic,
            url: metadata.url(&self.id),
            title,
            selection: (selection != Selection::default()).then(|| selection.into()),
            options: Some(options.digest()),
        };
        Ok(Record { document, text, envelope, other_strings, example })
    }
}

fn declared_profile(fields: &Fields) -> Option<Profile> {
    clap::ValueEnum::from_str(&fields.get("profile")?.label()?, true).ok()
}

fn syntax(metadata: &Metadata) -> Syntax {
    let named = ["ext", "lang", "language"].iter().find_map(|name| Syntax::named(&metadata.label(&[name])?));
    // `Makefile` has no extension.
    let from_name = || Syntax::named(&metadata.label(&["path", "file_name"])?);
    named.or_else(|| metadata::syntax_of_path(metadata)).or_else(from_name).unwrap_or(Syntax::Unknown)
}

/// What `take` makes of a stored record's fields, read as they were when it arrived.
pub fn with_layout<T>(document: &Document, record: &[u8], take: impl FnOnce(&Layout) -> T) -> Result<T, Refusal> {
    let json = simdutf8::basic::from_utf8(record).map_err(|_| not_utf8())?;
    let selection = document.selection.as_deref().cloned().unwrap_or_default();
    Ok(take(&Layout::of(&Fields::parse(json)?, &selection)?))
}

/// The JSON and fields of a record that is no document, such as a benchmark's member.
pub fn parse_record(line: &[u8]) -> Result<(&str, Fields<'_>), Refusal> {
    parse_line(line).and_then(|(json, fields)| envelope::check_nesting(json).map(|()| (json, fields)))
}

fn parse_line(line: &[u8]) -> Result<(&str, Fields<'_>), Refusal> {
    let line = line.trim_ascii();
    if line.len() > MAX_RECORD_BYTES {
        return Err(too_large());
    }
    let json = simdutf8::basic::from_utf8(line).map_err(|_| not_utf8())?;
    Ok((json, Fields::parse(json)?))
}

pub fn not_utf8() -> Refusal {
    "it is not UTF-8; name its encoding with --encoding, such as windows-1252".into()
}

#[cfg(test)]
mod tests;

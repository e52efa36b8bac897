//! One JSON record, read as a document: its text, what it says about itself, and all the rest.
//!
//! Every input format becomes JSON records first, so this is the one place that knows field names.

mod envelope;
mod html;
mod json;
mod repair;
mod layout;
mod leaves;
mod roles;
mod selection;
mod shape;
mod strings;
mod time;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::IntoParams;

pub use envelope::Envelope;
pub use html::reduce_html;
pub use json::{Fields, Json};
pub use repair::repair;
pub use layout::{Field, Layout};
pub use leaves::Leaf;
pub use roles::FieldRole;
pub use selection::Selection;
pub use shape::{is_text_field, leaves};
pub use time::{DateOrder, parse_time};

use crate::ids::DocKey;
use crate::profile::{Profile, Syntax, Treatment, opens_with_system_turn};

/// The largest record, after decompression.
pub const MAX_RECORD_BYTES: usize = 64 << 20;
/// The deepest nesting of arrays and objects, the record itself included.
pub const MAX_NESTING: usize = 128;

/// Why a record was refused. It names fields, and never quotes a text.
pub type Refusal = String;

pub fn too_large() -> Refusal {
    format!("the record is larger than the limit of {} MiB", MAX_RECORD_BYTES >> 20)
}

/// How to read the records of one input. A value given here wins over the record's own.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args, IntoParams)]
#[serde(default, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
#[command(next_help_heading = "Reading records")]
pub struct RecordOptions {
    /// The field that holds the text; repeat to join several. Nested fields are written a.b
    #[arg(long, value_name = "FIELD")]
    pub text_field: Vec<String>,
    /// The field that holds the id
    #[arg(long, value_name = "FIELD")]
    pub id_field: Option<String>,
    /// The field that holds the time
    #[arg(long, value_name = "FIELD")]
    pub time_field: Option<String>,
    /// The source of every record
    #[arg(long)]
    pub source: Option<String>,
    /// The licence of every record
    #[arg(long)]
    pub license: Option<String>,
    /// The time of every record
    #[arg(long, value_name = "TIME")]
    pub timestamp: Option<String>,
    /// The profile of every record
    #[arg(long)]
    pub profile: Option<Profile>,
    /// How to read a date such as 01/02/2024
    #[arg(long, value_name = "ORDER")]
    pub date_order: Option<DateOrder>,
}

/// What a record says about itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Document {
    pub key: DocKey,
    pub raw_digest: [u8; 32],
    pub id: String,
    /// Empty if none was given.
    pub source: String,
    pub treatment: Treatment,
    pub license: Option<String>,
    pub quality: Option<f64>,
    /// Seconds since 1970.
    pub timestamp: Option<i64>,
    pub language: Option<String>,
    pub derived_from: Vec<String>,
    pub synthetic: bool,
}

impl Document {
    /// Whether its key is still that of its source, id and digest.
    pub fn has_own_key(&self) -> bool {
        DocKey::new(&self.source, &self.id, &self.raw_digest) == self.key
    }

    /// Whether it says that it was made from something else.
    pub fn claims_provenance(&self) -> bool {
        self.synthetic || !self.derived_from.is_empty()
    }
}

pub struct Record {
    pub document: Document,
    pub text: String,
    pub envelope: Envelope,
    /// Every other string in the record, for the contamination scan.
    pub other_strings: String,
}

/// A record that has been read just far enough to tell whether it is stored already.
pub struct Received<'a> {
    json: &'a str,
    fields: Fields<'a>,
    pub id: String,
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
        let id = match &options.id_field {
            Some(name) => fields.require(name)?.label(),
            None => fields.first(&["id", "task_id", "hexsha"]).and_then(Json::label),
        };
        let id = id.unwrap_or_else(place);
        let declared = || Metadata::of(&fields).label(&["source", "pile_set_name"]);
        let source = options.source.clone().or_else(declared).unwrap_or_default();
        Ok(Self { key: DocKey::new(&source, &id, &raw_digest), json, fields, id, source, raw_digest })
    }

    pub fn read(&self, options: &RecordOptions) -> Result<Record, Refusal> {
        match if options.text_field.is_empty() { reduce_html(&self.fields)? } else { None } {
            Some(reduced) => self.read_as(&reduced, &Fields::parse(&reduced)?, options),
            None => self.read_as(self.json, &self.fields, options),
        }
    }

    fn read_as(&self, json: &str, fields: &Fields, options: &RecordOptions) -> Result<Record, Refusal> {
        let shape = shape::find(fields, &options.text_field)?;
        let (text, envelope) = Envelope::cut(json, &shape.parts)?;
        let other_strings = envelope.strings(&text)?;

        let metadata = Metadata::of(fields);
        let (find, label) = (|names: &[&str]| metadata.find(names), |names: &[&str]| metadata.label(names));
        let syntax = || {
            let from_path = label(&["path", "file_name"]).and_then(|path| Syntax::named(path.rsplit('.').next()?));
            ["ext", "lang", "language"].iter().find_map(|name| Syntax::named(&label(&[name])?)).or(from_path)
        };
        let declared =
            || fields.get("profile").and_then(Json::label).and_then(|name| clap::ValueEnum::from_str(&name, true).ok());
        let templated = || opens_with_system_turn(&text).then_some(Profile::Dialogue);
        let profile = options.profile.or_else(declared).or_else(templated).unwrap_or(shape.profile);
        let is_code = profile == Profile::Code;
        let document = Document {
            key: self.key,
            raw_digest: self.raw_digest,
            id: self.id.clone(),
            source: self.source.clone(),
            treatment: Treatment { profile, syntax: is_code.then(|| syntax().unwrap_or(Syntax::Unknown)) },
            license: options.license.clone().or_else(|| label(&["license", "licence", "licenses"])),
            quality: label(&["quality"])
                .and_then(|text| text.replace(',', ".").parse().ok())
                .filter(|q: &f64| q.is_finite()),
            timestamp: time::of_record(fields, options, find)?,
            language: label(&["language", "lang"]).map(|language| language.to_lowercase()),
            derived_from: find(&["derivedFrom", "derived_from"]).map_or(Ok(Vec::new()), parents)?,
            synthetic: find(&["synthetic"]).map_or(Ok(false), is_synthetic)?,
        };
        Ok(Record { document, text, envelope, other_strings })
    }
}

/// A record's fields, and behind them those of its `metadata` or `meta` object.
struct Metadata<'f, 'a>(&'f Fields<'a>, Option<Fields<'a>>);

impl<'f, 'a> Metadata<'f, 'a> {
    fn of(fields: &'f Fields<'a>) -> Self {
        Self(fields, ["metadata", "meta"].iter().find_map(|name| fields.get(name)?.fields()))
    }

    fn find(&self, names: &[&str]) -> Option<Json<'a>> {
        self.0.first(names).or_else(|| self.1.as_ref()?.first(names))
    }

    fn label(&self, names: &[&str]) -> Option<String> {
        self.find(names).and_then(Json::label)
    }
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

/// Provenance that cannot be read is refused: ignoring it would call a derived document clean.
fn parents(value: Json) -> Result<Vec<String>, Refusal> {
    let ids = |value: Json| value.list().into_iter().map(Json::scalar).collect::<Option<Vec<_>>>();
    let ids = match value.scalar() {
        // A table's cell holds a list as text.
        Some(cell) => {
            Json::parse(&cell).filter(|list| list.items().is_some()).map_or_else(|| Some(vec![cell.clone()]), ids)
        }
        None => ids(value),
    };
    let mut ids = ids.ok_or("derivedFrom must be an id or a list of ids")?;
    ids.iter_mut().for_each(|id| *id = id.trim().into());
    ids.retain(|id| !id.is_empty());
    Ok(ids)
}

fn is_synthetic(value: Json) -> Result<bool, Refusal> {
    match value.scalar().map(|text| text.trim().to_lowercase()).as_deref() {
        Some("true" | "yes" | "1") => Ok(true),
        Some("false" | "no" | "0" | "") => Ok(false),
        _ => Err("synthetic must be true or false".into()),
    }
}

#[cfg(test)]
mod tests;

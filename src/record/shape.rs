//! Where the text is in each common shape of record, and which profile that shape suggests.

use super::json::{Fields, Json};
use super::{MAX_NESTING, Refusal};
use crate::profile::Profile;

pub struct Shape<'a> {
    /// The strings and numbers that make up the text, in order.
    pub parts: Vec<Json<'a>>,
    pub profile: Profile,
}

/// What follows a prompt or question. All of it counts, so another answer is another document.
const REPLIES: &[&str] = &[
    "context",
    "input",
    "history",
    "choices",
    "options",
    "A",
    "B",
    "C",
    "D",
    "E",
    "completion",
    "response",
    "output",
    "answer",
    "solution",
    "canonical_solution",
    "target",
    "chosen",
    "rejected",
];

/// The field that marks each shape, the fields that join it, and its profile. The first that has text wins.
const SHAPES: &[(&str, &[&str], Profile)] = &[
    ("text", &["code"], Profile::Text),
    ("raw_content", &[], Profile::Text),
    ("messages", &["chosen", "rejected"], Profile::Dialogue),
    ("conversations", &["chosen", "rejected"], Profile::Dialogue),
    ("conversation", &[], Profile::Dialogue),
    ("content", &[], Profile::Text),
    ("instruction", REPLIES, Profile::Dialogue),
    ("prompt", REPLIES, Profile::Dialogue),
    ("question", REPLIES, Profile::Dialogue),
    ("problem", REPLIES, Profile::Dialogue),
    ("input", REPLIES, Profile::Dialogue),
    ("chosen", &["rejected"], Profile::Dialogue),
    ("body", &[], Profile::Text),
];

/// Whether a record's text is looked for under this name.
pub fn is_text_field(name: &str) -> bool {
    SHAPES.iter().map(|shape| shape.0).chain(["html"]).any(|mark| mark.eq_ignore_ascii_case(name.trim()))
}

pub fn find<'a>(fields: &Fields<'a>, named: &[String]) -> Result<Shape<'a>, Refusal> {
    let mut parts = Vec::new();
    if !named.is_empty() {
        let values: Vec<_> = named.iter().filter_map(|name| fields.path(name)).collect();
        if values.is_empty() {
            fields.require(&named[0])?;
        }
        values.into_iter().for_each(|value| collect(value, 0, &mut parts));
        return Ok(Shape { parts, profile: Profile::Text });
    }
    let mut blank = None;
    for &(mark, others, profile) in SHAPES {
        let Some(value) = fields.find(mark) else { continue };
        collect(value, 0, &mut parts);
        let has_text = !parts.is_empty();
        for value in others.iter().filter(|&&other| other != mark).filter_map(|other| fields.get(other)) {
            // A numeric `code` beside a text is a status, not a program.
            if profile == Profile::Dialogue || value.is_string() {
                collect(value, 0, &mut parts);
            }
        }
        let is_code = mark == "content" && fields.first(&["ext", "hexsha"]).is_some();
        let shape = Shape { parts: std::mem::take(&mut parts), profile: if is_code { Profile::Code } else { profile } };
        if has_text {
            return Ok(shape);
        }
        blank.get_or_insert(shape);
    }
    blank.ok_or_else(|| format!("no text field was found; {}. Name one with --text-field", fields.listed()))
}

/// The strings and numbers inside a value, by the rules that find a record's text.
pub fn leaves(value: Json) -> Vec<Json> {
    let mut parts = Vec::new();
    collect(value, 0, &mut parts);
    parts
}

fn collect<'a>(value: Json<'a>, depth: usize, parts: &mut Vec<Json<'a>>) {
    if depth > MAX_NESTING || value.is_null() || value.raw() == "\"\"" {
        return;
    }
    if let Some(items) = value.items() {
        return items.into_iter().for_each(|item| collect(item, depth + 1, parts));
    }
    let Some(fields) = value.fields() else { return parts.push(value) };
    let role = fields.first(&["role", "from"]).and_then(Json::scalar).map(|role| role.to_lowercase());
    let inner: Vec<_> = match role.as_deref() {
        Some("system" | "developer") => return,
        Some(_) => {
            let said = ["reasoning_content", "content", "value", "text", "parts", "tool_calls", "function_call"];
            said.iter().filter_map(|name| fields.get(name)).collect()
        }
        None => fields.0.iter().filter(|(key, _)| !matches!(&**key, "type" | "id")).map(|&(_, value)| value).collect(),
    };
    inner.into_iter().for_each(|value| collect(value, depth + 1, parts));
}

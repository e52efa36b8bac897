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

/// The two columns of a table of chats. Either alone is more likely a name than a text.
const EXCHANGES: [[&str; 2]; 4] =
    [["user", "assistant"], ["human", "assistant"], ["user_message", "assistant_response"], ["query", "response"]];

/// Whether a record's text is looked for under this name.
pub fn is_text_field(name: &str) -> bool {
    SHAPES
        .iter()
        .map(|shape| shape.0)
        .chain(["html"])
        .chain(EXCHANGES.map(|[_, reply]| reply))
        .any(|mark| mark.eq_ignore_ascii_case(name.trim()))
}

pub fn find<'a>(fields: &Fields<'a>, named: &[String]) -> Result<Shape<'a>, Refusal> {
    let mut parts = Vec::new();
    if !named.is_empty() {
        // Without a misspelt field, records that differ only there would pass for copies.
        for name in named {
            collect(require_one_record(name, fields.require(name)?)?, 0, &mut parts);
        }
        // As prose, all after a long system prompt would be taken for a footer.
        let has_system = named.len() > 1 && named.iter().any(|name| name.to_lowercase().starts_with("system"));
        return Ok(Shape { parts, profile: if has_system { Profile::Dialogue } else { Profile::Text } });
    }
    let mut blank = None;
    for &(mark, others, profile) in SHAPES {
        let Some(value) = fields.find(mark) else { continue };
        collect(require_one_record(mark, value)?, 0, &mut parts);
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
    for [asked, reply] in EXCHANGES {
        if let Some(turns) = fields.find(asked).zip(fields.find(reply)) {
            <[_; 2]>::from(turns).into_iter().for_each(|turn| collect(turn, 0, &mut parts));
            return Ok(Shape { parts, profile: Profile::Dialogue });
        }
    }
    blank.ok_or_else(|| {
        let is_records =
            |value: &Json| value.items().is_some_and(|items| items.len() > 1 && items[0].fields().is_some());
        let advice = match fields.0.iter().any(|(_, value)| is_records(value)) {
            true => {
                "If a field lists the records, unwrap it, as with `jq -c '.data[]'`. Or else name the text's fields"
            }
            false => "Name each that holds text",
        };
        format!("no text field was found; {}. {advice} with --text-field (textField in HTTP)", fields.listed())
    })
}

/// pandas saves a table as one object of columns, each keyed by row number, which would pass for a single document.
fn require_one_record<'a>(name: &str, value: Json<'a>) -> Result<Json<'a>, Refusal> {
    let is_numbered = |rows: Fields| rows.0.len() > 1 && rows.0.iter().all(|(row, _)| row.parse::<u64>().is_ok());
    if value.fields().is_some_and(is_numbered) {
        return Err(format!(
            "its '{name}' is a whole column; save the table with to_json(orient=\"records\", lines=True)"
        ));
    }
    Ok(value)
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

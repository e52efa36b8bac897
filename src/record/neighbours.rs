//! The role that each top-level field has beside the others, and whether they make a page or an example.
//!
//! A *page* has a body and no prompt or reply. Its unknown fields are bookkeeping, since every crawl has its own.
//! Anything else is an *example*, and its unknown fields are content.

use super::json::Json;
use super::layout::Field;
use super::leaves::Turn;
use super::metadata::URL_FIELDS;
use super::roles::{BODIES, FieldRole, is_measure, is_metadata, is_prose, looks_like_bookkeeping, names_media};

/// A body of fewer bytes than this, which is about 60 words of English, is short.
const SHORT_BODY: usize = 400;

/// Beside a text these are its label, unless it was crawled: a crawl files its pages under such names too.
const LIKELY_LABELS: &[&str] = &[
    "category",
    "categories",
    "class",
    "topic",
    "intent",
    "emotion",
    "anger",
    "polarity",
    "stance",
    "rating",
    "stars",
    "toxic",
    "toxicity",
    "spam",
    "spans",
    "sql",
];

/// What a record's fields say of it as a whole.
struct Shape {
    /// The place of the first body that is not blank.
    body: Option<usize>,
    has_body_field: bool,
    has_short_body: bool,
    is_crawled: bool,
}

/// Gives each field its role, and returns whether the record is an example. `fields` are those that are not blank.
pub fn settle(fields: &mut [Field], has_body_field: bool, is_chat: bool) -> bool {
    let body = BODIES.iter().find_map(|name| fields.iter().position(|field| field.plain == *name));
    // An escape takes at most six bytes.
    let is_short =
        |body: Json| body.raw().len() < 6 * SHORT_BODY && body.text().is_ok_and(|text| text.len() < SHORT_BODY);
    let has_unknown = fields.iter().any(|field| !matches!(field.role, FieldRole::Body | FieldRole::Bookkeeping));
    let is_address = |field: &Field| URL_FIELDS.contains(&&*field.plain) && !names_media(field.value);
    let shape = Shape {
        body,
        has_body_field,
        // Only a title or an image asks, and most pages have neither.
        has_short_body: has_unknown && body.is_none_or(|body| is_short(fields[body].value)),
        is_crawled: has_body_field && fields.iter().any(|field| is_address(field) || is_metadata(&field.plain)),
    };
    settle_ambiguous_names(fields, &shape);

    let is_example = is_chat
        || match body {
            Some(body) => has(fields, |role| role <= FieldRole::Reply) || Turn::all_of(fields[body].value).is_some(),
            // A table of mixed rows has a blank `text` in every example. A label of nothing is no example.
            None if has_body_field => fields.iter().any(|field| {
                field.role.is_prompt()
                    || field.role <= FieldRole::Other && (is_prose(field.value) || !field.value.is_scalar())
            }),
            None => true,
        };
    if is_example {
        settle_example(fields, &shape);
        count_an_address_that_is_the_input(fields);
    } else {
        settle_page(fields, &shape);
    }
    is_example
}

fn has(fields: &[Field], is_wanted: impl Fn(FieldRole) -> bool) -> bool {
    fields.iter().any(|field| is_wanted(field.role))
}

fn settle_ambiguous_names(fields: &mut [Field], shape: &Shape) {
    let has_named = |names: &[&str]| fields.iter().any(|field| names.contains(&&*field.plain));
    let has_question = has_named(&["question"]);
    let has_assistant = has_named(&["assistant"]);
    let has_target = has_named(&["target", "reference"]) && !shape.has_body_field;
    let has_prompt = has(fields, FieldRole::is_prompt);
    let may_be_labelled = shape.has_body_field && !shape.is_crawled && !has_prompt;
    let is_a_crawled_article = shape.is_crawled && !shape.has_short_body;
    for field in fields.iter_mut().filter(|field| !field.is_set_aside) {
        // One word is a status or a country.
        let is_a_program = || field.value.string_as_written().is_some_and(|code| code.contains([' ', '(', '\\']));
        field.role = match (&*field.plain, field.role) {
            // An article's lead picture.
            ("image_url" | "top_image", _) if is_a_crawled_article => FieldRole::Bookkeeping,
            (name, FieldRole::Other) if may_be_labelled && is_likely_label(name, field.value) => FieldRole::Reply,
            ("user" | "human", _) if has_assistant => FieldRole::Question,
            ("a" | "b" | "c" | "d" | "e", _) if has_question => FieldRole::Choices,
            // The SQL that answers the question.
            ("query", _) if has_question => FieldRole::Other,
            // The sentence to translate or rewrite.
            ("source", _) if has_target && has_prompt && is_prose(field.value) => FieldRole::Context,
            ("source", _) if has_target => FieldRole::Other,
            ("code", _) if shape.has_body_field && is_a_program() => FieldRole::Reply,
            (_, FieldRole::Other | FieldRole::Bookkeeping) if !shape.is_crawled && names_media(field.value) => {
                FieldRole::Media
            }
            (_, role) => role,
        };
    }
}

/// Also `label-coarse`, and a second text such as `text2` or `translated_text`.
fn is_likely_label(name: &str, value: Json) -> bool {
    let is_second_text = value.is_string() && (name.ends_with("_text") || name.starts_with("text"));
    LIKELY_LABELS.contains(&name) || name.starts_with("label") || is_second_text
}

fn settle_page(fields: &mut [Field], shape: &Shape) {
    for (place, field) in fields.iter_mut().enumerate() {
        let counts = Some(place) == shape.body || field.role == FieldRole::Title && shape.has_short_body;
        if !counts {
            field.role = FieldRole::Bookkeeping;
        }
    }
}

fn settle_example(fields: &mut [Field], shape: &Shape) {
    let asked = fields.iter().find(|field| matches!(field.role, FieldRole::Instruction | FieldRole::Question));
    let asked = asked.map(|field| field.value.raw().trim_matches('"'));
    let holds_turns = |field: &Field| field.role == FieldRole::Question && !field.value.is_scalar();
    let has_reply = fields.iter().any(|field| field.role == FieldRole::Reply || holds_turns(field));
    for field in fields.iter_mut().filter(|field| !field.is_set_aside) {
        let name = &*field.plain;
        field.role = match (field.role, asked) {
            (FieldRole::Body, None) => FieldRole::Question,
            // All the other fields again, rendered for a trainer.
            (FieldRole::Body, Some(asked)) if field.value.raw().contains(asked) => FieldRole::Other,
            (FieldRole::Body, _) if !has_reply && name != "body" => FieldRole::Reply,
            (FieldRole::Body | FieldRole::Title, _) => FieldRole::Context,
            (FieldRole::Other, _) if names_media(field.value) => FieldRole::Media,
            (FieldRole::Other, _) if looks_like_bookkeeping(field.value) => FieldRole::Bookkeeping,
            (FieldRole::Other, _) if shape.is_crawled && matches!(name, "domain" | "site" | "host" | "dump") => {
                FieldRole::Bookkeeping
            }
            (FieldRole::Bookkeeping, _) if !has_reply && is_measure(name) => FieldRole::Other,
            (FieldRole::Bookkeeping, _) if is_prose(field.value) && !is_metadata(name) && !name.contains("licen") => {
                FieldRole::Other
            }
            (role, _) => role,
        };
    }
}

/// In `{"url": …, "label": …}` nothing is asked but the URL, and without it all rows with one label would be copies.
fn count_an_address_that_is_the_input(fields: &mut [Field]) {
    let is_an_input = |field: &Field| match field.role {
        FieldRole::Other => !is_measure(&field.plain),
        // Two chats, or the two sides of a translation.
        FieldRole::Reply => matches!(&*field.plain, "chosen" | "rejected") || field.value.fields().is_some(),
        role => role.is_prompt(),
    };
    // A list of links says nothing that could be checked.
    let is_bookkeeping_alone = fields.iter().all(|field| field.role == FieldRole::Bookkeeping);
    if is_bookkeeping_alone || fields.iter().any(is_an_input) {
        return;
    }
    let is_candidate =
        |field: &Field| field.role == FieldRole::Bookkeeping && !field.is_set_aside && !is_metadata(&field.plain);
    let is_row_id = |field: &Field| matches!(&*field.plain, "id" | "uuid" | "idx" | "index" | "row_idx");
    let has_other = fields.iter().any(|field| is_candidate(field) && !is_row_id(field));
    let has_prose = fields.iter().any(|field| is_prose(field.value));
    for field in fields.iter_mut().filter(|field| is_candidate(field)) {
        if !is_row_id(field) || !has_other && !has_prose {
            field.role = FieldRole::Other;
        }
    }
}

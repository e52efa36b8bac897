//! Any record as fields with roles. Training records and benchmark items are both read through this.
//!
//! A *page* has a body and no prompt or reply. Its unknown fields are bookkeeping, since every crawl has its own.
//! Anything else is an *example*, and its unknown fields are content.

use std::borrow::Cow;

use super::Refusal;
use super::json::{Fields, Json};
use super::leaves::{Chat, Leaf, Place, Turn, Walk};
use super::roles::{BODIES, FieldRole, is_measure, is_prose, looks_like_bookkeeping, names_media, plain_name, role_of};
use super::selection::Selection;
use crate::profile::is_rendered_chat;

/// A title counts beside a body of fewer bytes than this, which is about 60 words of English.
const SHORT_BODY: usize = 400;

/// The names that schemas give to a chat's turns, and to the one prompt and reply of an example without turns.
const MAIN_PROMPTS: [&str; 13] = [
    "messages",
    "conversations",
    "conversation",
    "instruction",
    "question",
    "prompt",
    "problem",
    "query",
    "input",
    "user",
    "human",
    "user_message",
    "text",
];
const MAIN_REPLIES: [&str; 9] =
    ["answer", "output", "response", "completion", "solution", "target", "assistant", "assistant_response", "text"];

const LIKELY_LABELS: [&str; 12] = [
    "category",
    "categories",
    "class",
    "topic",
    "intent",
    "emotion",
    "polarity",
    "stance",
    "rating",
    "stars",
    "toxic",
    "spam",
];

/// A top-level field, or one that `--text-field` names.
pub struct Field<'a> {
    pub name: &'a str,
    /// Its name in lower case, with `_` between words.
    pub plain: Cow<'a, str>,
    pub role: FieldRole,
    pub value: Json<'a>,
}

pub struct Layout<'a> {
    pub is_example: bool,
    /// Those that are not blank, in order of role.
    pub fields: Vec<Field<'a>>,
    /// All of the content, field by field.
    pub leaves: Vec<Leaf<'a>>,
}

impl<'a> Field<'a> {
    fn new(name: &'a str, value: Json<'a>) -> Self {
        let plain = plain_name(name);
        Self { name, role: role_of(&plain, value), plain, value }
    }
}

impl<'a> Layout<'a> {
    pub fn of(record: &'a Fields<'a>, selection: &'a Selection) -> Result<Self, Refusal> {
        let layout = Self::read(record, selection, false)?;
        let is_source_file = || record.first(&["ext", "hexsha"]).is_some();
        if !layout.is_example && layout.compared().any(is_rendered) && !is_source_file() {
            return Self::read(record, selection, true);
        }
        Ok(layout)
    }

    fn read(record: &'a Fields<'a>, selection: &'a Selection, is_chat: bool) -> Result<Self, Refusal> {
        let mut fields: Vec<_> = record.0.iter().map(|(name, value)| Field::new(name, *value)).collect();
        let has_room_for_content = fields.iter().any(|field| field.role != FieldRole::Bookkeeping);
        let has_body_field = fields.iter().any(|field| field.role == FieldRole::Body);
        fields.retain(|field| !field.value.is_blank());

        let mut layout = Self { is_example: is_chat, fields, leaves: Vec::new() };
        if selection.text.is_empty() {
            layout.require_one_record()?;
            layout.set_ignored_fields_aside(record, selection);
            layout.settle_roles(has_body_field);
        } else {
            layout.take_named_text(record, &selection.text)?;
        }
        layout.compare_named_bookkeeping(record, selection);
        layout.walk()?;
        layout.select(record, selection)?;
        layout.is_example |= is_chat;
        if layout.leaves.is_empty() && !has_room_for_content && selection.text.is_empty() {
            return Err(format!("it has no content; {}. Name the text's field with --text-field", record.listed()));
        }
        Ok(layout)
    }

    /// The leaves that decide whether two records are the same.
    pub fn compared(&self) -> impl Iterator<Item = &Leaf<'a>> {
        self.leaves.iter().filter(|leaf| leaf.is_compared)
    }

    /// Each field's name, with its role if it is compared.
    pub fn uses(&self) -> impl Iterator<Item = (&'a str, Option<FieldRole>)> {
        let mut is_compared = vec![false; self.fields.len()];
        for leaf in self.compared() {
            is_compared[leaf.field] = true;
        }
        // Only a `metadata` object has content under this role.
        let shown = |role| if role == FieldRole::Bookkeeping { FieldRole::Other } else { role };
        self.fields
            .iter()
            .zip(is_compared)
            .map(move |(field, is_compared)| (field.name, is_compared.then(|| shown(field.role))))
    }

    pub fn has_body_named(&self, name: &str) -> bool {
        self.has(|field| field.role == FieldRole::Body && field.plain == name)
    }

    fn has(&self, is_wanted: impl Fn(&Field) -> bool) -> bool {
        self.fields.iter().any(is_wanted)
    }

    fn has_named(&self, names: &[&str]) -> bool {
        self.has(|field| names.contains(&&*field.plain))
    }

    /// A whole table in one object would pass for a single example.
    fn require_one_record(&self) -> Result<(), Refusal> {
        let is_known =
            |field: &Field| !matches!(field.role, FieldRole::Other | FieldRole::Title | FieldRole::Bookkeeping);
        let is_numbered = |rows: Fields| rows.0.len() > 1 && rows.0.iter().all(|(row, _)| row.parse::<u64>().is_ok());
        if !self.fields.is_empty() && self.fields.iter().all(|field| field.value.fields().is_some_and(is_numbered)) {
            let name = self.fields[0].name;
            return Err(format!(
                "its '{name}' is a whole column; save the table with to_json(orient=\"records\", lines=True)"
            ));
        }
        let is_record = |item: Json| {
            item.fields().is_some_and(|item| item.0.iter().any(|(name, value)| is_known(&Field::new(name, *value))))
        };
        let lists_records = |field: &Field| {
            matches!(&*field.plain, "data" | "examples" | "rows" | "records" | "items" | "instances")
                && field.value.items().is_some_and(|items| items.len() > 1 && is_record(items[0]))
                && Turn::all_of(field.value).is_none()
        };
        match self.fields.iter().find(|field| lists_records(field)).filter(|_| !self.has(is_known)) {
            Some(Field { name, .. }) => {
                Err(format!("its '{name}' lists many records; unwrap it, as with `jq -c '.{name}[]'`"))
            }
            None => Ok(()),
        }
    }

    /// So that they do not make an example of a page.
    fn set_ignored_fields_aside(&mut self, record: &Fields<'a>, selection: &Selection) {
        for name in &selection.ignored {
            let values = record.all_at(name);
            for field in &mut self.fields {
                if values.iter().any(|value| value.is(field.value)) {
                    field.role = FieldRole::Bookkeeping;
                    field.plain = Cow::Borrowed("");
                }
            }
        }
    }

    /// Decides between page and example, and gives each field the role that it has beside the others.
    fn settle_roles(&mut self, has_body_field: bool) {
        let has_question = self.has_named(&["question"]);
        let has_prompt = self.has(|field| field.role.is_prompt());
        let has_assistant = self.has_named(&["assistant"]);
        let has_target = self.has_named(&["target", "reference"]);
        let is_crawled = self.has_named(&["url", "uri", "link", "metadata", "meta"]);
        for field in &mut self.fields {
            field.role = match &*field.plain {
                // A crawl files its pages under such names too.
                name if LIKELY_LABELS.contains(&name) && !has_prompt && has_body_field && !is_crawled => {
                    FieldRole::Reply
                }
                "user" | "human" if has_assistant => FieldRole::Question,
                "a" | "b" | "c" | "d" | "e" if has_question => FieldRole::Choices,
                // The SQL that answers the question.
                "query" if has_question => FieldRole::Other,
                // The sentence to translate or rewrite.
                "source" if has_target && !has_body_field => FieldRole::Other,
                // One word is a status or a country, not a program.
                "code" if field.value.string_as_written().is_some_and(|code| code.contains([' ', '(', '\\'])) => {
                    if has_body_field {
                        FieldRole::Reply
                    } else {
                        field.role
                    }
                }
                "url" | "path" | "file" | "file_name" if names_media(field.value) => FieldRole::Media,
                _ => field.role,
            };
        }
        let body = BODIES.iter().find_map(|name| self.fields.iter().position(|field| field.plain == *name));
        let has_prompt_or_reply = self.has(|field| field.role <= FieldRole::Reply);
        self.is_example |= match body.map(|body| self.fields[body].value) {
            Some(body) => has_prompt_or_reply || Turn::all_of(body).is_some(),
            // A table of mixed rows has a blank `text` in every example. A label of nothing is no example.
            None if has_body_field => {
                self.has(|field| field.role.is_prompt() || field.role <= FieldRole::Other && is_content(field.value))
            }
            None => true,
        };
        if self.is_example {
            self.settle_example()
        } else {
            self.settle_page(body)
        }
        self.fields.sort_by(|a, b| (a.role, &a.plain, a.name).cmp(&(b.role, &b.plain, b.name)));
    }

    fn settle_page(&mut self, body: Option<usize>) {
        // An escape takes at most six bytes.
        let is_short =
            |body: Json| body.raw().len() < 6 * SHORT_BODY && body.text().is_ok_and(|text| text.len() < SHORT_BODY);
        let body_value = body.map(|body| self.fields[body].value);
        for (place, field) in self.fields.iter_mut().enumerate() {
            let counts = Some(place) == body || field.role == FieldRole::Title && body_value.is_none_or(is_short);
            if !counts {
                field.role = FieldRole::Bookkeeping;
            }
        }
    }

    fn settle_example(&mut self) {
        let asked = self.fields.iter().find(|field| matches!(field.role, FieldRole::Instruction | FieldRole::Question));
        let asked = asked.map(|field| field.value.raw().trim_matches('"'));
        let has_reply = self.has(|field| {
            field.role == FieldRole::Reply || !field.value.is_scalar() && field.role == FieldRole::Question
        });
        for field in &mut self.fields {
            field.role = match (field.role, asked) {
                (FieldRole::Body, None) => FieldRole::Question,
                // All the other fields again, rendered for a trainer.
                (FieldRole::Body, Some(asked)) if field.value.raw().contains(asked) => FieldRole::Other,
                (FieldRole::Body, _) if !has_reply && field.plain != "body" => FieldRole::Reply,
                (FieldRole::Body | FieldRole::Title, _) => FieldRole::Context,
                (FieldRole::Other | FieldRole::Bookkeeping, _) if field.plain.is_empty() => field.role,
                (FieldRole::Other | FieldRole::Bookkeeping, _) if names_media(field.value) => FieldRole::Media,
                (FieldRole::Other, _) if looks_like_bookkeeping(field.value) => FieldRole::Bookkeeping,
                (FieldRole::Bookkeeping, _) if !has_reply && is_measure(&field.plain) => FieldRole::Other,
                (FieldRole::Bookkeeping, _)
                    if is_prose(field.value) && !is_metadata(&field.plain) && !field.plain.contains("licen") =>
                {
                    FieldRole::Other
                }
                (role, _) => role,
            };
        }
    }

    /// The named fields are a page's body, unless they hold a chat.
    fn take_named_text(&mut self, record: &Fields<'a>, names: &'a [String]) -> Result<(), Refusal> {
        // Without a misspelt field, records that differ only there would pass for copies.
        let named = names.iter().map(|name| Ok(Field::new(name, record.require(name)?)));
        let mut named = named.collect::<Result<Vec<_>, Refusal>>()?;
        named.retain(|field| !field.value.is_blank());
        let has_system = named.len() > 1 && named.iter().any(|field| field.role == FieldRole::System);
        self.is_example |= has_system || named.iter().any(|field| Turn::all_of(field.value).is_some());
        for field in &mut named {
            field.role = match field.role {
                _ if !self.is_example => FieldRole::Body,
                FieldRole::Body | FieldRole::Title | FieldRole::Bookkeeping => FieldRole::Other,
                role => role,
            };
        }
        self.fields.retain(|field| named.iter().all(|named| !named.value.is(field.value)));
        for field in &mut self.fields {
            field.role = FieldRole::Bookkeeping;
            field.plain = Cow::Borrowed("");
        }
        self.fields.splice(..0, named);
        Ok(())
    }

    /// A field that `--compare` names is content, whatever it is called.
    fn compare_named_bookkeeping(&mut self, record: &Fields<'a>, selection: &Selection) {
        for value in selection.compare.iter().flat_map(|name| record.all_at(name)) {
            for field in &mut self.fields {
                if field.role == FieldRole::Bookkeeping && field.value.contains(value) {
                    field.role = FieldRole::Other;
                    self.is_example = true;
                }
            }
        }
    }

    fn walk(&mut self) -> Result<(), Refusal> {
        let main_of = |names: &[&str], has_role: fn(FieldRole) -> bool| {
            let is_named = |name| self.fields.iter().position(|field| has_role(field.role) && field.plain == name);
            names.iter().copied().find_map(is_named)
        };
        let main_prompt = main_of(&MAIN_PROMPTS, FieldRole::is_prompt);
        let main_reply = main_of(&MAIN_REPLIES, |role| role == FieldRole::Reply);
        let mut chat = Chat::default();
        for (number, field) in self.fields.iter().enumerate() {
            let mut walk = Walk { leaves: &mut self.leaves, field: number };
            let place = Place::default().named(&field.plain);
            let is_system_turn = field.role == FieldRole::System && field.plain.starts_with("system");
            match field.role {
                FieldRole::Bookkeeping if self.is_example && is_metadata(&field.plain) => {
                    walk.metadata(field.value, place);
                }
                FieldRole::Bookkeeping => {}
                role if is_system_turn || [main_prompt, main_reply].contains(&Some(number)) => {
                    walk.spoken(field.value, role, &mut chat);
                }
                role @ FieldRole::Reply => walk.spoken(field.value, role, &mut Chat::at(place)),
                role => walk.value(field.value, role, place, 0),
            }
        }
        for leaf in &mut self.leaves {
            leaf.text = leaf.value.text()?;
        }
        self.leaves.retain(|leaf| !(leaf.is_whole && leaf.text.trim().is_empty()));
        Ok(())
    }

    fn select(&mut self, record: &Fields<'a>, selection: &Selection) -> Result<(), Refusal> {
        for name in &selection.ignored {
            let is_named = leaves_named(record, name);
            self.leaves.retain(|leaf| !is_named(leaf));
        }
        if selection.compare.is_empty() {
            return Ok(());
        }
        for leaf in &mut self.leaves {
            leaf.is_compared = false;
        }
        for name in &selection.compare {
            let is_named = leaves_named(record, name);
            // In a mix of chats and pages, a page's body stands in for the prompt.
            let is_page = !self.is_example && name == "prompt";
            let mut is_found = !record.all_at(name).is_empty() || self.leaves.is_empty();
            for leaf in self.leaves.iter_mut().filter(|leaf| is_page || is_named(leaf)) {
                leaf.is_compared = true;
                is_found = true;
            }
            if !is_found {
                return Err(format!("it has no '{name}' to compare; {}", record.listed()));
            }
        }
        // Records whose named fields are all blank are no copies of each other.
        if self.compared().next().is_none() {
            for leaf in &mut self.leaves {
                leaf.is_compared = true;
            }
            return Ok(());
        }
        if selection.compare == ["prompt"] {
            self.forget_the_schema_of_prompts();
        }
        let is_body = |leaf: &Leaf| {
            BODIES.contains(&&*self.fields[leaf.field].plain) && leaf.value.is(self.fields[leaf.field].value)
        };
        if selection.compare.iter().all(|name| BODIES.contains(&&*plain_name(name))) && self.compared().all(is_body) {
            self.is_example = false;
        }
        Ok(())
    }

    /// Prompts alone are compared by their order, whatever their fields are called. A preference pair often has its
    /// prompt again in both of its chats.
    fn forget_the_schema_of_prompts(&mut self) {
        let mut first_field = hashbrown::HashMap::new();
        for leaf in self.leaves.iter_mut().filter(|leaf| leaf.is_compared) {
            leaf.is_compared = *first_field.entry(leaf.value.raw()).or_insert(leaf.field) == leaf.field;
            leaf.place = Place(u64::from(leaf.role == FieldRole::System));
        }
    }
}

/// Tells the leaves that have this role, or lie under this path.
fn leaves_named<'a>(record: &Fields<'a>, name: &str) -> impl Fn(&Leaf) -> bool + use<'a> {
    let values = record.all_at(name);
    let has_role: fn(FieldRole) -> bool = match name {
        "prompt" => FieldRole::is_prompt,
        "reply" => |role| role == FieldRole::Reply,
        "system" => |role| role == FieldRole::System,
        _ => |_| false,
    };
    move |leaf| has_role(leaf.role) || values.iter().any(|value| value.contains(leaf.value))
}

fn is_metadata(plain_name: &str) -> bool {
    matches!(plain_name, "metadata" | "meta" | "extra_info")
}

fn is_content(value: Json) -> bool {
    is_prose(value) || !value.is_scalar()
}

/// Whether a template has written a chat into this leaf.
fn is_rendered(leaf: &Leaf) -> bool {
    is_rendered_chat(&leaf.text)
}

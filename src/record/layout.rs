//! Any record as fields with roles. Training records and benchmark items are both read through this.

use std::borrow::Cow;

use super::Refusal;
use super::json::{Fields, Json};
use super::leaves::{Chat, Leaf, Place, Turn, Walk};
use super::metadata::is_source_file;
use super::neighbours;
use super::roles::{BODIES, FieldRole, is_metadata, plain_name, role_of};
use super::selection::Selection;
use crate::profile::is_rendered_chat;

/// The names that schemas give to a chat's turns, and to the one prompt and reply of an example without turns.
const MAIN_PROMPTS: &[&str] = &[
    "messages",
    "conversations",
    "conversation",
    "instruction",
    "question",
    "prompt",
    "problem",
    "query",
    "input",
    "inputs",
    "user",
    "human",
    "user_message",
    "text",
];
const MAIN_REPLIES: &[&str] = &[
    "answer",
    "output",
    "response",
    "completion",
    "solution",
    "target",
    "targets",
    "assistant",
    "assistant_response",
    "text",
];
/// A list of strings under one of these is a chat whose speakers take turns.
const CHATS: &[&str] = &["messages", "conversations", "conversation", "dialogue", "chat"];

/// A top-level field, or one that `--text-field` names.
pub struct Field<'a> {
    pub name: &'a str,
    /// Its name in lower case, with `_` between words.
    pub plain: Cow<'a, str>,
    pub role: FieldRole,
    pub value: Json<'a>,
    /// A flag has made it bookkeeping, whatever it holds.
    pub is_set_aside: bool,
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
        Self { name, role: role_of(&plain, value), plain, value, is_set_aside: false }
    }

    /// It loses its plain name too, so that no other field gets its role from that.
    fn set_aside(&mut self) {
        self.role = FieldRole::Bookkeeping;
        self.plain = Cow::Borrowed("");
        self.is_set_aside = true;
    }
}

impl<'a> Layout<'a> {
    pub fn of(record: &'a Fields<'a>, selection: &'a Selection) -> Result<Self, Refusal> {
        let layout = Self::read(record, selection, false)?;
        if !layout.is_example && layout.compared().any(is_rendered) && !is_source_file(record) {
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
            layout.is_example = neighbours::settle(&mut layout.fields, has_body_field, is_chat);
            layout.fields.sort_by(|a, b| (a.role, &a.plain, a.name).cmp(&(b.role, &b.plain, b.name)));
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
                    field.set_aside();
                }
            }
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
            field.set_aside();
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
        let main_prompt = main_of(MAIN_PROMPTS, FieldRole::is_prompt);
        let main_reply = main_of(MAIN_REPLIES, |role| role == FieldRole::Reply);
        let mut chat = Chat::default();
        for (number, field) in self.fields.iter().enumerate() {
            let mut walk = Walk { leaves: &mut self.leaves, field: number };
            let place = Place::default().named(&field.plain);
            let mut own_chat = Chat::at(place);
            let is_system_turn = field.role == FieldRole::System && field.plain.starts_with("system");
            match field.role {
                FieldRole::Bookkeeping if self.is_example && is_metadata(&field.plain) => {
                    walk.metadata(field.value, place);
                }
                FieldRole::Bookkeeping => {}
                FieldRole::Question if CHATS.contains(&&*field.plain) && lists_strings(field.value) => {
                    walk.alternating(field.value, if main_prompt == Some(number) { &mut chat } else { &mut own_chat });
                }
                role if is_system_turn || [main_prompt, main_reply].contains(&Some(number)) => {
                    walk.spoken(field.value, role, &mut chat);
                }
                role @ FieldRole::Reply => walk.spoken(field.value, role, &mut own_chat),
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
            // Any other role would take far more than the one column of its name.
            let is_named = leaves_named(record, name, name == "system");
            self.leaves.retain(|leaf| !is_named(leaf));
        }
        if selection.compare.is_empty() {
            return Ok(());
        }
        for leaf in &mut self.leaves {
            leaf.is_compared = false;
        }
        for name in &selection.compare {
            let is_named = leaves_named(record, name, true);
            // WinoGrande's `sentence` is asked, although only its options have a known name.
            let has_question =
                self.leaves.iter().any(|leaf| matches!(leaf.role, FieldRole::Instruction | FieldRole::Question));
            let may_be_asked = |leaf: &Leaf| name == "prompt" && !has_question && leaf.role == FieldRole::Other;
            // In a mix of chats and pages, a page's body stands in for the prompt.
            let is_page = !self.is_example && name == "prompt";
            let mut is_found = !record.all_at(name).is_empty() || self.leaves.is_empty();
            for leaf in self.leaves.iter_mut().filter(|leaf| is_page || is_named(leaf) || may_be_asked(leaf)) {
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
fn leaves_named<'a>(record: &Fields<'a>, name: &str, may_be_a_role: bool) -> impl Fn(&Leaf) -> bool + use<'a> {
    let values = record.all_at(name);
    let has_role: fn(FieldRole) -> bool = match name {
        _ if !may_be_a_role => |_| false,
        "prompt" => FieldRole::is_prompt,
        "reply" => |role| role == FieldRole::Reply,
        "system" => |role| role == FieldRole::System,
        _ => |_| false,
    };
    move |leaf| has_role(leaf.role) || values.iter().any(|value| value.contains(leaf.value))
}

fn lists_strings(value: Json) -> bool {
    value.raw().strip_prefix('[').is_some_and(|items| items.trim_ascii_start().starts_with('"'))
}

/// Whether a template has written a chat into this leaf.
fn is_rendered(leaf: &Leaf) -> bool {
    is_rendered_chat(&leaf.text)
}

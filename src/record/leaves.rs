//! Walks a field down to its strings and numbers, and says where each stands whatever the record's schema.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::MAX_NESTING;
use super::json::{Fields, Json};
use super::roles::{FieldRole, is_prose, plain_name, role_of};
use crate::profile::Speaker;

/// One string, number or boolean of a record's content.
pub struct Leaf<'a> {
    /// Its top-level field's place in the layout.
    pub field: usize,
    pub role: FieldRole,
    pub place: Place,
    pub value: Json<'a>,
    /// A string's contents, or any other value as it is written.
    pub text: Cow<'a, str>,
    /// Whether it is a whole field or turn, whose outer white space and quotes are presentation.
    pub is_whole: bool,
    /// False if `--compare` names others.
    pub is_compared: bool,
}

/// A hash of the path to a value. An instruction and a chat's first user turn have the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(pub u64);

impl Place {
    pub fn named(self, name: &str) -> Self {
        Self(xxh3_64_with_seed(name.as_bytes(), self.0))
    }

    fn numbered(self, number: usize) -> Self {
        Self(xxh3_64_with_seed(&(number as u64).to_le_bytes(), !self.0))
    }
}

/// A chat's turns so far.
#[derive(Clone, Copy, Default)]
pub struct Chat {
    place: Place,
    turns: usize,
}

impl Chat {
    pub fn at(place: Place) -> Self {
        Self { place, turns: 0 }
    }

    /// System turns are not counted, so that the others stand where they would if that were a field.
    pub fn next_turn(&mut self, speaker: &str) -> Place {
        let place = self.place.numbered(self.turns).named(speaker);
        self.turns += usize::from(speaker != "system");
        place
    }
}

/// The keys of what is said in a turn, or in one part of it.
const SAID: [&str; 6] = ["content", "value", "text", "message", "parts", "utterance"];
const SPEAKERS: [&str; 3] = ["role", "from", "speaker"];

pub struct Turn<'a> {
    speaker: String,
    speaker_field: Json<'a>,
    fields: Fields<'a>,
}

impl<'a> Turn<'a> {
    fn of(value: Json<'a>) -> Option<Self> {
        let fields = value.fields()?;
        let speaker_field = fields.first(&SPEAKERS)?;
        let speaker = speaker_field.scalar()?;
        let says_something = SAID.iter().any(|name| fields.find(name).is_some());
        (says_something || Speaker::named(&speaker).is_some()).then_some(Self { speaker, speaker_field, fields })
    }

    /// The turns of a chat, or one turn alone.
    pub fn all_of(value: Json<'a>) -> Option<Vec<Self>> {
        if value.is_scalar() {
            return None;
        }
        value.list().into_iter().map(Self::of).collect::<Option<Vec<_>>>().filter(|turns| !turns.is_empty())
    }
}

/// Collects the leaves of one top-level field.
pub struct Walk<'w, 'a> {
    pub leaves: &'w mut Vec<Leaf<'a>>,
    pub field: usize,
}

impl<'a> Walk<'_, 'a> {
    /// A field that stands for the next turn of `chat`, or holds its next turns.
    pub fn spoken(&mut self, value: Json<'a>, role: FieldRole, chat: &mut Chat) {
        match Turn::all_of(value) {
            Some(turns) => self.turns(turns, chat, 0),
            None => {
                let speaker = match role {
                    FieldRole::System => "system",
                    FieldRole::Reply => "assistant",
                    _ => "user",
                };
                self.value(value, role, chat.next_turn(speaker), 0);
            }
        }
    }

    /// A list of what the user and the assistant say by turns.
    pub fn alternating(&mut self, list: Json<'a>, chat: &mut Chat) {
        for (value, role) in list.list().into_iter().zip([FieldRole::Question, FieldRole::Reply].into_iter().cycle()) {
            self.spoken(value, role, chat);
        }
    }

    /// A `metadata` object, in which only prompts, replies and prose are content.
    pub fn metadata(&mut self, value: Json<'a>, place: Place) {
        for (name, value) in value.fields().map(|fields| fields.0).unwrap_or_default() {
            let name = plain_name(&name);
            let role = role_of(&name, value);
            if role <= FieldRole::Reply || is_prose(value) {
                self.value(value, FieldRole::Other, place.named(&name), 1);
            }
        }
    }

    /// Everything inside a value counts, whatever its keys are called.
    pub fn value(&mut self, value: Json<'a>, role: FieldRole, place: Place, depth: usize) {
        if depth > MAX_NESTING || value.is_null() {
            return;
        }
        if value.is_scalar() {
            return self.leaf(value, role, place, depth == 0);
        }
        // The arguments of a tool call are no prompt, even if one is called `query`.
        let may_hold_roles = matches!(role, FieldRole::Question | FieldRole::Context | FieldRole::Other);
        if may_hold_roles && let Some(turns) = Turn::all_of(value) {
            return self.turns(turns, &mut Chat::at(place), depth + 1);
        }
        if let Some(items) = value.items() {
            for (number, item) in items.into_iter().enumerate() {
                self.value(item, role, place.numbered(number), depth + 1);
            }
        }
        for (name, value) in value.fields().map(|fields| fields.0).unwrap_or_default() {
            let own_role = role_of(&plain_name(&name), value);
            let role = if may_hold_roles && own_role <= FieldRole::Reply { own_role } else { role };
            self.value(value, role, place.named(&name), depth + 1);
        }
    }

    /// The layout fills in its text.
    fn leaf(&mut self, value: Json<'a>, role: FieldRole, place: Place, is_whole: bool) {
        let text = Cow::Borrowed("");
        self.leaves.push(Leaf { field: self.field, role, place, value, text, is_whole, is_compared: true });
    }

    fn turns(&mut self, turns: Vec<Turn<'a>>, chat: &mut Chat, depth: usize) {
        for turn in turns {
            let (role, speaker) = match Speaker::named(&turn.speaker) {
                Some(Speaker::System) => (FieldRole::System, "system"),
                Some(Speaker::User) => (FieldRole::Question, "user"),
                Some(Speaker::Assistant) => (FieldRole::Reply, "assistant"),
                Some(Speaker::Tool) => (FieldRole::Other, "tool"),
                None if chat.turns == 0 => (FieldRole::Question, turn.speaker.as_str()),
                None => (FieldRole::Reply, turn.speaker.as_str()),
            };
            let place = chat.next_turn(speaker);
            let said = turn.fields.first(&SAID);
            for (name, value) in &turn.fields.0 {
                if said.is_some_and(|said| said.is(*value)) {
                    self.said(*value, role, place, depth);
                } else if !turn.speaker_field.is(*value) {
                    self.beside_what_is_said(&plain_name(name), *value, role, place, depth + 1);
                }
            }
        }
    }

    fn beside_what_is_said(&mut self, name: &str, value: Json<'a>, role: FieldRole, place: Place, depth: usize) {
        let role = match (role_of(name, value), role) {
            (FieldRole::Bookkeeping, _) => return,
            (FieldRole::Media, _) => FieldRole::Media,
            (_, FieldRole::Question) => FieldRole::Other,
            (_, role) => role,
        };
        self.value(value, role, place.named(name), depth);
    }

    /// A string, or a list of parts. A list of one text is that text.
    fn said(&mut self, value: Json<'a>, role: FieldRole, place: Place, depth: usize) {
        let parts = value.list();
        for (number, &part) in parts.iter().enumerate() {
            let place = if parts.len() == 1 { place } else { place.numbered(number) };
            match text_of_part(part) {
                Some(text) => self.leaf(text, role, place, true),
                None => self.value(part, role, place, depth + 1),
            }
        }
    }
}

/// The text of `"…"` and of `{"type": "text", "text": "…"}`.
fn text_of_part(part: Json) -> Option<Json> {
    if part.is_scalar() {
        return Some(part).filter(|part| !part.is_null());
    }
    let fields = part.fields()?;
    let text = fields.first(&SAID).filter(|text| text.is_string())?;
    let says_nothing_more = |(name, value): &(_, Json)| {
        value.is(text) || value.is_null() || name == "type" && value.raw().ends_with("text\"")
    };
    fields.0.iter().all(says_nothing_more).then_some(text)
}

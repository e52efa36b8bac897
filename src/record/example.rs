//! What makes an example the same as another, and what relates it to others.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::layout::Layout;
use super::leaves::Leaf;
use super::prompts::PromptKeys;
use super::roles::FieldRole;
use crate::ids::{CanonicalHash, ShortHash};
use crate::profile::{Speaker, is_rendered_chat, turns_of};
use crate::text::without_presentation;

pub struct Example {
    /// Covers every compared value and its place, but for presentation.
    pub exact: CanonicalHash,
    pub is_empty: bool,
    /// Covers what is compared but is not in the shingles, such as the system turn.
    pub setting: ShortHash,
    pub has_system: bool,
    /// The bytes of the text that a rendered chat's system turn takes.
    pub system_bytes: u32,
    pub prompts: PromptKeys,
    pub digests: FieldDigests,
}

/// Tells how two related examples differ, without their texts. It decides nothing, so short hashes will do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FieldDigests {
    prompt: u32,
    reply: u32,
    /// Of each compared field's name, and of its value.
    fields: Vec<(u32, u32)>,
}

impl Example {
    pub fn of(layout: &Layout) -> Self {
        let has_prompt = has_prompt(layout);
        let mut values: Vec<_> = layout.compared().map(|leaf| (leaf, value_of(leaf))).collect();
        join_input_to_instruction(layout, &mut values);
        leave_out_a_copy_of_a_turn(layout, &mut values);
        values.sort_by_key(|(leaf, _)| leaf.place);

        let mut exact = Sha256::new_with_prefix("\0example");
        let mut setting = 0;
        let mut digests = FieldDigests::default();
        let mut by_field = vec![0u32; layout.fields.len()];
        for (leaf, value) in &values {
            // Inside a tool call, 1 is not "1".
            let is_bare = !leaf.is_whole && !leaf.value.is_string();
            exact.update(leaf.place.0.to_le_bytes());
            exact.update((2 * value.len() as u64 + u64::from(is_bare)).to_le_bytes());
            exact.update(value.as_bytes());

            let hash = xxh3_64_with_seed(value.as_bytes(), leaf.place.0);
            if !is_in_text(leaf, has_prompt) {
                setting = hash.wrapping_add(setting);
            }
            if leaf.role == FieldRole::Reply {
                digests.reply = digests.reply.wrapping_add(hash as u32);
            } else if leaf.role.is_prompt() || !has_prompt {
                digests.prompt = digests.prompt.wrapping_add(hash as u32);
            }
            by_field[leaf.field] = by_field[leaf.field].wrapping_add(hash as u32);
        }
        let named = layout.fields.iter().map(|field| FieldDigests::name(field.name)).zip(by_field);
        digests.fields = named.filter(|&(_, value)| value != 0).take(FieldDigests::MOST_FIELDS).collect();

        let opening = layout.compared().find(|leaf| is_in_text(leaf, has_prompt));
        let system = opening.map_or("", |leaf| rendered_system_turn(&leaf.text));
        Self {
            exact: CanonicalHash(exact.finalize().into()),
            is_empty: values.is_empty(),
            setting: ShortHash::from(xxh3_64_with_seed(system.as_bytes(), setting)),
            has_system: !system.is_empty() || layout.compared().any(|leaf| leaf.role == FieldRole::System),
            system_bytes: system.len() as u32,
            prompts: PromptKeys::of(layout),
            digests,
        }
    }
}

/// Each compared leaf, with its value but for presentation.
type Values<'a> = Vec<(&'a Leaf<'a>, Cow<'a, str>)>;

fn place_of(name: &str, layout: &Layout, values: &Values) -> Option<usize> {
    values
        .iter()
        .position(|(leaf, _)| layout.fields[leaf.field].plain == name && leaf.value.is(layout.fields[leaf.field].value))
}

/// A chat has Alpaca's two fields in one turn, with a blank line between them. The boundary still counts, because
/// they are joined only if that is the turn's first blank line.
fn join_input_to_instruction(layout: &Layout, values: &mut Values) {
    if let Some(instruction) = place_of("instruction", layout, values)
        && let Some(input) = place_of("input", layout, values)
        && !values[instruction].1.contains("\n\n")
    {
        values[instruction].1 = format!("{}\n\n{}", values[instruction].1, values[input].1).into();
        values.remove(input);
    }
}

/// Many sets of chats have the first turn again in a column of its own.
fn leave_out_a_copy_of_a_turn(layout: &Layout, values: &mut Values) {
    let is_a_turn = |leaf: &Leaf| leaf.role == FieldRole::Question && layout.fields[leaf.field].plain == "messages";
    if let Some(prompt) = place_of("prompt", layout, values)
        && values.iter().find(|(leaf, _)| is_a_turn(leaf)).is_some_and(|(_, first)| *first == values[prompt].1)
    {
        values.remove(prompt);
    }
}

fn value_of<'a>(leaf: &'a Leaf) -> Cow<'a, str> {
    without_presentation(if leaf.is_whole { leaf.text.trim() } else { &leaf.text })
}

pub fn has_prompt(layout: &Layout) -> bool {
    layout.compared().any(|leaf| leaf.role.is_prompt() && leaf.role != FieldRole::System)
}

/// Whether a compared leaf is part of the text, which is what shingles are made of. A system turn or a tag such as
/// `"level": "hard"` is shared by many examples that are otherwise unlike.
pub fn is_in_text(leaf: &Leaf, has_prompt: bool) -> bool {
    const LONGEST_TAG: usize = 40;
    match leaf.role {
        FieldRole::System | FieldRole::Title => false,
        FieldRole::Other => !has_prompt || leaf.text.len() > LONGEST_TAG,
        _ => true,
    }
}

/// All that comes before the first turn of the user, if the text is a chat that has a system turn.
fn rendered_system_turn(text: &str) -> &str {
    let turns = if is_rendered_chat(text) { turns_of(text) } else { Vec::new() };
    match turns.iter().position(|(speaker, _)| *speaker != Speaker::System) {
        Some(first) if first > 0 => &text[..turns[first].1.start],
        _ => "",
    }
}

impl FieldDigests {
    const MOST_FIELDS: usize = 32;

    pub fn name(name: &str) -> u32 {
        xxh3_64(name.as_bytes()) as u32
    }

    /// Whether the two have the very same prompt, and each another reply or label.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.prompt == other.prompt && self.reply != other.reply && self.reply != 0 && other.reply != 0
    }

    /// The digest of the name of the one field in which the two differ, if they have another that is the same.
    pub fn only_difference(&self, other: &Self) -> Option<u32> {
        let mut differing = self.fields.iter().filter(|field| !other.fields.contains(field));
        let name = differing.next()?.0;
        let is_the_only_one = differing.next().is_none()
            && other.fields.iter().all(|field| field.0 == name || self.fields.contains(field));
        (is_the_only_one && self.fields.len() > 1).then_some(name)
    }
}

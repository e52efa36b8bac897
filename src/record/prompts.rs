//! The keys by which two examples are found to have the same prompt, whatever their fields are called.
//!
//! A key adds up the hashes of a prompt's words. So it does not depend on case, punctuation, the order of the fields,
//! or where one field ends and the next begins. The words that label a question and its choices are left out.

use xxhash_rust::xxh3::xxh3_64;

use super::layout::Layout;
use super::roles::FieldRole;
use crate::profile::{Speaker, is_rendered_chat, turns_of};
use crate::text::Analysed;

/// Fewer words than this say nothing by themselves.
const FEWEST_TOKENS: usize = 5;
/// An input of this many words is a question of its own, and the instruction beside it is a template.
const INPUT_TOKENS: usize = 8;
/// A question of this many words is taken for no stock phrase.
const DISTINCTIVE_TOKENS: usize = 25;
const MOST_PARTS: usize = 6;
/// A longer page is not looked for among prompts.
const LONGEST_PAGE: usize = 500;

/// Whom a key relates its document to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// All that have the key.
    Always,
    /// The same, until so many have it in different settings that it must be a stock phrase: "Is this urgent?"
    WhileRare,
    /// Those that have the key with another reach. It is part of this prompt, and all of theirs.
    Part,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PromptKey {
    pub hash: u64,
    pub reach: Reach,
}

#[derive(Default)]
pub struct PromptKeys {
    /// That of the whole prompt comes first.
    pub all: Vec<PromptKey>,
    /// The hash of the prompt without its system turn and its template.
    pub question: Option<u64>,
}

/// Some text, as the sum of its words' hashes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Words {
    pub hash: u64,
    tokens: usize,
}

/// A field or a turn.
struct Piece {
    role: FieldRole,
    words: Words,
    follows_a_reply: bool,
}

impl Words {
    pub fn of_analysed(analysed: &Analysed) -> Self {
        let is_a_label =
            |word| matches!(word, "a" | "b" | "c" | "d" | "e" | "q" | "question" | "options" | "choices" | "answer");
        let mut words = Self::default();
        for index in (0..analysed.text_tokens()).filter(|&index| !is_a_label(analysed.token(index))) {
            words.hash = words.hash.wrapping_add(analysed.tokens.sequence.hash(index));
            words.tokens += 1;
        }
        if words.tokens == 0 {
            words.hash = xxh3_64(analysed.text().as_bytes());
        }
        words
    }

    /// What is only ever compared whole is not worth taking apart.
    fn of(text: &str, role: FieldRole) -> Self {
        const LONGEST_UNKNOWN: usize = 4096;
        const BYTES_IN_A_TOKEN: usize = 5;
        if role == FieldRole::System || !role.is_prompt() && text.len() > LONGEST_UNKNOWN {
            return Self { hash: xxh3_64(text.trim().as_bytes()), tokens: text.len() / BYTES_IN_A_TOKEN };
        }
        Self::of_analysed(&Analysed::of_text(text))
    }

    fn sum<'a>(pieces: impl IntoIterator<Item = &'a Piece>) -> Self {
        pieces.into_iter().fold(Self::default(), |sum, piece| Self {
            hash: sum.hash.wrapping_add(piece.words.hash),
            tokens: sum.tokens + piece.words.tokens,
        })
    }
}

impl PromptKey {
    /// A page may be some example's prompt and nothing else.
    pub fn of_page(analysed: &Analysed) -> Option<Self> {
        let could_be_a_prompt = (FEWEST_TOKENS..=LONGEST_PAGE).contains(&analysed.text_tokens());
        could_be_a_prompt.then(|| Self { hash: Words::of_analysed(analysed).hash, reach: Reach::Part })
    }
}

impl PromptKeys {
    pub fn of(layout: &Layout) -> Self {
        let pieces = pieces_of(layout);
        let has_reply = layout.leaves.iter().any(|leaf| leaf.role == FieldRole::Reply);
        let has_input = pieces.iter().any(|piece| {
            matches!(piece.role, FieldRole::Question | FieldRole::Context) && piece.words.tokens >= INPUT_TOKENS
        });
        let is_question = |piece: &&Piece| match piece.role {
            FieldRole::System => false,
            FieldRole::Instruction => !has_input,
            role => role.is_prompt(),
        };
        let question: Vec<_> = pieces.iter().filter(is_question).collect();
        if question.is_empty() {
            return Self::of_unknown_fields(&pieces);
        }
        // Without a known reply, the unknown fields are more likely to be replies than to be asked about.
        let whole = Words::sum(pieces.iter().filter(|piece| piece.role.is_prompt() || has_reply));
        let asked = Words::sum(question.iter().copied());
        let is_most_of_it = asked.tokens >= DISTINCTIVE_TOKENS.min(whole.tokens - asked.tokens);

        let mut keys = Self { all: Vec::new(), question: Some(asked.hash) };
        keys.add(whole, Reach::Always);
        keys.add(asked, if is_most_of_it { Reach::Always } else { Reach::WhileRare });
        let first_turn = Words::sum(question.iter().copied().filter(|piece| !piece.follows_a_reply));
        if first_turn.tokens > 0 {
            keys.add(first_turn, Reach::WhileRare);
        }
        let is_part = |piece: &&Piece| {
            piece.words.tokens >= FEWEST_TOKENS && !matches!(piece.role, FieldRole::System | FieldRole::Choices)
        };
        for piece in pieces.iter().filter(is_part).take(MOST_PARTS) {
            // A long question is the same question beside another passage.
            let stands_alone = piece.role == FieldRole::Question && piece.words.tokens >= DISTINCTIVE_TOKENS;
            keys.add(piece.words, if stands_alone { Reach::WhileRare } else { Reach::Part });
        }
        keys
    }

    /// Any of them may be the prompt.
    fn of_unknown_fields(pieces: &[Piece]) -> Self {
        let mut keys = Self::default();
        let unknown = pieces.iter().filter(|piece| piece.role != FieldRole::System);
        let whole = Words::sum(unknown.clone());
        if whole != Words::default() {
            keys.question = Some(whole.hash);
            keys.add(whole, Reach::Always);
        }
        for piece in unknown.filter(|piece| piece.words.tokens >= FEWEST_TOKENS).take(MOST_PARTS) {
            let is_distinctive = piece.words.tokens >= DISTINCTIVE_TOKENS;
            keys.add(piece.words, if is_distinctive { Reach::Always } else { Reach::WhileRare });
        }
        keys
    }

    fn add(&mut self, Words { hash, .. }: Words, reach: Reach) {
        if self.all.iter().all(|key| key.hash != hash) {
            self.all.push(PromptKey { hash, reach });
        }
    }
}

/// All but the replies, each text once: a preference pair has its prompt in both of its chats.
fn pieces_of(layout: &Layout) -> Vec<Piece> {
    // Two chats rendered into `chosen` and `rejected`, or the two sides of a `translation`.
    let has_only_replies = layout.leaves.iter().all(|leaf| leaf.role == FieldRole::Reply);
    let mut pieces = Vec::new();
    let mut seen = hashbrown::HashSet::new();
    // A chat may stand in a field of any name.
    let has_prompt = layout.leaves.iter().any(|leaf| leaf.role.is_prompt() && leaf.role != FieldRole::System);
    let mut field_with_a_reply = None;
    let mut add = |field, role, text: &str| {
        if role == FieldRole::Reply {
            field_with_a_reply = Some(field);
            return;
        }
        let follows_a_reply = field_with_a_reply == Some(field);
        let words = Words::of(text, role);
        if seen.insert(words.hash) {
            pieces.push(Piece { role, words, follows_a_reply });
        }
    };
    for leaf in &layout.leaves {
        let may_be_a_chat = leaf.role != FieldRole::System && (leaf.role.is_prompt() || !has_prompt);
        if !may_be_a_chat || !is_rendered_chat(&leaf.text) {
            add(leaf.field, if has_only_replies { FieldRole::Other } else { leaf.role }, &leaf.text);
            continue;
        }
        for (speaker, bytes) in turns_of(&leaf.text) {
            let role = match speaker {
                Speaker::System => FieldRole::System,
                Speaker::User => FieldRole::Question,
                Speaker::Assistant | Speaker::Tool => FieldRole::Reply,
            };
            add(leaf.field, role, &leaf.text[bytes]);
        }
    }
    pieces
}

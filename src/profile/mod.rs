//! Profiles: how each kind of text is turned into the units that its shingles are made of.
//!
//! A profile changes shingles only. The canonical hash and the contamination scan ignore it.

mod chat;
mod code;
mod log;
mod ocr;
mod short;
mod syntax;
mod system;

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use chat::{Speaker, is_rendered_chat, turns_of};
pub use syntax::Syntax;
pub use system::opens_with_system_turn;

use crate::buffer::Buffer;
use crate::sketch::Passage;
use crate::text::Analysed;

/// A kind of text, with its own shingles and thresholds.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    /// Prose: pages, articles, books
    Text,
    /// Titles, questions and citations
    Short,
    /// Source files, without their comments
    Code,
    /// Chats and instructions, by their turns
    Dialogue,
    /// Scanned text with scattered wrong letters
    Ocr,
    /// Logs and alerts, without their times, addresses, ids and counters
    Log,
}

impl Profile {
    pub(crate) const ALL: [Self; 6] = [Self::Text, Self::Short, Self::Code, Self::Dialogue, Self::Ocr, Self::Log];

    /// What makes a near duplicate worth keeping, given the policy's passage in tokens, the units in a
    /// shingle, and how many shingles the document has.
    pub(crate) fn passage(self, tokens: usize, n: usize, shingles: usize) -> Passage {
        const CHANCE_TOKENS: usize = 5;
        const FEW_WORDS: usize = 12;
        let units_in_a_token = match self {
            Self::Ocr => 5,
            Self::Code => 2,
            _ => 1,
        };
        match self {
            // One new word makes another question: the capital of Spain, not of France.
            Self::Short if shingles < FEW_WORDS => Passage { length: 1, anchor: 1, with_ends: true },
            _ => Passage {
                length: tokens * units_in_a_token + n - 1,
                anchor: (CHANCE_TOKENS * units_in_a_token + 1).saturating_sub(n).max(1),
                // In prose a new start or end is a mirror's header or footer. In a chat it is another answer.
                with_ends: matches!(self, Self::Code | Self::Dialogue),
            },
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A profile, with what it needs to know about one document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Treatment {
    pub profile: Profile,
    /// How comments and strings are written. Only `code` has one.
    pub syntax: Option<Syntax>,
}

impl Treatment {
    pub const TEXT: Self = Self { profile: Profile::Text, syntax: None };

    /// The document's shingles of `n` units, in order. `analysed` is the analysis of `text`.
    pub fn shingles(self, text: &str, analysed: &Analysed, n: usize) -> Buffer<u64> {
        let units = match self.profile {
            Profile::Text | Profile::Dialogue => {
                let mut grams = analysed.tokens.sequence.grams(n, analysed.text_tokens());
                let system = analysed.tokens.count_before(system::system_bytes(analysed.text())).min(grams.len());
                grams.drain(..system);
                return grams;
            }
            Profile::Short => short::units(analysed),
            Profile::Code => code::units(text, self.syntax.unwrap_or(Syntax::Unknown)),
            Profile::Ocr => ocr::units(analysed),
            Profile::Log => log::units(analysed),
        };
        units.grams(n, units.len())
    }
}

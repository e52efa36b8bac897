//! Profiles: how each kind of text is turned into the units that its shingles are made of.
//!
//! A profile changes shingles only. The canonical hash and the contamination scan ignore it.

mod code;
mod log;
mod ocr;
mod syntax;

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use syntax::Syntax;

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
    pub const ALL: [Self; 6] = [Self::Text, Self::Short, Self::Code, Self::Dialogue, Self::Ocr, Self::Log];

    /// Whether a new passage at the start or end is content. In prose it is a mirror's header or footer,
    /// but in a chat it is another answer, and in code another function.
    pub(crate) fn ends_are_content(self) -> bool {
        matches!(self, Self::Code | Self::Dialogue)
    }

    /// Roughly. The units of `ocr` are letters.
    pub(crate) fn units_in_a_token(self) -> usize {
        if self == Self::Ocr { 5 } else { 1 }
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
    pub fn shingles(self, text: &str, analysed: &Analysed, n: usize) -> Vec<u64> {
        let units = match self.profile {
            Profile::Text | Profile::Short | Profile::Dialogue => {
                return analysed.tokens.sequence.grams(n, analysed.text_tokens());
            }
            Profile::Code => code::units(text, self.syntax.unwrap_or(Syntax::Unknown)),
            Profile::Ocr => ocr::units(analysed),
            Profile::Log => log::units(analysed),
        };
        units.grams(n, units.len())
    }
}

//! Profiles: how each kind of text is turned into the units that its shingles are made of.
//!
//! The contamination scan ignores the profile, and so does the canonical hash but under `code`.

mod chat;
mod code;
mod log;
mod ocr;
mod short;
mod syntax;
mod threshold;

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use chat::{Speaker, is_rendered_chat, turns_of};
pub use syntax::Syntax;
pub use threshold::Threshold;

use crate::buffer::Buffer;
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
    /// Chats, instructions and other examples
    Dialogue,
    /// Scanned text with scattered wrong letters
    Ocr,
    /// Logs and alerts, without their times, addresses, ids and counters
    Log,
}

impl Profile {
    pub(crate) const ALL: [Self; 6] = [Self::Text, Self::Short, Self::Code, Self::Dialogue, Self::Ocr, Self::Log];

    /// About how many of its units stand for one word.
    pub(crate) fn units_in_a_token(self) -> usize {
        match self {
            Self::Ocr => 5,
            Self::Code => 2,
            _ => 1,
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
    /// The similarity from which it is dropped, if the user gave one.
    pub threshold: Option<Threshold>,
    pub is_example: bool,
    /// The bytes of a rendered chat's system turn. Many chats share one, so it says nothing of a copy.
    pub system_bytes: u32,
}

impl Treatment {
    pub fn of_page(profile: Profile) -> Self {
        Self { profile, syntax: None, threshold: None, is_example: false, system_bytes: 0 }
    }

    /// The same document under another profile.
    pub fn under(self, profile: Profile) -> Self {
        Self { profile, ..self }
    }

    /// Whether it is a page of prose, which a mirror may have given a header and a footer.
    pub fn is_prose(self) -> bool {
        self.profile == Profile::Text && !self.is_example
    }

    /// The document's shingles of `n` units, in order. `analysed` is the analysis of `text`.
    pub fn shingles(self, text: &str, analysed: &Analysed, n: usize) -> Buffer<u64> {
        let units = match self.profile {
            Profile::Text | Profile::Dialogue => {
                let mut grams = analysed.tokens.sequence.grams(n, analysed.text_tokens());
                if let Some(system) = text.get(..self.system_bytes as usize).filter(|system| !system.is_empty()) {
                    let skipped = Analysed::of_text(system).text_tokens().min(grams.len());
                    grams.drain(..skipped);
                }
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

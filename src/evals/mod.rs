//! Protected evaluation sets: their fingerprints, the matcher, and how contamination spreads.
//!
//! A member's text is dropped as soon as it is fingerprinted. Contamination is written down when it
//! is found, for every document that it reaches, so verdicts, freezes and the gate only read it.

mod align;
mod draft;
mod grams;
mod matcher;
mod member;
mod pack;
mod provenance;
mod registry;
mod spread;

pub use draft::{Draft, Prints, Protection, protection};
pub use matcher::{Matcher, Scanned};
pub use member::MemberFields;
pub use pack::Pack;
pub use provenance::{children, doubt, names_a_member, parents, settle};
pub use registry::{SetOptions, active_sets, add, approve, current_version, retire};
pub use spread::{contaminate, overlaps, taint_again};

/// Tokens in a gram of the `overlap` rule.
const GRAM: usize = 5;
/// Tokens in the anchor of a probe whose pieces are all shorter than a gram.
const SHORT_ANCHOR: usize = 2;
/// The fewest of a member's own tokens that identify it when it is edited or cut.
const EVIDENCE: usize = 13;
/// The fewest tokens that identify a member when they are all there.
const WHOLE_EVIDENCE: usize = 8;

impl crate::store::Rule {
    fn gram_size(self) -> usize {
        match self {
            Self::Overlap => GRAM,
            Self::Any8 => 8,
            Self::Any13 => 13,
        }
    }
}

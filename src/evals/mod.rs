//! Protected evaluation sets: their fingerprints, the matcher, and how contamination spreads.
//!
//! A member's text is dropped as soon as its set is fingerprinted. Contamination is written down when it
//! is found, for every document that it reaches, so verdicts, freezes and the gate only read it.

mod align;
mod census;
mod choices;
mod draft;
mod fields;
mod grams;
mod index;
mod likeness;
mod lines;
mod matcher;
mod member;
mod pack;
mod piece;
mod print;
mod provenance;
mod reach;
mod reading;
mod registry;
mod rulings;
mod self_test;
mod spread;
mod wrappers;

pub use draft::{Draft, FieldUse, Prints};
pub use fields::MemberFields;
pub use matcher::{Matcher, Scannable, Scanned};
pub use pack::Pack;
pub use print::{Print, Protection};
pub use provenance::{children, doubt, named_members, names_a_member, parents, settle};
pub use reach::{reach, set_overlaps};
pub use registry::{SetOptions, active_sets, add, retire, versions};
pub use rulings::{Ruling, approve, dismiss, is_dismissed};
pub use self_test::SelfTest;
pub use spread::{contaminate, overlaps, stands_for_member, taint_again};

/// Tokens in a gram of the `overlap` rule.
const GRAM: usize = 5;
/// Tokens in the anchor of a probe whose pieces are all shorter than a gram.
const SHORT_ANCHOR: usize = 2;
/// The fewest of a member's own tokens that identify it when it is edited or cut.
const EVIDENCE: usize = 13;
/// The fewest tokens that identify a member when they are all there, wherever they stand.
const WHOLE_EVIDENCE: usize = 8;

/// A set, and a member's number in it.
type MemberRef = (crate::ids::SetId, u32);

impl crate::store::Rule {
    fn gram_size(self) -> usize {
        match self {
            Self::Overlap => GRAM,
            Self::Any8 => 8,
            Self::Any13 => 13,
        }
    }
}

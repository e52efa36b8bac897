//! The `short` profile: words in any order, with numbers counting double.
//!
//! Two papers by the same authors in one journal share most of their words, but not their year, volume and pages.

use crate::text::{Analysed, Sequence};

pub fn units(text: &Analysed) -> Sequence {
    let units = |index| {
        let (hash, is_number) =
            (text.tokens.sequence.hash(index), text.token(index).bytes().all(|byte| byte.is_ascii_digit()));
        [hash].into_iter().chain(is_number.then_some(!hash))
    };
    (0..text.text_tokens()).flat_map(units).collect()
}

//! The `ocr` profile: letters and digits one by one, so that a misread costs a few shingles, not five words.
//!
//! Spaces and punctuation are left out, which undoes line-break hyphens and split or joined words.

use crate::text::{Analysed, Sequence, hash_token};

pub fn units(text: &Analysed) -> Sequence {
    let mut letters: Vec<char> = Vec::with_capacity(text.text().len());
    for index in 0..text.text_tokens() {
        for c in text.token(index).chars() {
            // Shapes that scanners confuse become one. No two digits do, so other numbers stay other.
            match (letters.last_mut(), c) {
                (Some(last @ 'r'), 'n') => *last = 'm',
                (_, '1' | 'i') => letters.push('l'),
                (_, '0') => letters.push('o'),
                (_, 'c') => letters.push('e'),
                _ => letters.push(c),
            }
        }
    }
    letters.into_iter().map(|c| hash_token(&u32::from(c).to_le_bytes())).collect()
}

//! The `ocr` profile: letters and digits one by one, so that a misread costs a few shingles, not five words.
//!
//! Spaces and punctuation are left out, which undoes line-break hyphens and split or joined words.

use crate::text::{Analysed, Class, Sequence, class_of, hash_short};

pub fn units(text: &Analysed) -> Sequence {
    let is_letter = |c: &char| c.is_ascii_alphanumeric() || !c.is_ascii() && class_of(*c) != Class::Separator;
    let mut letters: Vec<char> = Vec::with_capacity(text.text().len());
    // Shapes that scanners confuse become one. No two digits do, so other numbers stay other.
    for c in text.text().chars().filter(is_letter) {
        match letters.last_mut() {
            Some(last) if (*last == 'r') & (c == 'n') => *last = 'm',
            _ => letters.push(LOOKALIKES.get(c as usize).map_or(c, |&shape| shape.into())),
        }
    }
    letters.into_iter().map(|c| hash_short(u32::from(c).into())).collect()
}

/// A table, because a branch on the letter could not be predicted.
const LOOKALIKES: [u8; 128] = {
    let (mut shapes, mut c) = ([0; 128], 0);
    while c < 128 {
        shapes[c as usize] = match c {
            b'1' | b'i' => b'l',
            b'0' => b'o',
            b'c' => b'e',
            other => other,
        };
        c += 1;
    }
    shapes
};

//! The normaliser: NFKC, case folding, and no ANSI escapes, invisible characters or extra white space.

use std::borrow::Cow;
use std::ops::Deref;

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x64};
use icu_normalizer::ComposingNormalizer;

use super::chars::info;
use crate::buffer::Buffer;

const BLOCK: usize = 64;

/// A normalised text.
pub struct Normal(Buffer<u8>);

impl Normal {
    /// Adds a space and another text.
    pub fn append(&mut self, other: &Self) {
        self.0.push(b' ');
        self.0.extend_from_slice(&other.0);
    }
}

impl Deref for Normal {
    type Target = str;

    fn deref(&self) -> &str {
        // SAFETY: only ASCII bytes and whole characters of a `str` were appended.
        unsafe { std::str::from_utf8_unchecked(&self.0) }
    }
}

pub fn normalise(text: &str) -> Normal {
    normalise_at(crate::text::simd_level(), text)
}

fn normalise_at(level: Level, text: &str) -> Normal {
    let mut output = Output::for_text(text);
    dispatch!(level, simd => fold_blocks(simd, text, &mut output));
    output.finish()
}

/// Folds printable ASCII and white space a block at a time, and hands the rest to `push_next`.
#[inline(always)]
fn fold_blocks<S: Simd>(simd: S, text: &str, output: &mut Output) {
    let bytes = text.as_bytes();
    let (mut at, mut after_space) = (0, true);
    while let Some(block) = bytes.get(at..at + BLOCK) {
        let block = u8x64::from_slice(simd, block);
        let blank = block.simd_eq(b' ') | (block - b'\t').simd_lt(5);
        let plain = (blank | (block - b'!').simd_lt(94)).to_bitmask();
        let lower = (block - b'A').simd_lt(26).select(block + 32, block);
        let (folded, blanks) = (blank.select(u8x64::splat(simd, b' '), lower), blank.to_bitmask());
        let (repeated, start) = (blanks & (blanks << 1 | u64::from(after_space)), output.bytes.len());
        output.bytes.extend_from_slice(folded.compress(mask8x64::from_bitmask(simd, !repeated)).as_slice());
        // A branch, so that the next block need not wait for this one's result.
        if plain == u64::MAX {
            output.bytes.truncate(start + BLOCK - repeated.count_ones() as usize);
            (at, after_space) = (at + BLOCK, blanks >> 63 == 1);
            continue;
        }
        let taken = plain.trailing_ones() as usize;
        output.bytes.truncate(start + taken - (repeated & !(u64::MAX << taken)).count_ones() as usize);
        at += taken;
        at += output.push_next(&text[at..]);
        // A space between two Russian words is not worth a block.
        while bytes.get(at..at + 4).is_some_and(|ahead| !ahead.is_ascii()) {
            at += output.push_next(&text[at..]);
        }
        after_space = output.after_space();
    }
    while at < bytes.len() {
        at += output.push_next(&text[at..]);
    }
}

struct Output {
    bytes: Buffer<u8>,
    needs_composing: bool,
}

impl Output {
    fn for_text(text: &str) -> Self {
        // The slack holds a block's overhang and the record's other strings.
        Self { bytes: Buffer::with_capacity(text.len() + 4 * BLOCK), needs_composing: false }
    }

    #[inline(always)]
    fn after_space(&self) -> bool {
        self.bytes.last().is_none_or(|&last| last == b' ')
    }

    /// Takes one character or escape sequence from the front of `rest`, and returns its length.
    #[inline(always)]
    fn push_next(&mut self, rest: &str) -> usize {
        let Some(c) = rest.chars().next() else { return 0 };
        if c == '\x1b' {
            return escape_length(rest.as_bytes());
        }
        let (info, length) = (info(c), c.len_utf8());
        self.needs_composing |= info.combines;
        match (&info.replacement, rest.as_bytes().first_chunk::<4>()) {
            (None, Some(four)) if c != ' ' => {
                let end = self.bytes.len() + length;
                self.bytes.extend_from_slice(four);
                self.bytes.truncate(end);
            }
            (replacement, _) => {
                for byte in replacement.as_deref().unwrap_or(&rest[..length]).bytes() {
                    if byte != b' ' || !self.after_space() {
                        self.bytes.push(byte);
                    }
                }
            }
        }
        length
    }

    fn finish(mut self) -> Normal {
        self.bytes.pop_if(|last| *last == b' ');
        debug_assert!(std::str::from_utf8(&self.bytes).is_ok());
        let mut folded = Normal(self.bytes);
        if self.needs_composing
            && let Cow::Owned(composed) = ComposingNormalizer::new_nfc().normalize(&folded)
        {
            *folded.0 = composed.into_bytes();
        }
        folded
    }
}

/// The length of the ANSI sequence that `bytes` starts with, or 1 for a stray escape character.
///
/// No sequence may span white space, so that a broken one cannot hide prose from the scan.
fn escape_length(bytes: &[u8]) -> usize {
    const LONGEST: usize = 256;
    let body = bytes.get(2..bytes.len().min(LONGEST)).unwrap_or_default();
    let after = |inside: fn(&u8) -> bool| {
        let length = body.iter().take_while(|byte| inside(byte)).count();
        (2 + length, &body[length..])
    };
    match bytes.get(1) {
        Some(b'[') => match after(|byte| (b'!'..=b'?').contains(byte)) {
            (length, [b'@'..=b'~', ..]) => length + 1,
            _ => 1,
        },
        Some(b']') => match after(u8::is_ascii_graphic) {
            (length, [0x07, ..]) => length + 1,
            (length, [0x1b, b'\\', ..]) => length + 2,
            _ => 1,
        },
        Some(b'(' | b')') if body.first().is_some_and(u8::is_ascii_alphanumeric) => 3,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::{awkward_text, simd_levels};

    fn plain_twin(mut text: &str) -> String {
        let mut folded = String::new();
        while let Some(c) = text.chars().next() {
            let length = if c == '\x1b' { escape_length(text.as_bytes()) } else { c.len_utf8() };
            folded += info(c).replacement.as_deref().unwrap_or(&text[..length]);
            text = &text[length..];
        }
        ComposingNormalizer::new_nfkc().normalize(&folded).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn every_vector_width_equals_the_plain_twin(text in awkward_text()) {
            for level in simd_levels() {
                prop_assert_eq!(&*normalise_at(level, &text), plain_twin(&text));
            }
        }
    }

    #[test]
    fn presentation_goes_and_content_stays() {
        for (text, normal) in [
            ("  Hello,\r\n\tWORLD!  ", "hello, world!"),
            ("ＦＵＬＬ\u{3000}ﬁle Straße", "full file strasse"),
            ("Cafe\u{301} CAFÉ", "café café"),
            ("\x1b[1;31merror\x1b[0m \x1b]8;;http://x\x07link", "error link"),
            ("in\u{ad}vis\u{200b}ible\u{feff}\0", "invisible"),
            ("\x1b]never closed words", "]never closed words"),
            ("2*2=4", "2*2=4"),
        ] {
            assert_eq!(&*normalise(text), normal);
        }
    }
}

//! The plain reading of a text: its escapes undone, and its mathematics in one spelling.
//!
//! Members and documents are both read this way, beside the way they are written. Of a document, only the stretches
//! around its escapes and formulas are read again, so a text without any costs three searches for a byte.

mod escapes;
mod maths;

use std::borrow::Cow;
use std::ops::Range;

/// How many bytes are read again on each side of an escape. An item that goes on for longer without one is found
/// as it is written.
const MARGIN: usize = 1000;
/// JSON in a URL in a page is three layers of escapes.
const MOST_LAYERS: usize = 3;

/// What to read in place of the next `length` bytes.
struct Edit {
    length: usize,
    replacement: Cow<'static, str>,
}

impl Edit {
    fn new(length: usize, replacement: impl Into<Cow<'static, str>>) -> Self {
        Self { length, replacement: replacement.into() }
    }
}

/// A text in its plain reading.
pub struct Plain {
    pub text: String,
    /// For each pass, where each edit ends in its result and in its source.
    passes: Vec<Vec<(usize, usize)>>,
}

impl Plain {
    pub fn of(source: &str) -> Self {
        let mut plain = Self { text: source.into(), passes: Vec::new() };
        for _ in 0..MOST_LAYERS {
            if !plain.rewrite(escapes::next_start, escapes::edit_at) {
                break;
            }
        }
        plain.rewrite(maths::next_start, maths::edit_at);
        plain
    }

    /// The byte of the source that this byte of the plain text comes from, or one beside it.
    pub fn origin(&self, byte: usize) -> usize {
        self.passes.iter().rev().fold(byte, |byte, ends| {
            let before = ends.partition_point(|&(end, _)| end <= byte).checked_sub(1);
            before.map_or(byte, |edit| ends[edit].1 + (byte - ends[edit].0))
        })
    }

    /// Returns whether there was anything to edit.
    fn rewrite(&mut self, next_start: fn(&[u8]) -> Option<usize>, edit_at: fn(&str, usize) -> Option<Edit>) -> bool {
        let source = &self.text;
        let mut text = String::new();
        let mut ends = Vec::new();
        let mut copied = 0;
        let mut at = 0;
        while let Some(skipped) = next_start(&source.as_bytes()[at..]) {
            at += skipped;
            let Some(edit) = edit_at(source, at) else {
                at += 1;
                continue;
            };
            text.push_str(&source[copied..at]);
            text.push_str(&edit.replacement);
            at += edit.length;
            copied = at;
            ends.push((text.len(), at));
        }
        if ends.is_empty() {
            return false;
        }
        text.push_str(&source[copied..]);
        self.text = text;
        self.passes.push(ends);
        true
    }
}

/// The stretches of `text` whose plain reading has other tokens, in order.
pub fn stretches(text: &str) -> Vec<Range<usize>> {
    // What else lies this soon after an escape is inside its stretch, and need not be looked at.
    const STRIDE: usize = 200;
    // The first bytes of escapes and commands, of raised and lowered characters, and of Greek letters.
    const FIRST_BYTES: [[u8; 3]; 3] = [[b'\\', b'&', b'%'], [b'^', 0xc2, 0xe2], [0xca, 0xce, 0xcf]];
    let mut stretches = Vec::new();
    for [a, b, c] in FIRST_BYTES {
        let mut at = 0;
        while let Some(skipped) = text.as_bytes().get(at..).and_then(|rest| memchr::memchr3(a, b, c, rest)) {
            at += skipped;
            if changes_tokens(text, at) {
                let start = text.floor_char_boundary(at.saturating_sub(MARGIN));
                stretches.push(start..text.floor_char_boundary(at + STRIDE + MARGIN));
                at += STRIDE;
            }
            at += 1;
        }
    }
    stretches.sort_unstable_by_key(|stretch| stretch.start);
    stretches.dedup_by(|next, merged| {
        let touches = next.start <= merged.end;
        if touches {
            merged.end = merged.end.max(next.end);
        }
        touches
    });
    stretches
}

fn changes_tokens(text: &str, at: usize) -> bool {
    let has_token = |text: &str| text.contains(char::is_alphanumeric);
    let edit = escapes::edit_at(text, at).or_else(|| maths::edit_at(text, at));
    edit.is_some_and(|edit| has_token(&text[at..at + edit.length]) || has_token(&edit.replacement))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::Analysed;

    fn tokens(text: &str) -> String {
        let plain = Analysed::of_text(&Plain::of(text).text);
        (0..plain.text_tokens()).map(|index| plain.token(index)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn escapes_are_undone_however_deep() {
        for (written, read) in [
            (r"one\ntwo\tthree\r\nfour", "one two three four"),
            (r"one\\ntwo \\\\u0441\\\\u044b\\\\u0440", "one two сыр"),
            (r"\u4e2d\u6587 \ud840\udc00 \U00020000", "中 文 𠀀 𠀀"),
            (r"caf\\xc3\\xa9 caf\xe9", "café café"),
            ("caf&eacute; &#x4e2d;&#25991; a&amp;lt;b", "café 中 文 a b"),
            ("how%20many%0Acaf%C3%A9s a%2520b", "how many cafés a b"),
            ("%5Cu0441&#92;nb", "с b"),
            (r"50%de R&D; \users \ud83d", "50 de r d users ud83d"),
        ] {
            assert_eq!(tokens(written), read, "{written}");
        }
    }

    #[test]
    fn spellings_of_a_formula_read_alike() {
        for spellings in [
            r"\frac{x+1}{3}|\dfrac{x+1}{3}|\\tfrac{x + 1}{3}|(x+1)/3",
            r"2\frac12|2\frac{1}{2}|2½|2 1/2",
            r"x^2y_1|x^{2}y_{1}|x²y₁",
            r"2\pi r \le \sqrt{5}|2πr ≤ √5|2\pi r\leqslant\sqrt5|2*pi*r <= sqrt(5)",
            r"\left(a \times b\right) \neq 90^\circ|(a × b) ≠ 90°|(a \cdot b) \ne 90^{\circ}",
            r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}|\begin{array}{c} 1 \\ 2 \end{array}|(1, 2)",
            r"\tan\theta \text{ cm}|tan θ cm|\operatorname{tan} \vartheta \mathrm{cm}",
        ] {
            let read: Vec<_> = spellings.split('|').map(tokens).collect();
            assert!(read.iter().all(|tokens| *tokens == read[0]), "{read:?}");
        }
    }

    #[test]
    fn only_the_stretches_around_an_escape_are_read_again() {
        let prose = "It’s 100% plain — R&D, a_b, 3 × 4, \"\\d\" and Ελλάδα. ".repeat(100);
        assert!(stretches(&prose).is_empty());
        let found = stretches(&format!("{prose}a\\nb{prose}"));
        assert!(matches!(&found[..], [stretch] if stretch.contains(&prose.len()) && stretch.len() < 3 * MARGIN));
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn any_text_is_read_and_its_end_is_traced_back(
            text in r"(\\|\\u|\\x|\\frac|\\begin\{|&|&#|%|\^|_|[0-9a-fnt;{} ]|é|π|²|₁|√|中){0,30}",
        ) {
            let plain = Plain::of(&text);
            prop_assert_eq!(plain.origin(plain.text.len()), text.len());
            prop_assert!(stretches(&text).iter().all(|stretch| text.get(stretch.clone()).is_some()));
        }
    }
}

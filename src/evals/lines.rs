//! What stands between a text's tokens, which decides whether a few words are an item or part of a sentence.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::{WHOLE_EVIDENCE, align};
use crate::store::{Gram, ShortProbe};
use crate::text::Analysed;

/// Stands for the end of a line, which the normaliser would make a space of. It is no token.
const LINE_END: char = '¶';

/// A text with the same tokens as its plain analysis, and with the ends of its lines kept.
pub struct Lines(Analysed);

/// The signs that a short probe must have.
#[derive(Clone, Copy)]
pub enum Signs {
    /// `2+2` is not `2*2`.
    Operators,
    /// Also the brackets that follow the last token, for members that differ in nothing else.
    WithBrackets,
}

impl Lines {
    pub fn new(text: &str, other_strings: &str) -> Self {
        Self(Analysed::of_text(&format!("{text}\n{other_strings}").replace(['\n', '\r', '\t'], " ¶ ")))
    }

    /// What lies between this token and the one before it. Nothing at either end of the text.
    fn gap_before(&self, token: usize) -> Option<&str> {
        let is_inside = (1..self.0.tokens.len()).contains(&token);
        is_inside.then(|| &self.0.text()[self.0.tokens.range(token - 1).end..self.0.tokens.range(token).start])
    }

    /// Whether a line or a quoted string ends before this token.
    fn is_edge(&self, token: usize) -> bool {
        self.gap_before(token).is_none_or(|gap| gap.contains([LINE_END, '"', '“', '”']))
    }

    /// Whether a line, a string, a label or a sentence ends before this token.
    fn is_break(&self, token: usize) -> bool {
        let ends_a_clause = |gap: &str| {
            gap.contains([':', '?', '!', '|', '。']) || gap.contains(['.', ')', '>', '<', '\'']) && gap.len() > 1
        };
        self.is_edge(token) || self.gap_before(token).is_some_and(ends_a_clause)
    }

    pub fn signs(&self, tokens: Range<usize>, signs: Signs) -> Gram {
        let text = self.0.text();
        let end = self.0.tokens.range(tokens.end - 1).end;
        let among = text[self.0.tokens.range(tokens.start).start..end].bytes().filter(|byte| b"+-*=".contains(byte));
        let mut found: Vec<u8> = among.collect();
        if let Signs::WithBrackets = signs {
            let after = self.gap_before(tokens.end).unwrap_or(&text[end..]);
            let on_the_line = after.split([LINE_END, '"', '\'']).next().unwrap_or_default();
            found.push(b' ');
            found.extend(on_the_line.bytes().filter(|byte| b"()[]{}<>".contains(byte)));
        }
        xxh3_64(&found).to_le_bytes()
    }

    /// The tokens over which a short probe lies, if its anchor is at `at` and it is set apart there.
    pub fn find(&self, short: &ShortProbe, at: usize) -> Option<Range<usize>> {
        // A longer piece is in doubt only as the start of another question.
        let is_apart = |piece: Range<usize>| {
            (piece.len() >= WHOLE_EVIDENCE || self.is_break(piece.start)) && self.is_break(piece.end)
        };
        let length: usize = short.probe.pieces.iter().map(|piece| piece.1 as usize).sum();
        let is_a_line =
            |span: &Range<usize>| span.len() == length && self.is_edge(span.start) && self.is_edge(span.end);
        let span = align::probe(&short.probe, at, &self.0, is_apart)
            .or_else(|| align::probe(&short.probe, at, &self.0, |_| true).filter(is_a_line))?;
        let has_signs =
            |hash| [Signs::Operators, Signs::WithBrackets].iter().any(|&signs| self.signs(span.clone(), signs) == hash);
        short.signs.is_none_or(has_signs).then_some(span)
    }
}

//! Decides whether the grams that a document shares with a member's part amount to a match.

use std::ops::Range;

use hashbrown::HashSet;

use super::{EVIDENCE, GRAM, WHOLE_EVIDENCE};
use crate::store::{PartRole, Probe};
use crate::text::{Analysed, Class, class_of};

/// The share of a part's own tokens that one window must cover.
const OVERLAP_SHARE: f32 = 0.6;
/// What one distinct word weighs, and how much a run must say to be more than an idiom or a sum.
const WORD: usize = 20;
const SUBSTANCE: usize = 10 * WORD;

/// A run that ends this close to a question's end, and is under a quarter of it, is in its closing sentence.
const CLOSING_TOKENS: usize = 5;

/// A shared gram: where it starts in the part, and in the document.
#[derive(Clone, Copy)]
pub struct Hit {
    pub part: usize,
    pub doc: usize,
}

/// Whether a stretch of a document's text starts and ends where the text does.
#[derive(Clone, Copy)]
pub struct Ends {
    pub has_start: bool,
    pub has_end: bool,
}

impl Ends {
    pub const BOTH: Self = Self { has_start: true, has_end: true };
    pub const NEITHER: Self = Self { has_start: false, has_end: false };
}

pub struct Alignment {
    /// The share of the part's own tokens that were found.
    pub score: f32,
    pub tokens: Range<usize>,
}

/// One part of a member, with a flag for each of its tokens that is neither template nor trivial.
pub struct Part<'a> {
    pub own: &'a [bool],
    pub role: PartRole,
}

impl Part<'_> {
    fn own_in(&self, tokens: Range<usize>) -> usize {
        self.own[tokens].iter().filter(|&&own| own).count()
    }

    fn share(&self, own_tokens: usize) -> f32 {
        own_tokens as f32 / self.own_in(0..self.own.len()).max(1) as f32
    }

    /// The window of twice the part's length that covers most of it, if that is enough.
    pub fn overlap(&self, hits: &mut [Hit], document: &Analysed) -> Option<Alignment> {
        hits.sort_unstable_by_key(|hit| hit.doc);
        let mut times_covered = vec![0u32; self.own.len()];
        let (mut first, mut covered, mut best) = (0, 0, (0, 0..0));
        for (last, hit) in hits.iter().enumerate() {
            for (times, &own) in times_covered[hit.part..][..GRAM].iter_mut().zip(&self.own[hit.part..]) {
                covered += usize::from(own && *times == 0);
                *times += 1;
            }
            while hit.doc + GRAM - hits[first].doc > 2 * self.own.len() {
                let left = hits[first].part;
                for (times, &own) in times_covered[left..][..GRAM].iter_mut().zip(&self.own[left..]) {
                    *times -= 1;
                    covered -= usize::from(own && *times == 0);
                }
                first += 1;
            }
            if covered > best.0 {
                best = (covered, first..last + 1);
            }
        }
        let (covered, window) = (best.0, &hits[best.1]);
        let score = self.share(covered);
        // A question is the member whatever it says. A solution may be the only way to write a loop.
        let says_enough = || {
            self.role == PartRole::Main
                || self.has_substance(document, window.iter().flat_map(|hit| hit.doc..hit.doc + GRAM))
        };
        (covered >= EVIDENCE && score >= OVERLAP_SHARE && says_enough())
            .then(|| Alignment { score, tokens: window[0].doc..window[window.len() - 1].doc + GRAM })
    }

    /// The longest unbroken run that is long enough and says enough, or that the text was cut off in.
    pub fn fragment(&self, hits: &mut [Hit], document: &Analysed, ends: Ends) -> Option<Alignment> {
        let diagonal = |hit: &Hit| hit.doc.wrapping_sub(hit.part);
        hits.sort_unstable_by_key(|hit| (diagonal(hit), hit.part));
        // Template grams are not looked up, so a gap in which all is template breaks nothing.
        let continues = |a: &Hit, b: &Hit| {
            diagonal(a) == diagonal(b) && (b.part == a.part + 1 || self.own_in(a.part + 1..b.part + GRAM - 1) == 0)
        };
        let runs = hits.chunk_by(continues).filter_map(|run| {
            let (first, last) = (run[0], run[run.len() - 1]);
            let (in_part, tokens) = (first.part..last.part + GRAM, first.doc..last.doc + GRAM);
            let own = self.own_in(in_part.clone());
            // Questions close with stock sentences on the form of the answer, which a small set has only once.
            let is_closing = self.role == PartRole::Main
                && in_part.end + CLOSING_TOKENS > self.own.len()
                && 4 * in_part.len() < self.own.len();
            let needed = if is_closing { 2 * EVIDENCE } else { EVIDENCE };
            let counts = own >= needed && self.has_substance(document, tokens.clone())
                || self.is_cut(in_part, first, document, ends);
            counts.then_some((own, tokens))
        });
        runs.max_by_key(|(own, _)| *own).map(|(own, tokens)| Alignment { score: self.share(own), tokens })
    }

    /// Whether the text ends with a good part of the question's start, or starts with its end, as chunks do.
    fn is_cut(&self, run: Range<usize>, first: Hit, document: &Analysed, ends: Ends) -> bool {
        let (own, length) = (self.own_in(run.clone()), self.own.len());
        let text_ends_at = (document.text_tokens() + first.part).checked_sub(first.doc).filter(|_| ends.has_end);
        let text_starts_at = first.part.checked_sub(first.doc).filter(|_| ends.has_start);
        let is_half = |half: Range<usize>| 5 * half.len() >= 2 * length && self.own_in(half) == own;
        self.role == PartRole::Main
            && own >= WHOLE_EVIDENCE
            && (text_ends_at.is_some_and(|cut| (run.end..=length).contains(&cut) && is_half(0..cut))
                || text_starts_at.is_some_and(|cut| is_half(cut..length)))
    }

    fn has_substance(&self, document: &Analysed, tokens: impl Iterator<Item = usize>) -> bool {
        let distinct: HashSet<&str> = tokens.take(1024).map(|index| document.token(index)).collect();
        let (numbers, words): (Vec<_>, Vec<_>) =
            distinct.into_iter().partition(|token| token.starts_with(char::is_numeric));
        // A table of primes is in many tests and solutions.
        let most_numbers = if self.role == PartRole::Detail { 12 } else { usize::MAX };
        WORD / 2 * numbers.len().min(most_numbers) + words.into_iter().map(weight).sum::<usize>() >= SUBSTANCE
    }
}

impl Alignment {
    /// Whether it is one short unbroken run that leaves part of the member out, as a quoted sentence does.
    pub fn is_one_sentence(&self, part: &Part) -> bool {
        const SENTENCE: usize = 20;
        let covered = (self.score * part.own_in(0..part.own.len()) as f32).round() as usize;
        self.score < 0.9 && self.tokens.len() == covered && covered < SENTENCE
    }
}

fn weight(token: &str) -> usize {
    match token.chars().next() {
        Some(first) if first.is_ascii() && token.len() == 1 => WORD / 4,
        // An ideograph is more than half a word, and a kana or Thai letter less.
        Some(first) if class_of(first) == Class::Alone && first >= '\u{3400}' => 7 * WORD / 10,
        Some(first) if class_of(first) == Class::Alone => WORD / 2,
        _ => WORD,
    }
}

/// The tokens over which all of a probe's pieces lie, given that its anchor is at `at`. `fits` has the last word on
/// each piece's place.
pub fn probe(
    probe: &Probe,
    at: usize,
    document: &Analysed,
    fits: impl Fn(Range<usize>) -> bool,
) -> Option<Range<usize>> {
    /// Room for the labels and layout around each piece.
    const SLACK: usize = 4;
    let is_at = |start, &(hash, tokens): &([u8; 8], u32)| {
        document.tokens.sequence.run(start, tokens as usize) == Some(u64::from_le_bytes(hash))
            && fits(start..start + tokens as usize)
    };
    let (first, others) = probe.pieces.split_first()?;
    let start = at.checked_sub(probe.offset as usize).filter(|&start| is_at(start, first))?;
    let anchored = start..start + first.1 as usize;
    let reach = others.iter().map(|piece| piece.1 as usize + SLACK).sum::<usize>() + 2 * SLACK;
    others.iter().try_fold(anchored.clone(), |span, piece| {
        let before = (start.saturating_sub(reach)..(start + 1).saturating_sub(piece.1 as usize)).rev();
        let found = (anchored.end..anchored.end + reach).chain(before).find(|&start| is_at(start, piece))?;
        Some(span.start.min(found)..span.end.max(found + piece.1 as usize))
    })
}

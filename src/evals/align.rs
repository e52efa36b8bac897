//! Decides whether the grams that a document shares with a member's part amount to a match.

use std::ops::Range;

use hashbrown::HashSet;

use super::{EVIDENCE, GRAM, WHOLE_EVIDENCE};
use crate::store::Probe;
use crate::text::{Analysed, Class, class_of};

/// The share of a part's own tokens that one window must cover.
const OVERLAP_SHARE: f32 = 0.6;
/// How much a run must say, in distinct words, to be more than an idiom or a sum.
const SUBSTANCE: f32 = 10.0;

/// A shared gram: where it starts in the part, and in the document.
#[derive(Clone, Copy)]
pub struct Hit {
    pub part: usize,
    pub doc: usize,
}

pub struct Alignment {
    /// The share of the part's own tokens that were found.
    pub score: f32,
    pub tokens: Range<usize>,
}

/// One part of a member, with a flag for each of its tokens that is neither template nor trivial.
pub struct Part<'a> {
    pub own: &'a [bool],
    pub is_question: bool,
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
        let says_enough =
            || self.is_question || has_substance(document, window.iter().flat_map(|hit| hit.doc..hit.doc + GRAM));
        (covered >= EVIDENCE && score >= OVERLAP_SHARE && says_enough())
            .then(|| Alignment { score, tokens: window[0].doc..window[window.len() - 1].doc + GRAM })
    }

    /// The longest unbroken run that is long enough and says enough, or that the text was cut off in.
    pub fn fragment(&self, hits: &mut [Hit], document: &Analysed) -> Option<Alignment> {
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
            let counts =
                own >= EVIDENCE && has_substance(document, tokens.clone()) || self.is_cut(in_part, first, document);
            counts.then_some((own, tokens))
        });
        runs.max_by_key(|(own, _)| *own).map(|(own, tokens)| Alignment { score: self.share(own), tokens })
    }

    /// Whether the text ends with a good part of the question's start, or starts with its end, as chunks do.
    fn is_cut(&self, run: Range<usize>, first: Hit, document: &Analysed) -> bool {
        let (own, length) = (self.own_in(run.clone()), self.own.len());
        let text_ends_at = (document.text_tokens() + first.part).checked_sub(first.doc);
        let text_starts_at = first.part.checked_sub(first.doc);
        let is_half = |half: Range<usize>| 5 * half.len() >= 2 * length && self.own_in(half) == own;
        self.is_question
            && own >= WHOLE_EVIDENCE
            && (text_ends_at.is_some_and(|cut| (run.end..=length).contains(&cut) && is_half(0..cut))
                || text_starts_at.is_some_and(|cut| is_half(cut..length)))
    }
}

fn has_substance(document: &Analysed, tokens: impl Iterator<Item = usize>) -> bool {
    let weight = |token: &str| match token.chars().next() {
        Some(first) if first.is_numeric() => 0.5,
        Some(first) if first.is_ascii() && token.len() == 1 => 0.25,
        // An ideograph is about half a word, and a kana or Thai letter less.
        Some(first) if class_of(first) == Class::Alone => {
            if first >= '\u{3400}' {
                0.7
            } else {
                0.5
            }
        }
        _ => 1.0,
    };
    let distinct: HashSet<&str> = tokens.take(1024).map(|index| document.token(index)).collect();
    // In whole twentieths, because the order in which a set yields its tokens must not matter.
    distinct.into_iter().map(|token| (20.0 * weight(token)) as u32).sum::<u32>() as f32 >= 20.0 * SUBSTANCE
}

/// The tokens over which all of a probe's pieces lie, given that its anchor is at `at`.
pub fn probe(probe: &Probe, at: usize, document: &Analysed) -> Option<Range<usize>> {
    /// Room for the labels and layout around each piece.
    const SLACK: usize = 4;
    let is_at = |start, &(hash, tokens): &([u8; 8], u32)| {
        document.tokens.sequence.run(start, tokens as usize) == Some(u64::from_le_bytes(hash))
    };
    let (longest, others) = probe.pieces.split_first()?;
    let start = at.checked_sub(probe.offset as usize).filter(|&start| is_at(start, longest))?;
    let anchored = start..start + longest.1 as usize;
    let reach = others.iter().map(|piece| piece.1 as usize + SLACK).sum::<usize>() + 2 * SLACK;
    others.iter().try_fold(anchored.clone(), |span, piece| {
        let before = (start.saturating_sub(reach)..(start + 1).saturating_sub(piece.1 as usize)).rev();
        let found = (anchored.end..anchored.end + reach).chain(before).find(|&start| is_at(start, piece))?;
        Some(span.start.min(found)..span.end.max(found + piece.1 as usize))
    })
}

//! One member's fingerprints: which of its texts identify it, alone or together.
//!
//! No fingerprint depends on which choice is right, so no verdict can tell.

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::census::{Census, Tally};
use super::lines::{Lines, Signs};
use super::member::Member;
use super::piece::{Piece, Pieces};
use super::{EVIDENCE, GRAM, WHOLE_EVIDENCE, likeness};
use crate::error::Result;
use crate::ids::{SetId, prefix};
use crate::store::{
    Likeness, MatchKind, MemberExtra, MemberPrint, PartPrint, PartRole, Probe, Rule, ShortProbe, View, tables,
};
use crate::text::normalise;

/// The fewest tokens of a whole item that is set apart.
const SHORT_ITEM: usize = 3;
/// The fewest tokens of a question that is set apart without its answer.
const SHORT_QUESTION: usize = 5;
/// A question about a passage that has this many tokens is more than a stock stem.
const LONGEST_STEM: usize = 35;
/// A question is paired with no more than this many of its choices and answers.
const MOST_COMPANIONS: usize = 32;

/// All that is kept of a member.
#[derive(Clone, Serialize, Deserialize)]
pub struct Print {
    pub member: MemberPrint,
    pub extra: MemberExtra,
    pub likenesses: Vec<Likeness>,
}

/// How well a member can be found inside a longer document.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protection {
    Full,
    VerbatimOnly,
    Unfindable,
}

impl Print {
    /// A stored set's members, in order and without their likenesses.
    pub fn of_set(view: &View, set: &SetId) -> Result<impl Iterator<Item = Result<Self>>> {
        let extras = view.scan::<tables::MemberExtras>(set).collect::<Result<Vec<_>>>()?;
        let mut extras = extras.into_iter().peekable();
        Ok(view.scan::<tables::Fingerprints>(set).map(move |row| {
            let (key, member) = row?;
            let extra = extras.next_if(|(own, _)| *own == key).map(|(_, extra)| extra).unwrap_or_default();
            Ok(Self { member, extra, likenesses: Vec::new() })
        }))
    }

    pub fn protection(&self, rule: Rule) -> Protection {
        let survives_edits = |part| rule != Rule::Overlap || own_tokens(part).filter(|&own| own).count() >= EVIDENCE;
        if self.extra.failed_self_test {
            Protection::Unfindable
        } else if self.member.parts.iter().any(survives_edits) {
            Protection::Full
        } else if self.member.probes.is_empty() && self.extra.short_probes.is_empty() {
            Protection::Unfindable
        } else {
            Protection::VerbatimOnly
        }
    }
}

/// For each token of a part under the `overlap` rule: whether no template or trivial gram covers it.
pub fn own_tokens(part: &PartPrint) -> impl Iterator<Item = bool> {
    let grams = &part.grams;
    (0..grams.len() + GRAM - 1)
        .map(|token| !grams[token.saturating_sub(GRAM - 1)..grams.len().min(token + 1)].contains(&[0; 8]))
}

pub struct Printer<'a> {
    rule: Rule,
    census: &'a Census,
    print: Print,
}

impl<'a> Printer<'a> {
    pub fn print(member: &Member, rule: Rule, census: &'a Census) -> Print {
        let bare = MemberPrint { id: member.id.clone(), exact: exact(member), parts: Vec::new(), probes: Vec::new() };
        let print = Print { member: bare, extra: MemberExtra::default(), likenesses: likeness::of(member) };
        let mut printer = Self { rule, census, print };
        printer.add_reading(member);
        if let Some(plain) = member.plain() {
            printer.add_reading(&plain);
        }
        // A stock stem is no member, even as a whole text.
        if !member.choices.is_empty() && printer.is_stock(&Piece::new(&member.question, rule)) {
            let stem = exact_text(&[&member.question]);
            printer.print.member.exact.retain(|text| *text != stem);
        }
        printer.print
    }

    fn add_reading(&mut self, member: &Member) {
        let pieces = Pieces::of(member, self.rule);
        self.add_parts(&pieces);
        let core = Some(Piece::new(&member.core, self.rule)).filter(|core| core.tokens > 0);
        match &pieces.passage {
            Some(passage) => {
                self.add_passage(passage, &pieces.question, &pieces);
                if let Some(core) = &core {
                    self.add_passage(passage, core, &pieces);
                }
            }
            None => {
                self.add_question(&pieces.question, &pieces, false);
                if let Some(core) = &core {
                    self.add_question(core, &pieces, true);
                }
            }
        }
        // Prose that is too short to be found by its grams, such as a second turn.
        for other in pieces.others.iter().filter(|other| (WHOLE_EVIDENCE..EVIDENCE).contains(&other.tokens)) {
            let words = other.text.split_whitespace().filter(|word| word.chars().all(char::is_alphabetic)).count();
            let is_own = self.census.items_with(Tally::Detail, other.hash) == 1 && !self.census.has_template(other);
            if is_own && words >= SHORT_QUESTION && !pieces.question.text.contains(other.text) {
                self.add_short(&[other], None, MatchKind::Fragment);
            }
        }
        let around_name = member.around_function_name();
        let around_name: Vec<_> = around_name.iter().map(|text| Piece::new(text, self.rule)).collect();
        if around_name.iter().any(|piece| piece.tokens >= GRAM && !self.census.is_all_template(piece)) {
            self.add_probe(&Vec::from_iter(&around_name));
        }
    }

    fn add_parts(&mut self, pieces: &Pieces) {
        match &pieces.passage {
            Some(passage) => {
                let is_shared = self.census.items_with(Tally::Passage, passage.hash) > 1;
                self.add_part(&passage.grams, if is_shared { PartRole::SharedPassage } else { PartRole::Main });
                let question = &pieces.question;
                let is_shared = |&gram: &u64| self.census.items_with(Tally::Gram, gram) > 1;
                let is_stock_stem = question.tokens < LONGEST_STEM
                    && question.grams.iter().any(is_shared)
                    && !is_about(question.text, passage.text);
                if !is_stock_stem {
                    self.add_part(&question.grams, PartRole::Detail);
                }
            }
            None => self.add_part(&pieces.question.grams, PartRole::Main),
        }
        self.add_part(&pieces.choice_grams, PartRole::Detail);
        for detail in pieces.answers.iter().chain(&pieces.others) {
            self.add_part(&detail.grams, PartRole::Detail);
        }
    }

    fn add_part(&mut self, grams: &[u64], role: PartRole) {
        let counts = |gram| self.rule != Rule::Overlap || !self.census.is_template(Tally::Gram, gram);
        let grams = grams.iter().map(|&gram| if counts(gram) { gram.to_le_bytes() } else { [0; 8] }).collect();
        let part = PartPrint { role, grams };
        // A copy of the question in another field is the question, which comes first.
        let is_new = self.print.member.parts.iter().all(|known| known.grams != part.grams);
        if is_new && part.grams.iter().any(|gram| *gram != [0; 8]) {
            self.print.member.parts.push(part);
        }
    }

    /// The pair is the item. Either alone is the item only if it is plainly this member's.
    fn add_passage(&mut self, passage: &Piece, question: &Piece, pieces: &Pieces) {
        self.add_probe_or_short(&[passage, question]);
        let is_own_passage = self.census.items_with(Tally::Passage, passage.hash) == 1 && !passage.is_trivial();
        if is_own_passage && (passage.tokens >= EVIDENCE || self.is_stock(question)) {
            self.add_probe(&[passage]);
        }
        let is_own_question = !self.is_repeated(question) && !self.census.has_template(question);
        let stands_alone = is_own_question && is_about(question.text, passage.text) && self.add_probe(&[question]);
        if !stands_alone {
            self.add_companions(question, pieces);
        }
    }

    fn add_question(&mut self, question: &Piece, pieces: &Pieces, is_core: bool) {
        let is_generic = question.is_trivial() || is_core && self.census.is_all_template(question);
        if !is_generic && !self.is_stock(question) && self.add_probe(&[question]) {
            return;
        }
        self.add_companions(question, pieces);
        if !pieces.choices.is_empty() {
            return;
        }
        if self.census.is_template(Tally::Question, question.hash) {
            // The members differ only in their signs, if at all.
            self.add_signed(question, question.text, Signs::WithBrackets);
            for answer in pieces.answers.iter().filter(|answer| answer.tokens == 0) {
                self.add_signed(question, &format!("{} {}", question.text, answer.text), Signs::WithBrackets);
            }
        } else if question.tokens >= WHOLE_EVIDENCE || pieces.answers.is_empty() && !is_core {
            self.add_short(&[question], None, MatchKind::Overlap);
        } else if is_formula(question.text) {
            self.add_signed(question, question.text, Signs::Operators);
        } else if question.tokens >= SHORT_QUESTION {
            self.add_short(&[question], None, MatchKind::Fragment);
        }
    }

    /// For a question that is no member alone: with all of its choices, with any one, or with an answer.
    fn add_companions(&mut self, question: &Piece, pieces: &Pieces) {
        if !pieces.choices.is_empty() {
            self.add_probe_or_short(&Vec::from_iter([question].into_iter().chain(&pieces.choices)));
        }
        let lists = pieces.answers.iter().filter(|answer| answer.text.contains("; "));
        let listed: Vec<_> =
            lists.flat_map(|list| list.text.split("; ")).map(|answer| Piece::new(answer, self.rule)).collect();
        // Where there are choices, an answer in prose would say which is right.
        let free = pieces.answers.iter().chain(&pieces.others).chain(&listed).filter(|_| pieces.choices.is_empty());
        let companions = pieces.choices.iter().chain(free);
        let says_more = |companion: &&Piece| companion.tokens > 0 && companion.hash != question.hash;
        for companion in companions.filter(says_more).take(MOST_COMPANIONS) {
            // A stock stem with "all of the above" is no more a member than the stem is.
            let is_common = self.census.is_template(Tally::Detail, companion.hash);
            let says_too_little = match self.is_repeated(question) {
                true => is_common || companion.tokens < SHORT_ITEM,
                false => is_common && companion.tokens > 1 && self.census.has_template(question),
            };
            if !says_too_little {
                self.add_probe_or_short(&[question, companion]);
            }
        }
    }

    fn is_repeated(&self, question: &Piece) -> bool {
        self.census.items_with(Tally::Question, question.hash) > 1
    }

    fn is_stock(&self, question: &Piece) -> bool {
        self.census.is_template(Tally::Question, question.hash)
            || self.rule == Rule::Overlap && question.tokens < EVIDENCE && self.census.has_template(question)
    }

    /// Returns whether the pieces are long enough to be the member wherever they stand.
    fn add_probe(&mut self, pieces: &[&Piece]) -> bool {
        let Some(probe) = self.probe(pieces, WHOLE_EVIDENCE) else { return false };
        push_new(&mut self.print.member.probes, probe);
        true
    }

    fn add_probe_or_short(&mut self, pieces: &[&Piece]) {
        if !self.add_probe(pieces) {
            self.add_short(pieces, None, MatchKind::Overlap);
        }
    }

    /// `text` has the question's tokens, and the signs that must go with them.
    fn add_signed(&mut self, question: &Piece, text: &str, signs: Signs) {
        if question.tokens > 0 {
            let signs = Lines::new(text, "").signs(0..question.tokens, signs);
            self.add_short(&[question], Some(signs), MatchKind::Overlap);
        }
    }

    fn add_short(&mut self, pieces: &[&Piece], signs: Option<[u8; 8]>, kind: MatchKind) {
        let is_more_than_numbers = |piece: &&Piece| piece.tokens >= GRAM || piece.text.contains(char::is_alphabetic);
        if let Some(probe) = self.probe(pieces, SHORT_ITEM).filter(|_| pieces.iter().any(is_more_than_numbers)) {
            push_new(&mut self.print.extra.short_probes, ShortProbe { probe, signs, kind });
        }
    }

    /// A probe is tried wherever its anchor occurs, so that is the gram which the fewest members have.
    fn probe(&self, pieces: &[&Piece], least_tokens: usize) -> Option<Probe> {
        if pieces.iter().map(|piece| piece.tokens).sum::<usize>() < least_tokens {
            return None;
        }
        let anchors = pieces.iter().enumerate().filter_map(|(number, piece)| {
            let (sharing, anchor) = self.anchor(piece)?;
            Some(((sharing, std::cmp::Reverse(piece.tokens)), number, anchor))
        });
        let (_, first, (anchor, offset)) = anchors.min()?;
        let mut pieces = pieces.to_vec();
        pieces.swap(0, first);
        pieces.retain(|piece| piece.tokens > 0);
        Some(Probe {
            anchor: anchor.to_le_bytes(),
            offset: offset as u32,
            pieces: pieces.iter().map(|piece| (piece.hash.to_le_bytes(), piece.tokens as u32)).collect(),
        })
    }

    /// A piece's best anchor with its offset, after a guess at how often it would be tried.
    fn anchor(&self, piece: &Piece) -> Option<(u32, (u64, usize))> {
        // Two words are in many documents, even if no other member has them.
        const SHORT_ANCHOR_PENALTY: u32 = 100;
        let grams = piece.grams.iter().copied().zip(0..).filter(|&(gram, _)| gram != 0 && self.rule == Rule::Overlap);
        let mut rarest = None;
        for (gram, offset) in grams {
            let sharing = self.census.items_with(Tally::Gram, gram);
            if rarest.is_none_or(|(fewest, _)| sharing < fewest) {
                rarest = Some((sharing, (gram, offset)));
            }
            if sharing == 1 {
                break;
            }
        }
        let sharing = [Tally::Question, Tally::Detail].map(|tally| self.census.items_with(tally, piece.hash));
        let penalty = if piece.tokens < GRAM { SHORT_ANCHOR_PENALTY } else { 0 };
        rarest.or(Some(sharing[0].max(sharing[1]) + penalty).zip(piece.spare_anchor))
    }
}

fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// Whether a question names two things from its passage, as a stock question does not.
fn is_about(question: &str, passage: &str) -> bool {
    const LONG_WORD: usize = 6;
    let passage = passage.to_lowercase();
    let question = question.to_lowercase();
    let words: HashSet<&str> = question.split(|c: char| !c.is_alphanumeric()).collect();
    words.into_iter().filter(|word| word.len() >= LONG_WORD && passage.contains(word)).count() >= 2
}

fn is_formula(text: &str) -> bool {
    text.contains(['$', '\\', '=', '+', '*', '^', '('])
}

fn exact_text(texts: &[&str]) -> ([u8; 16], u32) {
    let normal = normalise(&texts.join("\n"));
    (prefix(&Sha256::digest(&*normal)), normal.len() as u32)
}

/// The texts that are this member and nothing else.
fn exact(member: &Member) -> Vec<([u8; 16], u32)> {
    let choices = member.choices.join("\n");
    let says_enough = |question: &str| {
        !member.passage.is_empty()
            || member.choices.is_empty() && member.answers.is_empty()
            || Piece::new(question, Rule::Any13).tokens >= WHOLE_EVIDENCE
    };
    let mut texts = Vec::new();
    for question in [&member.question, &member.core] {
        if !question.is_empty() && says_enough(question) {
            push_new(&mut texts, exact_text(&[&member.passage, question]));
        }
    }
    if !member.choices.is_empty() {
        push_new(&mut texts, exact_text(&[&member.passage, &member.question, &choices]));
    }
    if !member.unsplit.is_empty() {
        push_new(&mut texts, exact_text(&[&member.passage, &member.unsplit]));
    }
    let answers = if member.choices.is_empty() { &member.answers } else { &member.choices };
    for answer in answers.iter().take(MOST_COMPANIONS) {
        push_new(&mut texts, exact_text(&[&member.passage, &member.question, &choices, answer]));
    }
    texts.retain(|&(_, length)| length > 0);
    texts
}

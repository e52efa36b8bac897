//! Turns a set's members into fingerprints. What is template is known only when all have been read.

use hashbrown::HashSet;
use sha2::{Digest, Sha256};

use super::member::{Member, MemberFields};
use super::{EVIDENCE, GRAM, SHORT_ANCHOR, WHOLE_EVIDENCE};
use crate::error::{Error, Result};
use crate::ids::{labelled, prefix};
use crate::record::Refusal;
use crate::store::tables::{Fingerprints, Table};
use crate::store::{MemberPrint, PartPrint, Probe, Rule};
use crate::text::{Analysed, normalise};

/// A gram in this many members is template.
const TEMPLATE_MEMBERS: usize = 5;
/// A gram that one part has more often than this is a repeat, and trivial.
const MOST_REPEATS: usize = 4;
const MAX_MEMBERS: usize = 2_000_000;

/// A set whose members are being read. It holds hashes only.
pub struct Draft {
    rule: Rule,
    fields: MemberFields,
    members: Vec<DraftMember>,
    /// Digests of the questions with their choices, so that one asked twice counts once.
    asked: HashSet<([u8; 16], u64)>,
    /// The grams and whole question of each distinct member, once for each.
    occurrences: Vec<u64>,
}

struct DraftMember {
    id: String,
    question: Piece,
    choices: Vec<Piece>,
    answers: Vec<Piece>,
    /// The grams of the choices end to end, and of each answer that is not one of them.
    long_parts: Vec<Vec<u64>>,
    exact_question: ([u8; 16], u32),
    exact_wholes: Vec<([u8; 16], u32)>,
}

/// A question, a choice or an answer.
struct Piece {
    hash: u64,
    tokens: usize,
    /// Zero where trivial.
    grams: Vec<u64>,
    /// The last gram that a probe can be anchored on, and its offset.
    last_anchor: Option<(u64, usize)>,
}

/// A finished set, and the members that it protects less well.
pub struct Prints {
    pub members: Vec<MemberPrint>,
    pub digest: String,
    pub verbatim_only: Vec<String>,
    pub unfindable: Vec<String>,
}

impl Draft {
    pub fn new(rule: Rule, fields: MemberFields) -> Self {
        Self { rule, fields, members: Vec::new(), asked: HashSet::new(), occurrences: Vec::new() }
    }

    /// `place` gives the id of a member that has none.
    pub fn push(&mut self, line: &[u8], place: impl FnOnce() -> String) -> Result<(), Refusal> {
        if self.members.len() == MAX_MEMBERS {
            return Err(format!("the set has more members than the limit of {MAX_MEMBERS}"));
        }
        let Member { id, question, choices, answers } = Member::parse(line, &self.fields)?;
        let piece = |text: &String| Piece::new(text, self.rule);
        let (all_choices, all_answers) = (choices.join("\n"), answers.join("\n"));
        let asked = exact(&[&question, &all_choices]);
        let mut member = DraftMember {
            id: id.unwrap_or_else(place),
            question: piece(&question),
            choices: choices.iter().map(piece).collect(),
            answers: answers.iter().map(piece).collect(),
            long_parts: vec![piece(&all_choices).grams],
            exact_question: exact(&[&question]),
            exact_wholes: Vec::new(),
        };
        let unlisted = answers.iter().zip(&member.answers).filter(|(answer, _)| !choices.contains(answer));
        member.long_parts.extend(unlisted.map(|(_, piece)| piece.grams.clone()));
        member.exact_wholes.extend((!choices.is_empty()).then_some(asked));
        member.exact_wholes.push(exact(&[&question, &all_choices, &all_answers]));

        let choices_in_any_order = member.choices.iter().fold(0u64, |sum, choice| sum.wrapping_add(choice.hash));
        if self.asked.insert((member.exact_question.0, choices_in_any_order)) {
            let mut own: Vec<u64> = member.long_parts.iter().flatten().chain(&member.question.grams).copied().collect();
            own.push(member.question.hash);
            own.sort_unstable();
            own.dedup();
            self.occurrences.extend(own);
        }
        self.members.push(member);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Prints> {
        if self.members.is_empty() {
            return Err(Error::Invalid("the evaluation set has no members".into()));
        }
        self.occurrences.sort_unstable();
        let common = self.occurrences.chunk_by(u64::eq).filter(|run| run.len() >= TEMPLATE_MEMBERS);
        let template: HashSet<u64> = common.map(|run| run[0]).filter(|&gram| gram != 0).collect();
        drop(self.occurrences);

        let (mut verbatim_only, mut unfindable, mut digests) = (Vec::new(), Vec::new(), Vec::new());
        let mut members = Vec::with_capacity(self.members.len());
        for member in self.members {
            let print = member.print(self.rule, &template);
            match protection(&print, self.rule) {
                Protection::Full => {}
                Protection::VerbatimOnly => verbatim_only.push(print.id.clone()),
                Protection::Unfindable => unfindable.push(print.id.clone()),
            }
            digests.push(Sha256::digest(Fingerprints::encoded(&print)));
            members.push(print);
        }
        digests.sort_unstable();
        let digest = labelled(digests.iter().fold(Sha256::new(), Sha256::chain_update));
        Ok(Prints { members, digest, verbatim_only, unfindable })
    }
}

impl DraftMember {
    fn print(self, rule: Rule, template: &HashSet<u64>) -> MemberPrint {
        let question = &self.question;
        let has_template = rule == Rule::Overlap && question.grams.iter().any(|gram| template.contains(gram));
        let is_stock = template.contains(&question.hash) || (question.tokens < EVIDENCE && has_template);
        let is_trivial = !question.grams.is_empty() && question.grams.iter().all(|&gram| gram == 0);
        let stands_alone = question.tokens >= WHOLE_EVIDENCE && !is_stock && !is_trivial;

        let mut companies: Vec<Vec<&Piece>> = Vec::new();
        if stands_alone {
            companies.push(Vec::new());
        } else {
            companies.push(self.choices.iter().collect());
            // A stock stem with "all of the above" is no more a member than the stem is.
            if self.choices.is_empty() || !is_stock {
                companies.extend(self.answers.iter().map(|answer| vec![answer]));
            }
            companies.retain(|company| company.iter().any(|piece| piece.tokens > 0));
        }
        let probes = companies.into_iter().filter_map(|company| probe(question, company, rule, template)).collect();

        let part = |grams: &[u64], is_question| {
            let kept = |gram: &u64| if rule == Rule::Overlap && template.contains(gram) { 0 } else { *gram };
            let grams: Vec<_> = grams.iter().map(|gram| kept(gram).to_le_bytes()).collect();
            grams.iter().any(|gram| *gram != [0; 8]).then_some(PartPrint { is_question, grams })
        };
        let others = self.long_parts.iter().filter_map(|grams| part(grams, false));
        let parts = part(&question.grams, true).into_iter().chain(others).collect();
        let mut exact = self.exact_wholes;
        exact.extend(
            (stands_alone || template.contains(&question.hash) && self.choices.is_empty())
                .then_some(self.exact_question),
        );
        MemberPrint { id: self.id, exact, parts, probes }
    }
}

fn probe<'a>(question: &'a Piece, mut pieces: Vec<&'a Piece>, rule: Rule, template: &HashSet<u64>) -> Option<Probe> {
    pieces.insert(0, question);
    pieces.retain(|piece| piece.tokens > 0);
    pieces.sort_by_key(|piece| std::cmp::Reverse(piece.tokens));
    let longest = pieces.first()?;
    // Thousands of members may share a template gram, and each would be tried wherever it occurs.
    let rare = longest.grams.iter().copied().zip(0..).find(|(gram, _)| *gram != 0 && !template.contains(gram));
    let (anchor, offset) = rare.filter(|_| rule == Rule::Overlap).or(longest.last_anchor)?;
    (pieces.iter().map(|piece| piece.tokens).sum::<usize>() >= WHOLE_EVIDENCE).then(|| Probe {
        anchor: anchor.to_le_bytes(),
        offset: offset as u32,
        pieces: pieces.iter().map(|piece| (piece.hash.to_le_bytes(), piece.tokens as u32)).collect(),
    })
}

/// How well a member can be found inside a longer document.
#[derive(PartialEq)]
pub enum Protection {
    Full,
    VerbatimOnly,
    Unfindable,
}

pub fn protection(print: &MemberPrint, rule: Rule) -> Protection {
    let survives_edits = |part| rule != Rule::Overlap || own_tokens(part).filter(|&own| own).count() >= EVIDENCE;
    match (print.parts.iter().any(survives_edits), print.probes.is_empty()) {
        (true, _) => Protection::Full,
        (false, false) => Protection::VerbatimOnly,
        (false, true) => Protection::Unfindable,
    }
}

/// For each token of a part under the `overlap` rule: whether no template or trivial gram covers it.
pub fn own_tokens(part: &PartPrint) -> impl Iterator<Item = bool> {
    let grams = &part.grams;
    (0..grams.len() + GRAM - 1)
        .map(|token| !grams[token.saturating_sub(GRAM - 1)..grams.len().min(token + 1)].contains(&[0; 8]))
}

fn exact(texts: &[&str]) -> ([u8; 16], u32) {
    let normal = normalise(&texts.join("\n"));
    (prefix(&Sha256::digest(&*normal)), normal.len() as u32)
}

impl Piece {
    fn new(text: &str, rule: Rule) -> Self {
        let text = Analysed::of_text(text);
        let (sequence, tokens) = (&text.tokens.sequence, text.text_tokens());
        let mut grams = sequence.grams(rule.gram_size(), tokens);
        if rule == Rule::Overlap {
            let mut sorted = grams.clone();
            sorted.sort_unstable();
            let repeats: HashSet<u64> =
                sorted.windows(MOST_REPEATS + 1).filter(|run| run[0] == run[MOST_REPEATS]).map(|run| run[0]).collect();
            for (start, gram) in grams.iter_mut().enumerate() {
                if repeats.contains(gram) || is_trivial(std::array::from_fn(|index| text.token(start + index))) {
                    *gram = 0;
                }
            }
        }
        let anchor = |size| tokens.checked_sub(size).and_then(|offset| Some((sequence.run(offset, size)?, offset)));
        let last_anchor = anchor(GRAM).or_else(|| anchor(SHORT_ANCHOR));
        Self { hash: sequence.run(0, tokens).unwrap_or_default(), tokens, grams: grams.to_vec(), last_anchor }
    }
}

/// Repeats, or counting in numbers, number words or letters.
fn is_trivial(tokens: [&str; GRAM]) -> bool {
    const NUMBERS: [&str; 21] = [
        "zero",
        "one",
        "two",
        "three",
        "four",
        "five",
        "six",
        "seven",
        "eight",
        "nine",
        "ten",
        "eleven",
        "twelve",
        "thirteen",
        "fourteen",
        "fifteen",
        "sixteen",
        "seventeen",
        "eighteen",
        "nineteen",
        "twenty",
    ];
    let value = |token: &str| match token.as_bytes() {
        [letter @ b'a'..=b'z'] => Some(-i64::from(*letter)),
        _ => token
            .parse::<u32>()
            .ok()
            .map(i64::from)
            .or_else(|| NUMBERS.iter().position(|&word| word == token).map(|n| n as i64)),
    };
    let distinct = (0..GRAM).filter(|&index| !tokens[..index].contains(&tokens[index])).count();
    let step = |index: usize| Some(value(tokens[index])? - value(tokens[index - 1])?);
    distinct <= 2 || step(1).is_some_and(|first| (2..GRAM).all(|index| step(index) == Some(first)))
}

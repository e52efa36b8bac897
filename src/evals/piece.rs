//! A member's texts as hashes.

use std::sync::LazyLock;

use hashbrown::{HashMap, HashSet};

use super::member::Member;
use super::{GRAM, SHORT_ANCHOR};
use crate::store::Rule;
use crate::text::Analysed;

/// A gram that one piece has more often than this is a repeat, and trivial.
const MOST_REPEATS: usize = 4;

/// A question, a passage, a choice or an answer.
pub struct Piece<'a> {
    pub text: &'a str,
    /// Of all its tokens.
    pub hash: u64,
    pub tokens: usize,
    /// Zero where trivial.
    pub grams: Vec<u64>,
    /// What a probe is looked up by if no gram will do, and its offset.
    pub spare_anchor: Option<(u64, usize)>,
}

/// One reading of a member.
pub struct Pieces<'a> {
    pub question: Piece<'a>,
    pub passage: Option<Piece<'a>>,
    pub choices: Vec<Piece<'a>>,
    /// The grams of the choices end to end.
    pub choice_grams: Vec<u64>,
    pub answers: Vec<Piece<'a>>,
    pub others: Vec<Piece<'a>>,
}

impl<'a> Pieces<'a> {
    pub fn of(member: &'a Member, rule: Rule) -> Self {
        let all = |texts: &'a [String]| texts.iter().map(|text| Piece::new(text, rule)).collect();
        Self {
            question: Piece::new(&member.question, rule),
            passage: (!member.passage.is_empty()).then(|| Piece::new(&member.passage, rule)),
            choices: all(&member.choices),
            choice_grams: Piece::new(&member.choices.join("\n"), rule).grams,
            answers: all(&member.answers),
            others: all(&member.others),
        }
    }
}

impl<'a> Piece<'a> {
    pub fn new(text: &'a str, rule: Rule) -> Self {
        let analysed = Analysed::of_text(text);
        let sequence = &analysed.tokens.sequence;
        let tokens = analysed.text_tokens();
        let mut grams = sequence.grams(rule.gram_size(), tokens).to_vec();
        if rule == Rule::Overlap {
            let mut sorted = grams.clone();
            sorted.sort_unstable();
            let repeats: HashSet<u64> =
                sorted.windows(MOST_REPEATS + 1).filter(|run| run[0] == run[MOST_REPEATS]).map(|run| run[0]).collect();
            for (start, gram) in grams.iter_mut().enumerate() {
                if repeats.contains(gram) || is_trivial(std::array::from_fn(|index| analysed.token(start + index))) {
                    *gram = 0;
                }
            }
        }
        let spare_anchor = match tokens.checked_sub(GRAM) {
            Some(offset) => sequence.run(offset, GRAM).zip(Some(offset)),
            // Long words are rare ones.
            None => (0..(tokens + 1).saturating_sub(SHORT_ANCHOR))
                .max_by_key(|&start| {
                    (start..start + SHORT_ANCHOR).map(|index| analysed.token(index).len()).sum::<usize>()
                })
                .and_then(|offset| sequence.run(offset, SHORT_ANCHOR).zip(Some(offset))),
        };
        Self { text, hash: sequence.run(0, tokens).unwrap_or_default(), tokens, grams, spare_anchor }
    }

    /// Whether it is nothing but repeats and counting.
    pub fn is_trivial(&self) -> bool {
        !self.grams.is_empty() && self.grams.iter().all(|&gram| gram == 0)
    }
}

/// Repeats, or counting in numbers, number words or letters.
fn is_trivial(tokens: [&str; GRAM]) -> bool {
    let distinct = (0..GRAM).filter(|&index| !tokens[..index].contains(&tokens[index])).count();
    let step = |index: usize| Some(value_of(tokens[index])? - value_of(tokens[index - 1])?);
    distinct <= 2 || step(1).is_some_and(|first| (2..GRAM).all(|index| step(index) == Some(first)))
}

fn value_of(token: &str) -> Option<i64> {
    static NUMBERS: LazyLock<HashMap<&str, i64>> = LazyLock::new(|| {
        let words = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
            sixteen seventeen eighteen nineteen twenty";
        words.split(' ').zip(0..).collect()
    });
    match token.as_bytes() {
        [letter @ b'a'..=b'z'] => Some(-i64::from(*letter)),
        _ => token.parse::<u32>().ok().map(i64::from).or_else(|| NUMBERS.get(token).copied()),
    }
}

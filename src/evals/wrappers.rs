//! Instructions that a set wraps around its items. They are part of none.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::census::template_members;
use super::member::Member;

/// A set of many tasks has a wrapper for each, so this many members are enough however large it is.
const ENOUGH_MEMBERS: usize = 50;

/// How many of these members must share a text for it to be a wrapper.
fn wrapped_members(members: usize) -> u32 {
    (members.div_ceil(2).min(ENOUGH_MEMBERS) as u32).max(template_members(members))
}

/// Drops instructions and passages that stand beside many members, and finds each question's core.
pub fn unwrap(members: &mut [Member]) {
    let prompt = |member: &Member| [&member.instruction, &member.passage, &member.question].map(|text| hash(text));
    let distinct: HashSet<[u64; 3]> = members.iter().map(prompt).collect();
    let instructions = counted(distinct.iter().map(|&[instruction, ..]| instruction));
    let passages = counted(distinct.iter().map(|&[_, passage, _]| passage));
    let distinct = distinct.len();
    for member in &mut *members {
        if passages[&hash(&member.passage)] >= wrapped_members(distinct).max(distinct as u32 / 2) {
            member.passage.clear();
        }
        let instruction = std::mem::take(&mut member.instruction);
        if !instruction.is_empty() && instructions[&hash(&instruction)] < template_members(distinct) {
            member.take_instruction(instruction);
        }
    }

    let questions: HashSet<&str> = members.iter().map(|member| member.question.as_str()).collect();
    let least = wrapped_members(questions.len());
    let affixes = counted(questions.into_iter().flat_map(|question| Sentences::of(question).affixes()));
    for member in members {
        let core = Sentences::of(&member.question).core(|affix| affixes[&affix] >= least);
        member.core = core.map(|core| member.question[core].to_owned()).unwrap_or_default();
    }
}

fn hash(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

fn counted(hashes: impl Iterator<Item = u64>) -> HashMap<u64, u32> {
    let mut counts = HashMap::new();
    for hash in hashes {
        *counts.entry(hash).or_default() += 1;
    }
    counts
}

/// A text cut at the ends of its lines, sentences and labels.
struct Sentences<'a> {
    text: &'a str,
    ranges: Vec<Range<usize>>,
}

impl<'a> Sentences<'a> {
    fn of(text: &'a str) -> Self {
        let mut ranges = Vec::new();
        let mut start = 0;
        for (at, mark) in text.match_indices(['\n', ':', '.', '?', '!', '：', '。', '？']) {
            let end = at + mark.len();
            if mark == "\n" || !mark.is_ascii() || text[end..].starts_with(char::is_whitespace) {
                ranges.push(start..end);
                start = end;
            }
        }
        ranges.push(start..text.len());
        ranges.retain(|range| !text[range.clone()].trim().is_empty());
        Self { text, ranges }
    }

    /// A hash for each run of sentences that starts as `ranges` does.
    fn runs<'r>(&self, seed: u64, ranges: impl Iterator<Item = &'r Range<usize>>) -> impl Iterator<Item = u64> {
        ranges.scan(seed, |hash, range| {
            *hash = xxh3_64_with_seed(self.text[range.clone()].trim().as_bytes(), *hash);
            Some(*hash)
        })
    }

    fn prefixes(&self) -> impl Iterator<Item = u64> {
        self.runs(0, self.ranges.iter())
    }

    fn suffixes(&self) -> impl Iterator<Item = u64> {
        self.runs(1, self.ranges.iter().rev())
    }

    fn affixes(&self) -> Vec<u64> {
        self.prefixes().chain(self.suffixes()).collect()
    }

    /// What is left between the wrappers, if there is a wrapper and anything is left.
    fn core(&self, is_wrapper: impl Fn(u64) -> bool) -> Option<Range<usize>> {
        let before = self.prefixes().take_while(|&prefix| is_wrapper(prefix)).count();
        let after = self.suffixes().take_while(|&suffix| is_wrapper(suffix)).count();
        let core = self.ranges.get(before..self.ranges.len() - after).filter(|_| before + after > 0)?;
        Some(core.first()?.start..core.last()?.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cores(questions: &[String]) -> Vec<String> {
        let member = |question: &String| Member { question: question.clone(), ..Member::default() };
        let mut members: Vec<_> = questions.iter().map(member).collect();
        unwrap(&mut members);
        members.iter().map(|member| member.core.trim().into()).collect()
    }

    #[test]
    fn a_wrapper_ends_at_punctuation_and_not_where_the_questions_begin_to_differ() {
        let asked = ["is there a moon?", "is there a sun?", "is there rain? And snow?"];
        assert_eq!(cores(&asked.map(|asked| format!("Be brief. Question: {asked}\n\nFormat: yes/no"))), asked);
        assert_eq!(cores(&asked.map(String::from)), [""; 3]);
    }
}

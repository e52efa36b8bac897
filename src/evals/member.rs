//! A benchmark's item as texts, whatever its record called them.

use super::reading::{Plain, stretches};
use super::{WHOLE_EVIDENCE, choices};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Member {
    pub id: String,
    /// An instruction beside the question. It is empty once the set has been unwrapped.
    pub instruction: String,
    pub passage: String,
    pub question: String,
    /// The question without what its set wraps around it, if there is a wrapper.
    pub core: String,
    /// The question as it was written, if its choices were part of it.
    pub unsplit: String,
    pub choices: Vec<String>,
    /// None of them says which choice is right, unless in prose.
    pub answers: Vec<String>,
    /// All other prose.
    pub others: Vec<String>,
}

impl Member {
    /// Takes the choices out of the question, the labels off the choices, and the key out of the answers.
    pub fn settle_choices(&mut self) {
        self.choices = choices::without_labels(std::mem::take(&mut self.choices));
        let question = self.question.clone();
        if let Some(split) = choices::split_off(&question).filter(|_| self.choices.is_empty()) {
            self.unsplit = std::mem::replace(&mut self.question, split.stem.into());
            self.choices = split.choices.into_iter().map(String::from).collect();
            if !split.rest.is_empty() {
                self.others.push(split.rest.into());
            }
        }
        self.answers.retain(|answer| !choices::picks_a_choice(answer, &self.choices));
    }

    /// An instruction that is this member's own is what it asks, unless its input can stand alone.
    pub fn take_instruction(&mut self, instruction: String) {
        let is_short = self.question.split_whitespace().count() < WHOLE_EVIDENCE;
        if self.passage.is_empty() && is_short && instruction.len() > self.question.len() {
            self.others.push(std::mem::replace(&mut self.question, instruction));
        } else {
            self.others.push(instruction);
        }
    }

    /// Each line of the question as a member, with the lettered choices under it. Its id ends with its line's number.
    pub fn one_a_line(&self) -> Vec<Self> {
        let mut members: Vec<Self> = Vec::new();
        for (line, number) in self.question.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            if let Some(last) = members.last_mut()
                && let Some(choice) = choices::after_label(line, last.choices.len())
            {
                last.choices.push(choice.into());
            } else {
                members.push(Self { id: format!("{}:{number}", self.id), question: line.into(), ..Self::default() });
            }
        }
        members
    }

    /// The same in its plain reading, if that is another.
    pub fn plain(&self) -> Option<Self> {
        let lists = self.choices.iter().chain(&self.answers).chain(&self.others);
        if [&self.question, &self.passage].into_iter().chain(lists).all(|text| stretches(text).is_empty()) {
            return None;
        }
        let plain = |text: &String| Plain::of(text).text;
        Some(Self {
            passage: plain(&self.passage),
            question: plain(&self.question),
            core: plain(&self.core),
            choices: self.choices.iter().map(plain).collect(),
            answers: self.answers.iter().map(plain).collect(),
            others: self.others.iter().map(plain).collect(),
            ..Self::default()
        })
    }

    /// If the question defines a function, the texts between the mentions of its name, which a copy may change.
    pub fn around_function_name(&self) -> Vec<&str> {
        let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
        let question = self.question.as_str();
        let name = question.lines().rev().find_map(|line| {
            let (before, _) = line.split_once('(')?;
            let mut words = before.split_whitespace().rev();
            let name = words.next().filter(|name| name.chars().all(is_in_name))?;
            matches!(words.next()?, "def" | "fn" | "func" | "function").then_some(name)
        });
        let Some(name) = name else { return Vec::new() };
        let mut texts = Vec::new();
        let mut start = 0;
        for (at, _) in question.match_indices(name) {
            if !question[..at].ends_with(is_in_name) && !question[at + name.len()..].starts_with(is_in_name) {
                texts.push(&question[start..at]);
                start = at + name.len();
            }
        }
        texts.push(&question[start..]);
        // The imports before the definition are in every file, or left out.
        texts.split_off(1)
    }
}

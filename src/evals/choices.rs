//! Choices without their labels, whether they have a field of their own or end the question.

/// A question that was written with its choices.
#[derive(Debug, PartialEq)]
pub struct Split<'a> {
    pub stem: &'a str,
    pub choices: Vec<&'a str>,
    /// What follows the choices, such as `Answer:`.
    pub rest: &'a str,
}

/// What follows the label of choice `number`, as in `(B) text`, `B. text` and `b) text`.
pub fn after_label(choice: &str, number: usize) -> Option<&str> {
    let letter = ('a'..='z').nth(number)?;
    let rest = choice.trim_start().trim_start_matches(['(', '[', '（']);
    let rest = rest.strip_prefix([letter, letter.to_ascii_uppercase()])?;
    rest.strip_prefix([')', ']', '.', ':', '）', '．', '、']).map(str::trim)
}

/// Takes out the labels, which stand before each choice or beside it. Another order would have other ones.
pub fn without_labels(mut choices: Vec<String>) -> Vec<String> {
    let count = choices.len();
    let are_labels = |places: &[usize]| {
        let is_label = |(number, &place): (usize, &usize)| {
            let label = choices[place].to_lowercase();
            label == (number + 1).to_string() || label.chars().eq(('a'..='z').nth(number))
        };
        count >= 4 && count.is_multiple_of(2) && places.iter().enumerate().all(is_label)
    };
    let arrangements: [Vec<usize>; 4] = [
        (count / 2..count).collect(),
        (1..count).step_by(2).collect(),
        (0..count).step_by(2).collect(),
        (0..count / 2).collect(),
    ];
    // The choices 1, 2, 3 and 4 are not two choices and their labels.
    let has_words = choices.iter().any(|choice| choice.len() > 2);
    if let Some(labels) = arrangements.iter().find(|places| has_words && are_labels(places)) {
        for &place in labels.iter().rev() {
            choices.remove(place);
        }
    }
    let bare = choices.iter().enumerate().map(|(number, choice)| after_label(choice, number).map(String::from));
    bare.collect::<Option<Vec<_>>>().unwrap_or(choices)
}

/// Whether an answer only says which choice is right.
pub fn picks_a_choice(answer: &str, choices: &[String]) -> bool {
    let bare = answer.trim().trim_matches(['(', ')', '.']);
    let is_label = bare.len() <= 2 && bare.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let is_choice = |(number, choice): (usize, &String)| {
        choice.trim() == answer.trim() || after_label(answer, number) == Some(choice)
    };
    !choices.is_empty() && (is_label || choices.iter().enumerate().any(is_choice))
}

/// Finds the list of choices that ends a question.
pub fn split_off(question: &str) -> Option<Split<'_>> {
    on_their_own_lines(question).or_else(|| in_running_text(question))
}

/// The text before a list, without a heading such as `Options:`, and whether it had one.
fn without_heading(before: &str) -> (&str, bool) {
    let before = before.trim_end();
    let bare = before.trim_end_matches(':');
    let stem = ["answer choices", "choices", "options"].into_iter().find_map(|heading| {
        let (stem, end) = bare.split_at_checked(bare.len().checked_sub(heading.len())?)?;
        let starts_a_line = stem.ends_with('\n') || end.starts_with(char::is_uppercase);
        (end.eq_ignore_ascii_case(heading) && starts_a_line).then_some(stem.trim_end())
    });
    (stem.unwrap_or(before), stem.is_some())
}

/// Lettered lines, or dashes under a heading.
fn on_their_own_lines(question: &str) -> Option<Split<'_>> {
    let lines: Vec<&str> = question.lines().filter(|line| !line.trim().is_empty()).collect();
    let offset = |line: &str| line.as_ptr().addr() - question.as_ptr().addr();
    (1..lines.len()).rev().find_map(|first| {
        let (stem, has_heading) = without_heading(&question[..offset(lines[first])]);
        let choices: Vec<&str> = (lines[first..].iter().enumerate())
            .map_while(|(number, line)| {
                after_label(line, number).or_else(|| line.strip_prefix("- ").filter(|_| has_heading).map(str::trim))
            })
            .collect();
        let rest = lines.get(first + choices.len()).map_or("", |line| &question[offset(line)..]);
        (choices.len() >= 2 && !stem.is_empty()).then_some(Split { stem, choices, rest })
    })
}

/// `(A) red (B) tan`, or `Option1: red Option2: tan`.
fn in_running_text(question: &str) -> Option<Split<'_>> {
    // Each way to write the first label, with the character that counts up.
    const FIRST_LABELS: [(&str, char); 7] = [
        ("(A)", 'A'),
        ("A) ", 'A'),
        ("Option1:", '1'),
        ("Answer1:", '1'),
        ("Solution1:", '1'),
        ("Ending1:", '1'),
        ("Option 1:", '1'),
    ];
    let starts_a_word = |&at: &usize| question[..at].ends_with(char::is_whitespace);
    FIRST_LABELS.into_iter().find_map(|(first_label, counter)| {
        let start = question.rmatch_indices(first_label).map(|(at, _)| at).find(starts_a_word)?;
        let mut choices = Vec::new();
        let mut from = start + first_label.len();
        for next in (counter..).skip(1).take(8) {
            let label = first_label.replace(counter, &next.to_string());
            let Some(at) = question[from..].match_indices(&label).map(|(at, _)| from + at).find(starts_a_word) else {
                break;
            };
            choices.push(question[from..at].trim());
            from = at + label.len();
        }
        let ends = ["\n", " Answer format:", " Answer:"].into_iter().filter_map(|end| question[from..].find(end));
        let (last, rest) = question[from..].split_at(ends.min().unwrap_or(question.len() - from));
        choices.push(last.trim());
        let (stem, _) = without_heading(&question[..start]);
        (choices.len() >= 2 && !stem.is_empty()).then_some(Split { stem, choices, rest: rest.trim() })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_taken_out_wherever_they_stand() {
        for (choices, bare) in [
            ("(A)red|(B) green", "red|green"),
            ("red|A|green|B", "red|green"),
            ("red|green|1|2", "red|green"),
            ("1|2|3|4", "1|2|3|4"),
            ("A. Lincoln|G. Washington", "A. Lincoln|G. Washington"),
        ] {
            assert_eq!(without_labels(choices.split('|').map(String::from).collect()).join("|"), bare);
        }
    }

    #[test]
    fn choices_are_split_off_the_end_of_a_question() {
        let split = |rest| Some(Split { stem: "Is it?", choices: vec!["Yes", "No"], rest });
        assert_eq!(split_off("Is it?\nOptions:\n- Yes\n- No"), split(""));
        assert_eq!(split_off("Is it?\n\nA. Yes\nB. No\nAnswer:"), split("Answer:"));
        assert_eq!(split_off("Is it? Answer Choices: (A) Yes (B) No"), split(""));
        assert_eq!(split_off("Is it?\nOption1: Yes Option2: No Answer: "), split("Answer:"));
        assert_eq!(split_off("Is P(A) less than P(B)?"), None);
        assert_eq!(split_off("Buy these:\n- eggs\n- milk"), None);
    }
}

//! Two texts as the rows of a table, with their differences marked and their long agreements folded.

use std::time::{Duration, Instant};

use maud::{Markup, html};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline, group_diff_ops};

use crate::report::words::count;
use crate::text::{Class, class_of};

/// Words shown on each side of a difference.
const CONTEXT: usize = 30;
/// What is compared and shown is bounded, and the page says where it was cut.
const MOST_WORDS: usize = 200_000;
const MOST_ROWS: usize = 40;
const MOST_CHARACTERS: usize = 6000;
const PATIENCE: Duration = Duration::from_secs(1);

/// Each word with its punctuation and the spaces after it. In unspaced scripts, each character.
fn words(text: &str) -> Vec<&str> {
    let (mut words, mut start, mut previous) = (Vec::new(), 0, 'a');
    for (at, c) in text.char_indices() {
        let is_cut = previous.is_whitespace() || [previous, c].map(class_of).contains(&Class::Alone);
        if at > 0 && is_cut && !c.is_whitespace() {
            words.push(&text[std::mem::replace(&mut start, at)..at]);
        }
        if words.len() == MOST_WORDS {
            return words;
        }
        previous = c;
    }
    words.push(&text[start..]);
    words
}

fn clipped(words: &[&str]) -> String {
    let text = words.concat();
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => {
            format!("{} [… {} more characters] ", &text[..end], count(text[end..].chars().count() as u64))
        }
        None => text,
    }
}

pub fn side_by_side(left: &str, right: &str) -> Markup {
    let (left, right) = (words(left), words(right));
    let [bare_left, bare_right] = [&left, &right].map(|words| Vec::from_iter(words.iter().map(|word| word.trim())));
    let changes =
        capture_diff_slices_deadline(Algorithm::Myers, &bare_left, &bare_right, Some(Instant::now() + PATIENCE));
    let rows = group_diff_ops(changes, CONTEXT);
    let gap = |note: String| html! { tr { td.gap colspan="2" { (note) } } };
    let same = |words: usize| html! { @if words > 0 { (gap(format!("{} words are the same", count(words as u64)))) } };
    let end_of = |row: usize| rows[row].last().map_or(0, |last| last.old_range().end);
    html! {
        @if rows.is_empty() { (gap("They differ only in white space".into())) tr { td { (clipped(&left)) } td { (clipped(&right)) } } }
        @for (at, row) in rows.iter().enumerate().take(MOST_ROWS) {
            (same(row[0].old_range().start - at.checked_sub(1).map_or(0, end_of)))
            tr {
                td dir="auto" { @for change in row {
                    @let text = clipped(&left[change.old_range()]);
                    @if change.tag() == DiffTag::Equal { (text) } @else { del { (text) } }
                } }
                td dir="auto" { @for change in row {
                    @let text = clipped(&right[change.new_range()]);
                    @if change.tag() == DiffTag::Equal { (text) } @else { ins { (text) } }
                } }
            }
        }
        @if rows.len() > MOST_ROWS { (gap(format!("{} more differences are not shown", rows.len() - MOST_ROWS))) }
        @else if !rows.is_empty() { (same(left.len() - end_of(rows.len() - 1))) }
        @if left.len().max(right.len()) >= MOST_WORDS { (gap(format!("Only the first {} words were compared", count(MOST_WORDS as u64)))) }
    }
}

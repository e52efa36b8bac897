//! JSON in any layout: lines, an array, records that span several lines, or one object that wraps its records.
//!
//! The first line decides. JSON Lines pay for nothing but that look.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use serde::de::IgnoredAny;

use super::lines::Lines;
use super::output::Output;
use super::splitter::Splitter;
use super::wrapper::Wrapper;
use crate::record::{Fields, MAX_RECORD_BYTES, too_large};

/// `may_wrap` is whether a file that is a single object may stand for the records inside it.
pub fn read(text: impl Read, is_array: bool, may_wrap: bool, output: &mut Output) -> io::Result<()> {
    let mut text = BufReader::with_capacity(1 << 13, text);
    if is_array {
        return read_values(text, false, output);
    }
    let mut start = Vec::new();
    let is_whole_line = read_filled_line(&mut text, &mut start)?;
    if !is_whole_line && may_wrap {
        return read_long_line(start, text, output);
    }
    if continues_on_next_line(&start) {
        return read_values(Cursor::new(start).chain(text), may_wrap, output);
    }
    if may_wrap && might_wrap(&start) {
        let first_line = start.len();
        read_filled_line(&mut text, &mut start)?;
        if start[first_line..].trim_ascii().is_empty() {
            let mut splitter = Splitter::new(true);
            splitter.feed(&start, output)?;
            if splitter.unwrap_first(output)? {
                return Ok(());
            }
        }
    }
    read_lines(Cursor::new(start).chain(text), output)
}

fn read_lines(text: impl Read, output: &mut Output) -> io::Result<()> {
    Lines::new(output.input, text).try_for_each(|chunk| output.send(chunk?))
}

fn read_values(mut text: impl BufRead, may_wrap: bool, output: &mut Output) -> io::Result<()> {
    let mut splitter = Splitter::new(may_wrap);
    loop {
        let bytes = text.fill_buf()?;
        let length = bytes.len();
        if length == 0 {
            return splitter.finish(output);
        }
        splitter.feed(bytes, output)?;
        text.consume(length);
    }
}

/// A first line that is too long for a record is a wrapper if nothing follows it, and is refused otherwise.
fn read_long_line(start: Vec<u8>, mut text: impl BufRead, output: &mut Output) -> io::Result<()> {
    let mut splitter = Splitter::new(true);
    let mut piece = start;
    while !piece.is_empty() {
        splitter.feed(&piece, output)?;
        if piece.ends_with(b"\n") {
            break;
        }
        piece.clear();
        text.by_ref().take(1 << 20).read_until(b'\n', &mut piece)?;
        // The line end is kept from the splitter, so that a string that is never closed spoils this line alone.
        if piece.pop_if(|last| *last == b'\n').is_some() {
            splitter.feed(&piece, output)?;
            break;
        }
    }
    let mut next = vec![b'\n'];
    read_filled_line(&mut text, &mut next)?;
    if next.trim_ascii().is_empty() && splitter.unwrap_first(output)? {
        return Ok(());
    }
    output.refuse(too_large(), Vec::new())?;
    read_lines(Cursor::new(next).chain(text), output)
}

/// Appends lines up to the first that is not blank. Returns false if it stopped at the limit for a record.
fn read_filled_line(text: &mut impl BufRead, lines: &mut Vec<u8>) -> io::Result<bool> {
    let mut text = text.take(MAX_RECORD_BYTES as u64 + 3);
    loop {
        let start = lines.len();
        if text.read_until(b'\n', lines)? == 0 || !lines[start..].trim_ascii().is_empty() {
            return Ok(text.limit() > 0);
        }
    }
}

fn continues_on_next_line(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    line.starts_with(b"{")
        && matches!(line.last(), Some(b'{' | b'[' | b',' | b':'))
        && serde_json::from_slice::<IgnoredAny>(line).is_err_and(|error| error.is_eof())
}

/// A pipe's first record is not held back unless this is so.
fn might_wrap(line: &[u8]) -> bool {
    let Ok(line) = str::from_utf8(line.trim_ascii()) else { return false };
    let repaired = crate::record::repair(line);
    Fields::parse(repaired.as_deref().unwrap_or(line)).is_ok_and(|fields| Wrapper::of(&fields).is_some())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::input::testing::records;

    fn read_all(text: &str) -> Value {
        records(|output| read(text.as_bytes(), text.starts_with('['), true, output))
            .into_iter()
            .map(|record| record.unwrap_or_else(Value::from))
            .collect()
    }

    #[test]
    fn a_wrapper_gives_its_records_on_one_line_or_many() {
        let [a, b] = ["A?", "B?"].map(|input| json!({"input": input, "target": "No"}));
        let keyed = json!([{"id": "7", "input": "A?", "target": "No"}, {"id": "9", "input": "B?", "target": "No"}]);
        let chats = json!([{"messages": [{"role": "user", "content": "Hi"}]}]);
        let squad = json!({"title": "T", "paragraphs": [{"context": "C", "qas": [{"id": "1", "question": "Q"}]}]});
        for (file, expected) in [
            (json!({"canary": "Never train on this, please.", "examples": [a, b]}), json!([a, b])),
            (json!({"name": "t", "metrics": ["em"], "examples": [a]}), json!([a])),
            (json!({"puzzles": [a, b]}), json!([a, b])),
            (json!({"version": 2, "data": {"rows": [a, b]}}), json!([a, b])),
            (json!({"prompt": "Answer.", "examples": vec![&a; 20]}), json!(vec![&a; 20])),
            (json!({"conversations": chats}), chats.clone()),
            (json!({"data": ["one", "two"]}), json!([{"text": "one"}, {"text": "two"}])),
            (json!({"7": a, "9": b}), keyed.clone()),
            (json!({"canary": "x", "data": {"7": a, "9": b}}), keyed),
            (json!({"input": {"0": "A?", "1": "B?"}, "target": {"0": "No", "1": "No"}}), json!([a, b])),
            (json!({"input": ["A?", "B?"], "target": ["No", "No"]}), json!([a, b])),
            (json!({"columns": ["input", "target"], "index": [0], "data": [["A?", "No"]]}), json!([a])),
            (json!({"data": [squad]}), json!([{"title": "T", "context": "C", "id": "1", "question": "Q"}])),
            (
                json!({"train": [{"q": 1}], "test": [{"q": 2}]}),
                json!([{"split": "train", "q": 1}, {"split": "test", "q": 2}]),
            ),
        ] {
            assert_eq!(read_all(&format!("{file}\n\n")), expected, "{file}");
            assert_eq!(read_all(&format!("{file:#}")), expected, "{file}");
        }
        assert_eq!(read_all("{\"data\": [\n{\"a\": NaN},\n{\"a\": 1}\n]}"), json!([{"a": null}, {"a": 1}]));
    }

    #[test]
    fn an_ordinary_record_stays_one_record() {
        let turns = json!([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]);
        let questions = json!([{"question": "Who?"}, {"question": "Where?"}]);
        for record in [
            json!({"messages": turns}),
            json!({"dialog": [{"speaker": "A", "text": "Hi"}, {"speaker": "B", "text": "Hello"}]}),
            json!({"chosen": turns[0], "rejected": turns[1]}),
            json!({"id": 1, "data": ["Hi", "Hello"]}),
            json!({"text": "Paris is big.", "items": [{"text": "Paris"}]}),
            json!({"story": "Tom has a dog.", "questions": questions}),
            json!({"label": 1, "steps": questions}),
            json!({"request": {"url": "u"}, "reply": {"body": "b"}}),
            json!({"sentence1": "One.", "sentence2": "Two."}),
        ] {
            assert_eq!(read_all(&record.to_string()), json!([record]));
            assert_eq!(read_all(&format!("{record:#}")), json!([record]));
        }
        let line = json!({"examples": questions});
        assert_eq!(read_all(&format!("{line}\n{line}\n")), json!([line, line]));
        assert_eq!(read_all(&format!("{line:#}\n{line:#}\n")), json!([line, line]));
    }

    #[test]
    fn a_wrapper_may_be_larger_than_a_record() {
        let item = json!({"text": "x".repeat(1 << 20)}).to_string();
        let file = format!("{{\"data\":[{}]}}\n", vec![item; 66].join(","));
        assert_eq!(read_all(&file).as_array().unwrap().iter().filter(|record| record.is_object()).count(), 66);
        assert_eq!(read_all(&format!("{file}{{\"a\": 1}}")), json!([too_large(), {"a": 1}]));
    }
}

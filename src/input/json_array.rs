//! A JSON array of records, or records that each span several lines.
//!
//! Only the records' ends are found here. Each is put on one line, and parsed later in parallel.

use std::io::{self, BufRead, BufReader, Read};

use super::invalid;
use super::output::Output;
use crate::record::{MAX_RECORD_BYTES, too_large};

#[derive(Default)]
struct Splitter {
    /// The record so far, without the white space between its tokens.
    record: Vec<u8>,
    in_array: bool,
    in_string: bool,
    escaped: bool,
    depth: usize,
}

pub fn read(text: impl Read, output: &mut Output) -> io::Result<()> {
    let (mut text, mut splitter) = (BufReader::with_capacity(1 << 16, text), Splitter::default());
    loop {
        let bytes = text.fill_buf()?;
        let length = bytes.len();
        if length == 0 {
            break;
        }
        splitter.feed(bytes, output)?;
        text.consume(length);
    }
    if splitter.in_array || splitter.in_string || splitter.depth > 0 {
        return Err(invalid("its JSON is cut short, or a bracket or quote is not closed"));
    }
    splitter.end_record(output)
}

impl Splitter {
    fn feed(&mut self, mut bytes: &[u8], output: &mut Output) -> io::Result<()> {
        while let Some(&byte) = bytes.first() {
            let mut length = 1;
            match byte {
                // Going on would read the rest of the file inside out.
                b'\n' if self.in_string => return Err(invalid("a JSON string runs past the end of its line")),
                _ if self.escaped => self.escaped = false,
                b'"' => self.in_string = !self.in_string,
                b'\\' if self.in_string => self.escaped = true,
                _ if self.in_string => length = memchr::memchr3(b'"', b'\\', b'\n', bytes).unwrap_or(bytes.len()),
                b' ' | b'\t' | b'\r' | b'\n' => length = 0,
                b'[' if self.depth == 0 && !self.in_array => (self.in_array, length) = (true, 0),
                b',' | b']' if self.depth == 0 => {
                    (self.in_array, length) = (self.in_array && byte == b',', 0);
                    self.end_record(output)?;
                }
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if self.record.len() <= MAX_RECORD_BYTES {
                self.record.extend_from_slice(&bytes[..length]);
            }
            bytes = &bytes[length.max(1)..];
            if byte == b'}' && self.depth == 0 && !self.in_string {
                self.end_record(output)?;
            }
        }
        Ok(())
    }

    fn end_record(&mut self, output: &mut Output) -> io::Result<()> {
        match self.record.len() {
            0 => {}
            1..=MAX_RECORD_BYTES => output.line(&self.record)?,
            _ => output.refuse(too_large(), Vec::new())?,
        }
        self.record.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::input::testing::{Trickle, records};

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn an_array_gives_its_items_and_a_cut_one_an_error(texts in prop::collection::vec("[a \"\\\\\n{},é\\[\\]]{0,9}", 0..5), step in 1..30usize, cut in 1..200usize) {
            let items: Vec<Value> = texts.iter().map(|text| json!({"text": text, "more": [{"k": text}, 1]})).collect();
            let array = serde_json::to_vec_pretty(&items).unwrap();
            prop_assert_eq!(records(|output| read(Trickle(&array, step), output)), items.into_iter().map(Ok).collect::<Vec<_>>());
            let cut = &array[..cut.min(array.len() - 1)];
            prop_assert!(records(|output| read(cut, output)).pop().unwrap().unwrap_err().contains("cut short"));
        }
    }
}

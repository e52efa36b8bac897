//! Cuts a JSON array into its items, or a stream of objects that each span several lines into those.
//!
//! Only the records' ends are found here. Each is put on one line, and parsed later in parallel.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use super::invalid;
use super::output::Output;
use super::wrapper::Wrapper;
use crate::record::{Fields, MAX_RECORD_BYTES, repair, too_large};

#[derive(Default)]
pub struct Splitter {
    /// The record so far, without the white space between its tokens.
    record: Vec<u8>,
    /// Whether `record` is the first, which is held back since it may wrap the real records.
    holds_first: bool,
    /// The start of a first record that has outgrown the limit. A wrapper may be of any size.
    overflow: Option<File>,
    in_array: bool,
    in_string: bool,
    escaped: bool,
    depth: usize,
}

impl Splitter {
    pub fn new(may_wrap: bool) -> Self {
        Self { holds_first: may_wrap, ..Self::default() }
    }

    pub fn feed(&mut self, mut bytes: &[u8], output: &mut Output) -> io::Result<()> {
        while let Some(&byte) = bytes.first() {
            if self.holds_first && self.depth == 0 && !self.record.is_empty() && !byte.is_ascii_whitespace() {
                self.end_record(output)?;
            }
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
                b',' if self.holds_first => self.make_room()?,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if self.record.len() <= MAX_RECORD_BYTES {
                self.record.extend_from_slice(&bytes[..length]);
            }
            bytes = &bytes[length.max(1)..];
            if byte == b'}' && self.depth == 0 && !self.in_string && !self.holds_first {
                self.end_record(output)?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self, output: &mut Output) -> io::Result<()> {
        if self.in_array || self.in_string || self.depth > 0 {
            return Err(invalid("its JSON is cut short, or a bracket or quote is not closed"));
        }
        if self.unwrap_first(output)? { Ok(()) } else { self.end_record(output) }
    }

    /// Hands on the records that the first object wraps. Returns false, and hands on nothing, if it wraps none.
    pub fn unwrap_first(&mut self, output: &mut Output) -> io::Result<bool> {
        if !self.holds_first || self.record.len() > MAX_RECORD_BYTES {
            return Ok(false);
        }
        let Some(file) = &mut self.overflow else { return unwrap(&self.record, output) };
        file.write_all(&self.record)?;
        // SAFETY: the file has no name, so nothing else can change it.
        let whole = unsafe { memmap2::Mmap::map(&*file) }?;
        self.record.clear();
        unwrap(&whole, output)
    }

    /// Moves a large first record to disk, unless a single value in it is already past the limit.
    fn make_room(&mut self) -> io::Result<()> {
        if (MAX_RECORD_BYTES / 2..=MAX_RECORD_BYTES).contains(&self.record.len()) {
            let file = match &mut self.overflow {
                Some(file) => file,
                None => self.overflow.insert(tempfile::tempfile()?),
            };
            file.write_all(&self.record)?;
            self.record.clear();
        }
        Ok(())
    }

    fn end_record(&mut self, output: &mut Output) -> io::Result<()> {
        self.holds_first = false;
        if let Some(mut file) = self.overflow.take() {
            file.rewind()?;
            let mut start = Vec::new();
            file.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut start)?;
            self.record.splice(..0, start);
        }
        match self.record.len() {
            0 => {}
            1..=MAX_RECORD_BYTES if self.record[0] == b'"' => {
                output.line(&[b"{\"text\":", &*self.record, b"}"].concat())?
            }
            1..=MAX_RECORD_BYTES => output.line(&self.record)?,
            _ => output.refuse(too_large(), Vec::new())?,
        }
        self.record.clear();
        Ok(())
    }
}

fn unwrap(object: &[u8], output: &mut Output) -> io::Result<bool> {
    let Ok(object) = simdutf8::basic::from_utf8(object) else { return Ok(false) };
    let repaired = repair(object);
    let fields = Fields::parse(repaired.as_deref().unwrap_or(object));
    match fields.ok().and_then(|fields| Wrapper::of(&fields)) {
        Some(wrapper) => wrapper.read(output).map(|()| true),
        None => Ok(false),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use crate::input::json::read;
    use crate::input::testing::{Trickle, records};

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn an_array_gives_its_items_and_a_cut_one_an_error(texts in prop::collection::vec("[a \"\\\\\n{},é\\[\\]]{0,9}", 0..5), step in 1..30usize, cut in 1..200usize) {
            let items: Vec<Value> = texts.iter().map(|text| json!({"text": text, "more": [{"k": text}, 1]})).collect();
            let array = serde_json::to_vec_pretty(&items).unwrap();
            prop_assert_eq!(records(|output| read(Trickle(&array, step), true, true, output)), items.into_iter().map(Ok).collect::<Vec<_>>());
            let cut = &array[..cut.min(array.len() - 1)];
            prop_assert!(records(|output| read(cut, true, true, output)).pop().unwrap().unwrap_err().contains("cut short"));
        }
    }
}

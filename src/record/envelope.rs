//! A record without its text, so that one stored text can serve many records.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::json::Json;
use super::strings::{decode, encode};
use super::{MAX_NESTING, Refusal};

/// The record's JSON as received, with `""` where each part of its text was.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Envelope {
    pub json: String,
    /// In order of `at`.
    holes: Vec<Hole>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Hole {
    /// Where the `""` is in `json`.
    at: u32,
    /// The bytes of the text that belong there.
    start: u32,
    end: u32,
}

impl Envelope {
    /// Splits `json` into its text, which is the contents of `parts` joined by line feeds, and the rest.
    pub fn cut<'a>(json: &str, parts: impl Iterator<Item = (Json<'a>, Cow<'a, str>)>) -> (String, Self) {
        let (mut text, mut strings) = (String::new(), Vec::new());
        for (part, contents) in parts {
            let length = contents.len();
            if text.is_empty() {
                text = contents.into_owned();
            } else {
                text.extend(["\n", &contents]);
            }
            if part.is_string() && length > 0 {
                let offset = part.raw().as_ptr().addr() - json.as_ptr().addr();
                strings.push((offset, part.raw().len(), (text.len() - length) as u32, text.len() as u32));
            }
        }
        strings.sort_unstable();
        strings.dedup_by_key(|&mut (offset, ..)| offset);

        let (mut envelope, mut copied) = (Self { json: String::new(), holes: Vec::new() }, 0);
        for (offset, length, start, end) in strings {
            envelope.json.push_str(&json[copied..offset]);
            envelope.holes.push(Hole { at: envelope.json.len() as u32, start, end });
            envelope.json.push_str("\"\"");
            copied = offset + length;
        }
        envelope.json.push_str(&json[copied..]);
        if memchr::memchr2(b'\n', b'\r', envelope.json.as_bytes()).is_some() {
            // Outside strings these are only layout, and an export has one record a line.
            envelope.json = envelope.json.replace(['\n', '\r'], " ");
        }
        (text, envelope)
    }

    /// For a value of `self.json`, where in the text the first string that was cut out of it begins.
    pub fn first_cut_from(&self, value: Json) -> Option<u32> {
        let start = value.raw().as_ptr().addr() - self.json.as_ptr().addr();
        let inside = self.holes.iter().filter(|hole| (start..start + value.raw().len()).contains(&(hole.at as usize)));
        inside.map(|hole| hole.start).min()
    }

    /// The whole record again, on one line.
    pub fn fill(&self, text: &str) -> Vec<u8> {
        let json = self.json.as_bytes();
        let (mut record, mut copied) = (Vec::with_capacity(json.len() + text.len() + text.len() / 16), 0);
        for hole in &self.holes {
            record.extend_from_slice(&json[copied..hole.at as usize]);
            encode(hole.part_of(text), &mut record);
            copied = hole.at as usize + 2;
        }
        record.extend_from_slice(&json[copied..]);
        record
    }

    /// Every string that is not part of the text: the values, then the keys. Also enforces the nesting limit.
    pub fn strings(&self, text: &str) -> Result<String, Refusal> {
        let (mut values, mut keys) = (String::with_capacity(self.json.len()), String::new());
        collect_strings(&self.json, 0, &mut values, &mut keys)?;
        self.holes.iter().for_each(|hole| collect_escaped(hole.part_of(text), &mut values, &mut keys));
        Ok(values + &keys)
    }
}

impl Hole {
    fn part_of<'a>(&self, text: &'a str) -> &'a str {
        text.get(self.start as usize..self.end as usize).unwrap_or_default()
    }
}

/// Enforces the nesting limit on a record that gets no envelope.
pub fn check_nesting(json: &str) -> Result<(), Refusal> {
    collect_strings(json, 0, &mut String::new(), &mut String::new())
}

/// Tool calls hold JSON inside a string, where escapes would hide words from the scan.
fn collect_escaped(string: &str, values: &mut String, keys: &mut String) {
    if string.trim_start().starts_with(['{', '[']) && string.contains('\\') && Json::parse(string).is_some() {
        let _ = collect_strings(string, 0, values, keys);
    }
}

/// `json` must be valid, so that only strings and brackets need telling apart.
fn collect_strings(json: &str, mut depth: usize, values: &mut String, keys: &mut String) -> Result<(), Refusal> {
    let bytes = json.as_bytes();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'{' | b'[' if depth == MAX_NESTING => {
                return Err(format!("it is nested deeper than the limit of {MAX_NESTING} levels"));
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' => {
                while let Some(skip) = memchr::memchr2(b'"', b'\\', &bytes[at..]) {
                    at += skip + 1;
                    if bytes[at - 1] == b'"' {
                        break;
                    }
                    at += 1;
                }
                let string = decode(&json[start..at])?;
                let is_key = bytes[at..].trim_ascii_start().starts_with(b":");
                collect_escaped(&string, values, keys);
                if is_key { &mut *keys } else { &mut *values }.extend([&string, "\n"]);
            }
            _ => {}
        }
    }
    Ok(())
}

//! Printing results, as JSON or for people.

use std::fmt::Display;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use comfy_table::{Table, presets};
use dedupd::http::{Client, Request};
use serde::Serialize;

use super::Exit;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn show<T: Serialize>(self, value: &T, for_people: impl FnOnce(&T) -> String) -> Result<Exit> {
        let text = if self.json { serde_json::to_string_pretty(value)? } else { printable(&for_people(value)) };
        writeln!(io::stdout(), "{}", text.trim_end())?;
        Ok(Exit::Yes)
    }
}

/// Copies a reply of JSON Lines to standard output.
pub fn relay(client: &Client, request: Request) -> Result<Exit> {
    let mut stdout = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
    client.lines(request, |line| anyhow::Ok(stdout.write_all(line)?))?;
    stdout.flush()?;
    Ok(Exit::Yes)
}

pub fn warn(message: impl Display) {
    let _ = writeln!(io::stderr(), "dedupd: {}", printable(&message.to_string()));
}

/// Ids and field names come from crawled data, and must not reach a terminal as escape sequences.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\n' { '\u{fffd}' } else { c }).collect()
}

/// Aligned columns, without a header if `header` is empty.
pub fn table<const N: usize>(header: &[&str], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    if !header.is_empty() {
        table.set_header(header);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}

/// Labels and their values, leaving out those that are empty.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> String {
    table(&[], facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| [label.into(), value]))
}

/// A value as JSON spells it, without quotes. Null is nothing.
pub fn word(value: impl Serialize) -> String {
    match serde_json::json!(value) {
        serde_json::Value::String(word) => word,
        serde_json::Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn count(number: impl Into<u64>) -> String {
    indicatif::HumanCount(number.into()).to_string()
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// The first few, and how many more there are.
pub fn some_of(items: &[String]) -> String {
    const SHOWN: usize = 8;
    let more = items.len().checked_sub(SHOWN + 1).map(|more| format!(" and {} more", more + 1));
    items[..items.len().min(SHOWN)].join(", ") + &more.unwrap_or_default()
}

/// A small file of settings, in UTF-8 or as its byte order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let file = std::fs::File::open(path).map(encoding_rs_io::DecodeReaderBytes::new);
    file.and_then(|mut file| file.read_to_string(&mut text)).context(path.display().to_string())?;
    Ok(text)
}

//! Printing results, as JSON or for people.

use std::fmt::Display;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use super::Exit;
use super::feed::LineFile;
use crate::http::{Client, Request};
use crate::report::tables::Table;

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
    LineFile::stdout().relay(client, request).map(|()| Exit::Yes)
}

pub fn warn(message: impl Display) {
    let _ = writeln!(io::stderr(), "dedupd: {}", printable(&message.to_string()));
}

/// Ids and field names come from crawled data, and must not reach a terminal as escape sequences.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\n' { '\u{fffd}' } else { c }).collect()
}

/// Aligned columns.
pub fn render(Table { header, rows }: &Table) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).add_rows(rows);
    if !header.is_empty() {
        table.set_header(header);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}

pub fn table<const N: usize>(header: &[&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    render(&Table::new(*header, rows))
}

pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> String {
    render(&Table::facts(facts))
}

/// A small file of settings, in UTF-8 or as its byte order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let file = std::fs::File::open(path).map(encoding_rs_io::DecodeReaderBytes::new);
    file.and_then(|mut file| file.read_to_string(&mut text)).context(path.display().to_string())?;
    Ok(text)
}

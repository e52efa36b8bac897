//! CSV and TSV as spreadsheets save them: any usual separator, blank rows, and titles above the header.

use std::cell::Cell;
use std::cmp::Reverse;
use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder};
use serde::Serialize;

use super::decode::peek;
use super::output::Output;
use super::{BINARY, invalid};
use crate::record::{MAX_RECORD_BYTES, is_text_field, not_utf8, too_large};

const SEPARATORS: [u8; 4] = *b",\t;|";
const SAMPLE_BYTES: usize = 1 << 18;
const SAMPLE_ROWS: usize = 60;
/// Follows the file. The csv crate takes an unclosed quote to run to the end, and would swallow it.
const END_ROW: &str = "\u{4}end of table\u{4}";

struct Layout {
    separator: u8,
    /// Rows before the first record that are not blank.
    preamble: usize,
    columns: Vec<String>,
}

pub fn read(text: impl Read, columns: &[String], output: &mut Output) -> io::Result<()> {
    let (sample, text) = peek(text, SAMPLE_BYTES)?;
    let layout = Layout::of(&sample, columns)?;
    let (end, since_row) = (format!("\n{END_ROW}"), Cell::new(0));
    let mut reader = dialect(layout.separator).from_reader(Bounded(text.chain(end.as_bytes()), &since_row));
    let (mut row, mut preamble) = (ByteRecord::new(), layout.preamble);
    while reader.read_byte_record(&mut row).map_err(invalid)? {
        since_row.set(0);
        if row.as_slice() == END_ROW.as_bytes() {
            return Ok(());
        }
        let remains = || row.iter().collect::<Vec<_>>().join(&layout.separator);
        let repeats_header = || row.iter().map(<[u8]>::trim_ascii).eq(layout.columns.iter().map(String::as_bytes));
        match filled_width(&row) {
            _ if row.as_slice().ends_with(END_ROW.as_bytes()) => break,
            0 => {}
            _ if preamble > 0 => preamble -= 1,
            _ if repeats_header() => {}
            width if width > layout.columns.len() => {
                let cause = format!(
                    "it has {width} cells and the header has {}; a separator may need quoting",
                    layout.columns.len()
                );
                output.refuse(cause, remains())?;
            }
            _ => match row.iter().map(simdutf8::basic::from_utf8).collect() {
                Ok(cells) => output.value(&Row(&layout.columns, cells))?,
                Err(_) => output.refuse(not_utf8(), remains())?,
            },
        }
    }
    Err(invalid(format!("the quote in the row at line {} is never closed", row.position().map_or(0, |at| at.line()))))
}

fn dialect(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator).buffer_capacity(1 << 16);
    builder
}

/// The number of cells up to the last that is not blank.
fn filled_width(row: &ByteRecord) -> usize {
    row.len() - row.iter().rev().take_while(|cell| cell.trim_ascii().is_empty()).count()
}

impl Layout {
    /// Takes the separator under which a header names a text field, and then most rows are equally wide.
    fn of(sample: &[u8], given: &[String]) -> io::Result<Self> {
        let readings = SEPARATORS.map(|separator| {
            let rows = dialect(separator).from_reader(sample).into_byte_records().flatten();
            let rows: Vec<_> = rows.filter(|row| filled_width(row) > 0).take(SAMPLE_ROWS).collect();
            let as_wide = |width| rows.iter().filter(|row| row.len() == width).count();
            let (regular, width) = rows.iter().map(|row| (as_wide(row.len()), row.len())).max().unwrap_or_default();
            let names_text = |row: &ByteRecord| {
                row.len() <= 2 * width && row.iter().any(|cell| is_text_field(&String::from_utf8_lossy(cell)))
            };
            let is_full =
                |row: &ByteRecord| 2 * row.iter().filter(|cell| !cell.trim_ascii().is_empty()).count() > width;
            let first_full = rows.iter().position(is_full).unwrap_or(0);
            // A title may fill its row too, but a header is made of short names.
            let is_header = |row: &ByteRecord| names_text(row) && row.iter().all(|cell| cell.len() <= 64);
            let named = rows.iter().take(first_full + 6).position(|row| is_header(row) && (is_full(row) || width <= 2));
            let fit = (named.is_some(), named.is_some() || width > 1, regular, width);
            (Reverse(fit), separator, named.unwrap_or(first_full), rows)
        });
        let (Reverse((is_named, ..)), separator, header, rows) =
            readings.into_iter().min_by_key(|reading| reading.0).expect("there are separators");
        let is_mmlu = |row: &ByteRecord| filled_width(row) == 6 && matches!(row[5].trim_ascii(), [b'A'..=b'D']);
        let (preamble, names): (_, Vec<String>) = match rows.get(header) {
            _ if !given.is_empty() => (0, given.to_vec()),
            Some(first) if is_mmlu(first) && !is_named => {
                (header, "question A B C D answer".split(' ').map(String::from).collect())
            }
            Some(names) => {
                let names = names.iter().map(|name| Ok(str::from_utf8(name)?.trim().into()));
                (header + 1, names.collect::<Result<_, std::str::Utf8Error>>().map_err(|_| invalid(not_utf8()))?)
            }
            None => (0, Vec::new()),
        };
        if names.iter().any(|name| name.contains('\0')) {
            return Err(invalid(BINARY));
        }
        Ok(Self { separator, preamble, columns: distinct(names) })
    }
}

/// Gives blank and repeated names their column's number, so that no cell hides another.
fn distinct(mut names: Vec<String>) -> Vec<String> {
    while names.pop_if(|name| name.is_empty()).is_some() {}
    let mut seen = hashbrown::HashSet::new();
    for (name, number) in names.iter_mut().zip(1..) {
        if name.is_empty() || !seen.insert(name.clone()) {
            *name = format!("{name}_{number}");
        }
    }
    names
}

/// Empty and missing cells are null.
struct Row<'a>(&'a [String], Vec<&'a str>);

impl Serialize for Row<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(
            self.0.iter().enumerate().map(|(at, name)| (name, self.1.get(at).filter(|cell| !cell.is_empty()))),
        )
    }
}

/// Fails once more than a record's worth has been read since the count was last reset.
struct Bounded<'a, R>(R, &'a Cell<usize>);

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.get() > MAX_RECORD_BYTES {
            return Err(invalid(format!("{}, or a quote is never closed", too_large())));
        }
        self.0.read(buffer).inspect(|length| self.1.set(self.1.get() + length))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::input::testing::records;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn separators_titles_and_blank_rows_change_nothing(
            texts in prop::collection::vec("[a-c][a-c ,;|\t\"\né]{0,12}", 1..6),
            separator in prop::sample::select(&SEPARATORS[..]),
            title in prop::sample::select(vec![vec![], vec!["Export, March; final"], vec!["Export", "", ""], vec!["Made", "today", ""]]),
        ) {
            let mut file = csv::WriterBuilder::new().delimiter(separator).flexible(true).terminator(csv::Terminator::CRLF).from_writer(Vec::new());
            file.write_record(title).unwrap();
            file.write_record(["id", "Text", "note"]).unwrap();
            for text in &texts {
                file.write_record(["7", text, ""]).unwrap();
                file.write_record(["", "", ""]).unwrap();
            }
            let expected: Vec<_> = texts.iter().map(|text| Ok(json!({"id": "7", "Text": text, "note": null}))).collect();
            prop_assert_eq!(records(|output| read(&file.into_inner().unwrap()[..], &[], output)), expected);
        }
    }

    #[test]
    fn a_wide_row_and_an_unclosed_quote_are_named() {
        let found = records(|output| read(&b"id,text\n1,a\n2,b,c\n3,d\n4,\"e\n5,f\n"[..], &[], output));
        assert_eq!(found.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true, false]);
        assert!(format!("{found:?}").contains("3 cells") && format!("{found:?}").contains("line 5 is never closed"));
    }
}

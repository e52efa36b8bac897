//! CSV and TSV as spreadsheets and Spark save them: any usual separator and quoting, blank rows, and titles.

mod header;
mod quoting;

use std::cell::Cell;
use std::io::{self, BufReader, Read};

use csv::{ByteRecord, ReaderBuilder};
use serde::Serialize;

pub use quoting::Quoting;

use self::header::{Layout, Sample};
use self::quoting::{Survey, Watched};
use super::decode::{Reader, peek};
use super::output::Output;
use super::{InputOptions, invalid};
use crate::record::{MAX_RECORD_BYTES, not_utf8, too_large};

const SAMPLE_BYTES: usize = 1 << 18;
/// Follows the file. The csv crate takes an unclosed quote to run to the end, and would swallow it.
const END_ROW: &str = "\u{4}end of table\u{4}";

/// `again` is a second reader of the same text, which a pipe lacks. `is_tsv` is whether the file's name says so.
pub fn read(
    text: impl Read,
    again: Option<Reader>,
    is_tsv: bool,
    options: &InputOptions,
    output: &mut Output,
) -> io::Result<()> {
    let (start, mut text) = peek(text, SAMPLE_BYTES)?;
    let Sample { separator, width, .. } = Sample::best(&start, is_tsv, options);
    let is_tsv = separator == b'\t';
    let mut survey = Survey::new(separator, width);
    let quoting = match (options.quoting, again) {
        (Some(quoting), _) => quoting,
        _ if start.len() < SAMPLE_BYTES => survey.read_all(&start[..]).and_then(|()| survey.choose(is_tsv))?,
        (None, Some(whole)) => match survey.read_all(BufReader::with_capacity(1 << 16, whole)) {
            Ok(()) => survey.choose(is_tsv)?,
            // The reading proper meets the same fault, and keeps the rows before it.
            Err(fault) => survey.choose(is_tsv).map_err(|_| fault)?,
        },
        (None, None) => {
            let mut lines = &start[..memchr::memrchr(b'\n', &start).unwrap_or(0)];
            while survey.read_line(&mut lines, &mut Vec::new())? {}
            let quoting = survey.choose(is_tsv)?;
            text = Box::new(Watched::new(BufReader::new(text), Survey::new(separator, width), quoting));
            quoting
        }
    };
    let layout = Sample::new(&start, separator, quoting).layout(&start, options)?;
    read_rows(text, separator, quoting, &layout, output)
}

fn read_rows(text: impl Read, separator: u8, quoting: Quoting, layout: &Layout, output: &mut Output) -> io::Result<()> {
    let end = format!("\n{END_ROW}");
    let since_row = Cell::new(0);
    let mut reader = dialect(separator, quoting).from_reader(Bounded(text.chain(end.as_bytes()), &since_row));
    let mut row = ByteRecord::new();
    let mut preamble = layout.preamble;
    while reader.read_byte_record(&mut row).map_err(invalid)? {
        since_row.set(0);
        if row.as_slice() == END_ROW.as_bytes() {
            return Ok(());
        }
        let remains = || row.iter().collect::<Vec<_>>().join(&separator);
        let repeats_header = || row.iter().map(<[u8]>::trim_ascii).eq(layout.columns.iter().map(String::as_bytes));
        // With a single column, a later row that equals the header is more likely a word than a second header.
        let is_first = row.position().is_some_and(|at| at.record() == 0);
        match filled_width(&row) {
            _ if row.as_slice().ends_with(END_ROW.as_bytes()) => break,
            0 => {}
            _ if preamble > 0 => preamble -= 1,
            width if (width > 1 || is_first) && repeats_header() => {}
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

fn dialect(separator: u8, quoting: Quoting) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator).buffer_capacity(1 << 16);
    builder.quoting(quoting != Quoting::None).escape((quoting == Quoting::Backslash).then_some(b'\\'));
    builder
}

/// The number of cells up to the last that is not blank.
fn filled_width(row: &ByteRecord) -> usize {
    row.len() - row.iter().rev().take_while(|cell| cell.trim_ascii().is_empty()).count()
}

/// The line of `text` on which a row begins. The csv crate counts the blank lines before a row as part of it.
fn line_of(row: &ByteRecord, text: &[u8]) -> u64 {
    let start = row.position().map_or(0, |at| at.byte() as usize);
    let start = start + text[start..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
    let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    memchr::memchr_iter(line_end, &text[..start]).count() as u64 + 1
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
    use clap::Parser;
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::header::SEPARATORS;
    use super::*;
    use crate::input::testing::records;

    fn rows(table: &[u8], flags: &str) -> Vec<Result<Value, String>> {
        #[derive(Parser)]
        struct Flags {
            #[command(flatten)]
            options: InputOptions,
        }
        let options = Flags::parse_from(["dedupd"].into_iter().chain(flags.split_whitespace())).options;
        records(|output| read(table, None, false, &options, output))
    }

    /// The last cell of each row, or an error.
    fn last_cells(table: &str, flags: &str) -> Vec<String> {
        let last = |row: Value| row.as_object().unwrap().values().next_back().unwrap().as_str().unwrap().into();
        rows(table.as_bytes(), flags).into_iter().map(|row| row.map_or_else(|error| error, last)).collect()
    }

    #[track_caller]
    fn assert_refused(table: &str, words: [&str; 2]) {
        let found = rows(table.as_bytes(), "");
        assert!(matches!(&found[..], [Err(cause)] if words.iter().all(|word| cause.contains(word))), "{found:?}");
    }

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
            let file = file.into_inner().unwrap();
            // Tabs and line ends in a cell can make its lines look like rows.
            let is_ambiguous = separator == b'\t' && matches!(&rows(&file, "")[..], [Err(cause)] if cause.contains("--quoting"));
            prop_assert_eq!(rows(&file, if is_ambiguous { "--quoting double" } else { "" }), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn a_table_is_read_as_it_was_written_or_refused(texts in prop::collection::vec("[ab\"][ab ,\"\\\\]{0,6}[ab]", 1..8)) {
            let spark = |text: &String| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
            let doubled = |text: &String| format!("\"{}\"", text.replace('"', "\"\""));
            let table = |separator: char, cell: &dyn Fn(&String) -> String| {
                format!("id{separator}text\n") + &String::from_iter(texts.iter().map(|text| format!("1{separator}{}\n", cell(text))))
            };
            prop_assert_eq!(&last_cells(&table('\t', &String::clone), ""), &texts);
            prop_assert_eq!(&last_cells(&table(',', &doubled), ""), &texts);
            if texts.concat().contains('"') {
                let found = last_cells(&table(',', &spark), "");
                prop_assert!(found == texts || found.len() == 1 && found[0].contains("--quoting"), "{:?}", found);
            }
        }
    }

    #[test]
    fn quotes_that_can_be_read_two_ways_are_refused_until_a_flag_settles_them() {
        let table = "id\ttext\n1\t\"Never again\n2\tHe is 5 ft 2\"\n";
        assert_refused(table, ["line 2", "--quoting"]);
        assert_refused(&format!("{table}3\n"), ["line 2", "--quoting"]);
        assert_eq!(last_cells(table, "--quoting none"), ["\"Never again", "He is 5 ft 2\""]);
        assert_eq!(last_cells(table, "--quoting double"), ["Never again\n2\tHe is 5 ft 2"]);
        assert_refused("id,text\n1,\"a\"\n4,\"e\n5,f\n", ["line 3 is never closed", "--quoting"]);
    }

    #[test]
    fn a_pipe_that_breaks_its_rule_late_is_stopped_there() {
        let table = format!("id,text\n{}2,\"a \\\"b\\\" c\"\n", "1,\"a, b\"\n".repeat(40_000));
        let found = last_cells(&table, "");
        assert!(found.len() == 40_001 && found[40_000].contains("line 40002"));
    }

    #[test]
    fn a_data_row_is_never_taken_for_the_header() {
        assert_eq!(last_cells("sentence,kind\nIt is late.,claim\nIs it late?,question\n", ""), ["claim", "question"]);
        assert_eq!(last_cells("id,word\n1,cat\n2,question\n3,dog\n", ""), ["cat", "question", "dog"]);
        assert_eq!(last_cells("text\ncat\ntext\n", ""), ["cat", "text"]);
        assert_eq!(last_cells("Made by,Jo\n\nid,text\n1,cat\n", ""), ["cat"]);
        let glossary = "term,meaning\ncat,animal\nquestion,query\n";
        assert_refused(glossary, ["line 1 or line 3", "--header-row"]);
        assert_eq!(last_cells(glossary, "--header-row 1"), ["animal", "query"]);
        for headless in ["What is its name?,Zanzibar\nWhere is it?,Africa\n", "1,Zanzibar\n2,Pemba\n"] {
            assert_refused(headless, ["line 1 looks like data", "--columns"]);
            assert_eq!(last_cells(headless, "--columns question,answer")[0], "Zanzibar");
        }
    }

    #[test]
    fn a_wide_row_is_refused_and_the_next_is_read() {
        let found = last_cells("id,text\n1,a\n2,b,c\n3,d\n", "");
        assert!(found[0] == "a" && found[1].contains("3 cells") && found[2] == "d");
    }
}

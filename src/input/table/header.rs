//! A table's separator, and which of its first rows names the columns.
//!
//! A row that is taken for a header or a title is no record, and its cells appear in messages as names. So where
//! it could as well be data, the table is refused. No message quotes a cell.

use std::cmp::Reverse;
use std::io;

use csv::ByteRecord;

use super::{Quoting, dialect, filled_width, line_of};
use crate::input::{BINARY, InputOptions, invalid};
use crate::record::{is_text_field, not_utf8};

pub const SEPARATORS: [u8; 4] = *b",\t;|";
const SAMPLE_ROWS: usize = 60;

pub struct Layout {
    /// Rows before the first record that are not blank.
    pub preamble: usize,
    pub columns: Vec<String>,
}

/// The first rows that are not blank, under one separator.
pub struct Sample {
    pub separator: u8,
    rows: Vec<ByteRecord>,
    /// The commonest number of cells, and how many rows have it.
    pub width: usize,
    regular: usize,
}

impl Sample {
    /// Takes the separator under which a row names a text field, and then most rows are equally wide.
    pub fn best(text: &[u8], is_tsv: bool, options: &InputOptions) -> Self {
        let quotings =
            options.quoting.map_or(vec![Quoting::Double, Quoting::Backslash, Quoting::None], |one| vec![one]);
        let samples =
            quotings.iter().flat_map(|&quoting| SEPARATORS.map(|separator| Self::new(text, separator, quoting)));
        let fit = |sample: &Self| {
            let is_named = match options.columns.len() {
                0 => sample.named_row().is_some(),
                given => given == sample.width,
            };
            let is_declared = is_tsv && sample.separator == b'\t';
            // A share, since a wrong reading of quotes changes the number of rows.
            let regular = 100 * sample.regular / sample.rows.len().max(1);
            Reverse((is_named, is_named || sample.width > 1, is_declared, regular, sample.width))
        };
        samples.min_by_key(fit).expect("there are separators")
    }

    pub fn new(text: &[u8], separator: u8, quoting: Quoting) -> Self {
        let rows = dialect(separator, quoting).from_reader(text).into_byte_records().flatten();
        let rows: Vec<_> = rows.filter(|row| filled_width(row) > 0).take(SAMPLE_ROWS).collect();
        let as_wide = |width| rows.iter().filter(|row| row.len() == width).count();
        let (regular, width) = rows.iter().map(|row| (as_wide(row.len()), row.len())).max().unwrap_or_default();
        Self { separator, rows, width, regular }
    }

    pub fn layout(&self, text: &[u8], options: &InputOptions) -> io::Result<Layout> {
        let line = |row: usize| line_of(&self.rows[row], text);
        let given = options.header_row.map(|wanted| {
            let row = (0..self.rows.len()).find(|&row| line(row) == wanted);
            row.ok_or_else(|| invalid(format!("--header-row {wanted}: none of its first rows begins at that line")))
        });
        let given = given.transpose()?;
        if !options.columns.is_empty() || self.rows.is_empty() {
            return Ok(Layout { preamble: given.map_or(0, |row| row + 1), columns: distinct(options.columns.clone()) });
        }
        if self.rows[0].as_slice().contains(&0) {
            return Err(invalid(BINARY));
        }
        let first = self.first_full_row();
        let is_mmlu = |row: &ByteRecord| filled_width(row) == 6 && matches!(row[5].trim_ascii(), [b'A'..=b'D']);
        let follows_blank = |row: usize| {
            let above = memchr::memchr_iter(b'\n', self.rows[row - 1].as_slice()).count() as u64;
            line(row) > line(row - 1) + above + 1
        };
        let are_titles_above = |row: usize| {
            self.rows[..row].iter().all(|above| filled_width(above) < filled_width(&self.rows[row]))
                || follows_blank(row)
        };
        let header = match (given, self.named_row()) {
            (Some(row), _) => row,
            (None, Some(row)) if are_titles_above(row) => row,
            _ if is_mmlu(&self.rows[first]) => {
                return Ok(Layout {
                    preamble: first,
                    columns: "question A B C D answer".split(' ').map(String::from).collect(),
                });
            }
            (None, Some(row)) if self.could_be_header(row) => {
                return Err(invalid(format!(
                    "line {} or line {} could be its header; say which with --header-row, or give --columns if it has none",
                    line(first),
                    line(row)
                )));
            }
            _ if self.could_be_header(first) => first,
            _ => {
                return Err(invalid(format!(
                    "line {0} looks like data, not a header; name the columns with --columns, as in --columns question,answer, \
                     or give --header-row {0}",
                    line(first)
                )));
            }
        };
        let names = self.rows[header].iter().map(|name| str::from_utf8(name).map(|name| name.trim().into()));
        let names = names.collect::<Result<_, _>>().map_err(|_| invalid(not_utf8()))?;
        Ok(Layout { preamble: header + 1, columns: distinct(names) })
    }

    fn is_full(&self, row: &ByteRecord) -> bool {
        // pandas leaves the name of its index blank.
        2 * row.iter().filter(|cell| !cell.trim_ascii().is_empty()).count() > self.width
            || self.width == 2 && filled_width(row) == 2
    }

    fn first_full_row(&self) -> usize {
        self.rows.iter().position(|row| self.is_full(row)).unwrap_or(0)
    }

    /// The first row near the top that names a text field, and is not plainly data with such a word in it.
    fn named_row(&self) -> Option<usize> {
        (0..self.rows.len().min(self.first_full_row() + 6)).find(|&at| {
            let row = &self.rows[at];
            let text_fields = row.iter().filter(|cell| is_text_field(&String::from_utf8_lossy(cell))).count();
            text_fields > 0
                && row.len() <= 2 * self.width
                && (self.is_full(row) || self.width <= 2)
                && (self.could_be_header(at) || self.names_outweigh_data(at))
        })
    }

    /// A wide header may have a column named by a year or a survey's question.
    fn names_outweigh_data(&self, row: usize) -> bool {
        let column_of_text = self.rows[row].iter().position(|cell| is_text_field(&String::from_utf8_lossy(cell)));
        let heads_prose = column_of_text.is_some_and(|column| self.below(row, column).any(is_prose));
        heads_prose && row <= self.first_full_row()
    }

    /// Whether no cell of this row is like the cells below it.
    fn could_be_header(&self, row: usize) -> bool {
        let cells = Vec::from_iter(self.rows[row].iter().map(<[u8]>::trim_ascii));
        // pandas numbers the columns that have no names.
        let numbers = cells.iter().filter(|cell| !cell.is_empty());
        let is_numbered =
            cells.len() > 1 && numbers.zip(0..).all(|(cell, number)| *cell == number.to_string().as_bytes());
        let is_like_data = |(column, cell): (usize, &&[u8])| {
            let mut below = self.below(row, column);
            match cell {
                [] => false,
                _ if is_prose(cell) => cell.len() > 200 || self.rows.len() == row + 1 || below.any(is_prose),
                _ if is_number(cell) => below.all(is_number),
                _ => {
                    cells.len() > 1
                        && below.filter(|other| other == cell).count()
                            > usize::from(is_text_field(&String::from_utf8_lossy(cell)))
                }
            }
        };
        is_numbered || !cells.iter().enumerate().any(is_like_data)
    }

    /// A column's filled cells below a row, but for repeats of that whole row, as in files that were joined.
    fn below(&self, row: usize, column: usize) -> impl Iterator<Item = &[u8]> {
        let rows = self.rows[row + 1..].iter().filter(move |other| **other != self.rows[row]);
        rows.filter_map(move |other| other.get(column)).map(<[u8]>::trim_ascii).filter(|cell| !cell.is_empty())
    }
}

fn is_prose(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell);
    let words = text.split_whitespace().count();
    words > 4 || text.len() > 64 || words > 1 && text.ends_with(['.', '?', '!']) || text.contains(['。', '？', '，'])
}

fn is_number(cell: &[u8]) -> bool {
    cell.iter().any(u8::is_ascii_digit) && cell.iter().all(|byte| byte.is_ascii_digit() || b"+-.,:/ ".contains(byte))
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

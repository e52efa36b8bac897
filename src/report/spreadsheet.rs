//! CSV that a spreadsheet shows as text.

use std::io::{self, Write};

/// A spreadsheet runs a cell that starts like a formula, even a quoted one, and cuts one past 32,767 UTF-16 units.
pub fn write_row(file: &mut impl Write, cells: &[String]) -> io::Result<()> {
    const MOST_BYTES: usize = 32_000;
    let inert = |cell: &String| {
        let is_formula = cell.starts_with(['\t', '\r', '\n'])
            || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        let (shown, rest) = cell.split_at(cell.floor_char_boundary(MOST_BYTES));
        format!("{}{shown}{}", if is_formula { "'" } else { "" }, if rest.is_empty() { "" } else { " […]" })
    };
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(file);
    writer.write_record(cells.iter().map(inert))?;
    writer.flush()
}

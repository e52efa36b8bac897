//! What a quote means in a table. The csv crate reads any file under any rule without complaint, so the rule is
//! chosen here, as the one that the whole file obeys.

use std::io::{self, BufRead, Cursor, Read};

use serde::{Deserialize, Serialize};

use crate::input::invalid;
use crate::record::{MAX_RECORD_BYTES, too_large};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Quoting {
    /// Cells may be quoted, and a quote inside one is doubled
    Double,
    /// Cells may be quoted, and a quote inside one follows a backslash, as Spark writes
    Backslash,
    /// A quote is a character like any other, and each line is a row
    None,
}

const ADVICE: &str = "say how it is quoted with --quoting none, double or backslash";

/// How well the lines so far fit each rule.
#[derive(Default)]
pub struct Survey {
    separator: u8,
    width: usize,
    line: u64,
    /// Lines that are not blank, from the first of the right width, and how many of them have another width.
    lines: u64,
    uneven_lines: u64,
    /// Whether a line of another width is part of a cell that spans lines, if quotes are doubled.
    has_uneven_span: bool,
    /// Whether the first line of the right width opens with a quote.
    has_quoted_header: bool,
    double: Fit,
    backslash: Fit,
}

/// How well they fit one of the rules under which cells are quoted.
#[derive(Default)]
struct Fit {
    /// The line on which the cell under way opened its quote.
    open: Option<u64>,
    /// The first line with a cell that breaks the rule.
    fault: Option<u64>,
    /// The first line with a cell that goes on to the next.
    spanning: Option<u64>,
    /// The first line with `\"` in a quoted cell.
    escaped: Option<u64>,
    well_quoted: u64,
    /// Quotes in cells that are not quoted. Writers that quote leave none.
    strays: u64,
}

impl Survey {
    pub fn new(separator: u8, width: usize) -> Self {
        Self { separator, width, ..Self::default() }
    }

    pub fn read_all(&mut self, mut text: impl BufRead) -> io::Result<()> {
        let mut line = Vec::new();
        while self.read_line(&mut text, &mut line)? {}
        self.end();
        Ok(())
    }

    /// Replaces `line` with the next. Returns false at the end.
    pub fn read_line(&mut self, text: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
        line.clear();
        text.take(MAX_RECORD_BYTES as u64).read_until(b'\n', line)?;
        if line.len() == MAX_RECORD_BYTES {
            // Old Macs end lines with a carriage return alone.
            if memchr::memchr(b'\r', line).is_none() {
                return Err(invalid(format!("at line {}, {}", self.line + 1, too_large())));
            }
            text.take(MAX_RECORD_BYTES as u64).read_until(b'\r', line)?;
        }
        let bare = line.strip_suffix(b"\n").unwrap_or(line);
        let bare = bare.strip_suffix(b"\r").unwrap_or(bare);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\r', bare).chain([bare.len()]) {
            self.line += u64::from(start == 0 || !line.ends_with(b"\n"));
            self.add(&bare[start..end]);
            start = end + 1;
        }
        Ok(!line.is_empty())
    }

    fn add(&mut self, line: &[u8]) {
        let is_even = memchr::memchr_iter(self.separator, line).count() + 1 == self.width;
        if self.lines == 0 {
            self.has_quoted_header = line.starts_with(b"\"") && line.ends_with(b"\"") && self.width > 1;
        }
        if !line.trim_ascii().is_empty() && (is_even || self.lines > 0) {
            self.lines += 1;
            self.uneven_lines += u64::from(!is_even);
        }
        let was_open = self.double.open.is_some();
        self.double.add(line, self.line, self.separator, Quoting::Double);
        self.has_uneven_span |= !is_even && (was_open || self.double.open.is_some());
        self.backslash.add(line, self.line, self.separator, Quoting::Backslash);
    }

    fn end(&mut self) {
        for fit in [&mut self.double, &mut self.backslash] {
            fit.fault = fit.fault.or(fit.open);
        }
    }

    /// The first cell that spans lines, if all such lines look like rows. One stray quote may close another.
    fn merging(&self) -> Option<u64> {
        self.double.spanning.filter(|_| self.double.open.is_none() && !self.has_uneven_span && !self.has_quoted_header)
    }

    /// `is_tsv` is whether the file is of a kind that is often written without quoting.
    pub fn choose(&self, is_tsv: bool) -> io::Result<Quoting> {
        let Self { double, backslash, .. } = self;
        let lines_are_rows = self.lines > 0 && 100 * self.uneven_lines <= self.lines && !self.has_quoted_header;
        if let (Some(line), None) = (backslash.escaped, backslash.fault) {
            if double.fault.is_some() || double.strays > backslash.strays {
                return Ok(Quoting::Backslash);
            }
            if double.strays == backslash.strays {
                return Err(invalid(format!("the \\\" at line {line} may end its cell or be part of it; {ADVICE}")));
            }
        }
        let is_even = lines_are_rows && self.uneven_lines == 0;
        let merging = self.merging();
        match (double.fault, merging) {
            (None, _) if is_tsv && double.strays > 0 && (is_even || merging.is_some()) => Ok(Quoting::None),
            (None, Some(line)) if is_tsv || double.strays > 0 => Err(may_merge(line)),
            (None, _) => Ok(Quoting::Double),
            (Some(_), _) if lines_are_rows && (is_tsv || double.strays > double.well_quoted) => Ok(Quoting::None),
            (Some(line), _) => Err(misquoted(line)),
        }
    }
}

fn may_merge(line: u64) -> io::Error {
    invalid(format!("the quote at line {line} may be text, or open a cell of several lines; {ADVICE}"))
}

fn misquoted(line: u64) -> io::Error {
    invalid(format!("the quote at line {line} is never closed, or not at the end of its cell; mend it, or {ADVICE}"))
}

impl Fit {
    fn add(&mut self, line: &[u8], number: u64, separator: u8, quoting: Quoting) {
        let mut at = 0;
        while let Some(skipped) = memchr::memchr2(b'"', b'\\', &line[at..]) {
            at += skipped + 1;
            match (self.open, line[at - 1], line.get(at), quoting) {
                (None, b'"', ..) if at == 1 || line[at - 2] == separator => self.open = Some(number),
                (None, b'"', ..) => self.strays += 1,
                (Some(_), b'"', Some(b'"'), Quoting::Double) => at += 1,
                (Some(opened), b'"', ..) => {
                    if line[at..].iter().find(|&&byte| byte != b' ').is_none_or(|&byte| byte == separator) {
                        self.well_quoted += 1;
                    } else {
                        self.fault.get_or_insert(opened);
                        self.strays += 1;
                    }
                    self.open = None;
                }
                (Some(_), _, Some(b'"'), Quoting::Backslash) => {
                    self.escaped.get_or_insert(number);
                    at += 1;
                }
                (Some(_), _, Some(b'\\'), Quoting::Backslash) => at += 1,
                // Under this rule the backslash would be lost.
                (Some(opened), _, _, Quoting::Backslash) => _ = self.fault.get_or_insert(opened),
                _ => {}
            }
        }
        self.spanning = self.spanning.or(self.open);
    }
}

/// A pipe can be read only once, so its rule is chosen from its start. This fails at a later line that breaks it.
pub struct Watched<R> {
    text: R,
    survey: Survey,
    quoting: Quoting,
    line: Cursor<Vec<u8>>,
}

impl<R> Watched<R> {
    pub fn new(text: R, survey: Survey, quoting: Quoting) -> Self {
        Self { text, survey, quoting, line: Cursor::default() }
    }
}

impl<R: BufRead> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line.fill_buf()?.is_empty() {
            self.line.set_position(0);
            self.survey.read_line(&mut self.text, self.line.get_mut())?;
            let fault = match self.quoting {
                Quoting::Double => self.survey.double.fault,
                Quoting::Backslash => self.survey.backslash.fault,
                Quoting::None => None,
            };
            if let Some(line) = fault {
                return Err(misquoted(line));
            }
            if let Some(line) =
                self.survey.merging().filter(|_| self.survey.separator == b'\t' && self.quoting == Quoting::Double)
            {
                return Err(may_merge(line));
            }
        }
        self.line.read(buffer)
    }
}

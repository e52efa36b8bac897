//! From files, folders and pipes to chunks of JSON records. Each format has a file of its own.
//!
//! Readers stream, and hold at most one record past what they have handed on.

mod arrow;
mod arrow_rows;
mod charset;
mod chunk;
mod decode;
mod discover;
mod file;
mod json;
mod lines;
mod output;
mod paperwork;
mod parquet;
mod partitions;
mod splitter;
mod table;
mod warc;
mod wrapper;

use std::fs::File;
use std::io::{self, BufReader, Read};

use encoding_rs::Encoding;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use chunk::{CHUNK_BYTES, Chunk};
pub use discover::{Input, Inputs};
pub use lines::Lines;

use self::decode::peek;
use self::output::Output;
use self::partitions::Partitions;
use self::table::Quoting;
use crate::error::{IoContext, Result};

/// How to turn an input's bytes into records.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Reading files")]
pub struct InputOptions {
    /// The format of every input [default: from its name and first bytes]
    #[arg(long, value_name = "FORMAT")]
    pub input_format: Option<Format>,
    /// The encoding of files that declare none, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = encoding_named)]
    #[serde(serialize_with = "write_encoding", deserialize_with = "read_encoding")]
    pub encoding: Option<&'static Encoding>,
    /// The column names of a CSV or TSV file that has no header
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Vec<String>,
    /// The line of a CSV or TSV file that names the columns; those above it are passed over [default: detected]
    #[arg(long, value_name = "LINE")]
    pub header_row: Option<u64>,
    /// How a CSV or TSV file quotes its cells [default: detected]
    #[arg(long, value_name = "RULE")]
    pub quoting: Option<Quoting>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Format {
    /// JSON Lines, a JSON array, or an object that wraps its records
    Json,
    /// The same, but an object is always one record
    Jsonl,
    /// A table with any usual separator
    Csv,
    /// The same, with tabs where they fit
    Tsv,
    Parquet,
    /// An Arrow stream or file
    #[value(alias = "feather")]
    Arrow,
    /// WARC or WET
    #[value(alias = "wet")]
    Warc,
    /// Each file is one page
    Html,
    /// Each file is one document
    Text,
}

fn encoding_named(label: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(label.replace("latin-", "latin").as_bytes())
        .ok_or_else(|| "no such encoding".into())
}

fn write_encoding<S: Serializer>(encoding: &Option<&'static Encoding>, serializer: S) -> Result<S::Ok, S::Error> {
    encoding.map(Encoding::name).serialize(serializer)
}

fn read_encoding<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Option<&'static Encoding>, D::Error> {
    let name = Option::<String>::deserialize(deserializer)?;
    name.as_deref().map(encoding_named).transpose().map_err(serde::de::Error::custom)
}

/// Where a reader sends what it finds.
pub trait Sink {
    /// An error stops the reading.
    fn chunk(&mut self, chunk: Chunk) -> io::Result<()>;
    /// A WARC record that holds no page was passed over.
    fn skipped_record(&mut self) {}
}

impl Input {
    /// Reads the whole input. `progress` hears how many of its bytes have been used since it last heard.
    pub fn read(&self, options: &InputOptions, progress: &dyn Fn(u64), sink: &mut dyn Sink) -> Result<()> {
        let mut output = Output::new(&self.label, sink, self.size.is_none());
        let read = self.read_into(options, progress, &mut output);
        // What came before a fault is kept.
        output.flush().and(read).at(&self.label)
    }

    fn read_into(&self, options: &InputOptions, progress: &dyn Fn(u64), output: &mut Output) -> io::Result<()> {
        let source: Box<dyn Read> = match &self.path {
            Some(path) => Box::new(File::open(path)?),
            None => Box::new(io::stdin()),
        };
        // A pipe must not be kept waiting for more than its first record.
        let enough = if self.size.is_some() { 512 } else { 8 };
        let (compressed, bytes) = decode::decompress(Box::new(decode::Counted(source, progress)))?;
        let (start, bytes) = peek(bytes, enough)?;
        if start.starts_with(b"version https://git-lfs") {
            return Err(invalid("it is a Git LFS pointer, not the data; fetch that with `git lfs pull`"));
        }
        let by_content = match &start[..] {
            [b'P', b'A', b'R', b'1', 0x15 | 0, ..] => Some(Format::Parquet),
            [b'W', b'A', b'R', b'C', b'/', b'0'..=b'9', ..] => Some(Format::Warc),
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => Some(Format::Arrow),
            _ => None,
        };
        let format = options.input_format.or(by_content).or(self.format);
        let seekable = self.path.as_ref().filter(|_| self.size.is_some() && !compressed);
        output.partitions = self.partitions(format);
        match format {
            Some(Format::Arrow) if start.starts_with(b"ARROW1") => {
                arrow::read_file(seekable.map_or_else(|| decode::spool(bytes), File::open)?, output)
                    .map(|()| progress(self.size.unwrap_or(0)))
            }
            Some(Format::Arrow) => arrow::read_stream(bytes, output),
            Some(Format::Parquet) => match seekable {
                Some(path) => parquet::read(File::open(path)?, progress, output),
                None => parquet::read(decode::spool(bytes)?, &|_| {}, output),
            },
            Some(Format::Warc) => warc::read(BufReader::with_capacity(1 << 16, bytes), options.encoding, output),
            Some(format @ (Format::Csv | Format::Tsv)) => {
                let text = decode::to_utf8(bytes, options.encoding);
                table::read(text, self.text_again(options)?, format == Format::Tsv, options, output)
            }
            Some(format @ (Format::Text | Format::Html)) => file::read(bytes, self, format, options.encoding, output),
            declared @ (Some(Format::Json | Format::Jsonl) | None) => {
                let (start, text) = peek(decode::to_utf8(bytes, options.encoding), enough)?;
                match start.trim_ascii_start() {
                    [_, 0, ..] | [0, _, ..] => Err(invalid(BINARY)),
                    [first, ..] if !b"{[".contains(first) && declared.is_none() && self.size.is_some() => {
                        Err(invalid("its format cannot be told from its name or its start; give --input-format"))
                    }
                    start => json::read(text, start.starts_with(b"["), declared != Some(Format::Jsonl), output),
                }
            }
        }
    }

    /// Other files than Parquet and Arrow have them only if they are named as Spark and DuckDB name their parts.
    fn partitions(&self, format: Option<Format>) -> Partitions {
        let Some(path) = &self.path else { return Partitions::default() };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_part = name.starts_with("part-") || name.starts_with("data_");
        if is_part || matches!(format, Some(Format::Parquet | Format::Arrow)) {
            Partitions::of(path)
        } else {
            Partitions::default()
        }
    }

    /// A second reader of the input's text, unless it is a pipe.
    fn text_again(&self, options: &InputOptions) -> io::Result<Option<decode::Reader<'static>>> {
        let Some(path) = self.path.as_ref().filter(|_| self.size.is_some()) else { return Ok(None) };
        let (_, bytes) = decode::decompress(Box::new(File::open(path)?))?;
        Ok(Some(Box::new(decode::to_utf8(bytes, options.encoding))))
    }
}

const BINARY: &str = "it is binary, or UTF-16 that needs --encoding utf-16le or utf-16be";

fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

#[cfg(test)]
mod testing {
    use super::*;

    /// Gives a few bytes to each read, as a slow pipe does.
    pub struct Trickle<'a>(pub &'a [u8], pub usize);

    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            (&mut self.0).take(self.1 as u64).read(buffer)
        }
    }

    impl Sink for Vec<Result<serde_json::Value, String>> {
        fn chunk(&mut self, chunk: Chunk) -> io::Result<()> {
            let parse = |line| serde_json::from_slice(line).map_err(|error| error.to_string());
            self.extend(chunk.rows().map(|(_, line)| chunk.refusal.clone().map_or_else(|| parse(line), Err)));
            Ok(())
        }
    }

    /// Each record or refusal that a reader gives, and last its error if it fails.
    pub fn records(read: impl FnOnce(&mut Output) -> io::Result<()>) -> Vec<Result<serde_json::Value, String>> {
        let mut records = Vec::new();
        let mut output = Output::new("in", &mut records, false);
        let result = read(&mut output);
        output.flush().unwrap();
        records.extend(result.err().map(|error| Err(error.to_string())));
        records
    }
}

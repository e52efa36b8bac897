//! Gathers a reader's records into chunks.

use std::io::{self, Write};

use arrow_schema::Field;

use super::Sink;
use super::chunk::{CHUNK_BYTES, Chunk};
use super::partitions::Partitions;
use crate::column_types;
use crate::record::{MAX_RECORD_BYTES, Refusal, too_large};

pub struct Output<'a> {
    pub input: &'a str,
    pub sink: &'a mut dyn Sink,
    /// Whether each record goes at once, because the next may be long in coming.
    eager: bool,
    pub partitions: Partitions,
    schema: Option<String>,
    lines: Vec<u8>,
    first_row: u64,
    next_row: u64,
}

impl<'a> Output<'a> {
    pub fn new(input: &'a str, sink: &'a mut dyn Sink, eager: bool) -> Self {
        Self {
            input,
            sink,
            eager,
            partitions: Partitions::default(),
            schema: None,
            lines: Vec::new(),
            first_row: 1,
            next_row: 1,
        }
    }

    /// The types of the records' columns.
    pub fn declare(&mut self, mut columns: Vec<Field>) {
        for partition in self.partitions.types() {
            if columns.iter().all(|column| column.name() != partition.name()) {
                columns.push(partition);
            }
        }
        self.schema = Some(column_types::encode(columns));
    }

    /// The next row is this JSON, which has no line end.
    pub fn line(&mut self, json: &[u8]) -> io::Result<()> {
        self.record(|lines| lines.write_all(json))
    }

    pub fn value(&mut self, record: &impl serde::Serialize) -> io::Result<()> {
        self.record(|lines| Ok(serde_json::to_writer(lines, record)?))
    }

    /// The next row is what `write` appends.
    pub fn record(&mut self, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
        let start = self.lines.len();
        write(&mut self.lines)?;
        if self.lines.len() - start > MAX_RECORD_BYTES {
            self.lines.truncate(start);
            return self.refuse(too_large(), Vec::new());
        }
        self.lines.push(b'\n');
        self.next_row += 1;
        if self.eager || self.lines.len() >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    /// The next row is refused. `remains` is what a file of rejects can keep of it.
    pub fn refuse(&mut self, refusal: Refusal, remains: Vec<u8>) -> io::Result<()> {
        self.flush()?;
        let row = self.next_row;
        (self.first_row, self.next_row) = (row + 1, row + 1);
        self.send(Chunk::refused(self.input, row, refusal, remains))
    }

    pub fn send(&mut self, chunk: Chunk) -> io::Result<()> {
        self.sink.chunk(Chunk { schema: self.schema.clone(), ..self.partitions.add_to(chunk) })
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if self.lines.is_empty() {
            return Ok(());
        }
        let chunk = Chunk::new(
            self.input,
            std::mem::replace(&mut self.first_row, self.next_row),
            std::mem::take(&mut self.lines),
        );
        self.send(chunk)
    }
}

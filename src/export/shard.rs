//! One file of records, as JSON Lines or Parquet, hashed as it is written.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use arrow_json::reader::{Decoder, ReaderBuilder};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;

use super::ExportFormat;
use super::columns::{arrow_schema, gather_rest, has_rest, without_dictionaries};
use super::restore::Restorer;
use crate::files::Hashed;
use crate::snapshot::{Column, ExportedFile};

/// JSON in one Arrow batch, and in one row group.
const BATCH_BYTES: usize = 4 << 20;
const ROW_GROUP_BYTES: usize = 64 << 20;

pub struct Shard {
    path: String,
    encoder: Encoder,
    /// Bytes of JSON so far.
    pub written: u64,
}

enum Encoder {
    Lines(Box<zstd::Encoder<'static, Hashed<File>>>),
    Parquet(Box<Table>),
}

struct Table {
    rows: Decoder,
    file: ArrowWriter<Hashed<File>>,
    has_rest: bool,
    in_batch: usize,
    in_group: usize,
}

impl Shard {
    pub fn create(folder: &Path, path: String, format: ExportFormat, columns: &Column) -> io::Result<Self> {
        let file = Hashed::new(File::create_new(folder.join(&path))?);
        let encoder = match format {
            ExportFormat::Jsonl => {
                let mut encoder = zstd::Encoder::new(file, 1)?;
                encoder.include_checksum(true)?;
                Encoder::Lines(Box::new(encoder))
            }
            ExportFormat::Parquet => Encoder::Parquet(Box::new(Table::new(file, columns)?)),
        };
        Ok(Self { path, encoder, written: 0 })
    }

    pub fn write(&mut self, record: &[u8], columns: &Column) -> io::Result<()> {
        self.written += record.len() as u64;
        match &mut self.encoder {
            Encoder::Lines(encoder) => encoder.write_all(record),
            Encoder::Parquet(table) if table.has_rest => table.write(gather_rest(record, columns)?.as_bytes()),
            Encoder::Parquet(table) => table.write(record),
        }
    }

    pub fn finish(self) -> io::Result<ExportedFile> {
        let hashed = match self.encoder {
            Encoder::Lines(encoder) => encoder.finish()?,
            Encoder::Parquet(mut table) => table.end_batch().and_then(|()| Ok(table.file.into_inner()?))?,
        };
        hashed.inner.sync_all().map(|()| ExportedFile { path: self.path, bytes: hashed.bytes, sha256: hashed.sha256() })
    }
}

impl Table {
    fn new(file: Hashed<File>, columns: &Column) -> io::Result<Self> {
        let declared = arrow_schema(columns);
        let described =
            Vec::from_iter(declared.metadata().iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())));
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_key_value_metadata(Some(described))
            .build();
        add_encoded_arrow_schema_to_metadata(&declared, &mut properties);
        let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let schema = Arc::new(without_dictionaries(&declared));
        let rows = ReaderBuilder::new(schema.clone()).with_batch_size(4096).with_decoder_factory(Arc::new(Restorer));
        Ok(Self {
            rows: rows.build_decoder().map_err(io::Error::other)?,
            file: ArrowWriter::try_new_with_options(file, schema, options)?,
            has_rest: has_rest(columns),
            in_batch: 0,
            in_group: 0,
        })
    }

    fn write(&mut self, record: &[u8]) -> io::Result<()> {
        self.rows.decode(record).map_err(io::Error::other)?;
        self.in_batch += record.len();
        if self.in_batch >= BATCH_BYTES || self.rows.len() == 4096 { self.end_batch() } else { Ok(()) }
    }

    fn end_batch(&mut self) -> io::Result<()> {
        if let Some(batch) = self.rows.flush().map_err(io::Error::other)? {
            self.file.write(&batch)?;
        }
        self.in_group += std::mem::take(&mut self.in_batch);
        if self.in_group >= ROW_GROUP_BYTES {
            self.in_group = 0;
            self.file.flush()?;
        }
        Ok(())
    }
}

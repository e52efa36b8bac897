//! Parquet, a few rows at a time, with nested columns as nested JSON.

use std::fs::File;
use std::io;
use std::sync::Arc;

use arrow_array::{Array, BinaryArray, cast::AsArray};
use arrow_json::writer::{Encoder, EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder, WriterBuilder};
use arrow_schema::{ArrowError, FieldRef};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

use super::chunk::CHUNK_BYTES;
use super::invalid;
use super::output::Output;
use crate::record::{MAX_RECORD_BYTES, too_large};

pub fn read(file: File, progress: &dyn Fn(u64), output: &mut Output) -> io::Result<()> {
    let broken = |cause: &dyn std::fmt::Display| invalid(format!("its Parquet data is cut short or damaged: {cause}"));
    // Without the writer's Arrow types, every string and binary column has one layout.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let metadata = ArrowReaderMetadata::load(&file, options).map_err(|error| broken(&error))?;
    for (number, group) in metadata.metadata().row_groups().iter().enumerate() {
        let sizes =
            group.columns().iter().map(|c| c.uncompressed_size().max(c.unencoded_byte_array_data_bytes().unwrap_or(0)));
        let row_bytes = (sizes.fold(0, i64::saturating_add) / group.num_rows().max(1)).max(1) as usize;
        if row_bytes > MAX_RECORD_BYTES {
            (0..group.num_rows()).try_for_each(|_| output.refuse(too_large(), Vec::new()))?;
            continue;
        }
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file.try_clone()?, metadata.clone())
            .with_row_groups(vec![number])
            .with_batch_size((CHUNK_BYTES / row_bytes).clamp(1, 1024));
        let mut lines = Vec::new();
        for batch in reader.build().map_err(|error| broken(&error))? {
            let batch = batch.map_err(|error| broken(&error))?;
            lines.clear();
            let json = WriterBuilder::new().with_explicit_nulls(true).with_encoder_factory(Arc::new(BytesAsText));
            json.build::<_, LineDelimited>(&mut lines).write(&batch).map_err(invalid)?;
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', &lines) {
                output.line(&lines[std::mem::replace(&mut start, end + 1)..end])?;
            }
            progress(group.compressed_size() as u64 * batch.num_rows() as u64 / group.num_rows().max(1) as u64);
        }
    }
    Ok(())
}

/// Older writers leave text unmarked. Bytes that are not UTF-8 are written in hex.
#[derive(Debug)]
struct BytesAsText;

impl EncoderFactory for BytesAsText {
    fn make_default_encoder<'a>(
        &self,
        _: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        Ok(array.as_binary_opt().map(|bytes| NullableEncoder::new(Box::new(Bytes(bytes)), array.nulls().cloned())))
    }
}

struct Bytes<'a>(&'a BinaryArray);

impl Encoder for Bytes<'_> {
    fn encode(&mut self, row: usize, json: &mut Vec<u8>) {
        let bytes = self.0.value(row);
        let text = str::from_utf8(bytes).map_or_else(|_| hex::encode(bytes), String::from);
        serde_json::to_writer(json, &text).expect("a vector takes any write");
    }
}

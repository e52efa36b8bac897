//! Parquet, a few rows at a time, with nested columns as nested JSON.

use std::fs::File;
use std::io;
use std::sync::Arc;

use arrow_array::{Array, BinaryArray, cast::AsArray};
use arrow_json::writer::{
    Encoder, EncoderFactory, EncoderOptions, LineDelimited, NullableEncoder, WriterBuilder, make_encoder,
};
use arrow_schema::{ArrowError, DataType, FieldRef};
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
            let json = WriterBuilder::new().with_explicit_nulls(true).with_encoder_factory(Arc::new(BeyondJson));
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

/// Writes the types that JSON lacks: bytes, and maps whose keys are not strings.
#[derive(Debug)]
struct BeyondJson;

impl EncoderFactory for BeyondJson {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let encoder: Box<dyn Encoder> = match (array.as_binary_opt(), array.as_map_opt()) {
            (Some(bytes), _) => Box::new(Bytes(bytes)),
            (_, Some(map)) if *map.key_type() != DataType::Utf8 => {
                Box::new(Pairs(map.value_offsets(), make_encoder(field, map.entries(), options)?))
            }
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.nulls().cloned())))
    }
}

/// A map as a list of its entries: where each row's begin, and their encoder.
struct Pairs<'a>(&'a [i32], NullableEncoder<'a>);

impl Encoder for Pairs<'_> {
    fn encode(&mut self, row: usize, json: &mut Vec<u8>) {
        json.push(b'[');
        for entry in self.0[row]..self.0[row + 1] {
            json.extend((entry > self.0[row]).then_some(b','));
            self.1.encode(entry as usize, json);
        }
        json.push(b']');
    }
}

/// Older writers leave text unmarked. Bytes that are not UTF-8 are written in hex.
struct Bytes<'a>(&'a BinaryArray);

impl Encoder for Bytes<'_> {
    fn encode(&mut self, row: usize, json: &mut Vec<u8>) {
        let bytes = self.0.value(row);
        let text = str::from_utf8(bytes).map_or_else(|_| hex::encode(bytes), String::from);
        serde_json::to_writer(json, &text).expect("a vector takes any write");
    }
}

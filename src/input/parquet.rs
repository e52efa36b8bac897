//! Parquet, a few rows at a time. Pages that have a checksum are checked against it.

use std::fs::File;
use std::io;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::Int96Type;
use parquet::errors::Result;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::arrow_rows::{self, INTERVAL, VARIANT};
use super::chunk::CHUNK_BYTES;
use super::invalid;
use super::output::Output;
use crate::column_types::{JSON, UUID, map_field, with_extension};
use crate::record::{MAX_RECORD_BYTES, too_large};

pub fn read(file: File, progress: &dyn Fn(u64), output: &mut Output) -> io::Result<()> {
    let (metadata, schema) = open(&file).map_err(broken)?;
    output.declare(arrow_rows::exported_types(&schema));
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
        for batch in reader.build().map_err(broken)? {
            let batch = batch.map_err(broken)?;
            arrow_rows::write(&batch, schema.fields(), output)?;
            progress(group.compressed_size() as u64 * batch.num_rows() as u64 / group.num_rows().max(1) as u64);
        }
    }
    Ok(())
}

fn broken(cause: impl std::fmt::Display) -> io::Error {
    invalid(format!("its Parquet data is cut short or damaged: {cause}"))
}

/// How to read the file, and the schema of what is read, with every logical type as an extension type.
fn open(file: &File) -> Result<(ArrowReaderMetadata, Schema)> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(file)?;
    let stored = footer.file_metadata().schema_descr_ptr();
    let footer = Arc::new(corrected(footer)?);
    let load = |options: ArrowReaderOptions| ArrowReaderMetadata::try_new(footer.clone(), options);
    // The writer's Arrow schema is only a hint, and may be one that this library does not know.
    let mut metadata =
        load(ArrowReaderOptions::new()).or_else(|_| load(ArrowReaderOptions::new().with_skip_arrow_metadata(true)))?;
    let described = metadata.schema().metadata().clone();

    let mut in_microseconds = Vec::new();
    for (leaf, column) in stored.columns().iter().enumerate() {
        in_microseconds.push(column.physical_type() == Physical::INT96 && !has_nanoseconds(file, leaf)?);
    }
    if in_microseconds.contains(&true) {
        let fields = map_leaves(metadata.schema().fields(), |leaf, field| match field.data_type().clone() {
            DataType::Timestamp(TimeUnit::Nanosecond, zone) if in_microseconds[leaf] => {
                field.with_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone))
            }
            _ => field,
        });
        metadata = load(ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields))))?;
    }

    let fields = map_leaves(metadata.schema().fields(), |leaf, field| {
        let column = stored.column(leaf);
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Uuid), _) => with_extension(field, UUID),
            (_, ConvertedType::JSON) => with_extension(field, JSON),
            (_, ConvertedType::INTERVAL) => with_extension(field, INTERVAL),
            _ => field,
        }
    });
    let mut mark_variant = |field: Field| match field.data_type() {
        DataType::Struct(parts)
            if parts.find("metadata").is_some() && has_variant(stored.root_schema(), field.name()) =>
        {
            with_extension(field, VARIANT)
        }
        _ => field,
    };
    let fields = Vec::from_iter(fields.iter().map(|field| map_field(field, &mut mark_variant)));
    Ok((metadata, Schema::new_with_metadata(fields, described)))
}

/// Changes each field that is one of Parquet's columns, given that column's number.
fn map_leaves(fields: &Fields, mut change: impl FnMut(usize, Field) -> Field) -> Vec<Field> {
    let mut leaves = 0;
    let mut visit = |field: Field| {
        if field.data_type().is_nested() {
            return field;
        }
        leaves += 1;
        change(leaves - 1, field)
    };
    fields.iter().map(|field| map_field(field, &mut visit)).collect()
}

fn has_variant(node: &Type, name: &str) -> bool {
    node.name() == name && matches!(node.get_basic_info().logical_type_ref(), Some(LogicalType::Variant(_)))
        || node.is_group() && node.get_fields().iter().any(|child| has_variant(child, name))
}

/// Whether an INT96 column needs nanoseconds and fits in them. They reach only from 1677 to 2262, and then wrap.
fn has_nanoseconds(file: &File, leaf: usize) -> Result<bool> {
    let reader = SerializedFileReader::new(file.try_clone()?)?;
    let mut needs_them = false;
    for group in 0..reader.num_row_groups() {
        let mut column = get_typed_column_reader::<Int96Type>(reader.get_row_group(group)?.get_column_reader(leaf)?);
        let mut times = Vec::new();
        while column.read_records(1 << 14, Some(&mut Vec::new()), Some(&mut Vec::new()), &mut times)?.0 > 0 {
            for time in times.drain(..) {
                if time.to_micros().checked_mul(1000).is_none() {
                    return Ok(false);
                }
                needs_them |= time.to_nanos() % 1000 != 0;
            }
        }
    }
    Ok(needs_them)
}

/// The library reads an interval without its months, so intervals are read as their bytes. And it reads nothing of a
/// file whose total of rows was left at 0, as early writers did, so that is counted again.
fn corrected(footer: ParquetMetaData) -> Result<ParquetMetaData> {
    fn raw(node: &TypePtr) -> Result<TypePtr> {
        let info = node.get_basic_info();
        Ok(Arc::new(match node.as_ref() {
            Type::GroupType { fields, .. } => {
                Type::GroupType { basic_info: info.clone(), fields: fields.iter().map(raw).collect::<Result<_>>()? }
            }
            _ if info.converted_type() == ConvertedType::INTERVAL => {
                let bytes = Type::primitive_type_builder(info.name(), Physical::FIXED_LEN_BYTE_ARRAY);
                bytes.with_length(12).with_repetition(info.repetition()).build()?
            }
            other => other.clone(),
        }))
    }
    let file = footer.file_metadata();
    let schema = SchemaDescriptor::new(raw(&file.schema_descr().root_schema_ptr())?);
    let file = FileMetaData::new(
        file.version(),
        footer.row_groups().iter().map(|group| group.num_rows()).fold(0, i64::saturating_add),
        file.created_by().map(String::from),
        file.key_value_metadata().cloned(),
        Arc::new(schema),
        file.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(file, footer.into_builder().take_row_groups()))
}

//! Arrow batches as JSON records, in a spelling from which an export can restore every value.

use std::io::{self, Write};
use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, ListLikeArray, RecordBatch, StructArray};
use arrow_cast::cast;
use arrow_json::writer::{EncoderOptions, make_encoder};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use parquet_variant_compute::{VariantArray, unshred_variant, variant_to_json};
use serde_json::Value;

use super::invalid;
use super::output::Output;
use crate::column_types::{
    FEATURE, HUGGING_FACE, JSON, UUID, bytes_to_text, is_json, json_field, list_item, map_field,
};
use crate::record::{Json, repair};

pub const VARIANT: &str = "arrow.parquet.variant";
/// Parquet's 12 bytes of months, days and milliseconds.
pub const INTERVAL: &str = "parquet.interval";
const INTERVAL_PARTS: [&str; 3] = ["months", "days", "milliseconds"];

type Result<T> = std::result::Result<T, ArrowError>;
/// Appends the JSON of one row's value.
type Writer<'a> = Box<dyn FnMut(usize, &mut Vec<u8>) + 'a>;

static OPTIONS: LazyLock<EncoderOptions> = LazyLock::new(|| EncoderOptions::default().with_explicit_nulls(true));

/// The columns as an export is to write them, each with its Hugging Face feature.
pub fn exported_types(schema: &Schema) -> Vec<Field> {
    let described = schema.metadata().get(HUGGING_FACE).and_then(|json| serde_json::from_str::<Value>(json).ok());
    let exported = |column: &FieldRef| {
        let column = map_field(column, &mut exported_field).with_nullable(true);
        match described.as_ref().and_then(|described| described["info"]["features"].get(column.name())) {
            Some(feature) => column.clone().with_metadata(column.metadata().clone().with(FEATURE, feature.to_string())),
            None => column,
        }
    };
    schema.fields().iter().map(exported).collect()
}

fn exported_field(field: Field) -> Field {
    let data_type = match (field.extension_type_name(), field.data_type()) {
        (Some(JSON | VARIANT), _) => return json_field(field.name()),
        // Parquet has no struct without fields.
        (_, DataType::Struct(fields)) if fields.is_empty() => return json_field(field.name()),
        (Some(INTERVAL), _) => {
            return Field::new_struct(
                field.name(),
                INTERVAL_PARTS.map(|part| Field::new(part, DataType::UInt32, true)).to_vec(),
                true,
            );
        }
        (_, DataType::Interval(_)) => DataType::Utf8,
        // Parquet's dates are days.
        (_, DataType::Date64) => DataType::Date32,
        (_, DataType::RunEndEncoded(_, values)) => values.data_type().clone(),
        (_, other) => other.clone(),
    };
    // Columns from different files would have the same number.
    let mut metadata = field.metadata().clone();
    metadata.remove(parquet::arrow::PARQUET_FIELD_ID_META_KEY);
    field.with_data_type(data_type).with_metadata(metadata)
}

/// `fields` are the batch's own, or the same with more extension types.
pub fn write(batch: &RecordBatch, fields: &Fields, output: &mut Output) -> io::Result<()> {
    // The library's messages may quote a value.
    let unreadable = |field: &Field| {
        invalid(format!("its column '{}', of the type {}, cannot be read", field.name(), field.data_type()))
    };
    let mut columns = Vec::new();
    for (field, column) in fields.iter().zip(batch.columns()) {
        columns.push(simplify(field, column).map_err(|_| unreadable(field))?);
    }
    let mut writers = Vec::new();
    for (field, column) in fields.iter().zip(&columns) {
        writers.push((field, writer(field, column).map_err(|_| unreadable(field))?));
    }
    let mut record = object(writers);
    for row in 0..batch.num_rows() {
        output.record(|json| {
            record(row, json);
            Ok(())
        })?;
    }
    Ok(())
}

/// Undoes the layouts that change no value, and turns variants into JSON text.
fn simplify(field: &Field, array: &ArrayRef) -> Result<ArrayRef> {
    if field.extension_type_name() == Some(VARIANT) {
        let whole = unshred_variant(&VariantArray::try_new(array)?)?;
        return Ok(Arc::new(variant_to_json(&whole.into())?));
    }
    let children: Vec<&FieldRef> = match (field.data_type(), array.data_type()) {
        (_, DataType::Dictionary(_, values)) => return cast(array, values),
        (_, DataType::RunEndEncoded(_, values)) => return cast(array, values.data_type()),
        // In UTC a time has one spelling, whatever zone its column is shown in.
        (_, DataType::Timestamp(unit, Some(_))) => {
            return cast(array, &DataType::Timestamp(*unit, Some("+00:00".into())));
        }
        (_, DataType::Date64) => return cast(array, &DataType::Date32),
        (_, DataType::Duration(_)) => return cast(array, &DataType::Int64),
        (DataType::Struct(fields), _) if !fields.is_empty() => fields.iter().collect(),
        (DataType::Map(entries, _), _) => vec![entries],
        (other, _) => match list_item(other) {
            Some(item) => vec![item],
            None => return Ok(array.clone()),
        },
    };
    let data = array.to_data();
    let mut simpler = Vec::new();
    for (field, child) in children.into_iter().zip(data.child_data()) {
        simpler.push(simplify(field, &arrow_array::make_array(child.clone()))?.to_data());
    }
    let mut types = simpler.iter().map(|child| child.data_type().clone());
    let mut retyped =
        |child: &FieldRef| Arc::new(child.as_ref().clone().with_data_type(types.next().unwrap_or(DataType::Null)));
    let data_type = match array.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(retyped).collect()),
        DataType::Map(entries, is_sorted) => DataType::Map(retyped(entries), *is_sorted),
        DataType::List(item) => DataType::List(retyped(item)),
        DataType::LargeList(item) => DataType::LargeList(retyped(item)),
        DataType::ListView(item) => DataType::ListView(retyped(item)),
        DataType::LargeListView(item) => DataType::LargeListView(retyped(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(retyped(item), *size),
        other => other.clone(),
    };
    if data_type == *array.data_type() {
        return Ok(array.clone());
    }
    Ok(arrow_array::make_array(data.into_builder().data_type(data_type).child_data(simpler).build()?))
}

fn writer<'a>(field: &'a FieldRef, array: &'a dyn Array) -> Result<Writer<'a>> {
    let mut write = value_writer(field, array)?;
    let Some(nulls) = array.logical_nulls() else { return Ok(write) };
    Ok(Box::new(move |row, json| if nulls.is_null(row) { json.extend(b"null") } else { write(row, json) }))
}

/// For the rows that are not null.
fn value_writer<'a>(field: &'a FieldRef, array: &'a dyn Array) -> Result<Writer<'a>> {
    let extension = field.extension_type_name();
    let item = || list_item(field.data_type()).expect("a list has an item");
    Ok(match (array.data_type(), field.data_type()) {
        (text, _) if text.is_string() && (is_json(field) || extension == Some(VARIANT)) => {
            let texts = cast(array, &DataType::LargeUtf8)?;
            Box::new(move |row, json| write_embedded(texts.as_string::<i64>().value(row), json))
        }
        (DataType::FixedSizeBinary(16), _) if extension == Some(UUID) => Box::new(|row, json| {
            let digits = hex::encode(array.as_fixed_size_binary().value(row));
            write_text(&[0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-"), json);
        }),
        (DataType::FixedSizeBinary(12), _) if extension == Some(INTERVAL) => Box::new(|row, json| {
            let numbers =
                array.as_fixed_size_binary().value(row).as_chunks().0.iter().map(|&part| u32::from_le_bytes(part));
            json.extend(Value::from_iter(INTERVAL_PARTS.into_iter().zip(numbers)).to_string().bytes());
        }),
        (DataType::Binary, _) => {
            Box::new(|row, json| write_text(&bytes_to_text(array.as_binary::<i32>().value(row)), json))
        }
        (DataType::LargeBinary, _) => {
            Box::new(|row, json| write_text(&bytes_to_text(array.as_binary::<i64>().value(row)), json))
        }
        (DataType::BinaryView, _) => {
            Box::new(|row, json| write_text(&bytes_to_text(array.as_binary_view().value(row)), json))
        }
        (DataType::Float16 | DataType::Float32 | DataType::Float64, _) => float_writer(field, array)?,
        (DataType::Timestamp(..) | DataType::Date32, _) => time_writer(field, array)?,
        (DataType::Struct(_), DataType::Struct(fields)) => struct_writer(fields, array.as_struct())?,
        (DataType::Map(..), DataType::Map(entries, _)) => map_writer(entries, array)?,
        (DataType::List(_), _) => list_writer(item(), array.as_list::<i32>())?,
        (DataType::LargeList(_), _) => list_writer(item(), array.as_list::<i64>())?,
        (DataType::ListView(_), _) => list_writer(item(), array.as_list_view::<i32>())?,
        (DataType::LargeListView(_), _) => list_writer(item(), array.as_list_view::<i64>())?,
        (DataType::FixedSizeList(..), _) => list_writer(item(), array.as_fixed_size_list())?,
        _ => library_writer(field, array)?,
    })
}

fn library_writer<'a>(field: &'a FieldRef, array: &'a dyn Array) -> Result<Writer<'a>> {
    let mut encoder = make_encoder(field, array, &OPTIONS)?;
    Ok(Box::new(move |row, json| encoder.encode(row, json)))
}

fn write_text(text: &str, json: &mut Vec<u8>) {
    serde_json::to_writer(json, text).expect("a vector takes any write");
}

/// A cell of JSON becomes part of its record, so that its escapes hide no words and its chats are seen as chats.
fn write_embedded(cell: &str, json: &mut Vec<u8>) {
    let repaired = repair(cell);
    match Json::parse(repaired.as_deref().unwrap_or(cell)) {
        // In valid JSON a line end is only layout.
        Some(value) => {
            json.extend(value.raw().bytes().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }))
        }
        None => write_text(cell, json),
    }
}

/// The library would write null for the numbers that JSON lacks.
fn float_writer<'a>(field: &'a FieldRef, array: &'a dyn Array) -> Result<Writer<'a>> {
    let numbers = cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone();
    let mut finite = library_writer(field, array)?;
    Ok(Box::new(move |row, json| match numbers.value(row) {
        f64::INFINITY => write_text("Infinity", json),
        f64::NEG_INFINITY => write_text("-Infinity", json),
        number if number.is_nan() => write_text("NaN", json),
        _ => finite(row, json),
    }))
}

/// ISO 8601 has the years 0 to 9999. Any other time is DuckDB's infinity, or its column's units since 1970.
fn time_writer<'a>(field: &'a FieldRef, array: &'a dyn Array) -> Result<Writer<'a>> {
    const DAYS_WITH_FOUR_DIGITS: std::ops::Range<i64> = -719_528..2_932_897;
    let (units_a_day, infinity) = match array.data_type() {
        DataType::Timestamp(TimeUnit::Second, _) => (86_400, i64::MAX),
        DataType::Timestamp(TimeUnit::Millisecond, _) => (86_400_000, i64::MAX),
        DataType::Timestamp(TimeUnit::Microsecond, _) => (86_400_000_000, i64::MAX),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => (86_400_000_000_000, i64::MAX),
        _ => (1, i32::MAX.into()),
    };
    let units = cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone();
    let mut ordinary = library_writer(field, array)?;
    Ok(Box::new(move |row, json| match units.value(row) {
        time if time == infinity => write_text("infinity", json),
        time if time == -infinity => write_text("-infinity", json),
        time if DAYS_WITH_FOUR_DIGITS.contains(&time.div_euclid(units_a_day)) => ordinary(row, json),
        time => write!(json, "\"{time}\"").expect("a vector takes any write"),
    }))
}

fn struct_writer<'a>(fields: &'a Fields, array: &'a StructArray) -> Result<Writer<'a>> {
    let writers = fields.iter().zip(array.columns()).map(|(field, column)| Ok((field, writer(field, column)?)));
    Ok(object(writers.collect::<Result<_>>()?))
}

fn object<'a>(fields: Vec<(&FieldRef, Writer<'a>)>) -> Writer<'a> {
    let key = |field: &FieldRef| format!("{}:", Value::from(field.name().as_str()));
    let mut fields = Vec::from_iter(fields.into_iter().map(|(field, writer)| (key(field), writer)));
    Box::new(move |row, json| {
        write_joined(*b"{}", &mut fields, json, |(key, write), json| {
            json.extend(key.as_bytes());
            write(row, json);
        });
    })
}

fn list_writer<'a>(item: &'a FieldRef, list: &'a impl ListLikeArray) -> Result<Writer<'a>> {
    let mut write = writer(item, list.values())?;
    Ok(Box::new(move |row, json| write_joined(*b"[]", list.element_range(row), json, &mut write)))
}

/// An object if its keys are strings, and otherwise a list of its entries.
fn map_writer<'a>(entries: &'a FieldRef, array: &'a dyn Array) -> Result<Writer<'a>> {
    let map = array.as_map();
    let range = |row: usize| map.value_offsets()[row] as usize..map.value_offsets()[row + 1] as usize;
    match entries.data_type() {
        DataType::Struct(pair) if map.key_type().is_string() => {
            let mut key = library_writer(&pair[0], map.keys())?;
            let mut value = writer(&pair[1], map.values())?;
            Ok(Box::new(move |row, json| {
                write_joined(*b"{}", range(row), json, |entry, json| {
                    key(entry, json);
                    json.push(b':');
                    value(entry, json);
                });
            }))
        }
        _ => {
            let mut write = writer(entries, map.entries())?;
            Ok(Box::new(move |row, json| write_joined(*b"[]", range(row), json, &mut write)))
        }
    }
}

fn write_joined<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    json: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>),
) {
    json.push(open);
    for (number, item) in items.into_iter().enumerate() {
        if number > 0 {
            json.push(b',');
        }
        write(item, json);
    }
    json.push(close);
}

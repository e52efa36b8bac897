//! From JSON back to the Arrow types that it lacks. `input/arrow_rows.rs` writes what is read here.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, FixedSizeBinaryArray, Int64Array, LargeBinaryArray, MapArray};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_json::reader::{ArrayDecoder, DecoderContext, DecoderFactory, Tape, TapeElement};
use arrow_schema::{ArrowError, DataType, Field, FieldRef};

use crate::column_types::{UUID, is_json, text_to_bytes};

type Result<T> = std::result::Result<T, ArrowError>;

#[derive(Debug)]
pub struct Restorer;

impl DecoderFactory for Restorer {
    fn make_default_decoder(
        &self,
        context: &DecoderContext,
        field: &FieldRef,
        is_nullable: bool,
    ) -> Result<Option<Box<dyn ArrayDecoder>>> {
        if is_json(field) {
            return Ok(Some(Box::new(JsonText)));
        }
        let (spelt_as, convert): (DataType, Conversion) = match field.data_type() {
            DataType::FixedSizeBinary(16) if field.extension_type_name() == Some(UUID) => (DataType::Utf8, uuids),
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView => (DataType::Utf8, bytes),
            DataType::Timestamp(..) | DataType::Date32 => (DataType::Utf8, times),
            DataType::Map(entries, _) if !has_string_keys(entries) => (DataType::List(entries.clone()), map),
            _ => return Ok(None),
        };
        let spelt = context.make_builtin_decoder(&Arc::new(Field::new(field.name(), spelt_as, true)), is_nullable)?;
        Ok(Some(Box::new(Converted { spelt, convert, data_type: field.data_type().clone() })))
    }
}

fn has_string_keys(entries: &Field) -> bool {
    matches!(entries.data_type(), DataType::Struct(pair) if pair[0].data_type().is_string())
}

type Conversion = fn(&ArrayRef, &DataType) -> Result<ArrayRef>;

/// Reads values as JSON spells them, and then converts them.
struct Converted {
    spelt: Box<dyn ArrayDecoder>,
    convert: Conversion,
    data_type: DataType,
}

impl ArrayDecoder for Converted {
    fn decode(&mut self, tape: &Tape<'_>, positions: &[u32]) -> Result<ArrayRef> {
        (self.convert)(&self.spelt.decode(tape, positions)?, &self.data_type)
    }
}

fn misfit(data_type: &DataType) -> ArrowError {
    ArrowError::JsonError(format!("a value does not fit the type {data_type}"))
}

fn uuids(texts: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    let uuids =
        texts.as_string::<i32>().iter().map(|text| text.map(|text| hex::decode(text.replace('-', ""))).transpose());
    let uuids = uuids.collect::<std::result::Result<Vec<_>, _>>().map_err(|_| misfit(data_type))?;
    Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(uuids.into_iter(), 16)?))
}

fn bytes(texts: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    cast(&LargeBinaryArray::from_iter(texts.as_string::<i32>().iter().map(|text| text.map(text_to_bytes))), data_type)
}

fn times(texts: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    let (parsed_as, infinity) = match data_type {
        DataType::Timestamp(unit, _) => (DataType::Timestamp(*unit, None), i64::MAX),
        _ => (DataType::Date32, i32::MAX.into()),
    };
    let parsed = cast(&cast(texts, &parsed_as)?, &DataType::Int64)?;
    let units = texts.as_string::<i32>().iter().zip(parsed.as_primitive::<Int64Type>()).map(|pair| match pair {
        (None, _) => Ok(None),
        (Some("infinity"), _) => Ok(Some(infinity)),
        (Some("-infinity"), _) => Ok(Some(-infinity)),
        (Some(text), parsed) => text.parse().ok().or(parsed).map(Some).ok_or_else(|| misfit(data_type)),
    });
    let units = units.collect::<Result<Int64Array>>()?;
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    match data_type {
        DataType::Timestamp(..) => {
            Ok(arrow_array::make_array(units.into_data().into_builder().data_type(data_type.clone()).build()?))
        }
        _ => cast(&cast_with_options(&units, &DataType::Int32, &strictly)?, data_type),
    }
}

fn map(lists: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    let (entries, offsets, pairs, nulls) = lists.as_list::<i32>().clone().into_parts();
    let is_sorted = matches!(data_type, DataType::Map(_, true));
    Ok(Arc::new(MapArray::try_new(entries, offsets, pairs.as_struct().clone(), nulls, is_sorted)?))
}

/// Keeps each value as its JSON.
struct JsonText;

impl ArrayDecoder for JsonText {
    fn decode(&mut self, tape: &Tape<'_>, positions: &[u32]) -> Result<ArrayRef> {
        let mut texts = StringBuilder::new();
        for &position in positions {
            if tape.get(position) == TapeElement::Null {
                texts.append_null();
                continue;
            }
            let mut json = String::new();
            write_value(tape, position, &mut json)?;
            texts.append_value(json);
        }
        Ok(Arc::new(texts.finish()))
    }
}

fn write_value(tape: &Tape, position: u32, json: &mut String) -> Result<()> {
    let (end, brackets, separators) = match tape.get(position) {
        TapeElement::StartObject(end) => (end, ['{', '}'], [':', ',']),
        TapeElement::StartList(end) => (end, ['[', ']'], [',', ',']),
        scalar => {
            match scalar {
                TapeElement::String(text) => json.push_str(&serde_json::Value::from(tape.get_string(text)).to_string()),
                TapeElement::Number(digits) => json.push_str(tape.get_string(digits)),
                TapeElement::True => json.push_str("true"),
                TapeElement::False => json.push_str("false"),
                _ => json.push_str("null"),
            }
            return Ok(());
        }
    };
    json.push(brackets[0]);
    let mut next = position + 1;
    let mut written = 0;
    while next < end {
        if written > 0 {
            json.push(separators[(written - 1) % 2]);
        }
        write_value(tape, next, json)?;
        next = tape.next(next, "a value")?;
        written += 1;
    }
    json.push(brackets[1]);
    Ok(())
}

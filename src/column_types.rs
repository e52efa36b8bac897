//! The types that a Parquet or Arrow file gave its columns, and how JSON spells the values of those that it lacks.
//!
//! Records are JSON from the reader on. Their file's schema travels beside them, so that an export can restore it.

use std::sync::Arc;

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

pub const JSON: &str = "arrow.json";
pub const UUID: &str = "arrow.uuid";
/// The key, in a column's metadata, of its Hugging Face feature, such as a `ClassLabel` with its names.
pub const FEATURE: &str = "dedupd:feature";
/// The key, in a file's metadata, of all its Hugging Face features.
pub const HUGGING_FACE: &str = "huggingface";
const BYTES_PREFIX: &str = "data:application/octet-stream;base64,";

/// Arrow's own encoding of a schema, in base64.
pub fn encode(fields: impl Into<Fields>) -> String {
    parquet::arrow::encode_arrow_schema(&Schema::new(fields))
}

/// No fields if it is not a schema.
pub fn decode(encoded: &str) -> Fields {
    let bytes = BASE64_STANDARD.decode(encoded).unwrap_or_default();
    arrow_ipc::convert::try_schema_from_ipc_buffer(&bytes).map(|schema| schema.fields).unwrap_or_default()
}

/// Older writers leave text unmarked, so bytes that are UTF-8 are text. Any others become a data URL.
pub fn bytes_to_text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) if !text.starts_with(BYTES_PREFIX) => text.into(),
        _ => format!("{BYTES_PREFIX}{}", BASE64_STANDARD.encode(bytes)).into(),
    }
}

pub fn text_to_bytes(text: &str) -> Vec<u8> {
    let encoded = text.strip_prefix(BYTES_PREFIX).and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
    encoded.unwrap_or_else(|| text.into())
}

/// The field as an extension type that takes no parameters.
pub fn with_extension(field: Field, name: &str) -> Field {
    let metadata = field.metadata().clone().with(EXTENSION_TYPE_NAME_KEY, name).with("ARROW:extension:metadata", "");
    field.with_metadata(metadata)
}

pub fn json_field(name: &str) -> Field {
    with_extension(Field::new(name, DataType::Utf8, true), JSON)
}

pub fn is_json(field: &Field) -> bool {
    field.extension_type_name() == Some(JSON)
}

/// The item of any kind of list.
pub fn list_item(data_type: &DataType) -> Option<&FieldRef> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

/// The field with `change` applied to each field inside it, in order, and last to itself.
pub fn map_field(field: &Field, change: &mut impl FnMut(Field) -> Field) -> Field {
    let mut inner = |child: &FieldRef| Arc::new(map_field(child, change));
    let data_type = match field.data_type() {
        DataType::Struct(children) => DataType::Struct(children.iter().map(inner).collect()),
        DataType::List(item) => DataType::List(inner(item)),
        DataType::LargeList(item) => DataType::LargeList(inner(item)),
        DataType::ListView(item) => DataType::ListView(inner(item)),
        DataType::LargeListView(item) => DataType::LargeListView(inner(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(inner(item), *size),
        DataType::Map(entries, is_sorted) => DataType::Map(inner(entries), *is_sorted),
        leaf => leaf.clone(),
    };
    change(field.clone().with_data_type(data_type))
}

/// A field that holds the values of both, if there is one.
pub fn widen(a: &Field, b: &Field) -> Option<Field> {
    match (a.data_type(), b.data_type()) {
        (_, DataType::Null) => return Some(a.clone().with_nullable(true)),
        (DataType::Null, _) => return Some(b.clone().with_nullable(true)),
        _ if is_json(a) || is_json(b) => return Some(json_field(a.name())),
        _ if (a.extension_type_name() == Some(UUID)) != (b.extension_type_name() == Some(UUID)) => return None,
        _ => {}
    }
    let data_type = widen_type(a.data_type(), b.data_type())?;
    // One file's label names say nothing about another's numbers.
    let mut metadata = a.metadata().clone();
    metadata.retain(|key, value| b.metadata().get(key) == Some(value));
    Some(Field::new(a.name(), data_type, a.is_nullable() || b.is_nullable()).with_metadata(metadata))
}

fn widen_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    let is_bytes = |data_type: &DataType| matches!(data_type, Binary | LargeBinary | BinaryView);
    let fits_float =
        |number: &DataType| number.is_floating() || number.is_integer() && number.primitive_width() < Some(8);
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => widen_type(values, other)?,
        _ if a.is_string() && b.is_string() => Utf8,
        _ if is_bytes(a) && is_bytes(b) => Binary,
        _ if a.is_unsigned_integer() && b.is_unsigned_integer() && [a, b].contains(&&UInt64) => UInt64,
        _ if a.is_integer() && b.is_integer() && ![a, b].contains(&&UInt64) => Int64,
        _ if fits_float(a) && fits_float(b) => Float64,
        (Timestamp(unit, zone), Timestamp(other_unit, other_zone)) if zone.is_some() == other_zone.is_some() => {
            Timestamp(*unit.max(other_unit), if zone == other_zone { zone.clone() } else { Some("UTC".into()) })
        }
        (Decimal128(precision, scale), Decimal128(other_precision, other_scale)) => {
            let whole = (*precision as i16 - *scale as i16).max(*other_precision as i16 - *other_scale as i16);
            let scale = *scale.max(other_scale);
            Decimal128(u8::try_from(whole + scale as i16).ok().filter(|&digits| digits <= 38)?, scale)
        }
        (Struct(ours), Struct(theirs)) => {
            let mut fields = Vec::new();
            for field in ours.iter().chain(theirs.iter().filter(|field| ours.find(field.name()).is_none())) {
                fields.push(match ours.find(field.name()).and(theirs.find(field.name())) {
                    Some((_, other)) => widen(field, other)?,
                    None => field.as_ref().clone().with_nullable(true),
                });
            }
            Struct(fields.into())
        }
        (Map(ours, _), Map(theirs, _)) => {
            let entries = widen(ours, theirs)?;
            matches!(entries.data_type(), Struct(pair) if pair.len() == 2).then(|| Map(entries.into(), false))?
        }
        (FixedSizeList(ours, size), FixedSizeList(theirs, same)) if size == same => {
            FixedSizeList(widen(ours, theirs)?.into(), *size)
        }
        _ => List(widen(list_item(a)?, list_item(b)?)?.into()),
    })
}

#[cfg(test)]
mod tests {
    use arrow_schema::DataType::*;
    use arrow_schema::TimeUnit::*;

    use super::*;

    #[test]
    fn any_bytes_come_back_from_their_text() {
        for bytes in [&b"\x89PNG"[..], b"cafe", b"", b"data:application/octet-stream;base64,AAAA"] {
            assert_eq!(text_to_bytes(&bytes_to_text(bytes)), bytes);
        }
    }

    #[test]
    fn two_types_widen_to_one_that_holds_both_or_to_none() {
        for (a, b, both) in [
            (Int8, UInt32, Some(Int64)),
            (Int8, UInt64, None),
            (Int64, Float32, None),
            (Binary, Utf8, None),
            (Decimal128(5, 2), Decimal128(6, 5), Some(Decimal128(8, 5))),
            (Timestamp(Millisecond, None), Timestamp(Microsecond, None), Some(Timestamp(Microsecond, None))),
            (Timestamp(Second, None), Timestamp(Second, Some("UTC".into())), None),
            (
                DataType::new_large_list(Binary, true),
                DataType::new_list(Null, true),
                Some(DataType::new_list(Binary, true)),
            ),
        ] {
            assert_eq!((widen_type(&a, &b), widen_type(&b, &a)), (both.clone(), both));
        }
    }
}

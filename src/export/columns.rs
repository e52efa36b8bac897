//! The columns of an export as Arrow has them. A value that no one type fits is held as JSON text.

use std::io;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use serde_json::Value;

use crate::record::Json;
use crate::snapshot::Column;

pub fn arrow_schema(record: &Column) -> SchemaRef {
    Arc::new(Schema::new(fields(record)))
}

fn fields(column: &Column) -> Fields {
    column.fields().iter().map(|(name, column)| Field::new(name, data_type(column), true)).collect()
}

fn data_type(column: &Column) -> DataType {
    match column {
        Column::Null => DataType::Null,
        Column::Bool => DataType::Boolean,
        Column::Int => DataType::Int64,
        Column::Float => DataType::Float64,
        Column::String | Column::Json => DataType::Utf8,
        Column::List(item) => DataType::new_list(data_type(item), true),
        Column::Struct(_) => DataType::Struct(fields(column)),
    }
}

pub fn has_json(column: &Column) -> bool {
    match column {
        Column::List(item) => has_json(item),
        other => *other == Column::Json || other.fields().iter().any(|(_, column)| has_json(column)),
    }
}

/// The record with each value of a JSON column written as a string.
pub fn conform(record: &[u8], columns: &Column) -> io::Result<String> {
    Ok(conformed(serde_json::from_slice(record)?, columns))
}

fn conformed(value: Json, column: &Column) -> String {
    let joined = |parts: Vec<String>| parts.join(",");
    match (column, value.fields()) {
        _ if value.is_null() || !has_json(column) => value.raw().into(),
        (Column::List(item), _) => {
            format!("[{}]", joined(value.list().into_iter().map(|value| conformed(value, item)).collect()))
        }
        (Column::Struct(columns), Some(fields)) => {
            let field = |(name, column): &(String, Column)| {
                let (_, value) = fields.0.iter().rfind(|(key, _)| key == name)?;
                Some(format!("{}:{}", Value::from(name.as_str()), conformed(*value, column)))
            };
            format!("{{{}}}", joined(columns.iter().filter_map(field).collect()))
        }
        _ => Value::from(value.raw()).to_string(),
    }
}

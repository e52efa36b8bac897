//! The columns of an export as Parquet has them, and what each format does to them.

use std::io;

use arrow_schema::{DataType, Field, Schema};
use serde_json::{Map, Value, json};

use super::ExportFormat;
use crate::column_types::{FEATURE, HUGGING_FACE, is_json, list_item, map_field};
use crate::record::Fields;
use crate::snapshot::Column;

/// With the Hugging Face features that the columns came with.
pub fn arrow_schema(record: &Column) -> Schema {
    let mut features = Map::new();
    let mut fields = Vec::new();
    for (name, column) in record.fields() {
        let field = column.to_arrow(name);
        let mut metadata = field.metadata().clone();
        if let Some(feature) = metadata.remove(FEATURE).and_then(|feature| serde_json::from_str(&feature).ok()) {
            features.insert(name.clone(), feature);
        }
        fields.push(field.with_metadata(metadata));
    }
    let mut schema = Schema::new(fields);
    if !features.is_empty() {
        schema.metadata.insert(HUGGING_FACE, json!({"info": {"features": features}}).to_string());
    }
    schema
}

/// Parquet makes its own dictionaries, so a dictionary column is written as its values.
pub fn without_dictionaries(schema: &Schema) -> Schema {
    let mut plain = |field: Field| match field.data_type().clone() {
        DataType::Dictionary(_, values) => field.with_data_type(*values),
        _ => field,
    };
    Schema::new(Vec::from_iter(schema.fields().iter().map(|field| map_field(field, &mut plain))))
}

pub fn has_rest(record: &Column) -> bool {
    record.fields().iter().any(|(_, column)| *column == Column::Rest)
}

/// The record with the fields that have no column gathered in one.
pub fn gather_rest(line: &[u8], record: &Column) -> io::Result<String> {
    let fields =
        Fields::parse(str::from_utf8(line.trim_ascii()).map_err(io::Error::other)?).map_err(io::Error::other)?;
    let mut placed = Vec::new();
    let mut rest = Vec::new();
    for (name, value) in &fields.0 {
        let column = record.fields().iter().find(|(known, column)| known == name && *column != Column::Rest);
        // A text is not seen when columns are found, and may look like a time.
        let has_place = column
            .is_some_and(|(_, column)| column.fits(*value) || value.is_string() && *column.as_json() == Column::String);
        if has_place { &mut placed } else { &mut rest }.push(format!("{}:{}", Value::from(&**name), value.raw()));
    }
    if let Some((name, _)) = record.fields().iter().find(|(_, column)| *column == Column::Rest && !rest.is_empty()) {
        placed.push(format!("{}:{{{}}}", Value::from(name.as_str()), rest.join(",")));
    }
    Ok(format!("{{{}}}", placed.join(",")))
}

/// What a reader of this export would not get as it went in, and what to do about it.
pub fn cautions(record: &Column, format: ExportFormat) -> Vec<String> {
    let caution = |test: fn(&Column) -> bool, what: &str| {
        let names = Vec::from_iter(record.fields().iter().filter(|(_, column)| test(column)).map(|(name, _)| name));
        let shown =
            Vec::from_iter(names.iter().take(5).map(|name| format!("`{:.40}`", name.escape_debug().to_string())));
        let more = if names.len() > shown.len() { " and others" } else { "" };
        (!names.is_empty()).then(|| what.replace("{}", &format!("{}{more}", shown.join(", "))))
    };
    let cautions = match format {
        ExportFormat::Jsonl => vec![
            caution(has_types_beyond_json, "JSON Lines cannot hold the types of {}."),
            caution(
                |column| *column != Column::Rest && any_inside(&column.as_json().to_arrow(""), &is_json),
                "The values of {} differ in type, so `datasets` will round all floats to ten decimals, and may turn strings into numbers.",
            ),
            caution(has_times, "`datasets` may respell the times in {}."),
            caution(|column| *column == Column::Rest, "The records have too many different fields for `datasets`."),
        ],
        ExportFormat::Parquet => vec![
            caution(
                |column| matches!(column, Column::Typed { arrow: None, .. }),
                "The inputs disagree on the types of {}, so those have the types of their JSON.",
            ),
            caution(
                |column| *column == Column::Rest,
                "The records have too many different fields; the rarer ones are in {}, as JSON.",
            ),
        ],
    };
    let mut cautions = Vec::from_iter(cautions.into_iter().flatten());
    if format == ExportFormat::Jsonl && !cautions.is_empty() {
        cautions.push("For an export that loads unchanged, use --format parquet.".into());
    }
    cautions
}

fn any_inside(field: &Field, test: &dyn Fn(&Field) -> bool) -> bool {
    let mut found = false;
    map_field(field, &mut |inner| {
        found |= test(&inner);
        inner
    });
    found
}

fn has_types_beyond_json(column: &Column) -> bool {
    use DataType::*;
    let is_beyond = |field: &Field| match field.data_type() {
        Null | Boolean | Int64 | Float64 | Utf8 | LargeUtf8 | Utf8View | Struct(_) => {
            field.metadata().get(FEATURE).is_some_and(|feature| feature.contains("\"ClassLabel\""))
        }
        other => list_item(other).is_none(),
    };
    matches!(column, Column::Typed { .. }) && any_inside(&column.to_arrow(""), &is_beyond)
}

fn has_times(column: &Column) -> bool {
    match column.as_json() {
        Column::List(item) => has_times(item),
        other => *other == Column::Time || other.fields().iter().any(|(_, column)| has_times(column)),
    }
}

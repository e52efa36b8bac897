//! Columns that stand only in folder names, as in `lang=en/year=2024/part-0.parquet`.

use std::path::Path;

use arrow_schema::{DataType, Field};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::chunk::Chunk;
use crate::record::Fields;

/// Each column's name and value. Values are strings, since one file cannot tell the type of the others'.
#[derive(Default)]
pub struct Partitions(Vec<(String, Option<String>)>);

impl Partitions {
    /// Those of the folders directly above a file.
    pub fn of(file: &Path) -> Self {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let folders = file.ancestors().skip(1).map_while(|folder| folder.file_name()?.to_str()?.split_once('='));
        let mut columns = Vec::from_iter(folders.take_while(|(name, _)| !name.is_empty()).map(|(name, value)| {
            (decoded(name), (value != "__HIVE_DEFAULT_PARTITION__" && value != "NULL").then(|| decoded(value)))
        }));
        columns.reverse();
        Self(columns)
    }

    /// An export has whole numbers in a column where every folder does.
    pub fn types(&self) -> impl Iterator<Item = Field> {
        self.0.iter().map(|(name, value)| {
            let data_type = match value {
                None => DataType::Null,
                Some(text) if text.parse::<i64>().is_ok_and(|number| number.to_string() == *text) => DataType::Int64,
                Some(_) => DataType::Utf8,
            };
            Field::new(name, data_type, true)
        })
    }

    /// Gives each record the columns that it lacks.
    pub fn add_to(&self, chunk: Chunk) -> Chunk {
        if self.0.is_empty() || chunk.refusal.is_some() {
            return chunk;
        }
        let mut lines = Vec::with_capacity(chunk.lines.len() + chunk.lines.len() / 8);
        for line in chunk.lines.split_inclusive(|&byte| byte == b'\n') {
            let record = line.trim_ascii();
            match str::from_utf8(record).ok().and_then(|record| Fields::parse(record).ok()) {
                Some(fields) if !fields.0.is_empty() => {
                    lines.extend(&record[..record.len() - 1]);
                    for (name, value) in self.0.iter().filter(|(name, _)| fields.find(name).is_none()) {
                        lines.extend(format!(",{}:{}", Value::from(name.as_str()), Value::from(value.clone())).bytes());
                    }
                    lines.extend(b"}\n");
                }
                _ => lines.extend(line),
            }
        }
        Chunk { lines: lines.into(), ..chunk }
    }
}

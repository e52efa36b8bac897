//! The dataset card. Its front matter tells Hugging Face `datasets` the files, and the columns' types in JSON Lines.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::columns::has_rest;
use super::{Export, ExportFormat};
use crate::snapshot::{Column, Manifest};
use crate::store::Split;

pub fn card(manifest: &Manifest, export: &Export) -> String {
    let Manifest { name, counts, policy, builder, benchmark_fence, .. } = manifest;
    let deleted = |split| manifest.deleted.get(&split).copied().unwrap_or(0);
    let splits = Split::ALL.into_iter().filter_map(|split| {
        Some((split, counts.splits.get(&split).filter(|counts| counts.documents > deleted(split))?))
    });
    let files: Vec<_> =
        splits.clone().map(|(split, _)| json!({"split": split, "path": format!("data/{split}-*")})).collect();
    let table: String = splits
        .map(|(split, counts)| format!("| {split} | {} | {} | {} |\n", counts.documents, counts.rows, counts.tokens))
        .collect();
    let checked = match &manifest.evals[..] {
        [] => manifest.notes.join(" "),
        sets => format!(
            "It was checked against {}, at fence {benchmark_fence}.",
            sets.iter().map(|set| set.label()).collect::<Vec<_>>().join(", ")
        ),
    };
    let caveats = [
        manifest.shadow.then(|| " Its policy was on trial, so it is for trial runs alone.".into()),
        Some(manifest.deleted_documents()).filter(|&count| count > 0).map(|count| {
            format!(" {count} of the documents counted below were deleted after the freeze, and are left out.")
        }),
    ];
    let checked = checked + &caveats.into_iter().flatten().collect::<String>();
    // `datasets` keys its cache on the folder's name and the front matter, and would load an earlier export's rows.
    let shards = export.files.iter().filter(|file| file.path.starts_with("data/"));
    let digest = Sha256::digest(String::from_iter(shards.map(|file| format!("{}  {}\n", file.sha256, file.path))));
    let description = format!("Shards with the digest {}", hex::encode(digest));
    let is_jsonl = export.options.format == ExportFormat::Jsonl;
    // Parquet files say their own types.
    let info = match is_jsonl && !has_rest(&export.columns) {
        true => format!("dataset_info: {}\n", yaml(&json!({"features": features(&export.columns)}))),
        false => String::new(),
    };
    let cautions = String::from_iter(export.cautions().iter().map(|caution| format!("\n{caution}\n")));
    format!(
        "---\nconfigs: {configs}\n{info}---\n\n# {name}\n\n\
         A snapshot made by {builder} under policy `{policy}`. No cluster of duplicates is in two splits.\n{checked}\n\n\
         | Split | Documents | Rows | Tokens |\n|---|--:|--:|--:|\n{table}\n\
         Of {candidates} candidates, {duplicate} were dropped as duplicates, {quarantined} quarantined and {withheld} withheld.\n\
         `manifest.json` has the settings, the metrics and each file's SHA-256.\n\n\
         ```python\n# pip install {packages}\nfrom datasets import load_dataset\n\n\
         data = load_dataset(\"path/to/this/folder\")\n```\n{cautions}",
        configs = yaml(&json!([{"config_name": "default", "description": description, "data_files": files}])),
        packages = if is_jsonl { "datasets zstandard" } else { "datasets" },
        candidates = counts.candidates,
        duplicate = counts.duplicate,
        quarantined = counts.quarantined,
        withheld = counts.withheld.values().sum::<u64>(),
    )
}

/// JSON is YAML once every character that YAML treats otherwise is escaped, which keeps any field name text.
fn yaml(value: &Value) -> String {
    let escaped = |c: char| if (' '..='~').contains(&c) { c.into() } else { format!("\\U{:08x}", u32::from(c)) };
    value.to_string().chars().map(escaped).collect()
}

fn features(column: &Column) -> Value {
    let named = |(name, column): &(String, Column)| {
        let (kind, described) = feature(column);
        json!({"name": name, kind: described})
    };
    column.fields().iter().map(named).collect()
}

fn feature(column: &Column) -> (&'static str, Value) {
    let plain = |name: &str| ("dtype", name.into());
    match column {
        Column::Null => plain("null"),
        Column::Bool => plain("bool"),
        Column::Int | Column::Long => plain("int64"),
        Column::Float => plain("float64"),
        Column::String | Column::Time => plain("string"),
        Column::Json | Column::Rest => plain("json"),
        Column::Typed { json, .. } => feature(json),
        Column::Struct(fields) if fields.is_empty() => plain("json"),
        Column::Struct(_) => ("struct", features(column)),
        Column::List(item) => match feature(item) {
            ("list", inner) => ("list", json!({"list": inner})),
            (_, inner) => ("list", inner),
        },
    }
}

//! The files in `schema/` that are made from the code. `UPDATE_SCHEMA=1 tools/test generated` rewrites them.

use std::path::Path;

use crate::support::*;

/// One type of the API as a JSON Schema, with the types that it refers to.
fn schema(api: &Value, name: &str) -> Value {
    let (all, mut used, mut next) = (&api["components"]["schemas"], serde_json::Map::new(), vec![name.to_owned()]);
    while let Some(name) = next.pop() {
        let text = all[&name].to_string().replace("#/components/schemas/", "#/$defs/");
        if used.insert(name, serde_json::from_str(&text).unwrap()).is_none() {
            next.extend(text.split("#/$defs/").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned()));
        }
    }
    json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "$ref": format!("#/$defs/{name}"), "$defs": used})
}

#[test]
fn the_schemas_are_those_of_the_code() {
    let site = Site::new();
    let api = site.serve().ask("GET /openapi.json", "").json();
    for name in api.to_string().split("#/components/schemas/").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(api["components"]["schemas"][name].is_object(), "{name} is not described");
    }
    let schemas = ["Policy", "Verdict", "Manifest", "Member"]
        .map(|name| (format!("{}.schema.json", name.to_lowercase()), schema(&api, name)));
    for (name, value) in schemas.into_iter().chain([("openapi.json".into(), api.clone())]) {
        let (path, text) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("schema").join(&name), format!("{value:#}\n"));
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        assert!(std::fs::read_to_string(path).is_ok_and(|stored| stored == text), "schema/{name} is out of date");
    }
}

#[test]
fn every_column_family_is_described() {
    let (site, page) = (Site::with(&pages(0..1)), include_str!("../../schema/store.md"));
    for family in rocksdb::DB::list_cf(&rocksdb::Options::default(), site.path("store/db")).unwrap() {
        assert!(page.contains(&format!("| `{family}` |")), "{family}");
    }
}

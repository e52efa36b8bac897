//! A store of every released format opens whole. `tests/stores/make` writes them.

use std::path::Path;

use crate::support::*;

const FIRST_FORMAT: u32 = 3;

/// Later releases may say more, but must still say this.
fn includes(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => {
            expected.iter().all(|(key, value)| found.get(key).is_some_and(|found| includes(found, value)))
        }
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len() && found.iter().zip(expected).all(|(found, value)| includes(found, value))
        }
        (Value::Number(found), Value::Number(expected)) => found.as_f64() == expected.as_f64(),
        _ => found == expected,
    }
}

fn opened(format: u32) -> Site {
    let (site, root) = (Site::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let copy = format!("cp -r {0}/tests/stores/format-{format}/* {0}/docs/examples/*.jsonl .", root.display());
    finish(&mut site.script("", &copy), b"").exits(0);
    site
}

#[test]
fn a_store_of_each_format_is_read_back_whole_and_goes_on_working() {
    let latest: u32 = Site::with(&pages(0..1)).read("store/FORMAT").trim().parse().unwrap();
    for site in (FIRST_FORMAT..=latest).map(opened) {
        for answer in parse_lines(&site.read("answers.jsonl")) {
            let said = site.run(&format!("{} --json", string(&answer["command"]))).out;
            let said = serde_json::Deserializer::from_str(&said).into_iter::<Value>().map(Result::unwrap).collect();
            assert!(includes(&said, &answer["says"]), "{answer}\n{said}");
        }
        site.is_sound();
        site.run("snapshot verify second").exits(0);
        site.json("snapshot export second --out export");
        assert_eq!(site.exported("export", ""), parse_lines(&site.read("records.jsonl")));

        // Its keys, buckets, fingerprints, ledger and shadow all still work.
        assert_eq!(site.json("ingest pages.jsonl")["unchanged"], 13);
        let edited =
            parse_lines(&site.read("pages.jsonl")).into_iter().map(|page| doc("new", string(&page["text"]) + " x"));
        assert_eq!(count(&site.check(&edited.collect::<Vec<_>>()), "duplicate", "near"), 13);
        assert_eq!(count(&site.run("check quiz.jsonl --json").exits(1).lines(), "contamination", "contaminated"), 3);
        assert_eq!(site.freeze("third --limit maxUnknownProvenanceRate=0.5"), site.members("second"));
        site.json("policy promote strict");
        site.is_sound();
    }
}

//! Files as other tools write them. `docs/development.md` says what the folder holds.

use std::collections::HashMap;

use crate::support::*;

const CAFE: &str = "Le café du port ouvre à neuf heures, et ferme à minuit.";

fn site() -> Site {
    let site = Site::new();
    let data = std::path::PathBuf::from(std::env::var("DEDUPD_TEST_DATA").unwrap());
    std::os::unix::fs::symlink(data.join("field"), site.path("field")).unwrap();
    site
}

/// Every record of a file that `run` keeps, in order of text.
fn exported(file: &str) -> Vec<Value> {
    let site = site();
    site.json(&format!("run field/{file} --out out"));
    let mut records = site.exported("out", "");
    records.sort_by_key(|record| string(&record["text"]));
    records
}

fn texts(file: &str) -> Vec<String> {
    exported(file).iter().map(|record| string(&record["text"])).collect()
}

#[test]
#[ignore = "reads DEDUPD_TEST_DATA"]
fn tables_give_their_rows() {
    assert_eq!(
        texts("unquoted.tsv"),
        ["\"Never again, he said", "\"Quoted\" opening words", "A second row", "It was 5 ft 2\" tall", "last"]
    );
    assert_eq!(texts("spark.csv"), ["He said \"stop\" and left", "She said \"no, never\" twice", "plain"]);
}

#[test]
#[ignore = "reads DEDUPD_TEST_DATA"]
fn json_columns_are_read_as_json() {
    let site = site();
    site.json("eval add bench field/bench_hf.parquet");
    let verdicts = site.run("check field/leaks.jsonl --json").lines();
    assert_eq!(column(&verdicts, "contamination"), ["contaminated"; 3].join(" "));
    let [from_parquet, from_lines] = ["chat_hf.parquet", "chat.jsonl"].map(|file| {
        let mut chats = exported(file);
        chats.sort_by_key(|chat| string(&chat["id"]));
        chats.iter().map(|chat| chat["messages"][1].clone()).collect::<Vec<_>>()
    });
    assert!(from_parquet == from_lines && from_lines[0]["role"] == "user");
}

#[test]
#[ignore = "reads DEDUPD_TEST_DATA"]
fn parquet_and_arrow_give_their_values() {
    site().run("ingest field/crc.parquet").exits(2).says("damaged").says("checksum");
    assert_eq!(exported("duck_inf.parquet")[0]["v"], "infinity");
    assert_eq!(exported("duck_uuid.parquet")[0]["v"], "550e8400-e29b-41d4-a716-446655440000");
    assert_eq!(exported("duck_variant.parquet")[0]["v"], json!({"a": "hello world"}));
    assert_eq!(
        column(&exported("spark_int96.parquet"), "timestamp"),
        "2024-03-01T12:00:00 9999-12-31T00:00:00 1600-01-01T00:00:00"
    );
    let partitioned = exported("hive");
    assert_eq!([column(&partitioned, "source"), column(&partitioned, "lang")], ["wiki forum", "en de"]);
    let summary = site().json("ingest field/hf_saved");
    assert_eq!([&summary["new"], &summary["skippedFiles"]], [2, 2]);
}

#[test]
#[ignore = "reads DEDUPD_TEST_DATA"]
fn archives_give_their_pages() {
    for (file, pages) in [("ctl_uri.warc", 3), ("dict.warc.zst", 3), ("pdf_as_html.warc", 0), ("wget.warc.gz", 6)] {
        assert_eq!(site().json(&format!("ingest field/{file}"))["read"], pages, "{file}");
    }
    assert_eq!(texts("warcio11.warc.gz"), [CAFE]);
    assert_eq!(texts("wget.warc.gz"), [CAFE, "Привет, мир, это страница"]);
    for file in ["trunc_gzip.warc", "trunc_utf8.warc"] {
        let page = &exported(file)[0];
        let text = string(&page["text"]);
        assert!(page["truncated"] == "length" && text.len() > 4000 && !text.contains('\u{fffd}'), "{file}");
    }
}

#[test]
#[ignore = "reads DEDUPD_TEST_DATA"]
fn pythons_json_and_padded_gzip_give_their_lines() {
    assert_eq!(
        Value::from(exported("python.jsonl")),
        json!([{"text": "a b c", "score": null}, {"text": "d e f \u{fffd}"}, {"text": "fine"}, {"text": "g h i", "title": "cut \u{fffd}"}])
    );
    assert_eq!(site().json("ingest field/padded.jsonl.gz")["new"], 1);
}

/// The score of scrapinghub/article-extraction-benchmark, from runs of four words.
#[test]
#[ignore = "reads DEDUPD_TEST_DATA"]
fn news_pages_give_their_articles() {
    fn runs(text: &Value) -> HashMap<String, usize> {
        let text = string(text);
        let words =
            Vec::from_iter(text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()));
        let mut runs = HashMap::new();
        for run in words.windows(4) {
            *runs.entry(run.join(" ")).or_default() += 1;
        }
        runs
    }
    let site = site();
    finish(&mut site.script("", "tar xf field/../pages/articles.tar"), b"").exits(0);
    site.json("run html --out out");
    let truth: Value = serde_json::from_str(&site.read("ground-truth.json")).unwrap();
    let pages = site.exported("out", "");
    let mut precision = 0.0;
    let mut recall = 0.0;
    for page in &pages {
        let name = string(&page["id"]).replace("html/", "").replace(".html.gz", "");
        let [ours, theirs] = [&page["text"], &truth[name]["articleBody"]].map(runs);
        let shared: usize = ours.iter().map(|(run, &count)| count.min(theirs.get(run).copied().unwrap_or(0))).sum();
        precision += shared as f64 / ours.values().sum::<usize>() as f64 / pages.len() as f64;
        recall += shared as f64 / theirs.values().sum::<usize>() as f64 / pages.len() as f64;
    }
    let f1 = 2.0 * precision * recall / (precision + recall);
    println!("precision {precision:.3}, recall {recall:.3}, F1 {f1:.3}");
    assert!(pages.len() == 181 && f1 >= 0.96, "{} pages, F1 {f1}", pages.len());
}

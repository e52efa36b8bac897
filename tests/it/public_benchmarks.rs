//! Public benchmarks in the shapes in which people have them. `docs/development.md` says what the folder holds.

use crate::support::*;

fn path(name: &str) -> String {
    format!("{}/{name}", std::env::var("DEDUPD_TEST_DATA").unwrap())
}

/// Of JSON Lines or a JSON array, compressed.
fn rows(name: &str) -> Vec<Value> {
    let bytes = zstd::decode_all(std::fs::File::open(path(name)).unwrap()).unwrap();
    serde_json::from_slice(&bytes).unwrap_or_else(|_| parse_lines(str::from_utf8(&bytes).unwrap()))
}

fn with_set(name: &str) -> Site {
    let site = Site::new();
    site.json(&format!("eval add set {}", path(name)));
    site
}

fn flags(site: &Site, records: impl IntoIterator<Item = Value>) -> usize {
    count(&site.check(&Vec::from_iter(records)), "contamination", "contaminated")
}

#[test]
#[ignore = "reads DEDUPD_TEST_DATA"]
fn every_published_benchmark_is_protected_without_flags() {
    for file in std::fs::read_dir(path("benchmarks")).unwrap() {
        let file = file.unwrap().path().display().to_string();
        let site = Site::new();
        let added = site.json(&format!("eval add set {file}"));
        assert!(added["members"].as_u64() >= Some(30) && added["unfindable"] == json!([]), "{file}: {added}");
        let own_records = site.run(&format!("check {file} --json")).lines();
        assert_eq!(added["members"], count(&own_records, "contamination", "contaminated"), "{file}");
    }
}

#[test]
#[ignore = "reads DEDUPD_TEST_DATA"]
fn bare_questions_and_other_spellings_are_found() {
    let page = |text: String| doc("page", planted(&text));
    let bare = rows("benchmarks/boolq_wrapped.json.zst").into_iter().map(|row| {
        let wrapped = string(&row["instruction"]);
        page(wrapped.split_once("question: ").unwrap().1.lines().next().unwrap().into())
    });
    assert_eq!(flags(&with_set("benchmarks/boolq_wrapped.json.zst"), bare), 3270);

    let spellings = [(r"\frac", r"\dfrac"), (r"\pi", "π"), (r"\sqrt", "√"), ("^2", "²"), (r"^\circ", "°"), ("$", "")];
    let respelled = rows("benchmarks/math500.json.zst")
        .into_iter()
        .map(|row| page(spellings.iter().fold(string(&row["problem"]), |text, (from, to)| text.replace(from, to))));
    assert!(flags(&with_set("benchmarks/math500.json.zst"), respelled) >= 495);

    let renamed = rows("evals/humaneval.jsonl.zst")
        .into_iter()
        .map(|row| page(string(&row["prompt"]).replace(&string(&row["entry_point"]), "f")));
    assert_eq!(flags(&with_set("evals/humaneval.jsonl.zst"), renamed), 164);
}

#[test]
#[ignore = "reads DEDUPD_TEST_DATA"]
fn stock_sentences_flag_few_other_problems() {
    assert!(flags(&with_set("benchmarks/aime24.jsonl.zst"), rows("examples/aime_earlier.json.zst")) <= 5);
    let mut first_half = rows("benchmarks/lsat_lr.jsonl.zst");
    let second_half = first_half.split_off(255);
    let site = Site::new();
    site.add_eval("lsat", &first_half);
    assert!(flags(&site, second_half) <= 5);
}

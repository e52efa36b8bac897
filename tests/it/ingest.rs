//! Ingest's promises: nothing lost, nothing twice, and every refusal explained.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn a_bad_line_is_reported_and_the_others_are_kept() {
    let site = Site::new();
    site.write(
        "in.jsonl",
        b"{\"text\": \"one\"}\n{\"text\": \n\n[1]\n{\"url\": \"x\"}\n{\"text\": \"caf\xe9\"}\n{\"text\": \"two\"}",
    );
    let ran = site.run("ingest in.jsonl --json --rejects refused.jsonl").exits(1);
    let ran = ran.says("in.jsonl:2: it is not valid JSON").says("in.jsonl:4: it is not a JSON object");
    let summary = ran.says("in.jsonl:5: it has no content; its fields are: url").says("--encoding").json();
    assert_eq!([&summary["read"], &summary["new"], &summary["rejected"]], [6, 2, 4]);
    let refused = parse_lines(&site.read("refused.jsonl"));
    assert_eq!((column(&refused, "row").as_str(), &refused[1]["record"]), ("2 4 5 6", &json!("[1]")));
    assert_eq!(site.json("explain in.jsonl:7")[0]["tokens"], 1);
    site.run("ingest in.jsonl --rejects ./in.jsonl").exits(2).says("one of the inputs");
}

#[test]
fn shards_that_each_number_their_ids_from_zero_lose_nothing() {
    let site = Site::new();
    for shard in 0..3 {
        let records: Vec<_> = (0..5).map(|id| json!({"id": id, "text": words(10 * shard + id, 30)})).collect();
        site.write(&format!("shards/part-{shard}"), jsonl(&records));
    }
    assert_eq!(site.json("ingest shards")["new"], 15);
    assert_eq!(site.json("ingest shards")["unchanged"], 15);
    assert_eq!(site.json("explain 0").as_array().unwrap().len(), 3);
    assert_eq!(site.json("snapshot freeze s")["counts"]["kept"], 15);
}

#[test]
fn a_page_crawled_again_adds_only_its_metadata() {
    let crawls = |days: u32| {
        (0..days).map(|day| json!({"id": "page", "text": words(1, 20_000), "day": day})).collect::<Vec<_>>()
    };
    let size = |site: Site| site.files("store").values().map(Vec::len).sum::<usize>();
    assert!(size(Site::with(&crawls(30))) < size(Site::with(&crawls(1))) + 50_000);
}

#[test]
fn flags_name_fields_and_describe_a_whole_input() {
    let site = Site::new();
    let record = jsonl(&[
        json!({"page": {"title": "A", "parts": ["b", "c"], "url": "u", "seen": "01/02/2024"}, "source": "own"}),
    ]);
    let fields = "ingest - --text-field page.title --text-field page.parts --id-field page.url --time-field page.seen";
    site.pipe(fields, &record).exits(1).says("01/02/2024 could be day first or month first");
    site.pipe(&format!("{fields} --date-order dmy --source crawl --license MIT"), &record).exits(0);
    let explained = &site.json("explain u")[0];
    assert_eq!(
        ["source", "license", "timestamp", "tokens"].map(|field| string(&explained[field])),
        ["crawl", "MIT", "2024-02-01T00:00:00Z", "3"]
    );
    site.pipe("ingest - --timestamp soon", &record).exits(2).says("is not a time");
}

#[test]
fn commands_that_read_create_no_store_and_a_new_store_is_private() {
    let site = Site::new();
    for line in [
        "status",
        "check --text a",
        "explain a",
        "eval list",
        "snapshot list",
        "snapshot freeze s",
        "ingest missing.jsonl",
    ] {
        site.run(line).exits(2);
        assert!(!site.path("store").exists(), "{line}");
    }
    site.ingest(&pages(0..1));
    assert_eq!(site.path("store").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    site.write("mine/notes.txt", "mine");
    site.run("ingest - --data mine").exits(2).says("holds other files");
}

#[test]
fn a_newer_format_is_refused() {
    let site = Site::with(&pages(0..1));
    site.write("store/FORMAT", "99\n");
    site.run("status").exits(2).says("the store has format 99");
    site.run("ingest -").exits(2).says("upgrade dedupd");
}

#[test]
fn run_does_the_whole_job_without_leaving_a_store() {
    let site = Site::new();
    site.write("quiz.jsonl", jsonl(&benchmark(0..3)));
    site.write(
        "in.jsonl",
        jsonl(&[pages(0..40), vec![doc("copy", words(1, 60)), doc("leak", planted(&question(1)))]].concat()),
    );
    let counts = &site.json("run in.jsonl --eval quiz.jsonl --split 50/25/25 --out clean")["manifest"]["counts"];
    assert_eq!([&counts["kept"], &counts["duplicate"], &counts["quarantined"]], [40, 1, 1]);
    assert_eq!(["train", "validation", "test"].map(|split| site.exported("clean", split).len()), [20, 10, 10]);
    assert!(!site.path("store").exists());
    site.json("run in.jsonl --data kept --out again");
    assert_eq!(site.json("status --data kept")["documents"], 42);
}

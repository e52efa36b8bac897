//! Slips that would otherwise give a wrong result in silence.

use crate::support::*;

#[test]
fn a_second_benchmark_after_one_flag_is_not_taken_for_training_data() {
    let site = Site::new();
    for (name, records) in [("in.jsonl", pages(0..5)), ("a.jsonl", benchmark(0..3)), ("b.jsonl", benchmark(3..6))] {
        site.write(name, jsonl(&records));
    }
    site.run("run in.jsonl --out clean --eval a.jsonl b.jsonl").exits(2).says("put the inputs first");
    site.run("run --eval a.jsonl in.jsonl --out clean").exits(0);
    // Neither the benchmarks nor the earlier export are read as inputs.
    assert_eq!(site.json("run . --eval a.jsonl --eval b.jsonl --out again")["ingest"]["read"], 5);
}

#[test]
fn a_freeze_that_cannot_be_what_was_meant_says_so() {
    let site = Site::with(&pages(0..5));
    site.run("snapshot freeze s --split 80/10/20").exits(2).says("adds up to 110");
    site.run("snapshot freeze s --cutoffs 2024-01-01,2025-01-01").exits(1).says("--time-field");
    site.freeze("s --split 8/1/1");
    site.run("snapshot freeze t --split 98/1/1").exits(2).says("splits by --split 80/10/10");
    site.write("quiz.jsonl", "mine");
    site.run("report s --out quiz.jsonl").exits(2).says("exists");
    assert_eq!(site.read("quiz.jsonl"), "mine");
}

#[test]
fn a_misspelt_parameter_stores_nothing() {
    let site = Site::with(&pages(0..1));
    let reply = site.serve().ask("POST /v1/documents?sorce=blog", doc("new", "text"));
    assert!(reply.status == 400 && reply.body.contains("sorce"), "{reply:?}");
    assert_eq!(site.json("status")["documents"], 1);
}

#[test]
fn a_new_set_says_whose_scores_stand_and_that_a_snapshot_is_stale() {
    let site = Site::with(&pages(0..5));
    for (name, arrivals) in [("before", &[][..]), ("after", &benchmark(0..1))] {
        site.ingest(arrivals);
        site.freeze(&format!("{name} --activate"));
        site.json(&format!("model add {name} --permit {}", site.permit(name)));
    }
    site.pipe("eval add quiz -", jsonl(&benchmark(0..3))).exits(0).says("1 stored documents hold 1 of its members");
    let impact = site.run("eval impact quiz --json").exits(1).json();
    assert_eq!((&impact["models"], &impact["cleanModels"]), (&json!(["after"]), &json!(["before"])));
    assert_eq!(column(site.json("model list").as_array().unwrap(), "frozenEvals"), r#"["quiz"] []"#);
    site.run("snapshot show after").exits(0).says("is stale");
}

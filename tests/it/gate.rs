//! The fence, permits, models, and what follows a leak.

use crate::support::*;

/// A store whose active snapshot `night` keeps three of the ten members of a benchmark that nobody knows yet.
fn trained_on_a_leak() -> (Site, String) {
    let leak = |number, time: Value| {
        plus(doc(format!("leak-{number}"), planted(&question(number))), json!({"timestamp": time}))
    };
    let site = Site::with(
        &[pages(0..20), vec![leak(1, json!("2020-01-01")), leak(4, json!("2025-01-01")), leak(7, Value::Null)]]
            .concat(),
    );
    site.freeze("night --activate");
    let permit = site.permit("base");
    site.json(&format!("model add base --permit {permit}"));
    (site, permit)
}

#[test]
fn a_new_set_stops_training_until_a_snapshot_passes_at_its_fence() {
    let (site, permit) = trained_on_a_leak();
    site.json(&format!("permit check {permit}"));
    site.add_eval("quiz", &benchmark(0..10));
    let check = format!("permit check {permit}");
    for line in [
        &check,
        "permit request --run r --kind train",
        "snapshot activate night",
        "snapshot export night --out out",
        "snapshot recertify night",
    ] {
        site.run(line).exits(1).says("stale");
    }
    assert!(!site.path("out").exists() && site.json("status")["activeSnapshotStale"].is_string());

    assert_eq!(count(site.freeze("clean --activate").values(), "state", "quarantined"), 3);
    let granted = site.json("permit request --run base --kind checkpoint");
    assert_eq!((&granted["snapshot"], &granted["fence"]), (&json!("clean"), &json!(1)));
    site.run(&check).exits(1);
    site.run("permit request --run base --kind promote").exits(1).says("'night' is stale");
    site.run("snapshot rollback").exits(1).says("'night' is stale");

    let log = site.run("log --json").lines();
    assert!(log.is_sorted_by(|a, b| a["commit"].as_u64() < b["commit"].as_u64()));
    assert_eq!(column(&log[4..8], "action"), "permit check eval add permit check permit request");
    assert_eq!(column(&log[4..8], "granted"), "true true false false");
    site.run("log").says("uid:").says("denied: snapshot 'night' is stale");
}

#[test]
fn impact_names_the_members_snapshots_and_models() {
    let (site, _) = trained_on_a_leak();
    site.add_eval("quiz --freeze-time 2024-01-01", &benchmark(0..10));
    site.freeze("clean --activate");
    site.json(&format!("model add tuned --permit {} --parent base", site.permit("tune")));
    site.json(&format!("model add fresh --permit {}", site.permit("fresh")));
    site.json(&format!("model add resumed --permit {}", site.permit("base")));

    let impact = site.run("eval impact quiz --json").exits(1).says("does not repair the old score").json();
    assert_eq!(
        (&impact["models"], &impact["snapshots"]),
        (&json!(["base", "resumed", "tuned"]), &json!([{"name": "night", "documents": 3}]))
    );
    assert_eq!(column(impact["leaks"].as_array().unwrap(), "timing"), "before-freeze after-freeze unknown");
    assert_eq!(impact["clusters"].as_array().unwrap().len(), 3);
    assert_eq!(site.run("eval impact quiz --list leaked").out, "q1\nq4\nq7\n");
    assert_eq!(site.run("eval impact quiz --list clean").out, "q0\nq2\nq3\nq5\nq6\nq8\nq9\n");
    assert_eq!(site.json("model show tuned")["frozenEvals"], json!(["quiz"]));
    assert_eq!(site.json("model show fresh")["frozenEvals"], json!([]));
}

#[test]
fn neither_approving_retiring_nor_pruning_thaws_a_model() {
    let (site, _) = trained_on_a_leak();
    site.add_eval("quiz", &benchmark(0..10));
    site.run("eval approve quiz 3 --reason mistake").exits(2).says("no overlap");
    site.json("eval approve quiz leak-1 leak-4 --reason quotation");
    assert_eq!(count(site.freeze("second").values(), "state", "quarantined"), 1);
    let manifest = site.json("snapshot show second");
    assert_eq!(column(manifest["approvals"].as_array().unwrap(), "reason"), "quotation quotation");
    assert_eq!(
        manifest["metrics"]["benchmarkOverlap"],
        json!({"exactFound": 0, "nearFound": 3, "exactRemaining": 0, "nearRemaining": 2, "unapprovedRemaining": 0})
    );
    site.run("snapshot verify second").exits(0);

    site.json("eval approve quiz leak-7 --reason quotation");
    site.json("eval retire quiz");
    site.run("snapshot activate second").exits(1).says("the fence is now 2");
    site.freeze("third --activate");
    assert_eq!(site.json("snapshot prune --keep 0"), json!(["second"]));
    assert_eq!(site.json("model show base")["frozenEvals"], json!(["quiz"]));
}

#[test]
fn a_clean_snapshot_is_recertified_and_can_be_rolled_back_to() {
    let (site, permit) = trained_on_a_leak();
    site.freeze("newer --activate");
    assert_eq!(
        site.json("permit request --run base --kind checkpoint")["snapshot"],
        "night",
        "a run stays with its snapshot"
    );
    site.add_eval("other", &benchmark(50..60));
    site.run("eval impact other").exits(0).says("recertify");
    let (before, after) = (site.json("snapshot show night"), site.json("snapshot recertify night"));
    assert_eq!((&after["benchmarkFence"], &after["membersDigest"]), (&json!(1), &before["membersDigest"]));

    assert_eq!(site.json("snapshot rollback")["activeSnapshot"], "night");
    site.run(&format!("permit check {permit}")).exits(1).says("request a new one");
    assert_eq!(site.json("permit request --run base --kind promote")["fence"], 1);
    site.run("snapshot rollback").exits(1).says("nothing to roll back to");
    assert_eq!(site.json("status")["activeSnapshot"], "night");
}

#[test]
fn a_later_document_that_ties_a_kept_one_to_a_member_makes_its_snapshot_stale() {
    let site = Site::with(&[doc("kept", link(1, 16))]);
    site.add_eval("quiz", &[json!({"question": link(1, 0)})]);
    site.freeze("s --activate");
    let permit = site.permit("r");
    site.json(&format!("model add m --permit {permit}"));
    site.ingest(&(0..15).map(|number| doc(number, link(1, number))).collect::<Vec<_>>());
    site.json(&format!("permit check {permit}"));

    site.ingest(&[doc("bridge", link(1, 15))]);
    site.run(&format!("permit check {permit}")).exits(1).says("was found to overlap 'quiz'");
    site.run("snapshot recertify s").exits(1);
    assert_eq!(site.json("model show m")["frozenEvals"], json!(["quiz"]));
}

#[test]
fn a_policy_sets_the_lowest_fence_that_a_snapshot_may_pin() {
    let site = Site::new();
    site.write(
        "policy.json",
        include_str!("../../schema/policies/dedup.v5.json").replace("\"benchmarkFence\": 0", "\"benchmarkFence\": 1"),
    );
    site.pipe("ingest - --policy policy.json", jsonl(&pages(0..2))).exits(0);
    site.run("snapshot freeze s --activate").exits(1).says("benchmarkFence");
    site.run("permit request --run r --kind train").exits(1).says("no snapshot is active");
    site.add_eval("quiz", &benchmark(0..1));
    site.freeze("s");
}

#[test]
fn a_promotion_lapses_when_any_snapshot_behind_it_turns_out_to_leak() {
    let site = Site::with(&[
        plus(doc("a", words(1, 60)), json!({"source": "x"})),
        plus(doc("b", words(2, 60)), json!({"source": "y"})),
    ]);
    site.add_eval("quiz", &benchmark(0..1));
    for source in ["x", "y"] {
        site.freeze(&format!("{source} --sources {source} --activate"));
        site.json(&format!("model add on-{source} --permit {}", site.permit("r")));
    }
    let promote = |run| string(&site.json(&format!("permit request --run {run} --kind promote"))["permit"]);
    let permit = promote("r");
    site.ingest(&[json!({"text": words(1, 60), "derivedFrom": "eval:quiz/q0"})]);
    site.run(&format!("permit check {permit}")).exits(1).says("'x' is stale");
    site.run(&format!("model add m --permit {} --parent on-x", promote("fresh"))).exits(1).says("'x' is stale");
}

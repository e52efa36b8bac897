//! A fault ends blocked, refused or correctly resumed, and never as "no match".

use crate::support::*;

/// More documents than one commit of a scan takes, with a leak at each end.
fn with_leaks() -> Site {
    let leak = |number| vec![doc(format!("leak-{number}"), planted(&question(number)))];
    Site::with(
        &[leak(0), pages(0..(4096 * std::thread::available_parallelism().unwrap().get() as u64)), leak(1)].concat(),
    )
}

#[test]
fn an_unfinished_scan_blocks_freezes_calls_nothing_clean_and_resumes_after_a_kill() {
    let site = with_leaks();
    site.freeze("old --activate");
    site.json(&format!("model add m --permit {}", site.permit("r")));
    let daemon = site.serve_with_faults("mid-scan=1*off->pause");
    site.add_eval("quiz --no-wait", &benchmark(0..3));
    eventually(|| site.json("status")["scan"]["scanned"] != 0);

    site.run("snapshot freeze s --scan-timeout 0").exits(1).says("BLOCKED").says("timed out");
    site.run("snapshot recertify old").exits(1).says("unfinished");
    assert_eq!(site.json("explain leak-1")[0]["contamination"], "unknown");
    assert_eq!(
        column(&site.check(&[doc("copy", words(5, 60)), doc("alone", "new")]), "contamination"),
        "unknown clean"
    );
    assert_eq!(site.run("eval impact quiz --json").json()["cleanMembers"], json!([]));
    drop(daemon);

    assert!(site.json("status")["scan"]["scanned"].as_u64().unwrap() > 0);
    assert_eq!(count(site.freeze("s").values(), "state", "quarantined"), 2);
}

#[test]
fn a_failed_scan_blocks_a_freeze() {
    let site = Site::with(&pages(0..5));
    let _daemon = site.serve_with_faults("mid-scan=return");
    site.pipe("eval add quiz -", jsonl(&benchmark(0..1))).exits(2).says("scan failed");
    site.run("snapshot freeze s").exits(1).says("BLOCKED").says("failed");
    site.run("eval impact quiz").exits(3);
}

#[test]
fn a_fence_that_moves_in_mid_build_blocks_the_snapshot() {
    let site = Site::with(&pages(0..5));
    let daemon = site.serve_with_faults("mid-freeze=1*sleep(2000)");
    std::thread::scope(|scope| {
        scope.spawn(|| site.run("snapshot freeze s --activate").exits(1).says("The fence moved from 0 to 1"));
        eventually(|| daemon.ask("GET /v1/snapshots/s", "").status == 200);
        daemon.ask("POST /v1/evals/quiz", jsonl(&benchmark(0..1))).json();
    });
    assert_eq!(site.json("status")["activeSnapshot"], Value::Null);
    site.freeze("s");
}

#[test]
fn a_fence_that_moves_in_mid_export_leaves_no_folder() {
    let site = Site::with(&pages(0..5));
    site.freeze("s");
    let daemon = site.serve_with_faults("mid-export=1*sleep(2000)");
    std::thread::scope(|scope| {
        scope.spawn(|| site.run("snapshot export s --out exports/out").exits(1).says("stale"));
        eventually(|| site.path("exports").exists());
        daemon.ask("POST /v1/evals/quiz", jsonl(&benchmark(0..1))).json();
    });
    assert_eq!(site.path("exports").read_dir().unwrap().count(), 0);
}

#[test]
fn a_killed_freeze_leaves_no_usable_snapshot_and_the_next_one_works() {
    let site = Site::with(&pages(0..50));
    let daemon = site.serve_with_faults("mid-freeze=pause");
    std::thread::scope(|scope| {
        scope.spawn(|| site.run("snapshot freeze s --split 50/25/25").exits(2));
        eventually(|| daemon.ask("GET /v1/snapshots/s", "").status == 200);
        drop(daemon);
    });
    for line in ["snapshot members s", "snapshot export s --out out", "snapshot activate s", "snapshot recertify s"] {
        site.run(line).exits(1);
    }
    site.run("snapshot show s").says("BLOCKED").says("interrupted");
    assert_eq!(site.freeze("s --split 80/10/10").len(), 50);
}

#[test]
fn a_normaliser_that_changed_under_its_label_is_refused() {
    let site = Site::with(&pages(0..1));
    for line in ["check --text a", "ingest -", "snapshot freeze s", "serve"] {
        finish(site.command(line).env("FAILPOINTS", "changed-normaliser=return"), br#"{"text": "a"}"#)
            .exits(2)
            .says("was built with normaliser");
    }
}

#[test]
fn clustering_that_is_interrupted_resumes_to_the_same_store() {
    let copies = (0..2000).map(|seed| doc(format!("near-{seed}"), edited(&words(6 * seed, 60), [59])));
    let records = jsonl(&pages(0..12_000).into_iter().chain(copies).collect::<Vec<_>>());
    let finished = |site: &Site| {
        site.pipe("ingest -", &records).exits(0);
        (site.json("status")["clusters"].clone(), site.json("snapshot freeze s")["membersDigest"].clone())
    };
    let unbroken = finished(&Site::new());
    assert_eq!(unbroken.0, 12_000);
    // The second is between the ingestion of a run of buckets and the write that lists it.
    for fault in ["before-commit=3*off->panic", "after-spill=panic"] {
        let site = Site::new();
        site.write("in.jsonl", &records);
        let broken =
            finish(site.command("ingest in.jsonl --memory 64MiB --verdicts -").env("FAILPOINTS", fault), b"").exits(2);
        let acknowledged = broken.lines().len() as u64;
        assert!(
            acknowledged > 0 && (acknowledged..14_000).contains(&site.json("status")["documents"].as_u64().unwrap()),
            "{fault}"
        );
        assert_eq!(finished(&site), unbroken, "{fault}");
    }
}

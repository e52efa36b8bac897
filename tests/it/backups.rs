//! Backing up a store that is in use, and restoring it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use crate::support::*;

#[test]
fn a_backup_beside_ingest_holds_all_that_was_acknowledged_before_it() {
    let site = Site::with(&pages(0..1));
    let (daemon, acknowledged, is_over) = (site.serve(), AtomicU64::new(1), AtomicBool::new(false));
    let before = std::thread::scope(|scope| {
        scope.spawn(|| {
            for first in (1..).step_by(20).take_while(|_| !is_over.load(SeqCst)) {
                daemon.send("POST /v1/documents", "application/x-ndjson", jsonl(&pages(first..first + 20)).as_bytes());
                acknowledged.store(first + 20, SeqCst);
            }
        });
        eventually(|| acknowledged.load(SeqCst) > 100);
        let before = acknowledged.load(SeqCst);
        let backed_up = site.run("backup copy");
        is_over.store(true, SeqCst);
        backed_up.exits(0);
        before
    });
    site.run("restore copy --data restored").exits(0);
    site.run("doctor --data restored").exits(0);
    assert_eq!(site.pipe("ingest - --json --data restored", jsonl(&pages(0..before))).json()["unchanged"], before);
}

#[test]
fn a_second_backup_copies_only_what_is_new_and_an_interrupted_one_spoils_nothing() {
    let site = Site::with(&(0..1500).map(|seed| doc(seed, words(seed, 600))).collect::<Vec<_>>());
    // A delete ends a segment, as 64 MiB of records would.
    site.json("delete 0");
    let first = site.json("backup copy");
    site.ingest(&pages(5000..5010));
    finish(site.command("backup copy").env("FAILPOINTS", "mid-backup=panic"), b"").exits(101);
    assert_eq!(site.json("restore copy --data early")["documents"], 1499);
    let second = site.json("backup copy");
    assert!(
        first["copiedBytes"] == first["bytes"]
            && second["copiedBytes"].as_u64().unwrap() < second["bytes"].as_u64().unwrap() / 4,
        "{second}"
    );
    assert_eq!(site.json("restore copy --data late")["documents"], 1509);
    assert!(site.files("copy/files").values().map(Vec::len).sum::<usize>() as u64 <= second["bytes"].as_u64().unwrap());
    site.run("doctor --data late").exits(0);
}

#[test]
fn a_restore_voids_tokens_and_permits_activates_nothing_and_names_its_sets() {
    let site = Site::with(&pages(0..9));
    site.add_eval("quiz", &benchmark(0..1));
    let members = site.freeze("s --activate");
    let (permit, token) = (site.permit("r"), site.run("token create --role admin").out);
    site.json("backup copy");
    site.run("restore copy").exits(2).says("holds a store");
    std::fs::remove_dir_all(site.path("store")).unwrap();
    site.run("restore copy").exits(0).says("quiz@1");

    assert_eq!((site.members("s"), &site.json("status")["activeSnapshot"]), (members, &Value::Null));
    site.run("permit request --run r --kind checkpoint").exits(1).says("no snapshot is active");
    site.json("snapshot activate s");
    site.run(&format!("permit check {permit}")).exits(1).says("restored");
    site.run(&format!("permit check {}", site.permit("r"))).exits(0);
    assert_eq!(site.serve().ask_over_tcp(Some(token.trim()), "GET /v1/status", "").status, 401);
    site.json("backup copy");
}

#[test]
fn a_backup_overwrites_nothing_else_and_a_damaged_one_is_not_restored() {
    let site = Site::with(&pages(0..9));
    site.write("mine/notes.txt", "mine");
    site.run("backup mine").exits(2).says("other files");
    site.json("backup copy");
    site.pipe("ingest - --data other", jsonl(&pages(0..1))).exits(0);
    site.run("backup copy --data other").exits(2).says("another store");
    for (name, bytes) in site.files("copy/files").into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
        let mut flipped = bytes.clone();
        flipped[bytes.len() / 2] ^= 1;
        site.write(&format!("copy/files/{name}"), flipped);
        site.run("restore copy --data restored").exits(2).says("damaged");
        site.run("status --data restored").exits(2).says("no store");
        site.write(&format!("copy/files/{name}"), bytes);
    }
    site.files("copy/files")
        .iter()
        .for_each(|(name, bytes)| site.write(&format!("copy/files/{name}"), vec![0; bytes.len()]));
    site.json("backup copy");
    assert_eq!(site.json("restore copy --data restored")["documents"], 9);
}

#[test]
fn a_rotten_byte_in_any_file_never_takes_the_place_of_a_good_backup() {
    let site = Site::with(&pages(0..4000));
    site.json("backup copy");
    site.ingest(&pages(5000..5001));
    let is_data = |name: &str| [".seg", ".sst", ".run"].iter().any(|ending| name.ends_with(ending));
    let stored: Vec<_> =
        site.files("store").into_iter().filter(|(name, bytes)| is_data(name) && bytes.len() > 20_000).collect();
    assert!(stored.len() >= 3);
    for (name, bytes) in stored {
        let mut rotten = bytes.clone();
        rotten[bytes.len() / 3] ^= 1;
        site.write(&format!("store/{name}"), rotten);
        let before = site.read("copy/backup.json");
        site.run("backup copy").exits(2).says("damaged");
        assert_eq!(site.read("copy/backup.json"), before, "{name}");
        site.write(&format!("store/{name}"), bytes);
    }
    assert_eq!(site.json("restore copy --data restored")["documents"], 4000);
    site.run("doctor --data restored").exits(0);
}

#[test]
fn a_store_that_was_rolled_back_is_backed_up_as_it_is() {
    let site = Site::with(&pages(0..9));
    let shell = |script: &str| finish(&mut site.script("", script), b"").exits(0);
    shell("cp -r store earlier");
    for id in ["a", "b"] {
        shell("rm -r store; cp -r earlier store");
        site.ingest(&[doc(id, format!("The same length: {id}"))]);
        site.json("backup copy");
    }
    site.json("restore copy --data restored");
    site.run("doctor --data restored").exits(0);
    site.run("explain b --data restored").exits(0);
}

#[test]
fn a_restore_that_was_killed_can_be_run_again_but_removes_nothing_else() {
    let site = Site::with(&pages(0..9));
    site.json("backup copy");
    for moved in 0..3 {
        let mut restore = site.command(&format!("restore copy --data restored{moved}"));
        finish(restore.env("FAILPOINTS", format!("mid-restore={moved}*off->panic")), b"").exits(101);
        assert_eq!(site.json(&format!("restore copy --data restored{moved}"))["documents"], 9);
        site.run(&format!("doctor --data restored{moved}")).exits(0);
    }
    std::fs::remove_file(site.path("store/FORMAT")).unwrap();
    site.run("restore copy").exits(2).says("what is left of a store");
}

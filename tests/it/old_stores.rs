//! A store of every released format opens whole. `tests/stores/make` writes them.

use std::path::Path;

use crate::support::*;

const RELEASED_FORMATS: [&str; 1] = ["3"];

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

fn opened(format: &str) -> Site {
    let (site, root) = (Site::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let copy = format!("cp -r {0}/tests/stores/format-{format}/* {0}/docs/examples/*.jsonl .", root.display());
    finish(&mut site.script("", &copy), b"").exits(0);
    site
}

#[test]
fn a_store_of_each_format_is_read_back_whole_and_goes_on_working() {
    for site in RELEASED_FORMATS.map(opened) {
        for mut answer in parse_lines(&site.read("answers.jsonl")) {
            if answer["command"] == "status" {
                // An upgrade makes commits of its own.
                answer["says"][0].as_object_mut().unwrap().remove("commit");
            }
            let said = site.run(&format!("{} --json", string(&answer["command"]))).out;
            let said = serde_json::Deserializer::from_str(&said).into_iter::<Value>().map(Result::unwrap).collect();
            assert!(includes(&said, &answer["says"]), "{answer}\n{said}");
        }
        site.is_sound();
        site.run("snapshot verify second").exits(0).says("could not be made again");
        site.json("snapshot export second --out export");
        assert_eq!(site.exported("export", ""), parse_lines(&site.read("records.jsonl")));

        // Its keys, buckets, fingerprints, ledger and shadow all still work.
        assert_eq!(site.json("ingest pages.jsonl")["unchanged"], 13);
        let edited =
            parse_lines(&site.read("pages.jsonl")).into_iter().map(|page| doc("new", string(&page["text"]) + " x"));
        assert_eq!(count(&site.check(&edited.collect::<Vec<_>>()), "duplicate", "near"), 13);
        assert_eq!(count(&site.run("check quiz.jsonl --json").exits(1).lines(), "contamination", "contaminated"), 3);
        let [third, second] = [site.freeze("third --limit maxUnknownProvenanceRate=0.5"), site.members("second")];
        for field in ["key", "state", "split", "duplicateOf", "duplicateClusterSize"] {
            assert_eq!(column(third.values(), field), column(second.values(), field));
        }
        site.json("policy promote strict");
        site.is_sound();
    }
}

/// What every way through an upgrade of `format-3-examples` must end in.
#[track_caller]
fn is_upgraded(site: &Site) {
    let before = parse_lines(&site.read("members.jsonl"));
    assert_eq!(site.run("snapshot members old").exits(0).lines(), before);
    assert_eq!(site.read("store/FORMAT"), "4\n");
    site.is_sound();
    // It matches its digests, but keeps a translation whose `derivedFrom` was not read then.
    let faults = site.run("snapshot verify old --json").exits(1).json()["faults"].take();
    assert!(matches!(&faults.as_array().unwrap()[..], [fault] if string(fault).contains("known to overlap")));

    let members = site.freeze("new");
    assert_eq!(before.iter().filter(|member| member["state"] != "kept").count(), 8);
    let dropped = column(members.values().filter(|member| member["state"] != "kept"), "id");
    assert_eq!(dropped, "article-copy chat-copy member translated");
    for member in members.values().filter(|member| member["state"] == "kept") {
        let old = before.iter().find(|old| old["key"] == member["key"]).unwrap();
        assert!(old["split"].is_null() || old["split"] == member["split"], "{member}");
    }
    site.run("snapshot verify new").exits(0).says("is what its records and policy give");
    site.json("snapshot export new --out export");
    let exported = site.exported("export", "");
    for record in parse_lines(&site.read("data/mixed.jsonl")) {
        let is_kept = members.get(&string(&record["id"])).is_some_and(|member| member["state"] == "kept");
        assert_eq!(exported.contains(&record), is_kept, "{record}");
    }
}

#[test]
fn an_upgrade_gives_back_what_was_wrongly_dropped() {
    let site = opened("3-examples");
    site.run("status").exits(0).says("upgrading the store's format").says("the store is upgraded");
    assert_eq!(site.run("status").exits(0).err, "");
    is_upgraded(&site);

    // The same commands find their records stored, under the ids and the fields that they had.
    assert_eq!(site.json("ingest data/unnamed.jsonl")["unchanged"], 2);
    assert_eq!(site.json("ingest data/articles.jsonl --text-field page.words --license MIT")["unchanged"], 2);
    site.run("ingest data/articles.jsonl --license MIT").exits(1).says("compared fields");
    // Two records shared one text, and are no longer copies. Each keeps it when the other goes.
    site.json("delete system-a");
    site.is_sound();
}

#[test]
fn the_copy_of_an_example_that_was_deleted_before_an_upgrade_goes_to_its_split() {
    let site = opened("3-examples");
    site.ingest(&[json!({"id": "again", "question": "Who kept the key?", "answer": "The warden."})]);
    let gone = &site.members("old")["gone"];
    let again = &site.freeze("new")["again"];
    assert_eq!(again["split"], gone["split"]);
    assert_eq!(site.json("snapshot verify new")["unverifiable"], 1, "it is not in the deleted one's cluster");
}

#[test]
fn an_upgrade_goes_on_after_a_kill_at_any_step() {
    for (fault, commits) in [
        ("mid-upgrade=pause", 0),
        ("mid-upgrade=1*off->pause", 1),
        ("mid-upgrade=2*off->pause", 2),
        ("before-commit=3*off->pause", 3),
        ("mid-reindex=pause", 4),
        ("mid-scan=pause", 7),
    ] {
        let site = opened("3-examples");
        let commit = || u64::from_le_bytes(std::fs::read(site.path("store/COMMIT")).unwrap().try_into().unwrap());
        let first = commit();
        let mut upgrade = site.command("status").env("FAILPOINTS", fault).spawn().unwrap();
        eventually(|| commit() == first + commits && site.read("store/FORMAT") == "4\n");
        upgrade.kill().unwrap();
        upgrade.wait().unwrap();
        is_upgraded(&site);
    }
}

#[test]
fn a_backup_of_an_earlier_format_is_upgraded_when_it_is_restored() {
    let site = opened("3-examples");
    std::fs::remove_dir_all(site.path("store")).unwrap();
    site.run("restore backup").exits(0).says("the store is upgraded");
    is_upgraded(&site);
}

#[test]
fn a_store_of_an_earlier_format_can_be_repaired_and_a_damaged_record_does_not_stop_its_upgrade() {
    let site = opened("3-examples");
    site.run("doctor --repair").exits(0);
    is_upgraded(&site);

    let site = opened("3-examples");
    for (name, mut bytes) in site.files("store/records") {
        if let Some(at) = memchr::memmem::find(&bytes, b"Nor has") {
            bytes[at] ^= 1;
            site.write(&format!("store/records/{name}"), bytes);
        }
    }
    site.run("doctor").exits(1).says("a record is damaged");
    site.json("delete unnamed.jsonl:2");
    site.is_sound();
}

#[test]
#[ignore = "needs unshare"]
fn an_upgrade_waits_for_room_on_the_disk() {
    let site = opened("3-examples");
    let script =
        "set -e; mkdir disk; mount -t tmpfs -o size=64m tmpfs disk; mv store disk/; export DEDUPD_DATA=disk/store
        fill() { cat /dev/zero > disk/filler 2> /dev/null || truncate -s -$1 disk/filler; }
        fill 300k; dedupd status --memory 64MiB || echo refused with $(cat disk/store/FORMAT); rm disk/filler
        FAILPOINTS='mid-upgrade=1*off->panic' dedupd status --memory 64MiB || true
        for room in 0 20k 300k; do fill $room; dedupd status --memory 64MiB || echo full $?; rm disk/filler; done
        dedupd status --memory 64MiB; cp -r disk/store store";
    let ran = finish(&mut site.script("unshare --user --map-root-user --mount", script), b"");
    ran.exits(0).says("refused with 3").says("full 2\nfull 2\nfull 2").says("the store is upgraded");
    is_upgraded(&site);
}

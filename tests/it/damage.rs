//! Faults of the disk and of the machine: each gives a clear error, loses nothing acknowledged, and serves nothing wrong.

use crate::support::*;

/// Enough to be flushed from the log into tables.
fn many() -> Vec<Value> {
    pages(0..4000)
}

fn flip(site: &Site, name: &str, at: usize) {
    let mut bytes = std::fs::read(site.path(name)).unwrap();
    bytes[at] ^= 0x10;
    site.write(name, bytes);
}

/// A site with a copy of the store.
fn copy_of(site: &Site) -> Site {
    let copy = Site::new();
    site.files("store").iter().for_each(|(name, bytes)| copy.write(&format!("store/{name}"), bytes));
    copy
}

#[track_caller]
fn holds_all_acknowledged(site: &Site, verdicts: &str, records: &[Value]) {
    let acknowledged = parse_lines(verdicts).len();
    assert_eq!(count(&site.check(&records[..acknowledged]), "duplicate", "unchanged"), acknowledged);
    site.is_sound();
}

#[test]
fn a_flipped_byte_in_any_table_is_found_and_never_served_and_derived_tables_are_repaired() {
    let records = [many(), vec![doc("leak", question(0)), doc("near", edited(&words(9, 60), [0]))]].concat();
    let original = Site::new();
    original.add_eval("quiz", &benchmark(0..1));
    original.ingest(&records);
    let probes =
        [doc("a", words(7, 60)), doc("b", edited(&words(9, 60), [59])), doc("c", question(0)), records[4000].clone()];
    let (truth, members, mut repaired) = (original.check(&probes), copy_of(&original).freeze("s"), 0);
    for (name, _) in
        original.files("store").into_iter().filter(|(name, _)| name.ends_with(".sst") || name.ends_with(".run"))
    {
        let site = copy_of(&original);
        flip(&site, &format!("store/{name}"), 12);
        let diagnosis = site.run("doctor").exits(1);
        for (verdict, truth) in site.pipe("check - --json", jsonl(&probes)).lines().iter().zip(&truth) {
            assert!(verdict == truth || verdict["contamination"] == "unknown", "{name}: {verdict}");
        }
        if diagnosis.out.contains("Stop the daemon") {
            site.run("doctor --repair").exits(0);
            assert_eq!((site.check(&probes), site.freeze("s")), (truth.clone(), members.clone()), "{name}");
            repaired += 1;
        }
    }
    assert!(repaired >= 5, "{repaired}");
}

#[test]
fn a_run_that_is_lost_or_cut_short_is_an_error_until_a_repair() {
    let original = Site::with(&many());
    let runs = original.files("store/buckets");
    assert_eq!(runs.len(), 2);
    for (name, is_lost) in runs.keys().zip([true, false]) {
        let (site, path) = (copy_of(&original), format!("store/buckets/{name}"));
        if is_lost {
            std::fs::remove_file(site.path(&path)).unwrap()
        } else {
            site.write(&path, "")
        }
        site.pipe("ingest -", jsonl(&pages(7..8).into_iter().chain([doc("copy", words(7, 60))]).collect::<Vec<_>>()))
            .exits(2)
            .says(name);
        site.run("doctor").exits(1).says("--repair");
        site.run("doctor --repair").exits(0);
        assert_eq!(count(&site.check(&many()), "duplicate", "unchanged"), 4000);
    }
}

#[test]
fn a_flipped_byte_in_a_record_is_never_exported_and_the_record_can_be_deleted() {
    let site = Site::with(&pages(0..9));
    site.freeze("s");
    let (name, bytes) = site.files("store/records").pop_first().unwrap();
    flip(&site, &format!("store/records/{name}"), memchr::memmem::find(&bytes, words(4, 60).as_bytes()).unwrap());
    let key = string(&site.members("s")["4"]["key"]);
    site.run("snapshot export s --out out").exits(2);
    assert!(!site.path("out").exists());
    site.pipe("eval add quiz -", jsonl(&benchmark(0..1))).exits(2).says("damaged").says(&key);
    site.run("doctor").exits(1).says(&key);
    site.json(&format!("delete {key}"));
    site.ingest(&pages(4..5));
    assert_eq!(site.freeze("next").len(), 9);
    site.is_sound();
}

#[test]
fn a_flipped_byte_anywhere_in_the_log_is_found_or_does_no_harm() {
    let original = Site::new();
    let daemon = original.serve();
    pages(0..3).iter().for_each(|page| _ = daemon.ask("POST /v1/documents", page).json());
    drop(daemon);
    let (name, log) = original.files("store").into_iter().rfind(|(name, _)| name.ends_with(".log")).unwrap();
    // A record's header is four bytes of checksum, two of length and one of type. The last record is the hard case.
    let (mut last, mut found) = (0, 0);
    while let Some(next) = Some(last + 7 + usize::from(u16::from_le_bytes([log[last + 4], log[last + 5]])))
        .filter(|&next| next < log.len())
    {
        last = next;
    }
    for at in (last..last + 8).chain([5, 40, log.len() / 2, log.len() - 1]) {
        let site = copy_of(&original);
        flip(&site, &format!("store/{name}"), at);
        let ran = site.pipe("ingest - --json", jsonl(&pages(0..3)));
        if ran.code == 0 {
            assert_eq!(ran.json()["unchanged"], 3, "byte {at}");
        } else {
            ran.exits(2).says("damaged");
            site.run("doctor").exits(1).says("Restore a backup");
            found += 1;
        }
    }
    assert!(found >= 10);
}

#[test]
fn a_low_limit_on_open_files_is_refused_or_lived_within() {
    let site = Site::new();
    site.write("in.jsonl", jsonl(&many()));
    finish(&mut site.script("", "ulimit -n 40; dedupd ingest in.jsonl"), b"").exits(2).says("ulimit -n");
    let daemon =
        site.start(&mut site.script("", "ulimit -n 128; exec dedupd serve --listen 127.0.0.1:0 --memory 64MiB"));
    let mut crawler = site.command("ingest - --verdicts verdicts.jsonl").spawn().unwrap();
    eventually(|| site.read("daemon.log").contains("POST /v1/documents"));
    let flood: Vec<_> = (0..100).map(|_| std::net::TcpStream::connect(&daemon.address).unwrap()).collect();
    eventually(|| site.read("daemon.log").contains("the limit of 64 connections"));
    std::io::Write::write_all(&mut crawler.stdin.take().unwrap(), site.read("in.jsonl").as_bytes()).unwrap();
    assert!(crawler.wait().unwrap().success());
    drop((flood, daemon));
    assert_eq!(site.json("status")["documents"], 4000);
    site.is_sound();
}

#[test]
#[ignore = "needs strace"]
fn the_record_and_then_its_rows_are_synced_before_the_reply() {
    let site = Site::with(&pages(0..1));
    let traced = "strace -f -y -s 400 -o trace -e trace=write,writev,sendto,fdatasync,fsync";
    let mut daemon = site.start(&mut site.script(traced, "echo $$ > pid; exec dedupd serve --listen 127.0.0.1:0"));
    daemon.ask("POST /v1/documents", doc("traced", "a short text")).json();
    finish(&mut site.script("", "kill $(cat pid)"), b"").exits(0);
    daemon.child.wait().unwrap();
    let trace = site.read("trace");
    let mut calls = trace.lines();
    for step in [["writev(", ".seg>"], ["fdatasync(", ".seg>"], ["write(", ".log>"], ["fdatasync(", ".log>"]] {
        let call = calls.find(|call| step.iter().all(|part| call.contains(part)) && !call.contains("daemon.log"));
        // Where another thread's call comes between, the end of this one has a line of its own.
        let ended = call
            .filter(|call| !call.contains("unfinished"))
            .or_else(|| calls.find(|call| call.contains(&format!("{} resumed", step[0].trim_end_matches('(')))));
        assert!(call.is_some() && ended.is_some(), "no {step:?} in its place:\n{trace}");
    }
    assert!(calls.any(|call| call.contains("200 OK")) && trace.matches("200 OK").count() == 1, "{trace}");
}

#[test]
#[ignore = "needs strace"]
fn a_failed_sync_is_an_error_and_loses_nothing_acknowledged() {
    let records = pages(0..18_000);
    // strace counts each thread's calls apart, and the writer syncs a segment and then the log for each commit.
    for when in [15, 16] {
        let site = Site::new();
        site.write("in.jsonl", jsonl(&records));
        let failing = format!("strace -f -o /dev/null -e trace=fdatasync -e inject=fdatasync:error=EIO:when={when}");
        site.run("token create --role query").exits(0);
        let ran = finish(&mut site.script(&failing, "dedupd ingest in.jsonl --memory 64MiB --verdicts -"), b"");
        let ran = ran.exits(2).says("Input/output error").says("sending all again is safe");
        assert!((1..18_000).contains(&ran.lines().len()), "{when}");
        holds_all_acknowledged(&site, &ran.out, &records);
        site.run("ingest in.jsonl").exits(0);
        assert_eq!(site.json("status")["documents"], 18_000);
    }
}

/// The store is on a small disk of its own, and is copied to `store` at the end.
fn on_small_disk(site: &Site, script: &str) -> Ran {
    let script = format!(
        "set -e; mkdir disk; mount -t tmpfs -o size=64m tmpfs disk; export DEDUPD_DATA=disk/store
         dedupd serve --memory 64MiB 2> daemon.log & trap 'kill -9 $! || true' EXIT
         until [ -S disk/store/dedupd.sock ]; do sleep 0.02; done
         {script}
         kill -9 $!; wait $! || true; rm disk/store/dedupd.sock; cp -r disk/store store"
    );
    finish(&mut site.script("unshare --user --map-root-user --mount", &script), b"")
}

#[test]
#[ignore = "needs unshare"]
fn low_disk_space_stops_writes_while_reads_go_on_and_they_resume_when_there_is_room() {
    let (site, records) = (Site::new(), Vec::from_iter((0..3000).map(|seed| doc(seed, words(seed, 1000)))));
    site.write("in.jsonl", jsonl(&records));
    let script = "head -c 36m /dev/zero > disk/filler
         dedupd ingest in.jsonl --verdicts verdicts.jsonl || echo ingest $?
         dedupd snapshot freeze s || echo freeze $?
         dedupd check --text hello || echo check $?
         dedupd status
         rm disk/filler; dedupd ingest in.jsonl";
    let ran = on_small_disk(&site, script).exits(0).says("ingest 2").says("freeze 2").says("check 3");
    ran.says("Writes stopped").says("writes resume when there is room");
    assert!((1..3000).contains(&site.read("verdicts.jsonl").lines().count()));
    assert_eq!(site.json("status")["documents"], 3000);
    site.is_sound();
}

#[test]
#[ignore = "needs unshare"]
fn a_disk_that_fills_in_the_middle_of_a_commit_loses_nothing_acknowledged() {
    let site = Site::new();
    let records = [pages(0..100), vec![doc("large", words(1000, 3_000_000))]].concat();
    site.write("in.jsonl", jsonl(&records));
    let script = "head -100 in.jsonl | dedupd ingest - --verdicts verdicts.jsonl
         head -c 44m /dev/zero > disk/filler
         dedupd ingest in.jsonl || echo ingest $?
         dedupd snapshot freeze s || echo freeze $?
         dedupd explain 7";
    on_small_disk(&site, script).exits(0).says("ingest 2").says("No space left").says("freeze 2");
    holds_all_acknowledged(&site, &site.read("verdicts.jsonl"), &records);
    assert_eq!((site.json("snapshot list"), site.freeze("s").len()), (json!([]), 100));
}

#[test]
fn a_damaged_record_takes_no_copy_or_later_write_with_it_and_no_repair_is_begun() {
    let (site, text) = (Site::with(&pages(0..3)), words(0, 60));
    let (name, bytes) = site.files("store/records").pop_first().unwrap();
    flip(&site, &format!("store/records/{name}"), memchr::memmem::find(&bytes, text.as_bytes()).unwrap());
    site.run("doctor --repair").exits(2).says("nothing was changed");
    let _daemon = site.serve();
    site.ingest(&[doc("copy", &text)]);
    let near = [doc("other", words(9, 60)), doc("near", edited(&text, [59]))];
    assert_eq!(column(&site.ingest(&near), "relatedTo"), "null 0");
    site.json("delete 0");
    assert_eq!(site.json("explain near")[0]["relatives"][0]["id"], "copy");
    site.is_sound();
}

#[test]
fn a_repair_removes_no_segment_when_the_log_has_lost_the_commit_that_names_it() {
    let site = Site::with(&pages(0..200));
    site.json("delete 7");
    let (records, (name, log)) = (
        site.files("store/records"),
        site.files("store").into_iter().rfind(|(name, _)| name.ends_with(".log")).unwrap(),
    );
    site.write(&format!("store/{name}"), &log[..log.len() - 20]);
    site.run("doctor --repair").exits(2).says("restore a backup");
    assert_eq!(site.files("store/records"), records);
}

#[test]
fn a_repair_keeps_no_commit_after_a_damaged_one_and_voids_what_was_granted() {
    let site = Site::with(&pages(0..5));
    site.json("token create --role admin --name revoked");
    let daemon = site.serve();
    site.json("token revoke revoked");
    // Enough for the later commits to lie in other blocks of the log.
    (1..5).for_each(|round| drop(site.ingest(&pages(100 * round..100 * round + 100))));
    drop(daemon);
    let (name, log) = site.files("store").into_iter().rfind(|(name, _)| name.ends_with(".log")).unwrap();
    flip(&site, &format!("store/{name}"), memchr::memmem::find(&log, b"token revoke").unwrap());
    site.run("doctor").exits(1).says("--repair");
    site.run("doctor --repair").exits(0);
    assert_eq!((&site.json("status")["documents"], site.json("token list")), (&json!(5), json!([])));
}

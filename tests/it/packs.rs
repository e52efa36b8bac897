//! Packs: checking against evaluation sets without their store.

use std::os::unix::fs::PermissionsExt;

use sha2::{Digest, Sha256};

use crate::support::*;

/// At fence 3, with a hidden set between two public ones.
fn site() -> Site {
    let site = Site::new();
    site.add_eval("open --access public", &benchmark(0..10));
    site.add_eval("secret", &benchmark(10..20));
    site.add_eval("late --access public --rule any-13", &benchmark(20..30));
    site
}

fn derived(seed: u64, parent: &str) -> Value {
    plus(doc(seed, words(seed, 60)), json!({"derivedFrom": parent}))
}

/// Where there is no store.
fn check_elsewhere(pack: &[u8], records: &[Value]) -> Ran {
    let worker = Site::new();
    worker.write("p", pack);
    let ran = worker.pipe("check - --json --pack p", jsonl(records));
    assert!(!worker.path("store").exists());
    ran
}

fn pack(site: &Site, names: &str) -> Vec<u8> {
    site.run(&format!("eval pack {names} --reveal-hidden --out p")).exits(0);
    std::fs::read(site.path("p")).unwrap()
}

#[test]
fn a_pack_of_every_set_gives_the_verdicts_of_its_store() {
    let site = site();
    site.add_eval("old", &benchmark(30..32));
    site.run("eval retire old").exits(0);
    site.add_eval("old", &benchmark(32..34));
    let texts = [question(1), planted(&edited(&question(12), [20])), planted(&excerpt(&question(25), 5..20))];
    let mut records: Vec<_> =
        texts.into_iter().chain([question(30), words(1, 80)]).map(|text| doc("x", text)).collect();
    records.extend(["eval:secret/q11", "eval:old/q30", "eval:open/q99"].map(|parent| derived(2, parent)));

    let packed = check_elsewhere(&pack(&site, "open secret late old"), &records).exits(1).lines();
    assert_eq!(packed, site.check(&records));
    let expected = "contaminated contaminated contaminated clean clean contaminated clean unknown";
    assert_eq!((column(&packed, "contamination").as_str(), &packed[0]["fence"]), (expected, &json!(6)));
}

#[test]
fn a_hidden_set_is_packed_only_by_name_and_a_pack_without_it_claims_the_fence_before_it() {
    let site = site();
    let summary = site.json("eval pack --out p");
    assert_eq!(column(summary["evals"].as_array().unwrap(), "name"), "open late");
    assert_eq!([&summary["fence"], &summary["storeFence"], &summary["omitted"]], [1, 3, 1]);
    let public = pack(&site, "");
    assert!(memchr::memmem::find(&public, b"secret").is_none());

    let records = [doc("a", question(11)), derived(1, "eval:secret/q11"), doc("b", question(21))];
    let verdicts = check_elsewhere(&public, &records).says("leaves out 1 of the sets").lines();
    assert_eq!(column(&verdicts, "contamination"), "clean unknown contaminated");
    assert_eq!(column(&verdicts, "fence"), "1 1 1");

    site.policy("strict", json!({"benchmarkFence": 3}));
    site.write("pages.jsonl", jsonl(&pages(0..5)));
    site.run("run pages.jsonl --pack p --policy strict.json --out out")
        .exits(1)
        .says("under the policy's benchmarkFence");
    pack(&site, "open secret late");
    site.run("run pages.jsonl --pack p --policy strict.json --out out").exits(0);
}

#[test]
fn a_pack_is_private_and_holds_no_text_and_a_daemon_gives_the_same() {
    let site = site();
    site.write("p", "an older file that all may read");
    let bytes = pack(&site, "open secret");
    assert_eq!(site.path("p").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let longest_word = |number| question(number).split(' ').max_by_key(|word| word.len()).unwrap().to_owned();
    assert!((0..20).all(|number| memchr::memmem::find(&bytes, longest_word(number).as_bytes()).is_none()));
    site.run("log").says("eval pack --reveal-hidden secret@1");
    let _daemon = site.serve();
    assert_eq!(pack(&site, "open secret"), bytes);
}

#[test]
fn run_with_a_pack_quarantines_what_the_store_would() {
    let site = site();
    let leaks = [doc("leak", planted(&question(15))), derived(70, "leak"), derived(71, "eval:open/q1")];
    site.write("pages.jsonl", jsonl(&[pages(0..40), leaks.into()].concat()));
    pack(&site, "open secret late");
    let packed = site.json("run pages.jsonl --pack p --out packed")["manifest"].take();
    assert_eq!(site.json("status")["documents"], 0);
    let stored = site.json("run pages.jsonl --data store --out stored")["manifest"].take();
    for field in ["membersDigest", "registryDigest", "benchmarkFence", "evals", "metrics"] {
        assert_eq!(packed[field], stored[field], "{field}");
    }
    assert_eq!(packed["counts"]["quarantined"], 3);
}

#[test]
fn a_pack_that_is_damaged_cut_or_foreign_is_an_error_and_gives_no_verdict() {
    let site = site();
    let whole = pack(&site, "");
    let refused = |bytes: &[u8], cause| {
        let ran = check_elsewhere(bytes, &pages(0..1)).exits(2).says(cause);
        assert!(ran.out.is_empty() && ran.err.contains(" again"), "{ran:?}");
    };
    let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat();
    for length in [0, 5, 14, 40, whole.len() / 2, whole.len() - 1] {
        refused(&whole[..length], "damaged or cut short");
    }
    for at in [14, whole.len() / 2, whole.len() - 1] {
        refused(&flipped(at), "damaged or cut short");
    }
    refused(&flipped(12), "another version");
    refused(jsonl(&benchmark(0..1)).as_bytes(), "not a pack");

    let normaliser = string(&site.json("eval list")[0]["normalizer"]);
    let mut foreign = flipped(memchr::memmem::find(&whole, normaliser.as_bytes()).unwrap() + 10);
    foreign.truncate(whole.len() - 32);
    foreign.extend(Sha256::digest(&foreign));
    refused(&foreign, "was built with normaliser");
}

#[test]
fn what_cannot_be_packed_or_used_with_a_pack_is_refused() {
    let site = Site::new();
    site.add_eval("secret", &benchmark(0..3));
    site.run("eval pack --out p").exits(2).says("no public set");
    site.run("eval pack secert --out p").exits(2).says("no evaluation set 'secert'");
    site.run("eval pack secret --out p").exits(2).says("give --reveal-hidden");
    site.run("eval pack secret --reveal-hidden --out store").exits(2).says("not a plain file");
    assert!(!site.path("p").exists());
    pack(&site, "secret");
    site.run("check --text x --pack p --data store").exits(2).says("leave out --data");
    site.run("run p --pack p --eval p --out out").exits(2).says("cannot be used with");
    site.run("eval retire secret").exits(0);
    site.run("eval pack secret --out p").exits(2).says("retired");
}

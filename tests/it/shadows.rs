//! Trying another policy on the stored documents, and switching to it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::*;

/// Pages, each with a copy at a Jaccard of 0.90 and another at 0.72. The default drops only the first.
fn families(seeds: std::ops::Range<u64>) -> Vec<Value> {
    let family = |seed| {
        let text = words(seed, 100);
        let texts =
            [("page", text.clone(), 3), ("close", edited(&text, [50]), 2), ("far", edited(&text, [20, 40, 70]), 1)];
        texts.map(|(kind, text, quality)| {
            plus(doc(format!("{kind}-{seed}"), text), json!({"source": kind, "quality": quality}))
        })
    };
    seeds.flat_map(family).collect()
}

fn with_loose_policy(site: Site) -> Site {
    site.policy("loose", json!({"candidateThreshold": 0.55, "decisionThreshold": 0.65}));
    site
}

#[test]
fn a_comparison_says_what_changes_and_its_snapshot_can_be_exported_but_never_activated() {
    let site = with_loose_policy(Site::with(&[families(0..20), pages(100..110)].concat()));
    let before = site.freeze("night --split 50/25/25 --activate");
    let trial = site.json("policy shadow loose.json");
    let comparison = &trial["comparison"];
    assert_eq!([&comparison["clusters"], &comparison["kept"]].map(|sides| sides["live"].clone()), [50, 50]);
    assert_eq!((&comparison["clusters"]["shadow"], &comparison["newlyKept"]), (&json!(30), &json!(0)));
    let dropped = site.run("policy changes loose").exits(0).lines();
    assert!(
        dropped.len() >= 20 && comparison["newlyDropped"] == dropped.len() && count(&dropped, "state", "kept") == 0
    );
    let far = comparison["bySource"].as_array().unwrap().iter().find(|row| row["value"] == "far").unwrap();
    assert!(far["retention"]["live"] == 1.0 && far["retention"]["shadow"].as_f64().unwrap() < 0.7, "{far}");
    for table in ["byLanguage", "byLength", "byProfile"] {
        assert!(comparison[table][0]["documents"].as_u64().unwrap() > 0, "{table}");
    }
    assert!(count(trial["sample"]["pairs"].as_array().unwrap(), "stratum", "changed") > 0);
    assert_eq!(site.json("status")["policy"], "default");

    site.json("snapshot export shadow-loose --out trial");
    assert_eq!(comparison["kept"]["shadow"], site.exported("trial", "").len());
    site.run("snapshot verify shadow-loose --export trial").exits(0);
    site.run("snapshot activate shadow-loose").exits(1).says("never be activated");
    site.json("policy note loose promising --result loss=2.5");
    site.run("policy show loose").exits(0).says("promising, loss=2.5").says("Kept by source");

    // Neither the trial nor its end has touched the live series.
    site.json("policy discard loose");
    site.run("policy promote loose").exits(1).says("no index");
    assert_eq!(site.freeze("next"), before);
    site.is_sound();
}

#[test]
fn a_promoted_shadow_has_a_fresh_ingests_clusters_though_it_was_killed_and_ingest_never_stopped() {
    let mut records = families(0..1500);
    let site = with_loose_policy(Site::with(&records));
    let mut next = 2000;
    // It dies between commits of the build, and just before and just after the switch.
    for (fault, line) in [
        ("mid-reindex=2*off->pause", "shadow loose.json"),
        ("before-promotion=pause", "promote loose"),
        ("after-promotion=pause", "promote loose"),
    ] {
        let daemon = site.start(site.command("serve --listen 127.0.0.1:0 --memory 64MiB").env("FAILPOINTS", fault));
        let is_over = AtomicBool::new(false);
        std::thread::scope(|scope| {
            let crawler = scope.spawn(|| {
                while !is_over.load(SeqCst) {
                    // Some are relatives of documents that the shadow has indexed already.
                    records.extend(families(next..next + 3));
                    records.push(doc(format!("late-{next}"), edited(&words(next % 1500, 100), [10, 30, 90])));
                    site.pipe("ingest -", jsonl(&records[records.len() - 10..]));
                    next += 3;
                }
            });
            if line.starts_with("promote") {
                eventually(|| site.json("policy show loose")["state"] == "compared");
            }
            let before = site.json("status")["documents"].as_u64().unwrap();
            eventually(|| site.json("status")["documents"].as_u64().unwrap() > before);
            let command = scope.spawn(|| site.run(&format!("policy {line}")).code);
            match fault.split('=').next().unwrap() {
                "mid-reindex" => eventually(|| {
                    daemon.ask("GET /v1/shadows/loose", "").body.contains("\"scanned\":")
                        && site.json("policy show loose")["progress"]["scanned"] != 0
                }),
                "before-promotion" => std::thread::sleep(std::time::Duration::from_millis(300)),
                _ => eventually(|| site.json("status")["policy"] == "loose"),
            }
            assert_eq!(site.check_text(&edited(&words(7, 100), [3]))["duplicate"], "near");
            is_over.store(true, SeqCst);
            drop(daemon);
            assert_eq!((command.join().unwrap(), crawler.join().is_ok()), (2, true), "{fault}");
        });
        site.is_sound();
    }
    site.ingest(&records);
    let fresh = with_loose_policy(Site::new());
    fresh.pipe("ingest - --policy loose.json", jsonl(&records)).exits(0);
    assert_eq!(site.json("status")["clusters"], fresh.json("status")["clusters"]);
    assert_eq!(site.freeze("s"), fresh.freeze("s"));
    assert_eq!(site.json("status")["shadows"], json!([]));
}

#[test]
fn promotion_needs_a_finished_comparison_with_the_live_policy() {
    let site = with_loose_policy(Site::with(&families(0..3)));
    site.policy("strict", json!({"decisionThreshold": 0.95}));
    site.run("policy promote loose").exits(2).says("no shadow");
    site.run("policy shadow default").exits(2).says("its own name");
    {
        let _daemon = site.serve_with_faults("mid-reindex=pause");
        site.json("policy shadow loose.json --no-wait");
        site.run("policy promote loose").exits(1).says("unfinished");
    }
    assert_eq!(site.json("policy shadow strict.json")["comparison"]["newlyKept"], 3);
    site.json("policy shadow loose.json");
    site.json("policy promote strict");
    site.run("policy promote loose").exits(1).says("no longer live");
    assert_eq!(site.json("policy shadow loose.json")["comparison"]["livePolicy"], "strict");
    site.json("policy promote loose");
    site.run("ingest - --policy strict.json").exits(2).says("policy shadow");
    site.is_sound();
}

#[test]
fn old_snapshots_keep_their_policy_and_splits_stick_across_a_promotion() {
    let site = with_loose_policy(Site::with(&families(0..60)));
    let before = site.freeze("old --split 34/33/33 --activate");
    site.json("policy shadow loose.json");
    site.json("policy promote loose");
    assert_eq!((site.members("old"), &site.json("snapshot show old")["policy"]), (before.clone(), &json!("default")));
    site.run("snapshot verify old").exits(0);
    site.permit("run");

    let after = site.freeze("new");
    let kept: Vec<_> =
        after.iter().filter(|(id, member)| member["state"] == "kept" && before[*id]["state"] == "kept").collect();
    assert!(kept.len() >= 60 && kept.iter().all(|(id, member)| member["split"] == before[*id]["split"]));
    assert!(
        count(after.values(), "reason", "split-conflict") > 10,
        "relatives that the old policy had put on two sides"
    );
    site.run("snapshot verify new").exits(0);
}

#[test]
fn a_shadows_clusters_carry_contamination_and_promotion_makes_that_count() {
    // With every third word changed, only a cluster can tie it to the member.
    let (member, relative) = (words(1, 100), edited(&words(1, 100), (0..100).step_by(3)));
    let site = Site::with(&[doc("member", &member), doc("relative", relative)]);
    site.policy("words", json!({"fingerprint": {"kind": "minhash", "ngrams": 1, "permutations": 1024}, "candidateThreshold": 0.4, "decisionThreshold": 0.45}));
    site.add_eval("quiz", &[json!({"question": member})]);
    assert_eq!(site.freeze("old --activate")["relative"]["state"], "kept");
    site.json("policy shadow words.json");
    assert_eq!(site.members("shadow-words")["relative"]["state"], "quarantined");
    site.run("snapshot verify shadow-words").exits(0);
    site.run("policy shadow words.json --sources typo").exits(2).says("typo");
    site.permit("before");
    site.json("policy promote words");
    site.run("permit request --run after --kind train").exits(1).says("stale");
    site.is_sound();
}

#[test]
fn a_shadow_is_the_upgrade_to_another_normaliser() {
    let site = Site::with(&[families(0..5), vec![doc("leak", planted(&question(0)))]].concat());
    site.add_eval("quiz", &benchmark(0..1));
    let before = site.freeze("old");
    let upgraded = |line: &str| {
        finish(site.command(line).env("FAILPOINTS", "changed-normaliser=return"), jsonl(&benchmark(0..1)).as_bytes())
    };
    upgraded("check --text a").exits(2).says("policy shadow");
    for line in ["policy init next.json", "policy shadow next.json", "policy promote next"] {
        upgraded(line).exits(0);
    }
    upgraded("check --text a").exits(2).says("'quiz'").says("eval add");
    upgraded("eval add quiz -").exits(0).says("quiz@2");
    upgraded("check -").exits(1);
    upgraded("snapshot freeze new").exits(0);
    assert_eq!(column(site.members("new").values(), "split"), column(before.values(), "split"));
    upgraded("doctor").exits(0);
}

//! Who is kept, and in which split.

use std::collections::BTreeSet;

use crate::support::*;

fn splits<'a>(members: impl IntoIterator<Item = &'a Value>) -> BTreeSet<&'a str> {
    members.into_iter().filter_map(|member| member["split"].as_str()).collect()
}

#[test]
fn a_chain_is_one_cluster_in_one_split_and_loses_only_direct_duplicates() {
    let site = Site::with(&(0..26).map(|number| doc(number, link(1, number))).collect::<Vec<_>>());
    let members = site.freeze("s --split 34/33/33");
    assert_eq!(count(members.values(), "duplicateClusterId", &string(&members["0"]["duplicateClusterId"])), 26);
    assert_eq!(splits(members.values()).len(), 1);
    assert!((9..=13).contains(&count(members.values(), "state", "kept")));
    for (id, member) in members.iter().filter(|(_, member)| member["state"] == "duplicate") {
        let keeper = string(&member["duplicateOf"]);
        assert_eq!(members[&keeper]["state"], "kept");
        assert_eq!(keeper.parse::<i32>().unwrap().abs_diff(id.parse().unwrap()), 1);
    }
}

#[test]
fn new_bodies_in_one_template_are_kept_and_mirrors_are_not() {
    let page = |body: u64| format!("{} {} {}", words(1, 450), words(100 + body, 100), words(2, 450));
    let mut records: Vec<_> = (0..200).map(|body| plus(doc(body, page(body)), json!({"quality": 1}))).collect();
    records.extend([doc("mirror", format!("{} {}", words(3, 20), page(150))), doc("typo", edited(&page(170), [500]))]);
    let members = Site::with(&records).freeze("s");
    assert_eq!(count(members.values(), "state", "kept"), 200);
    assert_eq!(column([&members["mirror"], &members["typo"]], "duplicateOf"), "150 170");
}

#[test]
fn the_keeper_is_chosen_by_licence_then_quality_then_recency() {
    let mut copies = vec![
        json!({"id": "none"}),
        json!({"id": "old", "timestamp": "2020-01-01"}),
        json!({"id": "new", "timestamp": "2024-01-01"}),
        json!({"id": "good", "quality": 0.9}),
        json!({"id": "licensed", "license": "MIT"}),
    ];
    while copies.len() > 1 {
        let members =
            Site::with(&copies.iter().map(|copy| plus(copy.clone(), json!({"text": "same"}))).collect::<Vec<_>>())
                .freeze("s");
        assert_eq!(members["none"]["duplicateOf"], copies.pop().unwrap()["id"]);
    }
}

#[test]
fn only_the_source_that_ranks_lower_loses_rows() {
    let site = Site::new();
    let policy = plus(
        serde_json::from_str(include_str!("../../schema/policies/default.json")).unwrap(),
        json!({"ranking": {"sources": ["old"]}}),
    );
    site.write("policy.json", policy.to_string());
    let newer: Vec<_> = (10..30)
        .map(|seed| json!({"id": format!("n{seed}"), "text": edited(&words(seed, 60), [59]), "quality": 1}))
        .collect();
    site.pipe("ingest - --source new --policy policy.json", jsonl(&newer)).exits(0);
    site.pipe("ingest - --source old", jsonl(&pages(0..20))).exits(0);
    assert_eq!(
        column(site.freeze("s").values().filter(|member| member["state"] == "duplicate"), "source"),
        ["new"; 10].join(" ")
    );

    let only_new = site.freeze("t --sources new");
    assert_eq!((only_new.len(), count(only_new.values(), "state", "kept")), (20, 20));
    site.run("snapshot verify t").exits(0);
    site.run("snapshot freeze u --sources nwe").exits(2).says("nwe");
}

#[test]
fn groups_stay_together_by_several_fields_nested_fields_and_domains() {
    let record = |seed: u64| {
        let url = format!("https://{}.site{}.co.uk/{seed}", ["www", "m"][seed as usize / 60 % 2], seed % 60);
        plus(doc(seed, words(seed, 30)), json!({"url": url, "meta": {"author": seed % 30}}))
    };
    let site = Site::with(&(0..240).map(record).collect::<Vec<_>>());
    for (series, fields, groups) in [("a", "domain:url", 60), ("b", "domain --group-by meta.author", 30)] {
        let members = site.freeze(&format!("{series} --series {series} --split 60/20/20 --group-by {fields}"));
        assert!(
            (0..groups)
                .all(|group| splits((group..240).step_by(groups).map(|seed| &members[&seed.to_string()])).len() == 1)
        );
        assert_eq!(count(members.values(), "split", "test"), 48);
        assert_eq!(site.json(&format!("snapshot show {series}"))["metrics"]["largestUnit"], 240 / groups);
    }
    site.run("snapshot freeze c --group-by athor").exits(2).says("no document has a value for --group-by athor");
}

#[test]
fn a_temporal_split_keeps_the_earlier_copy() {
    let dated = |id: &str, seed, time: &str| plus(doc(id, words(seed, 60)), json!({"timestamp": time}));
    let records = [
        dated("a", 1, "2023-06-01"),
        dated("b", 1, "2024-09-01"),
        dated("c", 2, "2024-01-01"),
        dated("d", 3, "2024-07-01"),
        doc("e", "undated"),
    ];
    let site = Site::with(&records);
    let members = site.freeze("s --cutoffs 2024-01-01,2024-07-01");
    assert_eq!(column(members.values(), "split"), "train null validation test null");
    assert_eq!(column(members.values(), "reason"), "null other-window null null no-time");
    // An older copy that turns up later cannot pull a test document's text into train.
    site.ingest(&[dated("f", 3, "2020-01-01")]);
    let members = site.freeze("t");
    assert_eq!(column([&members["d"], &members["f"]], "split"), "test null");
}

#[test]
fn stratifying_balances_the_splits_and_samples_towards_targets() {
    let topic = |seed| ["law", "law", "law", "law", "law", "law", "law", "law", "math", "code"][seed as usize % 10];
    let mut records: Vec<_> =
        (0..1000).map(|seed| plus(doc(seed, words(seed, 20)), json!({"topic": topic(seed)}))).collect();
    records
        .extend((0..100).map(|seed| plus(doc(format!("copy-{seed}"), words(seed, 20)), json!({"topic": topic(seed)}))));
    let site = Site::with(&records);
    let table = |manifest: Value, field: &str, split: &str| {
        column(manifest["stratification"]["values"].as_array().unwrap().iter().map(|row| &row[field]), split)
    };
    let plain = site.json("snapshot freeze s --split 80/10/10 --stratify topic");
    assert!(
        ["train", "validation", "test"].iter().all(|split| table(plain.clone(), "percent", split) == "10.0 80.0 10.0"),
        "{plain:#}"
    );

    site.write("targets.json", r#"{"law": 50, "math": 25, "code": 20, "poems": 5}"#);
    let sampled = site.json("snapshot freeze t --targets targets.json");
    assert_eq!(table(sampled.clone(), "rows", "train"), "160 400 200 0");
    assert_eq!(table(sampled.clone(), "rows", "test"), "10 25 10 0");
    assert_eq!(table(sampled, "short", "test"), "0 0 3 3");
    site.json("snapshot export t --out out");
    assert_eq!((count(&site.exported("out", "train"), "topic", "math"), site.exported("out", "test").len()), (200, 45));
    site.run("snapshot verify t").exits(0);
}

#[test]
fn a_late_bridge_between_two_splits_leaks_nothing_and_is_reported() {
    let site = Site::with(&[doc("a", link(1, 0)), doc("b", link(1, 2))]);
    let first = site.freeze("one --split 50/50/0");
    let [train, validation] = if first["a"]["split"] == "train" { ["a", "b"] } else { ["b", "a"] };
    assert_eq!(first[validation]["split"], "validation");

    site.ingest(&[doc("bridge", link(1, 1))]);
    let second = site.freeze("two");
    assert_eq!(second[train]["split"], "train");
    assert_eq!(column([&second[validation], &second["bridge"]], "reason"), "split-conflict split-conflict");
    let conflict = &site.json("snapshot show two")["splitConflicts"][0];
    assert_eq!((&conflict["splits"], &conflict["withheld"]), (&json!(["train", "validation"]), &json!(2)));

    let diff = site.json("snapshot diff one two");
    assert_eq!([&diff["added"], &diff["changed"], &diff["unchanged"], &diff["removed"]], [1, 1, 1, 0]);
    assert_eq!(site.members("one"), first, "a snapshot never changes");
    site.run("snapshot verify one").exits(0);
}

#[test]
fn a_series_refuses_other_split_options_and_a_name_is_used_once() {
    let site = Site::with(&pages(0..10));
    let manifest = site.json("snapshot freeze a --split 80/10/10");
    assert_eq!(
        (&manifest["benchmarkFence"], string(&manifest["notes"][0]).contains("nothing was checked")),
        (&json!(0), true)
    );
    site.run("snapshot freeze b --split 90/5/5").exits(2).says("--series");
    site.run("snapshot freeze b --group-by id").exits(2).says("--series");
    site.run("snapshot freeze a").exits(2).says("never changes");
    site.run("snapshot freeze ../a").exits(2).says("cannot name");
    site.json("snapshot freeze b --split 0.8/0.1/0.1");
    site.json("snapshot freeze c --split 90/5/5 --series other");
    assert_eq!(column(site.json("snapshot list").as_array().unwrap(), "name"), "a b c");
}

#[test]
fn retention_goes_by_declared_language_then_detection_then_script_and_has_a_limit() {
    let german = "Die Bibliothek bleibt am Montag geschlossen, weil die Heizung im Keller repariert werden muss und \
                  niemand weiß, wie lange die Handwerker dafür brauchen werden. Wir bitten um Verständnis.";
    let mut records: Vec<_> =
        (0..120).map(|seed| plus(doc(seed, words(seed % 30, 20)), json!({"language": "GL"}))).collect();
    records.extend([doc("german", german), doc("cherokee", "ᏂᎦᏓ ᎠᏂᏴᏫ ᏂᎨᎫᏓᎸᎾ ᎠᎴ ᎤᏂᏠᏱ")]);
    let site = Site::with(&records);
    let table = site.json("snapshot freeze s")["metrics"]["retentionByLanguage"].as_array().unwrap().clone();
    assert_eq!(
        ["language", "basis", "retention"].map(|field| column(&table, field)),
        ["gl deu und-Cher", "declared detected script", "0.25 1.0 1.0"]
    );
    site.run("snapshot freeze t --limit minLanguageRetention=0.5").exits(1).says("'gl' keeps 0.2500");
    site.run("snapshot freeze t --limit maxExactDuplicateTokenShare=0.5").exits(1).says("--sources");
}

#[test]
fn ingest_checks_and_membership_queries_go_on_during_a_freeze() {
    let site = Site::with(&[pages(0..50), vec![doc("a/b", "slashed")]].concat());
    site.freeze("old");
    let daemon = site.serve_with_faults("mid-freeze=sleep(3000)");
    std::thread::scope(|scope| {
        let freezing = scope.spawn(|| site.freeze("new"));
        eventually(|| daemon.ask("GET /v1/snapshots/new", "").body.contains("BUILDING"));
        assert_eq!(daemon.ask("POST /v1/documents", doc("late", words(3, 60))).json()["duplicate"], "exact");
        assert_eq!(daemon.ask("POST /v1/check", doc("x", words(4, 60))).json()["duplicateOf"], "4");
        assert_eq!(daemon.ask("GET /v1/snapshots/old/members/a/b", "").json()["state"], "kept");
        assert_eq!(daemon.ask("GET /v1/snapshots/old/members/late", "").status, 404);
        assert_eq!(daemon.ask("GET /v1/snapshots/new/members/3", "").status, 409);
        assert_eq!(freezing.join().unwrap(), site.members("old"));
    });
}

#[test]
fn a_group_may_be_an_object() {
    let user = |seed| if seed % 2 == 0 { json!({"name": "a", "team": 1}) } else { json!({"team": 1, "name": "a"}) };
    let site = Site::with(
        &(0..6).map(|seed| plus(doc(seed, words(seed, 9)), json!({"user": user(seed)}))).collect::<Vec<_>>(),
    );
    assert_eq!(splits(site.freeze("s --group-by user --split 50/50").values()).len(), 1);
}

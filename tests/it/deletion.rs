//! Deleting documents: what goes, what stays, and who is told.

use crate::support::*;

fn from(source: &str, records: Vec<Value>) -> Vec<Value> {
    records.into_iter().map(|record| plus(record, json!({"source": source}))).collect()
}

fn holds(site: &Site, folder: &str, words: &str) -> bool {
    site.files(folder).values().any(|bytes| memchr::memmem::find(bytes, words.as_bytes()).is_some())
}

#[test]
fn a_deleted_sources_space_comes_back_though_its_records_lay_between_others() {
    let record =
        |seed| plus(doc(seed, words(seed, 1200)), json!({"source": if seed % 5 == 0 { "stays" } else { "goes" }}));
    let site = Site::with(&(0..2000).map(record).collect::<Vec<_>>());
    let size = || site.files("store").values().map(Vec::len).sum::<usize>();
    let before = size();
    assert_eq!(site.json("delete --source goes")["deleted"], 1600);
    assert!(size() < before / 3, "{} of {before}", size());
    assert_eq!([&site.json("status")["documents"], &site.json("status")["clusters"]], [400, 400]);
    assert_eq!(column(&site.check(&[record(5), record(6)]), "duplicate"), "unchanged none");
    site.is_sound();
}

#[test]
fn the_record_leaves_the_disk_while_the_daemon_runs_and_even_if_it_dies_half_way() {
    let secret = |id: u64| plus(doc(id, format!("text-of-{id}")), json!({"prompt_notes": format!("field-of-{id}")}));
    let site = Site::with(&[secret(1), secret(2), secret(3)]);
    let present = || {
        [1, 2, 3].map(|id| {
            [holds(&site, "store", &format!("text-of-{id}")), holds(&site, "store", &format!("field-of-{id}"))]
        })
    };
    site.json("backup copy");
    let daemon = site.serve_with_faults("before-collection=1*off->pause");
    site.json("delete 1");
    assert_eq!(present(), [[false; 2], [true; 2], [true; 2]]);
    std::thread::scope(|scope| {
        scope.spawn(|| site.run("delete 2").exits(2));
        eventually(|| site.json("status")["deleted"] == 2);
        drop(daemon);
    });
    let _daemon = site.serve();
    eventually(|| present() == [[false; 2], [false; 2], [true; 2]]);
    site.json("backup copy");
    assert!(!holds(&site, "copy", "text-of-1") && holds(&site, "copy", "text-of-3"));
    site.run("explain 1").exits(2).says("no document");
    assert_eq!(site.ingest(&[secret(1)])[0]["duplicate"], "none");
    site.is_sound();
}

#[test]
fn an_ambiguous_or_unknown_name_deletes_nothing() {
    let site = Site::new();
    let verdicts = site.ingest(&[doc("same", "one"), doc("same", "two"), doc("other", "three")]);
    site.run("delete other same").exits(2).says("name them by key").says(&string(&verdicts[1]["key"]));
    site.run("delete other missing").exits(2).says("missing");
    site.run("delete --source nowhere").exits(2).says("nowhere");
    assert_eq!(site.json("status")["documents"], 3);
    assert_eq!(site.json(&format!("delete {}", string(&verdicts[1]["key"])))["deleted"], 1);
    assert_eq!(site.json("delete same")["deleted"], 1);
    assert_eq!(site.json("delete same")["deleted"], 0);
}

#[test]
fn the_rest_of_its_cluster_stays_whole_and_findable() {
    let text = words(1, 600);
    let site = Site::with(&[
        doc("first", &text),
        doc("copy", &text),
        doc("a", link(2, 0)),
        doc("b", link(2, 1)),
        doc("c", link(2, 2)),
    ]);
    site.policy("other", json!({"decisionThreshold": 0.82}));
    site.json("policy shadow other.json");
    site.json("delete first b");
    for promoted in [false, true] {
        if promoted {
            site.json("policy promote other");
        }
        let verdicts = site.check(&[doc("x", &text), doc("y", edited(&text, [9])), doc("z", link(2, 1))]);
        assert_eq!(
            (column(&verdicts, "duplicate").as_str(), column(&verdicts[..2], "duplicateOf").as_str()),
            ("exact near near", "copy copy")
        );
        assert_eq!(site.json("explain a")[0]["duplicateClusterSize"], 2);
        site.is_sound();
    }
    let members = site.freeze("s --split 34/33/33");
    assert_eq!((column(members.values(), "id").as_str(), &members["a"]["split"]), ("a c copy", &members["c"]["split"]));
    assert_eq!(site.json("snapshot verify s")["unverifiable"], 3);
}

#[test]
fn relatives_that_found_their_buckets_full_are_found_once_the_others_are_deleted() {
    let storm = |numbers: std::ops::Range<usize>| {
        Vec::from_iter(numbers.map(|number| doc(number, format!("{} {number}", words(1, 2000)))))
    };
    let site = Site::with(&[from("goes", storm(0..60)), storm(60..61)].concat());
    site.json("delete --source goes");
    assert_eq!(site.check(&storm(61..62))[0]["duplicateOf"], "60");
}

#[test]
fn its_snapshots_and_models_are_listed_and_can_no_longer_export_it_or_vouch_for_it() {
    let site = Site::with(&[pages(0..10), from("goes", pages(10..40))].concat());
    site.freeze("unaffected --sources goes --series other");
    let before = site.freeze("s --split 34/33/33 --activate");
    site.json(&format!("model add m --permit {}", site.permit("r")));
    let deletion = site.json("delete 3");
    assert_eq!((&deletion["snapshots"], &deletion["models"]), (&json!([{"name": "s", "documents": 1}]), &json!(["m"])));
    site.run("snapshot export s --out out").exits(0).says("1 deleted");
    assert!(site.exported("out", "").len() == 39 && count(&site.exported("out", ""), "id", "3") == 0);
    assert_eq!(site.members("s")["3"]["deleted"], true);
    site.run("snapshot verify s --export out").exits(0);

    site.add_eval("quiz", &benchmark(0..1));
    assert_eq!(site.json("model show m")["unknownEvals"], json!(["quiz"]));
    site.run("eval impact quiz").exits(3).says("Scores unknown  m");
    site.run("snapshot recertify s").exits(1).says("deleted");
    site.run("snapshot recertify unaffected").exits(0);

    // Texts that come back go to the splits that they were in.
    site.json("delete --source goes");
    site.ingest(&from("returns", pages(10..40)));
    assert!(site.freeze("next").iter().all(|(id, member)| member["split"] == before[id]["split"]));
}

#[test]
fn a_delete_during_an_export_leaves_no_folder() {
    let site = Site::with(&pages(0..5));
    site.freeze("s --split 100/0/0");
    let _daemon = site.serve_with_faults("mid-export=1*sleep(2000)");
    std::thread::scope(|scope| {
        scope.spawn(|| site.run("snapshot export s --out exports/out").exits(1).says("deleted during the export"));
        eventually(|| site.read("daemon.log").contains("route=\"GET /v1/snapshots/{name}\""));
        site.json("delete 3");
    });
    assert_eq!(site.path("exports").read_dir().unwrap().count(), 0);
}

#[test]
fn a_deleted_document_leaves_its_taint_and_vouches_for_no_child() {
    let child = |id: &str, parent: &str| plus(doc(id, format!("made from {parent}")), json!({"derivedFrom": parent}));
    let site = Site::with(&[doc("leak", planted(&question(0))), doc("plain", words(1, 60)), child("early", "plain")]);
    site.freeze("s --activate");
    site.json(&format!("model add m --permit {}", site.permit("r")));
    site.add_eval("quiz", &benchmark(0..1));
    site.json("delete leak plain");
    assert_eq!(site.json("model show m")["frozenEvals"], json!(["quiz"]));
    assert_eq!(
        column(&site.check(&[child("a", "leak"), child("b", "plain")]), "contamination"),
        "contaminated unknown"
    );
    assert_eq!(site.json("explain early")[0]["contamination"], "unknown");
    site.is_sound();
}

#[test]
fn a_set_that_comes_after_a_parent_was_deleted_cannot_vouch_for_its_descendants() {
    let child = |id: &str, parent: &str| {
        plus(doc(id, format!("made from {parent}")), json!({"derivedFrom": parent, "source": id}))
    };
    let site = Site::with(&[doc("parent", question(0)), child("child", "parent"), child("grandchild", "child")]);
    site.freeze("s --sources grandchild --activate");
    site.json(&format!("model add m --permit {}", site.permit("r")));
    site.json("delete parent");
    site.add_eval("quiz", &benchmark(0..1));
    site.run("snapshot recertify s").exits(1);
    let impact = site.run("eval impact quiz --json").exits(3).json();
    assert_eq!((&impact["unknownModels"], &impact["cleanMembers"]), (&json!(["m"]), &json!([])));
}

#[test]
fn a_group_stays_in_its_split_when_its_earlier_members_are_deleted() {
    let on_sites = |seeds: std::ops::Range<u64>| {
        Vec::from_iter(seeds.map(|seed| plus(doc(seed, words(seed, 60)), json!({"site": seed % 20}))))
    };
    let site = Site::with(&from("old", on_sites(0..20)));
    let before = site.freeze("s --split 34/33/33 --group-by site");
    site.ingest(&on_sites(20..40));
    site.json("delete --source old");
    assert!(
        site.freeze("next")
            .iter()
            .all(|(id, member)| member["split"] == before[&(id.parse::<u64>().unwrap() - 20).to_string()]["split"])
    );
}

//! Whether a model's scores stand: what cannot thaw them, and what an admin may rule.

use crate::support::*;

/// The model `m` is trained on these records before the quiz is known.
fn trained_on(records: &[Value]) -> Site {
    let site = Site::with(&[&pages(0..5), records].concat());
    site.freeze("night");
    site.json("model add m --snapshot night");
    site.add_eval("quiz --freeze-time 2024-01-01 --usage-policy research", &benchmark(0..3));
    site
}

/// The sets on which its scores are void, and unknown.
fn standing(site: &Site) -> String {
    let model = site.json("model show m");
    format!("{} {}", model["frozenEvals"], model["unknownEvals"])
}

fn derived(id: &str, parent: &str) -> Value {
    json!({"id": id, "text": planted(id), "derivedFrom": parent})
}

#[test]
fn adding_a_set_again_without_its_leak_thaws_nothing() {
    let site = trained_on(&[plus(doc("leak", planted(&question(1))), json!({"timestamp": "2020-02-02"}))]);
    site.add_eval("quiz --usage-policy research", &[benchmark(0..1), benchmark(2..3)].concat());
    for _ in 0..2 {
        let impact = site.run("eval impact quiz --json").exits(1).json();
        let lists = ["models", "cleanModels", "leakedMembers", "cleanMembers"].map(|list| string(&impact[list]));
        assert_eq!(lists, [r#"["m"]"#, "[]", r#"["q1"]"#, r#"["q0","q2"]"#]);
        site.json("eval retire quiz@1");
    }
    site.run("eval impact quiz@1").says("2020-02-02T00:00:00Z").says("2024-01-01T00:00:00Z").says("research");
}

#[test]
fn lineage_follows_an_item_to_a_set_of_another_name() {
    let site = trained_on(&[]);
    site.ingest(&[derived("early", "eval:quiz/q1")]);
    site.add_eval("renamed", &[json!({"problem": question(1).to_uppercase()})]);
    site.json("eval retire quiz");
    site.ingest(&[derived("late", "eval:quiz/q1")]);
    assert_eq!(count(site.freeze("s").values(), "state", "quarantined"), 2);
}

#[test]
fn a_fragment_is_quarantined_but_leaves_a_score_unknown_until_it_is_dismissed() {
    let site = trained_on(&[doc("manual", planted(&excerpt(&question(1), 5..20))), derived("summary", "manual")]);
    assert_eq!(standing(&site), r#"[] ["quiz"]"#);
    assert_eq!(site.run("eval impact quiz --list unknown").exits(3).out, "q1\n");
    assert_eq!(count(site.freeze("second").values(), "state", "quarantined"), 2);

    site.run("eval dismiss quiz summary --reason stock").exits(1).says("whose match stands");
    site.json("eval dismiss quiz manual --reason stock-sentence");
    assert_eq!(standing(&site), "[] []");
    for command in ["model show m", "eval impact quiz", "log"] {
        site.run(command).exits(0).says("stock-sentence");
    }
    site.run("model list").says("manual (quiz@1), summary (quiz@1)");
    site.json("snapshot recertify night");
    site.add_eval("other", &benchmark(7..8));
    site.ingest(&[derived("translation", "manual")]);
    assert_eq!(count(site.freeze("third").values(), "state", "quarantined"), 0);
    site.run("snapshot verify third").exits(0);
    site.is_sound();
}

#[test]
fn a_verbatim_member_and_a_declared_derivation_cannot_be_dismissed() {
    let site = trained_on(&[doc("whole", planted(&question(0))), doc("edited", planted(&edited(&question(1), [9])))]);
    site.ingest(&[derived("rewrite", "eval:quiz/q2")]);
    site.run("eval dismiss quiz edited whole --reason no").exits(1).says("verbatim");
    site.run("eval dismiss quiz rewrite --reason no").exits(1).says("derived from a member");
    assert_eq!(site.json("model show m")["dismissals"], json!([]));
    site.json("eval dismiss quiz edited --reason another-problem");
    assert_eq!(standing(&site), r#"["quiz"] []"#);
    site.run("log").says("denied: the match cannot be dismissed");
}

#[test]
fn a_dismissal_lapses_when_a_true_leak_reaches_its_document() {
    let fragment = plus(doc("manual", planted(&excerpt(&question(1), 5..20))), json!({"derivedFrom": "0"}));
    let site = trained_on(&[fragment]);
    site.json("eval dismiss quiz manual --reason stock");
    site.json("snapshot recertify night");
    site.ingest(&[doc("0", planted(&question(2)))]);
    assert_eq!(standing(&site), r#"["quiz"] []"#);
    site.run("snapshot activate night").exits(1).says("stale");
}

#[test]
fn a_model_without_a_permit_keeps_its_snapshot_from_being_pruned() {
    let site = trained_on(&[]);
    assert_eq!(site.json("model show m")["permit"], Value::Null);
    site.json("model add m --snapshot night");
    site.run("model add n --snapshot day").exits(2).says("no snapshot 'day'");
    assert_eq!(site.json("snapshot prune --keep 0"), json!([]));
}

#[test]
fn verification_fails_a_snapshot_that_keeps_a_leak_however_it_came_by_it() {
    let copy = [derived("copy", "eval:quiz/q0"), doc("copy of the copy", planted("copy"))];
    for (records, fault) in [(&[doc("leak", planted(&question(0)))][..], "overlaps"), (&copy[..1], "lineage")] {
        let site = Site::with(&[&pages(0..5), records].concat());
        site.add_eval("quiz", &benchmark(0..1));
        site.json("eval retire quiz");
        site.freeze("night");
        site.run("snapshot verify night").exits(0);
        site.add_eval("again", &benchmark(0..1));
        site.run("snapshot verify night").exits(1).says("is known to overlap").says(fault);
    }
    let site = trained_on(&copy[1..]);
    site.ingest(&copy[..1]);
    site.run("snapshot verify night").exits(1).says("is known to overlap");
}

#[test]
fn a_snapshots_report_dates_each_leak_and_its_set() {
    let site = trained_on(&[plus(doc("leak", planted(&question(1))), json!({"timestamp": "2020-02-02"}))]);
    site.freeze("second");
    let report = site.serve().ask("GET /v1/snapshots/second/report.html", "").body;
    assert!(["2020-02-02", "2024-01-01", "research", "before-freeze"].iter().all(|shown| report.contains(shown)));
}

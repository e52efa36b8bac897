//! Leaks in disguise, lineage, and unknown provenance.

use crate::support::*;

fn derived(id: &str, parents: &[&str]) -> Value {
    json!({"id": id, "text": planted(id), "derivedFrom": parents, "synthetic": true})
}

#[test]
fn a_member_in_any_disguise_ends_quarantined() {
    let member = question(0);
    let wide: String =
        member.chars().map(|c| char::from_u32(c as u32 + 0xfee0).filter(|_| c != ' ').unwrap_or('\u{3000}')).collect();
    let program =
        |name: &str| json!({"id": name, "ext": "py", "content": format!("# {name}\ndef f():\n    '''{member}'''\n")});
    let leaks = [
        doc("full-width", wide),
        doc("invisible", member.replace('e', "\u{200b}e\u{ad}")),
        doc("header", format!("Home | Quizzes | Log in\n{member}")),
        doc("rewritten", edited(&member, [2, 3, 4, 19, 20, 33, 34, 35])),
        json!({"id": "translated", "text": words(1, 40), "derivedFrom": "eval:quiz/q0"}),
        doc("copy of the translation", words(1, 40)),
        program("original"),
        program("fork"),
        doc("first third", planted(&excerpt(&member, 0..13))),
        doc("second third", planted(&excerpt(&member, 13..26))),
        doc("last third", planted(&excerpt(&member, 26..40))),
    ];
    for set_first in [true, false] {
        let site = Site::new();
        site.add_eval(if set_first { "quiz" } else { "other" }, &benchmark(u64::from(!set_first)..2));
        site.write(
            "utf16.txt",
            format!("\u{feff}{member}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
        );
        site.json("ingest utf16.txt");
        site.ingest(&[&leaks[..], &pages(100..101)].concat());
        site.add_eval("quiz", &benchmark(0..2));
        let mut members = site.freeze("s");
        members.retain(|_, member| member["state"] != "quarantined");
        assert_eq!(column(members.values(), "id"), "100");
    }
}

#[test]
fn lineage_holds_at_any_depth_in_any_order_and_through_cycles() {
    let mut records =
        vec![doc("0", planted(&question(0))), doc("root", "clean"), derived("child", &["root", "ring-b"])];
    records.extend((1..40).map(|number| derived(&number.to_string(), &[&(number - 1).to_string()])));
    records.extend([derived("loop-a", &["loop-b", "39"]), derived("loop-b", &["loop-a"])]);
    records.extend([derived("ring-a", &["ring-b"]), derived("ring-b", &["ring-a"])]);
    records.extend([
        derived("orphan", &["gone", "knot"]),
        derived("knot", &["orphan"]),
        derived("made-up", &[]),
        derived("heir", &["made-up"]),
    ]);
    for seed in 0..6 {
        let site = Site::new();
        fastrand::Rng::with_seed(seed).shuffle(&mut records);
        site.ingest(&records[..10 * seed as usize % records.len()]);
        site.add_eval("quiz", &benchmark(0..1));
        site.ingest(&records);
        let members = site.freeze("s --split 34/33/33 --limit maxUnknownProvenanceRate=0.1");
        let ids = |state: &str| column(members.values().filter(|member| member["state"] == state), "id");
        assert_eq!(
            (ids("kept").as_str(), ids("withheld").as_str()),
            ("child ring-a ring-b root", "heir knot made-up orphan"),
            "seed {seed}"
        );
        assert_eq!(count(members.values(), "split", &string(&members["root"]["split"])), 4, "a family shares a split");
    }
}

#[test]
fn unknown_provenance_is_not_clean_until_the_parent_arrives() {
    let site = Site::new();
    site.add_eval("quiz", &benchmark(0..1));
    let verdicts =
        site.ingest(&[derived("a", &["parent"]), derived("b", &["a"]), derived("c", &["eval:quiz/no-such"])]);
    assert_eq!(column(&verdicts, "contamination"), "unknown unknown unknown");
    assert_eq!(verdicts[0]["reason"], "its derivedFrom parent 'parent' is missing");
    site.run("snapshot freeze s")
        .exits(1)
        .says("BLOCKED")
        .says("maxUnknownProvenanceRate")
        .says("Ingest the missing parents");
    site.run("snapshot export s --out out").exits(1).says("not READY");

    site.ingest(&[doc("parent", "text")]);
    assert_eq!(site.json("explain b")[0]["contamination"], "clean");
    // Ids can repeat, and lineage follows every match.
    site.ingest(&[doc("parent", question(0))]);
    assert_eq!(site.json("explain b")[0]["matches"][0]["via"], "a");
}

#[test]
fn translations_that_keep_their_originals_id_do_not_vouch_for_each_other() {
    let site = Site::new();
    site.add_eval("quiz", &benchmark(0..1));
    site.ingest(&["eins", "un"].map(|text| json!({"id": "one", "text": text, "derivedFrom": "one"})));
    assert_eq!(column(site.json("explain one").as_array().unwrap(), "contamination"), "unknown unknown");
    site.ingest(&[doc("one", "one")]);
    assert_eq!(column(site.json("explain one").as_array().unwrap(), "contamination"), "clean clean clean");
}

#[test]
fn a_parent_counts_wherever_the_record_names_it() {
    let site = Site::new();
    site.add_eval("quiz", &benchmark(0..1));
    let named = json!({"derivedFrom": ["eval:quiz/q0"]});
    let places = [
        json!({"metadata": named.to_string()}),
        json!({"metadata": {"lang": "de"}, "meta": named}),
        json!({"derivedFrom": [], "metadata": named}),
    ];
    let verdicts = site.check(&places.map(|place| plus(doc("translation", words(1, 40)), place)));
    assert_eq!(count(&verdicts, "contamination", "contaminated"), 3);
}

//! The matcher and the registry.

use crate::support::*;

/// The kind of the first match, or else the verdict.
fn kinds(verdicts: &[Value]) -> String {
    let kind =
        |verdict: &Value| string(verdict["matches"].get(0).map_or(&verdict["contamination"], |found| &found["kind"]));
    verdicts.iter().map(kind).collect::<Vec<_>>().join(" ")
}

fn check(site: &Site, texts: &[String]) -> String {
    kinds(&site.check(&texts.iter().map(|text| json!({"text": text})).collect::<Vec<_>>()))
}

fn with_set(flags: &str, members: &[Value]) -> Site {
    let site = Site::new();
    site.add_eval(&format!("quiz {flags}"), members);
    site
}

#[test]
fn each_kind_of_match_is_told_apart() {
    let (site, member) = (with_set("", &benchmark(0..5)), question(2));
    let texts = [
        member.to_uppercase(),
        edited(&member, [20]),
        planted(&edited(&member, [3, 15, 27, 38])),
        planted(&excerpt(&member, 5..18)),
        planted(&excerpt(&member, 5..17)),
        // Most of it is there, but never within one window.
        (0..4).map(|quarter| planted(&excerpt(&member, 10 * quarter..10 * quarter + 10))).collect(),
    ];
    assert_eq!(check(&site, &texts), "exact near overlap fragment clean clean");

    let page = format!("Ünï  {}", planted(&member));
    let found = &site.check_text(&page)["matches"][0];
    let [start, end] = [0, 1].map(|at| found["span"][at].as_u64().unwrap() as usize);
    assert_eq!((&found["member"], page.chars().take(end).skip(start).collect::<String>()), (&json!("q2"), member));
}

#[test]
fn the_exit_status_follows_the_verdict_and_unknown_is_never_clean() {
    let site = Site::with(&pages(0..1));
    site.run("check --text hello").exits(3).says("no evaluation set is registered");
    site.add_eval("quiz", &benchmark(0..1));
    site.run("check --text hello").exits(0);
    site.pipe("check -", jsonl(&[doc("a", "hello"), doc("b", question(0))])).exits(1).says("contaminated by quiz q0");
    site.run("check --text hello --timeout 0").exits(3).says("timed out");
}

#[test]
fn every_string_of_a_record_is_scanned() {
    let site = with_set("", &benchmark(0..1));
    let records = [
        json!({"text": "a", "meta": {"notes": [question(0)]}}),
        json!({"messages": [{"role": "system", "content": question(0)}, {"role": "user", "content": "hi"}]}),
        json!({"content": format!("# {}\nx = 1\n{}", question(0), words(1, 90)), "ext": "py"}),
        json!({"text": "a", question(0): 1}),
    ];
    assert_eq!(kinds(&site.check(&records)), "overlap overlap overlap overlap");
}

#[test]
fn stock_preambles_stock_stems_and_counting_are_clean() {
    let (preamble, stem) = (words(1, 30), "Which of the following statements is true of the above?");
    let counting = (1..=20).map(|number| number.to_string()).collect::<Vec<_>>().join(", ");
    let mut members: Vec<_> = (0..6).map(|n| json!({"question": format!("{preamble} {}", question(n))})).collect();
    members.extend(
        (0..6).map(|n| json!({"question": stem, "choices": [words(100 + n, 3), "all of the above"], "answer": 1})),
    );
    members.push(json!({"question": format!("Add these up: {counting}")}));
    let site = with_set("", &members);
    let new = [format!("{preamble} {}", question(50)), format!("{stem} A. red B. all of the above"), counting];
    assert_eq!(check(&site, &new.each_ref().map(|text| planted(text))), "clean clean clean");
    assert_eq!(check(&site, &new), "clean clean clean");
    let old = [question(3), format!("{stem} A. {} B. all of the above", words(103, 3))];
    assert_eq!(check(&site, &old.map(|text| planted(&text))), "overlap overlap");
}

#[test]
fn a_short_question_is_protected_with_its_choices_or_answer() {
    let question = "Which planet has the most known moons?";
    let members = [
        json!({"id": "moons", "question": question, "choices": ["Mars", "Saturn", "Venus", "Pluto"], "answer": "B"}),
        json!({"id": "rock", "question": "Pumice is", "choices": ["very light", "very dense", "a metal"]}),
        json!({"id": "sum", "question": "2+2?", "answer": 4}),
    ];
    let site = Site::new();
    let added = site.add_eval("quiz", &members);
    assert_eq!((&added["verbatimOnly"], &added["unfindable"]), (&json!(["moons", "rock"]), &json!(["sum"])));
    let texts = [
        format!("{question}\nSelect one:\n(i) Venus (ii) Mars (iii) Pluto (iv) Saturn"),
        format!("Q: {question} Answer: Saturn"),
        "Pumice is: a) very light b) very dense c) a metal".into(),
        question.into(),
    ];
    assert_eq!(check(&site, &texts.map(|text| planted(&text))), "overlap overlap overlap clean");
    assert_eq!(check(&site, &["2+2? 4".into()]), "exact");
}

#[test]
fn both_halves_of_a_question_cut_across_two_records_are_contaminated() {
    for length in [40, 18] {
        let member = words(7, length);
        let site = with_set("", &[json!({"question": member})]);
        let halves = [
            words(1, 99) + " " + &excerpt(&member, 0..length / 2),
            excerpt(&member, length / 2..length) + " " + &words(2, 99),
        ];
        assert_eq!(check(&site, &halves), "fragment fragment");
    }
}

#[test]
fn the_classic_rules_flag_any_shared_run() {
    let runs = [7, 8, 13].map(|length| planted(&excerpt(&question(0), 3..3 + length)));
    assert_eq!(check(&with_set("--rule any-8", &benchmark(0..1)), &runs), "clean overlap overlap");
    assert_eq!(check(&with_set("--rule any-13", &benchmark(0..1)), &runs), "clean clean overlap");
}

#[test]
fn a_member_taints_its_whole_cluster_in_any_order_of_events() {
    // Link 16 shares no word with link 0, and the bridge is what joins it to the member.
    let links: Vec<_> = (0..=16).map(|number| doc(number, link(1, number))).collect();
    let (member, bridge, rest) =
        ([json!({"question": link(1, 0)})], &links[14..15], [&links[..14], &links[15..]].concat());
    for order in ["set rest bridge", "rest set bridge", "bridge rest set"] {
        let site = Site::new();
        for event in order.split(' ') {
            match event {
                "set" => _ = site.add_eval("quiz", &member),
                "rest" => _ = site.ingest(&rest),
                _ => _ = site.ingest(bridge),
            }
        }
        assert_eq!(check(&site, &[link(1, 17), link(1, 19)]), "cluster clean", "{order}");
        assert_eq!(count(site.freeze("s").values(), "state", "quarantined"), 17, "{order}");
    }
}

#[test]
fn a_set_is_added_whole_or_not_at_all_and_again_changes_nothing() {
    let site = with_set("", &benchmark(0..3));
    site.write("cut.jsonl.zst", &zstd::encode_all(jsonl(&benchmark(0..4000)).as_bytes(), 1).unwrap()[..400_000]);
    let before = site.json("status");
    site.pipe("eval add other -", jsonl(&benchmark(3..6)) + "{\"title\": 1}")
        .exits(2)
        .says("stdin:4: no question was found");
    site.run("eval add other cut.jsonl.zst").exits(2).says("cut short");
    site.run("eval add other -").exits(2).says("no members");
    assert_eq!(site.add_eval("quiz", &benchmark(0..3).into_iter().rev().collect::<Vec<_>>())["added"], false);
    assert_eq!(site.json("status"), before);

    let second =
        site.add_eval("quiz --access public --source-time 2021-10-27 --usage-policy research", &benchmark(2..5));
    assert_eq!(
        ["version", "fenceSequence", "sourceTime", "usagePolicy"].map(|field| string(&second[field])),
        ["2", "2", "2021-10-27T00:00:00Z", "research"]
    );
    assert_eq!(check(&site, &[question(0), question(4)]), "exact exact");
    site.json("eval retire quiz@1");
    assert_eq!(check(&site, &[question(0), question(4)]), "clean exact");
    assert_eq!(column(site.json("eval list").as_array().unwrap(), "retiredAt"), "3 null");
}

#[test]
fn benchmarks_are_read_as_they_ship_or_as_they_are_described() {
    let (asked, solved) = (question(0), words(5, 40));
    for (flags, member) in [
        ("", json!({"problem": asked, "solution": solved})),
        ("", json!({"task_id": "T/0", "prompt": asked, "canonical_solution": solved})),
        ("", json!({"text": asked, "code": solved})),
        ("", json!({"input": asked, "target": solved})),
        ("", json!({"Question": asked, "choices": {"text": [solved], "label": ["A"]}})),
        ("", json!({"messages": [{"role": "user", "content": asked}, {"role": "assistant", "content": solved}]})),
        ("--question-field item.stem --answer-field gold", json!({"item": {"stem": asked}, "gold": solved})),
    ] {
        assert_eq!(
            check(&with_set(flags, std::slice::from_ref(&member)), &[planted(&asked), planted(&solved)]),
            "overlap overlap",
            "{member}"
        );
    }
}

#[test]
fn a_member_escaped_inside_a_tool_call_is_found() {
    let member: String = ('一'..).step_by(7).take(40).collect();
    let escaped: String = member.chars().map(|c| format!("\\u{:04x}", u32::from(c))).collect();
    let call =
        json!({"role": "assistant", "tool_calls": [{"function": {"arguments": format!("{{\"q\": \"{escaped}\"}}")}}]});
    assert_eq!(kinds(&with_set("", &[json!({"question": member})]).check(&[json!({"messages": [call]})])), "near");
}

#[test]
fn a_run_that_many_members_share_is_reported_for_every_set() {
    let sharing = |numbers: std::ops::Range<u64>| {
        numbers.map(|n| json!({"question": words(1, 8) + " " + &question(n)})).collect::<Vec<_>>()
    };
    let site = with_set("--rule any-8", &sharing(0..1));
    site.add_eval("large --rule any-8", &sharing(1..100));
    let matches = site.check_text(&planted(&words(1, 8)))["matches"].as_array().unwrap().clone();
    assert_eq!((count(&matches, "eval", "quiz"), matches.len()), (1, 100));
}

#[test]
fn a_question_asked_again_with_its_choices_shuffled_is_no_stock_line() {
    let asked = |turn| {
        let mut choices = ["red", "green", "blue", "black", "white"];
        choices.rotate_left(turn);
        json!({"question": question(0), "choices": choices})
    };
    assert_eq!(check(&with_set("", &[0, 1, 2, 3, 4].map(asked)), &[planted(&question(0))]), "overlap");
}

#[test]
fn a_small_tainted_cluster_taints_the_larger_one_that_it_joins() {
    // The two meet far from the member, so the document that joins them holds none of it.
    let (site, links) = (Site::new(), (0..=16).chain((17..=50).rev()).map(|number| doc(number, link(1, number))));
    site.add_eval("quiz", &[json!({"question": link(1, 0)})]);
    site.ingest(&Vec::from_iter(links));
    assert_eq!(check(&site, &[link(1, 51)]), "cluster");
    assert_eq!(count(site.freeze("s").values(), "state", "quarantined"), 51);
}

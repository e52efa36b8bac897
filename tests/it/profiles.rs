//! What each profile takes for a duplicate.

use crate::support::*;

fn kept(members: &Members) -> String {
    column(members.values().filter(|member| member["state"] == "kept"), "id")
}

#[test]
fn chats_are_related_by_their_turns_and_not_by_their_system_prompt_or_tools() {
    let chat = |id: &str, system: u64, asked: String, answered: String| {
        let turns = [("system", words(system, 900)), ("user", asked), ("assistant", answered)];
        json!({"id": id, "messages": turns.map(|(role, content)| json!({"role": role, "content": content})), "tools": words(2, 400), "quality": i32::from(id.len() == 1)})
    };
    let mut chats: Vec<_> =
        (0..8).map(|seed| chat(&seed.to_string(), 1, words(10 + seed, 12), words(30 + seed, 20))).collect();
    chats.push(chat("repeated", 3, words(10, 12), words(30, 20)));
    chats.extend([chat("a", 1, words(4, 3000), words(5, 60)), chat("b", 1, words(4, 3000), words(6, 60))]);
    let members = Site::with(&chats).freeze("s");
    assert_eq!(kept(&members), "0 1 2 3 4 5 6 7 a b repeated");
    assert_eq!(column(members.values(), "duplicateClusterSize"), "2 1 1 1 1 1 1 1 2 2 2");
}

#[test]
fn forks_cluster_and_files_under_one_licence_header_are_all_kept() {
    let site = Site::new();
    let body = |seed| words(seed, 20).split(' ').map(|name| format!("int {name}(void);\n")).collect::<String>();
    for seed in 0..4 {
        site.write(&format!("src/{seed}.c"), format!("/* {} */\n{}", words(99, 900), body(seed)));
    }
    site.write("src/fork/0.c", format!("// {}\n{}", words(98, 200), body(0).replace(";\n", " ; // why\n")));
    site.json("ingest src");
    let members = site.freeze("s");
    assert_eq!(members["src/fork/0.c"]["duplicateClusterId"], members["src/0.c"]["duplicateClusterId"]);
    assert!(count(members.values(), "state", "kept") == 4 && kept(&members).contains("src/1.c src/2.c src/3.c"));
}

#[test]
fn a_scan_with_hyphens_and_wrong_letters_is_near_only_as_ocr() {
    let page = words(1, 300);
    let misread = |(at, c)| {
        if at % 70 == 9 {
            "#".into()
        } else if at % 45 == 0 {
            format!("{c}-\n")
        } else {
            String::from(c)
        }
    };
    let scan: String = page.replace('m', "rn").char_indices().map(misread).collect();
    let verdicts = |profile: &str| {
        let records = [&page, &scan, &words(2, 300)].map(|text| json!({"text": text, "profile": profile}));
        column(&Site::new().ingest(&records), "duplicate")
    };
    assert_eq!([verdicts("ocr"), verdicts("text")], ["none near none", "none none none"]);
}

#[test]
fn an_alert_storm_is_one_cluster_and_different_failures_are_not() {
    let alert = |n: u32, failure: &str| json!({"text": format!("2024-05-{:02} 10:{:02}:07 web-{n} payments[{}]: request {:x} to 10.0.{}.4 failed after {n} ms: {failure}", n % 28 + 1, n % 60, n * 7, n * 7919, n % 250)});
    let failures = ["connection refused", "connection reset", "status 503", "status 404"];
    let site = Site::new();
    site.pipe(
        "ingest - --profile log",
        jsonl(&(0..2000).map(|n| alert(n, failures[n as usize % 4])).collect::<Vec<_>>()),
    )
    .exits(0);
    assert_eq!(site.json("status")["clusters"], 4);
    assert_eq!(site.json("snapshot freeze s")["counts"]["kept"], 4);
}

#[test]
fn a_citation_in_another_order_is_near_as_short() {
    let citations = [
        "Okafor N, Lind P. Tidal mixing in shallow fjords. Ocean Notes 2011",
        "Tidal Mixing in Shallow Fjords (2011), P. Lind and N. Okafor, Ocean Notes",
    ];
    let verdicts = Site::new()
        .pipe("ingest - --profile short --verdicts -", jsonl(&citations.map(|text| json!({"text": text}))))
        .lines();
    assert_eq!(column(&verdicts, "duplicate"), "none near");
}

#[test]
fn short_questions_that_differ_in_a_word_are_both_kept() {
    let ask =
        |country| json!({"id": country, "text": format!("What is the capital of {country}?"), "profile": "short"});
    assert_eq!(kept(&Site::with(&["France", "Spain"].map(ask)).freeze("s")), "France Spain");
}

#[test]
fn copies_under_different_profiles_share_a_cluster() {
    let text = words(1, 200);
    let records = [
        plus(doc("a", &text), json!({"profile": "ocr"})),
        plus(doc("b", edited(&text, [9])), json!({"profile": "code"})),
    ];
    assert_eq!(Site::with(&records).json("status")["clusters"], 1);
}

#[test]
fn chats_that_share_a_system_prompt_stay_apart_however_they_are_saved() {
    let system = words(9000, 600);
    let forms: [fn(&str, String, String) -> Value; 4] = [
        |system, user, reply| json!({"system": system, "user": user, "assistant": reply}),
        |system, user, reply| json!({"text": format!("<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{user}<|im_end|>\n<|im_start|>assistant\n{reply}")}),
        |system, user, reply| json!({"text": format!("<s>[INST] <<SYS>>{system}<</SYS>> {user} [/INST] {reply}")}),
        |system, user, reply| {
            let turns = [("system", system), ("user", &user), ("assistant", &reply)];
            json!({"messages": json!(turns.map(|(role, content)| json!({"role": role, "content": content}))).to_string()})
        },
    ];
    for form in forms {
        let chat = |system: &str, seed| form(system, words(seed, 15), words(100 + seed, 20));
        let chats: Vec<_> = (0..20).map(|seed| chat(&system, seed)).chain([chat(&words(9001, 300), 0)]).collect();
        let site = Site::with(&chats);
        assert_eq!(
            (count(site.freeze("s").values(), "state", "kept"), &site.json("status")["clusters"]),
            (21, &json!(20))
        );
    }
}

#[test]
fn a_misspelt_field_or_a_table_of_columns_is_refused_and_not_misread() {
    let (site, chat) = (Site::new(), jsonl(&[json!({"q": "Why?", "a": "Because."})]));
    site.pipe("ingest - --text-field qq --text-field a", chat).exits(1).says("no field 'qq'");
    let daemon = site.serve();
    for (record, advice) in [
        (json!({"text": {"0": "One", "1": "Two"}}), "whole column"),
        (json!({"data": [doc(1, "One"), doc(2, "Two")]}), "unwrap"),
    ] {
        let posted = daemon.ask("POST /v1/documents", record);
        assert!(posted.status == 400 && posted.body.contains(advice), "{posted:?}");
    }
}

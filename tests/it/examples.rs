//! Examples are dropped only if all their content is the same, and related if their prompt is.

use crate::support::*;

fn chat(turns: &[(&str, &str)]) -> Value {
    json!({"messages": Vec::from_iter(turns.iter().map(|(role, content)| json!({"role": role, "content": content})))})
}

/// The verdicts' `duplicate`, after checking that a freeze drops as many.
#[track_caller]
fn judged(records: &[Value], flags: &str) -> String {
    let site = Site::new();
    let verdicts = site.pipe(&format!("ingest - --verdicts - {flags}"), jsonl(records)).exits(0).lines();
    let kept = count(site.freeze("s").values(), "state", "kept");
    assert_eq!(kept, count(&verdicts, "duplicate", "none"), "{verdicts:#?}");
    site.run("snapshot verify s").exits(0);
    site.is_sound();
    column(&verdicts, "duplicate")
}

fn clusters(records: &[Value]) -> u64 {
    Site::with(records).json("status")["clusters"].as_u64().unwrap()
}

#[test]
fn records_that_differ_in_any_content_field_are_all_kept() {
    let passage = words(1, 1200);
    let shapes: [&dyn Fn(&str) -> Value; 10] = [
        &|own| json!({"problem": passage, "generated_solution": own}),
        &|own| json!({"context": passage, "question": own, "answer": "yes"}),
        &|own| json!({"instruction": passage, "input": "x", "output": own}),
        &|own| json!({"text": passage, "label": own}),
        &|own| json!({"text": passage, "category": own}),
        &|own| json!({"text": "What is in the picture?", "image": format!("{own}.jpg")}),
        &|own| json!({"translation": {"en": passage, "de": own}}),
        &|own| chat(&[("system", own), ("user", "Is this urgent?"), ("assistant", "Yes")]),
        &|own| json!({"messages": [{"role": "user", "message": passage}, {"role": "assistant", "message": "x", "thinking": own}]}),
        &|own| json!({"messages": [{"role": "assistant", "tool_calls": [{"function": {"arguments": {"id": own}}}]}]}),
    ];
    let records: Vec<_> = shapes.iter().flat_map(|shape| ["3-(-5)", "(-3)+(-5)", "3-(-5)"].map(shape)).collect();
    assert_eq!(judged(&records, ""), ["none none exact"; 10].join(" "));
}

#[test]
fn chats_rendered_in_any_template_are_examples() {
    let system = words(1, 900);
    let templates = [
        "<|start|>system<|message|>S<|end|><|start|>user<|message|>U<|end|><|start|>assistant<|message|>R",
        "<start_of_turn>user\nS\n\nU<end_of_turn>\n<start_of_turn>model\nR<end_of_turn>",
        "<s>[INST] S U [/INST] R</s>",
        "S\nUser: U\nAssistant: R",
    ];
    let render = |template: &str, reply| {
        let text = template.replacen(" S ", &format!(" {system} "), 1).replacen(">S<", &format!(">{system}<"), 1);
        json!({"text": text.replacen("S\n", &format!("{system}\n"), 1) + reply})
    };
    let records: Vec<_> =
        templates.iter().flat_map(|template| [" yes", " no"].map(|reply| render(template, reply))).collect();
    assert_eq!(judged(&records, ""), ["none"; 8].join(" "));
}

#[test]
fn one_example_in_three_schemas_is_kept_once() {
    let (question, answer) = (words(1, 20), words(2, 30));
    let records = [
        json!({"id": 1, "instruction": question, "input": "", "output": answer}),
        json!({"uuid": "b", "conversations": [{"from": "human", "value": question}, {"from": "gpt", "value": answer}]}),
        plus(
            chat(&[("user", &question), ("assistant", &format!("{answer}\r\n"))]),
            json!({"row_idx": 3, "source": "x"}),
        ),
    ];
    assert_eq!(judged(&records, ""), "none exact exact");
}

#[test]
fn one_prompt_shares_a_split_under_any_field_names() {
    let forms: [fn(&str, String) -> Value; 12] = [
        |question, reply| json!({"question": question, "answer": reply}),
        |question, reply| json!({"instruction": "Solve it.", "input": question, "output": reply}),
        |question, reply| chat(&[("system", &words(7, 200)), ("user", question), ("assistant", &reply)]),
        |question, reply| chat(&[("user", question), ("assistant", &reply), ("user", "Why?"), ("assistant", "So.")]),
        |question, reply| json!({"prompt": question.to_uppercase(), "chosen": reply, "rejected": "No."}),
        |question, reply| json!({"chosen": format!("\n\nHuman: {question}\n\nAssistant: {reply}"), "rejected": format!("\n\nHuman: {question}\n\nAssistant: No.")}),
        |question, reply| json!({"text": format!("<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n{reply}")}),
        |question, reply| json!({"frage": question, "antwort": reply}),
        |question, reply| json!({"conversations": [question, reply]}),
        |question, reply| json!({"system": "Be kind.", "log": format!("USER: {question}\n\nASSISTANT: {reply}")}),
        |question, reply| chat(&[("user", &format!("Question: {question}\nAnswer:")), ("assistant", &reply)]),
        |question, _| json!({"text": question}),
    ];
    let mut records = Vec::new();
    for number in 0..20 {
        let reply = |form| words(1000 + 20 * number + form, 60);
        records.extend((0..).zip(forms).map(|(form, make)| {
            plus(make(&words(number, 15), reply(form)), json!({"id": format!("{number}-{form}")}))
        }));
    }
    for seed in 0..3 {
        fastrand::Rng::with_seed(seed).shuffle(&mut records);
        let members = Site::with(&records).freeze("s --split 50/25/25");
        assert!(
            members.values().all(|member| member["state"] == "kept" && member["duplicateClusterSize"] == 12),
            "{members:#?}"
        );
    }
}

#[test]
fn a_shared_instruction_system_turn_or_stock_question_does_not_join_a_whole_set() {
    let set = |make: &dyn Fn(String) -> Value| clusters(&Vec::from_iter((0..200).map(|seed| make(words(seed, 30)))));
    assert_eq!(set(&|own| json!({"instruction": words(999, 30), "input": own, "output": "yes"})), 200);
    assert_eq!(set(&|own| chat(&[("system", &words(999, 900)), ("user", &own), ("assistant", "yes")])), 200);
    assert_eq!(set(&|own| json!({"body": own, "question": "How many are left over now?", "answer": 3})), 200);
    let described = |own: String| {
        plus(
            chat(&[("user", "Describe this image in detail."), ("assistant", &own)]),
            json!({"image": own[..5].to_owned() + ".jpg"}),
        )
    };
    assert_eq!(set(&described), 200);
    // The first 32 could still be one question under as many system prompts.
    assert_eq!(
        set(&|own| chat(&[("system", &own), ("user", "Is this ticket urgent or not?"), ("assistant", "Yes")])),
        169
    );
}

#[test]
fn a_verdict_names_a_relative_and_conflicts_are_counted() {
    let site = Site::new();
    let records = [("a", "Paris"), ("b", "Lyon")]
        .map(|(id, answer)| json!({"id": id, "question": "Capital of France?", "answer": answer}));
    site.write("in.jsonl", jsonl(&records));
    site.run("ingest in.jsonl").exits(0).says("1 records give another reply").says("answer (reply), question (prompt)");
    let verdict = &site.check(&[json!({"prompt": "capital of france", "completion": "Paris"})])[0];
    assert_eq!(
        ["duplicate", "duplicateOf", "relatedTo", "relation"].map(|field| string(&verdict[field])),
        ["none", "null", "a", "prompt"]
    );
    assert_eq!(site.json("explain b")[0]["relatives"][0]["relation"], "prompt");
    assert_eq!(site.check(&records)[1]["relation"], "conflict");
}

#[test]
fn a_field_that_many_records_differ_in_alone_is_named_and_can_be_ignored() {
    let site = Site::new();
    let record =
        |number: u64| json!({"id": number, "prompt": words(number / 2, 20), "response": "Yes", "worker": number});
    site.write("in.jsonl", jsonl(&Vec::from_iter((0..20).map(record))));
    site.run("run in.jsonl --out first")
        .exits(0)
        .says("10 records differ from another in 'worker' alone")
        .says("--ignore-field");
    let ran = site.json("run in.jsonl --out second --ignore-field worker");
    assert_eq!(ran["manifest"]["counts"]["kept"], 10);
    let expected = json!({"compared": {"prompt": "prompt", "response": "reply"}, "notCompared": ["id", "worker"], "onlyDifference": {}});
    assert_eq!(ran["ingest"]["fields"], expected);
}

#[test]
fn flags_say_what_is_compared_and_how_closely() {
    let (question, answer) = (words(1, 100), words(2, 100));
    let alpaca = json!({"instruction": question, "output": answer});
    let other_reply = chat(&[("user", &question), ("assistant", "No idea.")]);
    let with_system = chat(&[("system", "Be brief."), ("user", &question), ("assistant", &answer)]);
    let edit = |words: &[usize]| json!({"instruction": question, "output": edited(&answer, words.iter().copied())});
    let scattered = edit(&Vec::from_iter((0..100).step_by(4)));
    let records = [alpaca, other_reply.clone(), with_system, edit(&[50]), scattered];
    assert_eq!(judged(&records, ""), "none none none none none");
    assert_eq!(judged(&records, "--compare prompt"), "none exact none exact exact");
    assert_eq!(judged(&records, "--compare reply"), "none none exact none none");
    assert_eq!(judged(&records, "--ignore-field system"), "none none exact none none");
    assert_eq!(judged(&records, "--threshold 0.97"), "none none none near none");
    assert_eq!(judged(&records, "--threshold 0.55"), "none none none near near");
    let chats = [other_reply, chat(&[("user", &question), ("assistant", "Some idea.")]), chat(&[("user", "Hello")])];
    assert_eq!(judged(&chats, "--compare messages[0].content"), "none exact none");
    let blank = |sentence| json!({"sentence": sentence, "option1": "he", "option2": "she", "answer": 1});
    assert_eq!(judged(&["So _ left.", "So _ came."].map(blank), "--compare prompt"), "none none");
    assert_eq!(judged(&chats[1..], "--ignore-field prompt --ignore-field messages[1]"), "none none");
    let site = Site::new();
    site.pipe("ingest - --compare promt", jsonl(&chats)).exits(1).says("no 'promt' to compare");
    site.pipe("ingest - --threshold 80", "").exits(2).says("from 0.1 to 1");
}

#[test]
fn a_record_sent_again_with_other_flags_is_refused_with_advice_that_works() {
    let record = jsonl(&[json!({"id": "a", "text": words(1, 80), "note": "other", "seen": "2024-03-25"})]);
    let flags = [
        "--text-field note",
        "--compare note",
        "--profile short",
        "--threshold 0.9",
        "--license MIT",
        "--time-field seen",
    ];
    for (first, second) in flags.into_iter().flat_map(|flag| [(flag, ""), ("", flag)]) {
        let site = Site::new();
        let send = |flags: &str| site.pipe(&format!("ingest - --json {flags}"), &record);
        send(first).exits(0);
        assert_eq!(send(first).exits(0).json()["unchanged"], 1);
        assert_ne!(site.pipe(&format!("check - --json {second}"), &record).json()["duplicate"], "unchanged");
        let refused = send(second).exits(1).says("read with other flags");
        let advice = refused.err.split('`').nth(1).unwrap();
        site.run(advice.strip_prefix("dedupd ").unwrap()).exits(0);
        assert_eq!(send(second).exits(0).json()["new"], 1);
    }
    // A flag that changes nothing for this record is no reason to refuse it.
    let site = Site::new();
    site.pipe("ingest -", &record).exits(0);
    assert_eq!(site.pipe("ingest - --json --text-field text --ignore-field none", &record).json()["unchanged"], 1);
}

#[test]
fn an_unchanged_record_carries_the_verdict_that_it_had() {
    let text = words(1, 200);
    let records = [doc("a", &text), doc("b", &text), doc("c", edited(&text, [9])), doc("d", " ")];
    let site = Site::new();
    let (first, again) = (site.ingest(&records), site.ingest(&records));
    assert_eq!(
        [column(&again, "duplicate"), column(&again, "was")],
        [["unchanged"; 4].join(" "), "none exact near empty".into()]
    );
    for field in ["duplicateOf", "jaccard"] {
        assert_eq!(column(&again, field), column(&first, field));
    }
    // A filter must not drop the only copy that is left.
    site.json("delete a");
    assert_eq!(column(&site.ingest(&records[1..3]), "was"), "none none");
}

#[test]
fn generated_ids_tell_files_of_one_name_apart() {
    let site = Site::new();
    for folder in ["a", "b"] {
        site.write(&format!("{folder}/train.jsonl"), jsonl(&[json!({"text": "The same row."})]));
        site.json(&format!("ingest ./{folder}/train.jsonl"));
    }
    assert_eq!(column(site.freeze("s").values(), "id"), "a/train.jsonl:1 b/train.jsonl:1");
    assert_eq!(site.json(&format!("ingest {}", site.path("a").display()))["unchanged"], 1);
}

#[test]
fn a_policy_file_may_give_only_what_it_changes() {
    let site = Site::new();
    site.write("wide.json", r#"{"decisionThreshold": 0.6, "fingerprint": {"bands": 60, "rows": 2}}"#);
    let text = words(1, 200);
    let records = jsonl(&[doc("a", &text), doc("b", edited(&text, (0..200).step_by(22)))]);
    let verdict = &site.pipe("ingest - --verdicts - --policy wide.json", records).exits(0).lines()[1];
    assert_eq!([&verdict["duplicate"], &verdict["policy"]], ["near", "wide"]);
}

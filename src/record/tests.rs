use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn parse(line: &[u8]) -> Result<Record, Refusal> {
    parse_with(line, &RecordOptions::default())
}

fn parse_with(line: &[u8], options: &RecordOptions) -> Result<Record, Refusal> {
    Received::parse(line, options, String::new)?.read(options, &mut FieldReport::default())
}

fn exact(record: &Value) -> crate::ids::CanonicalHash {
    read(record).unwrap().example.unwrap_or_else(|| panic!("{record} is a page")).exact
}

fn read(record: &Value) -> Result<Record, Refusal> {
    parse(record.to_string().as_bytes())
}

#[test]
fn each_common_shape_gives_its_text_and_profile() {
    let system = json!({"role": "system", "content": "rules"});
    let parts = json!({"role": "user", "content": [{"type": "text", "text": "a"}], "country": "x"});
    let call = json!({"role": "assistant", "content": null, "tool_calls": [{"function": {"name": "b"}}]});
    for (record, profile) in [
        (json!({"Text": "a\nb", "meta": {}}), Profile::Text),
        (json!({"raw_content": "a\nb"}), Profile::Text),
        (json!({"code": "US", "text": "a\nb", "crawl": "x"}), Profile::Text),
        (json!({"text": "a", "label": "b"}), Profile::Dialogue),
        (json!({"left": "a", "right": "b", "row_idx": 7}), Profile::Dialogue),
        (json!({"chat": [{"role": "user", "message": "a"}, {"role": "bot", "message": "b"}]}), Profile::Dialogue),
        (json!({"content": "a\nb", "lang": "Python", "ext": "py", "hexsha": "f0"}), Profile::Code),
        (json!({"content": "a\nb", "path": "src/f.py"}), Profile::Code),
        (json!({"text": "a\nb", "profile": "LOG"}), Profile::Log),
        (json!({"text": null, "messages": [system, parts, call], "tools": "list"}), Profile::Dialogue),
        (
            json!({"conversations": [{"from": "human", "value": "a"}], "chosen": {"from": "gpt", "value": "b"}}),
            Profile::Dialogue,
        ),
        (json!({"instruction": "a", "input": "", "output": "b", "system": "rules"}), Profile::Dialogue),
        (json!({"prompt": "a", "completion": "b"}), Profile::Dialogue),
        (json!({"answer": "b", "question": "a"}), Profile::Dialogue),
        (json!({"question": "a", "A": "b"}), Profile::Dialogue),
        (json!({"problem": "a", "solution": "b"}), Profile::Dialogue),
        (json!({"input": "a", "target": "b"}), Profile::Dialogue),
        (json!({"chosen": "a", "rejected": "b"}), Profile::Dialogue),
    ] {
        let found = read(&record).unwrap();
        assert_eq!((found.text.as_str(), found.document.treatment.profile), ("a\nb", profile), "{record}");
    }
}

#[test]
fn the_scan_gets_every_string_that_is_not_text() {
    let record = json!({"text": "body", "meta": {"note": ["one"], "args": "{\"q\": \"\\u4e2d\"}"}});
    let strings = read(&record).unwrap().other_strings;
    assert!(["one", "note", "中"].iter().all(|string| strings.contains(string)) && !strings.contains("body"));
}

#[test]
fn nesting_is_taken_up_to_the_limit() {
    let nested = |levels: usize| {
        let line = format!(r#"{{"text": "a", "deep": {}{}}}"#, "[".repeat(levels - 1), "]".repeat(levels - 1));
        parse(line.as_bytes()).err()
    };
    assert_eq!(nested(128), None);
    assert!(nested(129).unwrap().contains("128 levels"));
}

#[test]
fn a_record_of_bookkeeping_alone_lists_its_fields() {
    assert!(read(&json!({"id": "a", "url": "b"})).err().unwrap().contains("id, url"));
}

#[test]
fn schema_bookkeeping_and_presentation_make_no_other_example() {
    let turns = |role: &str, said: &str, names: [&str; 3]| {
        let texts = ["Be brief.", "Café?\nNow?", "Yes"];
        Vec::from_iter(names.iter().zip(texts).map(|(name, text)| json!({role: name, said: text})))
    };
    let alpaca = json!({"system": "Be brief.", "instruction": " Cafe\u{301}?\r\nNow?\n", "input": "", "output": "Yes"});
    for same in [
        json!({"id": 2, "messages": turns("role", "content", ["system", "user", "assistant"]), "source": "x", "score": 0.5}),
        json!({"uuid": "u", "conversations": turns("from", "value", ["system", "human", "gpt"]), "tools": null}),
        json!({"System": "Be brief.", "Question": "Café?\nNow?", "Answer": "Yes", "seen": "2024-05-01T10:00:00Z", "meta": {"by": "a"}}),
        json!({"system": "Be brief.", "prompt": [{"role": "user", "content": [{"type": "text", "text": "Café?\nNow?"}]}], "completion": "Yes"}),
    ] {
        assert_eq!(exact(&same), exact(&alpaca), "{same}");
    }
}

#[test]
fn a_prompt_may_be_laid_out_in_other_fields() {
    let chat = json!([{"role": "user", "content": "Sort.\n\n2 1"}, {"role": "assistant", "content": "1 2"}]);
    for same in [
        json!({"instruction": "Sort.", "input": "2 1", "output": "1 2"}),
        json!({"prompt": "Sort.\n\n2 1", "messages": chat}),
        json!({"inputs": "Sort.\n\n2 1", "targets": "1 2"}),
        json!({"conversations": ["Sort.\n\n2 1", "1 2"]}),
    ] {
        assert_eq!(exact(&same), exact(&json!({"messages": chat})), "{same}");
    }
}

#[test]
fn case_signs_exponents_indentation_and_boundaries_count() {
    for (one, other) in [
        (json!({"problem": "2³", "answer": 8}), json!({"problem": "23", "answer": 8})),
        (json!({"prompt": "Say a", "completion": "a"}), json!({"prompt": "Say a", "completion": "A"})),
        (json!({"prompt": "p", "code": "if a:\n b\n c"}), json!({"prompt": "p", "code": "if a:\n b\nc"})),
        (json!({"instruction": "a\nb", "input": "c"}), json!({"instruction": "a", "input": "b\nc"})),
        (
            json!({"prompt": "p", "chosen": "a", "rejected": "b"}),
            json!({"prompt": "p", "chosen": "b", "rejected": "a"}),
        ),
        (json!({"question": "q", "choices": ["a", "b"]}), json!({"question": "q", "choices": ["b", "a"]})),
        (json!({"source": "Hello", "target": "Hi"}), json!({"source": "Hey", "target": "Hi"})),
        (json!({"left": "a", "right": "b", "score": 1}), json!({"left": "a", "right": "b", "score": 5})),
        (json!({"text": "A cat", "file_name": "1.jpg"}), json!({"text": "A cat", "file_name": "2.jpg"})),
        (json!({"instruction": "a\n\nb", "input": "c"}), json!({"instruction": "a", "input": "b\n\nc"})),
        (json!({"text": "yes", "wav": "1.wav"}), json!({"text": "yes", "wav": "2.wav"})),
        (json!({"text": "yes", "audio_filepath": "1"}), json!({"text": "yes", "audio_filepath": "2"})),
        (json!({"url": "http://a.example", "label": 1}), json!({"url": "http://b.example", "label": 1})),
        (json!({"query-id": 1, "corpus-id": 2, "score": 1}), json!({"query-id": 1, "corpus-id": 3, "score": 1})),
        (json!({"scene_id": 1, "question": "q", "answer": 2}), json!({"scene_id": 2, "question": "q", "answer": 2})),
        (json!({"source": "Hello", "translation": "Hallo"}), json!({"source": "Hi", "translation": "Hallo"})),
        (json!({"text": "a", "text2": "b"}), json!({"text": "a", "text2": "c"})),
        (json!({"text": "a", "toxicity": 0}), json!({"text": "a", "toxicity": 1})),
        (json!({"prompt": "p", "meta": {"answer": 1}}), json!({"prompt": "p", "meta": {"answer": 2}})),
    ] {
        assert_ne!(exact(&one), exact(&other), "{one}");
    }
}

/// Examples in which every string and number is content.
fn examples() -> Vec<Value> {
    let call = json!({"id": "c", "type": "function", "function": {"name": "get", "arguments": {"id": 7, "url": "u"}}});
    vec![
        json!({"instruction": "i", "input": "n", "output": "o", "system": "s", "history": [["h", "g"]]}),
        json!({"text": "t", "label": 1, "summary": "s", "image": "a.png", "anything": {"id": 3, "more": [1, "x"]}}),
        json!({"premise": "p", "hypothesis": "h", "translation": {"en": "e", "de": "d"}}),
        json!({"question": {"stem": "q", "choices": [{"text": "a", "label": "A"}]}, "answerKey": "A", "passage": "p"}),
        json!({"tools": [{"name": "get"}], "messages": [
            {"role": "system", "content": "s"},
            {"role": "user", "content": [{"type": "text", "text": "u"}, {"type": "image", "url": "x"}], "name": "n"},
            {"role": "assistant", "content": "a", "thinking": "t", "tool_calls": [call]},
            {"role": "tool", "content": "r"},
        ]}),
    ]
}

fn leaves_of(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(leaves_of).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(leaves_of).collect(),
        leaf => vec![leaf],
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        "[a-c\"\\\\\n{}é😀:]{0,6}".prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 30, 4, |inner| {
        let key = prop::sample::select(vec!["role", "content", "id", "a\"b", "value"]);
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn changing_any_content_field_makes_another_example(
        example in prop::sample::select(examples()),
        filler in "[a-z ]{0,300}",
        leaf in any::<prop::sample::Index>(),
        change in "[a-zA-Z0-9+(³-]|\t.?x",
    ) {
        let mut example = example;
        example["context"] = filler.into();
        let mut changed = example.clone();
        let mut leaves = leaves_of(&mut changed);
        let leaf = leaf.get_mut(&mut leaves);
        **leaf = format!("{}{change}", leaf.as_str().map_or_else(|| leaf.to_string(), String::from)).into();
        prop_assert_ne!(exact(&example), exact(&changed), "{}", changed);
    }

    #[test]
    fn text_and_envelope_give_back_the_record(answer in any_json(), extra in any_json(), question in any_json()) {
        let record = json!({"answer": answer, "extra": extra, "question": question});
        let line = serde_json::to_vec_pretty(&record).unwrap();
        let found = parse(&line).unwrap();
        let filled = found.envelope.fill(&found.text);
        prop_assert!(!filled.contains(&b'\n'));
        prop_assert_eq!(serde_json::from_slice::<Value>(&filled).unwrap(), record);
    }
}

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn parse(line: &[u8]) -> Result<Record, Refusal> {
    Received::parse(line, &RecordOptions::default(), String::new)?.read(&RecordOptions::default())
}

fn read(record: &Value) -> Result<Record, Refusal> {
    parse(record.to_string().as_bytes())
}

#[test]
fn each_common_shape_gives_its_text_and_profile() {
    let system = json!({"role": "system", "content": "rules"});
    let parts = json!({"role": "user", "content": [{"type": "text", "text": "a"}], "country": "x"});
    let call = json!({"role": "assistant", "content": null, "tool_calls": [{"id": "7", "function": {"name": "b"}}]});
    for (record, profile) in [
        (json!({"Text": "a\nb", "meta": {}}), Profile::Text),
        (json!({"raw_content": "a\nb"}), Profile::Text),
        (json!({"code": "b", "text": "a"}), Profile::Text),
        (json!({"content": "a\nb", "lang": "Python", "ext": "py", "hexsha": "f0"}), Profile::Code),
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
fn a_record_without_text_lists_its_fields() {
    assert!(read(&json!({"title": "a", "article": "b"})).err().unwrap().contains("title, article"));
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
    fn text_and_envelope_give_back_the_record(answer in any_json(), extra in any_json(), question in any_json()) {
        let record = json!({"answer": answer, "extra": extra, "question": question});
        let line = serde_json::to_vec_pretty(&record).unwrap();
        let found = parse(&line).unwrap();
        let filled = found.envelope.fill(&found.text);
        prop_assert!(!filled.contains(&b'\n'));
        prop_assert_eq!(serde_json::from_slice::<Value>(&filled).unwrap(), record);
    }
}

//! Which text of a benchmark's record is its question, its passage, its choices and its answers.
//!
//! Names only give roles. Prose is protected whatever its field is called, unless the user says to ignore it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::member::Member;
use crate::record::{
    FieldRole, Fields, Json, Layout, Refusal, Selection, is_prose, parse_record, plain_name, reduce_html,
};

/// The fields of a benchmark's records, for those whose names are not the usual ones.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args, IntoParams)]
#[serde(default, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
#[command(next_help_heading = "Reading members")]
pub struct MemberFields {
    /// The field that holds the question; repeat to join several. Nested fields are written a.b
    #[arg(long, value_name = "FIELD", alias = "text-field")]
    pub question_field: Vec<String>,
    /// The field that holds the passage or story that the question is about; repeat to join several
    #[arg(long, value_name = "FIELD", alias = "context-field")]
    pub passage_field: Vec<String>,
    /// The field that holds the choices; repeat if each has its own
    #[arg(long, value_name = "FIELD")]
    pub choices_field: Vec<String>,
    /// The field that holds the answer or solution; repeat to protect several
    #[arg(long, value_name = "FIELD")]
    pub answer_field: Vec<String>,
    /// A field that is not to be protected; repeat for several
    #[arg(long, value_name = "FIELD")]
    pub ignore_field: Vec<String>,
    /// The field that holds the member's id
    #[arg(long, value_name = "FIELD")]
    pub id_field: Option<String>,
    /// Pass over a named field that a record lacks, as when several sets are given the same names.
    #[arg(skip)]
    pub if_present: bool,
}

/// What a text is to its member.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = MemberRole)]
pub enum Use {
    /// Part of the member only if few others have the same.
    Instruction,
    Passage,
    Question,
    Choices,
    Answer,
    /// Any other prose.
    Prose,
}

/// Each top-level field's name, once without a use and once for each text in it.
pub type Uses = Vec<(String, Option<Use>)>;

/// A string or number of the record.
struct Text<'a> {
    value: Json<'a>,
    text: Cow<'a, str>,
    /// Its top-level field's place in the record.
    field: usize,
    role: Option<Use>,
    /// Whether the user gave it that role.
    is_named: bool,
}

/// A member's id is empty if its record has none.
pub fn read(line: &[u8], named: &MemberFields) -> Result<(Member, Uses), Refusal> {
    let (_, record) = parse_record(line)?;
    match if named.question_field.is_empty() { reduce_html(&record)? } else { None } {
        Some(reduced) => read_record(&Fields::parse(&reduced)?, named),
        None => read_record(&record, named),
    }
}

fn read_record(record: &Fields, named: &MemberFields) -> Result<(Member, Uses), Refusal> {
    let mut texts = Vec::new();
    for (field, &(_, value)) in record.0.iter().enumerate() {
        collect(value, field, &mut texts)?;
    }
    give_roles(record, &mut texts)?;
    give_named_roles(record, named, &mut texts)?;
    // A blank row is a member that cannot be protected, and is listed as one.
    let is_blank =
        || ["question", "problem", "prompt", "text"].iter().any(|name| record.find(name).is_some_and(Json::is_blank));
    if !settle_question(&mut texts) && !is_blank() {
        return Err(format!("no question was found; {}. Name its field with --question-field", record.listed()));
    }
    keep_one_field(&mut texts, Use::Passage);

    let all =
        |role| Vec::from_iter(texts.iter().filter(|text| text.role == Some(role)).map(|text| text.text.to_string()));
    let id = match &named.id_field {
        Some(name) => record.require(name)?.label(),
        None => record.first(&["id", "task_id", "question_id", "instance_id"]).and_then(Json::label),
    };
    let mut member = Member {
        id: id.unwrap_or_default(),
        instruction: all(Use::Instruction).join("\n"),
        passage: all(Use::Passage).join("\n"),
        question: all(Use::Question).join("\n"),
        choices: all(Use::Choices),
        answers: all(Use::Answer),
        others: all(Use::Prose),
        ..Member::default()
    };
    let mut uses = Uses::new();
    for (field, (name, value)) in record.0.iter().enumerate() {
        // A long name may be a member's text.
        let name = if name.len() <= 40 && name.split_whitespace().count() <= 4 { name } else { "…" };
        uses.push((name.into(), None));
        if let Some(choices) = scored_choices(name, *value).filter(|_| member.choices.is_empty()) {
            member.choices = choices;
            uses.push((name.into(), Some(Use::Choices)));
            continue;
        }
        let mut roles: Vec<_> = texts.iter().filter(|text| text.field == field).filter_map(|text| text.role).collect();
        roles.dedup();
        uses.extend(roles.into_iter().map(|role| (name.into(), Some(role))));
    }
    Ok((member, uses))
}

/// Every string and number that is not blank, in the record's order.
fn collect<'a>(value: Json<'a>, field: usize, texts: &mut Vec<Text<'a>>) -> Result<(), Refusal> {
    if let Some(items) = value.items() {
        return items.into_iter().try_for_each(|item| collect(item, field, texts));
    }
    if let Some(fields) = value.fields() {
        return fields.0.into_iter().try_for_each(|(_, value)| collect(value, field, texts));
    }
    let text = value.text()?;
    if !value.is_null() && !text.trim().is_empty() {
        texts.push(Text { value, text, field, role: None, is_named: false });
    }
    Ok(())
}

fn give_roles(record: &Fields, texts: &mut [Text]) -> Result<(), Refusal> {
    let selection = Selection::default();
    let lists_objects =
        |value: Json| value.items().is_some_and(|items| items.iter().any(|item| item.fields().is_some()));
    let leaves = match Layout::of(record, &selection) {
        Ok(layout) => layout.leaves,
        // A whole set in one object must not pass for one member.
        Err(refusal) if record.0.iter().any(|&(_, value)| lists_objects(value)) => return Err(refusal),
        // It has only bookkeeping, which the user may still name.
        Err(_) => Vec::new(),
    };
    let roles: hashbrown::HashMap<_, _> = leaves.iter().map(|leaf| (leaf.value.raw().as_ptr(), leaf.role)).collect();
    for text in texts {
        let name = plain_name(&record.0[text.field].0);
        let is_words = text.value.is_string() && text.text.split_whitespace().nth(2).is_some() || is_prose(text.value);
        text.role = match (roles.get(&text.value.raw().as_ptr()), &*name) {
            (Some(FieldRole::Other) | None, "goal" | "sentence") => Some(Use::Question),
            (Some(FieldRole::Other) | None, "sol1" | "sol2") => Some(Use::Choices),
            (Some(FieldRole::Other) | None, "patch" | "reference") => Some(Use::Answer),
            (Some(FieldRole::Context), "title") | (Some(FieldRole::Other | FieldRole::Title), _) => {
                is_words.then_some(Use::Prose)
            }
            (Some(FieldRole::System | FieldRole::Instruction), _) => Some(Use::Instruction),
            (Some(FieldRole::Question | FieldRole::Body), _) => Some(Use::Question),
            (Some(FieldRole::Context), _) => Some(Use::Passage),
            (Some(FieldRole::Choices), _) => Some(Use::Choices),
            (Some(FieldRole::Reply), _) => Some(Use::Answer),
            (Some(FieldRole::Media | FieldRole::Bookkeeping) | None, _) => is_prose(text.value).then_some(Use::Prose),
        };
    }
    Ok(())
}

fn give_named_roles(record: &Fields, named: &MemberFields, texts: &mut [Text]) -> Result<(), Refusal> {
    let lists = [
        (&named.question_field, Some(Use::Question)),
        (&named.passage_field, Some(Use::Passage)),
        (&named.choices_field, Some(Use::Choices)),
        (&named.answer_field, Some(Use::Answer)),
        (&named.ignore_field, None),
    ];
    for (names, role) in lists {
        let mut values = Vec::new();
        for name in names {
            let may_be_absent = named.if_present || role.is_none();
            values.extend(if may_be_absent { record.path(name) } else { Some(record.require(name)?) });
        }
        for text in texts.iter_mut().filter(|_| !values.is_empty()) {
            if values.iter().any(|value| value.contains(text.value)) {
                // A named question may hold its choices, or be a whole chat.
                let keeps_its_own = role == Some(Use::Question)
                    && values.iter().all(|value| !value.is(text.value))
                    && text.role != Some(Use::Prose)
                    && texts_have_roles(&values);
                if !keeps_its_own {
                    text.role = role;
                }
                text.is_named = true;
            } else if text.role == role && role.is_some() && !text.is_named {
                text.role = Some(Use::Prose);
            }
        }
    }
    Ok(())
}

/// Whether these are chats or objects, whose own keys say what each text is.
fn texts_have_roles(values: &[Json]) -> bool {
    values.iter().flat_map(|value| value.list()).any(|item| item.fields().is_some())
}

/// Leaves one question, and returns whether there is one.
fn settle_question(texts: &mut [Text]) -> bool {
    let has = |texts: &[Text], role| texts.iter().any(|text| text.role == Some(role));
    // An instruction without an input, or a sentence to complete, is what is asked.
    let stand_in = [Use::Question, Use::Instruction, Use::Passage].into_iter().find(|&role| has(texts, role));
    match stand_in {
        Some(role) => {
            let last = texts.iter().rfind(|text| text.role == Some(role)).map(|text| text.field);
            for text in texts.iter_mut().filter(|text| text.role == Some(role)) {
                if role != Use::Instruction || Some(text.field) == last {
                    text.role = Some(Use::Question);
                }
            }
        }
        None => {
            let is_a_sentence = |text: &Text| text.role == Some(Use::Prose) && is_prose(text.value);
            let first = texts.iter().position(is_a_sentence);
            let first = first.or_else(|| texts.iter().position(|text| text.role == Some(Use::Prose)));
            let Some(first) = first else { return false };
            texts[first].role = Some(Use::Question);
        }
    }
    keep_one_field(texts, Use::Question);
    // A chat's later turns are protected, but its first is the question.
    for later in texts.iter_mut().filter(|text| text.role == Some(Use::Question) && !text.is_named).skip(1) {
        later.role = Some(Use::Prose);
    }
    true
}

/// Of several fields with this role, the longest keeps it, unless the user named them. Two may well be copies.
fn keep_one_field(texts: &mut [Text], role: Use) {
    let with_role: Vec<&Text> = texts.iter().filter(|text| text.role == Some(role)).collect();
    let length = |texts: &&[&Text]| texts.iter().map(|text| text.text.len()).sum::<usize>();
    let longest = with_role.chunk_by(|a, b| a.field == b.field).max_by_key(length).map(|texts| texts[0].field);
    for text in texts {
        if text.role == Some(role) && Some(text.field) != longest && !text.is_named {
            text.role = Some(Use::Prose);
        }
    }
}

/// BIG-bench and TruthfulQA write the choices as keys, each with its score.
fn scored_choices(name: &str, value: Json) -> Option<Vec<String>> {
    let scores = value.fields().filter(|_| name.contains("target"))?.0;
    let is_scored = scores.len() > 1 && scores.iter().all(|(_, score)| score.raw().parse::<f64>().is_ok());
    is_scored.then(|| scores.into_iter().map(|(choice, _)| choice.into_owned()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_as(record: &str, named: &MemberFields) -> String {
        let (mut member, _) = read(record.as_bytes(), named).unwrap();
        member.settle_choices();
        let Member { passage, question, choices, answers, others, .. } = member;
        [passage, question, choices.join(","), answers.join(","), others.join(",")].join("|")
    }

    #[test]
    fn published_shapes_need_no_names() {
        for (record, read) in [
            (
                r#"{"question": {"stem": "Q", "choices": [{"text": "red", "label": "A"}, {"text": "tan", "label": "B"}]}, "answerKey": "B"}"#,
                "|Q|red,tan||",
            ),
            (r#"{"Body": "P", "Question": "Q", "Answer": 7, "Type": "Sum"}"#, "P|Q||7|"),
            (r#"{"title": "T", "context": "P", "question": "Q", "answers": {"text": ["yes"]}}"#, "P|Q||yes|"),
            (r#"{"question_id": 1, "turns": ["Q", "R"], "reference": ["S"]}"#, "|Q||S|R"),
            (r#"{"goal": "Q", "sol1": "red", "sol2": "tan"}"#, "|Q|red,tan||"),
            (
                r#"{"ctx_a": "A man.", "ctx": "A man. He", "endings": ["red", "tan"], "label": 0}"#,
                "|A man. He|red,tan||A man.",
            ),
            (r#"{"sentence": "Q", "option1": "red", "option2": "tan", "answer": "2"}"#, "|Q|red,tan||"),
            (r#"{"input": "Q", "target_scores": {"red": 1, "tan": 0}}"#, "|Q|red,tan||"),
            (r#"{"frage": "wie viel ist das", "weg": "so geht es wohl"}"#, "|wie viel ist das|||so geht es wohl"),
        ] {
            assert_eq!(read_as(record, &MemberFields::default()), read, "{record}");
        }
    }

    #[test]
    fn a_whole_set_in_one_object_is_refused() {
        let set = br#"{"canary": "not for any training corpus at all", "examples": [{"input": "Q"}, {"input": "R"}]}"#;
        assert!(read(set, &MemberFields::default()).unwrap_err().contains("lists many records"));
    }

    #[test]
    fn a_name_gives_a_role_and_only_an_ignored_field_loses_its_protection() {
        let named = MemberFields {
            question_field: vec!["id".into()],
            ignore_field: vec!["answer".into()],
            ..Default::default()
        };
        assert_eq!(read_as(r#"{"id": "Q", "question": "R", "answer": "S"}"#, &named), "|Q|||R");
    }
}

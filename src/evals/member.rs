//! Finds the question, choices and answer in a benchmark's record.

use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::record::{Fields, Json, Refusal, leaves, parse_record, reduce_html};

/// The fields of a benchmark's records, for those whose names are not the usual ones.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args, IntoParams)]
#[serde(default, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
#[command(next_help_heading = "Reading members")]
pub struct MemberFields {
    /// The field that holds the question; repeat to join several. Nested fields are written a.b
    #[arg(long, value_name = "FIELD", alias = "text-field")]
    pub question_field: Vec<String>,
    /// The field that holds the choices; repeat if each has its own
    #[arg(long, value_name = "FIELD")]
    pub choices_field: Vec<String>,
    /// The field that holds the answer or solution; repeat to protect several
    #[arg(long, value_name = "FIELD")]
    pub answer_field: Vec<String>,
    /// The field that holds the member's id
    #[arg(long, value_name = "FIELD")]
    pub id_field: Option<String>,
}

pub struct Member {
    pub id: Option<String>,
    pub question: String,
    pub choices: Vec<String>,
    pub answers: Vec<String>,
}

const QUESTIONS: &[&str] =
    &["question", "problem", "prompt", "instruction", "input", "query", "text", "raw_content", "content", "body"];
const CHATS: &[&str] = &["messages", "conversations", "conversation"];
const CHOICES: &[&str] = &["choices", "options", "endings"];
const ANSWERS: &[&str] = &[
    "solution",
    "canonical_solution",
    "answer",
    "code",
    "target",
    "output",
    "completion",
    "response",
    "chosen",
    "rejected",
];

impl Member {
    pub fn parse(line: &[u8], named: &MemberFields) -> Result<Self, Refusal> {
        let (_, fields) = parse_record(line)?;
        match if named.question_field.is_empty() { reduce_html(&fields)? } else { None } {
            Some(reduced) => Self::read(&Fields::parse(&reduced)?, named),
            None => Self::read(&fields, named),
        }
    }

    fn read(fields: &Fields, named: &MemberFields) -> Result<Self, Refusal> {
        let told = |names: &[String]| -> Result<Option<Vec<String>>, Refusal> {
            let values = names.iter().map(|name| fields.require(name)).collect::<Result<Vec<_>, _>>()?;
            Ok((!names.is_empty()).then(|| strings(values)))
        };
        let all = |names: &[&str]| strings(names.iter().filter_map(|name| fields.get(name)));

        let mut turns = all(CHATS).into_iter();
        let question = told(&named.question_field)?.unwrap_or_else(|| {
            let found =
                QUESTIONS.iter().map(|&name| if name == "instruction" { all(&[name, "input"]) } else { all(&[name]) });
            found.chain([turns.by_ref().take(1).collect()]).find(|question| !question.is_empty()).unwrap_or_default()
        });
        if question.iter().all(|part| part.trim().is_empty()) {
            return Err(format!("no question was found; {}. Name its field with --question-field", fields.listed()));
        }
        let choices = told(&named.choices_field)?.unwrap_or_else(|| match fields.first(CHOICES) {
            // ARC keeps the choices' texts beside their labels.
            Some(choices) => strings(
                choices.list().into_iter().map(|choice| choice.fields().and_then(|f| f.get("text")).unwrap_or(choice)),
            ),
            None => all(&["A", "B", "C", "D", "E"]),
        });
        let answers = told(&named.answer_field)?.unwrap_or_else(|| all(ANSWERS).into_iter().chain(turns).collect());
        let id = match &named.id_field {
            Some(name) => fields.require(name)?.label(),
            None => fields.first(&["id", "task_id"]).and_then(Json::label),
        };
        let answers = answers.into_iter().map(|answer| chosen(answer, &choices)).collect();
        Ok(Self { id, question: question.join("\n"), choices, answers })
    }
}

fn strings<'a>(values: impl IntoIterator<Item = Json<'a>>) -> Vec<String> {
    values.into_iter().flat_map(leaves).filter_map(Json::scalar).collect()
}

/// An answer may point at a choice, by its letter or its number from 0.
fn chosen(answer: String, choices: &[String]) -> String {
    let index = match answer.as_bytes() {
        _ if choices.contains(&answer) => None,
        [letter @ b'A'..=b'J'] => Some(letter - b'A'),
        [digit @ b'0'..=b'9'] => Some(digit - b'0'),
        _ => None,
    };
    index.and_then(|index| choices.get(usize::from(index)).cloned()).unwrap_or(answer)
}

//! A JSON file that is a single object: one record, or a wrapper around many.
//!
//! A wrapper's other fields describe the file and are left out, so an object is taken for one only if they
//! cannot be a record's own content.

use std::io;

use serde_json::Value;

use super::output::Output;
use crate::record::{Fields, Json, is_text_field};

/// Names under which files list their records.
const LIST_NAMES: &str = "data examples instances rows records items samples entries documents questions problems \
    tasks prompts results train test validation valid val dev";
/// Names of what describes a whole file.
const FILE_FIELDS: &str = "canary version name description license licence info meta metadata schema features \
    dataset dataset_name keywords metrics count total split source url citation readme type";
/// A single record seldom lists so many things.
const MANY: usize = 20;

type Named<'a> = (String, Json<'a>);

pub enum Wrapper<'a> {
    /// Lists of records, each with its name.
    Lists(Vec<(String, Vec<Json<'a>>)>),
    /// Records by id.
    Keyed(Vec<Named<'a>>),
    /// A table's columns, as pandas and `datasets` write them.
    Columns(Vec<(String, Vec<Json<'a>>)>),
}

impl<'a> Wrapper<'a> {
    /// Nothing if the object is an ordinary record.
    pub fn of(object: &Fields<'a>) -> Option<Self> {
        Self::at_top(object).or_else(|| {
            // As in {"version": 2, "data": {"rows": […]}}.
            let mut content = object.0.iter().filter(|(name, _)| !is_among(FILE_FIELDS, name));
            let (name, inner) = content.next().filter(|_| content.next().is_none())?;
            Self::at_top(&inner.fields().filter(|_| is_among(LIST_NAMES, name))?)
        })
    }

    fn at_top(object: &Fields<'a>) -> Option<Self> {
        columns(object)
            .or_else(|| split_table(object))
            .map(Self::Columns)
            .or_else(|| lists(object).map(Self::Lists))
            .or_else(|| keyed(object).map(Self::Keyed))
    }

    pub fn read(self, output: &mut Output) -> io::Result<()> {
        match self {
            Self::Lists(lists) => {
                for (name, items) in &lists {
                    let split = (lists.len() > 1).then_some(("split", name.as_str()));
                    items.iter().try_for_each(|&item| write_record(split, item, output))?;
                }
                Ok(())
            }
            Self::Keyed(records) => {
                records.iter().try_for_each(|(id, record)| write_record(Some(("id", id)), *record, output))
            }
            Self::Columns(columns) => (0..columns[0].1.len()).try_for_each(|row| {
                write_fields(columns.iter().map(|(name, cells)| (name.as_str(), cells[row].raw())), output)
            }),
        }
    }
}

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| known.eq_ignore_ascii_case(name))
}

fn is_number(key: &str) -> bool {
    key.parse::<u64>().is_ok()
}

fn is_turn(fields: &Fields) -> bool {
    ["role", "from", "speaker"].iter().any(|name| fields.find(name).is_some())
}

/// The items of a field that lists records, and not turns, choices or words.
fn records_in<'a>(name: &str, value: Json<'a>) -> Option<Vec<Json<'a>>> {
    let items = value.items().filter(|_| !is_among(FILE_FIELDS, name))?;
    let first = *items.first()?;
    let is_record = match first.fields() {
        Some(fields) if is_text_field(name) => fields.first(&["messages", "conversations"]).is_some(),
        Some(fields) => !is_turn(&fields) || is_among(LIST_NAMES, name) && fields.0.len() > 3,
        None => first.is_string() && is_among(LIST_NAMES, name),
    };
    is_record.then_some(items)
}

fn lists<'a>(object: &Fields<'a>) -> Option<Vec<(String, Vec<Json<'a>>)>> {
    let mut lists = Vec::new();
    let mut others = Vec::new();
    for (name, value) in &object.0 {
        match records_in(name, *value) {
            Some(items) => lists.push((name.to_string(), items)),
            None if is_among(FILE_FIELDS, name) || matches!(value.raw(), "null" | "[]") => {}
            None => others.push((name, value)),
        }
    }
    let has_many = lists.iter().map(|(_, items)| items.len()).sum::<usize>() >= MANY;
    let is_named = |names| lists.iter().any(|(name, items)| is_among(names, name) && items[0].fields().is_some());
    let has_id = object.get("id").is_some();
    let has_text = others.iter().any(|(name, _)| is_text_field(name));
    let has_prose = has_text || others.iter().any(|(_, value)| value.raw().contains(' ') || !value.raw().is_ascii());
    let wraps = others.is_empty()
        || has_many && is_named("data examples instances rows records")
        || object.get("canary").is_some() && !has_text && is_named("data examples")
        || !has_id && !has_prose && (has_many || is_named(LIST_NAMES));
    (wraps && !lists.is_empty()).then_some(lists)
}

fn keyed<'a>(object: &Fields<'a>) -> Option<Vec<Named<'a>>> {
    let is_note = |name: &str, value: Json| is_among(FILE_FIELDS, name) && !value.raw().starts_with('{');
    let entries = Vec::from_iter(object.0.iter().filter(|(name, value)| !is_note(name, *value)));
    let has_many = entries.len() >= MANY;
    let are_alike = match entries.first()?.1.fields() {
        Some(first) => {
            let shares_a_field = |other: Fields| first.0.iter().any(|(name, _)| other.find(name).is_some());
            (entries.len() > 1 || is_number(&entries[0].0))
                && (has_many || !is_turn(&first) && !entries.iter().any(|(name, _)| is_text_field(name)))
                && entries.iter().all(|(_, value)| value.fields().is_some_and(shares_a_field))
        }
        None => has_many && entries.iter().all(|(id, text)| text.is_string() && id.contains(char::is_numeric)),
    };
    are_alike.then(|| entries.into_iter().map(|(id, record)| (id.to_string(), *record)).collect())
}

/// `{"text": {"0": …, "1": …}, …}`, or `{"text": […], "label": […]}`.
fn columns<'a>(object: &Fields<'a>) -> Option<Vec<(String, Vec<Json<'a>>)>> {
    let &(_, first) = object.0.first()?;
    let cells_of: Box<dyn Fn(Json<'a>) -> Option<Vec<Json<'a>>>> = match first.fields() {
        Some(rows) if rows.0.iter().all(|(row, _)| is_number(row)) && !is_number(&object.0[0].0) => {
            Box::new(move |column| {
                let cells = column.fields()?.0;
                let has_same_rows = cells.iter().map(|(row, _)| row).eq(rows.0.iter().map(|(row, _)| row));
                has_same_rows.then(|| cells.into_iter().map(|(_, cell)| cell).collect())
            })
        }
        Some(_) => return None,
        None => {
            let rows = first.items()?.len();
            let lists_texts =
                |column: &Json| column.items().is_some_and(|cells| cells.iter().all(|cell| cell.is_string()));
            let has_texts = object.0.iter().any(|(name, column)| is_text_field(name) && lists_texts(column));
            if rows < 2 || object.0.len() < 2 || !has_texts {
                return None;
            }
            Box::new(move |column| column.items().filter(|cells| cells.len() == rows))
        }
    };
    let columns = object.0.iter().map(|(name, column)| Some((name.to_string(), cells_of(*column)?)));
    columns.collect::<Option<Vec<_>>>().filter(|columns| !columns[0].1.is_empty())
}

/// pandas' `{"columns": […], "data": [[…], …]}`.
fn split_table<'a>(object: &Fields<'a>) -> Option<Vec<(String, Vec<Json<'a>>)>> {
    let names = object.get("columns")?.items().filter(|names| !names.is_empty())?;
    let mut columns = names.into_iter().map(|name| Some((name.scalar()?, Vec::new()))).collect::<Option<Vec<_>>>()?;
    for row in object.get("data")?.items()? {
        let cells = row.items().filter(|cells| cells.len() == columns.len())?;
        for ((_, column), cell) in columns.iter_mut().zip(cells) {
            column.push(cell);
        }
    }
    Some(columns)
}

/// `place` is a field that says where in the wrapper the record stood. The record's own field of that name wins.
fn write_record(place: Option<(&str, &str)>, record: Json, output: &mut Output) -> io::Result<()> {
    let fields = match record.fields() {
        Some(fields) => fields,
        None if record.is_string() => Fields(vec![("text".into(), record)]),
        None => return output.line(record.raw().as_bytes()),
    };
    let place = place.filter(|(name, _)| fields.find(name).is_none());
    let place = place.map(|(name, value)| (name, Value::from(value).to_string()));
    let place = place.iter().map(|(name, value)| (*name, value.as_str()));
    match squad_questions(&fields) {
        Some(questions) => {
            questions.iter().try_for_each(|question| write_fields(place.clone().chain(raw(question)), output))
        }
        None => write_fields(place.chain(raw(&fields)), output),
    }
}

/// SQuAD's layout nests questions in paragraphs in articles. Each question is a record, with all that is above it.
fn squad_questions<'a>(article: &Fields<'a>) -> Option<Vec<Fields<'a>>> {
    let mut questions = Vec::new();
    for paragraph in article.get("paragraphs")?.items()? {
        let paragraph = paragraph.fields()?;
        let asked = paragraph.get("qas")?.items()?.into_iter().map(Json::fields).collect::<Option<Vec<_>>>()?;
        let asked = if asked.is_empty() { vec![Fields(Vec::new())] } else { asked };
        for question in asked {
            let above = article.0.iter().chain(&paragraph.0);
            let above =
                above.filter(|(name, _)| name != "paragraphs" && name != "qas" && question.find(name).is_none());
            questions.push(Fields(above.chain(&question.0).cloned().collect()));
        }
    }
    Some(questions).filter(|questions| !questions.is_empty())
}

fn raw<'f>(fields: &'f Fields) -> impl Iterator<Item = (&'f str, &'f str)> {
    fields.0.iter().map(|(name, value)| (&**name, value.raw()))
}

fn write_fields<'f>(fields: impl Iterator<Item = (&'f str, &'f str)>, output: &mut Output) -> io::Result<()> {
    let fields = Vec::from_iter(fields.map(|(name, json)| format!("{}:{json}", Value::from(name))));
    output.line(format!("{{{}}}", fields.join(",")).as_bytes())
}

//! The columns that a snapshot's records have between them.

use std::collections::BTreeMap;

use arrow_schema::{DataType, Field};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::membership::Membership;
use super::records::CLUSTER_FIELDS;
use crate::column_types::{self, json_field, widen};
use crate::error::{Error, Result};
use crate::record::{Fields, Json};
use crate::store::View;

/// An object with more keys is a map.
const MOST_FIELDS: usize = 100;
const MOST_COLUMNS: usize = 2000;
/// Fields that are counted, to find the commonest.
const MOST_CANDIDATES: usize = 50_000;
/// Arrow's readers limit nesting.
const MOST_DEPTH: usize = 12;
const REST: &str = "otherFields";

/// The one type that fits every value seen at some place in the records.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(no_recursion)]
pub enum Column {
    #[default]
    Null,
    Bool,
    Int,
    /// Whole numbers, of which some are too large for a float to hold.
    Long,
    Float,
    String,
    /// Strings, of which some look like ISO 8601 times.
    Time,
    List(Box<Column>),
    /// Each field's name and column, in order of first appearance.
    #[schema(value_type = Vec<Vec<Value>>)]
    Struct(Vec<(String, Column)>),
    /// Values that no one type fits.
    Json,
    /// A column that came from Parquet or Arrow files.
    Typed {
        /// An Arrow schema of this one column, in base64. Nothing if no one type fits all the files.
        arrow: Option<String>,
        /// The type of its values as JSON.
        json: Box<Column>,
    },
    /// Stands for the rarer fields of records that have too many between them.
    Rest,
}

/// The fields of the records that have the same declared types.
#[derive(Default)]
struct Tally {
    places: HashMap<String, usize>,
    columns: Vec<(String, Column)>,
    /// How many records have each.
    counts: Vec<u64>,
    /// Whether some were not counted.
    is_partial: bool,
}

/// The columns of all that a snapshot keeps.
pub fn columns(view: &View, membership: &Membership, with_cluster: bool) -> Result<Vec<(String, Column)>> {
    let declared = view.declared_types()?;
    let mut tallies = BTreeMap::<_, Tally>::new();
    for row in view.living() {
        let (doc, row) = row?;
        if membership.keeps(doc) {
            let envelope = view.envelope(doc, &row)?;
            tallies.entry(declared.of(doc)).or_default().add(&Fields::parse(&envelope.json).map_err(Error::Corrupt)?);
        }
    }
    let mut columns = Vec::new();
    for (types, tally) in tallies {
        let types = types.map(|(_, schema)| column_types::decode(schema)).unwrap_or_default();
        let typed = |(name, json): (String, Column)| match types.find(&name) {
            Some((_, field)) if *field.data_type() != DataType::Null && json != Column::Rest => {
                (name, Column::Typed { arrow: Some(column_types::encode([field.clone()])), json: json.into() })
            }
            _ => (name, json),
        };
        unite_columns(&mut columns, &Vec::from_iter(tally.commonest().into_iter().map(typed)));
    }
    if with_cluster {
        columns.retain(|(name, _)| !CLUSTER_FIELDS.contains(&name.as_str()));
        columns.extend(CLUSTER_FIELDS.map(String::from).into_iter().zip([Column::String, Column::Int]));
    }
    Ok(columns)
}

impl Tally {
    fn add(&mut self, record: &Fields) {
        // One wide record must leave room for the fields of those after it.
        let room = if record.0.len() > MOST_COLUMNS { MOST_CANDIDATES / 2 } else { MOST_CANDIDATES };
        for (number, (name, value)) in record.0.iter().enumerate() {
            // Most records have the same fields in the same order.
            let known = self.columns.get(number).filter(|(known, _)| known == name).map(|_| number);
            let place = match known.or_else(|| self.places.get(&**name).copied()) {
                Some(place) => place,
                None if self.columns.len() >= room => {
                    self.is_partial = true;
                    continue;
                }
                None => {
                    self.places.insert(name.to_string(), self.columns.len());
                    self.columns.push((name.to_string(), Column::Null));
                    self.counts.push(0);
                    self.columns.len() - 1
                }
            };
            self.columns[place].1.widen(*value, 1);
            self.counts[place] += 1;
        }
    }

    /// All the columns, or if they are too many, those that several records have.
    fn commonest(self) -> Vec<(String, Column)> {
        if self.columns.len() <= MOST_COLUMNS && !self.is_partial {
            return self.columns;
        }
        let mut ranked = self.counts.clone();
        ranked.sort_unstable_by(|a, b| b.cmp(a));
        let least = (ranked.get(MOST_COLUMNS - 1).copied().unwrap_or(0) + 1).min(ranked[0]);
        let common =
            self.columns.into_iter().zip(self.counts).filter(|((name, _), count)| *count >= least && name != REST);
        common.map(|(column, _)| column).take(MOST_COLUMNS - 1).chain([(REST.into(), Column::Rest)]).collect()
    }
}

/// The column of this name, which is added if there is none.
fn named<'a>(columns: &'a mut Vec<(String, Column)>, name: &str) -> &'a mut Column {
    let at = columns.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
        columns.push((name.into(), Column::Null));
        columns.len() - 1
    });
    &mut columns[at].1
}

/// Widens the columns of some records to fit those of others too.
pub fn unite_columns(columns: &mut Vec<(String, Column)>, others: &[(String, Column)]) {
    for (name, other) in others {
        named(columns, name).unite(other);
    }
    if columns.len() > MOST_COLUMNS {
        columns.truncate(MOST_COLUMNS - 1);
        *named(columns, REST) = Column::Rest;
    }
}

impl Column {
    /// A struct's fields. Any other column has none.
    pub fn fields(&self) -> &[(String, Self)] {
        if let Self::Struct(fields) = self { fields } else { &[] }
    }

    /// The column without the type that its files declared.
    pub fn as_json(&self) -> &Self {
        if let Self::Typed { json, .. } = self { json } else { self }
    }

    /// The column as Parquet is to hold it.
    pub fn to_arrow(&self, name: &str) -> Field {
        let data_type = match self {
            Self::Null => DataType::Null,
            Self::Bool => DataType::Boolean,
            Self::Int | Self::Long => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::String | Self::Time => DataType::Utf8,
            Self::List(item) => DataType::List(item.to_arrow("item").into()),
            Self::Struct(fields) if !fields.is_empty() => {
                DataType::Struct(fields.iter().map(|(name, column)| column.to_arrow(name)).collect())
            }
            // Parquet has no struct without fields.
            Self::Struct(_) | Self::Json | Self::Rest => return json_field(name),
            Self::Typed { json, .. } => return self.declared().unwrap_or_else(|| json.to_arrow(name)).with_name(name),
        };
        Field::new(name, data_type, true)
    }

    fn declared(&self) -> Option<Field> {
        match self {
            Self::Typed { arrow, .. } => column_types::decode(arrow.as_ref()?).first().map(|field| (**field).clone()),
            plain => Some(plain.to_arrow("")),
        }
    }

    /// Whether a value is of a kind that the column has seen.
    pub fn fits(&self, value: Json) -> bool {
        let mut widened = self.as_json().clone();
        widened.widen(value, 1);
        widened == *self.as_json()
    }

    /// Makes room for a value of this kind, whatever is inside it.
    fn admit(&mut self, seen: Self) {
        match (&*self, seen) {
            (Self::Null, seen)
            | (_, seen @ Self::Rest)
            | (Self::Int, seen @ (Self::Float | Self::Long))
            | (Self::String, seen @ Self::Time) => *self = seen,
            (Self::Float | Self::Long, Self::Int) | (Self::Time, Self::String) | (Self::Rest, _) | (_, Self::Null) => {}
            (known, seen) if std::mem::discriminant(known) == std::mem::discriminant(&seen) => {}
            _ => *self = Self::Json,
        }
    }

    fn unite(&mut self, other: &Self) {
        let either = |test: fn(&Self) -> bool| test(self) || test(other);
        if either(|column| matches!(column, Self::Typed { .. })) && !either(|column| *column == Self::Rest) {
            let field = self.declared().zip(other.declared()).and_then(|(ours, theirs)| widen(&ours, &theirs));
            let mut json = self.as_json().clone();
            json.unite(other.as_json());
            *self = Self::Typed { arrow: field.map(|field| column_types::encode(vec![field])), json: json.into() };
            return;
        }
        self.admit(other.clone());
        match (&mut *self, other) {
            (Self::List(item), Self::List(other)) => item.unite(other),
            (Self::Struct(columns), Self::Struct(others)) => {
                others.iter().for_each(|(name, other)| named(columns, name).unite(other));
                if columns.len() > MOST_FIELDS {
                    *self = Self::Json;
                }
            }
            _ => {}
        }
    }

    fn widen(&mut self, value: Json, depth: usize) {
        let raw = value.raw();
        let seen = match raw.as_bytes() {
            [b'n', ..] => return,
            _ if depth > MOST_DEPTH => Self::Json,
            [b't' | b'f', ..] => Self::Bool,
            [b'"', text @ .., _] if looks_like_time(text) => Self::Time,
            [b'"', ..] => Self::String,
            [b'[', ..] => Self::List(Box::default()),
            [b'{', ..] => Self::Struct(Vec::new()),
            _ if raw.contains(['.', 'e', 'E']) => Self::Float,
            _ => match raw.parse::<i64>() {
                Ok(number) if number.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => Self::Int,
                Ok(_) => Self::Long,
                Err(_) => Self::Json,
            },
        };
        self.admit(seen);
        match self {
            Self::List(item) => value.list().into_iter().for_each(|value| item.widen(value, depth + 1)),
            Self::Struct(columns) => {
                for (name, value) in value.fields().map(|fields| fields.0).unwrap_or_default() {
                    named(columns, &name).widen(value, depth + 1);
                    if columns.len() > MOST_FIELDS {
                        *self = Self::Json;
                        return;
                    }
                }
            }
            _ => {}
        }
    }
}

/// A date, or a time to the second. Arrow's JSON reader turns such strings into times.
fn looks_like_time(text: &[u8]) -> bool {
    matches!(
        text,
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _]
            | [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', ..]
    ) && text.iter().all(|byte| byte.is_ascii_digit() || b"-T :Z+".contains(byte))
}

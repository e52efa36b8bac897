//! The records that a snapshot keeps, in the order of an export, and the columns that they have between them.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Context;
use super::assign::shuffled;
use super::members::relative;
use super::membership::Membership;
use super::sorter::Sorter;
use crate::error::{Error, Result};
use crate::ids::{DocId, SnapshotId};
use crate::record::{Fields, Json};
use crate::store::{DocumentRow, Part, Split, View, Whereabouts, tables};

const CLUSTER_FIELDS: [&str; 2] = ["duplicateClusterId", "duplicateClusterSize"];
/// An object with more keys is a map.
const MOST_FIELDS: usize = 100;

/// Hands `each` the records of one split, each as one line of JSON, in an order that their keys decide.
pub fn records(
    context: Context,
    (snapshot, membership): (SnapshotId, &Membership),
    split: Split,
    with_cluster: bool,
    mut each: impl FnMut(DocId, &[u8]) -> Result<()>,
) -> Result<()> {
    let (view, mut order) = (context.view, Sorter::new(context));
    let mut repeated = HashMap::new();
    for row in view.scan::<tables::Relatives>(&snapshot).take_while(|_| split == Split::Train) {
        let ((_, doc), relative) = row?;
        repeated.extend((relative.repeats > 1).then_some((doc, relative.repeats)));
    }
    for row in view.documents(&(membership.of(Part::Kept(split)) - &*view.deleted)) {
        let (doc, DocumentRow { document, text, envelope, .. }) = row?;
        for repeat in 1..=repeated.get(&doc).copied().unwrap_or(1) {
            order.push((shuffled(document.key, repeat.into()), doc, Whereabouts { text, envelope }))?;
        }
    }
    for entry in order.sorted()? {
        let (_, doc, whereabouts) = entry?;
        let record = view.record(doc, whereabouts)?;
        if !with_cluster {
            each(doc, &record)?;
            continue;
        }
        let (relative, record) = (relative(view, snapshot, doc)?, String::from_utf8_lossy(&record));
        let added = [relative.cluster.to_string().into(), relative.cluster_size.into()];
        each(
            doc,
            Fields::parse(&record).map_err(Error::Corrupt)?.with(&[], CLUSTER_FIELDS.into_iter().zip(added)).as_bytes(),
        )?;
    }
    Ok(())
}

/// The one type that fits every value seen at some place in the records.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(no_recursion)]
pub enum Column {
    #[default]
    Null,
    Bool,
    Int,
    Float,
    String,
    List(Box<Column>),
    /// Each field's name and column, in order of first appearance.
    #[schema(value_type = Vec<Vec<Value>>)]
    Struct(Vec<(String, Column)>),
    /// Values that no one type fits.
    Json,
}

/// The columns of all that a snapshot keeps.
pub fn columns(view: &View, membership: &Membership, with_cluster: bool) -> Result<Vec<(String, Column)>> {
    let mut columns = Vec::new();
    for row in view.living() {
        let (doc, row) = row?;
        if membership.keeps(doc) {
            widen_fields(&mut columns, &Fields::parse(&view.envelope(doc, &row)?.json).map_err(Error::Corrupt)?, 1);
        }
        check_width(&columns)?;
    }
    if with_cluster {
        columns.retain(|(name, _)| !CLUSTER_FIELDS.contains(&name.as_str()));
        columns.extend(CLUSTER_FIELDS.map(String::from).into_iter().zip([Column::String, Column::Int]));
    }
    Ok(columns)
}

fn check_width(columns: &[(String, Column)]) -> Result<()> {
    const MOST_COLUMNS: usize = 2000;
    if columns.len() > MOST_COLUMNS {
        return Err(Error::Invalid(format!("the records have more top-level fields than the limit of {MOST_COLUMNS}")));
    }
    Ok(())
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
pub fn unite_columns(columns: &mut Vec<(String, Column)>, others: &[(String, Column)]) -> Result<()> {
    others.iter().for_each(|(name, other)| named(columns, name).unite(other));
    check_width(columns)
}

fn widen_fields(columns: &mut Vec<(String, Column)>, fields: &Fields, depth: usize) {
    for (name, value) in fields.0.iter().take(4000) {
        named(columns, name).widen(*value, depth);
    }
}

impl Column {
    /// A struct's fields. Any other column has none.
    pub fn fields(&self) -> &[(String, Self)] {
        if let Self::Struct(fields) = self { fields } else { &[] }
    }

    /// Makes room for a value of this kind, whatever is inside it.
    fn admit(&mut self, seen: Self) {
        match (&*self, seen) {
            (Self::Null, seen) | (Self::Int, seen @ Self::Float) => *self = seen,
            (Self::Float, Self::Int) | (_, Self::Null) => {}
            (known, seen) if std::mem::discriminant(known) == std::mem::discriminant(&seen) => {}
            _ => *self = Self::Json,
        }
    }

    fn unite(&mut self, other: &Self) {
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
        // Arrow's readers limit nesting.
        const MOST_DEPTH: usize = 12;
        let raw = value.raw();
        let seen = match raw.as_bytes()[0] {
            b'n' => return,
            _ if depth > MOST_DEPTH => Self::Json,
            b't' | b'f' => Self::Bool,
            b'"' => Self::String,
            b'[' => Self::List(Box::default()),
            b'{' => Self::Struct(Vec::new()),
            _ if raw.contains(['.', 'e', 'E']) => Self::Float,
            _ if raw.parse::<i64>().is_ok() => Self::Int,
            _ => Self::Json,
        };
        self.admit(seen);
        match self {
            Self::List(item) => value.list().into_iter().for_each(|value| item.widen(value, depth + 1)),
            Self::Struct(columns) => {
                value.fields().inspect(|fields| widen_fields(columns, fields, depth + 1));
                // Parquet has no struct without fields.
                if columns.is_empty() || columns.len() > MOST_FIELDS {
                    *self = Self::Json;
                }
            }
            _ => {}
        }
    }
}

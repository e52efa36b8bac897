//! JSON that is parsed only as far as it is asked about, and knows its place in the record.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::{RawValue, Value};

use super::Refusal;
use super::strings::{decode, literal};

/// One valid JSON value, borrowed from its record.
#[derive(Clone, Copy)]
pub struct Json<'a>(&'a str);

impl<'de> Deserialize<'de> for Json<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|value| Self(value.get()))
    }
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.raw() == "null"
    }

    pub fn is_string(self) -> bool {
        self.raw().starts_with('"')
    }

    /// Whether it is neither an object nor an array.
    pub fn is_scalar(self) -> bool {
        !self.raw().starts_with(['{', '['])
    }

    /// Null, spaces, or an empty array or object.
    pub fn is_blank(self) -> bool {
        match self.raw().as_bytes() {
            [b'"' | b'[' | b'{', inside @ .., _] => inside.trim_ascii_start().is_empty(),
            _ => self.is_null(),
        }
    }

    /// Whether the two are one value at one place in their record.
    pub fn is(self, other: Json) -> bool {
        std::ptr::eq(self.raw(), other.raw())
    }

    /// Whether `other`, from the same record, is this value or lies inside it.
    pub fn contains(self, other: Json) -> bool {
        self.raw().as_bytes().as_ptr_range().contains(&other.raw().as_ptr())
    }

    /// What is between a string's quotes, with its escapes.
    pub fn string_as_written(self) -> Option<&'a str> {
        self.raw().strip_prefix('"')?.strip_suffix('"')
    }

    /// A string's contents, or any other value as it is written.
    pub fn text(self) -> Result<Cow<'a, str>, Refusal> {
        if self.is_string() { decode(self.raw()) } else { Ok(self.raw().into()) }
    }

    pub fn fields(self) -> Option<Fields<'a>> {
        self.raw().starts_with('{').then(|| serde_json::from_str(self.raw()).ok())?
    }

    pub fn items(self) -> Option<Vec<Self>> {
        self.raw().starts_with('[').then(|| serde_json::from_str(self.raw()).ok())?
    }

    /// Its items, or itself alone if it is no array.
    pub fn list(self) -> Vec<Self> {
        self.items().unwrap_or_else(|| vec![self])
    }

    /// A string's contents, or a number or boolean as it is written.
    pub fn scalar(self) -> Option<String> {
        match self.raw().as_bytes()[0] {
            b'"' => decode(self.raw()).ok().map(Cow::into_owned),
            b'{' | b'[' | b'n' => None,
            _ => Some(self.raw().into()),
        }
    }

    /// A scalar, or a list of them joined by commas, trimmed, unless that is blank.
    pub fn label(self) -> Option<String> {
        let label = self
            .scalar()
            .or_else(|| Some(self.items()?.into_iter().filter_map(Self::scalar).collect::<Vec<_>>().join(",")))?;
        Some(if label.trim().len() == label.len() { label } else { label.trim().into() })
            .filter(|label| !label.is_empty())
    }
}

#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's fields, in order.
pub struct Fields<'a>(pub Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Fields<'a> {
    pub fn parse(record: &'a str) -> Result<Self, Refusal> {
        // serde's message for another type would quote the value.
        if !record.starts_with('{') {
            return Err("it is not a JSON object".into());
        }
        if let Some(fields) = Self::split(record) {
            return Ok(fields);
        }
        serde_json::from_str(record).map_err(|error| {
            let (before, rest) = record.as_bytes().split_at(error.column().saturating_sub(1).min(record.len()));
            let hint = match rest {
                [b'{', ..] if before.trim_ascii_end().ends_with(b"}") => {
                    "; each record must end with a line feed, which curl keeps only with --data-binary"
                }
                _ => "",
            };
            format!("it is not valid JSON: {}{hint}", error.to_string().replace("at line 1 column", "at column"))
        })
    }

    /// What serde would make of a valid record, sooner: its top-level strings are read in blocks.
    fn split(record: &'a str) -> Option<Self> {
        let trimmed = |json: &'a str| json.trim_start_matches([' ', '\t', '\n', '\r']);
        let (mut fields, mut rest) = (Vec::with_capacity(8), &record[1..]);
        loop {
            let key = literal(trimmed(rest))?;
            rest = trimmed(trimmed(&trimmed(rest)[key.len()..]).strip_prefix(':')?);
            let value = match rest.starts_with('"') {
                true => Json(literal(rest)?),
                false => Json::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()?,
            };
            fields.push((decode(key).ok()?, value));
            match trimmed(&rest[value.0.len()..]) {
                "}" => return Some(Self(fields)),
                more => rest = more.strip_prefix(',')?,
            }
        }
    }

    /// A field in any letter case, null or not. The exact name wins, and then the last, as in most parsers.
    pub fn find(&self, name: &str) -> Option<Json<'a>> {
        let named = self.0.iter().filter(|(key, _)| key.trim_ascii().eq_ignore_ascii_case(name));
        named.max_by_key(|(key, _)| key == name).map(|&(_, value)| value)
    }

    /// A field that is not null.
    pub fn get(&self, name: &str) -> Option<Json<'a>> {
        self.find(name).filter(|value| !value.is_null())
    }

    pub fn first(&self, names: &[&str]) -> Option<Json<'a>> {
        names.iter().find_map(|name| self.get(name))
    }

    /// A field that may be nested, as in `metadata.url`, `answers.0` or `messages[0].content`.
    pub fn path(&self, path: &str) -> Option<Json<'a>> {
        self.find(path).or_else(|| {
            let mut steps = steps_of(path);
            let outer = self.find(steps.next()?)?;
            steps.try_fold(outer, |value, step| match value.items() {
                Some(items) => item(&items, step),
                None => value.fields()?.find(step),
            })
        })
    }

    /// The same, but a path that gives no number for a list, such as `messages.name`, leads into each of its items.
    pub fn all_at(&self, path: &str) -> Vec<Json<'a>> {
        if let Some(value) = self.find(path) {
            return vec![value];
        }
        let mut steps = steps_of(path);
        let outer = Vec::from_iter(steps.next().and_then(|step| self.find(step)));
        let follow = |value: Json<'a>, step: &str| match value.items() {
            Some(items) if step.parse::<isize>().is_ok() => Vec::from_iter(item(&items, step)),
            _ => value.list().into_iter().filter_map(|item| item.fields()?.find(step)).collect(),
        };
        steps.fold(outer, |values, step| values.into_iter().flat_map(|value| follow(value, step)).collect())
    }

    pub fn require(&self, path: &str) -> Result<Json<'a>, Refusal> {
        self.path(path).ok_or_else(|| format!("it has no field '{path}'; {}", self.listed()))
    }

    /// The object as JSON, without the `removed` fields, and ending with the `added` ones in place of any so named.
    pub fn with<'n>(&self, removed: &[&str], added: impl IntoIterator<Item = (&'n str, Value)>) -> String {
        let added: Vec<_> = added.into_iter().map(|(name, value)| (name, value.to_string())).collect();
        let goes = |key: &str| {
            removed.iter().chain(added.iter().map(|(name, _)| name)).any(|name| key.eq_ignore_ascii_case(name))
        };
        let staying = self.0.iter().filter(|(key, _)| !goes(key)).map(|(key, value)| (&**key, value.raw()));
        let fields = staying.chain(added.iter().map(|(name, json)| (*name, json.as_str())));
        format!(
            "{{{}}}",
            fields.map(|(name, json)| format!("{}:{json}", Value::from(name))).collect::<Vec<_>>().join(",")
        )
    }

    /// The names, for a message.
    pub fn listed(&self) -> String {
        let names: Vec<_> = self.0.iter().take(30).map(|(key, _)| shown_name(key)).collect();
        if names.is_empty() { "it has no fields".into() } else { format!("its fields are: {}", names.join(", ")) }
    }
}

/// A long name may be a cell of a table's first row rather than of its header, and is not shown.
pub fn shown_name(name: &str) -> &str {
    if name.len() <= 40 && name.bytes().filter(|&byte| byte == b' ').count() < 3 { name } else { "…" }
}

fn steps_of(path: &str) -> impl Iterator<Item = &str> {
    path.split(['.', '[', ']']).filter(|step| !matches!(*step, "" | "*"))
}

/// `-1` is the last.
fn item<'a>(items: &[Json<'a>], number: &str) -> Option<Json<'a>> {
    let number: isize = number.parse().ok()?;
    let place = if number < 0 { items.len().checked_add_signed(number)? } else { number as usize };
    items.get(place).copied()
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::with_capacity(8)))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Text(key), value)) = map.next_entry()? {
            self.0.push((key, value));
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(5000))]
        #[test]
        fn a_record_is_split_as_serde_would(record in r#"\{( ?"[ab]\\?n" ?:?:? ?("\\?[n"]"|-?1\.?5|nul?l|\[1,?\]|\{"a":"\}"\})\t?,?){1,3}\}[,}]?"#) {
            let plain = |fields: Fields| Vec::from_iter(fields.0.into_iter().map(|(key, value)| (key.into_owned(), value.0.to_owned())));
            prop_assert_eq!(Fields::split(&record).map(plain), serde_json::from_str(&record).ok().map(plain));
        }
    }
}

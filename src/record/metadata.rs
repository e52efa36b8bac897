//! What a record says about itself, in its own fields or under `metadata` or `meta`.

use super::Refusal;
use super::json::{Fields, Json};
use crate::ids::ShortHash;
use crate::profile::Syntax;

const OBJECTS: [&str; 2] = ["metadata", "meta"];
pub const URL_FIELDS: &[&str] =
    &["url", "uri", "u", "link", "page_url", "source_url", "original_url", "warc-target-uri"];

/// Whether the record has the fields of a file in a collection of source code.
pub fn is_source_file(fields: &Fields) -> bool {
    fields.first(&["ext", "hexsha"]).is_some()
        || fields.get("content").is_some() && syntax_of_path(&Metadata::of(fields)).is_some()
}

pub fn syntax_of_path(metadata: &Metadata) -> Option<Syntax> {
    Syntax::named(metadata.label(&["path", "file_name"])?.rsplit_once('.')?.1)
}

/// A record's fields, and behind them those of its `metadata` or `meta` object.
pub struct Metadata<'f, 'a> {
    own: &'f Fields<'a>,
    inner: Option<Fields<'a>>,
}

/// What a record says that it was made from.
#[derive(Default)]
pub struct Provenance {
    pub derived_from: Vec<String>,
    pub synthetic: bool,
}

impl<'f, 'a> Metadata<'f, 'a> {
    pub fn of(own: &'f Fields<'a>) -> Self {
        Self { own, inner: OBJECTS.iter().find_map(|name| own.get(name)?.fields()) }
    }

    pub fn find(&self, names: &[&str]) -> Option<Json<'a>> {
        self.own.first(names).or_else(|| self.inner.as_ref()?.first(names))
    }

    pub fn label(&self, names: &[&str]) -> Option<String> {
        self.find(names).and_then(Json::label)
    }

    /// The same for each spelling of the page's address. Crawlers often use that for the id.
    pub fn url(&self, id: &str) -> Option<ShortHash> {
        let inside = |name: &&str| Json::parse(&self.own.get(name)?.text().ok()?)?.fields()?.first(URL_FIELDS)?.label();
        let named = self.label(URL_FIELDS).or_else(|| OBJECTS.iter().chain(&["warc_headers"]).find_map(inside));
        let address = named.as_deref().or(id.starts_with("http").then_some(id))?;
        Some(ShortHash::of(plain_address(address)?.as_bytes()))
    }

    /// All that is said in any place counts. What cannot be read is refused: ignoring it would call a derived
    /// document clean.
    pub fn provenance(&self) -> Result<Provenance, Refusal> {
        let mut provenance = Provenance::default();
        provenance.add(self.own)?;
        for value in OBJECTS.iter().filter_map(|name| self.own.get(name)) {
            // A table's cell holds an object as text.
            if let Some(fields) = Json::parse(&value.text()?).and_then(Json::fields) {
                provenance.add(&fields)?;
            }
        }
        Ok(provenance)
    }
}

impl Provenance {
    fn add(&mut self, fields: &Fields) -> Result<(), Refusal> {
        for value in ["derivedFrom", "derived_from"].iter().filter_map(|name| fields.get(name)) {
            self.derived_from.extend(parents(value)?);
        }
        if let Some(value) = fields.get("synthetic") {
            self.synthetic |= is_synthetic(value)?;
        }
        Ok(())
    }
}

fn parents(value: Json) -> Result<Vec<String>, Refusal> {
    let ids = |value: Json| value.list().into_iter().map(Json::scalar).collect::<Option<Vec<_>>>();
    let ids = match value.scalar() {
        // A table's cell holds a list as text.
        Some(cell) => {
            Json::parse(&cell).filter(|list| list.items().is_some()).map_or_else(|| Some(vec![cell.clone()]), ids)
        }
        None => ids(value),
    };
    let ids = ids.ok_or("derivedFrom must be an id or a list of ids")?;
    Ok(ids.iter().map(|id| id.trim()).filter(|id| !id.is_empty()).map(String::from).collect())
}

fn is_synthetic(value: Json) -> Result<bool, Refusal> {
    match value.scalar().map(|text| text.trim().to_lowercase()).as_deref() {
        Some("true" | "yes" | "1") => Ok(true),
        Some("false" | "no" | "0" | "") => Ok(false),
        _ => Err("synthetic must be true or false".into()),
    }
}

/// Without its scheme, `www.`, fragment, last slash and tracking parameters. A placeholder such as `N/A` is none.
fn plain_address(address: &str) -> Option<String> {
    let address = address.trim_matches(['<', '>']);
    let with_scheme = if address.contains("://") { address.into() } else { format!("http://{address}") };
    let url = url::Url::parse(&with_scheme).ok()?;
    let host = url.host_str().unwrap_or_default();
    if !address.contains("://") && !host.contains('.') {
        return None;
    }
    let is_tracking = |pair: &&str| ["utm_", "fbclid=", "gclid="].iter().any(|name| pair.starts_with(name));
    let mut query: Vec<_> = url.query().unwrap_or_default().split('&').filter(|pair| !is_tracking(pair)).collect();
    query.sort_unstable();
    // Some applications name their pages after a `#/` or `#!`.
    let route = url.fragment().filter(|fragment| fragment.starts_with(['/', '!'])).unwrap_or_default();
    let port = url.port().unwrap_or_default();
    let path = url.path().trim_end_matches('/');
    Some(format!("{}:{port}{path}?{}#{route}", host.trim_start_matches("www."), query.join("&")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spellings_of_one_address_agree() {
        let plain = plain_address("https://example.org/a?x=1&y=2");
        for same in ["http://WWW.example.org:80/a/?y=2&x=1#top", "<example.org/a?x=1&utm_source=feed&y=2>"] {
            assert_eq!(plain_address(same), plain, "{same}");
        }
        for other in ["https://example.org/A?x=1&y=2", "https://example.org/a?x=2", "https://example.org/a?x=1&y=2#/b"]
        {
            assert_ne!(plain_address(other), plain, "{other}");
        }
        assert_eq!(["N/A", "unknown", "-"].map(plain_address), [None, None, None]);
    }
}

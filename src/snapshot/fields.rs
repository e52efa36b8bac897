//! The values that `--group-by` and `--stratify` read from a document.

use crate::error::Result;
use crate::record::{Document, Envelope, Fields, Json};
use crate::store::{DocumentRow, View};

/// A field's name, a nested one such as `meta.author`, or `domain:FIELD` for the site of a URL.
pub struct Selector<'a>(pub &'a str);

/// Fetches a document's text, which is seldom needed.
pub type Text<'a> = &'a dyn Fn() -> Result<String>;

impl Selector<'_> {
    pub fn values(&self, view: &View, row: &DocumentRow, envelope: &Envelope) -> Result<Vec<String>> {
        self.values_of(&row.document, envelope, &|| view.text(row))
    }

    /// Each item of a list is a value. Blanks are none.
    pub fn values_of(&self, document: &Document, envelope: &Envelope, text: Text) -> Result<Vec<String>> {
        if let Some(field) = self.0.strip_prefix("domain:") {
            return Ok(Selector(field)
                .values_of(document, envelope, text)?
                .iter()
                .filter_map(|url| domain(url))
                .collect());
        }
        let in_record = |json: &str| {
            let value = Fields::parse(json).ok()?.path(self.0).filter(|value| !value.is_null())?;
            Some(value.list().into_iter().map(text_of).collect::<Vec<_>>())
        };
        // A flag may have set these, whatever the record says.
        let mut values = match self.0 {
            "id" => vec![document.id.clone()],
            "source" => vec![document.source.clone()],
            "profile" => vec![document.treatment.profile.to_string()],
            "license" => Vec::from_iter(document.license.clone()),
            "language" => Vec::from_iter(document.language.clone()),
            _ => match in_record(&envelope.json) {
                // It may be part of the text, which the envelope lacks.
                Some(values) if values.iter().any(String::is_empty) => {
                    in_record(&String::from_utf8_lossy(&envelope.fill(&text()?))).unwrap_or_default()
                }
                None if self.0 == "domain" => {
                    let urls = ["domain:url", "domain:metadata.url", "domain:meta.url"]
                        .map(|url| Selector(url).values_of(document, envelope, text));
                    urls.into_iter().collect::<Result<Vec<_>>>()?.concat()
                }
                values => values.unwrap_or_default(),
            },
        };
        values.iter_mut().for_each(|value| *value = value.trim().into());
        values.retain(|value| !value.is_empty());
        Ok(values)
    }
}

/// An object is one value, whatever its spacing and the order of its keys.
fn text_of(value: Json) -> String {
    let sorted = || {
        let mut object: serde_json::Value = serde_json::from_str(value.raw()).ok().filter(|_| !value.is_null())?;
        object.sort_all_objects();
        Some(object.to_string())
    };
    value.scalar().or_else(sorted).unwrap_or_default()
}

/// The registered domain by the Public Suffix List, so that `m.example.co.uk` is `example.co.uk`.
fn domain(url: &str) -> Option<String> {
    let with_scheme = if url.contains("://") { url.into() } else { format!("http://{}", url.trim_start_matches('/')) };
    Some(match url::Url::parse(&with_scheme).ok()?.host()? {
        url::Host::Domain(host) => psl::domain_str(host.trim_end_matches('.')).unwrap_or(host).into(),
        address => address.to_string(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_is_its_registered_domain() {
        for (url, site) in [
            ("https://user@M.Example.co.uk:8443/a?b", "example.co.uk"),
            ("www.example.com/page", "example.com"),
            ("http://one.github.io/", "one.github.io"),
            ("http://192.0.2.7/x", "192.0.2.7"),
        ] {
            assert_eq!(domain(url).unwrap(), site);
        }
    }
}

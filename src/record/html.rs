//! A record with an `html` field and no text gets the page's main content as its text.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Refusal;
use super::json::Fields;
use super::strings::decode;
use crate::page;

/// How much of an HTML page becomes its text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum PageText {
    /// Its main content
    #[default]
    Main,
    /// All its visible text, with menus, footers and comments
    All,
}

/// The record with `text` and `extractor` in place of `html`, if it has a page and no text.
pub fn reduce_html(fields: &Fields) -> Result<Option<String>, Refusal> {
    reduce_html_to(PageText::Main, fields)
}

/// Whether a record, with or without its text, was reduced to all its visible text.
pub fn has_all_text(record: &str) -> bool {
    record.strip_suffix("\"}").is_some_and(|record| record.ends_with(page::VISIBLE_TEXT))
}

pub fn reduce_html_to(part: PageText, fields: &Fields) -> Result<Option<String>, Refusal> {
    let Some(html) = fields.get("html").filter(|html| html.is_string() && fields.get("text").is_none()) else {
        return Ok(None);
    };
    let html = decode(html.raw())?;
    let (text, extractor) = match part {
        PageText::Main => (page::main_content(&html)?, page::MAIN_CONTENT),
        PageText::All => (page::visible_text(&html)?, page::VISIBLE_TEXT),
    };
    Ok(Some(fields.with(&["html"], [("text", text.into()), ("extractor", extractor.into())])))
}

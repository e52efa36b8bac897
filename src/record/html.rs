//! A record with an `html` field and no text gets the page's main content as its text.

use super::Refusal;
use super::json::Fields;
use super::strings::decode;
use crate::page;

/// The record with `text` and `extractor` in place of `html`, if it has a page and no text.
pub fn reduce_html(fields: &Fields) -> Result<Option<String>, Refusal> {
    let Some(html) = fields.get("html").filter(|html| html.is_string() && fields.get("text").is_none()) else {
        return Ok(None);
    };
    let text = page::main_content(&decode(html.raw())?)?;
    Ok(Some(fields.with(&["html"], [("text", text.into()), ("extractor", page::MAIN_CONTENT.into())])))
}

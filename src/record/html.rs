//! A record with an `html` field and no text gets the page's main content as its text.

use dom_query::{Document, NodeRef};
use dom_smoothie::{Config, Readability, TextMode};

use super::Refusal;
use super::json::{Fields, decode};

/// Kept in each reduced record. Change it with the library's version or the rules below.
const EXTRACTOR: &str = "dom_smoothie-0.19+1";

/// Browsers stop nesting at this depth, and the extractor's time grows with its square.
const MAX_DEPTH: usize = 512;

/// The record with `text` and `extractor` in place of `html`, if it has a page and no text.
pub fn reduce_html(fields: &Fields) -> Result<Option<String>, Refusal> {
    let Some(html) = fields.get("html").filter(|html| html.is_string() && fields.get("text").is_none()) else {
        return Ok(None);
    };
    let text = main_content(&decode(html.raw())?)?;
    Ok(Some(fields.with(&["html"], [("text", text.into()), ("extractor", EXTRACTOR.into())])))
}

fn main_content(html: &str) -> Result<String, Refusal> {
    let page = Document::from(html);
    if is_too_deep(page.root()) {
        return Err(format!("its HTML is nested deeper than the limit of {MAX_DEPTH} levels"));
    }
    page.select("script, style, template, svg, nav, [role=navigation]").remove();
    let config = Config { text_mode: TextMode::Formatted, disable_json_ld: true, ..Config::default() };
    let mut reader = Readability::with_document(page, None, Some(config)).map_err(|error| error.to_string())?;
    // It fails only on a page in which it finds no text.
    Ok(reader.parse().map(|article| article.text_content.trim().to_owned()).unwrap_or_default())
}

fn is_too_deep(root: NodeRef) -> bool {
    let mut open = vec![(root, 0)];
    while let Some((node, depth)) = open.pop() {
        if depth > MAX_DEPTH {
            return true;
        }
        open.extend(node.children_it(false).map(|child| (child, depth + 1)));
    }
    false
}

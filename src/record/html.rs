//! A record with an `html` field and no text gets the page's main content as its text.

use dom_query::{Document, NodeRef};
use dom_smoothie::{Config, Readability, TextMode};

use super::Refusal;
use super::json::Fields;
use super::strings::decode;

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
    let page = (!leaves_too_many_open(html)).then(|| Document::from(html)).filter(|page| !is_too_deep(page.root()));
    let page = page.ok_or_else(|| format!("its HTML is nested deeper than the limit of {MAX_DEPTH} levels"))?;
    page.select("script, style, template, svg, nav, [role=navigation]").remove();
    let config = Config { text_mode: TextMode::Formatted, disable_json_ld: true, ..Config::default() };
    let mut reader = Readability::with_document(page, None, Some(config)).map_err(|error| error.to_string())?;
    // It fails only on a page in which it finds no text.
    Ok(reader.parse().map(|article| article.text_content.trim().to_owned()).unwrap_or_default())
}

/// The parser's own time grows with the square of the depth, so the worst pages are refused unparsed.
/// Real pages leave many tags open that the parser closes, hence the wide margin.
fn leaves_too_many_open(html: &str) -> bool {
    const NEVER_NEST: &str = "area br col dd dt hr img input li link meta option p path td th tr wbr";
    let (mut open, mut total) = (hashbrown::HashMap::<&str, usize>::new(), 0);
    html.split('<').skip(1).any(|tag| {
        let (closes, tag) = tag.strip_prefix('/').map_or((false, tag), |tag| (true, tag));
        let name = &tag[..tag.bytes().take_while(u8::is_ascii_alphanumeric).count()];
        let count = open.entry(name).or_default();
        if closes && *count > 0 {
            (*count, total) = (*count - 1, total - 1);
        } else if !closes && !name.is_empty() && !NEVER_NEST.split(' ').any(|flat| flat.eq_ignore_ascii_case(name)) {
            (*count, total) = (*count + 1, total + 1);
        }
        total > 20 * MAX_DEPTH
    })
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

//! The text of an HTML page: all that is visible, or its main content.
//!
//! What is left out here is never compared, so pages that differ only there pass for copies. Readability finds a news
//! article well, but takes one section of a manual for the whole. So it is believed only as far as the page bears it out.

mod furniture;
mod parse;
mod text;

use dom_query::{Document, NodeRef};
use dom_smoothie::{Config, Readability};

use self::text::{Length, length, render};

/// Kept in each record that is reduced. Change them with the libraries' versions or the rules of this folder.
pub const MAIN_CONTENT: &str = "dom_smoothie-0.19+2";
pub const VISIBLE_TEXT: &str = "visible-text-1";

const LEAST_ARTICLE_BYTES: usize = 250;

/// The main content of a text that is a whole HTML page, as some corpora hold them.
pub fn held_in(text: &str) -> Option<String> {
    let start = text.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).as_bytes();
    start.first().filter(|&&first| first == b'<')?;
    let start = start[..start.len().min(512)].to_ascii_lowercase();
    let has = |tag: &[u8]| memchr::memmem::find(&start, tag).is_some();
    if !has(b"<!doctype html") && !has(b"<html") {
        return None;
    }
    // The extractor meets every page on the web, and one that trips it is then compared as it is.
    std::panic::catch_unwind(|| main_content(text)).ok()?.ok().filter(|content| !content.is_empty())
}

pub fn visible_text(html: &str) -> Result<String, String> {
    let page = parse::parse(html)?;
    furniture::remove_unseen(page.root());
    Ok(render(page.root()))
}

pub fn main_content(html: &str) -> Result<String, String> {
    let page = parse::parse(html)?;
    let is_article = says_it_is_an_article(&page, html);
    let mut text = content(page, is_article);
    // A forum's thread may call itself an article, and all its posts comments.
    if is_article && text.len() < LEAST_ARTICLE_BYTES {
        text = content(parse::parse(html)?, false);
    }
    if text.is_empty() { visible_text(html) } else { Ok(text) }
}

fn content(page: Document, is_article: bool) -> String {
    furniture::remove_unseen(page.root());
    furniture::remove_surroundings(page.root(), is_article);
    let region = main_region(&page);
    let whole = length(region);
    let text = render(region);
    // Readability leaves out lists of links and parts of code, which are a manual's content.
    if !is_article && (region.id != page.root().id || page.select_single("pre").exists()) {
        return text;
    }
    let article = article(page).filter(|(_, kept)| match is_article {
        true => 100 * kept.prose >= 20 * whole.prose,
        false => 100 * kept.prose >= 95 * whole.prose && 100 * kept.all >= 60 * whole.all,
    });
    article.map_or(text, |(article, _)| article)
}

fn says_it_is_an_article(page: &Document, html: &str) -> bool {
    const MARKS: &str = "meta[property='og:type'][content*=rticle], meta[property='article:published_time'], \
        [itemprop=articleBody], [itemtype*=Article], [itemtype*=BlogPosting], .hentry, .entry-content";
    page.select_single(MARKS).exists() || ["NewsArticle\"", "\"BlogPosting\""].iter().any(|kind| html.contains(kind))
}

/// The element that the page marks as its main one, if that holds most of its prose.
fn main_region(page: &Document) -> NodeRef<'_> {
    let marked = page.select_single("main, [role=main]").nodes().first().copied();
    marked.filter(|&main| 2 * length(main).prose > length(page.root()).prose).unwrap_or(page.root())
}

/// It fails only on a page in which it finds no text.
fn article(page: Document) -> Option<(String, Length)> {
    let config = Config { disable_json_ld: true, ..Config::default() };
    let article = Readability::with_document(page, None, Some(config)).ok()?.parse().ok()?;
    let article = Document::from(article.content);
    Some((render(article.root()), length(article.root())))
}

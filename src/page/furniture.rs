//! The parts of a page that are not its content: what is never shown, and what stands around every page of a site.

use dom_query::{Element, NodeRef};

use super::text::length;

const UNSEEN: [&str; 11] =
    ["head", "title", "script", "style", "template", "desc", "noscript", "iframe", "noembed", "noframes", "datalist"];
const SURROUNDING_TAGS: [&str; 5] = ["nav", "footer", "button", "select", "dialog"];
const SURROUNDING_ROLES: [&str; 7] = ["navigation", "banner", "contentinfo", "search", "menu", "menubar", "dialog"];
/// Words in a class or an id.
const SURROUNDING_NAMES: [&str; 22] = [
    "nav",
    "navbar",
    "navigation",
    "navheader",
    "navfooter",
    "menu",
    "mainmenu",
    "breadcrumb",
    "breadcrumbs",
    "sidebar",
    "footer",
    "cookie",
    "cookies",
    "share",
    "sharing",
    "social",
    "newsletter",
    "advert",
    "advertisement",
    "ads",
    "pagination",
    "headerlink",
];
/// What stands in and around an article, and in a manual would be content.
const ASIDE_TAGS: [&str; 3] = ["aside", "figcaption", "time"];
const ASIDE_NAMES: [&str; 19] = [
    "caption",
    "credit",
    "credits",
    "byline",
    "author",
    "bio",
    "timestamp",
    "date",
    "gallery",
    "slideshow",
    "related",
    "comments",
    "comment",
    "promo",
    "subscribe",
    "signup",
    "tags",
    "recommended",
    "copyright",
];

pub fn remove_unseen(node: NodeRef) {
    for child in node.element_children() {
        if is(child, |element| UNSEEN.contains(&&*element.name.local)) {
            child.remove_from_parent();
        } else {
            remove_unseen(child);
        }
    }
}

pub fn remove_surroundings(page: NodeRef, is_article: bool) {
    let prose = length(page).prose;
    let mut open = vec![page];
    while let Some(node) = open.pop() {
        for child in node.element_children() {
            // A wrapper of the whole page may be named after the sidebar that it also holds.
            if is(child, |element| surrounds(element, is_article)) && !holds_content(child, prose) {
                child.remove_from_parent();
            } else if !is_passage(child) {
                open.push(child);
            }
        }
    }
}

/// Inside code or a long sentence, a menu or a date is something that the text speaks of.
fn is_passage(node: NodeRef) -> bool {
    node.has_name("pre") || node.has_name("p") && node.immediate_text().len() > 80
}

fn holds_content(node: NodeRef, page_prose: usize) -> bool {
    let prose = length(node).prose;
    let is_marked = || node.descendants_it().any(|inner| inner.has_name("main") || inner.has_name("h1"));
    !node.has_name("nav") && (2 * prose > page_prose || 10 * prose > page_prose && is_marked())
}

fn is(node: NodeRef, test: impl FnOnce(&Element) -> bool) -> bool {
    node.element_ref().is_some_and(|element| test(&element))
}

fn surrounds(element: &Element, is_article: bool) -> bool {
    let tag = &*element.name.local;
    let is_named = |word: &str| {
        let is_among = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(word));
        is_among(&SURROUNDING_NAMES) || is_article && is_among(&ASIDE_NAMES)
    };
    let has_telling_attribute = || {
        element.attrs.iter().any(|attribute| match &*attribute.name.local {
            "role" => SURROUNDING_ROLES.contains(&&*attribute.value),
            // A manual's sections and entries have their subjects for ids.
            "id" if !matches!(tag, "div" | "ul" | "table" | "td") || element.has_class("section") => false,
            // Blogs list a post's tags and categories among its classes.
            "class" | "id" => attribute
                .value
                .split_whitespace()
                .filter(|name| !name.starts_with("tag-") && !name.starts_with("category-"))
                .any(|name| name.split(['-', '_']).any(is_named)),
            _ => false,
        })
    };
    SURROUNDING_TAGS.contains(&tag)
        || is_article && ASIDE_TAGS.contains(&tag)
        || !matches!(tag, "html" | "body" | "main" | "article") && has_telling_attribute()
}

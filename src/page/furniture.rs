//! The parts of a page that are not its content: what is never shown, and what stands around every page of a site.

use dom_query::{Element, NodeRef};
use hashbrown::{HashMap, HashSet};

use super::text::measure;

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
    let mut prose = HashMap::new();
    let mut above_heading = HashSet::new();
    let page_length = measure(page, &mut |node, length| {
        prose.insert(node.id, length.prose);
        if node.has_name("main") || node.has_name("h1") || above_heading.contains(&node.id) {
            above_heading.extend(node.parent().map(|parent| parent.id));
        }
    });
    // A wrapper of the whole page may be named after the sidebar that it also holds.
    let holds_content = |node: NodeRef| {
        let least_share = if above_heading.contains(&node.id) { 10 } else { 50 };
        !node.has_name("nav") && 100 * prose[&node.id] > least_share * page_length.prose
    };
    let mut open = vec![page];
    while let Some(node) = open.pop() {
        for child in node.element_children() {
            if is(child, |element| surrounds(element, is_article)) && !holds_content(child) {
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

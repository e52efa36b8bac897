//! The text of a tree, laid out in lines as a browser would.

use dom_query::{NodeData, NodeRef};

/// Lengths are in bytes, without white space, so that scripts without spaces count as others do.
#[derive(Clone, Copy, Default)]
pub struct Length {
    pub all: usize,
    /// Outside links.
    pub prose: usize,
}

pub fn length(node: NodeRef) -> Length {
    measure(node, &mut |_, _| {})
}

/// `each` hears the length of every element, from the innermost out.
pub fn measure(node: NodeRef, each: &mut impl FnMut(NodeRef, Length)) -> Length {
    let mut length = Length::default();
    for child in node.children_it(false) {
        let inner = match child.query(|child| letters_of(&child.data)).flatten() {
            Some(letters) => Length { all: letters, prose: letters },
            None => measure(child, each),
        };
        length.all += inner.all;
        length.prose += inner.prose;
    }
    if node.has_name("a") && node.has_attr("href") {
        length.prose = 0;
    }
    each(node, length);
    length
}

fn letters_of(data: &NodeData) -> Option<usize> {
    match data {
        NodeData::Text { contents } => Some(contents.bytes().filter(|byte| !byte.is_ascii_whitespace()).count()),
        _ => None,
    }
}

pub fn render(node: NodeRef) -> String {
    let mut lines = Lines::default();
    lines.add(node, false);
    lines.text.truncate(lines.text.trim_end().len());
    lines.text
}

/// What parts two words, from the weakest to the strongest.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    #[default]
    None,
    Space,
    Cell,
    Line,
    Paragraph,
}

#[derive(Default)]
struct Lines {
    text: String,
    gap: Gap,
}

impl Lines {
    fn add(&mut self, node: NodeRef, is_preformatted: bool) {
        let name = node.query(|node| match &node.data {
            NodeData::Element(element) => Some(element.name.local.clone()),
            NodeData::Text { contents } if is_preformatted => {
                self.push(contents);
                None
            }
            NodeData::Text { contents } => {
                self.push_words(contents);
                None
            }
            _ => None,
        });
        let name = name.flatten();
        let gap = match name.as_deref().unwrap_or_default() {
            "br" if self.gap >= Gap::Line => Gap::Paragraph,
            "p" | "pre" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "blockquote" | "table" | "hr" | "section" => {
                Gap::Paragraph
            }
            "br" | "div" | "li" | "ul" | "ol" | "dl" | "dt" | "dd" | "tr" | "caption" | "article" | "main"
            | "header" | "footer" | "nav" | "aside" | "figure" | "figcaption" | "address" | "center" | "details"
            | "summary" | "form" | "fieldset" | "legend" | "option" | "textarea" => Gap::Line,
            "td" | "th" => Gap::Cell,
            "button" | "label" | "text" => Gap::Space,
            _ => Gap::None,
        };
        self.gap = self.gap.max(gap);
        for child in node.children_it(false) {
            self.add(child, is_preformatted || name.as_deref() == Some("pre"));
        }
        self.gap = self.gap.max(gap);
    }

    fn push_words(&mut self, text: &str) {
        for (number, word) in text.split(char::is_whitespace).enumerate() {
            if number > 0 {
                self.gap = self.gap.max(Gap::Space);
            }
            if !word.is_empty() {
                self.push(word);
            }
        }
    }

    fn push(&mut self, text: &str) {
        let gap = std::mem::take(&mut self.gap);
        if gap >= Gap::Line {
            self.text.truncate(self.text.trim_end().len());
        }
        if !self.text.is_empty() {
            self.text.push_str(["", " ", "\t", "\n", "\n\n"][gap as usize]);
        }
        self.text.push_str(text);
    }
}

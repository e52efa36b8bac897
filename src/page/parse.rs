//! HTML to a tree, in time and memory that grow no faster than the page.

use dom_query::{Document, NodeId, NodeRef};
use html5ever::tokenizer::{BufferQueue, Token, TokenSink, TokenSinkResult, Tokenizer};
use html5ever::tree_builder::{TreeBuilder, TreeSink};
use html5ever::{TokenizerResult, local_name};

/// Browsers stop nesting at this depth, and the extractor's time grows with its square.
const MAX_DEPTH: usize = 512;
/// The parser opens each of these again in every later block until it is closed, so a page that leaves many
/// open grows with its square. They only style the text.
const STYLES: [&str; 13] = ["b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"];
const NEVER_NEST: [&str; 19] = [
    "a", "area", "br", "col", "dd", "dt", "hr", "img", "input", "li", "link", "meta", "option", "p", "path", "td",
    "th", "tr", "wbr",
];

pub fn parse(html: &str) -> Result<Document, String> {
    let page = (!leaves_too_many_open(html)).then(|| build(html)).filter(|page| !is_too_deep(page.root()));
    page.ok_or_else(|| format!("its HTML is nested deeper than the limit of {MAX_DEPTH} levels"))
}

fn build(html: &str) -> Document {
    let builder = TreeBuilder::new(Document::default(), Default::default());
    let tokenizer = Tokenizer::new(WithoutStyles(builder), Default::default());
    let input = BufferQueue::default();
    input.push_back(html.into());
    while !matches!(tokenizer.feed(&input), TokenizerResult::Done) {}
    tokenizer.end();
    tokenizer.sink.0.sink.finish()
}

struct WithoutStyles(TreeBuilder<NodeId, Document>);

impl TokenSink for WithoutStyles {
    type Handle = NodeId;

    fn process_token(&self, mut token: Token, line: u64) -> TokenSinkResult<NodeId> {
        match &mut token {
            Token::TagToken(tag) if STYLES.contains(&&*tag.name) => return TokenSinkResult::Continue,
            // In XHTML this element is empty. As HTML it would swallow the rest of the page.
            Token::TagToken(tag)
                if tag.self_closing && matches!(&*tag.name, "script" | "title" | "iframe" | "textarea" | "style") =>
            {
                return TokenSinkResult::Continue;
            }
            // Without its target it is an anchor, whose text is no link's.
            Token::TagToken(tag) if tag.self_closing && tag.name == local_name!("a") => tag.name = local_name!("wbr"),
            Token::CommentToken(_) => return TokenSinkResult::Continue,
            _ => {}
        }
        self.0.process_token(token, line)
    }

    fn end(&self) {
        self.0.end();
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.0.adjusted_current_node_present_but_not_in_html_namespace()
    }
}

/// The parser's own time grows with the square of the depth, so the worst pages are refused unparsed.
/// Real pages leave many tags open that the parser closes, hence the wide margin.
fn leaves_too_many_open(html: &str) -> bool {
    let mut open = hashbrown::HashMap::<&str, usize>::new();
    let mut total = 0;
    html.split('<').skip(1).any(|tag| {
        let (closes, tag) = tag.strip_prefix('/').map_or((false, tag), |tag| (true, tag));
        let name = &tag[..tag.bytes().take_while(u8::is_ascii_alphanumeric).count()];
        let count = open.entry(name).or_default();
        if closes && *count > 0 {
            *count -= 1;
            total -= 1;
        } else if !closes
            && !name.is_empty()
            && !NEVER_NEST.iter().chain(&STYLES).any(|flat| flat.eq_ignore_ascii_case(name))
        {
            *count += 1;
            total += 1;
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

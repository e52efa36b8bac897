//! The `code` profile: words as they are spelled, and operators, without comments.

use super::syntax::{Quote, Reach, Rules, Syntax};
use crate::text::{Sequence, hash_token};

pub fn units(source: &str, syntax: Syntax) -> Sequence {
    let code = strip_comments(source, &syntax.rules());
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    let mut hashes = Vec::with_capacity(code.len() / 3);
    let mut open_blocks = Vec::new();
    for line in code.lines().filter(|line| !line.trim_ascii().is_empty()) {
        if syntax.has_meaningful_indentation() {
            note_indentation(line.len() - line.trim_ascii_start().len(), &mut open_blocks, &mut hashes);
        }
        let units = line.as_bytes().chunk_by(|a, b| is_in_word(a) && is_in_word(b));
        hashes.extend(units.filter(|unit| !unit[0].is_ascii_whitespace()).map(hash_token));
    }
    hashes.into_iter().collect()
}

/// Adds a unit for each block that a line opens or closes, so that the width of a step does not count.
fn note_indentation(width: usize, open_blocks: &mut Vec<usize>, hashes: &mut Vec<u64>) {
    while open_blocks.pop_if(|open| *open > width).is_some() {
        hashes.push(hash_token(b" close"));
    }
    if width > open_blocks.last().copied().unwrap_or(0) {
        open_blocks.push(width);
        hashes.push(hash_token(b" open"));
    }
}

/// Replaces each comment with a space. A comment that never closes is kept, with all that follows it.
fn strip_comments(source: &str, rules: &Rules) -> String {
    let mut is_opener = [false; 256];
    let comments =
        rules.line_comments.iter().chain(rules.word_comments).chain(rules.block_comments.iter().map(|b| &b.0));
    for opener in comments.chain(rules.strings.iter().map(|quote| &quote.open)) {
        is_opener[usize::from(opener.as_bytes()[0])] = true;
    }
    let bytes = source.as_bytes();
    let mut code = String::with_capacity(source.len());
    let (mut copied, mut at) = (0, 0);
    while let Some(skip) = bytes[at..].iter().position(|&byte| is_opener[usize::from(byte)]) {
        at += skip;
        let (rest, previous) = (&source[at..], bytes[..at].last());
        let block = rules.block_comments.iter().find(|(open, _)| rest.starts_with(open));
        let opens = |openers: &[&str]| openers.iter().any(|opener| rest.starts_with(opener));
        let comment = match block {
            Some(&(open, close)) => block_length(rest, open, close, rules.blocks_nest),
            // After a backslash it is part of a regular expression, as in /https?:\/\//.
            None if opens(rules.line_comments) && previous != Some(&b'\\')
                || opens(rules.word_comments) && previous.is_none_or(u8::is_ascii_whitespace) =>
            {
                Some(rest.find(['\n', '\r']).unwrap_or(rest.len()))
            }
            None => {
                let in_word = previous.is_some_and(u8::is_ascii_alphanumeric) && bytes[at].is_ascii_alphabetic();
                let quote = rules.strings.iter().find(|quote| !in_word && rest.starts_with(quote.open));
                at += quote.map_or(1, |quote| literal_length(rest, quote));
                continue;
            }
        };
        let Some(length) = comment else { break };
        code.push_str(&source[copied..at]);
        code.push(' ');
        at += length;
        copied = at;
    }
    code + &source[copied..]
}

fn block_length(comment: &str, open: &str, close: &str, nests: bool) -> Option<usize> {
    let (mut at, mut depth) = (open.len(), 1);
    while depth > 0 {
        let end = at + comment[at..].find(close)?;
        depth += if nests { comment[at..end].matches(open).count() } else { 0 };
        (at, depth) = (end + close.len(), depth - 1);
    }
    Some(at)
}

/// An unclosed literal runs to the end of its reach, which keeps both the text and the time linear.
fn literal_length(literal: &str, quote: &Quote) -> usize {
    let bytes = literal.as_bytes();
    let mut at = quote.open.len();
    if quote.reach == Reach::Character {
        let escaped = literal[at..].starts_with('\\');
        let mut inside = literal[at..].char_indices().skip(1 + usize::from(escaped)).take(if escaped { 9 } else { 1 });
        return inside.find(|&(_, c)| c == '\'').map_or(at, |(close, _)| at + close + 1);
    }
    while let Some(&byte) = bytes.get(at) {
        if byte == quote.close.as_bytes()[0] && bytes[at..].starts_with(quote.close.as_bytes()) {
            return at + quote.close.len();
        }
        if byte == b'\n' && quote.reach == Reach::Line {
            return at;
        }
        at += 1 + usize::from(byte == b'\\' && quote.escapes);
    }
    bytes.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn stripped(language: &str, source: &str) -> String {
        strip_comments(source, &Syntax::named(language).unwrap().rules())
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn comments_go_and_literals_stay() {
        for (language, source, code) in [
            (
                "c",
                "/* GPL */ f(\"// /* \\\" */\", '\"'); // x\ng(1'000); // y",
                "f(\"// /* \\\" */\", '\"'); g(1'000);",
            ),
            (
                "rs",
                "fn f<'a>(x: &'a u8) /* a /* b */ c */ { r#\"\" // \"# } // z",
                "fn f<'a>(x: &'a u8) { r#\"\" // \"# }",
            ),
            ("js", "u = 'http://x' + `\n// y`; r = /a\\/\\//; // z", "u = 'http://x' + ` // y`; r = /a\\/\\//;"),
            ("py", "# MIT\nx = a // b # half\ns = '''\n# kept'''", "x = a // b s = ''' # kept'''"),
            ("sh", "echo ${#list} \"# a\" # b", "echo ${#list} \"# a\""),
            ("sql", "select '--', 'it''s' -- why", "select '--', 'it''s'"),
            ("lua", "--[[ a\nb ]] x = 1 -- c", "x = 1"),
            ("c", "x; /* never closed\ny;", "x; /* never closed y;"),
        ] {
            assert_eq!(stripped(language, source), code);
        }
    }

    #[test]
    fn operators_count_and_spacing_does_not() {
        assert_eq!(units("a+b", Syntax::C), units("a + b // sum", Syntax::C));
        assert_ne!(units("a+b", Syntax::C), units("a-b", Syntax::C));
    }

    #[test]
    fn case_counts_and_so_does_indentation_where_it_makes_blocks() {
        assert_ne!(units("Max(a)", Syntax::C), units("max(a)", Syntax::C));
        let [inside, tabbed, outside] = ["if a:\n  b\n  c", "if a:\n\tb\n\n\tc", "if a:\n  b\nc"];
        assert_eq!(units(inside, Syntax::Python), units(tabbed, Syntax::Python));
        assert_ne!(units(inside, Syntax::Python), units(outside, Syntax::Python));
        assert_eq!(units(inside, Syntax::C), units(outside, Syntax::C));
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn only_comments_are_removed(pieces in prop::collection::vec(("[a-qé=;(){} ]{0,8}", "[a-zé/*# ]{0,8}", "[a-zé\"' ]{0,8}"), 0..8)) {
            let with: String = pieces.iter().map(|(code, text, note)| format!("{code} \"{text}\" /*{note}*/ //{note}\n")).collect();
            let without: String = pieces.iter().map(|(code, text, _)| format!("{code} \"{text}\"\n")).collect();
            for language in ["c", "rust", "js", "php"] {
                prop_assert_eq!(stripped(language, &with), without.split_whitespace().collect::<Vec<_>>().join(" "));
            }
        }

        #[test]
        fn any_text_is_survived(source in "[/*#'\"`\\\\rRé\n<!>{}\\[\\]-]{0,40}") {
            for language in ["c", "rs", "js", "php", "css", "py", "sh", "sql", "lua", "hs", "el", "erl", "xml"] {
                prop_assert!(stripped(language, &source).len() <= source.len());
            }
        }
    }
}

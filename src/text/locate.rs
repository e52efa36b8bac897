//! Finds tokens in the text as it was received, which the normaliser does not keep track of.

use super::Analysed;

/// Maps token numbers back to character offsets, by counting the tokens in pieces of the text.
pub struct Locator<'a> {
    /// Each piece, with the tokens and characters before it.
    pieces: Vec<(&'a str, usize, usize)>,
}

impl<'a> Locator<'a> {
    pub fn new(mut text: &'a str) -> Self {
        const PIECE: usize = 256;
        let (mut pieces, mut tokens, mut chars) = (Vec::new(), 0, 0);
        while !text.is_empty() {
            let mut cuts = text.char_indices().skip(PIECE).take(PIECE).peekable();
            let anywhere = cuts.peek().map_or(text.len(), |&(at, _)| at);
            let cut = cuts.find(|(_, c)| c.is_whitespace()).map_or(anywhere, |(at, _)| at);
            let (piece, rest) = text.split_at(cut);
            pieces.push((piece, tokens, chars));
            (text, tokens, chars) = (rest, tokens + count(piece), chars + piece.chars().count());
        }
        Self { pieces }
    }

    /// The characters from the start of token `first` to the end of token `last`.
    pub fn span(&self, first: usize, last: usize) -> [u32; 2] {
        let start = self.find(first, |piece, at, index| count(&piece[..at]) <= index);
        let end = self.find(last, |piece, at, index| count(&piece[at..]) >= count(piece).saturating_sub(index));
        [start.saturating_sub(1) as u32, end as u32]
    }

    /// The first character offset in the token's piece at which `before` stops holding.
    fn find(&self, token: usize, before: impl Fn(&str, usize, usize) -> bool) -> usize {
        let number = self.pieces.partition_point(|&(_, tokens, _)| tokens <= token);
        let Some(&(piece, tokens, chars)) = self.pieces.get(number.saturating_sub(1)) else { return 0 };
        let offsets: Vec<_> = piece.char_indices().map(|(at, _)| at).collect();
        chars + offsets.partition_point(|&at| before(piece, at, token - tokens))
    }
}

fn count(text: &str) -> usize {
    Analysed::of_text(text).text_tokens()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_count_the_characters_of_the_original() {
        let text = format!("{}  ÉCOLE,  Ｗｉｄｅ 中文字 end", "Padding\u{200b}   words. ".repeat(60));
        let [start, end] = Locator::new(&text).span(120, 123);
        let found: String = text.chars().take(end as usize).skip(start as usize).collect();
        assert_eq!(found, "ÉCOLE,  Ｗｉｄｅ 中文");
    }
}

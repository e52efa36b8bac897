//! What the normaliser and tokeniser need to know about each character.
//!
//! ICU answers too slowly to ask for every character of a corpus, so answers are kept in pages of
//! 256 characters, filled on first use.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use icu_casemap::CaseMapper;
use icu_normalizer::ComposingNormalizer;
use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup, LineBreak, Script};
use icu_properties::{CodePointMapData, CodePointSetData, PropertyNamesShort};

/// A character's part in tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Separator,
    /// Joins its neighbours into one token.
    Word,
    /// A token by itself, because its script is written without spaces.
    Alone,
}

pub struct CharInfo {
    /// What it normalises to, unless that is itself. White space becomes one space.
    pub replacement: Option<Box<str>>,
    /// Whether its normal form may combine with, or be reordered around, the character before.
    pub combines: bool,
    pub class: Class,
}

const PAGE: usize = 256;
const PAGES: usize = (char::MAX as usize + 1) / PAGE;

#[inline]
pub fn info(c: char) -> &'static CharInfo {
    static TABLE: [OnceLock<Box<[CharInfo; PAGE]>>; PAGES] = [const { OnceLock::new() }; PAGES];
    let page = c as usize / PAGE;
    let infos = TABLE[page].get_or_init(|| {
        Box::new(std::array::from_fn(|low| describe(char::from_u32((page * PAGE + low) as u32).unwrap_or('\0'))))
    });
    &infos[c as usize % PAGE]
}

#[inline]
pub fn class_of(c: char) -> Class {
    info(c).class
}

fn describe(c: char) -> CharInfo {
    let folded = fold(c);
    CharInfo {
        combines: folded.chars().any(may_combine),
        replacement: (!folded.chars().eq([c])).then(|| folded.into()),
        class: classify(c),
    }
}

/// Unicode's NFKC_Casefold mapping, which also drops invisible characters.
fn fold(c: char) -> String {
    let nfkc = ComposingNormalizer::new_nfkc();
    let invisible = CodePointSetData::new::<DefaultIgnorableCodePoint>();
    let mut current = c.to_string();
    loop {
        let next: String = CaseMapper::new()
            .fold_string(&nfkc.normalize(&current))
            .chars()
            .map(|c| if c.is_whitespace() { ' ' } else { c })
            .filter(|&c| !c.is_control() && !invisible.contains(c))
            .collect();
        let next = nfkc.normalize(&next);
        if next == current {
            return current;
        }
        current = next.into_owned();
    }
}

fn category(c: char) -> GeneralCategory {
    CodePointMapData::<GeneralCategory>::new().get(c)
}

/// Errs towards yes, which only costs a pass of NFC.
fn may_combine(c: char) -> bool {
    let hangul_jamo = ('\u{1100}'..='\u{11ff}').contains(&c);
    GeneralCategoryGroup::Mark.contains(category(c)) || hangul_jamo || (c > '\u{ffff}' && c.is_alphabetic())
}

fn classify(c: char) -> Class {
    let in_words = GeneralCategoryGroup::Letter.union(GeneralCategoryGroup::Mark).union(GeneralCategoryGroup::Number);
    if !in_words.contains(category(c)) {
        return Class::Separator;
    }
    let unspaced = matches!(
        CodePointMapData::<LineBreak>::new().get(c),
        LineBreak::Ideographic | LineBreak::ConditionalJapaneseStarter | LineBreak::ComplexContext
    ) || matches!(
        script(c),
        Script::Han | Script::Hiragana | Script::Katakana | Script::Javanese | Script::Balinese
    );
    if unspaced { Class::Alone } else { Class::Word }
}

fn script(c: char) -> Script {
    CodePointMapData::<Script>::new().get(c)
}

/// The ISO 15924 code of the commonest script in a sample spread over `text`.
pub fn main_script(text: &str) -> [u8; 4] {
    const SAMPLES: usize = 32;
    let mut latin = 0;
    let mut counts = BTreeMap::<Script, usize>::new();
    for mut at in (0..text.len()).step_by(text.len() / SAMPLES + 1) {
        while !text.is_char_boundary(at) {
            at -= 1;
        }
        match text[at..].chars().next() {
            Some(c) if c.is_ascii() => latin += usize::from(c.is_ascii_alphabetic()),
            Some(c) if c.is_alphabetic() => *counts.entry(script(c)).or_default() += 1,
            _ => {}
        }
    }
    if counts.is_empty() {
        return if latin > 0 { *b"Latn" } else { *b"Zyyy" };
    }
    *counts.entry(Script::Latin).or_default() += latin;
    let kana: usize = [Script::Hiragana, Script::Katakana].iter().filter_map(|kana| counts.remove(kana)).sum();
    *counts.entry(Script::Han).or_default() += kana;
    match counts.into_iter().max_by_key(|&(_, count)| count) {
        Some((Script::Han, _)) if kana > 0 => *b"Jpan",
        commonest => commonest
            .and_then(|(script, _)| PropertyNamesShort::<Script>::new().get(script)?.as_bytes().try_into().ok())
            .unwrap_or(*b"Zyyy"),
    }
}

#[cfg(test)]
mod tests {
    use icu_normalizer::properties::{CanonicalCombiningClassMap, CanonicalDecomposition, Decomposed};

    use super::*;

    #[test]
    fn every_character_that_nfc_can_move_is_flagged() {
        for c in '\0'..=char::MAX {
            if let Decomposed::Expansion(_, second) = CanonicalDecomposition::new().decompose(c) {
                assert!(may_combine(second), "{second:?} composes into {c:?}");
            }
            assert!(CanonicalCombiningClassMap::new().get_u8(c) == 0 || may_combine(c), "{c:?}");
        }
    }

    #[test]
    fn the_main_script_ignores_digits_and_stray_words() {
        assert_eq!(&main_script("съешь же ещё этих мягких булок, ok? 12345"), b"Cyrl");
        assert_eq!(&main_script("今日は良い天気ですね"), b"Jpan");
        assert_eq!(&main_script("今天天气很好"), b"Hani");
        assert_eq!(&main_script("12 + 13"), b"Zyyy");
    }
}

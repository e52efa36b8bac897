//! The little that an example or a source file may differ in and still be the same.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizer;

/// The text with composed characters and `\n` for each line end. Case, signs, exponents and indentation stay.
pub fn without_presentation(text: &str) -> Cow<'_, str> {
    let composed = if text.is_ascii() { text.into() } else { ComposingNormalizer::new_nfc().normalize(text) };
    if composed.contains('\r') { composed.replace("\r\n", "\n").replace('\r', "\n").into() } else { composed }
}

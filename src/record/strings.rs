//! JSON strings, a block at a time. They are nearly all of a record's bytes, and have an escape in every line.

use std::borrow::Cow;

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x64};

use super::Refusal;

const BLOCK: usize = 64;

/// One bit for each byte of a block that starts outside any escape.
struct Marks {
    /// The backslashes that begin an escape.
    escapes: u64,
    /// Where blockwise reading must end: the closing quote, a control character, or a rarer escape.
    stops: u64,
}

#[inline(always)]
fn load<S: Simd>(simd: S, rest: &[u8]) -> u8x64<S> {
    match rest.first_chunk::<BLOCK>() {
        Some(block) => u8x64::from_slice(simd, block),
        None => {
            let mut padded = [0; BLOCK];
            padded[..rest.len()].copy_from_slice(rest);
            u8x64::from_slice(simd, &padded)
        }
    }
}

#[inline(always)]
fn mark<S: Simd>(block: u8x64<S>) -> Marks {
    let (quotes, backslashes) = (block.simd_eq(b'"').to_bitmask(), block.simd_eq(b'\\').to_bitmask());
    let mut escapes = backslashes;
    while escapes & escapes << 1 != 0 {
        escapes ^= 1 << (escapes & escapes << 1).trailing_zeros();
    }
    let letters = (block.simd_eq(b'n') | block.simd_eq(b't') | block.simd_eq(b'r') | block.simd_eq(b'/')).to_bitmask();
    let rare = escapes & !((letters | quotes | backslashes) >> 1);
    Marks { escapes, stops: rare | quotes & !(escapes << 1) | block.simd_lt(b' ').to_bitmask() }
}

/// The code unit of the escape that `bytes` starts with, and the escape's length.
#[inline(always)]
fn escape(bytes: &[u8]) -> Option<(u16, usize)> {
    let byte = match *bytes.strip_prefix(b"\\")?.first()? {
        b'u' => {
            let digit = |unit: u16, &digit: &u8| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
            return Some((bytes.get(2..6)?.iter().try_fold(0, digit)?, 6));
        }
        b'b' => 0x08,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        same @ (b'"' | b'\\' | b'/') => same,
        _ => return None,
    };
    Some((byte.into(), 2))
}

/// The string literal that `json` starts with, if it starts with a valid one.
pub fn literal(json: &str) -> Option<&str> {
    literal_at(crate::text::simd_level(), json)
}

fn literal_at(level: Level, json: &str) -> Option<&str> {
    let (bytes, mut at) = (Some(json.as_bytes()).filter(|bytes| bytes.starts_with(b"\""))?, 1);
    dispatch!(level, simd => loop {
        let Marks { stops, .. } = mark(load(simd, &bytes[at..]));
        if stops == 0 {
            at += BLOCK;
            continue;
        }
        at += stops.trailing_zeros() as usize;
        if *bytes.get(at)? == b'"' {
            return Some(&json[..=at]);
        }
        at += escape(&bytes[at..])?.1;
        while bytes.get(at) == Some(&b'\\') {
            at += escape(&bytes[at..])?.1;
        }
    })
}

/// The contents of a valid string literal.
pub fn decode(literal: &str) -> Result<Cow<'_, str>, Refusal> {
    decode_at(crate::text::simd_level(), literal)
        .ok_or_else(|| "a string holds half a surrogate pair, such as \\ud83d alone".into())
}

fn decode_at(level: Level, literal: &str) -> Option<Cow<'_, str>> {
    let inside = &literal[1..literal.len() - 1];
    if memchr::memchr(b'\\', inside.as_bytes()).is_none() {
        return Some(inside.into());
    }
    let mut text = Vec::with_capacity(inside.len() + BLOCK);
    dispatch!(level, simd => unescape(simd, inside.as_bytes(), &mut text))?;
    debug_assert!(std::str::from_utf8(&text).is_ok());
    // SAFETY: these are the bytes of a `str`, in which only ASCII escapes were replaced, by whole characters.
    Some(unsafe { String::from_utf8_unchecked(text) }.into())
}

#[inline(always)]
fn unescape<S: Simd>(simd: S, mut rest: &[u8], text: &mut Vec<u8>) -> Option<()> {
    while !rest.is_empty() {
        let mut block = load(simd, rest);
        let Marks { escapes, stops } = mark(block);
        let escaped = mask8x64::from_bitmask(simd, escapes << 1);
        for (letter, byte) in [(b'n', b'\n'), (b't', b'\t'), (b'r', b'\r')] {
            block = (escaped & block.simd_eq(letter)).select(u8x64::splat(simd, byte), block);
        }
        let start = text.len();
        text.extend_from_slice(block.compress(mask8x64::from_bitmask(simd, !escapes)).as_slice());
        // A branch, so that the next block need not wait for this one's result.
        if stops == 0 {
            text.truncate(start + BLOCK - escapes.count_ones() as usize);
            rest = &rest[BLOCK..];
            continue;
        }
        let taken = stops.trailing_zeros() as usize;
        text.truncate(start + taken - (escapes & !(u64::MAX << taken)).count_ones() as usize);
        rest = &rest[taken..];
        let length_before = rest.len();
        while let Some((unit, length)) = escape(rest) {
            rest = &rest[length..];
            let c = match char::from_u32(unit.into()) {
                Some(c) => c,
                None => char::decode_utf16([unit, escape(rest.split_off(..6)?)?.0]).next()?.ok()?,
            };
            text.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
        }
        if rest.len() == length_before && !rest.is_empty() {
            return None;
        }
    }
    Some(())
}

/// Appends `text` as a string literal.
pub fn encode(text: &str, json: &mut Vec<u8>) {
    encode_at(crate::text::simd_level(), text, json);
}

fn encode_at(level: Level, text: &str, json: &mut Vec<u8>) {
    let (bytes, mut copied) = (text.as_bytes(), 0);
    json.push(b'"');
    dispatch!(level, simd => for start in (0..bytes.len()).step_by(BLOCK) {
        let block = load(simd, &bytes[start..]);
        let special = (block.simd_eq(b'"') | block.simd_eq(b'\\') | block.simd_lt(b' ')).to_bitmask();
        let mut special = special & u64::MAX >> (start + BLOCK).saturating_sub(bytes.len());
        while special != 0 {
            let at = start + special.trailing_zeros() as usize;
            json.extend_from_slice(&bytes[copied..at]);
            match bytes[at] {
                b'\n' => json.extend_from_slice(b"\\n"),
                b'\t' => json.extend_from_slice(b"\\t"),
                b'\r' => json.extend_from_slice(b"\\r"),
                0x08 => json.extend_from_slice(b"\\b"),
                0x0c => json.extend_from_slice(b"\\f"),
                same @ (b'"' | b'\\') => json.extend_from_slice(&[b'\\', same]),
                control => json.extend_from_slice(format!("\\u{control:04x}").as_bytes()),
            }
            (copied, special) = (at + 1, special & (special - 1));
        }
    });
    json.extend_from_slice(&bytes[copied..]);
    json.push(b'"');
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::value::RawValue;

    use super::*;
    use crate::text::simd_levels;

    proptest! {
        #![proptest_config(crate::seeded(5000))]
        #[test]
        fn every_vector_width_writes_a_string_as_serde_does(text in r"[\x00-\x7fé中]{0,150}") {
            for level in simd_levels() {
                let mut json = Vec::new();
                encode_at(level, &text, &mut json);
                prop_assert_eq!(json, serde_json::to_vec(&text).unwrap());
            }
        }

        #[test]
        fn every_vector_width_reads_a_string_as_serde_does(pieces in prop::collection::vec(prop_oneof![
            30 => "[a-z /é中]{0,70}",
            40 => r#"(\\[ntrbf/"\\]){1,4}"#,
            10 => r"(\\u[0-9a-cA-C][0-9a-fA-F]{3}|\\ud83d\\uDE00){1,3}",
            2 => r#"\\ud83d|\\udc00|\\u12|\\x|\\|"|\t"#,
        ], 0..16), is_closed in prop::bool::weighted(0.95)) {
            let json = format!("\"{}{}", pieces.concat(), if is_closed { "\", 1" } else { "" });
            let plain = serde_json::Deserializer::from_str(&json).into_iter::<&RawValue>().next().unwrap().ok().map(RawValue::get);
            for level in simd_levels() {
                prop_assert_eq!(literal_at(level, &json), plain);
                if let Some(literal) = plain {
                    prop_assert_eq!(decode_at(level, literal).map(Cow::into_owned), serde_json::from_str::<String>(literal).ok());
                }
            }
        }
    }
}

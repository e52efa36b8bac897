//! The escapes of JSON and Python strings, HTML and URLs, wherever they stand in a text.

use super::{Edit, maths};

pub fn next_start(bytes: &[u8]) -> Option<usize> {
    memchr::memchr3(b'\\', b'&', b'%', bytes)
}

pub fn edit_at(text: &str, at: usize) -> Option<Edit> {
    // Each depth of JSON doubles the backslashes, so all but the last are passed over.
    const MOST_BACKSLASHES: usize = 16;
    let doubled = text.as_bytes()[at..]
        .iter()
        .take(MOST_BACKSLASHES)
        .take_while(|&&byte| byte == b'\\')
        .count()
        .saturating_sub(1);
    let edit = escape(&text[at + doubled..])?;
    Some(Edit { length: doubled + edit.length, ..edit })
}

fn escape(rest: &str) -> Option<Edit> {
    match rest.as_bytes() {
        [b'\\', b'n' | b'r' | b't', ..] if maths::starts_with_command(rest) => None,
        [b'\\', b'n' | b'r', ..] => Some(Edit::new(2, "\n")),
        [b'\\', b't', ..] => Some(Edit::new(2, "\t")),
        [b'\\', b'u', ..] => utf16(rest),
        [b'\\', b'U', ..] => Some(Edit::new(10, char::from_u32(hex(rest.get(2..10)?)?)?.to_string())),
        [b'\\', b'x', ..] => utf8(rest, 'x').or_else(|| latin1(rest)),
        [b'%', ..] => utf8(rest, '%'),
        [b'&', ..] => entity(rest),
        _ => None,
    }
}

fn hex(digits: &str) -> Option<u32> {
    digits.chars().try_fold(0, |number, digit| Some(number << 4 | digit.to_digit(16)?))
}

fn utf16(text: &str) -> Option<Edit> {
    let first = hex(text.get(2..6)?)?;
    if let Some(c) = char::from_u32(first) {
        return Some(Edit::new(6, c.to_string()));
    }
    let digits = text[6..].trim_start_matches('\\').strip_prefix('u')?;
    let pair = [first as u16, hex(digits.get(..4)?)? as u16];
    Some(Edit::new(text.len() - digits.len() + 4, char::decode_utf16(pair).next()?.ok()?.to_string()))
}

/// One character, each of whose bytes is any backslashes, `prefix` and two hex digits.
fn utf8(text: &str, prefix: char) -> Option<Edit> {
    let mut bytes = [0; 4];
    let mut rest = text;
    for length in 1..=bytes.len() {
        let digits = rest.trim_start_matches('\\').strip_prefix(prefix)?;
        bytes[length - 1] = hex(digits.get(..2)?)? as u8;
        rest = &digits[2..];
        if let Ok(c) = str::from_utf8(&bytes[..length]) {
            // `n%10` is a remainder, and `%02d` a format.
            let is_text = !c.contains(|c: char| c.is_control() && !c.is_whitespace());
            return is_text.then(|| Edit::new(text.len() - rest.len(), c.to_owned()));
        }
    }
    None
}

fn latin1(text: &str) -> Option<Edit> {
    let c = char::from_u32(hex(text.get(2..4)?)?).filter(|c| !c.is_control())?;
    Some(Edit::new(4, c.to_string()))
}

fn entity(text: &str) -> Option<Edit> {
    const LONGEST_NAME: usize = 32;
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'#';
    let name = text.bytes().skip(1).take(LONGEST_NAME).take_while(is_in_name).count();
    let written = text.get(..name + 2).filter(|written| written.ends_with(';'))?;
    let decoded = html_escape::decode_html_entities(written);
    (decoded != written).then(|| Edit::new(written.len(), decoded.into_owned()))
}

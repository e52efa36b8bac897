//! What Python's `json` module writes and JSON forbids: `NaN`, `Infinity`, and halves of surrogate pairs.

/// The JSON with `null` for each such number and U+FFFD for each such half, if it has any.
pub fn repair(json: &str) -> Option<String> {
    let bytes = json.as_bytes();
    let mut repaired = String::new();
    let mut copied = 0;
    let mut at = 0;
    let mut in_string = false;
    while at < bytes.len() {
        let rest = &bytes[at..];
        let (length, replacement) = match rest[0] {
            b'"' => {
                in_string = !in_string;
                (1, None)
            }
            b'\\' if in_string => match (code_unit(rest), rest.get(6..).and_then(code_unit)) {
                (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, None),
                (Some(0xd800..0xe000), _) => (6, Some("\\ufffd")),
                _ => (2, None),
            },
            _ if in_string => (memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len()), None),
            _ => match ["NaN", "Infinity", "-Infinity"].iter().find(|word| rest.starts_with(word.as_bytes())) {
                Some(word) => (word.len(), Some("null")),
                None => (1, None),
            },
        };
        if let Some(replacement) = replacement {
            repaired.extend([&json[copied..at], replacement]);
            copied = at + length;
        }
        at += length;
    }
    (copied > 0).then(|| repaired + &json[copied..])
}

/// The same for a line that may not be text.
pub fn repair_line(line: &[u8]) -> Option<Vec<u8>> {
    repair(simdutf8::basic::from_utf8(line).ok()?).map(String::into_bytes)
}

/// The value of the `\uXXXX` that `bytes` starts with.
fn code_unit(bytes: &[u8]) -> Option<u16> {
    u16::from_str_radix(str::from_utf8(bytes.strip_prefix(b"\\u")?.get(..4)?).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::repair;

    #[test]
    fn only_what_json_forbids_is_changed() {
        assert_eq!(repair(r#"{"NaN": "a \" NaN \\ud83d \ud83d\ude00 é", "b": -1}"#), None);
        assert_eq!(
            repair(r#"{"a": [NaN, -Infinity, Infinity], "\udc00": "\ud83d\ud83d\ude00 \ud83d"}"#).unwrap(),
            r#"{"a": [null, null, null], "\ufffd": "\ufffd\ud83d\ude00 \ufffd"}"#
        );
    }
}

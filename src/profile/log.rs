//! The `log` profile: what stays the same when one failure is reported again.

use crate::text::{Analysed, Sequence, hash_token};

pub fn units(text: &Analysed) -> Sequence {
    let mask = hash_token(b"#");
    let mut hashes = Vec::with_capacity(text.text_tokens());
    let (mut first, mut labels) = (0, [""; 2]);
    while first < text.text_tokens() {
        let end = field_end(text, first);
        let field = &text.text()[text.tokens.range(first).start..text.tokens.range(end - 1).end];
        if is_variable(field) && !is_failure_code(labels, field) {
            // A date has more fields in one spelling than in another.
            if hashes.last() != Some(&mask) {
                hashes.push(mask);
            }
        } else {
            hashes.extend((first..end).map(|index| text.tokens.sequence.hash(index)));
        }
        (first, labels) = (end, [labels[1], field]);
    }
    hashes.into_iter().collect()
}

/// A field is the tokens that one `-`, `.` or `@` each join: a host name, an address or an id.
fn field_end(text: &Analysed, first: usize) -> usize {
    let joined = |next: usize| {
        let gap = text.tokens.range(next - 1).end..text.tokens.range(next).start;
        match text.text().as_bytes()[gap] {
            // A long word after a dot is a class or an error, as in `s3.AccessDenied`, and no part of an address.
            [b'.'] => text.token(next).len() < 7 || is_variable(text.token(next)),
            [b'-' | b'@'] => true,
            _ => false,
        }
    };
    (first + 1..text.text_tokens()).find(|&next| !joined(next)).unwrap_or(text.text_tokens())
}

fn is_variable(field: &str) -> bool {
    field.bytes().any(|byte| byte.is_ascii_digit() || byte == b'@')
        || field.len() >= 6 && field.bytes().all(|byte| byte.is_ascii_hexdigit())
        || matches!(
            field,
            "jan"
                | "feb"
                | "mar"
                | "apr"
                | "may"
                | "jun"
                | "jul"
                | "aug"
                | "sep"
                | "oct"
                | "nov"
                | "dec"
                | "mon"
                | "tue"
                | "wed"
                | "thu"
                | "fri"
                | "sat"
                | "sun"
                | "am"
                | "pm"
        )
}

/// Numbers that say which failure it was: `status 503`, `errno=28`, `HTTP/1.1" 404`, `ORA-00942`.
fn is_failure_code([before, label]: [&str; 2], field: &str) -> bool {
    let is_number = |digits: &str| digits.len() <= 5 && digits.bytes().all(|byte| byte.is_ascii_digit());
    let names_a_code = ["code", "status", "errno", "error"].iter().any(|ending| label.ends_with(ending));
    match label {
        _ if names_a_code
            || matches!(
                label,
                "err" | "exit" | "signal" | "sqlstate" | "rc" | "http" | "returned" | "said" | "replied" | "response"
            ) =>
        {
            let is_lettered =
                field.len() <= 10 && (field.starts_with("0x") || !field.starts_with(|c: char| c.is_ascii_digit()));
            (field.len() <= 5 || is_lettered) && !field.contains(['.', '-'])
        }
        "1.0" | "1.1" | "2.0" | "2" | "3" if is_number(field) => {
            field.len() == 3 && ("100".."600").contains(&field) && before == "http"
        }
        _ => field.split_once('-').is_some_and(|(product, code)| matches!(product, "ora" | "err") && is_number(code)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn same(a: &str, b: &str) -> bool {
        units(&Analysed::of_text(a)) == units(&Analysed::of_text(b))
    }

    #[test]
    fn times_addresses_ids_and_counters_are_masked() {
        assert!(same(
            "Jan 3 10:00:01 web-7f9c-abcd sshd[812]: 3 failures from 10.0.0.1:22 req=550e8400-e29b-face-a716",
            "2025-02-11T23:59:59Z web-11aa-zzxy sshd[9]: 41 failures from 192.168.7.20:2201 req=deadbeef",
        ));
    }

    #[test]
    fn failure_codes_are_not() {
        for (a, b) in [
            ("statusCode=500", "statusCode=404"),
            ("s3.AccessDenied", "s3.NoSuchBucket"),
            ("error CS1002", "error CS0246"),
            ("HTTP/2 404", "HTTP/2 500"),
            ("ORA-00942", "ORA-01017"),
            ("errno=13", "errno=28"),
            ("HTTP/1.1\" 502 9", "HTTP/1.1\" 403 9"),
        ] {
            assert!(!same(a, b), "{a}");
        }
    }
}

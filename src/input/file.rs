//! Text, Markdown, HTML and source files: each is one record.

use std::io::{self, Read};

use encoding_rs::Encoding;
use serde_json::json;

use super::charset::{decode_page, page_charset};
use super::decode::{read_record, to_text};
use super::output::Output;
use super::{BINARY, Format, Input};
use crate::profile::Syntax;

pub fn read(
    bytes: impl Read,
    input: &Input,
    format: Format,
    encoding: Option<&'static Encoding>,
    output: &mut Output,
) -> io::Result<()> {
    let text = read_record(bytes)?.and_then(|bytes| match format {
        Format::Html => Ok(decode_page(&bytes, page_charset(&bytes).or(encoding))),
        _ => to_text(&bytes, encoding),
    });
    let (id, extension) = (&input.name, input.extension.as_str());
    match text {
        Err(refusal) => output.refuse(refusal, Vec::new()),
        Ok(text) if text.bytes().take(512).filter(|&byte| byte == 0).count() > 1 => {
            output.refuse(BINARY.into(), Vec::new())
        }
        Ok(html) if format == Format::Html => output.value(&json!({"id": id, "html": html})),
        Ok(text) if extension == "log" => output.value(&json!({"id": id, "text": text, "profile": "log"})),
        Ok(text) if Syntax::named(extension).is_some() => {
            output.value(&json!({"id": id, "text": text, "profile": "code", "ext": extension}))
        }
        Ok(text) => output.value(&json!({"id": id, "text": text})),
    }
}

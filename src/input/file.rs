//! Text, Markdown, HTML and source files: each is one record.

use std::io::{self, Read};

use encoding_rs::Encoding;
use serde_json::json;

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
    let text = read_record(bytes)?.and_then(|bytes| {
        let declared = if format == Format::Html { page_charset(&bytes) } else { None };
        to_text(&bytes, declared.or(encoding))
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

/// The charset that a `<meta>` tag near the start of a page declares.
pub fn page_charset(page: &[u8]) -> Option<&'static Encoding> {
    let start = String::from_utf8_lossy(&page[..page.len().min(8192)]).to_lowercase();
    let declared = start.split("<meta").skip(1).find_map(|tag| charset_in(tag.split('>').next()?))?;
    // A tag that could be read as ASCII is not in UTF-16, whatever it says.
    Some(declared.output_encoding())
}

/// The encoding that follows `charset=` in a header or tag, which is in lower case.
pub fn charset_in(text: &str) -> Option<&'static Encoding> {
    let value = text.split_once("charset")?.1.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
    Encoding::for_label_no_replacement(value.split([' ', '"', '\'', ';', '/']).next()?.as_bytes())
}

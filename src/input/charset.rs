//! The text of a web page, in the encoding that a browser would choose.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// `declared` is what the page's headers or tags say, or else the user. A byte order mark wins over it.
pub fn decode_page(page: &[u8], declared: Option<&'static Encoding>) -> String {
    let encoding = declared.unwrap_or_else(|| detect(page));
    let mut decoder = encoding.new_decoder();
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(page.len()).unwrap_or_default());
    // Without an end, a last character that a crawler cut in two is left out.
    let _ = decoder.decode_to_string(page, &mut text, false);
    text
}

fn detect(page: &[u8]) -> &'static Encoding {
    // The detector would say the same of these, far more slowly.
    if !page.contains(&0x1b) && simdutf8::basic::from_utf8(page).is_ok() {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    detector.feed(page, false);
    detector.guess(None, Utf8Detection::Allow)
}

/// The charset that a `<meta>` tag or an XML declaration near the start of a page names.
pub fn page_charset(page: &[u8]) -> Option<&'static Encoding> {
    let start = String::from_utf8_lossy(&page[..page.len().min(8192)]).to_lowercase();
    let in_xml = || value_of("encoding", start.strip_prefix("<?xml")?.split('>').next()?);
    let declared = start.split("<meta").skip(1).find_map(|tag| charset_in(tag.split('>').next()?)).or_else(in_xml)?;
    // A tag that could be read as ASCII is not in UTF-16, whatever it says.
    Some(declared.output_encoding())
}

/// The encoding that follows `charset=` in a header or tag, which is in lower case.
pub fn charset_in(text: &str) -> Option<&'static Encoding> {
    value_of("charset", text)
}

fn value_of(name: &str, text: &str) -> Option<&'static Encoding> {
    let value = text.split_once(name)?.1.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
    Encoding::for_label_no_replacement(value.split([' ', '"', '\'', ';', '/']).next()?.as_bytes())
}

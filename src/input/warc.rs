//! WARC and WET. A page is a successful `response`, a `resource` or a `conversion` that is HTML or plain text.

use std::io::{self, BufRead, Read};

use encoding_rs::Encoding;
use httparse::{EMPTY_HEADER, Header, ParserConfig, Response, Status};
use serde_json::{Value, json};

use super::charset::{charset_in, decode_page, page_charset};
use super::decode::{Reader, decompress, read_record};
use super::invalid;
use super::output::Output;
use crate::record::{MAX_RECORD_BYTES, Refusal, too_large};

const MAX_HEADER_BYTES: u64 = 1 << 20;

pub fn read(mut archive: impl BufRead, encoding: Option<&'static Encoding>, output: &mut Output) -> io::Result<()> {
    let cut_short = || invalid("its last WARC record is cut short");
    while let Some(head) = read_head(&mut archive)? {
        if !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
            return Err(invalid("a WARC record's header is cut short or damaged"));
        }
        let warc = &split_fields(&head);
        let length =
            header(warc, "content-length").parse().map_err(|_| invalid("a WARC record has no Content-Length"))?;
        let mut block = archive.by_ref().take(length);
        // wget files its own log and command line, passwords and all, as resources under `metadata:`.
        let wanted = matches!(&*header(warc, "warc-type"), "response" | "resource" | "conversion")
            && !target(warc).starts_with("metadata:");
        let page = if wanted { read_page(warc, &mut block, encoding)? } else { Ok(None) };
        io::copy(&mut block, &mut io::sink())?;
        if block.limit() > 0 {
            return Err(cut_short());
        }
        match page {
            Ok(Some(record)) => output.value(&record)?,
            Ok(None) => output.sink.skipped_record(),
            Err(refusal) => output.refuse(refusal, target(warc).into())?,
        }
    }
    Ok(())
}

/// The next record's header fields with the blank line after them, or nothing at the end of the archive.
fn read_head(archive: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut head = Vec::new();
    while head.trim_ascii().is_empty() {
        head.clear();
        if archive.take(64).read_until(b'\n', &mut head)? == 0 {
            return Ok(None);
        }
    }
    if !head.starts_with(b"WARC/") {
        return Err(invalid("a WARC record does not begin where the Content-Length before it says"));
    }
    // A field may be folded over several lines.
    let mut fields = read_fields(archive)?;
    for at in 2..fields.len() {
        if let [b'\r', b'\n', b' ' | b'\t'] = fields[at - 2..=at] {
            fields[at - 2..at].fill(b' ');
        }
    }
    Ok(Some(fields))
}

/// Crawlers copy whatever bytes a link had into a URI, and httparse would refuse the whole header for one of them.
fn split_fields(head: &[u8]) -> Vec<Header<'_>> {
    let fields = head.split(|&byte| byte == b'\n').filter_map(|line| {
        let colon = memchr::memchr(b':', line)?;
        Some(Header { name: str::from_utf8(&line[..colon]).ok()?.trim(), value: &line[colon + 1..] })
    });
    fields.collect()
}

/// Lines up to and including the first blank one.
fn read_fields(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut reader, mut fields) = (reader.take(MAX_HEADER_BYTES), Vec::new());
    while reader.read_until(b'\n', &mut fields)? > 0 && !fields.ends_with(b"\n\r\n") && !fields.ends_with(b"\n\n") {}
    Ok(fields)
}

/// Passes over interim responses, such as 100 Continue and 103 Early Hints.
fn read_final_response(block: &mut impl BufRead) -> io::Result<Vec<u8>> {
    loop {
        let head = read_fields(block)?;
        if !head.split(|&byte| byte == b' ').nth(1).is_some_and(|status| status.starts_with(b"1"))
            || !block.fill_buf()?.starts_with(b"H")
        {
            return Ok(head);
        }
    }
}

fn header(headers: &[Header], name: &str) -> String {
    let found = headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
    found.map(|header| String::from_utf8_lossy(header.value.trim_ascii()).into()).unwrap_or_default()
}

fn target(warc: &[Header]) -> String {
    header(warc, "warc-target-uri").trim_start_matches('<').trim_end_matches('>').into()
}

fn read_page(
    warc: &[Header],
    block: &mut impl BufRead,
    encoding: Option<&'static Encoding>,
) -> io::Result<Result<Option<Value>, Refusal>> {
    let is_http = header(warc, "content-type").starts_with("application/http");
    let (mut head, mut room) = (if is_http { read_final_response(block)? } else { Vec::new() }, [EMPTY_HEADER; 256]);
    // Archives of HTTP/2 keep a version that httparse does not know.
    head.splice(..memchr::memchr(b' ', &head).unwrap_or(0), *b"HTTP/1.1");
    let (mut response, mut lenient) = (Response::new(&mut room), ParserConfig::default());
    lenient.ignore_invalid_headers_in_responses(true).allow_obsolete_multiline_headers_in_responses(true);
    if is_http && !lenient.parse_response(&mut response, &head).is_ok_and(|status| status.is_complete()) {
        return Ok(Err("its HTTP response cannot be read".into()));
    }
    let headers: &[Header] = if is_http { response.headers } else { warc };
    let content_type = header(headers, "content-type").to_lowercase();
    let is_html = content_type.contains("html") || content_type.is_empty() && is_http;
    let is_text = ["text/plain", "text/markdown"].iter().any(|kind| content_type.starts_with(kind));
    if !(is_html || is_text) || response.code.is_some_and(|code| !(200..300).contains(&code)) {
        return Ok(Ok(None));
    }
    if response.code == Some(206) || !header(warc, "warc-segment-number").is_empty() {
        return Ok(Err("it is one piece of a page (HTTP 206, or a WARC segment), and pieces are not joined".into()));
    }
    Ok(read_record(block)?.and_then(|body| {
        let (body, is_cut) = decode_body(body, headers)?;
        let declared = charset_in(&content_type).or_else(|| is_html.then(|| page_charset(&body))?);
        if is_binary(&body, declared) {
            return Ok(None);
        }
        let url = target(warc);
        let mut record = json!({"id": url, "url": url, "timestamp": header(warc, "warc-date")});
        record[if is_html { "html" } else { "text" }] = decode_page(&body, declared.or(encoding)).into();
        if let Some(language) =
            header(warc, "warc-identified-content-language").split(',').next().filter(|code| !code.is_empty())
        {
            record["language"] = language.into();
        }
        if let Some(cause) = Some(header(warc, "warc-truncated")).filter(|cause| !cause.is_empty()) {
            record["truncated"] = cause.into();
        } else if is_cut {
            record["truncated"] = "unspecified".into();
        }
        Ok(Some(record))
    }))
}

/// Servers send PDFs and images as HTML. These are the signs by which browsers tell.
fn is_binary(body: &[u8], declared: Option<&'static Encoding>) -> bool {
    let encoding = Encoding::for_bom(body).map(|(encoding, _)| encoding).or(declared);
    let start = body[..body.len().min(1445)].trim_ascii_start();
    let controls = start.iter().filter(|byte| matches!(byte, 0..=8 | 0x0e..=0x1a | 0x1c..=0x1f)).count();
    start.starts_with(b"%PDF-")
        || start.starts_with(b"%!PS-")
        || 50 * controls > start.len() && !start.starts_with(b"<") && encoding.is_none_or(Encoding::is_ascii_compatible)
}

/// Crawlers often decode a body and keep the headers that said it was encoded, so the bytes decide.
/// Also returns whether its compressed data was cut short.
fn decode_body(mut body: Vec<u8>, headers: &[Header]) -> Result<(Vec<u8>, bool), Refusal> {
    if header(headers, "transfer-encoding").to_lowercase().contains("chunked") {
        body = join_chunks(&body).unwrap_or(body);
    }
    let broken = |error| format!("its body cannot be decompressed: {error}");
    let coding = header(headers, "content-encoding").to_lowercase();
    let decoder: Reader = match &*coding {
        "" | "identity" if !body.starts_with(&[0x1f, 0x8b]) => return Ok((body, false)),
        _ if body.trim_ascii_start().starts_with(b"<") => return Ok((body, false)),
        "br" => Box::new(brotli_decompressor::Decompressor::new(CutShort(&body), 1 << 12)),
        "deflate" if body.first().is_some_and(|method| method & 0x0f == 8) => {
            Box::new(flate2::bufread::ZlibDecoder::new(&body[..]))
        }
        "deflate" => Box::new(flate2::bufread::DeflateDecoder::new(&body[..])),
        _ => decompress(Box::new(&body[..])).map_err(broken)?.1,
    };
    let mut page = Vec::new();
    match decoder.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut page) {
        _ if page.len() > MAX_RECORD_BYTES => Err(too_large()),
        Ok(_) => Ok((page, false)),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && !page.is_empty() => Ok((page, true)),
        Err(error) => Err(broken(error)),
    }
}

/// Fails when it is read past its end. The Brotli decoder would not tell that from damage.
struct CutShort<'a>(&'a [u8]);

impl Read for CutShort<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { self.0.read(buffer) }
    }
}

/// Nothing if the body is not chunked after all. One that the crawler cut off gives what there is.
fn join_chunks(mut chunked: &[u8]) -> Option<Vec<u8>> {
    // httparse would take a page's leading blank line for the last chunk.
    chunked.first().filter(|first| first.is_ascii_hexdigit())?;
    let mut body = Vec::with_capacity(chunked.len());
    while let Status::Complete((start, length @ 1..)) = httparse::parse_chunk_size(chunked).ok()? {
        let (chunk, rest) = chunked[start..].split_at((chunked.len() - start).min(length as usize));
        body.extend_from_slice(chunk);
        chunked = rest.get(2..).unwrap_or_default();
    }
    Some(body)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;
    use crate::input::testing::records;

    fn record(kind: &str, block: &[u8]) -> Vec<u8> {
        let head = format!(
            "WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Target-URI: <http://a.test/>\r\nWARC-Date: 2024-01-01T00:00:00Z\r\n\
             Content-Type: application/http\r\nContent-Length: {}\r\n\r\n",
            block.len()
        );
        [head.as_bytes(), block, b"\r\n\r\n"].concat()
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn a_page_survives_its_charset_compression_and_chunks(text in "[a-zа-я \r\n]{1,200}", size in 1..50usize, version in "1\\.1|1\\.0|2", cut in 5..100usize) {
            let mut block = format!("HTTP/{version} 200 OK\r\nContent-Type: text/plain; charset=KOI8-R\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n").into_bytes();
            for chunk in gzip(&encoding_rs::KOI8_R.encode(&text).0).chunks(size).chain([&[][..]]) {
                block.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
            }
            let missing = record("response", b"HTTP/1.1 404 No\r\nContent-Type: text/html\r\n\r\ngone");
            let archive = [record("revisit", b"WARC/1.1\r\n"), missing, record("response", &block)].concat();
            let page = json!({"id": "http://a.test/", "url": "http://a.test/", "timestamp": "2024-01-01T00:00:00Z", "text": text});
            prop_assert_eq!(records(|output| read(&archive[..], None, output)), [Ok(page)]);
            let found = records(|output| read(&archive[..archive.len() - cut], None, output));
            prop_assert!(matches!(&found[..], [Err(cause)] if cause.contains("cut short")), "{:?}", found);
        }
    }

    #[test]
    fn only_whole_pages_are_read_and_none_is_emptied() {
        let page = |status: &str, edit: (&str, &str)| {
            let block =
                format!("HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nTransfer-Encoding: chunked\r\n\r\n\r\nwords");
            let archive = String::from_utf8(record("response", block.as_bytes())).unwrap().replacen(edit.0, edit.1, 1);
            records(|output| read(archive.as_bytes(), None, output)).pop()
        };
        let folded = page("200 OK", ("WARC-Date:", "WARC-Truncated:\r\n length\r\nWARC-Date:")).unwrap().unwrap();
        assert_eq!((&folded["text"], &folded["truncated"]), (&json!("\r\nwords"), &json!("length")));
        assert_eq!(page("200 OK", ("http://a.test/", "metadata://gnu.org/software/wget/warc/wget.log")), None);
        for piece in
            [page("206 Partial", ("", "")), page("200 OK", ("WARC-Date:", "WARC-Segment-Number: 1\r\nWARC-Date:"))]
        {
            assert!(piece.unwrap().unwrap_err().contains("one piece"));
        }
    }

    fn page_of(headers: &str, body: &[u8]) -> Option<Result<Value, String>> {
        let block =
            [format!("HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\n{headers}\r\n\r\n").as_bytes(), body].concat();
        records(|output| read(&record("response", &block)[..], None, output)).pop()
    }

    #[test]
    fn a_page_that_declares_no_charset_is_read_in_its_own() {
        for (encoding, text) in [
            (encoding_rs::WINDOWS_1251, "Поезд выходит из города в девять утра и идёт на север."),
            (encoding_rs::SHIFT_JIS, "列車は朝の九時に町を出て、北へ向かいます。"),
            (encoding_rs::ISO_2022_JP, "列車は朝の九時に町を出て、北へ向かいます。"),
            (encoding_rs::GBK, "火车早上九点离开城市，一直向北开去。"),
            (encoding_rs::WINDOWS_1252, "Le café ouvre à neuf heures."),
        ] {
            assert_eq!(page_of("Content-Type: text/html", &encoding.encode(text).0).unwrap().unwrap()["html"], text);
        }
    }

    #[test]
    fn a_page_that_is_cut_anywhere_gives_its_start() {
        let text = String::from_iter((0..400).map(|number| format!("дом{number} ")));
        let packed = gzip(text.as_bytes());
        for cut in 300..310 {
            for (coding, body) in [("gzip", &packed[..cut]), ("identity", &text.as_bytes()[..cut])] {
                let page =
                    page_of(&format!("Content-Type: text/plain\r\nContent-Encoding: {coding}"), body).unwrap().unwrap();
                let start = page["text"].as_str().unwrap();
                assert!(
                    start.len() > 290 && text.starts_with(start) && page["truncated"].is_string() == (coding == "gzip")
                );
            }
        }
    }

    #[test]
    fn a_file_that_is_served_as_html_is_no_page() {
        for file in [&b"%PDF-1.7\n1 0 obj"[..], b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"PK\x03\x04\x14\0\0\0"] {
            assert_eq!(page_of("Content-Type: text/html; charset=utf-8", file), None);
        }
    }

    #[test]
    fn a_body_that_inflates_past_the_limit_is_refused() {
        let bomb = gzip(&vec![b' '; 1 << 20]).repeat(4096);
        let block =
            [&b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\n\r\n"[..], &bomb].concat();
        assert_eq!(
            records(|output| read(&record("response", &block)[..], None, output)),
            [Err(crate::record::too_large())]
        );
    }
}

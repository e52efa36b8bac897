//! Compression and character encodings.

use std::fs::File;
use std::io::{self, BufReader, Cursor, ErrorKind, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::invalid;
use crate::record::{MAX_RECORD_BYTES, Refusal, not_utf8, too_large};

pub type Reader<'a> = Box<dyn Read + 'a>;

/// The first `length` bytes, and a reader that still begins with them.
pub fn peek<'a>(mut reader: impl Read + 'a, length: usize) -> io::Result<(Vec<u8>, Reader<'a>)> {
    let mut start = Vec::with_capacity(length);
    reader.by_ref().take(length as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(reader))))
}

/// Undoes gzip, zstd, xz or bzip2, through all members or frames, and says whether there was any.
pub fn decompress(reader: Reader<'_>) -> io::Result<(bool, Reader<'_>)> {
    let (magic, reader) = peek(reader, 6)?;
    let buffered = |reader| BufReader::with_capacity(1 << 16, reader);
    let (name, decoder): (_, Reader) = match magic[..] {
        [0x1f, 0x8b, ..] => ("gzip", Box::new(flate2::bufread::MultiGzDecoder::new(buffered(reader)))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(buffered(reader))?;
            // Large corpora are packed with `zstd --long=31`.
            decoder.window_log_max(31)?;
            ("zstd", Box::new(decoder))
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0] => {
            ("xz", Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(buffered(reader))))
        }
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => {
            ("bzip2", Box::new(bzip2::bufread::MultiBzDecoder::new(buffered(reader))))
        }
        [b'P', b'K', 3, 4, ..] => {
            return Err(invalid("it is a zip archive or a workbook; unpack it, or save it as CSV"));
        }
        _ => return Ok((false, reader)),
    };
    Ok((true, Box::new(Explained(decoder, name))))
}

/// Says which format a decoder's error is about.
struct Explained<'a>(Reader<'a>, &'static str);

impl Read for Explained<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            ErrorKind::Interrupted => error,
            ErrorKind::UnexpectedEof => invalid(format!("its {} data is cut short; fetch or copy it again", self.1)),
            _ => invalid(format!("its {} data cannot be read: {error}", self.1)),
        })
    }
}

/// A byte order mark wins over `encoding`. UTF-8 passes through, to be checked record by record.
pub fn to_utf8<'a>(bytes: Reader<'a>, encoding: Option<&'static Encoding>) -> impl Read + 'a {
    let encoding = encoding.filter(|&encoding| encoding != UTF_8);
    DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

/// A whole file or page as text. Only bytes in a declared encoding may be replaced where malformed.
pub fn to_text(bytes: &[u8], declared: Option<&'static Encoding>) -> Result<String, Refusal> {
    let (text, _, malformed) = declared.unwrap_or(UTF_8).decode(bytes);
    if malformed && declared.is_none() { Err(not_utf8()) } else { Ok(text.into_owned()) }
}

/// All of `reader`, unless that is more than a record may be.
pub fn read_record(reader: impl Read) -> io::Result<Result<Vec<u8>, Refusal>> {
    let mut bytes = Vec::new();
    reader.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(if bytes.len() > MAX_RECORD_BYTES { Err(too_large()) } else { Ok(bytes) })
}

/// Copies a stream to a file that can seek.
pub fn spool(mut reader: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut reader, &mut file).map(|_| file)
}

/// Reports how many bytes each read takes.
pub struct Counted<'a, R>(pub R, pub &'a dyn Fn(u64));

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| self.1(length as u64))
    }
}

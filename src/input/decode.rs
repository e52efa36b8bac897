//! Compression and character encodings.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::GzDecoder;

use super::invalid;
use crate::record::{MAX_RECORD_BYTES, Refusal, not_utf8, too_large};

pub type Reader<'a> = Box<dyn Read + 'a>;

const DICTIONARY_FRAME: [u8; 4] = [0x5d, 0x2a, 0x4d, 0x18];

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
        [0x1f, 0x8b, ..] => ("gzip", Box::new(GzipMembers(Some(GzDecoder::new(buffered(reader)))))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut reader = buffered(reader);
            let dictionary =
                if magic.starts_with(&DICTIONARY_FRAME) { read_dictionary(&mut reader)? } else { Vec::new() };
            let mut decoder = zstd::Decoder::with_dictionary(reader, &dictionary)?;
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

/// A `.warc.zst` may begin with a skippable frame that holds its dictionary, itself perhaps compressed.
fn read_dictionary(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let broken = || invalid("its zstd dictionary is cut short or damaged");
    let mut header = [[0; 4]; 2];
    reader.read_exact(header.as_flattened_mut()).map_err(|_| broken())?;
    let frame = read_record(reader.take(u32::from_le_bytes(header[1]).into()))?.map_err(|_| broken())?;
    if !frame.starts_with(&[0x28, 0xb5, 0x2f, 0xfd]) {
        return Ok(frame);
    }
    read_record(zstd::Decoder::new(&frame[..])?).ok().and_then(Result::ok).ok_or_else(broken)
}

/// Reads every member, and passes over the zeros with which tapes and some writers pad them, as gzip itself does.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let length = member.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let rest = member.get_mut();
            while let zeros @ 1.. = rest.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                rest.consume(zeros);
            }
            let has_more = !rest.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Says which format a decoder's error is about.
struct Explained<'a>(Reader<'a>, &'static str);

impl Read for Explained<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            ErrorKind::Interrupted => error,
            ErrorKind::UnexpectedEof => {
                io::Error::new(error.kind(), format!("its {} data is cut short; fetch or copy it again", self.1))
            }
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

/// A whole file as text. Only bytes in a declared encoding may be replaced where malformed.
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

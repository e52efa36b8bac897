//! The framing of all that tasks hand each other: a 64-bit number, a 32-bit length, and that many bytes.
//!
//! Both are little-endian. A frame of no bytes ends the stream, so that one cut between frames is not taken for whole.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{IoContext, Result};

pub struct Writer<W: Write> {
    out: BufWriter<W>,
    label: String,
}

pub struct Reader<R> {
    source: R,
    label: String,
    frame: Vec<u8>,
}

/// A file that is compressed and has a checksum.
pub type Packed = Writer<zstd::Encoder<'static, File>>;

impl<W: Write> Writer<W> {
    fn new(path: &Path, wrap: impl FnOnce(File) -> io::Result<W>) -> Result<Self> {
        let out = File::create_new(path).and_then(wrap).at(path.display())?;
        Ok(Self { out: BufWriter::with_capacity(1 << 17, out), label: path.display().to_string() })
    }

    pub fn put(&mut self, number: u64, bytes: &[u8]) -> Result<()> {
        let pieces = [&number.to_le_bytes()[..], &(bytes.len() as u32).to_le_bytes(), bytes];
        pieces.into_iter().try_for_each(|piece| self.out.write_all(piece)).at(&self.label)
    }

    pub fn put_value(&mut self, value: &impl Serialize) -> Result<()> {
        self.put(0, &postcard::to_stdvec(value).expect("a vector takes any write"))
    }

    fn end(mut self, unwrap: impl FnOnce(W) -> io::Result<File>) -> Result<()> {
        self.put(0, b"")?;
        self.out.into_inner().map_err(io::Error::from).and_then(unwrap).and_then(|file| file.sync_all()).at(self.label)
    }
}

impl Writer<File> {
    pub fn plain(path: &Path) -> Result<Self> {
        Self::new(path, Ok)
    }

    pub fn finish(self) -> Result<()> {
        self.end(Ok)
    }
}

impl Packed {
    pub fn packed(path: &Path) -> Result<Self> {
        Self::new(path, |file| {
            // It is read once and thrown away, so speed counts for more than size.
            let mut encoder = zstd::Encoder::new(file, -1)?;
            encoder.include_checksum(true).map(|()| encoder)
        })
    }

    pub fn finish(self) -> Result<()> {
        self.end(zstd::Encoder::finish)
    }
}

pub fn open(path: &Path) -> Result<Reader<impl BufRead + use<>>> {
    let decoder = File::open(path).and_then(zstd::Decoder::new).at(path.display())?;
    Ok(Reader::new(&path.display().to_string(), BufReader::with_capacity(1 << 17, decoder)))
}

impl<R: BufRead> Reader<R> {
    pub fn new(label: &str, source: R) -> Self {
        Self { source, label: label.into(), frame: Vec::new() }
    }

    /// The next frame's number and bytes.
    pub fn frame(&mut self) -> Result<Option<(u64, &[u8])>> {
        let number = self.fill().map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("it is cut short; run the task that gave it again"),
            _ => error,
        });
        Ok(Some((number.at(&self.label)?, &self.frame[..])).filter(|(_, bytes)| !bytes.is_empty()))
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let value = self.frame()?.map(|(_, bytes)| postcard::from_bytes(bytes));
        value.transpose().map_err(io::Error::other).at(&self.label)
    }

    fn fill(&mut self) -> io::Result<u64> {
        let (mut number, mut length) = ([0; 8], [0; 4]);
        self.source.read_exact(&mut number).and_then(|()| self.source.read_exact(&mut length))?;
        let length = u32::from_le_bytes(length);
        self.frame.clear();
        if self.source.by_ref().take(length.into()).read_to_end(&mut self.frame)? < length as usize {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        // Reading on past the end is also what makes zstd test its checksum.
        if length == 0 && !self.source.fill_buf()?.is_empty() {
            return Err(io::Error::other("it goes on after its last frame; run the task that gave it again"));
        }
        Ok(u64::from_le_bytes(number))
    }
}

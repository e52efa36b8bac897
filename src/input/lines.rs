//! JSON Lines. They are cut at line ends here, and parsed later in parallel.

use std::io::{self, ErrorKind, Read};

use bytes::BytesMut;

use super::chunk::{CHUNK_BYTES, Chunk};
use crate::record::{MAX_RECORD_BYTES, too_large};

/// Yields whole lines as soon as a read returns them, so that a slow pipe's records do not wait for more.
pub struct Lines<R> {
    reader: R,
    input: String,
    row: u64,
    /// The start of a line, and then room to read into.
    buffer: BytesMut,
    held: usize,
    /// How much room was last made. It starts small, since most streams are a few records.
    room: usize,
    /// Whether the line under way is past the limit, and has been refused.
    skipping: bool,
    ended: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(input: &str, reader: R) -> Self {
        Self {
            reader,
            input: input.into(),
            row: 1,
            buffer: BytesMut::new(),
            held: 0,
            room: 8 << 10,
            skipping: false,
            ended: false,
        }
    }

    fn take(&mut self, length: usize) -> Chunk {
        self.held -= length;
        let chunk = Chunk::new(&self.input, self.row, self.buffer.split_to(length));
        self.row += memchr::memchr_iter(b'\n', &chunk.lines).count() as u64;
        chunk
    }
}

impl<R: Read> Iterator for Lines<R> {
    type Item = io::Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.ended {
            if self.buffer.len() - self.held < self.room / 8 {
                self.room = CHUNK_BYTES.min(4 * self.room);
                self.buffer.resize(self.held + self.room, 0);
            }
            let mut fresh = self.held;
            match self.reader.read(&mut self.buffer[fresh..]) {
                Ok(0) => {
                    self.ended = true;
                    return (self.held > 0).then(|| Ok(self.take(self.held)));
                }
                Ok(length) => self.held += length,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => {
                    self.ended = true;
                    return Some(Err(error));
                }
            }
            if self.skipping {
                let end = memchr::memchr(b'\n', &self.buffer[..self.held]);
                self.skipping = end.is_none();
                self.take(end.map_or(self.held, |end| end + 1));
                fresh = 0;
            }
            if let Some(last) = memchr::memrchr(b'\n', &self.buffer[fresh..self.held]) {
                return Some(Ok(self.take(fresh + last + 1)));
            }
            // One byte more may be the carriage return of a line that is exactly at the limit.
            if self.held > MAX_RECORD_BYTES + 1 {
                (self.buffer, self.held, self.skipping) = (BytesMut::new(), 0, true);
                return Some(Ok(Chunk::refused(&self.input, self.row, too_large(), "")));
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::input::testing::Trickle;

    fn rows(reader: impl Read) -> Vec<(u64, Result<Vec<u8>, String>)> {
        let rows = |chunk: Chunk| {
            chunk
                .rows()
                .map(|(row, line)| (row, chunk.refusal.clone().map_or(Ok(line.to_vec()), Err)))
                .collect::<Vec<_>>()
        };
        Lines::new("in", reader).map(Result::unwrap).flat_map(rows).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn rows_do_not_depend_on_how_reads_fall(text in "([a-z]{0,9}\r?\n){0,12}[a-z]{0,3}", step in 1..20usize) {
            let plain = (1..).zip(text.lines()).filter(|(_, line)| !line.is_empty()).map(|(row, line)| (row, Ok(line.into())));
            prop_assert_eq!(rows(Trickle(text.as_bytes(), step)), plain.collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_line_past_the_limit_is_refused_and_the_next_is_read() {
        let input = b"a\n".chain(io::repeat(b'x').take(MAX_RECORD_BYTES as u64 * 2)).chain(&b"\nb"[..]);
        assert_eq!(rows(input), [(1, Ok(b"a".into())), (2, Err(too_large())), (3, Ok(b"b".into()))]);
    }
}

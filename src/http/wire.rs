//! How records travel: as plain NDJSON, or as the CLI's frames, which keep each record's file and row.
//!
//! A frame is a line of JSON, `[chunk, length]`, and then that many bytes of records.

use std::io::{BufRead, Read};

use bytes::Bytes;

use crate::error::{Error, Result};
use crate::input::{Chunk, Lines};
use crate::record::MAX_RECORD_BYTES;

pub const NDJSON: &str = "application/x-ndjson";
pub const BYTES: &str = "application/octet-stream";
pub const FRAMES: &str = "application/vnd.dedupd.frames";

/// A record at the limit, with the records that were read along with it.
const MAX_FRAME_BYTES: usize = MAX_RECORD_BYTES + (2 << 20);

/// A header holds its file's schema, with the names of all its class labels.
const MAX_HEADER_BYTES: u64 = 8 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Lines,
    Frames,
}

impl Framing {
    /// Nothing for a body that is one JSON record.
    pub fn of(headers: &axum::http::HeaderMap) -> Option<Self> {
        let media_type = headers.get(axum::http::header::CONTENT_TYPE)?.to_str().ok()?.split(';').next()?;
        match media_type.trim().to_ascii_lowercase().as_str() {
            NDJSON | "application/ndjson" | "application/jsonl" => Some(Self::Lines),
            FRAMES => Some(Self::Frames),
            _ => None,
        }
    }

    /// `input` names the records of plain lines.
    pub fn chunks<'a>(self, input: &str, mut body: impl BufRead + 'a) -> Box<dyn Iterator<Item = Result<Chunk>> + 'a> {
        match self {
            Self::Lines => Box::new(Lines::new(input, body).map(|chunk| chunk.map_err(unreadable))),
            Self::Frames => Box::new(std::iter::from_fn(move || read_frame(&mut body).transpose())),
        }
    }
}

pub fn frame(chunk: Chunk) -> [Bytes; 2] {
    [format!("{}\n", serde_json::json!([chunk, chunk.lines.len()])).into(), chunk.lines]
}

fn read_frame(body: &mut impl BufRead) -> Result<Option<Chunk>> {
    let mut header = Vec::new();
    if body.take(MAX_HEADER_BYTES).read_until(b'\n', &mut header).map_err(unreadable)? == 0 {
        return Ok(None);
    }
    let frame = serde_json::from_slice::<(Chunk, usize)>(&header)
        .ok()
        .filter(|(chunk, length)| *length <= MAX_FRAME_BYTES && chunk.first_row < 1 << 62);
    let (chunk, length) = frame.ok_or_else(|| unreadable("a frame's header is not valid"))?;
    let mut lines = Vec::with_capacity(length);
    while lines.len() < length {
        let bytes = body.fill_buf().map_err(unreadable)?;
        let taken = Some(bytes.len().min(length - lines.len()))
            .filter(|&taken| taken > 0)
            .ok_or_else(|| unreadable("a frame is cut short"))?;
        lines.extend_from_slice(&bytes[..taken]);
        body.consume(taken);
    }
    Ok(Some(Chunk { lines: lines.into(), ..chunk }))
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the body cannot be read: {cause}"))
}

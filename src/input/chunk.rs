//! Chunks: the batches of JSON Lines that every reader makes and the engine takes.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::record::{Refusal, repair_line};

/// Large enough that hand-overs cost nothing, and small enough to stay in a core's cache.
pub const CHUNK_BYTES: usize = 1 << 19;

/// Consecutive rows of one input, or one that its reader had to refuse.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Chunk {
    /// The input's path, for messages. It also begins the ids of records that have none.
    pub input: String,
    /// The number of its first line in that input, counted from 1.
    pub first_row: u64,
    /// Why row `first_row` was refused. `lines` then holds what there is to keep of it.
    pub refusal: Option<Refusal>,
    /// The Arrow schema, in base64, of the Parquet or Arrow file that its rows come from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// One JSON record a line. A blank line counts as a row and holds no record.
    #[serde(skip)]
    pub lines: Bytes,
}

impl Chunk {
    /// `lines` is JSON Lines. A record without an id is named by the input and its row.
    pub fn new(input: &str, first_row: u64, lines: impl Into<Bytes>) -> Self {
        Self { input: input.into(), first_row, refusal: None, schema: None, lines: lines.into() }
    }

    pub(crate) fn refused(input: &str, row: u64, refusal: Refusal, remains: impl Into<Bytes>) -> Self {
        Self { refusal: Some(refusal), ..Self::new(input, row, remains) }
    }

    /// Each record's row number and bytes.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let mut start = 0;
        let ends = memchr::memchr_iter(b'\n', &self.lines).filter(|_| self.refusal.is_none()).chain([self.lines.len()]);
        let lines = ends.map(move |end| self.lines[std::mem::replace(&mut start, end + 1)..end].trim_ascii());
        // Files that were joined with `cat` have a byte order mark in the middle.
        let lines = lines.map(|line| line.strip_prefix("\u{feff}".as_bytes()).map_or(line, <[u8]>::trim_ascii));
        (self.first_row..).zip(lines).filter(|(_, line)| !line.is_empty() || self.refusal.is_some())
    }

    /// The same, with what only Python calls JSON made valid.
    pub(crate) fn repaired(self) -> Self {
        let lines = self.lines.split_inclusive(|&byte| byte == b'\n');
        let lines = Vec::from_iter(lines.flat_map(|line| repair_line(line).unwrap_or_else(|| line.into())));
        Self { lines: lines.into(), ..self }
    }

    /// The id of a record that has none.
    pub(crate) fn place(&self, row: u64) -> String {
        format!("{}:{row}", self.input)
    }

    pub(crate) fn file_name(&self) -> &str {
        self.input.rsplit('/').next().unwrap_or_default()
    }
}

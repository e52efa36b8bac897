//! The library's errors. None of them ever quotes a document or an evaluation set.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use bytesize::ByteSize;

/// What nearly every call returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message says what happened, and what to do where there is something.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message is its description")]
pub enum Error {
    /// The request or its input is malformed.
    #[error("{0}")]
    Invalid(String),
    #[error("there is no {kind} '{name}'{}", where_to_look(kind))]
    NotFound { kind: &'static str, name: String },
    /// The request is well formed, but contradicts what the store holds.
    #[error("{0}")]
    Conflict(String),
    /// The gate said no.
    #[error("{0}")]
    Denied(String),
    #[error("there is no store in {0}; `dedupd ingest`, `eval add` or `serve` creates one, and --data names another")]
    NoStore(PathBuf),
    #[error("the store has format {found}, and this dedupd reads format {supported}; upgrade dedupd")]
    NewerFormat { found: u32, supported: u32 },
    #[error("the store has an earlier format, and must be opened for writing once to be upgraded")]
    NeedsUpgrade,
    #[error("{what} was built with normaliser {stored}, but this dedupd has {running}; {advice}")]
    NormaliserChanged { what: String, stored: String, running: String, advice: &'static str },
    #[error("the store is damaged: {0}; `dedupd doctor` says what can be done")]
    Corrupt(String),
    #[error("the disk has {free} free, and dedupd needs {needed}; writes resume when there is room")]
    DiskLow { free: ByteSize, needed: ByteSize },
    #[error("dedupd is stopping")]
    Stopping,
    #[error("storage failed: {0}")]
    Storage(String),
    #[error("the store takes no more changes until dedupd is restarted, because one failed: {0}")]
    WriterFailed(String),
    #[error("a thread of dedupd crashed, and its log has the cause; restart it")]
    Crashed,
    #[error("{context}: {cause}")]
    Io { context: String, cause: io::Error },
}

impl Error {
    pub(crate) fn not_found(kind: &'static str, name: impl Display) -> Self {
        Self::NotFound { kind, name: name.to_string() }
    }
}

fn where_to_look(kind: &str) -> &'static str {
    match kind {
        "snapshot" => "; `dedupd snapshot list` names them",
        "evaluation set" => "; `dedupd eval list` names them",
        "model" => "; `dedupd model list` names them, and only one that was trained under a permit can be recorded",
        "permit" => "; `dedupd permit request` grants one, whose id begins with permit-",
        "shadow of the policy" => "; `dedupd policy list` names them",
        "token named" => "; `dedupd token list` names them",
        "sampled pair" => "; `dedupd review sample` draws them",
        "document with the id or key" => "; a record without an id is named PATH:ROW",
        "document from the source" => "; `dedupd explain ID` shows a document's source",
        _ => "",
    }
}

/// A delete is the cure for a damaged record, so it must not fail on one.
pub(crate) fn unless_damaged<T>(read: Result<T>) -> Result<Option<T>> {
    if matches!(read, Err(Error::Corrupt(_))) { Ok(None) } else { read.map(Some) }
}

/// Says what was being read or written when an I/O error happened.
pub(crate) trait IoContext<T> {
    fn at(self, context: impl Display) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn at(self, context: impl Display) -> Result<T> {
        self.map_err(|cause| Error::Io { context: context.to_string(), cause })
    }
}

/// Names of sets, snapshots and the like appear in paths and URLs, so they are kept plain.
pub(crate) fn check_name(kind: &str, name: &str) -> Result<()> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-:+".contains(c));
    if plain && name.len() <= 128 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{name:?} cannot name a {kind}: use up to 128 letters, digits and . _ - : +, starting with a letter or digit"
    )))
}

//! A backup folder: `backup.json`, and the files that it lists under `files/`, each named by its SHA-256.
//!
//! The daemon sends the files and the caller writes them, so a backup can go wherever the caller may write.
//! `backup.json` is replaced last, so an interrupted backup leaves the one before it whole.

mod receive;
mod restore;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use receive::Backup;
pub use restore::try_restore;

use crate::engine::{Engine, Holdings};
use crate::error::{Error, IoContext, Result};
use crate::files::Hashed;
use crate::store::StoredFile;

const CONTENTS: &str = "backup.json";
const FILES: &str = "files";

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BackupRequest {
    /// The SHA-256 of each of the files that the caller has already.
    pub have: BTreeSet<String>,
}

/// `backup.json`, and the first line of the daemon's reply.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Contents {
    created_at: Timestamp,
    #[serde(flatten)]
    holdings: Holdings,
    files: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    /// Its path in a data directory.
    name: String,
    bytes: u64,
    sha256: String,
}

impl Contents {
    fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(CONTENTS);
        let bytes = fs::read(&path).at(path.display())?;
        serde_json::from_slice(&bytes).map_err(|error| Error::Invalid(format!("{}: {error}", path.display())))
    }
}

impl BackupRequest {
    fn has(&self, entry: &Entry) -> bool {
        self.have.contains(&entry.sha256)
    }
}

/// Writes one line that lists the store's files, and then, end to end, those that the caller lacks.
pub fn send(engine: &Engine, request: &BackupRequest, out: &mut impl Write) -> Result<()> {
    let checkpoint = engine.checkpoint()?;
    // A name and a size are not enough: after a disk is rolled back, they come again with other bytes.
    let entry = |file: &StoredFile| {
        let mut hashed = Hashed::new(io::sink());
        File::open(&file.path).and_then(|source| copy_exactly(source, &mut hashed, file.bytes)).at(&file.name)?;
        Ok(Entry { name: file.name.clone(), bytes: file.bytes, sha256: hashed.sha256() })
    };
    let files = checkpoint.files.iter().map(entry).collect::<Result<_>>()?;
    let contents = Contents { created_at: crate::now(), holdings: checkpoint.holdings.clone(), files };
    writeln!(out, "{}", serde_json::json!(contents)).at("the client")?;
    for (file, _) in checkpoint.files.iter().zip(&contents.files).filter(|(_, entry)| !request.has(entry)) {
        File::open(&file.path).and_then(|source| copy_exactly(source, out, file.bytes)).at(&file.name)?;
    }
    Ok(())
}

fn copy_exactly(source: impl Read, out: &mut impl Write, bytes: u64) -> io::Result<()> {
    let copied = io::copy(&mut io::BufReader::with_capacity(1 << 18, source.take(bytes)), out)?;
    if copied == bytes { Ok(()) } else { Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it is cut short")) }
}

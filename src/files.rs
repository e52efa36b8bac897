//! Writing files that must be whole after a crash, and can be shown to be.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::error::{IoContext, Result};

/// Makes a folder's entries durable.
pub fn sync_folder(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|folder| folder.sync_all()).at(folder.display())
}

/// Gives `path` these contents, or leaves it as it was.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut draft = NamedTempFile::new_in(folder).at(folder.display())?;
    let written = draft.write_all(contents).and_then(|()| draft.as_file().sync_all());
    written.and_then(|()| Ok(draft.persist(path)?)).at(path.display())?;
    sync_folder(folder)
}

/// In hex.
pub fn sha256_of(path: &Path) -> io::Result<String> {
    let mut hashed = Hashed::new(io::sink());
    io::copy(&mut io::BufReader::with_capacity(1 << 18, File::open(path)?), &mut hashed).map(|_| hashed.sha256())
}

/// Counts and hashes what passes through it.
pub struct Hashed<W> {
    pub inner: W,
    digest: Sha256,
    pub bytes: u64,
}

impl<W> Hashed<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, digest: Sha256::new(), bytes: 0 }
    }

    /// In hex.
    pub fn sha256(self) -> String {
        hex::encode(self.digest.finalize())
    }
}

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.inner.write(bytes)?;
        self.digest.update(&bytes[..length]);
        self.bytes += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

//! The two small files beside the database: the format's version, and the last commit's number.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, IoContext, Result};
use crate::ids::Commit;

/// Raised whenever a released store would be misread. It is kept outside RocksDB, which cannot
/// open a database whose column families it was not told about.
pub const FORMAT_VERSION: u32 = 4;
const OLDEST_RELEASED: u32 = 3;
pub const FORMAT_FILE: &str = "FORMAT";

pub fn write_format(directory: &Path) -> Result<()> {
    crate::files::replace(&directory.join(FORMAT_FILE), format!("{FORMAT_VERSION}\n").as_bytes())
}

/// Returns the store's format, if this dedupd can read or upgrade it.
pub fn check_format(directory: &Path) -> Result<u32> {
    let path = directory.join(FORMAT_FILE);
    match fs::read_to_string(&path).at(path.display())?.trim().parse() {
        Ok(found @ OLDEST_RELEASED..=FORMAT_VERSION) => Ok(found),
        Ok(found) if found > FORMAT_VERSION => Err(Error::NewerFormat { found, supported: FORMAT_VERSION }),
        Ok(1 | 2) => Err(Error::Conflict(format!(
            "{} was written by a build from before the first release; ingest its files into a new store",
            directory.display()
        ))),
        _ => Err(Error::Corrupt(format!("{} holds no format version", path.display()))),
    }
}

/// RocksDB takes damage near the end of its log for a crash in mid-write, and drops the commits there.
/// This file tells the two apart. It is written after each sync, so it can lag but never lead.
pub struct LastCommit(File, PathBuf);

impl LastCommit {
    pub fn open(directory: &Path) -> Result<Self> {
        let path = directory.join("COMMIT");
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        Ok(Self(file.at(path.display())?, path))
    }

    pub fn note(&self, commit: Commit) -> Result<()> {
        self.0.write_all_at(&commit.0.to_le_bytes(), 0).at(self.1.display())
    }

    pub fn require_reached(&self, found: Commit) -> Result<()> {
        let mut bytes = [0; 8];
        self.0.read_at(&mut bytes, 0).at(self.1.display())?;
        match u64::from_le_bytes(bytes) {
            last if last <= found.0 => Ok(()),
            last => Err(Error::Corrupt(format!("commit {last} was acknowledged, but the database ends at {found}"))),
        }
    }
}

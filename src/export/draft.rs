//! The hidden folder in which an export is built, and how it gets into place.
//!
//! A new folder appears by one rename. One that exists may be a mount point, and has its own owner and mode, so the
//! draft is made inside it and its files are moved up. The manifest comes last, and marks the export as whole.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{CARD, MANIFEST};
use crate::error::{Error, IoContext, Result};
use crate::files::sync_folder;

const PREFIX: &str = ".dedupd-export-";

/// Dropping it leaves nothing behind.
pub struct Draft {
    folder: TempDir,
    _lock: File,
    out: PathBuf,
}

/// Refuses a folder that holds anything but drafts and what a new file system has.
pub fn check_vacant(out: &Path) -> Result<()> {
    let is_harmless = |name: &OsStr| is_draft(name) || name == "lost+found";
    let is_empty = || {
        fs::read_dir(out)
            .is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(|entry| is_harmless(&entry.file_name()))))
    };
    if out.symlink_metadata().is_ok() && !is_empty() {
        return Err(Error::Conflict(format!(
            "{} exists and is not an empty folder; give --out a new one",
            out.display()
        )));
    }
    Ok(())
}

/// Fails now, and not after the whole job, if nothing can be written where the export is to go.
pub fn check_writable(out: &Path) -> Result<()> {
    let out = std::path::absolute(out).at(out.display())?;
    let nearest = out.ancestors().find(|folder| folder.exists()).unwrap_or(&out);
    tempfile::Builder::new()
        .prefix(PREFIX)
        .tempdir_in(nearest)
        .map(drop)
        .map_err(|error| io::Error::from(error.kind()))
        .at(nearest.display())
}

impl Draft {
    pub fn begin(out: &Path) -> Result<Self> {
        check_vacant(out)?;
        let out = out.canonicalize().or_else(|_| std::path::absolute(out)).at(out.display())?;
        let host = if out.is_dir() { &out } else { out.parent().unwrap_or(&out) };
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).permissions(fs::Permissions::from_mode(0o777));
        let folder = fs::create_dir_all(host).and_then(|()| builder.tempdir_in(host)).at(host.display())?;
        let lock = File::open(&folder).and_then(|lock| lock.lock().map(|()| lock)).at(host.display())?;
        fs::create_dir(folder.path().join("data")).at(host.display())?;
        remove_abandoned(host);
        Ok(Self { folder, _lock: lock, out })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn publish(mut self) -> Result<()> {
        let draft = self.folder.path();
        sync_folder(&draft.join("data")).and_then(|()| sync_folder(draft))?;
        check_vacant(&self.out)?;
        if self.out.exists() {
            return move_contents(draft, &self.out).at(self.out.display());
        }
        fs::rename(draft, &self.out).at(self.out.display())?;
        self.folder.disable_cleanup(true);
        sync_folder(self.out.parent().unwrap_or(&self.out))
    }
}

/// `data` goes first. Of two exports that race for one folder, only one can move it, since it is never empty.
fn move_contents(draft: &Path, out: &Path) -> io::Result<()> {
    let mut names = fs::read_dir(draft)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort_by_key(|name| (name == MANIFEST, name == CARD, name != "data"));
    for name in names {
        if name == MANIFEST {
            File::open(out)?.sync_all()?;
        }
        fs::rename(draft.join(&name), out.join(&name))?;
    }
    File::open(out)?.sync_all()
}

fn is_draft(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

/// Removes the drafts of exports that were killed. A living one is locked before it gets its `data` folder.
fn remove_abandoned(host: &Path) {
    let entries = fs::read_dir(host).into_iter().flatten().flatten();
    for draft in entries.filter(|entry| is_draft(&entry.file_name())).map(|entry| entry.path()) {
        if draft.join("data").is_dir() && File::open(&draft).is_ok_and(|lock| lock.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(draft);
        }
    }
}

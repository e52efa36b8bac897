//! Who may open a data directory: one writer, or any number of readers.

use std::fs::{self, File, Permissions, TryLockError};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::FORMAT_FILE;
use crate::error::{Error, IoContext, Result};

const LOCK_FILE: &str = "dedupd.lock";

/// What a process means to do with a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Change nothing, beside any number of other readers.
    Read,
    /// Change a store that exists.
    Write,
    /// Change a store, and create it if there is none.
    Create,
}

/// Holds a data directory until it is dropped, or the process dies.
pub struct DirectoryLock {
    directory: PathBuf,
    access: Access,
    _file: File,
}

impl DirectoryLock {
    /// Returns nothing while another process is in the way.
    pub fn try_acquire(directory: &Path, access: Access) -> Result<Option<Self>> {
        let path = directory.join(LOCK_FILE);
        if !path.try_exists().at(directory.display())? && !directory.join(FORMAT_FILE).exists() {
            if access != Access::Create {
                return Err(Error::NoStore(directory.into()));
            }
            claim(directory)?;
        }
        // Files that root made there would lock the store's own user out.
        if let Ok(format) = fs::metadata(directory.join(FORMAT_FILE))
            && format.uid() != rustix::process::geteuid().as_raw()
        {
            return Err(Error::Conflict(format!(
                "{} belongs to user {}; start its daemon, or run this as that user",
                directory.display(),
                format.uid()
            )));
        }
        // NFS grants a shared lock only to a reader, and an exclusive one only to a writer.
        let file = File::options().read(true).append(true).create(true).open(&path).at(path.display())?;
        match if access == Access::Read { file.try_lock_shared() } else { file.try_lock() } {
            Ok(()) if access != Access::Create && !directory.join(FORMAT_FILE).exists() => {
                Err(Error::NoStore(directory.into()))
            }
            Ok(()) => Ok(Some(Self { directory: directory.into(), access, _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause).at(path.display()),
        }
    }

    pub(super) fn directory(&self) -> &Path {
        &self.directory
    }

    pub(super) fn access(&self) -> Access {
        self.access
    }
}

/// Makes a new or empty folder private. One that holds a user's files is left alone.
fn claim(directory: &Path) -> Result<()> {
    crate::folders::create(directory, 0o777)?;
    let mut entries = fs::read_dir(directory).at(directory.display())?.flatten();
    if entries.any(|entry| entry.file_name() != "lost+found") && !directory.join(LOCK_FILE).exists() {
        return Err(Error::Invalid(format!(
            "{} holds other files and no store; give --data a new or empty directory",
            directory.display()
        )));
    }
    fs::set_permissions(directory, Permissions::from_mode(0o700)).at(directory.display())
}

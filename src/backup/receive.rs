//! Writes what the daemon sends into a backup folder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::NamedTempFile;

use super::{BackupRequest, CONTENTS, Contents, FILES, copy_exactly};
use crate::engine::Holdings;
use crate::error::{Error, IoContext, Result};
use crate::files::{self, Hashed, sha256_of};

/// A backup folder, held against other backups and restores until this is dropped.
pub struct Backup {
    folder: PathBuf,
    origin: Option<String>,
    /// The SHA-256 of each file that is there, whole.
    present: BTreeSet<String>,
    _lock: File,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BackupSummary {
    #[serde(flatten)]
    pub holdings: Holdings,
    pub bytes: u64,
    /// The part of `bytes` that was not there already.
    pub copied_bytes: u64,
}

impl Backup {
    /// `folder` must be new, empty or a backup.
    pub fn open(folder: &Path) -> Result<Self> {
        let files = folder.join(FILES);
        let is_foreign =
            |entry: fs::DirEntry| ![CONTENTS, FILES, "lost+found"].iter().any(|own| entry.file_name() == *own);
        if !folder.join(CONTENTS).exists()
            && fs::read_dir(folder).is_ok_and(|entries| entries.flatten().any(is_foreign))
        {
            return Err(Error::Conflict(format!(
                "{} holds other files and no backup; name a new or empty folder",
                folder.display()
            )));
        }
        crate::folders::create(&files, 0o700)?;
        let lock = File::open(&files).and_then(|lock| lock.lock().map(|()| lock)).at(files.display())?;
        let earlier = folder.join(CONTENTS).exists().then(|| Contents::read(folder)).transpose()?;
        if earlier.is_none() && fs::read_dir(&files).at(files.display())?.flatten().any(|entry| !is_own(&entry)) {
            return Err(Error::Conflict(format!("{} holds other files; name a new or empty folder", files.display())));
        }
        let origin = earlier.as_ref().map(|earlier| earlier.holdings.origin.clone());
        let entries = earlier.into_iter().flat_map(|earlier| earlier.files);
        // A file that has gone bad is asked for again, or it would spoil every later backup.
        let whole =
            entries.filter(|entry| sha256_of(&files.join(&entry.sha256)).is_ok_and(|found| found == entry.sha256));
        let present = whole.map(|entry| entry.sha256).collect();
        Ok(Self { folder: folder.into(), origin, present, _lock: lock })
    }

    pub fn request(&self) -> BackupRequest {
        BackupRequest { have: self.present.clone() }
    }

    /// Takes the reply to [`request`](Self::request). `progress` hears the bytes copied so far, and of how many.
    pub fn receive(self, mut reply: impl BufRead, progress: impl Fn(u64, u64)) -> Result<BackupSummary> {
        let (files, request, mut line) = (self.folder.join(FILES), self.request(), String::new());
        reply.read_line(&mut line).at("the daemon's reply")?;
        let contents: Contents = serde_json::from_str(&line).map_err(Into::into).at("the daemon's reply")?;
        // After a lost disk, a new and empty store must not take the place of the only good copy.
        if self.origin.is_some_and(|origin| origin != contents.holdings.origin) {
            return Err(Error::Conflict(format!(
                "{} is the backup of another store; name another folder",
                self.folder.display()
            )));
        }
        let (total, mut copied) =
            (contents.files.iter().filter(|entry| !request.has(entry)).map(|entry| entry.bytes).sum(), 0);
        for entry in contents.files.iter().filter(|entry| !request.has(entry)) {
            let mut copy = || {
                let draft = NamedTempFile::new_in(&files)?;
                let mut hashed = Hashed::new(draft.as_file());
                copy_exactly(&mut reply, &mut hashed, entry.bytes)?;
                if hashed.sha256() != entry.sha256 {
                    return Err(io::Error::other("it changed on its way"));
                }
                draft.as_file().sync_all()?;
                draft.persist(files.join(&entry.sha256))?;
                Ok(())
            };
            copy().at(format!("cannot copy {} to {}", entry.name, self.folder.display()))?;
            copied += entry.bytes;
            progress(copied, total);
        }
        fail::fail_point!("mid-backup");
        files::sync_folder(&files)?;
        files::replace(&self.folder.join(CONTENTS), format!("{:#}\n", serde_json::json!(contents)).as_bytes())?;
        let listed: BTreeSet<_> = contents.files.iter().map(|entry| files.join(&entry.sha256)).collect();
        for entry in fs::read_dir(&files)
            .at(files.display())?
            .flatten()
            .filter(|entry| is_own(entry) && !listed.contains(&entry.path()))
        {
            fs::remove_file(entry.path()).at(entry.path().display())?;
        }
        let bytes = contents.files.iter().map(|entry| entry.bytes).sum();
        Ok(BackupSummary { holdings: contents.holdings, bytes, copied_bytes: copied })
    }
}

/// Whether a backup made this file: one named by its digest, or a draft.
fn is_own(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name();
    name.len() == 64 || name.as_encoded_bytes().starts_with(b".tmp")
}

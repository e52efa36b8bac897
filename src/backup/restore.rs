//! Makes a store from a backup folder.

use std::fs::{self, File};
use std::path::Path;

use super::{Contents, FILES, copy_exactly};
use crate::engine::{Config, Engine, Restored};
use crate::error::{Error, IoContext, Result};
use crate::files::{Hashed, sync_folder};
use crate::store::{Access, DirectoryLock, FOLDERS, FORMAT_FILE, empty_scratch};

/// It stands in the data directory while a restore moves its folders there, and says that they may be removed.
const UNFINISHED: &str = "RESTORING";

/// Restores the backup in `folder` to a data directory that holds no store. Returns nothing while another
/// process holds that directory.
pub fn try_restore(folder: &Path, directory: &Path, config: &Config) -> Result<Option<Restored>> {
    let files = folder.join(FILES);
    let _held = File::open(&files)
        .and_then(|lock| lock.lock_shared().map(|()| lock))
        .at(format!("{} is no backup", folder.display()))?;
    let contents = Contents::read(folder)?;
    let require_vacant = || match directory.join(FORMAT_FILE).exists() {
        true => Err(Error::Conflict(format!(
            "{} holds a store; move it away, or give --data a new directory",
            directory.display()
        ))),
        false => Ok(()),
    };
    require_vacant()?;
    let Some(_lock) = DirectoryLock::try_acquire(directory, Access::Create)? else { return Ok(None) };
    require_vacant()?;
    let marker = directory.join(UNFINISHED);
    for folder in FOLDERS.map(|name| directory.join(name)).into_iter().filter(|folder| folder.exists()) {
        if !marker.exists() {
            let advice = "move it away, or give --data a new directory";
            return Err(Error::Conflict(format!("{} holds what is left of a store; {advice}", directory.display())));
        }
        fs::remove_dir_all(&folder).at(folder.display())?;
    }

    // In the scratch folder, so that the next restore or start removes what an interrupted one left.
    let scratch = empty_scratch(directory)?;
    let draft = tempfile::tempdir_in(&scratch).at(scratch.display())?;
    FOLDERS.iter().try_for_each(|name| fs::create_dir(draft.path().join(name))).at(directory.display())?;
    for entry in &contents.files {
        let is_inside = |(inner, name): (&str, &str)| FOLDERS.contains(&inner) && !name.contains('/');
        if entry.name != FORMAT_FILE && !entry.name.split_once('/').is_some_and(is_inside) || entry.sha256.contains('/')
        {
            return Err(Error::Invalid(format!("the backup lists {}, which is no file of a store", entry.name)));
        }
        let source = files.join(&entry.sha256);
        let copy = || {
            let file = File::create_new(draft.path().join(&entry.name))?;
            let mut hashed = Hashed::new(&file);
            copy_exactly(File::open(&source)?, &mut hashed, entry.bytes)?;
            file.sync_all().map(|()| hashed.sha256())
        };
        if copy().at(source.display())? != entry.sha256 {
            return Err(Error::Invalid(format!(
                "the backup is damaged: {} has changed. Nothing was restored",
                source.display()
            )));
        }
    }
    FOLDERS.iter().try_for_each(|name| sync_folder(&draft.path().join(name)))?;
    let restored = Engine::adopt(draft.path(), config)?;
    crate::files::replace(&marker, b"")?;
    // The format file goes last: until it is there, the directory holds no store.
    for name in FOLDERS.iter().rev().chain([&FORMAT_FILE]) {
        fs::rename(draft.path().join(name), directory.join(name)).at(directory.join(name).display())?;
        sync_folder(directory)?;
        fail::fail_point!("mid-restore");
    }
    fs::remove_file(&marker).at(marker.display())?;
    Ok(Some(restored))
}

//! The files that hold the records' bytes.
//!
//! In RocksDB a text would be written twice, to the log and to a table, and a delete could not say
//! when it had left the disk. A segment is appended to, synced before the commit that points into it,
//! and never changed: a delete writes what is left of it to a new one.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, IoSlice, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::rows::{Place, Tail};
use crate::error::{Error, IoContext, Result};
use crate::ids::SegmentId;

pub const FOLDER: &str = "records";

pub struct Segments {
    folder: PathBuf,
    open: Mutex<HashMap<SegmentId, Arc<File>>>,
    most_open: usize,
}

pub fn file_name(segment: SegmentId) -> String {
    format!("{:010}.seg", segment.0)
}

impl Segments {
    pub fn new(folder: PathBuf, most_open: usize) -> Self {
        Self { folder, open: Mutex::default(), most_open }
    }

    pub fn path(&self, segment: SegmentId) -> PathBuf {
        self.folder.join(file_name(segment))
    }

    pub fn read(&self, Place { segment, offset, length }: Place) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.file(segment)?.read_exact_at(&mut bytes, offset.into())?;
        Ok(bytes)
    }

    fn file(&self, segment: SegmentId) -> io::Result<Arc<File>> {
        let mut open = self.open.lock();
        if !open.contains_key(&segment) {
            if open.len() >= self.most_open {
                open.extract_if(|_, _| true).next();
            }
            open.insert(segment, File::open(self.path(segment))?.into());
        }
        Ok(open[&segment].clone())
    }

    /// Returns once the bytes are on disk, if they are to be synced. A write at the start makes the file.
    pub fn write<'a>(
        &self,
        segment: SegmentId,
        offset: u32,
        pieces: impl IntoIterator<Item = &'a [u8]>,
        sync: bool,
    ) -> Result<()> {
        let (path, is_new) = (self.path(segment), offset == 0);
        let mut pieces: Vec<_> = pieces.into_iter().map(IoSlice::new).collect();
        let mut write = || {
            let (mut file, mut left) =
                (File::options().write(true).create(is_new).truncate(is_new).open(&path)?, &mut pieces[..]);
            file.seek(SeekFrom::Start(offset.into()))?;
            while !left.is_empty() {
                let written = file.write_vectored(left)?;
                IoSlice::advance_slices(&mut left, written);
            }
            if !sync {
                return Ok(());
            }
            file.sync_data()?;
            if is_new { File::open(&self.folder)?.sync_all() } else { Ok(()) }
        };
        let written = write().at(path.display());
        // No row will list it, so no delete would take its texts off the disk.
        if written.is_err() && is_new {
            let _ = fs::remove_file(&path);
        }
        written
    }

    pub fn any(&self) -> Result<bool> {
        Ok(fs::read_dir(&self.folder).at(self.folder.display())?.next().is_some())
    }

    pub fn remove(&self, segment: SegmentId) -> Result<()> {
        // Under the lock, so that no reader opens it again and keeps its space.
        let (mut open, path) = (self.open.lock(), self.path(segment));
        open.remove(&segment);
        if path.exists() {
            fs::remove_file(&path).at(path.display())?;
        }
        crate::files::sync_folder(&self.folder)
    }

    /// Removes what a crash left: bytes that were never committed, and segments that were replaced.
    pub fn tidy(&self, sealed: impl Iterator<Item = SegmentId>, tail: Tail) -> Result<()> {
        let known: BTreeSet<_> =
            sealed.chain((tail.bytes > 0).then_some(tail.segment)).map(|id| self.path(id)).collect();
        let missing = known.iter().find(|path| !path.exists());
        for entry in fs::read_dir(&self.folder).at(self.folder.display())? {
            let path = entry.at(self.folder.display())?.path();
            if !known.contains(&path) && path.extension().is_some_and(|extension| extension == "seg") {
                // It may be the missing one's successor, and then the only copy of its records.
                if let Some(missing) = missing {
                    return Err(Error::Corrupt(format!(
                        "{} is missing, and {} is unknown",
                        missing.display(),
                        path.display()
                    )));
                }
                fs::remove_file(&path).at(path.display())?;
            }
        }
        let path = self.path(tail.segment);
        match fs::metadata(&path).map_or(0, |file| file.len()).cmp(&tail.bytes.into()) {
            std::cmp::Ordering::Less => Err(Error::Corrupt(format!("{} is cut short", path.display()))),
            std::cmp::Ordering::Equal => Ok(()),
            std::cmp::Ordering::Greater => File::options()
                .write(true)
                .open(&path)
                .and_then(|file| file.set_len(tail.bytes.into()))
                .at(path.display()),
        }
    }
}

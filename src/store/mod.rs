//! The store: the only code that knows RocksDB. `schema/store.md` gives the bytes of each table.
//!
//! A commit syncs its records' bytes to a segment, and then its rows as one write batch. Only runs of
//! buckets are written outside the log, and each counts only once a logged row lists it.

mod buckets;
mod changes;
mod declared;
mod documents;
mod filter;
mod format3;
mod key;
mod lock;
mod lookup;
mod markers;
mod options;
mod packed;
mod rows;
mod run;
mod runs;
mod segments;
pub mod tables;
#[cfg(test)]
mod tests;
mod upgrade;
mod upkeep;
mod view;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use roaring::RoaringBitmap;
use rocksdb::{ColumnFamily, DB, WriteBatch, WriteOptions};
use rustix::process::{Resource, getrlimit};

pub use declared::Schema;
pub use lock::{Access, DirectoryLock};
pub use lookup::Keyed;
pub use markers::{FORMAT_FILE, FORMAT_VERSION};
pub use packed::Packed;
pub use rows::*;
pub use upkeep::{Disk, StoredFile};
pub use view::View;

use self::buckets::RecentBuckets;
use self::filter::DiskFilter;
use self::markers::LastCommit;
use self::options::Family;
use self::runs::Runs;
use self::segments::Segments;
use crate::error::{Error, IoContext, Result};

const SCRATCH: &str = "tmp";
const DATABASE: &str = "db";
/// The folders that hold all of a store's data.
pub const FOLDERS: [&str; 3] = [DATABASE, segments::FOLDER, runs::FOLDER];

pub struct Store {
    db: DB,
    segments: Segments,
    recent: RecentBuckets,
    runs: Runs,
    filter: DiskFilter,
    /// The deleted documents, and how many they are, as the latest view saw them.
    deleted: Mutex<(u32, Arc<RoaringBitmap>)>,
    last_commit: LastCommit,
    scratch: PathBuf,
    memory: usize,
    is_durable: bool,
    // Released last, when RocksDB has closed.
    lock: DirectoryLock,
}

impl From<rocksdb::Error> for Error {
    fn from(error: rocksdb::Error) -> Self {
        match error.kind() {
            rocksdb::ErrorKind::Corruption => Self::Corrupt(error.into_string()),
            _ => Self::Storage(error.into_string()),
        }
    }
}

/// How many files this process may have open. The store takes three eighths of them, and connections half.
pub fn file_limit() -> usize {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(4096) as usize
}

/// Makes the scratch folder of a data directory, or empties it.
pub fn empty_scratch(directory: &Path) -> Result<PathBuf> {
    let scratch = directory.join(SCRATCH);
    if scratch.exists() {
        fs::remove_dir_all(&scratch).at(scratch.display())?;
    }
    fs::create_dir(&scratch).at(scratch.display()).map(|()| scratch)
}

impl Store {
    /// `memory` is the whole process's budget in bytes, of which the store takes about half.
    pub fn open(lock: DirectoryLock, memory: usize) -> Result<Self> {
        let store = Self::open_unchecked(lock, memory, true)?;
        let head = store.view()?.head;
        store.last_commit.require_reached(head.commit)?;
        if store.access() == Access::Read && head.needs_upgrade() {
            return Err(Error::NeedsUpgrade);
        }
        if head.is_under_repair {
            return Err(Error::Conflict("a repair was interrupted; run `dedupd doctor --repair` again".into()));
        }
        store.recover().map(|()| store)
    }

    /// A store that is never opened again, and so spares its log and its syncs.
    pub fn temporary(lock: DirectoryLock, memory: usize) -> Result<Self> {
        if lock.directory().join(FORMAT_FILE).exists() {
            return Err(Error::Conflict(format!(
                "{} holds a store; a temporary one must be new",
                lock.directory().display()
            )));
        }
        Ok(Self { is_durable: false, ..Self::open(lock, memory)? })
    }

    fn open_unchecked(lock: DirectoryLock, memory: usize, is_strict: bool) -> Result<Self> {
        const FEWEST_FILES: usize = 128;
        let (directory, files) = (lock.directory(), file_limit());
        if files < FEWEST_FILES {
            let advice = format!("dedupd needs {FEWEST_FILES}, so raise it with `ulimit -n 4096`");
            return Err(Error::Invalid(format!("the limit on open files is {files}; {advice}")));
        }
        let [database, records, scratch] = [DATABASE, segments::FOLDER, SCRATCH].map(|name| directory.join(name));
        let (mut options, families) = options::for_memory(memory, files / 4);
        options.set_paranoid_checks(is_strict);
        // Only a temporary store has rows that are in no log, and it has no use for them.
        let options = options.get_options_from_string("avoid_flush_during_shutdown=true")?;
        let is_new = lock.access() == Access::Create && !directory.join(FORMAT_FILE).exists();
        if is_new {
            fs::create_dir_all(&records).at(records.display())?;
        } else if markers::check_format(directory)? < FORMAT_VERSION && lock.access() == Access::Read {
            return Err(Error::NeedsUpgrade);
        }
        let db = if lock.access() == Access::Read {
            fs::create_dir_all(&scratch).at(scratch.display())?;
            DB::open_cf_descriptors_read_only(&options, database, families, false)?
        } else {
            empty_scratch(directory)?;
            DB::open_cf_descriptors(&options, database, families)?
        };
        // Last, so that a process which dies while it makes the families leaves no store, and not half of one.
        if is_new {
            markers::write_format(directory)?;
        }
        let (segments, last_commit) = (Segments::new(records, files / 8), LastCommit::open(directory)?);
        let (recent, runs, filter, deleted) = Default::default();
        Ok(Self { db, segments, recent, runs, filter, deleted, last_commit, scratch, memory, is_durable: true, lock })
    }

    fn recover(&self) -> Result<()> {
        let view = self.view()?;
        // Records beside a database without commits are not leftovers: the database was lost.
        if view.head.commit.0 == 0 && self.segments.any()? {
            return Err(Error::Corrupt(format!("it has records, but {DATABASE}/ is empty")));
        }
        if self.access() != Access::Read {
            self.tidy_segments(&view)?;
        }
        self.replay_buckets()
    }

    fn tidy_segments(&self, view: &View) -> Result<()> {
        self.segments.tidy(view.all::<tables::Segments>()?.into_iter().map(|(id, _)| id), view.head.tail)
    }

    /// A consistent view of all that is committed now.
    pub fn view(&self) -> Result<View<'_>> {
        View::new(self)
    }

    /// Makes the view's changes durable and visible, all or none. Only the writer calls this.
    pub fn commit(&self, mut view: View<'_>) -> Result<()> {
        let Some(batch) = view.take_changes() else { return Ok(()) };
        if !view.appended.is_empty() {
            let pieces = view.appended.iter().map(|(_, packed)| packed.0.as_slice());
            self.segments.write(view.pinned.tail.segment, view.pinned.tail.bytes, pieces, self.is_durable)?;
        }
        fail::fail_point!("before-commit");
        self.write(batch)?;
        self.last_commit.note(view.head.commit)?;
        view.replaced.iter().try_for_each(|&segment| self.segments.remove(segment))
    }

    fn write(&self, batch: WriteBatch) -> Result<()> {
        let mut options = WriteOptions::default();
        options.set_sync(self.is_durable);
        options.disable_wal(!self.is_durable);
        Ok(self.db.write_opt(batch, &options)?)
    }

    /// A folder on the store's disk for files that need not survive a restart.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    pub fn access(&self) -> Access {
        self.lock.access()
    }

    fn family(&self, family: Family) -> &ColumnFamily {
        self.db.cf_handle(family.name()).expect("every family is opened")
    }
}

//! The store: the only code that knows RocksDB. `schema/store.md` gives the bytes of each table.
//!
//! Every commit is one synced write batch. The one thing written outside the log is a spill of
//! buckets, whose rows stay in the log until it is safe on disk.

mod buckets;
mod key;
mod lock;
mod options;
mod rows;
pub mod tables;
mod view;

use std::path::{Path, PathBuf};

use rocksdb::{ColumnFamily, DB, FlushOptions, WriteBatch, WriteOptions};

pub use lock::{Access, DirectoryLock};
pub use rows::*;
pub use view::View;

use self::buckets::RecentBuckets;
use self::options::Family;
use crate::error::{Error, IoContext, Result};

/// Raised whenever a released store would be misread. It is kept outside RocksDB, which cannot
/// open a database whose column families it was not told about.
pub const FORMAT_VERSION: u32 = 1;

pub struct Store {
    db: DB,
    recent: RecentBuckets,
    scratch: PathBuf,
    memory: usize,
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

impl Store {
    /// `memory` is the whole process's budget in bytes, of which the store takes about half.
    pub fn open(lock: DirectoryLock, memory: usize) -> Result<Self> {
        let directory = lock.directory();
        let (database, scratch) = (directory.join("db"), directory.join("tmp"));
        let (options, families) = options::for_memory(memory);
        check_format(directory, lock.access())?;
        let db = if lock.access() == Access::Read {
            DB::open_cf_descriptors_read_only(&options, database, families, false)?
        } else {
            if scratch.exists() {
                std::fs::remove_dir_all(&scratch).at(scratch.display())?;
            }
            std::fs::create_dir(&scratch).at(scratch.display())?;
            DB::open_cf_descriptors(&options, database, families)?
        };
        let store = Self { db, recent: RecentBuckets::default(), scratch, memory, lock };
        store.replay_buckets()?;
        Ok(store)
    }

    /// A consistent view of all that is committed now.
    pub fn view(&self) -> Result<View<'_>> {
        View::new(self)
    }

    /// Makes the view's changes durable and visible, all or none. Only the writer calls this.
    pub fn commit(&self, mut view: View<'_>) -> Result<()> {
        let Some(batch) = view.take_changes() else { return Ok(()) };
        fail::fail_point!("before-commit");
        self.write(batch)
    }

    fn write(&self, batch: WriteBatch) -> Result<()> {
        let mut options = WriteOptions::default();
        options.set_sync(true);
        Ok(self.db.write_opt(batch, &options)?)
    }

    /// A folder on the store's disk for files that need not survive a restart.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// Leaves little for the next start to replay. Nothing is lost if this never runs.
    pub fn settle(&self) -> Result<()> {
        const WORTH_A_FILE: usize = 1 << 16;
        const WORTH_A_FLUSH: u64 = 1 << 20;
        self.spill_buckets_over(WORTH_A_FILE)?;
        let families = Family::ALL.map(|family| self.family(family));
        let unflushed =
            families.iter().map(|family| self.db.property_int_value_cf(family, "rocksdb.cur-size-all-mem-tables"));
        if unflushed.map(|bytes| Ok(bytes?.unwrap_or(0))).sum::<Result<u64>>()? > WORTH_A_FLUSH {
            self.db.flush_cfs_opt(&families, &FlushOptions::default())?;
        }
        Ok(())
    }

    pub fn access(&self) -> Access {
        self.lock.access()
    }

    fn family(&self, family: Family) -> &ColumnFamily {
        self.db.cf_handle(family.name()).expect("every family is opened")
    }
}

fn check_format(directory: &Path, access: Access) -> Result<()> {
    let path = directory.join(lock::FORMAT_FILE);
    if access == Access::Create && !path.exists() {
        let draft = tempfile::NamedTempFile::new_in(directory).at(directory.display())?;
        let written = std::fs::write(&draft, format!("{FORMAT_VERSION}\n")).and_then(|()| draft.as_file().sync_all());
        written.and_then(|()| Ok(draft.persist(&path)?)).at(path.display())?;
        std::fs::File::open(directory).and_then(|directory| directory.sync_all()).at(directory.display())?;
    }
    match std::fs::read_to_string(&path).at(path.display())?.trim().parse() {
        Ok(FORMAT_VERSION) => Ok(()),
        Ok(found) if found > FORMAT_VERSION => Err(Error::NewerFormat { found, supported: FORMAT_VERSION }),
        _ => Err(Error::Corrupt(format!("{} holds no format version", path.display()))),
    }
}

//! Looking after the store's files: room on the disk, checksums, checkpoints and repair.

use std::fs;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use rocksdb::checkpoint::Checkpoint;
use rocksdb::{BottommostLevelCompaction, CompactOptions, DB, DBRecoveryMode, FlushOptions, ReadOptions};

use super::options::{self, Family};
use super::rows::IndexHead;
use super::run::Entry;
use super::{DATABASE, DirectoryLock, FORMAT_FILE, Store, View, file_limit, markers, runs, segments, tables};
use crate::error::{Error, IoContext, Result, unless_damaged};
use crate::ids::Commit;

pub struct Disk {
    pub free: u64,
    /// With less free than this, bulk writes are refused.
    pub needed: u64,
}

/// One file of a checkpoint.
pub struct StoredFile {
    /// Its path inside a data directory.
    pub name: String,
    /// Where it can be read. It may have grown past `bytes`.
    pub path: PathBuf,
    pub bytes: u64,
}

impl Disk {
    pub fn require_room(&self) -> Result<()> {
        let (free, needed) = (ByteSize(self.free), ByteSize(self.needed));
        if free < needed { Err(Error::DiskLow { free, needed }) } else { Ok(()) }
    }
}

impl Store {
    /// `margin` is what the user wants left free. By default that is a tenth of the disk, up to 1 GiB.
    pub fn disk(&self, margin: Option<u64>) -> Result<Disk> {
        let directory = self.lock.directory();
        let space = rustix::fs::statvfs(directory).map_err(Into::into).at(directory.display())?;
        // A universal compaction or a merge of runs may write a whole family again before it frees the old files.
        let rewritten = [&Family::HASHED[..], &Family::RISING].concat();
        let rewritten = self.run_bytes() + self.sum(&rewritten, "rocksdb.live-sst-files-size")?;
        let unflushed = self.sum(&Family::ALL, "rocksdb.cur-size-all-mem-tables")?;
        let margin = margin.unwrap_or((space.f_blocks * space.f_frsize / 10).min(1 << 30));
        let next_commit = (self.memory / 64 + self.table_entries() * size_of::<Entry>()) as u64;
        let needed = margin + next_commit + unflushed + rewritten;
        Ok(Disk { free: space.f_bavail * space.f_frsize, needed })
    }

    /// The bytes in the database's tables, the segments and the runs.
    pub fn bytes(&self, view: &View) -> Result<u64> {
        let sealed: u64 = view.all::<tables::Segments>()?.iter().map(|(_, row)| u64::from(row.bytes)).sum();
        let tables = self.sum(&Family::ALL, "rocksdb.live-sst-files-size")?;
        Ok(sealed + u64::from(view.head.tail.bytes) + self.run_bytes() + tables)
    }

    fn sum(&self, families: &[Family], property: &str) -> Result<u64> {
        families
            .iter()
            .map(|&family| Ok(self.db.property_int_value_cf(self.family(family), property)?.unwrap_or(0)))
            .sum()
    }

    /// Leaves little for the next start to replay. Nothing is lost if this never runs.
    pub fn settle(&self) -> Result<()> {
        const WORTH_A_FILE: usize = 1 << 16;
        const QUICKLY_MERGED: u64 = 1 << 22;
        const WORTH_A_FLUSH: u64 = 1 << 20;
        if !self.is_durable {
            return Ok(());
        }
        self.spill_buckets_over(WORTH_A_FILE)?;
        // Short commands without a daemon may all end before the merger has had its turn.
        self.merge_runs(QUICKLY_MERGED, &|| Ok(()))?;
        if self.sum(&Family::ALL, "rocksdb.cur-size-all-mem-tables")? > WORTH_A_FLUSH { self.flush() } else { Ok(()) }
    }

    fn flush(&self) -> Result<()> {
        Ok(self.db.flush_cfs_opt(&Family::ALL.map(|family| self.family(family)), &FlushOptions::default())?)
    }

    /// Gives back the space of rows that were deleted or replaced. It runs beside the writer.
    pub fn compact(&self) -> Result<()> {
        self.flush()?;
        let mut options = CompactOptions::default();
        options.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
        for family in Family::DERIVED.into_iter().chain([Family::Documents]) {
            self.db.compact_range_cf_opt(self.family(family), None::<&[u8]>, None::<&[u8]>, &options);
        }
        Ok(())
    }

    /// Reads every block of the database and of the runs. Returns each error, and whether a repair rebuilds it.
    pub fn damaged_tables(&self) -> Vec<(String, bool)> {
        let damage = |family: Family| {
            let mut options = ReadOptions::default();
            options.fill_cache(false);
            let mut rows = self.db.raw_iterator_cf_opt(self.family(family), options);
            rows.seek_to_first();
            while rows.valid() {
                rows.next();
            }
            rows.status().err().map(|error| (format!("{}: {error}", family.name()), Family::DERIVED.contains(&family)))
        };
        let runs = self.runs();
        let in_runs = runs.iter().filter_map(|run| run.stretches().find_map(Result::err));
        Family::ALL.into_iter().filter_map(damage).chain(in_runs.map(|error| (error.to_string(), true))).collect()
    }

    /// The first damage that any checksum shows, in a table, a run or a record.
    pub fn first_damage(&self) -> Result<Option<String>> {
        if let Some((cause, _)) = self.damaged_tables().into_iter().next() {
            return Ok(Some(cause));
        }
        let view = self.view()?;
        for row in view.living() {
            let (doc, row) = row?;
            if !view.holds_intact(row.holder)? || unless_damaged(view.envelope(doc, &row))?.is_none() {
                return Ok(Some(format!("the record of document {} cannot be read", row.document.key)));
            }
        }
        Ok(None)
    }

    /// Empties the derived families, and marks the store as under repair. The log is given up from its
    /// first damaged commit on, and `after_loss` is then applied. Nothing else changes unless the repair can be finished.
    pub fn open_for_repair(
        lock: DirectoryLock,
        memory: usize,
        after_loss: fn(&mut View) -> Result<()>,
    ) -> Result<Self> {
        markers::check_format(lock.directory())?;
        // Opened leniently, RocksDB would skip a damaged commit and apply the later ones, which rest on it.
        // This open fails if a table file is damaged, which is what the lenient one is for.
        let (mut options, families) = options::for_memory(memory, file_limit() / 4);
        options.set_wal_recovery_mode(DBRecoveryMode::PointInTime);
        drop(DB::open_cf_descriptors(&options, lock.directory().join(DATABASE), families));
        let mut store = Self::open_unchecked(lock, memory, false)?;
        let lost_commits = store.last_commit.require_reached(store.view()?.head.commit).is_err();
        if lost_commits {
            // Noted first, since an upgrade's commits would hide the loss from a repair that is run again.
            let mut view = store.view()?.for_commit();
            if view.pinned.needs_upgrade() {
                after_loss(&mut view)?;
                store.commit(view)?;
            }
        }
        store.upgrade_records(&|_| {})?;
        let mut view = store.view()?.for_commit();
        if view.pinned.commit == Commit(0) {
            return Err(Error::Conflict(
                "the database is empty, so there is nothing to repair; restore a backup".into(),
            ));
        }
        view.require::<tables::Identities>(&view.index())?
            .require_current("the store", "repair it with that release")?;
        if let Some((cause, _)) = store.damaged_tables().into_iter().find(|(_, is_derived)| !is_derived) {
            return Err(Error::Conflict(format!("a repair cannot rebuild {cause}; restore a backup")));
        }
        for row in view.living() {
            let (doc, row) = row?;
            if view.text(&row).and(view.envelope(doc, &row)).is_err() {
                let advice = "so nothing was changed; delete it first, or restore a backup";
                return Err(Error::Conflict(format!(
                    "the record of document {} cannot be read, {advice}",
                    row.document.key
                )));
            }
        }
        store.tidy_segments(&view)?;
        if lost_commits {
            after_loss(&mut view)?;
        }
        view.head.is_under_repair = true;
        for index in view.head.shadows.values_mut().chain([&mut view.head.index]) {
            *index = IndexHead { id: index.id, born: index.born, ..IndexHead::default() };
        }
        store.commit(view)?;
        // Compacting a damaged file away would have to read it. Dropping its family does not.
        let cache = rocksdb::Cache::new_lru_cache(memory / 8);
        for family in Family::DERIVED {
            store.db.drop_cf(family.name())?;
            store.db.create_cf(family.name(), &options::tuned(family, &cache, memory))?;
        }
        store.recover().map(|()| store)
    }
}

impl View<'_> {
    /// Links every file of the store, as it is now, into an empty `folder`, which is then a store that can be read. Only the writer may call this.
    pub fn checkpoint(&self, folder: &Path) -> Result<Vec<StoredFile>> {
        let (store, database, tail) = (self.store, folder.join(DATABASE), self.head.tail);
        let _merges_wait = store.runs.changing.lock();
        Checkpoint::new(&store.db)?.create_checkpoint(&database)?;
        let whole = |name: String, path: PathBuf| {
            let bytes = path.metadata().at(path.display())?.len();
            Ok::<_, Error>(StoredFile { name, path, bytes })
        };
        markers::write_format(folder)?;
        for inner in [segments::FOLDER, runs::FOLDER] {
            fs::create_dir(folder.join(inner)).at(folder.display())?;
        }
        let mut files = vec![whole(FORMAT_FILE.into(), folder.join(FORMAT_FILE))?];
        for entry in fs::read_dir(&database).at(database.display())? {
            let entry = entry.at(database.display())?;
            files.push(whole(format!("{DATABASE}/{}", entry.file_name().display()), entry.path())?);
        }
        let sealed = self.all::<tables::Segments>()?.into_iter().map(|(segment, row)| (segment, row.bytes));
        let segments = sealed.chain((tail.bytes > 0).then_some((tail.segment, tail.bytes)));
        let segments = segments.map(|(segment, bytes)| (segments::FOLDER, segments::file_name(segment), bytes.into()));
        let runs = store.runs();
        let runs = runs.iter().map(|open| (runs::FOLDER, open.run.file_name(), open.run.bytes()));
        for (inner, name, bytes) in segments.chain(runs) {
            let name = format!("{inner}/{name}");
            let path = folder.join(&name);
            let original = store.lock.directory().join(&name);
            fs::hard_link(&original, &path).at(original.display())?;
            files.push(StoredFile { name, path, bytes });
        }
        Ok(files)
    }
}

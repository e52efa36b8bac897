//! The buckets that are on disk, as a list of sorted runs. Two of like size are merged into a third.
//!
//! In RocksDB each entry would be a row, and a lookup would take several times as long. One row lists the runs that
//! count, so a crash leaves at most a file that the next start deletes.

use std::sync::Arc;
use std::{fs, iter};

use parking_lot::{Mutex, RwLock};
use rocksdb::WriteBatch;
use tempfile::{NamedTempFile, TempPath};

use super::options::Family;
use super::rows::Run;
use super::run::{Entry, OpenRun, RunWriter};
use super::tables::{self, Table};
use super::{Access, Store, View};
use crate::error::{Error, IoContext, Result};
use crate::files::sync_folder;
use crate::ids::IndexId;

pub const FOLDER: &str = "buckets";

/// The largest first.
pub type Listed = Arc<Vec<Arc<OpenRun>>>;

/// The locks are taken in the order in which they stand here.
#[derive(Default)]
pub struct Runs {
    merging: Mutex<()>,
    /// Held while runs come or go, and while the filter is built from them.
    pub sorting: Mutex<()>,
    /// Held while files and list disagree.
    pub changing: Mutex<()>,
    listed: RwLock<Listed>,
}

impl Store {
    pub(super) fn open_runs(&self, view: &View) -> Result<()> {
        let (folder, runs) = (self.lock.directory().join(FOLDER), view.get::<tables::BucketRuns>(&())?);
        // If the list were older than the files, an unlisted one would hold the only copy of a missing one's entries.
        let open = runs.into_iter().flatten().map(|run| OpenRun::open(&folder, run).map(Arc::new));
        *self.runs.listed.write() = open.collect::<Result<Vec<_>>>()?.into();
        if self.access() == Access::Read { Ok(()) } else { self.delete_unlisted_runs() }
    }

    pub(super) fn runs(&self) -> Listed {
        self.runs.listed.read().clone()
    }

    pub(super) fn entries_on_disk(&self) -> usize {
        self.runs.listed.read().iter().map(|open| open.run.entries as usize).sum()
    }

    pub(super) fn run_bytes(&self) -> u64 {
        self.runs.listed.read().iter().map(|open| open.run.bytes()).sum()
    }

    /// Writes so many `entries` of one index, which come in order, to a file that is not yet part of the store.
    pub(super) fn write_run(
        &self,
        (index, entries): (IndexId, u64),
        sorted: impl Iterator<Item = Result<impl AsRef<[Entry]>>>,
        go_on: &dyn Fn() -> Result<()>,
    ) -> Result<(Run, TempPath)> {
        let (file, path) = NamedTempFile::new_in(&self.scratch).at(self.scratch.display())?.into_parts();
        let mut writer = RunWriter::new(&file, index, entries).at(path.display())?;
        for entries in sorted {
            writer.extend(go_on().and(entries)?.as_ref()).at(path.display())?;
        }
        let run = writer.finish().at(path.display())?;
        if self.is_durable {
            file.sync_data().at(path.display())?;
        }
        Ok((run, path))
    }

    /// Lists `added` in place of the runs that `goes`, in one write with `batch`.
    pub(super) fn replace_runs(
        &self,
        goes: impl Fn(&Run) -> bool,
        added: Vec<(Run, TempPath)>,
        mut batch: WriteBatch,
    ) -> Result<()> {
        let (_changing, folder) = (self.runs.changing.lock(), self.lock.directory().join(FOLDER));
        let mut runs = Vec::from_iter(self.runs().iter().filter(|open| !goes(&open.run)).cloned());
        for (run, draft) in added {
            fs::rename(&draft, folder.join(run.file_name())).at(folder.display())?;
            runs.push(OpenRun::open(&folder, run)?.into());
        }
        sync_folder(&folder)?;
        fail::fail_point!("after-spill");
        runs.sort_by_key(|open| std::cmp::Reverse(open.run.entries));
        let list = tables::BucketRuns::encoded(&runs.iter().map(|open| open.run).collect());
        batch.put_cf(self.family(Family::BucketLog), tables::BucketRuns::TAG, list);
        self.write(batch)?;
        *self.runs.listed.write() = runs.into();
        self.delete_unlisted_runs()
    }

    fn delete_unlisted_runs(&self) -> Result<()> {
        let (folder, listed) = (self.lock.directory().join(FOLDER), self.runs());
        // Git and some archives leave an empty folder out.
        crate::folders::create(&folder, 0o777)?;
        for entry in fs::read_dir(&folder).at(folder.display())? {
            let path = entry.at(folder.display())?.path();
            if path.extension() == Some("run".as_ref()) && listed.iter().all(|open| open.path != path) {
                fs::remove_file(&path).at(path.display())?;
            }
        }
        Ok(())
    }

    /// Merges runs, none with more than `most_entries`, until each of an index has twice the entries of the next.
    /// So their number grows with the logarithm of the store's size. `go_on` can end it at any time.
    pub fn merge_runs(&self, most_entries: u64, go_on: &dyn Fn() -> Result<()>) -> Result<()> {
        // A damaged run must not keep the others from merging, since each holds a file open.
        let (mut passed_over, mut outcome) = (Vec::new(), Ok(()));
        loop {
            let (_merging, mut runs) = (self.runs.merging.lock(), self.runs().to_vec());
            runs.retain(|open| !passed_over.contains(&open.run));
            runs.sort_unstable_by_key(|open| (open.run.index, open.run.entries));
            let is_due = |a: &Run, b: &Run| a.index == b.index && b.entries < most_entries.min(2 * a.entries);
            let due = runs.windows(2).filter(|pair| is_due(&pair[0].run, &pair[1].run));
            let Some([a, b]) = due.min_by_key(|pair| pair[1].run.entries) else { return outcome };
            let sorted = merged(a.stretches(), b.stretches());
            let run = match self.write_run((a.run.index, a.run.entries + b.run.entries), sorted, go_on) {
                Err(damage @ Error::Corrupt(_)) => {
                    passed_over.extend([a.run, b.run]);
                    outcome = Err(damage);
                    continue;
                }
                run => run?,
            };
            // The index may have been freed meanwhile, and its number given to another.
            let _staying = self.runs.sorting.lock();
            if self.runs().iter().any(|open| open.run == a.run) {
                self.replace_runs(|run| [a.run, b.run].contains(run), vec![run], WriteBatch::default())?;
            }
        }
    }
}

/// The entries of two runs in one order, a stretch at a time.
fn merged<P: Iterator<Item = Result<Vec<Entry>>>>(a: P, b: P) -> impl Iterator<Item = Result<Vec<Entry>>> {
    let mut sides = [a, b].map(|pages| (pages, Vec::new(), 0));
    iter::from_fn(move || {
        for (pages, page, at) in &mut sides {
            while *at == page.len() {
                match pages.next() {
                    Some(Ok(next)) => (*page, *at) = (next, 0),
                    Some(error) => return Some(error),
                    None => break,
                }
            }
        }
        let [(_, a, at_a), (_, b, at_b)] = &mut sides;
        let mut stretch = Vec::with_capacity(a.len() + b.len());
        while let (Some(&left), Some(&right)) = (a.get(*at_a), b.get(*at_b)) {
            let is_left = left.0 <= right.0;
            stretch.push(std::hint::select_unpredictable(is_left, left, right));
            (*at_a, *at_b) = (*at_a + usize::from(is_left), *at_b + usize::from(!is_left));
        }
        if stretch.is_empty() {
            // One run has ended.
            stretch.extend(a.drain(*at_a..).chain(b.drain(*at_b..)));
        }
        (!stretch.is_empty()).then_some(Ok(stretch))
    })
}

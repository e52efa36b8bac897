//! The engine: the whole of dedupd behind one blocking API, which HTTP and the CLI are fronts of.
//!
//! Workers prepare records in parallel. One writer makes every change, numbers it, and syncs it
//! before it is acknowledged. Reads run on the caller's thread, each against one pinned view.

mod admit;
mod background;
mod compare;
mod core;
mod deletion;
mod digests;
mod documents;
mod explain;
mod freeze;
mod gate;
mod pool;
mod prepare;
mod registry;
mod reindex;
mod resent;
mod reviews;
mod scanner;
mod snapshots;
mod status;
mod trials;
mod upgrade;
mod upkeep;
mod verdict;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

pub use deletion::{Deletion, DeletionRequest};
pub use documents::{Job, Mode, Pending};
pub use explain::Explanation;
pub(crate) use prepare::read_guarded;
pub use registry::Registration;
pub use reviews::Report;
pub use snapshots::MemberAnswer;
pub use status::{Progress, Status, Vitals};
pub use trials::{NewNote, ShadowOptions, Trial, TrialState};
pub use upgrade::UpgradeProgress;
pub use upkeep::{Holdings, Restored};
pub use verdict::{Contamination, Duplicate, Match, Outcome, Rejection, Reply, Tally, Verdict};

use self::background::{Background, Threads};
use self::core::{Core, Crew};
use self::pool::Pool;
use self::writer::Writer;
use crate::error::{Error, Result};
use crate::gate::HiddenHits;
use crate::ids::SnapshotId;
use crate::policy::Policy;
use crate::snapshot::{self, Membership};
use crate::store::{Access, DirectoryLock, Store, View};

/// More input than this keeps no worker busier, and leaves the cache while it waits.
const QUEUED_A_WORKER: usize = 8 << 20;

/// How to run an engine. Only the policy affects results.
#[derive(Clone, Debug)]
pub struct Config {
    /// The policy of a new store. An existing store must have it too, if one is given.
    pub policy: Option<Policy>,
    /// The memory budget in bytes.
    pub memory: usize,
    /// How many workers prepare records.
    pub threads: usize,
    /// The bytes to leave free on the disk. By default a tenth of it, up to 1 GiB.
    pub min_free_disk: Option<u64>,
    /// The store is thrown away when it is closed, so nothing is logged or synced.
    pub is_temporary: bool,
    /// Is called many times while a store of an earlier format is upgraded.
    pub report_upgrade: fn(UpgradeProgress),
}

impl Default for Config {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            policy: None,
            memory: 1 << 30,
            threads,
            min_free_disk: None,
            is_temporary: false,
            report_upgrade: |_| {},
        }
    }
}

/// An open store. Dropping it finishes what was submitted, and closes the store.
pub struct Engine {
    crew: Crew,
    scanner: Background,
    /// Finishes interrupted deletes, and builds and compares shadows.
    chores: Background,
    /// The memberships asked about lately, which never change once they are published.
    memberships: Mutex<Vec<(SnapshotId, Arc<Membership>)>>,
    /// Each verification opens a store of its own, and the budget has room for one.
    verifying: Mutex<()>,
    /// By the caller's name.
    hidden_hits: Mutex<hashbrown::HashMap<String, Arc<HiddenHits>>>,
    // Last, so that the handles above have told the threads to end before they are joined.
    _threads: Threads,
}

impl Engine {
    /// Opens the store in `directory`, or returns nothing while another process holds it. A store of an earlier
    /// format is upgraded first, whatever the access.
    pub fn try_open(directory: &Path, access: Access, config: &Config) -> Result<Option<Self>> {
        let Some(lock) = DirectoryLock::try_acquire(directory, access)? else { return Ok(None) };
        let open = if config.is_temporary { Store::temporary } else { Store::open };
        let store = match open(lock, config.memory) {
            Err(Error::NeedsUpgrade) => return Self::try_open(directory, Access::Write, config),
            opened => opened?,
        };
        upgrade::upgrade_records(&store, config.report_upgrade)?;
        let engine = Self::start(Core::new(store, directory, config)?, config)?;
        if access != Access::Read {
            engine.finish_upgrade(config.report_upgrade)?;
            engine
                .crew
                .writer
                .change(|view| snapshot::abandon_unfinished(view).and_then(|()| view.free_unused_indexes()))?;
            engine.scanner.wake();
            engine.chores.wake();
        }
        Ok(Some(engine))
    }

    fn start(core: Core, config: &Config) -> Result<Self> {
        // Declared first, so that an early return drops the handles before it joins their threads.
        let (mut threads, core) = (Threads::default(), Arc::new(core));
        let pool = Pool::start(
            config.threads,
            (config.memory / 32).min(config.threads.max(1) * QUEUED_A_WORKER),
            &mut threads,
        )?;
        let crew = Crew { writer: Writer::start(&core, &mut threads)?, pool, core };
        let scanner = Background::start("scanner", &crew, Crew::scan_all, &mut threads)?;
        let do_chores = |crew: &Crew| crew.collect_garbage().and_then(|_| crew.run_trials());
        let chores = Background::start("chores", &crew, do_chores, &mut threads)?;
        Ok(Self {
            crew,
            scanner,
            chores,
            memberships: Mutex::default(),
            verifying: Mutex::default(),
            hidden_hits: Mutex::default(),
            _threads: threads,
        })
    }

    /// The live policy.
    pub(crate) fn policy(&self) -> Result<Policy> {
        Ok(self.crew.core.sketcher_as_is(&self.view()?)?.policy.clone())
    }

    /// The memory budget in bytes.
    pub(crate) fn memory(&self) -> usize {
        self.crew.core.memory
    }

    /// A folder on the store's disk for files that need not survive a restart.
    pub(crate) fn scratch(&self) -> &Path {
        self.crew.core.store.scratch()
    }

    /// Loads the evaluation sets now, and the buckets' filter in the background, so that requests need not.
    /// Fails if no request could be served.
    pub(crate) fn warm_up(&self) -> Result<()> {
        let (view, core) = (self.view()?, self.crew.core.clone());
        self.crew.pool.run(move || {
            core.store.prepare_filter(&|| core.require_running());
            Ok(())
        });
        self.crew.core.sketcher(&view).and(self.crew.core.matcher(&view)).map(drop)
    }

    /// Makes long jobs give up at their next step. Ingest and checks go on.
    pub(crate) fn stop_long_jobs(&self) {
        self.crew.core.stopping.store(true, Ordering::Relaxed);
    }

    fn view(&self) -> Result<View<'_>> {
        self.crew.core.store.view()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.stop_long_jobs();
    }
}

#[cfg(test)]
mod tests;

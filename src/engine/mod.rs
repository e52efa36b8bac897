//! The engine: the whole of dedupd behind one blocking API, which HTTP and the CLI are fronts of.
//!
//! Workers prepare records in parallel. One writer makes every change, numbers it, and syncs it
//! before it is acknowledged. Reads run on the caller's thread, each against one pinned view.

mod admit;
mod documents;
mod explain;
mod gate;
mod pool;
mod prepare;
mod registry;
mod scanner;
mod snapshots;
mod verdict;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use documents::{Job, Mode, Pending};
pub use explain::Explanation;
pub use registry::{Registration, ScanProgress};
pub use snapshots::MemberAnswer;
pub use verdict::{Contamination, Duplicate, Match, Outcome, Rejection, Reply, Tally, Verdict};

use self::pool::Pool;
use self::scanner::Scanner;
use self::writer::Writer;
use crate::error::{Error, IoContext, Result};
use crate::evals::{self, Matcher};
use crate::ids::{Commit, Fence, SnapshotId};
use crate::policy::{Policy, Sketcher};
use crate::snapshot::{self, Membership};
use crate::store::{Access, DirectoryLock, Identity, Store, View, tables};
use crate::text;

/// How to run an engine. Only the policy affects results.
#[derive(Clone, Debug)]
pub struct Config {
    /// The policy of a new store. An existing store must have it too, if one is given.
    pub policy: Option<Policy>,
    /// The memory budget in bytes.
    pub memory: usize,
    pub threads: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { policy: None, memory: 1 << 30, threads: std::thread::available_parallelism().map_or(1, usize::from) }
    }
}

/// An open store. Dropping it finishes what was submitted, and closes the store.
pub struct Engine {
    core: Arc<Core>,
    pool: Pool,
    writer: Writer,
    scanner: Scanner,
    /// Freezes take turns, because each builds on the ledger that the last one left.
    freezing: Mutex<()>,
    /// The memberships asked about lately, which never change once they are published.
    memberships: Mutex<Vec<(SnapshotId, Arc<Membership>)>>,
    // Last, so that the handles above have told the threads to end before they are joined.
    _threads: Threads,
}

/// What every thread shares.
struct Core {
    store: Store,
    policy: Policy,
    sketcher: Sketcher,
    memory: usize,
    matcher: Mutex<Option<Arc<Matcher>>>,
}

#[derive(Default)]
struct Threads(Vec<JoinHandle<()>>);

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub documents: u32,
    pub clusters: u64,
    pub near_edges: u64,
    pub fence: Fence,
    pub policy: String,
    pub active_snapshot: Option<String>,
    /// Why the active snapshot may not be trained on, if it may not.
    pub active_snapshot_stale: Option<String>,
    /// The active evaluation sets, as `NAME@VERSION`.
    pub evals: Vec<String>,
    /// The scan for newly added sets, while it is unfinished.
    pub scan: Option<ScanProgress>,
    pub commit: Commit,
}

impl Engine {
    /// Opens the store in `directory`, or returns nothing while another process holds it.
    pub fn try_open(directory: &Path, access: Access, config: &Config) -> Result<Option<Self>> {
        let Some(lock) = DirectoryLock::try_acquire(directory, access)? else { return Ok(None) };
        let store = Store::open(lock, config.memory)?;
        let (policy, sketcher) = identify(&store, directory, config)?;
        let core = Arc::new(Core { store, policy, sketcher, memory: config.memory, matcher: Mutex::default() });
        // Declared first, so that an early return drops the handles before it joins their threads.
        let mut threads = Threads::default();
        let pool = Pool::start(config.threads, config.memory / 32, &mut threads)?;
        let writer = Writer::start(&core, &mut threads)?;
        let scanner = Scanner::start(&core, &pool, &writer, &mut threads)?;
        if access != Access::Read {
            writer.change(snapshot::abandon_unfinished)?;
            scanner.wake();
        }
        let (freezing, memberships) = Default::default();
        Ok(Some(Self { core, pool, writer, scanner, freezing, memberships, _threads: threads }))
    }

    pub fn policy(&self) -> &Policy {
        &self.core.policy
    }

    pub fn status(&self) -> Result<Status> {
        let view = self.view()?;
        let (head, active) = (&view.head, view.head.activations.last());
        let stale = active.map(|name| snapshot::objection(&view, name, &snapshot::find(&view, name)?));
        Ok(Status {
            documents: head.documents,
            clusters: head.clusters,
            near_edges: head.near_edges,
            fence: head.fence,
            policy: self.core.policy.policy.clone(),
            active_snapshot: active.cloned(),
            active_snapshot_stale: stale.transpose()?.flatten(),
            evals: evals::active_sets(&view)?.values().map(evals::set_label).collect(),
            scan: self.scan_progress(&view),
            commit: head.commit,
        })
    }

    /// Loads the evaluation sets now, so that the first request need not.
    pub fn warm_up(&self) -> Result<()> {
        self.core.matcher(&self.view()?).map(drop)
    }

    fn view(&self) -> Result<View<'_>> {
        self.core.store.view()
    }
}

impl Core {
    /// The matcher for the view's fence. No scan can use any other.
    fn matcher(&self, view: &View) -> Result<Arc<Matcher>> {
        let mut latest = self.matcher.lock();
        if let Some(matcher) = latest.as_ref().filter(|matcher| matcher.fence == view.head.fence) {
            return Ok(matcher.clone());
        }
        // An outdated one goes first, so that two large ones need not be held at once.
        latest.take_if(|matcher| matcher.fence < view.head.fence);
        let matcher = Arc::new(Matcher::load(view)?);
        latest.get_or_insert_with(|| matcher.clone());
        Ok(matcher)
    }
}

/// The store's policy, which a new store takes from `config`. Refuses a store that this code would fingerprint differently.
fn identify(store: &Store, directory: &Path, config: &Config) -> Result<(Policy, Sketcher)> {
    let mut view = store.view()?;
    let Some(Identity { policy, sketcher: stored }) = view.get::<tables::Identities>(&view.head.index)? else {
        if store.access() != Access::Create {
            return Err(Error::NoStore(directory.into()));
        }
        let policy = config.policy.clone().unwrap_or_default();
        let (sketcher, index) = (Sketcher::new(&policy)?, view.head.index);
        view.put::<tables::Identities>(&index, &Identity { policy: policy.clone(), sketcher: sketcher.digest() });
        return store.commit(view).map(|()| (policy, sketcher));
    };
    let sketcher = Sketcher::new(&policy)?;
    for (stored, running) in
        [(policy.normalizer.clone().unwrap_or_default(), text::digest()), (stored, sketcher.digest())]
    {
        if stored != running {
            return Err(Error::NormaliserChanged { what: "the store".into(), stored, running });
        }
    }
    config.policy.as_ref().map_or(Ok(()), |asked| policy.require_same(asked))?;
    Ok((policy, sketcher))
}

impl Threads {
    fn spawn(&mut self, name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
        self.0.push(std::thread::Builder::new().name(name.into()).spawn(work).at("cannot start a thread")?);
        Ok(())
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        for thread in self.0.drain(..) {
            // A panic has been reported where it happened.
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests;

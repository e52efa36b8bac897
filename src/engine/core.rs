//! What the engine's threads share, and the locks by which they keep out of each other's way.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock, RwLockWriteGuard};

use super::Config;
use super::pool::Pool;
use super::status::Meter;
use super::writer::Writer;
use crate::error::{Error, Result};
use crate::evals::Matcher;
use crate::gate::random_hex;
use crate::ids::Commit;
use crate::policy::Sketcher;
use crate::snapshot::{Context, Remembered};
use crate::store::{Access, Disk, FORMAT_VERSION, Identity, Store, View, tables};

/// The locks are taken in the order in which they stand here.
pub struct Core {
    pub store: Store,
    pub memory: usize,
    pub meter: Meter,
    pub stopping: AtomicBool,
    /// Freezes, comparisons, promotions, deletes and the doctor take turns: each relies on what the others change.
    pub turn: Mutex<()>,
    /// Held from when a chunk is taken until the writer has it in its queue.
    pub ingesting: RwLock<()>,
    /// Held while a stretch of stored documents is added to an index.
    pub reindexing: Mutex<()>,
    /// Held by a check, which reads buckets and segments that its view does not pin.
    pub checking: RwLock<()>,
    min_free_disk: Option<u64>,
    remembered: Remembered,
    matcher: Mutex<Option<Arc<Matcher>>>,
    /// Those that this dedupd can use, by the commit that began their index.
    sketchers: Mutex<HashMap<Commit, Arc<Sketcher>>>,
}

/// All that a job needs, on whichever thread it runs.
#[derive(Clone)]
pub struct Crew {
    pub core: Arc<Core>,
    pub pool: Pool,
    pub writer: Writer,
}

impl Core {
    /// A new store takes its policy from `config`.
    pub fn new(store: Store, directory: &Path, config: &Config) -> Result<Self> {
        let mut view = store.view()?.for_commit();
        match view.get::<tables::Identities>(&view.index())? {
            Some(identity) => config.policy.as_ref().map_or(Ok(()), |asked| identity.policy.require_same(asked))?,
            None if store.access() != Access::Create => return Err(Error::NoStore(directory.into())),
            None => {
                let identity = Identity::of(&Sketcher::new(&config.policy.clone().unwrap_or_default())?);
                view.put::<tables::Identities>(&view.index(), &identity);
                view.head.format = FORMAT_VERSION;
                view.head.origin = random_hex::<8>()?;
            }
        }
        store.commit(view)?;
        let (meter, stopping, turn, ingesting, reindexing, checking, remembered, matcher, sketchers) =
            Default::default();
        let Config { memory, min_free_disk, .. } = *config;
        Ok(Self {
            store,
            memory,
            meter,
            stopping,
            turn,
            ingesting,
            reindexing,
            checking,
            min_free_disk,
            remembered,
            matcher,
            sketchers,
        })
    }

    /// The latest view, with this shadow's index in place of the live one if one is named.
    pub fn view_of(&self, shadow: Option<&str>) -> Result<View<'_>> {
        let mut view = self.store.view()?;
        shadow.map_or(Ok(()), |name| view.swap_shadow(name)).map(|()| view)
    }

    /// The matcher for the view's fence. No scan can use any other.
    pub fn matcher(&self, view: &View) -> Result<Arc<Matcher>> {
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

    /// The policy of the view's index. Refuses an index that this code would fingerprint differently.
    pub fn sketcher(&self, view: &View) -> Result<Arc<Sketcher>> {
        const ADVICE: &str =
            "upgrade it with `dedupd policy init NAME.json`, `policy shadow NAME.json` and `policy promote NAME`";
        if let Some(sketcher) = self.sketchers.lock().get(&view.head.index.born) {
            return Ok(sketcher.clone());
        }
        let sketcher =
            Arc::new(view.require::<tables::Identities>(&view.index())?.require_current("the store", ADVICE)?);
        self.sketchers.lock().insert(view.head.index.born, sketcher.clone());
        Ok(sketcher)
    }

    /// The same without the refusal, for what adds nothing to the index and calls nothing clean.
    pub fn sketcher_as_is(&self, view: &View) -> Result<Arc<Sketcher>> {
        self.sketcher(view)
            .or_else(|_| Ok(Sketcher::new(&view.require::<tables::Identities>(&view.index())?.policy)?.into()))
    }

    pub fn context<'a>(&'a self, view: &'a View<'a>, sketcher: &'a Sketcher) -> Context<'a> {
        Context {
            view,
            sketcher,
            remembered: &self.remembered,
            scratch: self.store.scratch(),
            memory: self.memory,
            stopping: &self.stopping,
        }
    }

    pub fn disk(&self) -> Result<Disk> {
        self.store.disk(self.min_free_disk)
    }

    pub fn require_running(&self) -> Result<()> {
        if self.stopping.load(Ordering::Relaxed) { Err(Error::Stopping) } else { Ok(()) }
    }
}

impl Crew {
    /// Returns once every chunk that was taken is committed. No other is taken until the guard is dropped.
    pub fn pause_ingest(&self) -> Result<RwLockWriteGuard<'_, ()>> {
        let paused = self.core.ingesting.write();
        self.writer.change(|_| Ok(())).map(|()| paused)
    }

    /// Returns once every check that began before this call has ended.
    pub fn outwait_checks(&self) {
        drop(self.core.checking.write());
    }
}

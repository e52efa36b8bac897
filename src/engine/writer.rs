//! The one writer. It takes changes in order, commits waiting documents together, and replies after the sync.
//!
//! After a failed commit it refuses every change: what is on disk is then known only to a restart.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender, bounded};

use super::admit::Admission;
use super::background::start_merger;
use super::documents::{Job, Mode};
use super::pool::{Promise, QUEUE, Reservation, promise};
use super::prepare::PreparedChunk;
use super::verdict::Outcome;
use super::{Core, Threads};
use crate::error::{Error, Result};
use crate::ids::Commit;
use crate::index::Linker;
use crate::store::{Access, View};

/// A commit takes no further chunks once it has this many records.
const GROUP_RECORDS: u64 = 8192;
/// How long a commit waits for a chunk that is already being prepared.
const GROUP_PATIENCE: Duration = Duration::from_millis(4);

#[derive(Clone)]
pub struct Writer {
    tasks: Sender<Task>,
    failure: Arc<OnceLock<String>>,
}

enum Task {
    Ingest(Ingest),
    Change(Box<dyn FnOnce(&mut State) + Send>),
}

/// It is called on the writer's thread, so it must not wait.
type Reply = Box<dyn FnOnce(Result<Outcome>) + Send>;

struct Ingest {
    job: Arc<Job>,
    prepared: Promise<PreparedChunk>,
    reply: Reply,
    room: Option<Reservation>,
}

struct State<'a> {
    core: &'a Core,
    /// With the birth of its index, and the number of deleted documents, that it is good for.
    linker: Option<((Commit, u32), Linker)>,
    failure: &'a OnceLock<String>,
}

impl Writer {
    pub fn start(core: &Arc<Core>, threads: &mut Threads) -> Result<Self> {
        let ((tasks, queue), core, failure) = (bounded(QUEUE), core.clone(), Arc::<OnceLock<_>>::default());
        let writer = Self { tasks, failure: failure.clone() };
        let merger = start_merger(core.clone(), threads)?;
        threads.spawn("writer", move || State { core: &core, linker: None, failure: &failure }.run(&queue, &merger))?;
        Ok(writer)
    }

    /// Why it takes no more changes, if it does not.
    pub fn failure(&self) -> Option<String> {
        self.failure.get().map(|cause| Error::WriterFailed(cause.clone()).to_string())
    }

    pub fn ingest(
        &self,
        job: Arc<Job>,
        prepared: Promise<PreparedChunk>,
        room: impl Into<Option<Reservation>>,
    ) -> Promise<Outcome> {
        let (keep, promise) = promise();
        self.ingest_then(job, prepared, room.into(), Box::new(move |outcome| drop(keep.send(outcome))));
        promise
    }

    pub fn ingest_then(
        &self,
        job: Arc<Job>,
        prepared: Promise<PreparedChunk>,
        room: Option<Reservation>,
        reply: Reply,
    ) {
        let _ = self.tasks.send(Task::Ingest(Ingest { job, prepared, reply, room }));
    }

    /// Commits what `change` does to the latest state, unless it fails.
    pub fn change<T: Send + 'static>(&self, change: impl FnOnce(&mut View) -> Result<T> + Send + 'static) -> Result<T> {
        let (reply, promise) = promise();
        let _ = self.tasks.send(Task::Change(Box::new(move |state| {
            let result = state.begin().and_then(|mut view| {
                // It may change clusters behind the cache.
                state.linker.iter_mut().for_each(|(_, linker)| linker.forget_changes());
                let value = change(&mut view)?;
                state.guard(|state| state.core.store.commit(view)).map(|()| value)
            });
            let _ = reply.send(result);
        })));
        promise.wait()
    }
}

impl<'a> State<'a> {
    fn run(&mut self, queue: &Receiver<Task>, merger: &Sender<()>) {
        let mut next = None;
        while let Some(task) = next.take().or_else(|| queue.recv().ok()) {
            // Those who are queued must get an answer even after a panic.
            let done = catch_unwind(AssertUnwindSafe(|| {
                match task {
                    Task::Change(change) => change(self),
                    Task::Ingest(first) => next = self.ingest_group(first, queue),
                }
                if self.failure.get().is_none() && self.core.store.spill_buckets_if_full()? {
                    let _ = merger.try_send(());
                }
                Ok(())
            }));
            let _ = self.guard(|_| done.unwrap_or(Err(Error::Crashed)));
        }
        if let Err(error) = self.begin().map_or(Ok(()), |_| self.core.store.settle()) {
            tracing::warn!(%error, "the next start will replay the log");
        }
    }

    fn begin(&self) -> Result<View<'a>> {
        match self.failure.get() {
            Some(cause) => Err(Error::WriterFailed(cause.clone())),
            None if self.core.store.access() == Access::Read => {
                Err(Error::Conflict("the store is open for reading only".into()))
            }
            None => Ok(self.core.store.view()?.for_commit()),
        }
    }

    /// Runs a step after whose failure memory and disk may disagree.
    fn guard<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        step(self).inspect_err(|error| {
            tracing::error!(%error, "the writer has stopped");
            self.failure.get_or_init(|| error.to_string());
        })
    }

    /// Commits `first` and the chunks that are ready behind it. Returns the task that ended the group.
    fn ingest_group(&mut self, first: Ingest, queue: &Receiver<Task>) -> Option<Task> {
        let core = self.core;
        let begin =
            |view| core.disk()?.require_room().and_then(|()| Ok((core.matcher(&view)?, core.sketcher(&view)?, view)));
        let (matcher, sketcher, mut view) = match self.begin().and_then(begin) {
            Ok(begun) => begun,
            Err(error) => {
                (first.reply)(Err(error));
                return None;
            }
        };
        let (mut group, mut next) = (Group::default(), None);
        let good_for = (view.head.index.born, view.head.deleted);
        self.linker.take_if(|(made_for, ..)| *made_for != good_for);
        let (_, linker) = self.linker.get_or_insert_with(|| (good_for, Linker::new(sketcher, core.memory)));
        linker.trim();
        let mut admission = Admission { view: &mut view, linker, matcher: &matcher };
        let mut admitted = group.add(first, &mut admission);
        while admitted.is_ok() && !group.is_full() && next.is_none() {
            match queue.try_recv() {
                Ok(Task::Ingest(more)) if more.prepared.is_ready_within(GROUP_PATIENCE) => {
                    admitted = group.add(more, &mut admission)
                }
                Ok(other) => next = Some(other),
                Err(_) => break,
            }
        }
        // A read that fails, as of a damaged record, has written nothing. Only what was cached must go.
        self.linker.take_if(|_| admitted.is_err());
        let committed = admitted.and_then(|()| self.guard(|_| core.store.commit(view)));
        for (reply, outcome) in group.replies {
            committed.iter().for_each(|()| core.meter.count(Mode::Ingest, outcome.tally));
            let failure = |error: &Error| match (self.failure.get(), error) {
                (Some(cause), _) => Error::WriterFailed(cause.clone()),
                (None, Error::Corrupt(cause)) => Error::Corrupt(cause.clone()),
                (None, other) => Error::Storage(other.to_string()),
            };
            reply(committed.as_ref().map(|()| outcome).map_err(failure));
        }
        next
    }
}

/// The chunks of one commit.
#[derive(Default)]
struct Group {
    replies: Vec<(Reply, Outcome)>,
    room: Vec<Reservation>,
    share_of_budget: f64,
    records: u64,
}

impl Group {
    fn add(&mut self, Ingest { job, prepared, reply, room }: Ingest, admission: &mut Admission) -> Result<()> {
        let prepared = match prepared.wait() {
            Ok(prepared) => prepared,
            // It has changed nothing, so the others go on.
            Err(error) => {
                reply(Err(error));
                return Ok(());
            }
        };
        let mut outcome = Outcome { fields: prepared.fields, ..Outcome::default() };
        let admitted = prepared.records.into_iter().try_for_each(|record| admission.admit(record, &job, &mut outcome));
        self.records += outcome.tally.read;
        self.share_of_budget += room.as_ref().map_or(0.0, Reservation::share);
        self.room.extend(room);
        self.replies.push((reply, outcome));
        admitted
    }

    /// Most of the budget is left for the workers to fill during the sync.
    fn is_full(&self) -> bool {
        self.records >= GROUP_RECORDS || self.share_of_budget >= 0.25
    }
}

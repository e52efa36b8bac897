//! Ingest and check.

use std::sync::Arc;
use std::time::Instant;

use super::admit::Admission;
use super::digests::DigestedRows;
use super::pool::Promise;
use super::prepare::{Prepared, Preparer, prepare_chunk};
use super::verdict::{Contamination, Outcome, Reply, Verdict};
use super::{Core, Engine};
use crate::error::{Error, Result};
use crate::gate::{self, Caller, HiddenHits};
use crate::index::Linker;
use crate::input::Chunk;
use crate::record::{Received, RecordOptions};
use crate::store::Role;

/// Whether records are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Store the records. Their outcome comes once they are on disk.
    Ingest,
    /// Answer what ingesting each record by itself would, and change nothing.
    Check,
}

/// What to do with a stream of records.
#[derive(Clone, Debug)]
pub struct Job {
    /// Whether they are stored.
    pub mode: Mode,
    /// How they are read.
    pub options: RecordOptions,
    /// Decides how much verdicts say about hidden sets.
    pub role: Role,
    /// Whether to return each verdict, or only count them.
    pub verdicts: bool,
    /// Whether a rejection carries its record.
    pub keep_rejected: bool,
    /// A check answers `unknown` for the records that it has not finished by then.
    pub deadline: Option<Instant>,
    /// Counts a check's hits on hidden sets, and ends its verdicts at their limit.
    pub hidden_hits: Option<Arc<HiddenHits>>,
}

impl Job {
    /// An admin's job that finds each record's text by itself, and returns every verdict.
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            options: RecordOptions::default(),
            role: Role::Admin,
            verdicts: true,
            keep_rejected: false,
            deadline: None,
            hidden_hits: None,
        }
    }
}

/// A chunk that the engine has taken.
pub struct Pending(Promise<Outcome>);

impl Pending {
    /// For an ingest, returns once the chunk is on disk.
    pub fn wait(self) -> Result<Outcome> {
        self.0.wait()
    }
}

impl Engine {
    /// A chunk of up to this many bytes takes about a millisecond.
    pub(crate) const SMALL_CHUNK: usize = 64 << 10;

    /// A job with this caller's rights.
    pub(crate) fn job_for(&self, caller: &Caller, mode: Mode) -> Job {
        let hidden_hits = (mode == Mode::Check && caller.role != Role::Admin).then(|| {
            let new = || Arc::new(HiddenHits::new(caller.name.clone()));
            self.hidden_hits.lock().entry_ref(&caller.name).or_insert_with(new).clone()
        });
        Job { role: caller.role, hidden_hits, ..Job::new(mode) }
    }

    /// Waits for the writer, so no worker may call it.
    pub(crate) fn log_hidden_hits(&self, job: &Job) {
        let Some(hits) = &job.hidden_hits else { return };
        let Some((subject, refusal)) = hits.take_log_line() else { return };
        let entry = (hits.who.clone(), "check", subject);
        let logged = self.crew.writer.change(move |view| {
            gate::log(view, entry, refusal);
            Ok(())
        });
        if let Err(error) = logged {
            tracing::warn!(%error, who = hits.who, "hits on hidden sets could not be logged");
        }
    }

    /// Hands a chunk to the workers, waiting only while the engine is full. One caller's chunks are stored in order.
    pub fn submit(&self, job: &Arc<Job>, chunk: Chunk) -> Pending {
        let _ingesting = (job.mode == Mode::Ingest).then(|| self.crew.core.ingesting.read());
        let (core, own_job, room) = (self.crew.core.clone(), job.clone(), self.crew.pool.reserve(weight(&chunk)));
        Pending(match job.mode {
            Mode::Ingest => self.crew.writer.ingest(
                job.clone(),
                self.crew.pool.run(move || prepare_chunk(&core, &own_job, &chunk)),
                room,
            ),
            Mode::Check => self.crew.pool.run(move || (check(&core, &own_job, &chunk), room).0),
        })
    }

    /// Ingests a small chunk without making its caller wait, and hands the outcome to `reply` on the writer's
    /// thread. Returns false, and does nothing, if the chunk is large or ingest is paused.
    pub(crate) fn try_ingest(
        &self,
        job: &Arc<Job>,
        chunk: &Chunk,
        reply: impl FnOnce(Result<Outcome>) + Send + 'static,
    ) -> bool {
        let Some(_ingesting) = self.crew.core.ingesting.try_read().filter(|_| chunk.lines.len() <= Self::SMALL_CHUNK)
        else {
            return false;
        };
        let (core, own_job, chunk) = (self.crew.core.clone(), job.clone(), chunk.clone());
        let prepared = self.crew.pool.run(move || prepare_chunk(&core, &own_job, &chunk));
        self.crew.writer.ingest_then(job.clone(), prepared, None, Box::new(reply));
        true
    }

    /// Does a chunk on the caller's thread, which spares a single record the wait behind bulk work.
    pub fn process(&self, job: Job, chunk: &Chunk) -> Result<Outcome> {
        let ingesting = (job.mode == Mode::Ingest).then(|| self.crew.core.ingesting.read());
        let is_small = chunk.lines.len() < crate::input::CHUNK_BYTES;
        let room = (!is_small).then(|| self.crew.pool.reserve(weight(chunk)));
        match job.mode {
            Mode::Check => {
                let outcome = check(&self.crew.core, &job, chunk);
                self.log_hidden_hits(&job);
                outcome
            }
            Mode::Ingest => {
                let prepared = Promise::kept(prepare_chunk(&self.crew.core, &job, chunk));
                let outcome = self.crew.writer.ingest(job.into(), prepared, room);
                drop(ingesting);
                outcome.wait()
            }
        }
    }
}

/// A prepared record takes room for its sketch and its rows, however short its text is.
fn weight(chunk: &Chunk) -> usize {
    chunk.lines.len() + 1024 * memchr::memchr_iter(b'\n', &chunk.lines).count()
}

fn check(core: &Core, job: &Job, chunk: &Chunk) -> Result<Outcome> {
    let (_checking, mut view) = (core.checking.read(), core.store.view()?);
    let (sketcher, matcher) = (core.sketcher(&view)?, core.matcher(&view)?);
    let (mut linker, mut outcome) = (Linker::new(sketcher.clone(), core.memory / 4), Outcome::default());
    let preparer = Preparer::new(&sketcher, &matcher, job, chunk);
    let mut rows = DigestedRows::of(chunk);
    while let Some(row) = rows.next() {
        fail::fail_point!("before-check");
        let timed_out =
            job.deadline.filter(|&deadline| Instant::now() >= deadline).map(|_| "the check timed out".into());
        let checked = match timed_out.or_else(|| job.hidden_hits.as_ref()?.refusal()) {
            Some(reason) => Err(reason),
            None => preparer
                .prepare(&view, row, &mut rows, &mut outcome.fields)
                .and_then(|prepared: Prepared| {
                    Admission { view: &mut view, linker: &mut linker, matcher: &matcher }.admit(
                        prepared,
                        job,
                        &mut outcome,
                    )
                })
                .map_err(|error: Error| format!("the check failed: {error}")),
        };
        view.discard();
        linker.forget_changes();
        if let Err(reason) = checked {
            let received = Received::parse(row.line, &job.options, || chunk.place(row.number));
            let (id, key) = received.map_or_else(
                |_| (chunk.place(row.number), String::new()),
                |record| (record.id, record.key.to_string()),
            );
            outcome.tally.count(None, Contamination::Unknown);
            outcome.replies.extend(job.verdicts.then(|| {
                Reply::Verdict(Verdict {
                    id,
                    key,
                    duplicate: None,
                    duplicate_of: None,
                    duplicate_of_key: None,
                    was: None,
                    related_to: None,
                    related_to_key: None,
                    relation: None,
                    jaccard: None,
                    contamination: Contamination::Unknown,
                    reason: Some(reason),
                    matches: Vec::new(),
                    fence: view.head.fence,
                    policy: sketcher.policy.policy.clone(),
                })
            }));
        }
    }
    core.meter.count(Mode::Check, outcome.tally);
    Ok(outcome)
}

//! The background scan of stored documents against newly added sets.
//!
//! Its progress is committed with its findings, so a restart resumes it. A result that was computed
//! for another fence, policy or stretch of documents is refused.

use std::ops::Range;
use std::sync::Arc;

use crossbeam::channel::{Receiver, Sender, TryRecvError, bounded};
use parking_lot::Mutex;

use super::pool::Pool;
use super::writer::Writer;
use super::{Core, Threads};
use crate::error::{Error, Result};
use crate::evals::{self, Scanned};
use crate::ids::{DocId, Fence};
use crate::index::Clusters;
use crate::store::{View, tables};

/// Documents in one worker's task, and tasks for each worker in one commit.
const TASK_DOCUMENTS: u32 = 256;
const TASKS_EACH: u32 = 8;

pub struct Scanner {
    wake: Sender<()>,
    /// Why the scan stopped, until it is tried again.
    failure: Arc<Mutex<Option<String>>>,
}

#[derive(Clone)]
pub struct ScanResult {
    pub fence: Fence,
    pub policy: String,
    pub docs: Range<DocId>,
    /// The documents that match, or that name a parent which the new set may hold.
    pub found: Vec<(DocId, Scanned)>,
}

impl Scanner {
    pub fn start(core: &Arc<Core>, pool: &Pool, writer: &Writer, threads: &mut Threads) -> Result<Self> {
        let ((wake, woken), failure) = (bounded(1), Arc::<Mutex<_>>::default());
        let (core, pool, writer, report) = (core.clone(), pool.clone(), writer.clone(), failure.clone());
        threads.spawn("scanner", move || {
            while woken.recv().is_ok() {
                let failure = scan_all(&core, &pool, &writer, &woken).err();
                *report.lock() =
                    failure.inspect(|error| tracing::error!(%error, "the scan failed")).map(|error| error.to_string());
            }
        })?;
        Ok(Self { wake, failure })
    }

    /// Starts the scan if there is one to do, or tries a failed one again.
    pub fn wake(&self) {
        *self.failure.lock() = None;
        let _ = self.wake.try_send(());
    }

    pub fn failure(&self) -> Option<String> {
        self.failure.lock().clone()
    }
}

fn scan_all(core: &Arc<Core>, pool: &Pool, writer: &Writer, woken: &Receiver<()>) -> Result<()> {
    while woken.try_recv() != Err(TryRecvError::Disconnected) {
        let Some(result) = scan_next(core, pool)? else { break };
        fail::fail_point!("mid-scan", |_| Err(Error::Storage("injected fault".into())));
        let policy = core.policy.digest();
        match writer.change(move |view| record(view, &policy, result)) {
            Ok(()) | Err(Error::Denied(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Scans the next stretch of documents, if any is left.
pub fn scan_next(core: &Arc<Core>, pool: &Pool) -> Result<Option<ScanResult>> {
    let view = core.store.view()?;
    let Some(Range { start: DocId(start), end: DocId(last) }) = view.head.scan else { return Ok(None) };
    let (matcher, end) =
        (core.matcher(&view)?, last.min(start.saturating_add(TASK_DOCUMENTS * TASKS_EACH * pool.threads as u32)));
    let task = |first: u32| {
        let (core, matcher, first) = (core.clone(), matcher.clone(), DocId(first));
        pool.run(move || {
            let (view, mut found) = (core.store.view()?, Vec::new());
            let mut rows = view.scan_from::<tables::Documents>(&first).zip(view.scan_from::<tables::Envelopes>(&first));
            for doc in (first.0..end).take(TASK_DOCUMENTS as usize).map(DocId) {
                let lost = || Error::Corrupt(format!("document number {doc} is missing"));
                let (row, envelope) = rows.next().ok_or_else(lost)?;
                let ((_, row), (_, envelope)) =
                    Some((row?, envelope?)).filter(|(a, b)| (a.0, b.0) == (doc, doc)).ok_or_else(lost)?;
                let scanned = matcher.rescan(&view.text(&row)?, &envelope)?;
                found.extend((!scanned.is_empty() || evals::names_a_member(&row.document)).then_some((doc, scanned)));
            }
            Ok(found)
        })
    };
    let tasks: Vec<_> = (start..end).step_by(TASK_DOCUMENTS as usize).map(task).collect();
    let found = tasks.into_iter().map(|task| task.wait()).collect::<Result<Vec<_>>>()?.concat();
    Ok(Some(ScanResult { fence: matcher.fence, policy: core.policy.digest(), docs: DocId(start)..DocId(end), found }))
}

pub fn record(view: &mut View, policy: &str, result: ScanResult) -> Result<()> {
    let is_current = result.fence == view.head.fence && result.policy == policy;
    let Some(left) = view.head.scan.as_mut().filter(|left| is_current && left.start == result.docs.start) else {
        return Err(Error::Denied(format!("a scan result for fence {} is out of date", result.fence)));
    };
    left.start = result.docs.end;
    view.head.note_if_scanned();
    let mut clusters = Clusters::default();
    for (doc, scanned) in result.found {
        let document = view.document(doc)?.document;
        evals::settle(view, doc, &document)?;
        evals::contaminate(view, &mut clusters, (doc, &document), scanned, Vec::new())?;
    }
    Ok(())
}

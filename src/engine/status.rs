//! What the store holds, and how the engine is doing.

use std::collections::VecDeque;
use std::time::Instant;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Engine, Mode, Tally, scanner};
use crate::error::Result;
use crate::ids::{Commit, Fence};
use crate::{evals, snapshot};

const SECONDS_REMEMBERED: u64 = 300;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Without the deleted ones.
    pub documents: u32,
    pub deleted: u32,
    pub clusters: u64,
    pub near_edges: u64,
    pub fence: Fence,
    pub policy: String,
    /// The policies on trial.
    pub shadows: Vec<String>,
    pub active_snapshot: Option<String>,
    /// Why the active snapshot may not be trained on, if it may not.
    pub active_snapshot_stale: Option<String>,
    /// The active evaluation sets, as `NAME@VERSION`.
    pub evals: Vec<String>,
    /// The scan for newly added sets, while it is unfinished.
    pub scan: Option<Progress>,
    /// Why ingest is refused, if it is.
    pub writes_stopped: Option<String>,
    pub commit: Commit,
}

/// How far a pass over the stored documents has come.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    pub scanned: u32,
    pub total: u32,
    /// Why it has stopped, if it has.
    pub failure: Option<String>,
}

/// What this process has done since it started, and how much room it has.
#[derive(Clone, Debug)]
pub struct Vitals {
    pub ingested: Tally,
    pub checked: Tally,
    /// Records ingested in each of the last 300 seconds, the latest last.
    pub recent: Vec<u64>,
    /// Input that waits for the workers or the writer.
    pub queued_bytes: usize,
    pub store_bytes: u64,
    pub disk_free: u64,
    pub disk_needed: u64,
}

pub struct Meter {
    start: Instant,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    ingested: Tally,
    checked: Tally,
    /// Seconds since the start, and the records of one chunk or more.
    recent: VecDeque<(u64, u64)>,
}

impl Default for Meter {
    fn default() -> Self {
        Self { start: Instant::now(), counts: Mutex::default() }
    }
}

impl Meter {
    pub fn count(&self, mode: Mode, tally: Tally) {
        let (mut counts, now) = (self.counts.lock(), self.start.elapsed().as_secs());
        if mode == Mode::Check {
            return counts.checked += tally;
        }
        counts.ingested += tally;
        match counts.recent.back_mut() {
            Some((second, records)) if *second == now => *records += tally.read,
            _ => counts.recent.push_back((now, tally.read)),
        }
        if counts.recent.len() as u64 > SECONDS_REMEMBERED {
            counts.recent.pop_front();
        }
    }
}

impl Engine {
    /// Counts, the fence, the active snapshot and the scan's progress.
    pub(crate) fn status(&self) -> Result<Status> {
        let (view, core) = (self.view()?, &self.crew.core);
        let (head, active) = (&view.head, view.head.activations.last());
        let stale = active.map(|name| snapshot::objection(&view, name, &snapshot::find(&view, name)?));
        let disk_low = core.disk()?.require_room().err().map(|error| error.to_string());
        Ok(Status {
            documents: head.documents - head.deleted,
            deleted: head.deleted,
            clusters: head.index.clusters,
            near_edges: head.index.near_edges,
            fence: head.fence,
            policy: core.sketcher_as_is(&view)?.policy.policy.clone(),
            shadows: head.shadows.keys().cloned().collect(),
            active_snapshot: active.cloned(),
            active_snapshot_stale: stale.transpose()?.flatten(),
            evals: evals::active_sets(&view)?.values().map(|set| set.label()).collect(),
            scan: scanner::progress(&view, self.scanner.failure()),
            writes_stopped: self.crew.writer.failure().or(disk_low),
            commit: head.commit,
        })
    }

    pub(crate) fn vitals(&self) -> Result<Vitals> {
        let core = &self.crew.core;
        let (disk, store_bytes) = (core.disk()?, core.store.bytes(&self.view()?)?);
        let (counts, now) = (core.meter.counts.lock(), core.meter.start.elapsed().as_secs());
        let mut recent = vec![0; SECONDS_REMEMBERED as usize];
        for &(second, records) in counts.recent.iter().filter(|(second, _)| now - second < SECONDS_REMEMBERED) {
            recent[(SECONDS_REMEMBERED - 1 - (now - second)) as usize] = records;
        }
        let (ingested, checked, queued_bytes) = (counts.ingested, counts.checked, self.crew.pool.reserved());
        Ok(Vitals {
            ingested,
            checked,
            recent,
            queued_bytes,
            store_bytes,
            disk_free: disk.free,
            disk_needed: disk.needed,
        })
    }

    /// Returns once the writer has worked through its queue, and fails if it takes no more changes.
    pub(crate) fn probe_writer(&self) -> Result<()> {
        self.crew.writer.change(|_| Ok(()))
    }
}

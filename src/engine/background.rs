//! The engine's threads, and the jobs that run unasked. Each job commits its progress, so a restart resumes it.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{RecvTimeoutError, Sender, bounded};
use parking_lot::Mutex;

use super::{Core, Crew};
use crate::buffer;
use crate::error::{Error, IoContext, Result};
use crate::store::Access;

/// How soon a job that failed is tried again. The usual cause is a full disk.
const RETRY: Duration = Duration::from_secs(10);

/// Joins its threads when it is dropped.
#[derive(Default)]
pub struct Threads(Vec<JoinHandle<()>>);

pub struct Background {
    wake: Sender<()>,
    failure: Arc<Mutex<Option<String>>>,
}

impl Background {
    /// `job` does all that there is to do, each time that it is woken.
    pub fn start(name: &'static str, crew: &Crew, job: fn(&Crew) -> Result<()>, threads: &mut Threads) -> Result<Self> {
        let ((wake, woken), failure) = (bounded(1), Arc::<Mutex<_>>::default());
        let (crew, report) = (crew.clone(), failure.clone());
        threads.spawn(name, move || {
            let mut patience = Duration::MAX;
            while woken.recv_timeout(patience) != Err(RecvTimeoutError::Disconnected) {
                let failure = job(&crew).err().filter(|error| !matches!(error, Error::Stopping));
                let may_pass =
                    failure.as_ref().is_some_and(|error| !matches!(error, Error::Invalid(_) | Error::NotFound { .. }));
                patience = if may_pass { RETRY } else { Duration::MAX };
                *report.lock() = failure
                    .inspect(|error| tracing::error!(job = name, %error, "failed"))
                    .map(|error| error.to_string());
            }
        })?;
        Ok(Self { wake, failure })
    }

    /// Starts the job, or tries a failed one again.
    pub fn wake(&self) {
        *self.failure.lock() = None;
        let _ = self.wake.try_send(());
    }

    /// Why it stopped, until it is tried again.
    pub fn failure(&self) -> Option<String> {
        self.failure.lock().clone()
    }
}

/// Merges runs of buckets at the start, and each time that it is woken. That changes no answer, so it needs no commit.
pub fn start_merger(core: Arc<Core>, threads: &mut Threads) -> Result<Sender<()>> {
    let (wake, woken) = bounded(1);
    if core.store.access() != Access::Read {
        let _ = wake.try_send(());
    }
    let merge = move |()| {
        let merged = core.disk().and_then(|disk| disk.require_room());
        match merged.and_then(|()| core.store.merge_runs(u64::MAX, &|| core.require_running())) {
            Ok(()) | Err(Error::Stopping) => {}
            Err(error) => tracing::warn!(%error, "the buckets will be merged later"),
        }
    };
    threads.spawn("merger", move || woken.into_iter().for_each(merge)).map(|()| wake)
}

impl Threads {
    pub fn spawn(&mut self, name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let work = || {
            buffer::keep_spares();
            work();
        };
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

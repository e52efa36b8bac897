//! The worker threads, and the bound on how much input waits for them or for the writer.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crossbeam::channel::{Receiver, Sender, bounded};
use parking_lot::{Condvar, Mutex};

use super::Threads;
use crate::error::{Error, Result};

/// Bytes bound the queues. This only bounds a flood of tiny tasks.
pub const QUEUE: usize = 4096;

#[derive(Clone)]
pub struct Pool {
    tasks: Sender<Box<dyn FnOnce() + Send>>,
    budget: Arc<Budget>,
    pub threads: usize,
}

struct Budget {
    total: usize,
    used: Mutex<usize>,
    freed: Condvar,
    /// Held while waiting, so that small requests cannot starve a large one.
    turn: Mutex<()>,
}

/// A share of the budget, given back when it is dropped.
pub struct Reservation(Arc<Budget>, usize);

impl Pool {
    pub fn start(count: usize, budget: usize, threads: &mut Threads) -> Result<Self> {
        let (tasks, queue) = bounded::<Box<dyn FnOnce() + Send>>(QUEUE);
        for _ in 0..count.max(1) {
            let queue = queue.clone();
            // A task that panics drops its sender, which is how its caller hears of it.
            threads
                .spawn("worker", move || queue.iter().for_each(|task| drop(catch_unwind(AssertUnwindSafe(task)))))?;
        }
        let budget = Budget { total: budget, used: Mutex::new(0), freed: Condvar::new(), turn: Mutex::new(()) };
        Ok(Self { tasks, budget: Arc::new(budget), threads: count.max(1) })
    }

    pub fn run<T: Send + 'static>(&self, task: impl FnOnce() -> Result<T> + Send + 'static) -> Promise<T> {
        let (keep, promise) = promise();
        let _ = self.tasks.send(Box::new(move || drop(keep.send(task()))));
        promise
    }

    pub fn reserved(&self) -> usize {
        *self.budget.used.lock()
    }

    /// Waits for room. A request larger than the whole budget gets all of it.
    pub fn reserve(&self, bytes: usize) -> Reservation {
        let (budget, _turn) = (&self.budget, self.budget.turn.lock());
        let (bytes, mut used) = (bytes.min(budget.total), budget.used.lock());
        budget.freed.wait_while(&mut used, |used| *used + bytes > budget.total);
        *used += bytes;
        Reservation(budget.clone(), bytes)
    }
}

impl Reservation {
    /// How much of the budget it holds.
    pub fn share(&self) -> f64 {
        self.1 as f64 / self.0.total as f64
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        *self.0.used.lock() -= self.1;
        self.0.freed.notify_one();
    }
}

/// A result that another thread is working on.
pub struct Promise<T>(Receiver<Result<T>>);

pub fn promise<T>() -> (Sender<Result<T>>, Promise<T>) {
    let (keep, promise) = bounded(1);
    (keep, Promise(promise))
}

impl<T> Promise<T> {
    pub fn kept(result: Result<T>) -> Self {
        let (keep, promise) = promise();
        let _ = keep.send(result);
        promise
    }

    pub fn wait(self) -> Result<T> {
        self.0.recv().unwrap_or(Err(Error::Crashed))
    }

    /// Whether [`wait`](Self::wait) would return, after waiting at most this long.
    pub fn is_ready_within(&self, time: std::time::Duration) -> bool {
        let mut select = crossbeam::channel::Select::new();
        select.recv(&self.0);
        select.ready_timeout(time).is_ok()
    }
}

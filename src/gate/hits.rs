//! How often each caller's checks have hit a hidden set.
//!
//! A verdict confirms a guess at a member's next word, so one caller gets only so many in a day. Counts are kept in
//! memory, and go to the gate's log as they grow.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Hits on an edited member or a part of one, which is what a guess is.
const MOST_PARTIAL_HITS: u32 = 1000;
/// Hits of any kind. Checking a copy of MMLU makes 14,000.
const MOST_HITS: u32 = 20_000;
const PERIOD: Duration = Duration::from_secs(24 * 3600);
/// A count that has grown is logged when it gains a digit, or after this long.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

/// One caller's hits on hidden sets.
#[derive(Debug)]
pub struct HiddenHits {
    pub(crate) who: String,
    counts: Mutex<Counts>,
}

#[derive(Debug)]
struct Counts {
    since: Instant,
    all: u32,
    partial: u32,
    logged: u32,
    logged_at: Instant,
}

impl Counts {
    fn new() -> Self {
        Self { since: Instant::now(), all: 0, partial: 0, logged: 0, logged_at: Instant::now() }
    }

    fn refusal(&self) -> Option<String> {
        (self.partial >= MOST_PARTIAL_HITS || self.all >= MOST_HITS).then(|| {
            format!(
                "this caller's checks have reached the limit of {MOST_PARTIAL_HITS} partial or {MOST_HITS} hits on \
                 hidden sets in 24 hours; wait, or ask an admin to check these records"
            )
        })
    }
}

impl HiddenHits {
    pub(crate) fn new(who: String) -> Self {
        Self { who, counts: Mutex::new(Counts::new()) }
    }

    /// Why the caller may check nothing more for now, if that is so.
    pub(crate) fn refusal(&self) -> Option<String> {
        let mut counts = self.counts.lock();
        if counts.all > 0 && counts.since.elapsed() >= PERIOD {
            *counts = Counts::new();
        }
        counts.refusal()
    }

    pub(crate) fn count(&self, is_verbatim: bool) {
        let mut counts = self.counts.lock();
        if counts.all == 0 {
            counts.since = Instant::now();
        }
        counts.all += 1;
        counts.partial += u32::from(!is_verbatim);
    }

    /// The subject of a line for the log, with the refusal if there is one, when a line is due.
    pub(crate) fn take_log_line(&self) -> Option<(String, Option<String>)> {
        let mut counts = self.counts.lock();
        let refusal = counts.refusal();
        let is_due = refusal.is_some()
            || counts.all.checked_ilog10() > counts.logged.checked_ilog10()
            || counts.logged_at.elapsed() >= LOG_INTERVAL;
        if counts.all == counts.logged || !is_due {
            return None;
        }
        counts.logged = counts.all;
        counts.logged_at = Instant::now();
        Some((format!("{} hits on hidden sets, {} of them partial", counts.all, counts.partial), refusal))
    }
}

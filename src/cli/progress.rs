//! Progress on standard error. indicatif draws nothing unless that is a terminal.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;

use super::output::warn;
use crate::engine::UpgradeProgress;
use crate::report::words::count;

fn start(label: &str, total: Option<u64>, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> ");
    let bar =
        total.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style).with_prefix(label.to_owned());
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar.with_finish(ProgressFinish::AndClear)
}

/// A pipe has no total, and so no time left.
pub fn bytes(label: &str, total: Option<u64>) -> ProgressBar {
    match total {
        Some(_) => start(
            label,
            total,
            "{prefix} [{wide_bar}] {decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left, {msg}",
        ),
        None => start(label, total, "{prefix} {spinner} {decimal_bytes}, {decimal_bytes_per_sec}, {msg}"),
    }
}

pub fn documents(label: &str, total: u64) -> ProgressBar {
    start(label, Some(total), "{prefix} [{wide_bar}] {human_pos}/{human_len} documents, {per_sec:0}, {eta} left")
}

/// Shows that `work` is under way, where nothing says how much is left.
pub fn spin<T>(label: &str, work: impl FnOnce() -> T) -> T {
    let _spinner = start(label, None, "{prefix} {spinner} {elapsed}");
    work()
}

/// Says how far an upgrade has come: with each step, and then every few seconds, so that a service's log shows it too.
pub fn upgrade(UpgradeProgress { step, done, total }: UpgradeProgress) {
    const PAUSE: Duration = Duration::from_secs(5);
    static LAST_SAID: Mutex<Option<(Option<&str>, Instant)>> = Mutex::new(None);
    let mut last_said = LAST_SAID.lock();
    if last_said.is_some_and(|(last_step, at)| last_step == step && at.elapsed() < PAUSE) {
        return;
    }
    *last_said = Some((step, Instant::now()));
    match step {
        Some(step) => {
            warn(format_args!("upgrading the store's format: {step}, {} of {} documents", count(done), count(total)))
        }
        None => warn("the store is upgraded"),
    }
    // systemd gives up on a service that takes long to start, unless it asks for more time.
    let _ = sd_notify::notify(&[sd_notify::NotifyState::ExtendTimeoutUsec(120_000_000)]);
}

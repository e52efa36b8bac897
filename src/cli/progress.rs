//! Progress on standard error. indicatif draws nothing unless that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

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

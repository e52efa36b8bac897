//! Tells systemd how the daemon is doing. Outside a service, none of this does anything.

use std::sync::Arc;

use sd_notify::NotifyState;

use super::extract::blocking;
use crate::engine::Engine;

fn notify(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!(%error, "cannot notify systemd");
    }
}

/// The watchdog is fed only while the writer answers, so one that has failed or hangs gets its restart.
pub fn report_ready(engine: Arc<Engine>) {
    notify(NotifyState::Ready);
    let Some(timeout) = sd_notify::watchdog_enabled() else { return };
    tokio::spawn(async move {
        loop {
            let engine = engine.clone();
            match blocking(move || engine.probe_writer()).await {
                Ok(_) => notify(NotifyState::Watchdog),
                Err(problem) => notify(NotifyState::Status(&problem.detail.replace('\n', " "))),
            }
            tokio::time::sleep(timeout / 4).await;
        }
    });
}

pub fn report_stopping() {
    notify(NotifyState::Stopping);
}

//! Removes temporary folders when a command is interrupted. They can be as large as the corpus.

use std::path::{Path, PathBuf};
use std::sync::Once;

use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};

static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub fn remove_on_interrupt(folder: &Path) {
    static WATCHER: Once = Once::new();
    FOLDERS.lock().push(folder.into());
    WATCHER.call_once(|| drop(std::thread::spawn(watch)));
}

fn watch() -> std::io::Result<()> {
    let status = tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        std::io::Result::Ok(tokio::select! { _ = interrupt.recv() => 130, _ = terminate.recv() => 143 })
    })?;
    for folder in FOLDERS.lock().iter() {
        // Other threads are still writing there, and may add a file while it is being emptied.
        let _ = std::fs::remove_dir_all(folder).or_else(|_| std::fs::remove_dir_all(folder));
    }
    std::process::exit(status)
}

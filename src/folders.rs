//! Making folders that are still there after a power cut.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::error::{IoContext, Result};
use crate::files::sync_folder;

/// Makes a folder and those above it that are missing, with these permissions, and syncs each into its parent.
pub fn create(folder: &Path, mode: u32) -> Result<()> {
    let folder = std::path::absolute(folder).at(folder.display())?;
    let missing = folder.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    DirBuilder::new().recursive(true).mode(mode).create(&folder).at(folder.display())?;
    folder.ancestors().skip(1).take(missing).try_for_each(sync_folder)
}

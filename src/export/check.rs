//! Checks an exported folder against its own manifest.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::MANIFEST;

use crate::error::{Error, IoContext, Result};
use crate::files::sha256_of;
use crate::snapshot::Manifest;

pub struct CheckedExport {
    /// In hex. Only the store can say whether the manifest itself is the one that was written.
    pub manifest_sha256: String,
    pub faults: Vec<String>,
}

pub fn check(folder: &Path) -> Result<CheckedExport> {
    let path = folder.join(MANIFEST);
    let bytes = fs::read(&path).at(path.display())?;
    let manifest: Manifest =
        serde_json::from_slice(&bytes).map_err(|error| Error::Invalid(format!("{}: {error}", path.display())))?;
    let mut listed: BTreeMap<_, _> = manifest.files.iter().map(|file| (file.path.as_str(), file)).collect();
    let mut faults = Vec::from_iter(listed.is_empty().then(|| "the manifest lists no files".to_owned()));
    // Only files found in the folder are opened, so a manifest cannot point outside it.
    for entry in WalkDir::new(folder).min_depth(1).max_depth(2).sort_by_file_name() {
        let entry = entry.map_err(io::Error::from).at(folder.display())?;
        let name = entry.path().strip_prefix(folder).unwrap_or(entry.path()).display().to_string();
        match listed.remove(name.as_str()) {
            Some(expected) => {
                let is_same = sha256_of(entry.path()).at(entry.path().display())? == expected.sha256;
                faults.extend((!is_same).then(|| format!("{name} has changed")));
            }
            None => faults.extend(name.starts_with("data/").then(|| format!("{name} is not in the manifest"))),
        }
    }
    faults.extend(listed.into_keys().map(|name| format!("{name} is missing")));
    Ok(CheckedExport { manifest_sha256: hex::encode(Sha256::digest(bytes)), faults })
}

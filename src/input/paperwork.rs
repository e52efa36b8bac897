//! The files that describe a data set, such as its card and `dataset_info.json`. They are not part of its data.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use hashbrown::HashMap;

use super::{Format, Input};

/// What a folder and those below it hold, apart from paperwork.
#[derive(Clone, Copy, Default)]
struct Contents {
    has_records: bool,
    has_documents: bool,
}

/// Whether this file or folder is a tool's own, wherever it stands.
pub fn is_bookkeeping(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_saved_dataset = || path.with_file_name("dataset_info.json").exists();
    match &*name {
        "dataset_info.json" | "dataset_infos.json" | "dataset_dict.json" | "dataset-metadata.json" => true,
        "_SUCCESS" | "_metadata" | "_common_metadata" | "_temporary" | "_spark_metadata" | "_delta_log" => true,
        "state.json" => is_saved_dataset(),
        // `datasets` keeps the results of `map` beside the data, and they would pass for more of it.
        _ if name.starts_with("cache-") && name.ends_with(".arrow") => is_saved_dataset(),
        _ => name.starts_with("_committed_") || name.starts_with("_started_"),
    }
}

/// Takes out the READMEs, licences and the like of folders that are data sets. Among documents, they are documents.
pub fn remove(files: &mut Vec<Input>) {
    let mut folders = HashMap::<PathBuf, Contents>::new();
    for input in files.iter().filter(|input| !may_describe(input)) {
        for folder in input.path.iter().flat_map(|path| path.ancestors().skip(1)) {
            let contents = folders.entry_ref(folder).or_default();
            match input.format {
                Some(Format::Text | Format::Html) => contents.has_documents = true,
                _ => contents.has_records = true,
            }
        }
    }
    let describes = |input: &Input| {
        let folder = input.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let contents = folders.get(folder).copied().unwrap_or_default();
        may_describe(input) && (contents.has_records && !contents.has_documents || has_dataset_card(folder))
    };
    let mut is_paperwork = Vec::from_iter(files.iter().map(describes)).into_iter();
    files.retain(|_| is_paperwork.next() == Some(false));
}

/// Whether its name is that of paperwork.
pub fn may_describe(input: &Input) -> bool {
    const NOTES: [&str; 8] =
        ["readme", "license", "licence", "copying", "notice", "citation", "changelog", "datasheet"];
    const METADATA: [&str; 6] = ["metadata", "manifest", "croissant", "datapackage", "stats", "statistics"];
    let Some(path) = &input.path else { return false };
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    match &*input.extension {
        "json" => METADATA.contains(&&*stem) && input.size < Some(1 << 20) && !start_of(path).starts_with('['),
        // A loading script is named after its data set.
        "py" => path.parent().and_then(Path::file_name) == path.file_stem() && start_of(path).contains("datasets"),
        "" | "md" | "txt" | "rst" => NOTES.iter().any(|note| stem.split(['.', '_', '-']).next() == Some(note)),
        _ => false,
    }
}

fn has_dataset_card(folder: &Path) -> bool {
    const KEYS: [&str; 5] = ["configs:", "dataset_info:", "task_categories:", "size_categories:", "pretty_name:"];
    let card = start_of(&folder.join("README.md"));
    let mut lines = card.lines();
    lines.next() == Some("---")
        && lines.take_while(|line| *line != "---").any(|line| KEYS.iter().any(|key| line.starts_with(key)))
}

/// Empty if it cannot be read.
fn start_of(path: &Path) -> String {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(1 << 14).read_to_end(&mut start));
    String::from_utf8_lossy(&start).into_owned()
}

//! Which files the paths on a command line stand for, and what their names say they hold.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{Format, InputOptions, paperwork};
use crate::error::{Error, IoContext, Result};
use crate::profile::Syntax;

/// One file, or standard input.
#[derive(Serialize, Deserialize)]
pub struct Input {
    pub(super) path: Option<PathBuf>,
    /// Its path from the current folder if it is inside that, and otherwise its absolute path.
    pub label: String,
    /// Its id as a document: its path from the folder that was named, wherever that is.
    pub(super) name: String,
    /// In lower case, and without that of its compression.
    pub(super) extension: String,
    pub(super) format: Option<Format>,
    /// A pipe has none.
    pub size: Option<u64>,
}

pub struct Inputs {
    pub files: Vec<Input>,
    /// Files in folders that are hidden, describe a data set, or are of no known format.
    pub skipped: u64,
    /// The labels of those of no known format.
    pub unknown: Vec<String>,
}

impl Inputs {
    /// `-` is standard input. Folders are walked in order of name, following links.
    pub fn find(paths: &[PathBuf], options: &InputOptions) -> Result<Self> {
        let mut inputs = Self { files: Vec::new(), skipped: 0, unknown: Vec::new() };
        for path in paths {
            if path.as_os_str() == "-" {
                let (label, name) = ("stdin".into(), "stdin".into());
                inputs.files.push(Input {
                    path: None,
                    label,
                    name,
                    extension: String::new(),
                    format: None,
                    size: None,
                });
            } else if path.is_dir() {
                inputs.add_folder(path, options).at(path.display())?;
            } else if !path.try_exists().unwrap_or(true) {
                let advice = "give the path of a file or folder, or - for standard input";
                return Err(Error::Invalid(format!("{}: No such file or directory; {advice}", path.display())));
            } else {
                let name = Path::new(path.file_name().unwrap_or_default());
                inputs.files.push(Input::file(path, name).at(path.display())?);
            }
        }
        Ok(inputs)
    }

    fn add_folder(&mut self, folder: &Path, options: &InputOptions) -> io::Result<()> {
        let own_name = PathBuf::from(folder.canonicalize()?.file_name().unwrap_or_default());
        let is_export = is_export(folder);
        let mut files = Vec::new();
        let mut entries = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let leads_nowhere =
                |error: &walkdir::Error| error.io_error().is_none_or(|cause| cause.kind() == io::ErrorKind::NotFound);
            if entry.as_ref().is_err_and(leads_nowhere) {
                self.skipped += 1;
                continue;
            }
            let entry = entry?;
            let (name, is_folder) = (entry.file_name().to_string_lossy(), entry.file_type().is_dir());
            let is_own_output = is_folder && (is_store(entry.path()) || self::is_export(entry.path()))
                || is_export && entry.depth() == 1 && name != "data";
            if name.starts_with('.') || is_own_output || paperwork::is_bookkeeping(entry.path()) {
                self.skipped += 1;
                if is_folder {
                    entries.skip_current_dir();
                }
            } else if !is_folder {
                let input = Input::file(
                    entry.path(),
                    &own_name.join(entry.path().strip_prefix(folder).unwrap_or(entry.path())),
                )?;
                // Spark and `split` name their shards without an extension.
                let is_shard = input.extension.is_empty() && name.contains(|c: char| c.is_ascii_digit());
                match input.size {
                    Some(_) if options.input_format.or(input.format).is_some() || is_shard => files.push(input),
                    _ => {
                        self.skipped += 1;
                        if !paperwork::may_describe(&input) {
                            self.unknown.push(input.label);
                        }
                    }
                }
            }
        }
        let found = files.len();
        paperwork::remove(&mut files);
        self.skipped += (found - files.len()) as u64;
        self.files.append(&mut files);
        Ok(())
    }

    /// Whether `path` is one of the files, by any name.
    pub fn include(&self, path: &Path) -> bool {
        let identity =
            |path: &Path| path.metadata().ok().filter(Metadata::is_file).map(|file| (file.dev(), file.ino()));
        identity(path)
            .is_some_and(|file| self.files.iter().any(|input| input.path.as_deref().and_then(identity) == Some(file)))
    }

    /// The bytes to read, unless some come from a pipe.
    pub fn size(&self) -> Option<u64> {
        self.files.iter().map(|input| input.size).sum()
    }
}

/// `dedupd run .` meets its own store and export the second time.
fn is_store(folder: &Path) -> bool {
    folder.join("dedupd.lock").exists()
}

fn is_export(folder: &Path) -> bool {
    let manifest = || std::fs::read_to_string(folder.join("manifest.json")).unwrap_or_default();
    folder.join("data").is_dir() && manifest().contains("\"builder\": \"dedupd ")
}

/// The same for every spelling of a path. Links are not followed.
fn label(path: &Path) -> io::Result<String> {
    let current = std::env::current_dir()?;
    let mut absolute = PathBuf::new();
    for component in current.join(path).components() {
        match component {
            // After a link, `..` does not lead back to where the link is.
            Component::ParentDir if !absolute.is_symlink() && !absolute.ends_with("..") => _ = absolute.pop(),
            other => absolute.push(other),
        }
    }
    // A shell's $PWD keeps the links by which the folder was reached.
    let by_shell = std::env::var_os("PWD").map(PathBuf::from);
    let by_shell =
        || absolute.strip_prefix(by_shell.filter(|pwd| pwd.canonicalize().is_ok_and(|pwd| pwd == current))?).ok();
    Ok(absolute.strip_prefix(&current).ok().or_else(by_shell).unwrap_or(&absolute).display().to_string())
}

impl Input {
    /// The same, for a process with another current folder.
    pub(crate) fn pinned(self) -> Result<Self> {
        Ok(Self { path: self.path.as_ref().map(std::path::absolute).transpose().at(&self.label)?, ..self })
    }

    pub(crate) fn modified(&self) -> Result<SystemTime> {
        self.path.clone().unwrap_or_default().metadata().and_then(|file| file.modified()).at(&self.label)
    }

    fn file(path: &Path, name: &Path) -> io::Result<Self> {
        let metadata = path.metadata()?;
        let lower = name.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_compression = |part: &&str| matches!(*part, "gz" | "gzip" | "zst" | "zstd" | "xz" | "bz2");
        let extension = lower.split('.').skip(1).filter(|part| !is_compression(part)).last().unwrap_or_default();
        let format = match extension {
            "jsonl" | "ndjson" | "jl" | "json" | "jsonlines" => Some(Format::Json),
            "csv" | "psv" => Some(Format::Csv),
            "tsv" | "tab" => Some(Format::Tsv),
            "parquet" | "pq" => Some(Format::Parquet),
            "arrow" | "arrows" | "feather" => Some(Format::Arrow),
            "warc" | "wet" | "wat" => Some(Format::Warc),
            "html" | "htm" | "xhtml" => Some(Format::Html),
            "txt" | "text" | "md" | "markdown" | "mdx" | "rst" | "adoc" | "tex" | "pod" | "log" => Some(Format::Text),
            _ => Syntax::named(extension).map(|_| Format::Text),
        };
        Ok(Self {
            path: Some(path.into()),
            label: label(path)?,
            name: name.display().to_string(),
            extension: extension.into(),
            format,
            size: metadata.is_file().then_some(metadata.len()),
        })
    }
}

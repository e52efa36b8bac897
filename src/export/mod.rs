//! An exported snapshot on disk: shards, a manifest and a dataset card.
//!
//! It is built under a hidden name, and moved into place once it is whole.

mod card;
mod check;
mod columns;
mod draft;
mod restore;
mod shard;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use check::check;

use self::draft::Draft;
use self::shard::Shard;
use crate::error::{IoContext, Result};
use crate::files::sync_folder;
use crate::snapshot::{Column, ExportedFile, Manifest};
use crate::store::Split;

const CARD: &str = "README.md";
const MANIFEST: &str = "manifest.json";

#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Exporting")]
pub struct ExportOptions {
    /// The folder to write, which must be new or empty
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// The format of the shards
    #[arg(long, value_enum, default_value_t = ExportFormat::Jsonl)]
    pub format: ExportFormat,
    /// Add duplicateClusterId and duplicateClusterSize to each record
    #[arg(long)]
    pub with_cluster: bool,
    /// Begin a new shard after this much uncompressed JSON
    #[arg(long, value_name = "SIZE", default_value = "512MiB")]
    #[serde(with = "Bytes")]
    pub shard_size: bytesize::ByteSize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum ExportFormat {
    /// JSON Lines in zstd
    Jsonl,
    Parquet,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "bytesize::ByteSize")]
struct Bytes(u64);

impl ExportOptions {
    /// Refuses an output folder that holds anything, or cannot be written.
    pub fn check_vacant(&self) -> Result<()> {
        draft::check_vacant(&self.out).and_then(|()| draft::check_writable(&self.out))
    }
}

/// An export under way. Dropping it leaves nothing behind.
pub struct Export {
    options: ExportOptions,
    draft: Draft,
    columns: Column,
    /// The shard being written, and the finished ones of its split.
    shard: Option<Shard>,
    shards: Vec<ExportedFile>,
    files: Vec<ExportedFile>,
}

impl Export {
    pub fn begin(options: &ExportOptions, columns: Column) -> Result<Self> {
        let draft = Draft::begin(&options.out)?;
        Ok(Self { options: options.clone(), draft, columns, shard: None, shards: Vec::new(), files: Vec::new() })
    }

    /// What a reader of this export would not get as it went in, and what to do about it.
    pub fn cautions(&self) -> Vec<String> {
        columns::cautions(&self.columns, self.options.format)
    }

    /// Where it is being built.
    pub fn draft(&self) -> &Path {
        self.draft.path()
    }

    /// Adds a line of JSON, with its line end, to the split under way.
    pub fn write(&mut self, record: &[u8]) -> Result<()> {
        let shard = match &mut self.shard {
            Some(shard) => shard,
            None => {
                let path = format!("data/{}", self.shards.len());
                self.shard.insert(
                    Shard::create(self.draft.path(), path, self.options.format, &self.columns)
                        .at(self.options.out.display())?,
                )
            }
        };
        shard.write(record, &self.columns).at(self.options.out.display())?;
        if shard.written >= self.options.shard_size.as_u64() { self.end_shard() } else { Ok(()) }
    }

    fn end_shard(&mut self) -> Result<()> {
        self.shards.extend(self.shard.take().map(Shard::finish).transpose().at(self.options.out.display())?);
        Ok(())
    }

    /// Names the shards written since the last call, now that their number is known.
    pub fn end_split(&mut self, split: Split) -> Result<()> {
        self.end_shard()?;
        let count = self.shards.len();
        let extension = if self.options.format == ExportFormat::Parquet { "parquet" } else { "jsonl.zst" };
        for (number, shard) in self.shards.drain(..).enumerate() {
            let path = format!("data/{split}-{number:05}-of-{count:05}.{extension}");
            fs::rename(self.draft.path().join(shard.path), self.draft.path().join(&path))
                .at(self.options.out.display())?;
            self.files.push(ExportedFile { path, ..shard });
        }
        Ok(())
    }

    /// Adds a file of the caller's own, which the manifest will list.
    pub fn attach(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        self.files.push(self.write_file(name, bytes)?);
        Ok(())
    }

    /// The files that are finished and named.
    pub(crate) fn files(&self) -> &[ExportedFile] {
        &self.files
    }

    /// Adds a shard that was written elsewhere to the split under way.
    pub(crate) fn adopt_shard(&mut self, from: &Path, file: &ExportedFile) -> Result<()> {
        self.shards.push(self.link(from, file, format!("data/{}", self.shards.len()))?);
        Ok(())
    }

    /// Adds any other file that was written elsewhere.
    pub(crate) fn adopt(&mut self, from: &Path, file: &ExportedFile, path: String) -> Result<()> {
        let to = self.draft.path().join(&path);
        let folder = to.parent().unwrap_or(&to);
        fs::create_dir_all(folder).at(self.options.out.display())?;
        self.files.push(self.link(from, file, path)?);
        sync_folder(folder)
    }

    /// It is copied only where it cannot be linked.
    fn link(&self, from: &Path, file: &ExportedFile, path: String) -> Result<ExportedFile> {
        let to = self.draft.path().join(&path);
        let copy = |_| fs::copy(from, &to).and_then(|_| File::open(&to)?.sync_all());
        fs::hard_link(from, &to).or_else(copy).at(from.display()).map(|()| ExportedFile { path, ..file.clone() })
    }

    /// Writes the card and the manifest, and returns the manifest's SHA-256 in hex.
    pub fn describe(&mut self, manifest: &mut Manifest) -> Result<String> {
        let card = self.write_file(CARD, card::card(manifest, self).as_bytes())?;
        manifest.files = self.files.iter().cloned().chain([card]).collect();
        Ok(self.write_file(MANIFEST, format!("{:#}\n", serde_json::json!(manifest)).as_bytes())?.sha256)
    }

    fn write_file(&self, path: &str, bytes: &[u8]) -> Result<ExportedFile> {
        let file = File::create_new(self.draft.path().join(path));
        file.and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()))
            .at(self.options.out.display())?;
        Ok(ExportedFile { path: path.into(), sha256: hex::encode(Sha256::digest(bytes)), bytes: bytes.len() as u64 })
    }

    /// Moves the export into place.
    pub fn publish(self) -> Result<()> {
        self.draft.publish()
    }
}

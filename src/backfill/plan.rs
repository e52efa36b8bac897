//! The plan: all that a job is asked for, written down once so that no two tasks can differ.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::keys::RECORD_BITS;
use super::part::engine_with;
use super::work::{DECISION, PLAN, Step, Work, read_json, write_json};
use crate::engine::Config;
use crate::error::{Error, IoContext, Result};
use crate::evals::Pack;
use crate::export::ExportOptions;
use crate::files::sha256_of;
use crate::gate::Caller;
use crate::input::{Input, InputOptions, Inputs};
use crate::policy::{Policy, Sketcher};
use crate::record::RecordOptions;
use crate::snapshot::{FreezeOptions, Manifest};
use crate::store::SnapshotState;

/// Bytes of input files for each part, unless the number of parts is given.
const PART_BYTES: u64 = 256 << 20;

/// What `run` would be given.
pub struct Order {
    pub name: String,
    pub inputs: Inputs,
    pub files: InputOptions,
    pub records: RecordOptions,
    pub rejects: Option<PathBuf>,
    pub pack: Option<PathBuf>,
    /// Only its split, groups, cutoffs and limits count.
    pub freezing: FreezeOptions,
    pub export: ExportOptions,
    pub parts: Option<u32>,
}

/// What a scheduler needs to know.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    pub work: PathBuf,
    pub readers: u32,
    pub parts: u32,
    /// A record's number, shifted right by this, is its reader.
    pub record_bits: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub job: Job,
    /// That of no documents, with the job's name, sets and limits.
    pub manifest: Manifest,
    pub out: PathBuf,
    pub rejects: Option<PathBuf>,
    pub skipped_files: u64,
}

/// All that the tasks' results depend on.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    /// The version of dedupd, and digests of how it normalises and sketches.
    pub build: String,
    pub policy: Policy,
    /// Its path and SHA-256.
    pack: Option<(PathBuf, String)>,
    /// Each reader's files, with the times of their last changes.
    pub readers: Vec<Vec<(Input, SystemTime)>>,
    pub parts: u32,
    pub files: InputOptions,
    pub records: RecordOptions,
    pub freezing: FreezeOptions,
    /// Without a folder.
    pub export: ExportOptions,
}

pub fn build_of(policy: &Policy) -> Result<String> {
    Ok(format!("{} {} {}", env!("CARGO_PKG_VERSION"), crate::text::digest(), Sketcher::new(policy)?.digest()))
}

impl Job {
    pub fn pack(&self) -> Result<Option<Pack>> {
        let read = |(path, sha256): &(PathBuf, String)| {
            let pack = Pack::read(path)?;
            if sha256_of(path).at(path.display())? != *sha256 {
                return Err(changed(path.display()));
            }
            Ok(pack)
        };
        self.pack.as_ref().map(read).transpose()
    }
}

pub fn changed(what: impl std::fmt::Display) -> Error {
    Error::Conflict(format!("{what} has changed since the job was planned; run the job in a new work folder"))
}

impl Work {
    /// Begins a job in `folder`, or takes up the same job there, which may have other limits and another output.
    /// `scratch` is an empty folder.
    pub fn plan(folder: &Path, order: Order, scratch: &Path, config: &Config) -> Result<Layout> {
        let absolute = |path: &Path| std::path::absolute(path).at(path.display());
        let (folder, out) = (absolute(folder)?, absolute(&order.export.out)?);
        order.export.check_vacant()?;
        if out.starts_with(&folder) || folder.starts_with(&out) {
            return Err(Error::Invalid("the work folder and --out overlap; give each a folder of its own".into()));
        }
        if order.rejects.as_deref().is_some_and(|path| order.inputs.include(path)) {
            return Err(Error::Invalid("--rejects names one of the inputs; write to another file".into()));
        }
        if order.freezing.group_by.len() > 64 {
            return Err(Error::Invalid("--group-by has more fields than the limit of 64; name fewer".into()));
        }
        let piped = || Error::Invalid("a backfill cannot read a pipe; write it to a file first".into());
        let size = order.inputs.size().ok_or_else(piped)?;
        let parts = order.parts.unwrap_or(size.div_ceil(PART_BYTES) as u32).max(1);
        let policy = config.policy.clone().unwrap_or_default();
        let FreezeOptions { split, group_by, cutoffs, limits, .. } = order.freezing;
        let stamp = |path: PathBuf| Ok::<_, Error>((absolute(&path)?, sha256_of(&path).at(path.display())?));
        let job = Job {
            build: build_of(&policy)?,
            policy,
            pack: order.pack.map(stamp).transpose()?,
            readers: share_out(order.inputs.files, size.div_ceil(parts.into()))?,
            parts,
            files: order.files,
            records: order.records,
            freezing: FreezeOptions { split, group_by, cutoffs, ..Default::default() },
            export: ExportOptions { out: PathBuf::new(), ..order.export },
        };

        // A freeze of nothing finds what would stop every part, such as a fence below the policy's.
        let (pack, options) = (job.pack()?, FreezeOptions { limits, ..job.freezing.clone() });
        let claim = pack.as_ref().filter(|pack| pack.omitted > 0).map(Pack::claim);
        let engine = engine_with(&job.policy, pack, scratch, config)?;
        let mut manifest = engine.freeze(&Caller::owner(), &order.name, &options)?;
        if manifest.state != SnapshotState::Ready {
            return Err(Error::Conflict(manifest.reasons.join(" ")));
        }
        manifest.notes.extend(claim);
        (manifest.candidates_digest, manifest.members_digest) = (None, None);

        let layout =
            Layout { work: folder.clone(), readers: job.readers.len() as u32, parts, record_bits: RECORD_BITS };
        let rejects = order.rejects.as_deref().map(absolute).transpose()?;
        lay_out(&folder, &Plan { job, manifest, out, rejects, skipped_files: order.inputs.skipped }).map(|()| layout)
    }
}

/// Runs of files with about `bytes` in each. They stay in order, so record numbers do too.
fn share_out(files: Vec<Input>, bytes: u64) -> Result<Vec<Vec<(Input, SystemTime)>>> {
    let (mut readers, mut room) = (Vec::<Vec<_>>::new(), 0);
    for file in files {
        let (size, file) = (file.size.unwrap_or(0), file.pinned()?);
        let modified = file.modified()?;
        match readers.last_mut().filter(|_| size / 2 <= room) {
            Some(reader) => reader.push((file, modified)),
            None => (readers.push(vec![(file, modified)]), room = bytes).1,
        }
        room = room.saturating_sub(size);
    }
    Ok(readers)
}

fn lay_out(folder: &Path, plan: &Plan) -> Result<()> {
    let job = serde_json::to_value(&plan.job).map_err(|error| Error::Invalid(format!("{error}; rename that file")))?;
    let is_ours = match read_json::<serde_json::Value>(&folder.join(PLAN)) {
        Ok(Some(earlier)) => earlier["job"] == job,
        _ => fs::read_dir(folder).map_or(true, |mut entries| entries.next().is_none()),
    };
    if !is_ours {
        let advice = "remove it, or name another work folder";
        return Err(Error::Conflict(format!("{} holds other files, or another job; {advice}", folder.display())));
    }
    fs::create_dir_all(folder).at(folder.display())?;
    // Other limits may decide otherwise.
    if folder.join(DECISION).exists() {
        fs::remove_file(folder.join(DECISION)).at(folder.display())?;
    }
    write_json(&folder.join(PLAN), plan)?;
    Step::ALL.iter().try_for_each(|step| fs::create_dir_all(folder.join(step.name())).at(folder.display()))
}

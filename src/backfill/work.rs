//! The work folder. Each attempt at a task builds in a folder of its own, and the first to rename that into place wins.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::plan::{Plan, build_of};
use crate::error::{Error, IoContext, Result};
use crate::files::{self, sync_folder};

pub const PLAN: &str = "plan.json";
pub const DECISION: &str = "decision.json";
const RECEIPT: &str = "receipt.json";

/// A job that has been planned.
pub struct Work {
    pub(super) folder: PathBuf,
    pub(super) plan: Plan,
}

/// The steps that have many tasks.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Keys,
    Part,
    Write,
}

impl Step {
    pub const ALL: [Self; 3] = [Self::Keys, Self::Part, Self::Write];

    /// Of its command, and of its folder.
    pub fn name(self) -> &'static str {
        match self {
            Self::Keys => "keys",
            Self::Part => "part",
            Self::Write => "write",
        }
    }
}

impl Work {
    pub fn open(folder: &Path) -> Result<Self> {
        let advice = "run `dedupd backfill plan`, in a folder that every machine has at the same path";
        let absent = || Error::Invalid(format!("{} holds no plan; {advice}", folder.display()));
        let plan: Plan = read_json(&folder.join(PLAN))?.ok_or_else(absent)?;
        if plan.job.build != build_of(&plan.job.policy)? {
            return Err(Error::Conflict("another dedupd planned this job; install one version on all machines".into()));
        }
        Ok(Self { folder: std::path::absolute(folder).at(folder.display())?, plan })
    }

    fn tasks(&self, step: Step) -> u32 {
        if step == Step::Keys { self.plan.job.readers.len() as u32 } else { self.plan.job.parts }
    }

    /// Where a finished task's files are.
    pub(super) fn result(&self, step: Step, task: u32) -> PathBuf {
        self.folder.join(step.name()).join(task.to_string())
    }

    /// Has `work` fill a folder, unless the task is done already. A failure is written down, for the manifest.
    pub(super) fn attempt<R: Serialize>(
        &self,
        step: Step,
        task: u32,
        work: impl FnOnce(&Path) -> Result<R>,
    ) -> Result<()> {
        let (result, last) = (self.result(step, task), self.tasks(step) - 1);
        if task > last {
            return Err(Error::Invalid(format!("the job has no such task; give a number from 0 to {last}")));
        }
        let is_done = || result.join(RECEIPT).exists();
        let build = || {
            let (parent, mut builder) = (self.folder.join(step.name()), tempfile::Builder::new());
            builder.prefix(".attempt-").permissions(fs::Permissions::from_mode(0o777));
            let mut draft = builder.tempdir_in(&parent).at(parent.display())?;
            write_json(&draft.path().join(RECEIPT), &work(draft.path())?)?;
            fs::rename(draft.path(), &result).at(result.display())?;
            draft.disable_cleanup(true);
            sync_folder(&parent)
        };
        match if is_done() { Ok(()) } else { build() } {
            Err(error) if !is_done() => {
                let _ = fs::write(result.with_extension("failed"), error.to_string());
                Err(error)
            }
            _ => Ok(()),
        }
    }

    /// Every task's receipt, or else the reasons for a `BLOCKED` manifest.
    pub(super) fn receipts<R: DeserializeOwned>(&self, step: Step) -> Result<Result<Vec<R>, Vec<String>>> {
        const CAUSES_SHOWN: usize = 10;
        let (mut receipts, mut missing) = (Vec::new(), Vec::new());
        for task in 0..self.tasks(step) {
            match read_json(&self.result(step, task).join(RECEIPT))? {
                Some(receipt) => receipts.push(receipt),
                None => missing.push(task),
            }
        }
        let (Some(first), name) = (missing.first(), step.name()) else { return Ok(Ok(receipts)) };
        let summary = format!(
            "{} of {} `{name}` tasks did not finish, such as task {first}. Remove the cause, and run the job again.",
            missing.len(),
            self.tasks(step)
        );
        let causes = missing.iter().filter_map(|&task| {
            let cause = fs::read_to_string(self.result(step, task).with_extension("failed")).ok()?;
            Some(format!("`{name}` task {task} failed: {cause}."))
        });
        Ok(Err([summary].into_iter().chain(causes.take(CAUSES_SHOWN)).collect()))
    }
}

/// Nothing if there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let damaged = |error| format!("{} is damaged ({error}); run the job in a new work folder", path.display());
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => serde_json::from_slice(&read.at(path.display())?).map_err(|error| Error::Invalid(damaged(error))),
    }
}

/// Executors may be another user than the driver, so the file is not private.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    files::replace(path, &serde_json::to_vec(value).map_err(io::Error::from).at(path.display())?)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o644)).at(path.display())
}

pub fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value).map_err(io::Error::from).and_then(|()| out.write_all(b"\n"))
}

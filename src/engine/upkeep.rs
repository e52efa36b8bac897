//! Checkpoints for backups, the doctor, and repair.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::upgrade::scan_all_again;
use super::{Config, Core, Engine};
use crate::doctor::{self, Diagnosis};
use crate::error::{Error, IoContext, Result};
use crate::evals;
use crate::gate::{self, Caller};
use crate::ids::{Commit, DocId, Fence};
use crate::store::{Access, DirectoryLock, DocumentRow, Store, StoredFile, UpgradeStep, View, tables};

/// What a store held at one commit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holdings {
    /// The same for a store and all that is restored from it.
    pub origin: String,
    pub commit: Commit,
    pub documents: u32,
    pub fence: Fence,
    /// The active evaluation sets, as `NAME@VERSION`.
    pub evals: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Restored {
    #[serde(flatten)]
    pub holdings: Holdings,
    /// What was damaged already when the backup was made. An earlier release did not check.
    pub damage: Option<String>,
}

/// The store's files at one commit. They stay readable until this is dropped.
pub struct Checkpoint {
    pub holdings: Holdings,
    pub files: Vec<StoredFile>,
    folder: TempDir,
}

fn holdings(view: &View) -> Result<Holdings> {
    let head = view.head.clone();
    let (documents, evals) =
        (head.documents - head.deleted, evals::active_sets(view)?.values().map(|set| set.label()).collect());
    Ok(Holdings { origin: head.origin, commit: head.commit, documents, fence: head.fence, evals })
}

impl Engine {
    /// Fails if any checksum does, so that a damaged store never takes the place of a good backup.
    pub(crate) fn checkpoint(&self) -> Result<Checkpoint> {
        let core = self.crew.core.clone();
        let folder = tempfile::tempdir_in(core.store.scratch()).at(core.store.scratch().display())?;
        let checkpoint = self.crew.writer.change(move |view| {
            Ok(Checkpoint { holdings: holdings(&core.store.view()?)?, files: view.checkpoint(folder.path())?, folder })
        })?;
        let lock = DirectoryLock::try_acquire(checkpoint.folder.path(), Access::Read)?.ok_or(Error::Crashed)?;
        match Store::open(lock, self.memory() / 8)?.first_damage()? {
            Some(cause) => {
                Err(Error::Corrupt(format!("{cause}, so no backup was made, and an earlier one stays as it is")))
            }
            None => Ok(checkpoint),
        }
    }

    /// Makes the files of a checkpoint, copied to `directory`, a store of their own with nothing granted.
    pub(crate) fn adopt(directory: &Path, config: &Config) -> Result<Restored> {
        let engine = Self::try_open(directory, Access::Write, config)?.ok_or(Error::Crashed)?;
        engine.decide(&Caller::owner(), "restore", "", |view, _| gate::void_grants(view))?;
        Ok(Restored { holdings: holdings(&engine.view()?)?, damage: engine.crew.core.store.first_damage()? })
    }

    /// Checks every checksum, and that the tables agree with the records and with each other.
    pub(crate) fn doctor(&self) -> Result<Diagnosis> {
        let core = &self.crew.core;
        let (_turn, mut view) = (core.turn.lock(), self.view()?);
        doctor::examine(&core.store, &mut view, &|view| core.require_running().and_then(|()| core.sketcher(view)))
    }

    /// Builds the derived tables again from the records, and then examines the store. Returns nothing while
    /// another process holds it.
    pub(crate) fn try_repair(directory: &Path, config: &Config) -> Result<Option<Diagnosis>> {
        let Some(lock) = DirectoryLock::try_acquire(directory, Access::Write)? else { return Ok(None) };
        // A commit that is lost may have revoked a token or added a set.
        let store = Store::open_for_repair(lock, config.memory, gate::void_grants)?;
        let engine = Self::start(Core::new(store, directory, config)?, config)?;
        engine.each_document(|view, doc, row| {
            view.keyed(&row.document.key).map(|known| view.enter_key(&row.document.key, &known, doc))
        })?;
        engine.each_document(|view, doc, row| match row.document.claims_provenance() {
            true => evals::settle(view, doc, &row.document),
            false => Ok(()),
        })?;
        engine.crew.catch_up(None)?;
        engine.decide(&Caller::owner(), "doctor repair", "", |view, _| {
            view.head.is_under_repair = false;
            // The index that an unfinished upgrade was to build is there now.
            view.head.upgrade = view.head.upgrade.and(Some(UpgradeStep::Index));
            scan_all_again(view)
        })?;
        engine.finish_upgrade(config.report_upgrade)?;
        engine.wait_for_scan(Duration::MAX)?;
        engine.doctor().map(Some)
    }

    /// Commits what `change` does for each document, a few thousand at a time.
    pub(super) fn each_document(&self, change: fn(&mut View, DocId, &DocumentRow) -> Result<()>) -> Result<()> {
        const BATCH: usize = 16_384;
        (0..self.view()?.head.documents).step_by(BATCH).try_for_each(|first| {
            self.crew.writer.change(move |view| {
                let rows =
                    view.scan_from::<tables::Documents>(&DocId(first)).take(BATCH).collect::<Result<Vec<_>>>()?;
                rows.iter().try_for_each(|(doc, row)| change(view, *doc, row))
            })
        })
    }
}

//! `delete`, `backup`, `restore` and `doctor`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::connect::StoreOptions;
use super::output::{Output, facts};
use super::{Exit, progress};
use crate::backup::{Backup, try_restore};
use crate::doctor::Diagnosis;
use crate::engine::{Deletion, DeletionRequest, Engine, Holdings, Restored};
use crate::http::Request;
use crate::report::words::{all_or_none, bytes, count};
use crate::store::Access;

#[derive(clap::Subcommand)]
pub enum Upkeep {
    /// Remove documents' records from the disk, and list the snapshots and models that held them
    #[command(after_help = "Example: dedupd delete --source withdrawn-site")]
    Delete(DeletionRequest),
    /// Copy the store to a folder while it runs; a second time copies only what is new
    #[command(after_help = "Example: dedupd backup /mnt/backup/dedupd")]
    Backup {
        /// A new or empty folder, or this store's earlier backup
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Make a store from a backup, with no token, permit or active snapshot
    #[command(after_help = "Example: dedupd --data new-store restore /mnt/backup/dedupd")]
    Restore {
        /// The backup
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Check every checksum, and that the index agrees with the records; exits 1 on a fault
    #[command(after_help = "Example: dedupd doctor")]
    Doctor {
        /// First rebuild the index from the records; the daemon must be stopped
        #[arg(long)]
        repair: bool,
    },
}

impl Upkeep {
    pub fn execute(self, store: &StoreOptions, output: Output) -> Result<Exit> {
        match self {
            Self::Delete(request) => {
                let client = store.connect(Access::Write)?;
                let deletion =
                    progress::spin("Deleting", || client.call(Request::post(&["deletions"]).json(&request)))?;
                output.show(&deletion, describe_deletion)
            }
            Self::Backup { folder } => backup(store, output, &folder),
            Self::Restore { folder } => {
                let restored = progress::spin("Restoring", || {
                    store.alone(|directory, config| try_restore(&folder, directory, config))
                })?;
                output.show(&restored, describe_restored)?;
                Ok(Exit::yes_if(restored.damage.is_none()))
            }
            Self::Doctor { repair } => {
                let diagnosis: Diagnosis = match repair {
                    true => progress::spin("Repairing", || store.alone(Engine::try_repair))?,
                    false => progress::spin("Examining", || examine(store))?,
                };
                output.show(&diagnosis, describe_diagnosis).map(|_| Exit::yes_if(diagnosis.ok))
            }
        }
    }
}

/// A store that is too damaged to open is a finding too.
fn examine(store: &StoreOptions) -> Result<Diagnosis> {
    match store.connect(Access::Read).map_err(anyhow::Error::downcast) {
        Ok(client) => Ok(client.call(Request::post(&["doctor"]))?),
        Err(Ok(crate::Error::Corrupt(cause))) => Ok(Diagnosis::of_unopened(cause)),
        Err(Ok(error)) => Err(error.into()),
        Err(Err(error)) => Err(error),
    }
}

fn backup(store: &StoreOptions, output: Output, folder: &Path) -> Result<Exit> {
    let (client, backup, bar) =
        (store.connect(Access::Write)?, Backup::open(folder)?, progress::bytes("Backing up", Some(0)));
    let reply = client.open(Request::post(&["backup"]).json(&backup.request()))?;
    let summary =
        backup.receive(reply, |copied, total| bar.update(|state| (state.set_len(total), state.set_pos(copied)).1))?;
    drop(bar);
    output.show(&summary, |summary| {
        describe_holdings("Backed up", &summary.holdings)
            + &format!("\nCopied {} of {}.", bytes(summary.copied_bytes), bytes(summary.bytes))
    })
}

fn describe_restored(Restored { holdings, damage }: &Restored) -> String {
    let mut text = describe_holdings("Restored", holdings)
        + "\nTokens and permits are void, and no snapshot is active. Before you activate one, add again any set that \
           was registered after the backup, and repeat any later delete.";
    if let Some(damage) = damage {
        text += &format!(
            "\nThe store was damaged when this backup was made: {damage}. `dedupd doctor` says what can be done."
        );
    }
    text
}

fn describe_holdings(done: &str, Holdings { documents, commit, fence, evals, .. }: &Holdings) -> String {
    facts([
        (done, format!("{} documents, at commit {commit}", count(*documents))),
        ("Fence", fence.to_string()),
        ("Evaluation sets", all_or_none(evals)),
    ])
}

fn describe_deletion(Deletion { deleted, freed_bytes, snapshots, models }: &Deletion) -> String {
    let snapshots: Vec<_> =
        snapshots.iter().map(|snapshot| format!("{} (kept {})", snapshot.name, count(snapshot.documents))).collect();
    let warning =
        if snapshots.is_empty() { "" } else { "\nExports and backups that were made before now still hold them." };
    facts([
        ("Deleted", format!("{} documents, which freed {}", count(*deleted), bytes(*freed_bytes))),
        ("Snapshots", all_or_none(&snapshots)),
        ("Models", all_or_none(models)),
    ]) + warning
}

fn describe_diagnosis(Diagnosis { documents, faults, advice, .. }: &Diagnosis) -> String {
    match advice {
        None => format!("The store is sound. It holds {} documents.", count(*documents)),
        Some(advice) => format!("The store is damaged:\n- {}\n\n{advice}", faults.join("\n- ")),
    }
}

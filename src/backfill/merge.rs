//! `merge`: one export from the parts' files, or none at all.

use std::fs::File;
use std::io;
use std::path::Path;

use super::decide::Conclusion;
use super::keys::REJECTS;
use super::work::{DECISION, Step, Work, read_json, write_json};
use super::write::WriteReceipt;
use crate::error::{IoContext, Result};
use crate::export::{Export, ExportOptions};
use crate::snapshot::{Column, ExportedFile, position};
use crate::store::{SnapshotState, Split};

impl Work {
    /// The output folder appears only if the manifest is `READY`. The work folder gets the manifest either way.
    pub fn merge(&self, scratch: &Path, memory: usize) -> Result<Conclusion> {
        let mut whole = read_json(&self.folder.join(DECISION))?.map_or_else(|| self.decide(scratch, memory), Ok)?;
        if let Some(path) = &self.plan.rejects {
            self.gather_rejects(path).at(path.display())?;
        }
        if whole.manifest.state != SnapshotState::Blocked {
            whole = match self.receipts(Step::Write)? {
                Ok(parts) => self.export(whole, &parts)?,
                Err(reasons) => whole.blocked(reasons),
            };
        }
        write_json(&self.folder.join("manifest.json"), &whole.manifest).map(|()| whole)
    }

    pub fn out(&self) -> &Path {
        &self.plan.out
    }

    fn gather_rejects(&self, path: &Path) -> io::Result<()> {
        let mut all = File::create(path)?;
        let files = (0..self.plan.job.readers.len() as u32).map(|reader| self.result(Step::Keys, reader).join(REJECTS));
        files.filter(|file| file.exists()).try_for_each(|file| io::copy(&mut File::open(file)?, &mut all).map(drop))
    }

    fn export(&self, mut whole: Conclusion, parts: &[WriteReceipt]) -> Result<Conclusion> {
        let place = |part: u32, file: &ExportedFile| self.result(Step::Write, part).join(&file.path);
        for (part, receipt) in (0..).zip(parts) {
            for file in receipt.shards.iter().flatten().chain([&receipt.members]) {
                if !place(part, file).metadata().is_ok_and(|found| found.len() == file.bytes) {
                    let (file, folder) = (place(part, file), self.result(Step::Write, part));
                    let advice = format!("Remove {}, and run the job again.", folder.display());
                    return Ok(whole.blocked([format!("{} is missing or cut short. {advice}", file.display())]));
                }
            }
        }
        let options = ExportOptions { out: self.plan.out.clone(), ..self.plan.job.export.clone() };
        let mut export = Export::begin(&options, Column::Struct(whole.columns.clone()))?;
        for split in Split::ALL {
            for (part, receipt) in (0..).zip(parts) {
                receipt.shards[position(split)]
                    .iter()
                    .try_for_each(|file| export.adopt_shard(&place(part, file), file))?;
            }
            export.end_split(split)?;
        }
        for (part, WriteReceipt { members, .. }) in (0..).zip(parts) {
            let name = format!("members/{part:05}-of-{:05}.jsonl.zst", parts.len());
            export.adopt(&place(part, members), members, name)?;
        }
        whole.manifest.state = SnapshotState::Ready;
        export.describe(&mut whole.manifest)?;
        export.publish().map(|()| whole)
    }
}

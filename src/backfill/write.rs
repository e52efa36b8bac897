//! `write`: a part's shards and members, now that the whole job's splits and columns are known.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::decide::{Conclusion, split_of};
use super::part::{MEMBERS, RECORDS};
use super::spool;
use super::work::{DECISION, Step, Work, read_json, write_line};
use crate::error::{Error, IoContext, Result};
use crate::export::{Export, ExportOptions};
use crate::files::Hashed;
use crate::ids::DocId;
use crate::snapshot::{BySplit, Column, ExportedFile, Member, position};
use crate::store::Split;

/// Paths are inside the task's folder.
#[derive(Serialize, Deserialize)]
pub struct WriteReceipt {
    /// In the order of [`Split::ALL`].
    pub shards: Vec<Vec<ExportedFile>>,
    pub members: ExportedFile,
}

impl Work {
    pub fn write(&self, part: u32) -> Result<()> {
        self.attempt(Step::Write, part, |draft| {
            let undecided = || Error::Conflict("the job has not passed `dedupd backfill decide`; run that".into());
            let Conclusion { columns, .. } = read_json(&self.folder.join(DECISION))?.ok_or_else(undecided)?;
            let (from, splits) = (self.result(Step::Part, part), self.splits(part)?);
            Ok(WriteReceipt {
                shards: self.write_shards(&from, &splits, &Column::Struct(columns), draft)?,
                members: write_members(&from, &splits, draft)?,
            })
        })
    }

    fn write_shards(
        &self,
        from: &Path,
        splits: &BySplit,
        columns: &Column,
        draft: &Path,
    ) -> Result<Vec<Vec<ExportedFile>>> {
        let begin = |split: Split| {
            let options = ExportOptions { out: draft.join(split.to_string()), ..self.plan.job.export.clone() };
            Export::begin(&options, columns.clone())
        };
        let mut exports = Split::ALL.into_iter().map(begin).collect::<Result<Vec<_>>>()?;
        let (mut records, mut line) = (spool::open(&from.join(RECORDS))?, Vec::new());
        while let Some((unit, record)) = records.frame()? {
            record.clone_into(&mut line);
            line.push(b'\n');
            exports[position(split_of(splits, DocId(unit as u32))?)].write(&line)?;
        }
        let finish = |(split, mut export): (Split, Export)| {
            export.end_split(split)?;
            let inside = |file: &ExportedFile| ExportedFile { path: format!("{split}/{}", file.path), ..file.clone() };
            let files = export.files().iter().map(inside).collect();
            export.publish().map(|()| files)
        };
        Split::ALL.into_iter().zip(exports).map(finish).collect()
    }
}

fn write_members(from: &Path, splits: &BySplit, draft: &Path) -> Result<ExportedFile> {
    let (mut members, path) = (spool::open(&from.join(MEMBERS))?, draft.join(MEMBERS));
    let encoder = File::create_new(&path).and_then(|file| zstd::Encoder::new(Hashed::new(file), 1));
    let mut out = BufWriter::new(encoder.at(path.display())?);
    while let Some((unit, json)) = members.frame()? {
        let mut member: Member = serde_json::from_slice(json).map_err(io::Error::from).at(from.display())?;
        member.split = member.split.map(|_| split_of(splits, DocId(unit as u32))).transpose()?;
        write_line(&mut out, &member).at(path.display())?;
    }
    let hashed = out.into_inner().map_err(io::Error::from).and_then(zstd::Encoder::finish).at(path.display())?;
    hashed.inner.sync_all().at(path.display())?;
    Ok(ExportedFile { path: MEMBERS.into(), bytes: hashed.bytes, sha256: hashed.sha256() })
}

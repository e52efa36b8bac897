//! Adds stored documents to an index that lacks them: a shadow, or the live one during a repair or an upgrade.

use std::sync::Arc;

use parking_lot::{MutexGuard, RwLockWriteGuard};

use super::Crew;
use super::pool::Promise;
use crate::error::{Error, Result};
use crate::ids::DocId;
use crate::index::{Fingerprint, Linker};
use crate::input::CHUNK_BYTES;
use crate::policy::Sketcher;
use crate::store::{DocumentRow, tables};

/// Commits between chances for a delete to come in.
const STRETCH_ROUNDS: usize = 32;
/// What a document weighs besides its text, so that a round of short ones is bounded too.
const OVERHEAD_BYTES: usize = 1024;

/// A shadow's name, or nothing for the live index.
type Target<'a> = Option<&'a str>;

type Round = Vec<Promise<Vec<(DocId, Fingerprint)>>>;

impl Crew {
    /// Indexes every document that is stored now. Returns how many that were.
    pub fn catch_up(&self, target: Target) -> Result<u32> {
        let head = self.core.view_of(target)?.head;
        loop {
            let reindexing = self.core.reindexing.lock();
            if self.core.view_of(target)?.head.index.documents >= head.documents {
                return Ok(head.documents - head.index.documents);
            }
            self.core.disk()?.require_room()?;
            self.index_stretch(target, head.documents)?;
            MutexGuard::unlock_fair(reindexing);
        }
    }

    /// Brings a shadow level with the live index, and keeps it so until the guard is dropped. Ingest
    /// waits only for the last pass, which begins when passes no longer halve what is left.
    pub fn draw_level(&self, shadow: &str) -> Result<RwLockWriteGuard<'_, ()>> {
        let mut gap = u32::MAX;
        while let Some(smaller) = Some(self.catch_up(Some(shadow))?).filter(|&next| next > 0 && next < gap / 2) {
            gap = smaller;
        }
        let paused = self.pause_ingest()?;
        self.catch_up(Some(shadow)).map(|_| paused)
    }

    fn index_stretch(&self, target: Target, end: u32) -> Result<()> {
        let view = self.core.view_of(target)?;
        let (sketcher, start) = (self.core.sketcher(&view)?, view.head.index.documents);
        let first = DocId(start);
        let mut rows = view.scan_from::<tables::Documents>(&first).take((end - start) as usize);
        let mut linker = Linker::new(sketcher.clone(), self.core.memory / 2);
        let mut round = self.start_round(target, &sketcher, &mut rows)?;
        if round.is_empty() {
            return Err(Error::Corrupt(format!("document number {start} is missing")));
        }
        for rounds_left in (0..STRETCH_ROUNDS).rev() {
            self.core.require_running()?;
            // The workers go on with the next round while the writer links this one.
            let next = if rounds_left > 0 { self.start_round(target, &sketcher, &mut rows)? } else { Round::new() };
            let prints =
                std::mem::replace(&mut round, next).into_iter().map(Promise::wait).collect::<Result<Vec<_>>>()?;
            fail::fail_point!("mid-reindex");
            let shadow = target.map(String::from);
            linker = self.writer.change(move |view| {
                shadow.iter().try_for_each(|name| view.swap_shadow(name))?;
                linker.trim();
                for (doc, print) in prints.iter().flatten() {
                    if doc.0 != view.head.index.documents {
                        return Err(Error::Corrupt(format!(
                            "document number {} is missing",
                            view.head.index.documents
                        )));
                    }
                    linker.link(view, *doc, print)?;
                }
                shadow.iter().try_for_each(|name| view.swap_shadow(name)).map(|()| linker)
            })?;
            if round.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Hands the workers one commit's worth of `rows`.
    fn start_round(
        &self,
        target: Target,
        sketcher: &Arc<Sketcher>,
        rows: &mut impl Iterator<Item = Result<(DocId, DocumentRow)>>,
    ) -> Result<Round> {
        let (mut round, mut room) = (Round::new(), self.core.memory / 128);
        while room > 0 {
            let (mut task, mut bytes) = (Vec::new(), 0);
            while bytes < CHUNK_BYTES
                && let Some((doc, row)) = rows.next().transpose()?
            {
                bytes += row.text_bytes as usize + OVERHEAD_BYTES;
                task.push((doc, row));
            }
            if task.is_empty() {
                break;
            }
            room = room.saturating_sub(bytes);
            let (core, sketcher, shadow) = (self.core.clone(), sketcher.clone(), target.map(String::from));
            round.push(self.pool.run(move || {
                let view = core.view_of(shadow.as_deref())?;
                let print =
                    |(doc, row): &(DocId, DocumentRow)| match Fingerprint::of_stored(&view, &sketcher, *doc, row) {
                        // Until the upgrade has finished, the record cannot be deleted.
                        Err(Error::Corrupt(_)) if view.head.upgrade.is_some() => {
                            Ok((*doc, Fingerprint::of_damaged(row)))
                        }
                        print => Ok((*doc, print?)),
                    };
                task.iter().map(print).collect()
            }));
        }
        Ok(round)
    }
}

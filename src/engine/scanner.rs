//! The background scan of stored documents against newly added sets.
//!
//! Its progress is committed with its findings, so a restart resumes it. A result that was computed
//! for another fence, policy or stretch of documents is refused.

use std::ops::Range;

use super::{Crew, Progress};
use crate::error::{Error, Result};
use crate::evals::{self, Scanned};
use crate::ids::{Commit, DocId, Fence};
use crate::index::Clusters;
use crate::store::{View, tables};

/// Documents in one worker's task, and tasks for each worker in one commit.
const TASK_DOCUMENTS: u32 = 256;
const TASKS_EACH: u32 = 8;

#[derive(Clone)]
pub struct ScanResult {
    pub fence: Fence,
    /// The birth of the live index, which stands for its policy.
    pub index: Commit,
    pub docs: Range<DocId>,
    /// The documents that match, or that name a parent which the new set may hold.
    pub found: Vec<(DocId, Scanned)>,
}

impl Crew {
    pub fn scan_all(&self) -> Result<()> {
        while self.core.store.view()?.head.scan.is_some() {
            self.core.require_running()?;
            let recorded = self.scan_next().and_then(|result| {
                fail::fail_point!("mid-scan", |_| Err(Error::Storage("injected fault".into())));
                self.writer.change(move |view| record(view, result))
            });
            match recorded {
                // The fence moved, or a document was deleted, under the scan. It goes on from what is there now.
                Ok(()) | Err(Error::Denied(_) | Error::Conflict(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn scan_next(&self) -> Result<ScanResult> {
        let view = self.core.store.view()?;
        let Range { start: DocId(start), end: DocId(last) } = view.head.scan.clone().unwrap_or_default();
        let most = TASK_DOCUMENTS * TASKS_EACH * self.pool.threads as u32;
        let (matcher, end) = (self.core.matcher(&view)?, last.min(start.saturating_add(most)));
        let task = |first: u32| {
            let (core, matcher, first) = (self.core.clone(), matcher.clone(), DocId(first));
            self.pool.run(move || {
                let (view, mut found) = (core.store.view()?, Vec::new());
                let mut rows = view.scan_from::<tables::Documents>(&first);
                for doc in (first.0..end).take(TASK_DOCUMENTS as usize).map(DocId) {
                    let row = rows.next().transpose()?.filter(|(stored, _)| *stored == doc);
                    let (_, row) = row.ok_or_else(|| Error::Corrupt(format!("document number {doc} is missing")))?;
                    let scanned = matcher.rescan(&view, doc, &row)?;
                    found.extend(
                        (!scanned.is_empty() || evals::names_a_member(&row.document)).then_some((doc, scanned)),
                    );
                }
                Ok(found)
            })
        };
        let tasks: Vec<_> = (start..end).step_by(TASK_DOCUMENTS as usize).map(task).collect();
        let found = tasks.into_iter().map(|task| task.wait()).collect::<Result<Vec<_>>>()?.concat();
        Ok(ScanResult { fence: matcher.fence, index: view.head.index.born, docs: DocId(start)..DocId(end), found })
    }
}

/// `failure` is why the scanner has stopped, if it has.
pub fn progress(view: &View, failure: Option<String>) -> Option<Progress> {
    view.head.scan.as_ref().map(|left| Progress { scanned: left.start.0, total: left.end.0, failure })
}

pub fn record(view: &mut View, result: ScanResult) -> Result<()> {
    let is_current = (result.fence, result.index) == (view.head.fence, view.head.index.born);
    let Some(left) = view.head.scan.as_mut().filter(|left| is_current && left.start == result.docs.start) else {
        return Err(Error::Denied(format!("a scan result for fence {} is out of date", result.fence)));
    };
    left.start = result.docs.end;
    view.head.note_if_scanned();
    let mut clusters = Clusters::default();
    for (doc, scanned) in result.found {
        let document = view.document(doc)?.document;
        evals::settle(view, doc, &document)?;
        evals::contaminate(view, &mut clusters, (doc, &document), scanned, Vec::new())?;
    }
    Ok(())
}

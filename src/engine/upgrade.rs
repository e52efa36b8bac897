//! Brings a store of an earlier format up to this one, when it is first opened.
//!
//! Every step commits its progress. After a kill or a full disk, the next opening goes on from there, and nothing
//! else is served until all is done.

use std::time::Duration;

use super::Engine;
use crate::error::{Error, Result};
use crate::evals::{self, Scanned};
use crate::ids::DocId;
use crate::index::Clusters;
use crate::store::{Store, UpgradeStep, View};

/// How far an upgrade of the store's format has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UpgradeProgress {
    /// What it is doing, for people. Nothing once it has finished.
    pub step: Option<&'static str>,
    /// The documents that this step has done.
    pub done: u32,
    /// All the store's documents.
    pub total: u32,
}

/// The steps that need no workers. They come first, since nothing else can read the old rows.
pub fn upgrade_records(store: &Store, report: fn(UpgradeProgress)) -> Result<()> {
    let total = store.view()?.head.documents;
    store.upgrade_records(&|done| report(UpgradeProgress { step: Some("reading records again"), done, total }))
}

impl Engine {
    /// Indexes the records under the present rules, and scans them as they are read now.
    pub(super) fn finish_upgrade(&self, report: fn(UpgradeProgress)) -> Result<()> {
        let head = self.view()?.head;
        let Some(step) = head.upgrade else { return Ok(()) };
        if step == UpgradeStep::EmptyIndexes {
            self.crew.writer.change(|view| {
                view.head.upgrade = Some(UpgradeStep::Index);
                view.empty_indexes()
            })?;
        }
        self.reporting(report, "indexing", |view| view.head.index.documents, || self.crew.catch_up(None))?;
        if head.has_lineage {
            // Format 3 missed a `derivedFrom` in some places.
            self.each_document(|view, doc, row| {
                if !row.document.claims_provenance() {
                    return Ok(());
                }
                evals::settle(view, doc, &row.document)?;
                let clusters = &mut Clusters::default();
                evals::contaminate(view, clusters, (doc, &row.document), Scanned::default(), Vec::new()).map(drop)
            })?;
        }
        self.crew.writer.change(|view| {
            view.head.upgrade = None;
            scan_all_again(view)
        })?;
        let scanned = |view: &View| view.head.scan.as_ref().map_or(view.head.documents, |left| left.start.0);
        self.reporting(report, "scanning for benchmarks", scanned, || self.wait_for_scan(Duration::MAX))?;
        report(UpgradeProgress { step: None, done: head.documents, total: head.documents });
        Ok(())
    }

    /// Does `work`, and meanwhile reports how many documents are `done`.
    fn reporting<T: Send>(
        &self,
        report: fn(UpgradeProgress),
        step: &'static str,
        done: fn(&View) -> u32,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        std::thread::scope(|scope| {
            let worker = scope.spawn(work);
            while !worker.is_finished() {
                let view = self.view()?;
                report(UpgradeProgress { step: Some(step), done: done(&view), total: view.head.documents });
                std::thread::sleep(Duration::from_millis(20));
            }
            worker.join().unwrap_or(Err(Error::Crashed))
        })
    }
}

/// Gives a rebuilt index its taints, and has every document scanned again.
pub fn scan_all_again(view: &mut View) -> Result<()> {
    if !evals::active_sets(view)?.is_empty() {
        view.head.scan = Some(DocId(0)..DocId(view.head.documents));
        view.head.note_if_scanned();
    }
    evals::taint_again(view)
}

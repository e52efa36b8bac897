//! The serial part of ingest and check: add one prepared record to a view, and judge it.

use super::documents::Job;
use super::prepare::{NewDocument, Prepared};
use super::verdict::{Contamination, Duplicate, Outcome, Reply, Verdict, matches};
use crate::error::{Error, Result};
use crate::evals::{self, Matcher};
use crate::ids::DocId;
use crate::index::{Clusters, Linker, Relation};

use crate::record::Document;
use crate::store::{DocumentRow, Keyed, Role, View, tables};

pub struct Admission<'a, 's> {
    pub view: &'a mut View<'s>,
    pub linker: &'a mut Linker,
    /// The matcher for the view's fence.
    pub matcher: &'a Matcher,
}

/// A document that is in the view.
struct Admitted {
    doc: DocId,
    document: Document,
    /// Nothing if it was stored before.
    relation: Option<Relation>,
    may_overlap: bool,
}

impl Admission<'_, '_> {
    pub fn admit(&mut self, prepared: Prepared, job: &Job, outcome: &mut Outcome) -> Result<()> {
        let stored = |view: &View, doc| {
            Ok::<_, Error>(Admitted { doc, document: view.document(doc)?.document, relation: None, may_overlap: true })
        };
        let admitted = match prepared {
            Prepared::Rejected(rejection) => {
                outcome.reject(rejection);
                return Ok(());
            }
            Prepared::Stored(doc) => stored(self.view, doc)?,
            Prepared::New(new) => match self.view.keyed(&new.document.key)? {
                Keyed { doc: Some(doc), .. } if !self.view.is_deleted(doc) => stored(self.view, doc)?,
                known => self.add(new, &known)?,
            },
        };
        let (duplicate, original, jaccard) = match admitted.relation {
            None => (Duplicate::Unchanged, None, None),
            Some(Relation::None) => (Duplicate::None, None, None),
            Some(Relation::Empty) => (Duplicate::Empty, None, None),
            Some(Relation::Exact(original)) => (Duplicate::Exact, Some(original), Some(1.0)),
            Some(Relation::Near(edge)) => (Duplicate::Near, Some(edge.to), Some(edge.jaccard)),
        };
        let Admitted { doc, document, may_overlap, .. } = admitted;
        let matches =
            if may_overlap { matches(self.view, self.matcher, doc, job.role == Role::Admin)? } else { Vec::new() };
        let unknown = || {
            unknown_because(
                self.view,
                self.matcher,
                &mut self.linker.clusters,
                doc,
                &document,
                duplicate == Duplicate::Unchanged,
            )
        };
        let (contamination, reason) = Contamination::judge(&matches, unknown)?;
        outcome.tally.count(Some(duplicate), contamination);
        if job.verdicts {
            let original = original.map(|original| self.view.document(original)).transpose()?.map(|row| row.document);
            outcome.replies.push(Reply::Verdict(Verdict {
                id: document.id,
                key: document.key.to_string(),
                duplicate: Some(duplicate),
                duplicate_of_key: original.as_ref().map(|original| original.key.to_string()),
                duplicate_of: original.map(|original| original.id),
                jaccard,
                contamination,
                reason,
                matches,
                fence: self.view.head.fence,
                policy: self.linker.sketcher.policy.policy.clone(),
            }));
        }
        Ok(())
    }

    fn add(&mut self, new: NewDocument, known: &Keyed) -> Result<Admitted> {
        let (doc, view) = (DocId(self.view.head.documents), &mut *self.view);
        let full = || Error::Conflict(format!("the store holds its limit of {} documents", u32::MAX - 1));
        view.head.documents = doc.0.checked_add(1).filter(|&count| count < u32::MAX).ok_or_else(full)?;
        let linked = self.linker.link(view, doc, &new.fingerprint)?;
        let is_shared = linked.holder != doc && (new.text.is_none() || view.holds_intact(linked.holder)?);
        let row = DocumentRow {
            document: new.document,
            holder: if is_shared { linked.holder } else { doc },
            text_bytes: new.text_bytes,
            text: new.text.filter(|_| !is_shared).map(|text| view.append(text)),
            envelope: Some(view.append(new.envelope)),
            tombstone: None,
        };
        view.put::<tables::Documents>(&doc, &row);
        view.enter_key(&row.document.key, known, doc);
        // A set that was added since it was prepared will scan only what was stored before it.
        let is_current = new.fence == view.head.fence;
        let scanned = if is_current { new.scanned } else { self.matcher.rescan(view, doc, &row)? };
        evals::settle(view, doc, &row.document)?;
        let may_overlap =
            evals::contaminate(view, &mut self.linker.clusters, (doc, &row.document), scanned, linked.exposures)?;
        Ok(Admitted { doc, document: row.document, relation: Some(linked.relation), may_overlap })
    }
}

/// Why a document without matches cannot be called clean, if it cannot.
pub fn unknown_because(
    view: &View,
    matcher: &Matcher,
    clusters: &mut Clusters,
    doc: DocId,
    document: &Document,
    was_stored: bool,
) -> Result<Option<String>> {
    if matcher.is_empty() {
        return Ok(Some("no evaluation set is registered".into()));
    }
    if let Some(scan) = &view.head.scan
        && (was_stored && scan.contains(&doc)
            || !document.derived_from.is_empty()
            || clusters.cluster(view, doc)?.size > 1)
    {
        return Ok(Some("the scan for a new evaluation set has yet to reach it or its relatives".into()));
    }
    evals::doubt(view, doc, document)
}

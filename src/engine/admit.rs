//! The serial part of ingest and check: add one prepared record to a view, and judge it.

use super::documents::{Job, Mode};
use super::prepare::{NewDocument, Prepared};
use super::resent;
use super::verdict::{Duplicate, Matches, Outcome, Rejection, Reply, Verdict};
use crate::error::{Error, Result};
use crate::evals::{self, Matcher};
use crate::ids::DocId;
use crate::index::{Clusters, Linker};
use crate::record::Document;
use crate::store::{DocumentRow, Keyed, Relation, Standing, View, tables};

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
    standing: Standing,
    is_new: bool,
    may_overlap: bool,
    /// The digest of the name of the one field in which it differs from a stored example.
    only_difference: Option<u32>,
}

impl Admission<'_, '_> {
    pub fn admit(&mut self, prepared: Prepared, job: &Job, outcome: &mut Outcome) -> Result<()> {
        let admitted = match prepared {
            Prepared::Rejected(rejection) => {
                outcome.reject(rejection);
                return Ok(());
            }
            Prepared::Stored(doc) => self.stored(doc)?,
            Prepared::New(new) => match self.view.keyed(&new.document.key)? {
                // It was stored while this copy was being prepared.
                Keyed { doc: Some(doc), .. } if job.mode == Mode::Ingest && !self.view.is_deleted(doc) => {
                    let stored = self.stored(doc)?;
                    let has_other_content = stored.document.selection != new.document.selection;
                    if let Some(reason) = resent::refusal(&stored.document, &new.document, has_other_content) {
                        outcome.reject(Rejection { input: new.input.to_string(), row: new.row, reason, record: None });
                        return Ok(());
                    }
                    stored
                }
                known => self.add(new, &known)?,
            },
        };
        let Admitted { doc, document, standing, is_new, may_overlap, only_difference } = admitted;
        let matches =
            if may_overlap { Matches::of(self.view, self.matcher, doc, job.role)? } else { Matches::default() };
        if let Some((hits, is_verbatim)) = job.hidden_hits.as_ref().zip(matches.hidden_is_verbatim) {
            hits.count(is_verbatim);
        }
        // Being a stored leak's duplicate would tell a right answer from a wrong one.
        let is_told = !matches.has_hidden();
        let standing = if is_told { standing } else { Standing::Alone };
        if let Some(field) = only_difference.filter(|_| is_told) {
            outcome.fields.note_only_difference(field);
        }
        let (own_verdict, original, relative, jaccard) = match standing {
            Standing::Alone => (Duplicate::None, None, None, None),
            Standing::Empty => (Duplicate::Empty, None, None, None),
            Standing::Exact(original) => (Duplicate::Exact, Some(original), None, Some(1.0)),
            Standing::Near(original, jaccard) => (Duplicate::Near, Some(original), None, Some(jaccard)),
            Standing::Related(edge) => (Duplicate::None, None, Some(edge), edge.jaccard),
        };
        let duplicate = is_told.then_some(if is_new { own_verdict } else { Duplicate::Unchanged });
        if let Some(edge) = relative.filter(|_| is_new) {
            outcome.tally.related += 1;
            outcome.tally.conflicting += u64::from(edge.relation == Relation::Conflict);
        }
        let unknown = || unknown_because(self.view, self.matcher, &mut self.linker.clusters, doc, &document, !is_new);
        let (contamination, reason) = matches.judge(unknown)?;
        outcome.tally.count(duplicate, contamination);
        if job.verdicts {
            let document_of =
                |doc: Option<DocId>| doc.map(|doc| self.view.document(doc).map(|row| row.document)).transpose();
            let original = document_of(original)?;
            let related = document_of(relative.map(|edge| edge.to))?;
            outcome.replies.push(Reply::Verdict(Verdict {
                id: document.id,
                key: document.key.to_string(),
                duplicate,
                duplicate_of_key: original.as_ref().map(|original| original.key.to_string()),
                duplicate_of: original.map(|original| original.id),
                was: (is_told && !is_new).then_some(own_verdict),
                related_to_key: related.as_ref().map(|related| related.key.to_string()),
                related_to: related.map(|related| related.id),
                relation: relative.map(|edge| edge.relation),
                jaccard,
                contamination,
                reason,
                matches: matches.shown,
                fence: self.view.head.fence,
                policy: self.linker.sketcher.policy.policy.clone(),
            }));
        }
        Ok(())
    }

    /// It stands as it did on arrival, unless the document that it named then has been deleted.
    fn stored(&self, doc: DocId) -> Result<Admitted> {
        let view = &*self.view;
        let placement = view.placement(doc)?;
        let standing = match placement.standing {
            Standing::Exact(original) if view.is_deleted(original) => {
                let living = view.group(placement.content.canonical)?.and_then(|group| group.living);
                living.filter(|&living| living != doc).map_or(Standing::Alone, Standing::Exact)
            }
            Standing::Near(original, _) if view.is_deleted(original) => Standing::Alone,
            Standing::Related(edge) if view.is_deleted(edge.to) => Standing::Alone,
            standing => standing,
        };
        Ok(Admitted {
            doc,
            document: view.document(doc)?.document,
            standing,
            is_new: false,
            may_overlap: true,
            only_difference: None,
        })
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
        view.declare_types(doc, new.schema.as_deref())?;
        view.enter_key(&row.document.key, known, doc);
        // A set that was added since it was prepared will scan only what was stored before it.
        let is_current = new.fence == view.head.fence;
        let scanned = if is_current { new.scanned } else { self.matcher.rescan(view, doc, &row)? };
        evals::settle(view, doc, &row.document)?;
        let may_overlap =
            evals::contaminate(view, &mut self.linker.clusters, (doc, &row.document), scanned, linked.exposures)?;
        Ok(Admitted {
            doc,
            document: row.document,
            standing: linked.standing,
            is_new: true,
            may_overlap,
            only_difference: linked.only_difference,
        })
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

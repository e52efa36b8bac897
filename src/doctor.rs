//! Checks a whole store: every checksum, and that each derived table says what the records do.

use std::sync::Arc;

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{Error, Result};
use crate::evals;
use crate::ids::DocId;
use crate::index::{BUCKET_CAP, Clusters, Subject};
use crate::policy::{Measure, Sketcher};
use crate::profile::Profile;
use crate::snapshot::{self, Faults, Membership};
use crate::store::{DocumentRow, SnapshotState, Store, View, tables};
use crate::text::Analysed;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Diagnosis {
    pub ok: bool,
    pub documents: u32,
    /// Each kind of fault, with how often it was found and one example.
    pub faults: Vec<String>,
    /// What to do about them.
    pub advice: Option<String>,
}

impl Diagnosis {
    /// That of a store which is too damaged to be opened.
    pub fn of_unopened(cause: String) -> Self {
        let advice = "Restore a backup. Without one, copy the directory and try `dedupd doctor --repair`, which rebuilds \
                      the index. It gives up the log from its first damaged commit on, and then voids all tokens and permits.";
        Self {
            ok: false,
            documents: 0,
            faults: vec![format!("it cannot be opened: {cause}")],
            advice: Some(advice.into()),
        }
    }
}

/// Faults in what was stored, and in what is derived from it.
#[derive(Default)]
struct Findings {
    stored: Faults,
    derived: Faults,
}

/// Gives the policy of a view's index. It is asked for each document, and may end the examination by failing.
type SketcherOf<'a> = &'a dyn Fn(&View) -> Result<Arc<Sketcher>>;

pub fn examine(store: &Store, view: &mut View, sketcher_of: SketcherOf) -> Result<Diagnosis> {
    let (mut findings, damaged) = (Findings::default(), store.damaged_tables());
    for (cause, is_derived) in &damaged {
        let faults = if *is_derived { &mut findings.derived } else { &mut findings.stored };
        faults.unless(false, "a table fails its checksums", cause);
    }
    // Tables that cannot be read cannot be compared.
    if damaged.is_empty() {
        let checked =
            check_records(view, sketcher_of, &mut findings).and_then(|()| check_catalog(view, &mut findings.stored));
        note_damage(checked, &mut findings.stored, "a table lacks a row")?;
    }
    let (stored, derived) = (findings.stored.described(), findings.derived.described());
    let advice = match (stored.is_empty(), derived.is_empty()) {
        (true, true) => None,
        (true, false) => {
            Some("Stop the daemon, and run `dedupd doctor --repair`, which rebuilds these tables from the records.")
        }
        (false, _) => Some(
            "A repair cannot bring this back. Restore a backup. If only a few records are damaged, \
             you can instead delete them by key and ingest them again.",
        ),
    };
    let (documents, faults) = (view.head.documents - view.head.deleted, [stored, derived].concat());
    Ok(Diagnosis { ok: faults.is_empty(), documents, faults, advice: advice.map(String::from) })
}

/// Damage is a finding. Any other error ends the examination.
fn note_damage<T>(result: Result<T>, faults: &mut Faults, fault: &'static str) -> Result<Option<T>> {
    match result {
        Err(Error::Corrupt(cause)) => {
            faults.unless(false, fault, cause);
            Ok(None)
        }
        other => other.map(Some),
    }
}

fn check_records(view: &mut View, sketcher_of: SketcherOf, Findings { stored, derived }: &mut Findings) -> Result<()> {
    const LACKS: &str = "the index lacks a row";
    let shadows: Vec<_> = view.head.shadows.keys().cloned().collect();
    derived.unless(
        view.head.index.documents == view.head.documents,
        "the index is not level with the records",
        view.head.index.documents,
    );
    for doc in (0..view.head.documents).map(DocId) {
        let row = view.document(doc)?;
        let (document, is_deleted) = (&row.document, row.tombstone.is_some());
        stored.unless(
            document.has_own_key() && is_deleted == view.is_deleted(doc),
            "a document's row contradicts itself",
            document.key,
        );
        let read = || {
            let text = view.envelope(doc, &row).and_then(|_| view.text(&row))?;
            Ok((view.example(doc, &row, &text)?, Analysed::of_text(&text), text))
        };
        let record = note_damage((!is_deleted).then(read).transpose(), stored, "a record is damaged")?.flatten();
        let subject = record.as_ref().map(|(example, analysed, text)| Subject {
            document,
            example: example.as_ref(),
            text,
            analysed,
        });

        let found = view.keyed(&document.key)?.doc;
        derived.unless(
            found.is_some_and(|found| found == doc || is_deleted),
            "a document is not found by its key",
            document.key,
        );
        for prefix in document.derived_from.iter().flat_map(|parent| View::prefixes_for(parent)) {
            let is_listed = view.get::<tables::Children>(&(prefix, doc))?.is_some();
            derived.unless(is_listed, "a document is not listed under its parent", document.key);
        }
        for shadow in shadows.iter().map(Some).chain([None]) {
            shadow.iter().try_for_each(|name| view.swap_shadow(name))?;
            if doc.0 < view.head.index.documents {
                let checked = check_placement(view, &*sketcher_of(view)?, (doc, &row), subject, derived);
                note_damage(checked, derived, LACKS)?;
            }
            shadow.iter().try_for_each(|name| view.swap_shadow(name))?;
        }
    }
    let keys = view.scan::<tables::Namesakes>(&()).try_fold(0, |count, row| row.map(|_| count + 1))?;
    derived.unless(keys <= view.head.documents, "a key has no document", format!("{keys} keys"));
    for shadow in &shadows {
        view.swap_shadow(shadow)?;
        note_damage(check_clusters(view, derived), derived, LACKS)?;
        view.swap_shadow(shadow)?;
    }
    note_damage(check_clusters(view, derived).and_then(|()| check_taints(view, derived)), derived, LACKS).map(drop)
}

fn check_placement(
    view: &View,
    sketcher: &Sketcher,
    (doc, row): (DocId, &DocumentRow),
    subject: Option<Subject>,
    faults: &mut Faults,
) -> Result<()> {
    let (placement, key, mut clusters) = (view.placement(doc)?, row.document.key, Clusters::default());
    let canonical = placement.content.canonical;
    faults.unless(
        subject.is_none_or(|subject| subject.content().canonical == canonical),
        "a text is indexed under another hash",
        key,
    );
    let Some(first) = placement.group else { return Ok(()) };
    let Some(group) = view.group(canonical)? else {
        faults.unless(false, "a text is not found by its hash", key);
        return Ok(());
    };
    let has_stand_in = group.living.map_or(row.tombstone.is_some(), |living| !view.is_deleted(living));
    faults.unless(group.first == first && has_stand_in, "an exact group is not that of its documents", key);
    for relative in placement.edges.iter().map(|edge| edge.to).chain([first]) {
        faults.unless(
            clusters.root(view, relative)? == clusters.root(view, doc)?,
            "duplicates are in different clusters",
            key,
        );
    }
    let filed = subject.filter(|_| group.living == Some(doc));
    if let Some((_, sketch)) =
        filed.and_then(|subject| subject.sketches(sketcher, |measure| measure == Measure::TEXT).pop())
    {
        // A document's entries are written together and checksummed, so two of them speak for the rest.
        let buckets =
            view.buckets(&[0, 1].map(|turn| sketch.bands[(2 * doc.0 as usize + turn) % sketch.bands.len()]))?;
        let is_filed = buckets.iter().all(|bucket| bucket.contains(&doc) || bucket.len() >= BUCKET_CAP);
        faults.unless(is_filed, "a document is missing from its buckets", key);
        let outline = view.get::<tables::Outlines>(&(view.index(), doc, Profile::Text as u8))?;
        faults.unless(
            outline.is_none_or(|outline| outline == sketch.outline),
            "an outline is not that of its text",
            key,
        );
    }
    Ok(())
}

fn check_clusters(view: &View, faults: &mut Faults) -> Result<()> {
    let (mut roots, mut clusters, mut counted) = (RoaringBitmap::new(), Clusters::default(), 0);
    for row in view.scan::<tables::Placements>(&view.index()) {
        let ((_, doc), placement) = row?;
        clusters.trim(20_000);
        let root = clusters.cluster(view, doc)?;
        if placement.group.is_some() && roots.insert(root.parent.0) {
            let ring = clusters.members(view, root.parent, root.size as usize + 1)?;
            let living = ring.iter().filter(|&&member| !view.is_deleted(member)).count();
            let is_whole = (ring.len(), living) == (root.size as usize, root.living as usize);
            faults.unless(is_whole, "a cluster's size is not that of its members", root.id);
            counted += u64::from(living > 0);
        }
    }
    faults.unless(counted == view.head.index.clusters, "the count of clusters is wrong", format!("{counted} counted"));
    Ok(())
}

fn check_taints(view: &View, faults: &mut Faults) -> Result<()> {
    for row in view.scan::<tables::Overlaps>(&()) {
        let ((doc, set), overlap) = row?;
        let (cluster, mut clusters) = (Clusters::default().cluster(view, doc)?, Clusters::default());
        let taint = cluster.taints.iter().find(|taint| taint.set == set);
        faults.unless(!overlap.whole || taint.is_some(), "a member's cluster is not tainted", cluster.id);
        // A match that was ruled false is not passed on.
        let mut exposed = if evals::is_dismissed(view, doc, set)? { Vec::new() } else { evals::children(view, doc)? };
        exposed.extend(if taint.is_some_and(|taint| taint.via == doc) {
            clusters.members(view, doc, cluster.size as usize)?
        } else {
            Vec::new()
        });
        for other in exposed {
            let is_marked = view.get::<tables::Overlaps>(&(other, set))?.is_some();
            faults.unless(is_marked, "contamination has not reached a relative", view.document(other)?.document.key);
        }
    }
    Ok(())
}

fn check_catalog(view: &View, faults: &mut Faults) -> Result<()> {
    for (id, set) in view.all::<tables::Sets>()? {
        let members = view.scan::<tables::Fingerprints>(&id).try_fold(0, |count, row| row.map(|_| count + 1))?;
        faults.unless(members == set.members, "an evaluation set has lost members", set.label());
    }
    for (name, row) in view.all::<tables::Snapshots>()?.into_iter().filter(|(_, row)| row.state == SnapshotState::Ready)
    {
        let (counts, membership) = (snapshot::manifest(view, &row)?.counts, Membership::load(view, row.id)?);
        let agrees = (membership.candidates().len(), membership.kept().len()) == (counts.candidates, counts.kept);
        faults.unless(agrees, "a snapshot's members are not those of its manifest", name);
    }
    let trained = view.all::<tables::Models>()?.into_iter().flat_map(|(_, model)| model.snapshots);
    for name in trained.chain(view.head.activations.clone()) {
        faults.unless(view.get::<tables::Snapshots>(&name)?.is_some(), "a snapshot that is in use is gone", name);
    }
    Ok(())
}

//! Checks a snapshot against the stored records, trusting neither the index nor the manifest.
//!
//! The documents that it pinned are indexed and scanned afresh in a scratch store, and the choice
//! of keepers is made again there.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::build::cross_split_clusters;
use super::census::rank;
use super::forest::Forest;
use super::leaks::{self, FreshLeaks};
use super::members::relative;
use super::membership::Membership;
use super::select::{Remembered, Selection};
use super::sorter::Sorter;
use super::tally::Tally;
use super::{Context, Faults, Manifest, catalog};
use crate::error::{Error, IoContext, Result, unless_damaged};
use crate::evals::{self, Matcher, Scannable};
use crate::ids::{DocId, DocKey, SnapshotId};
use crate::index::{Clusters, Fingerprint, Linker, Subject};
use crate::record::Document;
use crate::store::{Access, DirectoryLock, DocumentRow, Packed, Part, SnapshotRow, Store, View, Withholding, tables};
use crate::text::Analysed;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Verification {
    pub ok: bool,
    /// Each kind of fault, with how often it was found and one example.
    pub faults: Vec<String>,
    /// Candidates whose clusters have lost a text to a delete. The choice among them could not be made again.
    pub unverifiable: u64,
    /// What could not be done again, and why. The members were checked against their digests all the same.
    pub not_redone: Option<String>,
}

struct Verifier<'a> {
    context: Context<'a>,
    row: SnapshotRow,
    manifest: Manifest,
    membership: Membership,
    faults: Faults,
    unverifiable: u64,
}

/// `export` is the SHA-256 of an export's `manifest.json`, which the store must have recorded.
pub fn verify(context: Context, matcher: &Matcher, name: &str, export: Option<[u8; 32]>) -> Result<Verification> {
    let view = context.view;
    let row = catalog::find(view, name)?;
    let (manifest, membership) = (catalog::manifest(view, &row)?, Membership::load(view, row.id)?);
    let mut faults = Faults::default();
    if let Some(export) = export {
        let known = view.get::<tables::Exports>(&(row.id, export))?.is_some();
        faults.unless(
            known,
            "the export's manifest.json is not one that this snapshot was exported with",
            hex::encode(export),
        );
    }
    leaks::check_recorded(view, &row, &membership, &mut faults)?;
    let identity = view.require::<tables::FrozenUnder>(&row.id)?;
    let is_its_own = manifest.policy_digest == identity.policy.digest();
    faults.unless(is_its_own, "the policy is not the one that it was frozen under", &manifest.policy_digest);
    let sketcher = match identity.require_current("", "") {
        Err(Error::NormaliserChanged { .. }) => {
            return Verifier { context, row, manifest, membership, faults, unverifiable: 0 }.check_digests_alone();
        }
        sketcher => Arc::new(sketcher?),
    };
    let context = Context { sketcher: &sketcher, remembered: &Remembered::default(), ..context };

    let folder = tempfile::tempdir_in(context.scratch).at(context.scratch.display())?;
    let store = Store::temporary(
        DirectoryLock::try_acquire(folder.path(), Access::Create)?.ok_or(Error::Crashed)?,
        context.memory / 4,
    )?;
    let mut verifier = Verifier { context, row, manifest, membership, faults, unverifiable: 0 };
    let leaks = verifier.index_again(&store, Linker::new(sketcher.clone(), context.memory), matcher)?;
    let fresh = store.view()?;
    leaks.check(view, &fresh, &verifier.membership, &mut verifier.faults)?;
    verifier.decide_again(Context { view: &fresh, ..context })?;

    let faults = verifier.faults.described();
    Ok(Verification { ok: faults.is_empty(), faults, unverifiable: verifier.unverifiable, not_redone: None })
}

impl Verifier<'_> {
    /// For a snapshot that an earlier release froze, by rules that this one does not have.
    fn check_digests_alone(mut self) -> Result<Verification> {
        const NOT_REDONE: &str = "An earlier release froze it under other rules, so its clusters, its choice of keepers, \
            its count of tokens and its scan could not be made again.";
        let view = self.context.view;
        let mut by_key = Sorter::new(self.context);
        for doc in (0..self.row.documents).map(DocId) {
            let row = view.document(doc)?;
            let is_intact = row.document.has_own_key()
                && (row.tombstone.is_some()
                    || unless_damaged(view.envelope(doc, &row).and_then(|_| view.text(&row)))?.is_some());
            self.faults.unless(is_intact, "a stored record is damaged", row.document.key);
            if let Some(part) = self.membership.part(doc) {
                by_key.push(fate(view, self.row.id, doc, row.document.key, part, 0)?)?;
            }
        }
        // The digests do not cover tokens.
        self.manifest.counts.tokens = 0;
        for split in self.manifest.counts.splits.values_mut() {
            split.tokens = 0;
        }
        self.check_digests(by_key)?;
        let faults = self.faults.described();
        Ok(Verification { ok: faults.is_empty(), faults, unverifiable: 0, not_redone: Some(NOT_REDONE.into()) })
    }

    fn index_again(&mut self, store: &Store, mut linker: Linker, matcher: &Matcher) -> Result<FreshLeaks> {
        const BATCH_BYTES: usize = 16 << 20;
        let mut leaks = FreshLeaks::default();
        let Context { view, sketcher, .. } = self.context;
        let (mut fresh, mut bytes) = (store.view()?.for_commit(), 0);
        for doc in (0..self.row.documents).map(DocId) {
            let row = view.document(doc)?;
            // A deleted document stands there as an empty one, so that the numbers stay the same.
            let (text, strings) = match row.tombstone {
                Some(_) => Default::default(),
                None => {
                    let text = view.text(&row)?;
                    (view.envelope(doc, &row)?.strings(&text).map(|strings| (text, strings))).map_err(Error::Corrupt)?
                }
            };
            let (document, analysed) = (&row.document, Analysed::new(&text, &strings));
            let example = if row.tombstone.is_some() { None } else { view.example(doc, &row, &text)? };
            let blank = Document { title: None, ..document.clone() };
            let indexed = if row.tombstone.is_some() { &blank } else { document };
            let subject = Subject { document: indexed, example: example.as_ref(), text: &text, analysed: &analysed };
            let fingerprint = Fingerprint::new(&fresh, sketcher, subject)?;
            let intact = document.has_own_key()
                && (row.tombstone.is_some() || fingerprint.content.canonical == view.placement(doc)?.content.canonical);
            self.faults.unless(intact, "a stored record is not the one that was indexed", document.key);
            let profile = document.treatment.profile;
            let scannable = Scannable { text: &text, other_strings: &strings, analysed: &analysed, profile };
            leaks.note(view, matcher, doc, &row, matcher.scan(view, &scannable)?)?;
            fresh.head.documents += 1;
            let holder = linker.link(&mut fresh, doc, &fingerprint)?.holder;
            let place = (holder == doc).then(|| fresh.append(Packed::text(&text, fresh.should_compress())));
            fresh.put::<tables::Documents>(&doc, &DocumentRow { holder, text: place, envelope: None, ..row });
            bytes += text.len() + 1024;
            if bytes > BATCH_BYTES {
                store.commit(fresh)?;
                if store.spill_buckets_if_full()? {
                    store.merge_runs(u64::MAX, &|| Ok(()))?;
                }
                linker.forget_changes();
                (fresh, bytes) = (store.view()?.for_commit(), 0);
            }
        }
        store.commit(fresh).map(|()| leaks)
    }

    fn decide_again(&mut self, fresh: Context) -> Result<()> {
        let Self { context: Context { view, sketcher, .. }, row, manifest, membership, faults, unverifiable } = self;
        let bereft =
            view.deleted.range(..row.documents).map(|doc| view.get::<tables::Relatives>(&(row.id, DocId(doc))));
        let bereft: BTreeSet<_> =
            bereft.filter_map(|row| Some(row.transpose()?.map(|row| row.cluster))).collect::<Result<_>>()?;
        let (mut clusters, mut by_key, mut by_rank) =
            (Forest::of_clusters(fresh)?, Sorter::new(fresh), Sorter::new(fresh));
        for doc in (0..row.documents).map(DocId) {
            let (DocumentRow { document, tombstone, .. }, placement) =
                (view.document(doc)?, fresh.view.placement(doc)?);
            let content = tombstone.map_or(placement.content, |tombstone| tombstone.content);
            let was_there = tombstone.is_none_or(|tombstone| tombstone.commit > row.commit);
            let (key, part) = (document.key, membership.part(doc));
            faults.unless(
                part.is_some() == (was_there && manifest.plan.takes(&document.source)),
                "the candidates are not the complete set",
                key,
            );
            let Some(part) = part else { continue };
            let (relative, cluster) = (relative(view, row.id, doc)?, Clusters::default().cluster(fresh.view, doc)?);
            let is_bereft = tombstone.is_some() || bereft.contains(&relative.cluster);
            *unverifiable += u64::from(is_bereft);
            faults.unless(
                is_bereft || (relative.cluster, relative.cluster_size) == (cluster.id, cluster.size),
                "a cluster is not the one that the records give",
                key,
            );
            let keeper_is_kept = relative.duplicate_of.is_some_and(|keeper| membership.keeps(keeper));
            faults.unless(keeper_is_kept == (part == Part::Duplicate), "a duplicateOf is not kept", key);
            let has_cause = match part {
                // What only a shadow's clusters tie to a leak is not written down.
                Part::Quarantined if manifest.shadow && (cluster.size > 1 || document.claims_provenance()) => true,
                Part::Quarantined => !evals::overlaps(view, doc)?.is_empty(),
                Part::Withheld(Withholding::Empty) => content.is_empty,
                Part::Withheld(Withholding::UnknownProvenance) => document.claims_provenance(),
                Part::Withheld(Withholding::NoTime) => {
                    document.timestamp.is_none() && manifest.plan.splitting.cutoffs.is_some()
                }
                Part::Withheld(Withholding::OtherWindow) => manifest.plan.splitting.cutoffs.is_some(),
                Part::Withheld(Withholding::SplitConflict) => !manifest.split_conflicts.is_empty(),
                Part::Withheld(Withholding::SampledDown) => !manifest.plan.targets.is_empty(),
                Part::Kept(split) => {
                    manifest.plan.splitting.window(document.timestamp).is_none_or(|window| window == split)
                }
                Part::Duplicate => true,
            };
            faults.unless(has_cause, "a document's fate has no cause in its record", key);

            by_key.push(fate(view, row.id, doc, key, part, content.tokens)?)?;
            if let (Part::Kept(_) | Part::Duplicate | Part::Withheld(Withholding::SampledDown), Some(group)) =
                (part, placement.group.filter(|_| !is_bereft))
            {
                by_rank.push((
                    cluster.parent,
                    rank(&sketcher.policy.ranking, &document, content.tokens),
                    key,
                    doc,
                    group,
                    part,
                    relative.duplicate_of,
                ))?;
            }
        }

        let mut selection = Selection::new(fresh);
        for entry in by_rank.sorted()? {
            let (cluster, _, key, doc, group, part, recorded) = entry?;
            let keeper = selection.duplicate_of(cluster, group, (doc, key))?.map(|keeper| keeper.0);
            let is_the_same = keeper == recorded || matches!(part, Part::Withheld(_));
            // The pages that showed a header to be one may have been deleted.
            let is_excused = !is_the_same && selection.has_asked_other_clusters() && !view.deleted.is_empty();
            *unverifiable += u64::from(is_excused);
            faults.unless(is_the_same || is_excused, "the policy would keep another document", key);
        }
        let crossing = cross_split_clusters(&mut clusters, membership);
        faults.unless(crossing == 0, "clusters cross splits", format!("{crossing} of them"));
        self.check_digests(by_key)
    }

    fn check_digests(&mut self, mut by_key: Sorter<Fate>) -> Result<()> {
        let Self { manifest, membership, faults, .. } = self;
        let listed: u64 = Part::ALL.iter().map(|&part| membership.of(part).len()).sum();
        let mut tally = Tally::default();
        for entry in by_key.sorted()? {
            let (key, part, keeper, repeats, tokens) = entry?;
            tally.add(key, part, keeper, repeats, tokens);
        }
        let (counts, candidates, members) = tally.finish();
        faults.unless(
            counts.candidates == listed,
            "a document has two fates, or came after the freeze",
            format!("{listed} listed"),
        );
        faults.unless(counts == manifest.counts, "the manifest's counts are not the membership's", "counts");
        faults.unless(
            candidates == manifest.candidates_digest,
            "the candidates do not match their digest",
            "candidatesDigest",
        );
        faults.unless(members == manifest.members_digest, "the membership does not match its digest", "membersDigest");
        Ok(())
    }
}

/// A candidate's key, its part, its keeper's key, its repeats and its tokens.
type Fate = (DocKey, Part, Option<DocKey>, u32, u32);

fn fate(view: &View, snapshot: SnapshotId, doc: DocId, key: DocKey, part: Part, tokens: u32) -> Result<Fate> {
    let relative = relative(view, snapshot, doc)?;
    let keeper = relative.duplicate_of.map(|keeper| view.document(keeper)).transpose()?;
    Ok((key, part, keeper.map(|row| row.document.key), relative.repeats, tokens))
}

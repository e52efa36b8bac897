//! A freeze from start to end: the census, the assignment, and a last pass that samples and writes down.

use roaring::RoaringBitmap;

use super::Context;
use super::assign::{Decided, Fate, assign};
use super::census::{Census, quarantine};
use super::forest::Forest;
use super::manifest::{BenchmarkOverlap, Manifest, Metrics, share};
use super::membership::{BySplit, Membership};
use super::sorter::Sorter;
use super::stratify::Sampler;
use super::tally::Tally;
use crate::error::Result;
use crate::evals;
use crate::ids::DocId;
use crate::store::{MatchKind, Part, Relative, Split, View, Withholding, tables};

/// Rows of relatives in one commit.
const BATCH: usize = 1 << 15;

/// What a freeze leaves to be published, besides its manifest.
pub struct Built {
    pub membership: Membership,
    pub(super) ledger: BySplit,
}

/// Fills in `manifest`. `save` commits rows of relatives, which mean nothing until the snapshot is published.
pub fn build(
    context: Context,
    manifest: &mut Manifest,
    mut save: impl FnMut(Vec<(DocId, Relative)>) -> Result<()>,
) -> Result<Built> {
    let (view, plan) = (context.view, manifest.plan.clone());
    let mut ledger = BySplit::ledger(view, &plan.series)?;
    let mut census = Census::take(context, &plan, &ledger)?;
    let mut assignment = assign(context, &plan, &ledger, &mut census)?;
    census.candidates = Sorter::new(context);
    fail::fail_point!("mid-freeze");

    let split_of = |decided: &Decided| {
        assignment.units.splits(decided.unit).next().expect("a unit that keeps a document has a split")
    };
    let (mut sampler, mut sampled_down) = (Sampler::new(&plan, census.strata), RoaringBitmap::new());
    let mut repeated = hashbrown::HashMap::new();
    if plan.splitting.stratify.is_some() {
        let is_kept = |decided: &Result<Decided>| decided.as_ref().map_or(true, |decided| decided.fate == Fate::Kept);
        for decided in assignment.decided.sorted()?.filter(is_kept) {
            let decided = decided?;
            sampler.count(decided.facts.stratum, split_of(&decided));
        }
        sampler.plan_rows();
        for decided in assignment.decided.sorted()?.filter(is_kept) {
            let decided = decided?;
            match sampler.repeats(decided.facts.stratum, split_of(&decided)) {
                0 => drop(sampled_down.insert(decided.facts.doc.0)),
                1 => {}
                repeats => drop(repeated.entry(repeats).or_insert_with(RoaringBitmap::new).insert(decided.facts.doc.0)),
            }
        }
    }

    let (mut membership, mut tally, mut relatives) = (Membership::default(), Tally::default(), Sorter::new(context));
    for decided in assignment.decided.sorted()? {
        let decided @ Decided { facts, cluster, fate, .. } = decided?;
        let (part, keeper) = match fate {
            Fate::Kept if !sampled_down.contains(facts.doc.0) => (Part::Kept(split_of(&decided)), None),
            Fate::Duplicate(keeper) if !sampled_down.contains(keeper.0.0) => (Part::Duplicate, Some(keeper)),
            Fate::Kept | Fate::Duplicate(_) => (Part::Withheld(Withholding::SampledDown), None),
            Fate::Excluded(part) => (part, None),
        };
        let repeats = repeated.iter().find(|(_, docs)| docs.contains(facts.doc.0)).map_or(1, |(&repeats, _)| repeats);
        if matches!(part, Part::Kept(_) | Part::Duplicate) {
            ledger.insert(split_of(&decided), facts.doc);
        }
        if facts.has_relatives || repeats > 1 {
            relatives.push((cluster, facts.doc, keeper.map(|keeper| keeper.0), repeats))?;
        }
        membership.insert(facts.doc, part);
        tally.add(facts.key, part, keeper.map(|keeper| keeper.1), repeats, facts.tokens);
        census.languages.count(facts, matches!(part, Part::Kept(_)));
    }

    // A deleted document may be all that holds its cluster together, which `verify` must know.
    for doc in view.deleted.iter().map(DocId) {
        if view.get::<tables::Parents>(&(view.index(), doc))?.is_some() {
            relatives.push((census.clusters.root(doc), doc, None, 0))?;
        }
    }
    let (mut batch, mut root) = (Vec::new(), None);
    for relative in relatives.sorted()? {
        let (cluster, doc, duplicate_of, repeats) = relative?;
        let node = match root.take().filter(|node: &crate::store::Node| node.parent == cluster) {
            Some(node) => node,
            None => crate::index::Clusters::default().cluster(view, cluster)?,
        };
        let relative = Relative { cluster: node.id, cluster_size: node.living, duplicate_of, repeats };
        batch.extend((node.living > 0).then_some((doc, relative)));
        root = Some(node);
        if batch.len() == BATCH {
            save(std::mem::take(&mut batch))?;
        }
    }
    save(batch)?;

    let quarantined_tokens = tally.quarantined_tokens;
    (manifest.counts, manifest.candidates_digest, manifest.members_digest) = tally.finish();
    manifest.metrics = Metrics {
        exact_duplicate_token_share: share(census.exact_duplicate_tokens, manifest.counts.tokens),
        near_edges: census.groups - census.distinct_clusters,
        clusters: census.distinct_clusters,
        cross_split_clusters: cross_split_clusters(&mut census.clusters, &membership),
        largest_unit: assignment.largest_unit,
        full_buckets: view.head.index.full_buckets,
        benchmark_overlap: benchmark_overlap(view, &membership)?,
        unknown_provenance_rate: share(census.unknown_provenance, manifest.counts.candidates),
        quarantined_token_share: share(quarantined_tokens, manifest.counts.tokens),
        retention_by_language: census.languages.retention(view)?,
        review_agreement_rate: None,
    };
    (manifest.stratification, manifest.split_conflicts) = (sampler.table(), assignment.conflicts);
    manifest.describe_registry(view, &membership)?;
    manifest.apply_limits();
    Ok(Built { membership, ledger })
}

/// Counted from the finished membership, not from the decisions that led to it.
pub fn cross_split_clusters(clusters: &mut Forest, membership: &Membership) -> u64 {
    let (mut roots, documents) = (BySplit::default(), clusters.documents());
    for split in Split::ALL {
        membership
            .of(Part::Kept(split))
            .range(..documents)
            .for_each(|doc| roots.insert(split, clusters.root(DocId(doc))));
    }
    roots.shared()
}

fn benchmark_overlap(view: &View, membership: &Membership) -> Result<BenchmarkOverlap> {
    let (active, mut exact, mut any) = (evals::active_sets(view)?, RoaringBitmap::new(), RoaringBitmap::new());
    for row in view.scan::<tables::Overlaps>(&()) {
        let ((doc, set), overlap) = row?;
        if active.contains_key(&set) && membership.part(doc).is_some() {
            any.insert(doc.0);
            exact.extend(overlap.findings.iter().any(|finding| finding.kind == MatchKind::Exact).then_some(doc.0));
        }
    }
    let near = any - &exact;
    let remaining = |docs: &RoaringBitmap| docs.iter().filter(|&doc| membership.keeps(DocId(doc))).count() as u64;
    Ok(BenchmarkOverlap {
        exact_found: exact.len(),
        near_found: near.len(),
        exact_remaining: remaining(&exact),
        near_remaining: remaining(&near),
        unapproved_remaining: remaining(&quarantine(view)?),
    })
}

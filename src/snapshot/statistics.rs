//! The figures of a report, worked out from a finished membership. None of them holds a document's text.

use std::collections::{BTreeMap, BinaryHeap};

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::assign::shuffled;
use super::membership::Membership;
use crate::error::Result;
use crate::evals;
use crate::ids::{DocId, SnapshotId};
use crate::index::{neighbours, similarity};
use crate::policy::{Measure, Sketcher};
use crate::profile::Profile;
use crate::store::{MatchKind, Part, View, tables};

/// The largest sources get a row each, out of so many that are told apart.
const SOURCES_SHOWN: usize = 30;
const SOURCES_COUNTED: usize = 100_000;
const OTHER_SOURCES: &str = "(other sources)";
const LENGTHS: [(u32, &str); 5] =
    [(50, "under 50"), (200, "50 to 199"), (1000, "200 to 999"), (5000, "1,000 to 4,999"), (u32::MAX, "5,000 or more")];
const SIZES: [(u32, &str); 7] = [
    (1, "1"),
    (2, "2"),
    (5, "3 to 5"),
    (10, "6 to 10"),
    (100, "11 to 100"),
    (1000, "101 to 1,000"),
    (u32::MAX, "over 1,000"),
];
/// Documents whose closest relative is looked up, and the bins from a similarity of one half up to 1.
const SIMILARITY_SAMPLE: usize = 1000;
const BINS: usize = 25;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Statistics {
    /// Each fate that occurs, such as `kept/train` or `duplicate`.
    pub fates: Vec<FateCount>,
    pub cluster_sizes: Vec<SizeClass>,
    /// One for each profile in the sample.
    pub similarity: Vec<Histogram>,
    #[serde(flatten)]
    pub retention: Breakdown,
    pub overlaps: Vec<SetOverlap>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FateCount {
    pub fate: String,
    pub documents: u64,
    pub tokens: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SizeClass {
    pub size: String,
    pub clusters: u64,
    pub documents: u64,
}

/// How alike sampled documents are to the closest document with another text.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Histogram {
    pub profile: Profile,
    /// Below this, pairs are found less than half the time.
    pub candidate_threshold: f64,
    pub decision_threshold: f64,
    pub sampled: u64,
    /// Equal steps from 0.5 to 1.
    pub bins: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Breakdown {
    pub by_source: Vec<Slice>,
    /// In tokens.
    pub by_length: Vec<Slice>,
    pub by_profile: Vec<Slice>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Slice {
    pub value: String,
    pub documents: u64,
    pub kept: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SetOverlap {
    /// `NAME@VERSION`.
    pub eval: String,
    /// Candidates by their strongest kind of match.
    pub documents: BTreeMap<MatchKind, u64>,
    /// Those that the snapshot keeps: approved, or found after the freeze.
    pub kept: u64,
}

/// `own` is the snapshot's policy, which measures, and `indexed` is that of the view's index, which finds the pairs.
pub fn statistics(
    view: &View,
    (own, indexed): (&Sketcher, &Sketcher),
    id: SnapshotId,
    membership: &Membership,
) -> Result<Statistics> {
    let (mut fates, mut sample) = (BTreeMap::<Part, (u64, u64)>::new(), BinaryHeap::new());
    let [retention] = breakdown(view, [membership], |doc, key, tokens| {
        let Some(part) = membership.part(doc) else { return };
        let (documents, all_tokens) = fates.entry(part).or_default();
        (*documents, *all_tokens) = (*documents + 1, *all_tokens + u64::from(tokens));
        sample.extend((!view.is_deleted(doc)).then(|| (shuffled(key, 1), doc)));
        if sample.len() > SIMILARITY_SAMPLE {
            sample.pop();
        }
    })?;
    let fate = |(part, (documents, tokens)): (Part, _)| FateCount { fate: part.to_string(), documents, tokens };
    Ok(Statistics {
        fates: fates.into_iter().map(fate).collect(),
        cluster_sizes: cluster_sizes(view, id, membership)?,
        similarity: histograms(view, (own, indexed), sample.into_iter().map(|(_, doc)| doc), membership)?,
        retention,
        overlaps: overlaps(view, membership)?,
    })
}

/// Retention under each membership, all of the same candidates. `each` sees every candidate's key and tokens.
pub(super) fn breakdown<const N: usize>(
    view: &View,
    memberships: [&Membership; N],
    mut each: impl FnMut(DocId, crate::ids::DocKey, u32),
) -> Result<[Breakdown; N]> {
    type Cell<const N: usize> = (u64, [u64; N]);
    let (candidates, kept, empty) = (memberships[0].candidates(), memberships.map(Membership::kept), (0, [0; N]));
    let mut sources = HashMap::<String, Cell<N>>::new();
    let (mut lengths, mut profiles) = ([empty; LENGTHS.len()], [empty; Profile::ALL.len()]);
    let add = |cell: &mut Cell<N>, more: Cell<N>| {
        *cell = (cell.0 + more.0, std::array::from_fn(|at| cell.1[at] + more.1[at]))
    };
    for placed in view.placed().take(candidates.max().map_or(0, |last| last as usize + 1)) {
        let (doc, row, placement) = placed?;
        if !candidates.contains(doc.0) {
            continue;
        }
        let (document, tokens) = (&row.document, placement.content.tokens);
        let one = (1, kept.each_ref().map(|kept| u64::from(kept.contains(doc.0))));
        let has_room = sources.len() < SOURCES_COUNTED || sources.contains_key(&document.source);
        add(sources.entry_ref(if has_room { document.source.as_str() } else { OTHER_SOURCES }).or_insert(empty), one);
        add(&mut lengths[LENGTHS.iter().filter(|(end, _)| *end <= tokens).count()], one);
        add(&mut profiles[document.treatment.profile as usize], one);
        each(doc, document.key, tokens);
    }
    let (mut others, mut sources) = (sources.remove(OTHER_SOURCES).unwrap_or(empty), Vec::from_iter(sources));
    sources.sort_by(|a, b| b.1.0.cmp(&a.1.0).then(a.0.cmp(&b.0)));
    sources.drain(SOURCES_SHOWN.min(sources.len())..).for_each(|(_, cell)| add(&mut others, cell));
    sources.push((OTHER_SOURCES.into(), others));
    let lengths = Vec::from_iter(LENGTHS.map(|(_, label)| label.to_owned()).into_iter().zip(lengths));
    let profiles = Vec::from_iter(Profile::ALL.map(|profile| profile.to_string()).into_iter().zip(profiles));
    Ok(std::array::from_fn(|at| {
        let [by_source, by_length, by_profile] = [&sources, &lengths, &profiles].map(|cells| {
            let slice = |(value, (documents, kept)): &(String, Cell<N>)| Slice {
                value: value.clone(),
                documents: *documents,
                kept: kept[at],
            };
            cells.iter().filter(|(_, cell)| cell.0 > 0).map(slice).collect()
        });
        Breakdown { by_source, by_length, by_profile }
    }))
}

fn cluster_sizes(view: &View, id: SnapshotId, membership: &Membership) -> Result<Vec<SizeClass>> {
    let (candidates, mut classes) = (membership.candidates(), [(0.0, 0); SIZES.len()]);
    for row in view.scan::<tables::Relatives>(&id) {
        let ((_, doc), relative) = row?;
        if candidates.contains(doc.0) && relative.cluster_size > 1 {
            let (clusters, documents) =
                &mut classes[SIZES.iter().filter(|(most, _)| *most < relative.cluster_size).count()];
            (*clusters, *documents) = (*clusters + 1.0 / f64::from(relative.cluster_size), *documents + 1);
        }
    }
    let alone = candidates.len() - classes.iter().map(|(_, documents)| documents).sum::<u64>();
    classes[0] = (alone as f64, alone);
    let class = |((_, size), (clusters, documents)): ((_, &str), (f64, _))| SizeClass {
        size: size.into(),
        clusters: clusters.round().max(1.0) as u64,
        documents,
    };
    Ok(SIZES.into_iter().zip(classes).filter(|(_, class)| class.1 > 0).map(class).collect())
}

fn histograms(
    view: &View,
    (own, indexed): (&Sketcher, &Sketcher),
    sample: impl Iterator<Item = DocId>,
    membership: &Membership,
) -> Result<Vec<Histogram>> {
    let mut histograms = BTreeMap::new();
    for doc in sample {
        let profile = view.document(doc)?.document.treatment.profile;
        let histogram = histograms.entry(profile).or_insert_with(|| Histogram {
            profile,
            candidate_threshold: own.candidate_threshold(profile),
            decision_threshold: own.threshold(Measure { profile, looser: None }),
            sampled: 0,
            bins: vec![0; BINS],
        });
        histogram.sampled += 1;
        let mut others = neighbours(view, indexed, doc)?;
        others.retain(|&other| membership.part(other).is_some());
        let closest = similarity(view, own, doc, &others)?.into_iter().fold(0.0, f64::max);
        if closest >= 0.5 {
            // The nudge keeps a pair exactly at a threshold in the bin that begins there.
            histogram.bins[(((closest - 0.5) * 2.0 * BINS as f64 + 1e-9) as usize).min(BINS - 1)] += 1;
        }
    }
    Ok(histograms.into_values().collect())
}

fn overlaps(view: &View, membership: &Membership) -> Result<Vec<SetOverlap>> {
    let empty = |(id, set): (_, crate::store::EvalSet)| {
        (id, SetOverlap { eval: set.label(), documents: BTreeMap::new(), kept: 0 })
    };
    let mut sets: BTreeMap<_, _> = evals::active_sets(view)?.into_iter().map(empty).collect();
    for row in view.scan::<tables::Overlaps>(&()) {
        let ((doc, set), overlap) = row?;
        let strongest = overlap.findings.iter().map(|finding| finding.kind).min();
        if let (Some(set), Some(kind), Some(_)) = (sets.get_mut(&set), strongest, membership.part(doc)) {
            *set.documents.entry(kind).or_default() += 1;
            set.kept += u64::from(membership.keeps(doc));
        }
    }
    Ok(sets.into_values().collect())
}

//! A site's furniture: the header and footer that a mirror puts around every page that it copies.
//!
//! By itself a header looks like a new body in an old template. It shows in other clusters, where a page has the same
//! text and its near duplicate lacks it. So when two pages are found near, a few shingles from each one's ends that the
//! other lacks become bucket keys. They lead from a page in doubt to the pages that may share its furniture.

use super::BUCKET_CAP;
use super::redundancy::{Judged, OwnText, Redundancy};
use crate::error::Result;
use crate::ids::DocId;
use crate::policy::Sketcher;
use crate::profile::Profile;
use crate::sketch::ShingleSet;
use crate::store::View;

/// Keys are the least few of so many shingles at each end, so that a page's title or date there hides no header.
const END_SHINGLES: usize = 16;
const KEYS_AN_END: usize = 4;
/// Text is furniture if two of so many pages in other clusters have it.
const WITNESSES: usize = 3;

/// The places of the shingles that stand for the start of a page, and for its end.
fn end_places(shingles: &[u64]) -> [Vec<usize>; 2] {
    let count = shingles.len().min(END_SHINGLES);
    [0..count, shingles.len() - count..shingles.len()].map(|end| {
        let mut places = Vec::from_iter(end);
        places.sort_unstable_by_key(|&place| shingles[place]);
        places.truncate(KEYS_AN_END);
        places
    })
}

/// The least shingles would otherwise crowd one end of the buckets' range.
fn bucket_key(shingle: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&shingle.to_le_bytes())
}

/// Every key that a page with these shingles can be filed under, or look for.
pub fn furniture_keys(shingles: &[u64]) -> impl Iterator<Item = u64> {
    end_places(shingles).concat().into_iter().map(|place| bucket_key(shingles[place]))
}

/// The keys of what either of two near pages has at its ends and the other lacks.
pub fn keys_of_pair(sketcher: &Sketcher, new: &[u64], stored: &ShingleSet) -> Vec<u64> {
    let keys_of = |shingles: &[u64], other: &ShingleSet| {
        let is_own = other.lacks_each(shingles);
        let mut places = end_places(shingles).concat();
        places.retain(|&place| is_own[place]);
        if places.is_empty() || OwnText::of(sketcher, Profile::Text, &is_own).tokens == 0 {
            return Vec::new();
        }
        places.into_iter().map(|place| bucket_key(shingles[place])).collect()
    };
    [keys_of(new, stored), keys_of(&stored.distinct(), &ShingleSet::new(new))].concat()
}

/// Files the later page of a pair for both, since a view passes over only those entries whose documents came after it.
pub fn file(view: &mut View, doc: DocId, mut keys: Vec<u64>) -> Result<()> {
    keys.sort_unstable();
    keys.dedup();
    let buckets = view.buckets(&keys)?;
    let with_room = keys.iter().zip(buckets).filter(|(_, bucket)| bucket.len() < BUCKET_CAP);
    view.file_in_buckets(doc, &with_room.map(|(&key, _)| key).collect::<Vec<_>>());
    Ok(())
}

/// Clears the flag of each of the page's shingles that is furniture.
pub fn set_aside(redundancy: &mut Redundancy, judged: Judged, is_own: &mut [bool]) -> Result<()> {
    for mut places in end_places(judged.shingles) {
        places.retain(|&place| is_own[place]);
        let shingles: Vec<_> = places.into_iter().map(|place| judged.shingles[place]).collect();
        let mut votes = vec![0; is_own.len()];
        for witness in witnesses(redundancy, judged.doc, &shingles)? {
            let set = redundancy.sets.of(redundancy.view, redundancy.sketcher, witness, Profile::Text)?;
            for place in (0..is_own.len()).filter(|&place| is_own[place] && set.has(judged.shingles[place])) {
                votes[place] += 1;
            }
        }
        for (is_own, votes) in is_own.iter_mut().zip(votes) {
            *is_own &= votes < 2;
        }
    }
    Ok(())
}

/// Pages of other clusters that have one of these shingles at an end, where a near duplicate of theirs lacks it.
fn witnesses(
    Redundancy { view, sketcher, sets, clusters }: &mut Redundancy,
    doc: DocId,
    shingles: &[u64],
) -> Result<Vec<DocId>> {
    let buckets = view.buckets(&Vec::from_iter(shingles.iter().copied().map(bucket_key)))?;
    let fullest = shingles.iter().zip(buckets).max_by_key(|(_, bucket)| bucket.len());
    let Some((&shingle, bucket)) = fullest else { return Ok(Vec::new()) };
    let own = clusters.cluster(view, doc)?;
    let mut others = Vec::new();
    for other in bucket.into_iter().filter(|&other| !view.is_deleted(other)) {
        let cluster = clusters.cluster(view, other)?.id;
        if cluster != own.id {
            others.push((cluster, other));
        }
    }
    others.sort_unstable();
    others.dedup_by_key(|(cluster, _)| *cluster);
    // Many bodies in a few templates look like a few pages on many mirrors. A mirror has more pages than a page has mirrors.
    if others.len() < own.living as usize {
        return Ok(Vec::new());
    }
    let mut witnesses = Vec::new();
    for (_, other) in others.into_iter().take(WITNESSES) {
        let near = view.placement(other)?.edges.into_iter().filter(|edge| edge.jaccard.is_some()).map(|edge| edge.to);
        for page in [other].into_iter().chain(near).filter(|&page| !view.is_deleted(page)) {
            if sets.of(view, sketcher, page, Profile::Text)?.has(shingle) {
                witnesses.push(page);
                break;
            }
        }
    }
    Ok(witnesses)
}

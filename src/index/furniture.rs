//! A site's furniture: the header and footer that a mirror puts around every page that it copies.
//!
//! By itself a header looks like a new body in an old template. It shows in other clusters, where a page has the same
//! text and its near duplicate lacks it. So when two pages are found near, a few shingles from each one's ends that the
//! other lacks become bucket keys. They lead from a page in doubt to the pages that may share its furniture.

use super::BUCKET_CAP;
use super::redundancy::{Judged, Redundancy};
use crate::error::Result;
use crate::ids::DocId;
use crate::profile::Profile;
use crate::sketch::ShingleSet;
use crate::store::View;

/// Keys are the least few of so many shingles at each end, so that a page's title or date there hides no header.
const END_SHINGLES: usize = 16;
const KEYS_AN_END: usize = 4;
/// Text is furniture if two of so many pages in other clusters have it.
const WITNESSES: usize = 3;

/// The shingles that stand for the start of a page, and for its end.
fn ends_of(shingles: &[u64]) -> [Vec<u64>; 2] {
    let count = shingles.len().min(END_SHINGLES);
    [&shingles[..count], &shingles[shingles.len() - count..]].map(|end| least(end.to_vec()))
}

fn least(mut shingles: Vec<u64>) -> Vec<u64> {
    shingles.sort_unstable();
    shingles.truncate(KEYS_AN_END);
    shingles
}

/// The least shingles would otherwise crowd one end of the buckets' range.
fn bucket_key(shingle: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&shingle.to_le_bytes())
}

/// Every key that a page with these shingles can be filed under, or look for.
pub fn furniture_keys(shingles: &[u64]) -> impl Iterator<Item = u64> {
    ends_of(shingles).concat().into_iter().map(bucket_key)
}

/// The keys of what either of two near pages has at its ends and the other lacks.
pub fn keys_of_pair(new: &[u64], stored: &ShingleSet) -> impl Iterator<Item = u64> {
    let only_new = ends_of(new).concat().into_iter().filter(|&shingle| !stored.has(shingle));
    let only_stored =
        stored.ends(END_SHINGLES).map(least).concat().into_iter().filter(|shingle| !new.contains(shingle));
    only_new.chain(only_stored).map(bucket_key)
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
pub fn set_aside(redundancy: &mut Redundancy, judged: Judged, keeper: DocId, is_own: &mut [bool]) -> Result<()> {
    for mut end in ends_of(judged.shingles) {
        let keepers = redundancy.sets.of(redundancy.view, redundancy.sketcher, keeper, Profile::Text)?;
        end.retain(|&shingle| !keepers.has(shingle));
        let mut votes = vec![0u8; is_own.len()];
        for witness in witnesses(redundancy, judged.doc, &end)? {
            let set = redundancy.witnesses.of(redundancy.view, redundancy.sketcher, witness, Profile::Text)?;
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
    Redundancy { view, sketcher, witnesses: sets, clusters, .. }: &mut Redundancy,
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

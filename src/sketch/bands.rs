//! Locality-sensitive hashing: how a signature is cut into bands, and the bands' bucket keys.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::minhash::MinHash;

/// How often a pair at the decision threshold, and one at the candidate threshold, must share a band.
const DECISION_RECALL: f64 = 0.995;
const CANDIDATE_RECALL: f64 = 0.5;

/// Every band costs a key for each document, so this many are preferred.
const USUAL_BANDS: usize = 20;
/// Bands of fewer rows fill with unrelated documents, which is worse than having more bands.
const SELECTIVE_ROWS: usize = 4;

#[derive(Clone, Debug)]
pub struct Banding {
    pub bands: usize,
    pub rows: usize,
    minhash: MinHash,
    seed: u64,
}

impl Banding {
    pub fn new(bands: usize, rows: usize, seed: u64) -> Self {
        Self { bands, rows, minhash: MinHash::new(bands * rows), seed }
    }

    /// The longest bands that keep both recall promises within `permutations`, if any do.
    ///
    /// Bandings with different seeds never share a bucket.
    pub fn choose(permutations: usize, candidate: f64, decision: f64, seed: u64) -> Option<Self> {
        (1..=permutations).rev().find_map(|rows| {
            let room = permutations / rows;
            let usual = room.min(USUAL_BANDS);
            let most = if rows <= SELECTIVE_ROWS { room } else { usual };
            let bands = (usual..=most).find(|&bands| {
                recall(decision, bands, rows) >= DECISION_RECALL && recall(candidate, bands, rows) >= CANDIDATE_RECALL
            })?;
            Some(Self::new(bands, rows, seed))
        })
    }

    pub fn keys(&self, shingles: &[u64]) -> Vec<u64> {
        let signature: Vec<_> = self.minhash.signature(shingles).into_iter().map(u32::to_le_bytes).collect();
        let bands = signature.chunks_exact(self.rows).take(self.bands).zip(self.seed << 16..);
        bands.map(|(band, seed)| xxh3_64_with_seed(band.as_flattened(), seed)).collect()
    }
}

/// The chance that a pair of this similarity shares a band.
fn recall(jaccard: f64, bands: usize, rows: usize) -> f64 {
    1.0 - (1.0 - jaccard.powi(rows as i32)).powi(bands as i32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_at_the_thresholds_are_proposed_as_often_as_promised() {
        let banding = Banding::choose(256, 0.7, 0.8, 0).unwrap();
        assert_eq!((banding.bands, banding.rows), (20, 6));
        let mut random = fastrand::Rng::with_seed(1);
        for (unshared, promised) in [(10, DECISION_RECALL), (15, CANDIDATE_RECALL)] {
            let proposed = (0..5000).filter(|_| {
                let all: Vec<u64> = (0..100).map(|_| random.u64(..)).collect();
                let (a, b) = (banding.keys(&all[unshared..]), banding.keys(&all[..100 - unshared]));
                a.iter().zip(&b).any(|(a, b)| a == b)
            });
            assert!(proposed.count() as f64 / 5000.0 >= promised);
        }
    }

    #[test]
    fn too_few_permutations_give_no_banding() {
        assert!(Banding::choose(4, 0.3, 0.4, 0).is_none());
    }
}

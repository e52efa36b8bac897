//! Pure functions from a document's shingles to its sketch, and from two documents to their similarity.
//!
//! A sketch only proposes pairs or rules them out. Exact Jaccard alone says that two are near.

mod bands;
mod minhash;
mod outline;
mod passages;
mod set;

pub use bands::Banding;
pub use outline::Outline;
pub use passages::{Passage, passages};
pub use set::{ShingleSet, distinct};

/// All that the index needs to link one document under one profile.
pub struct Sketch {
    /// The distinct shingles, in order.
    pub shingles: Vec<u64>,
    pub outline: Outline,
    /// One bucket key for each band.
    pub bands: Vec<u64>,
}

impl Sketch {
    /// Returns nothing for a text too short to have a shingle.
    pub fn new(shingles: &[u64], banding: &Banding) -> Option<Self> {
        let shingles = distinct(shingles);
        (!shingles.is_empty()).then(|| Self {
            outline: Outline::of(&shingles),
            bands: banding.keys(&shingles),
            shingles,
        })
    }
}

//! The shingles of stored documents. Those of full buckets come up again and again, so they are cached.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use crate::buffer::Buffer;
use crate::error::Result;
use crate::ids::DocId;
use crate::policy::Sketcher;
use crate::profile::Profile;
use crate::sketch::{ShingleSet, distinct};
use crate::store::View;

/// It is emptied when it is full, which costs nothing on a hit.
pub struct Cache<T> {
    entries: HashMap<(DocId, Profile), T>,
    bytes: usize,
    most_bytes: usize,
}

impl<T> Cache<T> {
    pub fn new(most_bytes: usize) -> Self {
        Self { entries: HashMap::new(), bytes: 0, most_bytes }
    }

    /// `load` gives the value and its size.
    pub fn get(&mut self, key: (DocId, Profile), load: impl FnOnce() -> Result<(T, usize)>) -> Result<&mut T> {
        if self.bytes > self.most_bytes {
            self.entries.clear();
            self.bytes = 0;
        }
        Ok(match self.entries.entry(key) {
            Entry::Occupied(cached) => cached.into_mut(),
            Entry::Vacant(slot) => {
                let (value, bytes) = load()?;
                self.bytes += bytes + 64;
                slot.insert(value)
            }
        })
    }
}

pub type Sets = Cache<ShingleSet>;

impl Sets {
    pub fn of(&mut self, view: &View, sketcher: &Sketcher, doc: DocId, profile: Profile) -> Result<&ShingleSet> {
        let set = self.get((doc, profile), || {
            let set = ShingleSet::new(&shingles_of(view, sketcher, doc, profile)?);
            let bytes = set.bytes();
            Ok((set, bytes))
        });
        set.map(|set| &*set)
    }
}

/// A stored document's shingles under a profile, in order.
pub fn shingles_of(view: &View, sketcher: &Sketcher, doc: DocId, profile: Profile) -> Result<Buffer<u64>> {
    let row = view.document(doc)?;
    Ok(sketcher.shingles_of(row.document.treatment.under(profile), &view.text(&row)?))
}

/// Each of the others' exact Jaccard similarity with `doc`, under its profile. A copy's is 1, however short.
pub fn similarity(view: &View, sketcher: &Sketcher, doc: DocId, others: &[DocId]) -> Result<Vec<f64>> {
    if others.is_empty() {
        return Ok(Vec::new());
    }
    let profile = view.document(doc)?.document.treatment.profile;
    let canonical = view.placement(doc)?.content.canonical;
    let own = distinct(&shingles_of(view, sketcher, doc, profile)?);
    let with = |&other: &DocId| match view.placement(other)?.content.canonical == canonical {
        true => Ok(1.0),
        false => Ok(ShingleSet::new(&shingles_of(view, sketcher, other, profile)?).jaccard(&own)),
    };
    others.iter().map(with).collect()
}

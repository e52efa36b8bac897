//! What the index needs to know about a text. Working it out changes nothing, so workers do it in parallel.

use xxhash_rust::xxh3::xxh3_128;

use crate::error::Result;
use crate::ids::DocId;
use crate::policy::Sketcher;
use crate::profile::{Profile, Treatment};
use crate::sketch::Sketch;
use crate::store::{Content, DocumentRow, Group, View};
use crate::text::{Analysed, main_script};

pub struct Fingerprint {
    pub content: Content,
    /// The document that is known to hold this very text.
    pub holder: Option<DocId>,
    /// Tells apart the texts of one exact group, so that each is stored once.
    pub(super) spelling: Option<[u8; 16]>,
    /// Its exact group, if that has this very text and all its sketches already, and so need not be read again.
    pub(super) unchanged_group: Option<Group>,
    pub(super) profile: Profile,
    /// Under its own profile first, and then under `text`.
    pub(super) sketches: Vec<(Profile, Sketch)>,
}

/// A document's own treatment, and then `text`. A backfill brings together what shares a band under any of them.
pub fn linked_under(own: Treatment) -> impl Iterator<Item = Treatment> {
    [own].into_iter().chain((own.profile != Profile::Text).then_some(Treatment::TEXT))
}

impl Fingerprint {
    /// Spares the `text` sketch of a copy that `view` has already, so a delete must not come before it is linked.
    pub fn new(
        view: &View,
        sketcher: &Sketcher,
        treatment: Treatment,
        text: &str,
        analysed: &Analysed,
    ) -> Result<Self> {
        let (canonical, spelling) = (analysed.canonical_hash(), xxh3_128(text.as_bytes()).to_le_bytes());
        let group = view.group(canonical)?.filter(|group| group.living.is_some());
        let is_needed = |treatment: &Treatment| group.is_none() || treatment.profile != Profile::Text;
        let sketch = |treatment: Treatment| {
            Some((
                treatment.profile,
                sketcher.sketch(treatment.profile, &sketcher.shingles(treatment, text, analysed))?,
            ))
        };
        let (is_empty, tokens) = (analysed.text().is_empty(), analysed.text_tokens() as u32);
        let mut spellings = group.iter().flat_map(|group| &group.spellings);
        let holder = spellings.find(|known| known.0 == spelling).map(|known| known.1);
        let sketches: Vec<_> = linked_under(treatment).filter(is_needed).filter_map(sketch).collect();
        Ok(Self {
            content: Content { canonical, is_empty, tokens, script: main_script(analysed.text()) },
            holder,
            spelling: Some(spelling),
            unchanged_group: group.filter(|_| holder.is_some() && sketches.is_empty()),
            profile: treatment.profile,
            sketches,
        })
    }

    /// That of a stored document. A deleted one can only have exact copies.
    pub fn of_stored(view: &View, sketcher: &Sketcher, row: &DocumentRow) -> Result<Self> {
        let (treatment, holder) = (row.document.treatment, Some(row.holder));
        let bare = |content| {
            Ok(Self {
                content,
                holder,
                spelling: None,
                unchanged_group: None,
                profile: treatment.profile,
                sketches: Vec::new(),
            })
        };
        if let Some(tombstone) = row.tombstone {
            return bare(tombstone.content);
        }
        // A copy of a text that is in the buckets already need not be read.
        if row.text.is_none() && treatment.profile == Profile::Text && row.holder.0 < view.head.index.documents {
            let content = view.placement(row.holder)?.content;
            if view.group(content.canonical)?.is_some_and(|group| group.living == holder) {
                return bare(content);
            }
        }
        let text = view.text(row)?;
        Ok(Self { holder, ..Self::new(view, sketcher, treatment, &text, &Analysed::of_text(&text))? })
    }
}

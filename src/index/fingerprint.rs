//! What the index needs to know about a document. Working it out changes nothing, so workers do it in parallel.

use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_128;

use super::keys::SharedKey;
use crate::error::Result;
use crate::ids::{CanonicalHash, DocId, ShortHash};
use crate::policy::{Measure, Sketcher};
use crate::profile::{Profile, Treatment};
use crate::record::{Document, Example, FieldDigests, PromptKey, Words};
use crate::sketch::Sketch;
use crate::store::{Content, DocumentRow, Group, View};
use crate::text::{Analysed, main_script, without_presentation};

/// A record that has been read and analysed.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub document: &'a Document,
    pub example: Option<&'a Example>,
    pub text: &'a str,
    pub analysed: &'a Analysed,
}

pub struct Fingerprint {
    pub content: Content,
    /// The document that is known to hold this very text.
    pub holder: Option<DocId>,
    /// Tells apart the texts of one exact group, so that each is stored once.
    pub(super) spelling: Option<[u8; 16]>,
    /// Its exact group, if that has this very text and all its sketches already, and so need not be read again.
    pub(super) unchanged_group: Option<Group>,
    pub(super) treatment: Treatment,
    /// Under its own profile first, and then under `text`.
    pub(super) sketches: Vec<(Measure, Sketch)>,
    pub(super) keys: Vec<SharedKey>,
    pub(super) fields: Option<FieldDigests>,
    /// A deleted document that format 3 would have taken this one for a copy of.
    pub(super) deleted_original: Option<DocId>,
}

impl Subject<'_> {
    pub fn content(self) -> Content {
        let Self { document, example, analysed, .. } = self;
        let is_code = document.treatment.profile == Profile::Code;
        Content {
            canonical: self.canonical_hash(),
            is_empty: example
                .map_or(analysed.text().is_empty() && document.title.is_none(), |example| example.is_empty),
            tokens: analysed.text_tokens() as u32,
            script: main_script(analysed.text()),
            setting: example.map(|example| example.setting).or(document.title),
            prompt: example.and_then(|example| example.prompts.question).map(ShortHash::from),
            url: document.url,
            words: is_code.then(|| Words::of_analysed(analysed).hash.into()),
        }
    }

    fn canonical_hash(self) -> CanonicalHash {
        if let Some(example) = self.example {
            return example.exact;
        }
        // A normalised text has no control character, so the prefixes keep these apart from any page.
        let body = match self.document.treatment.profile {
            Profile::Code => {
                let source = without_presentation(self.text.trim());
                CanonicalHash(Sha256::new_with_prefix("\0code").chain_update(source.as_bytes()).finalize().into())
            }
            _ => self.analysed.canonical_hash(),
        };
        let Some(title) = self.document.title else { return body };
        CanonicalHash(Sha256::new_with_prefix("\0titled").chain_update(body.0).chain_update(title.0).finalize().into())
    }

    pub fn shared_keys(self) -> Vec<SharedKey> {
        let of_page = self.example.is_none().then(|| PromptKey::of_page(self.analysed)).flatten();
        let prompts = self.example.iter().flat_map(|example| &example.prompts.all).copied().chain(of_page);
        let url = self.document.url.map(|url| SharedKey::of_url(url, self.example.is_some()));
        prompts.map(SharedKey::of_prompt).chain(url).collect()
    }

    /// Under each measure that `is_wanted`. A backfill brings together what shares a band under any of them.
    pub fn sketches(self, sketcher: &Sketcher, is_wanted: impl Fn(Measure) -> bool) -> Vec<(Measure, Sketch)> {
        const FEW_TOKENS: usize = 25;
        let treatment = self.document.treatment;
        // "Is this urgent? Yes" says nothing of the documents in two system turns, and would join them all.
        let is_mostly_system = self.example.is_some_and(|example| example.has_system)
            && self.analysed.text_tokens() < FEW_TOKENS
            && treatment.threshold.is_none();
        let sketch = |measure: Measure| {
            let shingles = sketcher.shingles(treatment.under(measure.profile), self.text, self.analysed);
            Some((measure, sketcher.sketch(measure, &shingles)?))
        };
        sketcher
            .measures(treatment)
            .filter(|&measure| !is_mostly_system && is_wanted(measure))
            .filter_map(sketch)
            .collect()
    }
}

impl Fingerprint {
    /// Spares the `text` sketch of a copy that `view` has already, so a delete must not come before it is linked.
    pub fn new(view: &View, sketcher: &Sketcher, subject: Subject) -> Result<Self> {
        let content = subject.content();
        let spelling = xxh3_128(subject.text.as_bytes()).to_le_bytes();
        let group = view.group(content.canonical)?.filter(|group| group.living.is_some());
        let mut spellings = group.iter().flat_map(|group| &group.spellings);
        let holder = spellings.find(|known| known.0 == spelling).map(|known| known.1);
        let sketches = subject.sketches(sketcher, |measure| group.is_none() || measure != Measure::TEXT);
        Ok(Self {
            content,
            holder,
            spelling: Some(spelling),
            unchanged_group: group.filter(|_| holder.is_some() && sketches.is_empty()),
            treatment: subject.document.treatment,
            sketches,
            keys: subject.shared_keys(),
            fields: subject.example.map(|example| example.digests.clone()),
            deleted_original: deleted_original(view, subject)?,
        })
    }

    /// That of a stored document.
    pub fn of_stored(view: &View, sketcher: &Sketcher, doc: DocId, row: &DocumentRow) -> Result<Self> {
        let (document, holder) = (&row.document, Some(row.holder));
        if let Some(tombstone) = row.tombstone {
            return Ok(Self::without_text(row, tombstone.content));
        }
        // A copy of a text that is in the buckets already need not be read.
        let is_plain_copy = row.text.is_none() && document.treatment == Treatment::of_page(Profile::Text);
        if is_plain_copy && row.holder.0 < view.head.index.documents {
            let content = view.placement(row.holder)?.content;
            if view.group(content.canonical)?.is_some_and(|group| group.living == holder) {
                return Ok(Self::without_text(row, Content { url: document.url, ..content }));
            }
        }
        let text = view.text(row)?;
        let example = view.example(doc, row, &text)?;
        let subject = Subject { document, example: example.as_ref(), text: &text, analysed: &Analysed::of_text(&text) };
        Ok(Self { holder, ..Self::new(view, sketcher, subject)? })
    }

    /// That of a record that cannot be read. It is related to nothing.
    pub fn of_damaged(row: &DocumentRow) -> Self {
        let canonical = CanonicalHash(row.document.raw_digest);
        Self::without_text(row, Content::of_page(canonical, false, 0, main_script("")))
    }

    /// It relates the document to its exact copies, and to those with its prompt or URL.
    fn without_text(row: &DocumentRow, content: Content) -> Self {
        let treatment = row.document.treatment;
        let prompt = content.prompt.map(SharedKey::of_question);
        let url = content.url.map(|url| SharedKey::of_url(url, treatment.is_example));
        Self {
            content,
            holder: Some(row.holder),
            spelling: None,
            unchanged_group: None,
            treatment,
            sketches: Vec::new(),
            keys: prompt.into_iter().chain(url).collect(),
            fields: None,
            deleted_original: None,
        }
    }
}

/// A document that was deleted under format 3 left only the hash of its normalised text, even if it was an example.
fn deleted_original(view: &View, subject: Subject) -> Result<Option<DocId>> {
    if subject.document.is_plain_page() || view.head.deleted == 0 || view.head.from_format_3.is_none() {
        return Ok(None);
    }
    let group = view.group(subject.analysed.canonical_hash())?;
    Ok(group.map(|group| group.first).filter(|&first| view.is_deleted(first)))
}

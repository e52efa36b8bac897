//! Whether a document that is near another may be dropped in its favour. Ingest and freezes both ask here.
//!
//! A page may if it has nothing of its own. An example may only if the user gave a threshold.

use super::clusters::Clusters;
use super::furniture;
use super::shingles::Sets;
use crate::error::Result;
use crate::ids::DocId;
use crate::policy::Sketcher;
use crate::profile::{Profile, Treatment};
use crate::sketch::{Passage, passages};
use crate::store::{Content, View};

/// Exact comparisons for one document. Past them it is kept, since that loses nothing.
pub const MOST_COMPARISONS: usize = 4;

/// A shorter run of tokens is an edit, and not text of its own.
const RUN_TOKENS: usize = 13;
/// A page stays if its runs add up to this.
const OWN_TOKENS: usize = 25;
/// A page's title may come before its header.
const TITLE_TOKENS: usize = 25;
/// Fewer tokens in a row than this match by chance.
const CHANCE_TOKENS: usize = 5;
/// Under this many words, one new word makes another question: the capital of Spain, not of France.
const FEW_WORDS: usize = 12;

/// The document that may be dropped.
#[derive(Clone, Copy)]
pub struct Judged<'a> {
    pub doc: DocId,
    pub treatment: Treatment,
    pub content: Content,
    /// Under its own profile, in order and without repeats.
    pub shingles: &'a [u64],
}

/// What comparing two documents shows. It depends on those two alone.
#[derive(Clone, Copy, PartialEq)]
pub enum Finding {
    Distinct,
    /// With their Jaccard similarity.
    Redundant(f64),
    /// What it has of its own may be a site's header and footer.
    RedundantIfFurniture(f64),
}

pub struct Redundancy<'a> {
    pub view: &'a View<'a>,
    pub sketcher: &'a Sketcher,
    pub sets: &'a mut Sets,
    /// The few pages that show a site's furniture are asked again and again, so they have a cache of their own.
    pub witnesses: &'a mut Sets,
    pub clusters: &'a mut Clusters,
}

impl Redundancy<'_> {
    /// Their similarity, if `judged` may be dropped in favour of `keeper`.
    pub fn of(&mut self, judged: Judged, keeper: DocId, keepers_content: Content) -> Result<Option<f64>> {
        Ok(match self.compare(judged, keeper, keepers_content)? {
            Finding::Distinct => None,
            Finding::Redundant(jaccard) => Some(jaccard),
            Finding::RedundantIfFurniture(jaccard) => self.has_only_furniture(judged, keeper)?.then_some(jaccard),
        })
    }

    pub fn compare(&mut self, judged: Judged, keeper: DocId, keepers_content: Content) -> Result<Finding> {
        let Judged { treatment, content, shingles, .. } = judged;
        let threshold = self.sketcher.drop_threshold(treatment).filter(|_| content.setting == keepers_content.setting);
        let Some(threshold) = threshold else { return Ok(Finding::Distinct) };
        let set = self.sets.of(self.view, self.sketcher, keeper, treatment.profile)?;
        let is_own = set.lacks_each(shingles);
        let jaccard = set.jaccard_of(is_own.iter().filter(|&&is_own| !is_own).count(), shingles.len());
        // Two source files with the same words differ in an operator, in case, in indentation or in order. That is
        // what tells a program from its buggy twin.
        let is_a_variant = jaccard < 1.0 && content.words.is_some() && content.words == keepers_content.words;
        if jaccard < threshold || is_a_variant {
            return Ok(Finding::Distinct);
        }
        if treatment.is_example {
            return Ok(Finding::Redundant(jaccard));
        }
        let own = OwnText::of(self.sketcher, treatment.profile, &is_own);
        Ok(match own {
            OwnText { has_inner_passage: true, .. } => Finding::Distinct,
            OwnText { tokens: ..OWN_TOKENS, .. } => Finding::Redundant(jaccard),
            _ if treatment.is_prose() => Finding::RedundantIfFurniture(jaccard),
            _ => Finding::Distinct,
        })
    }

    /// Whether the page has nothing of its own, once what near duplicates in other clusters have is set aside.
    pub fn has_only_furniture(&mut self, judged: Judged, keeper: DocId) -> Result<bool> {
        let mut is_own = self.sets.of(self.view, self.sketcher, keeper, Profile::Text)?.lacks_each(judged.shingles);
        furniture::set_aside(self, judged, keeper, &mut is_own)?;
        Ok(OwnText::of(self.sketcher, Profile::Text, &is_own).tokens < OWN_TOKENS)
    }
}

/// What a page has that its keeper lacks.
struct OwnText {
    /// In runs that are long enough to count.
    tokens: usize,
    /// Whether one is too long, and too far inside, to be a header or a footer.
    has_inner_passage: bool,
}

impl OwnText {
    /// `is_own` has a flag for each of the page's shingles.
    fn of(sketcher: &Sketcher, profile: Profile, is_own: &[bool]) -> Self {
        if profile == Profile::Short && is_own.len() < FEW_WORDS {
            return Self { tokens: 0, has_inner_passage: is_own.contains(&true) };
        }
        let shingle_size = sketcher.shingle_size(profile);
        let units_in_a_token = profile.units_in_a_token();
        let anchor = (CHANCE_TOKENS * units_in_a_token + 1).saturating_sub(shingle_size).max(1);
        // Inside a text, a run also spoils the shingles that reach into it from before.
        let tokens_in = |passage: &Passage| {
            let reaching_in = if passage.depth == 0 { 0 } else { shingle_size - 1 };
            passage.shingles.saturating_sub(reaching_in) / units_in_a_token
        };
        // Misread letters leave long stretches without an anchor too, but most of their shingles match.
        let is_mostly_new = |passage: &&Passage| 5 * passage.lacking >= 3 * passage.shingles;
        let passages = passages(is_own, anchor);
        let runs = passages.iter().filter(is_mostly_new).map(tokens_in).filter(|&tokens| tokens >= RUN_TOKENS);
        let is_long = |passage| tokens_in(passage) >= sketcher.policy.passage_tokens as usize;
        Self {
            tokens: runs.sum(),
            has_inner_passage: passages
                .iter()
                .any(|passage| passage.depth > TITLE_TOKENS * units_in_a_token && is_long(passage)),
        }
    }
}

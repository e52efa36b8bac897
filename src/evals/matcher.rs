//! The fingerprints of all active sets at one fence, and the scan of a record against them in each of its readings.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use hashbrown::{HashMap, HashSet};

use super::align::Ends;
use super::index::{Found, Index, IndexBuilder, Reading};
use super::likeness::{FOLDINGS, Gallery};
use super::reading::{Plain, stretches};
use super::{MemberRef, Print, active_sets};
use crate::error::{Error, Result};
use crate::ids::{DocId, Fence, SetId, prefix};
use crate::profile::Profile;
use crate::store::{DocumentRow, EvalSet, Finding, MatchKind, View, tables};
use crate::text::{self, Analysed, Locator};

/// A document is "an edited member and little else" when matched parts are this share of its text.
const NEAR_SHARE: f32 = 0.7;

/// What a scan found, by set.
pub type Scanned = BTreeMap<SetId, Vec<Finding>>;

/// A record, as the scan needs it.
pub struct Scannable<'a> {
    pub text: &'a str,
    pub other_strings: &'a str,
    /// Of those two.
    pub analysed: &'a Analysed,
    pub profile: Profile,
}

pub struct Matcher {
    pub fence: Fence,
    /// The active sets, with their members' ids.
    sets: BTreeMap<SetId, (EvalSet, Vec<String>)>,
    index: Index,
    exact: HashMap<[u8; 16], Vec<MemberRef>>,
    /// Spares the hashing of texts that no member is as long as.
    exact_lengths: HashSet<u32>,
    /// One for each of [`FOLDINGS`], read when the first record of its profile comes.
    galleries: [OnceLock<Gallery>; FOLDINGS.len()],
}

impl Matcher {
    /// Reads the active sets of `view`, whose changes may include a set that is being added.
    pub fn load(view: &View) -> Result<Self> {
        let mut sets = BTreeMap::new();
        let mut index = IndexBuilder::default();
        let mut exact = HashMap::<_, Vec<_>>::new();
        let mut exact_lengths = HashSet::new();
        for (id, set) in active_sets(view)? {
            if set.normalizer != text::digest() {
                let what = format!("evaluation set '{}'", set.name);
                let advice = "its text is not kept, so give it to `dedupd eval add` again";
                return Err(Error::NormaliserChanged { what, stored: set.normalizer, running: text::digest(), advice });
            }
            let mut names = Vec::new();
            for (print, number) in Print::of_set(view, &id)?.zip(0..) {
                let print = print?;
                index.add((id, number), &print, set.rule);
                for (hash, length) in print.member.exact {
                    exact.entry(hash).or_default().push((id, number));
                    exact_lengths.insert(length);
                }
                names.push(print.member.id);
            }
            if names.len() != set.members as usize {
                return Err(Error::Corrupt(format!("evaluation set '{}' lacks members", set.name)));
            }
            sets.insert(id, (set, names));
        }
        let index = index.finish()?;
        Ok(Self { fence: view.head.fence, sets, index, exact, exact_lengths, galleries: Default::default() })
    }

    pub fn is_empty(&self) -> bool {
        self.sets.is_empty()
    }

    /// A set and its members' ids, if it is active.
    pub fn set(&self, id: SetId) -> Option<(&EvalSet, &[String])> {
        self.sets.get(&id).map(|(set, names)| (set, names.as_slice()))
    }

    /// Scans a record whose analysis is no longer at hand.
    pub fn rescan(&self, view: &View, doc: DocId, row: &DocumentRow) -> Result<Scanned> {
        if row.tombstone.is_some() {
            return Ok(Scanned::default());
        }
        let text = &view.text(row)?;
        let other_strings = &view.envelope(doc, row)?.strings(text).map_err(Error::Corrupt)?;
        let analysed = &Analysed::new(text, other_strings);
        self.scan(view, &Scannable { text, other_strings, analysed, profile: row.document.treatment.profile })
    }

    /// Every member that the record holds, in any of its strings.
    pub fn scan(&self, view: &View, record: &Scannable) -> Result<Scanned> {
        if self.is_empty() {
            return Ok(Scanned::new());
        }
        let Scannable { text, other_strings, analysed, profile } = *record;
        let mut best = Best::default();
        if self.exact_lengths.contains(&(analysed.text().len() as u32)) {
            for &member in self.exact.get(&prefix(&analysed.canonical_hash().0)).into_iter().flatten() {
                best.note(member, MatchKind::Exact, 1.0, || Some([0, text.chars().count() as u32]));
            }
        }
        let reading = Reading { text, other_strings, analysed, ends: Ends::BOTH };
        best.note_all(&self.index, &reading, |span| span);

        for stretch in stretches(text) {
            let plain = Plain::of(&text[stretch.clone()]);
            let ends = Ends { has_start: stretch.start == 0, has_end: stretch.end == text.len() };
            let analysed = &Analysed::of_text(&plain.text);
            let in_text = |character: u32| {
                let byte = plain.text.char_indices().nth(character as usize).map_or(plain.text.len(), |(at, _)| at);
                text[..text.floor_char_boundary(stretch.start + plain.origin(byte))].chars().count() as u32
            };
            let reading = Reading { text: &plain.text, other_strings: "", analysed, ends };
            best.note_all(&self.index, &reading, |span| span.map(in_text));
        }
        for stretch in stretches(other_strings) {
            let other_strings = &Plain::of(&other_strings[stretch]).text;
            let analysed = &Analysed::new("", other_strings);
            best.note_all(&self.index, &Reading { text: "", other_strings, analysed, ends: Ends::NEITHER }, |span| {
                span
            });
        }
        if let Some(gallery) = self.gallery(view, profile)? {
            for (member, kind, score) in gallery.search(text, analysed) {
                best.note(member, kind, score, || None);
            }
        }

        let mut scanned = Scanned::new();
        for ((set, _), finding) in best.0 {
            scanned.entry(set).or_default().push(finding);
        }
        Ok(scanned)
    }

    fn gallery(&self, view: &View, profile: Profile) -> Result<Option<&Gallery>> {
        let Some(place) = FOLDINGS.iter().position(|folding| folding.profile == profile) else { return Ok(None) };
        if let Some(gallery) = self.galleries[place].get() {
            return Ok(Some(gallery));
        }
        let mut likenesses = Vec::new();
        for row in self.sets.keys().flat_map(|set| view.scan::<tables::Likenesses>(set)) {
            let (member, all) = row?;
            likenesses.extend(all.into_iter().filter(|own| own.profile == profile).map(|own| (member, own)));
        }
        Ok(Some(self.galleries[place].get_or_init(|| Gallery::new(FOLDINGS[place], likenesses))))
    }
}

/// The strongest finding so far of each member.
#[derive(Default)]
struct Best(BTreeMap<MemberRef, Finding>);

impl Best {
    fn note(&mut self, member: MemberRef, kind: MatchKind, score: f32, span: impl FnOnce() -> Option<[u32; 2]>) {
        if self.0.get(&member).is_none_or(|known| (kind, known.score) < (known.kind, Some(score))) {
            self.0.insert(member, Finding { member: member.1, kind, score: Some(score), span: span(), via: None });
        }
    }

    /// `in_text` turns a span of the reading into one of the record's text.
    fn note_all(&mut self, index: &Index, reading: &Reading, in_text: impl Fn([u32; 2]) -> [u32; 2]) {
        let mut all = index.search(reading);
        all.sort_by_key(|found| (found.member, found.alignment.tokens.start));
        let locator = LazyCell::new(|| Locator::new(reading.text));
        let text_tokens = reading.analysed.text_tokens();
        for found in all.chunk_by(|a, b| a.member == b.member) {
            let strength = |found: &&Found| (found.kind, std::cmp::Reverse(found.alignment.score.to_bits()));
            let Some(Found { member, kind, alignment, .. }) = found.iter().min_by_key(strength) else { continue };
            let is_little_else = reading.ends.has_start
                && reading.ends.has_end
                && covered(found, text_tokens) as f32 >= NEAR_SHARE * text_tokens.max(1) as f32;
            let kind = if *kind == MatchKind::Overlap && is_little_else { MatchKind::Near } else { *kind };
            let Range { start, end } = alignment.tokens;
            let span = || (start < text_tokens).then(|| in_text(locator.span(start, end.min(text_tokens) - 1)));
            self.note(*member, kind, alignment.score, span);
        }
    }
}

/// How many of the text's tokens lie in what was found, which is in order of its start.
fn covered(found: &[Found], text_tokens: usize) -> usize {
    let mut count = 0;
    let mut reached = 0;
    for Found { alignment, .. } in found.iter().filter(|found| found.is_dense) {
        let end = alignment.tokens.end.min(text_tokens);
        count += end.saturating_sub(alignment.tokens.start.max(reached));
        reached = reached.max(end);
    }
    count
}

//! The fingerprints of all active sets at one fence, and the scan of a document against them.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use super::align::{self, Alignment, Hit, Part};
use super::draft::own_tokens;
use super::grams::GramTable;
use super::{GRAM, SHORT_ANCHOR, active_sets};
use crate::error::{Error, Result};
use crate::ids::{DocId, Fence, SetId, prefix};

use crate::store::{DocumentRow, EvalSet, Finding, MatchKind, MemberPrint, Probe, Rule, View, tables};
use crate::text::{self, Analysed, Locator};

/// A document is "an edited member and little else" when matched parts are this share of its text.
const NEAR_SHARE: f32 = 0.7;

const STRIDE: usize = 32;

/// What a scan found, by set.
pub type Scanned = BTreeMap<SetId, Vec<Finding>>;

type MemberRef = (SetId, u32);

pub struct Matcher {
    pub fence: Fence,
    /// The active sets, with their members' ids.
    sets: BTreeMap<SetId, (EvalSet, Vec<String>)>,
    parts: Vec<PartEntry>,
    /// For each stride of tokens, the part that holds its first.
    part_near: Vec<u32>,
    /// One flag for each token of all parts, end to end. A gram's number is its place here.
    own: Vec<bool>,
    /// A probe's number is its place here, after the tokens'.
    probes: Vec<(MemberRef, Probe)>,
    table: GramTable,
    gram_sizes: BTreeSet<usize>,
    /// The anchors that are shorter than a gram, if there are any. They are few, so their own filter stays in the cache.
    short_anchors: Option<GramTable>,
    exact: HashMap<[u8; 16], Vec<MemberRef>>,
    /// Spares the hashing of texts that no member is as long as.
    exact_lengths: HashSet<u32>,
}

struct PartEntry {
    member: MemberRef,
    tokens: Range<u32>,
    is_question: bool,
    rule: Rule,
}

/// The best that was found of one member.
struct Evidence {
    kind: MatchKind,
    alignment: Alignment,
    /// The length of its question, and of its other parts, that overlap the text.
    matched: [usize; 2],
}

impl Matcher {
    /// Reads the active sets of `view`, whose changes may include a set that is being added.
    pub fn load(view: &View) -> Result<Self> {
        let mut matcher = Self {
            fence: view.head.fence,
            sets: BTreeMap::new(),
            parts: Vec::new(),
            part_near: Vec::new(),
            own: Vec::new(),
            probes: Vec::new(),
            table: GramTable::new(std::iter::empty),
            gram_sizes: BTreeSet::new(),
            short_anchors: None,
            exact: HashMap::new(),
            exact_lengths: HashSet::new(),
        };
        let mut grams = Vec::new();
        for (id, set) in active_sets(view)? {
            if set.normalizer != text::digest() {
                let what = format!("evaluation set '{}'", set.name);
                let advice = "its text is not kept, so give it to `dedupd eval add` again";
                return Err(Error::NormaliserChanged { what, stored: set.normalizer, running: text::digest(), advice });
            }
            let mut names = Vec::new();
            for row in view.scan::<tables::Fingerprints>(&id) {
                let (member, print) = row?;
                names.push(matcher.include(member, print, set.rule, &mut grams));
            }
            if names.len() != set.members as usize {
                return Err(Error::Corrupt(format!("evaluation set '{}' lacks members", set.name)));
            }
            matcher.gram_sizes.extend([GRAM, set.rule.gram_size()]);
            matcher.sets.insert(id, (set, names));
        }
        if u32::try_from(grams.len() + matcher.probes.len()).is_err() {
            return Err(Error::Invalid(
                "the active evaluation sets hold more than the limit of 4 billion tokens".into(),
            ));
        }
        let anchors = |short: bool| {
            let numbered = matcher.probes.iter().zip(grams.len() as u32..);
            let chosen = numbered.filter(move |((_, probe), _)| short == (probe.pieces[0].1 < GRAM as u32));
            chosen.map(|((_, probe), number)| (u64::from_le_bytes(probe.anchor), number))
        };
        matcher.table =
            GramTable::new(|| grams.iter().copied().zip(0..).filter(|&(gram, _)| gram != 0).chain(anchors(false)));
        matcher.short_anchors = anchors(true).next().map(|_| GramTable::new(|| anchors(true)));
        Ok(matcher)
    }

    fn include(&mut self, member: MemberRef, print: MemberPrint, rule: Rule, grams: &mut Vec<u64>) -> String {
        for part in &print.parts {
            let start = self.own.len() as u32;
            self.own.extend(own_tokens(part));
            grams.extend(part.grams.iter().map(|&gram| u64::from_le_bytes(gram)));
            grams.resize(self.own.len(), 0);
            self.part_near.resize(self.own.len().div_ceil(STRIDE), self.parts.len() as u32);
            self.parts.push(PartEntry {
                member,
                tokens: start..self.own.len() as u32,
                is_question: part.is_question,
                rule,
            });
        }
        for probe in print.probes {
            self.probes.push((member, probe));
        }
        for (hash, length) in print.exact {
            self.exact.entry(hash).or_default().push(member);
            self.exact_lengths.insert(length);
        }
        print.id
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
        let text = view.text(row)?;
        let strings = view.envelope(doc, row)?.strings(&text).map_err(Error::Corrupt)?;
        Ok(self.scan(&text, &Analysed::new(&text, &strings)))
    }

    /// Every member that the document holds, in any of its strings. `text` is what was analysed.
    pub fn scan(&self, text: &str, document: &Analysed) -> Scanned {
        let mut found = BTreeMap::<MemberRef, Evidence>::new();
        let mut note = |member, kind, alignment: Alignment, is_question: bool, length: usize| {
            let empty = Alignment { score: 0.0, tokens: 0..0 };
            let evidence = found.entry(member).or_insert(Evidence { kind, alignment: empty, matched: [0; 2] });
            if alignment.tokens.start < document.text_tokens() {
                let [question, others] = &mut evidence.matched;
                if is_question { *question = length.max(*question) } else { *others += length }
            }
            if (evidence.kind, alignment.score) > (kind, evidence.alignment.score) {
                (evidence.kind, evidence.alignment) = (kind, alignment);
            }
        };

        let mut hits = Vec::new();
        let tables = self.gram_sizes.iter().map(|&size| (size, &self.table));
        for (size, table) in self.short_anchors.iter().map(|table| (SHORT_ANCHOR, table)).chain(tables) {
            // The any-n rules keep template and repeats, so a gram may have any number of entries.
            let once = size > GRAM;
            table.find(&document.tokens.sequence.grams(size, document.tokens.len()), once, |at, number| {
                let Some(probe) = (number as usize).checked_sub(self.own.len()) else {
                    return hits.push((number, at as u32));
                };
                let (member, probe) = &self.probes[probe];
                if let Some(tokens) = align::probe(probe, at, document) {
                    note(
                        *member,
                        MatchKind::Overlap,
                        Alignment { score: 1.0, tokens: tokens.clone() },
                        true,
                        tokens.len(),
                    );
                }
            });
        }
        hits.sort_unstable();
        let mut rest = hits.as_slice();
        while let Some(&(number, _)) = rest.first() {
            let near = &self.parts[self.part_near[number as usize / STRIDE] as usize..];
            let entry = near.iter().find(|part| number < part.tokens.end).expect("every token is in a part");
            let within = rest.iter().take_while(|hit| hit.0 < entry.tokens.end).count();
            if let Some((kind, alignment)) = self.judge(entry, &rest[..within], document) {
                let whole = kind == MatchKind::Overlap && (entry.rule == Rule::Overlap || alignment.score > 0.5);
                note(entry.member, kind, alignment, entry.is_question, if whole { entry.tokens.len() } else { 0 });
            }
            rest = &rest[within..];
        }
        if self.exact_lengths.contains(&(document.text().len() as u32)) {
            for &member in self.exact.get(&prefix(&document.canonical_hash().0)).into_iter().flatten() {
                note(member, MatchKind::Exact, Alignment { score: 1.0, tokens: 0..document.text_tokens() }, true, 0);
            }
        }
        findings(found, text, document)
    }

    fn judge(&self, entry: &PartEntry, hits: &[(u32, u32)], document: &Analysed) -> Option<(MatchKind, Alignment)> {
        let hit = |&(number, at): &(u32, u32)| Hit { part: (number - entry.tokens.start) as usize, doc: at as usize };
        if entry.rule != Rule::Overlap {
            let shared = hits.chunk_by(|a, b| a.0 == b.0).count();
            let (first, last) =
                (hits.iter().map(|hit| hit.1).min()? as usize, hits.iter().map(|hit| hit.1).max()? as usize);
            let score = shared as f32 / (entry.tokens.len() + 1 - GRAM) as f32;
            return Some((MatchKind::Overlap, Alignment { score, tokens: first..last + entry.rule.gram_size() }));
        }
        let own = &self.own[entry.tokens.start as usize..entry.tokens.end as usize];
        let part = Part { own, is_question: entry.is_question };
        let mut hits: Vec<Hit> =
            hits.get(1..).filter(|more| !more.is_empty()).map(|_| hits.iter().map(hit).collect())?;
        let overlap = part.overlap(&mut hits, document).map(|found| (MatchKind::Overlap, found));
        overlap.or_else(|| Some((MatchKind::Fragment, part.fragment(&mut hits, document)?)))
    }
}

fn findings(found: BTreeMap<MemberRef, Evidence>, text: &str, document: &Analysed) -> Scanned {
    let (locator, text_tokens) = (LazyCell::new(|| Locator::new(text)), document.text_tokens());
    let mut scanned = Scanned::new();
    for ((set, member), Evidence { kind, alignment: Alignment { score, tokens }, matched }) in found {
        let little_else = (matched[0] + matched[1]) as f32 >= NEAR_SHARE * text_tokens.max(1) as f32;
        let kind = if kind == MatchKind::Overlap && little_else { MatchKind::Near } else { kind };
        let span = (tokens.start < text_tokens).then(|| locator.span(tokens.start, tokens.end.min(text_tokens) - 1));
        scanned.entry(set).or_default().push(Finding { member, kind, score: Some(score), span, via: None });
    }
    scanned
}

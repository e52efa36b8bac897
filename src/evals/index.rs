//! Members' parts and probes in one table, and the search of one reading of a text in it.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use super::align::{self, Alignment, Ends, Hit, Part};
use super::grams::GramTable;
use super::lines::Lines;
use super::print::{Print, own_tokens};
use super::{GRAM, MemberRef, SHORT_ANCHOR, WHOLE_EVIDENCE};
use crate::error::{Error, Result};
use crate::store::{MatchKind, PartRole, Probe, Rule, ShortProbe};
use crate::text::Analysed;

const STRIDE: usize = 32;
/// Two members are one item if either has this share of the grams of the other's part.
const SAME_ITEM_SHARE: f32 = 0.8;

/// A text, or a stretch of one, in one spelling.
pub struct Reading<'a> {
    pub text: &'a str,
    pub other_strings: &'a str,
    /// Of those two.
    pub analysed: &'a Analysed,
    pub ends: Ends,
}

/// One part or probe of a member, where it was found.
pub struct Found {
    pub member: MemberRef,
    pub kind: MatchKind,
    pub alignment: Alignment,
    /// Whether most of the tokens that it spans are the member's.
    pub is_dense: bool,
}

struct PartEntry {
    member: MemberRef,
    tokens: Range<u32>,
    role: PartRole,
    rule: Rule,
}

enum AnyProbe {
    Long(Probe),
    Short(Box<ShortProbe>),
}

impl AnyProbe {
    fn probe(&self) -> &Probe {
        match self {
            Self::Long(probe) => probe,
            Self::Short(short) => &short.probe,
        }
    }
}

/// Members must be added in order.
#[derive(Default)]
pub struct IndexBuilder {
    parts: Vec<PartEntry>,
    /// For each stride of tokens, the part that holds its first.
    part_near: Vec<u32>,
    /// One flag for each token of all parts, end to end. A gram's number is its place here.
    own: Vec<bool>,
    grams: Vec<u64>,
    /// Those with a gram for an anchor, whose numbers follow the tokens'.
    probes: Vec<(MemberRef, AnyProbe)>,
    short_anchored: Vec<(MemberRef, AnyProbe)>,
    gram_sizes: BTreeSet<usize>,
}

pub struct Index {
    members: IndexBuilder,
    table: GramTable,
    /// The anchors that are shorter than a gram. They are few, so their own filter stays in the cache.
    short_anchors: GramTable,
}

impl IndexBuilder {
    pub fn add(&mut self, member: MemberRef, print: &Print, rule: Rule) {
        self.gram_sizes.extend([GRAM, rule.gram_size()]);
        for part in &print.member.parts {
            let start = self.own.len() as u32;
            self.own.extend(own_tokens(part));
            self.grams.extend(part.grams.iter().map(|&gram| u64::from_le_bytes(gram)));
            self.grams.resize(self.own.len(), 0);
            self.part_near.resize(self.own.len().div_ceil(STRIDE), self.parts.len() as u32);
            self.parts.push(PartEntry { member, tokens: start..self.own.len() as u32, role: part.role, rule });
        }
        let long = print.member.probes.iter().cloned().map(AnyProbe::Long);
        let short = print.extra.short_probes.iter().map(|short| AnyProbe::Short(Box::new(short.clone())));
        for probe in long.chain(short) {
            let has_gram = probe.probe().pieces[0].1 >= GRAM as u32;
            if has_gram { &mut self.probes } else { &mut self.short_anchored }.push((member, probe));
        }
    }

    pub fn finish(mut self) -> Result<Index> {
        if u32::try_from(self.grams.len() + self.probes.len()).is_err() {
            return Err(Error::Invalid(
                "the active evaluation sets hold more than the limit of 4 billion tokens".into(),
            ));
        }
        let anchor = |(_, probe): &(MemberRef, AnyProbe)| u64::from_le_bytes(probe.probe().anchor);
        let mut grams = std::mem::take(&mut self.grams);
        grams.extend(self.probes.iter().map(anchor));
        grams.shrink_to_fit();
        let short_anchors = GramTable::new(self.short_anchored.iter().map(anchor).collect());
        Ok(Index { members: self, table: GramTable::new(grams), short_anchors })
    }
}

impl Index {
    /// Every part and probe that the reading holds.
    pub fn search(&self, reading: &Reading) -> Vec<Found> {
        let IndexBuilder { own, probes, short_anchored, gram_sizes, .. } = &self.members;
        let document = reading.analysed;
        let grams = |size| document.tokens.sequence.grams(size, document.tokens.len());
        let lines = LazyCell::new(|| Lines::new(reading.text, reading.other_strings));
        let mut found = Vec::new();
        let mut try_probe = |(member, probe): &(MemberRef, AnyProbe), at| {
            let Some(tokens) = align::probe(probe.probe(), at, document, |_| true) else { return };
            let placed = match probe {
                AnyProbe::Long(_) => Some((MatchKind::Overlap, tokens)),
                AnyProbe::Short(short) => lines.find(short, at).map(|tokens| (short.kind, tokens)),
            };
            if let Some((kind, tokens)) = placed {
                found.push(Found {
                    member: *member,
                    kind,
                    alignment: Alignment { score: 1.0, tokens },
                    is_dense: true,
                });
            }
        };
        if !short_anchored.is_empty() {
            let try_at = |at, number| try_probe(&short_anchored[number as usize], at);
            self.short_anchors.find(&grams(SHORT_ANCHOR), false, try_at);
        }
        let mut hits = Vec::new();
        for &size in gram_sizes {
            // The any-n rules keep template and repeats, so a gram may have any number of entries.
            let once = size > GRAM;
            self.table.find(&grams(size), once, |at, number| match (number as usize).checked_sub(own.len()) {
                Some(probe) => try_probe(&probes[probe], at),
                None => hits.push((number, at as u32)),
            });
        }

        hits.sort_unstable();
        let mut rest = hits.as_slice();
        while let Some(&(number, _)) = rest.first() {
            let entry = self.part_of(number);
            let within = rest.iter().take_while(|hit| hit.0 < entry.tokens.end).count();
            found.extend(self.judge(entry, &rest[..within], reading));
            rest = &rest[within..];
        }
        found
    }

    fn part_of(&self, number: u32) -> &PartEntry {
        let near = &self.members.parts[self.members.part_near[number as usize / STRIDE] as usize..];
        near.iter().find(|part| number < part.tokens.end).expect("every token is in a part")
    }

    /// `hits` are the numbers of the part's grams that the reading has, each with its place there.
    fn judge(&self, entry: &PartEntry, hits: &[(u32, u32)], reading: &Reading) -> Option<Found> {
        let found = |kind, alignment, is_dense| Some(Found { member: entry.member, kind, alignment, is_dense });
        if entry.rule != Rule::Overlap {
            let shared = hits.chunk_by(|a, b| a.0 == b.0).count();
            let first = hits.iter().map(|hit| hit.1).min()? as usize;
            let last = hits.iter().map(|hit| hit.1).max()? as usize;
            let score = shared as f32 / (entry.tokens.len() + 1 - GRAM) as f32;
            let tokens = first..last + entry.rule.gram_size();
            let is_dense = score > 0.5 && tokens.len() <= 2 * entry.tokens.len();
            return found(MatchKind::Overlap, Alignment { score, tokens }, is_dense);
        }
        if hits.len() < 2 {
            return None;
        }
        let hit = |&(number, at): &(u32, u32)| Hit { part: (number - entry.tokens.start) as usize, doc: at as usize };
        let mut hits: Vec<Hit> = hits.iter().map(hit).collect();
        let own = &self.members.own[entry.tokens.start as usize..entry.tokens.end as usize];
        let part = Part { own, role: entry.role };
        let overlap = part.overlap(&mut hits, reading.analysed);
        if entry.role == PartRole::SharedPassage {
            return found(MatchKind::Fragment, overlap?, true);
        }
        if let Some(overlap) = overlap {
            let kind = if overlap.is_one_sentence(&part) { MatchKind::Fragment } else { MatchKind::Overlap };
            return found(kind, overlap, true);
        }
        // Few runs are long enough, so only they are compared with other items.
        part.fragment(&mut hits, reading.analysed, reading.ends)?;
        let own = &self.unshared(entry, &hits);
        let fragment = Part { own, ..part }.fragment(&mut hits, reading.analysed, reading.ends)?;
        found(MatchKind::Fragment, fragment, false)
    }

    /// The part's own tokens, but for those in runs that another item has, in any set.
    fn unshared(&self, entry: &PartEntry, hits: &[Hit]) -> Vec<bool> {
        let start = entry.tokens.start as usize;
        let mut own = self.members.own[start..entry.tokens.end as usize].to_vec();
        let mut is_other_item = HashMap::new();
        // Template grams are shared too, and are not looked up.
        let mut shared: Vec<bool> = own.iter().map(|own| !own).collect();
        for hit in hits {
            let numbers = self.table.numbers(self.table.grams[start + hit.part]);
            let mut holders = numbers.filter(|&number| (number as usize) < self.members.own.len());
            let is_shared = holders.any(|number| {
                let other = self.part_of(number);
                other.member != entry.member
                    && *is_other_item.entry(other.tokens.start).or_insert_with(|| {
                        !self.is_mostly_in(entry, other.member) && !self.is_mostly_in(other, entry.member)
                    })
            });
            if is_shared {
                shared[hit.part..hit.part + GRAM].fill(true);
            }
        }
        // Any sentence has five words in common with something.
        let mut at = 0;
        for run in shared.chunk_by(bool::eq) {
            if run[0] && run.len() >= WHOLE_EVIDENCE {
                own[at..at + run.len()].fill(false);
            }
            at += run.len();
        }
        own
    }

    /// An item that is registered twice, in two versions or two sets, shares its runs with no other.
    fn is_mostly_in(&self, part: &PartEntry, member: MemberRef) -> bool {
        let grams = |part: &PartEntry| {
            self.table.grams[part.tokens.start as usize..part.tokens.end as usize].iter().filter(|&&gram| gram != 0)
        };
        let parts = &self.members.parts[self.members.parts.partition_point(|part| part.member < member)..];
        let theirs: HashSet<&u64> = parts.iter().take_while(|part| part.member == member).flat_map(grams).collect();
        grams(part).filter(|gram| theirs.contains(gram)).count() as f32 >= SAME_ITEM_SHARE * grams(part).count() as f32
    }
}

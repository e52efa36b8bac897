//! The second pass of a freeze: who is kept in each unit, and which split each unit is in.

use serde::{Deserialize, Serialize};

use super::Context;
use super::census::{Candidate, Census, Facts};
use super::manifest::Conflict;
use super::membership::BySplit;
use super::options::Plan;
use super::select::{Keeper, Selection};
use super::sorter::Sorter;
use crate::error::Result;
use crate::ids::{DocId, DocKey};
use crate::store::{Part, Split, Withholding};

/// A candidate and its fate. Sorts by key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Decided {
    pub facts: Facts,
    pub unit: DocId,
    pub cluster: DocId,
    pub fate: Fate,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fate {
    /// In its unit's split.
    Kept,
    Duplicate(Keeper),
    Excluded(Part),
}

pub struct Assignment<'a> {
    pub decided: Sorter<'a, Decided>,
    /// The units in each split.
    pub units: BySplit,
    /// Kept documents in the largest unit.
    pub largest_unit: u64,
    pub conflicts: Vec<Conflict>,
}

/// A unit while its members go by.
struct Unit {
    root: DocId,
    /// The splits that the ledger has its members in.
    placed: Vec<Split>,
    /// Its split, if the ledger or the time decides that.
    split: Option<Split>,
    /// Its least kept key, and that document's stratum.
    least: Option<(DocKey, u16)>,
    kept: u64,
    conflict: Option<Conflict>,
}

pub fn assign<'a>(context: Context<'a>, plan: &Plan, ledger: &BySplit, census: &mut Census) -> Result<Assignment<'a>> {
    let mut assignment =
        Assignment { decided: Sorter::new(context), units: BySplit::default(), largest_unit: 0, conflicts: Vec::new() };
    let (mut selection, mut new_units) = (Selection::new(context), Sorter::new(context));
    let mut sizes = vec![[0u64; 3]; census.strata.len()];
    let mut candidates = census.candidates.sorted()?.peekable();
    while let Some(first) = candidates.peek() {
        let root = first.as_ref().map_or(DocId(0), |first| first.unit);
        let placed: Vec<_> = census.placed.splits(root).collect();
        let split = placed.iter().copied().min().or_else(|| census.windows.splits(root).next());
        let mut unit = Unit { root, placed, split, least: None, kept: 0, conflict: None };
        while let Some(candidate) = candidates.next_if(|next| next.as_ref().map_or(true, |next| next.unit == root)) {
            let candidate @ Candidate { facts, cluster, .. } = candidate?;
            let fate = match candidate.excluded.or_else(|| unit.withholds(&candidate, ledger).map(Part::Withheld)) {
                Some(part) => Fate::Excluded(part),
                None if !facts.has_relatives => Fate::Kept,
                None => selection
                    .duplicate_of(cluster, facts.group, (facts.doc, facts.key))?
                    .map_or(Fate::Kept, Fate::Duplicate),
            };
            unit.note(facts, fate);
            assignment.decided.push(Decided { facts, unit: root, cluster, fate })?;
        }
        assignment.largest_unit = assignment.largest_unit.max(unit.kept);
        assignment.conflicts.extend(unit.conflict);
        match (unit.split, unit.least) {
            (Some(split), Some((_, stratum))) => {
                assignment.units.insert(split, unit.root);
                sizes[usize::from(stratum)][position(split)] += unit.kept;
            }
            (None, Some((key, stratum))) => new_units.push((shuffled(key, 0), key, unit.root, unit.kept, stratum))?,
            (_, None) => {}
        }
    }

    let shares = plan.splitting.shares.unwrap_or_default();
    let mut overall = sizes.iter().fold([0; 3], |sum, sizes| std::array::from_fn(|split| sum[split] + sizes[split]));
    for unit in new_units.sorted()? {
        let (_, _, root, kept, stratum) = unit?;
        let sizes = &mut sizes[usize::from(stratum)];
        let split = neediest(shares, sizes, &overall, kept);
        assignment.units.insert(Split::ALL[split], root);
        sizes[split] += kept;
        overall[split] += kept;
    }
    assignment.conflicts.sort_by(|a, b| a.example.cmp(&b.example));
    Ok(assignment)
}

/// The place of the split that is furthest below its share, in a stratum and overall, for a unit of `kept` documents.
pub fn neediest(shares: [f64; 3], stratum: &[u64; 3], overall: &[u64; 3], kept: u64) -> usize {
    let shortfall = |sizes: &[u64; 3], split: usize| {
        shares[split] * (sizes.iter().sum::<u64>() + kept) as f64 - sizes[split] as f64
    };
    // The overall term keeps many small strata from all rounding towards train.
    let need = |split| shortfall(stratum, split) + shortfall(overall, split);
    (0..3).rev().filter(|&split| shares[split] > 0.0).max_by(|&a, &b| need(a).total_cmp(&need(b))).unwrap_or(0)
}

/// A split's place in [`Split::ALL`].
pub fn position(split: Split) -> usize {
    Split::ALL.iter().position(|&other| other == split).unwrap_or(0)
}

/// A place in a fixed random order. Keys alone would keep the documents with one id together.
pub fn shuffled(key: DocKey, seed: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&key.0, seed)
}

impl Unit {
    fn withholds(&self, candidate: &Candidate, ledger: &BySplit) -> Option<Withholding> {
        // The bridging document goes too: it is a relative of what an earlier night put on the other side.
        if self.placed.len() > 1 && ledger.splits(candidate.facts.doc).next() != self.split {
            return Some(Withholding::SplitConflict);
        }
        candidate.window.is_some_and(|window| Some(window) != self.split).then_some(Withholding::OtherWindow)
    }

    fn note(&mut self, facts: Facts, fate: Fate) {
        match (fate, self.split) {
            (Fate::Kept, _) => {
                self.kept += 1;
                self.least = self.least.into_iter().chain([(facts.key, facts.stratum)]).min();
            }
            (Fate::Excluded(Part::Withheld(Withholding::SplitConflict)), Some(stays)) => {
                let example = facts.key.to_string();
                let conflict = self.conflict.get_or_insert_with(|| Conflict {
                    splits: self.placed.clone(),
                    stays,
                    withheld: 0,
                    example: example.clone(),
                });
                conflict.withheld += 1;
                conflict.example = example.min(std::mem::take(&mut conflict.example));
            }
            _ => {}
        }
    }
}

//! Sampling each split towards target shares of a field's values, and the table that audits the result.

use std::collections::BTreeMap;

use super::assign::position;
use super::manifest::{Stratification, Stratum};
use super::options::Plan;
use crate::store::Split;

const MAX_NAME_CHARS: usize = 64;

/// A value as the manifest shows it. A long one is cut, and told from others by a digest.
pub fn stratum_name(value: String) -> String {
    if value.chars().nth(MAX_NAME_CHARS).is_none() {
        return value;
    }
    format!("{value:.55}…{:08x}", xxhash_rust::xxh3::xxh3_64(value.as_bytes()) as u32)
}

/// What is kept of one value in one split, and what is to be exported.
#[derive(Clone, Copy, Default)]
struct Cell {
    kept: u64,
    rows: u64,
    short: u64,
    seen: u64,
}

pub struct Sampler<'a> {
    plan: &'a Plan,
    /// The plan's targets, by the names of their strata.
    targets: BTreeMap<String, f64>,
    values: Vec<String>,
    cells: Vec<[Cell; 3]>,
}

impl<'a> Sampler<'a> {
    /// `values` are the field's values by number.
    pub fn new(plan: &'a Plan, mut values: Vec<String>) -> Self {
        let targets =
            BTreeMap::from_iter(plan.targets.iter().map(|(value, &share)| (stratum_name(value.clone()), share)));
        let absent: Vec<_> = targets.keys().filter(|value| !values.contains(value)).cloned().collect();
        values.extend(absent);
        Self { plan, targets, cells: vec![Default::default(); values.len()], values }
    }

    pub fn count(&mut self, stratum: u16, split: Split) {
        let cell = &mut self.cells[usize::from(stratum)][position(split)];
        cell.kept += 1;
        cell.rows += 1;
    }

    /// A value that the targets leave out gets its present share, and the others divide the rest.
    fn targets(&self) -> Vec<f64> {
        let kept = |cells: &[Cell; 3]| cells.iter().map(|cell| cell.kept).sum::<u64>() as f64;
        let total = self.cells.iter().map(kept).sum::<f64>().max(1.0);
        let unlisted = self.values.iter().zip(&self.cells).filter(|(value, _)| !self.targets.contains_key(*value));
        let rest = 1.0 - unlisted.map(|(_, cells)| kept(cells)).sum::<f64>() / total;
        let target = |(value, cells)| self.targets.get(value).map_or(kept(cells) / total, |share| share * rest);
        self.values.iter().zip(&self.cells).map(target).collect()
    }

    /// Sizes each split as large as its scarcest value allows, but aims at no less than half of it.
    pub fn plan_rows(&mut self) {
        let targets = self.targets();
        for split in (0..3).filter(|_| !self.targets.is_empty()) {
            let repeats = if Split::ALL[split] == Split::Train { u64::from(self.plan.max_repeats) } else { 1 };
            let total = self.cells.iter().map(|cells| cells[split].kept).sum::<u64>() as f64;
            let present =
                self.cells.iter().zip(&targets).filter(|(cells, target)| cells[split].kept > 0 && **target > 0.0);
            let size = present
                .map(|(cells, target)| (cells[split].kept * repeats) as f64 / target)
                .fold(total, f64::min)
                .max(total / 2.0);
            for (cells, target) in self.cells.iter_mut().zip(&targets) {
                let (cell, wanted) = (&mut cells[split], (target * size).round() as u64);
                cell.rows = wanted.min(cell.kept * repeats);
                cell.short = wanted - cell.rows;
            }
        }
    }

    /// How many times the next kept document of this value and split is exported. Zero withholds it.
    pub fn repeats(&mut self, stratum: u16, split: Split) -> u32 {
        let cell = &mut self.cells[usize::from(stratum)][position(split)];
        cell.seen += 1;
        (cell.rows / cell.kept + u64::from(cell.seen <= cell.rows % cell.kept)) as u32
    }

    pub fn table(&self) -> Option<Stratification> {
        let field = self.plan.splitting.stratify.clone()?;
        let is_shown = |&stratum: &usize| {
            self.cells[stratum].iter().any(|cell| cell.kept > 0) || self.targets.contains_key(&self.values[stratum])
        };
        let mut order: Vec<usize> = (0..self.values.len()).filter(is_shown).collect();
        order.sort_by_key(|&stratum| &self.values[stratum]);
        let column = |weight: &dyn Fn(usize) -> f64| {
            percentages(&order.iter().map(|&stratum| weight(stratum)).collect::<Vec<_>>())
        };
        let targets = self.targets();
        let targets = column(&|stratum| targets[stratum]);
        let columns = [0, 1, 2].map(|split| column(&|stratum| self.cells[stratum][split].rows as f64));
        let rows = order.iter().enumerate().map(|(row, &stratum)| {
            let by_split =
                |get: fn(&Cell) -> u64| Split::ALL.into_iter().zip(self.cells[stratum].iter().map(get)).collect();
            Stratum {
                value: self.values[stratum].clone(),
                target_percent: targets[row],
                percent: Split::ALL
                    .into_iter()
                    .zip(columns.iter().map(|column| column[row]))
                    .collect::<BTreeMap<_, _>>(),
                rows: by_split(|cell| cell.rows),
                short: by_split(|cell| cell.short),
            }
        });
        Some(Stratification { field, values: rows.collect() })
    }
}

/// Shares in tenths of a percent that sum to 100.0, by largest remainder. An empty column is all zero.
fn percentages(weights: &[f64]) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    if total == 0.0 {
        return vec![0.0; weights.len()];
    }
    let exact: Vec<f64> = weights.iter().map(|weight| 1000.0 * weight / total).collect();
    let mut tenths: Vec<f64> = exact.iter().map(|exact| exact.floor()).collect();
    let mut order: Vec<usize> = (0..exact.len()).collect();
    order.sort_by(|&a, &b| exact[b].fract().total_cmp(&exact[a].fract()));
    for &index in order.iter().take((1000.0 - tenths.iter().sum::<f64>()) as usize) {
        tenths[index] += 1.0;
    }
    tenths.into_iter().map(|tenths| tenths / 10.0).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn a_column_sums_to_one_hundred(counts in prop::collection::vec(1..5000u32, 1..40)) {
            let column = super::percentages(&counts.into_iter().map(f64::from).collect::<Vec<_>>());
            prop_assert_eq!(column.iter().map(|percent| (percent * 10.0).round()).sum::<f64>(), 1000.0);
        }
    }
}

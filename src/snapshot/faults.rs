//! What a check of the store or of a snapshot has found wrong.

use std::collections::BTreeMap;

/// For each kind of fault, how many there are and the first.
#[derive(Default)]
pub struct Faults(BTreeMap<&'static str, (u64, String)>);

impl Faults {
    pub fn unless(&mut self, holds: bool, fault: &'static str, example: impl ToString) {
        if !holds {
            self.0.entry(fault).or_insert_with(|| (0, example.to_string())).0 += 1;
        }
    }

    pub fn described(self) -> Vec<String> {
        self.0
            .into_iter()
            .map(|(fault, (count, example))| format!("{fault} ({count} found, first: {example})"))
            .collect()
    }
}

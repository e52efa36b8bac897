//! Retention by language: the declared one, else one detected on a sample, else the script.

use std::collections::{BTreeMap, BinaryHeap};

use hashbrown::HashMap;

use super::assign::shuffled;
use super::census::Facts;
use super::manifest::{Basis, Retention, share};
use crate::error::Result;
use crate::ids::DocId;
use crate::store::View;

/// Detection takes longer than all of ingest, so it sees this many documents of each script.
const SAMPLE: usize = 500;
const SAMPLE_BYTES: usize = 600;
/// Past this many labels, a `language` field is not one, and the script is used.
const MOST_DECLARED: usize = 10_000;

#[derive(Default)]
pub struct Languages {
    declared: HashMap<String, u16>,
    scripts: HashMap<[u8; 4], u16>,
    groups: Vec<Group>,
}

/// The documents that declare one language, or that declare none and are in one script.
struct Group {
    label: String,
    /// The documents that come first in a random order, and whether each was kept. Only a script has a sample.
    sample: Option<BinaryHeap<(u64, DocId, bool)>>,
    documents: u64,
    kept: u64,
}

impl Languages {
    pub fn number(&mut self, declared: Option<&str>, script: [u8; 4]) -> u16 {
        let has_room = self.declared.len() < MOST_DECLARED;
        let mut add = |label, sample| {
            self.groups.push(Group { label, sample, documents: 0, kept: 0 });
            self.groups.len() as u16 - 1
        };
        match declared.filter(|&language| has_room || self.declared.contains_key(language)) {
            Some(language) => *self.declared.entry_ref(language).or_insert_with(|| add(language.into(), None)),
            None => *self
                .scripts
                .entry(script)
                .or_insert_with(|| add(format!("und-{}", script.escape_ascii()), Some(BinaryHeap::new()))),
        }
    }

    pub fn count(&mut self, facts: Facts, kept: bool) {
        let group = &mut self.groups[usize::from(facts.language)];
        group.documents += 1;
        group.kept += u64::from(kept);
        // Not by key itself: the least key of a cluster is often its keeper.
        let entry = (shuffled(facts.key, u64::MAX), facts.doc, kept);
        match &mut group.sample {
            Some(sample) if sample.len() < SAMPLE => sample.push(entry),
            Some(sample) => _ = sample.peek_mut().filter(|last| entry < **last).map(|mut last| *last = entry),
            None => {}
        }
    }

    pub fn retention(&self, view: &View) -> Result<Vec<Retention>> {
        // For each language: the documents that it stands for, those of them kept, and those examined.
        let mut found = BTreeMap::<(&str, Basis), (f64, f64, u64)>::new();
        for group in self.groups.iter().filter(|group| group.documents > 0) {
            let Some(sample) = &group.sample else {
                found.insert(
                    (&group.label, Basis::Declared),
                    (group.documents as f64, group.kept as f64, group.documents),
                );
                continue;
            };
            let weight = share(group.documents, sample.len() as u64);
            for &(_, doc, is_kept) in sample {
                let detected =
                    detect_language(&view.text(&view.document(doc)?)?).map(|language| (language, Basis::Detected));
                let (documents, kept, examined) =
                    found.entry(detected.unwrap_or((&group.label, Basis::Script))).or_default();
                (*documents, *kept, *examined) =
                    (*documents + weight, *kept + weight * f64::from(is_kept), *examined + 1);
            }
        }
        Ok(Retention::table(found))
    }
}

/// The language of the text's middle, where there is least boilerplate. A language that the detector
/// does not know comes out as a close call between others, so only a clear winner is named.
pub fn detect_language(text: &str) -> Option<&'static str> {
    let from = |at: usize| (at..).find(|&at| text.is_char_boundary(at)).unwrap_or(text.len());
    let start = from(text.len().saturating_sub(SAMPLE_BYTES) / 2);
    let found = whatlang::detect(&text[start..from((start + SAMPLE_BYTES).min(text.len()))])?;
    (found.confidence() >= 1.0).then(|| found.lang().code())
}

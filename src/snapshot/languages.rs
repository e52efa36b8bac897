//! Retention by language: the declared one, else one detected on a sample, else the script.

use std::collections::BTreeMap;

use hashbrown::HashMap;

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
    /// Documents, and whether each was kept. Only a script has a sample.
    sample: Option<Vec<(DocId, bool)>>,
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
                .or_insert_with(|| add(format!("und-{}", script.escape_ascii()), Some(Vec::new()))),
        }
    }

    /// Documents must come in order of key, which makes the first few a random sample.
    pub fn count(&mut self, number: u16, doc: DocId, kept: bool) {
        let group = &mut self.groups[usize::from(number)];
        group.documents += 1;
        group.kept += u64::from(kept);
        if let Some(sample) = group.sample.as_mut().filter(|sample| sample.len() < SAMPLE) {
            sample.push((doc, kept));
        }
    }

    pub fn retention(&self, view: &View) -> Result<Vec<Retention>> {
        let mut table = Vec::new();
        for group in self.groups.iter().filter(|group| group.documents > 0) {
            let row = |language: &str, basis, examined, kept, of| Retention {
                language: language.into(),
                basis,
                documents: (group.documents * examined + of / 2) / of,
                examined,
                retention: share(kept, examined),
            };
            let Some(sample) = &group.sample else {
                table.push(row(&group.label, Basis::Declared, group.documents, group.kept, group.documents));
                continue;
            };
            let mut found = BTreeMap::<Option<&str>, (u64, u64)>::new();
            for &(doc, kept) in sample {
                let counts = found.entry(detect(&view.text(&view.document(doc)?)?)).or_default();
                *counts = (counts.0 + 1, counts.1 + u64::from(kept));
            }
            table.extend(found.into_iter().map(|(language, (examined, kept))| {
                let basis = if language.is_some() { Basis::Detected } else { Basis::Script };
                row(language.unwrap_or(&group.label), basis, examined, kept, sample.len() as u64)
            }));
        }
        table.sort_by(|a, b| (b.documents, &a.language, a.basis).cmp(&(a.documents, &b.language, b.basis)));
        Ok(table)
    }
}

/// The language of the text's middle, where there is least boilerplate. A language that the detector
/// does not know comes out as a close call between others, so only a clear winner is named.
fn detect(text: &str) -> Option<&'static str> {
    let from = |at: usize| (at..).find(|&at| text.is_char_boundary(at)).unwrap_or(text.len());
    let start = from(text.len().saturating_sub(SAMPLE_BYTES) / 2);
    let found = whatlang::detect(&text[start..from((start + SAMPLE_BYTES).min(text.len()))])?;
    (found.confidence() >= 1.0).then(|| found.lang().code())
}

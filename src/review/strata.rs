//! Which stratum a document is reviewed in. Its row decides some, and only its text can decide the others.

use hashbrown::HashMap;

use crate::profile::Profile;
use crate::record::Document;
use crate::snapshot::{Manifest, detect_language};
use crate::store::{Content, ReviewStratum};

const SHORT_TOKENS: u32 = 50;
/// A language or script is a minority below this share of the candidates.
const MINORITY: f64 = 0.05;
/// Licences and notices stand at the start or the end.
const EDGE_BYTES: usize = 3000;
const LEGAL_PHRASES: [&str; 16] = [
    "all rights reserved",
    "applicable law",
    "copyright",
    "governed by",
    "hereby",
    "liabilit",
    "licensed under",
    "merchantability",
    "permission is granted",
    "privacy policy",
    "public license",
    "redistribut",
    "spdx-license",
    "terms and conditions",
    "terms of use",
    "warrant",
];

pub struct Strata {
    /// The share of the candidates in each language, and in each script.
    languages: HashMap<String, f64>,
    scripts: HashMap<[u8; 4], f64>,
}

impl Strata {
    /// `scripts` counts the candidates in each.
    pub fn new(manifest: &Manifest, scripts: HashMap<[u8; 4], u64>) -> Self {
        let (all, mut languages) = (manifest.counts.candidates.max(1) as f64, HashMap::<_, f64>::new());
        for row in &manifest.metrics.retention_by_language {
            *languages.entry(row.language.clone()).or_default() += row.documents as f64 / all;
        }
        Self { languages, scripts: scripts.into_iter().map(|(script, count)| (script, count as f64 / all)).collect() }
    }

    fn is_minority(&self, language: &str) -> bool {
        self.languages.get(language).is_none_or(|&share| share < MINORITY)
    }

    /// `General` means that the text must be read.
    pub fn of_row(&self, document: &Document, content: Content) -> ReviewStratum {
        let is_minority = match &document.language {
            Some(language) => self.is_minority(language),
            None => self.scripts.get(&content.script).is_none_or(|&share| share < MINORITY),
        };
        match document.treatment.profile {
            _ if content.tokens < SHORT_TOKENS => ReviewStratum::Short,
            // A source file's language is not one that people speak.
            Profile::Code => ReviewStratum::General,
            _ if is_minority => ReviewStratum::MinorityLanguage,
            _ => ReviewStratum::General,
        }
    }

    pub fn of_text(&self, document: &Document, text: &str) -> ReviewStratum {
        let (start, rest) = text.split_at(text.floor_char_boundary(EDGE_BYTES));
        let edges = [start, &rest[rest.floor_char_boundary(rest.len().saturating_sub(EDGE_BYTES))..]]
            .concat()
            .to_ascii_lowercase();
        let phrases = LEGAL_PHRASES.iter().filter(|&&phrase| edges.contains(phrase)).count();
        let is_detected_minority =
            || document.language.is_none() && detect_language(text).is_some_and(|found| self.is_minority(found));
        match document.treatment.profile {
            Profile::Code if phrases >= 2 => ReviewStratum::CodeLicense,
            Profile::Code => ReviewStratum::General,
            _ if is_detected_minority() => ReviewStratum::MinorityLanguage,
            // Nearly every page has a copyright line or two in its footer.
            _ if phrases >= 3 => ReviewStratum::Legal,
            _ => ReviewStratum::General,
        }
    }
}

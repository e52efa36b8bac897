//! The counts and digests of a membership. A freeze writes them, and `verify` works them out again.

use std::fmt::Write;

use sha2::{Digest, Sha256};

use super::manifest::{Counts, share};
use crate::ids::{DocKey, labelled};
use crate::store::{Part, Split};

#[derive(Default)]
pub struct Tally {
    counts: Counts,
    pub quarantined_tokens: u64,
    candidates: Sha256,
    members: Sha256,
    line: String,
}

impl Tally {
    /// Candidates must come in order of key.
    pub fn add(&mut self, key: DocKey, part: Part, duplicate_of: Option<DocKey>, repeats: u32, tokens: u32) {
        let (counts, tokens) = (&mut self.counts, u64::from(tokens));
        counts.candidates += 1;
        counts.tokens += tokens;
        self.line.clear();
        let _ = write!(self.line, "{key}");
        self.candidates.update(&self.line);
        self.candidates.update("\n");
        let _ = match duplicate_of {
            Some(keeper) => writeln!(self.line, " {part} {keeper}"),
            None if repeats > 1 => writeln!(self.line, " {part} {repeats}"),
            None => writeln!(self.line, " {part}"),
        };
        self.members.update(&self.line);
        match part {
            Part::Kept(split) => {
                let split = counts.splits.entry(split).or_default();
                (split.documents, split.rows, split.tokens) =
                    (split.documents + 1, split.rows + u64::from(repeats), split.tokens + tokens);
                counts.kept += 1;
            }
            Part::Duplicate => counts.duplicate += 1,
            Part::Quarantined => {
                (counts.quarantined, self.quarantined_tokens) =
                    (counts.quarantined + 1, self.quarantined_tokens + tokens)
            }
            Part::Withheld(reason) => *counts.withheld.entry(reason).or_default() += 1,
        }
    }

    /// The counts, the candidates' digest and the members' digest.
    pub fn finish(mut self) -> (Counts, Option<String>, Option<String>) {
        for split in Split::ALL {
            let split = self.counts.splits.entry(split).or_default();
            split.share = share(split.documents, self.counts.kept);
        }
        (self.counts, Some(labelled(self.candidates)), Some(labelled(self.members)))
    }
}

//! What the members of one set have in common, which identifies none of them.

use hashbrown::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::piece::{Piece, Pieces};

/// What this many members have is template. In a smaller set, so is what they all have.
pub fn template_members(members: usize) -> u32 {
    members.clamp(2, 5) as u32
}

/// The ways in which a hash is counted.
#[derive(Clone, Copy)]
pub enum Tally {
    Gram,
    Question,
    Passage,
    /// A choice, an answer or other prose.
    Detail,
}

impl Tally {
    fn key(self, hash: u64) -> u64 {
        hash.wrapping_add(self as u64 * 0x3c6e_f372_fe94_f82a)
    }
}

#[derive(Default)]
pub struct CensusTaker {
    /// Hashes of passage, question and choices, so that an item which is asked twice counts once.
    items: HashSet<[u64; 3]>,
    passages: HashSet<u64>,
    /// Each distinct item's keys, once for each.
    keys: Vec<u64>,
}

impl CensusTaker {
    /// `readings` are those of one member.
    pub fn count(&mut self, readings: &[Pieces]) {
        let written = &readings[0];
        let choices_in_any_order = written.choices.iter().fold(0u64, |sum, choice| sum.wrapping_add(choice.hash));
        let passage = written.passage.as_ref().map_or(0, |passage| passage.hash);
        if !self.items.insert([passage, xxh3_64(written.question.text.trim().as_bytes()), choices_in_any_order]) {
            return;
        }
        let mut keys = Vec::new();
        for pieces in readings {
            keys.push(Tally::Question.key(pieces.question.hash));
            keys.extend(pieces.question.grams.iter().chain(&pieces.choice_grams));
            keys.extend(pieces.choices.iter().map(|choice| Tally::Detail.key(choice.hash)));
            for detail in pieces.answers.iter().chain(&pieces.others) {
                keys.push(Tally::Detail.key(detail.hash));
                keys.extend(&detail.grams);
            }
            if let Some(passage) = &pieces.passage {
                keys.push(Tally::Passage.key(passage.hash));
                // Ten questions about one passage do not make a template of it.
                if self.passages.insert(passage.hash) {
                    keys.extend(&passage.grams);
                }
            }
        }
        keys.sort_unstable();
        keys.dedup();
        self.keys.extend(keys);
    }

    pub fn finish(mut self) -> Census {
        self.keys.sort_unstable();
        let shared = self.keys.chunk_by(u64::eq).filter(|run| run.len() > 1 && run[0] != 0);
        Census {
            shared: shared.map(|run| (run[0], run.len() as u32)).collect(),
            template_members: template_members(self.items.len()),
        }
    }
}

pub struct Census {
    shared: HashMap<u64, u32>,
    template_members: u32,
}

impl Census {
    /// How many items have it, given that one does.
    pub fn items_with(&self, tally: Tally, hash: u64) -> u32 {
        self.shared.get(&tally.key(hash)).copied().unwrap_or(1)
    }

    pub fn is_template(&self, tally: Tally, hash: u64) -> bool {
        self.items_with(tally, hash) >= self.template_members
    }

    pub fn has_template(&self, piece: &Piece) -> bool {
        piece.grams.iter().any(|&gram| self.is_template(Tally::Gram, gram))
    }

    pub fn is_all_template(&self, piece: &Piece) -> bool {
        !piece.grams.is_empty() && piece.grams.iter().all(|&gram| gram == 0 || self.is_template(Tally::Gram, gram))
    }
}

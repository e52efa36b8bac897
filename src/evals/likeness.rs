//! Members as the `short`, `ocr` and `log` profiles fold them, for records of those profiles.
//!
//! An alert with another time, or a page with misread letters, shares too few grams with its member. A sample of the
//! member's shingles says whether the two would be in one cluster, or whether the record holds the member.

use super::MemberRef;
use super::grams::GramTable;
use super::member::Member;
use crate::profile::{Profile, Treatment};
use crate::store::{Likeness, MatchKind};
use crate::text::Analysed;

const SAMPLE: usize = 48;
/// With fewer, a member is like too much else.
const FEWEST_TOKENS: usize = 4;

#[derive(Clone, Copy)]
pub struct Folding {
    pub profile: Profile,
    /// Units in a shingle, as in the default policy.
    units: usize,
    /// The Jaccard from which a record is the member. It is under the default policy's, since a sample is not exact.
    near: f32,
    /// The share of the member that one stretch of a longer record must hold, and the shingles that it needs for that.
    inside: Option<(f32, u32)>,
}

pub const FOLDINGS: [Folding; 3] = [
    Folding { profile: Profile::Short, units: 1, near: 0.6, inside: None },
    Folding { profile: Profile::Ocr, units: 6, near: 0.52, inside: Some((0.65, 50)) },
    Folding { profile: Profile::Log, units: 2, near: 0.9, inside: Some((0.95, 10)) },
];

impl Folding {
    /// The top half of each shingle, in the text's order.
    fn shingles(self, text: &str, analysed: &Analysed) -> Vec<u32> {
        let shingles = Treatment::of_page(self.profile).shingles(text, analysed, self.units);
        shingles.iter().map(|shingle| (shingle >> 32) as u32).collect()
    }
}

fn distinct(mut shingles: Vec<u32>) -> Vec<u32> {
    shingles.sort_unstable();
    shingles.dedup();
    shingles
}

/// The likenesses of a member's prompt, and of all of it.
pub fn of(member: &Member) -> Vec<Likeness> {
    let question = if member.core.is_empty() { &member.question } else { &member.core };
    let prompt = format!("{}\n{question}", member.passage);
    // A short answer would change little, but could be guessed by whether it tips the balance.
    let long_answer = member.answers.first().filter(|answer| answer.split_whitespace().count() >= 4);
    let rest: Vec<&str> = member.choices.iter().chain(long_answer).map(String::as_str).collect();
    let mut likenesses = Vec::new();
    if !rest.is_empty() {
        likenesses.extend(of_text(&format!("{prompt}\n{}", rest.join("\n"))));
    }
    if member.choices.is_empty() || prompt.split_whitespace().count() >= super::EVIDENCE {
        likenesses.extend(of_text(&prompt));
    }
    // What every alert of a set begins with is no instruction, and its copies have it too.
    if !member.core.is_empty() {
        likenesses.extend(of_text(&member.question).into_iter().filter(|whole| whole.profile == Profile::Log));
    }
    likenesses
}

fn of_text(text: &str) -> Vec<Likeness> {
    let analysed = Analysed::of_text(text);
    let likeness = |folding: Folding| {
        let shingles = distinct(folding.shingles(text, &analysed));
        let sample = shingles.iter().take(SAMPLE).map(|shingle| shingle.to_le_bytes()).collect();
        let says_enough = analysed.text_tokens() >= FEWEST_TOKENS && shingles.len() > 1;
        says_enough.then_some(Likeness { profile: folding.profile, shingles: shingles.len() as u32, sample })
    };
    FOLDINGS.into_iter().filter_map(likeness).collect()
}

/// The likenesses of all active members under one profile.
pub struct Gallery {
    folding: Folding,
    likenesses: Vec<(MemberRef, Likeness)>,
    /// The rarer shingles of each sample. Those of likeness `n` are numbered from `n * SAMPLE`.
    table: GramTable,
}

fn as_gram(shingle: u32) -> u64 {
    u64::from(shingle) << 32 | u64::from(shingle.wrapping_mul(0x9e37_79b9)) | 1
}

/// How many of a sample's shingles are looked up. The commonest would lead to most members.
fn looked_up(likeness: &Likeness) -> usize {
    (7 * likeness.sample.len()).div_ceil(10)
}

impl Gallery {
    pub fn new(folding: Folding, likenesses: Vec<(MemberRef, Likeness)>) -> Self {
        let mut holders = hashbrown::HashMap::<[u8; 4], u32>::new();
        for shingle in likenesses.iter().flat_map(|(_, likeness)| &likeness.sample) {
            *holders.entry(*shingle).or_default() += 1;
        }
        let mut grams = Vec::with_capacity(likenesses.len() * SAMPLE);
        for (number, (_, likeness)) in likenesses.iter().enumerate() {
            let mut rarest = likeness.sample.clone();
            rarest.sort_by_cached_key(|shingle| holders[shingle]);
            grams.extend(rarest[..looked_up(likeness)].iter().map(|&shingle| as_gram(u32::from_le_bytes(shingle))));
            grams.resize((number + 1) * SAMPLE, 0);
        }
        Self { folding, likenesses, table: GramTable::new(grams) }
    }

    /// Each member that the text is or holds, with how and how closely.
    pub fn search(&self, text: &str, analysed: &Analysed) -> Vec<(MemberRef, MatchKind, f32)> {
        let shingles = self.folding.shingles(text, analysed);
        let mut hits = Vec::new();
        let grams: Vec<u64> = shingles.iter().copied().map(as_gram).collect();
        self.table
            .find(&grams, false, |at, number| hits.push((number as usize / SAMPLE, at, number as usize % SAMPLE)));
        hits.sort_unstable();
        let shingles = distinct(shingles);
        let judge = |hits: &[(usize, usize, usize)]| {
            let (member, likeness) = &self.likenesses[hits[0].0];
            let near = self.jaccard(likeness, &shingles).map(|score| (MatchKind::Near, score));
            let (kind, score) = near.or_else(|| Some((MatchKind::Overlap, self.share_inside(likeness, hits)?)))?;
            // A score of 1 is for what is verbatim.
            Some((*member, kind, score.min(0.99)))
        };
        hits.chunk_by(|a, b| a.0 == b.0).filter_map(judge).collect()
    }

    /// An estimate, if it is high enough. `shingles` are the record's, distinct and in order.
    fn jaccard(&self, likeness: &Likeness, shingles: &[u32]) -> Option<f32> {
        let sizes = [likeness.shingles as f32, shingles.len() as f32];
        if sizes[0].min(sizes[1]) < self.folding.near * sizes[0].max(sizes[1]) {
            return None;
        }
        let is_shared = |shingle: &&[u8; 4]| shingles.binary_search(&u32::from_le_bytes(**shingle)).is_ok();
        let share = likeness.sample.iter().filter(is_shared).count() as f32 / likeness.sample.len() as f32;
        let shared = (share * sizes[0]).min(sizes[1]);
        Some(shared / (sizes[0] + sizes[1] - shared)).filter(|&jaccard| jaccard >= self.folding.near)
    }

    /// The largest share of the sample in one stretch of twice the member's length, if it is large enough.
    fn share_inside(&self, likeness: &Likeness, hits: &[(usize, usize, usize)]) -> Option<f32> {
        let (least, _) = self.folding.inside.filter(|&(_, shingles)| likeness.shingles >= shingles)?;
        let mut times_seen = [0u32; SAMPLE];
        let mut first = 0;
        let mut seen = 0;
        let mut most = 0;
        for &(_, at, shingle) in hits {
            seen += usize::from(times_seen[shingle] == 0);
            times_seen[shingle] += 1;
            while at - hits[first].1 > 2 * likeness.shingles as usize {
                times_seen[hits[first].2] -= 1;
                seen -= usize::from(times_seen[hits[first].2] == 0);
                first += 1;
            }
            most = most.max(seen);
        }
        Some(most as f32 / looked_up(likeness) as f32).filter(|&share| share >= least)
    }
}

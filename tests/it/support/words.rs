//! Seeded texts that share nothing unless a test makes them.

use super::{Value, doc, json};

pub fn words(seed: u64, count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut word = || (0..random.usize(4..9)).map(|_| random.lowercase()).collect::<String>();
    (0..count).map(|_| word()).collect::<Vec<_>>().join(" ")
}

/// The text with the words at these positions replaced.
pub fn edited(text: &str, positions: impl IntoIterator<Item = usize>) -> String {
    let mut words: Vec<String> = text.split(' ').map(String::from).collect();
    positions.into_iter().for_each(|at| words[at] += "x");
    words.join(" ")
}

/// The words of `text` in this range.
pub fn excerpt(text: &str, range: std::ops::Range<usize>) -> String {
    text.split(' ').take(range.end).skip(range.start).collect::<Vec<_>>().join(" ")
}

/// Distinct documents, whose ids are their seeds.
pub fn pages(seeds: std::ops::Range<u64>) -> Vec<Value> {
    seeds.map(|seed| doc(seed, words(seed, 60))).collect()
}

/// `text` in the middle of a page.
pub fn planted(text: &str) -> String {
    let seed = text.bytes().fold(7u64, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
    format!("{}\n{text}\n{}", words(seed, 150), words(!seed, 150))
}

pub fn question(number: u64) -> String {
    words(9_000_000 + number, 40)
}

/// A benchmark whose members are `q0`, `q1` and so on.
pub fn benchmark(numbers: std::ops::Range<u64>) -> Vec<Value> {
    numbers.map(|number| json!({"id": format!("q{number}"), "question": question(number), "answer": "42"})).collect()
}

/// Link `number` of a chain: near the links next to it (Jaccard 0.85), and no others (0.72).
pub fn link(chain: u64, number: usize) -> String {
    excerpt(&words(chain, 204 + 16 * number), 16 * number..204 + 16 * number)
}

//! Pure functions from text to its canonical form and tokens.
//!
//! Everything here feeds stored fingerprints, so it gives the same bits on every CPU and is covered
//! by [`digest`].

mod chars;
mod digest;
mod locate;
mod normalise;
mod presentation;
mod sequence;
mod tokens;

use std::cell::OnceCell;
use std::sync::LazyLock;

use fearless_simd::Level;
use sha2::{Digest, Sha256};

pub use chars::{Class, class_of, main_script};
pub use digest::{PROBES, digest};
pub use locate::Locator;
pub use normalise::{Normal, normalise};
pub use presentation::without_presentation;
pub use sequence::Sequence;
pub use tokens::{Tokens, hash_short, hash_token};

use crate::ids::CanonicalHash;

/// A document's normalised text, followed by the other strings of its record.
///
/// Deduplication reads the text alone; the contamination scan reads both.
pub struct Analysed {
    normal: Normal,
    text_bytes: usize,
    text_tokens: usize,
    canonical: OnceCell<CanonicalHash>,
    pub tokens: Tokens,
}

impl Analysed {
    pub fn new(text: &str, other_strings: &str) -> Self {
        let mut normal = normalise(text);
        let text_bytes = normal.len();
        normal.append(&normalise(other_strings));
        let tokens = Tokens::new(&normal);
        let text_tokens = tokens.count_before(text_bytes);
        Self { normal, text_bytes, text_tokens, canonical: OnceCell::new(), tokens }
    }

    pub fn of_text(text: &str) -> Self {
        Self::new(text, "")
    }

    /// The normalised text.
    pub fn text(&self) -> &str {
        &self.normal[..self.text_bytes]
    }

    /// How many of the tokens belong to the text. They come first.
    pub fn text_tokens(&self) -> usize {
        self.text_tokens
    }

    pub fn token(&self, index: usize) -> &str {
        &self.normal[self.tokens.range(index)]
    }

    pub fn canonical_hash(&self) -> CanonicalHash {
        self.hash_with(|normal| Sha256::digest(normal).into())
    }

    /// Works out the canonical hash with this SHA-256, unless it is known.
    pub fn hash_with(&self, sha256: impl FnOnce(&[u8]) -> [u8; 32]) -> CanonicalHash {
        *self.canonical.get_or_init(|| CanonicalHash(sha256(self.text().as_bytes())))
    }
}

/// The widest vectors that this CPU has, or no wider than AVX2 under `DEDUPD_SIMD=avx2`. Results are the same.
pub fn simd_level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) =
            Level::new().as_avx2().filter(|_| std::env::var_os("DEDUPD_SIMD").is_some_and(|name| name == "avx2"))
        {
            return Level::Avx2(avx2);
        }
        Level::new()
    });
    *LEVEL
}

/// Every vector width that this CPU can run, for tests that hold kernels equal to their plain twins.
#[cfg(test)]
pub fn simd_levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![best, Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend([best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)].into_iter().flatten());
    levels
}

/// Texts that mix long ASCII stretches with everything that leaves the vector path.
#[cfg(test)]
fn awkward_text() -> impl proptest::strategy::Strategy<Value = String> {
    use proptest::prelude::*;
    let piece = prop_oneof![
        4 => "[a-zA-Z0-9 ,.\n\t]{0,90}",
        1 => "[ \r\n\u{a0}\u{3000}\u{200b}\u{ad}\u{0}\u{7f}]{1,70}",
        1 => "[\u{300}-\u{30f}ÉßİΣςﬁ①Ａ-Ｚ¨\u{fdfa}\u{1100}\u{1161}\u{11a8}]{1,5}",
        1 => "[一-龥ぁ-んｶﾞก-๎а-яА-Я😀𠀀]{1,40}",
        1 => "\u{1b}(\\[[0-9;]{0,5}m?|\\]0;x\u{7}?|\\(B|)",
        1 => any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

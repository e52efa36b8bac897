//! The digest that ties stored fingerprints to the code that made them.

use sha2::{Digest, Sha256};

use super::Analysed;
use crate::ids::labelled;

/// Change this with any rule of the normaliser or tokeniser. The probes catch those who forget.
const RULES: &str = "normalizer.v1: ansi, nfkc-casefold, controls, white space; tokens.v1: L M N, unspaced alone";

/// Texts that between them exercise every rule.
pub const PROBES: [&str; 6] = [
    "  The QUICK brown fox,\r\n\tjumps over 13 lazy dogs: antidisestablishmentarianism (2*2=4) isn't short. ",
    "\x1b[1;31mERROR\x1b[0m \x1b]0;title\x07 soft\u{ad}hyphen zero\u{200b}width\u{feff}\0 \u{a0}\u{2028}end",
    "Cafe\u{301} İSTANBUL Straße ΟΔΥΣΣΕΥΣ ﬁn Ｆｕｌｌ ① x² ½ ㎞ 𝐁𝐨𝐥𝐝 Ꮳ ᲐᲑ 😀",
    "中文分词，日本語のｶﾞｲﾄﾞ ภาษาไทย ລາວ ខ្មែរ မြန်မာ ꦗꦮ ꆈꌠ བོད་ཡིག",
    "\u{1112}\u{1161}\u{11ab}글 नमस्ते क़ ﻻ مَرْحَبًا שָׁלוֹם ሰላም፡ዓለም Привет ١٢٣",
    "/* licence */ int main() { return a->b + 0x1f; } // 2024-05-01T10:00:00Z 10.0.0.1 \"s // t\" # note",
];

/// Covers the rules' label, and the normal form and token hashes of the probes.
pub fn digest() -> String {
    let mut digest = Sha256::new_with_prefix(RULES);
    for probe in PROBES.map(Analysed::of_text) {
        digest.update(probe.text());
        for gram in probe.tokens.sequence.grams(2, probe.text_tokens()).iter() {
            digest.update(gram.to_le_bytes());
        }
    }
    fail::fail_point!("changed-normaliser", |_| labelled(Sha256::new_with_prefix(RULES)));
    labelled(digest)
}

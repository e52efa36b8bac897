//! Texts and envelopes as they lie in a segment.

use lz4_flex::block;
use xxhash_rust::xxh3::xxh3_64;

use crate::record::Envelope;

const PLAIN: u8 = 0;
const LZ4: u8 = 1;
const HEADER: usize = 5;
/// LZ4 finds next to nothing in fewer bytes than this.
const WORTH_COMPRESSING: usize = 512;

/// Four bytes of checksum, a codec byte, and the contents. Workers pack, so that the writer need only write.
#[derive(Clone, Default)]
pub struct Packed(pub(super) Vec<u8>);

fn checksum(bytes: &[u8]) -> [u8; 4] {
    (xxh3_64(bytes) as u32).to_le_bytes()
}

impl Packed {
    pub fn text(text: &str) -> Self {
        Self::new(text.as_bytes())
    }

    pub fn envelope(envelope: &Envelope) -> Self {
        let buffer = Vec::with_capacity(envelope.json.len() + 32);
        Self::new(&postcard::to_extend(envelope, buffer).expect("an envelope holds nothing that postcard refuses"))
    }

    fn new(contents: &[u8]) -> Self {
        let mut bytes = if contents.len() < WORTH_COMPRESSING {
            [&[PLAIN; HEADER], contents].concat()
        } else {
            [&[LZ4; HEADER], block::compress_prepend_size(contents).as_slice()].concat()
        };
        let sum = checksum(&bytes[4..]);
        bytes[..4].copy_from_slice(&sum);
        Self(bytes)
    }

    /// All after the checksum, unless any byte has changed.
    pub(super) fn contents(&self) -> Option<&[u8]> {
        self.0.split_first_chunk().filter(|&(&sum, rest)| sum == checksum(rest)).map(|(_, rest)| rest)
    }

    fn unpack(&self) -> Option<Vec<u8>> {
        match self.contents()?.split_first()? {
            (&PLAIN, contents) => Some(contents.to_vec()),
            (&LZ4, contents) => block::decompress_size_prepended(contents).ok(),
            _ => None,
        }
    }

    pub fn to_text(&self) -> Option<String> {
        Some(simdutf8::basic::from_utf8(&self.unpack()?).ok()?.to_owned())
    }

    pub fn to_envelope(&self) -> Option<Envelope> {
        postcard::from_bytes(&self.unpack()?).ok()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]
        #[test]
        fn a_text_comes_back_whole_or_not_at_all(text in "[a-cé ]{0,1200}", at in any::<prop::sample::Index>(), bit in 0..8u8) {
            let mut packed = Packed::text(&text);
            prop_assert_eq!(packed.to_text(), Some(text));
            *at.get_mut(&mut packed.0) ^= 1u8 << bit;
            prop_assert_eq!(packed.to_text(), None);
        }
    }
}

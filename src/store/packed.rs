//! Texts and envelopes as they lie in a segment.

use lz4_flex::block;
use xxhash_rust::xxh3::xxh3_64;

use crate::buffer::Buffer;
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
    pub fn text(text: &str, may_compress: bool) -> Self {
        Self::new(text.as_bytes(), may_compress)
    }

    pub fn envelope(envelope: &Envelope) -> Self {
        let buffer = Vec::with_capacity(envelope.json.len() + 32);
        Self::new(
            &postcard::to_extend(envelope, buffer).expect("an envelope holds nothing that postcard refuses"),
            true,
        )
    }

    /// Bytes that fail their checksum.
    pub(super) fn damaged() -> Self {
        Self(vec![0; HEADER - 1])
    }

    fn new(contents: &[u8], may_compress: bool) -> Self {
        let mut bytes = if !may_compress || contents.len() < WORTH_COMPRESSING {
            [&[PLAIN; HEADER], contents].concat()
        } else {
            let mut block = Buffer::to_overwrite(block::get_maximum_output_size(contents.len()));
            let length = block::compress_into(contents, &mut block).expect("it has room for the worst case");
            [&[LZ4; HEADER][..], &(contents.len() as u32).to_le_bytes(), &block[..length]].concat()
        };
        let sum = checksum(&bytes[4..]);
        bytes[..4].copy_from_slice(&sum);
        Self(bytes)
    }

    /// All after the checksum, unless any byte has changed.
    pub(super) fn contents(&self) -> Option<&[u8]> {
        self.0.split_first_chunk().filter(|&(&sum, rest)| sum == checksum(rest)).map(|(_, rest)| rest)
    }

    fn unpack<T>(&self, read: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        match self.contents()?.split_first()? {
            (&PLAIN, contents) => read(contents),
            (&LZ4, contents) => {
                let (length, block) = block::uncompressed_size(contents).ok()?;
                let mut contents = Buffer::zeroed(length);
                block::decompress_into(block, &mut contents).ok().and_then(|length| read(&contents[..length]))
            }
            _ => None,
        }
    }

    pub fn to_text(&self) -> Option<String> {
        self.unpack(|bytes| Some(simdutf8::basic::from_utf8(bytes).ok()?.to_owned()))
    }

    pub fn to_envelope(&self) -> Option<Envelope> {
        self.unpack(|bytes| postcard::from_bytes(bytes).ok())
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
            let mut packed = Packed::text(&text, true);
            prop_assert_eq!(packed.to_text(), Some(text));
            *at.get_mut(&mut packed.0) ^= 1u8 << bit;
            prop_assert_eq!(packed.to_text(), None);
        }
    }
}

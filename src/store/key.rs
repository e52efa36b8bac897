//! Keys are their parts end to end, with numbers big-endian, so that bytes sort as values do.

use crate::ids::{Commit, DocId, DocKey, IndexId, SegmentId, SetId, SnapshotId};

/// Those of the rows that each document has fit without an allocation.
pub type KeyBytes = smallvec::SmallVec<[u8; 24]>;

pub trait Key: Sized {
    fn write(&self, bytes: &mut KeyBytes);
    fn read(bytes: &mut &[u8]) -> Option<Self>;
}

impl<const N: usize> Key for [u8; N] {
    fn write(&self, bytes: &mut KeyBytes) {
        bytes.extend_from_slice(self);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        bytes.split_off(..N)?.try_into().ok()
    }
}

/// A name runs to the end of its key.
impl Key for String {
    fn write(&self, bytes: &mut KeyBytes) {
        bytes.extend_from_slice(self.as_bytes());
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(std::mem::take(bytes).to_vec()).ok()
    }
}

macro_rules! converted {
    ($($key:ty: $into:expr, $from:expr;)*) => {$(
        impl Key for $key {
            fn write(&self, bytes: &mut KeyBytes) {
                ($into)(*self).write(bytes);
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Key::read(bytes).map($from)
            }
        }
    )*};
}

converted! {
    (): |()| [0u8; 0], |[]: [u8; 0]| ();
    u8: u8::to_be_bytes, u8::from_be_bytes;
    u32: u32::to_be_bytes, u32::from_be_bytes;
    u64: u64::to_be_bytes, u64::from_be_bytes;
    DocId: |DocId(inner)| inner, DocId;
    IndexId: |IndexId(inner)| inner, IndexId;
    SegmentId: |SegmentId(inner)| inner, SegmentId;
    SetId: |SetId(inner)| inner, SetId;
    SnapshotId: |SnapshotId(inner)| inner, SnapshotId;
    Commit: |Commit(inner)| inner, Commit;
    DocKey: |DocKey(inner)| inner, DocKey;
}

macro_rules! tuple {
    ($($part:ident $index:tt),*) => {
        impl<$($part: Key),*> Key for ($($part,)*) {
            fn write(&self, bytes: &mut KeyBytes) {
                $(self.$index.write(bytes);)*
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Some(($($part::read(bytes)?,)*))
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);

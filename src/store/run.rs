//! One file of bucket entries in order of key, which never changes.
//!
//! Keys are hashes, so a key's page is worked out and needs no index: a lookup is one small read. Pages are left
//! partly empty, and what does not fit in its own goes to the next.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::rows::Run;
use crate::error::{Error, IoContext, Result};
use crate::ids::{DocId, IndexId};

const ENTRY_BYTES: usize = 12;
/// A page is so many entries, and four bytes of checksum.
const SLOTS: usize = 85;
const PAGE_BYTES: usize = SLOTS * ENTRY_BYTES + 4;
/// The entries of an average page.
const USUALLY_FILLED: u64 = 72;
/// The pages that are read or written at once when all are.
const STRETCH_PAGES: u64 = 64;
/// No document has this number, and no key sorts after this one.
const VACANT: Entry = Entry(u64::MAX, DocId(u32::MAX));

type Page = [u8; PAGE_BYTES];

/// A bucket's key and a document, packed to spare the padding.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Entry(pub u64, pub DocId);

impl Entry {
    /// An index's number, then seven bytes of a hash. So one table and one log serve every index.
    pub fn key(index: IndexId, hash: u64) -> u64 {
        u64::from(index.0) << 56 | hash >> 8
    }

    pub fn index_of(key: u64) -> IndexId {
        IndexId((key >> 56) as u8)
    }

    fn from_bytes(&[key @ .., a, b, c, d]: &[u8; ENTRY_BYTES]) -> Self {
        Self(u64::from_le_bytes(key), DocId(u32::from_le_bytes([a, b, c, d])))
    }

    fn write_to(self, slot: &mut [u8; ENTRY_BYTES]) {
        let Self(key, DocId(doc)) = self;
        slot[..8].copy_from_slice(&key.to_le_bytes());
        slot[8..].copy_from_slice(&doc.to_le_bytes());
    }
}

impl Run {
    pub(super) fn file_name(&self) -> String {
        format!("{:016x}.run", self.number)
    }

    pub(super) fn bytes(&self) -> u64 {
        self.pages * PAGE_BYTES as u64
    }

    /// The first page that can hold this key.
    fn page_of(&self, key: u64) -> u64 {
        ((u128::from(key << 8) * u128::from(self.entries / USUALLY_FILLED)) >> 64) as u64
    }

    /// It also tells a page from one that belongs elsewhere.
    fn checksum(&self, number: u64, page: &Page) -> [u8; 4] {
        (xxh3_64_with_seed(&page[..PAGE_BYTES - 4], self.number ^ number) as u32).to_le_bytes()
    }
}

/// Takes entries in order of key.
pub struct RunWriter<'a> {
    run: Run,
    file: BufWriter<&'a File>,
    page: Page,
    filled: usize,
}

impl<'a> RunWriter<'a> {
    pub fn new(file: &'a File, index: IndexId, entries: u64) -> io::Result<Self> {
        // At random, so that no backup has another file of this name, even from before a repair.
        let run = Run { number: getrandom::u64().map_err(io::Error::other)?, index, entries, pages: 0 };
        let file = BufWriter::with_capacity(4 * STRETCH_PAGES as usize * PAGE_BYTES, file);
        Ok(Self { run, file, page: [u8::MAX; PAGE_BYTES], filled: 0 })
    }

    pub fn extend(&mut self, entries: &[Entry]) -> io::Result<()> {
        for entry in entries {
            self.turn_to(self.run.page_of(entry.0))?;
            entry.write_to(&mut self.page.as_chunks_mut().0[self.filled]);
            self.filled += 1;
            if self.filled == SLOTS {
                self.turn()?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn turn_to(&mut self, page: u64) -> io::Result<()> {
        (self.run.pages..page).try_for_each(|_| self.turn())
    }

    fn turn(&mut self) -> io::Result<()> {
        let checksum = self.run.checksum(self.run.pages, &self.page);
        self.page[PAGE_BYTES - 4..].copy_from_slice(&checksum);
        self.file.write_all(&self.page)?;
        (self.page, self.filled, self.run.pages) = ([u8::MAX; PAGE_BYTES], 0, self.run.pages + 1);
        Ok(())
    }

    /// The last page is never full, so every lookup ends inside the file.
    pub fn finish(mut self) -> io::Result<Run> {
        self.turn_to(self.run.page_of(u64::MAX))?;
        self.turn().and_then(|()| self.file.flush()).map(|()| self.run)
    }
}

/// It can be read for as long as it is held, even once it is deleted.
pub struct OpenRun {
    pub run: Run,
    pub path: PathBuf,
    file: File,
}

impl OpenRun {
    pub fn open(folder: &Path, run: Run) -> Result<Self> {
        let path = folder.join(run.file_name());
        match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(Error::Corrupt(format!("{} is missing", path.display())))
            }
            file => Ok(Self { run, file: file.at(path.display())?, path }),
        }
    }

    fn read(&self, first: u64, pages: &mut [Page]) -> Result<()> {
        let is_whole = match self.file.read_exact_at(pages.as_flattened_mut(), first * PAGE_BYTES as u64) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => false,
            read => read.at(self.path.display()).map(|()| {
                pages.iter().zip(first..).all(|(page, number)| page.ends_with(&self.run.checksum(number, page)))
            })?,
        };
        if is_whole { Ok(()) } else { Err(Error::Corrupt(format!("{} fails its checksum", self.path.display()))) }
    }

    /// Adds the documents that it has under `key` to `bucket`.
    pub fn read_bucket(&self, key: u64, bucket: &mut Vec<DocId>) -> Result<()> {
        let mut page = [[0; PAGE_BYTES]];
        for number in self.run.page_of(key).. {
            self.read(number, &mut page)?;
            let slots = page[0].as_chunks().0;
            let from = slots.partition_point(|slot| Entry::from_bytes(slot).0 < key);
            for entry in slots[from..].iter().map(Entry::from_bytes) {
                if entry.0 != key || entry == VACANT {
                    return Ok(());
                }
                bucket.push(entry.1);
            }
        }
        Ok(())
    }

    /// Every entry in order, a few thousand at a time.
    pub fn stretches(&self) -> impl Iterator<Item = Result<Vec<Entry>>> {
        let mut pages = vec![[0; PAGE_BYTES]; STRETCH_PAGES as usize];
        (0..self.run.pages).step_by(pages.len()).map(move |first| {
            let pages = &mut pages[..STRETCH_PAGES.min(self.run.pages - first) as usize];
            self.read(first, pages)?;
            let mut entries = Vec::with_capacity(pages.len() * SLOTS);
            for slots in pages.iter().map(|page| page.as_chunks().0) {
                let filled = slots.partition_point(|slot| Entry::from_bytes(slot) != VACANT);
                entries.extend(slots[..filled].iter().map(Entry::from_bytes));
            }
            Ok(entries)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn crowded_keys_are_found_past_their_page_and_damage_is_noticed(
            buckets in prop::collection::btree_map(prop_oneof![any::<u64>(), 0..9999u64, !9999u64..], 1..200u32, 1..30),
            flipped in any::<prop::sample::Index>(),
        ) {
            let index = IndexId(u8::MAX);
            let buckets = std::collections::BTreeMap::from_iter(buckets.iter().map(|(&hash, &size)| (Entry::key(index, hash), size)));
            let entries = Vec::from_iter(buckets.iter().flat_map(|(&key, &size)| (0..size).map(move |doc| Entry(key, DocId(doc)))));
            let draft = tempfile::NamedTempFile::new().unwrap();
            let mut writer = RunWriter::new(draft.as_file(), index, entries.len() as u64).unwrap();
            writer.extend(&entries).unwrap();
            let run = OpenRun { run: writer.finish().unwrap(), path: draft.path().into(), file: draft.reopen().unwrap() };

            prop_assert!(run.stretches().flat_map(Result::unwrap).eq(entries));
            for key in buckets.keys().copied().chain([0, 1 << 63, u64::MAX].map(|hash| Entry::key(index, hash))) {
                let mut found = Vec::new();
                run.read_bucket(key, &mut found).unwrap();
                prop_assert_eq!(found, Vec::from_iter((0..buckets.get(&key).copied().unwrap_or(0)).map(DocId)));
            }
            let (at, mut byte) = (flipped.index(run.run.bytes() as usize) as u64, [0]);
            run.file.read_exact_at(&mut byte, at).and_then(|()| run.file.write_all_at(&[byte[0] ^ 1], at)).unwrap();
            prop_assert!(run.stretches().any(|stretch| matches!(stretch, Err(Error::Corrupt(_)))));
        }
    }
}

//! Sorts more items than fit in memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::iter;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Context;
use crate::error::{Error, IoContext, Result};

/// Items are sorted a share of the memory budget at a time, and each full run goes to an unnamed file.
pub struct Sorter<'a, T> {
    scratch: &'a Path,
    stopping: &'a AtomicBool,
    capacity: usize,
    items: Vec<T>,
    runs: Vec<(File, usize)>,
}

impl<'a, T: Ord + Clone + Serialize + DeserializeOwned> Sorter<'a, T> {
    pub fn new(context: Context<'a>) -> Self {
        Self::with_capacity(context.scratch, context.stopping, context.memory / 32 / size_of::<T>())
    }

    pub fn with_capacity(scratch: &'a Path, stopping: &'a AtomicBool, capacity: usize) -> Self {
        // Pages that are reserved and never touched cost nothing, and growing would copy.
        Self { scratch, stopping, capacity, items: Vec::with_capacity(capacity), runs: Vec::new() }
    }

    pub fn push(&mut self, item: T) -> Result<()> {
        // Every pass of every long job comes through here.
        if self.stopping.load(Ordering::Relaxed) {
            return Err(Error::Stopping);
        }
        self.items.push(item);
        if self.items.len() >= self.capacity { self.spill().at(self.scratch.display()) } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        self.items.sort_unstable();
        let (mut file, count) =
            (BufWriter::with_capacity(1 << 16, tempfile::tempfile_in(self.scratch)?), self.items.len());
        let mut buffer = [0; 256];
        for item in self.items.drain(..) {
            let length = postcard::to_slice(&item, &mut buffer[1..]).map_err(io::Error::other)?.len();
            buffer[0] = length as u8;
            file.write_all(&buffer[..=length])?;
        }
        self.runs.push((file.into_inner()?, count));
        Ok(())
    }

    /// All items in order. It can be called again.
    pub fn sorted(&mut self) -> Result<impl Iterator<Item = Result<T>>> {
        self.items.sort_unstable();
        let mut sources: Vec<Box<dyn Iterator<Item = io::Result<T>>>> =
            vec![Box::new(self.items.iter().cloned().map(Ok))];
        for (file, count) in &mut self.runs {
            file.rewind().at(self.scratch.display())?;
            let (mut file, mut buffer) = (BufReader::with_capacity(1 << 16, file), [0; 256]);
            sources.push(Box::new((0..*count).map(move |_| {
                file.read_exact(&mut buffer[..1])?;
                let length = usize::from(buffer[0]);
                file.read_exact(&mut buffer[..length])?;
                postcard::from_bytes(&buffer[..length]).map_err(io::Error::other)
            })));
        }
        let (mut heads, mut unread, scratch) =
            (BinaryHeap::new(), (0..sources.len()).collect::<Vec<_>>(), self.scratch);
        Ok(iter::from_fn(move || {
            while let Some(source) = unread.pop() {
                match sources[source].next() {
                    Some(Ok(item)) => heads.push(Reverse((item, source))),
                    Some(Err(error)) => return Some(Err(error).at(scratch.display())),
                    None => {}
                }
            }
            let Reverse((item, source)) = heads.pop()?;
            unread.push(source);
            Some(Ok(item))
        }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn spilling_changes_nothing(mut items in prop::collection::vec(any::<(u8, u64)>(), 0..100), capacity in 1..40usize) {
            let (scratch, stopping) = (std::env::temp_dir(), AtomicBool::new(false));
            let mut sorter = Sorter::with_capacity(&scratch, &stopping, capacity);
            items.iter().for_each(|&item| sorter.push(item).unwrap());
            items.sort_unstable();
            for _ in 0..2 {
                prop_assert_eq!(&sorter.sorted().unwrap().collect::<Result<Vec<_>>>().unwrap(), &items);
            }
        }
    }
}

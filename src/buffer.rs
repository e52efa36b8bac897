//! Working vectors that a thread uses again for its next document.
//!
//! Documents come in every size, so the allocator would hand out memory that has left the cache.

use std::cell::{Cell, RefCell};
use std::ops::{Deref, DerefMut};
use std::thread::LocalKey;

/// None that is larger is kept.
const MOST_BYTES: usize = 512 << 10;

thread_local!(static MOST_SPARE: Cell<usize> = const { Cell::new(0) });

/// Lets this thread keep a few of each type. Hundreds of threads may answer requests, so those keep none.
pub fn keep_spares() {
    MOST_SPARE.set(4);
}

/// It may have far more room than it needs, so what outlives a document is copied out of it.
#[derive(Debug, PartialEq)]
pub struct Buffer<T: Element>(Vec<T>);

pub trait Element: Copy + Default + 'static {
    fn spare() -> &'static LocalKey<RefCell<Vec<Vec<Self>>>>;
}

macro_rules! elements {
    ($($element:ty),*) => {$(
        impl Element for $element {
            fn spare() -> &'static LocalKey<RefCell<Vec<Vec<Self>>>> {
                thread_local!(static SPARE: RefCell<Vec<Vec<$element>>> = const { RefCell::new(Vec::new()) });
                &SPARE
            }
        }
    )*};
}

elements!(u8, u16, u32, u64);

impl<T: Element> Buffer<T> {
    fn stale(capacity: usize) -> Self {
        let spare = T::spare().with_borrow_mut(Vec::pop).filter(|spare| spare.capacity() >= capacity);
        Self(spare.unwrap_or_else(|| Vec::with_capacity(capacity)))
    }

    pub fn with_capacity(capacity: usize) -> Self {
        let mut buffer = Self::stale(capacity);
        buffer.clear();
        buffer
    }

    pub fn zeroed(length: usize) -> Self {
        Self::with_capacity(length).resized(length)
    }

    /// It may hold what its last use left, so all that is read must be written first.
    pub fn to_overwrite(length: usize) -> Self {
        Self::stale(length).resized(length)
    }

    fn resized(mut self, length: usize) -> Self {
        self.resize(length, T::default());
        self
    }
}

impl<T: Element> Drop for Buffer<T> {
    fn drop(&mut self) {
        T::spare().with_borrow_mut(|spare| {
            if spare.len() < MOST_SPARE.get() && self.capacity() * size_of::<T>() <= MOST_BYTES {
                spare.push(std::mem::take(&mut self.0));
            }
        });
    }
}

impl<T: Element> Deref for Buffer<T> {
    type Target = Vec<T>;

    #[inline(always)]
    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T: Element> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

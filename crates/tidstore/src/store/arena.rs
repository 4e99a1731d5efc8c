//! One vector of words that holds every node and leaf of a tree.

use std::ops::{Deref, DerefMut};

/// The index of a word that is always zero. A failed search lands here, so its caller needs no branch.
pub(super) const NOTHING: usize = 0;
/// Where the root starts. It always has 256 slots and never moves, so the first step of a lookup is one load.
pub(super) const ROOT: usize = 1;

/// PostgreSQL's slabs spend a 31st on top of each full node, so with less to spare the arena stays the smaller.
const GROWTH_DIVISOR: usize = 32;
const MIN_GROWTH_WORDS: usize = 128;

/// Hands out runs of zeroed words by index. It has no words at all until it is [opened](Self::open).
#[derive(Clone, Default)]
pub(super) struct Arena {
    words: Vec<u64>,
    /// For each length, the latest freed run or `NOTHING`. A freed run's first word is the one before it.
    freed: Vec<usize>,
}

impl Arena {
    pub(super) const fn new() -> Self {
        Self { words: Vec::new(), freed: Vec::new() }
    }

    /// Makes the word at `NOTHING`, and an empty root.
    pub(super) fn open(&mut self) {
        debug_assert!(self.words.is_empty());
        self.allocate(ROOT + 256);
    }

    pub(super) fn allocate(&mut self, len: usize) -> usize {
        if let Some(head) = self.freed.get_mut(len).filter(|head| **head != NOTHING) {
            let start = std::mem::replace(head, self.words[*head] as usize);
            self.words[start..start + len].fill(0);
            return start;
        }
        let start = self.words.len();
        if start + len > self.words.capacity() {
            self.words.reserve_exact(len.max(start / GROWTH_DIVISOR).max(MIN_GROWTH_WORDS));
        }
        self.words.resize(start + len, 0);
        start
    }

    pub(super) fn free(&mut self, start: usize, len: usize) {
        if self.freed.len() <= len {
            self.freed.resize(len + 1, NOTHING);
        }
        self.words[start] = std::mem::replace(&mut self.freed[len], start) as u64;
    }

    pub(super) fn clear(&mut self) {
        self.words.clear();
        self.freed.clear();
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.words.shrink_to_fit();
        self.freed.shrink_to_fit();
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.words.capacity() * size_of::<u64>() + self.freed.capacity() * size_of::<usize>()
    }
}

impl Deref for Arena {
    type Target = [u64];

    #[inline]
    fn deref(&self) -> &[u64] {
        &self.words
    }
}

impl DerefMut for Arena {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.words
    }
}

//! The offsets of one page, in the one word that a bottom node has for it.
//!
//! ```text
//! bit 63 62
//!      0     a bitmap of the offsets 0 to 62; zero is a page without TIDs
//!      1  0  three 16-bit offsets, the last repeated if the page has fewer; and how many directly follow the first
//!      1  1  a bitmap leaf in the arena: its length in words (bits 0 to 15) and its place (16 to 61)
//! ```
//!
//! PostgreSQL's `BlocktableEntry` has the last two forms. The first saves the leaf, and its cache miss, for any table
//! whose rows are wider than about 128 bytes. The count in the second does the same for a page that a purge has emptied.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::arena::{Arena, NOTHING};

const MAX_INLINE_OFFSET: u16 = 62;
const MAX_EMBEDDED: usize = 3;
const MAX_FOLLOWING: u16 = (1 << 14) - 1;
const EMBEDDED_TAG: u64 = 0b10 << 62;
const LEAF_TAG: u64 = 0b11 << 62;

#[derive(Clone, Copy, Debug)]
pub(super) struct Page(pub(super) u64);

#[inline(always)]
fn has_bit(word: u64, offset: u16) -> bool {
    word >> (offset % 64) & 1 != 0
}

impl Page {
    pub(super) const EMPTY: Self = Self(0);

    #[inline(always)]
    pub(super) fn is_inline(self) -> bool {
        self.0 < EMBEDDED_TAG
    }

    #[inline(always)]
    fn is_leaf(self) -> bool {
        self.0 >= LEAF_TAG
    }

    #[inline(always)]
    fn leaf_start(self) -> usize {
        ((self.0 & !LEAF_TAG) >> 16) as usize
    }

    #[inline(always)]
    fn leaf_words(self) -> usize {
        usize::from(self.0 as u16)
    }

    #[inline(always)]
    fn embedded(self) -> [u16; MAX_EMBEDDED] {
        [self.0 as u16, (self.0 >> 16) as u16, (self.0 >> 32) as u16]
    }

    #[inline(always)]
    fn following(self) -> u16 {
        (self.0 >> 48) as u16 & MAX_FOLLOWING
    }

    #[inline(always)]
    pub(super) fn contains(self, words: &[u64], offset: u16) -> bool {
        if self.is_inline() {
            self.inline_contains(offset)
        } else if self.is_leaf() {
            has_bit(words[self.leaf_word(offset)], offset)
        } else {
            self.embeds(offset)
        }
    }

    /// The answer if the page [is inline](Self::is_inline).
    #[inline(always)]
    pub(super) fn inline_contains(self, offset: u16) -> bool {
        has_bit(self.0, offset.min(MAX_INLINE_OFFSET + 1))
    }

    /// The answer for a page that is not inline, given the word at [`leaf_word`](Self::leaf_word). It has no branch.
    #[inline(always)]
    pub(super) fn tagged_contains(self, leaf_word: u64, offset: u16) -> bool {
        select_unpredictable(self.is_leaf(), has_bit(leaf_word, offset), self.embeds(offset))
    }

    /// The index of the leaf's word for `offset`, or `NOTHING` if there is no such word.
    #[inline(always)]
    pub(super) fn leaf_word(self, offset: u16) -> usize {
        let word = usize::from(offset / 64);
        select_unpredictable(self.is_leaf() & (word < self.leaf_words()), self.leaf_start().wrapping_add(word), NOTHING)
    }

    #[inline(always)]
    fn embeds(self, offset: u16) -> bool {
        let [a, b, c] = self.embedded();
        (offset.wrapping_sub(a) <= self.following()) | (b == offset) | (c == offset)
    }

    /// The page with `offsets` added, and how many of them are new. `offsets` is ascending and not empty.
    #[inline]
    pub(super) fn with(self, arena: &mut Arena, offsets: &[u16]) -> (Self, usize) {
        let highest = offsets[offsets.len() - 1];
        let span = highest - offsets[0];
        if self.is_inline() && highest <= MAX_INLINE_OFFSET {
            let bits = offsets.iter().fold(self.0, |bits, offset| bits | 1 << offset);
            (Self(bits), if self.0 == 0 { offsets.len() } else { (bits ^ self.0).count_ones() as usize })
        } else if self.0 == 0 && usize::from(span) + 1 == offsets.len() && span <= MAX_FOLLOWING {
            (Self(Self::tagged(arena, &offsets[..1]).0 | u64::from(span) << 48), offsets.len())
        } else if self.0 == 0 {
            (Self::tagged(arena, offsets), offsets.len())
        } else if self.leaf_word(highest) != NOTHING {
            let new = offsets.iter().filter(|&&offset| !self.contains(arena, offset)).count();
            set_bits(&mut arena[self.leaf_start()..], offsets);
            (self, new)
        } else {
            self.rebuilt_with(arena, offsets)
        }
    }

    fn rebuilt_with(self, arena: &mut Arena, offsets: &[u16]) -> (Self, usize) {
        let mut merged: Vec<_> = self.offsets(arena).collect();
        let before = merged.len();
        merged.extend_from_slice(offsets);
        merged.sort();
        merged.dedup();
        if self.is_leaf() {
            arena.free(self.leaf_start(), self.leaf_words());
        }
        (Self::tagged(arena, &merged), merged.len() - before)
    }

    fn tagged(arena: &mut Arena, offsets: &[u16]) -> Self {
        let last = offsets.len() - 1;
        if offsets.len() <= MAX_EMBEDDED {
            let lanes = (0..MAX_EMBEDDED).map(|lane| u64::from(offsets[lane.min(last)]) << (16 * lane));
            return Self(lanes.fold(EMBEDDED_TAG, |word, lane| word | lane));
        }
        let len = usize::from(offsets[last] / 64) + 1;
        let start = arena.allocate(len);
        set_bits(&mut arena[start..], offsets);
        Self(LEAF_TAG | (start as u64) << 16 | len as u64)
    }

    #[inline]
    pub(super) fn offsets(self, words: &[u64]) -> Offsets<'_> {
        let mut offsets = Offsets { bits: 0, base: 0, later_words: &[], run: 0..0, later_embedded: 0 };
        if self.is_inline() {
            offsets.bits = self.0;
        } else if self.is_leaf() {
            offsets.bits = words[self.leaf_start()];
            offsets.later_words = &words[self.leaf_start()..][1..self.leaf_words()];
        } else {
            let first = u32::from(self.0 as u16);
            offsets.run = first..first + u32::from(self.following()) + 1;
            offsets.later_embedded = (self.0 >> 16) as u32;
        }
        offsets
    }
}

/// Gathers each word in a register, since setting bits in memory would wait on the store before.
fn set_bits(leaf: &mut [u64], offsets: &[u16]) {
    let (mut word, mut bits) = (0, 0);
    for &offset in offsets {
        if usize::from(offset / 64) != word {
            leaf[word] |= bits;
            (word, bits) = (usize::from(offset / 64), 0);
        }
        bits |= 1 << (offset % 64);
    }
    leaf[word] |= bits;
}

/// A page's offsets in ascending order. Embedded ones are read as bitmaps that start at them.
#[derive(Clone, Debug)]
pub(super) struct Offsets<'a> {
    bits: u64,
    base: u16,
    later_words: &'a [u64],
    run: Range<u32>,
    later_embedded: u32,
}

impl Iterator for Offsets<'_> {
    type Item = u16;

    #[inline(always)]
    fn next(&mut self) -> Option<u16> {
        while self.bits == 0 {
            if let Some((&word, later_words)) = self.later_words.split_first() {
                (self.bits, self.base, self.later_words) = (word, self.base + 64, later_words);
            } else if !self.run.is_empty() {
                (self.bits, self.base) = (u64::MAX >> (64 - self.run.len().min(64)), self.run.start as u16);
                self.run.start += 64;
            } else if self.later_embedded as u16 > self.base {
                (self.bits, self.base) = (1, self.later_embedded as u16);
                self.later_embedded >>= 16;
            } else {
                return None;
            }
        }
        let offset = self.base + self.bits.trailing_zeros() as u16;
        self.bits &= self.bits - 1;
        Some(offset)
    }
}

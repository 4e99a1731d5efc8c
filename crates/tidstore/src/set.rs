//! The tuple identifier, and what every set of them can do.

use std::fmt;

/// A tuple identifier (`ItemPointerData`, or `ctid` in SQL). TIDs sort by block, then by offset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tid {
    /// The page of the table.
    pub block: u32,
    /// The line pointer in that page. PostgreSQL counts from 1, but the sets take any value.
    pub offset: u16,
}

impl Tid {
    /// The TID that PostgreSQL prints as `(block,offset)`.
    pub const fn new(block: u32, offset: u16) -> Self {
        Self { block, offset }
    }
}

impl fmt::Display for Tid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({},{})", self.block, self.offset)
    }
}

/// A set of TIDs that is filled a page at a time, as vacuum fills it.
pub trait TidSet: Send {
    /// Adds `offsets` of `block` to the set. What the set already holds for that block stays.
    ///
    /// Blocks may come in any order; ascending order is the fastest.
    ///
    /// # Panics
    /// If `offsets` is not strictly ascending.
    fn insert_page(&mut self, block: u32, offsets: &[u16]);

    /// Whether the set holds `tid`.
    fn contains(&self, tid: Tid) -> bool;

    /// Sets `found[i]` to whether the set holds `tids[i]`. The TIDs may come in any order.
    ///
    /// # Panics
    /// If the two slices differ in length.
    fn contains_batch(&self, tids: &[Tid], found: &mut [bool]) {
        assert_one_answer_each(tids, found);
        for (tid, found) in tids.iter().zip(found) {
            *found = self.contains(*tid);
        }
    }

    /// The number of TIDs.
    fn len(&self) -> u64;

    /// Whether the set holds no TID.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Removes every TID, and keeps the memory for the next ones.
    fn clear(&mut self);

    /// The lowest and the highest block that have a TID, or `None` if the set is empty.
    fn block_range(&self) -> Option<(u32, u32)>;

    /// The first block at or after `from_block` that has a TID.
    ///
    /// `offsets` is emptied, then filled with that block's offsets in ascending order.
    fn next_page(&self, from_block: u32, offsets: &mut Vec<u16>) -> Option<u32>;

    /// The bytes that this set has allocated, spare capacity included.
    ///
    /// For the figure that PostgreSQL would report, see [`accounting`](crate::accounting).
    fn heap_bytes(&self) -> usize;
}

pub(crate) fn assert_ascending(offsets: &[u16]) {
    // Without an early exit the compiler compares many pairs at once.
    let ascending = offsets.iter().zip(offsets.iter().skip(1)).fold(true, |so_far, (a, b)| so_far & (a < b));
    assert!(ascending, "the offsets of a page must be strictly ascending");
}

pub(crate) fn assert_one_answer_each(tids: &[Tid], found: &[bool]) {
    assert_eq!(tids.len(), found.len(), "`found` must be as long as `tids`");
}

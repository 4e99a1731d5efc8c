//! The dead-TID array of PostgreSQL 16 and earlier (`vac_tid_reaped` in `vacuum.c`).

use crate::set::{Tid, TidSet, assert_ascending};

/// A TID in six bytes, as PostgreSQL stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed(2))]
struct Packed {
    block: u32,
    offset: u16,
}

impl Packed {
    #[inline]
    fn key(self) -> u64 {
        u64::from(self.block) << 16 | u64::from(self.offset)
    }
}

/// TIDs in one sorted array, six bytes each. A lookup is a bounds check and a binary search.
///
/// Adding a page anywhere but at the end moves every TID after it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SortedArray {
    tids: Vec<Packed>,
}

impl SortedArray {
    /// An empty set, which allocates nothing.
    pub const fn new() -> Self {
        Self { tids: Vec::new() }
    }

    /// The TIDs in ascending order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Tid> + '_ {
        self.tids.iter().map(|tid| Tid::new(tid.block, tid.offset))
    }

    /// Gives back the memory that is held for future TIDs.
    pub fn shrink_to_fit(&mut self) {
        self.tids.shrink_to_fit();
    }

    fn starting_at(&self, block: u32) -> &[Packed] {
        &self.tids[self.tids.partition_point(|tid| tid.block < block)..]
    }
}

impl TidSet for SortedArray {
    fn insert_page(&mut self, block: u32, offsets: &[u16]) {
        assert_ascending(offsets);
        let page = offsets.iter().map(|&offset| Packed { block, offset });
        if self.tids.last().is_none_or(|last| last.block < block) {
            self.tids.extend(page);
            return;
        }
        let rest = self.starting_at(block);
        let start = self.tids.len() - rest.len();
        let mut merged: Vec<_> = rest.iter().copied().take_while(|tid| tid.block == block).collect();
        let end = start + merged.len();
        merged.extend(page);
        merged.sort_by_key(|tid| tid.key());
        merged.dedup();
        self.tids.splice(start..end, merged);
    }

    #[inline]
    fn contains(&self, tid: Tid) -> bool {
        let (Some(first), Some(last)) = (self.tids.first(), self.tids.last()) else { return false };
        let key = Packed { block: tid.block, offset: tid.offset }.key();
        (first.key()..=last.key()).contains(&key) && self.tids.binary_search_by_key(&key, |tid| tid.key()).is_ok()
    }

    fn len(&self) -> u64 {
        self.tids.len() as u64
    }

    fn clear(&mut self) {
        self.tids.clear();
    }

    fn block_range(&self) -> Option<(u32, u32)> {
        Some((self.tids.first()?.block, self.tids.last()?.block))
    }

    fn next_page(&self, from_block: u32, offsets: &mut Vec<u16>) -> Option<u32> {
        offsets.clear();
        let rest = self.starting_at(from_block);
        let block = rest.first()?.block;
        offsets.extend(rest.iter().take_while(|tid| tid.block == block).map(|tid| tid.offset));
        Some(block)
    }

    fn heap_bytes(&self) -> usize {
        self.tids.capacity() * size_of::<Packed>()
    }
}

/// The TIDs may come in any order and may repeat. Each call goes over the whole array.
impl Extend<Tid> for SortedArray {
    fn extend<I: IntoIterator<Item = Tid>>(&mut self, tids: I) {
        self.tids.extend(tids.into_iter().map(|Tid { block, offset }| Packed { block, offset }));
        self.tids.sort_by_key(|tid| tid.key());
        self.tids.dedup();
    }
}

impl FromIterator<Tid> for SortedArray {
    fn from_iter<I: IntoIterator<Item = Tid>>(tids: I) -> Self {
        let mut array = Self::new();
        array.extend(tids);
        array
    }
}

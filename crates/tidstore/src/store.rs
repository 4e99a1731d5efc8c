//! A set of TIDs keyed by block.

use std::collections::BTreeMap;

use crate::set::{Tid, TidSet, assert_ascending};

/// A set of TIDs keyed by block.
#[derive(Clone, Debug, Default)]
pub struct TidStore {
    pages: BTreeMap<u32, Vec<u16>>,
    len: u64,
}

impl TidStore {
    /// An empty set, which allocates nothing.
    pub fn new() -> Self {
        Self::default()
    }
}

impl TidSet for TidStore {
    fn insert_page(&mut self, block: u32, offsets: &[u16]) {
        assert_ascending(offsets);
        if offsets.is_empty() {
            return;
        }
        let page = self.pages.entry(block).or_default();
        let before = page.len();
        page.extend(offsets);
        page.sort_unstable();
        page.dedup();
        self.len += (page.len() - before) as u64;
    }

    fn contains(&self, tid: Tid) -> bool {
        self.pages.get(&tid.block).is_some_and(|page| page.binary_search(&tid.offset).is_ok())
    }

    fn len(&self) -> u64 {
        self.len
    }

    fn clear(&mut self) {
        *self = Self::new();
    }

    fn block_range(&self) -> Option<(u32, u32)> {
        Some((*self.pages.first_key_value()?.0, *self.pages.last_key_value()?.0))
    }

    fn next_page(&self, from_block: u32, offsets: &mut Vec<u16>) -> Option<u32> {
        offsets.clear();
        let (&block, page) = self.pages.range(from_block..).next()?;
        offsets.extend(page);
        Some(block)
    }

    fn heap_bytes(&self) -> usize {
        self.pages.values().map(|page| size_of::<(u32, Vec<u16>)>() + 2 * page.capacity()).sum()
    }
}

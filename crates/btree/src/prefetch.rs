//! Loading leaves into the processor's cache before they are needed. This changes no result.

use vacsim_tidstore::prefetch_value;

use crate::BTree;
use crate::entry::Entry;
use crate::node::{GUESS_REACH, NONE};

/// Entries in a cache line.
const LINE_ENTRIES: usize = 64 / size_of::<Entry>();

impl BTree {
    /// Moves on by one row, given the entry of the row after the next. With `searched`, keys are looked up too.
    #[inline]
    pub fn prefetch(&mut self, entry: Entry, searched: bool) {
        if self.root == NONE {
            return;
        }
        let [(due, _), (leaf, key)] = self.coming;
        let node = self.node(leaf);
        let load = |at: usize| prefetch_value(node.entries.as_ptr().wrapping_add(at));
        load(node.entries.len());
        if searched && let Some(guess) = node.guess(key) {
            (0..4).for_each(|line| load(guess.saturating_sub(GUESS_REACH).wrapping_add(line * LINE_ENTRIES)));
        }
        let last = self.leaf_near(leaf, entry);
        let header = std::ptr::from_ref(self.node(last)).cast::<[u8; 64]>();
        (0..3).for_each(|line| prefetch_value(header.wrapping_add(line)));
        (self.last_leaf, self.coming) = (due, [(leaf, key), (last, entry.key)]);
    }
}

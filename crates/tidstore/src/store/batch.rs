//! Looking up the TIDs of an index page together.
//!
//! An index on a serial key lists neighbouring TIDs, so the tree is descended once for each heap page. Any other index
//! lists them at random, and each lookup waits for memory up to twice: for the page's slot, then for its leaf. There
//! the work is done in passes, each of which prefetches what the next one reads, so that the waits overlap.

use super::page::Page;
use super::{TidStore, cpu};
use crate::set::Tid;

/// Enough lookups to keep memory busy, and few enough for their cache lines to stay in the first-level cache.
const GROUP: usize = 128;

impl TidStore {
    pub(super) fn look_up(&self, tids: &[Tid], found: &mut [bool]) {
        for (tids, found) in tids.chunks(GROUP).zip(found.chunks_mut(GROUP)) {
            // Both ways are right for any input; the ends of the group only suggest the faster one.
            if tids[0].block.abs_diff(tids[tids.len() - 1].block) as usize <= tids.len() / 2 {
                self.look_up_neighbours(tids, found);
            } else {
                self.look_up_scattered(tids, found);
            }
        }
    }

    fn look_up_neighbours(&self, tids: &[Tid], found: &mut [bool]) {
        let words = &*self.arena;
        let (mut block, mut page) = (!tids[0].block, Page::EMPTY);
        for (tid, found) in tids.iter().zip(found) {
            if tid.block != block {
                (block, page) = (tid.block, self.page(tid.block));
            }
            *found = page.contains(words, tid.offset);
        }
    }

    /// Each pass narrows a list of the TIDs still undecided. Counting a TID in or out costs less than a branch that
    /// goes either way at random.
    fn look_up_scattered(&self, tids: &[Tid], found: &mut [bool]) {
        let words = &*self.arena;
        let prefetch = |index: usize| cpu::prefetch(words.as_ptr().wrapping_add(index));
        found.fill(false);

        let (mut in_range, mut count) = ([0u8; GROUP], 0);
        for (i, tid) in tids.iter().enumerate() {
            in_range[count % GROUP] = i as u8;
            count += usize::from(self.spans(tid.block));
        }
        let in_range = &in_range[..count];

        let mut indexes = [0; GROUP];
        for (&i, slot) in in_range.iter().zip(&mut indexes) {
            *slot = self.page_slot(tids[usize::from(i)].block);
            prefetch(*slot);
        }

        let (mut tagged, mut pages, mut count) = ([0u8; GROUP], [Page::EMPTY; GROUP], 0);
        for (&i, &slot) in in_range.iter().zip(&indexes) {
            let page = Page(words[slot]);
            found[usize::from(i)] = page.inline_contains(tids[usize::from(i)].offset);
            (tagged[count % GROUP], pages[count % GROUP]) = (i, page);
            count += usize::from(!page.is_inline());
        }
        let tagged = tagged[..count].iter().map(|&i| usize::from(i)).zip(&pages);

        for ((i, page), leaf_word) in tagged.clone().zip(&mut indexes) {
            *leaf_word = page.leaf_word(tids[i].offset);
            prefetch(*leaf_word);
        }
        for ((i, page), &leaf_word) in tagged.zip(&indexes) {
            found[i] = page.tagged_contains(words[leaf_word], tids[i].offset);
        }
    }
}

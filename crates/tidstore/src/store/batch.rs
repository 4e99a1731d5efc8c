//! Looking up the TIDs of an index page together.
//!
//! An index on a serial key lists neighbouring TIDs, so the tree is descended once for each heap page. Any other index
//! lists them at random, and each lookup waits for memory up to twice: for the bottom node, then for the page's leaf.
//! There the work is done in passes, each of which prefetches what the next one reads, so that the waits overlap.
//!
//! Every way is right for any input. A glance at a group's TIDs only suggests the fastest.

use std::hint::select_unpredictable;

use super::node::Node;
use super::page::Page;
use super::{TidStore, cpu};
use crate::set::Tid;

/// Enough lookups to keep memory busy, and few enough for their cache lines to stay in the first-level cache.
const GROUP: usize = 128;
/// If so many TIDs in a row are within the tree's range, the rest of their group is taken to be.
const SAMPLE: usize = 16;

/// Whether a group seems to have several TIDs in a row on each page. In a small table even random ones are near each other.
fn are_neighbours(tids: &[Tid]) -> bool {
    let blocks = [0, 1, 2, 3, 4].map(|quarter| tids[(tids.len() - 1) * quarter / 4].block);
    blocks[0].abs_diff(blocks[4]) as usize <= tids.len() / 2 && blocks.is_sorted()
}

impl TidStore {
    pub(super) fn look_up(&self, tids: &[Tid], found: &mut [bool]) {
        if self.len == 0 {
            return found.fill(false);
        }
        for (tids, found) in tids.chunks(GROUP).zip(found.chunks_mut(GROUP)) {
            if are_neighbours(tids) {
                self.look_up_neighbours(tids, found);
            } else if tids.iter().take(SAMPLE).all(|tid| self.spans(tid.block)) {
                self.look_up_in_passes(tids, found);
            } else {
                self.look_up_those_in_range(tids, found);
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

    /// Counting a TID in or out costs less than a branch that goes either way at random.
    fn look_up_those_in_range(&self, tids: &[Tid], found: &mut [bool]) {
        let (mut in_range, mut places, mut count) = ([Tid::default(); GROUP], [0u8; GROUP], 0);
        for (place, &tid) in tids.iter().enumerate() {
            (in_range[count % GROUP], places[count % GROUP]) = (tid, place as u8);
            count += usize::from(self.spans(tid.block));
        }
        let mut answers = [false; GROUP];
        self.look_up_in_passes(&in_range[..count], &mut answers);
        found.fill(false);
        for (&place, answer) in places[..count].iter().zip(answers) {
            found[usize::from(place)] = answer;
        }
    }

    fn look_up_in_passes(&self, tids: &[Tid], found: &mut [bool]) {
        let words = &*self.arena;
        let mut nodes = [Node::NONE; GROUP];
        for (tid, node) in tids.iter().zip(&mut nodes) {
            *node = match self.directory.get(tid.block) {
                Some(node) => node,
                None if self.spans(tid.block) => self.descend(tid.block),
                None => Node::NONE,
            };
            cpu::prefetch(words.as_ptr().wrapping_add(node.first_read(tid.block as u8)));
        }

        let (mut pages, mut all_bits) = ([Page::EMPTY; GROUP], 0);
        for (((tid, node), page), found) in tids.iter().zip(&nodes).zip(&mut pages).zip(&mut *found) {
            *page = node.page(words, tid.block);
            *found = page.inline_contains(tid.offset);
            all_bits |= page.0;
        }
        if Page(all_bits).is_inline() {
            return;
        }

        let mut leaf_words = [0; GROUP];
        for ((tid, page), leaf_word) in tids.iter().zip(&pages).zip(&mut leaf_words) {
            *leaf_word = page.leaf_word(tid.offset);
            cpu::prefetch(words.as_ptr().wrapping_add(*leaf_word));
        }
        for (((tid, page), &leaf_word), found) in tids.iter().zip(&pages).zip(&leaf_words).zip(found) {
            *found = select_unpredictable(page.is_inline(), *found, page.tagged_contains(words[leaf_word], tid.offset));
        }
    }
}

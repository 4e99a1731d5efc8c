//! The free space map. Mirrors `freespace.c` and `fsmpage.c`, with the two upper levels merged into one.
//!
//! A leaf covers a region of the heap. The upper level learns of new space only when vacuum refreshes it, so a table
//! can grow while a vacuum that has already freed room is still running.

use std::ops::Range;

use vacsim_pg::page::{BlockNumber, SLOTS_PER_FSM_PAGE};

/// The map knows free space in steps of so many bytes.
pub const BYTES_PER_CATEGORY: u32 = 32;
const CHUNK: usize = 64;

/// Categories, with the maximum of each chunk so that a search passes over full pages quickly.
#[derive(Clone, Debug, Default)]
struct Slots {
    values: Vec<u8>,
    maxima: Vec<u8>,
}

impl Slots {
    fn set(&mut self, slot: usize, value: u8) -> bool {
        if slot >= self.values.len() {
            self.values.resize((slot + 1).next_multiple_of(CHUNK), 0);
            self.maxima.resize(self.values.len() / CHUNK, 0);
        }
        let old = std::mem::replace(&mut self.values[slot], value);
        let chunk = slot / CHUNK;
        if value >= self.maxima[chunk] {
            self.maxima[chunk] = value;
        } else if old == self.maxima[chunk] {
            self.maxima[chunk] = self.max(chunk * CHUNK..(chunk + 1) * CHUNK);
        }
        old != value
    }

    fn max(&self, range: Range<usize>) -> u8 {
        let end = range.end.min(self.values.len());
        self.values[range.start.min(end)..end].iter().copied().max().unwrap_or(0)
    }

    fn first(&self, range: Range<usize>, min_category: u8) -> Option<usize> {
        let end = range.end.min(self.values.len());
        (range.start / CHUNK..end.div_ceil(CHUNK)).filter(|chunk| self.maxima[*chunk] >= min_category).find_map(
            |chunk| {
                ((chunk * CHUNK).max(range.start)..((chunk + 1) * CHUNK).min(end))
                    .find(|slot| self.values[*slot] >= min_category)
            },
        )
    }

    fn first_wrapping(&self, range: Range<usize>, from: usize, min_category: u8) -> Option<usize> {
        let from = from.clamp(range.start, range.end);
        self.first(from..range.end, min_category).or_else(|| self.first(range.start..from, min_category))
    }
}

/// The recorded free space of every page of a relation.
#[derive(Clone, Debug)]
pub struct FreeSpaceMap {
    region_pages: usize,
    leaves: Slots,
    /// `fp_next_slot` of each leaf, as a block.
    next_block: Vec<usize>,
    upper: Slots,
    next_region: usize,
}

impl FreeSpaceMap {
    /// An empty map for pages of some weight.
    pub fn new(weight: f64) -> Self {
        let region_pages = (SLOTS_PER_FSM_PAGE as f64 / weight).max(1.0) as usize;
        Self { region_pages, leaves: Slots::default(), next_block: Vec::new(), upper: Slots::default(), next_region: 0 }
    }

    /// Records a page's free space in its leaf; true if the entry changed.
    pub fn record(&mut self, block: BlockNumber, free_bytes: u32) -> bool {
        self.leaves.set(block as usize, (free_bytes / BYTES_PER_CATEGORY).min(255) as u8)
    }

    /// A page with room, in the same region as `near` if there is one.
    pub fn search(&mut self, near: Option<BlockNumber>, need_bytes: u32) -> Option<BlockNumber> {
        let min_category = need_bytes.div_ceil(BYTES_PER_CATEGORY).clamp(1, 255) as u8;
        if let Some(found) = near.and_then(|block| self.search_region(block as usize / self.region_pages, min_category))
        {
            return Some(found);
        }
        loop {
            let region = self.upper.first_wrapping(0..self.upper.values.len(), self.next_region, min_category)?;
            self.next_region = region;
            if let Some(found) = self.search_region(region, min_category) {
                return Some(found);
            }
            self.upper.set(region, self.leaves.max(self.blocks_of(region)));
        }
    }

    /// `FreeSpaceMapVacuumRange`: shows the upper level what the leaves know; true if that changed it.
    pub fn refresh(&mut self, blocks: Range<BlockNumber>) -> bool {
        let mut changed = false;
        for region in blocks.start as usize / self.region_pages..(blocks.end as usize).div_ceil(self.region_pages) {
            changed |= self.upper.set(region, self.leaves.max(self.blocks_of(region)));
            if let Some(next) = self.next_block.get_mut(region) {
                *next = 0;
            }
        }
        self.next_region = 0;
        changed
    }

    fn blocks_of(&self, region: usize) -> Range<usize> {
        region * self.region_pages..(region + 1) * self.region_pages
    }

    fn search_region(&mut self, region: usize, min_category: u8) -> Option<BlockNumber> {
        if region >= self.next_block.len() {
            self.next_block.resize(region + 1, 0);
        }
        let found = self.leaves.first_wrapping(self.blocks_of(region), self.next_block[region], min_category)?;
        self.next_block[region] = found + 1;
        Some(found as BlockNumber)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_space_is_found_from_afar_only_after_a_refresh() {
        let mut map = FreeSpaceMap::new(1.0);
        map.record(10, 4000);
        map.record(20, 4000);
        assert_eq!(map.search(Some(9000), 100), None);
        assert_eq!(map.search(Some(4000), 100), Some(10));
        map.refresh(0..9001);
        assert_eq!([(); 3].map(|()| map.search(Some(9000), 100)), [Some(10), Some(20), Some(10)]);
    }
}

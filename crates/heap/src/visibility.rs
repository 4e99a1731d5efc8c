//! The visibility map. Its pages are counted at real size, whatever the heap's weight.

use vacsim_buffers::{FileId, PageRef};
use vacsim_pg::page::{BlockNumber, HEAP_PAGES_PER_VM_PAGE};

/// The two bits of one heap page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    /// Neither.
    #[default]
    Unknown,
    /// Every tuple is visible to everyone.
    AllVisible,
    /// And frozen.
    AllFrozen,
}

/// The bits of a page before and after a visit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VisibilityChange {
    /// Before.
    pub from: Visibility,
    /// After.
    pub to: Visibility,
}

/// The bits of every page.
#[derive(Clone, Debug, Default)]
pub struct VisibilityMap {
    bits: Vec<Visibility>,
    counts: [u32; 3],
}

impl VisibilityMap {
    /// The bits of a page.
    #[inline]
    pub fn get(&self, block: BlockNumber) -> Visibility {
        self.bits[block as usize]
    }

    /// Pages that are all-visible, the frozen ones included.
    pub fn visible_pages(&self) -> u32 {
        self.counts[Visibility::AllVisible as usize] + self.frozen_pages()
    }

    /// Pages that are all-frozen.
    pub fn frozen_pages(&self) -> u32 {
        self.counts[Visibility::AllFrozen as usize]
    }

    pub(crate) fn set(&mut self, block: BlockNumber, bits: Visibility) {
        self.counts[std::mem::replace(&mut self.bits[block as usize], bits) as usize] -= 1;
        self.counts[bits as usize] += 1;
    }

    pub(crate) fn push(&mut self, bits: Visibility) {
        self.bits.push(bits);
        self.counts[bits as usize] += 1;
    }

    pub(crate) fn truncate(&mut self, pages: BlockNumber) {
        for bits in self.bits.drain(pages as usize..) {
            self.counts[bits as usize] -= 1;
        }
    }
}

/// The page of a map, with `span` heap pages to each real page, that covers a heap block of some weight.
#[inline]
pub fn covering_page(file: FileId, block: BlockNumber, heap_weight: f64, span: u64) -> PageRef {
    let share = heap_weight / span as f64;
    if share >= 1.0 {
        PageRef { file, block, weight: share }
    } else {
        PageRef { file, block: ((f64::from(block) + 0.5) * share) as BlockNumber, weight: 1.0 }
    }
}

#[inline]
pub(crate) fn map_page(file: FileId, block: BlockNumber, heap_weight: f64) -> PageRef {
    covering_page(file, block, heap_weight, HEAP_PAGES_PER_VM_PAGE)
}

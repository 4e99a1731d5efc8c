//! Which heap pages the first pass reads. Mirrors `heap_vac_scan_next_block` and `heap_vacuum_eager_scan_setup`.
//!
//! A miniature has the gaps of the real table where changes are spread, and gaps shorter by its weight where they are
//! compact. So a short gap is scanned only if chance could have made it.

use vacsim_heap::{Heap, Visibility};
use vacsim_pg::page::BlockNumber;

/// A shorter run of skippable pages is read all the same, to keep read-ahead going.
pub const SKIP_PAGES_THRESHOLD: u32 = 32;
/// Pages after a gap from which its likelihood is judged, and the likelihood below which it is no accident.
const NEIGHBOURS: u32 = 16;
const IMPROBABLE: f64 = 0.001;
/// Pages for which eager scanning has one budget of failures.
pub const EAGER_SCAN_REGION_SIZE: f64 = 4096.0;
/// The share of the unfrozen all-visible pages that one vacuum freezes eagerly at the most.
pub const MAX_EAGER_FREEZE_SUCCESS_RATE: f64 = 0.2;

/// The budgets of eager scanning, in real pages.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Eager {
    successes: f64,
    failures: f64,
    failures_per_region: f64,
    next_region: f64,
}

impl Eager {
    /// `chance`, from 0 to 1, places the first boundary between regions.
    pub(crate) fn new(heap: &Heap, failure_rate: f64, chance: f64) -> Self {
        if heap.real_pages() < 2.0 * EAGER_SCAN_REGION_SIZE {
            return Self::default();
        }
        let unfrozen = f64::from(heap.visibility().visible_pages() - heap.visibility().frozen_pages()) * heap.weight();
        let failures_per_region = (failure_rate * EAGER_SCAN_REGION_SIZE).trunc();
        Self {
            successes: (MAX_EAGER_FREEZE_SUCCESS_RATE * unfrozen).trunc(),
            failures: (failures_per_region * (1.0 - chance)).trunc(),
            failures_per_region,
            next_region: (chance * EAGER_SCAN_REGION_SIZE).trunc(),
        }
    }

    /// A heavy page can overdraw the budget of failures, and later regions then pay that back.
    fn wants(&mut self, real_block: f64) -> bool {
        if self.successes > 0.0 && real_block >= self.next_region {
            let regions = ((real_block - self.next_region) / EAGER_SCAN_REGION_SIZE).floor() + 1.0;
            self.next_region += regions * EAGER_SCAN_REGION_SIZE;
            self.failures = (self.failures + regions * self.failures_per_region).min(self.failures_per_region);
        }
        self.successes > 0.0 && self.failures > 0.0
    }

    pub(crate) fn count(&mut self, frozen: bool, weight: f64) {
        *if frozen { &mut self.successes } else { &mut self.failures } -= weight;
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Skipper {
    pub(crate) blocks: BlockNumber,
    pub(crate) aggressive: bool,
    pub(crate) eager: Eager,
    /// The page to consider next, and the first beyond those that the look-ahead has chosen to scan.
    pub(crate) next: BlockNumber,
    scan_until: BlockNumber,
    /// The chosen page that is read only in the hope of freezing it.
    pub(crate) eager_block: Option<BlockNumber>,
    /// Simulated all-frozen pages skipped.
    pub(crate) skipped_frozen: u32,
    /// A skipped page may hold old XIDs.
    pub(crate) skipped_unfrozen: bool,
}

impl Skipper {
    pub(crate) fn new(blocks: BlockNumber, aggressive: bool, eager: Eager) -> Self {
        Self { blocks, aggressive, eager, ..Self::default() }
    }

    pub(crate) fn may_skip(&self, heap: &Heap, block: BlockNumber) -> bool {
        heap.visibility().get(block) >= if self.aggressive { Visibility::AllFrozen } else { Visibility::AllVisible }
    }

    /// The next page to scan. The last page always comes; its caller knows whether the version reads it.
    pub(crate) fn next_block(&mut self, heap: &Heap) -> Option<BlockNumber> {
        if self.next >= self.blocks {
            return None;
        }
        if self.next >= self.scan_until {
            self.look_ahead(heap);
        }
        self.next += 1;
        Some(self.next - 1)
    }

    fn look_ahead(&mut self, heap: &Heap) {
        let (start, mut end, mut frozen) = (self.next, self.next, 0);
        while end + 1 < self.blocks && self.may_skip(heap, end) {
            let is_frozen = heap.visibility().get(end) == Visibility::AllFrozen;
            if !is_frozen && self.eager.wants(f64::from(end) * heap.weight()) {
                self.eager_block = Some(end);
                break;
            }
            frozen += u32::from(is_frozen);
            end += 1;
        }
        self.scan_until = end + 1;
        if end > start && self.is_long(heap, start, end) {
            self.next = end;
            self.skipped_frozen += frozen;
            self.skipped_unfrozen |= frozen < end - start;
        }
    }

    fn is_long(&self, heap: &Heap, start: BlockNumber, end: BlockNumber) -> bool {
        let pages = end - start;
        if pages >= SKIP_PAGES_THRESHOLD || f64::from(pages) * heap.weight() < f64::from(SKIP_PAGES_THRESHOLD) {
            return pages >= SKIP_PAGES_THRESHOLD;
        }
        let neighbours = end + 1..(end + 1 + NEIGHBOURS).min(self.blocks);
        let skippable = neighbours.clone().filter(|block| self.may_skip(heap, *block)).count();
        let chance = ((skippable + 1) as f64 / (neighbours.len() + 2) as f64).powi(pages as i32);
        let at_an_end = (start == 0 || end + 1 == self.blocks) && (chance < 0.1 || pages + 1 == self.blocks);
        at_an_end || !heap.is_in_use(start) || self.eager_block == Some(end) || chance < IMPROBABLE
    }
}

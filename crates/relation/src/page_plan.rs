//! What each page of a used table gets when it is built: its bits in the visibility map, and its share of the rows.
//!
//! Pages are ranked from cold to hot, by where the table's rows change. The coldest are packed, frozen and all-visible.

use vacsim_heap::Visibility;
use vacsim_pg::page::MAX_LINE_POINTERS;

use crate::layout::rows_per_page;
use crate::values::{mix, unit};
use crate::{Churn, Contents, PageShares, Relation, Tuples};

pub(crate) struct PagePlan {
    /// Pages that come before all others, and hold nothing.
    pub(crate) empty_blocks: u64,
    /// The others.
    pub(crate) blocks: u64,
    /// The first of those, which hold no live row.
    pub(crate) dead_blocks: u64,
    /// The mean length of a row, if rows differ in length.
    pub(crate) mean_bytes: Option<f64>,
    pub(crate) rows_per_packed_page: f64,
    /// The most live rows that a page can be counted on to take; unlimited if more pages may be added.
    max_rows_per_page: f64,
    /// Where the rows of each page stand among all, from the oldest at 0 to the newest at 1. Empty if they are in order.
    pub(crate) positions: Vec<f64>,
    visible: f64,
    frozen: f64,
    packed: f64,
    churn: Churn,
    /// The share of the pages that are sparse, and where they are.
    sparse: f64,
    hottest: Churn,
}

/// What a page holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fill {
    /// Dead tuples only.
    Dead,
    /// As many live rows as inserts put there.
    Packed,
    /// Its even share of the other live rows.
    Loose,
    /// Half of that.
    Sparse,
}

impl Fill {
    /// Its part of the rows that are not on packed pages.
    fn loose_weight(self) -> f64 {
        match self {
            Self::Dead | Self::Packed => 0.0,
            Self::Loose => 1.0,
            Self::Sparse => 0.5,
        }
    }
}

impl PagePlan {
    /// From 0 for the coldest page to 1.
    fn rank(&self, block: u64, churn: Churn) -> f64 {
        let position = self.positions.get(block as usize).copied().unwrap_or((block as f64 + 0.5) / self.blocks as f64);
        match churn {
            Churn::Spread => unit(mix(block)),
            Churn::Oldest | Churn::Lowest => 1.0 - position,
            Churn::Newest => position,
        }
    }

    pub(crate) fn bits(&self, block: u64) -> Visibility {
        match self.rank(block, self.churn) {
            rank if rank >= self.visible || block < self.dead_blocks => Visibility::Unknown,
            rank if rank >= self.frozen => Visibility::AllVisible,
            _ => Visibility::AllFrozen,
        }
    }

    pub(crate) fn fill(&self, block: u64) -> Fill {
        match self.rank(block, self.churn) {
            _ if block < self.dead_blocks => Fill::Dead,
            rank if rank < self.packed => Fill::Packed,
            _ if self.rank(block, self.hottest) > 1.0 - self.sparse => Fill::Sparse,
            _ => Fill::Loose,
        }
    }

    /// Whether a page gets its share of the dead tuples.
    pub(crate) fn takes_dead(&self, block: u64) -> bool {
        self.bits(block) == Visibility::Unknown && self.fill(block) != Fill::Packed
    }

    /// How many of all `rows` must be loaded once a page is done, for the rest to fit on those after it.
    pub(crate) fn least_rows(&self, block: u64, rows: u64) -> u64 {
        let room = (self.blocks - block - 1) as f64 * self.max_rows_per_page;
        if room.is_finite() && block >= self.dead_blocks { rows.saturating_sub(room.round() as u64) } else { 0 }
    }

    pub(crate) fn count(&self, is_meant: impl Fn(u64) -> bool) -> u64 {
        (0..self.blocks).filter(|block| is_meant(*block)).count() as u64
    }
}

impl Relation {
    /// Plans the pages for so many simulated live and dead rows.
    pub(crate) fn plan_pages(&mut self, contents: &Contents, rows: u64, dead: u64, last_id: u64) -> PagePlan {
        // TOAST leaves some ids unused, and those have no length.
        let mut lengths = if self.layout.has_uneven_lengths() { self.lengths_to_load(last_id) } else { Vec::new() };
        lengths.retain(|bytes| *bytes > 0);
        let per_page = |fillfactor| match self.layout.changes_lengths() {
            true => rows_per_page(&lengths, fillfactor),
            false => self.layout.rows_per_page(fillfactor),
        };
        let rows_per_packed_page = per_page(self.definition.fillfactor);
        let given = contents.heap_pages.map(|pages| self.blocks_for(pages, rows));
        let tuples = Tuples {
            live: rows as f64,
            dead: dead as f64,
            per_page: rows_per_packed_page,
            per_full_page: per_page(100),
        };
        let PageShares { empty_blocks, blocks, dead_blocks, visible, frozen, packed, churn } =
            contents.page_shares(tuples, given, self.weight());
        // The other pages must keep room for one more row each.
        let spare_blocks = (blocks - dead_blocks - rows as f64 / (rows_per_packed_page - 1.0).max(1.0)).max(0.0);
        let sum_bytes: f64 = lengths.iter().copied().map(f64::from).sum();
        PagePlan {
            empty_blocks: empty_blocks as u64,
            blocks: blocks as u64,
            dead_blocks: dead_blocks as u64,
            mean_bytes: (sum_bytes > 0.0).then(|| sum_bytes / lengths.len() as f64),
            rows_per_packed_page,
            max_rows_per_page: given.map_or(f64::INFINITY, |_| per_page(100).max(rows as f64 / blocks.max(1.0))),
            positions: Vec::new(),
            visible,
            frozen,
            packed,
            churn,
            sparse: (contents.sparse_pages / self.weight()).min(2.0 * spare_blocks) / blocks.max(1.0),
            hottest: contents.churn,
        }
    }

    /// The simulated pages for a heap of a given size. They are never fuller than the real ones, nor than any can be.
    fn blocks_for(&self, real_pages: f64, rows: u64) -> f64 {
        let (rows, weight) = (rows as f64, self.weight());
        let real_rows = (rows * weight + self.remainder_rows).max(1.0);
        let as_full = if weight > 1.0 { rows * real_pages / real_rows } else { 0.0 };
        (real_pages / weight).round().max(as_full.max(rows / MAX_LINE_POINTERS as f64).ceil())
    }
}

/// Shares the live rows out among the pages of a plan, as those are filled one after another.
pub(crate) struct RowShares {
    rows: f64,
    rows_per_packed_page: f64,
    mean_bytes: Option<f64>,
    packed: Tally,
    loose: Tally,
}

#[derive(Clone, Copy)]
struct Tally {
    all: f64,
    filled: f64,
}

/// When a page has its share.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Share {
    /// At the fillfactor.
    Full,
    /// Once so many rows are loaded in all.
    Rows(u64),
    /// Once about so many bytes are. Each page of a table that has long been updated has made room for one more row,
    /// which equal counts of unequal rows would not leave.
    Bytes(f64),
}

impl RowShares {
    pub(crate) fn new(plan: &PagePlan, rows: u64) -> Self {
        let tally = |all: f64| Tally { all, filled: 0.0 };
        Self {
            rows: rows as f64,
            rows_per_packed_page: plan.rows_per_packed_page,
            mean_bytes: plan.mean_bytes,
            packed: tally(plan.count(|block| plan.fill(block) == Fill::Packed) as f64),
            loose: tally((0..plan.blocks).map(|block| plan.fill(block).loose_weight()).sum()),
        }
    }

    /// The share of the next page, after so many rows and bytes.
    pub(crate) fn next(&mut self, fill: Fill, loaded: u64, loaded_bytes: u64) -> Share {
        match fill {
            Fill::Dead => return Share::Rows(0),
            Fill::Packed => {
                self.packed.filled += 1.0;
                return Share::Full;
            }
            Fill::Loose | Fill::Sparse => self.loose.filled += fill.loose_weight(),
        }
        let packed_rows_left = (self.packed.all - self.packed.filled) * self.rows_per_packed_page;
        let pages_left = (self.loose.all - self.loose.filled) / fill.loose_weight() + 1.0;
        match self.mean_bytes.filter(|_| pages_left > 1.0 && self.rows > 0.0) {
            Some(planned_bytes) => {
                let (loaded, loaded_bytes) = (loaded as f64, loaded_bytes as f64);
                let mean_bytes = loaded_bytes / self.rows + (1.0 - loaded / self.rows) * planned_bytes;
                Share::Bytes(loaded_bytes + (self.rows - loaded - packed_rows_left) * mean_bytes / pages_left)
            }
            None => {
                let loose_rows = self.rows - self.packed.all * self.rows_per_packed_page;
                let packed_so_far = self.packed.filled * self.rows_per_packed_page;
                Share::Rows((packed_so_far + loose_rows * (self.loose.filled / self.loose.all)).ceil() as u64)
            }
        }
    }
}

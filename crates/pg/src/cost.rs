//! What the cost delay charges for pages.

use crate::page::PAGE_BYTES;
use crate::settings::{Setting, Settings};

/// `vacuum_cost_page_hit`, `vacuum_cost_page_miss` and `vacuum_cost_page_dirty`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PageCosts {
    hit: f64,
    miss: f64,
    dirty: f64,
}

impl PageCosts {
    /// As a server has them.
    #[inline]
    pub fn of(settings: &Settings) -> Self {
        Self {
            hit: settings.get(Setting::VacuumCostPageHit),
            miss: settings.get(Setting::VacuumCostPageMiss),
            dirty: settings.get(Setting::VacuumCostPageDirty),
        }
    }

    /// The cost of finding so many pages in shared buffers, reading so many, and dirtying so many.
    #[inline]
    pub fn total(self, hits: f64, reads: f64, dirtied: f64) -> f64 {
        hits * self.hit + reads * self.miss + dirtied * self.dirty
    }

    /// The most bytes that can be dirtied for a cost.
    pub fn dirtied_bytes(self, cost: f64) -> f64 {
        cost / self.dirty.max(1.0) * f64::from(PAGE_BYTES)
    }
}

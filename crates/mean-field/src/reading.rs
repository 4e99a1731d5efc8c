//! What can be seen of a relation from outside.

use vacsim_buffers::Meter;
use vacsim_relation::Writes;

use crate::amounts::amounts;

amounts! {
    /// What statements have done so far.
    pub struct Totals {
        /// The rows that they have written.
        writes: Writes,
        /// Those of them that were committed.
        modified: f64,
        /// Their I/O.
        meter: Meter,
        /// The integral over time of the dead tuples.
        dead_seconds: f64,
        /// That of the all-visible share.
        visible_seconds: f64,
        /// Picks from the head of a queue.
        queue_picks: f64,
        /// The dead entries that those have walked past.
        walked_entries: f64,
    }
}

amounts! {
    /// A relation at one moment. Between two moments that were worked out, each figure moves in a straight line.
    pub struct Reading {
        /// Live rows.
        live: f64,
        /// Dead tuples and dead line pointers.
        dead: f64,
        /// Those of them that the next statement on their page may prune.
        prunable: f64,
        /// The pages that have some of those.
        prunable_pages: f64,
        /// The variance of the dead tuples, as far as it comes from what statements do by chance.
        dead_variance: f64,
        /// Pages of the heap.
        heap_pages: f64,
        /// Those of them that are all-visible.
        visible_pages: f64,
        /// Those that are all-frozen.
        frozen_pages: f64,
        /// Pages of all indexes.
        index_pages: f64,
        /// Dead entries before the head of its queue.
        queue_walk: f64,
        /// Rows that have been inserted.
        inserted: f64,
        /// Rows that have been written and committed.
        modified: f64,
    }
}

impl Reading {
    /// The same, with the writes of an earlier time counted in.
    pub(crate) fn after(self, done: &Totals) -> Self {
        Self { inserted: self.inserted + done.writes.inserts, modified: self.modified + done.modified, ..self }
    }

    /// The share of the heap that is all-visible. An empty one is wholly so.
    #[inline]
    pub fn visible_share(&self) -> f64 {
        if self.heap_pages > 0.0 { (self.visible_pages / self.heap_pages).min(1.0) } else { 1.0 }
    }
}

/// The value that lies a share of the way from one to another.
#[inline]
pub(crate) fn between<T: Copy + std::ops::AddAssign + std::ops::Mul<f64, Output = T>>(from: T, to: T, share: f64) -> T {
    let mut value = from * (1.0 - share);
    value += to * share;
    value
}

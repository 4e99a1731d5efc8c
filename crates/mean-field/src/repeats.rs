//! Vacuums that need not be worked out again.
//!
//! Once a relation's cycles keep it within the sizes that it has had, its state can stay at the end of one vacuum while
//! the clock goes through the next ones. A vacuum that comes after as long a wait as an earlier one then repeats that
//! one's ledger. Any slow change that is still going on falls behind by the repeated cycles, so it bounds their number.

use std::sync::Arc;

use crate::vacuum::Begun;

/// Cycles that are worked out before the drift is judged again.
const ROUND: u32 = 3;
/// The rows at the end of a half-empty heap get so many cycles to leave it, before any is repeated.
const SHRINKING_CYCLES: u32 = 30;
/// The share by which a size may have fallen behind through all repeats together.
pub(crate) const MAX_LAG: f64 = 0.04;
/// No more cycles are repeated at a stretch than so many times all before them.
const MAX_STRETCH: u64 = 3;
/// Waits within this ratio count as equal, and so do sizes within this share.
const WAIT_RATIO: f64 = 1.15;
const SIZE_TOLERANCE: f64 = 0.03;
/// A change in the number of rows counts so many times as much as one in a size.
const ROWS_WEIGHT: f64 = 20.0;

/// A change in fewer pages or rows than this counts as a share of so many.
const SMALL_SIZE: f64 = 50.0;

/// What must agree for one vacuum to stand for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Likeness {
    pub(crate) wait_class: i32,
    pub(crate) is_aggressive: bool,
}

/// The class of waits that are about as long as this.
pub(crate) fn wait_class(wait_s: f64) -> i32 {
    (wait_s.max(1e-3).ln() / WAIT_RATIO.ln()).floor() as i32
}

/// The figures that show whether a relation is still changing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sizes {
    pub(crate) rows: f64,
    pub(crate) tuple_bytes: f64,
    pub(crate) heap_pages: f64,
    pub(crate) index_pages: f64,
    pub(crate) dead: f64,
    /// The rows that keep the end of the heap from being cut off.
    pub(crate) last_rows: f64,
}

/// The least and the most that some sizes have been.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds([(f64, f64); 5]);

impl Bounds {
    pub(crate) fn of(sizes: &Sizes) -> Self {
        Self(
            [sizes.rows, sizes.tuple_bytes, sizes.heap_pages, sizes.index_pages, sizes.last_rows]
                .map(|size| (size, size)),
        )
    }

    /// Takes other sizes in, and returns the largest share by which that has moved a bound.
    pub(crate) fn widen(&mut self, sizes: &Sizes) -> f64 {
        let widen = |((least, most), (size, _)): (&mut (f64, f64), (f64, f64))| {
            let beyond = (*least - size).max(size - *most) / size.max(*least).max(SMALL_SIZE);
            (*least, *most) = (least.min(size), most.max(size));
            beyond
        };
        let mut shares = self.0.iter_mut().zip(Self::of(sizes).0).map(widen);
        let of_rows = shares.next().map_or(0.0, |share| ROWS_WEIGHT * share);
        shares.fold(of_rows.max(0.0), f64::max)
    }
}

/// A vacuum that has been worked out, with its complete log entry.
#[derive(Clone, Debug)]
pub(crate) struct Recorded {
    pub(crate) likeness: Likeness,
    pub(crate) wait_s: f64,
    pub(crate) vacuum: Arc<Begun>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Repeats {
    /// In the order of their likenesses.
    recorded: Vec<Recorded>,
    /// Cycles so far, those that have been repeated since the last change, and those that still may be.
    cycles: u64,
    repeated: u64,
    allowed: u64,
    /// Those that have been worked out since the last change.
    since_change: u32,
    /// Of the sizes at the end of each cycle.
    bounds: Option<Bounds>,
    /// The cycles of the present round, and the share by which the bounds have moved in it and since the first record.
    round: u32,
    drift: f64,
    drift_since_records: f64,
}

impl Repeats {
    /// The vacuum that stands for one, if any may.
    #[inline]
    pub(crate) fn find(&self, likeness: Likeness) -> Option<&Recorded> {
        let at = self.recorded.binary_search_by_key(&likeness, |recorded| recorded.likeness).ok()?;
        Some(&self.recorded[at]).filter(|_| self.allowed > 0)
    }

    pub(crate) fn count_repeat(&mut self) {
        (self.cycles, self.repeated, self.allowed) =
            (self.cycles + 1, self.repeated + 1, self.allowed.saturating_sub(1));
    }

    /// Notes a cycle that has been worked out, and the sizes that it began and ended with.
    pub(crate) fn record(&mut self, cycle: Recorded, began: &Sizes, ended: &Sizes) {
        let drift = self.bounds.get_or_insert(Bounds::of(began)).widen(ended);
        (self.cycles, self.drift_since_records) = (self.cycles + 1, self.drift_since_records + drift);
        if self.drift_since_records > SIZE_TOLERANCE {
            self.recorded.clear();
            self.drift_since_records = 0.0;
        }
        // One that has changed the sizes, as after a long wait, may do so again.
        match self.recorded.binary_search_by_key(&cycle.likeness, |recorded| recorded.likeness) {
            _ if drift > SIZE_TOLERANCE => self.allowed = 0,
            Ok(at) => self.recorded[at] = cycle,
            Err(at) => self.recorded.insert(at, cycle),
        }
        self.since_change += 1;
        let may_shrink = ended.last_rows >= 0.5 && self.since_change < SHRINKING_CYCLES;
        if self.allowed == 0 && !may_shrink {
            (self.round, self.drift) = (self.round + 1, self.drift + drift);
        }
        if self.round == ROUND {
            self.allowed = ((MAX_LAG * f64::from(ROUND) / self.drift) as u64)
                .saturating_sub(self.repeated)
                .min(MAX_STRETCH * self.cycles);
            (self.round, self.drift) = (0, 0.0);
        }
    }

    /// Notes that the cycles so far are no guide to the next ones.
    pub(crate) fn forget(&mut self) {
        *self = Self { cycles: self.cycles, ..Self::default() };
    }
}

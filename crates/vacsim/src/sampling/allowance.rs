//! What one table may spend, and the weight that follows from that and from its size.

use vacsim_pg::SimTime;

use super::policy::SamplingPolicy;

/// The spans of time that a table's probes must respect.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Periods {
    /// When the traffic ends.
    pub(super) end: SimTime,
    /// When a partition's traffic should move on to the next one; 0 for any other table.
    pub(super) superseded: SimTime,
    pub(super) naptime: SimTime,
    /// The period of timed checkpoints, as far as a probe can afford to cover it.
    pub(super) checkpoints: SimTime,
    /// The longest period of the routine steps that reach the table; 0 if none does.
    pub(super) routine: SimTime,
}

impl Periods {
    /// For how much longer the table's traffic is expected to last.
    pub(super) fn left_s(&self, now: SimTime) -> f64 {
        (if now < self.superseded { self.superseded.min(self.end) } else { self.end } - now).as_secs_f64()
    }
}

/// A table at real size.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Size {
    pub(super) live: f64,
    pub(super) dead: f64,
    /// Of its heaps and indexes.
    pub(super) pages: f64,
    /// For how much longer its horizon is held.
    pub(super) held_s: f64,
}

/// What one table or partition may spend. Its rows count with their TOAST chunks as one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Allowance {
    /// Row operations for the whole run; infinite if its weight is fixed and no time is skipped.
    pub(super) effort: f64,
    /// The weight at which the whole run would fit that effort.
    pub(super) wanted_weight: f64,
    /// Bounds on its simulated rows and pages.
    pub(super) min_rows: f64,
    pub(super) max_rows: f64,
    pub(super) max_pages: f64,
    /// The simulated rows that a pile of dead ones may come to.
    pub(super) pile_rows: f64,
    /// Real rows that wait for vacuum in its steady state: those of a naptime, or of a routine hold.
    pub(super) waiting_rows: f64,
    /// Real row operations a second, at the peak.
    pub(super) peak_rate: f64,
    /// The weight above which its vacuums would come less often than the real ones.
    pub(super) coarsest_weight: f64,
    /// The most real rows that its workloads may work on at one instant.
    pub(super) burst_rows: f64,
    pub(super) grows: bool,
    /// Its rows are deleted as fast as they are inserted, and in the same order.
    pub(super) is_renewed_in_order: bool,
    /// A routine step deletes as many rows as have been inserted.
    pub(super) is_purged: bool,
    /// Any step deletes.
    pub(super) has_purges: bool,
    /// The narrowest window on its newest rows; 0 if it has none.
    pub(super) window_rows: f64,
    pub(super) periods: Periods,
}

impl Allowance {
    /// The weight for a table of some size. With a `thrift` above 1 it saves that factor of the effort, if it can.
    ///
    /// The wanted weight serves, unless it leaves too few rows to behave like the real table. Dead rows that pile up
    /// count as rows, so a small table behind a long hold shrinks as well as a large one.
    pub(super) fn weight(&self, size: Size, thrift: f64) -> f64 {
        let pile = size.dead + self.peak_rate * size.held_s;
        let min_rows = (self.min_rows / thrift).max(self.min_rows.min(SamplingPolicy::MIN_SMALLEST_TUPLES));
        let faithful = ((size.live + self.waiting_rows) / min_rows).min(self.coarsest_weight);
        let piled = pile / (self.pile_rows / thrift).max(min_rows);
        let fitting = ((size.live + pile) / self.max_rows).max(size.pages / (self.max_pages / thrift).max(min_rows));
        (self.wanted_weight * thrift).min(faithful.max(piled)).max(fitting).floor().max(1.0)
    }

    /// Whether a probe at a weight has learnt all that it can once it has replaced its rows. A longer one would only mix
    /// old rows with new at the edges of pages, of which a miniature has too large a share.
    pub(super) fn converges_at(&self, weight: f64) -> bool {
        self.is_renewed_in_order && weight >= SamplingPolicy::MIN_CONVERGING_WEIGHT
    }

    /// The live rows that a miniature keeps. How the leaves of a queue split depends on its real length, and among
    /// many dead rows a few live ones too many do no harm.
    pub(super) fn min_live_rows(&self, weight: f64, size: Size) -> f64 {
        ((size.dead + self.waiting_rows + self.peak_rate * size.held_s) / weight / 16.0).clamp(1.0, 512.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUSY: Allowance = Allowance {
        effort: 600e3,
        wanted_weight: 5000.0,
        min_rows: 10_000.0,
        max_rows: 1e6,
        max_pages: 20_000.0,
        pile_rows: 100_000.0,
        waiting_rows: 0.0,
        peak_rate: 1000.0,
        coarsest_weight: f64::INFINITY,
        burst_rows: 0.0,
        grows: false,
        is_renewed_in_order: false,
        is_purged: false,
        has_purges: false,
        window_rows: 0.0,
        periods: Periods {
            end: SimTime::ZERO,
            superseded: SimTime::ZERO,
            naptime: SimTime::ZERO,
            checkpoints: SimTime::ZERO,
            routine: SimTime::ZERO,
        },
    };

    #[test]
    fn a_small_table_keeps_its_rows_until_dead_ones_pile_up() {
        let small = Size { live: 5000.0, ..Size::default() };
        assert_eq!(BUSY.weight(small, 1.0), 1.0);
        assert_eq!(BUSY.weight(Size { held_s: 3600.0, ..small }, 1.0), 36.0);
    }

    #[test]
    fn a_large_table_gets_the_wanted_weight_as_far_as_it_fits_in_memory() {
        assert_eq!(BUSY.weight(Size { live: 1e9, ..Size::default() }, 1.0), 5000.0);
        assert_eq!(BUSY.weight(Size { live: 1e10, ..Size::default() }, 1.0), 10_000.0);
    }
}

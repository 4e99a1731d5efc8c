//! Every constant of sampling. None describes PostgreSQL: each trades speed against the error that
//! docs/accuracy.md measures, and none has any effect at scale 1.

/// Effort is counted in simulated row operations of a workload.
pub(super) struct SamplingPolicy;

impl SamplingPolicy {
    // Estimating the effort of a run.

    /// The effort of loading a tuple or an index entry, of changing a row in a step, and of passing over a tuple or an
    /// index entry in a step or a vacuum.
    pub(super) const LOAD_EFFORT: f64 = 0.08;
    pub(super) const STEP_EFFORT: f64 = 0.3;
    pub(super) const SCAN_EFFORT: f64 = 0.01;
    /// The effort of one simulated buffer access of a vacuum.
    pub(super) const ACCESS_EFFORT: f64 = 1.0;
    /// The same for each simulated heap page, which it meets in the maps even if it skips it.
    pub(super) const MAP_EFFORT: f64 = 0.05;
    /// Bytes of memory for a simulated tuple, and for its entry in each index while that is being built.
    pub(super) const TUPLE_BYTES: f64 = 36.0;
    pub(super) const ENTRY_BYTES: f64 = 30.0;

    // Dividing the effort among the tables.

    /// Tables that are within both of these together are simulated exactly.
    pub(super) const EXACT_EFFORT: f64 = 2.5e6;
    pub(super) const EXACT_BYTES: f64 = 400e6;
    /// Otherwise n tables that need all they can get share `TABLE_EFFORT * n ^ SHARING_EXPONENT`, up to `MAX_EFFORT`.
    pub(super) const TABLE_EFFORT: f64 = 600e3;
    pub(super) const SHARING_EXPONENT: f64 = 0.75;
    pub(super) const MAX_EFFORT: f64 = 5e6;
    /// With fewer such tables than this, the shares left over go to longer probes, up to a factor. What a vacuum
    /// dirties depends on where it falls between two checkpoints, and only a long probe sees many such places.
    pub(super) const PROBING_SHARES: f64 = 6.0;
    pub(super) const MAX_PROBING_FACTOR: f64 = 3.0;
    /// `--scale quick` divides every effort and size by this.
    pub(super) const QUICK_PART: f64 = 8.0;
    /// Simulated tuples of all busy tables together, and of one.
    pub(super) const MAX_TUPLES: f64 = 8e6;
    pub(super) const MAX_TABLE_TUPLES: f64 = 1e6;
    /// The same for idle tables, and the fewest that one keeps.
    pub(super) const IDLE_TUPLES: f64 = 500e3;
    pub(super) const IDLE_TABLE_TUPLES: f64 = 100e3;
    pub(super) const MIN_IDLE_TUPLES: f64 = 500.0;
    /// Simulated pages of one table, however empty they are, for each tuple of its smallest miniature.
    pub(super) const MAX_PAGES_PER_TUPLE: f64 = 2.0;
    /// The effort that each tuple of the smallest miniature should get, the same in a table that is renewed in order, and
    /// the bounds on its tuples.
    pub(super) const EFFORT_PER_TUPLE: f64 = 20.0;
    pub(super) const EFFORT_PER_ORDERED_TUPLE: f64 = 12.0;
    pub(super) const MIN_SMALLEST_TUPLES: f64 = 400.0;
    pub(super) const MAX_SMALLEST_TUPLES: f64 = 24_000.0;
    /// The smallest miniature of a table with a window on its newest rows, which must stay a small part of it.
    pub(super) const WINDOWED_TUPLES: f64 = 8000.0;
    /// The part of its effort that a table spends on piling up dead rows behind holds, or with autovacuum off.
    pub(super) const PILE_PART: f64 = 0.3;
    /// Simulated rows that should die between two vacuums, and that a fixed scale leaves a table.
    pub(super) const MIN_ROWS_PER_CYCLE: f64 = 16.0;
    pub(super) const MIN_FIXED_ROWS: f64 = 64.0;
    /// A table that needs no more than so many times its effort is never extrapolated.
    pub(super) const AFFORDABLE: f64 = 1.5;
    /// A table that has spent so many times its effort makes do with shorter probes and a coarser miniature.
    pub(super) const OVERSPEND: f64 = 2.5;
    /// A step that recurs so often, and within so many naptimes, is part of the steady state.
    pub(super) const ROUTINE_OCCURRENCES: f64 = 20.0;
    pub(super) const ROUTINE_NAPTIMES: f64 = 500.0;

    // Bursts of transactions.

    /// The fewest bursts in a run, and in the rows that make a table due.
    pub(super) const MIN_BURSTS: f64 = 2000.0;
    pub(super) const BURSTS_PER_CYCLE: f64 = 100.0;
    /// Shared buffers for each real row of a burst, which must displace only a small part of them.
    pub(super) const BUFFERS_PER_BURST_ROW: f64 = 24.0;

    // The length of probes.

    /// The part of its effort that a table may spend at once, to reach a steady state.
    pub(super) const FIRST_PART: f64 = 0.35;
    /// A growing table gets so many times its effort, since a coarser miniature serves it better than extrapolation.
    pub(super) const GROWING_FACTOR: f64 = 2.0;
    /// Vacuums that a probe must see after a change, and at other times. The first of each only warms up.
    pub(super) const SETTLING_VACUUMS: u32 = 8;
    pub(super) const PROBE_VACUUMS: u32 = 3;
    /// Operations for each live row that a probe must see after a change, and that must do if it has overspent. A heap
    /// that a hold has bloated is cut short only when its rows have all moved.
    pub(super) const SETTLING_TURNOVERS: f64 = 10.0;
    pub(super) const MIN_SETTLING_TURNOVERS: f64 = 4.0;
    /// From this weight on, the lower of those does for a table that is renewed in order, and its effort is not used up.
    pub(super) const MIN_CONVERGING_WEIGHT: f64 = 8.0;
    /// Vacuum may yet truncate a heap whose rows would fit in this share of its pages, once the last row has moved
    /// forward. Its probe goes on for so many operations for each live row, within a part of the table's effort.
    pub(super) const SPARSE_SHARE: f64 = 0.5;
    pub(super) const DRAINING_TURNOVERS: f64 = 30.0;
    pub(super) const DRAINING_PART: f64 = 0.3;
    /// So many vacuums are enough even if they do not span a period of the checkpoints.
    pub(super) const MANY_VACUUMS: u32 = 32;
    /// Periods of its routine steps that a probe spans. The first only warms up.
    pub(super) const PROBE_PERIODS: f64 = 3.0;
    /// A table is on a plateau after so many operations for each simulated tuple, and so many naptimes, with no vacuum.
    pub(super) const PLATEAU_EFFORT: f64 = 40.0;
    pub(super) const PLATEAU_NAPTIMES: f64 = 6.0;
    /// Extrapolation ends at the latest when the time since the last change has grown by this factor.
    pub(super) const SKIP_GROWTH: f64 = 16.0;
    /// The effort after which a table is reviewed even if no worker has come by.
    pub(super) const REVIEW_EFFORT: f64 = 5000.0;

    // Extrapolating.

    /// Vacuums that are kept of a relation, besides those of one period of its routine steps.
    pub(super) const MAX_RECORDED_VACUUMS: usize = 64;
    /// The most vacuums behind a hold that are simulated in a row before the next ones repeat them.
    pub(super) const MAX_FUTILE_RUN: usize = 16;
    /// How far the traffic before a vacuum, and the pages that it reads, may be from those of the one that it repeats.
    pub(super) const REPEAT_TOLERANCE: f64 = 1.35;
    /// The change in the streams' shares of the traffic, summed, that makes the probes no guide.
    pub(super) const MIX_TOLERANCE: f64 = 0.2;
    /// Earlier mixes that a table remembers.
    pub(super) const MAX_MIXES: usize = 24;
    /// The share by which a table may outgrow its miniature before that is built anew.
    pub(super) const MAX_DRIFT: f64 = 0.1;
    /// Cycles that are simulated at the end of a run, and that a resumed table catches up on at the most.
    pub(super) const DETAILED_CYCLES: f64 = 3.0;
    /// The part of a threshold, in dead or inserted tuples, that a resumed miniature may keep after a missed vacuum.
    pub(super) const NEGLIGIBLE_LEFTOVER: f64 = 0.25;
    /// Operations for each tuple after which a table has forgotten what came before them.
    pub(super) const TURNOVERS: f64 = 20.0;
    /// The factor by which a weight must be off before the miniature is built anew.
    pub(super) const RESCALE_FACTOR: f64 = 4.0;
    /// The longest that one worker stands for a run of those that find nothing to do. A table that passes its freeze
    /// max age meanwhile is noticed that much later.
    pub(super) const MAX_LOOK_AHEAD_S: f64 = 30.0;
    /// Naptimes after which an extrapolated table is looked at in any case.
    pub(super) const MAX_QUIET_NAPTIMES: f64 = 30.0;
}

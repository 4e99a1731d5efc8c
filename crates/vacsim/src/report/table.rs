//! What happened to one table.

use serde::Serialize;

use super::{PhaseTimes, TimeSplit};

/// A table, partition or TOAST table over the whole run. Plain figures are those at the end.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TableReport {
    /// Its database.
    pub database: String,
    /// `schema.name`. The TOAST table of `s.t` is `pg_toast.t_toast`.
    pub table: String,
    /// Position in the scenario of the table that it is, or belongs to.
    pub source: usize,
    /// Whether it is a TOAST table.
    pub is_toast: bool,
    /// A partition that was dropped; its sizes are then 0.
    pub dropped: bool,
    /// Pages of the heap.
    pub heap_pages: u64,
    /// Pages of all its indexes.
    pub index_pages: u64,
    /// Pages of the heap at time 0.
    pub heap_pages_start: u64,
    /// Pages of the indexes at time 0.
    pub index_pages_start: u64,
    /// Pages that the live rows would fill after VACUUM FULL.
    pub heap_pages_packed: u64,
    /// Pages of the indexes after REINDEX.
    pub index_pages_packed: u64,
    /// The same for each index.
    pub indexes: Vec<IndexSize>,
    /// `n_live_tup`, which is an estimate that vacuum and ANALYZE can leave far from the truth.
    pub live_tuples: u64,
    /// Live rows that are really there.
    pub true_live_tuples: u64,
    /// `n_dead_tup`, the figure that a user can see.
    pub dead_tuples: u64,
    /// Its mean over time.
    pub dead_tuples_mean: f64,
    /// Its peak.
    pub dead_tuples_peak: u64,
    /// Dead tuples and dead line pointers that are really there.
    pub true_dead_tuples: u64,
    /// The `n_dead_tup` above which it is due.
    pub vacuum_threshold: u64,
    /// Share of the pages that are all-visible.
    pub all_visible_share: f64,
    /// Its mean over time.
    pub all_visible_share_mean: f64,
    /// `age(relfrozenxid)`.
    pub xid_age: u64,
    /// Its peak.
    pub xid_age_peak: u64,
    /// `mxid_age(relminmxid)`.
    pub multixact_age: u64,
    /// Rows inserted since time 0.
    pub inserts: u64,
    /// Rows updated.
    pub updates: u64,
    /// Those of them that were HOT.
    pub hot_updates: u64,
    /// Rows deleted.
    pub deletes: u64,
    /// Autovacuums that ran to their end.
    pub autovacuums: u64,
    /// Automatic ANALYZEs.
    pub autoanalyzes: u64,
    /// Time taken by the vacuums that ended.
    pub vacuum_seconds: f64,
    /// Time taken by ANALYZE.
    pub analyze_seconds: f64,
    /// Hits and reads by ANALYZE.
    pub analyze_accesses: u64,
    /// Sums over all its vacuums, also those that the report does not list.
    pub totals: VacuumTotals,
    /// If a vacuum was under way at the end, for how long it had run.
    pub vacuum_running_s: Option<f64>,
    /// When it is next due, on the clock, if its counters go on rising as they have.
    pub next_vacuum_s: Option<f64>,
    /// When its XID age next forces a vacuum, at the mean rate of XIDs and unless another vacuum freezes it first.
    pub next_forced_s: Option<f64>,
    /// Time spent due and not being vacuumed, a wait still open at the end included.
    pub wait_s: f64,
    /// The longest such wait.
    pub wait_longest_s: f64,
    /// The part of `wait_s` during which every worker was busy.
    pub wait_for_worker_s: f64,
    /// Dead index entries that a pick of the `oldest` row walks past, on average.
    pub queue_walk_mean: f64,
    /// The most that one pick walked past.
    pub queue_walk_peak: u64,
    /// When its vacuums first showed each kind of trouble.
    #[serde(skip)]
    pub firsts: Firsts,
    /// What each statement of its workloads and its life pays.
    pub statements: Vec<StatementCost>,
    /// The share of its rows for which an index-only scan must fetch the heap, on average.
    pub heap_fetch_share_mean: f64,
    /// The same at the worst sample.
    pub heap_fetch_share_peak: f64,
    /// The shortcuts that it got.
    pub sampling: Sampling,
    /// Its state at each of the report's sample times.
    pub series: TableSeries,
    /// How far its main figures can be trusted, if it has a `doubt` and the run was asked for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<Box<TableRange>>,
}

/// The ranges of a table's main figures, over the scenarios that fit its statistics.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TableRange {
    /// Of autovacuums that ran to their end.
    pub autovacuums: Range,
    /// Of the mean of `n_dead_tup`.
    pub dead_tuples_mean: Range,
    /// Of its peak.
    pub dead_tuples_peak: Range,
    /// Of the share of updates that were HOT.
    pub hot_share: Range,
    /// Of the pages of the heap at the end.
    pub heap_pages: Range,
    /// Of the pages of the indexes at the end.
    pub index_pages: Range,
    /// Of the hits and reads by its vacuums.
    pub vacuum_buffer_accesses: Range,
    /// The one grant or longer window that would narrow them most.
    pub narrowed_by: Option<String>,
    /// The range of [`TableSeries::dead_tuples`] at each of the report's sample times.
    pub dead_tuples_series: Vec<Range>,
    /// The range of [`TableSeries::heap_pages`], likewise.
    pub heap_pages_series: Vec<Range>,
    /// The range of [`TableSeries::index_pages`], likewise.
    pub index_pages_series: Vec<Range>,
}

/// The ends between which a figure is expected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Range {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

impl TableReport {
    /// Pages of the heap and the indexes that VACUUM FULL would give back.
    pub fn wasted_pages(&self) -> u64 {
        self.heap_pages.saturating_sub(self.heap_pages_packed)
            + self.index_pages.saturating_sub(self.index_pages_packed)
    }
}

/// The buffers that one call of a statement touches in a table and its indexes, as `pg_stat_statements` counts hits and
/// reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StatementCost {
    /// What it does, in a few words.
    pub what: String,
    /// The position of its workload in the scenario; none for a stage of the table's life.
    pub workload: Option<usize>,
    /// Its position in that workload's transaction, or in the life.
    pub position: usize,
    /// Whether it reads from the head of a queue.
    pub reads_queue: bool,
    /// At the best time of a cycle.
    pub buffers_least: f64,
    /// On average.
    pub buffers_mean: f64,
    /// At the worst.
    pub buffers_peak: f64,
    /// For the reader of a queue, how long a snapshot can be held before a call takes ten times its usual buffers.
    pub survives_hold_s: Option<f64>,
}

/// When a table's vacuums first showed each kind of trouble.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Firsts {
    /// Each vacuum that took clearly longer than all before it.
    pub longer_vacuums: Vec<Span>,
    /// Each such wait for a vacuum.
    pub longer_waits: Vec<Span>,
    /// The start of the first vacuum with several index rounds.
    pub multi_round_s: Option<f64>,
    /// When the first autovacuum was cancelled.
    pub cancelled_s: Option<f64>,
}

/// A stretch of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    /// When it begins.
    pub start_s: f64,
    /// How long it lasts.
    pub length_s: f64,
}

/// The size of one index.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct IndexSize {
    /// The index.
    pub name: String,
    /// Pages at the end.
    pub pages: u64,
    /// Pages at time 0.
    pub pages_start: u64,
    /// Pages after REINDEX.
    pub pages_packed: u64,
}

/// Sums over the vacuums of a table that ran to their end, manual ones included.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct VacuumTotals {
    /// All of them.
    pub count: u64,
    /// Those forced by XID or multixact age.
    pub forced: u64,
    /// Aggressive ones.
    pub aggressive: u64,
    /// Those that tripped the failsafe.
    pub failsafe: u64,
    /// Those that left more dead tuples behind the horizon than they cleared.
    pub futile: u64,
    /// Those that needed several index rounds.
    pub multi_round: u64,
    /// Autovacuums cancelled by a lock request. They count nowhere else.
    pub cancelled: u64,
    /// Index rounds.
    pub index_scans: u64,
    /// The most in one vacuum.
    pub index_scans_most: u64,
    /// When the first started.
    pub first_start_s: Option<f64>,
    /// The longest.
    pub longest_s: f64,
    /// Heap pages scanned.
    pub pages_scanned: u64,
    /// Tuples removed.
    pub tuples_removed: u64,
    /// Dead item identifiers found.
    pub lp_dead_items: u64,
    /// The most dead tuples that the horizon kept from one vacuum.
    pub not_removable_peak: u64,
    /// Pages found in shared buffers.
    pub buffer_hits: u64,
    /// Pages read.
    pub buffer_reads: u64,
    /// Buffers dirtied.
    pub buffer_dirtied: u64,
    /// Bytes of WAL.
    pub wal_bytes: u64,
    /// Where the time went.
    pub time: TimeSplit,
    /// The same time, by phase.
    pub phases: PhaseTimes,
}

/// How a table was simulated. Scale 1 with nothing skipped is the exact engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Sampling {
    /// Real pages that one simulated page stood for, at the most.
    pub scale: f64,
    /// Share of the run in which no single page was simulated: 1 in the mean-field model, and else 0.
    pub skipped_share: f64,
    /// Stretches simulated page by page: 0 in the mean-field model.
    pub probes: u64,
    /// What was simulated of its table, in row operations. It measures the work of the run, whatever the machine.
    pub effort: u64,
    /// How far its figures may be from those of the exact engine.
    pub error: SamplingError,
}

/// The error of a sampled table's figures, as shares of them: 0.1 is 10% either way. About nine in ten of the exact
/// engine's figures lie within it. It is 0 in an exact run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SamplingError {
    /// Of the mean of `n_dead_tup`.
    pub dead_tuples_mean: f64,
    /// Of the pages of the heap.
    pub heap_pages: f64,
    /// Of the pages of the indexes.
    pub index_pages: f64,
    /// Of the number of vacuums.
    pub vacuums: f64,
    /// Of the time in vacuum.
    pub vacuum_seconds: f64,
    /// Of the mean all-visible share. This one is a difference of shares, not a share of the figure.
    pub all_visible_share: f64,
}

/// A table's state over time, parallel to [`Series::time_s`](super::Series::time_s).
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TableSeries {
    /// `n_dead_tup`.
    pub dead_tuples: Vec<u64>,
    /// Its peak since the sample before.
    pub dead_tuples_peak: Vec<u64>,
    /// Its integral over time since the start, from which follows its mean between any two samples.
    #[serde(skip)]
    pub dead_seconds: Vec<f64>,
    /// The trigger line.
    pub vacuum_threshold: Vec<u64>,
    /// `n_live_tup`.
    pub live_tuples: Vec<u64>,
    /// Pages of the heap.
    pub heap_pages: Vec<u64>,
    /// Pages of the indexes.
    pub index_pages: Vec<u64>,
    /// `age(relfrozenxid)`.
    pub xid_age: Vec<u64>,
    /// Share of the pages that are all-visible.
    pub all_visible_share: Vec<f32>,
    /// Dead entries before the head of the queue; empty if nothing picks the `oldest` row.
    pub queue_walk: Vec<u64>,
}

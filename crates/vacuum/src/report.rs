//! What one vacuum did.

use serde::Serialize;
use vacsim_btree::IndexStats;

/// One vacuum that ran to its end, with the counters of PostgreSQL's log entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct VacuumReport {
    /// The table's database.
    pub database: String,
    /// `schema.name`.
    pub table: String,
    /// Run by autovacuum.
    pub automatic: bool,
    /// Skipped only all-frozen pages.
    pub aggressive: bool,
    /// Forced, "to prevent wraparound".
    pub wraparound: bool,
    /// Why it ran.
    pub cause: Cause,
    /// When it started.
    pub start_s: f64,
    /// How long it took.
    pub elapsed_s: f64,
    /// Rounds of index vacuuming.
    pub index_scans: u64,
    /// Pages truncated away.
    pub pages_removed: u64,
    /// Pages of the heap afterwards.
    pub pages_remain: u64,
    /// Heap pages read by the first pass.
    pub pages_scanned: u64,
    /// Those of them read only in the hope of freezing them.
    pub pages_eagerly_scanned: u64,
    /// All-frozen pages skipped.
    pub pages_skipped_frozen: u64,
    /// Pages on which tuples were frozen.
    pub pages_frozen: u64,
    /// Pages newly marked all-visible.
    pub pages_set_all_visible: u64,
    /// Pages newly marked all-frozen.
    pub pages_set_all_frozen: u64,
    /// Those of them that were all-visible already.
    pub pages_frozen_were_visible: u64,
    /// Tuples whose storage it freed.
    pub tuples_removed: u64,
    /// Its estimate of the tuples left, those not removable included.
    pub tuples_remain: u64,
    /// Dead tuples that the horizon kept.
    pub tuples_not_removable: u64,
    /// Tuples frozen.
    pub tuples_frozen: u64,
    /// Pages with dead item identifiers.
    pub lp_dead_pages: u64,
    /// Dead item identifiers.
    pub lp_dead_items: u64,
    /// Too few pages had any to be worth a round.
    pub index_bypassed: bool,
    /// The failsafe ended index vacuuming and the cost delay.
    pub failsafe: bool,
    /// The horizon when it started.
    pub removable_cutoff: u32,
    /// XID age of that horizon then; 0 if nothing held it.
    pub horizon_age: u64,
    /// Its age when the vacuum ended.
    pub removable_cutoff_age: u64,
    /// The table's relfrozenxid afterwards.
    pub new_relfrozenxid: u32,
    /// How far that moved.
    pub relfrozenxid_advance: u64,
    /// Pages found in shared buffers.
    pub buffer_hits: u64,
    /// Pages read into them.
    pub buffer_reads: u64,
    /// Clean buffers that it dirtied.
    pub buffer_dirtied: u64,
    /// Dirty buffers that it had to write itself.
    pub buffer_written: u64,
    /// WAL records.
    pub wal_records: u64,
    /// Full-page images.
    pub wal_fpi: u64,
    /// Their bytes.
    pub wal_fpi_bytes: u64,
    /// Bytes of WAL.
    pub wal_bytes: u64,
    /// The indexes that it scanned.
    pub indexes: Vec<IndexVacuum>,
    /// The peak of the dead-TID store.
    pub dead_tid_bytes: u64,
    /// The memory that the store was allowed.
    pub dead_tid_limit_bytes: u64,
    /// Hits and reads on the table's own pages and maps.
    pub heap_accesses: u64,
    /// Parallel workers launched for each round.
    pub parallel_workers: u32,
    /// The autovacuum worker's slot, from 0.
    pub worker: Option<u32>,
    /// How long the table had been due when it started.
    pub waited_s: f64,
    /// Where the time went.
    pub time: TimeSplit,
    /// The same time, by phase.
    pub phases: PhaseTimes,
    /// It was worked out by the mean-field model, and not page by page.
    pub extrapolated: bool,
}

/// Why a vacuum ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// Dead tuples passed their threshold.
    #[default]
    DeadTuples,
    /// Inserted tuples passed theirs.
    Inserts,
    /// relfrozenxid passed `autovacuum_freeze_max_age`.
    XidAge,
    /// relminmxid passed `autovacuum_multixact_freeze_max_age`.
    MultixactAge,
    /// A trigger that PostgreSQL lacks.
    Trigger,
    /// A step of the scenario.
    Manual,
}

/// What a vacuum found in one index.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct IndexVacuum {
    /// The index.
    pub name: String,
    /// Its size.
    pub pages: u64,
    /// Pages that this vacuum deleted.
    pub newly_deleted: u64,
    /// All its deleted pages.
    pub deleted: u64,
    /// Those of them that can be used again.
    pub reusable: u64,
    /// Hits and reads on its pages.
    pub accesses: u64,
}

impl IndexVacuum {
    /// The line of an index on whose pages a vacuum made so many accesses.
    pub fn new(name: &str, stats: IndexStats, accesses: f64) -> Self {
        let IndexStats { pages, newly_deleted, deleted, reusable } = stats;
        let [pages, newly_deleted, deleted, reusable, accesses] =
            [pages, newly_deleted, deleted, reusable, accesses].map(|count| count.round() as u64);
        Self { name: name.to_owned(), pages, newly_deleted, deleted, reusable, accesses }
    }
}

/// Elapsed time by what the process was doing. The parts add up to the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TimeSplit {
    /// Asleep in the cost delay.
    pub sleep_s: f64,
    /// Computing, or copying pages to and from the operating system.
    pub cpu_s: f64,
    /// Waiting for the device.
    pub io_s: f64,
    /// Waiting for the lock that truncation needs.
    pub lock_s: f64,
}

/// Elapsed time by phase. The parts add up to the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PhaseTimes {
    /// The first heap pass.
    pub scan_heap_s: f64,
    /// Bulk deletion.
    pub vacuum_indexes_s: f64,
    /// The second heap pass.
    pub vacuum_heap_s: f64,
    /// Index cleanup and the catalog updates.
    pub cleanup_s: f64,
    /// Truncation.
    pub truncate_s: f64,
}

impl std::ops::AddAssign for TimeSplit {
    fn add_assign(&mut self, other: Self) {
        self.sleep_s += other.sleep_s;
        self.cpu_s += other.cpu_s;
        self.io_s += other.io_s;
        self.lock_s += other.lock_s;
    }
}

impl TimeSplit {
    pub(crate) fn total_s(&self) -> f64 {
        self.sleep_s + self.cpu_s + self.io_s + self.lock_s
    }
}

impl std::ops::AddAssign for PhaseTimes {
    fn add_assign(&mut self, other: Self) {
        self.scan_heap_s += other.scan_heap_s;
        self.vacuum_indexes_s += other.vacuum_indexes_s;
        self.vacuum_heap_s += other.vacuum_heap_s;
        self.cleanup_s += other.cleanup_s;
        self.truncate_s += other.truncate_s;
    }
}

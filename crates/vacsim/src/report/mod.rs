//! The result of a simulation, as plain data. Figures are real-size, whatever the sampling.

mod name;
mod table;

use std::collections::HashMap;

use serde::Serialize;
use vacsim_pg::Major;

use crate::scenario::Action;

pub use name::RelationName;
pub use table::{
    Firsts, IndexSize, Range, Sampling, SamplingError, Span, StatementCost, TableRange, TableReport, TableSeries,
    VacuumTotals,
};
pub use vacsim_vacuum::{Cause, IndexVacuum, PhaseTimes, TimeSplit, VacuumReport};

/// Everything that a run found.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Report {
    /// The version simulated.
    #[cfg_attr(feature = "schema", schemars(with = "u8"))]
    pub postgres: Major,
    /// The seed of its random streams.
    pub seed: u64,
    /// The time of the start in seconds since 1970, if the scenario has a date.
    pub starts_at: Option<i64>,
    /// Simulated time.
    pub duration_s: f64,
    /// It was stopped before the scenario's end.
    pub interrupted: bool,
    /// Vacuums in the order of their ends. A long run lists each table's first and last ones, and a sample between.
    pub vacuums: Vec<VacuumReport>,
    /// Vacuums left out of that list. The tables' totals count them all.
    pub vacuums_omitted: u64,
    /// The vacuums that XID or multixact age forced, in the order of their starts, up to the first 10,000.
    pub forced_vacuums: Vec<ForcedVacuum>,
    /// The tables.
    pub tables: Vec<TableReport>,
    /// How busy the workers were.
    pub workers: Workers,
    /// How near wraparound the cluster came.
    pub wraparound: Wraparound,
    /// What held the horizon back: one entry for each such step.
    pub holds: Vec<Hold>,
    /// Lock waits; of very many, the longest.
    pub stalls: Vec<Stall>,
    /// Stalls left out of that list.
    pub stalls_omitted: u64,
    /// Each VACUUM FULL, REPACK and REINDEX of a table or partition, up to the first 10,000.
    pub rewrites: Vec<Rewrite>,
    /// I/O of the whole server.
    pub io: IoTotals,
    /// The server over time.
    pub series: Series,
    /// What the result rests on, and what it leaves out.
    pub warnings: Vec<Warning>,
}

impl Report {
    /// The listed vacuums of each table, parallel to `tables`.
    pub fn vacuums_by_table(&self) -> Vec<Vec<&VacuumReport>> {
        let mut listed = HashMap::<_, Vec<_>>::new();
        self.vacuums.iter().for_each(|it| listed.entry((&it.database, &it.table)).or_default().push(it));
        self.tables.iter().map(|it| listed.get(&(&it.database, &it.table)).cloned().unwrap_or_default()).collect()
    }
}

/// A vacuum to prevent wraparound, which gives way to no lock request.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ForcedVacuum {
    /// The table's database.
    pub database: String,
    /// `schema.name`.
    pub table: String,
    /// Position in the scenario of the table that it is, or belongs to.
    pub source: usize,
    /// When the table fell due.
    pub due_s: f64,
    /// When the vacuum started.
    pub start_s: f64,
    /// When it ended; none if it still ran at the end.
    pub end_s: Option<f64>,
}

/// The use of autovacuum's workers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Workers {
    /// Workers allowed at the end.
    pub max: u32,
    /// Workers running, on average.
    pub busy_mean: f64,
    /// Share of the time with none free.
    pub all_busy_share: f64,
}

/// The cluster's oldest XID against PostgreSQL's limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Wraparound {
    /// Transaction IDs used a second, on average.
    pub xid_rate: f64,
    /// Age of the oldest datfrozenxid at the end.
    pub xid_age: u64,
    /// Its peak.
    pub xid_age_peak: u64,
    /// The peak age of the oldest datminmxid.
    pub multixact_age_peak: u64,
    /// When the server began to warn.
    pub warning_s: Option<f64>,
    /// When it first refused new transaction IDs.
    pub stop_s: Option<f64>,
    /// For how long in all writes were refused.
    pub stopped_s: f64,
    /// Days from the end until that stop, at this rate, if nothing more were frozen.
    pub days_to_stop: Option<f64>,
    /// Multixact IDs used a second, on average.
    pub multixact_rate: f64,
    /// Age of the oldest datminmxid at the end.
    pub multixact_age: u64,
    /// The most multixact members that were kept at once.
    pub multixact_members_peak: u64,
    /// When the server began to warn that multixact IDs or members run out.
    pub multixact_warning_s: Option<f64>,
    /// When it first refused a new multixact.
    pub multixact_stop_s: Option<f64>,
    /// For how long in all it refused them.
    pub multixact_stopped_s: f64,
}

/// A step that held the horizon back.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Hold {
    /// Its position among the scenario's steps.
    pub step: usize,
    /// What kind of holder it is.
    pub kind: Action,
    /// The database that it holds; none if it holds all.
    pub database: Option<String>,
    /// A logical slot, which holds no user table.
    pub catalogs_only: bool,
    /// When it first began.
    pub first_s: f64,
    /// Time during which it held, in all.
    pub held_s: f64,
    /// Its longest single hold.
    pub longest_s: f64,
    /// The greatest XID age that it reached.
    pub xid_age_peak: u64,
    /// Whether it still held at the end.
    pub open: bool,
}

/// One VACUUM FULL, REPACK or REINDEX of a table with its TOAST table.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Rewrite {
    /// Its position among the scenario's steps.
    pub step: usize,
    /// The table's database.
    pub database: String,
    /// `schema.name`.
    pub table: String,
    /// When it got its lock. A wait for that is among the stalls.
    pub start_s: f64,
    /// How long it took, or had taken at the end.
    pub elapsed_s: f64,
    /// The part of that during which statements on the table were locked out.
    pub lock_s: f64,
    /// Whether it ended within the run.
    pub finished: bool,
    /// The size of what it wrote anew: the indexes, with the heaps unless it is a REINDEX.
    pub bytes_before: u64,
    /// The size of the new copy.
    pub bytes_after: u64,
    /// The disk space that it needs while both copies exist, apart from WAL and the files of sorts.
    pub extra_bytes: u64,
}

/// A wait for a table's lock.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Stall {
    /// The table's database.
    pub database: String,
    /// `schema.name`.
    pub table: String,
    /// Who waited for whom.
    pub kind: StallKind,
    /// When it began.
    pub start_s: f64,
    /// How long it lasted, or had lasted at the end.
    pub duration_s: f64,
    /// Whether the application's statements on the table queued too.
    pub blocks_queries: bool,
    /// The position among the scenario's steps of the command that waited or held the lock.
    pub step: Option<usize>,
    /// The command gave up at its `lock_timeout`.
    pub timed_out: bool,
}

/// Who waited for whom.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StallKind {
    /// A command waited `deadlock_timeout`, and then cancelled an autovacuum.
    #[default]
    CancelledAutovacuum,
    /// A command queued behind a vacuum to prevent wraparound, which is never cancelled.
    BehindForcedVacuum,
    /// A command queued behind a manual VACUUM or another command.
    BehindCommand,
    /// Statements waited while DDL, VACUUM FULL or REINDEX held the table.
    ExclusiveLock,
    /// Vacuum held the exclusive lock to cut empty pages off.
    Truncation,
}

/// I/O of the whole server, by who did it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct IoTotals {
    /// Read into shared buffers by vacuum and ANALYZE.
    pub vacuum_read_bytes: u64,
    /// Dirtied by them, and so written by someone.
    pub vacuum_dirtied_bytes: u64,
    /// The most that they read and dirtied in any ten seconds, as a rate.
    pub vacuum_peak_bytes_s: u64,
    /// Their requests to the device each second, on average.
    pub vacuum_iops_mean: f64,
    /// The most in any ten seconds, as a rate.
    pub vacuum_iops_peak: f64,
    /// That as a share of the device's limit, if it has one.
    pub vacuum_iops_peak_share: Option<f64>,
    /// WAL written by them.
    pub vacuum_wal_bytes: u64,
    /// Read into shared buffers by workloads and steps.
    pub workload_read_bytes: u64,
    /// WAL written by those.
    pub workload_wal_bytes: u64,
    /// Checkpoints started by `checkpoint_timeout`.
    pub checkpoints_timed: u64,
    /// Checkpoints started by `max_wal_size`.
    pub checkpoints_requested: u64,
}

/// The server over time. Rates are means since the sample before.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Series {
    /// The sample times, evenly spaced but for the last.
    pub time_s: Vec<f64>,
    /// Workers running.
    pub busy_workers: Vec<f32>,
    /// Age of the oldest datfrozenxid.
    pub xid_age: Vec<u64>,
    /// Age of the oldest datminmxid.
    pub multixact_age: Vec<u64>,
    /// Share of the time during which the horizon was held.
    pub held_share: Vec<f32>,
    /// XID age of the oldest holder of the horizon.
    pub horizon_age: Vec<u64>,
    /// Bytes a second read by vacuum and ANALYZE.
    pub vacuum_read_bytes_s: Vec<u64>,
    /// Bytes a second dirtied by them.
    pub vacuum_dirtied_bytes_s: Vec<u64>,
    /// Bytes of WAL a second written by them.
    pub vacuum_wal_bytes_s: Vec<u64>,
}

impl Series {
    /// Whether the horizon was held so shortly before a sample that vacuum may still be clearing up.
    pub fn was_held_before(&self, sample: usize) -> bool {
        const AFTERMATH_SAMPLES: usize = 2;
        let is_held = |at: usize| self.held_share.get(at) > Some(&0.0) || self.horizon_age.get(at) > Some(&0);
        (sample.saturating_sub(AFTERMATH_SAMPLES)..=sample).any(is_held)
    }
}

/// A caution about the result.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Warning {
    /// What it is about.
    pub kind: WarningKind,
    /// A sentence for the user.
    pub message: String,
}

/// What a warning is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WarningKind {
    /// The version's model has not been held against a real server.
    Unchecked,
    /// An input was guessed.
    Inferred,
    /// The scenario uses something that PostgreSQL lacks.
    Hypothetical,
    /// A mechanism that matters here is modelled roughly or not at all.
    #[default]
    NotModelled,
    /// A real server could not have kept the workload's rate up.
    Overload,
    /// A table or an index grows beyond the 32 TB that PostgreSQL allows.
    SizeLimit,
}

//! What is known of one table.

use vacsim::report::{RelationName, TimeSplit};
use vacsim_change::{Relation, Variant};
use vacsim_pg::catalog;

/// A table, a partition or a TOAST table.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Its name in findings.
    pub label: String,
    /// Its name in JSON.
    pub full_name: RelationName,
    /// Its name in statements.
    pub name: SqlName,
    /// In a run, its position among the report's tables.
    pub position: Option<usize>,
    /// Its storage parameters and rows.
    pub relation: Relation,
    /// The dead tuples above which it is due, on average.
    pub threshold: Option<f64>,
    /// Its dead tuples at the end. A log does not show them.
    pub now: Option<Pile>,
    /// The most that it had, apart from what a passing hold piled up, or one large change that hides a lasting pile.
    pub peak: Option<Pile>,
    /// The most that steady traffic left before a vacuum was due.
    pub gathered: Option<Pile>,
    /// The largest delete or update that a step of a run makes once.
    pub bulk: Option<Bulk>,
    /// The dead tuples that a vacuum ran over and had to leave.
    pub kept: Option<Kept>,
    /// Dead tuples made a second that only vacuum can clear.
    pub dead_rate: Option<f64>,
    /// Whether it is known to get no updates or deletes.
    pub is_unchanging: bool,
    /// Its newest rows, if it mostly gets inserts.
    pub new_rows: Option<NewRows>,
    /// The share of its pages that are all-visible, on average and at the worst.
    pub all_visible: Option<(f64, f64)>,
    /// Its vacuums.
    pub vacuums: Vacuums,
    /// The greatest `age(relfrozenxid)`.
    pub xid_age: Option<f64>,
    /// The greatest `mxid_age(relminmxid)`.
    pub multixact_age: Option<f64>,
    /// How long a VACUUM by hand takes that only freezes it.
    pub freeze_takes_s: Option<f64>,
    /// Its heap.
    pub heap: Option<Size>,
    /// Its indexes.
    pub indexes: Vec<Index>,
    /// What is wrong with its statistics.
    pub stale: Option<Stale>,
    /// The variant that leaves out the steps which lock it.
    pub without_locks: Variant,
}

/// A name for SQL. A TOAST table goes by its owner's name if that is known, and a scenario's partition by its parent's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SqlName {
    /// Its database.
    pub database: Option<String>,
    /// Its schema.
    pub schema: String,
    /// Its own name.
    pub name: String,
    /// The input does not state it, or states it for several tables.
    pub is_guessed: bool,
}

/// A table's dead tuples at one time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pile {
    /// `n_dead_tup`.
    pub dead: f64,
    /// The live rows then.
    pub rows: Option<f64>,
    /// The dead tuples above which it was due then.
    pub threshold: Option<f64>,
    /// How far `dead` may be too high, as a share of it.
    pub error: f64,
}

/// One large delete or update.
#[derive(Clone, Debug, Default)]
pub struct Bulk {
    /// Its step, from 1.
    pub step: usize,
    /// `delete` or `update`.
    pub verb: &'static str,
    /// When it begins.
    pub start_s: f64,
    /// The rows that it changes.
    pub rows: f64,
    /// Those as a share of the rows that the table has at the end.
    pub share: f64,
    /// For each sample of the run, whether such changes made most of the dead tuples.
    pub is_uncleared: Vec<bool>,
}

/// Dead tuples that vacuum left.
#[derive(Clone, Debug, Default)]
pub struct Kept {
    /// The most that one vacuum left.
    pub tuples: f64,
    /// Vacuums themselves reported it, and those tuples were dead before they began. Otherwise counters suggest it.
    pub is_reported: bool,
    /// Some vacuum left more than it cleared.
    pub is_futile: bool,
    /// The hold covered little of the time, and is over.
    pub is_passing: bool,
    /// It is over, and how long it lasted is not known.
    pub has_ended: bool,
    /// The removable cutoff of that vacuum.
    pub cutoff: Option<u32>,
    /// What shows it, a sentence each.
    pub evidence: Vec<String>,
}

/// Inserted rows that no vacuum has marked all-visible.
#[derive(Clone, Copy, Debug, Default)]
pub struct NewRows {
    /// The most that there were.
    pub rows: f64,
    /// The inserts above which the table is due; none if inserts never start a vacuum.
    pub threshold: Option<f64>,
    /// How long the oldest of them waits for a vacuum.
    pub wait_s: Option<f64>,
}

/// The vacuums of a table.
#[derive(Clone, Debug, Default)]
pub struct Vacuums {
    /// Those that ended.
    pub count: u64,
    /// Those of them that age forced.
    pub forced: u64,
    /// Inserts start most of them.
    pub are_for_inserts: bool,
    /// Autovacuums that a lock request cancelled.
    pub cancelled: u64,
    /// Autovacuums that did not begin, for want of the table's lock.
    pub skipped: u64,
    /// The slowest are run by hand.
    pub are_manual: bool,
    /// Their time in all.
    pub busy_s: f64,
    /// That as a share of the time seen.
    pub busy_share: Option<f64>,
    /// The longest, with the time that one under way still needs.
    pub longest_s: f64,
    /// The share of their time that they may have slept in the cost delay.
    pub sleep_share: Option<f64>,
    /// Where their time went.
    pub time: Option<TimeSplit>,
    /// They follow each other at once, or more dies during one than it clears.
    pub are_outrun: bool,
    /// The longest time that the table was due and not being vacuumed.
    pub wait_s: Option<f64>,
    /// The part of that during which every worker was busy.
    pub wait_for_worker_s: Option<f64>,
    /// The time since the last autovacuum ended; infinite if there was none.
    pub last_ago_s: Option<f64>,
    /// The dead tuples that one clears, on average.
    pub cleared: f64,
    /// The WAL that they wrote.
    pub wal_bytes: Option<f64>,
    /// The vacuum that read the indexes most often, if that was more than once.
    pub passes: Option<Passes>,
    /// The vacuum that kept the device at its limit for longest.
    pub saturation: Option<Saturation>,
    /// The one under way on a real server.
    pub running: Option<Running>,
    /// What else the input shows of their pace, a sentence each.
    pub evidence: Vec<String>,
}

/// A vacuum with several passes over the indexes.
#[derive(Clone, Debug, Default)]
pub struct Passes {
    /// How many it has, or is on its way to.
    pub count: u64,
    /// It was run by hand.
    pub is_manual: bool,
    /// The least memory that it must have had for dead TIDs, whatever the settings are taken to be.
    pub least_memory_bytes: f64,
    /// The share of all its table's vacuum time that went on further passes.
    pub wasted_share: Option<f64>,
    /// What shows it, a sentence each.
    pub evidence: Vec<String>,
}

/// A vacuum that kept the device at its limit.
#[derive(Clone, Debug, Default)]
pub struct Saturation {
    /// When in a run it began.
    pub start_s: Option<f64>,
    /// How long it took.
    pub elapsed_s: f64,
    /// The part of that in the cost delay.
    pub sleep_s: f64,
    /// Age forced it.
    pub is_forced: bool,
    /// It was run by hand.
    pub is_manual: bool,
    /// It tripped the failsafe.
    pub is_failsafe: bool,
    /// What shows it.
    pub evidence: String,
}

/// A vacuum under way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Running {
    /// Its process.
    pub pid: Option<u32>,
    /// It is run by hand.
    pub is_manual: bool,
    /// How long it still needs.
    pub remaining_s: Option<f64>,
}

/// The size of a heap or an index.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    /// Its pages at the end.
    pub pages: f64,
    /// The pages that its rows need. Room that they fill again in each cycle counts as needed.
    pub needed: Option<f64>,
    /// The same two figures at the start of a run.
    pub start: Option<(f64, f64)>,
    /// The growth for each row over the last third of a run, if that is not levelling off.
    pub growth: Option<f64>,
    /// How far `pages` may be too high, as a share of it.
    pub error: f64,
}

/// An index.
#[derive(Clone, Debug, Default)]
pub struct Index {
    /// Its name.
    pub name: String,
    /// Its size.
    pub size: Option<Size>,
    /// What is known of its use.
    pub usage: IndexUse,
    /// It is known to enforce a constraint, or to be the replica identity.
    pub is_needed: bool,
}

/// Whether queries read an index.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum IndexUse {
    /// They do, it is being built, or nothing is known.
    #[default]
    Unremarkable,
    /// No scan has been counted.
    NeverScanned {
        /// For how long the counts have surely run.
        counted_s: Option<f64>,
    },
    /// A concurrent build failed, so no query can read it.
    Invalid,
}

/// What is wrong with a table's statistics.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stale {
    /// Its counters began again from 0, and no vacuum or ANALYZE has set them since.
    Lost {
        /// `n_live_tup`.
        counted_rows: f64,
    },
    /// It has never been analyzed, and its changes will not start an ANALYZE.
    NeverAnalyzed,
}

impl Bulk {
    /// Whether such changes made most of the peak between a sample and the one before it.
    pub fn made_peak(&self, sample: usize) -> bool {
        self.is_uncleared[sample.saturating_sub(1)..=sample].contains(&true)
    }
}

impl Table {
    pub(crate) fn rows(&self) -> f64 {
        self.relation.rows
    }

    pub(crate) fn dead_peak(&self) -> f64 {
        self.peak.map_or(0.0, |pile| pile.dead)
    }

    /// The peak as a multiple of the dead tuples that make it due.
    pub(crate) fn peak_to_threshold(&self) -> f64 {
        self.peak.zip(self.threshold).map_or(0.0, |(pile, line)| pile.dead / (1.0 + pile.error) / line.max(1.0))
    }

    /// The tuples that die in some time.
    pub(crate) fn dying_in(&self, seconds: f64) -> f64 {
        self.dead_rate.unwrap_or(0.0) * seconds
    }

    pub(crate) fn is_temporary(&self) -> bool {
        catalog::is_temporary(&self.name.schema)
    }

    /// It takes no storage parameters, and pg_repack refuses it.
    pub(crate) fn is_catalog(&self) -> bool {
        self.name.schema == catalog::CATALOG_SCHEMA
    }
}

impl AsRef<Relation> for Table {
    fn as_ref(&self) -> &Relation {
        &self.relation
    }
}

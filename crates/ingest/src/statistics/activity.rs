//! What is going on at one moment: holders of the horizon, running vacuums, and the cluster's counters.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::catalog::Oid;

/// The cluster's counters at one time.
#[derive(Clone, Debug, Default)]
pub struct Pulse {
    /// The time, in Unix seconds.
    pub at_s: f64,
    /// The next transaction ID, with its epoch.
    pub next_xid: u64,
    /// The next multixact ID, less one. It turns negative at 2^31.
    pub next_multixact: i64,
    /// Whatever has an XID or an xmin. Vacuums, their parallel workers and lost slots hold nothing, and are left out.
    pub holders: Vec<Holder>,
    /// The vacuums under way in every database, as far as the role may see them.
    pub vacuums: Vec<Progress>,
    /// The oldest requests for a table's lock that wait, as far as the role may see them.
    pub lock_waits: Vec<LockWait>,
    /// The rows written in each database since its statistics were reset.
    pub writes: BTreeMap<String, f64>,
}

/// Something that has an XID or an xmin.
#[derive(Clone, Debug, Deserialize)]
pub struct Holder {
    /// What it is.
    pub kind: HolderKind,
    /// For a sentence: `process 4711`, `prepared transaction 793` or `slot backup`.
    pub who: String,
    /// For SQL: the process ID, the prepared transaction's identifier or the slot's name.
    #[serde(default)]
    pub name: String,
    /// Its database. A slot and a standby hold all of them.
    pub database: Option<String>,
    /// The XID or xmin.
    pub xid: u32,
    /// Its age.
    pub age: u32,
    /// The role that it belongs to.
    pub user: Option<String>,
    /// `application_name`.
    pub application: Option<String>,
    /// `pg_stat_activity.state`; of a slot, `active` or `inactive`.
    pub state: Option<String>,
    /// When the transaction began or was prepared, or the slot became inactive.
    pub since_s: Option<f64>,
}

/// The ways to hold the horizon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HolderKind {
    /// A transaction that has written.
    Writer,
    /// A transaction that is prepared.
    Prepared,
    /// A snapshot.
    Snapshot,
    /// A standby's feedback, without a slot.
    Standby,
    /// A slot's `xmin`.
    Slot,
    /// A slot's `catalog_xmin`.
    LogicalSlot,
}

/// A request for a table's lock that is not granted.
#[derive(Clone, Debug, Deserialize)]
pub struct LockWait {
    /// The process that waits.
    pub pid: u32,
    /// Its database.
    pub database: Option<String>,
    /// The table.
    pub oid: Oid,
    /// `pg_locks.mode`.
    pub mode: String,
    /// The requests that wait for this table, this one included.
    pub queued: u64,
    /// When the wait began.
    pub since_s: Option<f64>,
    /// When its transaction began.
    pub transaction_since_s: Option<f64>,
    /// From `pg_blocking_pids`.
    pub blockers: Vec<Blocker>,
}

/// A process that holds a lock which another wants, or is before it in the queue.
#[derive(Clone, Debug, Deserialize)]
pub struct Blocker {
    /// The process; 0 for a prepared transaction.
    pub pid: u32,
    /// `pg_stat_activity.state`.
    pub state: Option<String>,
    /// When its transaction began.
    pub since_s: Option<f64>,
}

/// A row of `pg_stat_progress_vacuum`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Progress {
    /// The process.
    pub pid: i32,
    /// The table's database.
    #[serde(rename = "datname")]
    pub database: String,
    /// The table.
    #[serde(rename = "relid")]
    pub oid: Oid,
    /// In the view's words, such as `scanning heap`.
    pub phase: String,
    /// The pages of the heap when it began.
    pub heap_blks_total: f64,
    /// The page that the first pass has reached.
    pub heap_blks_scanned: f64,
    /// The page that the second pass has reached.
    pub heap_blks_vacuumed: f64,
    /// Passes over the indexes that have ended.
    pub index_vacuum_count: f64,
    /// The indexes of the present pass, from PostgreSQL 17.
    pub indexes_total: Option<f64>,
    /// Those that are done, from PostgreSQL 17.
    pub indexes_processed: Option<f64>,
    /// Dead items gathered since the last pass over the indexes.
    #[serde(rename = "num_dead_item_ids", alias = "num_dead_tuples")]
    pub dead_items: Option<f64>,
    /// How many fit in memory, up to PostgreSQL 16.
    pub max_dead_tuples: Option<f64>,
    /// The memory that they take, from PostgreSQL 17.
    pub dead_tuple_bytes: Option<f64>,
    /// The most that they may take, from PostgreSQL 17.
    pub max_dead_tuple_bytes: Option<f64>,
    /// When it began.
    pub started_at_s: Option<f64>,
    /// It is not a manual one.
    pub is_autovacuum: Option<bool>,
    /// It prevents wraparound, so no lock cancels it.
    pub is_wraparound: Option<bool>,
}

/// From `pg_control_checkpoint()`: the multixact counters as of the last checkpoint.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct MultixactCounters {
    /// The time of that checkpoint.
    pub at_s: f64,
    /// The next multixact ID.
    pub next_multixact: f64,
    /// The offset of the next member. Up to PostgreSQL 18 it wraps at 2^32.
    pub next_member: f64,
    /// The oldest `datminmxid`.
    pub oldest_multixact: f64,
}

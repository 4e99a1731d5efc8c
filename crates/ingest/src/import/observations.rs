//! What snapshots, histories and monitoring say of a server, as plain data.

use std::collections::BTreeMap;

use vacsim_pg::catalog;

use super::table_history::TableHistory;
use super::waits::Party;
use crate::statistics::HolderKind;

/// Everything that was read of one server, from any number of files.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Observations {
    /// The name that monitoring has for the server: the one that was chosen, or else the first that was seen.
    pub server: Option<String>,
    /// Some input has had that name.
    pub is_labelled: bool,
    /// Some input has named no server.
    pub has_unlabelled: bool,
    /// What monitoring says of other servers.
    pub other_servers: BTreeMap<String, Observations>,
    /// The settings that monitoring reports, a line each.
    pub settings: String,
    /// The latest time of any row, in seconds since 1970.
    pub latest_s: Option<f64>,
    /// The tables.
    pub tables: BTreeMap<TableName, TableHistory>,
    /// The databases, of which only the ages are read. One without a name is the oldest of any.
    pub databases: BTreeMap<String, TableHistory>,
    /// Rows of `pg_stat_progress_vacuum`, in the order in which they were read.
    pub progress: Vec<Progress>,
    /// What holds the horizon.
    pub holders: Vec<HolderRow>,
    /// Rows of `pg_stat_user_indexes`.
    pub indexes: Vec<IndexRow>,
    /// The WAL that replication slots keep.
    pub slots: Vec<SlotRow>,
    /// What was passed over or assumed.
    pub notes: Vec<String>,
    /// The line of the first header of a table's figures.
    pub(super) header_line: Option<usize>,
    /// The processes that may wait for a lock or hold one.
    pub(super) parties: BTreeMap<u32, Party>,
    /// The first server of each exporter.
    pub(super) first_watched: BTreeMap<String, String>,
}

/// A table's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    /// Its database, if that is stated.
    pub database: Option<String>,
    /// Its schema.
    pub schema: String,
    /// Its own name.
    pub name: String,
}

impl TableName {
    /// From `schema.name`. A bare name is in `public`, unless it is one of PostgreSQL's own.
    pub fn parse(database: Option<String>, text: &str) -> Self {
        let (schema, name) = text.split_once('.').unwrap_or((catalog::schema_of(text).unwrap_or("public"), text));
        Self::new(database, schema, name)
    }

    /// From its parts, which may be quoted as in SQL.
    pub(super) fn new(database: Option<String>, schema: &str, name: &str) -> Self {
        let unquoted = |part: &str| part.trim_matches('"').replace("\"\"", "\"");
        Self { database, schema: unquoted(schema), name: unquoted(name) }
    }

    /// Whether it was numbered, as the second table of a result that goes by one name.
    pub fn is_numbered(&self) -> bool {
        self.name.ends_with(')') && [" (line ", " (row "].iter().any(|place| self.name.contains(place))
    }

    /// `schema.name`.
    pub fn qualified(&self) -> String {
        format!("{}.{}", self.schema, self.name)
    }
}

/// A row of `pg_stat_progress_vacuum`, with what a join to `pg_stat_activity` adds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// When it was read, in seconds since 1970.
    pub at_s: Option<f64>,
    /// The vacuum's process.
    pub pid: Option<u32>,
    /// Its table, if that is named.
    pub table: Option<TableName>,
    /// Its database.
    pub database: Option<String>,
    /// `relid`.
    pub oid: Option<u32>,
    /// `phase`; empty for a vacuum that only `pg_stat_activity` shows.
    pub phase: String,
    /// `heap_blks_total`.
    pub blocks_total: f64,
    /// `heap_blks_scanned`.
    pub blocks_scanned: f64,
    /// `heap_blks_vacuumed`.
    pub blocks_vacuumed: f64,
    /// `index_vacuum_count`.
    pub index_passes: f64,
    /// `indexes_processed` and `indexes_total`, from PostgreSQL 17.
    pub indexes: Option<(f64, f64)>,
    /// The dead items that it holds.
    pub dead_items: Option<f64>,
    /// How many fit in its memory.
    pub dead_capacity: Option<f64>,
    /// The same if the view states it, as it does up to PostgreSQL 16.
    pub array_capacity: Option<f64>,
    /// How long it had run.
    pub elapsed_s: Option<f64>,
    /// Whether autovacuum runs it.
    pub is_automatic: Option<bool>,
    /// Whether it is to prevent wraparound.
    pub is_forced: bool,
}

/// A row of `pg_stat_activity`, `pg_prepared_xacts` or `pg_replication_slots` that holds the horizon.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HolderRow {
    /// Its kind.
    pub kind: HolderKind,
    /// A process ID, a prepared transaction's identifier or a slot's name.
    pub name: String,
    /// Its database.
    pub database: Option<String>,
    /// The age of what it holds.
    pub xid_age: Option<f64>,
    /// The XID or xmin itself.
    pub xid: Option<u32>,
    /// How long it has been open.
    pub held_s: Option<f64>,
    /// When it began, in seconds since 1970.
    pub started_at_s: Option<f64>,
    /// `state`; of a slot, `active` or `inactive`.
    pub state: Option<String>,
}

/// A row of `pg_replication_slots` with the WAL that it keeps.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SlotRow {
    /// Its name.
    pub name: String,
    /// A consumer is connected, or the row does not say.
    pub is_active: bool,
    /// The WAL.
    pub wal_bytes: f64,
}

/// A row about an index.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct IndexRow {
    /// Its table, whose name is empty if the row has none.
    pub table: TableName,
    /// Its name.
    pub name: String,
    /// `idx_scan`.
    pub scans: Option<f64>,
    /// The row says that it enforces a constraint, or is the replica identity.
    pub is_needed: bool,
    /// Its size.
    pub bytes: Option<f64>,
    /// The share of that which REINDEX would give back.
    pub bloat_share: Option<f64>,
}

impl Observations {
    /// Nothing yet, of the server that monitoring calls so, or of the first that it names.
    pub fn about(server: Option<String>) -> Self {
        Self { server, ..Self::default() }
    }

    /// Whether nothing was read.
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
            && self.databases.is_empty()
            && self.progress.is_empty()
            && self.holders.is_empty()
            && self.indexes.is_empty()
            && self.slots.is_empty()
            && self.parties.is_empty()
    }

    /// Whether some table was read at two times.
    pub fn is_history(&self) -> bool {
        self.tables.values().any(|table| table.readings().len() > 1)
    }

    pub(super) fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

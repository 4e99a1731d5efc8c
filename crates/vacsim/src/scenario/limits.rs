//! The largest scenario that is accepted.

/// Bytes of a scenario file.
pub const FILE_BYTES: usize = 128 << 20;
/// Tables, each partition that ever exists counted as one.
pub const TABLES: u64 = 100_000;
/// Databases.
pub const DATABASES: usize = 10_000;
/// Steps; workloads; and changes of rate in one workload.
pub const ENTRIES: usize = 1_000_000;
/// Bytes of a name.
pub const NAME_BYTES: usize = 255;
/// Columns of a table, as in PostgreSQL.
pub const COLUMNS: usize = 1600;
/// Indexes of a table.
pub const INDEXES: usize = 200;
/// Key and included columns of an index, as in PostgreSQL.
pub const INDEX_COLUMNS: usize = 32;
/// Bytes of a B-tree entry with its header, as in PostgreSQL.
pub const INDEX_ENTRY_BYTES: u64 = 2704;
/// Bytes of one value, as in PostgreSQL.
pub const VALUE_BYTES: u32 = 1 << 30;
/// Rows of a table, and any other count of rows or ids.
pub const ROWS: u64 = 1_000_000_000_000;
/// Pages of a relation, as in PostgreSQL.
pub const PAGES: u64 = u32::MAX as u64 - 1;
/// An XID or multixact age: no version gives out an XID beyond it.
pub const AGE: u64 = (1 << 31) - 1 - 1_000_000;
/// Transactions or rows a second in one workload, at its peak.
pub const RATE: f64 = 1e7;
/// Clients of a workload.
pub const CLIENTS: u32 = 10_000;
/// Statements of a transaction.
pub const STATEMENTS: usize = 1000;
/// Rows of a statement.
pub const STATEMENT_ROWS: u32 = 1_000_000;
/// Times that one step recurs.
pub const OCCURRENCES: u64 = 1_000_000;
/// Parts of a daily or weekly curve: a week's minutes.
pub const CURVE_PARTS: usize = 7 * 24 * 60;
/// Stages of a row's life.
pub const STAGES: usize = 64;
/// States of a column.
pub const STATES: usize = 64;
/// The shortest interval between the batches of a stage.
pub const BATCH_INTERVAL: vacsim_pg::SimTime = vacsim_pg::SimTime::from_millis(10);
/// Temporary tables that one transaction creates.
pub const TEMP_TABLES: u32 = 100;
/// `fits` of a table's `doubt`. Each is a run.
pub const FITS: usize = 64;

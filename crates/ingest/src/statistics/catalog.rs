//! What the catalogs say: the server, its databases, and the definitions of tables and indexes.
//!
//! A field that an older export lacks, and that `upgrade` cannot work out, is `None` or empty.

use std::collections::BTreeMap;

use serde::Deserialize;

/// The identifier of a relation within its database.
pub type Oid = u32;

/// The server as seen from one database.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Server {
    /// `current_database()`, which behind a pooler is not the name that was dialled.
    pub database: String,
    /// `current_user`.
    pub role: String,
    /// `cluster_name`, if it is set. [`Statistics::server_name`](super::Statistics::server_name) falls back on the host.
    pub name: Option<String>,
    /// The server's clock, in Unix seconds.
    pub at_s: Option<f64>,
    /// When it was last started.
    pub started_at_s: Option<f64>,
    /// `TimeZone`.
    pub time_zone: Option<String>,
    /// How far its time zone is ahead of UTC.
    pub utc_offset_s: Option<f64>,
    /// `server_version_num`.
    pub version: u32,
    /// It is in recovery.
    pub standby: bool,
    /// The role has `pg_read_all_stats`, as `pg_monitor` gives.
    pub sees_activity: bool,
    /// The value and its `pg_settings.source`, for every setting that is not free text.
    pub settings: BTreeMap<String, (String, String)>,
    /// The name of the file that a setting comes from, if the role may see that.
    #[serde(default)]
    pub setting_files: BTreeMap<String, String>,
    /// Settings whose new value waits for a restart.
    #[serde(default)]
    pub pending_restart: Vec<String>,
    /// Signs of a provider or an operator, such as `role rdsadmin`, `setting cloudsql` and `application Patroni`.
    #[serde(default)]
    pub signs: Vec<String>,
    /// Every database, whether or not the role may enter it.
    pub databases: Vec<DatabaseEntry>,
    /// The XID age of the oldest catalog of this database.
    pub catalog_xid_age: u32,
    /// Those of its catalogs that are large, or have many dead tuples.
    #[serde(default)]
    pub large_catalogs: Vec<CatalogTable>,
    /// Its oldest temporary tables.
    #[serde(default)]
    pub temporary_tables: Vec<TemporaryTable>,
    /// Its relations that a long transaction has written to. Those rows take room, and are in no count yet.
    #[serde(default)]
    pub uncommitted: Vec<Oid>,
    /// The replication slots that keep WAL.
    #[serde(default)]
    pub slots: Vec<Slot>,
    /// The extensions of this database.
    pub extensions: Vec<String>,
}

/// A catalog, or the TOAST table of one.
#[derive(Clone, Debug, Deserialize)]
pub struct CatalogTable {
    /// Its schema.
    pub schema: String,
    /// Its name.
    pub name: String,
    /// Its size.
    pub pages: f64,
    /// `reltuples`.
    pub reltuples: f64,
    /// `n_live_tup`.
    pub live: f64,
    /// `n_dead_tup`.
    pub dead: f64,
    /// `age(relfrozenxid)`.
    pub xid_age: u32,
    /// The mean bytes of a row's values, if the role may read its `pg_stats`.
    pub data_bytes: Option<f64>,
}

/// A temporary table, which only its own session can vacuum.
#[derive(Clone, Debug, Deserialize)]
pub struct TemporaryTable {
    /// Its session's schema.
    pub schema: String,
    /// Its name.
    pub name: String,
    /// `age(relfrozenxid)`.
    pub xid_age: u32,
    /// `mxid_age(relminmxid)`.
    pub multixact_age: u32,
}

/// A row of `pg_replication_slots`.
#[derive(Clone, Debug, Deserialize)]
pub struct Slot {
    /// Its name.
    pub name: String,
    /// A consumer is connected.
    pub active: bool,
    /// The WAL from its `restart_lsn` on.
    pub wal_bytes: f64,
}

/// A row of `pg_database`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct DatabaseEntry {
    /// `datname`.
    pub name: String,
    /// `datistemplate`.
    pub template: bool,
    /// A DROP DATABASE was interrupted. It is never vacuumed, and its ages count towards no limit.
    #[serde(default)]
    pub invalid: bool,
    /// This role may connect to it.
    pub open: bool,
    /// `age(datfrozenxid)`.
    pub xid_age: Option<u32>,
    /// `mxid_age(datminmxid)`.
    pub multixact_age: Option<u32>,
}

/// A table, a partition or a materialized view.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Definition {
    /// Its OID.
    pub oid: Oid,
    /// Its schema.
    pub schema: String,
    /// Its name, without quotes.
    pub name: String,
    /// It writes no WAL.
    pub unlogged: bool,
    /// Every table that it is a partition or a child of, at any level.
    pub ancestors: Vec<Oid>,
    /// The nearest of them.
    pub parent: Option<Parent>,
    /// Its storage parameters, each `name=value`.
    pub options: Vec<String>,
    /// Its TOAST table.
    pub toast: Option<Oid>,
    /// The index of that.
    pub toast_index: Option<Oid>,
    /// The storage parameters of the TOAST table, without the prefix `toast.`.
    pub toast_options: Vec<String>,
    /// Its columns, in order.
    pub columns: Vec<Attribute>,
    /// The indexes that writes maintain.
    pub indexes: Vec<IndexDefinition>,
    /// The foreign keys by which it refers to other tables.
    #[serde(default)]
    pub foreign_keys: Vec<ForeignKey>,
}

/// The table that another is a partition or a child of.
#[derive(Clone, Debug, Deserialize)]
pub struct Parent {
    /// Its OID.
    pub oid: Oid,
    /// Its schema.
    pub schema: String,
    /// Its name.
    pub name: String,
    /// `r`, `l` or `h` for range, list or hash partitions; `None` for inheritance.
    pub strategy: Option<String>,
    /// Whether an ANALYZE has ever covered it.
    pub analyzed: Option<bool>,
    /// The partition's lower bound in Unix seconds, if it is a range of time.
    pub from_s: Option<f64>,
    /// Its upper bound, likewise.
    pub to_s: Option<f64>,
}

/// A foreign key, seen from the table that refers.
#[derive(Clone, Debug, Deserialize)]
pub struct ForeignKey {
    /// Numbers of the columns that refer.
    pub columns: Vec<i32>,
    /// The table that they refer to.
    pub parent: Oid,
    /// `ON DELETE CASCADE`.
    pub cascades: bool,
}

/// A column.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Attribute {
    /// `attnum`.
    pub number: i32,
    /// Its name.
    pub name: String,
    /// The name of its type, or of the base type of a domain.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Its length; negative for a variable one.
    pub bytes: i32,
    /// `atttypmod`.
    pub modifier: i32,
    /// Its type is an enum.
    #[serde(rename = "enum")]
    pub is_enum: bool,
    /// It may be NULL.
    pub nullable: bool,
    /// Its default is a sequence or the clock.
    #[serde(default)]
    pub rises: bool,
}

/// An index.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct IndexDefinition {
    /// Its OID, under which [`Database::relations`](super::Database::relations) has its sizes and scans.
    pub oid: Oid,
    /// Its name.
    pub name: String,
    /// Its access method, such as `btree`.
    pub method: String,
    /// It is unique.
    pub unique: bool,
    /// It is the primary key.
    pub primary: bool,
    /// It enforces an exclusion constraint.
    #[serde(default)]
    pub exclusion: bool,
    /// It is not valid yet, because it is being built.
    #[serde(default)]
    pub building: bool,
    /// `indisvalid`: false after a concurrent build that failed.
    pub valid: Option<bool>,
    /// Numbers of the key columns, 0 for an expression, and then of the included ones.
    pub columns: Vec<i32>,
    /// How many of those are keys.
    pub key_count: usize,
    /// Numbers of the columns that its expressions read.
    pub expression_columns: Vec<i32>,
    /// Numbers of the columns that its predicate reads.
    pub predicate_columns: Vec<i32>,
    /// Its storage parameters, each `name=value`.
    pub options: Vec<String>,
    /// `reltuples`.
    pub tuples: f64,
    /// `relpages`.
    pub pages: i64,
}

/// A row of `pg_stats`, or the like from a sample of rows.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct ColumnProfile {
    /// The mean bytes of a value that is not NULL, with its header. One in TOAST counts as its pointer.
    pub width: f64,
    /// The share of NULLs.
    pub null_frac: f64,
    /// `n_distinct`: if negative, a share of the rows.
    pub distinct: Option<f64>,
    /// Between the order of the values and that of the rows in the heap.
    pub correlation: Option<f64>,
    /// The frequency of the commonest value.
    pub common: Option<f64>,
    /// The mean count of elements, for an array.
    pub elements: Option<f64>,
    /// The standard deviation of the width, in a sample of rows.
    pub width_deviation: Option<f64>,
    /// The share of a sample's rows whose value is in TOAST.
    pub toasted_share: Option<f64>,
    /// The mean stored bytes of those values.
    pub toasted_bytes: Option<f64>,
}

impl Definition {
    /// The column of a primary key that has only one.
    pub fn primary_column(&self) -> Option<&Attribute> {
        let key = self.indexes.iter().find(|index| index.primary && index.key_count == 1)?;
        self.columns.iter().find(|column| key.columns.first() == Some(&column.number))
    }
}

impl IndexDefinition {
    /// Numbers of all the columns that it reads.
    pub fn read_columns(&self) -> impl Iterator<Item = i32> {
        self.columns.iter().chain(&self.expression_columns).chain(&self.predicate_columns).copied()
    }

    /// Numbers of its key columns, 0 for an expression.
    pub fn keys(&self) -> &[i32] {
        &self.columns[..self.key_count.min(self.columns.len())]
    }
}

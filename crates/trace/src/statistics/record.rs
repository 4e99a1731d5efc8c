//! The lines that the queries write. Some are arrays and not objects, so the order of those fields matters.

use std::collections::BTreeMap;

use serde::Deserialize;

pub(crate) type Oid = u32;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    Server(Server),
    Table(Definition),
    Profile(Profile),
    Sizes(BTreeMap<Oid, u32>),
    Sample(Sample),
    Statements(Vec<StatementCount>),
    Map(VisibilityMap),
    Rows(RowSample),
}

/// The server as seen from one database.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Server {
    pub(crate) database: String,
    pub(crate) role: String,
    pub(crate) version: u32,
    pub(crate) standby: bool,
    pub(crate) sees_activity: bool,
    /// The value and its source.
    pub(crate) settings: BTreeMap<String, (String, String)>,
    pub(crate) databases: Vec<DatabaseEntry>,
    pub(crate) catalog_xid_age: u32,
    pub(crate) extensions: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct DatabaseEntry {
    pub(crate) name: String,
    pub(crate) template: bool,
    /// This role may connect to it.
    pub(crate) open: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Definition {
    pub(crate) oid: Oid,
    pub(crate) schema: String,
    pub(crate) name: String,
    pub(crate) unlogged: bool,
    pub(crate) ancestors: Vec<Oid>,
    /// Each `name=value`.
    pub(crate) options: Vec<String>,
    pub(crate) toast: Option<Oid>,
    pub(crate) toast_options: Vec<String>,
    pub(crate) columns: Vec<Attribute>,
    pub(crate) indexes: Vec<IndexDefinition>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Attribute {
    pub(crate) number: i32,
    pub(crate) name: String,
    #[serde(rename = "type")]
    pub(crate) type_name: String,
    /// Negative for a variable length.
    pub(crate) bytes: i32,
    /// `atttypmod`.
    pub(crate) modifier: i32,
    #[serde(rename = "enum")]
    pub(crate) is_enum: bool,
    pub(crate) nullable: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct IndexDefinition {
    pub(crate) oid: Oid,
    pub(crate) name: String,
    pub(crate) method: String,
    pub(crate) unique: bool,
    pub(crate) primary: bool,
    /// Numbers of the key columns, 0 for an expression, and then of the included ones.
    pub(crate) columns: Vec<i32>,
    pub(crate) key_count: usize,
    pub(crate) expression_columns: Vec<i32>,
    pub(crate) predicate_columns: Vec<i32>,
    pub(crate) options: Vec<String>,
    /// `reltuples`.
    pub(crate) tuples: f64,
    /// `relpages`.
    pub(crate) pages: i64,
}

#[derive(Deserialize)]
pub(super) struct Profile {
    pub(super) oid: Oid,
    pub(super) columns: BTreeMap<String, ColumnProfile>,
}

/// A row of `pg_stats`, or the like from a sample of rows.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub(crate) struct ColumnProfile {
    /// With the value's header.
    pub(crate) width: f64,
    pub(crate) null_frac: f64,
    /// `n_distinct`: if negative, a share of the rows.
    pub(crate) distinct: Option<f64>,
    pub(crate) correlation: Option<f64>,
    /// The frequency of the commonest value.
    pub(crate) common: Option<f64>,
    /// The mean count of elements, for an array.
    pub(crate) elements: Option<f64>,
}

#[derive(Deserialize)]
pub(super) struct Sample {
    pub(super) at_s: f64,
    pub(super) next_xid: u64,
    pub(super) next_multixact: i32,
    pub(super) reset_at_s: Option<f64>,
    pub(super) clients: i32,
    pub(super) vacuuming: Vec<Oid>,
    pub(super) holders: Vec<Holder>,
    pub(super) tables: Vec<(Oid, State)>,
}

/// Something that has an XID or an xmin.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Holder {
    pub(crate) kind: HolderKind,
    pub(crate) who: String,
    pub(crate) database: Option<String>,
    pub(crate) xid: u32,
    pub(crate) age: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum HolderKind {
    Writer,
    Snapshot,
    Standby,
    Slot,
    LogicalSlot,
}

/// A table's row of `pg_stat_all_tables` and `pg_class`.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct State {
    pub(crate) counters: Counters,
    pub(crate) live: f64,
    pub(crate) dead: f64,
    pub(crate) inserts_since_vacuum: f64,
    pub(crate) mods_since_analyze: f64,
    pub(crate) xid_age: u32,
    pub(crate) multixact_age: u32,
    /// A history has none.
    pub(crate) class: Option<ClassRow>,
}

/// The figures that only rise, until a reset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct Counters {
    pub(crate) inserts: f64,
    pub(crate) updates: f64,
    pub(crate) hot_updates: f64,
    /// From PostgreSQL 16.
    pub(crate) newpage_updates: Option<f64>,
    pub(crate) deletes: f64,
    pub(crate) manual_vacuums: f64,
    pub(crate) autovacuums: f64,
    pub(crate) analyzes: f64,
}

/// What the last vacuum or analyze left in `pg_class`.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct ClassRow {
    pub(crate) tuples: f64,
    pub(crate) pages: f64,
    pub(crate) all_visible: f64,
    /// From PostgreSQL 18.
    pub(crate) all_frozen: Option<f64>,
}

/// A statement's totals in `pg_stat_statements`.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct StatementCount {
    pub(crate) id: String,
    /// The table that it names, which may be a partitioned one.
    pub(crate) oid: Oid,
    pub(crate) columns: Vec<String>,
    pub(crate) calls: f64,
    pub(crate) rows: f64,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct VisibilityMap {
    pub(crate) oid: Oid,
    pub(crate) pages: f64,
    pub(crate) all_visible: f64,
    pub(crate) all_frozen: f64,
    /// The share of pages that are not all-visible, in each tenth of the heap.
    pub(crate) touched: [f64; 10],
}

/// Sums over some pages' rows.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct RowSample {
    pub(crate) oid: Oid,
    pub(crate) columns: BTreeMap<String, ColumnProfile>,
    /// The share of rows written since the window began, in each tenth of the key's range.
    pub(crate) young: Vec<f64>,
    /// Rows read.
    pub(crate) count: f64,
}

impl Definition {
    /// The column of a primary key that has only one.
    pub(crate) fn primary_column(&self) -> Option<&Attribute> {
        let key = self.indexes.iter().find(|index| index.primary && index.key_count == 1)?;
        self.columns.iter().find(|column| key.columns.first() == Some(&column.number))
    }
}

impl IndexDefinition {
    /// Numbers of all the columns that it reads.
    pub(crate) fn read_columns(&self) -> impl Iterator<Item = i32> {
        self.columns.iter().chain(&self.expression_columns).chain(&self.predicate_columns).copied()
    }
}

impl Counters {
    /// Applies an operation to each pair of figures.
    pub(crate) fn combine(&self, other: &Self, operation: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            inserts: operation(self.inserts, other.inserts),
            updates: operation(self.updates, other.updates),
            hot_updates: operation(self.hot_updates, other.hot_updates),
            newpage_updates: self.newpage_updates.zip(other.newpage_updates).map(|(own, other)| operation(own, other)),
            deletes: operation(self.deletes, other.deletes),
            manual_vacuums: operation(self.manual_vacuums, other.manual_vacuums),
            autovacuums: operation(self.autovacuums, other.autovacuums),
            analyzes: operation(self.analyzes, other.analyzes),
        }
    }

    pub(crate) fn writes(&self) -> f64 {
        self.inserts + self.updates + self.deletes
    }

    /// Writes that leave a dead row.
    pub(crate) fn changes(&self) -> f64 {
        self.updates + self.deletes
    }

    /// Whether a figure is below an earlier one, as only a reset or a crash makes it.
    pub(crate) fn fell_from(&self, earlier: &Self) -> bool {
        let fall = earlier.combine(self, |earlier, later| (earlier - later).max(0.0));
        fall.writes() + fall.vacuums() + fall.analyzes > 0.0
    }

    pub(crate) fn vacuums(&self) -> f64 {
        self.manual_vacuums + self.autovacuums
    }
}

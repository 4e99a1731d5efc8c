//! What snapshots, histories and monitoring say of a server, as plain data.

use std::collections::BTreeMap;

use vacsim_pg::catalog;

use super::field::Figure;
use crate::statistics::HolderKind;

/// Everything that was read, from any number of files.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Observations {
    /// The tables.
    pub tables: BTreeMap<TableName, TableHistory>,
    /// The databases, of which only the ages are read.
    pub databases: BTreeMap<String, TableHistory>,
    /// Rows of `pg_stat_progress_vacuum`, in the order in which they were read.
    pub progress: Vec<Progress>,
    /// What holds the horizon.
    pub holders: Vec<HolderRow>,
    /// Rows of `pg_stat_user_indexes`.
    pub indexes: Vec<IndexRow>,
    /// What was passed over or assumed.
    pub notes: Vec<String>,
    /// The line of the first header of a table's figures.
    pub(super) header_line: Option<usize>,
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
        Self { database, schema: schema.trim_matches('"').to_owned(), name: name.trim_matches('"').to_owned() }
    }

    /// The name for the second table of a result that goes by this one, in another schema.
    pub(super) fn numbered(self, line: usize) -> Self {
        Self { name: format!("{} (line {line})", self.name), ..self }
    }

    /// Whether it is such a name.
    pub fn is_numbered(&self) -> bool {
        self.name.ends_with(')') && self.name.contains(" (line ")
    }

    /// `schema.name`.
    pub fn qualified(&self) -> String {
        format!("{}.{}", self.schema, self.name)
    }
}

/// The readings of one table.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TableHistory {
    /// Those that state their time, by milliseconds since 1970.
    pub(super) timed: BTreeMap<i64, Figures>,
    /// The others, merged.
    pub(super) untimed: Figures,
    /// Storage parameters, each `name=value`.
    pub options: Vec<String>,
    /// The input gives it no name, so that of the file stands in.
    pub is_nameless: bool,
}

impl TableHistory {
    /// The readings that state their time, with it in seconds since 1970, oldest first.
    pub fn readings(&self) -> impl DoubleEndedIterator<Item = (f64, &Figures)> + Clone {
        self.timed.iter().map(|(millis, figures)| (*millis as f64 / 1e3, figures))
    }

    /// The last known value of a figure.
    pub fn latest(&self, figure: Figure) -> Option<f64> {
        self.timed.values().rev().chain([&self.untimed]).find_map(|figures| figures.get(figure))
    }

    /// The times and values of a figure, oldest first.
    pub fn series(&self, figure: Figure) -> impl Iterator<Item = (f64, f64)> + Clone {
        self.readings().filter_map(move |(at_s, figures)| Some((at_s, figures.get(figure)?)))
    }

    /// How much a counter rose, and in how many seconds. An interval in which it fell is left out.
    pub fn rise(&self, figure: Figure) -> Option<(f64, f64)> {
        let steps =
            self.series(figure).zip(self.series(figure).skip(1)).map(|(from, to)| (to.1 - from.1, to.0 - from.0));
        steps.filter(|(rise, _)| *rise >= 0.0).reduce(|sum, step| (sum.0 + step.0, sum.1 + step.1))
    }

    /// That rise, a second.
    pub fn rate(&self, figure: Figure) -> Option<f64> {
        self.rise(figure).map(|(rise, seconds)| rise / seconds)
    }

    pub(super) fn at(&mut self, at_s: Option<f64>) -> &mut Figures {
        match at_s {
            Some(at_s) => self.timed.entry((at_s * 1e3).round() as i64).or_default(),
            None => &mut self.untimed,
        }
    }
}

/// One reading of a table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures {
    values: [Option<f64>; Figure::COUNT],
    /// The line that it was first read from; 0 if none.
    pub(super) line: usize,
}

impl Figures {
    /// A figure, if the reading has it.
    pub fn get(&self, figure: Figure) -> Option<f64> {
        self.values[figure as usize]
    }

    pub(super) fn set(&mut self, figure: Figure, value: f64) {
        self.values[figure as usize] = Some(value);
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
    /// `phase`.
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

/// A row of `pg_stat_user_indexes`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct IndexRow {
    /// Its table.
    pub table: TableName,
    /// Its name.
    pub name: String,
    /// `idx_scan`.
    pub scans: f64,
    /// The row says that it enforces a constraint, or is the replica identity.
    pub is_needed: bool,
    /// Its size.
    pub bytes: Option<f64>,
}

impl Observations {
    /// Whether nothing was read.
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
            && self.databases.is_empty()
            && self.progress.is_empty()
            && self.holders.is_empty()
            && self.indexes.is_empty()
    }

    /// Whether some table was read at two times.
    pub fn is_history(&self) -> bool {
        self.tables.values().any(|table| table.timed.len() > 1)
    }

    pub(super) fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

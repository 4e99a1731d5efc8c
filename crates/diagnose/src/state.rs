//! What is known of a server, whichever input told it.

use std::collections::BTreeMap;

use vacsim::scenario::Origin;
use vacsim_findings::facts::{Database, Holder, HolderKind, Slot, Stall};
use vacsim_ingest::import::{Progress, TableName};
use vacsim_ingest::log::{Summary, TableSummary};
use vacsim_ingest::statistics;
use vacsim_pg::Major;

/// The statistics of a table with fewer rows are soon made anew, and cost little while they are wrong.
pub(crate) const MANY_ROWS: f64 = 100_000.0;

#[derive(Debug, Default)]
pub(crate) struct ServerState<'a> {
    pub(crate) name: Option<String>,
    pub(crate) postgres: Option<Major>,
    /// As the server showed them.
    pub(crate) settings: BTreeMap<String, String>,
    /// Its catalogs and activity were read, so what is not listed is not there.
    pub(crate) is_captured: bool,
    /// The database that the look was pointed at.
    pub(crate) session_database: Option<String>,
    pub(crate) origin: Origin,
    /// The time that counts as now, if an input states it.
    pub(crate) now_s: Option<f64>,
    /// The latest time that any input mentions. Now is no earlier.
    pub(crate) latest_s: Option<f64>,
    /// For how long the counts of index scans have surely run.
    pub(crate) counted_s: Option<f64>,
    pub(crate) xid_rate: Option<f64>,
    pub(crate) members_per_multixact: Option<f64>,
    pub(crate) tables: Vec<TableState<'a>>,
    pub(crate) databases: Vec<Database>,
    pub(crate) holders: Vec<Holder>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) stalls: Vec<Stall>,
    /// The readings of each vacuum under way, the oldest first.
    pub(crate) vacuums: Vec<Vec<Progress>>,
    pub(crate) log: Option<&'a Summary>,
    pub(crate) unseen: Vec<String>,
    pub(crate) notes: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct TableState<'a> {
    pub(crate) name: TableName,
    /// Of a TOAST table: the table that it belongs to.
    pub(crate) owner: Option<TableName>,
    /// `schema.name` of its partitioned table.
    pub(crate) partition_of: Option<String>,
    /// The input gives it no name.
    pub(crate) is_nameless: bool,
    /// It is known only as the table of a vacuum, an error or some partitions, so it has no figures to list.
    pub(crate) is_unlisted: bool,
    /// Storage parameters, each `name=value`.
    pub(crate) options: Vec<String>,
    pub(crate) live: Option<f64>,
    pub(crate) dead: Option<f64>,
    pub(crate) reltuples: Option<f64>,
    /// `n_live_tup`, if that has counted from 0 since a reset and says nothing of the rows.
    pub(crate) rows_since_reset: Option<f64>,
    pub(crate) is_never_analyzed: bool,
    pub(crate) inserts_since_vacuum: Option<f64>,
    pub(crate) mods_since_analyze: Option<f64>,
    pub(crate) xid_age: Option<f64>,
    pub(crate) multixact_age: Option<f64>,
    pub(crate) pages: Option<f64>,
    /// For a page of each of some equal parts of its heap, whether that was in shared buffers.
    pub(crate) in_buffers: Vec<bool>,
    pub(crate) all_visible_pages: Option<f64>,
    /// The share of its pages that were all-frozen at its last vacuum.
    pub(crate) frozen_share: Option<f64>,
    pub(crate) all_frozen_pages: Option<f64>,
    /// The pages that its rows would fill after VACUUM FULL.
    pub(crate) packed_pages: Option<f64>,
    /// The most that they can fill, where their width is not known: a page each.
    pub(crate) most_packed_pages: Option<f64>,
    pub(crate) indexes: Vec<IndexState>,
    pub(crate) index_pages: Option<f64>,
    /// Since the statistics were reset.
    pub(crate) totals: Option<Writes>,
    pub(crate) autovacuums: Option<f64>,
    /// Seconds since 1970; 0 if there was none.
    pub(crate) last_autovacuum_s: Option<f64>,
    /// Manual or automatic, likewise.
    pub(crate) last_vacuum_s: Option<f64>,
    pub(crate) last_analyze_s: Option<f64>,
    pub(crate) trend: Option<Trend>,
    pub(crate) logged: Option<&'a TableSummary>,
    /// Those of its logged vacuums that did not get its lock.
    pub(crate) skipped_vacuums: u64,
    /// Only the log tells of it, so its figures are those just after a vacuum.
    pub(crate) is_only_logged: bool,
}

#[derive(Debug, Default)]
pub(crate) struct IndexState {
    pub(crate) name: String,
    pub(crate) pages: Option<f64>,
    /// Its pages after REINDEX.
    pub(crate) packed_pages: Option<f64>,
    pub(crate) scans: Option<f64>,
    /// It enforces a constraint, so it is needed even if no query reads it.
    pub(crate) is_needed: bool,
    pub(crate) is_being_built: bool,
    pub(crate) is_invalid: bool,
}

/// Rows written.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Writes {
    pub(crate) inserts: f64,
    pub(crate) updates: f64,
    pub(crate) hot_updates: f64,
    pub(crate) deletes: f64,
}

impl Writes {
    /// The dead tuples that only vacuum clears.
    pub(crate) fn lasting_dead(&self) -> f64 {
        (self.updates - self.hot_updates).max(0.0) + self.deletes
    }

    pub(crate) fn times(&self, factor: f64) -> Self {
        Self {
            inserts: self.inserts * factor,
            updates: self.updates * factor,
            hot_updates: self.hot_updates * factor,
            deletes: self.deletes * factor,
        }
    }
}

/// What several readings of a table show.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trend {
    pub(crate) seconds: f64,
    /// Rows a second.
    pub(crate) rates: Writes,
    /// The growth of `n_dead_tup` a second, between vacuums.
    pub(crate) dead_rate: f64,
    /// At each reading, `n_dead_tup` and the vacuums that have ended, if those are counted.
    pub(crate) readings: Vec<(f64, Option<f64>)>,
}

impl Trend {
    /// `points` are times with `n_dead_tup` and the count of vacuums. `None` unless there are two.
    pub(crate) fn new(rates: Writes, points: &[(f64, f64, Option<f64>)]) -> Option<Self> {
        let seconds = Some(points.last()?.0 - points[0].0).filter(|seconds| *seconds > 0.0)?;
        let quiet = points.windows(2).filter(|pair| pair[0].2 == pair[1].2 && pair[1].1 >= pair[0].1);
        let (rise, quiet_s) =
            quiet.fold((0.0, 0.0), |(rise, time), pair| (rise + pair[1].1 - pair[0].1, time + pair[1].0 - pair[0].0));
        let dead_rate = if quiet_s > 0.0 { rise / quiet_s } else { 0.0 };
        let readings = points.iter().map(|(_, dead, vacuums)| (*dead, *vacuums)).collect();
        Some(Self { seconds, rates, dead_rate: dead_rate.max(rates.lasting_dead()), readings })
    }

    /// The vacuums that ended since `n_dead_tup` was last at or below a line.
    pub(crate) fn vacuums_above(&self, line: f64) -> f64 {
        let above = self.readings.iter().rev().take_while(|(dead, _)| *dead > line);
        let counts: Vec<_> = above.filter_map(|(_, vacuums)| *vacuums).collect();
        counts.first().zip(counts.last()).map_or(0.0, |(last, first)| (last - first).max(0.0))
    }
}

impl TableState<'_> {
    /// Live rows. After a reset of the statistics `n_live_tup` counts from 0, but `reltuples` survives.
    pub(crate) fn rows(&self) -> Option<f64> {
        self.live.or(self.reltuples)
    }

    /// Takes `reltuples` for the rows if the counters have been reset since the last vacuum or ANALYZE.
    pub(crate) fn allow_for_reset(&mut self) {
        let (Some(live), Some(reltuples)) = (self.live, self.reltuples) else { return };
        let was_counted =
            [self.last_vacuum_s, self.last_analyze_s, self.autovacuums].into_iter().any(|it| it > Some(0.0));
        if !was_counted && live + self.dead.unwrap_or(0.0) < reltuples / 2.0 {
            (self.live, self.rows_since_reset) = (Some(reltuples), Some(live).filter(|_| reltuples >= MANY_ROWS));
        }
    }
}

pub(crate) fn holder_kind(kind: statistics::HolderKind) -> HolderKind {
    match kind {
        statistics::HolderKind::Writer => HolderKind::Writer,
        statistics::HolderKind::Prepared => HolderKind::Prepared,
        statistics::HolderKind::Snapshot => HolderKind::Snapshot,
        statistics::HolderKind::Standby => HolderKind::Standby,
        statistics::HolderKind::Slot => HolderKind::Slot,
        statistics::HolderKind::LogicalSlot => HolderKind::LogicalSlot,
    }
}

/// The table of a vacuum. One that is known only by its OID is called after that.
pub(crate) fn table_of(vacuum: &Progress) -> TableName {
    let by_oid =
        || TableName::parse(None, &format!("table {}", vacuum.oid.map_or("?".to_owned(), |oid| oid.to_string())));
    vacuum.table.clone().unwrap_or_else(by_oid)
}

impl ServerState<'_> {
    /// The position of a table, which is added if no input has figures of it.
    pub(crate) fn mention_table(&mut self, finder: &mut TableFinder, name: &TableName) -> usize {
        finder.position(name).unwrap_or_else(|| {
            finder.entry(&mut self.tables, name).is_unlisted = true;
            self.tables.len() - 1
        })
    }

    pub(crate) fn mention(&mut self, time_s: Option<f64>) {
        self.latest_s = self.latest_s.into_iter().chain(time_s.filter(|time| *time > 0.0)).reduce(f64::max);
    }
}

/// The tables of one name: the database and the position of each.
type Namesakes = Vec<(Option<String>, usize)>;

/// Finds a table by its name, in any database if either side names none.
#[derive(Default)]
pub(crate) struct TableFinder(BTreeMap<(String, String), Namesakes>);

impl TableFinder {
    pub(crate) fn of(tables: &[TableState<'_>]) -> Self {
        let mut finder = Self::default();
        tables.iter().enumerate().for_each(|(position, table)| finder.add(&table.name, position));
        finder
    }

    fn add(&mut self, name: &TableName, position: usize) {
        self.0.entry((name.schema.clone(), name.name.clone())).or_default().push((name.database.clone(), position));
    }

    pub(crate) fn position(&self, name: &TableName) -> Option<usize> {
        let namesakes = self.0.get(&(name.schema.clone(), name.name.clone()))?;
        let fits =
            |database: &Option<String>| database.is_none() || name.database.is_none() || *database == name.database;
        namesakes.iter().find(|(database, _)| fits(database)).map(|(_, position)| *position)
    }

    /// The table of that name, which is added if there is none.
    pub(crate) fn entry<'t, 'a>(
        &mut self,
        tables: &'t mut Vec<TableState<'a>>,
        name: &TableName,
    ) -> &'t mut TableState<'a> {
        let position = self.position(name).unwrap_or_else(|| {
            self.add(name, tables.len());
            tables.push(TableState { name: name.clone(), ..TableState::default() });
            tables.len() - 1
        });
        let table = &mut tables[position];
        table.name.database = table.name.database.take().or_else(|| name.database.clone());
        table
    }
}

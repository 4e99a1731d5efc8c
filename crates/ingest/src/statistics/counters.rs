//! The cumulative statistics of a table or an index.

use serde::Deserialize;

/// A table's state at one time.
#[derive(Clone, Debug)]
pub struct Reading {
    /// The time, in Unix seconds.
    pub at_s: f64,
    /// The database's statistics were reset, wholly or in part, since the reading before.
    pub after_reset: bool,
    /// What was read.
    pub state: State,
}

/// A table's row of `pg_stat_all_tables` and `pg_class`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct State {
    /// The running totals.
    pub counters: Counters,
    /// `n_live_tup`.
    pub live: f64,
    /// `n_dead_tup`.
    pub dead: f64,
    /// `n_ins_since_vacuum`.
    pub inserts_since_vacuum: f64,
    /// `n_mod_since_analyze`.
    pub mods_since_analyze: f64,
    /// `age(relfrozenxid)`.
    pub xid_age: u32,
    /// `mxid_age(relminmxid)`.
    pub multixact_age: u32,
    /// A history has none.
    pub class: Option<ClassRow>,
}

/// The figures that only rise, until a reset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub struct Counters {
    /// `n_tup_ins`.
    pub inserts: f64,
    /// `n_tup_upd`.
    pub updates: f64,
    /// `n_tup_hot_upd`.
    pub hot_updates: f64,
    /// `n_tup_newpage_upd`, from PostgreSQL 16.
    pub newpage_updates: Option<f64>,
    /// `n_tup_del`.
    pub deletes: f64,
    /// `vacuum_count`.
    pub manual_vacuums: f64,
    /// `autovacuum_count`.
    pub autovacuums: f64,
    /// Both manual and automatic ones.
    pub analyzes: f64,
}

/// What the last vacuum or analyze left in `pg_class`.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct ClassRow {
    /// `reltuples`.
    pub tuples: f64,
    /// `relpages`.
    pub pages: f64,
    /// `relallvisible`.
    pub all_visible: f64,
    /// `relallfrozen`, from PostgreSQL 18.
    pub all_frozen: Option<f64>,
}

/// How a table or an index has been read since its statistics were reset, and when it was last maintained.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Usage {
    /// `seq_scan` of a table, or `idx_scan` of an index.
    pub scans: f64,
    /// `seq_tup_read` or `idx_tup_read`.
    pub tuples_read: f64,
    /// Live rows that index scans fetched: bitmap scans for a table, plain ones for an index.
    pub tuples_fetched: f64,
    /// Buffer hits and reads.
    pub buffer_accesses: f64,
    /// `relfilenode`, which TRUNCATE and every rewrite change.
    pub file: u32,
    /// `last_vacuum`, in Unix seconds.
    pub last_vacuum_at_s: Option<f64>,
    /// `last_autovacuum`.
    pub last_autovacuum_at_s: Option<f64>,
    /// The later of `last_analyze` and `last_autoanalyze`.
    pub last_analyze_at_s: Option<f64>,
}

/// Running totals of a database's catalogs, which temporary tables churn.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct CatalogChurn {
    /// Rows inserted into `pg_class`.
    pub relations_created: f64,
    /// Rows inserted into `pg_attribute`, the system columns among them.
    pub columns_created: f64,
    /// Rows deleted from `pg_class`.
    pub relations_dropped: f64,
}

impl Reading {
    /// What was counted since the reading before, unless a reset may have come between.
    pub fn since(&self, before: &Self) -> Option<Counters> {
        let (now, then) = (&self.state.counters, &before.state.counters);
        let counts = now.combine(then, |now, then| (now - then).max(0.0));
        // A count that was reset may have overtaken its old value since, unless that was far higher.
        let may_be_reset = self.after_reset && counts.writes() * 10.0 > then.writes();
        (!may_be_reset && !now.fell_from(then)).then_some(counts)
    }
}

impl Counters {
    /// Applies an operation to each pair of figures.
    pub fn combine(&self, other: &Self, operation: impl Fn(f64, f64) -> f64) -> Self {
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

    /// Rows inserted, updated and deleted.
    pub fn writes(&self) -> f64 {
        self.inserts + self.updates + self.deletes
    }

    /// Writes that leave a dead row.
    pub fn changes(&self) -> f64 {
        self.updates + self.deletes
    }

    /// Whether a figure is below an earlier one, as only a reset or a crash makes it.
    pub fn fell_from(&self, earlier: &Self) -> bool {
        let fall = earlier.combine(self, |earlier, later| (earlier - later).max(0.0));
        fall.writes() + fall.vacuums() + fall.analyzes > 0.0
    }

    /// Both manual and automatic ones.
    pub fn vacuums(&self) -> f64 {
        self.manual_vacuums + self.autovacuums
    }
}

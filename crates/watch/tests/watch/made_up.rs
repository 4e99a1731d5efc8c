//! A server whose clock and traffic are made up, and that is sampled into a store as a real one is.

use std::path::Path;

use serde_json::{Value, json};
use vacsim_live::capture::{Depth, Line, Stage, Visit};
use vacsim_watch::{Lock, Store};

pub(crate) const NAME: &str = "db1";
pub(crate) const HOUR: f64 = 3600.0;
pub(crate) const DAY: f64 = 86_400.0;
/// A Monday's midnight.
pub(crate) const START_S: f64 = 1_578_268_800.0;

/// What a table gets in a second.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rates {
    pub(crate) inserts: f64,
    pub(crate) updates: f64,
    pub(crate) hot_share: f64,
}

#[derive(Clone, Default)]
pub(crate) struct Table {
    pub(crate) inserts: f64,
    pub(crate) updates: f64,
    pub(crate) hot_updates: f64,
    pub(crate) autovacuums: f64,
    pub(crate) rows: f64,
    pub(crate) dead: f64,
    /// Beside the primary key, one for each column after the first.
    pub(crate) indexes: u32,
}

pub(crate) struct Server {
    pub(crate) store: Store,
    _lock: Lock,
    /// From [`START_S`].
    pub(crate) now_s: f64,
    pub(crate) tables: Vec<Table>,
    pub(crate) reset_at_s: f64,
    sampled_reset_at_s: f64,
    xids: f64,
}

impl Server {
    pub(crate) fn new(folder: &Path, tables: usize) -> Self {
        let (store, _lock) = Store::create(folder).unwrap();
        store.list([NAME], None).unwrap();
        let tables = vec![Table { rows: 1e6, indexes: 1, autovacuums: 1.0, ..Table::default() }; tables];
        let server = Self { store, _lock, now_s: 0.0, tables, reset_at_s: 0.0, sampled_reset_at_s: 0.0, xids: 1000.0 };
        let mut first = server.visit(Depth::Everything);
        first.lines.iter_mut().for_each(|line| line.stage = Stage::Opening);
        server.store.add(NAME, &first).unwrap();
        server
    }

    /// Lets some time pass, in which `rates` is asked for each table, with the time.
    pub(crate) fn pass(&mut self, seconds: f64, mut rates: impl FnMut(usize, f64) -> Rates) {
        for (at, table) in self.tables.iter_mut().enumerate() {
            let Rates { inserts, updates, hot_share } = rates(at, self.now_s);
            let [inserts, updates] = [inserts, updates].map(|rate| (rate * seconds).round());
            let hot_updates = (updates * hot_share).round();
            (table.inserts, table.rows) = (table.inserts + inserts, table.rows + inserts);
            (table.updates, table.hot_updates) = (table.updates + updates, table.hot_updates + hot_updates);
            let (dead, threshold) = (table.dead + updates - hot_updates, (0.2 * table.rows).round() + 50.0);
            (table.autovacuums, table.dead) = (table.autovacuums + (dead / threshold).floor(), dead % threshold);
        }
        (self.now_s, self.xids) = (self.now_s + seconds, self.xids + seconds * 20.0);
    }

    pub(crate) fn sample(&mut self, depth: Depth) {
        self.store.add(NAME, &self.visit(depth)).unwrap();
        self.sampled_reset_at_s = self.reset_at_s;
    }

    pub(crate) fn visit(&self, depth: Depth) -> Visit {
        let at_s = START_S + self.now_s;
        let tables = || (0..).map(|at| 20_000 + 10 * at).zip(&self.tables);
        let pages = |table: &Table| (table.rows / 50.0).round();
        let relations =
            || tables().flat_map(|(oid, table)| (oid..oid + 2 + table.indexes).map(move |it| (it, oid, table)));
        let mut lines = Vec::new();
        if depth >= Depth::Sizes {
            lines.push(json!({"server": {
                "database": "shop", "role": "monitor", "at_s": at_s, "version": 170_000, "standby": false,
                "sees_activity": true, "settings": {}, "catalog_xid_age": 1000, "extensions": [],
                "databases": [{"name": "shop", "template": false, "open": true, "xid_age": 1000, "multixact_age": 0}]}}));
            let size = |(oid, of, table): (u32, u32, &Table)| {
                (oid.to_string(), json!((pages(table) / f64::from(1 + 4 * (oid - of))) as u32))
            };
            lines.push(json!({"sizes": relations().map(size).collect::<serde_json::Map<_, _>>()}));
            let usage = relations().map(|(oid, of, it)| {
                let reads = [1.3, 7.1, 5.9, 23.7].map(|times| (times * it.updates / f64::from(1 + oid - of)) as u64);
                let vacuumed = (oid == of).then_some(at_s - it.dead / 7.0);
                json!([oid, [reads[0], reads[1], reads[2], reads[3], oid, null, vacuumed, vacuumed]])
            });
            lines.push(json!({"usage": {"at_s": at_s, "relations": usage.collect::<Value>()}}));
        }
        for (oid, table) in tables().filter(|_| depth == Depth::Everything) {
            lines.push(definition(oid, table));
            let profile = |column: u32| (format!("c{column}"), json!({"width": 8, "null_frac": 0, "distinct": -1}));
            let columns: serde_json::Map<_, _> = (1..=COLUMNS).map(profile).collect();
            lines.push(json!({"profile": {"oid": oid, "columns": columns}}));
        }
        let states = tables().map(|(oid, it)| {
            let [inserts, updates, hot, vacuums, rows, dead, pages] =
                [it.inserts, it.updates, it.hot_updates, it.autovacuums, it.rows, it.dead, pages(it)]
                    .map(|it| it as u64);
            let counters = json!([inserts, updates, hot, updates - hot, 0, 0, vacuums, 2 * vacuums]);
            let (age, class) =
                (self.xids as u64 % (50_000_000 + u64::from(oid)), json!([rows, pages, pages / 2, null]));
            json!([oid, [counters, rows, dead, inserts % 200_000, updates % 100_000, age, 0, class]])
        });
        lines.push(json!({"sample": {
            "at_s": at_s, "next_xid": self.xids as u64, "next_multixact": 0, "reset_at_s": START_S + self.reset_at_s,
            "clients": 5, "vacuuming": [], "holders": [], "tables": states.collect::<Value>()}}));
        let stage = if depth == Depth::Everything { Stage::Closing } else { Stage::Sample };
        let lines = lines.iter().map(|line| Line { stage, database: "shop".to_owned(), text: line.to_string() });
        let after_break = self.reset_at_s != self.sampled_reset_at_s;
        Visit { at_s, lines: lines.collect(), after_break, ..Visit::default() }
    }
}

const COLUMNS: u32 = 16;

fn definition(oid: u32, table: &Table) -> Value {
    let columns = (1..=COLUMNS).map(|number| {
        json!({"number": number, "name": format!("c{number}"), "type": "int8", "bytes": 8, "modifier": -1,
            "enum": false, "nullable": false, "rises": number == 1})
    });
    let indexes = (1..=1 + table.indexes).map(|column| {
        json!({"oid": oid + column, "name": format!("t{oid}_c{column}"), "method": "btree", "unique": column == 1,
            "primary": column == 1, "columns": [column], "key_count": 1, "expression_columns": [],
            "predicate_columns": [], "options": [], "tuples": table.rows, "pages": (table.rows / 300.0) as u64})
    });
    json!({"table": {"oid": oid, "schema": "public", "name": format!("t{oid}"), "unlogged": false, "ancestors": [],
        "options": [], "toast_options": [], "columns": columns.collect::<Value>(), "indexes": indexes.collect::<Value>()}})
}

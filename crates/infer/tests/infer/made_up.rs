//! Exports of made-up servers. Their figures are as loosely tied to each other as estimates on a real one can be.

use proptest::prelude::*;
use serde_json::{Map, Value, json};

const START_S: f64 = 1_700_000_000.0;
const SAMPLES: u64 = 7;
const SAMPLE_S: u64 = 10;
const TYPES: [(&str, i32); 8] = [
    ("int8", 8),
    ("int4", 4),
    ("bool", 1),
    ("timestamptz", 8),
    ("uuid", 16),
    ("text", -1),
    ("jsonb", -1),
    ("name", 64),
];

#[derive(Clone, Debug)]
struct Column {
    kind: (&'static str, i32),
    width: u32,
    null_frac: f64,
    distinct: f64,
}

#[derive(Clone, Debug)]
struct Index {
    method: &'static str,
    /// Columns, counted round the table's; the last number stands for an expression.
    keys: Vec<usize>,
    unique: bool,
    /// The share of the rows that it holds, if it is partial.
    share: Option<f64>,
    bytes_per_row: f64,
}

#[derive(Clone, Copy, Debug)]
struct Heap {
    rows: u64,
    dead_share: f64,
    bytes_per_row: f64,
    spare_pages: u64,
}

#[derive(Clone, Debug)]
struct Table {
    columns: Vec<Column>,
    indexes: Vec<Index>,
    heap: Heap,
    /// Its rows are thousandths of the table's.
    toast: Option<Heap>,
    option: Option<&'static str>,
    is_analyzed: bool,
    /// Inserts, updates and deletes a second.
    rates: [u64; 3],
    /// Its updates and deletes come in batches, at every so many samples; with 1, all the time.
    batch_samples: u64,
    /// The first sample that it is in.
    created: u64,
    /// It is a partition of two minutes, which starts so many of those before the window.
    partition: Option<i32>,
}

fn column() -> impl Strategy<Value = Column> {
    let width = prop_oneof![1..40u32, 1..1900u32];
    let null_frac = prop_oneof![3 => Just(0.0), 1 => 0.0..1.0, 1 => Just(1.0)];
    (prop::sample::select(&TYPES), width, null_frac, prop::sample::select(&[-1.0, -0.2, 1.0, 3.0, 500.0]))
        .prop_map(|(kind, width, null_frac, distinct)| Column { kind, width, null_frac, distinct })
}

fn index() -> impl Strategy<Value = Index> {
    let method = prop::sample::select(&["btree", "btree", "btree", "btree", "gin", "gist", "brin", "hash", "hnsw"]);
    let keys = prop::collection::vec(0..13usize, 1..4);
    (method, keys, any::<bool>(), prop::option::weighted(0.3, 0.0..1.0), prop_oneof![0.0..40.0, 0.0..400.0])
        .prop_map(|(method, keys, unique, share, bytes_per_row)| Index { method, keys, unique, share, bytes_per_row })
}

fn heap(rows: impl Strategy<Value = u64>, bytes_per_row: std::ops::Range<f64>) -> impl Strategy<Value = Heap> {
    (rows, prop_oneof![Just(0.0), 0.0..0.3, 0.0..3.0], bytes_per_row, prop_oneof![0..2u64, 0..300u64]).prop_map(
        |(rows, dead_share, bytes_per_row, spare_pages)| Heap { rows, dead_share, bytes_per_row, spare_pages },
    )
}

fn table() -> impl Strategy<Value = Table> {
    let rate = || prop_oneof![Just(0), 0..40u64];
    let parts = (
        prop::collection::vec(column(), 1..12),
        prop::collection::vec(index(), 0..4),
        heap(prop_oneof![4 => 0..50u64, 12 => 0..20_000u64, 1 => 0..300_000_000u64], 32.0..900.0),
        prop::option::of(heap(prop_oneof![0..3u64, 0..6000u64], 300.0..3000.0)),
        prop::option::of(prop::sample::select(&["fillfactor=50", "fillfactor=90", "toast_tuple_target=128"])),
        any::<bool>(),
        [rate(), rate(), rate()],
        1..SAMPLES,
        prop_oneof![3 => Just(0), 1 => 0..SAMPLES],
        prop::option::weighted(0.3, -2..3),
    );
    parts.prop_map(|(columns, indexes, heap, toast, option, is_analyzed, rates, batch_samples, created, partition)| {
        Table {
            toast: toast.map(|toast| Heap { rows: toast.rows * heap.rows / 1000, ..toast }),
            columns,
            indexes,
            heap,
            option,
            is_analyzed,
            rates,
            batch_samples,
            created,
            partition,
        }
    })
}

impl Heap {
    fn pages(self) -> u64 {
        (self.rows as f64 * self.bytes_per_row / 8168.0).ceil() as u64 + self.spare_pages
    }

    fn state(self, counts: [u64; 3]) -> Value {
        let ([inserts, updates, deletes], dead) = (counts, (self.rows as f64 * self.dead_share) as u64);
        let counters = json!([self.rows + inserts, updates, updates / 2, null, deletes, 1, 0, 1]);
        json!([counters, self.rows, dead, inserts, updates, 1000, 0, [self.rows, self.pages(), self.pages() / 2, null]])
    }
}

impl Table {
    /// Its TOAST table and the index of that have the next two OIDs, and its own indexes those after them.
    fn definition(&self, oid: u64) -> Value {
        let column = |(at, column): (usize, &Column)| {
            json!({"number": at + 1, "name": format!("c{at}"), "type": column.kind.0, "bytes": column.kind.1,
                   "modifier": -1, "enum": false, "nullable": column.null_frac > 0.0})
        };
        let index = |(oid, index): (u64, &Index)| {
            let keys: Vec<_> =
                index.keys.iter().map(|key| if *key == 12 { 0 } else { key % self.columns.len() + 1 }).collect();
            json!({"oid": oid, "name": format!("i{oid}"), "method": index.method, "unique": index.unique,
                   "primary": false, "key_count": keys.len(), "columns": keys, "expression_columns": [], "options": [],
                   "predicate_columns": Vec::from_iter(index.share.map(|_| self.columns.len())),
                   "tuples": self.heap.rows as f64 * index.share.unwrap_or(1.0), "pages": self.index_pages(index)})
        };
        let parent = self.partition.map(|before| {
            let from_s = START_S - 120.0 * f64::from(before);
            json!({"oid": 1, "schema": "public", "name": "log", "strategy": "r", "from_s": from_s, "to_s": from_s + 120.0})
        });
        json!({"table": {"oid": oid, "schema": "public", "name": format!("t{oid}"), "unlogged": false, "parent": parent,
            "ancestors": Vec::from_iter(self.partition.map(|_| 1)), "options": Vec::from_iter(self.option),
            "toast": self.toast.map(|_| oid + 1), "toast_index": self.toast.map(|_| oid + 2), "toast_options": [],
            "columns": Vec::from_iter(self.columns.iter().enumerate().map(column)),
            "indexes": Vec::from_iter((oid + 3..).zip(&self.indexes).map(index))}})
    }

    fn profile(&self, oid: u64) -> Value {
        let column = |(at, column): (usize, &Column)| {
            let width = u32::try_from(column.kind.1).unwrap_or(column.width);
            (format!("c{at}"), json!({"width": width, "null_frac": column.null_frac, "distinct": column.distinct}))
        };
        let columns: Map<_, _> = self.columns.iter().enumerate().filter(|_| self.is_analyzed).map(column).collect();
        json!({"profile": {"oid": oid, "columns": columns}})
    }

    fn index_pages(&self, index: &Index) -> u64 {
        1 + (self.heap.rows as f64 * index.bytes_per_row / 8168.0) as u64
    }

    fn sizes(&self, oid: u64) -> impl Iterator<Item = (u64, u64)> {
        let toast =
            self.toast.into_iter().flat_map(move |toast| [(oid + 1, toast.pages()), (oid + 2, 1 + toast.rows / 200)]);
        let indexes = (oid + 3..).zip(self.indexes.iter().map(|index| self.index_pages(index)));
        toast.chain(indexes).chain([(oid, self.heap.pages())])
    }

    fn counts(&self, seconds: u64) -> [u64; 3] {
        let ([inserts, updates, deletes], batched_s) =
            (self.rates, seconds - seconds % (self.batch_samples * SAMPLE_S));
        [inserts * seconds, updates * batched_s, deletes * batched_s]
    }

    fn statements(&self, oid: u64, seconds: u64) -> impl Iterator<Item = Value> {
        let (batches, counts) = (seconds / (self.batch_samples * SAMPLE_S), self.counts(seconds));
        let verbs = ["insert", "update", "delete"].into_iter().zip(counts).filter(move |_| !oid.is_multiple_of(300));
        verbs.map(move |(verb, rows)| {
            let calls = if verb == "insert" || self.batch_samples == 1 { rows } else { batches };
            json!({"id": format!("{oid}{verb}.1"), "oid": oid, "verb": verb, "calls": calls, "rows": rows,
                   "columns": [format!("c{}", self.columns.len() - 1)]})
        })
    }

    fn states(&self, oid: u64, seconds: u64) -> impl Iterator<Item = Value> {
        let toast = self.toast.map(|toast| json!([oid + 1, toast.state([0; 3])]));
        toast.into_iter().chain([json!([oid, self.heap.state(self.counts(seconds))])])
    }
}

fn text(version: u32, temp_tables_s: u64, tables: &[Table]) -> String {
    let tables = || (20_000..).step_by(100).zip(tables);
    let mut lines = vec![
        json!({"server": {"database": "app", "role": "monitor", "at_s": START_S, "version": version * 10_000,
        "standby": false, "sees_activity": true, "settings": {}, "databases": [], "catalog_xid_age": 0, "extensions": []}}),
    ];
    lines.extend(tables().flat_map(|(oid, table)| [table.definition(oid), table.profile(oid)]));
    for sample in 0..SAMPLES {
        let (seconds, present) = (sample * SAMPLE_S, || tables().filter(|(_, table)| table.created <= sample));
        let sizes = present().flat_map(|(oid, table)| table.sizes(oid));
        lines.push(json!({"sizes": Map::from_iter(sizes.map(|(oid, pages)| (oid.to_string(), pages.into())))}));
        let statements = present().flat_map(|(oid, table)| table.statements(oid, seconds));
        lines.push(json!({"statements": Vec::from_iter(statements)}));
        let temporary = temp_tables_s * seconds;
        lines.push(
            json!({"sample": {"at_s": START_S + seconds as f64, "next_xid": 5000 + 100 * seconds, "next_multixact": 0,
            "clients": 3, "created": [temporary, 9 * temporary, temporary], "vacuuming": [], "holders": [],
            "tables": Vec::from_iter(present().flat_map(|(oid, table)| table.states(oid, seconds)))}}),
        );
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

pub(crate) fn export() -> impl Strategy<Value = String> {
    (13..=18u32, 0..3u64, prop::collection::vec(table(), 1..4))
        .prop_map(|(version, temp_tables_s, tables)| text(version, temp_tables_s, &tables))
}

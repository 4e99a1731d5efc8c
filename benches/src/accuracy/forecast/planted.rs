//! Planted hypotheses: a table is drawn and simulated, its first minute is exported, and the range that is inferred from
//! that is held against the next six minutes of the same run, under a changed setting.
//!
//! The simulator has no rows to sample, so the export is that of a role which sees counters, sizes, statements and
//! `pg_stats`.

use std::ops::Range;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;
use serde_json::{Value, json};
use vacsim::report::TableReport;
use vacsim::{RunOptions, Scenario, SimTime, Simulation};

use super::application::{Counts, Watched, forecasts_of, inferred};
use super::figure::Forecast;
use super::score::Score;
use crate::Result;

/// The seeds of the figure in docs/internals/inference.md.
pub const SEEDS: Range<u64> = 0..200;
const WARM_S: u64 = 100;
const LOOK_S: u64 = 60;
const WATCH_S: u64 = 360;
/// Sizes are read with every so many samples.
const SIZED: u64 = 6;
const SHAPES: [&str; 5] = ["log", "queue", "retention", "key space", "counters"];

struct Planted {
    scenario: Scenario,
    shape: &'static str,
    width: u32,
    fillfactor: u32,
    /// The column that its updates set, and the rows of each.
    update: (&'static str, u32),
    /// The scale factor after the look.
    scale_factor: f64,
}

/// Infers each from its export, and holds the forecast against the rest of its run.
pub fn score(seeds: Range<u64>) -> Result<Score> {
    // An error must cross threads, so it goes as its text.
    let of_one = |seed| forecasts(seed).map_err(|error| format!("seed {seed}: {error}"));
    let each: std::result::Result<Vec<_>, String> = seeds.into_par_iter().map(of_one).collect();
    Ok(Score { label: "Planted hypotheses", forecasts: each?.into_iter().flatten().collect() })
}

fn draw(seed: u64) -> Result<Planted> {
    let random = &mut Pcg64Mcg::seed_from_u64(seed);
    let mut between = |low: f64, high: f64| low * (high / low).powf(random.random());
    let (rate, width, hot, life_s) =
        (between(20.0, 200.0), between(30.0, 400.0) as u32, between(0.003, 0.3), between(20.0, 80.0));
    let (large, purge_s, scale_factor) = (between(5e3, 5e4) as u64, between(10.0, 28.0).round(), between(0.02, 0.1));
    let shape = SHAPES[seed as usize % SHAPES.len()];
    let (fillfactor, postgres) = (*[100, 100, 90].choose(random).unwrap_or(&100), random.random_range(14..=18));
    let set = if random.random_bool(0.4) { "key" } else { "value" };
    let rows = if shape == "counters" && random.random_bool(0.3) { 5 } else { 1 };
    let pick = match (shape, random.random_range(0..3)) {
        (_, 0) => "pick = 'uniform'".to_owned(),
        ("log", _) => format!("pick = {{ newest = {} }}", (hot * large as f64) as u64),
        (_, kind) => format!("pick = {{ hot = {hot}, share = 0.9 }}, scattered = {}", kind == 2),
    };
    let workload = |rate: f64, statement: &str| {
        format!("[[workload]]\nrate = {rate}\ntransaction = [{{ table = 't', {statement} }}]\n")
    };
    let update = format!("do = 'update', set = ['{set}'], rows = {rows}, {pick}");
    let steady = (rate * life_s) as u64;
    let (start_rows, life, workloads) = match shape {
        "log" => (large, String::new(), workload(rate / 3.0, "do = 'insert'") + &workload(rate, &update)),
        "queue" => {
            let life =
                format!("{{ do = 'update', after = 1, set = ['{set}'] }}, {{ do = 'delete', after = {life_s:.0} }}");
            (steady, life, workload(rate, "do = 'insert'"))
        }
        "retention" => (
            steady,
            format!("{{ do = 'delete', after = {life_s:.0}, every = {purge_s} }}"),
            workload(rate, "do = 'insert'"),
        ),
        "key space" => {
            (large, String::new(), workload(rate, &format!("do = 'upsert', set = ['{set}'], keys = {}", 2 * large)))
        }
        _ => (large, String::new(), workload(rate / f64::from(rows), &update)),
    };
    let keys = if random.random_bool(0.5) { "serial" } else { "random" };
    let text = format!(
        "format = 1\npostgres = {postgres}\nduration = {}\n[settings]\nautovacuum_naptime = 5\n[machine]\nstorage = 'cached'\n\
         [cluster]\nwarm = true\n[[table]]\nname = 't'\nrows = {start_rows}\noptions = {{ fillfactor = {fillfactor} }}\n\
         columns = [{{ name = 'id', type = 'int8', values = 'serial' }}, {{ name = 'key', type = 'int8', values = '{keys}' }}, \
         {{ name = 'value', type = 'int8', values = 'random' }}, {{ name = 'note', type = 'text', width = {width} }}]\n\
         indexes = [{{ columns = ['id'], unique = true }}, {{ columns = ['key'] }}]\nlife = [{life}]\n{workloads}",
        WARM_S + LOOK_S + WATCH_S
    );
    Ok(Planted { scenario: Scenario::from_toml(&text)?, shape, width, fillfactor, update: (set, rows), scale_factor })
}

fn forecasts(seed: u64) -> Result<Vec<Forecast>> {
    let planted = draw(seed)?;
    let mut simulation = Simulation::new(&planted.scenario, RunOptions::default().with_seed(seed + 1000))?;
    let export = planted.export(&mut simulation);
    let start = simulation.report().tables.remove(0);
    simulation.set("autovacuum_vacuum_scale_factor", planted.scale_factor)?;
    simulation.run_until(SimTime::NEVER);
    let end = simulation.report().tables.remove(0);

    let (before_s, accesses) =
        ((WARM_S + LOOK_S) as f64, |table: &TableReport| table.totals.buffer_hits + table.totals.buffer_reads);
    let dead_seconds = end.dead_tuples_mean * (before_s + WATCH_S as f64) - start.dead_tuples_mean * before_s;
    let watched = Watched {
        start: Counts::of(&start),
        end: Counts::of(&end),
        dead_tuples_mean: dead_seconds / WATCH_S as f64,
        vacuum_buffer_accesses: (accesses(&end) - accesses(&start)) as f64,
    };
    let mut scenario = inferred(&export)?;
    scenario.apply(&format!("autovacuum_vacuum_scale_factor={}", planted.scale_factor))?;
    forecasts_of(&format!("{} {seed}", planted.shape), scenario, WATCH_S, &[("public.t".to_owned(), watched)].into())
}

impl Planted {
    /// Runs the simulation to the end of the look.
    fn export(&self, simulation: &mut Simulation) -> String {
        let (mut lines, mut class) = (self.catalogs(), Value::Null);
        // The count of each so far, the inserts or writes before the last, and the time of the last vacuum.
        let (mut vacuumed, mut analyzed) = ((0, 0, 0), (0, 0));
        for second in 0..=WARM_S + LOOK_S {
            simulation.run_until(SimTime::from_secs(second));
            let (report, at_s) = (simulation.report(), 1_700_000_000 + second);
            let table = &report.tables[0];
            let writes = table.inserts + table.updates + table.deletes;
            if table.autovacuums > vacuumed.0 {
                vacuumed = (table.autovacuums, table.inserts, at_s);
            }
            if table.autoanalyzes > analyzed.0 {
                analyzed = (table.autoanalyzes, writes);
            }
            if second == 0 || vacuumed.2 == at_s || analyzed.1 == writes {
                class = json!([
                    table.live_tuples,
                    table.heap_pages,
                    (table.all_visible_share * table.heap_pages as f64).round(),
                    null
                ]);
            }
            let Some(sample) = second.checked_sub(WARM_S) else { continue };
            if sample % SIZED == 0 {
                lines.push(
                    json!({"sizes": {"1": table.heap_pages, "2": table.indexes[0].pages, "3": table.indexes[1].pages}}),
                );
                let last_s = Some(vacuumed.2).filter(|at_s| *at_s > 0);
                lines.push(json!({"usage": {"at_s": at_s, "relations": [[1, [0, 0, 0, 0, 1, null, last_s, null]]]}}));
            }
            if sample % (LOOK_S / 2) == 0 {
                lines.push(self.statements(table));
            }
            let loaded = self.scenario.tables[0].rows;
            let counters = json!([
                loaded + table.inserts,
                table.updates,
                table.hot_updates,
                null,
                table.deletes,
                1,
                table.autovacuums,
                1 + analyzed.0
            ]);
            let state = json!([
                counters,
                table.live_tuples,
                table.dead_tuples,
                table.inserts - vacuumed.1,
                writes - analyzed.1,
                table.xid_age,
                0,
                class
            ]);
            lines.push(json!({"sample": {"at_s": at_s, "next_xid": 1000 + writes, "next_multixact": 0, "clients": 1,
                "vacuuming": [], "holders": [], "tables": [[1, state]]}}));
        }
        lines.iter().map(|line| format!("{line}\n")).collect()
    }

    fn catalogs(&self) -> Vec<Value> {
        let column = |(number, name): (i32, &str)| {
            let (kind, bytes) = if name == "note" { ("text", -1) } else { ("int8", 8) };
            json!({"number": number, "name": name, "type": kind, "bytes": bytes, "modifier": -1, "enum": false, "nullable": false})
        };
        let index = |number: i32| {
            json!({"oid": number + 1, "name": format!("i{number}"), "method": "btree", "unique": number == 1, "primary": number == 1,
                "columns": [number], "key_count": 1, "expression_columns": [], "predicate_columns": [], "options": [], "tuples": 0, "pages": 1})
        };
        let unique = json!({"width": 8, "null_frac": 0, "distinct": -1});
        let header = if self.width < 127 { 1 } else { 4 };
        vec![
            json!({"server": {"database": "postgres", "role": "monitor", "at_s": 1_700_000_000, "standby": false, "sees_activity": true,
                "version": u32::from(self.scenario.postgres.number()) * 10_000, "settings": {"autovacuum_naptime": ["5", "configuration file"]},
                "databases": [], "catalog_xid_age": 0, "extensions": ["pg_stat_statements"]}}),
            json!({"table": {"oid": 1, "schema": "public", "name": "t", "unlogged": false, "ancestors": [], "toast_options": [],
                "options": [format!("fillfactor={}", self.fillfactor)], "indexes": [index(1), index(2)],
                "columns": Vec::from_iter((1..).zip(["id", "key", "value", "note"]).map(column))}}),
            json!({"profile": {"oid": 1, "columns": {"id": unique, "key": unique, "value": unique,
                "note": {"width": self.width + header, "null_frac": 0, "distinct": 1}}}}),
        ]
    }

    fn statements(&self, table: &TableReport) -> Value {
        let (set, at_once) = self.update;
        let upserted = if self.shape == "key space" { table.inserts } else { 0 };
        let verb = if upserted > 0 { "upsert" } else { "update" };
        let statement = |verb: &str, rows: u64, at_once: u32| json!({"id": format!("{verb}.1"), "oid": 1, "verb": verb, "columns": [set], "calls": rows / u64::from(at_once), "rows": rows});
        json!({"statements": [statement("insert", table.inserts, 1), statement(verb, table.updates + upserted, at_once)]})
    }
}

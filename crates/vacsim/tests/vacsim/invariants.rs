//! What holds for every scenario, at every scale.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use vacsim::{Report, RunOptions, Scale, Scenario, SimTime, Simulation};

/// The last is in a database of its own.
const TABLES: [&str; 3] = ["a", "b", "c"];

fn some_of(lines: &[&'static str], max: usize) -> impl Strategy<Value = Vec<&'static str>> + use<> {
    subsequence(lines.to_vec(), 0..=max).prop_shuffle()
}

fn table(name: &'static str, max_rows: u64) -> impl Strategy<Value = String> {
    let indexes = some_of(
        &[
            "{ columns = ['id'], unique = true }",
            "{ columns = ['key'] }",
            "{ columns = ['state'], fillfactor = 50 }",
            "{ columns = ['state', 'at'], include = ['key'] }",
            "{ columns = ['at'], where = { column = 'state', share = 0.3 } }",
            "{ columns = ['key'], method = 'gin', keys_per_row = 3 }",
            "{ columns = ['at'], method = 'brin' }",
        ],
        4,
    );
    let state = select(vec![
        "",
        "",
        "start = { dead_tuples = 700, all_visible = 0.5, all_frozen = 0.2, xid_age = 190_000_000 }",
        "start = { xid_age = 1_700_000_000, reltuples = -1 }",
        "partitions = { count = 2, every = '40s', keep = 3 }",
    ]);
    let database = if name == TABLES[2] { "other" } else { "postgres" };
    let widths = select(vec![1, 60, 60, 900, 4500]);
    (0..max_rows, widths, select(vec![100, 70, 10]), indexes, state).prop_map(move |(rows, width, fill, indexes, state)| {
        format!(
            "[[table]]\nname = '{name}'\ndatabase = '{database}'\nrows = {rows}\noptions.fillfactor = {fill}\nindexes = [{}]\n{state}\ncolumns = [
               {{ name = 'id', type = 'int8', values = 'serial' }},
               {{ name = 'key', type = 'int4', values = 'random', null_frac = 0.1 }},
               {{ name = 'state', type = 'int2', distinct = 3 }},
               {{ name = 'at', type = 'timestamptz', values = 'serial' }},
               {{ name = 'note', type = 'text', width = {width} }},
             ]\n",
            indexes.join(", ")
        )
    })
}

fn step(tables: usize) -> impl Strategy<Value = String> {
    let action = select(vec![
        "do = 'insert'\ntable = 't'\nrows = 500",
        "do = 'insert'\ntable = 't'\nrows = 300\nrollback = true",
        "do = 'update'\ntable = 't'\nset = ['note']\nwhere = { every = 3 }",
        "do = 'update'\ntable = 't'\nset = ['key']\nwhere = { random = 0.4 }\nrollback = true",
        "do = 'update'\ntable = 't'\nset = ['id']\nshift = -1",
        "do = 'update'\ntable = 't'\nset = ['at']\nwhere = { after = 100 }\nby_index = true",
        "do = 'delete'\ntable = 't'\nwhere = { keep = 200 }",
        "do = 'delete'\ntable = 't'\nwhere = { after = 300 }",
        "do = 'delete'\ntable = 't'",
        "do = 'vacuum'\ntable = 't'\nfreeze = true\nanalyze = true",
        "do = 'vacuum'\ntable = 't'\nindex_cleanup = 'off'",
        "do = 'vacuum'\ntable = 't'\nfull = true",
        "do = 'reindex'\ntable = 't'",
        "do = 'ddl'\ntable = 't'\nfor = '2s'",
        "do = 'alter_table'\ntable = 't'\noptions.fillfactor = 40",
        "do = 'hold_snapshot'\nfor = '25s'",
        "do = 'replication_slot'\nfor = '9s'",
        "do = 'consume_xids'\ncount = 150_000_000",
        "do = 'set'\nsettings.autovacuum_vacuum_cost_limit = 5",
        "do = 'restart'",
    ]);
    let when = prop_oneof![Just(String::new()), (1..60).prop_map(|s| format!("at = {s}")), Just("every = 23".into())];
    (action, select(TABLES[..tables].to_vec()), when).prop_map(|(action, table, when)| {
        format!("[[step]]\n{}\n{when}\n", action.replace("'t'", &format!("'{table}'")))
    })
}

fn workload(tables: usize, max_rate: u32) -> impl Strategy<Value = String> {
    let change = select(vec![
        "do = 'insert'",
        "do = 'insert'",
        "do = 'update', set = ['note']",
        "do = 'update', set = ['state', 'at']",
        "do = 'update', set = ['key']",
        "do = 'delete'",
        "do = 'select'",
    ]);
    let pick = select(vec!["'uniform'", "'oldest'", "'live'", "{ newest = 50 }", "{ hot = 0.1, share = 0.9 }"]);
    let statement = (change, select(TABLES[..tables].to_vec()), pick, select(vec![1, 1, 7])).prop_map(
        |(change, table, pick, rows)| {
            let pick = if change.contains("insert") { String::new() } else { format!(", pick = {pick}") };
            format!("{{ table = '{table}', {change}, rows = {rows}{pick} }}")
        },
    );
    (1..max_rate, 1..4, select(vec![0.0, 0.0, 0.3]), prop::collection::vec(statement, 1..4)).prop_map(
        |(rate, clients, rollback, statements)| {
            let statements = statements.join(", ");
            format!("[[workload]]\nrate = {rate}\nclients = {clients}\nrollback = {rollback}\ntransaction = [{statements}]\n")
        },
    )
}

pub(crate) fn scenario(seconds: u64, max_rows: u64, max_rate: u32) -> impl Strategy<Value = Scenario> {
    let settings = some_of(
        &[
            "shared_buffers = '1MB'",
            "maintenance_work_mem = '1MB'",
            "max_wal_size = '32MB'",
            "data_checksums = true",
            "autovacuum_max_workers = 1",
            "vacuum_freeze_min_age = 0",
            "autovacuum_freeze_max_age = 100_000",
            "autovacuum_vacuum_scale_factor = 0.01",
            "autovacuum_vacuum_cost_delay = '50ms'",
            "min_parallel_index_scan_size = 0",
        ],
        5,
    );
    let contents = (1..=TABLES.len()).prop_flat_map(move |count| {
        let tables: Vec<_> = TABLES[..count].iter().map(|name| table(name, max_rows)).collect();
        (tables, prop::collection::vec(step(count), 0..5), prop::collection::vec(workload(count, max_rate), 0..4))
    });
    (13..=19, settings, contents).prop_map(move |(version, settings, (tables, steps, load))| {
        let head =
            format!("format = 1\npostgres = {version}\nduration = {seconds}\n[settings]\nautovacuum_naptime = 3");
        let text = [head, settings.join("\n"), tables.concat(), steps.concat(), load.concat()].join("\n");
        Scenario::from_toml(&text).unwrap()
    })
}

/// Recounts every page and index entry at several moments, some of them in the middle of a vacuum.
fn verified_run(scenario: &Scenario, options: RunOptions) -> Report {
    let mut simulation = Simulation::new(scenario, options).unwrap();
    for part in 0..=7 {
        simulation.run_until(SimTime::from_nanos(simulation.end().unwrap().as_nanos() * part / 7));
        simulation.verify();
    }
    let report = simulation.report();
    for table in &report.tables {
        assert!(table.hot_updates <= table.updates && table.dead_tuples <= table.dead_tuples_peak, "{table:?}");
        assert!(table.dead_tuples_mean <= table.dead_tuples_peak as f64 + 1.0, "{table:?}");
        assert!(table.vacuum_seconds <= report.duration_s + 1.0, "{table:?}");
    }
    report
}

pub(crate) fn config(cases: u32) -> ProptestConfig {
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { ProptestConfig::default().cases } else { cases };
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn tuples_are_conserved_and_neither_the_map_nor_an_index_lies(
        scenario in scenario(70, 3000, 60),
        scale in select(vec![1, 1, 1, 5]),
    ) {
        verified_run(&scenario, RunOptions::default().with_scale(Scale::Fixed(scale)));
    }
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn the_same_holds_in_the_mean_field_model(
        scenario in prop_oneof![scenario(6000, 3000, 2000), scenario(6000, 50_000_000, 2000)],
    ) {
        verified_run(&scenario, RunOptions::default().with_scale(Scale::Quick));
    }

    #[test]
    fn a_seed_fixes_every_figure(scenario in scenario(40, 3000, 60), seed: u64) {
        let [first, second] = [(); 2].map(|()| vacsim::simulate(&scenario, RunOptions::default().with_seed(seed)).unwrap());
        prop_assert_eq!(format!("{first:?}"), format!("{second:?}"));
    }
}

//! A scenario that is made of an export runs, and starts with the sizes and rows that were captured.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use vacsim::report::TableReport;
use vacsim::scenario::{Index, Workload};
use vacsim::{RunOptions, Scenario, SimTime, Simulation, simulate};
use vacsim_ingest::import;
use vacsim_ingest::statistics::{Database, Oid};

use crate::made_up;
use crate::samples::{drafted, fitted, fixture, read};

/// Holds the scenario, as it is read back from its file, against the last sample of the export.
fn assert_starts_true(export: &str, scenario: &Scenario) {
    scenario.validate().unwrap();
    let mut scenario = Scenario::from_toml(&scenario.to_toml()).unwrap();
    scenario.duration = Some(SimTime::from_secs(5));
    let mut simulation = Simulation::new(&scenario, RunOptions::default()).unwrap();
    let start = simulation.report();
    for database in import::read(export, "t").unwrap().databases.values() {
        let is_there = |oid: Oid| database.relations[&oid].readings.last().map(|it| it.at_s) == database.sampled_at_s;
        for (table, _) in database.tables().filter(|(table, _)| is_there(table.oid)) {
            let name = format!("{}.{}", table.schema, table.name);
            let own = start.tables.iter().find(|it| it.table == name).unwrap();
            assert_as_captured(own, database, table.oid, table.indexes.iter().map(|index| index.oid));
            let toast = start.tables.iter().find(|it| it.source == own.source && it.is_toast);
            match (toast, table.toast) {
                (Some(toast), Some(oid)) => assert_as_captured(toast, database, oid, table.toast_index),
                (None, oid) => assert_eq!(oid.and_then(|oid| database.relations[&oid].pages).unwrap_or(0), 0, "{name}"),
                (Some(_), None) => panic!("{name} has no TOAST table"),
            }
        }
    }
    simulation.run_until(SimTime::from_secs(5));
}

fn assert_as_captured(start: &TableReport, database: &Database, oid: Oid, indexes: impl IntoIterator<Item = Oid>) {
    let pages = |oid: Oid| u64::from(database.relations[&oid].pages.unwrap());
    let state = &database.relations[&oid].readings.last().unwrap().state;
    let ours = (start.heap_pages_start, start.true_live_tuples, start.dead_tuples);
    assert_eq!(ours, (pages(oid), state.live as u64, state.dead as u64), "{}", start.table);
    let index_pages: Vec<_> = start.indexes.iter().map(|index| index.pages_start).collect();
    assert_eq!(index_pages, Vec::from_iter(indexes.into_iter().map(pages)), "the indexes of {}", start.table);
}

#[test]
fn every_recorded_application_starts_as_it_was_captured() {
    let folders =
        |path: std::path::PathBuf| fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path());
    let exports = folders(fixture("apps")).flat_map(folders).map(|folder| folder.join("export.jsonl"));
    let exports: Vec<_> = exports.filter(|path| path.exists()).collect();
    assert!(exports.len() > 50, "{exports:?}");
    for path in exports {
        println!("{}", path.display());
        let export = fs::read_to_string(path).unwrap();
        assert_starts_true(&export, &drafted(&export));
    }
}

#[test]
fn fitting_leaves_the_start_as_it_was_captured() {
    for app in ["outbox", "pgbench"] {
        let export = read(&format!("apps/{app}/first/export.jsonl"));
        assert_starts_true(&export, &fitted(&export));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..Default::default() })]

    #[test]
    fn any_server_starts_as_it_was_captured(export in made_up::export()) {
        assert_starts_true(&export, &drafted(&export));
    }
}

fn temp_tables(scenario: &Scenario) -> Vec<&Workload> {
    scenario.workloads.iter().filter(|workload| workload.temp_tables.is_some()).collect()
}

#[test]
fn a_concurrent_refresh_makes_temporary_tables_and_a_new_partition_does_not() {
    let export = read("capture/concurrent-refresh.jsonl");
    let scenario = fitted(&export);
    assert_eq!(temp_tables(&scenario).len(), 1);
    assert_starts_true(&export, &scenario);
    assert!(temp_tables(&drafted(&read("apps/events/ten/export.jsonl"))).is_empty());
}

#[test]
fn an_index_that_is_added_to_an_updated_column_ends_its_hot_updates() {
    let mut scenario = drafted(&read("apps/outbox/first/export.jsonl"));
    scenario.duration = Some(SimTime::from_secs(60));
    let at = scenario.table_position("stock").unwrap();
    let hot_share = |scenario: &Scenario| {
        let report = simulate(scenario, RunOptions::default()).unwrap();
        let stock = report.tables.iter().find(|table| table.source == at).unwrap();
        stock.hot_updates as f64 / stock.updates as f64
    };
    assert!(hot_share(&scenario) > 0.5);
    scenario.tables[at].indexes.push(Index::on(["on_hand"]));
    assert!(hot_share(&scenario) < 0.02);
}

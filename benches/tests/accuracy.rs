//! Predictions stay as right as docs/internals/measurements.md says.

use serde_json::Value;
use vacsim::report::StallKind;
use vacsim::{Report, RunOptions, simulate};
use vacsim_benches::accuracy::{Verdict, device, published, recordings, sampling};
use vacsim_benches::{read, scenario};

/// A miss that the accuracy page explains, and how far it may be off, in percent.
type KnownMiss = (&'static str, f64);

/// Fails on a new miss, and on a known one that has got worse or gone to the other side.
fn assert_misses<'a>(verdicts: impl Iterator<Item = &'a Verdict>, known: &[KnownMiss]) {
    let problem = |miss: &Verdict| {
        let (name, percent) = (format!("{} {}", miss.subject, miss.figure), 100.0 * miss.error());
        let is_known = known.iter().any(|(known, worst)| *known == name && (0.0..=1.0).contains(&(percent / worst)));
        (!is_known).then(|| format!("{name}: {} against {:?}, {percent:+.1}%", miss.predicted, miss.truth))
    };
    let problems: Vec<String> = verdicts.filter(|verdict| !verdict.agrees()).filter_map(problem).collect();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

fn assert_group(group: &str, cases: usize, known: &[KnownMiss]) {
    let judged = recordings::judge_group(group).unwrap();
    assert_eq!(judged.len(), cases);
    assert!(judged.iter().all(|case| !case.verdicts.is_empty()));
    assert_misses(judged.iter().flat_map(|case| &case.verdicts), known);
}

#[test]
fn single_vacuums_are_as_recorded() {
    assert_group("vacuum", 42, &[]);
    assert_group("unthrottled", 11, &[]);
}

#[test]
fn large_tables_are_as_recorded() {
    assert_group("large", 6, &[]);
}

#[test]
fn running_systems_are_as_recorded() {
    let known = [
        ("orders: stock vacuum_wal_bytes", 160.0),
        ("retention: t heap_growth", -50.0),
        ("uniform-updates-x8: t vacuum_dirtied", 45.0),
    ];
    assert_group("system", 16, &known);
}

#[test]
fn toast_partitions_holders_ddl_and_gin_are_as_recorded() {
    let known = [
        ("gin-pending-overflow: documents elapsed_s", -39.0),
        ("rolling-partitions: events_p3 dead_tuples_mean", 26.0),
    ];
    assert_group("features", 14, &known);
}

#[test]
fn version_19_is_as_recorded() {
    assert_group("v19", 13, &[]);
}

fn simulated(case: &str) -> Report {
    simulate(&scenario(format!("fixtures/features/{case}/scenario.toml")).unwrap(), RunOptions::default()).unwrap()
}

#[test]
fn the_drop_of_a_partition_waits_as_long_as_it_did_on_a_server() {
    let log = read("fixtures/features/partition-drop-waits/server.log").unwrap();
    let line = log.lines().find(|line| line.contains("acquired AccessExclusiveLock")).unwrap();
    let real_ms: f64 = line.rsplit(' ').nth(1).unwrap().parse().unwrap();
    let stall = simulated("partition-drop-waits").stalls.remove(0);
    assert!(stall.kind == StallKind::BehindForcedVacuum && stall.blocks_queries);
    assert!((stall.duration_s * 1000.0 / real_ms - 1.0).abs() < 0.2, "{} s against {real_ms} ms", stall.duration_s);
}

#[test]
fn a_held_multixact_keeps_a_table_as_old_as_it_did_on_a_server() {
    let observed: Value =
        serde_json::from_str(&read("fixtures/features/multixact-held/observed.json").unwrap()).unwrap();
    let real = observed["runs"][0]["tables"][0]["multixact_age"].as_u64().unwrap();
    assert!(simulated("multixact-held").tables[0].multixact_age.abs_diff(real) < real / 50);
}

#[test]
fn a_calibrated_device_predicts_other_vacuums() {
    let device = device::judge().unwrap();
    for (verdict, worst) in device.calibrated.iter().zip([38.0, 34.0, 27.0]) {
        assert!(100.0 * verdict.error().abs() <= worst, "{}", device.markdown());
    }
}

#[test]
fn rows_with_lives_are_as_recorded() {
    let known = [
        ("orders: lines index_growth", -22.0),
        ("temp-tables: pg_catalog.pg_attribute first_vacuum_s", 85.0),
        ("temp-tables: pg_catalog.pg_attribute heap_growth", 400.0),
    ];
    assert_group("lives", 5, &known);
}

#[test]
fn tuned_servers_are_as_recorded() {
    assert_group("tuned", 2, &[("cannot-keep-up: t dead_tuples_mean", -20.0)]);
}

#[test]
fn scenarios_drawn_at_random_are_as_recorded() {
    let known = [
        ("at-rest-17: t buffer_dirtied", -6.0),
        ("at-rest-24: t lp_dead_items", -7.0),
        ("at-rest-24: t tuples_removed", -7.0),
        ("at-rest-31: t buffer_dirtied", -5.0),
        ("running-13: t index_growth", 38.0),
        ("running-20: t dead_tuples_mean", -29.0),
        ("running-23: t dead_tuples_mean", 45.0),
        ("running-23: t dead_tuples_peak", 42.0),
    ];
    assert_group("random", 85, &known);
}

#[test]
fn published_figures_and_findings_are_reproduced() {
    let sections = published::SECTIONS.map(|reproduce| reproduce().unwrap());
    for section in &sections {
        assert!(section.verdicts.len() + section.findings.len() >= 4);
        assert!(section.findings.iter().all(|(_, holds)| *holds), "{}", section.markdown());
    }
    let known = [("2 workers speed-up", 42.0), ("4 workers speed-up", 48.0), ("7 workers speed-up", 50.0)];
    assert_misses(sections.iter().flat_map(|section| &section.verdicts), &known);
}

#[test]
fn the_mean_field_model_agrees_with_the_pages() {
    let tables = sampling::judge().unwrap();
    assert!(tables.len() >= 15);
    let known = [
        ("after-a-hold: t_toast heap_pages", 8.0),
        ("daily-hold-hot: accounts index_pages", -20.0),
        ("daily-hold-hot: accounts vacuum_seconds", 56.0),
        ("daily-hold: stock hot_updates", -40.0),
        ("daily-partitions: m_p8 dead_tuples_mean", -24.0),
        ("daily-partitions: m_p8 index_pages", -22.0),
        ("daily-partitions: m_p8 vacuum_seconds", -25.0),
        ("growing-rows: carts vacuum_seconds", -40.0),
        ("sampling-queue: t heap_pages", 28.0),
        ("sampling-queue: t index_pages", -18.0),
        ("sampling-queue: t vacuum_seconds", 25.0),
        ("toast-inserts: t autovacuums", 20.0),
        ("updated-soon: mails dead_tuples_mean", 22.0),
        ("updated-soon: mails vacuum_seconds", 28.0),
        ("upsert-fill: counters vacuum_seconds", -24.0),
    ];
    assert_misses(tables.iter().flatten(), &known);
}

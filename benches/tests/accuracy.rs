//! Predictions stay as right as docs/accuracy.md says.

use std::ops::RangeInclusive;

use serde_json::Value;
use vacsim::report::StallKind;
use vacsim::{Report, RunOptions, simulate};
use vacsim_benches::accuracy::{Verdict, device, published, recordings, sampling};
use vacsim_benches::{read, scenario};

/// A miss that the accuracy page explains, and the band in which its error lies, in percent.
type KnownMiss = (&'static str, RangeInclusive<f64>);

/// Fails on a new miss, on a known one that has left its band, and on a known one that is a miss no more.
fn assert_misses<'a>(verdicts: impl Iterator<Item = &'a Verdict>, known: &[KnownMiss]) {
    let misses = verdicts.filter(|verdict| !verdict.agrees());
    let misses: Vec<_> = misses.map(|miss| (format!("{} {}", miss.subject, miss.figure), miss)).collect();
    let mut problems = Vec::new();
    for (name, miss) in &misses {
        let percent = 100.0 * miss.error();
        let figures = format!("{} against {:?}, {percent:+.1}%", miss.predicted, miss.truth);
        match known.iter().find(|(known, _)| known == name) {
            None => problems.push(format!("{name} is a new miss: {figures}")),
            Some((_, band)) if !band.contains(&percent) => {
                problems.push(format!("{name} has left {band:?}: {figures}"))
            }
            Some(_) => {}
        }
    }
    for (name, _) in known.iter().filter(|(known, _)| misses.iter().all(|(name, _)| name != known)) {
        problems.push(format!("{name} agrees now: remove it here and from docs/accuracy.md"));
    }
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
        ("orders: stock vacuum_wal_bytes", 110.0..=160.0),
        ("retention: t heap_growth", -50.0..=-30.0),
        ("uniform-updates-x8: t vacuum_dirtied", 33.0..=45.0),
    ];
    assert_group("system", 16, &known);
}

#[test]
fn toast_partitions_holders_ddl_and_gin_are_as_recorded() {
    let known = [
        ("gin-pending-overflow: documents elapsed_s", -39.0..=-30.0),
        ("rolling-partitions: events_p3 dead_tuples_mean", 16.0..=26.0),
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
    let bands = [-38.0..=-28.0, -34.0..=-22.0, 15.0..=27.0];
    for (verdict, band) in device.calibrated.iter().zip(bands) {
        assert!(band.contains(&(100.0 * verdict.error())), "{}", device.markdown());
    }
}

#[test]
fn rows_with_lives_are_as_recorded() {
    let known = [
        ("orders: lines index_growth", -22.0..=-12.0),
        ("temp-tables: pg_catalog.pg_attribute first_vacuum_s", 60.0..=85.0),
        ("temp-tables: pg_catalog.pg_attribute heap_growth", 250.0..=400.0),
    ];
    assert_group("lives", 5, &known);
}

#[test]
fn tuned_servers_are_as_recorded() {
    assert_group("tuned", 2, &[("cannot-keep-up: t dead_tuples_mean", -20.0..=-12.0)]);
}

#[test]
fn scenarios_drawn_at_random_are_as_recorded() {
    let known = [
        ("at-rest-17: t buffer_dirtied", -6.0..=-4.0),
        ("at-rest-24: t lp_dead_items", -7.0..=-4.0),
        ("at-rest-24: t tuples_removed", -7.0..=-4.0),
        ("at-rest-31: t buffer_dirtied", -5.0..=-3.0),
        ("running-13: t index_growth", 24.0..=38.0),
        ("running-20: t dead_tuples_mean", -29.0..=-19.0),
        ("running-23: t dead_tuples_mean", 30.0..=45.0),
        ("running-23: t dead_tuples_peak", 29.0..=42.0),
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
    let known =
        [("2 workers speed-up", 32.0..=42.0), ("4 workers speed-up", 38.0..=48.0), ("7 workers speed-up", 40.0..=50.0)];
    assert_misses(sections.iter().flat_map(|section| &section.verdicts), &known);
}

#[test]
fn a_miniature_and_skipped_time_agree_with_the_exact_engine() {
    for name in sampling::NAMES {
        let tables = sampling::compare(name).unwrap().tables;
        assert!(!tables.is_empty());
        let known = [("small-busy: ledger vacuum_seconds", 7.0..=10.0)];
        assert_misses(tables.iter().flatten(), if name == "small-busy" { &known } else { &[] });
    }
}

//! Predictions stay as right as docs/accuracy.md says.

use vacsim_benches::accuracy::{Verdict, published, recordings, sampling};

/// `known` are the misses that the accuracy page explains.
fn assert_group(group: &str, cases: usize, known: &[&str]) {
    let judged = recordings::judge_group(group).unwrap();
    assert_eq!(judged.len(), cases);
    assert!(judged.iter().all(|case| !case.verdicts.is_empty()));
    let misses = judged.iter().flat_map(|case| case.misses());
    let new: Vec<_> = misses.filter(|miss| !known.contains(&&*format!("{} {}", miss.subject, miss.figure))).collect();
    assert!(new.is_empty(), "{new:#?}");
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
    let known = ["orders: stock vacuum_wal_bytes", "retention: t heap_growth", "uniform-updates-x8: t vacuum_dirtied"];
    assert_group("system", 16, &known);
}

#[test]
fn toast_partitions_slots_ddl_and_gin_are_as_recorded() {
    let known = ["gin-updates: articles index_growth", "rolling-partitions: events_p3 dead_tuples_mean"];
    assert_group("features", 7, &known);
}

#[test]
fn tuned_servers_are_as_recorded() {
    assert_group("tuned", 2, &["cannot-keep-up: t dead_tuples_mean"]);
}

#[test]
fn scenarios_drawn_at_random_are_as_recorded() {
    let known = [
        "at-rest-17: t buffer_dirtied",
        "at-rest-24: t lp_dead_items",
        "at-rest-24: t tuples_removed",
        "at-rest-31: t buffer_dirtied",
        "running-13: t index_growth",
        "running-20: t dead_tuples_mean",
        "running-23: t dead_tuples_mean",
        "running-23: t dead_tuples_peak",
    ];
    assert_group("random", 85, &known);
}

#[test]
fn published_figures_and_findings_are_reproduced() {
    for reproduce in published::SECTIONS {
        let section = reproduce().unwrap();
        assert!(section.verdicts.len() + section.findings.len() >= 4);
        // The unthrottled speed-ups of C are a known miss, of up to a half.
        let is_known = |verdict: &Verdict| verdict.figure == "speed-up" && (0.0..0.5).contains(&verdict.error());
        let agrees = section.verdicts.iter().all(|verdict| verdict.agrees() || is_known(verdict));
        assert!(agrees && section.findings.iter().all(|(_, holds)| *holds), "{}", section.markdown());
    }
}

#[test]
fn a_miniature_and_skipped_time_agree_with_the_exact_engine() {
    for name in ["recent", "queue"] {
        let tables = sampling::compare(name).unwrap().tables;
        assert!(!tables.is_empty() && tables.iter().flatten().all(|verdict| verdict.agrees()), "{tables:#?}");
    }
}

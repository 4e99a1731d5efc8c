//! Predictions stay as right as docs/accuracy.md says.

use vacsim_benches::accuracy::{published, recordings, sampling};

/// `known` are the misses that the accuracy page explains.
fn assert_group(group: &str, cases: usize, known: &[&str]) {
    let judged = recordings::judge_group(group).unwrap();
    assert_eq!(judged.len(), cases);
    assert!(judged.iter().all(|case| case.verdicts.len() >= 5));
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
    assert_group("system", 16, &[]);
}

#[test]
fn toast_partitions_slots_ddl_and_gin_are_as_recorded() {
    assert_group("features", 7, &[]);
}

#[test]
fn published_figures_and_findings_are_reproduced() {
    for reproduce in published::SECTIONS {
        let section = reproduce().unwrap();
        assert!(section.verdicts.len() + section.findings.len() >= 4);
        let agrees = section.verdicts.iter().all(|verdict| verdict.agrees());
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

//! Variants beside a baseline.

use vacsim_advisor::{Baseline, Error, Metric, Spread, compare};

use crate::support::{case, quick, runner, small, updates};

#[test]
fn variants_meet_the_same_workload_and_the_harm_is_listed_first() {
    let baseline = Baseline::new(case("system/uniform-updates"));
    let variants = ["autovacuum=off", "track_io_timing=on"];
    let comparison = compare(&baseline, &variants, runner().with_seeds(2)).unwrap();
    let updates: Vec<_> = comparison.variants.iter().map(|outcome| outcome.report.tables[0].updates).collect();
    assert_eq!(updates, [updates[0]; 3]);
    let first = &comparison.differences[0];
    assert_eq!((first.metric, first.matters_in(1)), (Metric::DeadTuplesMean, true));
    assert!(first.values[0].min < first.values[0].max, "the seeds give a range");
    assert!(comparison.differences.iter().all(|difference| !difference.matters_in(2)));
}

#[test]
fn a_variant_can_change_everything_at_once() {
    let mut baseline = Baseline::new(case("system/uniform-updates"));
    let other = case("system/long-transaction");
    baseline.add_file("a,b=c.toml", other.clone());
    let written = "autovacuum_vacuum_max_threshold=9, file=a,b=c.toml,load=2,without=holds,machine=cloud,postgres=18";
    let variant = baseline.variant(written).unwrap();
    assert_eq!((variant.postgres.number(), variant.machine.storage.as_deref()), (18, Some("cloud")));
    assert_eq!(
        (variant.workloads[0].rate, variant.steps.len()),
        (2.0 * other.workloads[0].rate, other.steps.len() - 1)
    );
}

#[test]
fn a_table_may_have_commas_and_signs_in_its_name() {
    let mut scenario = case("system/uniform-updates");
    scenario.workloads.clear();
    scenario.tables[0].name = "load=2,x".to_owned();
    let variant = Baseline::new(scenario).variant("load=2,x.fillfactor=50,autovacuum=off").unwrap();
    assert_eq!((variant.tables[0].options.len(), variant.settings["autovacuum"].to_string()), (1, "off".to_owned()));
}

#[test]
fn a_trigger_that_postgresql_lacks_is_marked() {
    let baseline = Baseline::new(case("system/uniform-updates"));
    let variants = compare(&baseline, &["trigger=modified_pages"], quick()).unwrap().variants;
    assert_eq!([variants[0].hypothetical, variants[1].hypothetical], [false, true]);
    assert!(variants[1].report.tables[0].autovacuums > variants[0].report.tables[0].autovacuums);
}

#[test]
fn a_watcher_can_stop_it() {
    let stopped = compare(&Baseline::new(case("system/uniform-updates")), &["load=2"], quick().watched_by(&|_| false));
    assert!(matches!(stopped, Err(Error::Stopped)));
}

#[test]
fn a_difference_within_the_error_of_sampling_is_not_notable() {
    let mut scenario = small("", &updates("k", 300.0));
    (scenario.tables[0].rows, scenario.duration) = (50_000_000, Some("7d".parse().unwrap()));
    let comparison = compare(&Baseline::new(scenario), &["load=1.001"], quick()).unwrap();
    let mut dead = comparison.differences.iter().find(|it| it.metric == Metric::DeadTuplesMean).unwrap().clone();
    assert!(
        dead.errors[0] > 0.0 && comparison.differences.iter().all(|it| !it.notable),
        "{:#?}",
        comparison.differences
    );
    dead.values[1] = Spread { mean: 0.0, min: 0.0, max: 0.0 };
    assert!(dead.matters_in(1));
    dead.errors[0] = 1.1 * dead.values[0].mean;
    assert!(!dead.matters_in(1));
}

#[test]
fn up_to_a_naptime_of_a_wait_is_chance() {
    let is_notable = |naptime: &str, longer: &str| {
        let scenario = small("", &format!("{}[settings]\nautovacuum_naptime = '{naptime}'\n", updates("k", 10.0)));
        let comparison = compare(&Baseline::new(scenario), &[format!("autovacuum_naptime={longer}")], quick()).unwrap();
        comparison.differences.iter().any(|it| it.metric == Metric::LongestWait && it.notable)
    };
    assert!(is_notable("2s", "50s"));
    assert!(!is_notable("10min", "1min"));
}

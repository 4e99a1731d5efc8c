//! The true cause comes first, and its remedy works.

use vacsim::{RunOptions, Scale, Scenario, SimTime, simulate};
use vacsim_advisor::FindingKind::{self, *};
use vacsim_advisor::{Baseline, Finding, Metric, compare, findings};

use crate::support::{case, example, quick, read, small, updates};

fn found(scenario: &Scenario) -> Vec<Finding> {
    findings(scenario, &simulate(scenario, RunOptions::default().with_scale(Scale::Quick)).unwrap())
}

fn kinds(scenario: &Scenario) -> Vec<FindingKind> {
    found(scenario).iter().map(|finding| finding.kind).collect()
}

fn changed(scenario: Scenario, variant: &str) -> Scenario {
    Baseline::new(scenario).variant(variant).unwrap()
}

/// Asserts the first finding, and that the first variant which it offers takes a quarter or more off a figure.
#[track_caller]
fn assert_cured(scenario: Scenario, kind: FindingKind, metric: Metric) {
    let first = found(&scenario).remove(0);
    assert_eq!(first.kind, kind, "{first:?}");
    let comparison = compare(&Baseline::new(scenario), &first.compare[1..2], quick()).unwrap();
    let values = &comparison.differences.iter().find(|difference| difference.metric == metric).unwrap().values;
    assert!(values[1].mean < 0.75 * values[0].mean, "{:?}: {values:?}", first.compare);
}

#[test]
fn each_incident_leads_with_its_cause_and_offers_a_cure() {
    assert_cured(example("held-horizon"), HeldHorizon, Metric::DeadTuplesMean);
    assert_cured(example("late-trigger"), LateTrigger, Metric::DeadTuplesMean);
    assert_cured(example("lock-stall"), LockStall, Metric::Blocked);
    assert_cured(example("nightly-purge"), IndexPasses, Metric::IndexPasses);
    assert_cured(example("throttle-bound"), ThrottleBound, Metric::DeadTuplesMean);
    assert_cured(example("worker-starvation"), Starved, Metric::LongestWait);
    assert_cured(example("wraparound"), Wraparound, Metric::XidAgePeak);
}

#[test]
fn so_does_each_recorded_trouble() {
    assert_cured(case("system/long-transaction"), HeldHorizon, Metric::DeadTuplesMean);
    assert_cured(case("system/cannot-keep-up"), ThrottleBound, Metric::DeadTuplesMean);
    assert_cured(case("system/worker-starvation"), Starved, Metric::LongestWait);
    assert_cured(case("system/queue-naptime-30s"), LateTrigger, Metric::DeadTuplesMean);
}

#[test]
fn the_cure_for_long_transactions_of_a_workload_or_a_life_shortens_them() {
    let report = "[[workload]]\nrate = 0.001\nfor = '15min'\ntransaction = [{ do = 'select', table = 't' }]\n";
    assert_cured(small("", &(updates("k", 40.0) + report)), HeldHorizon, Metric::DeadTuplesMean);
    let purge = "life = [{ do = 'delete', after = '10min', every = '16min', for = '15min' }]";
    let inserts = "[[workload]]\nrate = 1\ntransaction = [{ do = 'insert', table = 't' }]\n";
    assert_cured(small(purge, &(updates("k", 40.0) + inserts)), HeldHorizon, Metric::DeadTuplesMean);
}

#[test]
fn a_slow_device_is_told_from_the_throttle() {
    let slow = "autovacuum_vacuum_cost_delay=0,machine=cloud,machine.throughput_mb_s=15,machine.iops=1000";
    assert_cured(changed(example("throttle-bound"), slow), DiskBound, Metric::LongestVacuum);
}

#[test]
fn autovacuum_that_is_off_or_too_eager_is_named() {
    assert_cured(changed(case("system/uniform-updates"), "autovacuum=off"), AutovacuumOff, Metric::DeadTuplesMean);
    let eager = changed(example("late-trigger"), "orders.autovacuum_vacuum_scale_factor=0.001");
    assert_cured(eager, TooFrequent, Metric::VacuumSeconds);
}

#[test]
fn a_held_horizon_is_never_met_with_a_cost_limit() {
    for delay in ["2ms", "50ms"] {
        let found = found(&changed(example("held-horizon"), &format!("autovacuum_vacuum_cost_delay={delay}")));
        assert!(found[0].remedy.starts_with("No autovacuum setting helps"), "{found:?}");
        assert!(!format!("{found:?}").contains("cost"), "{found:?}");
    }
}

#[test]
fn what_a_passing_hold_piles_up_is_blamed_on_nothing_else() {
    let mut scenario = example("held-horizon");
    scenario.duration = Some(SimTime::from_secs(5 * 86_400));
    assert_eq!(kinds(&scenario), [HeldHorizon]);
}

#[test]
fn a_young_partition_is_judged_by_its_own_rows_and_time() {
    let traffic = "[[workload]]\nrate = 100\ntransaction = [{ do = 'insert', table = 't' }, \
                   { do = 'update', table = 't', set = ['k'], pick = { newest = 100 } }]\n";
    let scenario = small("partitions = { count = 1, every = '22min' }", traffic);
    let report = simulate(&scenario, RunOptions::default()).unwrap();
    let youngest = report.tables.iter().rfind(|table| table.live_tuples > 0).unwrap();
    assert!(youngest.dead_tuples_peak > 10_000, "{}", youngest.dead_tuples_peak);
    let samples = youngest.series.all_visible_share.iter().zip(&youngest.series.live_tuples);
    let shares: Vec<_> = samples.filter(|(_, rows)| **rows > 0).map(|(share, _)| f64::from(*share)).collect();
    let mean = shares.iter().sum::<f64>() / shares.len() as f64;
    assert!((youngest.all_visible_share_mean - mean).abs() < 0.03, "{} {mean}", youngest.all_visible_share_mean);
    let found = findings(&scenario, &report);
    assert!(found.iter().all(|finding| finding.kind != LateTrigger), "{found:?}");
}

#[test]
fn a_late_trigger_hides_no_held_horizon_and_is_not_hidden_by_it() {
    let hold = "[[step]]\ndo = 'hold_snapshot'\nat = '35min'\nfor = '20min'\n";
    let late = small("options = { autovacuum_vacuum_scale_factor = 3.0 }", &(updates("k", 20.0) + hold));
    assert_eq!(kinds(&late), [HeldHorizon, LateTrigger]);
}

#[test]
fn a_purge_is_not_a_late_trigger() {
    assert_eq!(kinds(&example("worker-starvation")), [Starved]);
    assert_eq!(kinds(&example("nightly-purge")), [IndexPasses]);
}

#[test]
fn servers_that_keep_up_have_no_finding() {
    for name in ["append-only", "hot-fillfactor", "orders", "queue-naptime-5s", "retention", "uniform-updates"] {
        assert_eq!(kinds(&case(&format!("system/{name}"))), [], "{name}");
    }
    assert_eq!(kinds(&example("healthy")), []);
}

#[test]
fn a_heap_is_growing_only_if_it_gains_pages_and_not_when_a_purge_takes_its_rows() {
    let traffic = "[[workload]]\nrate = 300\ntransaction = [{ do = 'insert', table = 't' }]\n\
                   [[step]]\ndo = 'delete'\ntable = 't'\nwhere = { keep = 20_000 }\nevery = 514";
    let scenario = small("", traffic);
    let mut report = simulate(&scenario, RunOptions::default().with_scale(Scale::Quick)).unwrap();
    let mut is_growing_with = |gain: u64| {
        let pages = &mut report.tables[0].series.heap_pages;
        let last = pages.len() - 1;
        pages[last] = pages[last * 2 / 3] + gain;
        findings(&scenario, &report).iter().any(|finding| finding.kind == Bloat && finding.symptom.contains("The heap"))
    };
    assert!(!is_growing_with(1));
    assert!(is_growing_with(1000));
}

fn sample(name: &str) -> Scenario {
    Scenario::from_toml(&read(&format!("fixtures/inputs/diagnose/{name}.toml"))).unwrap()
}

#[test]
fn trouble_without_a_pile_of_dead_tuples_is_found() {
    assert_eq!(kinds(&sample("bloated")), [Bloat]);
    assert_eq!(kinds(&sample("insert-trigger")), [LateTrigger]);
    assert_eq!(kinds(&sample("forced-vacuum-io")), [DiskBound]);
    assert_eq!(found(&sample("bloated"))[0].sql, [r#"VACUUM (FULL, ANALYZE) "Billing"."InvoiceLines";"#]);
}

#[test]
fn holders_that_overlap_are_told_from_one_long_one() {
    assert!(found(&sample("overlapping"))[0].cause.contains("they overlap, 3 at a time"));
    assert!(!found(&example("held-horizon"))[0].cause.contains("overlap"));
}

#[test]
fn a_remedy_names_only_memory_that_the_vacuum_would_use() {
    let passes = |scenario| found(&scenario).into_iter().find(|finding| finding.kind == IndexPasses).unwrap();
    let mut at_cap = changed(sample("manual-mem"), "maintenance_work_mem=2GB");
    (at_cap.tables[0].rows, at_cap.duration) = (500_000_000, Some(SimTime::from_secs(6 * 3600)));
    let at_cap = passes(at_cap);
    assert!(at_cap.remedy.starts_with("More memory does not help") && !format!("{at_cap:?}").contains("work_mem"));
    assert!(!format!("{:?}", found(&sample("at-cap"))).contains("work_mem"));
    let manual = format!("{:?}", passes(sample("manual-mem")));
    assert!(manual.contains("maintenance_work_mem") && !manual.contains("autovacuum_work_mem"), "{manual}");
}

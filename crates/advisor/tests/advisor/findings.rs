//! The true cause comes first, and its remedy works.

use vacsim::{RunOptions, Scale, Scenario, SimTime, simulate};
use vacsim_advisor::FindingKind::{self, *};
use vacsim_advisor::{Baseline, Finding, Metric, Severity, compare, findings};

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
        report.tables[0].heap_pages = pages[last];
        findings(&scenario, &report).iter().any(|finding| {
            finding.kind == Bloat
                && finding.symptom.contains("The heap of t is")
                && finding.symptom.contains("still grows")
        })
    };
    assert!(!is_growing_with(1));
    assert!(is_growing_with(4000));
}

fn sample(name: &str) -> Scenario {
    Scenario::from_toml(&read(&format!("fixtures/inputs/diagnose/{name}.toml"))).unwrap()
}

#[test]
fn trouble_without_a_pile_of_dead_tuples_is_found() {
    assert_eq!(kinds(&sample("bloated")), [Bloat]);
    assert_eq!(kinds(&sample("insert-trigger")), [LateTrigger]);
    assert_eq!(kinds(&sample("forced-vacuum-io")), [DiskBound]);
    assert!(found(&sample("bloated"))[0].sql[0].ends_with("\n-- VACUUM (FULL, ANALYZE) \"Billing\".\"InvoiceLines\";"));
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

#[test]
fn bloat_that_settled_and_vacuums_that_write_half_of_the_wal_are_not_all_clear() {
    assert!(kinds(&sample("bloat-settled")).contains(&Bloat));
    let eager = found(&sample("too-eager"));
    assert_eq!(eager[0].kind, TooFrequent);
    assert!(eager[1..].iter().all(|finding| finding.compare.is_empty()), "nothing advises the opposite: {eager:#?}");
}

#[test]
fn new_rows_that_wait_for_months_are_found_in_a_run_of_days() {
    let mut scenario = small("", "[[workload]]\nrate = 2\ntransaction = [{ do = 'insert', table = 't' }]\n");
    (scenario.tables[0].rows, scenario.duration) = (100_000_000, Some(SimTime::from_secs(3 * 86_400)));
    scenario.postgres = 17.try_into().unwrap();
    assert_eq!(kinds(&scenario), [LateTrigger]);
}

#[test]
fn a_short_repack_is_not_blamed_for_a_later_pile() {
    let found = found(&changed(example("worker-starvation"), "repack=clicks"));
    assert_eq!(found[0].kind, Starved);
    assert!(found.iter().all(|it| it.kind != HeldHorizon || it.severity == Severity::Notice), "{found:#?}");
}

#[test]
fn one_large_delete_is_blamed_on_its_step_and_not_on_the_trigger() {
    for pace in ["", "batch = 1_000_000\nevery = '30s'"] {
        let mut scenario = small(
            "",
            &format!("[[step]]\ndo = 'delete'\ntable = 't'\nat = '10min'\nwhere = {{ random = 0.1 }}\n{pace}"),
        );
        scenario.tables[0].rows = 30_000_000;
        let found = found(&scenario);
        assert!(
            found.len() == 1 && found[0].kind == Bloat && found[0].cause.starts_with("The delete of 3M rows (step 1)"),
            "{found:#?}"
        );
    }
}

#[test]
fn a_rewrite_that_has_not_ended_has_cured_no_bloat() {
    let ending = |at: &str| {
        let mut scenario = changed(sample("bloat-settled"), &format!("repack=t,at={at}"));
        scenario.duration = Some(SimTime::from_secs(86_400));
        kinds(&scenario)
    };
    assert!(ending("86399s").contains(&Bloat) && !ending("12h").contains(&Bloat));
}

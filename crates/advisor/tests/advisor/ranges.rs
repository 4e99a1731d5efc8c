//! The ranges of a scenario that has a doubt.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use vacsim::{Report, RunOptions, Scale, Scenario, SimTime, simulate};
use vacsim_advisor::add_ranges;

use crate::support::{quick, small};

fn doubtful(rate: f64, days: u64) -> Scenario {
    let fits = "{ rate = 1.1 }, { rate = 0.7 }, { rate = 1.03 }, { rate = 0.9 }, { rate = 1.4 }, { rate = 0.97 }";
    let updates =
        format!("[[workload]]\nrate = {rate}\ntransaction = [{{ do = 'update', table = 't', set = ['id'] }}]");
    let mut scenario = small(&format!("doubt = {{ fits = [{fits}] }}"), &updates);
    (scenario.tables[0].rows, scenario.duration) = (50_000, Some(SimTime::from_secs(days * 86_400)));
    scenario
}

/// The report with its ranges, and the number of further runs that those took.
fn ranged(scenario: &Scenario, threads: usize) -> (Report, usize) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let mut report = simulate(scenario, RunOptions::default().with_scale(Scale::Quick)).unwrap();
    let runs = pool.install(|| add_ranges(scenario, &mut report, &quick())).unwrap().len();
    (report, runs)
}

#[test]
fn the_two_ends_of_a_long_run_give_about_the_range_of_the_whole_ensemble() {
    let [(day, all), (month, ends)] = [1, 30].map(|days| ranged(&doubtful(60.0, days), 2));
    assert_eq!((all, ends), (6, 2));
    let [day, month] = [day, month].map(|report| report.tables[0].range.as_ref().unwrap().autovacuums);
    for (day, month) in [(day.low, month.low), (day.high, month.high)] {
        assert!((month / (30.0 * day) - 1.0).abs() < 0.12, "{day} in a day, and {month} in a month");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn one_thread_and_two_give_the_same_bytes(rate in 0.5..200.0f64, days in 1..30u64) {
        let [one, two] = [1, 2].map(|threads| serde_json::to_string(&ranged(&doubtful(rate, days), threads).0).unwrap());
        prop_assert!(one == two && one.contains("\"range\""));
    }
}

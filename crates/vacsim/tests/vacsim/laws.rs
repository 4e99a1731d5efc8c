//! What the mean-field model obeys, whatever the table.

use proptest::prelude::*;
use proptest::sample::select;
use vacsim::report::TableReport;
use vacsim::{Report, RunOptions, Scale, Scenario, SimTime, Simulation};

use crate::invariants::{config, scenario};
use crate::support;

const DAY: SimTime = SimTime::from_secs(86_400);

fn quick() -> RunOptions {
    RunOptions::default().with_scale(Scale::Quick)
}

/// The report after some time of a run that is set to take so many days.
fn report_at(scenario: &Scenario, days: u64, time: SimTime) -> Report {
    let mut scenario = scenario.clone();
    scenario.duration = Some(SimTime::from_secs(days * 86_400));
    let mut simulation = Simulation::new(&scenario, quick()).unwrap();
    simulation.run_until(time);
    simulation.report()
}

fn totals(table: &TableReport) -> [f64; 5] {
    let TableReport { autovacuums, vacuum_seconds, dead_tuples_mean, heap_pages, index_pages, .. } = *table;
    [autovacuums as f64, vacuum_seconds, dead_tuples_mean, heap_pages as f64, index_pages as f64]
}

/// One table that vacuum keeps up with, under a steady load that is multiplied by some factor.
fn steady_table() -> impl Strategy<Value = (String, f64)> {
    let transactions = select(vec![
        "{ do = 'update', table = 't', set = ['owner'] }",
        "{ do = 'update', table = 't', set = ['owner'], pick = { hot = 0.2, share = 0.8 } }",
        "{ do = 'insert', table = 't' }, { do = 'delete', table = 't', pick = 'oldest' }",
        "{ do = 'replace', table = 't', set = ['note'] }",
    ]);
    (200_000..20_000_000u64, 5.0..100.0f64, transactions).prop_map(|(rows, rate, transaction)| {
        (format!("{}\n[[workload]]\ntransaction = [{transaction}]", support::table("t", rows)), rate)
    })
}

proptest! {
    #![proptest_config(config(16))]

    #[test]
    fn the_first_day_of_a_month_is_a_run_of_one_day((table, rate) in steady_table()) {
        let scenario = support::scenario(&["duration = 1", &table, &format!("rate = {rate}")]);
        let [day, month] = [1, 30].map(|days| report_at(&scenario, days, DAY));
        let [day, month] = [day, month].map(|report| totals(&report.tables[0]).map(|total| total as f32));
        prop_assert_eq!(day, month);
    }

    #[test]
    fn the_size_at_the_start_does_not_depend_on_the_duration(scenario in scenario(1, 50_000_000, 2000)) {
        prop_assume!(scenario.tables.iter().all(|table| table.partitions.is_none()));
        let sizes = |days| -> Vec<_> {
            report_at(&scenario, days, SimTime::ZERO).tables.iter().map(|table| (table.heap_pages, table.index_pages)).collect()
        };
        prop_assert_eq!(sizes(1), sizes(30));
    }

    #[test]
    fn a_b_tree_shrinks_only_in_a_rebuild(
        (table, rate) in steady_table(),
        step in select(vec!["", "do = 'hold_snapshot'\nfor = '5h'", "do = 'delete'\ntable = 't'\nwhere = { keep = 1000 }"]),
    ) {
        let step = if step.is_empty() { String::new() } else { format!("[[step]]\nat = '2d'\nevery = '3d'\n{step}") };
        let scenario = support::scenario(&["duration = '10d'", &table, &format!("rate = {rate}"), &step]);
        let report = vacsim::simulate(&scenario, quick()).unwrap();
        prop_assert!(report.tables[0].series.index_pages.is_sorted(), "{:?}", report.tables[0].series.index_pages);
    }

    #[test]
    fn a_little_more_load_moves_every_total_a_little((table, rate) in steady_table()) {
        let [before, after] = [1.0, 1.01].map(|load| {
            // From 18 on, how much a vacuum happens to freeze decides when inserts call for the next.
            let scenario = support::scenario(&["postgres = 17", "duration = '30d'", &table, &format!("rate = {}", load * rate)]);
            totals(&vacsim::simulate(&scenario, quick()).unwrap().tables[0])
        });
        let one_vacuum = [1.0, before[1] / before[0].max(1.0), before[2] / before[0].max(1.0), 0.0, 0.0];
        for (at, slack) in one_vacuum.into_iter().enumerate() {
            prop_assert!((after[at] - before[at]).abs() <= 0.03 * before[at] + slack, "{before:?} became {after:?}");
        }
    }
}

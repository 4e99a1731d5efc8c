//! Driving a run from a program.

use vacsim::report::{Cause, WarningKind};
use vacsim::{Error, Event, RunOptions, Scale, SimTime, Simulation, TableState, simulate};

use crate::support::{delete_half, run, scenario, table, updates};

#[test]
fn events_come_in_order_and_end_in_the_same_report() {
    let scenario = scenario(&[&table("t", 20_000), &delete_half("t"), "at = 5"]);
    let mut simulation = Simulation::new(&scenario, RunOptions::default()).unwrap();
    let events: Vec<Event> = std::iter::from_fn(|| simulation.step()).collect();
    let [
        Event::Step { position: 0, .. },
        Event::VacuumStarted { .. },
        Event::VacuumEnded(vacuum),
        Event::Analyzed { .. },
    ] = &events[..]
    else {
        panic!("{events:?}");
    };
    assert_eq!(vacuum.tuples_removed, 10_000);
    assert!(simulation.is_finished());
    assert_eq!(simulation.report(), run(&scenario, &[]));
}

#[test]
fn a_run_that_is_stopped_reports_what_it_has() {
    let scenario = scenario(&["duration = '1h'", &table("t", 5000), &updates("t", 10)]);
    let mut simulation = Simulation::new(&scenario, RunOptions::default()).unwrap();
    simulation.run_until(SimTime::from_secs(600));
    let report = simulation.report();
    assert!(report.interrupted && report.duration_s == 600.0 && report.tables[0].updates.abs_diff(6000) < 300);
}

#[test]
fn a_setting_changes_midway_unless_it_needs_a_restart() {
    let scenario = scenario(&["duration = '20min'", &table("t", 50_000), &updates("t", 5)]);
    let mut simulation = Simulation::new(&scenario, RunOptions::default()).unwrap();
    simulation.run_until(SimTime::from_secs(600));
    assert!(matches!(simulation.set("shared_buffers", "1GB"), Err(Error::NeedsRestart("shared_buffers"))));
    assert!(matches!(simulation.set("autovacuum_naptim", "1s"), Err(Error::Parameter(_))));
    simulation.set("autovacuum_vacuum_scale_factor", 0.01).unwrap();
    simulation.run_until(SimTime::NEVER);
    assert!((600.0..665.0).contains(&simulation.report().vacuums[0].start_s));
}

#[test]
fn a_trigger_of_ones_own_is_marked_as_hypothetical() {
    let scenario = scenario(&["duration = '10min'", &table("t", 50_000), &updates("t", 5)]);
    let mut simulation = Simulation::new(&scenario, RunOptions::default()).unwrap();
    simulation.set_trigger(Box::new(|table: &TableState| table.dead_tuples > 1000.0));
    simulation.run_until(SimTime::NEVER);
    let report = simulation.report();
    assert_eq!((report.vacuums.len(), report.vacuums[0].cause), (2, Cause::Trigger));
    assert_eq!(report.warnings[0].kind, WarningKind::Hypothetical);
}

#[test]
fn another_table_leaves_the_traffic_of_the_first_alone() {
    let alone = scenario(&["duration = 100", &table("a", 5000), &updates("a", 50)]);
    let beside =
        scenario(&["duration = 100", &table("a", 5000), &table("b", 900), &updates("a", 50), &updates("b", 9)]);
    assert_eq!(run(&alone, &[]).tables[0].updates, run(&beside, &["autovacuum_naptime=1"]).tables[0].updates);
}

#[test]
fn a_run_that_would_not_fit_is_refused_with_a_scale_that_does() {
    let scenario = scenario(&[&table("t", 1_000_000_000), &delete_half("t")]);
    let mut options = RunOptions::default().with_scale(Scale::Fixed(1));
    options.memory_limit_bytes = 20_000_000;
    let Err(Error::TooLarge { fitting_scale, .. }) = simulate(&scenario, options) else { panic!("it was run") };
    let report = simulate(&scenario, options.with_scale(Scale::Fixed(fitting_scale))).unwrap();
    assert!(report.vacuums[0].tuples_removed.abs_diff(500_000_000) < 1_000_000);
}

#[test]
fn a_year_of_vacuums_gives_a_bounded_report() {
    let report = run(&scenario(&["duration = '365d'", &table("t", 1000), &updates("t", 100)]), &[]);
    assert!(report.tables[0].autovacuums > 500_000 && report.vacuums.len() <= 2001);
    assert_eq!(report.vacuums.len() as u64 + report.vacuums_omitted, report.tables[0].autovacuums);
    assert!(report.tables[0].sampling.skipped_share > 0.9 && report.series.time_s.len() <= 241);
}

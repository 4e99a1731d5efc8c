//! What `vacsim import` makes of a long history: jobs, curves, growth, and tables that keep their size.

use std::fmt::Write;

use vacsim::{RunOptions, Scale, Scenario, SimTime, Simulation};

use crate::support::{Sandbox, fixture, vacsim};

const HOUR_S: u64 = 3600;
const DAY_S: u64 = 24 * HOUR_S;
const MONDAY_S: u64 = 1_704_067_200;

/// A run that is looked at as it goes.
struct Future(Simulation);

impl Future {
    fn of(text: &str, days: u64) -> Self {
        let mut scenario = Scenario::from_toml(text).unwrap();
        scenario.duration = Some(SimTime::from_secs(days * DAY_S));
        Self(Simulation::new(&scenario, RunOptions::default().with_scale(Scale::Quick)).unwrap())
    }

    fn table(&mut self, name: &str, hour: u64) -> vacsim::report::TableReport {
        self.0.run_until(SimTime::from_secs(hour * HOUR_S));
        self.0.report().tables.into_iter().find(|table| table.table == format!("public.{name}")).unwrap()
    }

    /// The inserts, updates and HOT updates between two hours.
    fn writes(&mut self, name: &str, from: u64, to: u64) -> [f64; 3] {
        let (before, after) = (self.table(name, from), self.table(name, to));
        [after.inserts - before.inserts, after.updates - before.updates, after.hot_updates - before.hot_updates]
            .map(|rows| rows as f64)
    }
}

#[track_caller]
fn assert_near(value: f64, truth: f64, share: f64) {
    assert!((value - truth).abs() <= share * truth, "{value} for {truth}");
}

/// Four weeks of a shop that grows by 8% a month. A job updates `orders` on Sundays, and `sessions` is purged nightly.
#[test]
fn a_weekly_job_a_nightly_purge_and_growth_go_on_as_they_were() {
    let text = vacsim(&["import", &fixture("inputs/histories/weeks.csv"), "--postgres", "15"]).done();
    for words in ["updates 3M rows of orders every Sunday at 03:", "grows by 8% a month", "back to 2M rows"] {
        assert!(text.contains(words), "{words}");
    }
    let mut future = Future::of(&text, 208);
    assert_near(future.writes("orders", 698, 701)[1], 3_031_000.0, 0.05);
    assert_near(future.writes("orders", 746, 749)[1], 105_000.0, 0.05);
    assert_near(future.writes("orders", 119 * 24, 126 * 24)[0], 2_719_000.0, 0.03);
    assert!((2_000_000..4_200_000).contains(&future.table("sessions", 208 * 24).true_live_tuples));
}

/// The writes of some time.
#[derive(Default)]
struct Writes {
    inserts: u64,
    hot_updates: u64,
    other_updates: u64,
    deletes: u64,
    is_truncated: bool,
}

/// A table `t` that is read at every step. `writes` is given the time at which a step starts. Its statistics are reset once.
fn history(mut rows: u64, step_s: u64, steps: u64, writes: impl Fn(u64) -> Writes) -> String {
    let mut text = "time,n_live_tup,n_dead_tup,n_tup_ins,n_tup_upd,n_tup_hot_upd,n_tup_del\n".to_owned();
    let mut totals = [0; 4];
    for step in 0..=steps {
        let [inserts, updates, hot, deletes] = totals;
        writeln!(text, "{},{rows},0,{inserts},{updates},{hot},{deletes}", MONDAY_S + step * step_s).unwrap();
        let new = writes(step * step_s);
        rows = if new.is_truncated { 0 } else { rows } + new.inserts - new.deletes;
        totals = [
            inserts + new.inserts,
            updates + new.hot_updates + new.other_updates,
            hot + new.hot_updates,
            deletes + new.deletes,
        ];
        if step == steps / 3 + 1 {
            totals = [0; 4];
        }
    }
    Sandbox::new().with("t.csv", text).vacsim(&["import", "t.csv"]).done()
}

#[test]
fn a_job_of_every_seven_minutes_keeps_its_time_and_its_kind_of_update() {
    let text = history(1_000_000, 30, 120, |at_s| Writes {
        hot_updates: 300,
        other_updates: if at_s % 420 == 120 { 20_000 } else { 0 },
        ..Writes::default()
    });
    assert!(text.contains("A job updates 20k rows of t every 7 min"), "{text}");
    let scenario = Scenario::from_toml(&text).unwrap();
    let jobs: Vec<_> = scenario.workloads.iter().filter(|workload| workload.recurs.is_some()).collect();
    assert!(jobs.len() == 1 && jobs[0].transaction[0].set == ["key"], "{jobs:?}");
    assert_near(jobs[0].recurs.unwrap().at.as_secs_f64(), 9.0 * 420.0 + 135.0, 0.005);
    assert_near(Future::of(&text, 1).writes("t", 1, 8)[1], 60.0 * 24_200.0, 0.02);
}

#[test]
fn a_queue_stays_short_though_its_two_rates_differ_by_chance() {
    let arrivals = |step: u64| 60_000 + step * 7919 % 1000;
    let text = history(2000, 600, 3 * 144, |at_s| Writes {
        inserts: arrivals(at_s / 600 + 1),
        deletes: arrivals(at_s / 600),
        ..Writes::default()
    });
    let mut future = Future::of(&text, 60);
    let (early, late) = (future.table("t", 4 * 24).true_live_tuples, future.table("t", 60 * 24).true_live_tuples);
    assert!(late <= early + 100, "from {early} to {late}");
}

#[test]
fn a_table_that_is_truncated_nightly_stays_small() {
    let text = history(0, HOUR_S, 10 * 24, |at_s| Writes {
        inserts: 10_000,
        is_truncated: at_s % DAY_S == 4 * HOUR_S,
        ..Writes::default()
    });
    assert!(text.contains("A job empties t every day at 04:"), "{text}");
    let mut future = Future::of(&text, 40);
    for day in [9, 39] {
        assert_near(future.table("t", day * 24 + 2).true_live_tuples as f64, 215_000.0, 0.05);
    }
}

#[test]
fn a_purge_that_falls_short_of_the_inserts_leaves_the_table_growing() {
    let text = history(1_000_000, HOUR_S, 10 * 24, |at_s| Writes {
        inserts: 10_000,
        deletes: if at_s % DAY_S == 2 * HOUR_S { 180_000 } else { 0 },
        ..Writes::default()
    });
    assert!(text.contains("so it gains 60k rows a day"), "{text}");
    assert_near(Future::of(&text, 60).table("t", 60 * 24).true_live_tuples as f64, 4_600_000.0, 0.05);
}

#[test]
fn a_table_that_keeps_a_week_of_growing_traffic_grows_with_it() {
    let inserted = |day: f64| 240_000.0 * 30.0 / 1.2f64.ln() * 1.2f64.powf(day / 30.0);
    let between = |from: f64, to: f64| (inserted(to) - inserted(from)) as u64;
    let text = history(between(-7.0, 0.0), HOUR_S, 21 * 24, |at_s| {
        let day = at_s as f64 / DAY_S as f64;
        let deletes = if at_s % DAY_S == 23 * HOUR_S { between(day.ceil() - 8.0, day.ceil() - 7.0) } else { 0 };
        Writes { inserts: between(day, day + 1.0 / 24.0), deletes, ..Writes::default() }
    });
    assert_near(
        Future::of(&text, 121).table("t", 120 * 24).true_live_tuples as f64,
        between(113.0, 120.0) as f64,
        0.15,
    );
}

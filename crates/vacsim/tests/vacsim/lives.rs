//! Rows with lives, and the other things that applications do, over long runs and under sampling.

use vacsim::report::TableReport;
use vacsim::{Report, RunOptions, Scale, Scenario, simulate};

use crate::support::{run, scenario, table, updates};

fn inserts(rate: u32) -> String {
    format!("[[workload]]\nrate = {rate}\ntransaction = [{{ do = 'insert', table = 't' }}]\n")
}

fn only_table(duration: &str, rows: u64, life: &str, workload: &str) -> TableReport {
    let parts = [&format!("duration = '{duration}'"), &table("t", rows), &format!("life = [{life}]"), workload];
    run(&scenario(&parts), &[]).tables.swap_remove(0)
}

#[track_caller]
fn assert_near(found: u64, expected: f64, tolerance: f64) {
    assert!((found as f64 / expected - 1.0).abs() <= tolerance, "{found} is not about {expected}");
}

#[test]
fn a_table_whose_life_ends_is_steady_for_a_month() {
    let two_speeds = "{ do = 'delete', share = 0.5 }, { do = 'update', after = '20s', set = ['owner'] }, \
                      { do = 'delete', after = '40s' }";
    for (rows, life) in [
        (1000, two_speeds),
        (9000, "{ do = 'delete', keep = 9000, every = '10s' }"),
        (30_000, "{ do = 'delete', after = '10min', random = true }"),
        (4_320_000, "{ do = 'delete', after = '1d', every = '1h' }"),
    ] {
        let found = only_table("30d", rows, life, &inserts(50));
        assert!(found.sampling.skipped_share > 0.0 || found.sampling.scale > 1.0);
        assert_near(found.true_live_tuples, rows as f64, 0.15);
        assert_near(found.inserts, 50.0 * 30.0 * 86_400.0, 0.02);
        assert_near(found.deletes, found.inserts as f64, 0.02);
    }
}

#[test]
fn a_retention_window_fills_and_then_stays() {
    for life in ["{ do = 'delete', after = '3d' }", "{ do = 'delete', keep = 25_920_000 }"] {
        assert_near(only_table("2d", 0, life, &inserts(100)).true_live_tuples, 17_280_000.0, 0.05);
        let full = only_table("8d", 0, life, &inserts(100));
        assert_near(full.true_live_tuples, 25_920_000.0, 0.05);
        assert_near(full.deletes, 5.0 * 8_640_000.0, 0.05);
    }
}

#[test]
fn rows_go_on_ageing_when_the_inserts_stop() {
    let (life, workload) = ("{ do = 'delete', after = '10min' }", inserts(10) + "until = '20min'");
    assert_near(only_table("25min", 0, life, &workload).true_live_tuples, 3000.0, 0.05);
    assert_eq!(only_table("31min", 0, life, &workload).true_live_tuples, 0);
}

#[test]
fn rows_that_a_step_inserts_have_lives_too() {
    let step = "[[step]]\ndo = 'insert'\ntable = 't'\nrows = 5000\nat = '1min'";
    let live = |duration| only_table(duration, 0, "{ do = 'delete', after = '5min' }", step).true_live_tuples;
    assert_eq!([live("5min"), live("7min")], [5000, 0]);
}

#[test]
fn updates_keep_their_rate_among_rows_that_come_and_go() {
    let found =
        only_table("10min", 600, "{ do = 'delete', after = '30s', random = true }", &(inserts(20) + &updates("t", 50)));
    assert_near(found.updates, 30_000.0, 0.03);
}

#[test]
fn upserts_fill_their_keys() {
    let upserts =
        "[[workload]]\nrate = 100\ntransaction = [{ do = 'upsert', table = 't', keys = 50_000, set = ['note'] }]";
    // After as many picks as there are keys, a share of 1 - 1/e has been picked.
    assert_near(only_table("500s", 0, "", upserts).true_live_tuples, 31_606.0, 0.02);
    assert_near(only_table("30d", 0, "", upserts).true_live_tuples, 50_000.0, 0.02);
}

#[test]
fn a_miniature_of_a_queue_has_the_figures_of_the_whole() {
    let life = "life = [{ do = 'update', after = '1min', set = ['owner'] }, { do = 'delete', after = '5min' }]";
    let scenario = scenario(&["duration = '30min'", &table("t", 60_000), life, &inserts(200)]);
    let at = |scale| {
        let mut options = RunOptions::default();
        options.scale = Scale::Fixed(scale);
        simulate(&scenario, options).unwrap().tables.swap_remove(0)
    };
    let (whole, miniature) = (at(1), at(8));
    assert_near(miniature.heap_pages, whole.heap_pages as f64, 0.1);
    assert_near(miniature.index_pages, whole.index_pages as f64, 0.1);
    assert_near(miniature.dead_tuples_mean as u64, whole.dead_tuples_mean, 0.1);
}

#[test]
fn an_unlogged_table_and_its_vacuums_write_no_wal() {
    let report =
        |unlogged: &str| run(&scenario(&["duration = '5min'", &table("t", 5000), unlogged, &updates("t", 50)]), &[]);
    let (logged, unlogged) = (report(""), report("unlogged = true"));
    assert!(logged.vacuums[0].wal_bytes > 0 && !unlogged.vacuums.is_empty());
    assert!(unlogged.vacuums.iter().all(|vacuum| vacuum.wal_bytes == 0));
    assert_eq!(unlogged.tables[0].heap_pages, logged.tables[0].heap_pages);
}

#[test]
fn transactions_that_take_time_keep_what_died_meanwhile() {
    let kept = |length: &str| {
        let reads =
            format!("[[workload]]\nrate = 20\nfor = '{length}'\ntransaction = [{{ do = 'select', table = 't' }}]");
        let report = run(&scenario(&["duration = '10min'", &table("t", 5000), &updates("t", 200), &reads]), &[]);
        report.vacuums.last().unwrap().tuples_not_removable
    };
    assert_near(kept("2s"), 400.0, 0.25);
    assert_near(kept("30s"), 6000.0, 0.15);
}

#[test]
fn a_batch_that_takes_time_is_reported_as_a_hold() {
    let life = "life = [{ do = 'delete', keep = 1000, every = '10min', for = '4min' }]";
    let report = run(&scenario(&["duration = '35min'", &table("t", 1000), life, &inserts(5)]), &[]);
    assert_eq!((report.holds[0].held_s, report.holds[0].longest_s), (720.0, 240.0));
}

#[test]
fn row_locks_make_multixacts_only_where_they_overlap() {
    let report = |rows: u64| -> Report {
        let locks = "[[workload]]\nrate = 100\nfor = '100ms'\ntransaction = [{ do = 'lock', table = 't' }]";
        run(&scenario(&["duration = '100s'", &table("t", rows), locks]), &[])
    };
    // Ten transactions run at once, so each of ten rows has one locker on average.
    assert_near(report(10).wraparound.multixact_age_peak, 10_000.0 * (1.0 - (-1f64).exp()), 0.01);
    assert!(report(100_000).wraparound.multixact_age_peak <= 1);
}

#[test]
fn mistakes_in_a_life_are_named() {
    for (keys, expected) in [
        ("life = [{ do = 'insert' }]", "\"update\" or a \"delete\""),
        ("life = [{ do = 'delete', after = '1h', keep = 5 }]", "either `after` or `keep`"),
        ("life = [{ do = 'delete' }, { do = 'update', set = ['note'] }]", "no row reaches this stage"),
        ("life = [{ do = 'update', set = ['note'], after = '1h' }, { do = 'delete', after = '1s' }]", "young to old"),
        ("life = [{ do = 'delete', via = 't_9_idx' }]", "t_9_idx"),
        ("[[workload]]\nrate = 1\ntransaction = [{ do = 'upsert', table = 't', set = ['note'] }]", "needs `keys`"),
    ] {
        let error =
            Scenario::from_toml(&format!("format = 1\nduration = '1h'\n{}\n{keys}", table("t", 1))).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_month_of_passing_holders_is_like_its_first_hours() {
    let holder = "[[step]]\ndo = 'hold_snapshot'\nevery = '100s'\nfor = '40s'";
    let parts = ["settings.autovacuum_naptime = 10", &table("t", 3000), "life = [{ do = 'delete', after = '1min' }]"];
    let [hours, month] = ["duration = '4h'", "duration = '30d'"].map(|duration| {
        let scenario = scenario(&[duration, &parts.join("\n"), &inserts(50), holder]);
        simulate(&scenario, RunOptions::default().with_scale(Scale::Quick)).unwrap().tables.swap_remove(0)
    });
    assert_near(month.autovacuums, 180.0 * hours.autovacuums as f64, 0.05);
    assert_near(month.dead_tuples_mean as u64, hours.dead_tuples_mean, 0.05);
    assert_near(month.xid_age_peak, hours.xid_age_peak as f64, 0.25);
    assert_near(month.deletes, month.inserts as f64, 0.02);
}

#[test]
fn rows_that_outlive_the_others_stay_where_they_are() {
    let life = "life = [{ do = 'delete', after = '10s', share = 0.9 }, { do = 'delete', after = '20min' }]";
    let scenario = scenario(&["duration = '6h'", &table("t", 0), life, &inserts(50)]);
    let found = simulate(&scenario, RunOptions::default().with_scale(Scale::Quick)).unwrap().tables.swap_remove(0);
    assert_near(found.true_live_tuples, 50.0 * (10.0 + 0.1 * 1190.0), 0.05);
}

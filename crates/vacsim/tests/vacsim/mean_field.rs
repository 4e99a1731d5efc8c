//! The mean-field model against the pages, on one small table for each mechanism.

use vacsim::{Report, RunOptions, Scale, simulate};

use crate::support;

/// Holds a figure of the mean field against that of the pages, and fails if it is off by more than a share.
#[track_caller]
fn assert_as_on_pages(parts: &[&str], figure: fn(&Report) -> f64, tolerance: f64) {
    let scenario = support::scenario(parts);
    let [found, right] = [Scale::Quick, Scale::Fixed(1)]
        .map(|scale| figure(&simulate(&scenario, RunOptions::default().with_scale(scale)).unwrap()));
    assert!(right > 0.0 && (found / right - 1.0).abs() <= tolerance, "{found} against {right}");
}

fn workload(rate: f64, transaction: &str) -> String {
    format!("[[workload]]\nrate = {rate}\nclients = 4\ntransaction = [{transaction}]")
}

fn pages_with_dead_items(report: &Report) -> f64 {
    report.vacuums.iter().map(|vacuum| vacuum.lp_dead_pages as f64).sum()
}

const INSERT: &str = "{ do = 'insert', table = 't' }";
const QUEUE: &str = "{ do = 'insert', table = 't' }, { do = 'delete', table = 't', pick = 'oldest' }";

#[test]
fn a_run_that_is_shorter_than_a_cycle() {
    let updates = workload(100.0, "{ do = 'update', table = 't', set = ['note'] }");
    let dead = |report: &Report| report.tables[0].true_dead_tuples as f64;
    assert_as_on_pages(&["duration = 30", &support::table("t", 200_000), &updates], dead, 0.1);
}

#[test]
fn the_toast_index_of_a_queue_keeps_its_size() {
    let table = support::table("t", 300).replace("width = 100", "width = 5000");
    let pages = |report: &Report| report.tables[1].index_pages as f64;
    assert_as_on_pages(&["duration = '1d'", &table, &workload(0.1, QUEUE)], pages, 0.3);
}

#[test]
fn a_queue_gives_back_what_a_hold_has_added() {
    for rows in [1985, 4000, 6227] {
        let hold = "[[step]]\ndo = 'hold_snapshot'\nat = '4h'\nfor = '8h'";
        let pages = |report: &Report| report.tables[0].heap_pages as f64;
        assert_as_on_pages(&["duration = '2d'", &support::table("t", rows), hold, &workload(0.3, QUEUE)], pages, 0.15);
    }
}

#[test]
fn young_rows_pass_through_the_holes_of_old_pages() {
    let updates = workload(90.0, "{ do = 'update', table = 't', set = ['owner'], pick = { newest = 1500 } }");
    let parts = ["duration = '30min'", &support::table("t", 15_000), &workload(30.0, INSERT), &updates];
    assert_as_on_pages(&parts, pages_with_dead_items, 0.2);
}

#[test]
fn rows_that_change_while_their_page_fills_leave_it_emptier() {
    let life = "options.fillfactor = 70\n\
                life = [{ do = 'update', after = 2, set = ['owner'] }, { do = 'update', after = 5, set = ['token'] }]";
    let pages = |report: &Report| report.tables[0].heap_pages as f64;
    let parts =
        ["duration = '10min'", "settings.autovacuum = false", &support::table("t", 0), life, &workload(8.0, INSERT)];
    assert_as_on_pages(&parts, pages, 0.15);
}

#[test]
fn each_batch_of_deletes_brings_one_vacuum() {
    let settings = "[settings]\nautovacuum_naptime = 20\nautovacuum_vacuum_scale_factor = 0.05";
    let life = "life = [{ do = 'delete', after = 750, every = 75 }]";
    let vacuums = |report: &Report| report.tables[0].autovacuums as f64;
    let parts = ["duration = '1h'", settings, &support::table("t", 30_000), life, &workload(40.0, INSERT)];
    assert_as_on_pages(&parts, vacuums, 0.15);
}

#[test]
fn pages_without_a_popular_row_gather_fewer_dead_items() {
    let table = support::table("t", 30_000).replace("width = 100", "width = 400");
    let pick = "pick = { hot = 0.05, share = 0.95 }, scattered = true";
    let updates = workload(30.0, &format!("{{ do = 'update', table = 't', set = ['owner'], {pick} }}"));
    assert_as_on_pages(&["duration = '1h'", &table, "options.fillfactor = 80", &updates], pages_with_dead_items, 0.2);
}

#[test]
fn vacuums_before_the_first_checkpoint_log_few_images() {
    let scenario = support::scenario(&[
        "duration = 290",
        "settings.autovacuum_naptime = 20",
        &support::table("t", 20_000),
        &support::updates("t", 200),
    ]);
    let report = simulate(&scenario, RunOptions::default().with_scale(Scale::Quick)).unwrap();
    assert!(report.vacuums.len() > 4);
    assert!(report.vacuums[1..].iter().all(|vacuum| vacuum.wal_fpi * 50 < vacuum.pages_scanned));
}

#[test]
fn versions_on_other_pages_bloat_a_composite_key() {
    let text =
        include_str!("../../../../examples/published/e-tpcc-for-days.toml").replace("postgres = 13", "postgres = 18");
    let report = simulate(&vacsim::Scenario::from_toml(&text).unwrap(), RunOptions::default()).unwrap();
    let lines = report.tables.iter().find(|table| table.table.ends_with("order_line")).unwrap();
    assert!(lines.index_pages - lines.index_pages_packed > 130_000, "less than a gigabyte");
}

#[test]
fn each_batch_of_a_sparse_delete_takes_rows_of_its_own() {
    let delete = "[[step]]\ndo = 'delete'\ntable = 't'\nat = 60\nwhere = { random = 0.08 }\nbatch = 5000\nevery = 10";
    let deleted = |report: &Report| report.tables[0].deletes as f64;
    assert_as_on_pages(&["duration = '20min'", &support::table("t", 300_000), delete], deleted, 0.02);
}

#[test]
fn values_that_fill_a_page_each_leave_no_room_behind_a_hold() {
    let table = support::table("t", 3000).replace("width = 100", "width = 7000");
    let hold = "[[step]]\ndo = 'hold_snapshot'\nat = '1min'";
    let updates = workload(3.0, "{ do = 'update', table = 't', set = ['note'] }");
    let pages = |report: &Report| report.tables[1].heap_pages as f64;
    assert_as_on_pages(&["duration = '10min'", &table, hold, &updates], pages, 0.05);
}

#[test]
fn a_purge_goes_on_taking_the_toasted_values() {
    let table = support::table("t", 850).replace("width = 100", "width = 5000");
    let steps = "[[step]]\ndo = 'delete'\ntable = 't'\nwhere = { keep = 850 }\nevery = 300\n\
                 [[step]]\ndo = 'hold_snapshot'\nevery = 90\nfor = 7";
    let writes = workload(
        1.8,
        &format!("{INSERT}, {{ do = 'update', table = 't', set = ['note'], pick = {{ newest = 100 }} }}"),
    );
    let pages = |report: &Report| report.tables[1].heap_pages as f64;
    assert_as_on_pages(&["duration = '12h'", &table, steps, &writes], pages, 0.15);
}

#[test]
fn index_pages_that_were_deleted_before_a_hold_are_recycled_in_it() {
    let hold = "[[step]]\ndo = 'hold_snapshot'\nevery = '2h'\nfor = '115min'";
    let pages = |report: &Report| report.tables[0].index_pages as f64;
    let parts = ["postgres = 14\nduration = '3d'", &support::table("t", 20_000), hold, &workload(1.0, QUEUE)];
    assert_as_on_pages(&parts, pages, 0.2);
}

#[test]
fn hot_updates_open_full_pages_for_good_with_and_without_passing_holds() {
    let table = support::table("t", 20_000).replace("width = 100", "width = 300");
    let updates = workload(1.0, "{ do = 'update', table = 't', set = ['note'] }");
    let hot = |report: &Report| report.tables[0].hot_updates as f64;
    let eager = "[settings]\nautovacuum_vacuum_scale_factor = 0.05";
    for other in [eager, "[[step]]\ndo = 'hold_snapshot'\nevery = 360\nfor = 90"] {
        assert_as_on_pages(&["duration = '2d'", other, &table, &updates], hot, 0.02);
    }
}

#[test]
fn a_small_frequent_job_does_its_whole_work_as_a_steady_flow() {
    let job = workload(200.0, "{ do = 'update', table = 't', set = ['owner'] }")
        + "\nrecurs = { every = 50, for = 1, at = 9 }";
    let dead = |report: &Report| report.tables[0].dead_tuples_mean;
    assert_as_on_pages(&["duration = '12h'", &support::table("t", 100_000), &job], dead, 0.05);
}

#[test]
fn a_table_outgrows_the_bursts_of_its_purge() {
    let purge =
        workload(100.0, "{ do = 'delete', table = 't', pick = 'oldest' }") + "\nrecurs = { every = 50, for = 1 }";
    let rows = |report: &Report| report.tables[0].true_live_tuples as f64;
    assert_as_on_pages(&["duration = '12h'", &support::table("t", 10_000), &workload(2.6, INSERT), &purge], rows, 0.05);
}

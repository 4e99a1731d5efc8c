//! Large tables and long runs: the choice of a model, and what must be exact in any. The benches compare their figures
//! with those of the pages.

use std::fs;
use std::path::Path;

use vacsim::report::TableReport;
use vacsim::{Report, RunOptions, Scale, Scenario, simulate};

use crate::support::table;

fn text(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../fixtures/scale/{name}.toml"))).unwrap()
}

fn run_text(text: &str, scale: Scale) -> Report {
    simulate(&Scenario::from_toml(text).unwrap(), RunOptions::default().with_scale(scale)).unwrap()
}

fn run(name: &str) -> Report {
    run_text(&text(name), Scale::Auto)
}

fn named<'a>(report: &'a Report, name: &str) -> &'a TableReport {
    report.tables.iter().find(|table| table.table.split_once('.').unwrap().1 == name).unwrap()
}

#[track_caller]
fn assert_near(found: f64, right: f64, share: f64) {
    assert!((found / right - 1.0).abs() <= share, "{found} is not within {share} of {right}");
}

#[test]
fn idle_tables_take_nothing_from_a_busy_one() {
    let idle: String = (0..200).map(|number| table(&format!("idle{number}"), 100_000)).collect();
    let (alone, among_idle) = (run("recent-updates"), run_text(&(text("recent-updates") + &idle), Scale::Auto));
    let busy = named(&among_idle, "t");
    assert_eq!(busy.sampling.skipped_share, alone.tables[0].sampling.skipped_share);
    assert_near(busy.vacuum_seconds, alone.tables[0].vacuum_seconds, 0.1);
}

#[test]
fn quick_simulates_no_page_and_auto_does_where_that_is_quick() {
    let short = text("draining").replace("604800", "600");
    let [quick, auto] = [Scale::Quick, Scale::Auto].map(|scale| run_text(&short, scale).tables[0].sampling);
    assert_eq!((quick.skipped_share, quick.probes, quick.effort), (1.0, 0, 0));
    assert_eq!((auto.skipped_share, auto.probes, auto.scale), (0.0, 1, 1.0));
    assert!(run("retention").vacuums.iter().all(|vacuum| vacuum.extrapolated));
}

#[test]
fn a_small_table_starts_at_its_size_however_long_the_run() {
    let sizes =
        [Scale::Quick, Scale::Auto].map(|scale| run_text(&text("small-and-busy"), scale).tables[0].heap_pages_start);
    let on_pages = run_text(&text("small-and-busy").replace("\"30d\"", "1"), Scale::Fixed(1));
    assert_eq!(sizes, [on_pages.tables[0].heap_pages_start; 2]);
}

#[test]
fn a_miniature_of_a_page_or_two_needs_one_pass_over_its_indexes() {
    for scale in 2..=5 {
        assert_eq!(run_text(&text("new-table"), Scale::Fixed(scale)).tables[0].totals.index_scans_most, 1, "{scale}");
    }
}

#[test]
fn a_miniature_is_forced_as_often_as_the_real_table() {
    for scale in [200, 2000] {
        assert_eq!(run_text(&text("forced-log"), Scale::Fixed(scale)).tables[0].totals.forced, 86, "{scale}");
    }
    let with_updates =
        text("wide-window").replace("\"10d\"", "\"3d\"\ncluster.xid_rate = 20000").replace("0.02", "0.2");
    assert_eq!(run_text(&with_updates, Scale::Fixed(300)).tables[0].totals.forced, 34);
}

#[test]
fn a_window_on_the_newest_rows_keeps_its_share_of_the_table() {
    let report = run_text(&text("wide-window"), Scale::Fixed(500));
    assert_near(report.tables[0].dead_tuples_mean, 15_140.0, 0.1);
    assert_near(report.tables[0].vacuum_seconds, 128.0, 0.1);
}

#[test]
fn light_traffic_on_a_huge_table_is_counted_exactly() {
    let report = run("light-traffic");
    let table = named(&report, "t1");
    assert_eq!((table.inserts, table.updates), (125_280, 125_280));
}

const NARROW_TABLE: &str = "[[table]]\nname = 't'\ncolumns = [{ name = 'id', type = 'int8', values = 'serial' }]\n";

#[test]
fn the_rows_of_a_recurring_insert_are_counted_exactly() {
    let text = format!(
        "format = 1\nduration = '1d'\n{NARROW_TABLE}rows = 1_000_000_000\n\
         [[workload]]\nrate = 200\ntransaction = [{{ do = 'insert', table = 't' }}]\n\
         [[step]]\ndo = 'insert'\ntable = 't'\nat = '1min'\nevery = '1h'\nrows = 123_457\n"
    );
    assert_eq!(run_text(&text, Scale::Quick).tables[0].inserts, 200 * 86_400 + 24 * 123_457);
}

#[test]
fn a_heap_has_pages_for_all_its_live_rows() {
    const ROWS_PER_PAGE: u64 = 226;
    let text = format!(
        "format = 1\nduration = '30d'\n{NARROW_TABLE}rows = 1_300_000\n\
         indexes = [{{ columns = ['id'], unique = true }}]\npartitions = {{ count = 15, every = '56h' }}\n\
         [[workload]]\nrate = 320\ntransaction = [{{ do = 'insert', table = 't', rows = 10 }}, \
         {{ do = 'delete', table = 't', rows = 10, pick = 'live' }}]\n"
    );
    for table in run_text(&text, Scale::Auto).tables {
        let (rows, pages) = (table.true_live_tuples, table.heap_pages);
        assert!(rows <= ROWS_PER_PAGE * pages, "{}: {rows} rows on {pages} pages", table.table);
    }
}

#[test]
fn no_more_tuples_are_removed_than_existed() {
    let removed = run_text(&text("draining"), Scale::Quick).tables[0].totals.tuples_removed;
    assert!((7600..=8500).contains(&removed), "{removed}");
}

#[test]
fn a_repeated_vacuum_scans_no_more_pages_than_its_table_has() {
    let light = "[[table]]\nname = 'u'\nrows = 3000\n\
                 columns = [{ name = 'id', type = 'int8', values = 'serial' }, { name = 'body', type = 'text', width = 300 }]\n\
                 [[workload]]\nrate = 0.2\n\
                 transaction = [{ do = 'insert', table = 'u' }, { do = 'delete', table = 'u', pick = 'oldest' }]";
    let report = run_text(&(text("after-a-hold").replace("50min", "6h") + light), Scale::Quick);
    assert_eq!(named(&report, "u").sampling.scale, 1.0);
    assert!(report.vacuums.iter().any(|vacuum| vacuum.table == "public.u" && vacuum.extrapolated));
    for vacuum in &report.vacuums {
        assert!(vacuum.pages_scanned <= vacuum.pages_remain + vacuum.pages_removed, "{vacuum:?}");
    }
}

#[test]
fn every_dead_tuple_piles_up_while_nothing_can_remove_it() {
    for name in ["autovacuum-off", "autovacuum-off-toast", "stalled-slot", "endless-snapshot"] {
        let report = run(name);
        let table = &report.tables[0];
        assert_near(table.true_dead_tuples as f64, (table.updates + table.deletes) as f64, 0.1);
    }
}

#[test]
fn a_recurring_purge_deletes_what_is_inserted() {
    let report = run("hourly-purge");
    let table = &report.tables[0];
    assert_near(table.deletes as f64, table.inserts as f64, 0.02);
}

#[test]
fn a_mix_of_traffic_that_shifts_is_counted_exactly() {
    let report = run_text(&text("shifting-mix"), Scale::Quick);
    assert_near(report.tables[0].updates as f64, 20.0 * 200.0 * 86_400.0, 0.001);
}

#[test]
fn the_last_of_thousands_of_partitions_gets_its_rows() {
    let report = run("many-partitions");
    assert_eq!(named(&report, "t_p3600").inserts, 115 * 864);
}

#[test]
fn an_exact_run_states_no_error() {
    let report = run_text(&text("draining").replace("604800", "600"), Scale::Auto);
    assert_eq!(report.tables[0].sampling.error, Default::default());
}

#[test]
fn too_many_tables_are_refused_before_they_are_parsed() {
    let error = Scenario::from_toml(&"[[table]]\nnot TOML\n".repeat(100_001)).unwrap_err().to_string();
    assert!(error.contains("at most 100000 tables"), "{error}");
}

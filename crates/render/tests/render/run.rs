//! What the page of a run leads with, and what it leaves out.

use vacsim::report::{Range, TableRange};
use vacsim_render::{Detail, Page};

use crate::made_up;

fn chart<'a>(page: &'a Page, title: &str) -> Option<&'a str> {
    page.charts.iter().find(|chart| chart.title == title).map(|chart| chart.svg.as_str())
}

#[test]
fn a_capture_has_its_server_its_time_and_its_state_before_the_forecast() {
    let mut report = made_up::report("orders", 1);
    let table = &mut report.tables[0];
    (table.series.dead_tuples[0], table.series.vacuum_threshold[0], table.dead_tuples_peak) = (4321, 50, 9000);
    let mut range = TableRange::default();
    range.heap_pages_series = vec![Range { low: 1.0, high: 2e6 }; table.series.heap_pages.len()];
    table.range = Some(Box::new(range));
    let page = made_up::run_page(&made_up::captured("shop-primary"), &report, &[], "shop.toml");
    let lead = page.html.split_once("id=\"the-server\"").unwrap().0;
    for words in ["<h1>shop-primary<", "2024-02-27 14:20 +01:00", "Dead tuples<b>4,321<", "the worst is orders"] {
        assert!(lead.contains(words), "{words}");
    }
    assert!(chart(&page, "Dead tuples: orders").unwrap().contains("18:00"));
    assert!(chart(&page, "Size: orders").unwrap().contains("<polygon"), "the range is a band");
}

#[test]
fn many_short_vacuums_are_a_load_and_a_few_long_ones_have_lanes() {
    for (tables, has_lanes) in [(3, true), (1000, false)] {
        let page = made_up::run_page(&made_up::scenario(), &made_up::report("orders", tables), &[], "");
        assert_eq!(chart(&page, "Workers by vacuum phase").is_some(), has_lanes);
        assert!(chart(&page, "Load on the workers").is_some());
    }
}

#[test]
fn a_stall_of_milliseconds_is_listed_only_with_everything() {
    let mut report = made_up::report("orders", 3);
    report.stalls[0].duration_s = 0.004;
    let has_stalls = |report: &_, detail| made_up::run_text(report, &[], detail).contains("Stalls");
    assert_eq!(
        [Detail::Screen, Detail::Page, Detail::All].map(|detail| has_stalls(&report, detail)),
        [false, false, true]
    );
    report.stalls[0].duration_s = 40.0;
    assert!(has_stalls(&report, Detail::Screen));
}

#[test]
fn a_run_that_was_interrupted_is_not_all_clear() {
    let (scenario, mut report) = (crate::made_up::scenario(), crate::made_up::report("orders", 1));
    report.interrupted = true;
    let text = made_up::run_text(&report, &[], Detail::Screen);
    let page = made_up::run_page(&scenario, &report, &[], "s.toml").html;
    assert!(text.starts_with("Interrupted\n") && !page.contains("All clear"), "{text}");
}

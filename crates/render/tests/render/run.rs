//! What the page of a run leads with, and what it leaves out.

use vacsim::report::{Range, TableRange};
use vacsim_render::html::{self, Page};

use crate::made_up;

fn chart<'a>(page: &'a Page, title: &str) -> Option<&'a str> {
    page.charts.iter().find(|chart| chart.title == title).map(|chart| chart.svg.as_str())
}

#[test]
fn a_capture_leads_with_its_server_its_time_and_its_state() {
    let mut report = made_up::report("orders", 1);
    let table = &mut report.tables[0];
    (table.series.dead_tuples[0], table.series.vacuum_threshold[0], table.dead_tuples_peak) = (4321, 50, 9000);
    let mut range = TableRange::default();
    range.heap_pages_series = vec![Range { low: 1.0, high: 2e6 }; table.series.heap_pages.len()];
    table.range = Some(Box::new(range));
    let page = html::run(&made_up::captured("shop-primary"), &report, &[], "shop.toml");
    let lead = page.html.split_once("<h2").unwrap().0;
    for words in ["<h1>shop-primary<", "2024-02-27 14:20 +01:00", "Dead tuples<b>4,321<", "the worst is orders"] {
        assert!(lead.contains(words), "{words}");
    }
    assert!(chart(&page, "Dead tuples: orders").unwrap().contains("15:00"));
    assert!(chart(&page, "Size: orders").unwrap().contains("<polygon"), "the range is a band");
}

#[test]
fn many_short_vacuums_are_a_load_and_a_few_long_ones_have_lanes() {
    for (tables, has_lanes) in [(3, true), (1000, false)] {
        let page = html::run(&made_up::scenario(), &made_up::report("orders", tables), &[], "");
        assert_eq!(chart(&page, "Workers by vacuum phase").is_some(), has_lanes);
        assert!(chart(&page, "Load on the workers").is_some());
    }
}

#[test]
fn a_stall_of_milliseconds_is_not_listed_and_a_long_one_follows_the_tables() {
    let mut report = made_up::report("orders", 3);
    report.stalls[0].duration_s = 0.004;
    assert!(!html::run(&made_up::scenario(), &report, &[], "").html.contains("Longest stalls"));
    report.stalls[0].duration_s = 40.0;
    let page = html::run(&made_up::scenario(), &report, &[], "").html;
    assert!(page.find("id=\"longest-stalls\"").unwrap() > page.find("id=\"each-table\"").unwrap());
}

#[test]
fn a_run_that_was_interrupted_is_not_all_clear() {
    let (scenario, mut report) = (crate::made_up::scenario(), crate::made_up::report("orders", 1));
    report.interrupted = true;
    let text = vacsim_render::text::run(&scenario, &report, &[], "s.toml", Default::default());
    let page = vacsim_render::html::run(&scenario, &report, &[], "s.toml").html;
    assert!(text.starts_with("Interrupted.") && !page.contains("All clear"), "{text}");
}

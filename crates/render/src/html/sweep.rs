//! The page of a sweep.

use vacsim_advisor::{Metric, Sweep};
use vacsim_pg::human::count;

use super::document::Document;
use super::page::Page;
use crate::advice::sweep::{conditions, extremes, moving, points, verdict};
use crate::charts::sweep::SweepCharts;

/// Cells of heat maps on one page, which bounds its size.
const MAX_CELLS: usize = 12_000;
const TABLED_METRICS: usize = 6;

/// A sweep: where the findings are, each figure that moves as a chart, and the points. `source` names the scenario.
pub fn sweep(sweep: &Sweep, source: &str) -> Page {
    let moving = moving(sweep);
    let mut page = Document::default();
    page.section("Findings");
    let (tone, title, sentences) = verdict(sweep);
    page.verdict(tone, &title, &sentences);
    page.table(&extremes(sweep, &moving));
    let charted = if moving.is_empty() { &Metric::ALL[..1] } else { &moving };
    page.section("Points");
    let axes: Vec<_> = sweep.axes.iter().map(|axis| axis.name.clone()).collect();
    page.table(&points(sweep, &axes, &charted[..charted.len().min(TABLED_METRICS)]));
    if let Some(charts) = SweepCharts::new(sweep) {
        if charts.suits_lines() {
            page.section("Line charts");
            page.charts(charted.iter().map(|metric| charts.lines(*metric)));
        }
        if charts.suits_heat_map() {
            page.section("Heat maps");
            page.charts(charted.iter().take(MAX_CELLS / charts.cells().max(1)).map(|metric| charts.heat_map(*metric)));
        }
        if charts.is_thinned {
            page.aside(&format!("The charts show {} of the points, evenly chosen.", count(charts.cells() as u64)));
        }
    }
    page.notes(&sweep.notes);
    page.finish("Autovacuum sweep", source, &conditions(sweep))
}

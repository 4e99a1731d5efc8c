//! The page of a sweep.

use std::collections::BTreeMap;

use vacsim_advisor::{FindingKind, Metric, Point, Sweep};

use super::Page;
use super::document::Document;
use crate::charts::axis::figure;
use crate::charts::sweep::SweepCharts;
use crate::human::{count, counted};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, Tone};

/// A figure that varies by less than this share over the grid gets no chart.
const SLIGHT_CHANGE: f64 = 0.02;
/// Cells of heat maps on one page, which bounds its size.
const MOST_CELLS: usize = 12_000;
const TABLED_METRICS: usize = 6;

/// A sweep: where the findings are, each figure that moves as a chart, and the points. `source` names the scenario.
pub fn sweep(sweep: &Sweep, source: &str) -> Page {
    let moving: Vec<_> = Metric::ALL.iter().copied().filter(|metric| moves(sweep, *metric)).collect();
    let mut page = Document::default();
    page.section("Findings");
    findings(&mut page, sweep);
    page.table(&extremes(sweep, &moving));
    let charted = if moving.is_empty() { &Metric::ALL[..1] } else { &moving };
    if let Some(charts) = SweepCharts::new(sweep) {
        if charts.suits_lines() {
            page.section("Line charts");
            page.charts(charted.iter().map(|metric| charts.lines(*metric)));
        }
        if charts.suits_heat_map() {
            page.section("Heat maps");
            page.charts(charted.iter().take(MOST_CELLS / charts.cells().max(1)).map(|metric| charts.heat_map(*metric)));
        }
        if charts.is_thinned {
            page.aside(&format!("The charts show {} of the points, evenly chosen.", count(charts.cells() as u64)));
        }
    }
    page.section("Points");
    page.table(&points(sweep, &charted[..charted.len().min(TABLED_METRICS)]));
    page.notes(&sweep.notes);
    page.finish("Autovacuum sweep", source, &conditions(sweep))
}

fn conditions(sweep: &Sweep) -> String {
    let parts = [
        Some(counted(sweep.points.len() as u64, "point")),
        Some(counted(sweep.seeds.len() as u64, "seed")),
        sweep.shard.map(|shard| format!("shard {} of {}", shard.index, shard.count)),
        sweep.table.as_ref().map(|table| format!("figures of {table}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// The points with the least and the most of a figure.
fn ends(sweep: &Sweep, metric: Metric) -> Option<[(&Point, f64); 2]> {
    let means = || sweep.points.iter().filter_map(|point| Some((point, point.figures.get(&metric)?.mean)));
    Some([means().min_by(|a, b| a.1.total_cmp(&b.1))?, means().rev().max_by(|a, b| a.1.total_cmp(&b.1))?])
}

fn moves(sweep: &Sweep, metric: Metric) -> bool {
    ends(sweep, metric).is_some_and(|[(_, least), (_, most)]| most - least > SLIGHT_CHANGE * most)
}

fn findings(page: &mut Document, sweep: &Sweep) {
    let mut kinds = BTreeMap::<FindingKind, u64>::new();
    for kind in sweep.points.iter().filter_map(|point| point.finding) {
        *kinds.entry(kind).or_default() += 1;
    }
    let (all, troubled) = (sweep.points.len() as u64, kinds.values().sum::<u64>());
    let (tone, title) = match troubled {
        0 => (Tone::Good, "All clear at every point".to_owned()),
        _ if troubled == all => (Tone::Bad, "No point is clear of trouble".to_owned()),
        _ => (Tone::Warn, format!("All clear at {} of {}", count(all - troubled), counted(all, "point"))),
    };
    let lines = kinds
        .iter()
        .map(|(kind, points)| format!("{}: the worst finding at {}.", kind.title(), counted(*points, "point")));
    page.verdict(tone, &title, &lines.collect::<Vec<_>>());
}

fn extremes(sweep: &Sweep, metrics: &[Metric]) -> Table {
    let at = format!("at {}", sweep.axes.iter().map(|axis| axis.name.as_str()).collect::<Vec<_>>().join(", "));
    let mut rows = Table::new([("", Left), ("least", Right), (&at, Left), ("most", Right), ("at", Left)]);
    for (metric, ends) in metrics.iter().filter_map(|metric| Some((metric, ends(sweep, *metric)?))) {
        let cells = ends.into_iter().flat_map(|(point, mean)| [figure(mean, metric.unit()), point.values.join(", ")]);
        rows.row([metric.label().to_owned()].into_iter().chain(cells));
    }
    rows
}

fn points(sweep: &Sweep, metrics: &[Metric]) -> Table {
    let axes = sweep.axes.iter().map(|axis| (axis.name.as_str(), Left));
    let mut rows =
        Table::new(axes.chain(metrics.iter().map(|metric| (metric.label(), Right))).chain([("finding", Left)]));
    for point in &sweep.points {
        let figures = metrics.iter().map(|metric| {
            let of = point.figures.get(metric).copied().unwrap_or_default();
            let [mean, least, most] = [of.mean, of.min, of.max].map(|value| figure(value, metric.unit()));
            if least == most { mean } else { format!("{mean} ({least} to {most})") }
        });
        let (tone, finding) = point.finding.map_or((Tone::Good, "all clear"), |kind| (Tone::Warn, kind.title()));
        let finding =
            Cell::toned(tone, format!("{finding}{}", if point.hypothetical { " (hypothetical)" } else { "" }));
        rows.row(point.values.iter().cloned().chain(figures).map(Cell::from).chain([finding]));
    }
    rows
}

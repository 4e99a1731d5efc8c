//! A grid of variants.

use vacsim_advisor::{Axis, Metric, Point, Sweep};
use vacsim_pg::human::{count, counted, duration};

use super::finding::sentence;
use crate::charts::sweep::SweepCharts;
use crate::document::{Card, Detail, Document, tone_of};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, Tone, WIDTH, width};

/// A figure that varies by less than this share over the grid is not worth showing.
const SLIGHT_CHANGE: f64 = 0.02;
/// The figures that are shown first, if they vary.
const LEADING_METRICS: [Metric; 6] = [
    Metric::Stopped,
    Metric::Blocked,
    Metric::DeadTuplesMean,
    Metric::BloatBytes,
    Metric::VacuumIo,
    Metric::LongestVacuum,
];
/// On a page, so many figures are in the table and have their charts in sight.
const MAIN_METRICS: usize = 4;
/// Cells of heat maps on one page, which bounds its size.
const MAX_CELLS: usize = 6000;

/// The point to choose, the present one and the causes of trouble, then a line for each point. That has `metrics`, or
/// else as many of the figures that vary as fit. `source` names the scenario.
pub fn sweep(sweep: &Sweep, metrics: &[Metric], source: &str, detail: Detail) -> Document {
    let mut document = Document::new("Autovacuum sweep", source, conditions(sweep), detail);
    document.card(verdict(sweep));
    for finding in &sweep.findings {
        let points: Vec<_> = sweep.points.iter().filter(|point| point.finding == Some(finding.kind)).collect();
        let Some(first) = points.first() else { continue };
        let title = format!("{} at {}", finding.kind.title(), counted(points.len() as u64, "point"));
        let example = sentence(finding).split_off(finding.kind.title().len() + 2);
        let card = Card::new(Tone::Plain, title, [format!("With {}: {example}", at(sweep, first))]);
        let entries = vec![("Cause", finding.cause.clone()).into()];
        document.card(Card { entries, ..card.with_severity(points.iter().filter_map(|point| point.severity).max()) });
    }
    let mut ranked = moving(sweep);
    ranked.sort_by_key(|metric| LEADING_METRICS.iter().position(|it| it == metric).unwrap_or(usize::MAX));
    let mut shown = [metrics, &ranked, &LEADING_METRICS[2..]].into_iter().find(|it| !it.is_empty()).unwrap_or_default();
    // Parameters' names are far wider than their values, so long ones go into a key.
    let is_long = sweep.axes.iter().map(|axis| width(&axis.name)).sum::<usize>() > WIDTH / 5;
    let names = sweep.axes.iter().enumerate();
    let axes: Vec<_> =
        names.map(|(at, axis)| if is_long { format!("#{}", at + 1) } else { axis.name.clone() }).collect();
    let is_too_wide = |shown: &[Metric]| match detail {
        Detail::Screen => points(sweep, &axes, shown).full_width() + 2 > WIDTH,
        Detail::Page => shown.len() > MAIN_METRICS,
        Detail::All => false,
    };
    while metrics.is_empty() && shown.len() > 1 && is_too_wide(shown) {
        (shown, document.is_cut) = (&shown[..shown.len() - 1], detail == Detail::Screen);
    }
    let key = axes.iter().zip(&sweep.axes).filter(|_| is_long).map(|(key, axis)| format!("{key} is {}", axis.name));
    document.section("Points", key.collect::<Vec<_>>().join(", ")).table(points(sweep, &axes, shown), usize::MAX);
    if let Some(charts) = SweepCharts::new(sweep).filter(|_| detail == Detail::Page) {
        let others = ranked.iter().filter(|metric| !shown.contains(metric)).take(MAX_CELLS / charts.cells().max(1));
        let draw =
            |metric: &Metric| if charts.suits_lines() { charts.lines(*metric) } else { charts.heat_map(*metric) };
        let thinned = format!("The charts show {} of the points, evenly chosen.", count(charts.cells() as u64));
        document.charts(|| shown.iter().map(draw)).aside(if charts.is_thinned { thinned } else { String::new() });
        document.section("Other figures", "").table(extremes(sweep, &ranked), 0);
        if ranked.len() > shown.len() {
            document.fold(0, ("Their charts", ""), false, |fold| _ = fold.charts(|| others.map(draw)));
        }
    }
    document.notes(&sweep.notes, super::NOTES);
    document
}

fn conditions(sweep: &Sweep) -> String {
    let parts = [
        Some(counted(sweep.points.len() as u64, "point")),
        Some(counted(sweep.seeds.len() as u64, "seed")),
        sweep.shard.map(|shard| format!("shard {} of {}", shard.index, shard.count)),
        sweep.interrupted.then(|| "stopped before the rest".to_owned()),
        sweep.table.as_ref().map(|table| format!("figures of {table}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// The points with the least and the most of a figure.
fn ends(sweep: &Sweep, metric: Metric) -> Option<[(&Point, f64); 2]> {
    let means = || sweep.points.iter().filter_map(|point| Some((point, point.figures.get(&metric)?.mean)));
    Some([means().min_by(|a, b| a.1.total_cmp(&b.1))?, means().rev().max_by(|a, b| a.1.total_cmp(&b.1))?])
}

/// The figures that vary over the grid.
fn moving(sweep: &Sweep) -> Vec<Metric> {
    let varies = |[(_, least), (_, most)]: [(&Point, f64); 2]| most - least > SLIGHT_CHANGE * most;
    Metric::ALL.iter().copied().filter(|metric| ends(sweep, *metric).is_some_and(varies)).collect()
}

fn verdict(sweep: &Sweep) -> Card {
    let (all, clear) =
        (sweep.points.len() as u64, sweep.points.iter().filter(|it| it.finding.is_none()).count() as u64);
    let (tone, state) = match clear {
        _ if all == 0 => (Tone::Plain, "No point was run".to_owned()),
        0 => (Tone::Warn, "Every point has a finding".to_owned()),
        _ if clear < all => (Tone::Warn, format!("All clear at {} of {}", count(clear), counted(all, "point"))),
        _ if disk(sweep).is_some() => (Tone::Warn, "Vacuum keeps up at every point, but the disk fills".to_owned()),
        _ => (Tone::Good, "All clear at every point".to_owned()),
    };
    let outcome = |point: &Point| {
        let [dead, io] = [Metric::DeadTuplesMean, Metric::VacuumIo].map(|it| it.unit().show(point.figures[&it].mean));
        format!("{}, {dead} dead tuples on average and {io} of vacuum I/O", trouble(point).1.to_lowercase())
    };
    let present = sweep.present.as_ref().map(|point| {
        let place = if point.values.is_empty() { String::new() } else { format!(", with {}", at(sweep, point)) };
        format!("As it is{place}: {}.", outcome(point))
    });
    let Some(chosen) = sweep.points.iter().find(|point| Some(point.point) == sweep.choice) else {
        let has_warning =
            sweep.present.as_ref().is_some_and(|point| point.trouble() > Some(vacsim_advisor::Severity::Notice));
        let advice = has_warning
            .then(|| "No setting of this grid is known to cure that; vacsim tune searches more widely.".to_owned());
        return Card::new(tone, state, present.into_iter().chain(advice).chain(disk(sweep)));
    };
    let why = match sweep.best_batch {
        Some(_) => {
            let [time, dead] =
                [Metric::LastBatch, Metric::DeadTuplesPeak].map(|it| it.unit().show(chosen.figures[&it].mean));
            format!(
                "These are the quickest batches that are about as gentle as any. They end after {time}, with up to {dead} dead tuples."
            )
        }
        None => {
            let hardest = values(sweep, chosen, Axis::is_circumstance);
            let hardest = if hardest.is_empty() { hardest } else { format!(" at {hardest}, its hardest case") };
            format!("Of the values with the mildest findings it takes the least I/O{hardest}: {}.", outcome(chosen))
        }
    };
    let sentences = [why].into_iter().chain(present).chain([state + "."]).chain(disk(sweep));
    Card::new(Tone::Good, format!("Choose {}", values(sweep, chosen, |axis| !axis.is_circumstance())), sentences)
        .with_severity(chosen.trouble())
}

fn at(sweep: &Sweep, point: &Point) -> String {
    values(sweep, point, |_| true)
}

fn values(sweep: &Sweep, point: &Point, is_wanted: fn(&Axis) -> bool) -> String {
    let wanted = sweep.axes.iter().zip(&point.values).filter(|(axis, _)| is_wanted(axis));
    wanted.map(|(axis, value)| format!("{}={value}", axis.name)).collect::<Vec<_>>().join(", ")
}

fn trouble(point: &Point) -> (Tone, String) {
    match point.finding.zip(point.severity) {
        Some((kind, severity)) => (tone_of(severity), format!("{} ({})", kind.title(), severity.name())),
        None if point.disk_full_s.is_some() => (Tone::Warn, "the disk fills".to_owned()),
        None => (Tone::Good, "all clear".to_owned()),
    }
}

fn disk(sweep: &Sweep) -> Option<String> {
    let filling: Vec<_> = sweep.points.iter().filter_map(|point| Some((point.disk_full_s?, point))).collect();
    let (time_s, first) = filling.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    let points = counted(filling.len() as u64, "point");
    Some(format!("The disk fills at {points}, soonest after {} with {}.", duration(*time_s), at(sweep, first)))
}

fn extremes(sweep: &Sweep, metrics: &[Metric]) -> Table {
    let mut rows = Table::new([("", Left), ("least", Right), ("at", Left), ("most", Right), ("at", Left)]);
    for (metric, ends) in metrics.iter().filter_map(|metric| Some((metric, ends(sweep, *metric)?))) {
        let cells = ends.into_iter().flat_map(|(point, mean)| [metric.unit().show(mean), point.values.join(", ")]);
        rows.row([metric.label().to_owned()].into_iter().chain(cells));
    }
    rows
}

/// `axes` are the headings of the axes' columns.
fn points(sweep: &Sweep, axes: &[String], metrics: &[Metric]) -> Table {
    let axes = axes.iter().map(|axis| (axis.as_str(), Left));
    let mut rows = Table::new(
        axes.chain(metrics.iter().map(|metric| (metric.label(), Right))).chain([("finding", Left), ("", Left)]),
    );
    for point in &sweep.points {
        let figures = metrics.iter().map(|metric| {
            let of = point.figures.get(metric).copied().unwrap_or_default();
            let [mean, least, most] = [of.mean, of.min, of.max].map(|value| metric.unit().show(value));
            if least == most { mean } else { format!("{mean} ({least} to {most})") }
        });
        let (tone, finding) = trouble(point);
        let marks = [
            (sweep.present.as_ref().is_some_and(|present| present.point == point.point), "now"),
            (sweep.choice == Some(point.point), "choose"),
            (point.hypothetical, "hypothetical"),
        ];
        let marks: Vec<_> = marks.into_iter().filter_map(|(holds, mark)| holds.then_some(mark)).collect();
        let verdicts = [Cell::toned(tone, finding), Cell::toned(Tone::Strong, marks.join(", "))];
        rows.row(point.values.iter().cloned().chain(figures).map(Cell::from).chain(verdicts));
    }
    rows
}

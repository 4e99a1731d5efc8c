//! The words and tables of a sweep.

use std::collections::BTreeMap;

use vacsim_advisor::{FindingKind, Metric, Point, Sweep};
use vacsim_pg::human::{count, counted, duration};

use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, Tone};

/// A figure that varies by less than this share over the grid is not worth showing.
const SLIGHT_CHANGE: f64 = 0.02;

pub(crate) fn conditions(sweep: &Sweep) -> String {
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
pub(crate) fn moving(sweep: &Sweep) -> Vec<Metric> {
    let varies = |[(_, least), (_, most)]: [(&Point, f64); 2]| most - least > SLIGHT_CHANGE * most;
    Metric::ALL.iter().copied().filter(|metric| ends(sweep, *metric).is_some_and(varies)).collect()
}

pub(crate) fn verdict(sweep: &Sweep) -> (Tone, String, Vec<String>) {
    let mut kinds = BTreeMap::<FindingKind, u64>::new();
    for kind in sweep.points.iter().filter_map(|point| point.finding) {
        *kinds.entry(kind).or_default() += 1;
    }
    let (all, troubled) = (sweep.points.len() as u64, kinds.values().sum::<u64>());
    let (tone, title) = match troubled {
        _ if all == 0 => (Tone::Plain, "No point was run".to_owned()),
        0 if disk(sweep).is_some() => (Tone::Warn, "Vacuum keeps up at every point, but the disk fills".to_owned()),
        0 => (Tone::Good, "All clear at every point".to_owned()),
        _ if troubled == all => (Tone::Bad, "No point is clear of trouble".to_owned()),
        _ => (Tone::Warn, format!("All clear at {} of {}", count(all - troubled), counted(all, "point"))),
    };
    let lines = kinds
        .iter()
        .map(|(kind, points)| format!("{}: the worst finding at {}.", kind.title(), counted(*points, "point")));
    (tone, title, lines.chain(best_batch(sweep)).chain(disk(sweep)).collect())
}

fn at(sweep: &Sweep, point: &Point) -> String {
    sweep
        .axes
        .iter()
        .zip(&point.values)
        .map(|(axis, value)| format!("{}={value}", axis.name))
        .collect::<Vec<_>>()
        .join(",")
}

fn best_batch(sweep: &Sweep) -> Option<String> {
    let best = sweep.points.iter().find(|point| Some(point.point) == sweep.best_batch)?;
    let [time, dead] = [Metric::LastBatch, Metric::DeadTuplesPeak].map(|it| it.unit().show(best.figures[&it].mean));
    Some(format!(
        "The quickest batches that are about as gentle as any: {}. They end after {time}, with up to {dead} dead tuples.",
        at(sweep, best)
    ))
}

fn disk(sweep: &Sweep) -> Option<String> {
    let filling: Vec<_> = sweep.points.iter().filter_map(|point| Some((point.disk_full_s?, point))).collect();
    let (time_s, first) = filling.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    let points = counted(filling.len() as u64, "point");
    Some(format!("The disk fills at {points}, soonest after {} with {}.", duration(*time_s), at(sweep, first)))
}

pub(crate) fn extremes(sweep: &Sweep, metrics: &[Metric]) -> Table {
    let at = format!("at {}", sweep.axes.iter().map(|axis| axis.name.as_str()).collect::<Vec<_>>().join(", "));
    let mut rows = Table::new([("", Left), ("least", Right), (&at, Left), ("most", Right), ("at", Left)]);
    for (metric, ends) in metrics.iter().filter_map(|metric| Some((metric, ends(sweep, *metric)?))) {
        let cells = ends.into_iter().flat_map(|(point, mean)| [metric.unit().show(mean), point.values.join(", ")]);
        rows.row([metric.label().to_owned()].into_iter().chain(cells));
    }
    rows
}

/// `axes` are the headings of the axes' columns.
pub(crate) fn points(sweep: &Sweep, axes: &[String], metrics: &[Metric]) -> Table {
    let axes = axes.iter().map(|axis| (axis.as_str(), Left));
    let mut rows =
        Table::new(axes.chain(metrics.iter().map(|metric| (metric.label(), Right))).chain([("finding", Left)]));
    for point in &sweep.points {
        let figures = metrics.iter().map(|metric| {
            let of = point.figures.get(metric).copied().unwrap_or_default();
            let [mean, least, most] = [of.mean, of.min, of.max].map(|value| metric.unit().show(value));
            if least == most { mean } else { format!("{mean} ({least} to {most})") }
        });
        let (tone, finding) = point.finding.map_or((Tone::Good, "all clear"), |kind| (Tone::Warn, kind.title()));
        let finding =
            Cell::toned(tone, format!("{finding}{}", if point.hypothetical { " (hypothetical)" } else { "" }));
        rows.row(point.values.iter().cloned().chain(figures).map(Cell::from).chain([finding]));
    }
    rows
}

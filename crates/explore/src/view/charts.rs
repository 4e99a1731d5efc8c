//! The lines of the charts: those of one table, and those of the server.

use serde::Serialize;
use vacsim::Report;
use vacsim::report::{TableReport, TableSeries};
use vacsim_advisor::{Evaluation, Unit};
use vacsim_pg::page::PAGE_BYTES;

/// Reads a series off a report, for the table at a position in the scenario. Empty if there is none.
type Read = fn(&Report, usize) -> Vec<f64>;

struct Definition {
    title: &'static str,
    of_table: bool,
    unit: Unit,
    read: Read,
    /// A dashed line beside it, and its name.
    limit: Option<(&'static str, Read)>,
}

const CHARTS: [Definition; 9] = [
    Definition {
        title: "Dead tuples",
        of_table: true,
        unit: Unit::Count,
        read: |report, table| sum(heaps(report, table), |of| &of.dead_tuples_peak),
        limit: Some(("trigger", trigger)),
    },
    Definition {
        title: "Size with indexes",
        of_table: true,
        unit: Unit::Bytes,
        read: |report, table| size(family(report, table)),
        limit: None,
    },
    Definition {
        title: "XID age",
        of_table: true,
        unit: Unit::Count,
        read: |report, table| combine(family(report, table).map(|it| figures(&it.series.xid_age)), f64::max),
        limit: None,
    },
    Definition { title: "All-visible pages", of_table: true, unit: Unit::Share, read: all_visible, limit: None },
    Definition {
        title: "Dead entries before the queue's head",
        of_table: true,
        unit: Unit::Count,
        read: |report, table| sum(heaps(report, table), |of| &of.queue_walk),
        limit: None,
    },
    Definition {
        title: "Busy workers",
        of_table: false,
        unit: Unit::Count,
        read: |report, _| report.series.busy_workers.iter().map(|busy| f64::from(*busy)).collect(),
        limit: Some(("allowed", |report, _| vec![report.workers.max.into(); report.series.time_s.len()])),
    },
    Definition {
        title: "Vacuum's reads and writes",
        of_table: false,
        unit: Unit::BytesPerSecond,
        read: |report, _| {
            let parts = [&report.series.vacuum_read_bytes_s, &report.series.vacuum_dirtied_bytes_s];
            combine(parts.into_iter().map(|part| figures(part)), |a, b| a + b)
        },
        limit: None,
    },
    Definition {
        title: "Oldest XID age",
        of_table: false,
        unit: Unit::Count,
        read: |report, _| figures(&report.series.xid_age),
        limit: Some(("writes refused", stop_limit)),
    },
    Definition {
        title: "Size of all tables",
        of_table: false,
        unit: Unit::Bytes,
        read: |report, _| size(report.tables.iter()),
        limit: None,
    },
];

/// The limit of XID age is drawn once the peak comes within this factor of it. Further off, it would flatten the line.
const LIMIT_IN_SIGHT: u64 = 4;

#[derive(Serialize)]
pub(crate) struct Chart {
    title: &'static str,
    of_table: bool,
    unit: Unit,
    limit_name: Option<&'static str>,
    /// The baseline's, then the variant's if there is one.
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    time_s: Vec<f64>,
    values: Vec<f64>,
    /// The least and the greatest over all runs; empty after a single run.
    low: Vec<f64>,
    high: Vec<f64>,
    limit: Vec<f64>,
}

pub(crate) fn charts(baseline: &Evaluation, variant: Option<&Evaluation>, table: usize) -> Vec<Chart> {
    let chart = |definition: &Definition| Chart {
        title: definition.title,
        of_table: definition.of_table,
        unit: definition.unit,
        limit_name: definition.limit.map(|(name, _)| name),
        lines: [baseline].into_iter().chain(variant).map(|side| line(definition, side, table)).collect(),
    };
    CHARTS.iter().map(chart).filter(|chart| chart.lines.iter().any(|line| !line.values.is_empty())).collect()
}

fn line(definition: &Definition, side: &Evaluation, table: usize) -> Line {
    let first = &side.outcome().report;
    // Runs without a fixed duration end at different times, and then their samples cannot be paired.
    let alike = side.reports().filter(|report| report.series.time_s == first.series.time_s);
    let runs: Vec<_> = alike.map(|report| (definition.read)(report, table)).collect();
    let bound = |pick| if runs.len() > 1 { combine(runs.iter().cloned(), pick) } else { Vec::new() };
    Line {
        time_s: first.series.time_s.clone(),
        low: bound(f64::min),
        high: bound(f64::max),
        values: runs.first().cloned().unwrap_or_default(),
        limit: definition.limit.map_or(Vec::new(), |(_, read)| read(first, table)),
    }
}

/// A table with its partitions and its TOAST table.
fn family(report: &Report, table: usize) -> impl Iterator<Item = &TableReport> + Clone {
    report.tables.iter().filter(move |member| member.source == table)
}

fn heaps(report: &Report, table: usize) -> impl Iterator<Item = &TableReport> + Clone {
    family(report, table).filter(|member| !member.is_toast)
}

/// Partitions have a trigger each, and their sum would mean nothing.
fn trigger(report: &Report, table: usize) -> Vec<f64> {
    match heaps(report, table).collect::<Vec<_>>()[..] {
        [only] => figures(&only.series.vacuum_threshold),
        _ => Vec::new(),
    }
}

fn stop_limit(report: &Report, _: usize) -> Vec<f64> {
    let limit = (1 << 31) - vacsim_pg::Rules::of(report.postgres).xid_stop_margin;
    let is_near = report.wraparound.xid_age_peak * LIMIT_IN_SIGHT >= limit;
    if is_near { vec![limit as f64; report.series.time_s.len()] } else { Vec::new() }
}

fn all_visible(report: &Report, table: usize) -> Vec<f64> {
    let visible_pages = |member: &TableReport| {
        let samples = member.series.all_visible_share.iter().zip(&member.series.heap_pages);
        samples.map(|(share, pages)| f64::from(*share) * *pages as f64).collect()
    };
    let visible = combine(heaps(report, table).map(visible_pages), |a, b| a + b);
    visible.iter().zip(sum(heaps(report, table), |of| &of.heap_pages)).map(|(part, all)| part / all.max(1.0)).collect()
}

fn size<'a>(tables: impl Iterator<Item = &'a TableReport>) -> Vec<f64> {
    let parts = tables.flat_map(|table| [&table.series.heap_pages, &table.series.index_pages]);
    let pages = combine(parts.map(|part| figures(part)), |a, b| a + b);
    pages.into_iter().map(|pages| pages * f64::from(PAGE_BYTES)).collect()
}

fn sum<'a>(tables: impl Iterator<Item = &'a TableReport>, of: fn(&TableSeries) -> &Vec<u64>) -> Vec<f64> {
    combine(tables.map(|table| figures(of(&table.series))), |a, b| a + b)
}

/// Several series as one, sample by sample.
fn combine(series: impl Iterator<Item = Vec<f64>>, join: fn(f64, f64) -> f64) -> Vec<f64> {
    let joined = |a: Vec<f64>, b: Vec<f64>| a.into_iter().zip(b).map(|(a, b)| join(a, b)).collect();
    series.filter(|values| !values.is_empty()).reduce(joined).unwrap_or_default()
}

fn figures(values: &[u64]) -> Vec<f64> {
    values.iter().map(|value| *value as f64).collect()
}

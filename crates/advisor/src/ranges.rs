//! Ranges for the figures of a scenario that was inferred from statistics.
//!
//! The scenario and each member of its [ensemble](Scenario::ensemble) are run, with a seed of their own. Each run is
//! spread by the table's errors, and the range holds nine tenths of them all.

use vacsim::report::{Range, TableRange, TableReport};
use vacsim::scenario::{Doubt, Figure};
use vacsim::{Report, Scale, Scenario};

use crate::Error;
use crate::run::ratio;
use crate::runner::Runner;

/// The share that a range leaves out at each end.
const TAIL: f64 = 0.05;
/// A run with more vacuums and ANALYZEs than this takes seconds, so the ensemble's two ends stand for all of it.
const MAX_OPERATIONS: u64 = 20_000;
/// The middles of nine equal parts of a normal distribution, in standard deviations.
const NINTHS: [f64; 9] = [-1.593, -0.967, -0.589, -0.282, 0.0, 0.282, 0.589, 0.967, 1.593];

/// Gives each table that has a `doubt` its range. `report` is of a whole run of `scenario` with the runner's options.
/// Returns the members of the ensemble with their reports. If the runner is stopped, there are none, and no ranges.
pub fn add_ranges(
    scenario: &Scenario,
    report: &mut Report,
    runner: &Runner<'_>,
) -> Result<Vec<(Scenario, Report)>, Error> {
    let operations: u64 = report.tables.iter().map(|table| table.autovacuums + table.autoanalyzes).sum();
    let mut ensemble = match operations > MAX_OPERATIONS {
        true => scenario.alternatives().into_iter().map(|(_, end)| end).collect(),
        false => scenario.ensemble(),
    };
    // A factor may take a member past a limit that the scenario itself keeps.
    ensemble.retain(|member| member.validate().is_ok());
    // The error of the mean-field model is small beside a range, but an exact run deserves exact ends.
    let is_exact = report.tables.iter().all(|table| table.sampling.scale <= 1.0 && table.sampling.skipped_share == 0.0);
    let scale = if runner.options.scale == Scale::Auto && !is_exact { Scale::Quick } else { runner.options.scale };
    let job = |at: usize| {
        let seed = runner.options.seed.wrapping_add(1000 * (at as u64 + 1));
        Ok((ensemble[at].clone(), runner.options.with_seed(seed).with_scale(scale)))
    };
    let others = runner.batch("Finding ranges", ensemble.len(), job, |_, member, report| (member, report))?;
    let others = others.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default();
    for (at, table) in report.tables.iter_mut().enumerate().filter(|_| !others.is_empty()) {
        let Some(doubt) = scenario.tables.get(table.source).and_then(|source| source.doubt.as_ref()) else { continue };
        let same = others.iter().filter_map(|(_, other)| other.tables.get(at)).filter(|it| it.table == table.table);
        let runs: Vec<_> = [&*table].into_iter().chain(same).collect();
        table.range = Some(Box::new(range(&runs, doubt)));
    }
    Ok(others)
}

/// The first of the runs is that of the scenario itself.
fn range(runs: &[&TableReport], doubt: &Doubt) -> TableRange {
    let own = runs[0];
    let of = |figure: Figure, from: u64, value: &dyn Fn(&TableReport) -> f64| {
        let deviation = |value: f64| doubt.deviation(figure, value - from as f64);
        quantiles(&runs.iter().map(|run| value(run)).collect::<Vec<_>>(), deviation)
    };
    let over_time = |figure: Figure, from: u64, series: fn(&TableReport) -> &[u64]| {
        let at_time = |at: usize| of(figure, from, &|run| *series(run).get(at).unwrap_or(&series(own)[at]) as f64);
        (0..series(own).len()).map(at_time).map(whole).collect()
    };
    let (heap_start, index_start) = (own.heap_pages_start, own.index_pages_start);
    let hot_share = of(Figure::HotShare, 0, &|run| ratio(run.hot_updates as f64, run.updates as f64));
    let accesses = |run: &TableReport| (run.totals.buffer_hits + run.totals.buffer_reads) as f64;

    let mut range = TableRange::default();
    range.autovacuums = whole(of(Figure::Autovacuums, 0, &|run| run.autovacuums as f64));
    range.dead_tuples_mean = whole(of(Figure::DeadTuples, 0, &|run| run.dead_tuples_mean));
    range.dead_tuples_peak = whole(of(Figure::DeadTuples, 0, &|run| run.dead_tuples_peak as f64));
    range.hot_share = Range { high: hot_share.high.min(1.0), ..hot_share };
    range.heap_pages = whole(of(Figure::HeapGrowth, heap_start, &|run| run.heap_pages as f64));
    range.index_pages = whole(of(Figure::IndexGrowth, index_start, &|run| run.index_pages as f64));
    range.vacuum_buffer_accesses = whole(of(Figure::BufferAccesses, 0, &accesses));
    range.narrowed_by.clone_from(&doubt.narrowed_by);
    range.dead_tuples_series = over_time(Figure::DeadTuples, 0, |run| &run.series.dead_tuples);
    range.heap_pages_series = over_time(Figure::HeapGrowth, heap_start, |run| &run.series.heap_pages);
    range.index_pages_series = over_time(Figure::IndexGrowth, index_start, |run| &run.series.index_pages);
    range
}

/// It always holds the first value. What is 0 in every run, such as the dead rows of a table that only takes inserts,
/// is not in doubt.
fn quantiles(values: &[f64], deviation: impl Fn(f64) -> f64) -> Range {
    if values.iter().all(|value| *value == 0.0) {
        return Range::default();
    }
    let around = |value: &f64| (*value, deviation(*value));
    let mut spread: Vec<_> = values.iter().map(around).flat_map(|(value, by)| NINTHS.map(|z| value + z * by)).collect();
    spread.sort_by(f64::total_cmp);
    let tail = (TAIL * spread.len() as f64) as usize;
    Range { low: spread[tail].min(values[0]).max(0.0), high: spread[spread.len() - 1 - tail].max(values[0]) }
}

fn whole(range: Range) -> Range {
    Range { low: range.low.round(), high: range.high.round() }
}

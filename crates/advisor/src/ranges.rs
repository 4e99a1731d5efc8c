//! Ranges for the figures of a scenario that was inferred from statistics.
//!
//! A range spans three runs: the scenario, and the two [alternatives](Scenario::alternatives) at the ends of its
//! doubts, each with a seed of its own. It is then widened by what the model misses even when told the truth.

use vacsim::report::{Range, TableRange, TableReport};
use vacsim::scenario::Doubt;
use vacsim::{Report, Scale, Scenario};

use crate::Error;
use crate::run::ratio;
use crate::runner::Runner;

/// What a range is widened by: a share of the figure, or of a size's growth, to each side, and an amount to both.
#[derive(Clone, Copy)]
struct Margin {
    below: f64,
    above: f64,
    amount: f64,
}

// These are fitted on the recordings under fixtures/apps. Real changes are more widely strewn than simulated ones, and
// real vacuums come later, so the errors are not even.
const AUTOVACUUMS: Margin = Margin { below: 0.06, above: 0.04, amount: 0.4 };
const DEAD_TUPLES: Margin = Margin { below: 0.04, above: 0.12, amount: 15.0 };
const HOT_SHARE: Margin = Margin { below: 0.0, above: 0.0, amount: 0.05 };
const HEAP_PAGES: Margin = Margin { below: 0.05, above: 0.05, amount: 6.0 };
const INDEX_PAGES: Margin = Margin { below: 0.15, above: 0.25, amount: 6.0 };
const BUFFER_ACCESSES: Margin = Margin { below: 0.12, above: 0.25, amount: 100.0 };

/// Gives each table that has a `doubt` its range. `report` is of a whole run of `scenario` with the runner's options.
/// If the runner is stopped, no table gets one.
pub fn add_ranges(scenario: &Scenario, report: &mut Report, runner: &Runner<'_>) -> Result<(), Error> {
    let alternatives = scenario.alternatives();
    // The error of the mean-field model is small beside a range, but an exact run deserves exact ends.
    let is_exact = report.tables.iter().all(|table| table.sampling.scale <= 1.0 && table.sampling.skipped_share == 0.0);
    let scale = if runner.options.scale == Scale::Auto && !is_exact { Scale::Quick } else { runner.options.scale };
    let job = |at: usize| {
        let seed = runner.options.seed.wrapping_add(1000 * (at as u64 + 1));
        Ok((alternatives[at].1.clone(), runner.options.with_seed(seed).with_scale(scale)))
    };
    let others = runner.batch("Finding ranges", alternatives.len(), job, |_, _, report| report.tables)?;
    let Some(others) = others.into_iter().collect::<Option<Vec<_>>>().filter(|others| !others.is_empty()) else {
        return Ok(());
    };
    for (at, table) in report.tables.iter_mut().enumerate() {
        let Some(doubt) = scenario.tables.get(table.source).and_then(|source| source.doubt.as_ref()) else { continue };
        let same = others.iter().filter_map(|tables| tables.get(at)).filter(|other| other.table == table.table);
        let runs: Vec<_> = [&*table].into_iter().chain(same).collect();
        table.range = Some(Box::new(range(&runs, doubt)));
    }
    Ok(())
}

/// The first of the runs is that of the scenario itself.
fn range(runs: &[&TableReport], doubt: &Doubt) -> TableRange {
    let own = runs[0];
    let doubted =
        |margin: Margin| Margin { below: margin.below + doubt.error, above: margin.above + doubt.error, ..margin };
    let of = |figure: &dyn Fn(&TableReport) -> f64, from: f64, margin: Margin| {
        span(runs.iter().map(|run| figure(run)), from, margin)
    };
    let over_time = |series: fn(&TableReport) -> &[u64], from: f64, margin: Margin| {
        let at_time = |at: usize| span(runs.iter().filter_map(|run| Some(*series(run).get(at)? as f64)), from, margin);
        (0..series(own).len()).map(at_time).map(whole).collect()
    };
    let (heap_start, index_start) = (own.heap_pages_start as f64, own.index_pages_start as f64);
    let hot_share = of(&|run| ratio(run.hot_updates as f64, run.updates as f64), 0.0, HOT_SHARE);

    let mut range = TableRange::default();
    range.autovacuums = whole(of(&|run| run.autovacuums as f64, 0.0, doubted(AUTOVACUUMS)));
    range.dead_tuples_mean = whole(of(&|run| run.dead_tuples_mean, 0.0, doubted(DEAD_TUPLES)));
    range.dead_tuples_peak = whole(of(&|run| run.dead_tuples_peak as f64, 0.0, doubted(DEAD_TUPLES)));
    range.hot_share = Range { high: hot_share.high.min(1.0), ..hot_share };
    range.heap_pages = whole(of(&|run| run.heap_pages as f64, heap_start, HEAP_PAGES));
    range.index_pages = whole(of(&|run| run.index_pages as f64, index_start, INDEX_PAGES));
    let accesses = |run: &TableReport| (run.totals.buffer_hits + run.totals.buffer_reads) as f64;
    range.vacuum_buffer_accesses = whole(of(&accesses, 0.0, doubted(BUFFER_ACCESSES)));
    range.narrowed_by.clone_from(&doubt.narrowed_by);
    range.dead_tuples_series = over_time(|run| &run.series.dead_tuples, 0.0, doubted(DEAD_TUPLES));
    range.heap_pages_series = over_time(|run| &run.series.heap_pages, heap_start, HEAP_PAGES);
    range.index_pages_series = over_time(|run| &run.series.index_pages, index_start, INDEX_PAGES);
    range
}

/// From the least of some figures to the greatest, with a margin on how far each is from `from`. What is 0 in every
/// run, such as the dead rows of a table that only takes inserts, is not in doubt.
fn span(figures: impl Iterator<Item = f64> + Clone, from: f64, margin: Margin) -> Range {
    let (least, most) = (figures.clone().fold(f64::MAX, f64::min), figures.fold(0.0, f64::max));
    let beyond = |figure: f64, share: f64| if most > 0.0 { share * (figure - from).abs() + margin.amount } else { 0.0 };
    Range { low: (least - beyond(least, margin.below)).max(0.0), high: most + beyond(most, margin.above) }
}

fn whole(range: Range) -> Range {
    Range { low: range.low.round(), high: range.high.round() }
}

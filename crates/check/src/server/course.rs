//! One run, looked at where the evidence begins and ends.

use std::collections::HashMap;

use vacsim::report::TableReport;
use vacsim::{Error, Report, RunOptions, Scenario, SimTime, Simulation};

use super::{Part, Window};

/// Progress is told so many times in a run.
const STRIDES: f64 = 100.0;

pub(super) struct Course {
    /// The report so far at each mark, in order.
    marks: Vec<(f64, Report)>,
}

/// A prediction, and what it could as well be because the moment of each vacuum is not known.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spread {
    pub(super) low: f64,
    pub(super) value: f64,
    pub(super) high: f64,
}

impl Spread {
    pub(super) fn exactly(value: f64) -> Self {
        Self { low: value, value, high: value }
    }

    /// The median of several runs, and all that they span.
    pub(super) fn of_all(runs: impl Iterator<Item = Self>) -> Self {
        let mut runs: Vec<_> = runs.collect();
        runs.sort_by(|a, b| a.value.total_cmp(&b.value));
        let median = runs.get(runs.len() / 2).copied().unwrap_or_default();
        runs.iter().fold(median, |all, run| Self { low: all.low.min(run.low), high: all.high.max(run.high), ..all })
    }
}

impl Course {
    /// The last mark may be infinite, for a run that ends when it is idle.
    pub(super) fn run(
        scenario: &Scenario,
        options: RunOptions,
        marks_s: &[f64],
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, Error> {
        let (mut simulation, mut marks) = (Simulation::new(scenario, options)?, Vec::new());
        for mark_s in marks_s.iter().copied() {
            match simulation.end().filter(|_| mark_s.is_finite()).map(SimTime::as_secs_f64) {
                Some(end_s) => {
                    let (from_s, stride_s) = (simulation.now().as_secs_f64(), end_s / STRIDES);
                    for stride in 1..=((mark_s - from_s) / stride_s).ceil() as u32 {
                        let next_s = mark_s.min(from_s + f64::from(stride) * stride_s);
                        simulation.run_until(SimTime::from_secs_f64(next_s));
                        progress(next_s / end_s);
                    }
                }
                None if mark_s.is_finite() => simulation.run_until(SimTime::from_secs_f64(mark_s)),
                None => while simulation.run_some() {},
            }
            marks.push((mark_s, simulation.report()));
        }
        Ok(Self { marks })
    }

    pub(super) fn at(&self, mark_s: f64) -> &Report {
        self.marks.iter().find(|(at_s, _)| *at_s >= mark_s).map_or(self.last(), |(_, report)| report)
    }

    pub(super) fn last(&self) -> &Report {
        &self.marks[self.marks.len() - 1].1
    }

    /// The report that a run would have had if it had started with a window, as far as a log is held against it.
    pub(super) fn within(&self, window: Window) -> Report {
        let (before, mut report) = (self.at(window.from_s), self.at(window.to_s).clone());
        if window.from_s == 0.0 {
            return report;
        }
        report.vacuums.retain(|vacuum| vacuum.start_s + vacuum.elapsed_s > window.from_s);
        report.vacuums.iter_mut().for_each(|vacuum| vacuum.start_s -= window.from_s);
        let earlier: HashMap<_, _> =
            before.tables.iter().map(|it| ((&it.database, &it.table), it.totals.count)).collect();
        for table in &mut report.tables {
            table.totals.count -= earlier.get(&(&table.database, &table.table)).unwrap_or(&0);
        }
        report.duration_s -= window.from_s;
        report.io.checkpoints_timed -= before.io.checkpoints_timed;
        report.io.checkpoints_requested -= before.io.checkpoints_requested;
        report
    }

    pub(super) fn tables(&self, part: Part, mark_s: f64) -> impl Iterator<Item = &TableReport> {
        self.at(mark_s)
            .tables
            .iter()
            .filter(move |table| (table.source, table.is_toast) == (part.source, part.is_toast))
    }

    /// A figure at a mark, summed over a part's tables that are still there.
    pub(super) fn level(&self, part: Part, mark_s: f64, figure: impl Fn(&TableReport) -> u64) -> f64 {
        self.tables(part, mark_s).filter(|table| !table.dropped).map(figure).sum::<u64>() as f64
    }

    /// How much a running total rose in a window.
    pub(super) fn rise(&self, part: Part, window: Window, total: impl Fn(&TableReport) -> u64) -> f64 {
        let [from, to] = [window.from_s, window.to_s].map(|mark_s| self.tables(part, mark_s).map(&total).sum::<u64>());
        to.saturating_sub(from) as f64
    }

    /// The points of one of a part's series from a time up to a window's end, each summed over its tables.
    pub(super) fn points(
        &self,
        part: Part,
        from_s: f64,
        window: Window,
        series: impl Fn(&TableReport) -> &[u64],
    ) -> Vec<f64> {
        let times_s = &self.at(window.to_s).series.time_s;
        let first = times_s.partition_point(|at_s| *at_s <= from_s).min(times_s.len().saturating_sub(1));
        let point =
            |at: usize| self.tables(part, window.to_s).filter_map(|table| series(table).get(at)).sum::<u64>() as f64;
        (first..times_s.len()).map(point).collect()
    }

    /// The mean of `n_dead_tup`. After a few vacuums, the server may be anywhere in its cycle, and a short window meets
    /// only a part of that.
    pub(super) fn dead_mean(&self, part: Part, window: Window, change_s: f64) -> Spread {
        let sum = |mark_s: f64| {
            self.tables(part, mark_s).map(|table| table.dead_tuples_mean).sum::<f64>() * self.at(mark_s).duration_s
        };
        let window = Window { to_s: self.at(window.to_s).duration_s, ..window };
        let value = ((sum(window.to_s) - sum(window.from_s)) / window.seconds()).max(0.0);
        let vacuums = self.rise(part, Window { from_s: change_s, ..window }, |table| table.autovacuums);
        if vacuums < 2.0 {
            return Spread::exactly(value);
        }
        let cycle_s = (window.to_s - change_s) / vacuums;
        let from_s = (window.to_s - 2.0 * cycle_s).max(change_s + cycle_s);
        let peak =
            self.points(part, from_s, window, |table| &table.series.dead_tuples_peak).into_iter().fold(value, f64::max);
        // The share of a sawtooth's swing that is left in its mean over so many cycles.
        let cycles = window.seconds() / cycle_s;
        let left = if cycles < 1.0 { 1.0 - 0.75 * cycles } else { 0.25 / cycles };
        Spread { low: value * (1.0 - left), value, high: value + (peak - value) * left }
    }
}

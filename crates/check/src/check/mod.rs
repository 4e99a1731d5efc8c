//! A prediction held against a real log.
//!
//! Counters of one vacuum on an idle table repeat almost to the digit, so there the first and the last vacuum of each
//! table are compared closely. Under a workload no vacuum repeats, so their number and their means are compared, more
//! loosely.

mod cause;
mod figure;
mod gap;
mod pair;
mod result;
mod timing;
mod view;

use std::collections::HashSet;

use vacsim::{Report, Scenario};
use vacsim_pg::human::{counted, duration};

pub(crate) use figure::Sample;
pub use figure::{Figure, Tolerance};
pub use pair::Trace;
use pair::{Pair, Pairing};
pub use result::{Basis, Cause, Check, Comparison, Point, TableCheck, Verdict};
use timing::Timing;
pub(crate) use view::View;
use view::{Stretch, USUAL_MINIMUMS_S};

/// Vacuums of each side that are kept for a chart.
const POINTS: usize = 200;

/// How to check.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CheckOptions {
    /// The share by which any figure may be off, in the place of each one's own.
    pub tolerance: Option<f64>,
    /// The runs to predict from; by default 3, or 1 if nothing is left to chance.
    pub seeds: Option<u64>,
    /// A run is held against a log for the scenario's duration, and not for the log's.
    pub keeps_duration: bool,
}

/// Holds runs of a scenario against a log: one for each seed, and then any at the ends of a capture's range.
///
/// # Panics
///
/// If there is no report.
pub fn check(scenario: &Scenario, reports: &[Report], trace: &Trace, options: CheckOptions) -> Check {
    let (judge, mut pairing) =
        (Judge::new(scenario, &reports[0], trace, options), pair::pairing(scenario, reports, trace));
    let views = judge.views(&mut pairing, trace);
    let mut checked: Vec<_> =
        pairing.pairs.iter().zip(&views).map(|(pair, view)| (judge.table(pair, view), pair, view)).collect();
    checked.retain(|(table, ..)| !table.figures.is_empty());
    checked.sort_by_key(|(table, ..)| std::cmp::Reverse(table.gaps().count()));

    let is_foreign = !pairing.unmatched.is_empty() && pairing.pairs.iter().all(|pair| pair.real.is_empty());
    let agrees = !is_foreign && checked.iter().all(|(table, ..)| table.gaps().next().is_none());
    let causes = match agrees {
        true => Vec::new(),
        false => cause::of(scenario, &reports[0], trace, pairing.unmatched.first().filter(|_| is_foreign), &checked),
    };
    let log_s = trace.span().map(|(_, log_s)| log_s);
    let mut notes = Vec::from_iter(judge.stretch.note(judge.run_s, log_s));
    notes.extend(pairing.notes.iter().cloned().chain(judge.timing.notes()));
    if let Some(first) = pairing.unmatched.first() {
        let tables = counted(pairing.unmatched.len() as u64, "table");
        notes.push(format!("The scenario lacks {tables} that the log has, such as {first}."));
    }
    if pairing.catalog_vacuums > 0 {
        let vacuums = counted(pairing.catalog_vacuums as u64, "vacuum");
        notes.push(format!("The log also has {vacuums} of catalogs, which the scenario lacks."));
    }
    if let Some(example) = trace.summary.unread_examples.first() {
        notes.push(format!("Of the log's entries, {} could not be read. {example}.", trace.summary.unread));
    }
    notes.extend(trace.summary.notes.iter().chain(reports[0].warnings.iter().map(|warning| &warning.message)).cloned());
    let mut seen = HashSet::new();
    let seeds = reports.iter().map(|report| report.seed).filter(|seed| seen.insert(*seed)).collect();
    let tables = checked.into_iter().map(|(table, ..)| table).collect();
    let (run_s, catalog_vacuums) = (judge.run_s, pairing.catalog_vacuums);
    let check = Check { causes, tables, seeds, run_s, log_s, catalog_vacuums, notes, ..Check::default() };
    let verdict = check.verdict_of_figures();
    Check { agrees: verdict == Verdict::Agrees, verdict, ..check }
}

/// Each table's vacuums on both sides, as far as they can be compared.
pub(crate) fn views(scenario: &Scenario, report: &Report, trace: &Trace) -> Vec<View> {
    let mut pairing = pair::pairing(scenario, std::slice::from_ref(report), trace);
    Judge::new(scenario, report, trace, CheckOptions::default()).views(&mut pairing, trace)
}

struct Judge<'a> {
    scenario: &'a Scenario,
    options: CheckOptions,
    stretch: Stretch,
    timing: Timing,
    run_s: f64,
    has_checkpoints: bool,
}

impl<'a> Judge<'a> {
    fn new(scenario: &'a Scenario, report: &Report, trace: &Trace, options: CheckOptions) -> Self {
        let has_checkpoints = report.io.checkpoints_timed + report.io.checkpoints_requested > 0;
        let stretch = Stretch::of(scenario, report, trace);
        let timing = Timing::of(scenario, report, trace, stretch);
        Self { scenario, options, stretch, timing, run_s: report.duration_s, has_checkpoints }
    }

    /// Takes `log_autovacuum_min_duration` from the scenario, unless the log has a shorter vacuum. Failing that, takes
    /// the lowest usual value at which the numbers and sizes of vacuums agree, or else 0.
    fn views(&self, pairing: &mut Pairing, trace: &Trace) -> Vec<View> {
        let stated = |pair: &Pair| {
            let automatic = pair.real.iter().filter(|sample| sample.automatic);
            let shortest_s = automatic.map(|sample| sample[Figure::ElapsedS]).fold(f64::INFINITY, f64::min);
            view::stated_minimum_s(self.scenario, pair).filter(|minimum_s| view::admits(*minimum_s, shortest_s))
        };
        let stated: Vec<_> = pairing.pairs.iter().map(stated).collect();
        let at = |guess_s: f64| -> Vec<_> {
            let view =
                |(pair, own): (&Pair, &Option<f64>)| View::of(pair, self.stretch, self.run_s, own.unwrap_or(guess_s));
            pairing.pairs.iter().zip(&stated).map(view).collect()
        };
        // A minimum that only happens to leave as many vacuums leaves ones of another size.
        let is_telling = |figure, guess_s| {
            figure == Figure::Vacuums
                || (guess_s > 0.0 && matches!(figure, Figure::BufferAccesses | Figure::LpDeadItems))
        };
        let fits = |guess_s: &f64| {
            let mut tables = pairing.pairs.iter().zip(at(*guess_s)).map(|(pair, view)| self.table(pair, &view));
            tables.all(|table| !table.gaps().any(|gap| is_telling(gap.figure, *guess_s)))
        };
        let possible =
            |guess_s: &f64| trace.summary.shortest_s.is_some_and(|shortest_s| view::admits(*guess_s, shortest_s));
        let guess_s = [0.0].into_iter().chain(USUAL_MINIMUMS_S.into_iter().filter(possible)).find(fits).unwrap_or(0.0);
        let views = at(guess_s);
        let stated_s = stated.iter().flatten().copied().fold(0.0, f64::max);
        let name = "log_autovacuum_min_duration";
        if guess_s > 0.0 {
            pairing.notes.push(format!(
                "The log has no vacuum shorter than {}, so that was taken for {name} and shorter predicted ones were \
                 left out. Give the real value with --set.",
                duration(guess_s)
            ));
        } else if stated_s > 0.0 {
            pairing
                .notes
                .push(format!("Predicted vacuums shorter than {name} ({}) were left out.", duration(stated_s)));
        }
        views
    }

    fn is_running(&self) -> bool {
        !self.scenario.workloads.is_empty()
    }

    fn table(&self, pair: &Pair, view: &View) -> TableCheck {
        let mut figures: Vec<_> = self.count(view).into_iter().collect();
        let fewest = view.predicted.iter().map(Vec::len).fold(view.real.len(), usize::min);
        let bases: &[Basis] = match () {
            _ if self.is_running() || pair.is_pool => &[Basis::Mean],
            _ if fewest > 1 => &[Basis::First, Basis::Last],
            _ => &[Basis::First],
        };
        for &basis in bases {
            // Vacuums grow as a fresh table does, so one more at the end would shift the mean.
            let is_aligned = matches!(self.stretch, Stretch::Start { .. });
            let take = |samples: &[Sample], other: usize| match basis {
                Basis::Mean if is_aligned && samples.len() == other + 1 && other > 0 => {
                    Some(Sample::mean(&samples[..other]))
                }
                Basis::Mean => (!samples.is_empty()).then(|| Sample::mean(samples)),
                Basis::Last => samples.last().copied(),
                _ => samples.first().copied(),
            };
            let predicted: Vec<_> = view.predicted.iter().filter_map(|seed| take(seed, view.real.len())).collect();
            let most = view.predicted.iter().map(Vec::len).max().unwrap_or(0);
            let Some(real) = take(&view.real, most) else { continue };
            figures.extend(Figure::ALL[1..].iter().filter_map(|&figure| {
                let grain = figure.grain(pair.scale);
                let stated = predicted.iter().map(|seed| seed[figure]).filter(|value| !value.is_nan());
                let values = stated.map(|value| [value - grain, value, value + grain]);
                self.compare(figure, basis, &values.collect::<Vec<_>>(), real[figure], real[Figure::CpuS])
            }));
        }
        let has_items = view.real.iter().any(|sample| !sample[Figure::LpDeadItems].is_nan());
        let points = |samples: &[Sample]| {
            let point =
                |s: &Sample| Point { end_s: s.end_s(), elapsed_s: s[Figure::ElapsedS], dead_tuples: s.dead(has_items) };
            samples.iter().step_by(samples.len().div_ceil(POINTS).max(1)).map(point).collect()
        };
        let (predicted, real) = (points(&view.predicted[0]), points(&view.real));
        let longest_s = view.real.iter().map(|sample| sample[Figure::ElapsedS]).fold(0.0, f64::max);
        TableCheck { database: pair.database.clone(), table: pair.name.clone(), figures, predicted, real, longest_s }
    }

    fn count(&self, view: &View) -> Option<Comparison> {
        let count = self.compare(Figure::Vacuums, Basis::Total, &view.counts, view.real.len() as f64, 0.0)?;
        // Without times, a table that only the log vacuums is still a gap.
        let is_known = self.stretch != Stretch::Untimed || count.predicted == 0.0;
        Some(Comparison { agrees: count.agrees.filter(|_| is_known), ..count })
    }

    /// Each seed gives the least, the likeliest and the greatest value.
    fn compare(&self, figure: Figure, basis: Basis, seeds: &[[f64; 3]], real: f64, cpu_s: f64) -> Option<Comparison> {
        let mut values: Vec<_> = seeds.iter().map(|[_, value, _]| *value).collect();
        values.sort_by(f64::total_cmp);
        let predicted =
            *values.get(values.len() / 2).filter(|value| !real.is_nan() && (**value > 0.0 || real > 0.0))?;
        // Which pages get a full-page image depends on just when a checkpoint starts.
        let is_loose =
            self.is_running() || (self.has_checkpoints && matches!(figure, Figure::WalFpi | Figure::WalBytes));
        let agrees = figure.tolerance(is_loose).filter(|_| self.timing.decides(figure)).map(|tolerance| {
            let slack = match (figure, self.stretch) {
                // Time awake belongs to the machine.
                (Figure::ElapsedS, _) => tolerance.slack + (cpu_s / 2.0).max(0.0),
                (Figure::Vacuums, Stretch::Rates { log_s }) => tolerance.slack * (log_s / self.run_s).max(1.0),
                _ => tolerance.slack,
            };
            let (low, high) =
                seeds.iter().fold((f64::INFINITY, 0.0f64), |(low, high), s| (low.min(s[0]), high.max(s[2])));
            (low - real).max(real - high) <= self.options.tolerance.unwrap_or(tolerance.share) * real + slack
        });
        Some(Comparison { figure, basis, predicted, real, error: (real > 0.0).then(|| predicted / real - 1.0), agrees })
    }
}

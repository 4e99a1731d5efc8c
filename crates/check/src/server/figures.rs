//! The figures that samples of the statistics give, predicted and real.

use std::collections::BTreeMap;

use vacsim::Scenario;

use super::course::{Course, Spread};
use super::{Measured, Part, Window};
use crate::check::{Basis, Check, CheckOptions, Comparison, Figure, TableCheck};

/// A difference of fewer dead tuples than this says nothing of the time of a change.
const FEW_DEAD: f64 = 1000.0;

/// Adds them to a check of the log, or to an empty one. An idle table has none.
pub(super) fn add(
    check: &mut Check,
    scenario: &Scenario,
    measured: &BTreeMap<Part, Measured>,
    courses: &[Course],
    window: Window,
    change_s: f64,
    options: CheckOptions,
) {
    for (part, real) in measured.iter().filter(|(part, _)| !part.is_toast) {
        let predicted = |figure: &dyn Fn(&Course) -> f64| {
            Spread::of_all(courses.iter().map(|course| Spread::exactly(figure(course))))
        };
        let writes =
            predicted(&|course| course.rise(*part, window, |table| table.inserts + table.updates + table.deletes));
        let vacuums = predicted(&|course| course.rise(*part, window, |table| table.autovacuums));
        if writes.high + vacuums.high + real.counts.writes() + real.counts.autovacuums == 0.0 {
            continue;
        }
        let hot_share = |course: &Course| {
            course.rise(*part, window, |it| it.hot_updates) / course.rise(*part, window, |it| it.updates).max(1.0)
        };
        let dead = Spread::of_all(courses.iter().map(|course| course.dead_mean(*part, window, change_s)));
        let figures = [
            (Figure::Vacuums, vacuums, Some(real.counts.autovacuums)),
            (Figure::DeadTuplesMean, dead, Some(real.dead_mean)),
            (
                Figure::HeapPagesAtEnd,
                predicted(&|course| course.level(*part, window.to_s, |it| it.heap_pages)),
                real.heap_pages,
            ),
            (
                Figure::IndexPagesAtEnd,
                predicted(&|course| course.level(*part, window.to_s, |it| it.index_pages)),
                real.index_pages,
            ),
            (Figure::Writes, writes, Some(real.counts.writes())),
            (
                Figure::HotShare,
                predicted(&hot_share),
                Some(real.counts.hot_updates / real.counts.updates).filter(|it| it.is_finite()),
            ),
        ];
        let figures =
            figures.into_iter().filter_map(|(figure, predicted, real)| compare(figure, predicted, real?, options));

        let table = &scenario.tables[part.source];
        let position = check.position_of(table).unwrap_or_else(|| {
            check.tables.push(TableCheck {
                database: table.database().to_owned(),
                table: table.qualified_name(),
                ..TableCheck::default()
            });
            check.tables.len() - 1
        });
        // The statistics count every vacuum, and a log only those that took long enough.
        let own = &mut check.tables[position].figures;
        own.retain(|comparison| comparison.figure != Figure::Vacuums);
        own.splice(0..0, figures);
    }
    check.tables.sort_by_key(|table| std::cmp::Reverse(table.gaps().count()));
}

fn compare(figure: Figure, predicted: Spread, real: f64, options: CheckOptions) -> Option<Comparison> {
    let agrees = figure.tolerance(true).map(|tolerance| {
        (predicted.low - real).max(real - predicted.high)
            <= options.tolerance.unwrap_or(tolerance.share) * real + tolerance.slack
    });
    let error = (real > 0.0).then(|| predicted.value / real - 1.0);
    (predicted.value > 0.0 || real > 0.0).then_some(Comparison {
        figure,
        basis: Basis::Total,
        predicted: predicted.value,
        real,
        error,
        agrees,
    })
}

/// How far a run's dead tuples are from the real ones.
pub(super) fn misfit(measured: &BTreeMap<Part, Measured>, course: &Course, window: Window, change_s: f64) -> f64 {
    let off = |(part, real): (&Part, &Measured)| {
        let Spread { low, high, .. } = course.dead_mean(*part, window, change_s);
        ((real.dead_mean + FEW_DEAD) / (real.dead_mean.max(low).min(high) + FEW_DEAD)).ln().abs()
    };
    measured.iter().map(off).sum()
}

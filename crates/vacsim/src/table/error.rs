//! How far a table's figures may be from those of the exact engine. About nine in ten lie within the error.

use crate::report::{SamplingError, TableReport};

/// A miniature counts whole weighted pages and rows, so a figure that rests on n of them is uncertain by about one part
/// in the square root of n. These are the multiples of that.
const MINIATURE: SamplingError = SamplingError {
    dead_tuples_mean: 1.5,
    heap_pages: 0.5,
    index_pages: 0.8,
    vacuums: 1.2,
    vacuum_seconds: 2.5,
    all_visible_share: 1.1,
};

/// About the ninth decile of the mean-field model's errors on busy tables, on the random servers of `accuracy servers`.
const MEAN_FIELD: SamplingError = SamplingError {
    dead_tuples_mean: 0.3,
    heap_pages: 0.06,
    index_pages: 0.2,
    vacuums: 0.13,
    vacuum_seconds: 0.4,
    all_visible_share: 0.1,
};

pub(super) fn of_miniature(weight: f64, report: &TableReport) -> SamplingError {
    if weight <= 1.0 || report.dropped {
        return SamplingError::default();
    }
    let of =
        |multiple: f64, real_count: f64| multiple * ((1.0 - weight.recip()) / (real_count / weight).max(1.0)).sqrt();
    let (heap_pages, index_pages) =
        (report.heap_pages as f64, report.index_pages as f64 / report.indexes.len().max(1) as f64);
    let error = SamplingError {
        dead_tuples_mean: of(MINIATURE.dead_tuples_mean, report.dead_tuples_mean),
        heap_pages: of(MINIATURE.heap_pages, heap_pages),
        index_pages: of(MINIATURE.index_pages, index_pages),
        vacuums: of(MINIATURE.vacuums, report.dead_tuples_mean.max(heap_pages)),
        vacuum_seconds: of(MINIATURE.vacuum_seconds, heap_pages),
        all_visible_share: of(MINIATURE.all_visible_share, heap_pages),
    };
    with_last_vacuum(error, report)
}

pub(super) fn of_mean_field(report: &TableReport) -> SamplingError {
    let is_written = report.inserts + report.updates + report.deletes + report.totals.count > 0;
    if is_written && !report.dropped { with_last_vacuum(MEAN_FIELD, report) } else { SamplingError::default() }
}

/// Whether the last vacuum ends within the run is a matter of chance.
fn with_last_vacuum(error: SamplingError, report: &TableReport) -> SamplingError {
    let one = (report.totals.count.max(1) as f64).recip();
    SamplingError { vacuums: error.vacuums.hypot(one), vacuum_seconds: error.vacuum_seconds.hypot(one / 2.0), ..error }
}

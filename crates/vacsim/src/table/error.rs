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

/// What makes a table harder for the mean-field model.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// Statements or the stages of a life take its rows by their age.
    pub(super) goes_by_age: bool,
    pub(super) has_growing_rows: bool,
    pub(super) has_toast: bool,
    pub(super) is_partition: bool,
}

/// Below so many pages, single ones matter.
const FEW_PAGES: u64 = 150;

/// The ninth deciles of the mean-field model's errors on random tables of each shape, in the order of the fields of
/// [`SamplingError`]. A table has the largest of those that apply to it.
const OF_ANY: [f64; 6] = [0.10, 0.04, 0.15, 0.08, 0.22, 0.06];
const BY_AGE: [f64; 6] = [0.18, 0.06, 0.17, 0.12, 0.38, 0.09];
const OF_GROWING_ROWS: [f64; 6] = [0.23, 0.08, 0.05, 0.33, 0.51, 0.07];
const WITH_TOAST: [f64; 6] = [0.28, 0.20, 0.20, 0.16, 0.48, 0.06];
const OF_PARTITION: [f64; 6] = [0.55, 0.12, 0.40, 0.06, 0.30, 0.08];
const OF_FEW_PAGES: [f64; 6] = [0.15, 0.24, 0.18, 0.06, 0.90, 0.13];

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

pub(super) fn of_mean_field(shape: Shape, report: &TableReport) -> SamplingError {
    if report.dropped || report.inserts + report.updates + report.deletes + report.totals.count == 0 {
        return SamplingError::default();
    }
    let errors = [
        (true, OF_ANY),
        (shape.goes_by_age, BY_AGE),
        (shape.has_growing_rows, OF_GROWING_ROWS),
        (shape.has_toast, WITH_TOAST),
        (shape.is_partition, OF_PARTITION),
        (report.heap_pages < FEW_PAGES, OF_FEW_PAGES),
    ];
    let largest = |at: usize| errors.iter().filter(|(applies, _)| *applies).map(|(_, of)| of[at]).fold(0.0, f64::max);
    let [dead_tuples_mean, heap_pages, index_pages, vacuums, vacuum_seconds, all_visible_share] =
        std::array::from_fn(largest);
    with_last_vacuum(
        SamplingError { dead_tuples_mean, heap_pages, index_pages, vacuums, vacuum_seconds, all_visible_share },
        report,
    )
}

/// Whether the last vacuum ends within the run is a matter of chance.
fn with_last_vacuum(error: SamplingError, report: &TableReport) -> SamplingError {
    let one = (report.totals.count.max(1) as f64).recip();
    SamplingError { vacuums: error.vacuums.hypot(one), vacuum_seconds: error.vacuum_seconds.hypot(one / 2.0), ..error }
}

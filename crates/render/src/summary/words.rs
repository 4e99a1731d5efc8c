//! Words and figures that every summary shares.

use vacsim::report::{Cause, PhaseTimes, Range, TimeSplit};
use vacsim_pg::human::{self, percent};

/// A label and its sentence.
pub(crate) type Fact = (&'static str, String);

pub(super) fn cause_name(cause: Cause) -> &'static str {
    match cause {
        Cause::DeadTuples => "dead tuples",
        Cause::Inserts => "inserts",
        Cause::XidAge => "XID age",
        Cause::MultixactAge => "multixact age",
        Cause::Manual => "manual",
        _ => "other trigger",
    }
}

/// Vacuum's phases, in their order.
pub(crate) const PHASES: [&str; 5] = ["scan heap", "vacuum indexes", "vacuum heap", "cleanup", "truncate"];

/// The seconds of each of [`PHASES`].
pub(crate) fn phase_seconds(phases: &PhaseTimes) -> [f64; 5] {
    [phases.scan_heap_s, phases.vacuum_indexes_s, phases.vacuum_heap_s, phases.cleanup_s, phases.truncate_s]
}

pub(super) fn time_parts(time: &TimeSplit) -> [(&'static str, f64); 4] {
    [("sleep", time.sleep_s), ("CPU", time.cpu_s), ("I/O", time.io_s), ("lock wait", time.lock_s)]
}

/// `part` of `whole`; of nothing, a dash.
pub(super) fn share(part: f64, whole: f64) -> String {
    percent(part / whole)
}

pub(super) fn amount(figure: u64) -> String {
    human::number(figure as f64)
}

/// The clauses that apply, as one sentence.
pub(super) fn clauses(parts: impl IntoIterator<Item = Option<String>>, separator: &str) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(separator)
}

pub(super) fn whole(figure: f64) -> String {
    human::number(figure.round())
}

pub(super) fn size_of(pages: f64) -> String {
    human::pages(pages.round() as u64)
}

/// `3 to 5`, or `4` if both ends read alike.
pub(super) fn between(range: Range, write: fn(f64) -> String) -> String {
    let (low, high) = (write(range.low), write(range.high));
    if low == high { low } else { format!("{low} to {high}") }
}

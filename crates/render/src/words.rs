//! Words and figures that every page shares.

use vacsim::report::{Cause, PhaseTimes, Range, TimeSplit};
use vacsim_check::{Basis, Comparison, TableCheck};
use vacsim_pg::human::{self, NONE, percent};

/// What comes later than this is as good as never.
pub(crate) const CENTURY_S: f64 = 100.0 * 365.0 * 86_400.0;

/// A label and its sentence.
pub(crate) type Fact = (&'static str, String);

pub(crate) fn cause_name(cause: Cause) -> &'static str {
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

pub(crate) fn time_parts(time: &TimeSplit) -> [(&'static str, f64); 4] {
    [("sleep", time.sleep_s), ("CPU", time.cpu_s), ("I/O", time.io_s), ("lock wait", time.lock_s)]
}

/// `part` of `whole`; of nothing, a dash.
pub(crate) fn share(part: f64, whole: f64) -> String {
    percent(part / whole)
}

pub(crate) fn amount(figure: u64) -> String {
    human::number(figure as f64)
}

/// The clauses that apply, as one sentence.
pub(crate) fn clauses(parts: impl IntoIterator<Item = Option<String>>, separator: &str) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(separator)
}

pub(crate) fn whole(figure: f64) -> String {
    human::number(figure.round())
}

pub(crate) fn size_of(pages: f64) -> String {
    human::pages(pages.round() as u64)
}

/// `3 to 5`, or `4` if both ends read alike.
pub(crate) fn between(range: Range, write: fn(f64) -> String) -> String {
    let (low, high) = (write(range.low), write(range.high));
    if low == high { low } else { format!("{low} to {high}") }
}

pub(crate) fn or_none<T>(figure: Option<T>, write: impl Fn(T) -> String) -> String {
    figure.map_or(NONE.to_owned(), write)
}

/// The name of a figure that was checked.
pub(crate) fn label(table: &TableCheck, comparison: &Comparison) -> String {
    let has_last = table.figures.iter().any(|other| other.basis == Basis::Last);
    let basis = match comparison.basis {
        Basis::First if has_last => "first: ",
        Basis::Last => "last: ",
        Basis::Mean => "mean: ",
        _ => "",
    };
    format!("{basis}{}", comparison.figure.label())
}

/// How far wraparound is, without a vacuum to move it.
pub(crate) fn time_to_stop(days: f64) -> String {
    match days * 86_400.0 {
        0.0 => "writes are refused".to_owned(),
        CENTURY_S.. => "over a century left".to_owned(),
        left_s => format!("{} left without further freezing", human::duration(left_s)),
    }
}

//! The sentences that reconcile a chart with the figures beside it.

use std::collections::HashSet;

use vacsim::report::{Cause, TableReport};
use vacsim_pg::human::{byte_rate, bytes, duration, number};
use vacsim_pg::page::PAGE_BYTES;

use super::Subject;
use super::side::Side;

/// The model's error is stated if it reaches this share of the figure.
const STATED_ERROR: f64 = 0.005;

/// What differs between the runs is said of the last, which is the one in question.
pub(super) fn of(subject: Subject, sides: &[Side<'_>]) -> Vec<String> {
    let Some(last) = sides.last() else { return Vec::new() };
    let notes = match subject {
        Subject::DeadTuples => match sides {
            [only] => vec![other_cause(only), dead_error(only, "The run's mean is")],
            _ => {
                vec![averaging(last), dead_peaks(sides), other_cause(last), dead_error(last, "The last run's mean is")]
            }
        },
        Subject::Size => vec![size_error(last)],
        Subject::VacuumIo => vec![averaging(last), Some(io_peaks(sides))],
        Subject::Workers => vec![averaging(last)],
        _ => Vec::new(),
    };
    notes.into_iter().flatten().collect()
}

fn averaging(side: &Side<'_>) -> Option<String> {
    let [first_s, second_s] = side.report.series.time_s.first_chunk()?;
    Some(format!("Each point is the mean over {}.", duration(second_s - first_s)))
}

fn of_each(sides: &[Side<'_>], figure: impl Fn(&Side<'_>) -> String) -> String {
    match sides {
        [only] => figure(only),
        [first, second] => format!("{} before and {} after", figure(first), figure(second)),
        _ => sides.iter().map(|side| format!("{} ({})", figure(side), side.label)).collect::<Vec<_>>().join(", "),
    }
}

fn io_peaks(sides: &[Side<'_>]) -> String {
    let peaks = of_each(sides, |side| byte_rate(side.report.io.vacuum_peak_bytes_s as f64));
    format!("The peak over ten seconds is {peaks}.")
}

/// A comparison draws only the means, which a short peak hardly moves.
fn dead_peaks(sides: &[Side<'_>]) -> Option<String> {
    let peak = |side: &Side<'_>| side.tables().iter().map(|table| table.dead_tuples_peak).max().unwrap_or(0);
    let whose = if sides.last()?.tables().len() > 1 { "highest peak of a table" } else { "peak" };
    Some(format!("The {whose} is {}.", of_each(sides, |side| number(peak(side) as f64))))
}

/// Why dead tuples fall before they reach their trigger.
fn other_cause(side: &Side<'_>) -> Option<String> {
    let tables = side.tables();
    let names: HashSet<_> = tables.iter().map(|table| (&table.database, &table.table)).collect();
    let vacuums =
        side.report.vacuums.iter().filter(|it| !side.is_server() && names.contains(&(&it.database, &it.table)));
    let causes: Vec<_> = vacuums.map(|vacuum| vacuum.cause).collect();
    let starters = [
        (Cause::Inserts, "Inserts start"),
        (Cause::XidAge, "XID age forces"),
        (Cause::MultixactAge, "Multixact age forces"),
        (Cause::Manual, "A manual VACUUM makes"),
    ];
    let count = |cause: Cause| causes.iter().filter(|it| **it == cause).count();
    let (_, starter) = starters.into_iter().find(|(cause, _)| 2 * count(*cause) > causes.len())?;
    Some(format!("{starter} most of these vacuums, before dead tuples reach their trigger."))
}

fn dead_error(side: &Side<'_>, lead: &str) -> Option<String> {
    let (mean, error) = with_error(side, |it| vec![(it.dead_tuples_mean, it.sampling.error.dead_tuples_mean)])?;
    let [mean, error] = [mean, error].map(|tuples| number(tuples.round()));
    Some(format!("{lead} {mean}, with a model error of ±{error}."))
}

fn size_error(side: &Side<'_>) -> Option<String> {
    let (pages, error) = with_error(side, |table| {
        let error = table.sampling.error;
        vec![(table.heap_pages as f64, error.heap_pages), (table.index_pages as f64, error.index_pages)]
    })?;
    let [size, error] = [pages, error].map(|pages| bytes(pages * f64::from(PAGE_BYTES)));
    Some(format!("It ends at {size}, with a model error of ±{error}."))
}

/// The sum of some figures of the chosen tables, each given with its error as a share, and the error of that sum.
fn with_error(side: &Side<'_>, parts: fn(&TableReport) -> Vec<(f64, f64)>) -> Option<(f64, f64)> {
    let parts = side.tables().into_iter().flat_map(parts);
    let (sum, error) = parts.fold((0.0, 0.0), |(sum, error), (part, share)| (sum + part, error + part * share));
    (!side.is_server() && error >= (STATED_ERROR * sum).max(1.0)).then_some((sum, error))
}

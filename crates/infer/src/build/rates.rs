//! The rate of a workload: the window's mean, or each change in a history.

use vacsim::SimTime;
use vacsim::scenario::{RateChange, Statement, Workload, limits};
use vacsim_ingest::statistics::{Counters, Reading};

use super::period::Period;
use crate::math::{ratio, rounded, whole_millis};
use crate::observed::{Observed, window};

/// More clients than this change little, and each has an insert target of its own to simulate.
const MAX_CLIENTS: u32 = 16;
/// A rate within this share of the one before is not written as a change; the two intervals get their mean.
const SAME_RATE: f64 = 0.02;

/// `rows` takes its rows from some counts. `None` if the statement would never run.
pub(super) fn workload(
    observed: &Observed<'_>,
    period: Period<'_>,
    statement: Statement,
    rows: &dyn Fn(&Counters) -> f64,
) -> Option<Workload> {
    let at_once = f64::from(statement.rows.unwrap_or(1));
    let rate = |rows: f64, seconds: f64| rounded(ratio(rows, seconds).clamp(0.0, limits::RATE * 0.999) / at_once);
    let mut workload = Workload::new(0.0, vec![statement]);
    match period {
        Period::Future | Period::Window { .. } => {
            let totals = &observed.totals;
            workload.rate = rate(rows(&totals.counts), totals.seconds);
        }
        Period::History { readings, start_s } => {
            for (at_s, rows, seconds) in stretches(readings, rows) {
                let at = if at_s - start_s < 0.001 { SimTime::ZERO } else { whole_millis(at_s - start_s) };
                match workload.changes.last_mut() {
                    _ if at == SimTime::ZERO => workload.rate = rate(rows, seconds),
                    Some(last) if last.at >= at => last.rate = rate(rows, seconds),
                    _ => workload.changes.push(RateChange::new(at, rate(rows, seconds))),
                }
            }
        }
    }
    let peak = workload.changes.iter().map(|change| change.rate).fold(workload.rate, f64::max);
    let clients = observed.database.clients.min(MAX_CLIENTS).min(peak as u32);
    workload.clients = Some(clients).filter(|clients| *clients > 1);
    (peak > 0.0).then_some(workload)
}

/// Its transactions a second, with the pauses of one that recurs.
pub(super) fn mean(workload: &Workload) -> f64 {
    workload.rate * workload.recurs.map_or(1.0, |it| it.length.as_secs_f64() / it.every.as_secs_f64())
}

/// The start, rows and length of each stretch of a steady rate. An interval with a reset keeps the rate before it.
fn stretches(readings: &[Reading], rows: &dyn Fn(&Counters) -> f64) -> Vec<(f64, f64, f64)> {
    let mut stretches: Vec<(f64, f64, f64)> = Vec::new();
    for interval in window::intervals(readings) {
        let (count, seconds) = (rows(&interval.counts), interval.seconds());
        match stretches.last_mut() {
            Some((_, sum, length)) if (count / seconds - *sum / *length).abs() <= SAME_RATE * *sum / *length => {
                (*sum, *length) = (*sum + count, *length + seconds);
            }
            _ => stretches.push((interval.from.at_s, count, seconds)),
        }
    }
    stretches
}

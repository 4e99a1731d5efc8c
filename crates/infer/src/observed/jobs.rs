//! Statements that update many rows at once, at an interval.
//!
//! A batch is not a stream of the same rate. Its dead rows come all at once, and none of its updates can use the room
//! that another has freed.

use std::collections::HashMap;

use vacsim::SimTime;
use vacsim_ingest::statistics::{MIN_BATCH_ROWS, StatementCount};

use super::table::Observed;
use super::window;
use crate::math::{median, ratio, whole_millis};

/// Batches that come more often are as good as a stream, and would pass the limit on a step's repeats in a long run.
pub(crate) const MIN_SCHEDULE_S: f64 = 10.0;
/// A statement with so many calls in the window has a rate.
const TELLING_CALLS: f64 = 30.0;

/// When a statement runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Schedule {
    pub(crate) every_s: f64,
    /// The Unix time of one of its runs.
    pub(crate) ran_at_s: f64,
    /// The rows of each.
    pub(crate) rows: f64,
    /// If its period is a guess, the least that the window allows.
    pub(crate) least_s: Option<f64>,
}

impl Schedule {
    /// With a factor on a period that is a guess.
    pub(crate) fn stretched(self, factor: f64) -> Self {
        Self {
            every_s: self.least_s.map_or(self.every_s, |least_s| (self.every_s * factor).max(least_s).round()),
            ..self
        }
    }

    /// The time from its last run to a Unix time.
    pub(crate) fn since_s(self, at_s: f64) -> f64 {
        (at_s - self.ran_at_s).rem_euclid(self.every_s)
    }

    /// Its first run on a clock that starts at a Unix time.
    pub(crate) fn next(self, start_s: f64) -> SimTime {
        whole_millis((self.ran_at_s - start_s).rem_euclid(self.every_s).round())
    }
}

/// `None` unless the statement ran in the window, as a batch.
pub(crate) fn schedule(observed: &Observed<'_>, statement: &StatementCount) -> Option<Schedule> {
    let statements = &observed.statements;
    let calls = statements.recent(statement.verb).find(|recent| recent.id == statement.id)?.calls;
    let rows = statement.rows / calls;
    if rows < MIN_BATCH_ROWS {
        return None;
    }
    let counted = observed.database.runs(statement.query_id());
    // A statement is counted from the time when it has written many rows a call, and then with all its earlier calls.
    let mut runs: Vec<_> = counted.iter().map(|run| ((run.from_s + run.to_s) / 2.0, run.calls.min(calls))).collect();
    if runs.is_empty() {
        runs = leaps_s(observed, rows, calls as usize).into_iter().map(|at_s| (at_s, 1.0)).collect();
        // Leaps show the times of only a few calls.
        runs.retain(|_| statements.seconds >= MIN_SCHEDULE_S * calls);
    }
    // A job may call its statement several times in a row.
    let steps_s = counted.iter().map(|run| run.to_s - run.from_s).collect();
    let step_s =
        median(steps_s).unwrap_or(window::intervals(observed.readings).map(|it| it.seconds()).fold(f64::MAX, f64::min));
    let jobs = runs.chunk_by(|a, b| b.0 - a.0 < 1.5 * step_s);
    let (times_s, lengths_s): (Vec<_>, Vec<_>) = jobs.map(|job| (job[0].0, job[job.len() - 1].0 - job[0].0)).unzip();
    let rows = rows * ratio(runs.iter().map(|(_, calls)| calls).sum(), times_s.len() as f64);
    let (first_s, ran_at_s) = (*times_s.first()?, *times_s.last()?);
    let schedule = match times_s.len() {
        1 => seen_once(observed, statement, ran_at_s, rows),
        runs => Schedule { every_s: ((ran_at_s - first_s) / (runs - 1) as f64).round(), ran_at_s, rows, least_s: None },
    };
    // Samples must have seen it rest for most of the time.
    let rests = 2.0 * (lengths_s.iter().sum::<f64>() + step_s * times_s.len() as f64) <= observed.statements.seconds;
    (rests && schedule.every_s >= MIN_SCHEDULE_S).then_some(schedule)
}

/// A job that wrote so many rows with a statement, at only one time in the window.
pub(crate) fn seen_once(observed: &Observed<'_>, statement: &StatementCount, ran_at_s: f64, rows: f64) -> Schedule {
    let from_s = observed.database.statements_at_s.first().map_or(observed.first().at_s, |at_s| *at_s);
    let quiet_s = (ran_at_s - from_s).max(observed.last().at_s - ran_at_s).max(MIN_SCHEDULE_S);
    let calls = (rows * ratio(statement.calls, statement.rows)).round().max(1.0);
    match mean_interval_s(observed, statement, ran_at_s, calls) {
        Some(mean_s) => Schedule { every_s: mean_s.max(quiet_s).round(), ran_at_s, rows, least_s: None },
        None => Schedule { every_s: window::likely_period_s(quiet_s).round(), ran_at_s, rows, least_s: Some(quiet_s) },
    }
}

/// The times at which the table's count of updates leapt by about a batch: those of the greatest so many leaps.
fn leaps_s(observed: &Observed<'_>, rows: f64, most: usize) -> Vec<f64> {
    let intervals = || window::intervals(observed.readings);
    let usual_s = median(intervals().map(|it| ratio(it.counts.updates, it.seconds())).collect()).unwrap_or_default();
    let leap =
        |it: window::Interval<'_>| (it.counts.updates - usual_s * it.seconds(), (it.from.at_s + it.to.at_s) / 2.0);
    let mut leaps: Vec<_> = intervals().map(leap).filter(|(excess, _)| *excess > rows / 2.0).collect();
    leaps.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut times_s: Vec<_> = leaps.into_iter().take(most).map(|(_, at_s)| at_s).collect();
    times_s.sort_by(f64::total_cmp);
    times_s
}

/// Since the last reset, of a job that ran at a Unix time with so many calls. Its first run came anywhere in one period.
pub(crate) fn mean_interval_s(
    observed: &Observed<'_>,
    statement: &StatementCount,
    ran_at_s: f64,
    calls: f64,
) -> Option<f64> {
    let runs = observed.statements.total(&statement.id)?.calls / calls;
    let ran_s = traffic_s(observed)? - (observed.last().at_s - ran_at_s);
    (runs >= 2.0 && ran_s > 0.0).then(|| ran_s / (runs - 0.5))
}

/// How long the statements have been counted: the time that the calls of the usual one would take at its present rate.
fn traffic_s(observed: &Observed<'_>) -> Option<f64> {
    let [before, .., after] = &observed.database.statements[..] else { return None };
    let earlier: HashMap<_, _> = before.iter().map(|total| (&total.id, total.calls)).collect();
    let seconds = |total: &StatementCount| {
        let recent = total.calls - earlier.get(&total.id)?;
        (recent >= TELLING_CALLS).then(|| ratio(total.calls, observed.statements.per_s(recent)))
    };
    median(after.iter().filter_map(seconds).collect())
}

//! A table's readings over the window: their intervals, their sums and their rhythm.

use vacsim::scenario::limits;
use vacsim_ingest::statistics::{Counters, MIN_BATCH_ROWS, Reading, Relation, State};

use crate::math::{ratio, share};

/// A batch of deletes has at least the inserts of this many seconds.
const MIN_BATCH_S: f64 = 1.5;
/// The window is cut into this many parts to see how far a rate wanders.
const RATE_PARTS: usize = 6;

pub(crate) const DAY_S: f64 = 86_400.0;
/// A table whose inserts all fail is still given a few rows.
const MAX_ROLLBACK: f64 = 0.99;

/// The time between two readings with no reset between them.
pub(crate) struct Interval<'a> {
    pub(crate) from: &'a Reading,
    pub(crate) to: &'a Reading,
    pub(crate) counts: Counters,
}

/// Sums over some intervals.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Totals {
    pub(crate) seconds: f64,
    pub(crate) counts: Counters,
    pub(crate) dead_mean: f64,
    pub(crate) rows_mean: f64,
}

/// Deletes that come in bursts, with none between them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bursts {
    /// The rows of one, on average.
    pub(crate) rows: f64,
    /// The time between them, if there were two or more.
    pub(crate) every_s: Option<f64>,
    /// The longer of the times before the first and after the last. They cannot come more often than this.
    pub(crate) quiet_s: f64,
    /// The Unix time of the last.
    pub(crate) last_at_s: f64,
}

impl Interval<'_> {
    pub(crate) fn seconds(&self) -> f64 {
        self.to.at_s - self.from.at_s
    }
}

impl Totals {
    pub(crate) fn per_s(&self, count: f64) -> f64 {
        ratio(count, self.seconds)
    }
}

/// Live rows. After a reset `n_live_tup` counts from 0 until the next vacuum or analyze, but `reltuples` survives.
pub(crate) fn rows(state: &State) -> f64 {
    let is_counted = state.counters.vacuums() + state.counters.analyzes > 0.0;
    let survivor = state.class.filter(|_| !is_counted).map_or(0.0, |class| class.tuples);
    state.live.max(survivor).clamp(0.0, limits::ROWS as f64)
}

/// The same at a relation's last reading.
pub(crate) fn last_rows(relation: &Relation) -> f64 {
    relation.readings.last().map_or(0.0, |last| rows(&last.state))
}

pub(crate) fn intervals(readings: &[Reading]) -> impl Iterator<Item = Interval<'_>> {
    readings.windows(2).filter_map(|pair| {
        let (from, to) = (&pair[0], &pair[1]);
        Some(Interval { from, to, counts: to.since(from)? })
    })
}

pub(crate) fn totals(readings: &[Reading]) -> Totals {
    let mut counts = Counters { newpage_updates: Some(0.0), ..Counters::default() };
    let (mut seconds, mut dead_seconds, mut row_seconds) = (0.0, 0.0, 0.0);
    for interval in intervals(readings) {
        let (from, to) = (&interval.from.state, &interval.to.state);
        seconds += interval.seconds();
        counts = counts.combine(&interval.counts, |sum, count| sum + count);
        dead_seconds += interval.seconds() * (from.dead + to.dead) / 2.0;
        row_seconds += interval.seconds() * (rows(from) + rows(to)) / 2.0;
    }
    Totals { seconds, counts, dead_mean: ratio(dead_seconds, seconds), rows_mean: ratio(row_seconds, seconds) }
}

/// The totals of a table that was read only once. Unless it is known for how long its counters have run, they are what
/// has gathered since its last vacuum, or else in a day.
pub(crate) fn totals_of_snapshot(relation: &Relation, now: &Reading) -> Totals {
    let (state, dead) = (&now.state, now.state.dead + relation.cleared);
    let vacuumed_s = relation.last_usage().and_then(|usage| usage.last_vacuum_at_s).map(|at_s| now.at_s - at_s);
    let mut totals = Totals { seconds: DAY_S, counts: state.counters, dead_mean: state.dead, rows_mean: rows(state) };
    totals.seconds = relation.counted_s.or(vacuumed_s.filter(|seconds| *seconds >= 60.0)).unwrap_or(DAY_S);
    if relation.counted_s.is_none() {
        // The counters since the last reset give the mix. The first load of the table is among their inserts.
        totals.counts = match state.counters.changes() - state.counters.hot_updates {
            lasting if lasting > 0.0 => {
                state.counters.combine(&state.counters, |count, _| count * share(dead, lasting))
            }
            _ => Counters { updates: dead, ..Counters::default() },
        };
        totals.counts.inserts = state.inserts_since_vacuum;
    }
    totals
}

/// The share of the inserts that were rolled back. Those count in `n_tup_ins` but not in `n_live_tup`, which is exact
/// from one vacuum or ANALYZE to the next.
pub(crate) fn rollback(readings: &[Reading]) -> f64 {
    // Where the inserts dwarf the table, the errors of those estimates do not matter.
    let (whole, [first, last]) = (totals(readings), [0, readings.len() - 1].map(|at| readings[at].state.live));
    if whole.counts.deletes > 2.0 * first.max(last) {
        let unborn = whole.counts.inserts - whole.counts.deletes - (last - first);
        return share(unborn, whole.counts.inserts).min(MAX_ROLLBACK);
    }
    let quiet =
        || intervals(readings).filter(|it| it.counts.vacuums() + it.counts.analyzes == 0.0 && it.to.state.live > 0.0);
    let aborted = |it: Interval<'_>| {
        let unborn = it.counts.inserts - it.counts.deletes - (it.to.state.live - it.from.state.live);
        // Each leaves a dead tuple. TRUNCATE, which also takes rows off the count, leaves none.
        unborn.min(it.to.state.dead - it.from.state.dead + it.counts.hot_updates).min(it.counts.inserts).max(0.0)
    };
    ratio(quiet().map(aborted).sum(), quiet().map(|it| it.counts.inserts).sum()).min(MAX_ROLLBACK)
}

/// The last reading at or before a time, or else the first.
pub(crate) fn reading_at(readings: &[Reading], at_s: f64) -> &Reading {
    &from_time(readings, at_s)[0]
}

pub(crate) fn from_time(readings: &[Reading], at_s: f64) -> &[Reading] {
    &readings[readings.partition_point(|reading| reading.at_s <= at_s).saturating_sub(1)..]
}

/// The standard error of a sum over the window, from how its terms differ between intervals.
pub(crate) fn standard_error(readings: &[Reading], term: impl Fn(&Counters) -> f64) -> f64 {
    let terms: Vec<_> = intervals(readings).map(|interval| (term(&interval.counts), interval.seconds())).collect();
    error_of_sum(&terms)
}

/// The same from a few long parts of the window, which also shows a rate that drifts.
pub(crate) fn standard_error_of_parts(readings: &[Reading], term: impl Fn(&Counters) -> f64) -> f64 {
    let terms: Vec<_> = intervals(readings).map(|interval| (term(&interval.counts), interval.seconds())).collect();
    let sum = |part: &[(f64, f64)]| part.iter().fold((0.0, 0.0), |sum, term| (sum.0 + term.0, sum.1 + term.1));
    error_of_sum(&terms.chunks(terms.len().div_ceil(RATE_PARTS).max(1)).map(sum).collect::<Vec<_>>())
}

/// Each term is a count and the seconds that it took.
fn error_of_sum(terms: &[(f64, f64)]) -> f64 {
    let rate = ratio(terms.iter().map(|term| term.0).sum(), terms.iter().map(|term| term.1).sum());
    let squares: f64 = terms.iter().map(|(count, seconds)| (count - rate * seconds).powi(2)).sum();
    ratio(squares * terms.len() as f64, terms.len() as f64 - 1.0).sqrt()
}

/// The period of something that was seen once, and so cannot be less than `least_s`.
///
/// With no scale preferred, a period p has the weight 1/p, and the chance of showing in the window falls as 1/p too.
/// The median of 1/p² from a bound on is twice that bound.
pub(crate) fn likely_period_s(least_s: f64) -> f64 {
    2.0 * least_s
}

/// `None` if the deletes trickle, or if the readings are too far apart to tell.
pub(crate) fn delete_bursts(readings: &[Reading]) -> Option<Bursts> {
    let (all, totals): (Vec<_>, _) = (intervals(readings).collect(), totals(readings));
    let runs = all.chunk_by(|a, b| (a.counts.deletes > 0.0) == (b.counts.deletes > 0.0));
    let bursts: Vec<_> = runs.filter(|run| run[0].counts.deletes > 0.0).collect();
    let busy_s: f64 = bursts.iter().flat_map(|burst| burst.iter().map(Interval::seconds)).sum();
    let rows = ratio(totals.counts.deletes, bursts.len() as f64);
    let least_rows = MIN_BATCH_ROWS.max(MIN_BATCH_S * totals.per_s(totals.counts.inserts));
    if busy_s > 0.6 * totals.seconds || rows < least_rows {
        return None;
    }
    let middle_s = |burst: &[Interval<'_>]| (burst[0].from.at_s + burst[0].to.at_s) / 2.0;
    let span_s = middle_s(bursts.last()?) - middle_s(bursts[0]);
    let (before_s, after_s) =
        (bursts[0][0].from.at_s - readings[0].at_s, readings.last()?.at_s - bursts.last()?.last()?.to.at_s);
    Some(Bursts {
        rows,
        every_s: (bursts.len() > 1).then(|| span_s / (bursts.len() - 1) as f64),
        quiet_s: before_s.max(after_s),
        last_at_s: middle_s(bursts.last()?),
    })
}

/// The pages that a relation would gain over some readings at its latest pace. Each part counts as much as it is late,
/// since the splits of an index come in waves, and a forecast goes on from the end.
pub(crate) fn latest_growth(relation: &Relation, readings: &[Reading]) -> f64 {
    const PARTS: u32 = 20;
    let (from_s, to_s) = (readings[0].at_s, readings[readings.len() - 1].at_s);
    let pages = |part: f64| relation.pages_at(from_s + part * (to_s - from_s)).unwrap_or_default();
    let mean = (0..PARTS).map(|at| pages((f64::from(at) + 0.5) / f64::from(PARTS))).sum::<f64>() / f64::from(PARTS);
    2.0 * (pages(1.0) - mean)
}

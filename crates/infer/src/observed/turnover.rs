//! What the counters show of how a table's rows come and go.

use vacsim_ingest::statistics::{StatementCount, Verb};

use super::jobs::{self, MIN_SCHEDULE_S, Schedule};
use super::table::Observed;
use super::window::{self, DAY_S};
use crate::math::{ratio, share};

/// A shorter wait between two batches is no different from a trickle.
const MIN_BATCH_INTERVAL_S: f64 = 2.0;

/// The size and the purges of a table, if it keeps its size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Retention {
    /// The rows that a delete leaves.
    pub(crate) rows: f64,
    /// The time between batches, if the rows go in batches.
    pub(crate) every_s: Option<f64>,
    /// The Unix time of one, if it was seen.
    pub(crate) ran_at_s: Option<f64>,
}

/// Whether it loses rows beyond chance, at a rate that would empty it within a day. That is a passing state, such as
/// a backlog, a purge or a lull in the inserts.
pub(crate) fn is_draining(observed: &Observed<'_>) -> bool {
    let (totals, rows) = (&observed.totals, observed.rows());
    let lost = totals.counts.deletes - totals.counts.inserts;
    let is_beyond_chance = lost > 0.1 * totals.counts.inserts + 3.0 * totals.counts.deletes.sqrt();
    is_beyond_chance && rows > 0.0 && totals.per_s(lost) * DAY_S > rows
}

/// Of a table that takes inserts.
pub(crate) fn retention(observed: &Observed<'_>) -> Retention {
    let (totals, inserts_s) = (&observed.totals, observed.inserts_s());
    let (inserts, deletes) = (totals.counts.inserts, totals.counts.deletes);
    let bursts = window::delete_bursts(observed.readings);
    let stated_rows = observed.statements.main(Verb::Delete).map(|delete| delete.rows / delete.calls);
    // A purge by age is one call, so its calls tell its period even while it finds few rows or none.
    let by_calls = |ran_at_s: f64| jobs::mean_interval_s(observed, purge_by_age(observed)?, ran_at_s, 1.0);
    let is_yet_to_delete = purge_by_age(observed).is_some() && stated_rows.is_none();
    let every_s = match bursts {
        Some(bursts) => bursts.every_s.or(by_calls(bursts.last_at_s)).or(Some(bursts.rows / inserts_s)),
        None if is_yet_to_delete => by_calls(observed.last().at_s),
        None if deletes > 0.0 => stated_rows.map(|rows| rows / inserts_s),
        // The batch is outside the window.
        None => Some(stated_rows.unwrap_or((observed.rows() / 2.0).min(inserts_s * DAY_S)).max(inserts) / inserts_s),
    };
    let every_s = every_s.filter(|every_s| *every_s >= MIN_BATCH_INTERVAL_S);
    let rows = match (every_s, bursts) {
        // Its oldest row is younger than the limit.
        _ if is_yet_to_delete => window::likely_period_s(observed.rows()),
        (_, None) if is_draining(observed) => window::rows(&observed.first().state),
        // The last purge left what there is now, less the inserts since.
        (Some(_), Some(bursts)) => (observed.rows() - inserts_s * (observed.last().at_s - bursts.last_at_s)).max(0.0),
        (Some(every_s), _) if deletes > 0.0 && every_s > totals.seconds / 3.0 => {
            observed.readings.iter().map(|reading| window::rows(&reading.state)).fold(f64::MAX, f64::min)
        }
        _ => (totals.rows_mean - inserts_s * every_s.unwrap_or_default() / 2.0).max(0.0),
    };
    Retention { rows, every_s, ran_at_s: bursts.map(|bursts| bursts.last_at_s) }
}

/// The statement that asks for nothing but an age. It takes every row in its time, whatever it took in the window.
pub(crate) fn purge_by_age<'a>(observed: &'a Observed<'_>) -> Option<&'a StatementCount> {
    let is_time = |name: &String| observed.attribute_named(name).is_some_and(|column| observed.is_time(column));
    let statement = observed.statements.main(Verb::Delete).or_else(|| observed.statements.repeated(Verb::Delete));
    statement.filter(|it| it.filter.len() == 1 && it.ranged == it.filter && is_time(&it.filter[0]))
}

/// The job that deletes its rows in batches, whatever it leaves.
pub(crate) fn purge(observed: &Observed<'_>) -> Option<Schedule> {
    let bursts = window::delete_bursts(observed.readings).filter(|_| !observed.has_changed_role)?;
    let (rows, ran_at_s) = (bursts.rows, bursts.last_at_s);
    let schedule = match bursts.every_s {
        Some(every_s) => Schedule { every_s: every_s.round(), ran_at_s, rows, least_s: None },
        None => jobs::seen_once(observed, observed.statements.main(Verb::Delete)?, ran_at_s, rows),
    };
    (schedule.every_s >= MIN_SCHEDULE_S).then_some(schedule)
}

/// How far the share of the writes that are inserts has fallen, as a multiple of what even picks from a space of keys
/// would have made it fall since the table was empty. 0 if the counters do not go back that far.
pub(crate) fn filling(observed: &Observed<'_>) -> f64 {
    let counts = &observed.totals.counts;
    let middle = window::reading_at(observed.readings, observed.last().at_s - observed.totals.seconds / 2.0);
    let (lifetime, rows) = (&middle.state.counters, window::rows(&middle.state));
    let now = share(counts.inserts, counts.inserts + counts.updates);
    if !(0.001..0.9).contains(&now) || (lifetime.inserts - rows).abs() > 0.05 * rows {
        return 0.0;
    }
    // The share that insert falls as e to the minus x, whose mean so far is this.
    let expected = (1.0 - now) / -now.ln();
    ratio(share(lifetime.inserts, lifetime.inserts + lifetime.updates) - now, expected - now)
}

//! How a table's rows come and go.
//!
//! Two rates that were measured apart never agree exactly, and over a month the least difference drains a table or
//! swells it. So inserts and deletes that agree within their noise are taken to be one thing: rows with a life.

use vacsim_ingest::statistics::Verb;

use super::updates;
use crate::math::{ratio, share};
use crate::observed::jobs::{MIN_SCHEDULE_S, Schedule};
use crate::observed::lifetimes::{Lifetimes, lifetimes};
use crate::observed::skew::Skew;
use crate::observed::{Observed, window};

/// Inserts and deletes agree if they are within this many standard errors.
const AGREEMENT: f64 = 2.5;
/// Fewer rows than this show neither agreement nor a pattern.
const TELLING_ROWS: f64 = 20.0;
/// Since the last reset, a steady table has lost at least this share of the rows that it gained.
const TURNED_OVER: f64 = 0.75;
/// A shorter wait between two batches is no different from a trickle.
const MIN_BATCH_INTERVAL_S: f64 = 2.0;
const DAY_S: f64 = 86_400.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Turnover {
    /// Inserts and deletes, if there are any, each have a rate of their own.
    Independent,
    /// Every row is deleted in its time, so the table keeps its size.
    Steady(Retention),
    /// A batch deletes this share of the rows that have come since the one before. The others stay.
    Thinned { share: f64, schedule: Schedule },
    /// A row is deleted and inserted again under the same key.
    Replaced,
    /// Upserts insert ever fewer rows, as they fill a space of keys.
    KeySpace { keys: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Retention {
    /// The rows that a delete leaves.
    pub(crate) rows: f64,
    /// The time between batches, if the rows go in batches.
    pub(crate) every_s: Option<f64>,
    pub(crate) lifetimes: Lifetimes,
    /// Words to follow "the table keeps its size,".
    pub(crate) evidence: &'static str,
    /// The window shows it, and not only the time before.
    pub(crate) was_seen: bool,
}

impl Turnover {
    /// Whether its deletes take the rows in the order of their inserts.
    pub(crate) fn follows_inserts(&self) -> bool {
        matches!(self, Self::Steady(retention) if !retention.lifetimes.is_random)
    }
}

pub(super) fn of(observed: &Observed<'_>) -> Turnover {
    // A history's rates are replayed as they were.
    if observed.is_history || observed.totals.counts.inserts <= 0.0 {
        Turnover::Independent
    } else if is_replaced(observed) {
        Turnover::Replaced
    } else {
        retention(observed).map_or(Turnover::Independent, Turnover::Steady)
    }
}

/// Deletes and inserts of one transaction are reported together, so their counts are equal in every interval.
fn is_replaced(observed: &Observed<'_>) -> bool {
    let inserts = observed.totals.counts.inserts;
    let apart: f64 = window::intervals(observed.readings).map(|it| (it.counts.inserts - it.counts.deletes).abs()).sum();
    // The rows of a quick queue are also gone by the next sample.
    let outlive_samples = observed.rows() > 30.0 * observed.inserts_s();
    inserts >= TELLING_ROWS && apart <= 0.002 * inserts && outlive_samples && !gets_new_keys(observed)
}

/// Whether inserts go to the top of the primary key, as when a trigger drops the oldest row for each new one.
fn gets_new_keys(observed: &Observed<'_>) -> bool {
    let Some(key) = observed.definition.indexes.iter().find(|index| index.primary) else { return false };
    if let Some(order) = observed.sample().and_then(|sample| sample.orders.iter().find(|order| order.oid == key.oid)) {
        let young: f64 = order.parts.iter().map(|part| part.young).sum();
        let top_parts =
            1 + (order.parts.len() as f64 * share(young, order.parts.iter().map(|part| part.rows).sum())) as usize;
        return order.parts.iter().rev().take(top_parts).map(|part| part.young).sum::<f64>() > 0.9 * young;
    }
    let insert = observed.statements.main(Verb::Insert).filter(|insert| !insert.columns.is_empty());
    let column = observed.definition.primary_column().filter(|column| column.rises);
    insert.zip(column).is_some_and(|(insert, column)| !insert.columns.contains(&column.name))
}

/// Whether it loses rows beyond chance, at a rate that would empty it within a day. That is a passing state, such as
/// a backlog, a purge or a lull in the inserts.
pub(crate) fn is_draining(observed: &Observed<'_>) -> bool {
    let (totals, rows) = (&observed.totals, observed.rows());
    let lost = totals.counts.deletes - totals.counts.inserts;
    let is_beyond_chance = lost > 0.1 * totals.counts.inserts + 3.0 * totals.counts.deletes.sqrt();
    is_beyond_chance && rows > 0.0 && totals.per_s(lost) * DAY_S > rows
}

fn retention(observed: &Observed<'_>) -> Option<Retention> {
    let (totals, inserts_s) = (&observed.totals, observed.inserts_s());
    let (inserts, deletes) = (totals.counts.inserts, totals.counts.deletes);
    let bursts = window::delete_bursts(observed.readings);
    let agrees = match bursts {
        _ if deletes < TELLING_ROWS => false,
        Some(bursts) => match bursts.every_s {
            Some(every_s) => (0.7..1.4).contains(&ratio(bursts.rows, inserts_s * every_s)),
            // The only batch of the window must make up for the inserts of a time in which no other came.
            None => (bursts.quiet_s..DAY_S).contains(&(bursts.rows / inserts_s)),
        },
        None => {
            let error = window::standard_error(observed.readings, |counts| counts.inserts - counts.deletes);
            (inserts - deletes).abs() <= AGREEMENT * error.max((inserts + deletes).sqrt())
        }
    };
    let lifetime = &observed.last().state.counters;
    let has_turned_over = lifetime.deletes >= (TURNED_OVER * lifetime.inserts).max(TELLING_ROWS)
        && lifetime.deletes <= lifetime.inserts + observed.rows()
        && observed.first().state.counters.deletes > deletes;
    let evidence = match (agrees, has_turned_over) {
        (true, _) => "as inserts and deletes agree within their noise",
        (false, true) => "as inserts and deletes have agreed since the last reset",
        (false, false) if is_draining(observed) && inserts > deletes / 4.0 => "as it cannot go on losing rows so fast",
        (false, false) => return None,
    };
    let stated_rows = observed.statements.main(Verb::Delete).map(|delete| delete.rows / delete.calls);
    let every_s = match bursts {
        Some(bursts) => Some(bursts.every_s.unwrap_or(bursts.rows / inserts_s)),
        None if deletes > 0.0 => stated_rows.map(|rows| rows / inserts_s),
        // The batch is outside the window.
        None => Some(stated_rows.unwrap_or((observed.rows() / 2.0).min(inserts_s * DAY_S)).max(inserts) / inserts_s),
    };
    let every_s = every_s.filter(|every_s| *every_s >= MIN_BATCH_INTERVAL_S);
    let rows = match every_s {
        _ if !agrees && is_draining(observed) => window::rows(&observed.first().state),
        Some(every_s) if deletes > 0.0 && every_s > totals.seconds / 3.0 => {
            observed.readings.iter().map(|reading| window::rows(&reading.state)).fold(f64::MAX, f64::min)
        }
        _ => (totals.rows_mean - inserts_s * every_s.unwrap_or_default() / 2.0).max(0.0),
    };
    let lifetimes = if every_s.is_none() { lifetimes(observed) } else { Lifetimes::default() };
    Some(Retention { rows, every_s, lifetimes, evidence, was_seen: agrees })
}

/// Batches of deletes that fall short of the inserts. Those that hold a column against a bound take the oldest rows,
/// which a life cannot do for only a share of them.
pub(super) fn thinned(observed: &Observed<'_>) -> Option<Turnover> {
    let bursts =
        window::delete_bursts(observed.readings).filter(|_| !observed.is_history && !observed.has_changed_role)?;
    let is_by_key = observed.statements.main(Verb::Delete)?.ranged.is_empty();
    let every_s = bursts.every_s.unwrap_or(observed.totals.seconds).round();
    let share = ratio(bursts.rows, observed.inserts_s() * every_s);
    let schedule = Schedule { every_s, ran_at_s: bursts.last_at_s, rows: bursts.rows };
    (is_by_key && every_s >= MIN_SCHEDULE_S && (1e-4..0.99).contains(&share))
        .then_some(Turnover::Thinned { share, schedule })
}

/// How far the share of the writes that are inserts has fallen, as a multiple of what even picks from a space of keys
/// would have made it fall since the table was empty. 0 if the counters do not go back that far.
fn filling(observed: &Observed<'_>) -> f64 {
    let (counts, lifetime) = (
        &observed.totals.counts,
        window::reading_at(observed.readings, observed.last().at_s - observed.totals.seconds / 2.0),
    );
    let (lifetime, rows) = (&lifetime.state.counters, window::rows(&lifetime.state));
    let now = share(counts.inserts, counts.inserts + counts.updates);
    if !(0.001..0.9).contains(&now) || (lifetime.inserts - rows).abs() > 0.05 * rows {
        return 0.0;
    }
    // The share that insert falls as e to the minus x, whose mean so far is this.
    let expected = (1.0 - now) / -now.ln();
    ratio(share(lifetime.inserts, lifetime.inserts + lifetime.updates) - now, expected - now)
}

/// An upsert updates if its key is there, so the share that do is the share of the keys that are there.
pub(super) fn key_space(observed: &Observed<'_>, skew: Option<&Skew>) -> Option<Turnover> {
    let counts = &observed.totals.counts;
    let upserted = updates::upserted_rows(observed);
    let filling = filling(observed);
    // An application may also look for the key itself, and then update or insert.
    let hits = if upserted == 0.0 && (0.75..1.25).contains(&filling) { counts.updates } else { upserted };
    if counts.inserts <= 0.0 || counts.deletes > 0.1 * counts.inserts || hits < TELLING_ROWS {
        return None;
    }
    // Popular keys are nearly always there, and say nothing of the rest.
    let popular = skew.iter().flat_map(|skew| &skew.tiers).filter(|tier| tier.is_popular());
    let popular: f64 = popular.map(|tier| tier.picks).sum();
    // Upserts that keep to a few keys and insert no less than they used to are of keys that move on, as with the hour.
    if popular > 0.5 && filling < 0.25 {
        return None;
    }
    let other_hits = hits * (1.0 - popular);
    let rows = observed.totals.rows_mean * (1.0 + ratio(counts.inserts, other_hits));
    (other_hits >= 0.02 * counts.inserts).then_some(Turnover::KeySpace { keys: rows.max(observed.rows()) })
}

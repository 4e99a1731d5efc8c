//! Priors of how rows come and go.
//!
//! Two rates that were measured apart never agree exactly, and over a month the least difference drains a table or
//! swells it. So inserts and deletes that agree within their noise weigh heavily for one thing: rows with a life.

use vacsim_ingest::statistics::Verb;

use super::{Priors, cue, likeliest};
use crate::hypothesis::Shape;
use crate::math::ratio;
use crate::observed::sample::{self, TELLING_ROWS};
use crate::observed::turnover;
use crate::observed::window::DAY_S;
use crate::observed::{Observed, window};

/// Returns the likeliest shape.
pub(super) fn add(priors: &mut Priors, observed: &Observed<'_>) -> Shape {
    let mut shapes = vec![(Shape::Independent, 1.0)];
    // A history's rates are replayed as they were.
    if !observed.is_history && observed.totals.counts.inserts > 0.0 {
        let (retention, steady) = (turnover::retention(observed), steady(observed));
        shapes.extend([(Shape::Steady(retention), steady), (Shape::Replaced, replaced(observed))]);
        shapes.extend(thinned(observed).into_iter().chain([(Shape::KeySpace, key_space(observed))]));
        if steady > 0.01 {
            let short = [0.3, 0.5, 0.65, 0.8, 0.9, 0.97].map(|share| (share, 0.03));
            // A few rows may be left behind for good, as failed jobs are.
            let short = short.into_iter().chain([(0.99, 0.15)]);
            priors.number([(0.0, 1.0)].into_iter().chain(short), |it, share| it.lives.short = share).marked().paired();
            let lingering = [0.15, 0.3, 0.45, 0.6, 0.8].map(|share| (share, 0.4));
            priors.number(lingering.into_iter().chain([(1.0, 1.0)]), |it, share| it.lives.lingering = share).marked();
            let by_chance = if is_by_key(observed) && retention.every_s.is_none() { 0.1 } else { 0.01 };
            priors.choice([(false, 1.0), (true, by_chance)], |it, is_so| it.lives.is_random = is_so).marked();
        }
    }
    shapes.retain(|(_, weight)| *weight > 1e-3);
    let shape = likeliest(&shapes).unwrap_or_default();
    priors.choice(shapes, |it, shape| it.shape = shape).marked().varying();
    if observed.totals.counts.deletes > 0.0 {
        priors.choice([(false, 1.0), (true, anywhere(observed))], |it, is_so| it.deletes_anywhere = is_so);
    }
    // With no scale preferred, a period p has the weight 1/p, and the chance of showing in the window falls as 1/p too.
    let periods = [(0.55, 0.2), (0.75, 0.22), (1.0, 0.25), (1.5, 0.15), (2.5, 0.1), (5.0, 0.08)];
    let purge = turnover::purge(observed);
    let is_open = observed.forms.iter().filter_map(|form| form.schedule).chain(purge).any(|job| job.least_s.is_some());
    priors.number(periods.into_iter().filter(|it| is_open || it.0 == 1.0), |it, factor| it.period = factor).varying();
    shape
}

/// Whether its deletes hold no column against a bound, as far as is known. Those that do take the oldest rows.
fn is_by_key(observed: &Observed<'_>) -> bool {
    observed.statements.main(Verb::Delete).is_none_or(|delete| delete.ranged.is_empty())
}

/// The weight of deletes from all over the table. They take a row from many pages, where a purge empties a few.
fn anywhere(observed: &Observed<'_>) -> f64 {
    let counts = &observed.totals.counts;
    let spread = sample::spread_of_losses(observed, counts.deletes);
    0.1 * cue(counts.deletes < 0.1 * counts.inserts, 100.0)
        * cue(!is_by_key(observed), 0.3)
        * cue(spread.is_some_and(|spread| spread < 0.4), 0.01)
        * cue(spread > Some(0.7) && is_by_key(observed), if counts.deletes > counts.updates { 300.0 } else { 30.0 })
}

fn steady(observed: &Observed<'_>) -> f64 {
    let (counts, inserts_s) = (&observed.totals.counts, observed.inserts_s());
    // The weight of rates that are so many standard errors apart, and of a batch that is so many times what it needs be.
    let agreeing = |errors: f64| 20.0 * (-errors * errors / 2.0).exp();
    let making_up = |factor: f64| agreeing(factor.ln() / 0.14);
    let in_window = match window::delete_bursts(observed.readings) {
        _ if counts.deletes < TELLING_ROWS => 0.0,
        Some(bursts) => match bursts.every_s {
            Some(every_s) => making_up(ratio(bursts.rows, inserts_s * every_s)),
            // The only batch of the window must make up for the inserts of a time in which no other came.
            None if bursts.rows >= inserts_s * DAY_S => 0.0,
            None => {
                let is_stated = observed.statements.main(Verb::Delete).is_some();
                making_up((bursts.rows / (inserts_s * bursts.quiet_s)).min(1.0))
                    * cue(is_stated && is_by_key(observed), 0.1)
            }
        },
        None => {
            let error = window::standard_error(observed.readings, |counts| counts.inserts - counts.deletes);
            agreeing((counts.inserts - counts.deletes) / error.max((counts.inserts + counts.deletes).sqrt()))
        }
    };
    // Since the last reset it has lost most of the rows that it gained.
    let lifetime = &observed.last().state.counters;
    let has_turned_over = lifetime.deletes >= (0.75 * lifetime.inserts).max(TELLING_ROWS)
        && lifetime.deletes <= lifetime.inserts + observed.rows()
        && observed.first().state.counters.deletes > counts.deletes;
    // It cannot go on losing rows so fast.
    let must_recover = turnover::is_draining(observed) && counts.inserts > counts.deletes / 4.0;
    let is_retention = turnover::purge_by_age(observed).is_some();
    in_window + 100.0 * f64::from(has_turned_over) + 30.0 * f64::from(must_recover) + 3000.0 * f64::from(is_retention)
}

/// Deletes and inserts of one transaction are reported together, so their counts are equal in every interval.
fn replaced(observed: &Observed<'_>) -> f64 {
    let inserts = observed.totals.counts.inserts;
    let apart: f64 = window::intervals(observed.readings).map(|it| (it.counts.inserts - it.counts.deletes).abs()).sum();
    // A trigger may drop the oldest row for each new one.
    let leaves_key_to_default = || {
        let insert = observed.statements.main(Verb::Insert).filter(|insert| !insert.columns.is_empty());
        let column = observed.definition.primary_column().filter(|column| column.rises);
        insert.zip(column).is_some_and(|(insert, column)| !insert.columns.contains(&column.name))
    };
    let has_new_keys = sample::has_new_keys_on_top(observed).unwrap_or_else(leaves_key_to_default);
    // The rows of a quick queue are also gone by the next sample.
    let is_quick = observed.rows() <= 30.0 * observed.inserts_s();
    2000.0
        * f64::from(inserts >= TELLING_ROWS && apart <= 0.002 * inserts)
        * cue(has_new_keys, 1e-4)
        * cue(is_quick, 1e-3)
}

fn thinned(observed: &Observed<'_>) -> Option<(Shape, f64)> {
    let purge = turnover::purge(observed).filter(|_| is_by_key(observed))?;
    let share = ratio(purge.rows, observed.inserts_s() * purge.every_s);
    (1e-4..1.0).contains(&share).then_some((Shape::Thinned(purge), 1.0))
}

fn key_space(observed: &Observed<'_>) -> f64 {
    let counts = &observed.totals.counts;
    // An application may also look for the key itself, and then update or insert.
    let is_filling = (0.75..1.25).contains(&turnover::filling(observed));
    let hits = observed.upserted_rows().unwrap_or(counts.updates * f64::from(is_filling));
    10.0 * f64::from(hits >= TELLING_ROWS.max(0.02 * counts.inserts) && counts.deletes <= 0.1 * counts.inserts)
}

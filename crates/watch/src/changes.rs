//! Lasting steps in how a table is written.
//!
//! Traffic has a rhythm, so a difference of two means shows little. A step counts only if every stretch after it lies
//! beyond every stretch of the same length before it. A job that has run before is thus no change, nor is a slow drift.

use vacsim_diagnose::watched::{BehaviorChange, Event, EventKind};
use vacsim_ingest::statistics::{Definition, Statistics};
use vacsim_pg::human::{number, percent};

use crate::events::qualified;
use crate::lineage;
use crate::totals::{Sum, Totals};

const DAY_S: f64 = 86_400.0;
/// The least step in the share of HOT updates.
const HOT_STEP: f64 = 0.15;
/// A stretch with fewer updates has no share to speak of.
const FEW_UPDATES: f64 = 50.0;
/// The least factor between two rates.
const RATE_STEP: f64 = 2.0;
/// So many rows a day, more or fewer, are no change.
const FEW_ROWS: f64 = 10_000.0;

#[derive(Clone, Copy, PartialEq)]
enum Figure {
    HotShare,
    Inserts,
    Updates,
    Deletes,
}

/// A time, and the figure's means on both sides of it.
struct Step {
    at_s: f64,
    before: f64,
    after: f64,
}

/// The latest first.
pub(crate) fn find(statistics: &Statistics, events: &[Event]) -> Vec<BehaviorChange> {
    let mut changes = Vec::new();
    for (name, database) in &statistics.databases {
        for (table, relation) in lineage::present(database) {
            let totals = Totals::of(&relation.readings);
            let events: Vec<_> = events.iter().filter(|event| bears_on_hot(event, name, table)).collect();
            let caused = step_at_an_event(&totals, &events).map(|(step, event)| (Figure::HotShare, step, Some(event)));
            // A partition is filled, updated and left alone in its turn.
            let others = [Figure::HotShare, Figure::Inserts, Figure::Updates, Figure::Deletes]
                .into_iter()
                .filter(|figure| table.parent.is_none() && (caused.is_none() || *figure != Figure::HotShare))
                .filter_map(|figure| Some((figure, step_at_any_time(&totals, figure)?, None)))
                .collect::<Vec<_>>();
            let steps = caused.into_iter().chain(others);
            changes.extend(steps.map(|(figure, step, cause)| figure.change(name, table, &step, cause)));
        }
    }
    changes.sort_by(|a, b| b.at.total_cmp(&a.at).then_with(|| (&a.table, a.figure).cmp(&(&b.table, b.figure))));
    changes
}

fn bears_on_hot(event: &Event, database: &str, table: &Definition) -> bool {
    let is_of_the_kind = matches!(event.kind, EventKind::IndexAdded | EventKind::IndexDropped)
        || event.name.as_deref() == Some("fillfactor");
    is_of_the_kind && event.database.as_deref() == Some(database) && event.oid == Some(table.oid)
}

/// With a cause at hand, one stretch after it is enough.
fn step_at_an_event<'a>(totals: &Totals, events: &[&'a Event]) -> Option<(Step, &'a Event)> {
    let (first_s, last_s) = (totals.times_s().next()?, totals.times_s().next_back()?);
    let at_event = |(position, event): (usize, &&'a Event)| {
        // It came between two samples, and the writes between those are of both kinds.
        let until_s = totals.times_s().rfind(|at_s| *at_s < event.at)?;
        let from_s = events[..position].iter().rfind(|it| it.at < until_s).map_or(first_s, |it| it.at.max(first_s));
        let end_s = events[position..].iter().find(|it| it.at > event.at).map_or(last_s, |it| it.at);
        let length_s = (end_s - event.at).min(until_s - from_s);
        let step = Figure::HotShare.step(totals, (from_s, until_s), (event.at, end_s), length_s, 0.1)?;
        Some((step, *event))
    };
    events.iter().enumerate().rev().find_map(at_event)
}

fn step_at_any_time(totals: &Totals, figure: Figure) -> Option<Step> {
    let (first_s, last_s) = (totals.times_s().next()?, totals.times_s().next_back()?);
    // The split that explains most of the variance.
    let explained = |at_s: &f64| {
        let [(a, of_a), (b, of_b)] =
            [(first_s, *at_s), (*at_s, last_s)].map(|it| figure.parts(totals.between(it.0, it.1)));
        if of_a > 0.0 && of_b > 0.0 { (a / of_a - b / of_b).powi(2) * of_a * of_b } else { 0.0 }
    };
    let (at_s, _) = totals.times_s().map(|at_s| (at_s, explained(&at_s))).max_by(|a, b| a.1.total_cmp(&b.1))?;
    let (before_s, after_s) = (at_s - first_s, last_s - at_s);
    let (has_lasted, length_s) = match figure {
        // Less than a day, on either side, may be one run of a job.
        Figure::HotShare => (before_s >= DAY_S && after_s >= DAY_S, DAY_S / 3.0),
        // A rate is known only once each day of the week has been seen.
        _ => (before_s >= 7.0 * DAY_S && after_s >= 2.0 * DAY_S, DAY_S),
    };
    figure.step(totals, (first_s, at_s), (at_s, last_s), length_s, 0.4).filter(|_| has_lasted)
}

impl Figure {
    /// What it counts, and what that is a share or a rate of.
    fn parts(self, Sum { seconds, counts, .. }: Sum) -> (f64, f64) {
        match self {
            Self::HotShare => (counts.hot_updates, counts.updates),
            Self::Inserts => (counts.inserts, seconds),
            Self::Updates => (counts.updates, seconds),
            Self::Deletes => (counts.deletes, seconds),
        }
    }

    fn mean(self, totals: &Totals, (from_s, to_s): (f64, f64)) -> Option<f64> {
        let (part, whole) = self.parts(totals.between(from_s, to_s));
        let least = if self == Self::HotShare { FEW_UPDATES } else { (to_s - from_s) / 2.0 };
        (whole > least).then(|| part / whole)
    }

    /// The step between two spans, if their stretches of `length_s` are apart by at least a share of it.
    fn step(self, totals: &Totals, before: (f64, f64), after: (f64, f64), length_s: f64, share: f64) -> Option<Step> {
        let step = Step { at_s: after.0, before: self.mean(totals, before)?, after: self.mean(totals, after)? };
        let (rise, low) = (step.after - step.before, step.after.min(step.before));
        let least = if self == Self::HotShare { HOT_STEP } else { ((RATE_STEP - 1.0) * low).max(FEW_ROWS / DAY_S) };
        if rise.abs() < least {
            return None;
        }
        let stretches = |(from_s, to_s): (f64, f64)| {
            let starts = totals.times_s().chain([from_s]).filter(move |at_s| *at_s >= from_s);
            let spans = starts.map(move |at_s| at_s.min(to_s - length_s)).map(move |at_s| (at_s, at_s + length_s));
            spans.filter_map(|span| self.mean(totals, span)).map(|mean| mean * rise.signum())
        };
        let gap = stretches(after).reduce(f64::min)? - stretches(before).reduce(f64::max)?;
        (gap >= share * rise.abs()).then_some(step)
    }

    fn change(self, database: &str, table: &Definition, step: &Step, cause: Option<&Event>) -> BehaviorChange {
        let (figure, words, show): (_, _, fn(f64) -> String) = match self {
            Self::HotShare => ("hot_share", "the share of HOT updates", percent),
            Self::Inserts => ("inserts_s", "inserts a second", number),
            Self::Updates => ("updates_s", "updates a second", number),
            Self::Deletes => ("deletes_s", "deletes a second", number),
        };
        let (table, verb) = (qualified(table), if step.after < step.before { "fell" } else { "rose" });
        BehaviorChange {
            at: step.at_s,
            database: database.to_owned(),
            what: format!("On {table}, {words} {verb} from {} to {}.", show(step.before), show(step.after)),
            table,
            figure,
            before: step.before,
            after: step.after,
            cause: cause.map(|event| event.what.clone()),
        }
    }
}

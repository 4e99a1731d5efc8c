//! How far a table can be trusted: what the window left open, and what would settle it.

use vacsim::scenario::Doubt;
use vacsim_ingest::statistics::{Counters, Statistics};
use vacsim_pg::human;

use super::Outcome;
use crate::build::remarks::{self, Guess};
use crate::build::widths;
use crate::choices::Choices;
use crate::choices::turnover::{self, Turnover};
use crate::math::ratio;
use crate::observed::skew::SIZE_DOUBT;
use crate::observed::{Observed, window};

/// A range covers this many standard errors of a rate, to either side.
const RATE_ERRORS: f64 = 1.5;
const MAX_RATE_DOUBT: f64 = 0.9;
/// Updates of which nothing is known may keep to this share of the rows.
const UNKNOWN_HOT_SET: f64 = 0.05;
/// Rows of unknown width may be this share as wide as the table's size says, and the rest bloat.
const UNKNOWN_WIDTH: f64 = 0.25;

/// `None` for a table that took no writes. `guesses` are those that its part of the scenario rests on.
pub(crate) fn of(
    observed: &Observed<'_>,
    choices: &Choices,
    outcome: Option<&Outcome>,
    guesses: &[Guess],
    statistics: &Statistics,
) -> Option<Doubt> {
    let mut doubt = Doubt::default();
    doubt.unexplained = outcome.and_then(|outcome| outcome.miss.clone()).or_else(|| draining(observed, choices));
    // A history is replayed, and not forecast.
    if observed.is_history || observed.totals.counts.writes() <= 0.0 {
        return doubt.unexplained.is_some().then_some(doubt);
    }
    let hundredths = |value: f64| (value * 100.0).round() / 100.0;
    let leading = |counts: &Counters| match choices.turnover {
        Turnover::Steady(_) => counts.inserts,
        _ => counts.inserts.max(counts.updates).max(counts.deletes),
    };
    let count = leading(&observed.totals.counts);
    let error = window::standard_error_of_parts(observed.readings, leading).max(count.sqrt());
    doubt.rate = hundredths(ratio(RATE_ERRORS * error, count).clamp(0.01, MAX_RATE_DOUBT));
    doubt.error = hundredths(outcome.map_or(0.0, |outcome| outcome.error));
    let rivals = || outcome.into_iter().flat_map(|outcome| &outcome.rivals).chain([choices]);
    let ends = |figure: &dyn Fn(&Choices) -> f64| {
        let factors = || rivals().map(|rival| ratio(figure(rival), figure(choices)));
        [factors().fold(1.0, f64::min), factors().fold(1.0, f64::max)]
            .map(|factor| human::significant(factor, 2).max(1e-9))
    };
    if guesses.contains(&Guess::UpdatedRows) {
        let [least, most] = ends(&|choices| choices.skew.as_ref().map_or(1.0, |skew| skew.tiers[0].rows));
        let factor = choices.skew.as_ref().map_or(SIZE_DOUBT, |skew| skew.size_doubt);
        let floor = if choices.skew.is_none() && outcome.is_none() { UNKNOWN_HOT_SET } else { factor.recip() };
        doubt.hot_set = Some([least.min(human::significant(floor, 1)), most.max(human::significant(factor, 2))]);
    }
    if widths::may_be_bloat(observed) {
        let [least, most] = ends(&|choices| (1.0 - choices.slack).max(0.1));
        doubt.width = Some([if choices.slack == 0.0 { least.min(UNKNOWN_WIDTH) } else { least }, most]);
    }
    doubt.set_is_guessed = guesses.contains(&Guess::UpdatedColumns);
    doubt.narrowed_by = Some(narrowing(observed, &doubt, guesses, statistics));
    Some(doubt)
}

fn draining(observed: &Observed<'_>, choices: &Choices) -> Option<String> {
    let counts = &observed.totals.counts;
    let empty_s = ratio(observed.rows(), observed.totals.per_s(counts.deletes - counts.inserts));
    let is_explained = matches!(choices.turnover, Turnover::Steady(retention) if retention.was_seen);
    (turnover::is_draining(observed) && !is_explained && !observed.is_history).then(|| {
        format!(
            "it lost rows at a rate that would empty it in {}, which is unlikely to go on",
            human::duration(empty_s)
        )
    })
}

fn narrowing(observed: &Observed<'_>, doubt: &Doubt, guesses: &[Guess], statistics: &Statistics) -> String {
    let remedy = |guess| remarks::remedy(guess, statistics).filter(|_| guesses.contains(&guess));
    let for_width = remedy(Guess::Width).filter(|_| doubt.width.is_some());
    let for_picks = remedy(Guess::UpdatedRows).filter(|_| observed.sample().is_none());
    for_width.or(remedy(Guess::UpdatedColumns)).or(for_picks).unwrap_or_else(|| {
        let minutes = (observed.totals.seconds / 6.0).round().max(1.0);
        format!("a window of {} would cut the doubt about its rates to a third", human::duration(60.0 * minutes))
    })
}

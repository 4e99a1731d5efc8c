//! How far a table can be trusted: the members of its ensemble as factors, its errors, and what would narrow them.

use vacsim::scenario::{Doubt, Errors, Figure, Fit};
use vacsim_ingest::statistics::{Counters, Statistics};
use vacsim_pg::human;

use crate::build::remarks::{self, Guess};
use crate::hypothesis::{Hypothesis, Shape};
use crate::math::ratio;
use crate::observed::{Observed, turnover, window};
use crate::sampler::{MEMBERS, Posterior};
use crate::summaries::{Comparison, Kind};

/// The middles of six equal parts of a normal distribution, scaled to keep its variance, in no order.
const RATE_QUANTILES: [f64; MEMBERS] = [0.75, -1.54, 0.23, -0.75, 1.54, -0.23];
/// The share by which a rate drifts beyond what any window shows.
const RATE_DRIFT: f64 = 0.02;
/// The greatest error of a figure, as a multiple of it.
const MAX_ERROR: f64 = 3.0;

/// `None` for a table that took no writes. `guesses` are those that its part of the scenario rests on.
pub(crate) fn of(
    observed: &Observed<'_>,
    posterior: &Posterior,
    guesses: &[Guess],
    statistics: &Statistics,
) -> Option<Doubt> {
    let compared = posterior.run.as_ref().map_or(Vec::new(), |(seen, run)| run.in_brief(seen));
    let mut doubt = Doubt::default();
    doubt.unexplained =
        compared.iter().find(|it| it.is_far()).map(miss).or_else(|| draining(observed, &posterior.best));
    // A history is replayed, and not forecast.
    if observed.is_replayed() || observed.totals.counts.writes() <= 0.0 {
        return doubt.unexplained.is_some().then_some(doubt);
    }
    let rate_error = rate_error(observed, &posterior.best);
    let member = |(member, z): (&Hypothesis, f64)| fit(observed, member, &posterior.best, (z * rate_error).exp());
    doubt.fits = posterior.members.iter().zip(RATE_QUANTILES).map(member).collect();
    doubt.errors = errors(&compared);
    doubt.set_is_guessed = guesses.contains(&Guess::UpdatedColumns);
    doubt.narrowed_by = Some(narrowing(observed, &doubt, guesses, statistics));
    Some(doubt)
}

/// The simulated figures beside those that were seen.
pub(crate) fn remark(posterior: &Posterior) -> Option<String> {
    let (seen, run) = posterior.run.as_ref()?;
    let parts: Vec<_> = run
        .in_brief(seen)
        .iter()
        .map(Comparison::words)
        .map(|(ours, real, what)| format!("{ours} (seen: {real}) {what}"))
        .collect();
    (!parts.is_empty()).then(|| format!("Simulated over that time: {}.", parts.join(", ")))
}

fn miss(compared: &Comparison) -> String {
    let (ours, real, what) = compared.words();
    format!("a run of the window gives it {ours} {what}, and the server had {real}")
}

/// The standard error of the logarithm of its leading rate.
fn rate_error(observed: &Observed<'_>, best: &Hypothesis) -> f64 {
    let leading = |counts: &Counters| match best.shape {
        Shape::Steady(_) | Shape::Thinned(_) if counts.inserts > 0.0 => counts.inserts,
        _ => counts.writes(),
    };
    // A job keeps its own time, so the swings that it makes are no doubt about the rest.
    let has_jobs = observed.forms.iter().any(|form| form.schedule.is_some()) || observed.has_changed_role;
    let count = leading(&observed.totals.counts);
    let swings = if has_jobs { 0.0 } else { window::standard_error_of_parts(observed.readings, leading) };
    match observed.rates_are_guessed {
        true => 1.0,
        false => ratio(swings.max(count.sqrt()), count).hypot(RATE_DRIFT).min(1.0),
    }
}

fn fit(observed: &Observed<'_>, member: &Hypothesis, best: &Hypothesis, rate: f64) -> Fit {
    let factor = |figure: &dyn Fn(&Hypothesis) -> f64| match (figure(member), figure(best)) {
        (own, best) if own > 0.0 && best > 0.0 => human::significant(own / best, 2),
        _ => 1.0,
    };
    let mut fit = Fit::default();
    fit.rate = human::significant(rate, 3);
    fit.deletes = factor(&|it| it.deleted_share(observed));
    fit.width = factor(&|it| (1.0 - it.slack).max(0.1));
    if (0..observed.forms.len()).any(|form| best.role(observed, form).stages == 0) || best.shape == Shape::Replaced {
        fit.hot_set = factor(&|it| it.skew.typical_rows());
        fit.together = factor(&|it| it.together);
    }
    if observed.forms.iter().any(|form| form.schedule.is_some_and(|job| job.least_s.is_some())) {
        fit.period = factor(&|it| it.period);
    }
    fit
}

/// Whatever a run of the window missed a figure by, beyond its noise, a forecast may miss it by too.
fn errors(compared: &[Comparison]) -> Errors {
    let mut errors = Errors::default();
    for one in compared.iter().filter(|it| !matches!(it.kind, Kind::ToastPages | Kind::AllVisible)) {
        let excess = ((one.ours - one.seen).powi(2) - one.deviation.powi(2) / 2.0).max(0.0).sqrt();
        let figures: &[_] = match one.kind.figure() {
            // Dead tuples set the pace of vacuums, and those their work.
            Figure::DeadTuples => &[Figure::DeadTuples, Figure::Autovacuums, Figure::BufferAccesses],
            Figure::Autovacuums => &[Figure::Autovacuums, Figure::BufferAccesses],
            figure => &[figure],
        };
        let size = if one.kind == Kind::HotUpdates { 1.0 } else { one.ours.abs().max(one.deviation) };
        for figure in figures {
            let error = Errors::default()[*figure].hypot(excess / size).min(MAX_ERROR);
            errors[*figure] = errors[*figure].max(human::significant(error, 2));
        }
    }
    errors
}

fn draining(observed: &Observed<'_>, best: &Hypothesis) -> Option<String> {
    let counts = &observed.totals.counts;
    let empty_s = ratio(observed.rows(), observed.totals.per_s(counts.deletes - counts.inserts));
    let is_purge = matches!(best.shape, Shape::Steady(retention) if retention.ran_at_s.is_some());
    (turnover::is_draining(observed) && !is_purge && !observed.is_history).then(|| {
        format!(
            "it lost rows at a rate that would empty it in {}, which is unlikely to go on",
            human::duration(empty_s)
        )
    })
}

fn narrowing(observed: &Observed<'_>, doubt: &Doubt, guesses: &[Guess], statistics: &Statistics) -> String {
    let remedy = |guess| remarks::remedy(guess, statistics).filter(|_| guesses.contains(&guess));
    let for_width = remedy(Guess::Width).filter(|_| doubt.leaves_bloat_open());
    let for_picks = remedy(Guess::UpdatedRows).filter(|_| observed.sample().is_none());
    remedy(Guess::Rates).or(for_width).or(remedy(Guess::UpdatedColumns)).or(for_picks).unwrap_or_else(|| {
        let minutes = (observed.totals.seconds / 6.0).round().max(1.0);
        format!("a window of {} would cut the doubt about its rates to a third", human::duration(60.0 * minutes))
    })
}

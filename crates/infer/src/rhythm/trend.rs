//! How whole days differ: by a steady growth, by one lasting change of level, or by neither.
//!
//! The logarithm of each day's rows is fitted by least squares, with each weekday held against its own kind. A release
//! that doubles the traffic would pass for a steep growth, so a change of level is tried on every day.

use super::curves::{self, Hour};
use super::{Calendar, DAY_S, Estimate, HOUR_S, MONTH_S, Span, median};

/// Growth can be told from a weekend only where most weekdays have come twice.
const MIN_DAYS: usize = 13;
/// Fewer runs of a job do not tell how much they differ by chance.
const MIN_RUNS: usize = 6;
/// A day counts if readings cover this share of it.
const COVERED: f64 = 0.75;
/// A change of level has so many days to either side, which is more than a weekend.
const MIN_LEVEL_DAYS: usize = 3;
/// It is the best of many days, so it takes so many standard errors.
const SHIFT_ERRORS: f64 = 6.0;
/// The deviation of the logarithm of a month's growth, among tables in general.
const USUAL_GROWTH: f64 = 0.15;
/// Less than these is not worth a word: a factor on the level, and a share a month.
const MIN_SHIFT: f64 = 1.15;
const MIN_GROWTH: f64 = 0.005;
/// A day is unusual if it is off by this factor, and by so many times as much as the median day.
const UNUSUAL_FACTOR: f64 = 1.5;
const UNUSUAL_MEDIANS: f64 = 8.0;

/// A lasting change of a rate.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Shift {
    /// The Unix time of the first day at the new level.
    pub at_s: f64,
    /// The new level over the old.
    pub factor: f64,
}

#[derive(Default)]
pub(super) struct Trend {
    pub(super) growth: Option<Estimate>,
    pub(super) shift: Option<Shift>,
    pub(super) unusual_days: Vec<Span>,
}

#[derive(Clone, Copy)]
struct Day {
    /// Counted from a Monday.
    number: i64,
    log_rate: f64,
}

/// A fit of the days. Its figures are logarithms.
struct Fit {
    /// For each day.
    slope: Estimate,
    /// The number of the first day at the new level, and the change.
    shift: Option<(i64, Estimate)>,
    residuals: Vec<f64>,
}

/// Drops the unusual days, and puts the trend into what the others are expected to have. The last hour has the factor 1.
pub(super) fn take_out(hours: &mut Vec<Hour>, calendar: Calendar) -> Trend {
    let mut days = days(hours);
    if days.len() < 2 * MIN_LEVEL_DAYS {
        return Trend::default();
    }
    let has_weeks = days.len() >= MIN_DAYS;
    let mut unusual = Vec::new();
    let mut fit = best_fit(&days, has_weeks);
    // The worst day bends the fit of the others, so they go one at a time.
    while let Some(worst) = fit.unusual().filter(|_| has_weeks && 7 * unusual.len() < days.len()) {
        unusual.push(days.remove(worst).number);
        fit = best_fit(&days, has_weeks);
    }
    let start_s = |day: i64| day as f64 * DAY_S - calendar.since_monday_s(0.0);
    let day_of = |hour: &Hour| hour.number.div_euclid(24);
    let rows = |day: i64| hours.iter().filter(|hour| day_of(hour) == day).map(|hour| hour.rows).sum();
    // The level changes within a day, which then belongs to neither side.
    let is_at_shift = |day: i64| fit.shift.is_some_and(|(first, _)| (first - 1..=first).contains(&day));
    let told = unusual.iter().filter(|day| !is_at_shift(**day));
    let unusual_days = told.map(|day| Span::new(start_s(*day), start_s(day + 1), rows(*day))).collect();
    let last = hours[hours.len() - 1].number;
    hours.retain(|hour| !unusual.contains(&day_of(hour)) && !is_at_shift(day_of(hour)));

    let growth = monthly(fit.slope, DAY_S);
    for hour in hours {
        let before = fit.shift.filter(|(first, _)| day_of(hour) < *first).map_or(0.0, |(_, change)| change.value);
        let months = (hour.number - last) as f64 * HOUR_S / MONTH_S;
        hour.expected *= (1.0 + clear(growth)).powf(months) * (-before).exp();
    }
    let shift = fit.shift.map(|(first, change)| Shift { at_s: start_s(first), factor: change.value.exp() });
    Trend { growth: has_weeks.then_some(growth), shift, unusual_days }
}

/// The rows of a job's last run and their growth, from the seconds between that and each run, and its rows.
pub(super) fn of_runs(runs: &[(f64, f64)]) -> (Estimate, f64) {
    let has_weeks = runs.len() >= MIN_RUNS && -runs[0].0 >= MIN_DAYS as f64 * DAY_S;
    let logarithms: Vec<_> = runs.iter().map(|(at_s, rows)| (*at_s, rows.ln())).collect();
    let growth = if has_weeks { clear(monthly(Estimate::slope(&logarithms, 0.0), 1.0)) } else { 0.0 };
    let rows: Vec<_> = runs.iter().map(|(at_s, rows)| rows * (1.0 + growth).powf(-at_s / MONTH_S)).collect();
    (Estimate::mean(&rows), growth)
}

/// The share of growth in 30 days, from the slope of a logarithm over a unit of time.
fn monthly(slope: Estimate, unit_s: f64) -> Estimate {
    // A steep growth is rare, so noisy days are less likely to mean one than they seem.
    let (slope, margin) = (slope.value * MONTH_S / unit_s, slope.margin * MONTH_S / unit_s);
    let trust = 1.0 / (1.0 + (margin / 2.0 / USUAL_GROWTH).powi(2));
    let slope = Estimate { value: trust * slope, margin: trust.sqrt() * margin };
    Estimate { value: slope.value.exp_m1(), margin: slope.margin * slope.value.exp() }
}

/// A growth, unless chance explains it.
pub(super) fn clear(growth: Estimate) -> f64 {
    if growth.admits(0.0) || growth.value.abs() < MIN_GROWTH { 0.0 } else { growth.value }
}

fn days(hours: &[Hour]) -> Vec<Day> {
    // A day with a gap is held against the same hours of the others.
    let mut hours = hours.to_vec();
    curves::refine(&mut hours, 24, 1);
    let idle_rate = 1e-3 * curves::rate(&hours);
    let days = hours.chunk_by(|a, b| a.number.div_euclid(24) == b.number.div_euclid(24));
    let covered =
        days.filter(|day| idle_rate > 0.0 && day.iter().map(|hour| hour.seconds).sum::<f64>() >= COVERED * DAY_S);
    covered
        .map(|day| Day { number: day[0].number.div_euclid(24), log_rate: curves::rate(day).max(idle_rate).ln() })
        .collect()
}

fn best_fit(days: &[Day], has_weeks: bool) -> Fit {
    let plain = Fit::of(days, has_weeks, None);
    let firsts = &days[MIN_LEVEL_DAYS..=days.len() - MIN_LEVEL_DAYS];
    let shifted = firsts.iter().map(|first| Fit::of(days, has_weeks, Some(first.number)));
    let best = shifted.min_by(|a, b| dot(&a.residuals, &a.residuals).total_cmp(&dot(&b.residuals, &b.residuals)));
    let is_real = |change: Estimate| change.value.abs() > (SHIFT_ERRORS / 2.0 * change.margin).max(MIN_SHIFT.ln());
    best.filter(|fit| fit.shift.is_some_and(|(_, change)| is_real(change))).unwrap_or(plain)
}

impl Fit {
    /// Without weeks, all days are of one kind and there is no slope.
    fn of(days: &[Day], has_weeks: bool, first_shifted: Option<i64>) -> Self {
        let kinds = if has_weeks { 7 } else { 1 };
        let centred = |value: &dyn Fn(&Day) -> f64| -> Vec<f64> {
            let (kind, mut sums) = (|day: &Day| day.number.rem_euclid(kinds) as usize, [(0.0, 0.0); 7]);
            days.iter().for_each(|day| sums[kind(day)] = (sums[kind(day)].0 + value(day), sums[kind(day)].1 + 1.0));
            days.iter().map(|day| value(day) - sums[kind(day)].0 / sums[kind(day)].1).collect()
        };
        let rates = centred(&|day| day.log_rate);
        let times = centred(&|day| if has_weeks { day.number as f64 } else { 0.0 });
        let steps = centred(&|day| f64::from(first_shifted.is_some_and(|first| day.number >= first)));
        // Each coefficient is that of what the other regressor leaves of its own.
        let (own_times, own_steps) = (without(&times, &steps), without(&steps, &times));
        let residuals = without(&without(&rates, &times), &own_steps);
        let freedom = days.len().saturating_sub(kinds as usize + 2).max(1) as f64;
        let deviation = (dot(&residuals, &residuals) / freedom).sqrt();
        let coefficient = |own: &[f64]| match dot(own, own) {
            ..1e-9 => Estimate::default(),
            spread => Estimate { value: dot(own, &rates) / spread, margin: 2.0 * deviation / spread.sqrt() },
        };
        Self {
            slope: coefficient(&own_times),
            shift: first_shifted.map(|first| (first, coefficient(&own_steps))),
            residuals,
        }
    }

    fn unusual(&self) -> Option<usize> {
        let least = UNUSUAL_FACTOR.ln().max(UNUSUAL_MEDIANS * median(self.residuals.iter().map(|it| it.abs())));
        let worst = self.residuals.iter().map(|it| it.abs()).enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
        worst.filter(|(_, residual)| *residual > least).map(|(at, _)| at)
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// What is left of some values once a multiple of others has been taken away.
fn without(values: &[f64], others: &[f64]) -> Vec<f64> {
    let multiple = dot(values, others) / dot(others, others).max(1e-9);
    values.iter().zip(others).map(|(value, other)| value - multiple * other).collect()
}

//! How the hours of a day and of a week differ.
//!
//! Each hour has the rows that were seen, and the rows that are expected for a rate of 1. A factor is the ratio of the
//! two over the hours that it stands for. It is kept if it explains more than chance would, and then joins what is
//! expected.

use super::{Calendar, DAY_S, Estimate, HOUR_S, Span, median};

/// A daily curve takes about two days of readings, and a weekly one about a week.
const DAILY_S: f64 = 1.9 * DAY_S;
const WEEKLY_S: f64 = 6.5 * DAY_S;
/// Each factor of a curve must explain so many times the variance that is left for each hour.
const MIN_VARIANCE_RATIO: f64 = 4.0;
/// A curve that stays this near to 1 changes nothing.
const FLAT: f64 = 0.02;
const HOURS_OF_WEEK: usize = 7 * 24;

/// Factors on a rate, which multiply. Over a week their product has the mean 1.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Curves {
    /// For each hour from midnight; empty if there is no daily curve.
    pub daily: Vec<f64>,
    /// For each day or each hour from Monday's midnight; empty if there is no weekly curve.
    pub weekly: Vec<f64>,
    /// The share by which a single hour may differ from them: two deviations.
    pub scatter: f64,
}

impl Curves {
    /// The product in an hour of the week, from 0 at Monday's midnight.
    pub fn at(&self, hour: usize) -> f64 {
        let weekly = self.weekly.get(hour % HOURS_OF_WEEK * self.weekly.len() / HOURS_OF_WEEK);
        self.daily.get(hour % 24).unwrap_or(&1.0) * weekly.unwrap_or(&1.0)
    }

    /// Whether every hour is alike.
    pub fn is_flat(&self) -> bool {
        self.daily.is_empty() && self.weekly.is_empty()
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Hour {
    /// Counted from a Monday's midnight.
    pub(super) number: i64,
    pub(super) rows: f64,
    /// The time of it that readings cover.
    pub(super) seconds: f64,
    /// The rows that a rate of 1 would have given, by the factors that are known so far.
    pub(super) expected: f64,
}

/// The hours that readings cover, in order. Across a gap in the readings nothing is known of them.
pub(super) fn hours(spans: &[Span], calendar: Calendar) -> Vec<Hour> {
    let longest_s = 3.0 * HOUR_S.max(median(spans.iter().map(Span::seconds)));
    // A bad date must not fill the memory with idle hours.
    let is_known =
        |span: &&Span| span.seconds() <= if span.rows == 0.0 { 366.0 * DAY_S } else { longest_s.min(7.0 * DAY_S) };
    let mut hours = Vec::<Hour>::new();
    for span in spans.iter().filter(is_known) {
        let [from, to] = [span.from_s, span.to_s].map(|at_s| calendar.since_monday_s(at_s) / HOUR_S);
        for number in from.floor() as i64..to.ceil() as i64 {
            let seconds = (to.min(number as f64 + 1.0) - from.max(number as f64)) * HOUR_S;
            let rows = span.rows * seconds / span.seconds();
            match hours.last_mut().filter(|last| last.number == number) {
                Some(last) => (last.rows, last.seconds) = (last.rows + rows, last.seconds + seconds),
                None => hours.push(Hour { number, rows, seconds, expected: 0.0 }),
            }
        }
    }
    hours.iter_mut().for_each(|hour| (hour.rows, hour.expected) = (hour.rows.max(0.0), hour.seconds));
    hours
}

/// The curves and the rate that they are factors on. `None` if the hours are too few.
pub(super) fn take_out(hours: &mut [Hour]) -> Option<(Curves, Estimate)> {
    let seconds: f64 = hours.iter().map(|hour| hour.seconds).sum();
    if seconds < DAILY_S || rate(hours) <= 0.0 {
        return None;
    }
    let mut curves = Curves { daily: refine(hours, 24, 1), ..Curves::default() };
    if seconds >= WEEKLY_S {
        let days = refine(hours, 7, 24);
        // A weekend may have another shape, and the server's midnight need not be its users'.
        let single = if seconds >= 2.0 * WEEKLY_S { refine(hours, HOURS_OF_WEEK, 1) } else { Vec::new() };
        let both = single.iter().enumerate().map(|(hour, factor)| factor * days.get(hour / 24).unwrap_or(&1.0));
        curves.weekly = if single.is_empty() { days.clone() } else { both.collect() };
    }
    let rate = rate(hours);
    let mean = (0..HOURS_OF_WEEK).map(|hour| curves.at(hour)).sum::<f64>() / HOURS_OF_WEEK as f64;
    let last = if curves.weekly.is_empty() { &mut curves.daily } else { &mut curves.weekly };
    last.iter_mut().for_each(|factor| *factor /= mean);
    let expected: f64 = hours.iter().map(|hour| (rate * hour.expected).powi(2)).sum();
    curves.scatter = 2.0 * (unexplained(hours) / expected).sqrt();
    let days = hours.chunk_by(|a, b| a.number.div_euclid(24) == b.number.div_euclid(24));
    let days: Vec<_> = days.filter(|day| day.iter().any(|hour| hour.expected > 0.0)).map(self::rate).collect();
    Some((curves, Estimate { value: rate * mean, margin: Estimate::mean(&days).margin * mean }))
}

pub(super) fn rate(hours: &[Hour]) -> f64 {
    let expected: f64 = hours.iter().map(|hour| hour.expected).sum();
    if expected > 0.0 { hours.iter().map(|hour| hour.rows).sum::<f64>() / expected } else { 0.0 }
}

fn unexplained(hours: &[Hour]) -> f64 {
    let rate = rate(hours);
    hours.iter().map(|hour| (hour.rows - rate * hour.expected).powi(2)).sum()
}

/// The factors of a cycle of so many parts, each of so many hours. Empty if they explain too little.
pub(super) fn refine(hours: &mut [Hour], parts: usize, hours_each: i64) -> Vec<f64> {
    let part = |hour: &Hour| hour.number.div_euclid(hours_each).rem_euclid(parts as i64) as usize;
    let (rate, mut sums) = (rate(hours), vec![(0.0, 0.0); parts]);
    for hour in &*hours {
        let (rows, expected) = &mut sums[part(hour)];
        (*rows, *expected) = (*rows + hour.rows, *expected + rate * hour.expected);
    }
    let factors: Vec<_> =
        sums.iter().map(|(rows, expected)| if *expected > 0.0 { rows / expected } else { 1.0 }).collect();
    let refined: Vec<_> =
        hours.iter().map(|hour| Hour { expected: hour.expected * factors[part(hour)], ..*hour }).collect();
    let (before, after) = (unexplained(hours), unexplained(&refined));
    let left = after / hours.len().saturating_sub(parts).max(1) as f64;
    if (before - after) / (parts as f64) < MIN_VARIANCE_RATIO * left
        || factors.iter().all(|factor| (factor - 1.0).abs() < FLAT)
    {
        return Vec::new();
    }
    hours.copy_from_slice(&refined);
    factors
}

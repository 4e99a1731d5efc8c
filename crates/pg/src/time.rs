//! Simulated time.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};
use std::str::FromStr;

/// A span of simulated time, or an instant as the span since the clock started. Integer nanoseconds inside.
///
/// Written as `"90s"`, `"1h 30min"` or `"30d"`; a bare number is seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SimTime(u64);

const SECOND: u64 = 1_000_000_000;
const DAY: u64 = 86_400 * SECOND;
const UNITS: [(&[&str], u64); 8] = [
    (&["y", "yr", "year", "years"], 365 * DAY),
    (&["w", "week", "weeks"], 7 * DAY),
    (&["d", "day", "days"], DAY),
    (&["h", "hr", "hrs", "hour", "hours"], 3600 * SECOND),
    (&["min", "m", "mins", "minute", "minutes"], 60 * SECOND),
    (&["s", "", "sec", "secs", "second", "seconds"], SECOND),
    (&["ms"], 1_000_000),
    (&["us"], 1000),
];

impl SimTime {
    /// No time, or the start of the clock.
    pub const ZERO: Self = Self(0);
    /// 24 hours.
    pub const DAY: Self = Self(DAY);
    /// Seven days.
    pub const WEEK: Self = Self(7 * DAY);
    /// Later than any event.
    pub const NEVER: Self = Self(u64::MAX);
    /// The longest time that can be written: 100 years.
    pub const LIMIT: Self = Self(36_500 * DAY);

    /// From nanoseconds.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// From milliseconds.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis.saturating_mul(1_000_000))
    }

    /// From whole seconds.
    pub const fn from_secs(seconds: u64) -> Self {
        Self(seconds.saturating_mul(SECOND))
    }

    /// From seconds; negative values give zero and huge ones [`Self::NEVER`].
    #[inline]
    pub fn from_secs_f64(seconds: f64) -> Self {
        Self((seconds * 1e9 + 0.5) as u64)
    }

    /// In nanoseconds.
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// In seconds, rounded down.
    pub const fn whole_secs(self) -> u64 {
        self.0 / SECOND
    }

    /// In seconds.
    #[inline]
    pub fn as_secs_f64(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl Add for SimTime {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for SimTime {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// Stops at zero.
impl Sub for SimTime {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// Text that is not a time.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a time of at most 100 years; write a number and a unit (ms, s, min, h, d, w), such as \"90s\" or \"30d\""
)]
pub struct ParseTimeError(String);

impl FromStr for SimTime {
    type Err = ParseTimeError;

    fn from_str(text: &str) -> Result<Self, ParseTimeError> {
        let error = || ParseTimeError(text.to_owned());
        let lower = text.to_ascii_lowercase();
        let mut rest = lower.trim();
        let mut total = None;
        while !rest.is_empty() {
            let digits = rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len());
            let number: f64 = rest[..digits].parse().map_err(|_| error())?;
            rest = rest[digits..].trim_start();
            let letters = rest.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rest.len());
            // "1h30" could mean minutes or seconds.
            if letters == 0 && (total.is_some() || !rest.is_empty()) {
                return Err(error());
            }
            let (_, nanos) = UNITS.iter().find(|(names, _)| names.contains(&&rest[..letters])).ok_or_else(error)?;
            let whole = (number as u64).saturating_mul(*nanos);
            total =
                Some(total.unwrap_or(Self::ZERO) + Self(whole) + Self((number.fract() * *nanos as f64).round() as u64));
            rest = rest[letters..].trim_start();
        }
        total.filter(|total| *total <= Self::LIMIT).ok_or_else(error)
    }
}

/// The largest unit that loses nothing, so that the text parses back to the same time.
impl fmt::Display for SimTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS[2..].iter().find(|(_, nanos)| self.0 > 0 && self.0.is_multiple_of(*nanos)) {
            Some((names, nanos)) => write!(f, "{}{}", self.0 / nanos, names[0]),
            None => write!(f, "{}s", self.as_secs_f64()),
        }
    }
}

crate::serde_as_text!(SimTime);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_people_write_them() {
        for (text, seconds) in [("90s", 90), ("90", 90), ("1h 30min", 5400), ("1.5 Hours", 5400), ("2w", 1_209_600)] {
            assert_eq!(text.parse(), Ok(SimTime::from_secs(seconds)), "{text}");
        }
        for text in ["", "h", "-5s", "1h30", "3 fortnights", "101y", "1 2"] {
            assert!(text.parse::<SimTime>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_printed_time_parses_back() {
        for time in [SimTime::ZERO, SimTime::from_millis(1500), SimTime::from_secs(86_400 * 30), SimTime(1234)] {
            assert_eq!(time.to_string().parse(), Ok(time));
        }
    }
}

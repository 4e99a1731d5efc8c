//! Some hours of each week.

use std::str::FromStr;

use chrono::Weekday;

use crate::{Calendar, SimTime};

const PART_S: usize = 15 * 60;
const DAY_PARTS: usize = 86_400 / PART_S;
const WEEK_PARTS: usize = 7 * DAY_PARTS;

/// Some hours of each week by the server's clock, to the quarter of an hour.
///
/// Written `08:00-20:00`, `Mon-Fri 08:00-20:00` or `Sat`, with commas between several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hours([bool; WEEK_PARTS]);

/// Text that is not [`Hours`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a range of hours; write one such as 08:00-20:00 or \"Mon-Fri 08:00-20:00, Sat 10:00-14:00\"")]
pub struct ParseHoursError(String);

impl Hours {
    /// The seconds between two times of a run that lie within these hours.
    pub fn overlap_s(&self, calendar: &Calendar, from: SimTime, until: SimTime) -> f64 {
        let (mut time, mut total_s) = (from, 0.0);
        while time < until {
            let clock = calendar.time_of_week(time);
            let part = clock.whole_secs() as usize / PART_S;
            let next = (time + (SimTime::from_secs(((part + 1) * PART_S) as u64) - clock)).min(until);
            total_s += if self.0[part] { (next - time).as_secs_f64() } else { 0.0 };
            time = next;
        }
        total_s
    }

    /// The gaps between these hours that come `every` day or week: when after midnight or Monday's midnight each
    /// begins, and how long it lasts. The longest comes first.
    pub fn gaps(&self, every: SimTime) -> Vec<(SimTime, SimTime)> {
        let parts = if every == SimTime::DAY { DAY_PARTS } else { WEEK_PARTS };
        let is_free = |part: usize| self.0.iter().skip(part % parts).step_by(parts).all(|is_taken| !is_taken);
        let time = |parts: usize| SimTime::from_secs((parts * PART_S) as u64);
        let starts = (0..parts).filter(|part| is_free(*part) && !is_free(part + parts - 1));
        let mut gaps: Vec<_> =
            starts.map(|start| (time(start), time((start..).take_while(|part| is_free(*part)).count()))).collect();
        gaps.sort_by_key(|(_, length)| std::cmp::Reverse(*length));
        gaps
    }

    fn add(&mut self, written: &str) -> Option<()> {
        let (days, times) = written
            .trim()
            .split_at(written.trim().find(|it: char| it.is_ascii_digit()).unwrap_or(written.trim().len()));
        let day = |name: &str| name.trim().parse::<Weekday>().ok().map(|day| day.num_days_from_monday() as usize);
        let (first_day, last_day) = match days.split_once('-').unwrap_or((days, days)) {
            ("", "") if !times.is_empty() => (0, 6),
            (first, last) => (day(first)?, day(last)?),
        };
        let (from, until) = if times.is_empty() { ("0", "24") } else { times.split_once('-')? };
        let (from, until) = (seconds(from)? / PART_S, seconds(until)?.div_ceil(PART_S));
        // Hours that end earlier than they begin go on past midnight.
        let until = if until <= from { until + DAY_PARTS } else { until };
        for day in first_day..=first_day + (last_day + 7 - first_day) % 7 {
            (from..until).for_each(|part| self.0[(day * DAY_PARTS + part) % WEEK_PARTS] = true);
        }
        Some(())
    }
}

/// `8` or `08:30`, up to `24:00`.
fn seconds(time: &str) -> Option<usize> {
    let (hours, minutes) = time.trim().split_once(':').unwrap_or((time.trim(), "0"));
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok().filter(|minutes| *minutes < 60)?);
    Some(usize::from(hours) * 3600 + usize::from(minutes) * 60).filter(|seconds| *seconds <= 86_400)
}

impl FromStr for Hours {
    type Err = ParseHoursError;

    fn from_str(text: &str) -> Result<Self, ParseHoursError> {
        let mut hours = Self([false; WEEK_PARTS]);
        text.split(',').try_for_each(|range| hours.add(range)).ok_or_else(|| ParseHoursError(text.to_owned()))?;
        Ok(hours)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_gap_of_office_hours_is_the_weekend() {
        let (office, hours) = ("mon-fri 8-20".parse::<Hours>().unwrap(), |count: u64| SimTime::from_secs(count * 3600));
        assert_eq!(office.gaps(SimTime::WEEK)[0], (hours(4 * 24 + 20), hours(60)));
        assert_eq!(office.gaps(SimTime::DAY), [(hours(20), hours(12))]);
        assert_eq!(office.overlap_s(&Calendar::default(), hours(19), hours(33)), 7200.0);
        assert_eq!(
            "Sun 22:00-02:00".parse::<Hours>().unwrap().overlap_s(&Calendar::default(), hours(0), hours(5)),
            7200.0
        );
        assert!(["", "8", "Mon 25-26", "Someday", "8-9,"].iter().all(|text| text.parse::<Hours>().is_err()));
    }
}

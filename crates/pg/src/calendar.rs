//! Dates and times of day, and where they lie on the simulated clock.

use std::fmt;
use std::str::FromStr;

use chrono::{
    DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone, Timelike,
    Weekday,
};
use chrono_tz::{TZ_VARIANTS, Tz};

use crate::{SimTime, closest, human};

const DAY_S: i64 = 86_400;
/// Midnight on Monday, 1 January 2024, which stands for the start of a run that has no date.
const UNDATED_START_S: i64 = 1_704_067_200;

/// A date or a time that cannot be used, with the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CalendarError(String);

/// A time zone, written as `Europe/Berlin`, `UTC` or `+02:00`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    /// Always so many seconds ahead of UTC.
    Fixed(i32),
    /// One of the IANA database, with its daylight saving time.
    Named(Tz),
}

impl Default for Zone {
    fn default() -> Self {
        Self::Fixed(0)
    }
}

impl Zone {
    /// How far it is ahead of UTC at a Unix time.
    pub fn offset_s(self, at_s: i64) -> i32 {
        match self {
            Self::Fixed(offset_s) => offset_s,
            Self::Named(zone) => zone.offset_from_utc_datetime(&naive(at_s)).fix().local_minus_utc(),
        }
    }

    /// The Unix time of a local one: the first of two as the clocks go back, and an hour later as they go forward.
    fn unix_s(self, local: NaiveDateTime) -> i64 {
        let local_s = local.and_utc().timestamp();
        let [before, after] = [-DAY_S, DAY_S].map(|shift| local_s - i64::from(self.offset_s(local_s + shift)));
        [before, after].into_iter().find(|at_s| at_s + i64::from(self.offset_s(*at_s)) == local_s).unwrap_or(before)
    }
}

fn naive(at_s: i64) -> NaiveDateTime {
    DateTime::from_timestamp(at_s, 0).unwrap_or_default().naive_utc()
}

impl FromStr for Zone {
    type Err = CalendarError;

    fn from_str(text: &str) -> Result<Self, CalendarError> {
        let text = text.trim();
        if ["utc", "z"].iter().any(|name| name.eq_ignore_ascii_case(text)) {
            return Ok(Self::default());
        }
        // PostgreSQL prints a whole number of hours as `+02`.
        let offset = if text.len() == 3 { format!("{text}:00") } else { text.to_owned() };
        let fixed = offset.parse::<FixedOffset>().ok().map(|offset| Self::Fixed(offset.local_minus_utc()));
        let named = || TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(text)).map(Self::Named);
        fixed.or_else(named).ok_or_else(|| {
            let example = closest(text, TZ_VARIANTS.iter().map(|zone| zone.name())).unwrap_or("Europe/Berlin");
            CalendarError(format!(
                "{text:?} is not a time zone; write a name such as {example:?}, \"UTC\" or \"+02:00\""
            ))
        })
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(zone) => f.write_str(zone.name()),
            Self::Fixed(0) => f.write_str("UTC"),
            Self::Fixed(offset_s) => {
                let (sign, minutes) = (if *offset_s < 0 { '-' } else { '+' }, offset_s.unsigned_abs() / 60);
                write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)
            }
        }
    }
}

/// `2027-04-01` or `2027-04-01 02:30`: a local time, unless an offset or a zone follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    local: NaiveDateTime,
    zone: Option<Zone>,
}

impl Date {
    /// Its Unix time, on a server in this zone.
    pub fn unix_s(self, zone: Zone) -> i64 {
        self.zone.unwrap_or(zone).unix_s(self.local)
    }
}

impl FromStr for Date {
    type Err = CalendarError;

    fn from_str(text: &str) -> Result<Self, CalendarError> {
        let read = || {
            let (day, rest) = NaiveDate::parse_and_remainder(text.trim(), "%Y-%m-%d").ok()?;
            let (time, rest) = match rest.strip_prefix(['T', 't']).unwrap_or(rest).trim() {
                "" => (NaiveTime::MIN, ""),
                rest => time_of_day(rest)?,
            };
            let zone = if rest.is_empty() { None } else { Some(rest.parse().ok()?) };
            (1970..=2200).contains(&day.year()).then_some(Self { local: day.and_time(time), zone })
        };
        read().ok_or_else(|| {
            CalendarError(format!(
                "{text:?} is not a date; write year, month and day, such as \"2027-04-01\" or \"2027-04-01 02:30\""
            ))
        })
    }
}

/// `23:00` or `23:00:30`, and the text after it.
fn time_of_day(text: &str) -> Option<(NaiveTime, &str)> {
    let read = |format| NaiveTime::parse_and_remainder(text, format).ok();
    read("%H:%M:%S%.f").or_else(|| read("%H:%M")).map(|(time, rest)| (time, rest.trim()))
}

fn write_time(f: &mut fmt::Formatter<'_>, time: NaiveTime) -> fmt::Result {
    write!(f, "{:02}:{:02}", time.hour(), time.minute())?;
    if time.second() > 0 { write!(f, ":{:02}", time.second()) } else { Ok(()) }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.local.date())?;
        write_time(f, self.local.time())?;
        self.zone.map_or(Ok(()), |zone| write!(f, " {zone}"))
    }
}

/// A moment as people write it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// `36h`: so long after the start.
    After(SimTime),
    /// `2027-04-01 02:30`.
    On(Date),
    /// `23:00`: the next time that the clock shows this.
    Daily(NaiveTime),
    /// `Sun 23:00`: the same, on that day of the week.
    Weekly(Weekday, NaiveTime),
}

impl When {
    /// So long after midnight, if it comes `every` day; and else after Monday's midnight.
    pub fn in_period(time: SimTime, every: SimTime) -> Self {
        let local = Calendar::default().local(time);
        if every == SimTime::DAY { Self::Daily(local.time()) } else { Self::Weekly(local.weekday(), local.time()) }
    }
}

impl FromStr for When {
    type Err = CalendarError;

    fn from_str(written: &str) -> Result<Self, CalendarError> {
        let text = written.trim();
        if text.split_once('-').is_some_and(|(year, _)| year.len() == 4 && year.parse::<u32>().is_ok()) {
            return text.parse().map(Self::On);
        }
        let time = |text: &str| time_of_day(text.trim()).filter(|(_, rest)| rest.is_empty()).map(|(time, _)| time);
        let weekly = || {
            let (day, hour) = text.split_once(' ').unwrap_or((text, "00:00"));
            Some(Self::Weekly(day.parse().ok()?, time(hour)?))
        };
        text.parse().ok().map(Self::After).or(time(text).map(Self::Daily)).or_else(weekly).ok_or_else(|| {
            CalendarError(format!(
                "{written:?} is not a time; write a span of at most 100 years such as \"90s\" or \"30d\", a date such \
                 as \"2027-04-01\", or a time of day such as \"02:00\" or \"Sun 23:00\""
            ))
        })
    }
}

impl fmt::Display for When {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::After(span) => span.fmt(f),
            Self::On(date) => date.fmt(f),
            Self::Daily(time) => write_time(f, *time),
            Self::Weekly(day, time) => write!(f, "{day} ").and_then(|()| write_time(f, *time)),
        }
    }
}

crate::serde_as_text!(Zone, Date, When);

/// Where the simulated clock lies in real time. The default has no date, and starts at midnight on a Monday.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Calendar {
    start_s: Option<i64>,
    zone: Zone,
}

impl Calendar {
    /// One that starts at a Unix time, if there is any.
    pub fn new(start_s: Option<i64>, zone: Zone) -> Self {
        start_s.map_or_else(Self::default, |_| Self { start_s, zone })
    }

    /// The Unix time of its start, if it has a date.
    pub fn start_s(&self) -> Option<i64> {
        self.start_s
    }

    /// Its time zone.
    pub fn zone(&self) -> Zone {
        self.zone
    }

    /// The Unix time of the start; without a date, that of Monday, 1 January 2024.
    pub fn nominal_start_s(&self) -> i64 {
        self.start_s.unwrap_or(UNDATED_START_S)
    }

    /// How far its zone is ahead of UTC, so many seconds after the start.
    pub fn offset_s(&self, since_s: f64) -> i32 {
        self.zone.offset_s(self.nominal_start_s().saturating_add(since_s as i64))
    }

    /// What the server's clock shows at a time, to the second.
    pub fn local(&self, time: SimTime) -> NaiveDateTime {
        let at_s = self.nominal_start_s().saturating_add(time.whole_secs() as i64);
        naive(at_s.saturating_add(self.zone.offset_s(at_s).into()))
    }

    /// How long after Monday's midnight the server's clock stands at a time.
    pub fn time_of_week(&self, time: SimTime) -> SimTime {
        let local = self.local(time);
        let whole_s = local.weekday().num_days_from_monday() * DAY_S as u32 + local.num_seconds_from_midnight();
        SimTime::from_secs(whole_s.into()) + (time - SimTime::from_secs(time.whole_secs()))
    }

    /// The last repeat of a schedule up to a time, if there was one, and the first after it. Repeats after whole days
    /// keep their time of day, as they do in cron.
    pub fn repeats_around(&self, first: SimTime, every: SimTime, time: SimTime) -> (Option<SimTime>, SimTime) {
        if time < first {
            return (None, first);
        }
        let follows_clock =
            matches!(self.zone, Zone::Named(_)) && every.as_nanos().is_multiple_of(SimTime::DAY.as_nanos());
        let repeat = |number: u64| {
            let span = SimTime::from_nanos(every.as_nanos().saturating_mul(number));
            if !follows_clock || number == 0 || span > SimTime::LIMIT {
                return first + span;
            }
            let at_s = self.zone.unix_s(self.local(first) + TimeDelta::seconds(span.whole_secs() as i64));
            self.since_start(at_s).unwrap_or_default() + (first - SimTime::from_secs(first.whole_secs()))
        };
        // A change of the clocks moves a repeat by less than its interval.
        let about = (time - first).as_nanos() / every.as_nanos();
        let last = (0..=about + 1).rfind(|number| repeat(*number) <= time).unwrap_or(0);
        (Some(repeat(last)), repeat(last + 1))
    }

    fn since_start(&self, at_s: i64) -> Option<SimTime> {
        u64::try_from(at_s.saturating_sub(self.nominal_start_s())).ok().map(SimTime::from_secs)
    }

    /// The time on the simulated clock. A time of day is the first from `earliest` on.
    pub fn time_of(&self, when: When, earliest: SimTime) -> Result<SimTime, CalendarError> {
        let (day, time) = match when {
            When::After(span) => return Ok(span),
            When::On(date) => return self.time_of_date(date),
            When::Daily(time) => (None, time),
            When::Weekly(day, time) => (Some(day), time),
        };
        let days = self.local(earliest).date().iter_days().take(15);
        let mut times = days
            .filter(|date| day.is_none_or(|day| date.weekday() == day))
            .filter_map(|date| self.since_start(self.zone.unix_s(date.and_time(time))));
        times.find(|time| *time >= earliest).ok_or_else(|| CalendarError(format!("{when} does not come in the run")))
    }

    fn time_of_date(&self, date: Date) -> Result<SimTime, CalendarError> {
        if self.start_s.is_none() {
            return Err(CalendarError(format!(
                "{date} is a date, and the scenario has none; give it a start, such as starts_at = \"{}-01-01\", or \
                 write the span since the start, such as \"90d\"",
                date.local.year()
            )));
        }
        self.since_start(date.unix_s(self.zone)).ok_or_else(|| {
            CalendarError(format!("{date} is before the start, which is on {}; give a later date", self.show(0.0)))
        })
    }

    /// The plainest way to write a time that reads back the same. One that recurs `every` day or week needs no date.
    pub fn when(&self, time: SimTime, every: Option<SimTime>) -> When {
        let local = self.local(time);
        let recurring = match every {
            Some(SimTime::DAY) => Some(When::Daily(local.time())),
            Some(SimTime::WEEK) => Some(When::Weekly(local.weekday(), local.time())),
            _ => None,
        };
        let mut forms = recurring.into_iter().chain([When::On(Date { local, zone: None })]);
        let is_round = time > SimTime::ZERO && local.second() == 0;
        forms.find(|when| is_round && self.time_of(*when, SimTime::ZERO) == Ok(time)).unwrap_or(When::After(time))
    }

    /// So many seconds after the start, for a reader: `Sun 2027-04-04 23:00 +02:00`, or without a date `day 7, Sun 23:00`.
    pub fn show(&self, since_s: f64) -> String {
        let local = self.local(SimTime::from_secs_f64(since_s));
        match self.start_s {
            Some(at_s) => format!("{} {}", local.weekday(), human::date(at_s as f64 + since_s, self.offset_s(since_s))),
            None => {
                let day = (since_s / DAY_S as f64) as u64 + 1;
                format!("day {}, {} {:02}:{:02}", human::count(day), local.weekday(), local.hour(), local.minute())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Saturday, a day before Berlin's clocks go forward.
    fn berlin() -> Calendar {
        let zone = "europe/berlin".parse().unwrap();
        Calendar::new(Some("2027-03-27 09:44".parse::<Date>().unwrap().unix_s(zone)), zone)
    }

    fn time_of(calendar: Calendar, text: &str) -> Result<SimTime, CalendarError> {
        calendar.time_of(text.parse()?, SimTime::ZERO)
    }

    #[test]
    fn a_moment_reads_as_people_write_it() {
        for (text, shown) in [
            ("2h", "Sat 2027-03-27 11:44 +01:00"),
            ("23:00", "Sat 2027-03-27 23:00 +01:00"),
            ("9:00", "Sun 2027-03-28 09:00 +02:00"),
            ("02:30", "Sun 2027-03-28 03:30 +02:00"),
            ("sunday 23:00", "Sun 2027-03-28 23:00 +02:00"),
            ("Sat", "Sat 2027-04-03 00:00 +02:00"),
            ("2027-04-01", "Thu 2027-04-01 00:00 +02:00"),
            ("2027-04-01T10:00:00Z", "Thu 2027-04-01 12:00 +02:00"),
            ("2027-04-01 10:00:00+01", "Thu 2027-04-01 11:00 +02:00"),
        ] {
            assert_eq!(berlin().show(time_of(berlin(), text).unwrap().as_secs_f64()), shown, "{text}");
        }
    }

    #[test]
    fn a_refusal_names_the_date_and_the_fix() {
        for (calendar, text, fix) in [
            (berlin(), "2027-02-30", "year, month and day"),
            (berlin(), "2027-03-01", "give a later date"),
            (berlin(), "Sun 25:00", "a time of day such as"),
            (Calendar::default(), "2027-04-01", "starts_at"),
        ] {
            let refusal = time_of(calendar, text).unwrap_err().to_string();
            assert!(refusal.contains(text) && refusal.contains(fix), "{refusal}");
        }
    }

    #[test]
    fn whole_days_keep_the_time_of_day() {
        let night = time_of(berlin(), "23:00").unwrap();
        assert_eq!(berlin().repeats_around(night, SimTime::DAY, night).1 - night, SimTime::from_secs(23 * 3600));
        assert_eq!(berlin().when(night, Some(SimTime::WEEK)).to_string(), "Sat 23:00");
    }
}

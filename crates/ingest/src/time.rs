//! Dates and times as logs, spreadsheets and people write them. chrono reads each; this says which forms to try.

use std::fmt;

use chrono::format::{self, Fixed, Item, Numeric, Pad, Parsed};
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Weekday};

/// The fix for a time that cannot be read.
pub(crate) const TIME_FIX: &str = "give Unix seconds, or a time such as 2024-03-31 14:00:00+00";

const ISO_DATE: [Item<'_>; 5] =
    [number(Numeric::Year), Item::Literal("-"), number(Numeric::Month), Item::Literal("-"), number(Numeric::Day)];
const ISO_CLOCK: [Item<'_>; 6] = [
    number(Numeric::Hour),
    Item::Literal(":"),
    number(Numeric::Minute),
    Item::Literal(":"),
    number(Numeric::Second),
    Item::Fixed(Fixed::Nanosecond),
];
const CLOCKS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
/// The forms of a date, as words with spaces between, in which the day cannot be taken for the month.
const CLEAR_DATES: [&str; 5] = ["%d %B %y", "%d %B %Y", "%B %d %y", "%B %d %Y", "%Y %B %d"];
const DAY_FIRST: [&str; 2] = ["%d %m %y", "%d %m %Y"];
const MONTH_FIRST: [&str; 2] = ["%m %d %y", "%m %d %Y"];

/// The abbreviations of the tz database that name one offset, in minutes east of Greenwich.
#[rustfmt::skip]
const ZONES: [(&str, i32); 46] = [
    ("Z", 0), ("UTC", 0), ("UCT", 0), ("GMT", 0), ("WET", 0), ("WEST", 60), ("BST", 60), ("CET", 60), ("CEST", 120),
    ("MET", 60), ("MEST", 120), ("EET", 120), ("EEST", 180), ("MSK", 180), ("WAT", 60), ("CAT", 120), ("SAST", 120),
    ("EAT", 180), ("IDT", 180), ("PKT", 300), ("WIB", 420), ("WITA", 480), ("WIT", 540), ("HKT", 480), ("JST", 540),
    ("KST", 540), ("AWST", 480), ("ACST", 570), ("ACDT", 630), ("AEST", 600), ("AEDT", 660), ("NZST", 720),
    ("NZDT", 780), ("NST", -210), ("NDT", -150), ("AST", -240), ("ADT", -180), ("EST", -300), ("EDT", -240),
    ("CDT", -300), ("MST", -420), ("MDT", -360), ("PST", -480), ("PDT", -420), ("AKST", -540), ("AKDT", -480),
];

const fn number(kind: Numeric) -> Item<'static> {
    Item::Numeric(kind, Pad::Zero)
}

/// What follows a written time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Zone {
    /// Nothing.
    #[default]
    Absent,
    /// An offset, or a name that stands for one: seconds east of Greenwich.
    East(i32),
    /// A name that is not known, or that several zones share, as Chicago's and China's share `CST`.
    Unknown(String),
}

impl Zone {
    /// The zone at the start of a text.
    fn leading(text: &str) -> Self {
        let text = text.strip_prefix(' ').unwrap_or(text);
        let (name, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_uppercase).count());
        let known = ZONES.iter().find(|(known, _)| *known == name).map(|(_, minutes)| minutes * 60);
        match (offset_s(rest).filter(|_| name.is_empty() || known == Some(0)), known) {
            (Some(seconds), _) | (None, Some(seconds)) => Self::East(seconds),
            // A longer word is a severity, or something else of a log's prefix.
            _ if (3..=4).contains(&name.len()) && !["LOG", "INFO", "HINT"].contains(&name) => {
                Self::Unknown(name.to_owned())
            }
            _ => Self::Absent,
        }
    }
}

/// `+02`, `-0330` or `+05:45`.
fn offset_s(text: &str) -> Option<i32> {
    let sign = [('+', 1), ('-', -1)].into_iter().find(|(sign, _)| text.starts_with(*sign))?.1;
    let digits = text[1..].bytes().take(2).take_while(u8::is_ascii_digit).count();
    let (hours, rest) = text[1..].split_at(digits);
    // After `-03:` a log's prefix may go on with the client's address.
    let minutes = [("30", 30), ("45", 45)].into_iter().find(|(it, _)| rest.trim_start_matches(':').starts_with(it));
    Some(sign * (hours.parse::<i32>().ok()? * 3600 + minutes.map_or(0, |(_, minutes)| minutes * 60)))
}

/// A time as it is written.
#[derive(Clone, Debug, PartialEq)]
pub struct Time {
    /// What the clock showed, in seconds since it showed 1970.
    pub clock_s: f64,
    /// The clock's zone.
    pub zone: Zone,
}

impl Time {
    /// A time that is given in seconds since 1970.
    pub(crate) fn unix(seconds: f64) -> Self {
        Self { clock_s: seconds, zone: Zone::East(0) }
    }

    fn new(local: NaiveDateTime, rest: &str) -> Self {
        let local = local.and_utc();
        let clock_s = local.timestamp() as f64 + f64::from(local.timestamp_subsec_micros()) / 1e6;
        Self { clock_s, zone: Zone::leading(rest) }
    }

    /// Seconds since 1970 if the zone is known. Otherwise they are the clock's, of which only differences mean anything.
    pub fn seconds(&self) -> f64 {
        match self.zone {
            Zone::East(offset_s) => self.clock_s - f64::from(offset_s),
            _ => self.clock_s,
        }
    }

    /// The time at the start of a text such as `2024-02-12 06:15:42.343 CET` or `2024-02-12T05:15:42Z`.
    pub fn iso(text: &str) -> Option<Self> {
        let mut parsed = Parsed::new();
        let rest = format::parse_and_remainder(&mut parsed, text.get(..10)?, ISO_DATE.iter()).ok()?;
        let clock = text.get(11..).filter(|_| rest.is_empty() && text.starts_with(|it: char| it.is_ascii_digit()))?;
        let rest = format::parse_and_remainder(&mut parsed, clock, ISO_CLOCK.iter()).ok()?;
        Some(Self::new(parsed.to_naive_datetime_with_offset(0).ok()?, rest))
    }

    /// The time at the start of a line of syslog, such as `Jan  2 03:04:05`, as one of 1970. The 29th of February is
    /// taken for the 1st of March.
    pub(crate) fn yearless(text: &str) -> Option<Self> {
        let start =
            text.get(..15).or(text.get(..14)).filter(|it| it.starts_with(|it: char| it.is_ascii_uppercase()))?;
        let dated = format!("1970 {}", start.replace("Feb 29", "Mar 1"));
        Some(Self::new(NaiveDateTime::parse_and_remainder(&dated, "%Y %b %e %H:%M:%S").ok()?.0, ""))
    }

    /// A date in any usual form, with or without a time of day; or else the fix.
    pub(crate) fn free(text: &str, order: DayOrder) -> Result<Self, &'static str> {
        if let Some(time) = Self::iso(text).filter(|_| !text.to_ascii_lowercase().contains('m')) {
            return Ok(time);
        }
        let (date, clock) = split(text);
        let day = match (Readings::of(date), order) {
            (Readings::One(day) | Readings::Settled(day, _), _)
            | (Readings::Two { day_first: day, .. }, DayOrder::DayFirst)
            | (Readings::Two { month_first: day, .. }, DayOrder::MonthFirst) => day,
            (Readings::Two { .. }, DayOrder::Unknown) => {
                return Err("the day or the month may come first; write 2024-03-31");
            }
            (Readings::None, _) => return Err(TIME_FIX),
        };
        let clock = clock.to_ascii_uppercase().replace(',', ".").replace(".M.", "M").replace('\u{202f}', " ");
        let (time, rest) =
            CLOCKS.iter().find_map(|form| NaiveTime::parse_and_remainder(&clock, form).ok()).ok_or(TIME_FIX)?;
        Ok(Self::new(day.and_time(time), rest))
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("no zone"),
            Self::East(seconds) => {
                let (sign, minutes) = (if *seconds < 0 { '-' } else { '+' }, seconds.abs() / 60);
                write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)
            }
            Self::Unknown(name) => f.write_str(name),
        }
    }
}

/// The date of a text, and its time of day with whatever follows.
fn split(text: &str) -> (&str, &str) {
    let Some(colon) = text.find(':') else { return (text, "0:0") };
    let (date, clock) = text.split_at(text[..colon].trim_end_matches(|it: char| it.is_ascii_digit()).len());
    (date.trim_end_matches(['T', 't']), clock)
}

/// The days that a written date can mean.
enum Readings {
    None,
    One(NaiveDate),
    /// Only one order of the day and the month gives a date.
    Settled(NaiveDate, DayOrder),
    Two {
        day_first: NaiveDate,
        month_first: NaiveDate,
    },
}

impl Readings {
    fn of(date: &str) -> Self {
        let words = date.split(|character: char| !character.is_ascii_alphanumeric());
        let words = words.filter(|word| !word.is_empty() && *word != "at" && word.parse::<Weekday>().is_err());
        // `25th` is 25, and `Sept` is September.
        let words: Vec<_> = words
            .map(|word| match word.trim_end_matches(|it: char| it.is_ascii_alphabetic()) {
                "" => word.get(..3).unwrap_or(word),
                digits => digits,
            })
            .collect();
        let (starts_with_year, words) = (words.first().is_some_and(|word| word.len() == 4), words.join(" "));
        let read = |forms: &[&str]| {
            let mut days = forms.iter().filter_map(|form| NaiveDate::parse_from_str(&words, form).ok());
            days.find(|day| (1970..2200).contains(&day.year()))
        };
        if let Some(day) = read(&CLEAR_DATES).or_else(|| read(&["%Y %m %d"]).filter(|_| starts_with_year)) {
            return Self::One(day);
        }
        // Dots between the numbers mean that the day comes first.
        match (read(&DAY_FIRST), read(&MONTH_FIRST).filter(|_| !date.contains('.'))) {
            (Some(day_first), Some(month_first)) if day_first == month_first => Self::One(day_first),
            (Some(day_first), Some(month_first)) => Self::Two { day_first, month_first },
            (Some(day), None) => Self::Settled(day, DayOrder::DayFirst),
            (None, Some(day)) => Self::Settled(day, DayOrder::MonthFirst),
            (None, None) => Self::None,
        }
    }
}

/// Which of the day and the month comes first in a date that does not start with its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DayOrder {
    DayFirst,
    MonthFirst,
    Unknown,
}

impl DayOrder {
    /// By the first date that can be read in only one way.
    pub(crate) fn of<'a>(dates: impl Iterator<Item = &'a str>) -> Self {
        let mut open = dates.filter(|text| text.contains(['/', '-', '.', ' ']) && Time::iso(text).is_none());
        let order = open.find_map(|text| match Readings::of(split(text).0) {
            Readings::Settled(_, order) => Some(order),
            _ => None,
        });
        order.unwrap_or(Self::Unknown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_that_is_unknown_or_shared_has_no_offset() {
        let zone = |rest: &str| Time::iso(&format!("2024-02-12 05:15:42{rest}")).unwrap().zone;
        assert_eq!([" CST [1]", " IST", " XYZT"].map(zone), ["CST", "IST", "XYZT"].map(|it| Zone::Unknown(it.into())));
        assert_eq!([" NZDT", "+05:45", " GMT+8", "Z"].map(zone), [46_800, 20_700, 28_800, 0].map(Zone::East));
        assert_eq!([" LOG:", " [12]", ""].map(zone), [Zone::Absent, Zone::Absent, Zone::Absent]);
    }
}

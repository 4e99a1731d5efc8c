//! What stands before a message: its time, and who wrote it.

use std::hash::{DefaultHasher, Hash, Hasher};

use memchr::memchr_iter;

use crate::time::{Time, Zone};

/// Only this much of a prefix is searched.
const PREFIX_BYTES: usize = 400;
const YEAR_S: f64 = 365.0 * 86_400.0;
/// Names that several zones share, each with the offset of the one summer time that goes with it: CDT and IDT.
const SUMMER_NAMES: [(&str, i32); 2] = [("CST", -5 * 3600), ("IST", 3 * 3600)];

/// Reads a log's times, and keeps them on one scale.
#[derive(Default)]
pub(super) struct Clock {
    /// The zone of the latest time, or else the unknown one whose clock all times are given by.
    pub(super) zone: Zone,
    /// Syslog has no year.
    last_yearless: Option<f64>,
}

impl Clock {
    pub(super) fn time(&mut self, prefix: &str) -> Option<f64> {
        if let Some(time) = dated(prefix).or_else(|| epoch(prefix)) {
            return Some(self.seconds(time));
        }
        let time = Time::yearless(prefix)?.clock_s;
        let years = self.last_yearless.map_or(0.0, |last| ((last - time) / YEAR_S).round());
        Some(*self.last_yearless.insert(time + years * YEAR_S))
    }

    /// Where a log changes between summer time and a shared name, it stays on the scale that it began with.
    pub(super) fn seconds(&mut self, time: Time) -> f64 {
        let is_pair = |name: &str, summer_s: i32| SUMMER_NAMES.contains(&(name, summer_s));
        match (&self.zone, &time.zone) {
            (Zone::Unknown(name), Zone::East(summer_s)) if is_pair(name, *summer_s) => time.clock_s - 3600.0,
            (Zone::East(summer_s), Zone::Unknown(name)) if is_pair(name, *summer_s) => {
                time.clock_s - f64::from(summer_s - 3600)
            }
            (Zone::Unknown(_), _) | (_, Zone::Absent) => time.seconds(),
            _ => {
                let seconds = time.seconds();
                self.zone = time.zone;
                seconds
            }
        }
    }
}

/// The first time with a date. If it has whole seconds and a finer one of the same second follows, that one.
pub(super) fn dated(prefix: &str) -> Option<Time> {
    let bytes = &prefix.as_bytes()[..prefix.len().min(PREFIX_BYTES)];
    let mut times = memchr_iter(b'-', bytes).filter_map(|dash| Time::iso(prefix.get(dash.checked_sub(4)?..)?));
    let first = times.next()?;
    let is_finer = |next: &Time| next.seconds().floor() == first.seconds();
    Some(if first.clock_s.fract() == 0.0 { times.next().filter(is_finer).unwrap_or(first) } else { first })
}

/// `%n`: seconds since 1970, with milliseconds.
fn epoch(prefix: &str) -> Option<Time> {
    let (whole, _) = prefix.get(..14)?.split_once('.')?;
    prefix[..14]
        .parse()
        .ok()
        .filter(|_| whole.len() == 10 && whole.bytes().all(|it| it.is_ascii_digit()))
        .map(Time::unix)
}

/// Who wrote the line, where a wrapper says so on every line: `postgres[123]:`, `app[postgres.123]:`, `db-1 |` or
/// `[pod/db-1/postgres]`. Otherwise 0.
pub(super) fn writer(prefix: &str) -> u64 {
    let bytes = &prefix.as_bytes()[..prefix.len().min(PREFIX_BYTES)];
    if bytes.first().is_none_or(u8::is_ascii_whitespace) {
        return 0;
    }
    let first_word = bytes.split(|byte| *byte == b' ').next().unwrap_or_default();
    let is_container =
        first_word.starts_with(b"[pod/") || bytes[first_word.len()..].trim_ascii_start().starts_with(b"|");
    let process = || {
        let open = memchr_iter(b'[', bytes).find(|open| *open > 0 && bytes[open - 1].is_ascii_alphanumeric())?;
        let name = &bytes[open..open + bytes[open..].iter().position(|byte| *byte == b']')?];
        name.last()?.is_ascii_digit().then_some(name)
    };
    is_container.then_some(first_word).or_else(process).map_or(0, |name| {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        hasher.finish() | 1
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_moment_reads_alike_in_every_spelling() {
        for prefix in [
            "2024-02-12 05:15:42.500 UTC [12]",
            "[12] db=a-b 2024-02-12 06:15:42.5 CET",
            "2024-02-12 10:45:42.500 +0530",
            "2024-02-12 02:15:42.500 -03:10.0.0.1(5):",
            "2024-02-12T05:15:42+00:00 app[postgres.1]: time_ms = \"2024-02-12 05:15:42.500 UTC\"",
            "2024-02-12T05:15:42.500000000Z",
            "1707714942.500 [12]",
        ] {
            assert_eq!(Clock::default().time(prefix), Some(1_707_714_942.5), "{prefix}");
        }
    }

    #[test]
    fn a_shared_zone_name_keeps_its_distance_from_summer_time() {
        for times in [["03-10 01:59:59 CST", "03-10 03:00:01 CDT"], ["11-03 01:59:59 CDT", "11-03 01:00:01 CST"]] {
            let mut clock = Clock::default();
            let [before, after] = times.map(|time| clock.time(&format!("2024-{time}")).unwrap());
            assert_eq!(after - before, 2.0, "{times:?}");
        }
    }

    #[test]
    fn syslog_goes_on_into_the_new_year() {
        let mut clock = Clock::default();
        let [before, after] = ["Dec 31 23:59:58 db", "Jan  1 00:00:02 db"].map(|prefix| clock.time(prefix).unwrap());
        assert_eq!(after - before, 4.0);
    }
}

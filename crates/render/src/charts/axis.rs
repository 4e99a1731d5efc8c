//! Axes whose ticks are round in their own unit: hours, megabytes, or the names of categories.

use std::ops::Range;

use chrono::{DateTime, Datelike, Timelike};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use vacsim_advisor::Unit;
use vacsim_pg::human;

use super::label::fitted;

const DAY_S: f64 = 86_400.0;
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const CLOCK_STEPS_S: [f64; 18] = [
    1.0, 2.0, 5.0, 10.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 900.0, 1800.0, 3600.0, 7200.0, 10_800.0, 21_600.0,
    43_200.0, DAY_S,
];

/// A linear axis with its labelled ticks.
#[derive(Clone, Debug)]
pub(super) struct Axis {
    pub(super) range: Range<f64>,
    pub(super) ticks: Vec<(f64, String)>,
}

impl Axis {
    /// From 0 to the first tick that is at least `top`.
    pub(super) fn figures(top: f64, unit: Unit) -> Self {
        let top = if top.is_finite() && top > 0.0 { top } else { 1.0 };
        let step = match unit {
            Unit::Seconds => time_step(top / 5.0),
            Unit::Bytes | Unit::BytesPerSecond => {
                let scale = 1024f64.powf(top.log(1024.0).floor().max(0.0));
                // Half a gigabyte is round in both units.
                round_step((top / 5.0).max(1.0) / scale).max(if scale > 1.0 { 0.5 } else { 1.0 }) * scale
            }
            // Small whole numbers are counts, of which there are no halves.
            Unit::Count if top.fract() == 0.0 => round_step((top / 5.0).max(1.0)),
            Unit::Count | Unit::Share => round_step(top / 5.0),
        };
        Self::stepped((top / step - 1e-9).ceil() * step, step, unit)
    }

    /// The clock, from 0 to `end_s`, with at most about that many ticks.
    pub(super) fn time(end_s: f64, ticks: u32) -> Self {
        let end_s = if end_s > 0.0 { end_s } else { 1.0 };
        Self::stepped(end_s, time_step(end_s / f64::from(ticks)), Unit::Seconds)
    }

    /// The same, labelled with dates and times of day. `start_s` is the local time of 0, in seconds since 1970.
    pub(super) fn dates(start_s: f64, end_s: f64, ticks: u32) -> Self {
        let end_s = end_s.max(1.0);
        let step_s = time_step((end_s / f64::from(ticks)).max(1.0));
        // Steps of several days count from the first midnight.
        let first_s = (-start_s).rem_euclid(step_s.min(DAY_S));
        let times = (0..).map(|tick| first_s + f64::from(tick) * step_s).take_while(|time_s| *time_s <= end_s);
        Self { range: 0.0..end_s, ticks: times.map(|time_s| (time_s, date(start_s + time_s, step_s))).collect() }
    }

    /// Category `n` is centred on `n`. Of more than `most`, only every so many are named, each in `columns`.
    pub(super) fn categories(names: &[String], most: usize, columns: usize) -> Self {
        let named = names.iter().enumerate().step_by(names.len().div_ceil(most).max(1));
        let ticks = named.map(|(at, name)| (at as f64, fitted(name, columns))).collect();
        Self { range: -0.5..names.len().max(1) as f64 - 0.5, ticks }
    }

    /// The same, running the other way: rows are read from the top.
    pub(super) fn reversed(self) -> Self {
        Self { range: self.range.end..self.range.start, ..self }
    }

    fn stepped(end: f64, step: f64, unit: Unit) -> Self {
        let label = |value: f64| match unit {
            _ if value == 0.0 => "0".to_owned(),
            Unit::Seconds => clock(value, step),
            Unit::Bytes | Unit::BytesPerSecond => {
                thousand_of_step(value, step, unit).unwrap_or_else(|| unit.show(value))
            }
            _ => unit.show(value),
        };
        let ticks = (0..=(end / step + 1e-6) as u32).map(|tick| f64::from(tick) * step);
        Self { range: 0.0..end, ticks: ticks.map(|value| (value, label(value))).collect() }
    }
}

/// From 1,000 to 1,023 of one unit would be shown in the next, as `0.977 GB` after `800 MB`.
fn thousand_of_step(bytes: f64, step: f64, unit: Unit) -> Option<String> {
    let amount = bytes / 1024f64.powf(bytes.log(1024.0).floor());
    let name = unit.show(step).split_once(' ')?.1.to_owned();
    (1000.0..1023.5).contains(&amount).then(|| format!("{} {name}", human::count(amount as u64)))
}

/// Every tick of one axis is written in the unit of its step.
fn clock(seconds: f64, step_s: f64) -> String {
    let units = [("d", DAY_S), ("h", 3600.0), ("min", 60.0), ("s", 0.1)];
    match units.into_iter().find(|(_, least_s)| step_s >= *least_s) {
        Some((name, unit_s)) => format!("{} {name}", human::number(seconds / unit_s.max(1.0))),
        None => format!("{} ms", human::number(seconds * 1e3)),
    }
}

fn date(local_s: f64, step_s: f64) -> String {
    let time = DateTime::from_timestamp(local_s.round() as i64, 0).unwrap_or_default();
    let month = MONTHS[time.month0() as usize];
    match time.num_seconds_from_midnight() {
        0 if step_s >= 50.0 * DAY_S => format!("{month} {}", time.year()),
        0 => format!("{} {month}", time.day()),
        _ if step_s < 60.0 => time.time().to_string(),
        _ => format!("{:02}:{:02}", time.hour(), time.minute()),
    }
}

/// The least of 1, 2 and 5 times a power of ten that is at least `least`.
fn round_step(least: f64) -> f64 {
    let decade = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * decade).find(|step| *step >= least).unwrap_or(10.0 * decade)
}

fn time_step(least_s: f64) -> f64 {
    if least_s < 1.0 {
        return round_step(least_s);
    }
    CLOCK_STEPS_S.into_iter().find(|step_s| *step_s >= least_s).unwrap_or_else(|| round_step(least_s / DAY_S) * DAY_S)
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let share = (value - self.range.start) / (self.range.end - self.range.start);
        first + (share.clamp(0.0, 1.0) * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            return Vec::new();
        }
        self.ticks.iter().map(|(value, _)| *value).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|(tick, _)| tick == value).map(|(_, label)| label.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> Vec<String> {
        axis.ticks.into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_in_their_unit() {
        assert_eq!(labels(Axis::time(86_400.0, 6)), ["0", "6 h", "12 h", "18 h", "24 h"]);
        assert_eq!(labels(Axis::figures(5.5 * 1024.0 * 1024.0, Unit::Bytes)), ["0", "2 MB", "4 MB", "6 MB"]);
        assert_eq!(labels(Axis::figures(900.0 * 1024.0, Unit::BytesPerSecond))[4..], ["800 kB/s", "1,000 kB/s"]);
        assert_eq!(labels(Axis::figures(2.0, Unit::Count)), ["0", "1", "2"]);
    }

    #[test]
    fn dates_are_round_on_the_wall_clock() {
        // 14:20 on 27 February 2024.
        let start_s = 1_709_043_600.0;
        assert_eq!(labels(Axis::dates(start_s, DAY_S, 6)), ["18:00", "28 Feb", "06:00", "12:00"]);
        assert_eq!(labels(Axis::dates(start_s, 6.0 * DAY_S, 4)), ["28 Feb", "1 Mar", "3 Mar"]);
    }

    #[test]
    fn an_axis_without_data_still_has_a_length() {
        for top in [0.0, f64::NAN, f64::INFINITY] {
            assert_eq!(Axis::figures(top, Unit::Count).range, 0.0..1.0);
        }
    }
}

//! Dates in a scenario. Its fields hold spans since the start, so dates are turned into those as a file is read, and
//! back as it is written.

use serde::Deserialize;
use toml::de::DeValue;
use vacsim_pg::{Calendar, Date, SimTime, When, Zone};

use super::decode::Node;
use super::error::Within;
use super::{Origin, Scenario, ScenarioError};

/// The keys that hold a moment, each after the one that it must follow.
const MOMENTS: [&str; 3] = ["at", "from", "until"];

fn calendar(starts_at: Option<Date>, time_zone: Option<Zone>, origin: &Origin) -> Calendar {
    let zone = time_zone.unwrap_or(Zone::Fixed(origin.utc_offset_s));
    Calendar::new(starts_at.map(|date| date.unix_s(zone)).or(origin.at_s), zone)
}

impl Scenario {
    /// Where its clock lies in real time: from `starts_at`, or else from when it was captured.
    pub fn calendar(&self) -> Calendar {
        calendar(self.starts_at, self.time_zone, &self.origin)
    }

    /// The calendar that its curves and its repeats follow. Without `starts_at` and `time_zone`, their days and weeks
    /// begin with the run.
    pub fn schedule_calendar(&self) -> Calendar {
        if self.starts_at.is_some() || self.time_zone.is_some() { self.calendar() } else { Calendar::default() }
    }
}

/// Replaces each date and time of day in a parsed file by its span since the start.
pub(super) fn to_spans(root: &mut DeValue<'_>) -> Result<(), ScenarioError> {
    #[derive(Deserialize)]
    struct Start {
        starts_at: Option<Date>,
        time_zone: Option<Zone>,
        #[serde(default)]
        origin: Origin,
    }
    let Start { starts_at, time_zone, origin } = Start::deserialize(Node(root))?;
    replace_in(root, &calendar(starts_at, time_zone, &origin), SimTime::ZERO).map(drop)
}

/// Returns the earliest time for a moment that follows those in `value`.
fn replace_in(value: &mut DeValue<'_>, calendar: &Calendar, mut earliest: SimTime) -> Result<SimTime, ScenarioError> {
    let DeValue::Table(keys) = value else { return Ok(earliest) };
    for moment in MOMENTS {
        for (_, value) in keys.iter_mut().filter(|(key, _)| key.get_ref().trim().eq_ignore_ascii_case(moment)) {
            let when = When::deserialize(Node(value.get_ref())).at(moment)?;
            let time = calendar.time_of(when, earliest).map_err(ScenarioError::new).at(moment)?;
            *value.get_mut() = DeValue::String(time.to_string().into());
            earliest = time + SimTime::from_nanos(1);
        }
    }
    for (key, value) in keys.iter_mut() {
        let key = key.get_ref().trim().to_lowercase();
        let items = match value.get_mut() {
            _ if !["step", "workload", "changes", "recurs", "table", "life"].contains(&&*key) => continue,
            DeValue::Array(items) => items.iter_mut().map(|item| item.get_mut()).collect(),
            only => vec![only],
        };
        let mut previous = SimTime::ZERO;
        for (position, item) in items.into_iter().enumerate() {
            let next = replace_in(item, calendar, previous).at_item(&key, position)?;
            previous = if key == "changes" { next } else { SimTime::ZERO };
        }
    }
    Ok(earliest)
}

/// Replaces the spans in a file that is being written by dates and times of day, where those are round.
pub(super) fn to_dates(keys: &mut toml::Table, calendar: &Calendar) {
    let span = |value: &toml::Value| value.as_str()?.parse::<SimTime>().ok();
    let every = keys.get("every").and_then(span);
    for (key, value) in keys.iter_mut() {
        if let Some(time) = span(value).filter(|_| MOMENTS.contains(&key.as_str())) {
            *value = calendar.when(time, every.filter(|_| key == "at")).to_string().into();
        }
        let items = match value {
            toml::Value::Array(items) => items.as_mut_slice(),
            only => std::slice::from_mut(only),
        };
        items.iter_mut().filter_map(toml::Value::as_table_mut).for_each(|keys| to_dates(keys, calendar));
    }
}

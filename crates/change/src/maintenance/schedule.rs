//! When maintenance is done, and in what portions.

use std::fmt;

use vacsim::scenario::{Action, Step};
use vacsim::{Scenario, SimTime};
use vacsim_pg::{Calendar, When};

use crate::error::ChangeError;

const DEFAULT_PAUSE: SimTime = SimTime::from_secs(1);

/// A change to the scenario's last step or sequence of steps, which is the maintenance that is written before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Schedule {
    /// `at=2h`, `at=2027-04-01` or `at=Sun 23:00`: when it starts.
    At(When),
    /// `every=7d`: it is done again at this interval.
    Every(SimTime),
    /// `batch=10000`: a delete or a backfill goes through the table by so many ids at a time.
    Batch(u64),
    /// `pause=5s`: the time from one batch to the next; 1 s if it is not given.
    Pause(SimTime),
}

impl Schedule {
    /// `None` if no part of a schedule has that name.
    pub(crate) fn named(name: &str, value: &str) -> Option<Result<Self, ChangeError>> {
        let time = || match value.parse::<SimTime>() {
            Ok(SimTime::ZERO) => Err(ChangeError::new("give a time longer than 0, such as 5s or 7d")),
            time => time.map_err(ChangeError::new),
        };
        Some(match name {
            "at" => value.parse().map(Self::At).map_err(ChangeError::new),
            "every" => time().map(Self::Every),
            "pause" => time().map(Self::Pause),
            "batch" => {
                rows(value).map(Self::Batch).ok_or_else(|| ChangeError::new("give rows from 1, such as 5000 or 50k"))
            }
            _ => return None,
        })
    }

    pub(crate) fn apply(self, scenario: &mut Scenario) -> Result<(), ChangeError> {
        let (calendar, is_batched) = (scenario.calendar(), matches!(self, Self::Batch(_) | Self::Pause(_)));
        let first = scenario.steps.len().checked_sub(1).map_or(0, |last| scenario.first_of_sequence(last));
        let fits = |step: &&mut Step| match is_batched {
            true => matches!(step.action, Action::Delete | Action::Update),
            false => {
                step.after.is_none()
                    && (step.table.is_some() || step.action.is_hold() || step.action == Action::Upgrade)
            }
        };
        let steps: Vec<_> = scenario.steps[first..].iter_mut().filter(fits).collect();
        if steps.is_empty() {
            let maintenance = if is_batched { "delete= or backfill=" } else { "maintenance such as vacuum_full=TABLE" };
            return Err(ChangeError::new(format_args!("{self} must come after {maintenance}")));
        }
        steps.into_iter().try_for_each(|step| self.apply_to(step, &calendar))
    }

    fn apply_to(self, step: &mut Step, calendar: &Calendar) -> Result<(), ChangeError> {
        match self {
            Self::At(when) => step.at = Some(calendar.time_of(when, SimTime::ZERO).map_err(ChangeError::new)?),
            Self::Every(_) if step.batch.is_some() => {
                return Err(ChangeError::new("batches go through the table once; pause= is the time between them"));
            }
            Self::Every(interval) => step.every = Some(interval),
            Self::Batch(ids) => {
                (step.batch, step.every, step.length) = (Some(ids), step.every.or(Some(DEFAULT_PAUSE)), None)
            }
            Self::Pause(_) if step.batch.is_none() => return Err(ChangeError::new("pause= must come after batch=")),
            Self::Pause(interval) => step.every = Some(interval),
        }
        Ok(())
    }
}

fn rows(written: &str) -> Option<u64> {
    let written = written.to_ascii_lowercase().replace('_', "");
    let scaled =
        [("k", 1e3), ("m", 1e6)].into_iter().find_map(|(unit, size)| Some((written.strip_suffix(unit)?, size)));
    let (digits, size) = scaled.unwrap_or((&written, 1.0));
    digits.trim().parse::<f64>().ok().map(|number| (number * size).round() as u64).filter(|rows| *rows > 0)
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(time) => write!(f, "at={time}"),
            Self::Every(interval) => write!(f, "every={interval}"),
            Self::Batch(ids) => write!(f, "batch={ids}"),
            Self::Pause(interval) => write!(f, "pause={interval}"),
        }
    }
}

//! The rounds of recordings, and the score of each.

use rayon::prelude::*;

use super::application::forecasts;
use super::figure::{Figure, Forecast};
use crate::Result;
use crate::accuracy::quantile;

const SIX: &[&str] = &["django", "graphile-worker", "langgraph", "procrastinate", "sysbench", "tpcc"];
const EIGHT: &[&str] =
    &["apscheduler", "celery", "dbos", "express-session", "pg-boss", "pgbench", "pgqueuer", "rate-limiter"];
const LIFELIKE: &[&str] = &["events", "kinto", "mlflow", "outbox"];
const MORE_LIFELIKE: &[&str] = &["chat", "fleet", "game", "helpdesk", "ledger", "metering", "school"];
const HELD_OUT: &[&str] = &["auction", "builds"];

/// One recording of each of some applications.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    label: &'static str,
    /// The folder of `fixtures` that has the applications, and that of each which has the recording.
    folders: (&'static str, &'static str),
    applications: &'static [&'static str],
}

impl Round {
    /// Two applications that the inference was never tuned on.
    pub const HELD_OUT: Self =
        Self::new("Two held-out applications, after one minute", ("held-out", "minute"), HELD_OUT);
    /// The four lifelike applications.
    pub const LIFELIKE: Self = Self::new("Four lifelike applications, after one minute", ("apps", "minute"), LIFELIKE);
    /// The same, with an export of ten minutes.
    pub const LIFELIKE_TEN: Self = Self::new("The same, after ten minutes", ("apps", "ten-minutes"), LIFELIKE);
    /// Seven more lifelike applications, whose misses were studied later.
    pub const MORE_LIFELIKE: Self =
        Self::new("Seven more lifelike ones, after one minute", ("apps", "minute"), MORE_LIFELIKE);
    /// The six tidy applications.
    pub const TIDY: Self = Self::new("Six tidy applications, after one minute", ("apps", "minute"), SIX);
    /// Eight other applications.
    pub const FURTHER: Self = Self::new("Eight further tidy ones, with the export of 0.2.0", ("apps", "first"), EIGHT);
    /// The lifelike ones, with the export script of release 0.2.0.
    pub const LIFELIKE_OLD: Self =
        Self::new("The lifelike ones, with the export of 0.2.0", ("apps", "first"), LIFELIKE);
    /// The six, with the export script of release 0.1.0.
    pub const TIDY_OLD: Self = Self::new("The six, with the export of 0.1.0", ("apps", "old-first"), SIX);

    const fn new(
        label: &'static str,
        folders: (&'static str, &'static str),
        applications: &'static [&'static str],
    ) -> Self {
        Self { label, folders, applications }
    }

    /// Forecasts every recording from its export.
    pub fn score(self) -> Result<Score> {
        // An error must cross threads, so it goes as its text.
        let of_one = |name: &&str| {
            forecasts(&format!("{}/{name}", self.folders.0), self.folders.1).map_err(|error| error.to_string())
        };
        let each: std::result::Result<Vec<_>, String> = self.applications.par_iter().map(of_one).collect();
        Ok(Score { label: self.label, forecasts: each?.into_iter().flatten().collect() })
    }
}

/// The forecasts of a round beside what the servers did.
pub struct Score {
    pub(super) label: &'static str,
    pub(super) forecasts: Vec<Forecast>,
}

impl Score {
    /// The share of the figures that are in tolerance.
    pub fn in_tolerance(&self) -> f64 {
        self.count(Forecast::is_in_tolerance) as f64 / self.forecasts.len() as f64
    }

    /// The number of figures that are off by over 100%.
    pub fn far_off(&self) -> usize {
        self.count(|forecast| forecast.error() > 1.0)
    }

    /// The share of the real figures that lie inside their ranges.
    pub fn inside_range(&self) -> f64 {
        self.count(Forecast::is_inside_range) as f64 / self.forecasts.len() as f64
    }

    /// The median of half a range's width, as a share of the forecast.
    pub fn half_width(&self) -> f64 {
        quantile(self.forecasts.iter().filter_map(Forecast::half_width).collect(), 0.5)
    }

    pub(super) fn count(&self, is_meant: impl Fn(&Forecast) -> bool) -> usize {
        self.forecasts.iter().filter(|forecast| is_meant(forecast)).count()
    }

    /// The error that this share of a figure's forecasts stay within.
    pub(super) fn error(&self, figure: Figure, share: f64) -> f64 {
        quantile(self.forecasts.iter().filter(|it| it.figure == figure).map(Forecast::error).collect(), share)
    }
}

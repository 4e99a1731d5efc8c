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

/// One recording of each of some applications.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    pub(super) label: &'static str,
    applications: &'static [&'static str],
    folder: &'static str,
}

impl Round {
    /// The four lifelike applications.
    pub const LIFELIKE: Self =
        Self { label: "Four lifelike applications, first round", applications: LIFELIKE, folder: "first" };
    /// The same again.
    pub const LIFELIKE_SECOND: Self = Self { label: "Lifelike, second round", folder: "second", ..Self::LIFELIKE };
    /// The same, with an export of ten minutes.
    pub const LIFELIKE_TEN: Self = Self { label: "Lifelike, after ten minutes", folder: "ten", ..Self::LIFELIKE };
    /// The six tidy applications.
    pub const FIRST: Self = Self { label: "Six tidy applications, first round", applications: SIX, folder: "first" };
    /// The same again.
    pub const SECOND: Self = Self { label: "Second round", folder: "second", ..Self::FIRST };
    /// And again.
    pub const THIRD: Self = Self { label: "Third round", folder: "third", ..Self::FIRST };
    /// Eight other applications.
    pub const FURTHER: Self = Self { label: "Eight further tidy ones", applications: EIGHT, ..Self::FIRST };
    /// The six, with the export script of release 0.1.0.
    pub const OLD_FIRST: Self =
        Self { label: "The six with the export of 0.1.0, first round", folder: "old-first", ..Self::FIRST };
    /// The same again.
    pub const OLD_SECOND: Self = Self { label: "The same, second round", folder: "old-second", ..Self::FIRST };

    /// Forecasts every recording from its export.
    pub fn score(self) -> Result<Score> {
        // An error must cross threads, so it goes as its text.
        let of_one = |name: &&str| forecasts(name, self.folder).map_err(|error| error.to_string());
        let each: std::result::Result<Vec<_>, String> = self.applications.par_iter().map(of_one).collect();
        Ok(Score { round: self, forecasts: each?.into_iter().flatten().collect() })
    }
}

/// The forecasts of a round beside what the servers did.
pub struct Score {
    pub(super) round: Round,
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

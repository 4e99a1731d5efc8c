//! How far to trust a forecast, by the server's own data: the end of the window, forecast from its start.

use serde::Serialize;
use vacsim::{RunOptions, Scenario, Simulation};
use vacsim_ingest::statistics::Statistics;
use vacsim_pg::human;

use crate::math::{some_of, whole_millis};
use crate::observed::{Observed, window};
use crate::summaries::{Kind, Moment, Summary};

/// Each part of the window must have this length.
const MIN_PART_S: f64 = 10.0;
/// A forecast within so many deviations of the real figure is right.
const RIGHT: f64 = 2.0;

/// How well the end of the window was forecast from its start.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// The part that the forecast was made from.
    pub seen_s: f64,
    /// The part that it was held against.
    pub forecast_s: f64,
    /// The figures that were forecast, but for those that were next to nothing in the forecast and on the server.
    pub figures: usize,
    /// The figures that were missed, the worst first.
    pub misses: Vec<String>,
}

/// The first time from the middle of the window on at which sizes were read, if that leaves two parts.
pub(crate) fn middle_s(statistics: &Statistics, (first_s, last_s): (f64, f64)) -> Option<f64> {
    let relations = statistics.databases.values().flat_map(|database| database.relations.values());
    let sized = relations.flat_map(|relation| relation.sizes.iter().map(|(at_s, _)| *at_s));
    let middle_s = sized.filter(|at_s| *at_s >= (first_s + last_s) / 2.0).reduce(f64::min)?;
    // The other databases are read just after the first.
    (middle_s - first_s >= MIN_PART_S && last_s - middle_s >= MIN_PART_S).then_some(middle_s + 0.5)
}

/// `forecast` was inferred from the first `seen_s`, and starts at the Unix time `start_s`.
pub(crate) fn of<'a>(
    mut forecast: Scenario,
    tables: impl Iterator<Item = &'a Observed<'a>>,
    (start_s, end_s): (f64, f64),
    seen_s: f64,
) -> Option<Score> {
    let forecast_s = end_s - start_s;
    forecast.duration = Some(whole_millis(forecast_s));
    let mut simulation = Simulation::new(&forecast, RunOptions::default()).ok()?;
    let start = simulation.report().tables;
    simulation.run_until(whole_millis(forecast_s));
    let end = simulation.report().tables;
    let mut compared = Vec::new();
    for observed in tables {
        let is_it = |table: &vacsim::scenario::Table| {
            table.name == observed.name() && table.database() == observed.database_name
        };
        let Some(source) = forecast.tables.iter().position(is_it) else { continue };
        let [from, to] = Moment::seen(observed, window::from_time(observed.readings, start_s));
        let ours = Summary::between(
            &Moment::simulated(&start, source, 0.0)?,
            &Moment::simulated(&end, source, forecast_s)?,
            None,
        );
        let seen = Summary::between(&from, &to, None);
        let figures = ours.in_brief(&seen).into_iter().filter(|_| seen.counts.writes() > 0.0);
        let is_something = |ours: f64, seen: f64, deviation: f64| ours.abs().max(seen.abs()) > RIGHT * deviation;
        let figures = figures.filter(|it| it.kind != Kind::ToastPages && is_something(it.ours, it.seen, it.deviation));
        compared.extend(figures.map(|figure| (observed.name(), figure)));
    }
    compared.sort_by(|a, b| b.1.error().abs().total_cmp(&a.1.error().abs()));
    let missed = compared.iter().filter(|(_, it)| it.error().abs() > RIGHT).map(|(table, it)| (table, it.words()));
    let misses = missed.map(|(table, (ours, real, what))| format!("{table} had {real} {what} for {ours}")).collect();
    (!compared.is_empty()).then_some(Score { seen_s, forecast_s, figures: compared.len(), misses })
}

impl Score {
    /// For the scenario's `inferred`.
    pub(crate) fn sentence(&self) -> String {
        format!(
            "As a test, the last {} of the window were forecast from the first {} alone: {} of {} came out right{}.",
            human::duration(self.forecast_s.round()),
            human::duration(self.seen_s.round()),
            self.figures - self.misses.len(),
            human::counted(self.figures as u64, "figure"),
            if self.misses.is_empty() { String::new() } else { format!(" ({})", some_of(&self.misses)) }
        )
    }
}

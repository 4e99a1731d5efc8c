//! What a log can show of a run: only its own stretch of time, and only the vacuums that were long enough.

use vacsim::{Report, Scenario};
use vacsim_pg::human::duration;
use vacsim_pg::{Setting, TableOption, TableOptions};

use super::figure::{Figure, Sample};
use super::pair::{Pair, Predicted, Trace};

/// The values of `log_autovacuum_min_duration` that people choose, in seconds.
pub(super) const USUAL_MINIMUMS_S: [f64; 11] = [0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 300.0, 600.0];
/// A predicted vacuum within this factor of the minimum may fall on either side of it.
const DOUBT: f64 = 1.25;
/// The log cuts times to hundredths.
const CUT_S: f64 = 0.01;
/// Lengths that differ by less than this share get no note.
const SAME_LENGTH: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stretch {
    /// All of both: the run goes on until it is idle.
    Whole,
    /// The log is taken to start with the run. Its vacuums count if they ended by the first time, and the run's if
    /// they started by the second.
    Start { real_s: f64, predicted_s: f64 },
    /// A server that is already running has no time 0, so all of both count, the run's scaled to the log's length.
    Rates { log_s: f64 },
    /// The log's length is unknown, so the numbers of vacuums cannot be compared.
    Untimed,
}

impl Stretch {
    pub(super) fn of(scenario: &Scenario, report: &Report, trace: &Trace) -> Self {
        let is_used = scenario.cluster.warm || scenario.tables.iter().any(|table| table.start.is_some());
        let is_running = !scenario.workloads.is_empty();
        match trace.span().map(|(_, log_s)| log_s).filter(|log_s| *log_s > 0.0) {
            _ if scenario.duration.is_none() && !is_running => Self::Whole,
            None if is_running => Self::Untimed,
            None => Self::Whole,
            Some(log_s) if is_used && is_running => Self::Rates { log_s },
            // A log ends with its last entry, and the server may have been quiet for long after that.
            Some(_) if !is_running => {
                Self::Start { real_s: report.duration_s * (1.0 + SAME_LENGTH), predicted_s: f64::INFINITY }
            }
            Some(log_s) => Self::Start { real_s: report.duration_s * 1.01, predicted_s: log_s },
        }
    }

    pub(super) fn note(self, run_s: f64, log_s: Option<f64>) -> Option<String> {
        let (run, log) = (duration(run_s), duration(log_s.unwrap_or(0.0)));
        let lengths = format!("The log spans {log} and the run {run}, so");
        match self {
            Self::Untimed => Some("The log has no times, so the numbers of vacuums were not compared.".to_owned()),
            _ if log_s.is_none_or(|log_s| (log_s / run_s - 1.0).abs() < SAME_LENGTH) => None,
            Self::Rates { .. } => Some(format!("{lengths} the predicted numbers of vacuums were scaled to {log}.")),
            Self::Start { .. } if log_s > Some(run_s) => {
                Some(format!("{lengths} the log's first {run} were compared; --for makes the run longer."))
            }
            Self::Start { predicted_s, .. } if predicted_s < run_s => {
                Some(format!("{lengths} the run's first {log} were compared."))
            }
            _ => None,
        }
    }
}

/// A table's `log_autovacuum_min_duration` in seconds, if the scenario gives one.
pub(super) fn stated_minimum_s(scenario: &Scenario, pair: &Pair) -> Option<f64> {
    let (setting, option) = (Setting::LogAutovacuumMinDuration, TableOption::LogAutovacuumMinDuration);
    let of_table = pair.source.and_then(|source| {
        let mut options = TableOptions::default();
        options.set(option.name(), scenario.tables[source].options.get(option.name())?, scenario.postgres).ok()?;
        options.get(option).filter(|millis| *millis >= 0.0)
    });
    let of_server = || scenario.settings.get(setting.name()).and(Some(scenario.resolved_settings().ok()?.get(setting)));
    of_table.or_else(of_server).filter(|millis| *millis >= 0.0).map(|millis| millis / 1e3)
}

/// Whether a log with that minimum could have an autovacuum this short.
pub(super) fn admits(minimum_s: f64, shortest_s: f64) -> bool {
    minimum_s <= shortest_s + CUT_S
}

/// A pair as the log shows it.
pub(crate) struct View {
    pub(crate) real: Vec<Sample>,
    /// For each seed.
    pub(crate) predicted: Vec<Vec<Sample>>,
    /// For each seed: how many vacuums the log should have, at least, most likely and at most.
    pub(super) counts: Vec<[f64; 3]>,
}

impl View {
    pub(super) fn of(pair: &Pair, stretch: Stretch, run_s: f64, minimum_s: f64) -> Self {
        let (real_s, predicted_s, scale) = match stretch {
            Stretch::Start { real_s, predicted_s } => (real_s, predicted_s, 1.0),
            Stretch::Rates { log_s } => (f64::INFINITY, f64::INFINITY, log_s / run_s),
            Stretch::Whole | Stretch::Untimed => (f64::INFINITY, f64::INFINITY, 1.0),
        };
        let real =
            pair.real.iter().filter(|sample| sample.end_s().is_nan() || sample.end_s() <= real_s).copied().collect();
        let (mut predicted, mut counts) = (Vec::new(), Vec::new());
        for Predicted { listed, total } in &pair.predicted {
            let within: Vec<_> = listed.iter().filter(|sample| sample.start_s <= predicted_s).collect();
            let longer = |than_s: f64| within.iter().filter(move |s| !s.automatic || s[Figure::ElapsedS] >= than_s);
            let weight = match *total > listed.len() as u64 {
                true => *total as f64 * (predicted_s / run_s).min(1.0) / within.len().max(1) as f64,
                false => 1.0,
            };
            let count =
                [DOUBT, 1.0, 1.0 / DOUBT].map(|factor| longer(minimum_s * factor).count() as f64 * weight * scale);
            predicted.push(
                longer(if count[1] > 0.0 { minimum_s } else { minimum_s / DOUBT }).map(|sample| **sample).collect(),
            );
            counts.push(count);
        }
        Self { real, predicted, counts }
    }
}

//! Where the capture, the change and the evidence lie on a scenario's clock.

use vacsim::scenario::{Action, Assignment, Step};
use vacsim::{Scenario, SimTime};
use vacsim_pg::human::{date, duration};
use vacsim_pg::{Setting, Value};

use super::Evidence;
use super::settings::{self, Change};
use crate::check::{CheckOptions, Trace};

/// Evidence that ends later than this after the capture is held against the scenario's start.
const LONGEST_RUN_S: f64 = 400.0 * 86_400.0;

/// A stretch of time, in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Window {
    pub(crate) from_s: f64,
    pub(crate) to_s: f64,
}

impl Window {
    pub(crate) fn seconds(self) -> f64 {
        self.to_s - self.from_s
    }
}

pub(super) struct Log {
    pub(super) trace: Trace,
    /// The part of a run that it is held against. One that ends when it is idle has no end here.
    pub(super) window: Window,
}

/// Its times are on the scenario's clock, but for the first.
pub(super) struct Timeline {
    /// The Unix time at which the clock starts. A scenario without a date starts with the samples.
    pub(super) start_s: Option<f64>,
    /// When the change was made.
    pub(super) change_s: f64,
    is_change_known: bool,
    /// The samples after that.
    pub(super) sampled: Option<Window>,
    pub(super) log: Option<Log>,
    /// Some evidence ends before the capture or the change.
    has_stale_evidence: bool,
}

impl Timeline {
    pub(super) fn of(scenario: &Scenario, evidence: &Evidence<'_>, options: CheckOptions) -> Self {
        let relations = evidence
            .statistics
            .iter()
            .flat_map(|statistics| statistics.databases.values())
            .flat_map(|it| it.relations.values());
        let ends =
            relations.filter_map(|relation| Some((relation.readings.first()?.at_s, relation.readings.last()?.at_s)));
        let samples = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let logged = evidence.log.as_ref().and_then(Trace::span).map(|(from_s, log_s)| (from_s, from_s + log_s));
        let last_s = samples.iter().chain(&logged).map(|(_, to_s)| *to_s).fold(f64::MIN, f64::max);
        let since_s = evidence.changed_at_s.unwrap_or(f64::MIN);

        let dated_s = scenario
            .calendar()
            .start_s()
            .map(|start_s| start_s as f64)
            .filter(|start_s| last_s - start_s <= LONGEST_RUN_S);
        let start_s = dated_s.or(samples.map(|(from_s, _)| from_s.max(since_s)));
        let on_clock = |(from_s, to_s): (f64, f64), start_s: f64| Window {
            from_s: from_s.max(since_s).max(start_s) - start_s,
            to_s: to_s - start_s,
        };
        // The start is known to the second, so the samples that a scenario was made from may reach into it.
        let sampled = samples
            .zip(start_s)
            .map(|(ends, start_s)| on_clock(ends, start_s))
            .filter(|it| it.seconds() > 0.0 && it.to_s > 1.0);

        let log = evidence.log.clone().and_then(|trace| {
            // What came before its capture says nothing of a change that was advised from that.
            let trace = match dated_s.filter(|_| scenario.tuned.is_some() && logged.is_some()) {
                Some(start_s) => trace.since(start_s)?,
                None => trace,
            };
            let from_s = trace
                .span()
                .zip(dated_s)
                .filter(|_| !scenario.workloads.is_empty())
                .map_or(0.0, |((from_s, _), start_s)| (from_s - start_s).max(0.0));
            let mut as_long = scenario.clone();
            if !options.keeps_duration {
                trace.match_duration(&mut as_long);
            }
            let to_s = as_long.duration.map_or(f64::INFINITY, |duration| from_s + duration.as_secs_f64());
            Some(Log { trace, window: Window { from_s, to_s } })
        });
        let known_s = evidence.changed_at_s.zip(start_s).map(|(at_s, start_s)| (at_s - start_s).max(0.0));
        Self {
            start_s,
            change_s: known_s.unwrap_or_default(),
            is_change_known: known_s.is_some() || settings::changes(scenario).is_empty(),
            has_stale_evidence: samples.is_some() && sampled.is_none() || evidence.log.is_some() && log.is_none(),
            sampled,
            log,
        }
    }

    /// A window in Unix times.
    pub(super) fn real(&self, window: Window) -> Window {
        let start_s = self.start_s.unwrap_or_default();
        Window { from_s: start_s + window.from_s, to_s: start_s + window.to_s }
    }

    /// The time over which goals are judged.
    pub(super) fn observed(&self) -> Option<Window> {
        self.sampled.or(self.log.as_ref().map(|log| log.window))
    }

    fn windows(&self) -> impl Iterator<Item = Window> {
        self.sampled.into_iter().chain(self.log.as_ref().map(|log| log.window))
    }

    pub(super) fn end_s(&self) -> f64 {
        self.windows().map(|window| window.to_s).fold(0.0, f64::max)
    }

    /// The times at which a run is looked at, in order.
    pub(super) fn marks_s(&self) -> Vec<f64> {
        let mut marks_s: Vec<_> =
            self.windows().flat_map(|window| [window.from_s, window.to_s]).chain([self.change_s]).collect();
        marks_s.sort_by(f64::total_cmp);
        marks_s.dedup();
        marks_s
    }

    /// Unless it is known, the change came just before the evidence, or just after the capture. Only samples tell which.
    pub(super) fn possible_changes_s(&self) -> Vec<f64> {
        let first_s = self.windows().map(|window| window.from_s).fold(f64::MAX, f64::min);
        match self.sampled {
            _ if self.is_change_known => vec![self.change_s],
            Some(_) if first_s > 1.0 => vec![first_s, 0.0],
            _ => vec![first_s],
        }
    }

    /// The scenario up to the end of the evidence, with tuning's changes made at a time, or never.
    pub(super) fn changed_at(&self, tuned: &Scenario, at_s: Option<f64>) -> Scenario {
        let mut scenario = tuned.clone();
        scenario.duration =
            Some(self.end_s()).filter(|end_s| end_s.is_finite()).map(|end_s| SimTime::from_secs_f64(end_s.max(1.0)));
        if at_s.is_some_and(|at_s| at_s < 1.0) {
            return scenario;
        }
        for Change { table, name, undo, wanted } in settings::changes(tuned) {
            // A run cannot restart with another value, so such a setting has its new one throughout.
            let needs_restart =
                table.is_none() && Setting::find(&name, tuned.postgres).is_ok_and(|(_, it)| it.needs_restart);
            if needs_restart && at_s.is_some() || scenario.assign(&undo).is_err() {
                continue;
            }
            let is_its_step = |step: &Step| {
                step.action == Action::AlterTable
                    && step.at.is_none()
                    && step.table == table
                    && step.options.contains_key(&name)
            };
            scenario.steps.retain(|step| !is_its_step(step));
            scenario.steps.extend(at_s.into_iter().flat_map(|at_s| steps(tuned, &undo, wanted.clone(), at_s)));
        }
        scenario
    }

    pub(super) fn notes(&self, scenario: &Scenario, may_be_changed: bool) -> Vec<String> {
        let when = |at_s: f64| date(self.start_s.unwrap_or_default() + at_s, scenario.origin.utc_offset_s);
        let stale = self.has_stale_evidence.then(|| {
            format!(
                "What was seen up to {} was left out: it comes before the scenario's start, or before the change.",
                when(self.change_s)
            )
        });
        let guess = (may_be_changed && !self.is_change_known && self.observed().is_some()).then(|| {
            let moment = if self.change_s == 0.0 { "at the scenario's start" } else { "just before what was seen" };
            format!("The change is taken to have been made {moment}. If it was not, give its time with --since.")
        });
        let gap = self.observed().map(|window| window.from_s).filter(|gap_s| *gap_s >= 60.0).map(|gap_s| {
            format!("The {} between the scenario's start and what was seen were simulated too.", duration(gap_s))
        });
        [stale, guess, gap].into_iter().flatten().collect()
    }
}

/// The steps that make one change.
fn steps(tuned: &Scenario, undo: &Assignment, wanted: Option<Value>, at_s: f64) -> Vec<Step> {
    let timed = |action| {
        let mut step = Step::new(action);
        step.at = Some(SimTime::from_secs_f64(at_s));
        step
    };
    // No step resets a value. What the server has is in force after a reset, so that is written.
    let of_server = |name: &str| {
        let (setting, definition) = Setting::find(name.trim_start_matches("toast."), tuned.postgres).ok()?;
        let settings = tuned.resolved_settings().ok()?;
        Some(definition.show(match setting {
            Setting::AutovacuumVacuumCostLimit => settings.autovacuum_cost_limit(),
            Setting::AutovacuumVacuumCostDelay => settings.autovacuum_cost_delay_ms(),
            _ => settings.get(setting),
        }))
    };
    match undo {
        Assignment::Setting { name, .. } => {
            let mut step = timed(Action::Set);
            step.settings.extend(wanted.or_else(|| of_server(name)).map(|value| (name.clone(), value)));
            vec![step]
        }
        Assignment::TableOption { table, name, .. } => {
            let by_setting = || of_server(name).or_else(|| of_server(&name.replace("autovacuum_", "vacuum_")));
            let is_switch = name.ends_with("autovacuum_enabled");
            let Some(value) = wanted.or_else(|| is_switch.then(|| "on".into())).or_else(by_setting) else {
                return Vec::new();
            };
            let alter = |at: usize| {
                let (mut step, own) = (timed(Action::AlterTable), &tuned.tables[at]);
                step.table = Some(format!("{}.{}", own.database(), own.qualified_name()));
                step.options.insert(name.clone(), value.clone());
                step
            };
            settings::reached(tuned, table).into_iter().map(alter).collect()
        }
        _ => Vec::new(),
    }
}

//! A scenario held against whatever was seen of its server: samples of its statistics, its log, or both.
//!
//! The questions come in this order, and the first that fails decides. Are the scenario's settings in force? Was there
//! anything to compare? Is each goal of a tuned scenario met, or else each figure within its tolerance?

mod causes;
mod course;
mod figures;
mod goals;
mod measured;
mod settings;
mod timeline;

use std::collections::BTreeMap;

use vacsim::scenario::{Filter, Parameters};
use vacsim::{Error, RunOptions, Scenario};
use vacsim_ingest::statistics::Statistics;
use vacsim_pg::human::duration;

use crate::check::{self, Check, CheckOptions, Trace, Verdict};
use course::Course;
pub use goals::{Goal, Precision, Unit, UnobservedGoal};
pub(crate) use measured::{Measured, Part};
pub use settings::SettingCheck;
use timeline::Timeline;
pub(crate) use timeline::Window;

/// What was seen of a server.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Evidence<'a> {
    /// The vacuums of its log.
    pub log: Option<Trace>,
    /// Samples of its statistics: a live look, an export, a history or a store.
    pub statistics: Option<&'a Statistics>,
    /// The settings that files or monitoring state. One that they leave out is unknown.
    pub stated_settings: Parameters,
    /// The Unix time at which the scenario's settings came into force, if that is known.
    pub changed_at_s: Option<f64>,
}

/// The names of the settings and storage parameters that tuning changed in a scenario.
pub fn changed_names(scenario: &Scenario) -> Vec<String> {
    settings::changes(scenario).into_iter().map(|change| change.name).collect()
}

/// Simulates a scenario up to the end of the evidence, and holds it against that. `progress` is given the share of each
/// run that is done. The scenario's own duration counts only if `options.keeps_duration`, or if nothing gives another.
pub fn verify(
    scenario: &Scenario,
    evidence: &Evidence<'_>,
    run: RunOptions,
    options: CheckOptions,
    progress: &mut dyn FnMut(f64),
) -> Result<Check, Error> {
    let mut timeline = Timeline::of(scenario, evidence, options);
    let samples = evidence.statistics.zip(timeline.sampled);
    let measured = samples.map(|(all, window)| Measured::of(scenario, all, timeline.real(window))).unwrap_or_default();
    let mut courses = Vec::new();
    if timeline.sampled.is_some() || timeline.log.is_some() {
        courses = simulate(scenario, &mut timeline, &measured, run, options, progress)?;
    }

    let mut check = match (&timeline.log, courses.is_empty()) {
        (Some(log), false) => {
            let reports: Vec<_> = courses.iter().map(|course| course.within(log.window)).collect();
            check::check(scenario, &reports, &log.trace, options)
        }
        _ => Check { seeds: courses.iter().map(|course| course.last().seed).collect(), ..Check::default() },
    };
    check.seeds.sort_unstable();
    check.seeds.dedup();
    check.settings = settings::compare(scenario, evidence, timeline.end_s());
    if let Some(window) = timeline.sampled {
        figures::add(&mut check, scenario, &measured, &courses, window, timeline.change_s, options);
        (check.run_s, check.sampled_s) = (check.run_s.max(window.seconds()), Some(window.seconds()));
    }

    let mut effect = goals::Effect::Unknown;
    if let Some(tuned) = scenario.tuned.as_ref().filter(|_| !courses.is_empty()) {
        let unchanged = timeline.changed_at(scenario, None);
        let unchanged = Course::run(&unchanged, run, &timeline.marks_s(), progress)?;
        let judge = goals::Judge {
            scenario,
            evidence,
            measured: &measured,
            seeds: &courses,
            unchanged: &unchanged,
            timeline: &timeline,
            options,
        };
        (check.goals, check.unobserved_goals) = judge.all(&tuned.goals, &check);
        effect = judge.effect(&check);
        check.changed_at_s =
            timeline.start_s.filter(|_| !tuned.undo.is_empty()).map(|start_s| start_s + timeline.change_s);
    }
    check.verdict = verdict(scenario, &check, effect);
    check.agrees = check.verdict == Verdict::Agrees;
    check.causes = causes::of(scenario, evidence, &measured, &check, effect);
    check.notes.splice(
        0..0,
        timeline.notes(scenario, check.settings.iter().all(|it| !it.is_binding || it.in_force != Some(false))),
    );
    if check.agrees && effect == goals::Effect::TooSmall {
        let seen = duration(timeline.observed().map_or(0.0, Window::seconds));
        check.notes.insert(
            0,
            format!("In these {seen}, the server would have done much the same without the change. Check again later."),
        );
    }
    Ok(check)
}

/// One run for each seed, and then those at the ends of a capture's range. A tuned scenario has none of those: its
/// promise is not kept because the load might have been worse.
fn simulate(
    scenario: &Scenario,
    timeline: &mut Timeline,
    measured: &BTreeMap<Part, Measured>,
    run: RunOptions,
    options: CheckOptions,
    progress: &mut dyn FnMut(f64),
) -> Result<Vec<Course>, Error> {
    // Where nothing tells when the change was made, the time that better explains the dead tuples is taken.
    let mut tried = Vec::new();
    for change_s in timeline.possible_changes_s() {
        timeline.change_s = change_s;
        let course = Course::run(&timeline.changed_at(scenario, Some(change_s)), run, &timeline.marks_s(), progress)?;
        tried.push((
            timeline.sampled.map_or(0.0, |window| figures::misfit(measured, &course, window, change_s)),
            change_s,
            course,
        ));
    }
    let Some((_, change_s, first)) = tried.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) else {
        return Ok(Vec::new());
    };
    timeline.change_s = change_s;

    let changed = timeline.changed_at(scenario, Some(change_s));
    let has_chance = !scenario.workloads.is_empty()
        || scenario.steps.iter().any(|step| matches!(step.filter, Some(Filter::Random(_))));
    let seeds = (1..options.seeds.unwrap_or(if has_chance { 3 } else { 1 })).map(|more| run.seed.wrapping_add(more));
    let alternatives = if scenario.tuned.is_some() { Vec::new() } else { changed.alternatives() };
    let ends = alternatives.iter().map(|(_, end)| end).filter(|end| end.validate().is_ok());
    let others = seeds.map(|seed| (&changed, seed)).chain(ends.map(|end| (end, run.seed)));
    let others =
        others.map(|(scenario, seed)| Course::run(scenario, run.with_seed(seed), &timeline.marks_s(), progress));
    [Ok(first)].into_iter().chain(others).collect()
}

fn verdict(scenario: &Scenario, check: &Check, effect: goals::Effect) -> Verdict {
    let binding = || check.settings.iter().filter(|setting| setting.is_binding);
    let is_in_force = binding().all(|setting| setting.in_force == Some(true));
    let measured = || check.goals.iter().filter(|goal| !goal.is_setting);
    match scenario.tuned {
        _ if binding().any(|setting| setting.in_force == Some(false)) => Verdict::NotInForce,
        None => check.verdict_of_figures(),
        Some(_) if effect == goals::Effect::Absent && !is_in_force => Verdict::NotInForce,
        Some(_) if measured().next().is_none() => Verdict::NothingCompared,
        Some(_) if check.goals.iter().any(|goal| !goal.met) => Verdict::Disagrees,
        // A figure that is over its limit, as promised for so early a time, says nothing for the change.
        Some(_)
            if effect == goals::Effect::TooSmall
                && (!is_in_force || measured().any(|goal| goal.observed > goal.limit)) =>
        {
            Verdict::TooEarly
        }
        Some(_) => Verdict::Agrees,
    }
}

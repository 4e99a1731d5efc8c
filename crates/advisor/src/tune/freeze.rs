//! A scheduled freeze that keeps forced vacuums out of the busy hours.
//!
//! A table is forced when its age passes a limit, at whatever hour that is. One that is frozen by hand more often never
//! gets there. So the freeze is tried weekly and then daily, at the start of the longest gaps between the busy hours.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use vacsim::report::{Cause, RelationName};
use vacsim::{Report, Scenario, SimTime};
use vacsim_change::{CronLines, ScheduledFreeze, handle};
use vacsim_pg::Hours;
use vacsim_pg::human::{counted, duration};

use crate::error::Error;
use crate::run::Run;
use crate::runner::Runner;
use crate::timeline::{awaits_forced_vacuum, first_of};

/// A schedule is tried for at least so long, which has each day of the week twice.
const MIN_TRIAL: SimTime = SimTime::from_secs(15 * 86_400);
/// It must come before the tables are forced even if XIDs are used this much faster.
const XID_MARGIN: f64 = 1.25;

/// A scheduled freeze, and what comes of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Freeze {
    /// Whether the busy hours are free of forced vacuums, and of the freeze itself.
    pub met: bool,
    /// The tables that would be forced; none if no schedule is advised.
    pub tables: Vec<String>,
    /// The same by their full names.
    pub relations: Vec<RelationName>,
    /// When it first runs, from the start of the run.
    pub first_s: Option<f64>,
    /// A day or a week.
    pub every_s: Option<f64>,
    /// The longest that it takes.
    pub takes_s: f64,
    /// The time for which forced vacuums run in the busy hours without it.
    pub busy_before_s: f64,
    /// The same with it.
    pub busy_after_s: f64,
    /// What schedules it.
    #[serde(flatten)]
    pub lines: CronLines,
    /// The same in words.
    pub summary: String,
}

/// Adds the best schedule to a scenario, if one is needed and helps. None if the runner is stopped.
pub(super) fn schedule(scenario: &mut Scenario, busy: &Hours, runner: Runner<'_>) -> Result<Option<Freeze>, Error> {
    let mut trial = scenario.clone();
    trial.duration = trial.duration.max(Some(MIN_TRIAL));
    let run = |steps: Vec<_>| {
        let mut scenario = trial.clone();
        scenario.steps.extend(steps);
        let job = |_| Ok((scenario.clone(), runner.options));
        Ok::<_, Error>(runner.batch("Scheduling a freeze", 1, job, |_, _, report| report)?.pop().flatten())
    };
    let Some(before) = run(Vec::new())? else { return Ok(None) };
    let coming =
        before.tables.iter().filter(|table| awaits_forced_vacuum(&trial, &before, table)).map(|table| table.source);
    let tables: BTreeSet<_> = before.forced_vacuums.iter().map(|vacuum| vacuum.source).chain(coming).collect();
    let (busy_before_s, mut freeze) = (forced_in(busy, &trial, &before), Freeze::default());
    (freeze.busy_before_s, freeze.busy_after_s, freeze.met) = (busy_before_s, busy_before_s, tables.is_empty());
    let longest_s = longest_interval_s(&Run::new(&trial, &before), &tables);
    let mut best = None::<(ScheduledFreeze, f64)>;
    for (schedule, gap) in candidates(&trial, busy, &tables, longest_s) {
        let Some(after) = run(schedule.steps(&trial))? else { return Ok(None) };
        let (busy_s, takes_s) = (forced_in(busy, &trial, &after), takes_s(&after, schedule.first));
        let harm_s = busy_s + (takes_s - gap.as_secs_f64()).max(0.0);
        if harm_s == 0.0 || harm_s < best.as_ref().map_or(busy_before_s, |(_, least_s)| *least_s) {
            (freeze.busy_after_s, freeze.takes_s, freeze.met) = (busy_s, takes_s, harm_s == 0.0);
            best = Some((schedule, harm_s));
        }
        if freeze.met {
            break;
        }
    }
    let within = duration(before.duration_s);
    let Some((schedule, _)) = best else {
        freeze.summary = match () {
            _ if tables.is_empty() => format!(
                "No vacuum is forced in {within}, and none is coming: ordinary ones freeze every table in time."
            ),
            _ if longest_s < SimTime::DAY.as_secs_f64() => format!(
                "XIDs are used so fast that a table is forced within {} of a freeze, so not even a daily one keeps forced \
                 vacuums out of the busy hours. Raise autovacuum_freeze_max_age.",
                duration(longest_s * XID_MARGIN)
            ),
            _ => "No scheduled freeze was found that keeps forced vacuums out of the busy hours and fits between them."
                .to_owned(),
        };
        return Ok(Some(freeze));
    };
    freeze.tables = tables.iter().map(|position| handle(scenario, *position)).collect();
    freeze.relations = tables.iter().map(|position| (&scenario.tables[*position]).into()).collect();
    (freeze.first_s, freeze.every_s) = (Some(schedule.first.as_secs_f64()), Some(schedule.every.as_secs_f64()));
    (freeze.lines, freeze.summary) = (schedule.lines(scenario), summary(&freeze, &schedule, scenario, &before));
    scenario.duration = scenario.duration.or(trial.duration);
    scenario.steps.extend(schedule.steps(&trial));
    Ok(Some(freeze))
}

fn summary(freeze: &Freeze, schedule: &ScheduledFreeze, scenario: &Scenario, before: &Report) -> String {
    let period = if schedule.every == SimTime::DAY { "day" } else { "week" };
    let without = match freeze.busy_before_s {
        0.0 => "Without it, forced vacuums come at whatever hour the tables reach their age".to_owned(),
        busy_s => format!(
            "Without it, {} in {} spend {} in the busy hours",
            counted(before.forced_vacuums.len() as u64, "forced vacuum"),
            duration(before.duration_s),
            duration(busy_s)
        ),
    };
    let with = match freeze.busy_after_s {
        _ if freeze.met => "With it, none runs in the busy hours".to_owned(),
        0.0 => "With it none does, but the freeze itself runs on into them".to_owned(),
        busy_s => {
            format!("With it they still spend {} there; freeze the tables once by hand before then", duration(busy_s))
        }
    };
    let whole = match &schedule.whole_databases(scenario)[..] {
        [] => String::new(),
        databases => {
            format!(" They are too many to name, so the job freezes every table of {}.", databases.join(" and "))
        }
    };
    format!(
        "Freeze {} every {period}, first on {}.{whole} That takes up to {}, at the full speed of a manual VACUUM. \
         {without}. {with}.",
        first_of(&freeze.tables),
        scenario.calendar().show(schedule.first.as_secs_f64()),
        duration(freeze.takes_s)
    )
}

/// The longest time between two freezes in which none of the tables is forced, at the fastest use of XIDs.
fn longest_interval_s(run: &Run<'_>, tables: &BTreeSet<usize>) -> f64 {
    let limits =
        run.tables.iter().filter(|table| tables.contains(&table.source)).map(|table| run.freeze_max_age(table));
    let rise =
        run.scenario.growth.map_or(1.0, |growth| growth.end_over_mean(SimTime::from_secs_f64(run.report.duration_s)));
    limits.fold(f64::INFINITY, f64::min) / (XID_MARGIN * rise.max(1.0) * run.report.wraparound.xid_rate)
}

/// The schedules to try, each with the gap that it has: weekly in the longest and in the nearest gap, and then daily.
fn candidates(
    scenario: &Scenario,
    busy: &Hours,
    tables: &BTreeSet<usize>,
    longest_s: f64,
) -> Vec<(ScheduledFreeze, SimTime)> {
    let (calendar, mut all) = (scenario.calendar(), Vec::new());
    for every in
        [SimTime::WEEK, SimTime::DAY].into_iter().filter(|every| every.as_secs_f64() <= longest_s && !tables.is_empty())
    {
        let schedule = |(start, gap): (SimTime, SimTime)| {
            let first = calendar.time_of(vacsim_pg::When::in_period(start, every), SimTime::ZERO).ok()?;
            Some((ScheduledFreeze { tables: tables.clone(), first, every }, gap))
        };
        let schedules: Vec<_> = busy.gaps(every).into_iter().filter_map(schedule).collect();
        all.extend(schedules.first().into_iter().chain(schedules.iter().min_by_key(|(it, _)| it.first)).cloned());
    }
    all.dedup();
    all
}

fn forced_in(busy: &Hours, scenario: &Scenario, report: &Report) -> f64 {
    let (calendar, time) = (scenario.calendar(), SimTime::from_secs_f64);
    let spans = report.forced_vacuums.iter().map(|vacuum| (vacuum.start_s, vacuum.end_s.unwrap_or(report.duration_s)));
    spans.fold(0.0, |sum_s, (start_s, end_s)| sum_s + busy.overlap_s(&calendar, time(start_s), time(end_s)))
}

/// The longest manual vacuum of each table from a time on, added up in the database where that is most.
fn takes_s(report: &Report, from: SimTime) -> f64 {
    let mut longest = HashMap::<_, f64>::new();
    for vacuum in report.vacuums.iter().filter(|it| it.cause == Cause::Manual && it.start_s >= from.as_secs_f64()) {
        let longest_s = longest.entry((&vacuum.database, &vacuum.table)).or_default();
        *longest_s = longest_s.max(vacuum.elapsed_s);
    }
    let mut sums = HashMap::<_, f64>::new();
    for table in &report.tables {
        // A long run lists only some of a table's vacuums, and perhaps no manual one.
        let unlisted_s = if table.totals.count > table.autovacuums { table.totals.longest_s } else { 0.0 };
        *sums.entry(&table.database).or_default() +=
            longest.get(&(&table.database, &table.table)).unwrap_or(&unlisted_s);
    }
    sums.into_values().fold(0.0, f64::max)
}

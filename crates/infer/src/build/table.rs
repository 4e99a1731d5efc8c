//! One table of the scenario, put together from its parts.

use vacsim::Scenario;
use vacsim::scenario::{Action, DEFAULT_DATABASE, Filter, Step, Table};
use vacsim_ingest::statistics::Verb;
use vacsim_pg::human;
use vacsim_pg::page::MAX_LINE_POINTERS;

use super::model::Model;
use super::period::Period;
use super::remarks::{Guess, Remark};
use super::{access, columns, indexes, life, start, toast, traffic, values};
use crate::hypothesis::Hypothesis;
use crate::hypothesis::Shape;
use crate::math::{ratio, rounded, share, whole_millis};
use crate::observed::forms::Form;
use crate::observed::jobs::MIN_SCHEDULE_S;
use crate::observed::window::{self, Totals};
use crate::observed::{Observed, scenario_name};

/// What a model is written for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Written {
    AsSeen,
    /// A partition that gets the traffic later. Steps do not move on to it, so its batches are streams.
    ForSibling,
    /// A table with `partitions`, whose rows cannot have a life either.
    ForFamily,
}

pub(crate) fn model(
    observed: &Observed<'_>,
    hypothesis: &Hypothesis,
    period: Period<'_>,
    server: &Scenario,
    written: Written,
) -> Model {
    let mut remarks = observations(observed);
    let mut table = Table::new(observed.name(), rows_at_start(observed, hypothesis, period) as u64, Vec::new());
    table.database = Some(observed.database_name.to_owned()).filter(|name| name != DEFAULT_DATABASE);
    table.options.clone_from(&observed.options);
    table.unlogged = observed.definition.unlogged;
    table.partition_of = observed.definition.parent.as_ref().map(|parent| scenario_name(&parent.schema, &parent.name));

    let (staged, picked): (Vec<_>, Vec<_>) =
        hypothesis.forms(observed).into_iter().partition(|(_, role)| role.stages > 0 && written != Written::ForFamily);
    let stages = hypothesis.transitions(observed, staged.iter().map(|(form, role)| (form, *role)));
    let picked: Vec<_> = picked.into_iter().map(|(form, _)| form).collect();
    if observed.is_shapeless() {
        columns::assume(observed, hypothesis, &mut table, &mut remarks);
    } else {
        columns::describe(observed, hypothesis, server, &mut table, &mut remarks);
        indexes::describe(observed, hypothesis, period, &mut table, &mut remarks);
        let rows_at_once = stages.iter().map(|stage| stage.form.at_once).fold(1.0, f64::max);
        values::group_prefixes(observed, rows_at_once, &mut table);
        values::follow_updates(observed, hypothesis.values_grow, &picked, &mut table, &mut remarks);
    }
    life::describe(observed, hypothesis, period, &stages, &mut table, &mut remarks);
    let picked_rows = picked.iter().map(|form| form.rows).sum();
    start::describe(observed, hypothesis, period, server, picked_rows, &mut table, &mut remarks);
    let (batched, picked): (Vec<_>, Vec<_>) = picked
        .into_iter()
        .partition(|form| form.schedule.is_some() && written == Written::AsSeen && !hypothesis.batches_are_local);
    let batches: Vec<_> =
        batched.iter().filter_map(|form| batch(observed, period, &table, form, &mut remarks)).collect();
    let workloads = traffic::workloads(observed, hypothesis, period, &table, &picked, written == Written::AsSeen);
    let statements = workloads.iter().flat_map(|one| &one.workload.transaction);
    let set = statements.map(|statement| &statement.set).chain(batches.iter().map(|step| &step.set));
    values::let_set_columns_change(set.flatten(), &mut table);
    let steps = manual_vacuum(observed, &mut remarks).into_iter().chain(truncation(observed)).chain(batches).collect();
    Model { table, remarks, workloads, steps }
}

fn rows_at_start(observed: &Observed<'_>, hypothesis: &Hypothesis, period: Period<'_>) -> f64 {
    let counts = &observed.totals.counts;
    let gained_s = match hypothesis.shape {
        Shape::Steady(_) | Shape::Replaced => 0.0,
        _ => observed.totals.per_s(counts.inserts - counts.deletes).max(0.0),
    };
    let now = period.reading(observed);
    // `n_live_tup` is an estimate, so it gives way to a size that was measured with it.
    let size = observed.relation.sizes.iter().rfind(|(at_s, _)| *at_s == now.at_s && !observed.is_history);
    let room = size.map_or(f64::MAX, |(_, pages)| f64::from(*pages) * MAX_LINE_POINTERS as f64);
    (window::rows(&now.state).min(room) - gained_s * period.lead_s()).max(0.0)
}

/// What the server did, to hold a run against.
fn observations(observed: &Observed<'_>) -> Vec<Remark> {
    let Totals { seconds, counts, dead_mean, .. } = observed.totals;
    let mut remarks = Vec::new();
    if observed.rates_are_guessed && counts.writes() > 0.0 {
        let text = format!("its rates, as if its dead tuples had gathered in {}", human::duration(seconds));
        remarks.push(Remark::guess(Guess::Rates, "", text));
    } else if counts.writes() + counts.autovacuums > 0.0 && !observed.has_changed_role {
        let hot = human::percent(share(counts.hot_updates, counts.updates));
        let text = format!(
            "Seen in {}: {}{}, {} dead rows on average.",
            human::duration(seconds),
            if counts.updates > 0.0 { format!("{hot} of updates HOT, ") } else { String::new() },
            human::counted(counts.autovacuums as u64, "autovacuum"),
            human::count(dead_mean as u64)
        );
        remarks.push(Remark::fact("", text));
    }
    if window::intervals(observed.readings).count() + 1 < observed.readings.len() {
        remarks.push(Remark::guess(
            Guess::Reset,
            "",
            "its statistics were reset, so the rates leave out that interval",
        ));
    }
    remarks
}

/// An update of many rows at an interval, which are taken to be any of the table's.
fn batch(
    observed: &Observed<'_>,
    period: Period<'_>,
    table: &Table,
    form: &Form,
    remarks: &mut Vec<Remark>,
) -> Option<Step> {
    let schedule = form.schedule?;
    let (mut step, (set, is_idle)) = (Step::new(Action::Update), access::columns_to_set(table, form));
    (step.table, step.set) = (Some(table.name.clone()), set);
    step.shift = if is_idle { Some(0) } else { form.shifts.then_some(1) };
    if toast::rewritten_share(observed, table) > 0.5 {
        step.set.extend(toast::names(table));
    }
    step.filter = Some(Filter::Random(rounded(share(schedule.rows, observed.rows().max(1.0)))));
    step.at = Some(schedule.next(period.start_s(observed)));
    step.every = Some(whole_millis(schedule.every_s));
    let (rows, every) = (human::count(schedule.rows as u64), human::duration(schedule.every_s));
    remarks.push(Remark::guess(Guess::Batches, "", format!("a step updates {rows} of its rows every {every}")));
    Some(step)
}

/// Two or more in the window are taken to be a schedule.
fn manual_vacuum(observed: &Observed<'_>, remarks: &mut Vec<Remark>) -> Option<Step> {
    let Totals { seconds, counts, .. } = observed.totals;
    if counts.manual_vacuums == 0.0 || observed.readings.len() == 1 {
        return None;
    }
    let every_s = (seconds / counts.manual_vacuums).round();
    let is_regular = counts.manual_vacuums >= 2.0 && every_s >= MIN_SCHEDULE_S;
    let outcome = if is_regular { "a step repeats it" } else { "add a `vacuum` step if that recurs" };
    let seen = human::counted(counts.manual_vacuums as u64, "manual vacuum");
    remarks.push(Remark::guess(Guess::ManualVacuum, "", format!("it had {seen}; {outcome}")));
    let mut step = Step::new(Action::Vacuum);
    (step.table, step.every) = (Some(observed.name()), Some(whole_millis(every_s)));
    is_regular.then_some(step)
}

/// A table that takes inserts and is emptied in the window is taken to be emptied as often from then on.
fn truncation(observed: &Observed<'_>) -> Option<Step> {
    let lost_rows = |interval: &window::Interval<'_>| {
        let expected = interval.from.state.live - interval.counts.deletes;
        expected > 0.0 && interval.to.state.live - interval.counts.inserts < expected / 2.0
    };
    let stated: f64 = observed.statements.recent(Verb::Truncate).map(|statement| statement.calls).sum();
    let shown =
        if observed.rewrites() > 0 { window::intervals(observed.readings).filter(lost_rows).count() } else { 0 };
    let times = stated.max(shown as f64);
    let mut step = Step::new(Action::Truncate);
    step.table = Some(observed.name());
    step.every = Some(whole_millis(ratio(observed.totals.seconds, times).round().max(MIN_SCHEDULE_S)));
    (times > 0.0 && observed.inserts_s() > 0.0).then_some(step)
}

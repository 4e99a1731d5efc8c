//! Why a check fails, as far as the evidence shows. Where it shows nothing, nothing is named.

use std::collections::{BTreeMap, HashSet};

use vacsim::Scenario;
use vacsim_ingest::statistics::{HolderKind, Pulse};
use vacsim_pg::Setting;
use vacsim_pg::human::{count, counted, duration, number, percent, significant};

use super::goals::Effect;
use super::{Evidence, Measured, Part};
use crate::check::{Cause, Check, Figure, TableCheck, Verdict};

/// Writes that differ by this factor, and a HOT share that differs by so much, explain a miss.
const OTHER_LOAD: f64 = 1.25;
const OTHER_HOT_SHARE: f64 = 0.15;
/// Fewer writes than this differ by chance.
const TELLING_WRITES: f64 = 400.0;
/// A holder or a lack of workers explains a miss if this share of the samples met it.
const LASTING: f64 = 0.25;

/// `check` has its verdict, and the causes that its log shows.
pub(super) fn of(
    scenario: &Scenario,
    evidence: &Evidence<'_>,
    measured: &BTreeMap<Part, Measured>,
    check: &Check,
    effect: Effect,
) -> Vec<Cause> {
    match check.verdict {
        Verdict::NotInForce
            if effect == Effect::Absent && check.settings.iter().all(|it| it.in_force != Some(false)) =>
        {
            let text = "The tables behave as they would without the change. The input does not state these settings; a live look or an export does.";
            return vec![Cause::new("settings", text)];
        }
        Verdict::NothingCompared => {
            return check.causes.iter().filter(|cause| cause.table.is_none()).cloned().collect();
        }
        Verdict::Disagrees => {}
        _ => return Vec::new(),
    }
    let is_missed = |table: &TableCheck| match scenario.tuned {
        Some(_) => check.goals.iter().filter(|goal| !goal.met).any(|goal| {
            goal.table
                .as_ref()
                .is_none_or(|name| format!(".{}.{}", table.database, table.table).ends_with(&format!(".{name}")))
        }),
        None => table.gaps().next().is_some(),
    };
    let missed: Vec<_> = check.tables.iter().filter(|table| is_missed(table)).collect();
    let pulses = evidence.statistics.map_or(&[][..], |statistics| &statistics.pulses);
    let pulses = &pulses[pulses
        .partition_point(|pulse| pulse.at_s < pulses[pulses.len() - 1].at_s - check.sampled_s.unwrap_or(-1.0))..];

    let mut causes = Vec::from_iter(holder(scenario, pulses));
    for (part, real) in measured.iter().filter(|(part, _)| !part.is_toast) {
        let own = &scenario.tables[part.source];
        let Some(table) = check.position_of(own).map(|at| &check.tables[at]).filter(|table| is_missed(table)) else {
            continue;
        };
        let indexes = real.indexes.filter(|real| *real != own.indexes.len()).map(|real| {
            let text = format!(
                "The server has {} on it, and the scenario {}. Capture it again.",
                counted(real as u64, "index"),
                own.indexes.len()
            );
            Cause::new("table.indexes", text)
        });
        let found = indexes.into_iter().chain(load(table)).chain(hot_share(table, real));
        causes.extend(found.map(|cause| cause.seen_on(Some(&table.database), &table.table)));
    }
    causes.extend(workers(scenario, pulses));

    // The log only suggests a setting, and the server states it.
    let is_stated = |name: &str| {
        let server = evidence.statistics.and_then(|statistics| statistics.server.as_ref());
        (server.is_some_and(|server| server.settings.contains_key(name)) || evidence.stated_settings.contains_key(name))
            && !name.starts_with("log_")
            && check.settings.iter().all(|it| it.name != name || it.in_force != Some(false))
    };
    let is_relevant = |cause: &&Cause| {
        !is_stated(cause.input)
            && cause
                .table
                .as_ref()
                .is_none_or(|name| scenario.tuned.is_none() || missed.iter().any(|table| table.table == *name))
    };
    causes.extend(check.causes.iter().filter(is_relevant).cloned());
    let mut named = HashSet::new();
    causes.retain(|cause| named.insert(cause.input));
    causes
}

fn load(table: &TableCheck) -> Option<Cause> {
    let writes = table.figure(Figure::Writes).filter(|writes| writes.real.max(writes.predicted) >= TELLING_WRITES)?;
    let factor = writes.real / writes.predicted;
    let text =
        format!("The server wrote {} of its rows, and the scenario {}.", number(writes.real), number(writes.predicted));
    let cause = Cause::new("workload.rate", text);
    let cause =
        if factor.is_normal() { cause.trying("--set", format!("load={}", significant(factor, 2))) } else { cause };
    (!(1.0 / OTHER_LOAD..=OTHER_LOAD).contains(&factor)).then_some(cause)
}

fn hot_share(table: &TableCheck, real: &Measured) -> Option<Cause> {
    let share = table.figure(Figure::HotShare).filter(|_| real.counts.updates >= TELLING_WRITES)?;
    let text =
        format!("Of its updates, {} were HOT, and {} in the scenario.", percent(share.real), percent(share.predicted));
    ((share.real - share.predicted).abs() > OTHER_HOT_SHARE).then(|| Cause::new("workload.transaction", text))
}

/// One that stayed for a naptime or more, in a scenario that has none.
fn holder(scenario: &Scenario, pulses: &[Pulse]) -> Option<Cause> {
    let naptime_s = scenario.resolved_settings().ok()?.get(Setting::AutovacuumNaptime);
    let mut stays = BTreeMap::new();
    for pulse in pulses.iter().filter(|_| !scenario.steps.iter().any(|step| step.action.is_hold())) {
        for holder in pulse.holders.iter().filter(|holder| holder.kind != HolderKind::LogicalSlot) {
            let stay = stays.entry((holder.kind, &holder.who, holder.xid)).or_insert((pulse.at_s, pulse.at_s, holder));
            (stay.1, stay.2) = (pulse.at_s, holder);
        }
    }
    let (from_s, to_s, holder) = stays.into_values().max_by(|a, b| (a.1 - a.0).total_cmp(&(b.1 - b.0)))?;
    let least_s = naptime_s.max(LASTING * (pulses.last()?.at_s - pulses[0].at_s));
    let text = format!(
        "The horizon was held for {} or more, up to an age of {} XIDs, and no setting lets vacuum pass that. `vacsim diagnose` names the holder.",
        duration(to_s - from_s),
        count(holder.age.into())
    );
    (to_s - from_s >= least_s).then(|| Cause::new("hold_snapshot", text))
}

fn workers(scenario: &Scenario, pulses: &[Pulse]) -> Option<Cause> {
    let workers = scenario.resolved_settings().ok()?.autovacuum_workers();
    let is_full =
        |pulse: &&Pulse| pulse.vacuums.iter().filter(|vacuum| vacuum.is_autovacuum == Some(true)).count() >= workers;
    let share = pulses.iter().filter(is_full).count() as f64 / pulses.len() as f64;
    let text =
        format!("All {workers} workers were busy in {} of the samples, so tables waited for one.", percent(share));
    (share >= LASTING).then(|| Cause::new("autovacuum_max_workers", text))
}

//! Tuning's result in words: each change, each goal, and what binds.

use std::collections::BTreeMap;

use vacsim::Scenario;
use vacsim_pg::Setting;
use vacsim_pg::human::counted;

use super::goals::{Aim, Reading, hardest};
use super::search::Trial;
use super::{Advice, GoalResult};
use crate::findings::Held;
use crate::levers::{Edits, Knob, handle};
use crate::run::Run;
use crate::{Finding, FindingKind};

/// A limit of the budget that is used this far stands in the way.
const USED_UP: f64 = 0.75;

pub(super) fn advice(before: &Run<'_>, edits: &Edits, reasons: &BTreeMap<Knob, String>) -> Vec<Advice> {
    let scenario = before.scenario;
    let in_force = |knob: &Knob| match (knob.written(scenario), Setting::find(knob.bare_name(), scenario.postgres)) {
        (Some(value), _) => value.to_string(),
        (None, Ok((setting, definition))) => {
            // What -1 stands for says more than -1.
            let value = match setting {
                Setting::AutovacuumVacuumCostLimit => before.settings.autovacuum_cost_limit(),
                Setting::AutovacuumWorkMem => before.settings.autovacuum_work_mem_bytes() as f64 / 1024.0,
                _ => before.settings.get(setting),
            };
            definition.show(value).to_string()
        }
        (None, Err(_)) => "default".to_owned(),
    };
    let advice = edits.iter().map(|(knob, value)| Advice {
        table: knob.table.map(|table| handle(scenario, table)),
        name: knob.name.clone(),
        from: in_force(knob),
        to: value.to_string(),
        needs_restart: knob.needs_restart(scenario.postgres),
        reason: reasons.get(knob).cloned().unwrap_or_default(),
    });
    advice.collect()
}

/// Each goal where it is still missed worst, or else where it was hardest before.
pub(super) fn goals(before: &Trial, after: &Trial) -> Vec<GoalResult> {
    let result = |aim: Aim| {
        let of = |reading: &&Reading| reading.aim == aim;
        let chosen = hardest(after.misses().filter(of)).or(hardest(before.readings.iter().filter(of)))?;
        let find = |trial: &Trial| trial.readings.iter().filter(of).find(|it| it.table == chosen.table).cloned();
        let (before, after) = (find(before)?, find(after)?);
        Some(GoalResult {
            name: aim.name().to_owned(),
            unit: aim.unit(),
            limit: after.limit,
            before: before.value,
            after: after.value,
            met: after.is_met(),
            table: after.table,
        })
    };
    Aim::ALL.into_iter().filter_map(result).collect()
}

/// The worst miss of each goal, a sentence each.
pub(super) fn misses(trial: &Trial) -> Vec<String> {
    let of_aim = |aim: Aim| {
        let misses: Vec<_> = trial.misses().filter(|reading| reading.aim == aim).collect();
        let others = match misses.len().checked_sub(1)? {
            0 => String::new(),
            others => format!(" (and {})", counted(others as u64, "more table")),
        };
        Some(format!("{}{others}.", hardest(misses)?.account()))
    };
    Aim::ALL.into_iter().filter_map(of_aim).collect()
}

/// Why goals are missed. `calm` is the same trial without the holders of the horizon, if they do harm.
pub(super) fn binds(after: &Trial, findings: &[Finding], calm: Option<&Trial>) -> Vec<String> {
    let mut binds: Vec<_> = misses(after).into_iter().map(|miss| format!("Missed: {miss}")).collect();
    let run = after.run();
    if let (Some(_), Some(account)) = (calm, Held::of(&run).account()) {
        let remedy = findings.iter().find(|finding| finding.kind == FindingKind::HeldHorizon);
        binds.push(format!("{account} {}", remedy.map_or("No autovacuum setting helps.", |finding| &finding.remedy)));
    }
    let unheld = calm.unwrap_or(after);
    let Some(worst) = hardest(unheld.misses()) else {
        binds.extend(calm.map(|_| "Without that hold, every goal is met.".to_owned()));
        return binds;
    };
    if calm.is_some() {
        binds.push(format!("Even without that hold, {}.", worst.account()));
    }
    let known = binds.len();
    let is_starved = unheld.report.workers.all_busy_share > 0.05;
    let is_short = unheld.report.tables.iter().any(|table| table.totals.index_scans_most > 1);
    for reading in unheld.readings.iter().filter(|reading| reading.aim.is_budget() && reading.strain() >= USED_UP) {
        let limit = reading.aim.unit().show(reading.limit);
        binds.extend(match reading.aim {
            Aim::Io => Some(format!("The I/O budget of {limit} leaves vacuum no room to go faster.")),
            Aim::Memory if is_short || is_starved => Some(format!("The memory budget of {limit} is used up.")),
            Aim::Workers if is_starved => Some(format!("The budget of {limit} workers is used up.")),
            _ => None,
        });
    }
    let is_beyond_settings = |finding: &&Finding| {
        matches!(finding.kind, FindingKind::DiskBound | FindingKind::LockStall | FindingKind::Bloat)
            && worst.table.as_ref().is_some_and(|table| finding.tables.contains(table))
    };
    binds.extend(findings.iter().filter(is_beyond_settings).map(|it| format!("{} {}", it.cause, it.remedy)));
    if binds.len() == known {
        binds.push(last_resort(unheld, worst).to_owned());
    }
    binds
}

fn last_resort(trial: &Trial, worst: &Reading) -> &'static str {
    let run = trial.run();
    let table = run.tables.iter().find(|table| Some(&table.name) == worst.table.as_ref());
    match (worst.aim, table) {
        (Aim::Bloat, _) => "Vacuuming sooner or faster does not win that space back; REINDEX or pg_repack does.",
        (Aim::Dead, Some(table)) if run.naptime_s() <= 1.0 && table.churn > worst.limit / 2.0 => {
            "Rows die too fast: autovacuum_naptime cannot go below a second."
        }
        (_, Some(table)) if run.sleep_share(table) < 0.5 => {
            "Its vacuums are bound by the device or the CPU, not by the throttle, so no setting shortens them much."
        }
        _ => "No further change of the trigger, the naptime, the throttle, the workers or their memory helps.",
    }
}

/// What to know before applying the edits. `left` are the findings with them.
pub(super) fn notes(scenario: &Scenario, edits: &Edits, left: &[Finding]) -> Vec<String> {
    let mut notes = Vec::new();
    for (position, step) in scenario.steps.iter().enumerate() {
        let table = step.table.as_ref().and_then(|name| scenario.table_position(name));
        let names = || step.settings.keys().chain(step.options.keys());
        for knob in edits.keys().filter(|knob| knob.table == table && names().any(|name| knob.is_named(name))) {
            notes.push(format!(
                "Step {} sets {} again, and the advice holds only until then.",
                position + 1,
                knob.name
            ));
        }
    }
    for table in edits.keys().filter_map(|knob| knob.table).filter(|at| scenario.tables[*at].partitions.is_some()) {
        notes.push(format!("New partitions of {} need the same storage parameters.", handle(scenario, table)));
    }
    notes.dedup();
    let others = left.iter().filter(|finding| finding.kind != FindingKind::HeldHorizon);
    notes.extend(others.map(|it| format!("Still found: {}. {} {}", it.kind.title(), it.symptom, it.remedy)));
    notes
}

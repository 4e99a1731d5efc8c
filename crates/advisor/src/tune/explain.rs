//! Tuning's result in words: each change, each goal, and what stands in the way.

use vacsim::Scenario;
use vacsim_change::{Edits, Knob, Purpose, Scripts, edited, handle};
use vacsim_findings::FindingKind;
use vacsim_pg::Setting;
use vacsim_pg::human::counted;

use super::case::{CaseKind, HIGHER_LOAD};
use super::reading::{Aim, Reading, hardest};
use super::result::{Advice, Confirmation, GoalResult, Tuning};
use super::search::Reasons;
use super::stages::Tuner;
use super::trial::Verdict;
use crate::compare::{Comparison, Outcome, Sample};
use crate::run::Run;

/// A limit of the budget that is used this far stands in the way.
const USED_UP: f64 = 0.75;

const UNMEASURED_DISK: &str = "The scenario does not describe the disk, so the throttle is opened only as far as a \
                               small cloud volume bears, or as vacuum already goes. If yours is faster, give \
                               --max-io, or name it as in --set machine=nvme.";

/// The result of a search that has ended or was stopped. `before` is the scenario as it was given.
pub(super) fn tuning(tuner: &Tuner<'_>, before: &Verdict) -> Tuning {
    let (search, scenario) = (&tuner.search, &before.simulated.scenario);
    // A search that was stopped may have only a coarse run of its edits, or none.
    let so_far = || (&tuner.expected.edits, tuner.expected.verdicts[0].clone());
    let (edits, after) = search.verdict(tuner.given, &tuner.edits).map_or_else(so_far, |after| (&tuner.edits, after));
    let side = |(label, Verdict { simulated: it, .. }): (&str, &Verdict)| {
        (Outcome::of(label, &it.scenario, it.report.clone()), vec![Sample::of(&it.scenario, &it.report)])
    };
    let sides = [("before", before), ("after", &after)].map(side);
    let comparison = Comparison::of(vec![before.simulated.report.seed], sides.into());
    let confirmations = if search.stopped { Vec::new() } else { confirmations(tuner) };
    let left: Vec<_> = after.simulated.findings.iter().filter(|it| !tuner.asked.settles(it, &after.readings)).collect();
    let mut notes = notes(scenario, edits);
    if tuner.is_held() && !edits.is_empty() {
        notes.insert(0, "The changes do not cure the hold. They were found and confirmed without it.".to_owned());
    }
    let blockers = blockers(tuner, &after, &confirmations);
    let goals = goals(before, &after);
    if tuner.asked.guesses_the_disk(scenario) && !(blockers.is_empty() && edits.is_empty()) {
        notes.push(UNMEASURED_DISK.to_owned());
    }
    if scenario.has_growth() {
        notes.push("Traffic grows, so each mean is that at the end of the run wherever it is worse there.".to_owned());
    }
    let purpose = Purpose { goals: goals.iter().map(phrase).collect(), reasons: tuner.reasons.clone() };
    let Scripts { target, sql, undo, settings, settings_undo, deployment, .. } =
        Scripts::of(scenario, edits, &purpose, search.goals.target.unwrap_or_default());
    let is_cured_without_holder = || search.verdict(tuner.unheld, edits).is_some_and(|unheld| unheld.is_met());
    let mut tuned = edited(scenario, edits);
    tuned.tuned = Some(super::promises::of(scenario, edits, &goals, [before, &after]));
    Tuning {
        met: blockers.is_empty(),
        changes: advice(&before.simulated.run(), edits, &tuner.reasons),
        no_setting_helps: edits.is_empty() && tuner.is_held() && is_cured_without_holder(),
        target,
        sql,
        undo,
        settings,
        settings_undo,
        deployment,
        freeze: None,
        still_found: left.iter().map(|finding| finding.kind).collect(),
        still_found_why: left.iter().map(|finding| super::remains::why(finding, &after)).collect(),
        goals,
        binds: blockers,
        confirmations,
        comparison,
        notes,
        runs: search.runs,
        interrupted: search.stopped,
        scenario: Some(tuned),
    }
}

/// A goal, for the heading of a script.
fn phrase(goal: &GoalResult) -> String {
    let table = goal.table.as_ref().map(|table| format!(" on {table}")).unwrap_or_default();
    format!("{}{table}: at most {}{}", goal.name, goal.unit.show(goal.limit), if goal.met { "" } else { " (missed)" })
}

fn confirmations(tuner: &Tuner<'_>) -> Vec<Confirmation> {
    let confirmation = |id: &_| {
        let (case, verdict) = (tuner.search.case(*id), tuner.search.verdict(*id, &tuner.edits)?);
        Some(Confirmation {
            label: case.label(),
            seed: case.options.seed,
            load: if case.kind == CaseKind::HigherLoad { HIGHER_LOAD } else { 1.0 },
            met: verdict.is_met(),
            misses: misses(&verdict).into_iter().chain(troubles(&verdict)).collect(),
        })
    };
    tuner.confirmations.iter().filter_map(confirmation).collect()
}

/// Why the goals are not met; nothing if they are.
fn blockers(tuner: &Tuner<'_>, after: &Verdict, confirmations: &[Confirmation]) -> Vec<String> {
    if tuner.search.stopped {
        let sentence = "These changes are the best so far, and are not confirmed. Their figures may come from a coarse \
                        run, without any holder of the horizon.";
        return vec![sentence.to_owned()];
    }
    if after.is_met() {
        let failed = confirmations.iter().find(|run| run.load == 1.0 && !run.met);
        return failed
            .map(|run| format!("It was tried with {}. {}", run.label, run.misses.join(" ")))
            .into_iter()
            .collect();
    }
    let mut blockers: Vec<_> = misses(after).into_iter().chain(troubles(after)).collect();
    let unheld = tuner.search.verdict(tuner.unheld, &tuner.edits).filter(|_| tuner.is_held());
    if let Some(unheld) = &unheld {
        blockers.extend(holder(after, unheld));
    }
    let searched = unheld.as_ref().unwrap_or(after);
    if tuner.withdrawn.is_empty() {
        blockers.extend(limits(searched));
    } else {
        blockers.push(format!("The changes that would help are not safe. {}", tuner.withdrawn.join(" ")));
    }
    blockers
}

fn advice(before: &Run<'_>, edits: &Edits, reasons: &Reasons) -> Vec<Advice> {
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
        relation: knob.table.map(|table| (&scenario.tables[table]).into()),
        name: knob.name.clone(),
        from: in_force(knob),
        to: value.as_ref().map_or("default".to_owned(), ToString::to_string),
        needs_restart: knob.needs_restart(scenario.postgres),
        reason: reasons.get(knob).cloned().unwrap_or_default(),
    });
    advice.collect()
}

/// Each goal where it is still missed worst, or else where it was hardest before.
fn goals(before: &Verdict, after: &Verdict) -> Vec<GoalResult> {
    let run = after.simulated.run();
    let result = |aim: Aim| {
        let of = |reading: &&Reading| reading.aim == aim;
        let chosen = hardest(after.misses().filter(of)).or(hardest(before.readings.iter().filter(of)))?;
        let find = |verdict: &Verdict| verdict.readings.iter().filter(of).find(|it| it.table == chosen.table).cloned();
        let (before, after) = (find(before)?, find(after)?);
        // Most servers use no multixacts, and have no stall.
        (!matches!(aim, Aim::MultixactAge | Aim::Stall) || before.value.max(after.value) > 0.0).then(|| GoalResult {
            name: aim.name().to_owned(),
            unit: aim.unit(),
            limit: after.limit,
            before: before.value,
            after: after.value,
            met: after.is_met(),
            relation: run.tables.iter().find(|it| Some(&it.name) == after.table.as_ref()).map(|it| it.figures.into()),
            table: after.table,
        })
    };
    Aim::ALL.into_iter().filter_map(result).collect()
}

/// The worst miss of each goal, a sentence each.
fn misses(verdict: &Verdict) -> Vec<String> {
    let of_aim = |aim: Aim| {
        let misses: Vec<_> = verdict.misses().filter(|reading| reading.aim == aim).collect();
        let others = match misses.iter().filter(|reading| reading.table.is_some()).count() {
            0 | 1 => String::new(),
            tables => format!(" (and {})", counted(tables as u64 - 1, "more table")),
        };
        Some(format!("Missed: {}{others}.", hardest(misses)?.account()))
    };
    Aim::ALL.into_iter().filter_map(of_aim).collect()
}

fn troubles(verdict: &Verdict) -> impl Iterator<Item = String> {
    verdict.dangers.iter().map(|danger| &danger.sentence).chain(&verdict.harms).cloned()
}

/// Who holds the horizon, and whether that is all.
fn holder(after: &Verdict, unheld: &Verdict) -> Vec<String> {
    let finding = after.simulated.findings.iter().find(|finding| finding.kind == FindingKind::HeldHorizon);
    let account = finding.map(|finding| format!("{} {}", finding.cause, finding.remedy));
    let otherwise = match hardest(unheld.misses()) {
        Some(worst) => Some(format!("Even without that hold, {}.", worst.account())),
        None => unheld.is_met().then(|| "Without that hold, every goal is met.".to_owned()),
    };
    account.into_iter().chain(otherwise).collect()
}

/// The limits that prevent the hardest goal.
fn limits(verdict: &Verdict) -> Vec<String> {
    let Some(worst) = hardest(verdict.misses()) else { return Vec::new() };
    let report = &verdict.simulated.report;
    let is_starved = report.workers.all_busy_share > 0.05;
    let is_short = report.tables.iter().any(|table| table.totals.index_scans_most > 1);
    let used_up =
        verdict.readings.iter().filter(|reading| reading.aim.is_budget() && reading.ratio_to_limit() >= USED_UP);
    let budget = used_up.filter_map(|reading| {
        let limit = reading.aim.unit().show(reading.limit);
        match reading.aim {
            Aim::Io if !reading.is_met() => Some(
                "The throttle does not bound a manual VACUUM without vacuum_cost_delay, or a vacuum in the failsafe."
                    .to_owned(),
            ),
            Aim::Io => Some(format!("The I/O budget of {limit} leaves vacuum no room to go faster.")),
            Aim::Memory if is_short || is_starved => Some(format!("The memory budget of {limit} is used up.")),
            Aim::Workers if is_starved => Some(format!("The budget of {limit} workers is used up.")),
            _ => None,
        }
    });
    let beyond_settings = verdict.simulated.findings.iter().filter(|finding| {
        matches!(finding.kind, FindingKind::DiskBound | FindingKind::LockStall | FindingKind::Bloat)
            && worst.table.as_ref().is_some_and(|table| finding.tables.contains(table))
    });
    let limits: Vec<_> = budget.chain(beyond_settings.map(|it| format!("{} {}", it.cause, it.remedy))).collect();
    if limits.is_empty() { vec![last_resort(verdict, worst).to_owned()] } else { limits }
}

fn last_resort(verdict: &Verdict, worst: &Reading) -> &'static str {
    let run = verdict.simulated.run();
    let table = run.tables.iter().find(|table| Some(&table.name) == worst.table.as_ref());
    match (worst.aim, table) {
        (Aim::Bloat, _) => "Vacuuming sooner or faster does not win that space back; REINDEX or pg_repack does.",
        (Aim::Stall, _) => "Run the command with a short lock_timeout, and retry it.",
        (Aim::Dead, Some(table)) if run.naptime_s() <= 1.0 && table.churn > worst.limit / 2.0 => {
            "Rows die too fast: autovacuum_naptime cannot go below a second."
        }
        (_, Some(table)) if table.busy_s > 0.0 && run.sleep_share(table) < 0.5 => {
            "Its vacuums are bound by the device or the CPU, not by the throttle, so no setting shortens them much."
        }
        _ => "Of the changes that were tried, no further one helps within the budget and without doing harm.",
    }
}

/// What to know before applying the edits.
fn notes(scenario: &Scenario, edits: &Edits) -> Vec<String> {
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
    notes
}

//! The way back from a high XID age on a real server, step by step.

use vacsim_pg::Setting;
use vacsim_pg::human::number;

use crate::facts::{Database, Facts, Source, Table};
use crate::finding::{RunbookStep, Severity};
use crate::remedy::Remedy;
use crate::statements::{self, Statement};
use crate::{holders, limits, queries};

/// Holders and databases that get a step each.
const MAX_LISTED: usize = 10;
/// A deadline this near is an emergency at any age.
const EMERGENCY_S: f64 = 2.0 * 86_400.0;

/// How near wraparound the server is; `None` if its age is normal.
pub(crate) fn severity(facts: &Facts<'_>) -> Option<Severity> {
    let forced_at = facts.setting(Setting::AutovacuumFreezeMaxAge);
    // A run shows whether the stop comes.
    let is_near = !facts.is_run() && facts.seconds_to_stop().is_some_and(|seconds| seconds < EMERGENCY_S);
    match facts.xids.age.map(|age| limits::severity_of_age(age, forced_at)) {
        _ if facts.xids.refusal.is_some() => Some(Severity::Critical),
        Some(Some(_)) if is_near => Some(Severity::Critical),
        Some(severity) => severity,
        // The failsafe may have done its work, which only today's ages can show.
        None => (!facts.failsafes.is_empty()).then_some(Severity::Critical),
    }
}

/// What to do near wraparound, in order; nothing if the age is normal.
pub fn runbook(facts: &Facts<'_>) -> Vec<RunbookStep> {
    let print = |(remedy, takes_s): (Remedy, _)| {
        let (action, sql) = remedy.print(facts);
        RunbookStep { action, takes_s, sql }
    };
    if severity(facts).is_some() { steps(facts).into_iter().map(print).collect() } else { Vec::new() }
}

/// Each with the time that it takes.
pub(crate) fn steps(facts: &Facts<'_>) -> Vec<(Remedy, Option<f64>)> {
    let forced_at = facts.setting(Setting::AutovacuumFreezeMaxAge);
    // These keep a vacuum from lowering the oldest age by half.
    let bar = forced_at.min(facts.xids.age.unwrap_or(f64::MAX) / 2.0);
    let blockers = holders::suspects(facts).filter(|holder| holder.xid_age.is_some_and(|age| age as f64 > bar));
    let mut before: Vec<_> = blockers
        .take(MAX_LISTED)
        .map(|holder| holders::release(facts, holder, true).after(&holders::account(facts, holder)))
        .collect();
    if facts.source == Source::Files && facts.holders.iter().all(|holder| holder.xid_age.is_none()) {
        let find = Remedy::new("Find what holds the horizon, and end it. No vacuum can freeze past it.");
        before.push(find.running([queries::HOLDERS]));
    }
    if facts.xids_left() == Some(0.0) {
        before.push(Remedy::new(
            "Stay out of single-user mode: VACUUM runs while writes are refused. Use neither FULL nor ANALYZE, which \
             need an XID.",
        ));
    }
    let tables = facts.worst(|table| table.xid_age > Some(forced_at), |table| table.xid_age.unwrap_or(0.0));
    // The tables may not be all: there are the catalogs, and the databases that were not read.
    let is_old =
        |database: &&Database| database.xid_age.map_or(facts.source == Source::Files, |age| age as f64 > forced_at);
    let mut after: Vec<_> = facts.databases.iter().filter(is_old).take(MAX_LISTED).map(database_step).collect();
    if facts.databases.is_empty() {
        let each = Remedy::new("In each database, vacuum whatever is still old, the oldest first.");
        after.push(each.running([queries::OLDEST_TABLES]));
    }
    if tables.is_empty() {
        let how = "Use VACUUM (INDEX_CLEANUP off, TRUNCATE off). It queues behind an autovacuum to prevent wraparound, \
                   which a superuser can cancel with pg_cancel_backend.";
        after.push(Remedy::new(how).running([queries::RUNNING]));
    }
    let untimed = |steps: Vec<Remedy>| steps.into_iter().map(|step| (step, None));
    let by_hand = tables.into_iter().take(limits::RUNBOOK_TABLES).map(|table| table_step(facts, table));
    untimed(before).chain(by_hand).chain(untimed(after)).collect()
}

fn database_step(database: &Database) -> Remedy {
    let left_to_autovacuum = "Autovacuum freezes it once nothing holds the horizon and a worker is free";
    match database.database.as_deref() {
        Some("template0") => Remedy::new(format!("template0 takes no connection. {left_to_autovacuum}.")),
        Some(name) if database.open == Some(false) => Remedy::new(format!(
            "This role may not enter {name}. {left_to_autovacuum}; else its owner or the provider must."
        )),
        name => Remedy::new(format!(
            "In {}, vacuum whatever is still old, catalogs included, the oldest first.",
            name.unwrap_or("the oldest database")
        ))
        .running([Statement::from(queries::OLDEST_TABLES).inside(name)]),
    }
}

fn table_step(facts: &Facts<'_>, table: &Table) -> (Remedy, Option<f64>) {
    let which = format!("{} (age {})", table.label, number(table.xid_age.unwrap_or(0.0)));
    if table.is_temporary() {
        let action = format!(
            "{which} is a temporary table, and another session's VACUUM of it silently does nothing. Have its own \
             session drop it, or end that session."
        );
        return (Remedy::new(action).running([statements::drop_orphan(&table.name)]), None);
    }
    let running = table.vacuums.running.unwrap_or_default();
    if running.is_manual || running.remaining_s.is_some_and(|left_s| Some(left_s) <= table.freeze_takes_s) {
        return (Remedy::new(format!("Let the vacuum of {which} run to its end.")), running.remaining_s);
    }
    let autovacuum = running.pid.map_or(" if one has begun".to_owned(), |pid| format!(", process {pid}"));
    let who = if facts.major().number() >= 18 { "a superuser or pg_signal_autovacuum_worker" } else { "a superuser" };
    let action =
        format!("Vacuum {which}. Cancel its autovacuum{autovacuum}, or the VACUUM queues behind that; only {who} may.");
    (Remedy::new(action).running(freeze_by_hand(facts, table)), table.freeze_takes_s)
}

/// The statements that lower a table's ages as fast as can be.
pub(crate) fn freeze_by_hand(facts: &Facts<'_>, table: &Table) -> Vec<Statement> {
    let unthrottle = (facts.setting(Setting::VacuumCostDelay) > 0.0)
        .then(|| Statement::about(&table.name, "SET vacuum_cost_delay = 0;"));
    let vacuum =
        [statements::cancel_autovacuum(&table.name, facts.major()), statements::emergency_vacuum(table, facts.major())];
    unthrottle.into_iter().chain(vacuum).collect()
}

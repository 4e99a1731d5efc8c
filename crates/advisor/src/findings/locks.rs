//! Queries queue for a table's lock, or lock requests keep cancelling autovacuum.

use std::collections::{BTreeSet, HashMap};

use vacsim::report::{Stall, StallKind};
use vacsim::scenario::{Action, Table};
use vacsim_change::{Change, Edits, LeftOut, Variant, variant};
use vacsim_pg::TableOption;
use vacsim_pg::human::{count, counted, duration};

use super::finding::{Finding, FindingKind, Severity};
use super::inquiry::{Inquiry, with};
use super::sql;
use super::wording::{and_others, pile, severity_of_pile};
use crate::run::{Run, Subject};

/// A shorter stall is the ordinary price of DDL.
const LONG_STALL_S: f64 = 5.0;
const OUTAGE_S: f64 = 60.0;
/// A truncation lets queries through between its rounds. Users notice a round this long, if it keeps coming.
const LONG_ROUND_S: f64 = 0.1;

const BLOCKED: &str = "\
SELECT pid, pg_blocking_pids(pid) AS blocked_by, now() - query_start AS waiting, left(query, 200) AS query
FROM pg_stat_activity WHERE wait_event_type = 'Lock' ORDER BY query_start;";

pub(super) fn examine(inquiry: &mut Inquiry<'_>) {
    blocked(inquiry);
    cancelled(inquiry);
}

fn blocked(inquiry: &mut Inquiry<'_>) {
    let run = inquiry.run;
    let longest = longest_stalls(run);
    let stall_of = |table: &Subject<'_>| longest.get(&*table.name).copied();
    let tables =
        run.worst(|table| stall_of(table).is_some(), |table| stall_of(table).map_or(0.0, |stall| stall.duration_s));
    let Some((worst, stall)) = tables.first().and_then(|table| Some((*table, stall_of(table)?))) else { return };
    let (given, without_steps) = (&run.scenario.tables[worst.figures.source], without_locking_steps(run, worst));
    let is_drop = is_partition_drop(stall, given, without_steps != Variant::default());
    let unthrottled = || run.set_on(worst, TableOption::AutovacuumVacuumCostDelay, 0.0);
    let (cause, remedy, edits) = match stall.kind {
        StallKind::BehindForcedVacuum if is_drop => (
            "The drop of the oldest partition locks the parent, and then waits for that partition's vacuum to prevent \
             wraparound, which is never cancelled. No query reaches any partition meanwhile.",
            if run.scenario.postgres.number() >= 14 {
                "Detach the partition with DETACH PARTITION CONCURRENTLY before you drop it, or drop it with a short \
                 lock_timeout and retry. Partitions that were frozen when they filled up have no long forced vacuum."
            } else {
                "Drop it with a short lock_timeout and retry. Partitions that were frozen when they filled up have no \
                 long forced vacuum."
            },
            unthrottled(),
        ),
        StallKind::BehindForcedVacuum => (
            "A command's lock request waits for a vacuum to prevent wraparound, which unlike other autovacuums is never \
             cancelled, and every query queues behind that request.",
            "Run DDL with a short lock_timeout and retry it; freeze the table beforehand, or let forced vacuums end sooner.",
            unthrottled(),
        ),
        StallKind::Truncation => (
            "Vacuum takes the table's exclusive lock again and again to cut empty pages off its end, and goes through all \
             of shared buffers each time. Standbys replay those locks.",
            "Switch vacuum_truncate off for the table; its empty pages are then kept for new rows.",
            run.set_on(worst, TableOption::VacuumTruncate, 0.0),
        ),
        StallKind::ExclusiveLock => (
            "DDL, VACUUM FULL, REPACK or REINDEX holds the table's lock while it works.",
            "Use a form that lets queries through, such as REINDEX CONCURRENTLY or pg_repack, or move it to a quiet hour.",
            Edits::default(),
        ),
        _ => (
            "A command's lock request waits for a vacuum or another command, and every query queues behind that request.",
            "Run DDL with a short lock_timeout and retry it, away from scheduled maintenance.",
            Edits::default(),
        ),
    };
    let name = if is_drop { &given.name } else { &worst.name };
    let (symptom, mending) = if stall.kind == StallKind::Truncation {
        let (round, span) = (duration(stall.duration_s), duration(truncating_s(run, stall)));
        (format!("Queries on {name} wait up to {round} at a time, for {span}"), inquiry.mending(&edits))
    } else {
        (format!("Queries on {name} are blocked for {}", duration(stall.duration_s)), Vec::new())
    };
    let cancel = (stall.kind == StallKind::BehindForcedVacuum && given.partitions.is_none())
        .then(|| sql::cancel_autovacuum(&inquiry.relation(worst)));
    let all = run.report.stalls.iter().filter(|stall| stall.blocks_queries);
    let (stalls, total_s) = all.fold((0, 0.0), |(stalls, total_s), stall| (stalls + 1, total_s + stall.duration_s));
    let finding = Finding {
        kind: FindingKind::LockStall,
        severity: if stall.duration_s >= OUTAGE_S { Severity::Critical } else { Severity::Warning },
        symptom: symptom + &and_others(&tables),
        cause: cause.to_owned(),
        evidence: vec![format!(
            "It begins after {}. In all, {} blocked queries for {}.",
            duration(stall.start_s),
            counted(stalls, "stall"),
            duration(total_s)
        )],
        remedy: remedy.to_owned(),
        sql: [BLOCKED.to_owned()].into_iter().chain(cancel).chain(mending).collect(),
        compare: with([variant(run.scenario, &edits), without_steps]),
        ..Finding::default()
    };
    inquiry.add(&tables, finding);
}

/// Each table's longest stall that matters, by its name. That of a dropped partition counts for the oldest one left.
fn longest_stalls<'a>(run: &'a Run<'a>) -> HashMap<&'a str, &'a Stall> {
    let oldest: HashMap<_, _> = run.tables.iter().rev().map(|table| (table.figures.source, &*table.name)).collect();
    let dropped = run.report.tables.iter().filter(|table| table.dropped);
    let dropped = dropped.filter_map(|table| Some((table, *oldest.get(&table.source)?)));
    let all = dropped.chain(run.tables.iter().map(|table| (table.figures, &*table.name)));
    let names: HashMap<_, _> = all.map(|(table, name)| ((&table.database, &table.table), name)).collect();
    let mut longest = HashMap::<_, &Stall>::new();
    for stall in run.report.stalls.iter().filter(|stall| stall.blocks_queries && matters(run, stall)) {
        let Some(name) = names.get(&(&stall.database, &stall.table)) else { continue };
        let known = longest.entry(*name).or_insert(stall);
        if stall.duration_s > known.duration_s {
            *known = stall;
        }
    }
    longest
}

fn matters(run: &Run<'_>, stall: &Stall) -> bool {
    if stall.kind != StallKind::Truncation {
        return stall.duration_s >= LONG_STALL_S;
    }
    truncating_s(run, stall) >= if stall.duration_s >= LONG_ROUND_S { LONG_STALL_S } else { OUTAGE_S }
}

/// The longest that any vacuum of a stall's table had its exclusive lock, in all.
fn truncating_s(run: &Run<'_>, stall: &Stall) -> f64 {
    let own =
        run.report.vacuums.iter().filter(|vacuum| vacuum.table == stall.table && vacuum.database == stall.database);
    own.map(|vacuum| vacuum.phases.truncate_s - vacuum.time.lock_s).fold(stall.duration_s, f64::max)
}

/// Whether a stall is that of dropping an old partition, which happens when a new one begins.
fn is_partition_drop(stall: &Stall, table: &Table, has_locking_steps: bool) -> bool {
    table
        .partitions
        .as_ref()
        .filter(|partitions| partitions.keep.is_some())
        .is_some_and(|partitions| !has_locking_steps || (stall.start_s / partitions.every.as_secs_f64()).fract() == 0.0)
}

/// Whether lock requests end most of a table's autovacuums.
pub(crate) fn is_mostly_cancelled(table: &Subject<'_>) -> bool {
    let cancelled = table.figures.totals.cancelled;
    cancelled >= 2 && cancelled > table.figures.autovacuums
}

fn cancelled(inquiry: &mut Inquiry<'_>) {
    let run = inquiry.run;
    let tables = inquiry.suspects(is_mostly_cancelled, Subject::dead_peak);
    let Some(worst) = tables.first() else { return };
    let finding = Finding {
        kind: FindingKind::LockStall,
        severity: severity_of_pile(&tables),
        symptom: format!("{}, because its autovacuums are cancelled{}", pile(worst), and_others(&tables)),
        cause: "A command that waits deadlock_timeout for the table's lock cancels an ordinary autovacuum, and such \
                commands come more often than a vacuum takes."
            .to_owned(),
        evidence: vec![format!(
            "{} were cancelled, and {} ran to the end.",
            counted(worst.figures.totals.cancelled, "autovacuum"),
            count(worst.figures.autovacuums)
        )],
        remedy: "Take the lock less often, or let vacuum finish between two commands.".to_owned(),
        compare: with([without_locking_steps(run, worst), variant(run.scenario, &run.pace(&tables, 10.0))]),
        ..Finding::default()
    };
    inquiry.add(&tables, finding);
    inquiry.claim(&tables);
}

/// The variant that leaves out the steps which lock a table.
fn without_locking_steps(run: &Run<'_>, table: &Subject<'_>) -> Variant {
    let steps = run.scenario.steps.iter().enumerate().filter(|(_, step)| {
        let locks = matches!(
            step.action,
            Action::Ddl | Action::Reindex | Action::Repack | Action::Truncate | Action::AlterTable | Action::Analyze
        ) || step.full;
        locks && step.table.as_ref().and_then(|name| run.scenario.table_position(name)) == Some(table.figures.source)
    });
    let steps: BTreeSet<_> = steps.map(|(position, _)| position).collect();
    if steps.is_empty() { Variant::default() } else { Change::Without(LeftOut { holds: false, steps }).into() }
}

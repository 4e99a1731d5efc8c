//! Queries queue for a table's lock, or lock requests keep autovacuum from its work.

use std::collections::HashSet;

use vacsim::report::StallKind;
use vacsim_change::Edits;
use vacsim_pg::TableOption;
use vacsim_pg::human::{counted, duration};

use crate::cause::{self, Cause};
use crate::facts::{Facts, Queue, Stall};
use crate::finding::{Figure, Finding, FindingKind, Severity};
use crate::remedy::Remedy;
use crate::wording::{also_affected, severity_of_pile};
use crate::{queries, statements};

/// A shorter stall is the ordinary price of DDL.
const LONG_STALL_S: f64 = 5.0;
const OUTAGE_S: f64 = 60.0;
/// A truncation lets queries through between its rounds. Users notice a round this long, if it keeps coming.
const LONG_ROUND_S: f64 = 0.1;

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    [blocked(facts), timed_out(facts), locked_out(facts)].into_iter().flatten().collect()
}

fn blocked(facts: &Facts<'_>) -> Option<Finding> {
    let matters =
        |stall: &&Stall| stall.total_s >= if stall.duration_s >= LONG_ROUND_S { LONG_STALL_S } else { OUTAGE_S };
    let mut stalls: Vec<_> = facts.stalls.iter().filter(|stall| stall.is_untimed || matters(stall)).collect();
    let first_s = stalls.iter().filter_map(|stall| stall.start_s).reduce(f64::min);
    let has_ended = |stall: &Stall| stall.queue.as_ref().is_some_and(|queue| queue.has_ended);
    stalls.sort_by(|a, b| has_ended(a).cmp(&has_ended(b)).then(b.duration_s.total_cmp(&a.duration_s)));
    let mut seen = HashSet::new();
    stalls.retain(|stall| seen.insert(&stall.label));
    let stall = *stalls.first()?;
    let (name, time) = (&stall.label, duration(stall.duration_s));
    let symptom = match (&stall.queue, stall.kind) {
        _ if stall.is_untimed => format!("A request for the lock of {name} is waiting"),
        (Some(queue), _) if queue.has_ended => format!("A request for the lock of {name} waited for {time}"),
        (Some(_), _) => format!("A request for the lock of {name} has waited for {time}"),
        (None, StallKind::Truncation) => {
            format!("Queries on {name} wait up to {time} at a time, for {}", duration(stall.total_s))
        }
        (None, _) => format!("Queries on {name} are blocked for {time}"),
    };
    let behind = stall.queue.as_ref().map(|queue| queue.behind).filter(|behind| *behind > 0);
    let behind = behind.map(|behind| format!(", with {} behind it", counted(behind, "session"))).unwrap_or_default();
    let labels: Vec<_> = stalls.iter().map(|stall| &stall.label).collect();
    let severity = if stall.duration_s >= OUTAGE_S { Severity::Critical } else { Severity::Warning };
    let (cause, lasting) = cause(facts, stall);
    let remedy = match stall.queue.as_ref().filter(|queue| !queue.has_ended) {
        Some(queue) => at_once(queue).then(lasting),
        None => lasting,
    };
    let finding = Finding::new(FindingKind::LockStall, severity, symptom + &behind + &also_affected(&labels))
        .on(stalls.iter().filter_map(|stall| Some(&facts.tables[stall.table?])))
        .stating(Figure::WaitS, (!stall.is_untimed).then_some(stall.duration_s))
        .since(first_s)
        .because(cause)
        .shown_by(stall.queue.as_ref().map(|queue| chain(queue, stall.kind)))
        .shown_by(stall.evidence.clone());
    Some(finding.mended_by(facts, remedy))
}

fn timed_out(facts: &Facts<'_>) -> Option<Finding> {
    let stall = facts.stalls.iter().find(|stall| stall.timed_out)?;
    let symptom =
        format!("A command gives up on the lock of {} after {}, and fails", stall.label, duration(stall.duration_s));
    let (cause, remedy) = match stall.kind {
        StallKind::BehindForcedVacuum => (
            "A vacuum to prevent wraparound has the lock, and gives way to nobody.",
            "Run it when that vacuum has ended, or freeze the table beforehand.",
        ),
        StallKind::CancelledAutovacuum => (
            "An autovacuum has the lock, and gives way only to a command that has waited deadlock_timeout.",
            "Make lock_timeout longer than deadlock_timeout, or retry.",
        ),
        _ => ("Another command has the lock.", "Run it away from scheduled maintenance."),
    };
    let tables: Vec<_> = stall.table.iter().map(|position| &facts.tables[*position]).collect();
    let finding = Finding::about(FindingKind::LockStall, Severity::Warning, &symptom, &tables)
        .stating(Figure::WaitS, stall.duration_s)
        .since(stall.start_s)
        .shown_by(["The steps after it are not simulated.".to_owned()]);
    Some(finding.because(cause).mended_by(facts, Remedy::new(remedy)))
}

/// Who blocks whom.
fn chain(queue: &Queue, kind: StallKind) -> String {
    let blocker = queue.blocker.map_or("another session".to_owned(), |blocker| format!("process {}", blocker.pid));
    let what = if kind == StallKind::BehindForcedVacuum { ", an autovacuum that does not give way" } else { "" };
    let victims = match &queue.behind_pids[..] {
        [] => String::new(),
        pids => format!(" Behind it: {}.", pids.iter().take(10).map(u32::to_string).collect::<Vec<_>>().join(", ")),
    };
    format!(
        "Process {} {} for {blocker}{what}.{victims}",
        queue.request.pid,
        if queue.has_ended { "waited" } else { "waits" }
    )
}

/// The one thing to cancel.
fn at_once(queue: &Queue) -> Remedy {
    let pid = queue.request.pid;
    match queue.blocker {
        _ if queue.is_exclusive => {
            let cancel = statements::cancel_lock_request(queue.request);
            let cancel =
                if queue.behind > 0 { cancel } else { cancel.only_if("queries have begun to queue behind it") };
            Remedy::new(format!("Cancel the request of process {pid}, and the queries behind it go on at once."))
                .running([cancel])
        }
        Some(blocker) => Remedy::new(format!("Let process {} finish, or end it.", blocker.pid))
            .running([statements::end_transaction(blocker).only_if("its work may be lost")]),
        None => Remedy::new("Find the session that has the lock.").running([queries::BLOCKED]),
    }
}

/// Why queries wait, and what keeps it from happening again.
fn cause(facts: &Facts<'_>, stall: &Stall) -> (&'static str, Remedy) {
    let table = stall.table.map(|position| &facts.tables[position]);
    let set = |option, value| table.map(|it| facts.server.set_on(&it.relation, option, value)).unwrap_or_default();
    let unthrottled = || set(TableOption::AutovacuumVacuumCostDelay, 0.0);
    let (cause, text, tried) = match stall.kind {
        StallKind::BehindForcedVacuum if stall.is_partition_drop => (
            "The drop of the oldest partition locks the parent, and then waits for that partition's vacuum to prevent \
             wraparound, which is never cancelled. No query reaches any partition meanwhile.",
            if facts.major().number() >= 14 {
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
        StallKind::Truncation => {
            let cause = "Vacuum takes the table's exclusive lock again and again to cut empty pages off its end, and goes \
                         through all of shared buffers each time. Standbys replay those locks.";
            let remedy =
                Remedy::new("Switch vacuum_truncate off for the table; its empty pages are then kept for new rows.");
            return (cause, remedy.changing(facts, &set(TableOption::VacuumTruncate, 0.0)));
        }
        StallKind::ExclusiveLock => (
            "DDL, VACUUM FULL, REPACK or REINDEX holds the table's lock while it works.",
            "Use a form that lets queries through, such as REINDEX CONCURRENTLY or pg_repack, or move it to a quiet hour.",
            Edits::new(),
        ),
        _ => (
            "A command's lock request waits for a vacuum or a transaction, and every query queues behind that request.",
            "Run DDL with a short lock_timeout and retry it, away from scheduled maintenance.",
            Edits::new(),
        ),
    };
    let remedy =
        Remedy::new(text).trying_edits(facts, &tried).running(stall.queue.is_none().then_some(queries::BLOCKED));
    (cause, remedy.trying(table.map(|table| table.without_locks.clone()).unwrap_or_default()))
}

fn locked_out(facts: &Facts<'_>) -> Option<Finding> {
    let tables = cause::tables(facts, Cause::LockedOut);
    let worst = tables.first()?;
    let vacuums = &worst.vacuums;
    let (fate, times, cause) = if vacuums.cancelled >= vacuums.skipped {
        let cause = "A command that waits deadlock_timeout for the table's lock cancels an ordinary autovacuum, and such \
                     commands come more often than a vacuum takes.";
        ("cancelled", vacuums.cancelled, cause)
    } else {
        (
            "skipped",
            vacuums.skipped,
            "Another session has the table's lock whenever a worker comes, and a worker does not wait.",
        )
    };
    let tally = format!(
        "Autovacuum of {} was {fate} {}, and reached its end {}",
        worst.label,
        counted(times, "time"),
        counted(vacuums.count, "time")
    );
    let finding = match worst.peak {
        Some(_) => {
            Finding::of_peak(FindingKind::LockStall, facts, &tables, &format!(", because its autovacuums are {fate}"))
                .shown_by([tally + "."])
        }
        None => Finding::about(FindingKind::LockStall, severity_of_pile(&tables), &tally, &tables),
    };
    let remedy =
        Remedy::new("Take the lock less often and for less long, or vacuum by hand, which no lock request cancels.")
            .trying(worst.without_locks.clone())
            .trying_edits(facts, &facts.server.pace(&tables, 10.0))
            .running([statements::vacuum(worst, facts.major())]);
    Some(finding.stating(Figure::Vacuums, times as f64).because(cause).mended_by(facts, remedy))
}

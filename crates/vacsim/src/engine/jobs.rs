//! A job's way through its tasks.

use vacsim_pg::SimTime;

use super::parts::Parts;
use super::{autovacuum, command_holds, locking, partition_drop, sequence, tasks, wraparound};
use crate::ids::JobId;
use crate::jobs::Role;
use crate::queue::Ticket;

/// How long a command is expected to hold the horizon when it waits behind something that it cannot cancel.
const LIKELY_WAIT: SimTime = SimTime::from_secs(3600);

/// Lets a job work until the next event is due, or `limit` is reached.
pub(super) fn run(parts: &mut Parts, job: JobId, ticket: Ticket, limit: SimTime) {
    if !parts.jobs.is_woken_by(job, ticket) {
        return;
    }
    if parts.jobs[job].running.is_none() {
        return take_task(parts, job);
    }
    if tasks::work(parts, job, parts.world.queue.next_time().min(limit), true) {
        parts.world.advance_to(parts.jobs[job].backend.clock);
        tasks::end(parts, job);
    }
    parts.jobs.resume(job, &mut parts.world);
}

/// Runs a command to its end before the clock starts.
pub(super) fn run_to_end(parts: &mut Parts, job: JobId) {
    take_task(parts, job);
    while parts.jobs.exists(job) {
        while !tasks::work(parts, job, SimTime::NEVER, false) {}
        tasks::end(parts, job);
        take_task(parts, job);
    }
}

/// Begins a job's next task, or waits for its lock, or ends the job.
fn take_task(parts: &mut Parts, job: JobId) {
    if let Role::Worker { database, slot } = parts.jobs[job].role {
        autovacuum::choose_table(parts, job, database, slot);
    }
    let Some(task) = parts.jobs[job].tasks.front().copied() else { return exit(parts, job) };
    if locking::lock(parts, job, task) {
        parts.jobs[job].tasks.pop_front();
        tasks::begin(parts, job, task);
        parts.jobs.resume(job, &mut parts.world);
    }
}

fn exit(parts: &mut Parts, job: JobId) {
    // The table that it waited for may have been dropped.
    command_holds::end(parts, job);
    match parts.jobs.remove(job).map(|job| job.role) {
        Some(Role::Worker { database, slot }) => autovacuum::end_worker(parts, database, slot),
        Some(Role::Command(step)) => {
            sequence::go_on(parts, step);
            if let Some(family) = parts.plan.steps[step].table() {
                wraparound::update_frozen(parts, parts.plan.tables[family].database);
            }
        }
        Some(Role::PartitionDrop(family)) => partition_drop::finish(parts, family),
        None => {}
    }
}

/// A job that has waited `deadlock_timeout` cancels the autovacuum in its way, unless that is forced.
pub(super) fn check_deadlock(parts: &mut Parts, job: JobId, ticket: Ticket) {
    let locks = &parts.world.locks;
    let wait = locks.wait_of(job).filter(|wait| wait.timeout == ticket);
    let holder = wait.and_then(|wait| locks.conflicting_holder(wait.request));
    match holder {
        Some(holder) if parts.jobs[holder].is_cancellable() => tasks::cancel(parts, holder),
        Some(_) => command_holds::expect_end(parts, job, parts.world.now + LIKELY_WAIT),
        None => {}
    }
}

/// A command that has waited its `lock_timeout` fails, and its sequence ends with it.
pub(super) fn check_lock_timeout(parts: &mut Parts, job: JobId) {
    let Some(wait) = parts.world.locks.wait_of(job) else { return };
    let timeout = parts.jobs[job].step().and_then(|step| parts.plan.steps[step].lock_timeout);
    if timeout.is_some_and(|timeout| wait.since + timeout <= parts.world.now) {
        locking::give_up(parts, job, wait);
        command_holds::end(parts, job);
        parts.jobs.remove(job);
    }
}

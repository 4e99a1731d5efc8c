//! Jobs take and release table locks.

use vacsim_pg::{Setting, SimTime};

use super::commands;
use super::parts::Parts;
use crate::ids::{JobId, StepId, TableId};
use crate::jobs::{Role, Task};
use crate::locks::{LockRequest, LockWait};
use crate::queue::EventKind;
use crate::recorder::{LockStall, Observation};
use crate::report::StallKind;

/// Takes the lock for a task. If it cannot, the job waits, and is resumed when the lock is given up.
pub(super) fn lock(parts: &mut Parts, job: JobId, task: Task) -> bool {
    let Some(relation) = task.relation() else { return true };
    let is_utility = matches!(task, Task::Utility(_));
    let blocks_queries = is_utility && commands::blocks_queries(&parts.jobs[job], &parts.plan);
    let is_exclusive = blocks_queries || matches!(parts.jobs[job].role, Role::PartitionDrop(_));
    if is_exclusive {
        commands::take_xid(parts, job, relation);
    }
    let Parts { world, tables, jobs, recorder, .. } = parts;
    let request = LockRequest { relation, is_exclusive, blocks_queries };
    if blocks_queries && jobs[job].step().is_some() && world.locks.wait_of(job).is_none() {
        world.locks.block_writes(relation.table);
        tables.change(relation.table).update_traffic(world);
    }
    if let Some(holder) = world.locks.conflicting_holder(request) {
        let kind = match &jobs[holder] {
            holder if holder.is_cancellable() => StallKind::CancelledAutovacuum,
            holder if holder.is_worker() => StallKind::BehindForcedVacuum,
            _ => StallKind::BehindCommand,
        };
        if let Some(timeout) = jobs[job].step().and_then(|step| parts.plan.steps[step].lock_timeout) {
            world.queue.schedule(world.now + timeout, EventKind::LockTimeout(job));
        }
        let timeout = world.now + SimTime::from_secs_f64(world.server.settings.get(Setting::DeadlockTimeout) / 1000.0);
        let timeout = world.queue.schedule(timeout, EventKind::DeadlockTimeout(job));
        world.locks.enqueue(job, LockWait { request, since: world.now, kind, timeout });
        return false;
    }
    if let Some(wait) = world.locks.grant(job, request).filter(|_| !jobs[job].is_worker()) {
        recorder.record(Observation::Stalled(stall_of(wait, jobs[job].step(), world.now)));
    }
    true
}

pub(super) fn unlock(Parts { world, jobs, .. }: &mut Parts, job: JobId, table: TableId) {
    for waiter in world.locks.release(job, table) {
        jobs.resume(waiter, world);
    }
}

/// Ends a command's wait without the lock, and lets the statements behind it through.
pub(super) fn give_up(Parts { world, tables, jobs, recorder, .. }: &mut Parts, job: JobId, wait: LockWait) {
    world.locks.withdraw(job);
    if wait.request.blocks_queries {
        world.locks.unblock_writes(wait.request.relation.table);
        tables.change(wait.request.relation.table).update_traffic(world);
    }
    recorder.record(Observation::Stalled(LockStall { timed_out: true, ..stall_of(wait, jobs[job].step(), world.now) }));
}

pub(super) fn stall_of(
    LockWait { request, since, kind, .. }: LockWait,
    step: Option<StepId>,
    until: SimTime,
) -> LockStall {
    LockStall {
        step,
        blocks_queries: request.blocks_queries,
        ..LockStall::blocking(request.relation, kind, since, until)
    }
}

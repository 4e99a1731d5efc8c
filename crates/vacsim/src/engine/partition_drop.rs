//! Dropping the oldest partition. Mirrors `heap_drop_with_catalog`.
//!
//! The drop locks the parent and then asks for the partition. An ordinary autovacuum there is cancelled after
//! `deadlock_timeout`, but one to prevent wraparound is not. Until that ends, no statement can reach any partition, and
//! none can be created. DETACH CONCURRENTLY waits just as long, with the parent left open.

use std::collections::VecDeque;

use super::parts::Parts;
use super::tasks;
use crate::ids::{FamilyId, RelId, TableId};
use crate::jobs::{Role, Task};
use crate::recorder::Observation;

pub(super) fn is_waiting(parts: &Parts, family: FamilyId) -> bool {
    parts.jobs.iter().any(|job| job.role == Role::PartitionDrop(family))
}

/// Drops the partitions beyond those that are kept, up to the first one that is in use, for which a job then waits.
pub(super) fn drop_expired(parts: &mut Parts, family: FamilyId) {
    let keep = parts.plan.tables[family].partitions.as_ref().and_then(|partitions| partitions.keep);
    while keep.is_some_and(|keep| parts.tables.families[family].members.len() > keep as usize) {
        let oldest = parts.tables.families[family].members[0];
        if parts.world.locks.is_in_use(oldest) {
            let (tasks, now) = (VecDeque::from([Task::Utility(RelId::main(oldest))]), parts.world.now);
            parts.jobs.add(Role::PartitionDrop(family), tasks, now, &mut parts.world);
            return lock_parent(parts, family, true);
        }
        drop_oldest(parts, family);
    }
}

/// Called once the job has been granted its lock.
pub(super) fn finish(parts: &mut Parts, family: FamilyId) {
    lock_parent(parts, family, false);
    drop_oldest(parts, family);
    drop_expired(parts, family);
}

fn lock_parent(Parts { plan, world, tables, .. }: &mut Parts, family: FamilyId, is_locked: bool) {
    if plan.tables[family].detaches_partitions() {
        return;
    }
    for id in tables.families[family].members.clone() {
        if is_locked {
            world.locks.block_writes(id);
        } else {
            world.locks.unblock_writes(id);
        }
        tables.change(id).update_traffic(world);
    }
}

fn drop_oldest(parts: &mut Parts, family: FamilyId) {
    let id = parts.tables.families[family].members.remove(0);
    abandon_table(parts, id);
    let Parts { world, tables, workloads, recorder, .. } = parts;
    let ids = tables.change(id).model.ids(world);
    tables.families[family].ids_dropped += ids;
    let table = tables.change(id);
    table.drop_pages(world);
    for relation in table.relation_ids() {
        let wait = table.state_mut(relation.kind).end_wait(world.now, world.workers.all_busy.at(world.now));
        recorder.record(Observation::Dropped(relation, wait));
    }
    world.databases.drop_table(table.database, id);
    table.streams.iter().for_each(|stream| workloads.drop_table(stream.workload, id));
    table.update_traffic(world);
}

/// Makes every job give a table up, which is about to be dropped.
fn abandon_table(parts: &mut Parts, table: TableId) {
    let is_on_it = |task: Task| task.relation().is_some_and(|relation| relation.table == table);
    for job in parts.jobs.ids() {
        parts.jobs[job].tasks.retain(|task| !is_on_it(*task));
        if parts.jobs[job].running_task().is_some_and(is_on_it) {
            tasks::cancel(parts, job);
        }
    }
    parts.world.locks.forget_waits_for(table);
}

//! What the commands of steps do: VACUUM, ANALYZE, ALTER TABLE, TRUNCATE, the rewrites and other DDL.

use std::collections::VecDeque;

use vacsim_buffers::Meter;
use vacsim_pg::SimTime;
use vacsim_pg::page::PAGE_BYTES;
use vacsim_vacuum::Ledger;
use vacsim_xact::Reach;

use super::command_holds;
use super::parts::Parts;
use crate::ids::{FamilyId, JobId, RelId, StepId};
use crate::jobs::{Job, Role, Task};
use crate::plan::{Command, DdlPlan, Plan, RewritePlan};
use crate::recorder::{LockStall, Observation};
use crate::report::{Cause, Rewrite, StallKind};
use crate::scenario::Action;
use crate::table::Table;
use crate::tables::Tables;

/// How long a concurrent repack has the exclusive lock, to apply the last changes and swap the files.
const SWAP_LOCK: SimTime = SimTime::from_millis(50);

pub(super) fn command_of<'a>(job: &Job, plan: &'a Plan) -> Option<&'a Command> {
    plan.steps[job.step()?].command()
}

/// Whether the application's statements queue behind the lock of a job's [`Task::Utility`].
pub(super) fn blocks_queries(job: &Job, plan: &Plan) -> bool {
    match job.role {
        Role::PartitionDrop(family) => !plan.tables[family].detaches_partitions(),
        _ => command_of(job, plan).is_some_and(Command::blocks_queries),
    }
}

/// A command's tasks, partition by partition.
pub(super) fn tasks_of(command: &Command, family: FamilyId, tables: &Tables) -> VecDeque<Task> {
    let mut tasks = VecDeque::new();
    for table in tables.families[family].members.iter().copied() {
        match command {
            Command::Vacuum { .. } => {
                tasks.extend(tables[table].relation_ids().map(|relation| Task::Vacuum(relation, Cause::Manual)))
            }
            Command::Analyze => {}
            _ => tasks.push_back(Task::Utility(RelId::main(table))),
        }
        if command.analyzes() {
            tasks.push_back(Task::Analyze(RelId::main(table)));
        }
    }
    tasks
}

/// Gives a job that asks for an exclusive lock its XID.
pub(super) fn take_xid(parts: &mut Parts, job: JobId, relation: RelId) {
    let kind = command_of(&parts.jobs[job], &parts.plan).map_or(Action::Ddl, Command::action);
    let database = parts.tables[relation.table].database;
    command_holds::begin(parts, job, kind, Reach::Writer(database.index()));
}

/// Does what a command does to a table, and returns the work for which it keeps the lock.
pub(super) fn begin_utility(parts: &mut Parts, job: JobId, relation: RelId) -> Ledger {
    let Parts { plan, world, tables, jobs, .. } = parts;
    let mut work = Meter::default();
    match command_of(&jobs[job], plan) {
        Some(Command::AlterTable(changes)) => tables.change(relation.table).alter(changes, world),
        Some(Command::Truncate) => tables.change(relation.table).truncate(world),
        Some(&Command::Ddl(ddl)) => work = begin_ddl(parts, job, relation, ddl),
        Some(&Command::Rewrite(rewrite)) => work = begin_rewrite(parts, job, relation, rewrite),
        // The drop of a partition has nothing to do but get the lock.
        Some(Command::Vacuum { .. } | Command::Analyze) | None => {}
    }
    parts.world.server.transactions.consume(1);
    let machine = parts.world.server.storage.machine();
    let work_s = (machine.cpu_s(&work) + machine.latency_s(&work, 1.0)).max(machine.device_s(&work));
    command_holds::expect_end(parts, job, parts.jobs[job].backend.clock + SimTime::from_secs_f64(work_s));
    Ledger::of(work, 0.0)
}

fn begin_ddl(parts: &mut Parts, job: JobId, relation: RelId, ddl: DdlPlan) -> Meter {
    parts.jobs[job].backend.clock += ddl.length;
    if !ddl.reads_heap {
        return Meter::default();
    }
    let database = parts.tables[relation.table].database;
    command_holds::begin(parts, job, Action::Ddl, Reach::Database(database.index()));
    parts.tables.read(relation.table).scan_work(ddl.index, ddl.concurrently, &parts.world)
}

fn begin_rewrite(parts: &mut Parts, id: JobId, relation: RelId, how: RewritePlan) -> Meter {
    let Parts { world, tables, jobs, .. } = parts;
    let (table, job) = (tables.change(relation.table), &mut jobs[id]);
    let (database, bytes) = (table.database, bytes_of(table, how.of_heap, world.now));
    let (step, start_s) = (job.step().map_or(0, StepId::index), world.now.as_secs_f64());
    let has_waited = job.rewrite.is_some();
    let rewrite = job.rewrite.get_or_insert(Rewrite { step, start_s, ..Rewrite::default() });
    (rewrite.bytes_before, rewrite.bytes_after) = (bytes, bytes);
    // A concurrent rewrite can end only after the transactions that are open now. Here it waits for them first.
    if let Some(end) = world.holds.transactions_open_until(database).filter(|_| how.concurrently && !has_waited) {
        job.backend.clock = end;
        job.tasks.push_front(Task::Utility(relation));
        return Meter::default();
    }
    let pages = |sizes: Vec<(f64, f64)>| sizes.into_iter().map(|(pages, _)| pages).collect();
    job.old_sizes = table.kinds().map(|kind| pages(table.model.sizes(kind, world.now))).collect();
    let work = match how.of_heap {
        true => table.rewrite(how.concurrently, world),
        false => table.reindex(how.concurrently, world),
    };
    rewrite.bytes_after = bytes_of(table, how.of_heap, world.now);
    rewrite.extra_bytes = rewrite.bytes_after;
    if how.concurrently {
        let reach = if how.of_heap { Reach::Writer } else { Reach::Database };
        command_holds::begin(parts, id, how.action, reach(database.index()));
    }
    work
}

/// The size of a table's indexes and those of its TOAST table, with the two heaps or without.
fn bytes_of(table: &mut Table, with_heaps: bool, now: SimTime) -> u64 {
    let figures = table.kinds().map(|kind| table.model.figures(kind, now));
    let pages: f64 =
        figures.map(|figures| figures.index_pages + if with_heaps { figures.heap_pages } else { 0.0 }).sum();
    pages.round() as u64 * u64::from(PAGE_BYTES)
}

/// A job's rewrite as it stands at `now`, if it has begun one.
pub(super) fn rewrite_of(job: &Job, plan: &Plan, now: SimTime, finished: bool) -> Option<Rewrite> {
    let (rewrite, Some(Command::Rewrite(how))) = (job.rewrite.clone()?, command_of(job, plan)) else { return None };
    let elapsed_s = now.as_secs_f64() - rewrite.start_s;
    let lock_s = match how {
        RewritePlan { concurrently: false, .. } => elapsed_s,
        RewritePlan { of_heap: true, .. } if finished => SWAP_LOCK.as_secs_f64().min(elapsed_s),
        _ => 0.0,
    };
    Some(Rewrite { elapsed_s, lock_s, finished, ..rewrite })
}

pub(super) fn end_utility(parts: &mut Parts, job: JobId, relation: RelId, since: SimTime) {
    command_holds::end(parts, job);
    let Parts { plan, world, tables, jobs, recorder, .. } = parts;
    let has_only_waited = jobs[job].tasks.front() == Some(&Task::Utility(relation));
    if let Some(rewrite) = rewrite_of(&jobs[job], plan, world.now, true).filter(|_| !has_only_waited) {
        recorder.record(Observation::Rewrote(relation, rewrite));
        (jobs[job].rewrite, jobs[job].old_sizes) = (None, Vec::new());
    }
    if command_of(&jobs[job], plan).is_some_and(Command::blocks_queries) {
        world.locks.unblock_writes(relation.table);
        tables.change(relation.table).update_traffic(world);
        recorder.record(Observation::Stalled(exclusive_stall(&jobs[job], relation, since, world.now)));
    }
}

pub(super) fn exclusive_stall(job: &Job, relation: RelId, since: SimTime, until: SimTime) -> LockStall {
    LockStall { step: job.step(), ..LockStall::blocking(relation, StallKind::ExclusiveLock, since, until) }
}

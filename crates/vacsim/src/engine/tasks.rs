//! One task of a job, from its start to its end or its cancellation. The job has the task's lock throughout.

use std::sync::Arc;

use vacsim_buffers::Meter;
use vacsim_pg::{Setting, SimTime};
use vacsim_relation::mix;
use vacsim_vacuum::{Backend, Conditions, Context, Ledger, Position, Replay, Request, Throttle, VacuumReport};

use super::commands::{begin_utility, command_of, end_utility};
use super::locking::unlock;
use super::parts::Parts;
use crate::ids::{DatabaseId, JobId, RelId};
use crate::jobs::{Role, RunningTask, Task};
use crate::plan::Command;
use crate::recorder::{LockStall, Observation};
use crate::report::{Cause, StallKind};
use crate::table::{Shift, Work};

/// Steps after which a job lets the loop go round, so that a long vacuum can be interrupted.
const MAX_STEPS: u32 = 256;

pub(super) fn begin(parts: &mut Parts, job: JobId, task: Task) {
    let (started, mut waited_s) = (parts.world.now, 0.0);
    let replay = |ledger| Work::Replay(Replay::new(Arc::new(ledger)));
    parts.jobs.tasks_begun += 1;
    let seed = mix(mix(parts.world.seed) ^ parts.jobs.tasks_begun);
    let work = match task {
        Task::Vacuum(relation, cause) => {
            let work = begin_vacuum(parts, job, relation, seed);
            let state = parts.tables.change(relation.table).state_mut(relation.kind);
            let wait = state.end_wait(started, parts.world.workers.all_busy.at(started));
            waited_s = wait.total_s;
            parts.recorder.record(Observation::VacuumStarted { relation, cause, at: started, wait });
            work
        }
        Task::Analyze(relation) => {
            let conditions = conditions(parts, job, Some(relation));
            let shift = Shift { backend: &mut parts.jobs[job].backend, conditions, world: &mut parts.world };
            let table = parts.tables.read(relation.table);
            table.model.begin_analyze(relation.kind, seed, table.vacuum_threshold(), shift)
        }
        Task::Utility(relation) => replay(begin_utility(parts, job, relation)),
        Task::Catalogs(_) => replay(catalog_work()),
    };
    parts.jobs[job].running = Some(RunningTask { task, work, started, waited_s });
}

fn begin_vacuum(parts: &mut Parts, job: JobId, relation: RelId, seed: u64) -> Work {
    let database_busy = database_busy(parts, parts.tables[relation.table].database);
    let table = parts.tables.change(relation.table);
    let (database, options) = (table.database.index(), table.state(relation.kind).options.clone());
    let mut request = Request {
        database,
        database_busy,
        options,
        automatic: true,
        freeze: false,
        index_cleanup: None,
        parallel: None,
        seed,
    };
    if let Some(Command::Vacuum { options, .. }) = command_of(&parts.jobs[job], &parts.plan) {
        let (freeze, index_cleanup, parallel) = (options.freeze, options.index_cleanup, options.parallel);
        request = Request { automatic: false, freeze, index_cleanup, parallel, ..request };
    }
    let resumed = resumed_at(parts, parts.jobs[job].role, relation, parts.world.now);
    let conditions = conditions(parts, job, Some(relation));
    let shift = Shift { backend: &mut parts.jobs[job].backend, conditions, world: &mut parts.world };
    parts.tables.read(relation.table).model.begin_vacuum(relation.kind, request, resumed, shift)
}

/// How far a vacuum had come before the clock started, if it is the one that the scenario says was under way.
fn resumed_at(parts: &Parts, role: Role, relation: RelId, started: SimTime) -> Option<Position> {
    if started != SimTime::ZERO || !matches!(role, Role::Worker { .. }) {
        return None;
    }
    let family = parts.tables.families.position(|family| family.members.first() == Some(&relation.table))?;
    let given = parts.plan.tables[family].start_of(relation.kind, 1.0)?.vacuum?;
    Some(Position { scanned: given.scanned, indexes: given.indexes, vacuumed: given.vacuumed })
}

/// The chance that a statement is running in a database. It matters only while another database has an XID.
fn database_busy(Parts { world, tables, .. }: &Parts, database: DatabaseId) -> f64 {
    if !world.server.transactions.has_writer_outside(database.index()) {
        return 0.0;
    }
    1.0 - world.databases.tables(database).iter().map(|id| 1.0 - tables[*id].busy).product::<f64>()
}

/// Vacuuming the sixty-odd catalogs of a database, nearly all of whose pages are frozen already.
fn catalog_work() -> Ledger {
    let work = Meter {
        hits: 3500.0,
        reads: 500.0,
        read_requests: 500.0,
        dirtied: 100.0,
        tuple_work_ns: 2e7,
        ..Meter::default()
    };
    Ledger::of(work, 500.0)
}

/// What the rest of the server leaves to a job at present.
fn conditions(Parts { world, tables, jobs, device, .. }: &Parts, job: JobId, relation: Option<RelId>) -> Conditions {
    let settings = &world.server.settings;
    let throttle = match jobs[job].role {
        Role::Worker { slot, .. } => {
            let cost = world.workers.pool.cost(slot).expect("a worker claims a table before it works");
            Throttle { delay_ms: cost.delay_ms, limit: cost.limit }
        }
        _ if matches!(jobs[job].running_task(), Some(Task::Utility(_))) => Throttle::default(),
        _ => {
            Throttle { delay_ms: settings.get(Setting::VacuumCostDelay), limit: settings.get(Setting::VacuumCostLimit) }
        }
    };
    let (mut tasks, mut parallel_workers) = (0.0f64, 0);
    for running in jobs.running() {
        tasks += 1.0;
        parallel_workers += match &running.work {
            Work::Vacuum(vacuum) => vacuum.workers_running(),
            Work::Priced { replay, .. } => replay.workers_running(),
            Work::Analyze(_) | Work::Replay(_) => 0,
        };
    }
    // The logical replication launcher takes one of the worker processes.
    let allowed = settings.get(Setting::MaxParallelWorkers).min(settings.get(Setting::MaxWorkerProcesses) - 1.0);
    Conditions {
        throttle,
        device_share: device.free_share() / tasks.max(1.0),
        table_busy: relation.map_or(0.0, |relation| tables[relation.table].busy),
        free_workers: (allowed as u32).saturating_sub(parallel_workers),
    }
}

/// Works on a job's task until its clock passes `until`; true if the task has ended. Before the clock starts, the
/// server's own time stands still.
pub(super) fn work(parts: &mut Parts, id: JobId, until: SimTime, on_the_clock: bool) -> bool {
    let relation = parts.jobs[id].running_task().and_then(Task::relation);
    let conditions = conditions(parts, id, relation);
    let job = &mut parts.jobs[id];
    let (backend, Some(running)) = (&mut job.backend, &mut job.running) else { return true };
    let mut model = relation.map(|relation| (&mut *parts.tables.read(relation.table).model, relation.kind));
    let (server, mut has_ended) = (&mut parts.world.server, false);
    let from = backend.clock;
    for _ in 0..MAX_STEPS {
        server.advance(if on_the_clock { backend.clock } else { SimTime::ZERO });
        has_ended = match (&mut running.work, &mut model) {
            (Work::Vacuum(vacuum), Some((model, kind))) => model
                .pages(*kind)
                .is_none_or(|relation| vacuum.step(&mut Context { backend, relation, server, conditions })),
            (Work::Analyze(analyze), Some((model, kind))) => model
                .pages(*kind)
                .is_none_or(|relation| analyze.step(&mut Context { backend, relation, server, conditions })),
            (Work::Priced { replay, has_tripped }, Some((model, kind))) => {
                if !*has_tripped && Request::trips_failsafe(model.class(*kind), server) {
                    *has_tripped = replay.trip_failsafe(backend);
                }
                replay.step(backend, server, &conditions)
            }
            (Work::Replay(replay), _) => replay.step(backend, server, &conditions),
            _ => true,
        };
        if has_ended || backend.clock > until {
            break;
        }
    }
    let used = std::mem::take(&mut backend.used);
    let is_utility = matches!(running.task, Task::Utility(_));
    let of_vacuum = Observation::VacuumIo { meter: used, from, until: backend.clock };
    parts.recorder.record(if is_utility { Observation::StepIo(used) } else { of_vacuum });
    has_ended
}

pub(super) fn end(parts: &mut Parts, job: JobId) {
    let Some(running) = parts.jobs[job].running.take() else { return };
    let (task, role) = (running.task, parts.jobs[job].role);
    match task {
        Task::Vacuum(relation, cause) => end_vacuum(parts, relation, cause, role, running),
        Task::Analyze(relation) => end_analyze(parts, relation, role, &running.work),
        Task::Utility(relation) => end_utility(parts, job, relation, running.started),
        Task::Catalogs(database) => parts.world.databases.freeze_catalogs(database, &parts.world.server),
    }
    if let Some(relation) = task.relation() {
        unlock(parts, job, relation.table);
        parts.tables.change(relation.table).assess(relation.kind, &parts.world);
    }
}

fn end_vacuum(parts: &mut Parts, relation: RelId, cause: Cause, role: Role, mut running: RunningTask) {
    let (now, table) = (parts.world.now, parts.tables.change(relation.table));
    let mut report = Box::<VacuumReport>::default();
    let lock_s = table.model.end_vacuum(relation.kind, &mut running.work, &mut report, &mut parts.world);
    if lock_s > 0.0 && table.busy > 0.0 {
        let since = now - SimTime::from_secs_f64(lock_s);
        let stall = LockStall::blocking(relation, StallKind::Truncation, since, now);
        parts.recorder.record(Observation::Stalled(stall));
    }
    let state = table.state_mut(relation.kind);
    (state.idle_vacuums, state.vacuumed_at) = (state.idle_vacuums + 1, Some(now));
    report.cause = cause;
    report.wraparound = matches!(cause, Cause::XidAge | Cause::MultixactAge);
    report.worker = if let Role::Worker { slot, .. } = role { Some(slot.0) } else { None };
    report.start_s = running.started.as_secs_f64();
    report.waited_s = running.waited_s;
    if resumed_at(parts, role, relation, running.started).is_some() {
        report.elapsed_s = now.as_secs_f64();
    }
    parts.recorder.record(Observation::VacuumEnded(relation, report));
}

fn end_analyze(Parts { world, tables, recorder, .. }: &mut Parts, relation: RelId, role: Role, work: &Work) {
    let (elapsed_s, accesses) = match work {
        Work::Analyze(analyze) => (analyze.ledger.elapsed_s(), analyze.ledger.total.accesses()),
        Work::Replay(replay) => (replay.elapsed_s(), replay.accesses()),
        Work::Vacuum(_) | Work::Priced { .. } => unreachable!("an ANALYZE is no vacuum"),
    };
    let table = tables.change(relation.table);
    table.model.end_analyze(relation.kind, elapsed_s, world);
    table.state_mut(relation.kind).analyzed_at = Some(world.now);
    recorder.record(Observation::Analyzed {
        relation,
        automatic: matches!(role, Role::Worker { .. }),
        elapsed_s,
        accesses,
    });
    if matches!(work, Work::Analyze(_)) && tables.has_mean_field() {
        tables.note_release(world);
    }
}

/// Ends a job's task early, and drops its other tasks for that relation.
pub(super) fn cancel(parts: &mut Parts, id: JobId) {
    let job = &mut parts.jobs[id];
    let Some(RunningTask { task, work, started, .. }) = job.running.take() else { return };
    let Some(relation) = task.relation() else { return };
    job.tasks.retain(|task| task.relation() != Some(relation));
    job.backend = Backend::new(&parts.world.server, parts.world.now);
    parts.tables.change(relation.table).model.cancel(relation.kind, work, &mut parts.world);
    parts.tables.note_release(&mut parts.world);
    match task {
        Task::Vacuum(..) => parts.recorder.record(Observation::VacuumCancelled(relation, parts.world.now)),
        Task::Utility(_) => end_utility(parts, id, relation, started),
        Task::Analyze(_) | Task::Catalogs(_) => {}
    }
    unlock(parts, id, relation.table);
    parts.tables.change(relation.table).assess(relation.kind, &parts.world);
    parts.jobs.resume(id, &mut parts.world);
}

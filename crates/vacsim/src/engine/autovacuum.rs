//! Autovacuum's launcher and workers on the clock. Mirrors `do_autovacuum` and `table_recheck_autovac`.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use vacsim_autovacuum::{ClusterState, WorkerSlot};
use vacsim_pg::{SimTime, TableOptions};
use vacsim_relation::{mix, unit};

use super::parts::Parts;
use super::wraparound::{update_frozen, watch_limits};
use crate::ids::{DatabaseId, JobId, RelId, RelKind};
use crate::jobs::{Role, Task};
use crate::report::Cause;
use crate::table::Need;
use crate::workers::Claim;
use crate::world::World;

/// A table that is still due after so many vacuums in which nothing else changed it will stay so.
const FUTILE_VACUUMS: u32 = 2;

/// Starts the launcher with the clock, or has it read the settings again.
pub(super) fn reload(World { now, queue, server, databases, workers, .. }: &mut World) {
    workers.pool.reload(&server.settings, databases.with_statistics().map(DatabaseId::index), *now);
    workers.count(&server.settings, *now);
    workers.pool.balance(&server.settings, &server.rules);
    workers.wake_at(*now, queue);
}

/// Gives each vacuum that the scenario says is under way a worker, as the clock starts.
pub(super) fn resume_vacuums(Parts { plan, world, tables, jobs, .. }: &mut Parts) {
    let wholes =
        tables.families.iter_enumerated().filter_map(|(family, tables)| Some((family, *tables.members.first()?)));
    for ((family, table), kind) in wholes.flat_map(|whole| [RelKind::Main, RelKind::Toast].map(|kind| (whole, kind))) {
        let (id, table) = (RelId { table, kind }, &tables[table]);
        let start = plan.tables[family].start_of(kind, 1.0).filter(|_| table.kinds().any(|own| own == kind));
        if start.is_some_and(|start| start.vacuum.is_some())
            && let Some(slot) = world.workers.pool.adopt(Claim::Relation(id), &world.server.settings)
        {
            jobs.add(Role::Worker { database: table.database, slot }, VecDeque::new(), SimTime::ZERO, world);
            world.workers.count(&world.server.settings, world.now);
        }
    }
}

/// Breaks if a scenario without a duration has ended.
pub(super) fn wake_launcher(parts: &mut Parts) -> ControlFlow<()> {
    watch_limits(parts);
    if parts.plan.duration.is_none() && has_nothing_left(parts) {
        return ControlFlow::Break(());
    }
    let Parts { world, jobs, tables, .. } = parts;
    let forced = world.databases.forced(&world.server);
    let cluster = ClusterState {
        forced: forced.map(DatabaseId::index),
        quiet_until: forced.map_or(world.now, |database| tables.quiet_until(database, world)),
        ids_used: ids_used(world),
        id_rate: world.server.transactions.xid_rate() + world.server.transactions.multixacts.rate(),
        chance: unit(mix(mix(world.seed) ^ world.workers.pool.launches())),
    };
    let (launch, next) = world.workers.pool.wake(world.now, &world.server.settings, cluster);
    world.workers.wake_at(next, &mut world.queue);
    if let Some(launch) = launch {
        let database = DatabaseId::new(launch.database);
        jobs.add(Role::Worker { database, slot: launch.slot }, VecDeque::new(), launch.ready, world);
        world.workers.count(&world.server.settings, world.now);
        if launch.looks_ahead {
            world.workers.look_ahead = Some((database, launch.ready));
        }
    }
    ControlFlow::Continue(())
}

/// Hurries the workers that look ahead, if an event has ended the quiet that they counted on.
#[inline]
pub(super) fn check_look_ahead(Parts { world, jobs, tables, .. }: &mut Parts) {
    let Some((database, until)) = world.workers.look_ahead else { return };
    let is_quiet = world.now < until && tables.quiet_until(database, world) >= until;
    if is_quiet && world.databases.forced(&world.server) == Some(database) {
        return;
    }
    world.workers.look_ahead = None;
    for job in jobs.ids() {
        if let Role::Worker { slot, .. } = jobs[job].role
            && let Some(ready) = world.workers.pool.hurry(slot, world.now)
        {
            jobs[job].backend.clock = ready;
            jobs.resume(job, world);
        }
    }
}

/// XIDs and multixact IDs, either of which asks for workers while autovacuum is off.
fn ids_used(world: &World) -> u64 {
    world.server.transactions.next().0 + world.server.transactions.next_multixact()
}

fn has_nothing_left(Parts { world, tables, workloads, jobs, steps_ahead, .. }: &mut Parts) -> bool {
    if *steps_ahead > 0 || !workloads.have_ended() || jobs.iter().any(|job| job.backend.clock < SimTime::NEVER) {
        return false;
    }
    let pool = &world.workers.pool;
    if world.databases.forced(&world.server).is_some() {
        return pool.futile_launches() > FUTILE_VACUUMS || !pool.can_launch(ids_used(world));
    }
    !pool.has_launcher()
        || tables.relation_ids().into_iter().all(|id| {
            if tables[id.table].is_dropped {
                return true;
            }
            tables.read(id.table).model.advance_to(id.kind, world.now, true);
            let need = tables.refresh(id, world);
            let is_futile = tables[id.table].state(id.kind).idle_vacuums >= FUTILE_VACUUMS;
            !need.analyze && (need.vacuum.is_none() || is_futile)
        })
}

/// Gives a worker that has finished with a table the tasks for its next one, if any is left.
pub(super) fn choose_table(parts: &mut Parts, job: JobId, database: DatabaseId, slot: WorkerSlot) {
    if !parts.world.workers.pool.has_listed(slot) {
        let list = list_tables(parts, database);
        parts.world.workers.pool.set_list(slot, list);
    }
    while parts.jobs[job].tasks.is_empty() {
        let Some(claim) = parts.world.workers.pool.next_unclaimed(slot) else { return };
        parts.jobs[job].tasks = recheck(parts, claim);
        if !parts.jobs[job].tasks.is_empty() {
            let options = match claim {
                Claim::Relation(id) => &parts.tables[id.table].state(id.kind).options,
                Claim::Catalogs(_) => &TableOptions::default(),
            };
            parts.world.workers.pool.claim(slot, claim, &parts.world.server.settings, options);
            parts.jobs[job].backend.reset_cost();
        }
    }
    let World { server, workers, .. } = &mut parts.world;
    workers.pool.balance(&server.settings, &server.rules);
}

/// What in a database needs anything, in the order in which a worker takes it.
fn list_tables(Parts { world, tables, .. }: &mut Parts, database: DatabaseId) -> VecDeque<Claim> {
    let mut needy = tables.find_needs(database, world);
    needy.sort_by_key(|(id, _)| id.kind);
    if world.server.rules.scored_parallel_autovacuum {
        let score = |(id, need): &(RelId, Need)| {
            tables[id.table].state(id.kind).policy.score(&need.state, &world.server.settings)
        };
        needy.sort_by(|a, b| score(b).total_cmp(&score(a)));
    }
    let catalogs = world.databases.catalogs_are_forced(database, &world.server).then_some(Claim::Catalogs(database));
    catalogs.into_iter().chain(needy.into_iter().map(|(id, _)| Claim::Relation(id))).collect()
}

/// What is still to be done. A table whose lock is not free is skipped, unless its vacuum is forced.
fn recheck(Parts { world, tables, .. }: &mut Parts, claim: Claim) -> VecDeque<Task> {
    let mut tasks = VecDeque::new();
    match claim {
        Claim::Catalogs(database) if world.databases.catalogs_are_forced(database, &world.server) => {
            tasks.push_back(Task::Catalogs(database));
        }
        Claim::Relation(id) if !tables[id.table].is_dropped => {
            let need = tables.refresh(id, world);
            if matches!(need.vacuum, Some(Cause::XidAge | Cause::MultixactAge)) || !world.locks.is_contested(id) {
                tasks.extend(need.vacuum.map(|cause| Task::Vacuum(id, cause)));
                tasks.extend(need.analyze.then_some(Task::Analyze(id)));
            }
        }
        _ => {}
    }
    tasks
}

pub(super) fn end_worker(parts: &mut Parts, database: DatabaseId, slot: WorkerSlot) {
    let World { now, server, workers, .. } = &mut parts.world;
    let had_share = workers.pool.cost(slot).is_some();
    workers.pool.exit(slot);
    workers.count(&server.settings, *now);
    if had_share {
        workers.pool.balance(&server.settings, &server.rules);
    }
    if update_frozen(parts, database) {
        parts.world.workers.pool.note_progress();
    }
    parts.world.workers.wake_at(parts.world.now, &mut parts.world.queue);
}

//! Everything up to the start of the clock: the tables, and the steps that take no time.

use vacsim_pg::SimTime;
use vacsim_relation::{mix, unit};

use super::parts::{Origin, Parts};
use super::{autovacuum, partitions, samples, steps, wraparound};
use crate::choice::Choices;
use crate::ids::{RelKind, StepId};
use crate::plan::Plan;
use crate::queue::EventKind;
use crate::recorder::Recorder;
use crate::tables::Tables;
use crate::workload::Workloads;
use crate::world::World;
use crate::{Error, RunOptions};

pub(super) fn start(plan: Plan, options: RunOptions) -> Result<Parts, Error> {
    let (choices, world) = (Choices::new(&plan, options)?, World::new(&plan, options.seed));
    let mut parts = Parts {
        recorder: Recorder::new(plan.duration, choices.tables, plan.machine),
        tables: Tables::new(&plan, choices),
        workloads: Workloads::new(plan.workloads.len()),
        jobs: Default::default(),
        device: Default::default(),
        origin: Origin::of(&world),
        steps_ahead: 0,
        unreported: Default::default(),
        world,
        plan,
    };
    load_tables(&mut parts);
    let untimed: Vec<StepId> =
        parts.plan.steps.indices().filter(|id| parts.plan.steps[*id].first_time().is_none()).collect();
    untimed.into_iter().for_each(|step| steps::run(&mut parts, step));
    start_clock(&mut parts);
    Ok(parts)
}

fn load_tables(parts: &mut Parts) {
    for family in parts.plan.tables.indices() {
        match parts.plan.tables[family].partitions.as_ref().map(|partitions| partitions.count) {
            Some(count) => {
                (0..count).for_each(|_| partitions::create_table(parts, family, f64::from(count).recip()));
                partitions::create_table(parts, family, 0.0);
            }
            None => partitions::create_table(parts, family, 1.0),
        }
    }
    for database in parts.plan.databases.indices() {
        if !parts.world.databases.tables(database).is_empty() || database == 0 {
            wraparound::update_frozen(parts, database);
        }
    }
    if parts.plan.cluster.warm {
        warm_buffers(parts);
    }
}

/// Newest pages first, and the busy tables before the others, as far as they fit.
fn warm_buffers(Parts { world, tables, .. }: &mut Parts) {
    let mut order: Vec<_> = tables
        .ids()
        .map(|id| {
            (
                tables[id].streams.is_empty(),
                tables.read(id).model.figures(RelKind::Main, world.now).heap_pages as u64,
                id,
            )
        })
        .collect();
    order.sort_unstable();
    let mut free_pages = world.server.storage.capacity_pages();
    for (.., id) in order {
        let (table, mut pages) = (tables.change(id), 0.0);
        for kind in table.kinds() {
            let figures = table.model.figures(kind, world.now);
            pages += figures.heap_pages + figures.index_pages;
            let simulated: Vec<_> = table.model.pages(kind).iter().flat_map(|relation| relation.pages()).collect();
            simulated.into_iter().rev().for_each(|page| world.server.storage.warm(page));
        }
        table.model.meet_checkpoint(Some((free_pages / pages.max(1.0)).clamp(0.0, 1.0)), world);
        free_pages -= pages;
    }
}

fn start_clock(parts: &mut Parts) {
    let Parts { plan, world, tables, recorder, origin, .. } = parts;
    tables.ids().for_each(|id| tables.change(id).start_clock(world));
    recorder.start_clock();
    *origin = Origin::of(world);
    world.server.transactions.add_xid_rate(plan.cluster.xid_rate);
    samples::take(parts);
    parts.plan.tables.indices().for_each(|family| partitions::roll(parts, family));

    let Parts { plan, world, steps_ahead, .. } = parts;
    for (id, first) in plan
        .steps
        .iter_enumerated()
        .filter(|(_, step)| step.after.is_none())
        .filter_map(|(id, step)| Some((id, step.first_time()?)))
    {
        world.queue.schedule(first, EventKind::Step(id));
        *steps_ahead += 1;
    }
    for workload in plan.workloads.indices() {
        world.queue.schedule(SimTime::ZERO, EventKind::RateChange(workload));
    }
    if let Some(growth) = plan.growth {
        world.queue.schedule(growth.step_at(SimTime::ZERO).1, EventKind::Growth);
    }
    world.queue.schedule(SimTime::ZERO, EventKind::Started);
    autovacuum::reload(world);
    if plan.cluster.warm {
        world.workers.pool.skip_ahead(unit(mix(world.seed)));
    }
    autovacuum::resume_vacuums(parts);
}

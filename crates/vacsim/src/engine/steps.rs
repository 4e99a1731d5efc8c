//! The scenario's steps.

use vacsim_buffers::Process;
use vacsim_pg::{Setting, Settings, SimTime};
use vacsim_relation::Counts;

use super::parts::Parts;
use super::{autovacuum, commands, jobs, sequence, upgrade, wraparound};
use crate::ids::{RelKind, StepId};
use crate::jobs::Role;
use crate::plan::{HoldPlan, RowChange, StepAction, WritePlan};
use crate::queue::EventKind;
use crate::recorder::Observation;
use crate::table::{IdRange, NewHold, StepWrite, Table};
use crate::world::World;

pub(super) fn run_timed(parts: &mut Parts, step: StepId) {
    let next = parts.plan.steps[step].time_after(parts.world.now);
    if let Some(next) = next {
        parts.world.queue.schedule(next, EventKind::Step(step));
    } else {
        parts.steps_ahead -= 1;
    }
    if !parts.plan.steps[step].is_implied {
        parts.recorder.record(Observation::Step(step));
    }
    run(parts, step);
    let has_ended = match &parts.plan.steps[step].action {
        StepAction::Command { .. } | StepAction::Hold(_) => false,
        StepAction::Write(write) => write.hold.is_none() && (write.batches.is_none() || next.is_none()),
        _ => true,
    };
    if has_ended {
        sequence::go_on(parts, step);
    }
}

pub(super) fn run(parts: &mut Parts, step: StepId) {
    let (now, server) = (parts.world.now, &mut parts.world.server);
    match parts.plan.steps[step].action_at(now) {
        StepAction::Write(WritePlan { hold: Some(hold), .. }) | StepAction::Hold(hold) => {
            begin_hold(parts, step, &hold)
        }
        StepAction::Write(plan) => write(parts, step, &plan),
        StepAction::Command { table, command } => {
            // A schedule that comes round while the last run is still under way skips its turn.
            if parts.jobs.iter().all(|job| job.step() != Some(step)) {
                let tasks = commands::tasks_of(&command, table, &parts.tables);
                let job = parts.jobs.add(Role::Command(step), tasks, now, &mut parts.world);
                if parts.plan.steps[step].first_time().is_none() {
                    jobs::run_to_end(parts, job);
                }
            }
        }
        StepAction::Checkpoint => {
            server.storage.checkpoint(now);
            parts.tables.note_buffers(None, &mut parts.world);
        }
        StepAction::Restart => {
            server.storage.restart(now);
            parts.tables.note_buffers(Some(0.0), &mut parts.world);
        }
        StepAction::Upgrade(settings) => upgrade::run(parts, *settings),
        StepAction::Prewarm => prewarm(parts),
        StepAction::ConsumeXids(count) => {
            server.transactions.consume(count);
            wraparound::watch_limits(parts);
        }
        StepAction::Set(changes) => {
            let mut settings = server.settings.clone();
            changes.into_iter().for_each(|(setting, value)| settings.put(setting, value));
            reload(parts, settings);
        }
    }
}

/// Applies new settings to everything that reads them.
pub(super) fn reload(Parts { world, tables, .. }: &mut Parts, settings: Settings) {
    let server = &mut world.server;
    server.storage.reload(&settings);
    server.transactions.set_defer(settings.get(Setting::VacuumDeferCleanupAge) as u64);
    server.settings = settings;
    for id in tables.ids() {
        let table = tables.change(id);
        table.read_policy(&world.server.settings);
        table.model.meet_settings(world);
    }
    tables.note_release(world);
    if world.workers.has_started() {
        autovacuum::reload(world);
    }
}

fn prewarm(Parts { world, tables, recorder, .. }: &mut Parts) {
    let (mut process, mut pages) = (Process::default(), 0.0);
    for id in tables.relation_ids() {
        let model = &mut tables.read(id.table).model;
        let figures = model.figures(id.kind, world.now);
        pages += figures.heap_pages + figures.index_pages;
        let mut io = process.io(&mut world.server.storage);
        model.pages(id.kind).iter().flat_map(|relation| relation.pages()).for_each(|page| io.read(page));
    }
    tables.note_buffers(Some((world.server.storage.capacity_pages() / pages.max(1.0)).min(1.0)), world);
    recorder.record(Observation::StepIo(process.meter));
}

fn write(parts: &mut Parts, step: StepId, plan: &WritePlan) {
    let every = parts.plan.steps[step].period_at(parts.world.now);
    let Parts { world, tables, recorder, unreported, .. } = parts;
    if world.server.transactions.is_stopped() {
        return;
    }
    let family = tables.families[plan.table].clone();
    let own_ids: Vec<f64> = family.members.iter().map(|id| tables.change(*id).model.ids(world)).collect();
    let mut ids = IdRange { before: family.ids_dropped, in_all: family.ids_dropped + own_ids.iter().sum::<f64>() };
    let first = if matches!(plan.change, RowChange::Insert { .. }) { family.members.len() - 1 } else { 0 };
    for (id, own_ids) in family.members.iter().zip(own_ids).skip(first) {
        let table = tables.change(*id);
        let work = match plan.batches.filter(|batches| batches.in_procedure) {
            Some(batches) => {
                let before = table.model.statistics(RelKind::Main, world.now).counts;
                let work = table.model.write(StepWrite { step, plan, ids, every }, world);
                let own = table.model.statistics(RelKind::Main, world.now).counts - before;
                let kept = unreported.entry((step, *id)).or_default();
                *kept += own;
                let reported = if batches.is_last_at(world.now) { *kept } else { Counts::default() };
                add_counts(table, reported - own, world);
                work
            }
            None => table.write(StepWrite { step, plan, ids, every }, world),
        };
        recorder.record(Observation::StepIo(work));
        ids.before += own_ids;
    }
}

/// Leaves alone what other backends have yet to report.
fn add_counts(table: &mut Table, mut change: Counts, world: &mut World) {
    if let Some(relation) = table.model.pages(RelKind::Main) {
        relation.statistics.add(change, world.now);
    } else {
        change += table.model.statistics(RelKind::Main, world.now).counts;
        table.model.set_counts(RelKind::Main, change, None, world.now);
    }
    table.note_change(world);
}

fn begin_hold(parts: &mut Parts, step: StepId, hold: &HoldPlan) {
    let Parts { plan, world, tables, steps_ahead, .. } = parts;
    let end = world.holds.begin(step, hold, plan, &mut world.server.transactions, world.now);
    tables.note_hold(hold.reach, NewHold { length: hold.length, every: plan.steps[step].period_at(world.now) }, world);
    if end < SimTime::NEVER {
        *steps_ahead += 1;
    }
    world.queue.schedule(end, EventKind::HoldEnd(step));
}

pub(super) fn end_hold(parts: &mut Parts, step: StepId) {
    parts.steps_ahead -= 1;
    if let StepAction::Write(plan) = parts.plan.steps[step].action_at(parts.world.now) {
        write(parts, step, &plan);
    }
    parts.world.holds.end(step, &mut parts.world.server.transactions, parts.world.now);
    parts.tables.note_release(&mut parts.world);
    sequence::go_on(parts, step);
}

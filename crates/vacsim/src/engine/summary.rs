//! Putting the report together, from what has been recorded and the present state.

use vacsim_autovacuum::TableState;
use vacsim_buffers::Meter;
use vacsim_pg::SimTime;
use vacsim_pg::page::PAGE_BYTES;

use super::commands::{blocks_queries, exclusive_stall, rewrite_of};
use super::locking::stall_of;
use super::parts::{Origin, Parts};
use super::samples::{relation_point, server_point};
use super::statement_costs;
use super::warnings::warnings;
use super::wraparound::watch_limits;
use crate::ids::{RelId, RelKind};
use crate::jobs::Task;
use crate::plan::Plan;
use crate::report::{IndexSize, IoTotals, Report, TableReport, Workers};
use crate::table::{History, Table};
use crate::world::World;

pub(super) fn report(parts: &mut Parts) -> Report {
    watch_limits(parts);
    let relations = parts.tables.relation_ids();
    let mut tables: Vec<TableReport> = relations.iter().map(|id| table_report(parts, *id)).collect();
    let series = parts.recorder.series(server_point(&parts.world));
    let holds = parts.world.holds.report(&parts.world.server.transactions, parts.world.now);
    for (id, report) in
        relations.iter().zip(&mut tables).filter(|(id, report)| id.kind == RelKind::Main && !report.dropped)
    {
        report.statements = statement_costs::of(parts, id.table, report, &series, &holds);
    }
    let picks = |id: RelId| parts.tables.read(id.table).model.history(id.kind, parts.world.now).walks.picks;
    let queue_picks: Vec<f64> = relations.into_iter().map(picks).collect();
    let workload_io = parts.tables.workload_io(parts.world.now);
    let Parts { plan, world, jobs, recorder, origin, .. } = &*parts;
    let (now, duration_s) = (world.now, world.now.as_secs_f64());
    let per_second = |total: f64| if duration_s > 0.0 { total / duration_s } else { 0.0 };
    let utilities = || jobs.iter().filter_map(|job| job.utility().map(|(relation, since)| (job, relation, since)));
    let holding = utilities().filter(|(job, ..)| blocks_queries(job, plan));
    let holding = holding.map(|(job, relation, since)| exclusive_stall(job, relation, since, now));
    let commands_waiting = world.locks.waits().filter(|(job, _)| !jobs[*job].is_worker());
    let (stalls, stalls_omitted) =
        recorder.stalls(commands_waiting.map(|(job, wait)| stall_of(wait, jobs[job].step(), now)).chain(holding));
    let unfinished = utilities().filter_map(|(job, relation, _)| Some((relation, rewrite_of(job, plan, now, false)?)));
    let vacuums = recorder.vacuums();
    Report {
        postgres: plan.major,
        seed: world.seed,
        starts_at: plan.calendar.start_s(),
        duration_s,
        interrupted: false,
        vacuums_omitted: tables.iter().map(|table| table.totals.count).sum::<u64>() - vacuums.len() as u64,
        vacuums,
        forced_vacuums: recorder.forced_vacuums(),
        workers: Workers {
            max: world.server.settings.autovacuum_workers() as u32,
            busy_mean: per_second(world.workers.busy.at(now)),
            all_busy_share: per_second(world.workers.all_busy.at(now)),
        },
        wraparound: world.databases.report(&world.server, origin.xid, now),
        holds,
        stalls,
        stalls_omitted,
        io: io_totals(parts, workload_io),
        rewrites: recorder.rewrites(unfinished),
        warnings: warnings(parts, &tables, &workload_io, &queue_picks, &series.time_s),
        series,
        tables,
    }
}

fn io_totals(Parts { world, recorder, origin, .. }: &Parts, mut workload: Meter) -> IoTotals {
    let (vacuum, machine) = (recorder.vacuum_io(), world.server.storage.machine());
    workload += recorder.step_io();
    let bytes = |pages: f64| (pages * f64::from(PAGE_BYTES)) as u64;
    let (checkpoints_timed, checkpoints_requested) = world.server.storage.checkpoints();
    IoTotals {
        vacuum_read_bytes: bytes(vacuum.reads),
        vacuum_dirtied_bytes: bytes(vacuum.dirtied),
        vacuum_peak_bytes_s: recorder.vacuum_peak_bytes_s(),
        vacuum_iops_mean: machine.requests(&vacuum) / world.now.as_secs_f64().max(f64::MIN_POSITIVE),
        vacuum_iops_peak: recorder.vacuum_iops_peak(),
        vacuum_iops_peak_share: (machine.iops > 0.0).then(|| recorder.vacuum_iops_peak() / machine.iops),
        vacuum_wal_bytes: vacuum.wal_bytes as u64,
        workload_read_bytes: bytes(workload.reads),
        workload_wal_bytes: workload.wal_bytes as u64,
        checkpoints_timed,
        checkpoints_requested: checkpoints_requested - origin.requested_checkpoints,
    }
}

/// XIDs a second from the end of the run on: the mean, which evens out the curves, and the growth since.
fn xid_rate(plan: &Plan, world: &World, origin: &Origin) -> f64 {
    let mean = origin.xid.age(world.server.transactions.next()) as f64 / world.now.as_secs_f64();
    mean * plan.growth.map_or(1.0, |growth| growth.end_over_mean(world.now))
}

fn table_report(Parts { plan, world, tables, jobs, recorder, origin, .. }: &mut Parts, id: RelId) -> TableReport {
    let (now, duration_s) = (world.now, world.now.as_secs_f64());
    let (point, need) = (relation_point(id, tables, jobs, world), tables.refresh(id, world));
    let table = tables.read(id.table);
    let (figures, mut sizes) = (table.model.figures(id.kind, now), table.model.sizes(id.kind, now));
    sizes.iter_mut().zip(jobs.old_sizes(id).unwrap_or_default()).for_each(|((pages, _), old)| *pages = pages.max(*old));
    let History { writes, dead_seconds, visible_seconds, walks } = table.model.history(id.kind, now);
    let (table, standing) = (&*table, table.state(id.kind));
    let mean = |total: f64, since: SimTime| (now > since).then(|| total / (now - since).as_secs_f64());
    let vacuum = jobs.running().find(|running| matches!(running.task, Task::Vacuum(relation, _) if relation == id));
    let mut report = TableReport {
        dead_tuples: point.dead_tuples,
        vacuum_threshold: point.vacuum_threshold,
        live_tuples: point.live_tuples,
        heap_pages: point.heap_pages,
        index_pages: point.index_pages,
        xid_age: point.xid_age,
        xid_age_peak: standing.xid_age_peak,
        dead_tuples_mean: mean(dead_seconds, SimTime::ZERO).unwrap_or(need.state.dead_tuples),
        all_visible_share: figures.visible_share,
        all_visible_share_mean: mean(visible_seconds, table.created).unwrap_or(figures.visible_share),
        inserts: writes.inserts.round() as u64,
        updates: writes.updates.round() as u64,
        hot_updates: writes.hot_updates.round() as u64,
        deletes: writes.deletes.round() as u64,
        vacuum_running_s: vacuum.map(|running| (now - running.started).as_secs_f64()),
        indexes: start_sizes(table, id.kind),
        heap_pages_start: table.start_sizes(id.kind)[0].round() as u64,
        ..recorder.table_report(id, point, standing.wait(now, world.workers.all_busy.at(now)))
    };
    report.index_pages_start = report.indexes.iter().map(|size| size.pages_start).sum();
    report.heap_fetch_share_mean = 1.0 - report.all_visible_share_mean;
    let filled = report.series.all_visible_share.iter().zip(&report.series.heap_pages).filter(|(_, pages)| **pages > 0);
    report.heap_fetch_share_peak =
        filled.map(|(share, _)| 1.0 - f64::from(*share)).fold(report.heap_fetch_share_mean, f64::max);
    report.sampling = table.model.sampling(&report);
    if walks.picks > 0.0 {
        (report.queue_walk_mean, report.queue_walk_peak) = (walks.entries / walks.picks, walks.peak as u64);
    }
    if !report.dropped {
        (report.true_dead_tuples, report.multixact_age) = (figures.dead_rows as u64, need.state.multixact_age);
        report.true_live_tuples = figures.live_rows.round() as u64;
        add_packed_sizes(&mut report, &sizes);
        let xids_left = standing.policy.freeze_max_age.saturating_sub(need.state.xid_age) as f64;
        report.next_forced_s =
            Some(duration_s + xids_left / xid_rate(plan, world, origin)).filter(|at_s| at_s.is_finite());
        report.next_vacuum_s = if need.vacuum.is_some() {
            Some(duration_s)
        } else {
            next_due_s(&report, table, id.kind, &need.state, duration_s)
        };
    }
    report
}

fn start_sizes(table: &Table, kind: RelKind) -> Vec<IndexSize> {
    let sizes = table.model.relation(kind).indexes.iter().zip(&table.start_sizes(kind)[1..]);
    let size = |(index, pages): (&vacsim_relation::Index, &f64)| IndexSize {
        name: index.name().to_owned(),
        pages_start: pages.round() as u64,
        ..IndexSize::default()
    };
    sizes.map(size).collect()
}

/// `sizes` are those of the heap and of each index, each as it is and packed.
fn add_packed_sizes(report: &mut TableReport, sizes: &[(f64, f64)]) {
    for (size, (pages, packed_pages)) in report.indexes.iter_mut().zip(&sizes[1..]) {
        size.pages = pages.round() as u64;
        size.pages_packed = (*packed_pages as u64).min(size.pages);
    }
    report.heap_pages_packed = (sizes[0].1 as u64).min(report.heap_pages);
    report.index_pages_packed = report.indexes.iter().map(|size| size.pages_packed).sum();
}

/// When the first of a relation's counters reaches its threshold, at the mean rates of the run.
fn next_due_s(report: &TableReport, table: &Table, kind: RelKind, state: &TableState, now_s: f64) -> Option<f64> {
    let policy = table.state(kind).policy;
    let is_live = policy.enabled && table.busy > 0.0;
    let rate_of = |rows: u64| if is_live { rows as f64 / now_s } else { 0.0 };
    let rows_left_dead = report.updates - report.hot_updates.min(report.updates) + report.deletes;
    let gaps = [
        (state.vacuum_threshold - state.dead_tuples, rate_of(rows_left_dead)),
        (state.insert_threshold - state.inserted_tuples, rate_of(report.inserts)),
    ];
    let times_s = gaps.into_iter().map(|(gap, rate)| now_s + gap.max(0.0) / rate);
    times_s.filter(|time_s| time_s.is_finite()).chain(report.next_forced_s).reduce(f64::min)
}

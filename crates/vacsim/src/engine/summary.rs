//! Putting the report together, with what it rests on.

use vacsim_pg::page::PAGE_BYTES;
use vacsim_pg::{Major, Setting, Xid, human};
use vacsim_relation::Method;

use super::Engine;
use super::jobs::Order;
use super::series::series_of;
use super::table::{Table, Target};
use crate::report::{IoTotals, Report, TableReport, Warning, WarningKind, Workers, Wraparound};

/// Seconds of one core that a reader spends on each dead index entry before a queue's head, at the least.
const WALK_ENTRY_S: f64 = 3e-9;
/// The same while the entry cannot be marked dead, and so costs a visit to the heap.
const HELD_WALK_ENTRY_S: f64 = 50e-9;

impl Engine {
    pub(crate) fn report(&mut self) -> Report {
        self.watch_xids();
        let (now, duration_s) = (self.now, self.now.as_secs_f64());
        let per_second = |total: f64| if duration_s > 0.0 { total / duration_s } else { 0.0 };
        let targets: Vec<Target> = (0..self.tables.len()).flat_map(|table| self.targets_of(table)).collect();
        let tables: Vec<TableReport> = targets.iter().map(|target| self.table_report(*target)).collect();
        let mut listed: Vec<_> = targets.iter().flat_map(|target| self.track(*target).logbook.entries()).collect();
        listed.sort_by_key(|(number, _)| *number);

        let mut stalls = self.stalls.clone();
        for wait in
            self.jobs.all().filter(|job| matches!(job.role, super::jobs::Role::Command(_))).filter_map(|job| job.wait)
        {
            stalls.add(self.stall(wait.target, wait.kind, wait.since, wait.blocks_queries));
        }
        let (stalls, stalls_omitted) = stalls.into_list();
        let mut readings = self.sampler.readings.clone();
        readings.push(self.reading());

        let transactions = &self.server.transactions;
        let running_s = duration_s - self.cluster.stopped.at(now);
        let xid_rate = if running_s > 0.0 { self.origin.xid.age(transactions.next()) as f64 / running_s } else { 0.0 };
        let (mut workload, vacuum) = (self.workload_io(), self.vacuum_io);
        workload += self.step_io;
        let bytes = |pages: f64| (pages * f64::from(PAGE_BYTES)) as u64;
        let (checkpoints_timed, checkpoints_requested) = self.server.storage.checkpoints();
        Report {
            postgres: self.scenario.postgres,
            seed: self.options.seed,
            duration_s,
            interrupted: !self.finished,
            vacuums_omitted: tables.iter().map(|table| table.totals.count).sum::<u64>() - listed.len() as u64,
            vacuums: listed.into_iter().map(|(_, vacuum)| vacuum.clone()).collect(),
            workers: Workers {
                max: self.server.settings.autovacuum_workers() as u32,
                busy_mean: per_second(self.workers.busy.at(now)),
                all_busy_share: per_second(self.workers.all_busy.at(now)),
            },
            wraparound: Wraparound {
                xid_rate,
                xid_age: self.cluster.ages(transactions).0,
                stopped_s: self.cluster.stopped.at(now),
                days_to_stop: (xid_rate > 0.0 && transactions.xid_rate() > 0.0)
                    .then(|| self.xids_left() as f64 / xid_rate / 86_400.0),
                ..self.cluster.wraparound
            },
            holds: self.holds.report(transactions, now),
            stalls,
            stalls_omitted,
            io: IoTotals {
                vacuum_read_bytes: bytes(vacuum.reads),
                vacuum_dirtied_bytes: bytes(vacuum.dirtied),
                vacuum_wal_bytes: vacuum.wal_bytes as u64,
                workload_read_bytes: bytes(workload.reads),
                workload_wal_bytes: workload.wal_bytes as u64,
                checkpoints_timed,
                checkpoints_requested: checkpoints_requested - self.origin.checkpoints,
            },
            series: series_of(&readings),
            warnings: self.warnings(&tables),
            tables,
        }
    }

    fn table_report(&mut self, target: Target) -> TableReport {
        let (now, duration_s, point) = (self.now, self.now.as_secs_f64(), self.point(target));
        let (need, sample) = (self.assess(target), self.sampler.readings.len());
        let is_vacuum_of_it = |order| matches!(order, Order::Vacuum(on, _) if on == target);
        let running = self.jobs.all().filter_map(|job| job.task.as_ref()).find(|task| is_vacuum_of_it(task.order));
        let table = &self.tables[target.table];
        let (relation, track) = table.parts().nth(usize::from(target.toast)).expect("a target exists");
        let mut report = track.report.clone();
        point.add_to(&mut report.series, sample);
        [
            report.dead_tuples,
            _,
            report.vacuum_threshold,
            report.live_tuples,
            report.heap_pages,
            report.index_pages,
            report.xid_age,
        ] = point.counts;
        let mean = |total: f64, present: f64| if duration_s > 0.0 { total / duration_s } else { present };
        report.dead_tuples_mean = mean(relation.statistics.dead_seconds(now), need.state.dead_tuples);
        (report.all_visible_share, report.all_visible_share_mean) =
            (track.visible.rate, mean(track.visible.at(now), track.visible.rate));
        let writes = relation.statistics.writes;
        [report.inserts, report.updates, report.hot_updates, report.deletes] =
            [writes.inserts, writes.updates, writes.hot_updates, writes.deletes].map(|rows| rows.round() as u64);
        report.vacuum_running_s = running.map(|task| (now - task.started).as_secs_f64());
        track.due.map(|due| due.add_to(&mut report, now, self.workers.all_busy.at(now)));
        report.sampling.skipped_share = mean(table.schedule.skipped.at(now), 0.0);
        report.sampling.probes = table.schedule.probes;
        if !target.toast && table.walks.picks > 0.0 {
            (report.queue_walk_mean, report.queue_walk_peak) =
                (table.walks.entries / table.walks.picks, table.walks.peak as u64);
        }
        if !report.dropped {
            (report.true_dead_tuples, report.multixact_age) = (relation.dead_rows() as u64, need.state.multixact_age);
            let packed_pages = relation.packed_pages();
            for ((size, index), pages) in
                report.indexes.iter_mut().zip(&relation.indexes).zip(track.probe.sizes(relation).skip(1))
            {
                size.pages = pages.round() as u64;
                size.pages_packed = (index.packed_pages(relation.live_rows(), packed_pages) as u64).min(size.pages);
            }
            report.heap_pages_packed = (packed_pages as u64).min(report.heap_pages);
            report.index_pages_packed = report.indexes.iter().map(|size| size.pages_packed).sum();
            report.next_vacuum_s =
                if need.vacuum.is_some() { Some(duration_s) } else { self.next_due_s(target, &report, &need.state) };
        }
        report
    }

    /// When the first of its counters reaches its threshold, at the mean rates of the run.
    fn next_due_s(&self, target: Target, report: &TableReport, state: &crate::TableState) -> Option<f64> {
        let (track, now_s) = (self.track(target), self.now.as_secs_f64());
        let is_live = track.policy.enabled && self.tables[target.table].traffic.rate > 0.0;
        let rate_of = |rows: u64| if is_live { rows as f64 / now_s } else { 0.0 };
        let gaps = [
            (
                state.vacuum_threshold - state.dead_tuples,
                rate_of(report.updates - report.hot_updates.min(report.updates) + report.deletes),
            ),
            (state.insert_threshold - state.inserted_tuples, rate_of(report.inserts)),
            (track.policy.freeze_max_age.saturating_sub(state.xid_age) as f64, self.server.transactions.xid_rate()),
        ];
        gaps.into_iter()
            .map(|(gap, rate)| now_s + gap.max(0.0) / rate)
            .filter(|time_s| time_s.is_finite())
            .reduce(f64::min)
    }

    fn warnings(&self, tables: &[TableReport]) -> Vec<Warning> {
        let (scenario, settings) = (&self.scenario, &self.server.settings);
        let mut warnings = Vec::new();
        let mut warn = |applies: bool, kind, message: &str| {
            warnings.extend(applies.then(|| Warning { kind, message: message.to_owned() }))
        };
        let unchecked = format!(
            "PostgreSQL {} is modelled from its development snapshots, and not checked against a real server.",
            scenario.postgres
        );
        warn(scenario.postgres > Major::NEWEST_CHECKED, WarningKind::Unchecked, &unchecked);
        warn(
            self.trigger.is_some(),
            WarningKind::Hypothetical,
            "The trigger is hypothetical: PostgreSQL does not have it.",
        );
        scenario.inferred.iter().for_each(|message| warn(true, WarningKind::Inferred, message));
        let rough =
            self.tables.iter().flat_map(|table| &table.relation.indexes).any(|index| index.method() != Method::Btree);
        warn(
            rough,
            WarningKind::NotModelled,
            "GIN, GiST, BRIN and hash indexes are modelled to first order, from their size alone.",
        );
        let compressed = "wal_compression is not modelled: full-page images count at their full size.";
        warn(settings.is_on(Setting::WalCompression), WarningKind::NotModelled, compressed);
        let members =
            "Multixact members are not counted: a server that runs short of their space forces vacuums sooner.";
        warn(scenario.cluster.multixact_rate > 0.0, WarningKind::NotModelled, members);

        let machine = self.server.storage.machine();
        let load = machine.device_s(&self.workload_io()) / self.now.as_secs_f64();
        let message = format!(
            "The workloads alone need {} of the device's limits, so a real server would fall behind them.",
            human::percent(load)
        );
        warn(load > 1.0, WarningKind::Overload, &message);
        let is_overloaded = |(table, report): &(&Table, &TableReport)| {
            let entry_s = if report.totals.futile > 0 { HELD_WALK_ENTRY_S } else { WALK_ENTRY_S };
            table.walks.peak * entry_s * table.walks.picks / self.now.as_secs_f64() > machine.cores
        };
        let queues = self.tables.iter().zip(tables.iter().filter(|report| !report.is_toast));
        let queues: Vec<_> = queues.filter(is_overloaded).map(|(_, report)| report).collect();
        if let Some(worst) = queues.iter().max_by_key(|report| report.queue_walk_peak) {
            let mut message = format!(
                "At worst a reader of {} walks past {} dead entries for each row, so a real server could not have kept the rate up.",
                worst.table,
                human::count(worst.queue_walk_peak)
            );
            if queues.len() > 1 {
                message += &format!(" The same goes for {}.", human::counted(queues.len() as u64 - 1, "other table"));
            }
            warn(true, WarningKind::Overload, &message);
        }
        warnings
    }
}

/// Marks the start of the clock, so that the report leaves out what came before.
#[derive(Clone, Copy, Debug)]
pub(super) struct Origin {
    pub(super) xid: Xid,
    pub(super) checkpoints: u64,
}

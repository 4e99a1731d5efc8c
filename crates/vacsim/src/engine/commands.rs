//! Commands that lock a table: VACUUM, ANALYZE, ALTER TABLE, REINDEX, VACUUM FULL and other DDL. Mirrors `ProcSleep`
//! for who waits and who is cancelled.
//!
//! A rewrite happens at once, and then keeps its lock for as long as the work would take.

use vacsim_buffers::{CpuCosts, Meter, Process};
use vacsim_pg::page::PAGE_BYTES;
use vacsim_pg::{Setting, SimTime};
use vacsim_relation::{Contents, Relation};
use vacsim_vacuum::{IndexCleanup, Ledger, Request};
use vacsim_xact::View;

use super::Engine;
use super::agenda::{Happening, Ticket};
use super::define::apply_options;
use super::jobs::{Order, Role, Task};
use super::table::Target;
use crate::report::{Cause, Stall, StallKind};
use crate::scenario::{Action, Step};

/// A job's wait for a lock.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wait {
    pub(super) target: Target,
    pub(super) since: SimTime,
    pub(super) kind: StallKind,
    pub(super) blocks_queries: bool,
    timeout: Ticket,
}

pub(super) fn manual_request(step: &Step, request: Request) -> Request {
    let index_cleanup =
        step.index_cleanup.as_ref().map(|value| match value.to_string().to_ascii_lowercase().as_str() {
            "auto" => IndexCleanup::Auto,
            "off" | "false" | "no" | "0" => IndexCleanup::Off,
            _ => IndexCleanup::On,
        });
    Request { automatic: false, freeze: step.freeze, index_cleanup, parallel: step.parallel, ..request }
}

/// Whether the application's statements must wait for a step's lock.
fn blocks_queries(step: &Step) -> bool {
    step.full || matches!(step.action, Action::Ddl | Action::Reindex)
}

/// Reading `read_pages`, and writing and logging `written_pages` of `tuples` new tuples.
fn rewrite_work(read_pages: f64, written_pages: f64, tuples: f64) -> Meter {
    Meter {
        reads: read_pages,
        read_requests: read_pages / 16.0,
        dirtied: written_pages,
        written: written_pages,
        wal_bytes: written_pages * f64::from(PAGE_BYTES),
        tuple_work_ns: tuples * CpuCosts::REWRITE_TUPLE,
        ..Meter::default()
    }
}

fn index_work(relation: &Relation) -> Meter {
    let (indexes, pages) =
        (relation.indexes.len() as f64, relation.indexes.iter().map(|index| index.real_pages()).sum());
    rewrite_work(indexes * relation.heap.real_pages(), pages, indexes * relation.live_rows())
}

impl Engine {
    pub(super) fn start_command(&mut self, position: usize, source: usize, on_the_clock: bool) {
        // A schedule that comes round while the last run is still under way skips its turn.
        if self.jobs.all().any(|job| matches!(job.role, Role::Command(step) if step == position)) {
            return;
        }
        let (step, mut orders) = (&self.scenario.steps[position], Vec::new());
        for table in self.families[source].members.iter().copied() {
            let main = Target { table, toast: false };
            match step.action {
                Action::Vacuum if !step.full => {
                    orders.extend(self.targets_of(table).map(|target| Order::Vacuum(target, Cause::Manual)))
                }
                Action::Analyze => {}
                _ => orders.push(Order::Other(main)),
            }
            orders.extend((step.analyze || step.action == Action::Analyze).then_some(Order::Analyze(main)));
        }
        let at = self.add_job(Role::Command(position), orders.into(), self.now);
        while !on_the_clock && self.jobs.slots[at].is_some() {
            self.take_order(at);
            if self.jobs.slots[at].is_some() {
                while !self.work(at, SimTime::NEVER, false) {}
                self.end_task(at);
            }
        }
    }

    pub(super) fn end_command(&mut self, position: usize) {
        let member = self.step_tables[position].and_then(|source| self.families[source].members.first());
        if let Some(database) = member.map(|table| self.tables[*table].database) {
            self.update_frozen(database);
        }
    }

    fn step_of(&self, at: usize) -> Option<&Step> {
        if let Role::Command(position) = self.jobs.slots[at].as_ref()?.role {
            Some(&self.scenario.steps[position])
        } else {
            None
        }
    }

    /// The job in the way of an order. What blocks queries needs the TOAST table too.
    fn holder_against(&self, target: Target, whole_table: bool) -> Option<usize> {
        let tracks = &self.tables[target.table].tracks;
        tracks[usize::from(target.toast)]
            .locked_by
            .or_else(|| tracks.iter().filter(|_| whole_table).find_map(|track| track.locked_by))
    }

    /// Whether anyone holds or awaits a table's lock.
    pub(super) fn is_contested(&self, target: Target) -> bool {
        self.track(target).locked_by.is_some()
            || self.jobs.all().any(|job| job.wait.is_some_and(|wait| wait.target == target))
    }

    fn is_cancellable(&self, holder: usize) -> bool {
        self.jobs.slots[holder].as_ref().is_some_and(|job| {
            let is_forced =
                matches!(job.task, Some(Task { order: Order::Vacuum(_, Cause::XidAge | Cause::MultixactAge), .. }));
            matches!(job.role, Role::Worker { .. }) && !is_forced
        })
    }

    /// Takes the lock for an order; if it cannot, the job waits and is resumed when the lock is given up.
    pub(super) fn lock(&mut self, at: usize, order: Order) -> bool {
        let Some(target) = order.target() else { return true };
        let blocks = matches!(order, Order::Other(_)) && self.step_of(at).is_some_and(blocks_queries);
        let waited = self.jobs.get(at).wait;
        if let Some(step) = self.step_of(at).filter(|_| waited.is_none()).cloned() {
            self.disturb_by(target.table, &step);
            self.block(target.table, blocks, 1);
        }
        if let Some(holder) = self.holder_against(target, blocks) {
            let kind = match self.step_of(holder) {
                Some(_) => StallKind::BehindCommand,
                _ if self.is_cancellable(holder) => StallKind::CancelledAutovacuum,
                _ => StallKind::BehindForcedVacuum,
            };
            let timeout =
                self.now + SimTime::from_secs_f64(self.server.settings.get(Setting::DeadlockTimeout) / 1000.0);
            let timeout = self.agenda.schedule(timeout, Happening::LockTimeout(at as u32));
            let first = Wait { target, since: self.now, kind, blocks_queries: blocks, timeout };
            self.jobs.get(at).wait = Some(Wait { timeout, ..waited.unwrap_or(first) });
            self.jobs.waiting.push(at);
            return false;
        }
        if let Some(wait) = self.jobs.get(at).wait.take().filter(|_| self.step_of(at).is_some()) {
            self.add_stall(target, wait.kind, wait.since, wait.blocks_queries);
        }
        for (part, track) in self.tables[target.table].tracks.iter_mut().enumerate() {
            if blocks || part == usize::from(target.toast) {
                track.locked_by = Some(at);
            }
        }
        true
    }

    pub(super) fn unlock(&mut self, at: usize, table: usize) {
        self.tables[table]
            .tracks
            .iter_mut()
            .filter(|track| track.locked_by == Some(at))
            .for_each(|track| track.locked_by = None);
        for waiter in std::mem::take(&mut self.jobs.waiting) {
            if self.jobs.get(waiter).wait.is_some_and(|wait| wait.target.table == table) {
                self.resume(waiter);
            } else {
                self.jobs.waiting.push(waiter);
            }
        }
    }

    fn block(&mut self, table: usize, blocks: bool, change: i32) {
        if blocks {
            self.tables[table].blockers = self.tables[table].blockers.saturating_add_signed(change);
            self.retune(table);
        }
    }

    pub(super) fn time_lock_out(&mut self, at: usize, ticket: Ticket) {
        let Some(wait) = self.jobs.slots[at].as_ref().and_then(|job| job.wait).filter(|wait| wait.timeout == ticket)
        else {
            return;
        };
        if let Some(holder) =
            self.holder_against(wait.target, wait.blocks_queries).filter(|holder| self.is_cancellable(*holder))
        {
            self.cancel_task(holder);
        }
    }

    /// Makes every job give a table up, which is about to be dropped.
    pub(super) fn abandon_work_on(&mut self, table: usize) {
        let is_on_it = |order: &Order| order.target().is_some_and(|target| target.table == table);
        for at in 0..self.jobs.slots.len() {
            let Some(job) = &mut self.jobs.slots[at] else { continue };
            job.orders.retain(|order| !is_on_it(order));
            if job.task.as_ref().is_some_and(|task| is_on_it(&task.order)) {
                self.cancel_task(at);
            }
        }
        self.jobs
            .slots
            .iter_mut()
            .flatten()
            .for_each(|job| job.wait = job.wait.filter(|wait| wait.target.table != table));
    }

    pub(super) fn stall(&self, target: Target, kind: StallKind, since: SimTime, blocks_queries: bool) -> Stall {
        let names = &self.track(target).report;
        let (start_s, duration_s) = (since.as_secs_f64(), (self.now - since).as_secs_f64());
        Stall {
            database: names.database.clone(),
            table: names.table.clone(),
            kind,
            start_s,
            duration_s,
            blocks_queries,
        }
    }

    pub(super) fn add_stall(&mut self, target: Target, kind: StallKind, since: SimTime, blocks_queries: bool) {
        if self.now > since {
            let stall = self.stall(target, kind, since, blocks_queries);
            self.stalls.add(stall);
        }
    }

    /// Does what a command does to a table, and returns the work for which it keeps the lock.
    pub(super) fn begin_other(&mut self, at: usize, target: Target) -> Ledger {
        let Some(step) = self.step_of(at).cloned() else { return Ledger::default() };
        let mut work = Meter::default();
        let table = &mut self.tables[target.table];
        match step.action {
            Action::AlterTable => {
                // The scenario has been validated, so every one is accepted.
                drop(apply_options(&step.options, self.scenario.postgres, &mut table.given_options));
                table.relation.set_fillfactor(table.given_options[0].fillfactor());
                table.read_policy(&self.server.settings);
            }
            Action::Reindex => {
                let view = View::reading(self.server.transactions.horizon(table.database));
                for target in self.targets_of(target.table) {
                    let (relation, track) = self.tables[target.table].part(target.toast);
                    relation.reindex(view, &mut Process::default().io(&mut self.server.storage));
                    track.probe.forget_index_growth();
                    work += index_work(relation);
                }
            }
            Action::Vacuum => work = self.rewrite(target.table),
            _ => self.jobs.get(at).backend.clock += step.length.unwrap_or_default(),
        }
        self.server.transactions.consume(1);
        Ledger::of(work, 0.0)
    }

    /// VACUUM FULL. It copies the dead tuples that the horizon keeps, and leaves the statistics as they are.
    fn rewrite(&mut self, at: usize) -> Meter {
        let (transactions, table) = (&self.server.transactions, &mut self.tables[at]);
        let (horizon, next) = (transactions.horizon(table.database), transactions.next());
        let packed = |relation: &Relation| {
            let Contents { rows, ids_gone, ids, churn, .. } = relation.contents(table.churn);
            let dead = relation.heap.recently_dead(horizon) as f64 * relation.weight();
            Contents { ids_gone, ids, dead, churn, all_visible: Some(0.0), ..Contents::fresh(rows) }
        };
        let (contents, toast) = (packed(&table.relation), table.relation.toast.as_deref().map(packed));
        let read_pages: f64 = table.parts().map(|(relation, _)| relation.heap.real_pages()).sum();
        let mut work = rewrite_work(read_pages, 0.0, 0.0);
        for toast in [false, true].into_iter().take(table.tracks.len()) {
            let (relation, track) = table.part(toast);
            (relation.class.relfrozenxid, relation.class.relminmxid) =
                (relation.class.relfrozenxid.max(horizon.before(1)), transactions.next_multixact());
            track.probe.forget_growth();
        }
        table.relation.load(
            &contents,
            toast.as_ref(),
            table.relation.weight(),
            (horizon, next),
            &mut self.server.storage,
        );
        for toast in [false, true].into_iter().take(table.tracks.len()) {
            let relation = table.part(toast).0;
            relation.update_class(relation.heap.real_pages().round(), relation.live_rows());
            work += rewrite_work(0.0, relation.heap.real_pages(), relation.live_rows());
            work += index_work(relation);
        }
        work
    }

    pub(super) fn end_other(&mut self, at: usize, target: Target, started: SimTime) {
        let blocks = self.step_of(at).is_some_and(blocks_queries);
        self.block(target.table, blocks, -1);
        if blocks {
            self.add_stall(target, StallKind::ExclusiveLock, started, true);
        }
    }
}

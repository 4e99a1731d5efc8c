//! Table locks: who waits, who is cancelled, and the stalls that follow. Mirrors `ProcSleep`.

use vacsim_pg::{Setting, SimTime};

use super::Engine;
use super::agenda::{Happening, Ticket};
use super::commands::blocks_queries;
use super::jobs::{Order, Role, Task};
use super::table::Target;
use crate::report::{Cause, Stall, StallKind};

/// A job's wait for a lock.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wait {
    pub(super) target: Target,
    pub(super) since: SimTime,
    pub(super) kind: StallKind,
    pub(super) blocks_queries: bool,
    timeout: Ticket,
}

impl Engine {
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

    pub(super) fn block(&mut self, table: usize, blocks: bool, change: i32) {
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
}

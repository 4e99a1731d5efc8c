//! Commands on a table: VACUUM, ANALYZE, ALTER TABLE, REINDEX, VACUUM FULL and other DDL.
//!
//! A rewrite happens at once, and then keeps its lock for as long as the work would take.

use vacsim_buffers::{CpuCosts, Meter, Process};
use vacsim_pg::SimTime;
use vacsim_pg::page::PAGE_BYTES;
use vacsim_relation::{Contents, Relation};
use vacsim_vacuum::{IndexCleanup, Ledger, Request};
use vacsim_xact::View;

use super::Engine;
use super::define::apply_options;
use super::jobs::{Order, Role};
use super::table::Target;
use crate::report::{Cause, StallKind};
use crate::scenario::{Action, Step};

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
pub(super) fn blocks_queries(step: &Step) -> bool {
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

    pub(super) fn step_of(&self, at: usize) -> Option<&Step> {
        if let Role::Command(position) = self.jobs.slots[at].as_ref()?.role {
            Some(&self.scenario.steps[position])
        } else {
            None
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

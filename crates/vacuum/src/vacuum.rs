//! The order of a vacuum's phases. Mirrors `heap_vacuum_rel`, `lazy_scan_heap` and `lazy_vacuum`.

use vacsim_pg::page::BlockNumber;
use vacsim_relation::{IndexPass, Relation, mix, unit};
use vacsim_xact::View;

use crate::dead_items::DeadItems;
use crate::ledger::Phase;
use crate::skipping::{Eager, Skipper};
use crate::state::{Context, IndexProgress, ScanCounts, State, Vacuum};
use crate::{IndexCleanup, Ledger, Request, VacuumReport};

/// Share of the pages that must have dead items for the indexes to be worth a round.
const BYPASS_THRESHOLD_PAGES: f64 = 0.02;

/// Whether so few of a heap's pages have dead items that vacuum may bypass the indexes.
pub fn has_few_dead_pages(dead_pages: f64, pages: f64) -> bool {
    dead_pages < (BYPASS_THRESHOLD_PAGES * pages.round()).trunc()
}

impl Vacuum {
    /// Fixes the cutoffs, and is then ready for its first step.
    pub fn begin(request: Request, context: &mut Context<'_>) -> Self {
        let (relation, server) = (&*context.relation, &*context.server);
        let (cutoffs, aggressive) = (request.cutoffs(server), request.is_aggressive(&relation.class, server));
        let eager = if let Some(failure_rate) = request.eager_failure_rate(&relation.class, server) {
            Eager::new(&relation.heap, failure_rate, unit(mix(request.seed)))
        } else {
            Eager::default()
        };
        let vacuums_indexes = request.index_cleanup(server) != IndexCleanup::Off;
        let planned_workers = if vacuums_indexes {
            request.parallel_workers(relation, |at| relation.indexes[at].real_pages(), server)
        } else {
            0
        };
        let (real_pages, dead_tid_limit_bytes) = (relation.heap.real_pages(), request.memory_bytes(server));
        let mut vacuum = Self {
            report: VacuumReport {
                automatic: request.automatic,
                aggressive,
                horizon_age: cutoffs.oldest_xmin.age(server.transactions.next()),
                start_s: context.backend.clock.as_secs_f64(),
                dead_tid_limit_bytes,
                ..VacuumReport::default()
            },
            ledger: Ledger::default(),
            truncation_lock_s: 0.0,
            state: State::ScanHeap,
            cutoffs,
            multixact_cutoff: request.multixact_cutoff(server),
            skipper: Skipper::new(relation.heap.blocks(), aggressive, eager),
            dead: DeadItems::new(server.rules.dead_items, planned_workers > 0, dead_tid_limit_bytes, real_pages),
            counts: ScanCounts::new(real_pages, cutoffs.oldest_xmin),
            indexes: vec![IndexProgress::default(); relation.indexes.len()],
            vacuums_indexes,
            planned_workers,
            offsets: Vec::new(),
            unrefreshed: 0,
            request,
        };
        vacuum.check_failsafe(context);
        vacuum.open(context);
        vacuum
    }

    /// Works on one page; true once the vacuum has ended.
    pub fn step(&mut self, context: &mut Context<'_>) -> bool {
        match std::mem::replace(&mut self.state, State::ScanHeap) {
            State::ScanHeap if self.dead.accountant.is_full() => self.begin_round(context),
            State::ScanHeap => match self.skipper.next_block(&context.relation.heap) {
                Some(block) => self.scan_page(block, context),
                None => self.end_scan(context),
            },
            State::Indexes(phase) => self.step_indexes(phase, context),
            State::VacuumHeap(from) => self.vacuum_page(from, context),
            State::Truncate { has_waited } => self.truncate(has_waited, context),
            State::Finish => {
                self.finish(context);
                return true;
            }
        }
        false
    }

    /// Parallel workers that it is using.
    pub fn workers_running(&self) -> u32 {
        if let State::Indexes(phase) = &self.state { phase.workers() } else { 0 }
    }

    /// Ends it early. What it did to pages stays.
    pub fn cancel(self, relation: &mut Relation) {
        relation.indexes.iter_mut().for_each(|index| index.abandon_pass());
    }

    fn begin_round(&mut self, context: &mut Context<'_>) {
        if !self.check_failsafe(context) && self.vacuums_indexes {
            self.report.index_scans += 1;
            self.begin_indexes(IndexPass::BulkDelete(self.dead.set().len()), context);
        } else {
            self.end_round(context);
        }
    }

    fn end_scan(&mut self, context: &mut Context<'_>) {
        if self.dead.accountant.items() > 0 {
            let may_bypass =
                self.request.index_cleanup(context.server) == IndexCleanup::Auto && self.report.index_scans == 0;
            let few_pages = has_few_dead_pages(self.counts.lp_dead_pages, self.counts.pages);
            if !(may_bypass && few_pages && self.vacuums_indexes && self.dead.accountant.allows_bypass()) {
                return self.begin_round(context);
            }
            self.report.index_bypassed = true;
        }
        self.end_round(context);
        self.pay(Phase::ScanHeap, 0.0, 1.0, context);
        if self.vacuums_indexes {
            self.begin_indexes(IndexPass::Cleanup { after_round: self.report.index_scans > 0 }, context);
        } else {
            self.state = State::Truncate { has_waited: false };
        }
    }

    fn vacuum_page(&mut self, from: BlockNumber, context: &mut Context<'_>) {
        let Some(block) = self.dead.set().next_page(from, &mut self.offsets) else {
            self.end_round(context);
            return self.pay(Phase::VacuumHeap, 0.0, 1.0, context);
        };
        let (heap, io) = (&mut context.relation.heap, &mut context.backend.process.io(&mut context.server.storage));
        let (weight, real_pages) = (heap.weight(), self.real_pages_of(block, heap.weight()));
        let change = heap.vacuum_items(block, &self.offsets, View::reading(self.cutoffs.oldest_xmin), io);
        self.counts.count_visibility(change, real_pages);
        self.pay(Phase::VacuumHeap, real_pages, real_pages / weight, context);
        self.state = State::VacuumHeap(block + 1);
    }
}

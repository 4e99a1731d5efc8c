//! The end of a vacuum: truncation, the catalog row, the statistics and the log entry. Mirrors `lazy_truncate_heap`
//! and `vac_estimate_reltuples`.
//!
//! To cut empty pages off, vacuum takes the exclusive lock and reads them backwards. If a statement waits, it stops after
//! 20 ms, cuts off what it has read, and starts again. Each round also goes through all of shared buffers under the lock.
//!
//! Statements take no time here, so the wait for the exclusive lock is the mean one for a table that is so busy.

use vacsim_pg::SimTime;
use vacsim_relation::{Class, Counts, mix, unit};

use crate::ledger::Phase;
use crate::state::State;
use crate::{Context, IndexVacuum, Vacuum};

const REL_TRUNCATE_MINIMUM: f64 = 1000.0;
const LOCK_RETRY_S: f64 = 0.05;
const LOCK_TRIES: i32 = 100;
/// How long it keeps the lock while someone waits.
pub const LOCK_HOLD_S: f64 = 0.02;
/// Looking at one buffer's header, to see whether it holds a page that is cut off.
pub const BUFFER_HEADER_NS: f64 = 6.7;
const TRUNCATE_RECORD_BYTES: u32 = 44;

impl Vacuum {
    pub(crate) fn is_worth_truncating(&self, weight: f64) -> bool {
        let (pages, empty) = (self.counts.pages, self.counts.pages - f64::from(self.counts.nonempty_blocks) * weight);
        is_worth_truncating(pages, empty)
    }

    pub(crate) fn truncate(&mut self, has_waited: bool, context: &mut Context<'_>) {
        self.state = State::Finish;
        let (weight, busy) = (context.relation.weight(), context.conditions.table_busy);
        let allowed = self.request.truncates(context.server)
            && !self.report.failsafe
            && !context.server.transactions.is_stopped();
        if !allowed || !self.is_worth_truncating(weight) {
            return;
        }
        if !has_waited && busy > 0.0 {
            let wait_s = lock_wait_s(busy);
            context.backend.clock += SimTime::from_secs_f64(wait_s);
            self.ledger.phase(Phase::Truncate).time.lock_s += wait_s;
            if unit(mix(self.request.seed ^ context.backend.clock.as_nanos())) >= busy.powi(LOCK_TRIES) {
                self.state = State::Truncate { has_waited: true };
            }
            return;
        }
        context.server.transactions.consume(1);
        if context.relation.heap.blocks() != self.skipper.blocks {
            return;
        }
        let (locked_at, mut blocks, mut interrupted) = (context.backend.clock, self.skipper.blocks, false);
        while blocks > self.counts.nonempty_blocks && !interrupted {
            let heap = &context.relation.heap;
            let in_use = heap.is_in_use(blocks - 1);
            context.backend.process.io(&mut context.server.storage).read_in_ring(heap.page_ref(blocks - 1));
            let real_pages = if in_use { 1.0 } else { self.real_pages_of(blocks - 1, weight) };
            self.pay(Phase::Truncate, 0.0, real_pages / weight, context);
            if in_use {
                break;
            }
            blocks -= 1;
            interrupted = busy > 0.0 && (context.backend.clock - locked_at).as_secs_f64() >= LOCK_HOLD_S;
        }
        if blocks < self.skipper.blocks {
            let heap = &mut context.relation.heap;
            let before = heap.real_pages();
            heap.truncate(blocks, &mut context.server.storage);
            self.report.pages_removed += (before - heap.real_pages()).round() as u64;
            self.skipper.blocks = blocks;
            let scanned_at = context.backend.clock;
            let mut io = context.backend.process.io(&mut context.server.storage);
            // DropRelationBuffers goes through all of shared buffers, however few pages go.
            let drop_ns = io.storage.shared_buffers() * BUFFER_HEADER_NS;
            io.work(drop_ns);
            io.record(2.0, TRUNCATE_RECORD_BYTES);
            io.process.meter.wal_flushes += 1.0;
            self.pay(Phase::Truncate, 0.0, 1.0, context);
            // A heavy page overshoots the time after which the real vacuum lets a waiter in.
            let scan_s = if interrupted { LOCK_HOLD_S } else { (scanned_at - locked_at).as_secs_f64() };
            // It stands for as many rounds of locking, too.
            let rounds = if interrupted { (scanned_at - locked_at).as_secs_f64() / LOCK_HOLD_S } else { 1.0 }.floor();
            let drop_s = (context.backend.clock - scanned_at).as_secs_f64();
            context.backend.process.io(&mut context.server.storage).work((rounds - 1.0) * drop_ns);
            self.pay(Phase::Truncate, 0.0, 1.0, context);
            self.truncation_lock_s = self.truncation_lock_s.max(scan_s + drop_s);
            if interrupted {
                self.state = State::Truncate { has_waited: false };
            }
        }
    }

    pub(crate) fn finish(&mut self, context: &mut Context<'_>) {
        let (relation, server, counts) = (&mut *context.relation, &mut *context.server, &self.counts);
        let (old, weight) = (relation.class, relation.weight());
        let live = counts.live + relation.remainder_rows() * counts.scanned / counts.pages.max(1.0);
        let reltuples =
            estimate_reltuples(&old, counts.pages, counts.scanned, live, server.rules.keeps_reltuples).max(0.0);
        let pages_remain = (counts.pages.round() - self.report.pages_removed as f64).max(0.0);
        if !self.skipper.skipped_unfrozen {
            let limit = self.cutoffs.freeze_limit;
            // Where writes went on across the limit, the real pages behind a miniature have an XID that much nearer to it.
            let is_sample = weight > 1.0 && counts.met_limit && context.conditions.table_busy > 0.0;
            let oldest = if is_sample {
                limit.after((limit.age(counts.oldest_xid) as f64 / weight) as u64)
            } else {
                counts.oldest_xid
            };
            let seen = if server.rules.tracks_oldest_xid { oldest } else { limit };
            relation.class.relfrozenxid = old.relfrozenxid.max(seen);
            relation.class.relminmxid = old.relminmxid.max(self.multixact_cutoff);
        }
        let changed = relation.update_class(pages_remain, reltuples) || relation.class != old;
        let rows_changed = usize::from(changed) + if self.report.index_scans > 0 { self.indexes.len() } else { 0 };
        context.backend.process.io(&mut server.storage).record(rows_changed as f64, server.rules.wal.inplace);
        let statistics = Counts {
            live: reltuples,
            dead: self.report.tuples_not_removable as f64,
            inserted: 0.0,
            ..relation.statistics.counts()
        };
        relation.statistics.set(statistics, context.backend.clock);

        let report = &mut self.report;
        let whole = |count: f64| count.round() as u64;
        [
            report.pages_remain,
            report.pages_scanned,
            report.pages_eagerly_scanned,
            report.pages_frozen,
            report.lp_dead_pages,
        ] = [pages_remain, counts.scanned, counts.eagerly_scanned, counts.frozen_pages, counts.lp_dead_pages]
            .map(whole);
        [report.pages_set_all_visible, report.pages_set_all_frozen, report.pages_frozen_were_visible] =
            [counts.set_visible, counts.set_frozen, counts.frozen_were_visible].map(whole);
        report.pages_skipped_frozen = whole(f64::from(self.skipper.skipped_frozen) * weight);
        report.tuples_remain = whole(reltuples) + report.tuples_not_removable;
        report.removable_cutoff = self.cutoffs.oldest_xmin.printed();
        report.removable_cutoff_age = self.cutoffs.oldest_xmin.age(server.transactions.next());
        report.new_relfrozenxid = relation.class.relfrozenxid.printed();
        report.relfrozenxid_advance = old.relfrozenxid.age(relation.class.relfrozenxid);
        report.dead_tid_bytes = self.dead.peak_bytes;
        for (index, progress) in relation.indexes.iter().zip(&self.indexes) {
            report.indexes.extend(progress.stats.map(|stats| IndexVacuum::new(index.name(), stats, progress.accesses)));
        }
        self.pay(Phase::Cleanup, 0.0, 1.0, context);
        let index_accesses: f64 = self.indexes.iter().map(|progress| progress.accesses).sum();
        self.report.heap_accesses = whole(self.ledger.total.accesses() - index_accesses - self.counts.catalog_hits);
        self.ledger.fill(&mut self.report);
    }
}

/// Whether vacuum tries to cut so many empty pages off the end of a heap.
pub fn is_worth_truncating(pages: f64, empty: f64) -> bool {
    empty > 0.0 && (empty >= REL_TRUNCATE_MINIMUM || empty >= (pages / 16.0).trunc())
}

/// The mean wait for the exclusive lock, on a table that statements have locked for a share of the time.
pub fn lock_wait_s(busy: f64) -> f64 {
    LOCK_RETRY_S * (1..=LOCK_TRIES).map(|tries| busy.powi(tries)).sum::<f64>()
}

/// The live rows of a heap, after `live` were found on the pages that were `scanned`.
pub fn estimate_reltuples(old: &Class, pages: f64, scanned: f64, live: f64, keeps_old: bool) -> f64 {
    let reltuples = f64::from(old.reltuples);
    let saw_little = scanned <= 1.0 || (old.relpages == pages.round() && scanned < 0.02 * pages);
    if scanned >= pages - 0.5 {
        live
    } else if scanned == 0.0 || (keeps_old && saw_little) {
        reltuples
    } else if old.relpages == 0.0 || reltuples < 0.0 {
        (live / scanned * pages).round()
    } else {
        (reltuples / old.relpages * (pages - scanned) + live).round()
    }
}

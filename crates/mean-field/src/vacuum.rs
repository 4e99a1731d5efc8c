//! A vacuum as a function from a relation's state to a [`Ledger`], and its effect once that has been paid for.

use std::sync::Arc;

use vacsim_btree::IndexStats;
use vacsim_buffers::Meter;
use vacsim_pg::nearest_count;
use vacsim_relation::Class;
use vacsim_vacuum::rules::{
    BUFFER_HEADER_NS, LOCK_HOLD_S, catalog_hits, has_few_dead_pages, is_worth_truncating, lock_wait_s,
};
use vacsim_vacuum::{IndexCleanup, IndexVacuum, Ledger, Phase, Request, Rounds, Store, VacuumReport};

use crate::chance::{at_least_one, ratio};
use crate::design::Design;
use crate::heap::{Births, HeapScan, Orders};
use crate::last_change::{Hinting, Images};
use crate::scan::{Scan, Workplace};
use crate::state::State;
use crate::step::{log_records, without_wal};
use crate::{Buffers, Surroundings, xid_number};

/// A vacuum that has begun.
#[derive(Clone, Debug)]
pub(crate) struct Begun {
    /// Its work, wherever the checkpoints fall.
    pub(crate) ledger: Arc<Ledger>,
    images: Vec<Images>,
    /// Its log entry, as far as its start decides that.
    pub(crate) report: VacuumReport,
    pub(crate) pages: f64,
    pub(crate) scanned: f64,
    pub(crate) live_scanned: f64,
    /// The age, as it began, of the `relfrozenxid` that it leaves, and the chance that it skips no page that may be older.
    pub(crate) frozen_age: u64,
    pub(crate) advancing_chance: f64,
    /// That age in a vacuum that repeats it. An XID that it has left as it was stays until it is past the limit.
    pub(crate) repeated_age: u64,
    /// The share of the pages that it has made all-visible already, on average while it runs.
    pub(crate) visible_meanwhile: f64,
    pub(crate) truncation_lock_s: f64,
    empty_tail: f64,
    scanning_share: f64,
    frees_items: bool,
}

impl Begun {
    /// Its work, if it begins so many seconds after a checkpoint.
    pub(crate) fn ledger_at(&self, since_checkpoint_s: f64, buffers: &Buffers) -> Ledger {
        let mut ledger = Ledger::clone(&self.ledger);
        for images in &self.images {
            ledger.add(images.phase, images.excess(since_checkpoint_s, buffers), 0.0);
        }
        ledger
    }
}

impl State {
    /// Works out what a vacuum that begins now will do, and marks that for its end.
    pub(crate) fn begin_vacuum(
        &mut self,
        request: &Request,
        class: &Class,
        design: &Design,
        around: &Surroundings,
        workplace: Workplace<'_>,
        hinting: Option<Hinting>,
    ) -> Begun {
        let server = workplace.server;
        let (cutoffs, next, failsafe) =
            (request.cutoffs(server), server.transactions.next(), Request::trips_failsafe(class, server));
        let orders = Orders {
            is_aggressive: request.is_aggressive(class, server),
            eager_failure_rate: request.eager_failure_rate(class, server),
            next_xid: xid_number(next),
            oldest_xmin: xid_number(cutoffs.oldest_xmin).min(around.held_at.unwrap_or(f64::INFINITY)),
            freeze_limit: xid_number(cutoffs.freeze_limit),
        };
        self.release(Some(orders.oldest_xmin).filter(|_| around.held_at.is_some()));
        let mut scan = Scan { hinting, ..self.scan(around, workplace) };
        (self.last_wait_s, self.cycle_began_s) = (self.time_s - self.vacuumed_s, self.time_s);
        let catalog_hits = catalog_hits(&design.relation, &server.rules);
        scan.meter.hits += catalog_hits;
        let (pages, mut counts) =
            (self.heap.pages(), self.heap.first_pass(orders, around.xid_rate, self.births(), &mut scan));
        let mut work = Work { ledger: Ledger::default(), is_unlogged: design.relation.is_unlogged(), scan };
        let mut report = VacuumReport::default();
        let scanning_s = work.scan.elapsed_s();
        let cleanup = request.index_cleanup(server);
        let vacuums_indexes = cleanup != IndexCleanup::Off && !failsafe;
        let planned_workers = if vacuums_indexes {
            request.parallel_workers(&design.relation, |at| self.indexes[at].pages(), server)
        } else {
            0
        };
        let store =
            Store { table_pages: pages, limit_bytes: request.memory_bytes(server), is_shared: planned_workers > 0 };
        let rounds = Rounds::of(counts.items, counts.item_pages, counts.pointers, store, server);
        let has_items = counts.items >= 0.5;
        report.index_bypassed = has_items
            && vacuums_indexes
            && !self.indexes.is_empty()
            && cleanup == IndexCleanup::Auto
            && rounds.allows_bypass
            && has_few_dead_pages(counts.item_pages, pages);
        let frees_items = self.indexes.is_empty() || (has_items && vacuums_indexes && !report.index_bypassed);
        if self.indexes.is_empty() {
            counts.second_pass(false, true, 0.0, &mut work.scan);
        }
        let missed_pages = work.scan.meter.reads;
        work.finish(Phase::ScanHeap);
        let workers = planned_workers.min(workplace.free_workers);
        let mut stats = vec![(None, 0.0); self.indexes.len()];
        if frees_items && !self.indexes.is_empty() {
            (report.index_scans, report.parallel_workers) = (rounds.count.max(1), workers);
            self.delete_from_indexes(&counts, rounds, workers, &mut stats, &mut work);
            let wal_bytes = work.ledger.total.wal_bytes / rounds.count.max(1) as f64;
            let ring_pages = server.vacuum_ring_pages();
            let stays_in_ring = work.ledger.total.reads.max(missed_pages) <= ring_pages
                || ring_pages == 0.0 && pages < server.storage.capacity_pages();
            counts.second_pass(true, stays_in_ring, wal_bytes, &mut work.scan);
            work.finish(Phase::VacuumHeap);
        }
        for (index, (stats, accesses)) in self.indexes.iter_mut().zip(&mut stats).filter(|_| vacuums_indexes) {
            let before = work.scan.meter.accesses();
            *stats = index.clean_up(report.index_scans > 0, pages, &mut work.scan).or(*stats);
            *accesses += work.scan.meter.accesses() - before;
        }
        let rows_changed = 1 + if report.index_scans > 0 { self.indexes.len() } else { 0 };
        log_records(&mut work.scan.meter, rows_changed as f64, server.rules.wal.inplace.into());
        work.finish(Phase::Cleanup);
        let may_truncate =
            request.truncates(server) && !failsafe && !server.transactions.is_stopped() && frees_items | !has_items;
        let empty_tail = Some(self.heap.empty_tail())
            .filter(|empty| may_truncate && is_worth_truncating(pages, *empty))
            .unwrap_or(0.0);
        let truncation_lock_s = work.truncate(empty_tail);

        let index_accesses: f64 = stats.iter().map(|(_, accesses)| accesses).sum();
        let names = design.relation.indexes.iter().map(|index| index.name());
        report.indexes = names
            .zip(stats)
            .filter_map(|(name, (stats, accesses))| Some(IndexVacuum::new(name, stats?, accesses)))
            .collect();
        (report.automatic, report.aggressive, report.failsafe, report.extrapolated) =
            (request.automatic, orders.is_aggressive, failsafe, true);
        report.horizon_age = cutoffs.oldest_xmin.age(next);
        (report.dead_tid_bytes, report.dead_tid_limit_bytes) = (rounds.peak_bytes, store.limit_bytes);
        report.heap_accesses = nearest_count(work.ledger.total.accesses() - index_accesses - catalog_hits);
        counts.fill(&mut report);
        let oldest = if server.rules.tracks_oldest_xid {
            counts.oldest_xid.max(orders.freeze_limit)
        } else {
            orders.freeze_limit
        };
        let has_stayed = oldest < xid_number(class.relfrozenxid) + 1.0;
        Begun {
            report,
            pages,
            scanned: counts.scanned,
            live_scanned: counts.live,
            frozen_age: (orders.next_xid - oldest) as u64,
            repeated_age: (orders.next_xid - if has_stayed { orders.freeze_limit } else { oldest }) as u64,
            advancing_chance: 1.0 - at_least_one(counts.unfrozen_runs),
            visible_meanwhile: ratio(counts.visible_meanwhile(work.scan.elapsed_s()), pages),
            truncation_lock_s,
            empty_tail,
            scanning_share: ratio(scanning_s, work.scan.elapsed_s()),
            frees_items,
            images: if work.is_unlogged { Vec::new() } else { work.scan.images },
            ledger: Arc::new(work.ledger),
        }
    }

    fn births(&self) -> Births {
        let (first_id, first_xid) = self.first_birth;
        let xids_per_id = ratio(self.xid - first_xid, self.population.last_id - first_id + self.repeated_ids);
        Births { first_id, first_xid: first_xid + self.repeated_ids * xids_per_id, xids_per_id }
    }

    pub(crate) fn scan<'a>(&self, around: &'a Surroundings, workplace: Workplace<'a>) -> Scan<'a> {
        Scan {
            workplace,
            buffers: &around.buffers,
            meter: Meter::default(),
            points: 0.0,
            began_s: 0.0,
            cycle_s: (self.time_s - self.cycle_began_s).max(1e-3),
            hinting: None,
            ring_room: workplace.server.vacuum_ring_pages(),
            images: Vec::new(),
        }
    }

    fn delete_from_indexes(
        &mut self,
        counts: &HeapScan,
        rounds: Rounds,
        workers: u32,
        stats: &mut [(Option<IndexStats>, f64)],
        work: &mut Work<'_>,
    ) {
        let (count, is_unlogged, scan) = (rounds.count.max(1) as f64, work.is_unlogged, &mut work.scan);
        let all_pages = self.reading.index_pages;
        let passes = self.indexes.iter_mut().zip(stats).map(|(index, stats)| {
            let found = index.bulk_delete(counts.items, (count, all_pages), rounds.lookups, scan);
            let (meter, points) = scan.finish();
            *stats = (Some(found), meter.accesses() * count);
            ((if is_unlogged { without_wal(meter) } else { meter }) * count, points * count)
        });
        work.ledger.add_index_pass(Phase::VacuumIndexes, passes, workers);
    }

    /// Gives a vacuum its effect, and completes its log entry. `kept_indexes` says that the failsafe tripped on the way.
    pub(crate) fn end_vacuum(&mut self, begun: &mut Begun, kept_indexes: bool, design: &Design, around: &Surroundings) {
        let (rules, frees_items) = (&design.rules, begun.frees_items && !kept_indexes);
        let effect = self.heap.end_vacuum(begun.scanning_share, frees_items, rules.vacuum_trims_pointers);
        let recycles_at_once = rules.recycles_in_same_scan && around.xid_rate > 0.0 && around.held_at.is_none();
        for index in &mut self.indexes {
            if frees_items { index.end_vacuum(around, recycles_at_once) } else { index.cancel_vacuum() }
        }
        // Vacuum gives the truncation up if the table has grown meanwhile.
        let removed = if kept_indexes || self.heap.pages() > begun.pages + 0.5 {
            0.0
        } else {
            self.heap.empty_tail().min(begun.empty_tail)
        };
        self.heap.truncate(removed);
        self.vacuumed_s = self.time_s;
        self.read(design);
        let report = &mut begun.report;
        [report.pages_removed, report.pages_remain, report.tuples_not_removable] =
            [removed, begun.pages - removed, effect.not_removable].map(nearest_count);
        [report.pages_set_all_visible, report.pages_set_all_frozen] =
            [effect.set_visible, effect.set_frozen].map(nearest_count);
    }

    /// Marks what a vacuum that begins now will remove, if its work is known already.
    pub(crate) fn mark_for_vacuum(&mut self) {
        self.cycle_began_s = self.time_s;
        self.heap.mark_for_vacuum();
        self.indexes.iter_mut().for_each(|index| index.mark_for_vacuum());
    }

    /// Notes a vacuum that has only set hint bits.
    pub(crate) fn note_futile_vacuum(&mut self) {
        self.heap.forget_writes();
        (self.cycle_began_s, self.vacuumed_s) = (self.time_s, self.time_s);
    }

    pub(crate) fn cancel_vacuum(&mut self) {
        self.heap.cancel_vacuum();
        self.indexes.iter_mut().for_each(|index| index.cancel_vacuum());
    }
}

/// The ledger of a vacuum, as its passes are priced.
struct Work<'a> {
    ledger: Ledger,
    scan: Scan<'a>,
    is_unlogged: bool,
}

impl Work<'_> {
    fn finish(&mut self, phase: Phase) {
        let (meter, points) = self.scan.finish();
        self.ledger.add(phase, if self.is_unlogged { without_wal(meter) } else { meter }, points);
    }

    /// Prices cutting so many pages off, and returns the longest that this holds the exclusive lock.
    fn truncate(&mut self, pages: f64) -> f64 {
        if pages == 0.0 {
            return 0.0;
        }
        let Workplace { server, table_busy, .. } = self.scan.workplace;
        self.scan.read(pages, f64::from(pages <= server.vacuum_ring_pages()), 0.0);
        let machine = server.storage.machine();
        let reading_s = machine.cpu_s(&self.scan.meter) + machine.latency_s(&self.scan.meter, 1.0);
        // It lets waiting statements in now and then, and goes through all of shared buffers each time.
        let rounds = if table_busy > 0.0 { (reading_s / LOCK_HOLD_S).ceil() } else { 1.0 };
        let dropping_ns = server.storage.shared_buffers() * BUFFER_HEADER_NS;
        self.scan.meter.tuple_work_ns += rounds * dropping_ns;
        self.scan.points = 0.0;
        self.finish(Phase::Truncate);
        self.ledger.add_lock_wait(rounds * lock_wait_s(table_busy));
        reading_s / rounds + dropping_ns * machine.cpu_scale * 1e-9
    }
}

impl HeapScan {
    fn fill(&self, report: &mut VacuumReport) {
        [report.pages_scanned, report.pages_eagerly_scanned, report.pages_skipped_frozen] =
            [self.scanned, self.eagerly_scanned, self.skipped_frozen].map(nearest_count);
        [report.pages_frozen, report.pages_frozen_were_visible, report.tuples_frozen] =
            [self.frozen_pages, self.frozen_were_visible, self.frozen_tuples].map(nearest_count);
        [report.tuples_removed, report.lp_dead_items, report.lp_dead_pages] =
            [self.removed, self.items, self.item_pages].map(nearest_count);
    }
}

//! The first heap pass, and what it counts. Mirrors the loop of `lazy_scan_heap`.

use vacsim_buffers::PageRef;
use vacsim_heap::{PageScan, Visibility};
use vacsim_pg::Rules;
use vacsim_pg::page::BlockNumber;
use vacsim_relation::Relation;

use crate::ledger::Phase;
use crate::{Context, Vacuum};

/// Buffer hits in the catalogs: for the table, for each index, for each of its columns, and for each operator class.
const CATALOG_HITS: f64 = 24.0;
const CATALOG_HITS_PER_INDEX: f64 = 15.0;
const CATALOG_HITS_PER_INDEX_COLUMN: f64 = 3.0;
const CATALOG_HITS_PER_OPERATOR_CLASS: f64 = 5.0;
/// The same for opening the table, in the versions that count it.
const OPEN_HITS: f64 = 20.0;
const FAILSAFE_EVERY_PAGES: f64 = 524_288.0;
/// Pages after which a vacuum without indexes refreshes the free space map.
const VACUUM_FSM_EVERY_PAGES: f64 = 1_048_576.0;

/// The buffer hits in the catalogs of a vacuum of a relation.
pub fn catalog_hits(relation: &Relation, rules: &Rules) -> f64 {
    let open_hits = if rules.counts_table_open { OPEN_HITS } else { 0.0 };
    let columns = relation.indexes.iter().map(|index| index.column_count() as f64);
    let index_hits: f64 = columns.map(|count| CATALOG_HITS_PER_INDEX + CATALOG_HITS_PER_INDEX_COLUMN * count).sum();
    CATALOG_HITS + open_hits + index_hits + CATALOG_HITS_PER_OPERATOR_CLASS * relation.operator_classes() as f64
}

impl Vacuum {
    /// The catalog reads, and the lookups in the visibility map that do not depend on what is scanned.
    pub(crate) fn open(&mut self, context: &mut Context<'_>) {
        context.backend.process.is_unlogged = context.relation.is_unlogged();
        let (heap, io) = (&context.relation.heap, &mut context.backend.process.io(&mut context.server.storage));
        self.counts.catalog_hits = catalog_hits(context.relation, &context.server.rules);
        io.hits(self.counts.catalog_hits);
        if let Some(last) = heap.blocks().checked_sub(1).map(|block| heap.map_ref(block)) {
            for block in 0..=last.block {
                io.read(PageRef { block, ..last });
                io.hits(2.0 * last.weight);
            }
        }
    }

    pub(crate) fn scan_page(&mut self, block: BlockNumber, context: &mut Context<'_>) {
        let (heap, rules) = (&context.relation.heap, &context.server.rules);
        let (weight, mut real_pages) = (heap.weight(), self.real_pages_of(block, heap.weight()));
        if block + 1 == self.skipper.blocks && self.skipper.may_skip(heap, block) {
            // It comes only for being the last, which one real page is.
            real_pages = 1.0;
            if !rules.tracks_oldest_xid
                && !self.is_worth_truncating(weight)
                && self.counts.scanned + 32.0 <= self.counts.pages
            {
                self.skipper.skipped_unfrozen |= heap.visibility().get(block) != Visibility::AllFrozen;
                return;
            }
        }
        let (heap, io) = (&mut context.relation.heap, &mut context.backend.process.io(&mut context.server.storage));
        let has_indexes = !self.indexes.is_empty();
        let scan = heap.vacuum_page(block, self.cutoffs, has_indexes, io, &mut self.offsets);
        if self.offsets.is_empty() || !self.vacuums_indexes {
            heap.record_free_space(block, io);
        } else {
            self.dead.add(block, &self.offsets, f64::from(block) * weight, real_pages);
        }
        let checks_before = (self.counts.scanned / FAILSAFE_EVERY_PAGES).floor();
        self.count(block, &scan, real_pages, weight);
        if (self.counts.scanned / FAILSAFE_EVERY_PAGES).floor() > checks_before {
            self.check_failsafe(context);
        }
        if !has_indexes && f64::from(block - self.unrefreshed) * weight >= VACUUM_FSM_EVERY_PAGES {
            self.refresh_free_space(context);
        }
        self.pay(Phase::ScanHeap, real_pages, real_pages / weight, context);
    }

    fn count(&mut self, block: BlockNumber, scan: &PageScan, real_pages: f64, weight: f64) {
        // A last page that is still filling has few tuples, and each of them has its full weight.
        let tuple_weight = if real_pages == 1.0 && scan.visibility.from != Visibility::Unknown { 1.0 } else { weight };
        let real = |tuples: u32| (f64::from(tuples) * tuple_weight) as u64;
        let (counts, report) = (&mut self.counts, &mut self.report);
        counts.scanned += real_pages;
        counts.live += real(scan.live) as f64;
        counts.oldest_xid = counts.oldest_xid.min(scan.oldest_xid);
        counts.met_limit |= scan.was_past_limit;
        counts.frozen_pages += if scan.frozen > 0 { real_pages } else { 0.0 };
        counts.lp_dead_pages += if scan.dead_items > 0 { real_pages } else { 0.0 };
        counts.count_visibility(scan.visibility, real_pages);
        if scan.has_tuples {
            counts.nonempty_blocks = block + 1;
        }
        report.tuples_removed += real(scan.removed);
        report.tuples_not_removable += real(scan.not_removable);
        report.tuples_frozen += real(scan.frozen);
        report.lp_dead_items += real(scan.dead_items);
        if self.skipper.eager_block == Some(block) {
            counts.eagerly_scanned += real_pages;
            self.skipper.eager.count(scan.visibility.to == Visibility::AllFrozen, real_pages);
        }
    }
}

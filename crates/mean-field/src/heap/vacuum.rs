//! What a vacuum finds on the heap as it begins, and what it leaves there as it ends.
//!
//! It takes time, and statements go on meanwhile. A page that is written after its start does not become all-visible,
//! and a tuple that dies after its start is freed only if a statement prunes it before the scan comes by.

use vacsim_heap::wal::{FREEZE_PLAN_BYTES, FREEZE_RECORD_BYTES, VISIBLE_RECORD_BYTES};
use vacsim_pg::page::{HEAP_PAGES_PER_VM_PAGE, PAGE_BYTES, SLOTS_PER_FSM_PAGE};
use vacsim_vacuum::Phase;
use vacsim_vacuum::rules::{EAGER_SCAN_REGION_SIZE, MAX_EAGER_FREEZE_SUCCESS_RATE, SKIP_PAGES_THRESHOLD};

use super::Heap;
use super::freeze::{Births, Freezing};
use super::segment::{Deaths, Segment};
use crate::chance::{NOTHING, at_least_one, before_first, ratio};
use crate::extents::Extent;
use crate::last_change::{Hinting, LastChange};
use crate::recency::Recency;
use crate::scan::{Pages, Scan};
use crate::step::{log_images, log_records};

/// Bytes of one line pointer in a record.
const OFFSET_BYTES: f64 = 2.0;

/// What a vacuum is to do to the heap.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Orders {
    pub(crate) is_aggressive: bool,
    pub(crate) eager_failure_rate: Option<f64>,
    pub(crate) next_xid: f64,
    pub(crate) oldest_xmin: f64,
    pub(crate) freeze_limit: f64,
}

/// The counts of the first pass.
#[derive(Clone, Debug, Default)]
pub(crate) struct HeapScan {
    pub(crate) scanned: f64,
    pub(crate) eagerly_scanned: f64,
    pub(crate) skipped_frozen: f64,
    /// The runs of skipped pages that may hold an XID.
    pub(crate) unfrozen_runs: f64,
    pub(crate) live: f64,
    pub(crate) removed: f64,
    pub(crate) items: f64,
    pub(crate) item_pages: f64,
    /// The line pointers on each of those.
    pub(crate) pointers: f64,
    pub(crate) frozen_pages: f64,
    pub(crate) frozen_tuples: f64,
    pub(crate) frozen_were_visible: f64,
    pub(crate) oldest_xid: f64,
    /// For each segment with dead items.
    revisits: Vec<Revisit>,
    /// The pages that become all-visible on the way.
    settings: Vec<Setting>,
}

/// The pages of one segment that the second pass comes to.
#[derive(Clone, Copy, Debug)]
struct Revisit {
    pages: f64,
    density: f64,
    items: f64,
    live: f64,
    becoming_visible: f64,
    content_bytes: f64,
    /// When the first pass came by, and how it found them.
    first_s: f64,
    resident: f64,
    writes_per_s: f64,
    /// Those that it logged nothing for, and their last change.
    unlogged_pages: f64,
    last: LastChange,
}

/// Pages that become all-visible at one time of a vacuum.
#[derive(Clone, Copy, Debug)]
struct Setting {
    pages: f64,
    at_s: f64,
    writes_per_s: f64,
}

/// What the end of a vacuum has done.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HeapEffect {
    pub(crate) not_removable: f64,
    pub(crate) set_visible: f64,
    pub(crate) set_frozen: f64,
}

impl Heap {
    /// Prices the first pass, freezes, and marks what the end of the vacuum will change.
    pub(crate) fn first_pass(
        &mut self,
        orders: Orders,
        xid_rate: f64,
        births: Births,
        scan: &mut Scan<'_>,
    ) -> HeapScan {
        let Orders { next_xid, oldest_xmin, freeze_limit, .. } = orders;
        let is_by_page = scan.rules().page_level_freezing;
        let freezing = Freezing { next_xid, oldest_xmin, limit: freeze_limit, xid_rate, births, is_by_page };
        let mut counts = HeapScan { oldest_xid: oldest_xmin, ..HeapScan::default() };
        self.segments.iter_mut().for_each(|segment| segment.renew_xids(&freezing));
        let (pages, unfrozen) = (self.pages(), self.segments.iter().map(Segment::visible_unfrozen).sum::<f64>());
        let failure_rate = orders.eager_failure_rate.filter(|_| pages >= 2.0 * EAGER_SCAN_REGION_SIZE);
        let mut successes = failure_rate.map_or(0.0, |_| MAX_EAGER_FREEZE_SUCCESS_RATE * unfrozen);
        for at in 0..self.segments.len() {
            let skippable = |segment: &Segment| match orders.is_aggressive {
                true => segment.sums.pages.visible.min(segment.pages() - segment.sums.pages.unfrozen),
                false => segment.sums.pages.visible,
            };
            let is_skippable = |segment: &&Segment| skippable(segment) > segment.pages() - 0.5;
            let [before, after] = [
                self.segments[..at].iter().rev().take_while(is_skippable).map(Segment::pages).sum(),
                self.segments[at + 1..].iter().take_while(is_skippable).map(Segment::pages).sum::<f64>(),
            ];
            let is_long = before + self.segments[at].pages() + after >= f64::from(SKIP_PAGES_THRESHOLD);
            let segment = &mut self.segments[at];
            let stays_unwritten = 1.0 - at_least_one(segment.per_page(segment.sums.rates.writes) * scan.elapsed_s());
            let share = segment.per_page(skippable(segment)).clamp(0.0, 1.0) * stays_unwritten * segment.density;
            // The pages of a segment are skippable independently, and only a long run of them is skipped.
            let runs = if is_long { share.powi(SKIP_PAGES_THRESHOLD as i32) } else { 0.0 };
            let mut skipped = segment.pages() * runs * (1.0 + f64::from(SKIP_PAGES_THRESHOLD) * (1.0 - share));
            let mut skipped_unfrozen = if orders.is_aggressive {
                0.0
            } else {
                segment.visible_unfrozen() * ratio(skipped, segment.sums.pages.visible)
            };
            if let Some(failure_rate) = failure_rate.filter(|_| successes > 0.0) {
                let past = segment.share_before(freeze_limit);
                let by_failures = failure_rate * segment.pages() / (1.0 - past).max(NOTHING);
                let eager = skipped_unfrozen.min(by_failures).min(successes / past.max(NOTHING));
                (skipped, skipped_unfrozen, successes) =
                    (skipped - eager, skipped_unfrozen - eager, successes - eager * past);
                counts.eagerly_scanned += eager;
            }
            counts.skipped_frozen += skipped - skipped_unfrozen;
            // A run that is certain counts as many.
            let runs = runs * (1.0 + segment.pages() * (1.0 - share)) / (1.0 - runs).max(NOTHING);
            counts.unfrozen_runs += skipped_unfrozen.min(runs);
            segment.scan(skipped, skipped_unfrozen, &freezing, &self.packing, scan, &mut counts);
        }
        self.charge_maps(&counts, scan);
        counts.pointers = ratio(counts.pointers, counts.item_pages);
        counts
    }

    /// The visibility map and the free space map, which have a page for thousands of the heap's.
    fn charge_maps(&self, counts: &HeapScan, scan: &mut Scan<'_>) {
        let map_pages = |pages: f64, span: u64| (pages / span as f64).ceil();
        let changed = if counts.removed + counts.items + counts.frozen_pages > 0.5 { counts.scanned } else { 0.0 };
        let checkpointed = (scan.cycle_s / scan.buffers.checkpoint_s).min(1.0);
        let (visibility, free_space) =
            (map_pages(changed, HEAP_PAGES_PER_VM_PAGE), map_pages(changed, SLOTS_PER_FSM_PAGE));
        scan.meter.hits += 3.0 * map_pages(self.pages(), HEAP_PAGES_PER_VM_PAGE) + counts.scanned - counts.item_pages;
        scan.meter.dirtied += checkpointed * free_space;
        let hinted = if scan.buffers.logs_hints { free_space } else { 0.0 };
        let images = if scan.rules().logs_visibility_clear { hinted } else { visibility + hinted };
        log_images(
            &mut scan.meter,
            if scan.buffers.logs_images { checkpointed * images } else { 0.0 },
            PAGE_BYTES.into(),
        );
    }

    /// Ends the vacuum, which spent a share of its time on the first pass.
    pub(crate) fn end_vacuum(&mut self, scanning_share: f64, frees_items: bool, trims_pointers: bool) -> HeapEffect {
        let (mut effect, mut passed) = (HeapEffect::default(), 0.0);
        let all_scanned: f64 = self.segments.iter().map(|segment| segment.sums.pages.scanned).sum();
        for segment in &mut self.segments {
            let (scanned, garbage) = (segment.sums.pages.scanned, segment.sums.garbage);
            let mut during = garbage.deaths;
            during += garbage.deaths_before_vacuum * -1.0;
            passed += scanned;
            if scanned <= NOTHING {
                continue;
            }
            let early_share = scanning_share * (passed - scanned / 2.0) / all_scanned;
            let early = during * early_share;
            let unpruned = segment.left_of(early, &self.packing) * segment.pages();
            let newer_items = (garbage.items - garbage.doomed).max(0.0);
            let pruned_early = ratio(early.all - unpruned, during.all).clamp(0.0, 1.0);
            effect.not_removable += unpruned + garbage.kept + garbage.kept_since * early_share;
            let changed_share = 1.0 - segment.per_page(segment.sums.pages.visible);
            let sums = &mut segment.sums;
            let frozen_before = sums.pages.visible.min(sums.pages.all - sums.pages.unfrozen);
            if frees_items {
                sums.garbage.items = newer_items
                    * (1.0 - pruned_early * ratio(during.all, during.all + garbage.kept + garbage.kept_since));
            }
            let without_items = if frees_items { 1.0 } else { 1.0 - at_least_one(garbage.items / sums.pages.all) };
            let set_visible = (sums.pages.becoming_visible * without_items - sums.pages.visible).max(0.0);
            sums.pages.visible += set_visible;
            effect.set_visible += set_visible;
            effect.set_frozen +=
                (sums.pages.visible.min(sums.pages.all - sums.pages.unfrozen) - frozen_before).max(0.0);
            (sums.garbage.deaths, sums.garbage.doomed, sums.garbage.pruned) = (during, 0.0, 0.0);
            sums.garbage.deaths_before_vacuum = Deaths::default();
            (sums.pages.scanned, sums.pages.becoming_visible) = (0.0, 0.0);
            if trims_pointers {
                // The pointers in use lie anywhere in the array, and only those beyond the last one go.
                let in_use = segment.rows.count() + sums.garbage.held + sums.garbage.items + sums.garbage.redirects;
                sums.garbage.pointers -= (sums.garbage.pointers - in_use).max(0.0) / (1.0 + in_use / sums.pages.all);
            }
            let is_changed = segment.per_page(scanned);
            segment.record_free_space(
                if garbage.doomed + garbage.deaths.all > NOTHING { 1.0 } else { is_changed.min(1.0) },
                (during.all - during.stayed) * (1.0 - pruned_early),
                changed_share,
                &self.packing,
            );
        }
        effect
    }

    /// Marks what a vacuum that scans every page will change.
    pub(crate) fn mark_for_vacuum(&mut self) {
        for Segment { sums, .. } in &mut self.segments {
            (sums.garbage.doomed, sums.garbage.deaths_before_vacuum) = (sums.garbage.items, sums.garbage.deaths);
            (sums.garbage.kept, sums.garbage.kept_since) = (sums.garbage.held, 0.0);
            (sums.pages.scanned, sums.pages.becoming_visible) = (sums.pages.all, sums.pages.settled);
        }
        self.forget_writes();
    }

    pub(crate) fn forget_writes(&mut self) {
        self.segments.iter_mut().for_each(|segment| segment.sums.changes.begin_cycle());
    }

    /// Forgets a vacuum that was cancelled.
    pub(crate) fn cancel_vacuum(&mut self) {
        for Segment { sums, .. } in &mut self.segments {
            (sums.pages.scanned, sums.pages.becoming_visible, sums.garbage.doomed) = (0.0, 0.0, 0.0);
            sums.garbage.deaths_before_vacuum = Deaths::default();
        }
    }

    /// The pages at the end that hold no tuple, once the dead ones that are not held have gone.
    pub(crate) fn empty_tail(&self) -> f64 {
        // It ends where the last tuple is as likely to have come as not.
        let (mut pages, mut clumps_to_go) = (0.0, std::f64::consts::LN_2);
        for segment in self.segments.iter().rev() {
            let (rows, held, tuples_to_go) = (&segment.rows, segment.sums.garbage.held, clumps_to_go * segment.clump);
            if rows.count() + held >= tuples_to_go {
                let empty_share = (1.0 - rows.place_after(rows.count() - tuples_to_go)).min(tuples_to_go / held);
                pages = (pages + segment.pages() * empty_share).floor();
                break;
            }
            (pages, clumps_to_go) = (pages + segment.pages(), clumps_to_go - (rows.count() + held) / segment.clump);
        }
        pages.round().min(self.pages() - self.filled_to)
    }

    /// The rows in the last quarter of a heap that is half empty, which may yet move forward and let it be cut off.
    pub(crate) fn stragglers(&self) -> f64 {
        let (mut pages_to_go, mut rows, mut all_bytes) = (self.pages() / 4.0, 0.0, 0.0);
        for segment in self.segments.iter().rev() {
            rows += segment.rows.count() * (pages_to_go / segment.pages()).clamp(0.0, 1.0);
            (pages_to_go, all_bytes) =
                (pages_to_go - segment.pages(), all_bytes + segment.rows.count() * segment.tuple_bytes);
        }
        if all_bytes < self.pages() * f64::from(PAGE_BYTES) / 2.0 { rows } else { 0.0 }
    }

    /// Cuts so many empty pages off. The fraction of a row that they were expected to hold stays in the table.
    pub(crate) fn truncate(&mut self, mut pages: f64) {
        let mut strays = crate::rows::Rows::default();
        while let Some(mut gone) = self.segments.pop_if(|_| pages > NOTHING) {
            let share = 1.0 - pages / gone.pages();
            if share > NOTHING {
                self.segments.push(gone.take_front(share));
            }
            strays.add_all(&gone.rows.spread());
            pages -= gone.pages();
        }
        self.segments.last_mut().into_iter().for_each(|last| last.rows.add_all(&strays));
    }
}

impl Segment {
    fn scan(
        &mut self,
        skipped: f64,
        skipped_unfrozen: f64,
        freezing: &Freezing,
        packing: &super::Packing,
        scan: &mut Scan<'_>,
        counts: &mut HeapScan,
    ) {
        let (all, sums, rules) = (self.pages(), self.sums, scan.rules());
        let scanned = (all - skipped).max(0.0);
        self.sums.garbage.doomed = sums.garbage.items;
        (self.sums.garbage.kept, self.sums.garbage.kept_since) = (sums.garbage.held, 0.0);
        self.rows.cohorts_mut().iter_mut().for_each(|cohort| cohort.fresh = 0.0);
        self.sums.garbage.deaths_before_vacuum = sums.garbage.deaths;
        if scanned <= NOTHING {
            counts.oldest_xid = counts.oldest_xid.min(self.oldest_xid);
            self.sums.changes.note_vacuum(0.0, all, scan.cycle_s, scan.buffers);
            return;
        }
        let (writes_per_s, visits_per_s) = (self.per_page(sums.rates.writes), self.per_page(sums.rates.visits));
        // It meets the average page in the middle of its time here.
        let written_pages = sums.changes.written.pages;
        let of_pages = |changed: f64| Pages { all, changed, surely_written: written_pages };
        let at_first = scan.last_change(&sums.changes, of_pages(scanned), writes_per_s, 0.0);
        let length_s = scan.seconds_for(
            scanned,
            1.0 - at_first.written * at_first.written_ages.resident(scan.buffers),
            at_first.written * (1.0 - at_first.dirty_of_written(scan.buffers)),
        );
        let wait_s = scan.elapsed_s() + length_s / 2.0;
        let unwritten = 1.0 - at_least_one(writes_per_s * wait_s);
        let unpruned = self.unpruned_per_page(packing) * all;
        let is_tight = packing.versions_until_pruning(self.page(), self.tuples_per_page()) <= 1.0;
        // On a page that every statement prunes, one that comes before the scan has done its work.
        let met_again = self.met_again(packing);
        let unvisited = 1.0 - at_least_one(visits_per_s * met_again * wait_s);
        let removed = unpruned * if is_tight { unvisited } else { 1.0 } + sums.garbage.released * unvisited;
        let pruned = self.pages_with(sums.garbage.deaths.all + sums.garbage.released).min(removed);
        let item_pages = self.pages_with(sums.garbage.items);
        let settled = self.per_page(sums.pages.settled).min(1.0 - self.per_page(self.pages_with(sums.garbage.held)));
        let clean_pages = ((all - sums.pages.visible - item_pages) - all * (1.0 - settled)).max(0.0) * unwritten;

        let written = (written_pages + (all - written_pages) * (1.0 - unwritten)).min(scanned);
        let hinting = scan.hinting.map(|hinting| Hinting { ago_s: hinting.ago_s + wait_s, ..hinting });
        let last_change = |scan: &Scan<'_>, changed: f64| LastChange {
            hinting,
            ..scan.last_change(&sums.changes, of_pages(changed), writes_per_s, wait_s)
        };
        let to_change = pruned.max(clean_pages).max(written);
        let last = last_change(scan, to_change);
        let was_used = self.per_page(sums.used.pages).min(1.0);
        let written_resident = last
            .written_ages
            .resident(scan.buffers)
            .max(at_least_one(visits_per_s * scan.buffers.keeps_s.min(1e12)) * was_used);
        let others_resident = self.resident_of_unwritten(wait_s, scan);
        let resident_of =
            |pages: f64| others_resident + ratio(written, pages).min(1.0) * (written_resident - others_resident);
        let logged = 1.0 - last.unlogged(scan.buffers);

        let hinted = if scan.buffers.logs_hints { to_change } else { pruned };
        // A page is frozen early if pruning it or setting its hint bits logs its image anyway.
        let by_hints = (hinted - pruned)
            * last.unhinted(scan.buffers)
            * (1.0 - logged).min(1.0 - last.dirty_of_written(scan.buffers));
        let imaged = pruned * met_again * (1.0 - logged) + by_hints;
        let opportune = if rules.page_level_freezing {
            ratio(imaged, sums.pages.unfrozen).min(1.0) * settled * unwritten
        } else {
            0.0
        };
        let frozen = self.freeze(1.0 - ratio(skipped_unfrozen, sums.pages.unfrozen), opportune, freezing);
        // Age alone says which pages are past the limit, and one that has lost its only row has nothing to freeze.
        let frozen_beside = |pages: f64| frozen.forced * (1.0 - ratio(pages * met_again, scanned).min(1.0));
        let changed = (to_change + frozen_beside(to_change)).max(frozen.pages).min(scanned);
        let content_bytes = self.content_bytes();
        // A page on which something has died has fewer rows left than any page.
        let with_items = (item_pages / all).clamp(1e-6, 1.0 - 1e-6);
        let pruned_bytes = content_bytes * (1.0 - (1.0 - with_items).powf(met_again)) / with_items;
        // Hint bits are set before a page is pruned.
        let first_bytes = if scan.buffers.logs_hints {
            (pruned_bytes + ratio(removed, pruned) * self.tuple_bytes).min(PAGE_BYTES.into())
        } else {
            pruned_bytes
        };
        scan.read(scanned, resident_of(scanned), scanned / all);
        scan.change(changed, resident_of(changed), last_change(scan, changed).dirty(others_resident, scan.buffers));
        let image_bytes = content_bytes + (first_bytes - content_bytes) * ratio(pruned, hinted).min(1.0);
        scan.log_pages(Phase::ScanHeap, hinted, image_bytes, last, length_s);
        let only_frozen = frozen_beside(hinted).min(scanned - hinted).max(0.0);
        let with_rows = self.share_with(self.tuples_per_page(), packing.filled(self.page())).max(NOTHING);
        let frozen_bytes = (content_bytes / with_rows).min(PAGE_BYTES.into());
        scan.log_pages(Phase::ScanHeap, only_frozen, frozen_bytes, last_change(scan, scanned), length_s);
        let logged_pages = (hinted + only_frozen).min(changed);
        let (meter, wal) = (&mut scan.meter, rules.wal);
        log_records(meter, pruned, f64::from(wal.prune) + OFFSET_BYTES * (ratio(removed, pruned) + 2.0) * logged);
        let plans = if rules.page_level_freezing { 1.0 } else { ratio(frozen.tuples, frozen.pages) };
        let offsets = if rules.page_level_freezing { ratio(frozen.tuples, frozen.pages) } else { 0.0 };
        let own_records =
            if rules.prune_freezes { frozen.pages * (1.0 - ratio(pruned, changed)) } else { frozen.pages };
        log_records(meter, own_records, FREEZE_RECORD_BYTES.into());
        meter.wal_bytes += frozen.pages
            * (plans * f64::from(FREEZE_PLAN_BYTES) + offsets * OFFSET_BYTES)
            * if rules.prune_freezes { logged } else { 1.0 };
        let own_records = if rules.prune_sets_visibility { (clean_pages - pruned).max(0.0) } else { clean_pages };
        log_records(meter, own_records, VISIBLE_RECORD_BYTES.into());
        let (costs, live) = (scan.costs(), self.rows.count() * scanned / all);
        scan.meter.tuple_work_ns +=
            (live + sums.garbage.held + removed) * costs.heap_tuple_ns + removed * (costs.prune_ns + costs.hint_ns);

        counts.settings.push(Setting { pages: clean_pages, at_s: wait_s, writes_per_s });
        counts.scanned += scanned;
        counts.live += live;
        counts.removed += removed;
        counts.frozen_pages += frozen.pages;
        counts.frozen_tuples += frozen.tuples;
        counts.frozen_were_visible += (frozen.pages - (all - sums.pages.visible)).max(0.0);
        counts.oldest_xid = counts.oldest_xid.min(self.oldest_xid);
        if item_pages > NOTHING {
            counts.items += sums.garbage.items;
            counts.item_pages += item_pages;
            counts.pointers += item_pages * self.page().pointers;
            counts.revisits.push(Revisit {
                pages: item_pages,
                density: item_pages / all,
                items: sums.garbage.items,
                live: self.rows.count() * item_pages / all,
                becoming_visible: settled,
                content_bytes: pruned_bytes,
                first_s: wait_s,
                resident: resident_of(item_pages),
                unlogged_pages: item_pages * (1.0 - ratio(logged_pages, changed)).max(0.0),
                last,
                writes_per_s,
            });
        }
        let sums = &mut self.sums;
        scan.keep(scanned * (1.0 - resident_of(scanned)), &mut sums.used);
        sums.changes.note_vacuum(logged_pages.max(item_pages), all, scan.cycle_s, scan.buffers);
        (sums.garbage.released, sums.garbage.released_hot) = (0.0, 0.0);
        (sums.pages.scanned, sums.pages.becoming_visible) = (scanned, settled * all);
    }

    /// The share in shared buffers of the pages that nothing has written since the last vacuum.
    fn resident_of_unwritten(&self, wait_s: f64, scan: &Scan<'_>) -> f64 {
        let (sums, reads_per_s) = (&self.sums, self.per_page(self.sums.rates.reads));
        let age_s = scan.cycle_s + wait_s;
        let is_kept = ratio(sums.used.pages - sums.changes.written.pages, self.pages() - sums.changes.written.pages)
            .clamp(0.0, 1.0);
        let mut older = sums.used;
        older += sums.changes.written * -ratio(sums.used.pages, sums.changes.written.pages).min(1.0);
        let age = if older.pages > NOTHING { (older.seconds / older.pages).max(0.0) } else { age_s };
        is_kept
            * Recency::at(1.0, age)
                .after(wait_s, reads_per_s)
                .resident(scan.buffers)
                .max(at_least_one(reads_per_s * scan.buffers.keeps_s.min(1e12)))
    }
}

impl HeapScan {
    /// Prices the second pass. Without indexes, it is part of the first and meets every page as that left it.
    pub(crate) fn second_pass(&mut self, is_separate: bool, stays_in_ring: bool, wal_before: f64, scan: &mut Scan<'_>) {
        let (rules, buffers) = (scan.rules(), scan.buffers);
        let by_own_wal = wal_before / scan.workplace.server.storage.checkpoint_distance_bytes();
        for revisit in &self.revisits {
            let length_s = scan.seconds_for(revisit.pages, 1.0 - revisit.resident, 1.0 - revisit.resident);
            let now_s = scan.elapsed_s() + length_s / 2.0;
            let gap_s = if is_separate { (now_s - revisit.first_s).max(0.0) } else { 0.0 };
            let ages = Recency::at(1.0, 0.0).after(gap_s, revisit.writes_per_s).at_most(gap_s);
            let last = LastChange::at(ages, revisit.last.changes_per_s);
            let refreshed = at_least_one(revisit.writes_per_s * gap_s.min(buffers.keeps_s));
            let kept = if gap_s < buffers.keeps_s { revisit.resident } else { 0.0 };
            let resident = if stays_in_ring { 1.0 } else { kept.max(refreshed) };
            let mut logged = 1.0;
            if is_separate {
                scan.read(revisit.pages, resident, revisit.density);
                let dirty = ratio(last.dirty_of_written(buffers), ages.resident(buffers)).min(1.0);
                scan.change(revisit.pages, resident, resident * dirty);
                let (first, again) = (revisit.unlogged_pages, revisit.pages - revisit.unlogged_pages);
                scan.log_pages(Phase::VacuumHeap, first, revisit.content_bytes, revisit.last, length_s);
                logged -= scan.log_pages(Phase::VacuumHeap, again, revisit.content_bytes, last, length_s);
                // Its own WAL brings checkpoints on.
                let by_own = if buffers.logs_images { logged * by_own_wal.min(1.0 - refreshed) } else { 0.0 };
                log_images(&mut scan.meter, again * by_own, revisit.content_bytes);
                logged -= by_own;
            }
            if is_separate || !rules.prune_freezes {
                log_records(&mut scan.meter, revisit.pages, rules.wal.free_pointers.into());
            }
            let becoming_visible =
                revisit.pages * revisit.becoming_visible * (1.0 - at_least_one(revisit.writes_per_s * now_s));
            log_records(
                &mut scan.meter,
                if rules.prune_sets_visibility { 0.0 } else { becoming_visible },
                VISIBLE_RECORD_BYTES.into(),
            );
            scan.meter.hits += revisit.pages;
            scan.meter.wal_bytes += OFFSET_BYTES * revisit.items * logged;
            scan.meter.tuple_work_ns += (revisit.items + revisit.live) * scan.costs().line_pointer_ns;
            let at_s = if is_separate { now_s } else { revisit.first_s };
            let pages = revisit.pages * revisit.becoming_visible * (1.0 - at_least_one(revisit.writes_per_s * at_s));
            self.settings.push(Setting { pages, at_s, writes_per_s: revisit.writes_per_s });
        }
    }

    /// The pages that are all-visible thanks to a vacuum of some length, on average while it runs.
    pub(crate) fn visible_meanwhile(&self, length_s: f64) -> f64 {
        let seconds = |setting: &Setting| {
            (length_s - setting.at_s) * before_first(setting.writes_per_s * (length_s - setting.at_s))
        };
        ratio(self.settings.iter().map(|setting| setting.pages * seconds(setting)).sum(), length_s)
    }
}

impl Heap {
    /// How far through the heap a scan has come when it meets the average write.
    pub(crate) fn place_of_writes(&self) -> f64 {
        let (mut pages, mut writes, mut places) = (0.0, 0.0, 0.0);
        for segment in &self.segments {
            let own = segment.sums.rates.writes + segment.sums.rates.swept;
            (pages, writes, places) =
                (pages + segment.pages(), writes + own, places + own * (pages + segment.pages() / 2.0));
        }
        ratio(places, writes * pages)
    }

    /// Prices ANALYZE's reading of a share of the pages. It sets the hint bits of those that have been written since
    /// the last scan, which began so many seconds ago.
    pub(crate) fn sample(&self, share: f64, hinted_ago_s: f64, scan: &mut Scan<'_>) {
        for segment in &self.segments {
            let (sums, pages) = (&segment.sums, segment.pages());
            let (writes_per_s, visits_per_s) =
                (segment.per_page(sums.rates.writes), segment.per_page(sums.rates.visits));
            let resident =
                segment.per_page(sums.used.pages).min(1.0) * sums.used.after(0.0, visits_per_s).resident(scan.buffers);
            let written = sums.changes.written;
            let in_order = (written.pages * (hinted_ago_s / scan.cycle_s).min(1.0)).max(NOTHING);
            let unhinted = in_order.max(pages * at_least_one(writes_per_s * hinted_ago_s));
            scan.read(pages * share, resident, share);
            if written.pages > NOTHING {
                let last = LastChange::at(written.after(0.0, 0.0), writes_per_s);
                // The pages that are still in shared buffers are the ones that were written last.
                let among_unhinted = |of_written: f64| (of_written * written.pages / unhinted).min(1.0);
                let resident = last.written_ages.resident(scan.buffers);
                let dirty = among_unhinted(resident) * ratio(last.dirty_of_written(scan.buffers), resident);
                scan.change(unhinted * share, among_unhinted(resident), dirty);
                let images = if scan.buffers.logs_hints { unhinted * share * last.unlogged(scan.buffers) } else { 0.0 };
                log_images(&mut scan.meter, images, segment.content_bytes());
            }
            scan.meter.tuple_work_ns +=
                share * (segment.rows.count() + sums.garbage.held) * scan.costs().sample_tuple_ns;
        }
    }
}

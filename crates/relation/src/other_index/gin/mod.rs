//! A GIN index: its pending list, and what merging that and vacuuming cost. Mirrors `ginfast.c` and `ginvacuum.c`.
//!
//! An insert only appends its keys to the pending list. Vacuum, an automatic ANALYZE, or the insert that takes the list
//! past 4 MB merges it into the trees, with one descent for each distinct key. The list's pages are then free for the
//! next list or for a split, so the file is as long as the trees and the list have ever been together.
//!
//! All figures are at real size. In shared buffers, the file is taken to hold the entry tree first, then the posting
//! trees, the pending list and the free pages. `fastupdate` and `gin_pending_list_limit` have their defaults.

use vacsim_btree::{DeadTids, IndexStats};
use vacsim_buffers::{FileId, Io, PageRef};
use vacsim_pg::page::BlockNumber;

use super::IndexWork;
use super::gin_size::{Contents, EntryLeaves, Keys, PAGE_BYTES, with_inner_pages};
use crate::IndexPass;
use crate::values::{mix, unit};

mod at_once;

/// `gin_pending_list_limit`, in pages.
const PENDING_LIMIT_PAGES: f64 = 4096.0 * 1024.0 / PAGE_BYTES;
/// `GIN_NDELETE_AT_ONCE`.
const PAGES_PER_DELETE_RECORD: f64 = 16.0;
const PENDING_RECORD_BYTES: u32 = 130;
const RECORD_BYTES: u32 = 52;
/// A posting list is logged in segments of about this size.
const SEGMENT_BYTES: f64 = 256.0;
/// How unevenly the leaves of a new entry tree fill, times the root of the keys on each.
const BUILT_SPREAD: f64 = 2.5;
/// Simulated keys that one step of a vacuum merges.
const KEYS_PER_STEP: f64 = 64.0;

#[derive(Clone, Debug)]
pub(crate) struct Gin {
    file: FileId,
    weight: f64,
    keys: Keys,
    /// The real size over the modelled one, if the index was given fewer pages than it seems to need.
    shrink: f64,
    /// Heap tuples in the trees: now, at the most, and ever. And those in the pending list.
    rows: f64,
    peak_rows: f64,
    rows_ever: f64,
    pending_rows: f64,
    /// What the trees hold at that peak, and what a posting tree held when it was built.
    contents: Contents,
    built_tree_bytes: f64,
    entry_leaves: EntryLeaves,
    /// Pages of the entry tree with the metapage, of the posting trees, and of the file.
    entry_pages: f64,
    posting_pages: f64,
    pages: f64,
    draws: u64,
}

/// Keys of the pending list that are yet to be added to the trees, in simulated keys.
#[derive(Clone, Copy, Debug, Default)]
struct Merge {
    keys: f64,
    done: f64,
    /// Bytes of new TIDs for each key.
    added_bytes: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct GinScan {
    merge: Merge,
    block: BlockNumber,
    /// The share of the TIDs that are dead.
    dead_share: f64,
}

impl Gin {
    pub(super) fn new(keys: Keys, file: FileId, weight: f64) -> Self {
        Self {
            file,
            weight,
            keys,
            shrink: 1.0,
            rows: 0.0,
            peak_rows: 0.0,
            rows_ever: 0.0,
            pending_rows: 0.0,
            contents: Contents::default(),
            built_tree_bytes: 0.0,
            entry_leaves: EntryLeaves::new(1.0, 1.0),
            entry_pages: 2.0,
            posting_pages: 0.0,
            pages: 2.0,
            draws: 0,
        }
    }

    /// CREATE INDEX. With `real_pages`, an index of that size which has been in use.
    pub(super) fn build(&mut self, rows: f64, real_pages: Option<f64>, heap_pages: f64) {
        if rows > 0.0 && heap_pages > 0.0 {
            self.keys.rows_per_heap_page = rows / heap_pages;
        }
        (self.rows, self.peak_rows, self.rows_ever) = (rows, rows, rows);
        let (contents, packed) = (self.keys.contents(rows, rows), self.packed_pages(rows));
        let pages = real_pages.unwrap_or(packed).max(2.0);
        // Of any pages beyond those, a pending list's worth are free, and the trees have room in the others.
        let stretch = (pages - (pages - packed).clamp(0.0, PENDING_LIMIT_PAGES)) / packed;
        let leaves = contents.built_leaves();
        let spread = if real_pages.is_some() { 1.0 } else { BUILT_SPREAD / (contents.keys / leaves).sqrt() };
        self.entry_leaves =
            EntryLeaves::new(leaves * stretch.max(1.0), if leaves > 1.0 { spread.min(1.0) } else { 1.0 });
        (self.shrink, self.built_tree_bytes) = (stretch.min(1.0), contents.tree_bytes);
        self.posting_pages = stretch * contents.posting_pages(contents.tree_bytes, 0.0);
        self.resize();
        self.pages = self.tree_pages().max(real_pages.unwrap_or(0.0));
    }

    pub(super) fn packed_pages(&self, rows: f64) -> f64 {
        let contents = self.keys.contents(rows, rows);
        let entry_pages = with_inner_pages(contents.built_leaves().round(), self.fanout());
        (1.0 + self.shrink * (entry_pages + contents.posting_pages(contents.tree_bytes, 0.0))).round().max(2.0)
    }

    pub(super) fn real_pages(&self) -> f64 {
        self.pages
    }

    pub(super) fn page_ref(&self, block: BlockNumber) -> PageRef {
        let weight = (self.pages - f64::from(block) * self.weight).clamp(1.0, self.weight);
        PageRef { file: self.file, block, weight }
    }

    /// Adds one simulated row to the pending list.
    pub(super) fn insert(&mut self, io: &mut Io<'_>) {
        self.pending_rows += self.weight;
        let end = self.tree_pages() + self.pending_pages();
        self.extend_to(end, io);
        io.hits(2.0 * self.weight);
        io.record(self.weight, PENDING_RECORD_BYTES + self.pending_row_bytes() as u32);
        io.rebuild(self.page_at(end - 1.0));
        if self.pending_pages() > PENDING_LIMIT_PAGES {
            self.merge_pending(io);
        }
    }

    /// Moves the whole pending list into the trees.
    pub(super) fn merge_pending(&mut self, io: &mut Io<'_>) {
        let mut merge = self.begin_merge(io);
        while self.merge_some(&mut merge, io).is_some() {}
    }

    pub(super) fn begin_pass(&mut self, pass: IndexPass, indexed_share: f64, io: &mut Io<'_>) -> GinScan {
        let (merge, dead) = match pass {
            IndexPass::BulkDelete(dead) => (self.begin_merge(io), dead as f64 * self.weight * indexed_share),
            IndexPass::Cleanup { after_round: false } => (self.begin_merge(io), 0.0),
            IndexPass::Cleanup { after_round: true } => (Merge::default(), 0.0),
        };
        let dead_share = (dead / self.rows.max(1.0)).min(1.0);
        self.rows *= 1.0 - dead_share;
        GinScan { merge, block: 0, dead_share }
    }

    /// Merges some keys or reads one page, and returns the delay points that this has; none at the end.
    pub(super) fn scan_next(&mut self, scan: &mut GinScan, dead: Option<DeadTids<'_>>, io: &mut Io<'_>) -> Option<f64> {
        if let Some(keys) = self.merge_some(&mut scan.merge, io) {
            return Some(keys);
        }
        // Bulk deletion follows the trees, while cleanup reads the whole file.
        let (place, tree_pages) = (f64::from(scan.block) * self.weight, self.tree_pages());
        if place >= if dead.is_some() { tree_pages } else { self.pages } {
            return None;
        }
        let page = self.page_ref(scan.block);
        scan.block += 1;
        io.read_in_ring(page);
        if let Some(dead) = dead {
            self.vacuum_page(page, place < self.entry_pages, scan.dead_share, dead, io);
        } else if place >= tree_pages {
            // It is recorded in the free space map.
            io.hits(page.weight);
        }
        Some(page.weight)
    }

    pub(super) fn end_pass(&self, stats: &mut IndexStats) {
        let free = (self.pages - self.tree_pages() - self.pending_pages()).max(0.0);
        (stats.pages, stats.deleted, stats.reusable) = (self.pages, free, free);
    }

    fn vacuum_page(&mut self, page: PageRef, is_entry: bool, dead_share: f64, dead: DeadTids<'_>, io: &mut Io<'_>) {
        let (tids, bytes) = self.page_contents(is_entry);
        io.work(page.weight * tids * (dead.outside_ns + dead.ordered_ns));
        self.draws += 1;
        if unit(mix(self.draws)) < -(-tids * dead_share).exp_m1() {
            io.record(page.weight, RECORD_BYTES);
            if is_entry {
                io.image(page.weight, bytes);
                io.rebuild(page);
            } else {
                io.change(page, bytes, bytes);
            }
        }
    }

    /// Reads and frees the pending list, and makes room in the trees for its rows.
    fn begin_merge(&mut self, io: &mut Io<'_>) -> Merge {
        let (first, pending_pages, before) = (self.tree_pages(), self.pending_pages(), self.contents);
        let rows = std::mem::take(&mut self.pending_rows);
        if rows == 0.0 {
            return Merge::default();
        }
        for block in self.page_at(first).block..=self.page_at(first + pending_pages - 1.0).block {
            io.read(self.page_ref(block));
            io.rebuild(self.page_ref(block));
        }
        // Each page is read again to be deleted, and is recorded in the free space map.
        io.hits(2.0 * pending_pages);
        io.record((pending_pages / PAGES_PER_DELETE_RECORD).ceil(), PENDING_RECORD_BYTES);
        self.add_to_trees(rows);
        // The list's pages are freed only after the splits.
        self.extend_to(self.tree_pages() + pending_pages, io);
        let splits = self.tree_pages() - first;
        io.image(2.0 * splits, (PAGE_BYTES / 2.0) as u32);
        io.record(splits, RECORD_BYTES);
        let added_bytes = (self.contents.tree_bytes - before.tree_bytes).max(0.0);
        Merge { keys: (self.keys.among(rows) / self.weight).ceil(), done: 0.0, added_bytes }
    }

    /// Adds the next few keys, which come in order, and returns their real number; none once all are added.
    fn merge_some(&mut self, merge: &mut Merge, io: &mut Io<'_>) -> Option<f64> {
        let count = (merge.keys - merge.done).min(KEYS_PER_STEP);
        let Contents { keys, entry_bytes, posting_trees, .. } = self.contents;
        let inner_levels = self.entry_leaves.count().log(self.fanout()).ceil();
        let content_bytes = (entry_bytes / self.entry_pages).min(PAGE_BYTES) as u32;
        for _ in 0..count as u32 {
            let progress = merge.done / merge.keys;
            merge.done += 1.0;
            let leaf = self.page_at(progress * self.entry_pages);
            io.hits(self.weight * inner_levels);
            io.read(leaf);
            io.record(self.weight, RECORD_BYTES);
            if unit(mix(merge.done as u64)) * keys < posting_trees {
                let leaf = self.page_at(self.entry_pages + progress * self.posting_pages);
                io.hits(self.weight);
                io.read(leaf);
                io.change(leaf, (SEGMENT_BYTES + merge.added_bytes) as u32, (0.75 * PAGE_BYTES) as u32);
            } else {
                io.change(leaf, (entry_bytes / keys.max(1.0)) as u32, content_bytes);
            }
        }
        (count > 0.0).then_some(count * self.weight)
    }

    pub(super) fn pass_through(&mut self, rows: f64) {
        let free_pages = self.pages - self.tree_pages();
        self.rows_ever += rows;
        self.resize();
        self.pages = self.pages.max(self.tree_pages() + free_pages.min(PENDING_LIMIT_PAGES));
    }

    fn add_to_trees(&mut self, rows: f64) {
        (self.rows, self.rows_ever) = (self.rows + rows, self.rows_ever + rows);
        self.peak_rows = self.peak_rows.max(self.rows);
        self.resize();
    }

    /// The TIDs and the bytes on a page of the entry tree, or of a posting tree.
    fn page_contents(&self, is_entry: bool) -> (f64, u32) {
        let Contents { keys, entry_bytes, posting_trees, tree_bytes } = self.contents;
        let (all_tids, in_trees) = (self.peak_rows * self.keys.per_row, (posting_trees / keys.max(1.0)).min(1.0));
        let (tids, bytes) = match is_entry {
            true => (all_tids * (1.0 - in_trees) / self.entry_pages, entry_bytes / self.entry_pages),
            false => (all_tids * in_trees / self.posting_pages, posting_trees * tree_bytes / self.posting_pages),
        };
        (tids, (bytes * self.shrink).min(PAGE_BYTES) as u32)
    }

    fn resize(&mut self) {
        self.contents = self.keys.contents(self.peak_rows, self.rows_ever);
        self.entry_leaves.grow_to(self.contents.entry_bytes);
        let entry_pages = with_inner_pages(self.entry_leaves.count(), self.fanout());
        self.entry_pages = 1.0 + (self.shrink * entry_pages).round().max(1.0);
        let churn = self.rows_ever / self.peak_rows.max(1.0) - 1.0;
        let posting_pages = self.shrink * self.contents.posting_pages(self.built_tree_bytes, churn.max(0.0));
        self.posting_pages = self.posting_pages.max(posting_pages).round();
    }

    fn extend_to(&mut self, pages: f64, io: &mut Io<'_>) {
        let blocks_before = (self.pages / self.weight).ceil() as BlockNumber;
        self.pages = self.pages.max(pages);
        for block in blocks_before..(self.pages / self.weight).ceil() as BlockNumber {
            io.extend(self.page_ref(block));
        }
    }

    /// Children of an inner page of the entry tree, which is half full.
    fn fanout(&self) -> f64 {
        (PAGE_BYTES / 2.0 / (self.keys.bytes + 4.0)).max(2.0)
    }

    fn tree_pages(&self) -> f64 {
        self.entry_pages + self.posting_pages
    }

    fn pending_row_bytes(&self) -> f64 {
        self.keys.per_row * (self.keys.bytes + 4.0)
    }

    /// The keys of one row share a page only if all of them fit on it.
    fn pending_pages(&self) -> f64 {
        let share = self.pending_row_bytes() / PAGE_BYTES;
        (self.pending_rows * if share > 1.0 { share.ceil() } else { share.recip().floor().recip() }).ceil()
    }

    fn page_at(&self, real_page: f64) -> PageRef {
        self.page_ref((real_page / self.weight) as BlockNumber)
    }
}

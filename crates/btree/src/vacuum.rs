//! Bulk deletion and cleanup. Mirrors `btvacuumscan`, `btvacuumpage` and `btvacuumcleanup`.

use vacsim_buffers::{Io, PageRef};
use vacsim_pg::Xid;
use vacsim_pg::page::{BlockNumber, PAGE_BYTES};
use vacsim_tidstore::{Tid, TidSet};

use crate::node::NONE;
use crate::{BTree, Entry};

/// The record of a leaf that vacuum has changed, without its offsets.
pub const VACUUM_RECORD_BYTES: u32 = 50;

/// The dead TIDs of one round, and what a real lookup in them costs.
#[derive(Clone, Copy)]
pub struct DeadTids<'a> {
    /// The TIDs.
    pub set: &'a dyn TidSet,
    /// Their lowest and highest block.
    pub blocks: (BlockNumber, BlockNumber),
    /// Nanoseconds for a TID outside that range.
    pub outside_ns: f64,
    /// The same for one within it, next to the one before.
    pub ordered_ns: f64,
    /// The same, far from the one before.
    pub shuffled_ns: f64,
}

/// The XIDs that decide when a deleted page can be used again.
#[derive(Clone, Copy, Debug)]
pub struct Recycling {
    /// The next XID, which is stamped on a page that is deleted now.
    pub next: Xid,
    /// The horizon.
    pub horizon: Xid,
}

/// An index's line in the log entry, at real size.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct IndexStats {
    /// Its size at the last scan.
    pub pages: f64,
    /// Pages deleted by this vacuum.
    pub newly_deleted: f64,
    /// All deleted pages.
    pub deleted: f64,
    /// Those that the last scan recorded as free.
    pub reusable: f64,
}

/// What the tree itself remembers of vacuum.
#[derive(Clone, Debug, Default)]
pub(crate) struct Progress {
    scans: u32,
    /// The block that a running scan reads next; 0 if none is running.
    next_block: BlockNumber,
    /// Pages behind the scan that a split has moved unseen entries to.
    revisit: Vec<BlockNumber>,
    /// The metapage's count of deleted pages that were not yet reusable, and the oldest of their XIDs.
    waiting: u32,
    oldest_safexid: Option<Xid>,
}

impl Progress {
    pub(crate) fn note_split(&mut self, block: BlockNumber, new: BlockNumber) {
        if new < self.next_block && (block >= self.next_block || self.revisit.contains(&block)) {
            self.revisit.push(new);
        }
    }
}

/// One scan of an index, a page at a time.
#[derive(Clone, Debug, Default)]
pub struct BulkDelete {
    deleted: Vec<BlockNumber>,
    reusable: u32,
    tids: Vec<Tid>,
    found: Vec<bool>,
}

impl BTree {
    /// Starts a scan.
    pub fn begin_scan(&mut self) -> BulkDelete {
        self.progress.scans += 1;
        self.progress.next_block = 1;
        self.progress.revisit.clear();
        BulkDelete::default()
    }

    /// Forgets a scan that was cancelled.
    pub fn abandon_scan(&mut self) {
        self.progress.next_block = 0;
    }

    /// Vacuums the next page, and returns the real pages that it stands for; none at the end of the file.
    pub fn scan_next(
        &mut self,
        scan: &mut BulkDelete,
        dead: Option<DeadTids<'_>>,
        xids: Recycling,
        io: &mut Io<'_>,
    ) -> Option<f64> {
        let block = self.progress.revisit.pop().or_else(|| {
            let block = self.progress.next_block;
            self.progress.next_block += 1;
            (block < self.blocks()).then_some(block)
        })?;
        let real_pages = self.size_of(block);
        io.read_in_ring(PageRef { weight: real_pages, ..self.page_ref(block) });
        if self.node(block).is_leaf() {
            if let Some(dead) = dead {
                self.vacuum_leaf(block, scan, dead, io);
            }
            if self.node(block).entries.is_empty() {
                self.delete_pages(block, xids.next, &mut scan.deleted, io);
            }
        } else {
            self.recycle(block, scan, xids.horizon, io);
        }
        Some(real_pages)
    }

    /// Ends a scan, and brings the vacuum's figures up to date.
    pub fn end_scan(&mut self, mut scan: BulkDelete, horizon: Xid, stats: &mut IndexStats, io: &mut Io<'_>) {
        self.progress.next_block = 0;
        let deleted = std::mem::take(&mut scan.deleted);
        if self.rules.recycles_in_same_scan {
            deleted.iter().for_each(|block| self.recycle(*block, &mut scan, horizon, io));
        }
        if scan.reusable > 0 {
            self.free_space.refresh(0..self.blocks());
            io.hits(3.0 + f64::from(self.map_ref(self.blocks()).block) * self.map_ref(0).weight);
        }
        stats.pages = self.real_pages();
        stats.newly_deleted += deleted.len() as f64 * self.weight;
        stats.reusable = f64::from(scan.reusable) * self.weight;
        stats.deleted = self.deleted_pages().max(stats.reusable);
    }

    /// Reads the metapage, and says whether cleanup must scan an index that had no bulk deletion.
    pub fn needs_cleanup_scan(&self, horizon: Xid, io: &mut Io<'_>) -> bool {
        io.read(self.page_ref(NONE));
        if self.rules.recycles_in_same_scan {
            self.progress.waiting > self.blocks() / 20
        } else {
            self.progress.oldest_safexid.is_some_and(|safexid| safexid < horizon)
        }
    }

    /// Saves in the metapage what the last scan left for a later one.
    pub fn save_cleanup_info(&mut self, io: &mut Io<'_>) {
        let unrecorded = self.nodes.iter().filter(|node| node.recorded_by != self.progress.scans);
        let (waiting, oldest) = unrecorded
            .filter_map(|node| node.safexid)
            .fold((0, Xid::NEVER), |(count, oldest), safexid| (count + 1, oldest.min(safexid)));
        self.progress.oldest_safexid = (waiting > 0).then_some(oldest);
        io.read(self.page_ref(NONE));
        // 13 also saves the heap's tuple count, which changes nearly every time.
        if std::mem::replace(&mut self.progress.waiting, waiting) != waiting || !self.rules.recycles_in_same_scan {
            io.record(1.0, self.rules.wal.btree_meta);
            io.rebuild(self.page_ref(NONE));
        }
    }

    fn vacuum_leaf(&mut self, leaf: BlockNumber, scan: &mut BulkDelete, dead: DeadTids<'_>, io: &mut Io<'_>) {
        let real_pages = self.size_of(leaf);
        let (weight, shape, node) = (self.weight, self.shape, self.node_mut(leaf));
        let ((low, high), entries) = (node.heap_blocks, node.entries.len() as f64);
        io.work(weight * entries * dead.outside_ns);
        if node.entries.is_empty() || high < dead.blocks.0 || low > dead.blocks.1 {
            return;
        }
        let span = f64::from(high - low) + 1.0;
        let within = (f64::from(high.min(dead.blocks.1) - low.max(dead.blocks.0)) + 1.0) / span;
        node.settle();
        scan.tids.clear();
        scan.tids.extend(node.entries.iter().map(|entry| entry.tid()));
        let shuffled = scan.tids.windows(2).filter(|pair| pair[1].block < pair[0].block).count() as f64 > entries / 8.0;
        scan.found.resize(scan.tids.len(), false);
        dead.set.contains_batch(&scan.tids, &mut scan.found);
        let removed = scan.found.iter().filter(|found| **found).count() as f64;
        let is_listed = |(pair, found): &(&[Entry], &bool)| **found & (pair[0].continues() | pair[1].continues());
        let listed = if removed > 0.0 && node.has_lists(&shape) {
            node.entries.windows(2).zip(&scan.found).filter(is_listed).count() as f64
        } else {
            0.0
        };
        let lookup_ns = if shuffled { dead.shuffled_ns } else { dead.ordered_ns };
        let removing_ns = removed * io.costs().removal_ns + listed * io.costs().posting_removal_ns;
        io.work(weight * (entries * within * lookup_ns + removing_ns));
        if removed > 0.0 {
            // A leaf that is still filling stands for fewer real ones.
            self.weight = real_pages;
            self.remove_entries(leaf, &scan.found, VACUUM_RECORD_BYTES, io);
            self.weight = weight;
        }
    }

    fn recycle(&mut self, block: BlockNumber, scan: &mut BulkDelete, horizon: Xid, io: &mut Io<'_>) {
        let (scans, node) = (self.progress.scans, self.node_mut(block));
        if node.safexid.is_some_and(|safexid| safexid < horizon) && node.recorded_by != scans {
            node.recorded_by = scans;
            scan.reusable += 1;
            self.record_in_map(block, PAGE_BYTES, io);
        }
    }
}

//! CREATE INDEX. Mirrors `_bt_load` and `_bt_buildadd`, which write outside shared buffers.

use std::f64::consts::SQRT_2;

use vacsim_pg::Xid;
use vacsim_pg::page::{BlockNumber, LINE_POINTER_BYTES, PAGE_BYTES, fillfactor_reserve};

use crate::BTree;
use crate::entry::{BUILD_POSTING_BYTES, Entry, USABLE_BYTES, tuples};
use crate::node::{NONE, Node};

const BTREE_NONLEAF_FILLFACTOR: u32 = 70;
/// The emptiest that the leaves of a used index are taken to be. Any more of its pages are taken to be free.
const MIN_FILL: f64 = 0.1;
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

/// The state of a tree that has been in use.
#[derive(Clone, Copy, Debug)]
pub struct Used {
    /// Its pages, without deleted ones.
    pub blocks: BlockNumber,
    /// The share of its leaves that are anywhere between their last split and their next.
    pub uneven: f64,
}

impl BTree {
    /// Fills an empty tree with the entries of live and of dead tuples. With `used`, the leaves are filled unevenly so
    /// that it comes to about that size. Dead entries that it has no room for have been deleted to avoid splits.
    pub fn build(&mut self, mut entries: Vec<Entry>, dead: Vec<Entry>, used: Option<Used>) {
        let leaves_given = used.map(|used| (f64::from(used.blocks) * 0.996 - 2.0).max(1.0));
        entries.sort_unstable();
        let mut leaves_full = self.merge_equal_keys(&mut entries);
        if !dead.is_empty() {
            let built_fill = f64::from(self.shape.fillfactor) / 100.0;
            let room = leaves_given.filter(|_| leaves_full > 0.0).map(|leaves| leaves * built_fill / leaves_full - 1.0);
            let kept = room.map_or(1.0, |room| room * entries.len() as f64 / dead.len() as f64);
            let is_kept = |(at, _): &(usize, Entry)| (*at as f64 * GOLDEN_RATIO).fract() < kept;
            entries.iter_mut().for_each(|entry| entry.set_continues(false));
            entries.extend(dead.into_iter().enumerate().filter(is_kept).map(|(_, entry)| entry));
            entries.sort();
            leaves_full = self.merge_equal_keys(&mut entries);
        }
        let mean_fill = leaves_given.map(|leaves| (leaves_full / leaves).clamp(MIN_FILL, 1.0));
        let uneven = used.map_or(0.0, |used| used.uneven);
        let (mut fill, mut leaves_closed) = (mean_fill, 0.0);

        // The page being filled on each level.
        let mut open = Vec::new();
        let (mut last_tids, mut count) = (0, 0);
        for tuple in tuples(&entries) {
            if open.is_empty() {
                open.push(self.start_page(0, NONE));
            }
            let bytes = self.shape.posting_bytes(tuple.len());
            let free = self.node(open[0]).free_bytes().saturating_sub(8);
            let last_list_bytes = self.shape.posting_bytes(last_tids.max(1)) - self.shape.tuple_bytes;
            if count >= 2 && (free < bytes + 8 || free + last_list_bytes < self.leaf_reserve(fill, uneven)) {
                self.close_page(&mut open, 0, last_tids);
                count = 1;
                // Whole entries never fill a leaf exactly, so the later leaves make up for the earlier ones.
                leaves_closed += 1.0;
                fill = mean_fill.zip(leaves_given).map(|(mean, leaves)| {
                    (leaves_full / (leaves - leaves_closed).max(1.0)).clamp(mean * 0.95, (mean * 1.05).min(1.0))
                });
            }
            leaves_full -= f64::from(bytes + LINE_POINTER_BYTES) / f64::from(USABLE_BYTES);
            let leaf = self.node_mut(open[0]);
            leaf.entries.extend_from_slice(tuple);
            leaf.used_bytes += bytes + LINE_POINTER_BYTES;
            (last_tids, count) = (tuple.len(), count + 1);
        }
        if let (Some(&leaf), Some(&root)) = (open.first(), open.last()) {
            (self.rightmost, self.root) = (leaf, root);
            self.nodes[leaf as usize].recount(&self.shape);
        }
        if mean_fill.is_some_and(|fill| fill <= MIN_FILL) {
            self.add_free_pages(used.map_or(0, |used| used.blocks));
        }
    }

    /// Makes posting lists of sorted entries, and returns the leaves that they would fill completely.
    fn merge_equal_keys(&self, entries: &mut [Entry]) -> f64 {
        if self.shape.deduplicates && !self.shape.unique {
            let max_tids = self.shape.tids_within(BUILD_POSTING_BYTES);
            for list in entries.chunk_by_mut(|a, b| a.key == b.key).flat_map(|run| run.chunks_mut(max_tids)) {
                list[1..].iter_mut().for_each(|entry| entry.set_continues(true));
            }
        }
        let bytes = |tuple: &[Entry]| f64::from(self.shape.posting_bytes(tuple.len()) + LINE_POINTER_BYTES);
        tuples(entries).map(bytes).sum::<f64>() / f64::from(USABLE_BYTES)
    }

    fn leaf_reserve(&self, fill: Option<f64>, uneven: f64) -> u32 {
        let Some(mean) = fill else { return fillfactor_reserve(self.shape.fillfactor) };
        // An uneven leaf is anywhere between its last split and its next. The others make up the mean.
        let (reach, place) = ((2.0 * (1.0 - mean)).min(0.5), (f64::from(self.blocks()) * SQRT_2).fract());
        let uneven = uneven.min((mean - MIN_FILL) / (1.0 - reach / 2.0 - MIN_FILL));
        if place < uneven {
            return (reach * place / uneven * f64::from(USABLE_BYTES)) as u32;
        }
        let mean = (mean - uneven * (1.0 - reach / 2.0)) / (1.0 - uneven);
        // An index that is as full as it was built has only been appended to, which leaves its leaves even.
        let unevenness =
            (1.0 - mean).min(mean / 3.0).min(2.0 * (f64::from(self.shape.fillfactor) / 100.0 - mean).max(0.0));
        let spread = unevenness * (2.0 * (f64::from(self.blocks()) * GOLDEN_RATIO).fract() - 1.0);
        ((1.0 - mean - spread) * f64::from(USABLE_BYTES)) as u32
    }

    /// Adds pages that have been deleted and can be used again, until there are so many `blocks`.
    pub fn add_free_pages(&mut self, blocks: BlockNumber) {
        for block in self.blocks()..blocks {
            self.nodes.push(Node { safexid: Some(Xid(0)), ..Node::default() });
            self.free_space.record(block, PAGE_BYTES);
            self.deleted += 1;
        }
        self.free_space.refresh(0..blocks);
    }

    fn start_page(&mut self, level: u8, left: BlockNumber) -> BlockNumber {
        self.nodes.push(Node { left, ..Node::at_level(level) });
        self.blocks() - 1
    }

    /// Ends the open page of a level. Its last item, of `moving` entries, goes on to the next page.
    fn close_page(&mut self, open: &mut Vec<BlockNumber>, level: usize, moving: usize) {
        let (old, shape) = (open[level], self.shape);
        let new = self.start_page(level as u8, old);
        let node = self.node_mut(old);
        let entries = node.entries.split_off(node.entries.len() - moving);
        let children = node.children.split_off(node.children.len().saturating_sub(1));
        let pivot = if level == 0 { shape.pivot(node.entries[node.entries.len() - 1], entries[0]) } else { entries[0] };
        (node.high, node.right) = (Some(pivot), new);
        node.entries.shrink_to_fit();
        node.recount(&shape);
        children.iter().for_each(|child| self.node_mut(*child).parent = new);
        let node = self.node_mut(new);
        (node.entries, node.children, node.low) = (entries, children, pivot);
        node.recount(&shape);
        open[level] = new;

        if open.len() == level + 1 {
            open.push(self.start_page(level as u8 + 1, NONE));
            self.add_downlink(open, level + 1, Entry::before(0), old);
        }
        self.add_downlink(open, level + 1, pivot, new);
    }

    fn add_downlink(&mut self, open: &mut Vec<BlockNumber>, level: usize, pivot: Entry, child: BlockNumber) {
        let (parent, bytes) = (self.node(open[level]), self.shape.pivot_bytes(pivot));
        let free = parent.free_bytes().saturating_sub(8);
        if parent.children.len() >= 3 && free < bytes.max(fillfactor_reserve(BTREE_NONLEAF_FILLFACTOR)) {
            self.close_page(open, level, 1);
        }
        let parent = self.node_mut(open[level]);
        parent.used_bytes += if parent.children.is_empty() { 8 + LINE_POINTER_BYTES } else { bytes };
        parent.entries.push(pivot);
        parent.children.push(child);
        self.node_mut(child).parent = open[level];
    }
}

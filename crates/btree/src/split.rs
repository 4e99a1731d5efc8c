//! Splitting a page. Mirrors `_bt_findsplitloc`, `_bt_split` and `_bt_insert_parent`.
//!
//! An inner page splits by the count of its children, without a search for a short pivot.

use vacsim_buffers::Io;
use vacsim_pg::Xid;
use vacsim_pg::page::{BlockNumber, LINE_POINTER_BYTES};

use crate::BTree;
use crate::entry::{Entry, Shape, USABLE_BYTES, tuples};
use crate::node::{NONE, Node};

const SPLIT_RECORD_BYTES: u32 = 72;
const DOWNLINK_RECORD_BYTES: u32 = 56;
/// How full a split leaves a leaf whose keys are all equal.
pub const SINGLE_VALUE_SHARE: f64 = 0.96;
const RIGHTMOST_INNER_SHARE: f64 = 0.7;
/// How far from the best balance a split may move for a shorter pivot, as a share of the page's data.
const LEAF_SPLIT_DISTANCE: f64 = 0.05;

/// A place between two tuples at which both halves fit.
#[derive(Clone, Copy)]
struct SplitPoint {
    /// Entries and tuples to its left.
    entries: usize,
    tuples: usize,
    left_free: f64,
    right_free: f64,
    columns: u8,
}

/// The point that best leaves `share` of the bytes on the left.
fn most_even(points: impl Iterator<Item = SplitPoint>, share: f64) -> Option<SplitPoint> {
    points.min_by_key(|point| (share * point.left_free - (1.0 - share) * point.right_free).abs() as u32)
}

fn split_points(leaf: &Node, shape: &Shape) -> Vec<SplitPoint> {
    let (mut points, mut entries, mut left_bytes) = (Vec::new(), 0, 0);
    for (count, tuple) in tuples(&leaf.entries).enumerate() {
        let left_free = f64::from(USABLE_BYTES) - f64::from(left_bytes + shape.key_bytes + 8 + LINE_POINTER_BYTES);
        let right_free = f64::from(USABLE_BYTES) - f64::from(leaf.used_bytes - left_bytes);
        if entries > 0 && left_free >= 0.0 && right_free >= 0.0 {
            let columns = shape.columns_to_tell(leaf.entries[entries - 1], tuple[0]);
            points.push(SplitPoint { entries, tuples: count, left_free, right_free, columns });
        }
        entries += tuple.len();
        left_bytes += shape.posting_bytes(tuple.len()) + LINE_POINTER_BYTES;
    }
    points
}

/// `_bt_afternewitemoff`: whether the entry at `at` looks like the next of a rising run inside one leading key.
fn continues_a_run(leaf: &Node, at: usize, shape: &Shape) -> bool {
    if at == 0 || shape.tuple_bytes > 24 || leaf.entries.iter().any(|entry| entry.continues()) {
        return false;
    }
    let (before, new) = (leaf.entries[at - 1], leaf.entries[at]);
    let (old_tid, tid) = (before.tid(), new.tid());
    let adjacent = old_tid.block == tid.block || (old_tid.block + 1 == tid.block && tid.offset == 1);
    shape.columns_to_tell(before, new) == 2 && (adjacent || at + 1 == leaf.entries.len())
}

/// The entries that stay on an overfull leaf.
fn split_point(leaf: &Node, new: Entry, shape: &Shape) -> usize {
    let points = split_points(leaf, shape);
    let all = || points.iter().copied();
    let at = leaf.entries.partition_point(|entry| *entry < new);
    let fillfactor = f64::from(shape.fillfactor) / 100.0;
    let mut share = if leaf.high.is_none() { fillfactor } else { 0.5 };
    if leaf.high.is_some() && continues_a_run(leaf, at, shape) {
        let after_new = all().find(|point| point.entries == at + 1);
        match after_new.filter(|_| (at as f64) <= fillfactor * leaf.entries.len() as f64) {
            Some(point) => return point.entries,
            None => share = fillfactor,
        }
    }
    let even = most_even(all(), share).expect("a page holds three of the largest tuples");
    let near = |point: &SplitPoint| {
        (point.left_free - even.left_free).abs() <= LEAF_SPLIT_DISTANCE * f64::from(leaf.used_bytes)
    };
    let with_columns = |columns| most_even(all().filter(near).filter(|point| point.columns == columns), share);
    if let Some(point) = with_columns(1).or_else(|| with_columns(2)) {
        return point.entries;
    }
    if let Some(boundary) = most_even(all().filter(|point| point.columns < 3), share) {
        // Falling keys beside a run of duplicates would leave one nearly empty page after another.
        let new_tuple = all().take_while(|point| point.entries <= at).last().map_or(0, |point| point.tuples);
        let falling = leaf.high.is_some() && boundary.tuples == new_tuple;
        return if falling { even.entries } else { boundary.entries };
    }
    if leaf.high.is_none_or(|high| high.key != new.key) {
        return most_even(all(), SINGLE_VALUE_SHARE).unwrap_or(even).entries;
    }
    even.entries
}

impl BTree {
    /// Splits a leaf that `new` has made overfull.
    pub(crate) fn split_leaf(&mut self, leaf: BlockNumber, new: Entry, horizon: Xid, io: &mut Io<'_>) {
        self.node_mut(leaf).settle();
        let node = self.node(leaf);
        let stay = split_point(node, new, &self.shape);
        let pivot = self.shape.pivot(node.entries[stay - 1], node.entries[stay]);
        self.split(leaf, stay, pivot, horizon, io);
    }

    fn split(&mut self, block: BlockNumber, stay: usize, pivot: Entry, horizon: Xid, io: &mut Io<'_>) {
        let shape = self.shape;
        let node = self.node_mut(block);
        let mut half = Node {
            entries: node.entries.split_off(stay),
            children: node.children.split_off(stay.min(node.children.len())),
            low: pivot,
            high: node.high.replace(pivot),
            left: block,
            right: node.right,
            has_killed: node.has_killed,
            ..Node::at_level(node.level)
        };
        node.recount(&shape);
        half.recount(&shape);
        let (beyond, half_bytes) = (half.right, half.used_bytes);
        let new = self.allocate(half, horizon, io);
        for child in self.node(new).children.clone() {
            self.node_mut(child).parent = new;
        }
        self.node_mut(block).right = new;
        io.record(self.weight, SPLIT_RECORD_BYTES + half_bytes);
        self.log_change(block, shape.key_bytes, io);
        io.rebuild(self.page_ref(new));
        if beyond != NONE {
            self.node_mut(beyond).left = new;
            io.read(self.page_ref(beyond));
            self.log_change(beyond, 0, io);
        }
        if block == self.rightmost {
            self.rightmost = new;
        }
        self.progress.note_split(block, new);
        self.add_to_parent(block, pivot, new, horizon, io);
    }

    fn add_to_parent(&mut self, left: BlockNumber, pivot: Entry, new: BlockNumber, horizon: Xid, io: &mut Io<'_>) {
        let shape = self.shape;
        if left == self.root {
            let (entries, children) = (vec![Entry::before(0)], vec![left]);
            let mut root = Node { entries, children, ..Node::at_level(self.node(left).level + 1) };
            root.recount(&shape);
            self.root = self.allocate(root, horizon, io);
            self.node_mut(left).parent = self.root;
        }
        let parent = self.node(left).parent;
        self.node_mut(new).parent = parent;
        let node = self.node_mut(parent);
        let at = 1 + node.entries[1..].partition_point(|other| *other < pivot);
        node.entries.insert(at, pivot);
        node.children.insert(at, new);
        node.used_bytes += shape.pivot_bytes(pivot);
        io.read(self.page_ref(parent));
        let node = self.node(parent);
        if node.used_bytes > USABLE_BYTES {
            let share = if node.high.is_none() { RIGHTMOST_INNER_SHARE } else { 0.5 };
            let stay = ((node.children.len() as f64 * share) as usize).max(1);
            self.split(parent, stay, node.entries[stay], horizon, io);
        } else {
            io.record(self.weight, DOWNLINK_RECORD_BYTES);
            self.log_change(parent, shape.key_bytes, io);
        }
    }
}

//! Deleting an empty leaf. Mirrors `_bt_pagedel`; both of its stages happen at once, so no page stays half-dead.

use vacsim_buffers::Io;
use vacsim_pg::Xid;
use vacsim_pg::page::BlockNumber;

use crate::BTree;
use crate::node::{NONE, Node};

/// The record that takes an empty leaf out of its parent.
pub const HALF_DEAD_RECORD_BYTES: u32 = 74;
const PAGE_REFERENCE_BYTES: u32 = 8;
/// The default `io_combine_limit`.
const READ_AHEAD_PAGES: BlockNumber = 16;

impl BTree {
    /// Deletes an empty leaf if it can go, and the empty ones to its right. Adds every page that went to `gone`.
    pub(crate) fn delete_pages(
        &mut self,
        mut leaf: BlockNumber,
        safexid: Xid,
        gone: &mut Vec<BlockNumber>,
        io: &mut Io<'_>,
    ) {
        if self.node(leaf).right == NONE {
            return;
        }
        self.read_if_any(self.node(leaf).left, io);
        io.hits(self.weight * self.height());
        while self.node(leaf).right != NONE && self.node(leaf).entries.is_empty() {
            let right = self.node(leaf).right;
            self.read_sibling(leaf, right, io);
            let Some(branch) = self.deletable_branch(leaf, io) else { return };
            self.remove_downlink(branch[branch.len() - 1], io);
            io.rebuild(self.page_ref(leaf));
            for block in branch.into_iter().rev() {
                self.unlink(block, safexid, io);
                gone.push(block);
            }
            if self.node(right).entries.is_empty() {
                self.read_sibling(leaf, right, io);
            }
            leaf = right;
        }
    }

    /// The leaf and the ancestors that go with it. A last child can go only if it is the only one.
    fn deletable_branch(&self, leaf: BlockNumber, io: &mut Io<'_>) -> Option<Vec<BlockNumber>> {
        let mut branch = vec![leaf];
        loop {
            let top = branch[branch.len() - 1];
            let block = self.node(top).parent;
            let parent = self.node(block);
            io.read(self.page_ref(block));
            if parent.children.last() != Some(&top) {
                return Some(branch);
            }
            if parent.children.len() > 1 || parent.right == NONE {
                return None;
            }
            self.read_if_any(parent.left, io);
            branch.push(block);
        }
    }

    /// Hands a page's range of keys to its right sibling.
    fn remove_downlink(&mut self, child: BlockNumber, io: &mut Io<'_>) {
        let (block, shape) = (self.node(child).parent, self.shape);
        let parent = self.node_mut(block);
        let at = parent.children.iter().position(|other| *other == child).expect("a parent knows its children");
        parent.children.remove(at);
        let pivot = parent.entries.remove(at + 1);
        parent.used_bytes -= shape.pivot_bytes(pivot);
        io.record(self.weight, HALF_DEAD_RECORD_BYTES);
        self.log_change(block, 0, io);
    }

    fn unlink(&mut self, block: BlockNumber, safexid: Xid, io: &mut Io<'_>) {
        let deleted = Node { safexid: Some(safexid), ..Node::default() };
        let Node { left, right, level, .. } = std::mem::replace(self.node_mut(block), deleted);
        self.deleted += 1;
        let references = u32::from(level > 0) + u32::from(left != NONE);
        io.record(self.weight, self.rules.wal.btree_unlink + references * PAGE_REFERENCE_BYTES - PAGE_REFERENCE_BYTES);
        if level > 0 {
            io.read(self.page_ref(block));
        }
        io.rebuild(self.page_ref(block));
        self.node_mut(right).left = left;
        if left != NONE {
            self.node_mut(left).right = right;
        }
        for sibling in [left, right].into_iter().filter(|sibling| *sibling != NONE) {
            self.read_sibling(block, sibling, io);
            self.log_change(sibling, 0, io);
        }
    }

    /// A page that the scan's read stream has pinned already is in the ring, and another look does not keep it there.
    fn read_sibling(&self, block: BlockNumber, sibling: BlockNumber, io: &mut Io<'_>) {
        if self.rules.read_streams && (block + 1..=block + READ_AHEAD_PAGES).contains(&sibling) {
            io.read_in_ring(self.page_ref(sibling));
        } else {
            io.read(self.page_ref(sibling));
        }
    }

    fn read_if_any(&self, block: BlockNumber, io: &mut Io<'_>) {
        if block != NONE {
            io.read(self.page_ref(block));
        }
    }
}

//! An adaptive radix tree of TIDs, after PostgreSQL's `tidstore.c` and `radixtree.h`.
//!
//! The key is the block number, a byte for each level, and the tree is as high as its largest key needs. The slots of
//! a bottom [node](node) hold [pages](page); those above hold nodes. Everything lives in one [arena](arena).

mod arena;
mod batch;
pub(crate) mod cpu;
mod directory;
mod iter;
mod node;
mod page;

use std::fmt;
use std::mem::take;

use arena::{Arena, NOTHING, ROOT};
use directory::Directory;
pub use iter::Iter;
use node::{Node, slot_for_insert};
use page::Page;

use crate::set::{Tid, TidSet, assert_ascending, assert_one_answer_each};

/// A set of TIDs in an adaptive radix tree. Most of its methods are those of [`TidSet`].
///
/// A lookup takes at most four steps and a bit test, whatever the size of the set. A page takes 8 bytes if it has at
/// most three TIDs, one unbroken run of them, or no offset above 62, and otherwise 8 more for every 64 offsets up to its highest.
///
/// ```
/// use vacsim_tidstore::{Tid, TidSet, TidStore};
///
/// let mut store: TidStore = [Tid::new(7, 2), Tid::new(0, 1)].into_iter().collect();
/// assert!(store.insert(Tid::new(7, 1)));
/// assert_eq!(store.block_range(), Some((0, 7)));
/// assert_eq!(format!("{store:?}"), "{(0,1), (7,1), (7,2)}");
/// ```
#[derive(Clone)]
pub struct TidStore {
    arena: Arena,
    directory: Directory,
    /// How far to shift a block number for the root's byte.
    top_shift: u32,
    /// Above `last_block` in an empty set.
    first_block: u32,
    last_block: u32,
    len: u64,
}

impl TidStore {
    /// An empty set, which allocates nothing.
    pub const fn new() -> Self {
        Self {
            arena: Arena::new(),
            directory: Directory::new(),
            top_shift: 0,
            first_block: u32::MAX,
            last_block: 0,
            len: 0,
        }
    }

    /// Adds one TID, and returns whether it is new. [`insert_page`](TidSet::insert_page) is faster for several.
    pub fn insert(&mut self, tid: Tid) -> bool {
        let before = self.len;
        self.insert_page(tid.block, &[tid.offset]);
        self.len > before
    }

    /// The TIDs in ascending order.
    pub fn iter(&self) -> Iter<'_> {
        Iter::new(self)
    }

    /// Gives back the memory that is held for future TIDs.
    pub fn shrink_to_fit(&mut self) {
        self.arena.shrink_to_fit();
        self.directory.shrink_to_fit();
    }

    #[inline(always)]
    fn spans(&self, block: u32) -> bool {
        (self.first_block <= block) & (block <= self.last_block)
    }

    #[inline(always)]
    fn page(&self, block: u32) -> Page {
        match self.directory.get(block) {
            Some(node) => node.page(&self.arena, block),
            None if self.spans(block) => self.descend(block).page(&self.arena, block),
            None => Page::EMPTY,
        }
    }

    /// The bottom node for a block that the tree spans and the directory lacks.
    #[cold]
    fn descend(&self, block: u32) -> Node {
        bottom_node(&self.arena, self.top_shift, block)
    }

    /// Makes the tree high enough for `block`.
    fn reach(&mut self, block: u32) {
        let shift = (block | 1).ilog2() / 8 * 8;
        if self.len == 0 {
            self.arena.open();
            self.directory.restart_at(block);
            self.top_shift = shift;
        }
        while self.top_shift < shift {
            node::push_root_down(&mut self.arena);
            self.directory.restart_at(self.first_block);
            self.top_shift += 8;
        }
    }
}

/// The node that has the slot for a `block` which the tree [spans](TidStore::spans).
#[inline(always)]
fn bottom_node(words: &[u64], top_shift: u32, block: u32) -> Node {
    if top_shift == 0 {
        return Node::ROOT;
    }
    let child = |node: Node, shift: u32| Node(words[node.slot(words, (block >> shift) as u8)]);
    // Unrolled, so that the processor predicts each level's node class apart.
    let mut node = child(Node::ROOT, top_shift);
    if top_shift >= 24 {
        node = child(node, 16);
    }
    if top_shift >= 16 {
        node = child(node, 8);
    }
    node
}

impl TidSet for TidStore {
    fn insert_page(&mut self, block: u32, offsets: &[u16]) {
        assert_ascending(offsets);
        if offsets.is_empty() {
            return;
        }
        self.reach(block);
        let (mut node, mut slot) = (Node::ROOT, ROOT + (block >> self.top_shift) as usize);
        for level in (0..self.top_shift / 8).rev() {
            let parent_slot = slot;
            slot = slot_for_insert(&mut self.arena, parent_slot, (block >> (8 * level)) as u8);
            node = Node(self.arena[parent_slot]);
        }
        self.directory.set(block, node, self.arena.len(), |block| bottom_node(&self.arena, self.top_shift, block));
        debug_assert_ne!(slot, NOTHING);
        let (page, added) = Page(self.arena[slot]).with(&mut self.arena, offsets);
        self.arena[slot] = page.0;
        self.len += added as u64;
        self.first_block = self.first_block.min(block);
        self.last_block = self.last_block.max(block);
    }

    #[inline]
    fn contains(&self, tid: Tid) -> bool {
        self.page(tid.block).contains(&self.arena, tid.offset)
    }

    fn contains_batch(&self, tids: &[Tid], found: &mut [bool]) {
        assert_one_answer_each(tids, found);
        self.look_up(tids, found);
    }

    fn len(&self) -> u64 {
        self.len
    }

    fn clear(&mut self) {
        self.arena.clear();
        self.directory.restart_at(0);
        *self = Self { arena: take(&mut self.arena), directory: take(&mut self.directory), ..Self::new() };
    }

    fn block_range(&self) -> Option<(u32, u32)> {
        (self.len > 0).then_some((self.first_block, self.last_block))
    }

    fn next_page(&self, from_block: u32, offsets: &mut Vec<u16>) -> Option<u32> {
        offsets.clear();
        let position = self.seek(from_block)?;
        offsets.extend(position.page.offsets(&self.arena));
        Some(position.block)
    }

    fn heap_bytes(&self) -> usize {
        self.arena.heap_bytes() + self.directory.heap_bytes()
    }
}

impl Default for TidStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for TidStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut set = f.debug_set();
        for tid in self {
            set.entry(&format_args!("{tid}"));
        }
        set.finish()
    }
}

impl PartialEq for TidStore {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.iter().eq(other)
    }
}

impl Eq for TidStore {}

impl<'a> IntoIterator for &'a TidStore {
    type Item = Tid;
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

/// The TIDs may come in any order and may repeat. Ascending runs within a page go in together.
impl Extend<Tid> for TidStore {
    fn extend<I: IntoIterator<Item = Tid>>(&mut self, tids: I) {
        let (mut block, mut offsets) = (0, Vec::new());
        for tid in tids {
            if tid.block != block || offsets.last().is_some_and(|&last| last >= tid.offset) {
                self.insert_page(block, &offsets);
                offsets.clear();
                block = tid.block;
            }
            offsets.push(tid.offset);
        }
        self.insert_page(block, &offsets);
    }
}

impl FromIterator<Tid> for TidStore {
    fn from_iter<I: IntoIterator<Item = Tid>>(tids: I) -> Self {
        let mut store = Self::new();
        store.extend(tids);
        store
    }
}

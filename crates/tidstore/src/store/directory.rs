//! A shortcut past the upper levels of the tree: the bottom node for each 256 blocks, in one array.
//!
//! Vacuum's blocks lie within one table, so the array is short, and a lookup takes one step to its bottom node where the
//! tree takes up to three. Blocks that are too far apart for a short array are left to the tree.

use super::node::Node;

/// Words of the tree for each entry that the directory may have.
const WORDS_PER_ENTRY: usize = 8;

#[derive(Clone, Default)]
pub(super) struct Directory {
    /// The block of its first entry, without the lowest byte.
    first: u32,
    nodes: Vec<Node>,
}

impl Directory {
    pub(super) const fn new() -> Self {
        Self { first: 0, nodes: Vec::new() }
    }

    /// Empties it, to list the nodes from that of a block on.
    pub(super) fn restart_at(&mut self, block: u32) {
        self.first = block >> 8;
        self.nodes.clear();
    }

    #[inline(always)]
    fn position(&self, block: u32) -> usize {
        (block >> 8).wrapping_sub(self.first) as usize
    }

    /// The bottom node for a block, if the directory reaches that far.
    #[inline(always)]
    pub(super) fn get(&self, block: u32) -> Option<Node> {
        self.nodes.get(self.position(block)).copied()
    }

    /// Notes the `node` of a block in a tree of so many `words`. `descend` finds that of any lower block.
    #[inline]
    pub(super) fn set(&mut self, block: u32, node: Node, words: usize, descend: impl Fn(u32) -> Node) {
        let position = self.position(block);
        if let Some(entry) = self.nodes.get_mut(position) {
            *entry = node;
        } else if position < words / WORDS_PER_ENTRY && block >> 8 >= self.first {
            let missing = self.first + self.nodes.len() as u32..=block >> 8;
            self.nodes.extend(missing.map(|upper_bytes| descend(upper_bytes << 8)));
        }
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.nodes.shrink_to_fit();
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.nodes.capacity() * size_of::<Node>()
    }
}

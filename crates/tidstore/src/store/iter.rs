//! Walking the tree in order.

use std::iter::FusedIterator;

use super::TidStore;
use super::node::Node;
use super::page::{Offsets, Page};
use crate::set::Tid;

/// A page, and the bottom node that holds it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Position {
    pub(super) block: u32,
    pub(super) page: Page,
    node: Node,
}

impl TidStore {
    /// The first page at or after `from_block`.
    pub(super) fn seek(&self, from_block: u32) -> Option<Position> {
        if self.len == 0 || from_block > self.last_block {
            return None;
        }
        seek_below(&self.arena, Node::ROOT, self.top_shift, from_block)
    }
}

/// The first page under `node` at or after `from_block`, whose bytes above `shift` are the path to `node`.
fn seek_below(words: &[u64], node: Node, shift: u32, from_block: u32) -> Option<Position> {
    let path = from_block & (!0xff << shift);
    let mut from_key = usize::from((from_block >> shift) as u8);
    loop {
        let (key, value) = node.next_child(words, from_key)?;
        let block = from_block.max(path | u32::from(key) << shift);
        if shift == 0 {
            return Some(Position { block, page: Page(value), node });
        }
        if let Some(position) = seek_below(words, Node(value), shift - 8, block) {
            return Some(position);
        }
        from_key = usize::from(key) + 1;
    }
}

/// The TIDs of a [`TidStore`] in ascending order.
#[derive(Clone, Debug)]
pub struct Iter<'a> {
    store: &'a TidStore,
    node: Node,
    block: u32,
    offsets: Offsets<'a>,
    remaining: u64,
}

impl<'a> Iter<'a> {
    pub(super) fn new(store: &'a TidStore) -> Self {
        let Position { block, page, node } =
            store.seek(0).unwrap_or(Position { block: 0, page: Page::EMPTY, node: Node::NONE });
        Self { store, node, block, offsets: page.offsets(&store.arena), remaining: store.len }
    }
}

impl Iterator for Iter<'_> {
    type Item = Tid;

    #[inline]
    fn next(&mut self) -> Option<Tid> {
        loop {
            if let Some(offset) = self.offsets.next() {
                self.remaining -= 1;
                return Some(Tid::new(self.block, offset));
            }
            let words = &*self.store.arena;
            let Position { block, page, node } = match self.node.next_child(words, self.block as usize % 256 + 1) {
                Some((key, value)) => {
                    Position { block: self.block & !0xff | u32::from(key), page: Page(value), node: self.node }
                }
                None => self.store.seek(self.block.checked_add(1)?)?,
            };
            (self.block, self.node, self.offsets) = (block, node, page.offsets(words));
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let remaining = usize::try_from(self.remaining).ok();
        (remaining.unwrap_or(usize::MAX), remaining)
    }
}

impl FusedIterator for Iter<'_> {}

//! The nodes of the tree. Each maps one byte of a block number to a slot of one word.
//!
//! ```text
//! class     keys                                  slots   bytes
//! Node4     4 sorted bytes, padded to a word          4      40
//! Node16    16 sorted bytes                          16     144
//! Node32    32 sorted bytes                          32     288
//! Node64    256 bytes: a slot's number, or 0         64     768
//! Node256   none: the key is the slot's number      256   2,048
//! ```
//!
//! The fanouts are those of PostgreSQL's `radixtree.h`, but a node has no header. Its class is in the reference to
//! it, so a Node256 costs one load. It needs no count, because unused slots are zero and come last: a search that
//! matches an unused key finds a zero slot, which means "absent" anyway.

use std::hint::select_unpredictable;
use std::mem::take;

use super::arena::{Arena, NOTHING, ROOT};
use super::cpu;
use super::page::Page;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Node4 = 1,
    Node16 = 2,
    Node32 = 3,
    Node64 = 4,
    Node256 = 8,
}

const CLASS_BITS: u32 = 4;

impl Class {
    const fn key_words(self) -> usize {
        match self {
            Self::Node4 => 1,
            Self::Node16 => 2,
            Self::Node32 => 4,
            Self::Node64 => 32,
            Self::Node256 => 0,
        }
    }

    const fn fanout(self) -> usize {
        match self {
            Self::Node4 => 4,
            Self::Node16 => 16,
            Self::Node32 => 32,
            Self::Node64 => 64,
            Self::Node256 => 256,
        }
    }

    const fn words(self) -> usize {
        self.key_words() + self.fanout()
    }

    const fn larger(self) -> Self {
        match self {
            Self::Node4 => Self::Node16,
            Self::Node16 => Self::Node32,
            Self::Node32 => Self::Node64,
            Self::Node64 | Self::Node256 => Self::Node256,
        }
    }
}

/// A reference to a node, as a slot holds it: the node's place in the arena and its class. Zero is no node.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node(pub(super) u64);

impl Node {
    pub(super) const NONE: Self = Self(0);
    pub(super) const ROOT: Self = Self((ROOT as u64) << CLASS_BITS | Class::Node256 as u64);

    fn allocate(arena: &mut Arena, class: Class) -> Self {
        Self((arena.allocate(class.words()) as u64) << CLASS_BITS | class as u64)
    }

    #[inline(always)]
    fn start(self) -> usize {
        (self.0 >> CLASS_BITS) as usize
    }

    /// A chain of tests, the commonest first, is faster here than a jump table.
    #[inline(always)]
    fn class(self) -> Option<Class> {
        if self.0 & Class::Node256 as u64 != 0 {
            Some(Class::Node256)
        } else if self.0 & Class::Node64 as u64 != 0 {
            Some(Class::Node64)
        } else if self.0 & Class::Node16 as u64 != 0 {
            Some(if self.0 & 1 == 0 { Class::Node16 } else { Class::Node32 })
        } else {
            (self.0 != 0).then_some(Class::Node4)
        }
    }

    #[inline(always)]
    fn first_slot(self, class: Class) -> usize {
        self.start() + class.key_words()
    }

    #[inline(always)]
    fn key_byte(self, words: &[u64], index: usize) -> u8 {
        (words[self.start() + index / 8] >> (index % 8 * 8)) as u8
    }

    fn set_key_byte(self, words: &mut [u64], index: usize, byte: u8) {
        let (word, shift) = (&mut words[self.start() + index / 8], index % 8 * 8);
        *word = *word & !(0xff << shift) | u64::from(byte) << shift;
    }

    /// The index of the word that holds the value for `key`. That word is zero if there is none.
    #[inline(always)]
    pub(super) fn slot(self, words: &[u64], key: u8) -> usize {
        let start = self.start();
        let find = |at: usize| {
            let keys = &words[at..at + 2];
            cpu::find([keys[0], keys[1]], key)
        };
        let at = |class: Class, position: usize| {
            select_unpredictable(position < class.fanout(), self.first_slot(class).wrapping_add(position), NOTHING)
        };
        match self.class() {
            Some(Class::Node256) => start + usize::from(key),
            Some(Class::Node64) => at(Class::Node64, usize::from(self.key_byte(words, key.into())).wrapping_sub(1)),
            Some(Class::Node32) => {
                let low = find(start);
                at(Class::Node32, low + low / 16 * find(start + 2))
            }
            Some(Class::Node16) => at(Class::Node16, find(start)),
            Some(Class::Node4) => at(Class::Node4, cpu::find_in_word(words[start], key)),
            None => NOTHING,
        }
    }

    /// What a bottom node has for `block`.
    #[inline(always)]
    pub(super) fn page(self, words: &[u64], block: u32) -> Page {
        Page(words[self.slot(words, block as u8)])
    }

    /// The index of the word to prefetch for `key`: its slot in a Node256, and otherwise the first of the keys.
    #[inline(always)]
    pub(super) fn first_read(self, key: u8) -> usize {
        self.start() + if self.0 & Class::Node256 as u64 != 0 { usize::from(key) } else { 0 }
    }

    /// The lowest key that is at least `from_key`, with its value.
    #[inline]
    pub(super) fn next_child(self, words: &[u64], from_key: usize) -> Option<(u8, u64)> {
        let class = self.class()?;
        let slots = &words[self.first_slot(class)..][..class.fanout()];
        match class {
            Class::Node256 => (from_key..256).find(|&key| slots[key] != 0).map(|key| (key as u8, slots[key])),
            Class::Node64 => (from_key..256).find_map(|key| {
                let position = self.key_byte(words, key).checked_sub(1)?;
                Some((key as u8, slots[usize::from(position)]))
            }),
            _ => (0..slots.len())
                .map(|position| (self.key_byte(words, position), slots[position]))
                .find(|&(key, value)| usize::from(key) >= from_key && value != 0),
        }
    }

    /// Makes room for an absent `key` and returns its slot, unless the node is full.
    fn try_add(self, words: &mut [u64], key: u8) -> Option<usize> {
        let class = self.class()?;
        let first_slot = self.first_slot(class);
        if class == Class::Node256 {
            return Some(first_slot + usize::from(key));
        }
        let mut position = words[first_slot..][..class.fanout()].partition_point(|&value| value != 0);
        if position == class.fanout() {
            return None;
        }
        if class == Class::Node64 {
            self.set_key_byte(words, key.into(), position as u8 + 1);
            return Some(first_slot + position);
        }
        while position > 0 && self.key_byte(words, position - 1) > key {
            self.set_key_byte(words, position, self.key_byte(words, position - 1));
            words.swap(first_slot + position, first_slot + position - 1);
            position -= 1;
        }
        self.set_key_byte(words, position, key);
        Some(first_slot + position)
    }

    /// Moves the children of a full node to one of the next class.
    fn grow(self, arena: &mut Arena) -> Self {
        let Some(class) = self.class() else { return Self::allocate(arena, Class::Node4) };
        let grown = Self::allocate(arena, class.larger());
        let (slots, grown_slots) = (self.first_slot(class), grown.first_slot(class.larger()));
        if class == Class::Node64 {
            for key in 0..=u8::MAX {
                arena[grown_slots + usize::from(key)] = arena[self.slot(arena, key)];
            }
        } else {
            arena.copy_within(slots..slots + class.fanout(), grown_slots);
            if class == Class::Node32 {
                for position in 0..class.fanout() {
                    let key = self.key_byte(arena, position);
                    grown.set_key_byte(arena, key.into(), position as u8 + 1);
                }
            } else {
                arena.copy_within(self.start()..slots, grown.start());
            }
        }
        arena.free(self.start(), class.words());
        grown
    }
}

/// Adds a level to the tree: the root's children move to a new node, which becomes its child for the key 0.
pub(super) fn push_root_down(arena: &mut Arena) {
    let children: Vec<_> = (0..=u8::MAX).map(|key| (key, take(&mut arena[ROOT + usize::from(key)]))).collect();
    for (key, child) in children.into_iter().filter(|&(_, child)| child != 0) {
        let slot = slot_for_insert(arena, ROOT, key);
        arena[slot] = child;
    }
}

/// The slot for `key` in the node that the word at `parent_slot` refers to, making or growing the node if need be.
///
/// A new slot is zero, and the caller must fill it before it adds another key to that node.
#[inline]
pub(super) fn slot_for_insert(arena: &mut Arena, parent_slot: usize, key: u8) -> usize {
    let mut node = Node(arena[parent_slot]);
    let slot = node.slot(arena, key);
    if arena[slot] != 0 {
        return slot;
    }
    loop {
        if let Some(slot) = node.try_add(arena, key) {
            return slot;
        }
        node = node.grow(arena);
        arena[parent_slot] = node.0;
    }
}

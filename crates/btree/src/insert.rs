//! Adding an entry. Mirrors `_bt_doinsert`, `_bt_delete_or_dedup_one_page` and `_bt_dedup_pass`.

use vacsim_buffers::Io;
use vacsim_heap::Heap;
use vacsim_pg::page::BlockNumber;
use vacsim_xact::View;

use crate::BTree;
use crate::entry::{Entry, NULL_KEY};
use crate::node::{NONE, Node};

/// The record of an insert, without its tuple.
pub const INSERT_RECORD_BYTES: u32 = 48;
const DEDUP_RECORD_BYTES: u32 = 48;
/// The largest posting tuple that an insert makes.
pub const POSTING_BYTES: u32 = 1352;
/// A page with one key stops at so many full lists, and cuts the last one short, to prepare a 96% split.
const SINGLE_VALUE_LISTS: usize = 6;
const SINGLE_VALUE_CUT_BYTES: u32 = 325;

/// What the executor knows about an entry that it adds.
#[derive(Clone, Copy, Debug)]
pub struct Insertion {
    /// How it judges tuples.
    pub view: View,
    /// The index has an entry with this key, which a unique check would meet.
    pub duplicate: bool,
    /// It comes from an update that did not name the index's columns.
    pub unchanged: bool,
}

impl BTree {
    /// Adds an entry.
    #[inline]
    pub fn insert(&mut self, entry: Entry, insertion: Insertion, heap: &mut Heap, io: &mut Io<'_>) {
        if self.root == NONE {
            self.root = self.allocate(Node::at_level(0), insertion.view.horizon, io);
            self.rightmost = self.root;
        }
        let (leaf, shape) = (self.leaf_for(entry), self.shape);
        io.read(self.page_ref(leaf));
        self.head.count_insert(entry);
        let fits = self.node(leaf).fits(shape.tuple_bytes) || self.make_room(leaf, entry, insertion, heap, io);
        self.node_mut(leaf).push(entry, &shape);
        if fits {
            io.record(self.weight, INSERT_RECORD_BYTES);
            self.log_change(leaf, shape.tuple_bytes, io);
        } else {
            self.split_leaf(leaf, entry, insertion.view.horizon, io);
        }
    }

    /// Tries to avoid a split; true if the entry fits afterwards.
    fn make_room(&mut self, leaf: BlockNumber, entry: Entry, how: Insertion, heap: &mut Heap, io: &mut Io<'_>) -> bool {
        let checks_unique = self.shape.unique && entry.key != NULL_KEY;
        let mut duplicates = checks_unique && how.duplicate;
        self.node_mut(leaf).settle();
        if self.node(leaf).has_killed && self.delete_killed(leaf, entry, how.view, heap, io) {
            if self.node(leaf).fits(self.shape.tuple_bytes) {
                return true;
            }
            duplicates = true;
        }
        if checks_unique && !duplicates {
            return false;
        }
        let bottom_up = self.rules.bottom_up_deletion && (duplicates || how.unchanged);
        if !(bottom_up && self.delete_bottom_up(leaf, how.view, heap, io)) && self.shape.deduplicates {
            self.deduplicate(leaf, entry, !bottom_up && !checks_unique, io);
        }
        self.node(leaf).fits(self.shape.tuple_bytes)
    }

    fn deduplicate(&mut self, leaf: BlockNumber, new: Entry, may_prepare_split: bool, io: &mut Io<'_>) {
        let shape = self.shape;
        let entries = &mut self.node_mut(leaf).entries;
        let single_value = may_prepare_split && entries[0].key == new.key && entries[entries.len() - 1].key == new.key;
        let mut max_tids = shape.tids_within(POSTING_BYTES);
        let (mut list_start, mut start, mut full_lists, mut groups, mut merged) = (0, 0, 0, 0, false);
        while start < entries.len() {
            let end = start + 1 + entries[start + 1..].iter().take_while(|next| next.continues()).count();
            let equal = start > 0 && entries[start].key == entries[list_start].key;
            if equal && end - list_start <= max_tids {
                entries[start].set_continues(true);
                groups += u32::from(!std::mem::replace(&mut merged, true));
            } else {
                if single_value && equal && start - list_start > 50 {
                    full_lists += 1;
                    if full_lists == SINGLE_VALUE_LISTS - 1 {
                        max_tids = shape.tids_within(POSTING_BYTES - SINGLE_VALUE_CUT_BYTES);
                    } else if full_lists == SINGLE_VALUE_LISTS {
                        break;
                    }
                }
                (list_start, merged) = (start, false);
            }
            start = end;
        }
        if groups > 0 {
            self.node_mut(leaf).recount(&shape);
            io.record(self.weight, DEDUP_RECORD_BYTES);
            self.log_change(leaf, 4 * groups, io);
        }
    }
}

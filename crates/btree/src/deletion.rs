//! Making room on a full leaf by asking the heap. Mirrors `_bt_simpledel_pass`, `_bt_bottomupdel_pass` and
//! `heap_index_delete_tuples`.

use std::cmp::Reverse;

use vacsim_buffers::Io;
use vacsim_heap::{Chain, Heap};
use vacsim_pg::page::{BlockNumber, LINE_POINTER_BYTES, PAGE_BYTES};
use vacsim_xact::View;

use crate::BTree;
use crate::entry::{Entry, TID_BYTES, tuples};

/// Heap blocks that one bottom-up pass may visit.
const MOST_BLOCKS: usize = 6;
/// Blocks so near each other count as one sequential read.
const NEAR_BLOCKS: u32 = 3;

/// The TIDs of a leaf that point into one heap block.
#[derive(Clone, Copy, Default)]
struct Group {
    block: BlockNumber,
    tids: u16,
    promising: u16,
}

impl Group {
    /// Lower is visited earlier.
    fn rank(&self) -> (Reverse<u16>, Reverse<u16>, BlockNumber) {
        (Reverse(self.promising.max(4).next_power_of_two()), Reverse(self.tids.next_power_of_two()), self.block)
    }
}

/// A leaf's TIDs by heap block, in a table with open addressing: sorting them would dominate a run of updates.
struct Groups(Vec<Group>);

impl Groups {
    fn of(&mut self, block: BlockNumber) -> &mut Group {
        let mask = self.0.len() - 1;
        let mut slot = (block.wrapping_mul(0x9E37_79B9) >> 16) as usize & mask;
        while self.0[slot].tids > 0 && self.0[slot].block != block {
            slot = (slot + 1) & mask;
        }
        self.0[slot].block = block;
        &mut self.0[slot]
    }

    /// The blocks most worth a visit, best first, and whether the leaf has equal neighbours.
    fn best(entries: &[Entry]) -> (Vec<Group>, bool) {
        let mut groups = Self(vec![Group::default(); (2 * entries.len()).next_power_of_two()]);
        let mut has_equals = false;
        for run in entries.chunk_by(|a, b| a.key == b.key) {
            run.iter().for_each(|entry| groups.of(entry.tid().block).tids += 1);
            if run[1..].iter().all(|entry| entry.continues()) {
                continue;
            }
            has_equals = true;
            for tuple in tuples(run) {
                let [first, middle, last] = [0, tuple.len() / 2, tuple.len() - 1].map(|at| tuple[at].tid().block);
                // Of a posting list, only an end that shares its block with the middle.
                if first == middle || middle == last {
                    groups.of(middle).promising += 1;
                }
            }
        }
        let mut groups = groups.0;
        groups.retain(|group| group.tids > 0);
        if groups.len() > MOST_BLOCKS {
            groups.select_nth_unstable_by_key(MOST_BLOCKS, Group::rank);
            groups.truncate(MOST_BLOCKS);
        }
        groups.sort_unstable_by_key(Group::rank);
        (groups, has_equals)
    }
}

impl BTree {
    /// Simple deletion; false if no whole tuple of the leaf is marked dead.
    pub(crate) fn delete_killed(
        &mut self,
        leaf: BlockNumber,
        new: Entry,
        view: View,
        heap: &mut Heap,
        io: &mut Io<'_>,
    ) -> bool {
        self.node_mut(leaf).has_killed = false;
        let entries = &self.node(leaf).entries;
        let (mut doomed, mut blocks) = (Vec::with_capacity(entries.len()), Vec::new());
        for tuple in tuples(entries) {
            let killed = tuple.iter().all(|entry| entry.is_killed());
            doomed.extend(tuple.iter().map(|_| killed));
            if killed {
                blocks.extend(tuple.iter().map(|entry| entry.tid().block));
            }
        }
        if blocks.is_empty() {
            return false;
        }
        if self.rules.bottom_up_deletion {
            blocks.push(new.tid().block);
            blocks.sort_unstable();
            blocks.dedup();
            blocks.iter().for_each(|block| io.read(heap.page_ref(*block)));
            for (entry, doomed) in entries.iter().zip(&mut doomed).filter(|(_, doomed)| !**doomed) {
                let tid = entry.tid();
                *doomed = blocks.binary_search(&tid.block).is_ok() && heap.follow(tid, view, io) == Chain::Dead;
            }
        }
        self.remove_entries(leaf, &doomed, self.rules.wal.btree_delete, io);
        true
    }

    /// Bottom-up deletion; true if deduplication would be pointless afterwards.
    pub(crate) fn delete_bottom_up(&mut self, leaf: BlockNumber, view: View, heap: &mut Heap, io: &mut Io<'_>) -> bool {
        let entries = &self.node(leaf).entries;
        let plain_bytes = self.shape.tuple_bytes + LINE_POINTER_BYTES;
        let (groups, has_equals) = Groups::best(entries);
        let near = groups.windows(2).take_while(|pair| pair[0].block.abs_diff(pair[1].block) <= NEAR_BLOCKS);
        let (mut favourable, mut goal_bytes) = (1 + near.count(), plain_bytes.max(PAGE_BYTES / 16));
        let (mut doomed, mut freed_bytes) = (vec![false; entries.len()], 0);
        for group in groups {
            if favourable > 0 {
                favourable -= 1;
            } else {
                goal_bytes /= 2;
            }
            io.read(heap.page_ref(group.block));
            let freed_before = freed_bytes;
            for (at, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.tid().block == group.block) {
                if heap.follow(entry.tid(), view, io) == Chain::Dead {
                    let listed = entry.continues() || entries.get(at + 1).is_some_and(|next| next.continues());
                    freed_bytes += if listed { TID_BYTES } else { plain_bytes };
                    doomed[at] = true;
                }
            }
            if freed_bytes == freed_before || freed_bytes >= goal_bytes {
                break;
            }
        }
        if freed_bytes > 0 {
            self.remove_entries(leaf, &doomed, self.rules.wal.btree_delete, io);
        }
        !has_equals || self.node(leaf).free_bytes() >= plain_bytes.max(PAGE_BYTES / 24)
    }

    /// Removes the marked entries of a settled leaf, with one record.
    pub(crate) fn remove_entries(&mut self, leaf: BlockNumber, doomed: &[bool], record_bytes: u32, io: &mut Io<'_>) {
        let node = &mut self.nodes[leaf as usize];
        self.head.count_removal(&node.entries, doomed);
        let payload_bytes = node.remove(doomed, &self.shape);
        io.record(self.weight, record_bytes);
        self.log_change(leaf, payload_bytes, io);
    }
}

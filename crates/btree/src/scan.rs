//! Index scans, which mark the entries of dead tuples. Mirrors `_bt_first`, `_bt_killitems` and `_bt_check_unique`.
//!
//! Behind a held horizon a real scan visits every version again and again, and changes nothing. Here it gives up, and
//! the entries that it would have walked past are counted instead.

use vacsim_buffers::Io;
use vacsim_heap::{Chain, Heap, Reader};
use vacsim_pg::page::BlockNumber;

use crate::BTree;
use crate::entry::Entry;
use crate::node::NONE;

/// Tuples that cannot be killed, after which the scan of one key stops.
const MAX_FUTILE_VISITS: u32 = 4;
/// Entries after which it stops in any case.
const MAX_ENTRIES: u32 = 512;

/// Unsorted entries of a leaf that a search puts up with.
const MAX_UNSORTED: usize = 48;

/// The low end of the index, as the reader of a queue meets it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Head {
    /// The key of the first live row, and the entries below it.
    key: u64,
    entries_below: u64,
    /// Every entry below this key is marked dead.
    killed_below: u64,
}

impl Head {
    #[inline]
    pub(crate) fn count_insert(&mut self, entry: Entry) {
        self.entries_below += u64::from(entry.key < self.key);
    }

    pub(crate) fn count_removal(&mut self, entries: &[Entry], deletable: &[bool]) {
        let below = entries.partition_point(|entry| entry.key < self.key);
        self.entries_below -= deletable[..below].iter().filter(|deletable| **deletable).count() as u64;
    }
}

impl BTree {
    /// Visits the heap for each entry of a key, and marks those of dead tuples; true if the key has any entry.
    #[inline]
    pub fn scan_key(&mut self, key: u64, heap: &mut Heap, reader: &mut Reader, io: &mut Io<'_>) -> bool {
        if self.root == NONE {
            return false;
        }
        let (mut leaf, mut entries, mut futile) = (self.leaf_for(Entry::before(key)), 0, 0);
        loop {
            io.read(self.page_ref(leaf));
            let node = &mut self.nodes[leaf as usize];
            if node.entries.len() - node.sorted > MAX_UNSORTED {
                node.settle();
            }
            let first = node.first_at_least(key);
            let (sorted, recent) = node.entries.split_at_mut(node.sorted);
            let recent = if node.recent_keys >> (key % 128) & 1 == 1 { recent } else { &mut [] };
            let equal = sorted[first..].iter_mut().take_while(|entry| entry.key == key);
            let mut killed = false;
            for entry in equal.chain(recent.iter_mut().filter(|entry| entry.key == key)) {
                entries += 1;
                if !entry.is_killed() {
                    killed |= visit(entry, heap, reader, io) == Chain::Dead;
                    futile += u32::from(!entry.is_killed());
                }
                if futile >= MAX_FUTILE_VISITS {
                    break;
                }
            }
            let (next, goes_on) =
                (node.right, node.high.is_some_and(|high| high < Entry::before(key.saturating_add(1))));
            if killed {
                self.mark_killed(leaf, io);
            }
            if !goes_on || futile >= MAX_FUTILE_VISITS || entries >= MAX_ENTRIES {
                return entries > 0;
            }
            leaf = next;
        }
    }

    /// Scans from the low end up to the key of the first live row, and returns the entries that lie before it.
    pub fn scan_to_head(&mut self, key: u64, heap: &mut Heap, reader: &mut Reader, io: &mut Io<'_>) -> u64 {
        if key > self.head.key {
            let mut passed = 0;
            self.walk(self.head.key, key, io, |_, _| {
                passed += 1;
                true
            });
            (self.head.key, self.head.entries_below) = (key, self.head.entries_below + passed);
        }
        if self.head.killed_below < key {
            self.head.killed_below = self.walk(self.head.killed_below, key, io, |entry, io| {
                entry.is_killed() || visit(entry, heap, reader, io) == Chain::Dead
            });
        }
        self.head.entries_below
    }

    /// Hands `each` the entries with keys in `from..to` until it says false, and returns the key reached.
    fn walk(
        &mut self,
        from: u64,
        to: u64,
        io: &mut Io<'_>,
        mut each: impl FnMut(&mut Entry, &mut Io<'_>) -> bool,
    ) -> u64 {
        let mut leaf = if self.root == NONE { NONE } else { self.leaf_for(Entry::before(from)) };
        while leaf != NONE {
            io.read(self.page_ref(leaf));
            let node = self.node_mut(leaf);
            node.settle();
            let first = node.first_at_least(from);
            let (mut killed, mut stopped) = (false, None);
            for entry in node.entries[first..].iter_mut().take_while(|entry| entry.key < to) {
                let was_killed = entry.is_killed();
                if !each(entry, io) {
                    stopped = Some(entry.key);
                    break;
                }
                killed |= entry.is_killed() && !was_killed;
            }
            let next = if node.high.is_some_and(|high| high.key < to) { node.right } else { NONE };
            if killed {
                self.mark_killed(leaf, io);
            }
            if let Some(key) = stopped {
                return key;
            }
            leaf = next;
        }
        to
    }

    fn mark_killed(&mut self, leaf: BlockNumber, io: &mut Io<'_>) {
        self.node_mut(leaf).has_killed = true;
        io.hint(self.page_ref(leaf), self.node(leaf).content_bytes());
    }
}

#[inline]
fn visit(entry: &mut Entry, heap: &mut Heap, reader: &mut Reader, io: &mut Io<'_>) -> Chain {
    let tid = entry.tid();
    heap.visit(tid.block, reader, io);
    let chain = heap.follow(tid, reader.view, io);
    if chain == Chain::Dead {
        entry.kill();
    }
    chain
}

//! One page of the tree.

use vacsim_pg::Xid;
use vacsim_pg::page::{BlockNumber, LINE_POINTER_BYTES, PAGE_BYTES};

use crate::entry::{Entry, Shape, USABLE_BYTES, tuples};

/// The metapage's block, which in a link means "none".
pub(crate) const NONE: BlockNumber = 0;
/// The first item of an inner page has no key.
const FIRST_ITEM_BYTES: u32 = 8 + LINE_POINTER_BYTES;

/// Entries on each side of a guess that a search looks at first.
pub(crate) const GUESS_REACH: usize = 6;

#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    /// Of a leaf, its entries: `sorted` of them in order, then recent ones as they came, which saves moving half a
    /// page at each insert. Of an inner page, the lower bound of each child; the first is never looked at.
    pub(crate) entries: Vec<Entry>,
    pub(crate) sorted: usize,
    pub(crate) children: Vec<BlockNumber>,
    /// A bit for the low bits of each recent entry's key, so that most searches can pass those entries by.
    pub(crate) recent_keys: u128,
    /// Its range reaches down to this at least.
    pub(crate) low: Entry,
    /// The bound above its entries; none on the rightmost page of a level.
    pub(crate) high: Option<Entry>,
    /// Bytes of its items and their pointers, the high key included.
    pub(crate) used_bytes: u32,
    pub(crate) parent: BlockNumber,
    pub(crate) left: BlockNumber,
    pub(crate) right: BlockNumber,
    pub(crate) level: u8,
    pub(crate) has_killed: bool,
    /// The lowest and highest heap block that it may point at.
    pub(crate) heap_blocks: (BlockNumber, BlockNumber),
    /// Of a deleted page, the XID that must be older than the horizon before it is used again.
    pub(crate) safexid: Option<Xid>,
    /// The scan that last recorded it in the free space map.
    pub(crate) recorded_by: u32,
}

impl Node {
    pub(crate) fn at_level(level: u8) -> Self {
        Self { level, heap_blocks: (BlockNumber::MAX, 0), ..Self::default() }
    }

    pub(crate) fn is_leaf(&self) -> bool {
        self.level == 0 && self.safexid.is_none()
    }

    pub(crate) fn free_bytes(&self) -> u32 {
        USABLE_BYTES.saturating_sub(self.used_bytes)
    }

    pub(crate) fn fits(&self, tuple_bytes: u32) -> bool {
        self.free_bytes() >= tuple_bytes + LINE_POINTER_BYTES
    }

    /// Bytes outside the hole, which an image carries.
    pub(crate) fn content_bytes(&self) -> u32 {
        PAGE_BYTES - self.free_bytes()
    }

    /// Whether a leaf has a posting list, which always saves bytes.
    pub(crate) fn has_lists(&self, shape: &Shape) -> bool {
        let plain_bytes = self.entries.len() as u32 * (shape.tuple_bytes + LINE_POINTER_BYTES);
        self.used_bytes < plain_bytes + self.high.map_or(0, |high| shape.pivot_bytes(high))
    }

    /// Adds a plain tuple to a leaf.
    #[inline]
    pub(crate) fn push(&mut self, entry: Entry, shape: &Shape) {
        if self.sorted == self.entries.len() && self.entries.last().is_none_or(|last| *last < entry) {
            self.sorted += 1;
        } else {
            self.recent_keys |= 1 << (entry.key % 128);
        }
        if self.entries.len() == self.entries.capacity() {
            self.entries.reserve_exact((self.free_bytes() / (shape.tuple_bytes + LINE_POINTER_BYTES)) as usize + 1);
        }
        self.entries.push(entry);
        self.used_bytes += shape.tuple_bytes + LINE_POINTER_BYTES;
        let block = entry.tid().block;
        self.heap_blocks = (self.heap_blocks.0.min(block), self.heap_blocks.1.max(block));
    }

    /// Puts the recent entries in their places. One that falls inside a posting list pushes the list's last TID out.
    pub(crate) fn settle(&mut self) {
        if self.sorted == self.entries.len() {
            return;
        }
        self.recent_keys = 0;
        let mut recent = self.entries.split_off(self.sorted);
        recent.sort_unstable();
        let mut unmoved = self.sorted;
        self.entries.extend_from_slice(&recent);
        for (before, mut entry) in recent.into_iter().enumerate().rev() {
            let entries = &mut self.entries[..unmoved + before + 1];
            while unmoved > 0 && entries[unmoved - 1] > entry {
                entries[unmoved + before] = entries[unmoved - 1];
                unmoved -= 1;
            }
            let place = unmoved + before;
            let list = self.entries[place + 1..].iter().take_while(|next| next.continues()).count();
            entry.set_continues(list > 0);
            self.entries[place] = entry;
            self.entries[place + list].set_continues(false);
        }
        self.sorted = self.entries.len();
    }

    /// Where a key would be among the sorted entries if they were spread evenly.
    #[inline]
    pub(crate) fn guess(&self, key: u64) -> Option<usize> {
        let span = self.high?.key.checked_sub(self.low.key)?;
        Some((key.saturating_sub(self.low.key) as f32 / span as f32 * self.sorted as f32) as usize)
    }

    /// The position of the first sorted entry with at least this key. Ids are dense, so a guess saves cache misses.
    #[inline]
    pub(crate) fn first_at_least(&self, key: u64) -> usize {
        let sorted = &self.entries[..self.sorted];
        if let Some(guess) = self.guess(key) {
            let (low, high) = (guess.saturating_sub(GUESS_REACH), guess.saturating_add(GUESS_REACH));
            if let Some(near @ [first, .., last]) = sorted.get(low..high)
                && (first.key < key && key <= last.key)
            {
                return low + near.iter().filter(|entry| entry.key < key).count();
            }
        } else if sorted.last().is_some_and(|last| last.key < key) {
            // The unique check of a new id.
            return sorted.len();
        }
        sorted.partition_point(|entry| entry.key < key)
    }

    /// Works its size out again, after its entries have been rearranged.
    pub(crate) fn recount(&mut self, shape: &Shape) {
        self.sorted = self.entries.len();
        self.used_bytes = self.high.map_or(0, |high| shape.pivot_bytes(high));
        if self.level > 0 {
            let pivots = self.entries.iter().skip(1).map(|pivot| shape.pivot_bytes(*pivot));
            self.used_bytes += FIRST_ITEM_BYTES + pivots.sum::<u32>();
            return;
        }
        let sizes = tuples(&self.entries).map(|tuple| shape.posting_bytes(tuple.len()) + LINE_POINTER_BYTES);
        self.used_bytes += sizes.sum::<u32>();
        let blocks = self.entries.iter().map(|entry| entry.tid().block);
        self.heap_blocks = blocks.fold((BlockNumber::MAX, 0), |(low, high), block| (low.min(block), high.max(block)));
    }

    /// Removes the marked entries of a settled leaf, and returns the bytes that describe this in a WAL record.
    pub(crate) fn remove(&mut self, deletable: &[bool], shape: &Shape) -> u32 {
        let (kept, payload_bytes) =
            if self.has_lists(shape) { self.compact_lists(deletable, shape) } else { self.compact(deletable, shape) };
        self.entries.truncate(kept);
        self.sorted = kept;
        if kept < self.entries.capacity() / 4 {
            self.entries.shrink_to_fit();
        }
        payload_bytes
    }

    /// Moves the other entries to the front, and returns their number and the record's bytes.
    fn compact(&mut self, deletable: &[bool], shape: &Shape) -> (usize, u32) {
        let mut kept = 0;
        for (from, deletable) in deletable.iter().enumerate() {
            self.entries[kept] = self.entries[from];
            kept += usize::from(!deletable);
        }
        let removed = (self.entries.len() - kept) as u32;
        self.used_bytes -= removed * (shape.tuple_bytes + LINE_POINTER_BYTES);
        (kept, 2 * removed)
    }

    /// The same on a leaf with posting lists.
    fn compact_lists(&mut self, deletable: &[bool], shape: &Shape) -> (usize, u32) {
        let (mut kept, mut start, mut payload_bytes) = (0, 0, 0);
        let entries = &mut self.entries[..deletable.len()];
        while start < entries.len() {
            let (first_kept, mut end) = (kept, start);
            while end == start || entries.get(end).is_some_and(|next| next.continues()) {
                entries[kept] = entries[end];
                kept += usize::from(!deletable[end]);
                end += 1;
            }
            let (tids, left) = (end - start, kept - first_kept);
            if left > 0 {
                entries[first_kept].set_continues(false);
            }
            if left == 0 {
                payload_bytes += 2;
                self.used_bytes -= shape.posting_bytes(tids) + LINE_POINTER_BYTES;
            } else if left < tids {
                payload_bytes += 4 + 2 * (tids - left) as u32;
                self.used_bytes -= shape.posting_bytes(tids) - shape.posting_bytes(left);
            }
            start += tids;
        }
        (kept, payload_bytes)
    }
}

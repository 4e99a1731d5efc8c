//! Index entries, and their sizes.

use std::cmp::Ordering;

use vacsim_pg::page::{LINE_POINTER_BYTES, PAGE_BYTES, align8};
use vacsim_tidstore::Tid;

/// The key of a NULL, which sorts last.
pub const NULL_KEY: u64 = u64::MAX;

/// Bytes of a page between its header and its special area.
pub const USABLE_BYTES: u32 = 8152;
/// Bytes of a TID in a posting list.
pub const TID_BYTES: u32 = 6;
/// The largest posting tuple that a build makes.
pub(crate) const BUILD_POSTING_BYTES: u32 = 808;
/// Children of a freshly built inner page, with keys of eight bytes.
pub(crate) const USUAL_FANOUT: f64 = 284.0;

const KILLED: u64 = 1;
const CONTINUES: u64 = 2;
const FLAG_BITS: u32 = 16;

/// A key and a heap TID. Entries sort by key, then by TID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub(crate) key: u64,
    /// Block, offset and flags, from the top down.
    tail: u64,
}

impl Ord for Entry {
    /// As one wide number, which needs no branch.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let [own, other] = [self, other].map(|entry| u128::from(entry.key) << 64 | u128::from(entry.tail));
        own.cmp(&other)
    }
}

impl PartialOrd for Entry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Entry {
    /// The entry for a tuple.
    pub const fn new(key: u64, tid: Tid) -> Self {
        Self { key, tail: (tid.block as u64) << 32 | (tid.offset as u64) << FLAG_BITS }
    }

    /// A bound below every entry of a key.
    pub(crate) const fn before(key: u64) -> Self {
        Self { key, tail: 0 }
    }

    /// A bound just above this entry.
    pub(crate) const fn successor(self) -> Self {
        Self { key: self.key, tail: ((self.tail >> FLAG_BITS) + 1) << FLAG_BITS }
    }

    /// The tuple that it points at.
    pub const fn tid(self) -> Tid {
        Tid::new((self.tail >> 32) as u32, (self.tail >> FLAG_BITS) as u16)
    }

    /// The entry without its marks.
    pub const fn plain(self) -> Self {
        Self::new(self.key, self.tid())
    }

    pub(crate) const fn is_killed(self) -> bool {
        self.tail & KILLED != 0
    }

    pub(crate) fn kill(&mut self) {
        self.tail |= KILLED;
    }

    /// Whether it is in one posting list with the entry before it.
    pub(crate) const fn continues(self) -> bool {
        self.tail & CONTINUES != 0
    }

    pub(crate) fn set_continues(&mut self, continues: bool) {
        self.tail = self.tail & !CONTINUES | if continues { CONTINUES } else { 0 };
    }
}

/// The tuples of a sorted leaf: plain ones and posting lists.
pub(crate) fn tuples(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    entries.chunk_by(|_, next| next.continues())
}

/// What an index's definition says about its pages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    /// Bytes of a plain tuple.
    pub tuple_bytes: u32,
    /// Bytes of a pivot with every key column.
    pub key_bytes: u32,
    /// Bytes of a pivot with only the first.
    pub lead_bytes: u32,
    /// Bits of a key below its first column; 0 if there is only one.
    pub lead_shift: u32,
    /// Whether inserts check for duplicates.
    pub unique: bool,
    /// Whether equal keys may be merged.
    pub deduplicates: bool,
    /// The leaves' fillfactor.
    pub fillfactor: u32,
}

impl Shape {
    /// An index on one column, with the default options.
    pub const fn plain(tuple_bytes: u32, unique: bool) -> Self {
        let (key_bytes, lead_bytes) = (tuple_bytes, tuple_bytes);
        Self { tuple_bytes, key_bytes, lead_bytes, lead_shift: 0, unique, deduplicates: true, fillfactor: 90 }
    }

    /// Bytes of a tuple with so many TIDs, without its line pointer.
    #[inline]
    pub(crate) fn posting_bytes(&self, tids: usize) -> u32 {
        if tids == 1 { self.tuple_bytes } else { align8(self.tuple_bytes + TID_BYTES * tids as u32) }
    }

    /// The most TIDs in a posting tuple of at most `limit_bytes`.
    pub(crate) fn tids_within(&self, limit_bytes: u32) -> usize {
        ((limit_bytes / 8 * 8).saturating_sub(self.tuple_bytes) / TID_BYTES).max(1) as usize
    }

    /// `_bt_truncate`: the shortest bound between two neighbours.
    pub(crate) fn pivot(&self, left: Entry, right: Entry) -> Entry {
        match self.columns_to_tell(left, right) {
            1 => Entry::before(right.key >> self.lead_shift << self.lead_shift),
            2 => Entry::before(right.key),
            _ => left.successor(),
        }
    }

    /// 1 if the first column tells two entries apart, 2 if a later one does, 3 if it takes the TID.
    pub(crate) fn columns_to_tell(&self, left: Entry, right: Entry) -> u8 {
        1 + u8::from(left.key >> self.lead_shift == right.key >> self.lead_shift) + u8::from(left.key == right.key)
    }

    /// Bytes of a pivot, with its line pointer.
    pub(crate) fn pivot_bytes(&self, pivot: Entry) -> u32 {
        LINE_POINTER_BYTES
            + match pivot.tail {
                0 if pivot.key.trailing_zeros() >= self.lead_shift => self.lead_bytes,
                0 => self.key_bytes,
                _ => self.key_bytes + 8,
            }
    }

    /// Pages of a fresh index of `entries`, of which `per_key` on average share a key.
    pub fn packed_pages(&self, entries: f64, per_key: f64) -> f64 {
        let merges = self.deduplicates && !self.unique;
        let tids = if merges { per_key.clamp(1.0, self.tids_within(BUILD_POSTING_BYTES) as f64) } else { 1.0 };
        let bytes_of = |tids: f64| f64::from(self.posting_bytes(tids as usize) + LINE_POINTER_BYTES);
        let bytes = bytes_of(tids.floor()) * (1.0 - tids.fract()) + bytes_of(tids.ceil()) * tids.fract();
        let room = f64::from(USABLE_BYTES - 8 - PAGE_BYTES * (100 - self.fillfactor) / 100);
        let leaves = (entries / tids / (room / bytes).round().max(1.0)).ceil();
        let fanout = (0.7 * f64::from(USABLE_BYTES) / f64::from(self.key_bytes + LINE_POINTER_BYTES)).max(2.0);
        1.0 + leaves + if leaves > 1.0 { (leaves / (fanout - 1.0)).ceil() } else { 0.0 }
    }
}

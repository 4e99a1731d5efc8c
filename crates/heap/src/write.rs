//! Insert, update and delete. Mirrors `RelationGetBufferForTuple`, `heap_insert`, `heap_update` and `heap_delete`.
//!
//! A table grows by one page at a time: bulk extension under contention is left out.

use vacsim_buffers::Io;
use vacsim_pg::page::{BlockNumber, PAGE_BYTES};
use vacsim_tidstore::Tid;
use vacsim_xact::Stamp;

use crate::page::{Item, Page};
use crate::{Heap, Visibility};

/// Free space from which a page counts as empty, whatever the fillfactor.
const NEARLY_EMPTY_BYTES: u32 = 8016;
/// The record of an insert, without its tuple.
pub const INSERT_RECORD_BYTES: u32 = 49;
/// That of an update, likewise.
pub const UPDATE_RECORD_BYTES: u32 = 60;
/// That of a delete.
pub const DELETE_RECORD_BYTES: u32 = 54;
const LOCK_RECORD_BYTES: u32 = 54;
/// The part of a tuple's header that is not logged.
pub const UNLOGGED_HEADER_BYTES: u32 = 18;

/// Who writes.
#[derive(Clone, Copy, Debug)]
pub struct Writer {
    /// Its transaction.
    pub stamp: Stamp,
    /// Its backend, which has its own target block.
    pub backend: usize,
}

impl Heap {
    /// Adds a tuple.
    pub fn insert(&mut self, row: u32, bytes: u16, writer: Writer, io: &mut Io<'_>) -> Tid {
        *if writer.stamp.is_aborted() { &mut self.garbage } else { &mut self.live } += 1;
        io.record(self.weight, INSERT_RECORD_BYTES);
        self.place(Item::tuple(row, bytes, writer.stamp, false), writer, io)
    }

    /// Adds a new version of the live tuple at `old`, and returns where it went and whether the update was HOT.
    pub fn update(&mut self, old: Tid, keys_unchanged: bool, writer: Writer, io: &mut Io<'_>) -> (Tid, bool) {
        self.update_to_size(old, None, keys_unchanged, writer, io)
    }

    /// The same for a new version of `new_bytes`, if its length differs from that of the old one.
    #[inline]
    pub fn update_to_size(
        &mut self,
        old: Tid,
        new_bytes: Option<u16>,
        keys_unchanged: bool,
        writer: Writer,
        io: &mut Io<'_>,
    ) -> (Tid, bool) {
        self.garbage += 1;
        io.record(self.weight, UPDATE_RECORD_BYTES);
        let page = self.pages[old.block as usize].unpack();
        let Item { row, bytes, .. } = *page.item(old.offset);
        let bytes = new_bytes.unwrap_or(bytes);
        if u32::from(bytes) > page.free_bytes() {
            page.full = true;
            // The old version is locked first, with a record of its own.
            io.record(self.weight, DELETE_RECORD_BYTES);
            self.end_version(old, writer, io);
            return (self.place(Item::tuple(row, bytes, writer.stamp, false), writer, io), false);
        }
        let hot = keys_unchanged && !(page.full && self.rules.full_page_blocks_hot);
        let offset = page.add(Item::tuple(row, bytes, writer.stamp, hot));
        if hot && !writer.stamp.is_aborted() {
            page.item(old.offset).set_link(offset);
        }
        self.end_version(old, writer, io);
        (Tid::new(old.block, offset), hot)
    }

    /// Deletes the live tuple at `tid`.
    pub fn delete(&mut self, tid: Tid, writer: Writer, io: &mut Io<'_>) {
        if !writer.stamp.is_aborted() {
            self.live -= 1;
            self.garbage += 1;
        }
        io.record(self.weight, DELETE_RECORD_BYTES);
        self.end_version(tid, writer, io);
    }

    /// Locks the live tuple at `tid`. Mirrors `heap_lock_tuple`.
    ///
    /// The locker's XID ends nothing, like that of an aborted delete, and must be frozen away in the same manner. So
    /// the page stays all-visible, but is no longer all-frozen.
    pub fn lock(&mut self, tid: Tid, writer: Writer, io: &mut Io<'_>) {
        let buffer = self.page_ref(tid.block);
        let page = self.pages[tid.block as usize].unpack();
        page.item(tid.offset).xmax = Stamp::new(writer.stamp.xid(), true);
        page.unsettled |= 1 << ((tid.offset - 1) % 64);
        io.record(self.weight, LOCK_RECORD_BYTES);
        io.change(buffer, 0, page.content_bytes());
        if self.visibility.get(tid.block) == Visibility::AllFrozen {
            self.visibility.set(tid.block, Visibility::AllVisible);
            io.read(self.map_ref(tid.block));
            io.dirty(self.map_ref(tid.block));
        }
    }

    /// Free bytes that a page needs to be given a new tuple.
    #[inline]
    pub(crate) fn need_bytes(&self, bytes: u16) -> u32 {
        (u32::from(bytes) + self.reserve_bytes).min(NEARLY_EMPTY_BYTES.max(bytes.into()))
    }

    #[inline]
    fn end_version(&mut self, tid: Tid, writer: Writer, io: &mut Io<'_>) {
        let page = self.pages[tid.block as usize].unpack();
        page.item(tid.offset).xmax = writer.stamp;
        page.unsettled |= 1 << ((tid.offset - 1) % 64);
        page.prune_xid = page.prune_xid.min(writer.stamp.xid());
        self.log_write(tid.block, 0, io);
    }

    fn place(&mut self, item: Item, writer: Writer, io: &mut Io<'_>) -> Tid {
        let block = self.block_with_room(self.need_bytes(item.bytes), writer.backend, io);
        let page = &mut self.pages[block as usize];
        if page.pointers() == 0 {
            // Replay starts the page anew.
            io.rebuild(self.page_ref(block));
        }
        let page = &mut self.pages[block as usize];
        let offset = page.add(item);
        if self.rules.prune_sets_visibility {
            page.prune_xid = page.prune_xid.min(writer.stamp.xid());
        }
        self.log_write(block, u32::from(item.bytes).saturating_sub(UNLOGGED_HEADER_BYTES), io);
        Tid::new(block, offset)
    }

    #[inline]
    fn log_write(&mut self, block: BlockNumber, payload_bytes: u32, io: &mut Io<'_>) {
        io.change(self.page_ref(block), payload_bytes, self.pages[block as usize].content_bytes());
        if self.visibility.get(block) != Visibility::Unknown {
            self.visibility.set(block, Visibility::Unknown);
            let map = self.map_ref(block);
            io.read(map);
            if self.rules.logs_visibility_clear {
                io.change(map, 0, PAGE_BYTES);
            } else {
                io.dirty(map);
            }
        }
    }

    fn block_with_room(&mut self, need_bytes: u32, backend: usize, io: &mut Io<'_>) -> BlockNumber {
        if backend >= self.targets.len() {
            self.targets.resize(backend + 1, None);
        }
        let mut candidate = self.targets[backend]
            .or_else(|| self.free_space.search(None, need_bytes))
            .or_else(|| self.blocks().checked_sub(1));
        let block = loop {
            let Some(block) = candidate else { break self.extend(io) };
            io.read(self.page_ref(block));
            if self.pages[block as usize].free_bytes() >= need_bytes {
                break block;
            }
            self.record_free_space(block, io);
            candidate = self.free_space.search(Some(block), need_bytes);
        };
        self.targets[backend] = Some(block);
        block
    }

    fn extend(&mut self, io: &mut Io<'_>) -> BlockNumber {
        let block = self.blocks();
        self.pages.push(Page::EMPTY);
        self.visibility.push(Visibility::Unknown);
        io.extend(self.page_ref(block));
        block
    }
}

//! What vacuum does to one heap page. Mirrors `lazy_scan_prune`, `heap_page_prune_and_freeze` and
//! `lazy_vacuum_heap_page`.
//!
//! The cleanup lock is always free, so no page is skipped for a pin. No tuple carries a multixact.

use std::ops::Range;

use vacsim_buffers::{Io, PageRef};
use vacsim_pg::Xid;
use vacsim_pg::page::{BlockNumber, PAGE_BYTES};
use vacsim_xact::{Stamp, View};

use crate::page::{Page, State};
use crate::prune::Pruned;
use crate::{Heap, Visibility, VisibilityChange};

/// The record that sets a page all-visible.
pub const VISIBLE_RECORD_BYTES: u32 = 59;
/// A record that only freezes, without its plans.
pub const FREEZE_RECORD_BYTES: u32 = 52;
/// What to do to the tuples that are frozen alike.
pub const FREEZE_PLAN_BYTES: u32 = 12;
const CONFLICT_XID_BYTES: u32 = 4;
/// A second page reference in a record.
const MAP_REFERENCE_BYTES: u32 = 8;

/// The XIDs by which one vacuum judges tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cutoffs {
    /// `OldestXmin`.
    pub oldest_xmin: Xid,
    /// `FreezeLimit`.
    pub freeze_limit: Xid,
}

/// What the first pass found on a page, and did to it.
#[derive(Clone, Copy, Debug)]
pub struct PageScan {
    /// Tuples whose storage it freed.
    pub removed: u32,
    /// Live tuples.
    pub live: u32,
    /// Dead tuples that the horizon keeps.
    pub not_removable: u32,
    /// Tuples frozen.
    pub frozen: u32,
    /// They were frozen only because the page had an XID past the freeze limit.
    pub was_past_limit: bool,
    /// Dead line pointers, also those freed at once for want of indexes.
    pub dead_items: u32,
    /// The oldest XID left on the page.
    pub oldest_xid: Xid,
    /// Whether a tuple or redirect is left.
    pub has_tuples: bool,
    /// Its bits in the visibility map.
    pub visibility: VisibilityChange,
}

/// The tuples of a pruned page, summed up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PageSummary {
    live: u32,
    not_removable: u32,
    dead_items: u32,
    /// Whether every tuple is visible to everyone. Dead line pointers do not count.
    tuples_visible: bool,
    oldest_xid: Xid,
    freezable: u32,
}

impl PageSummary {
    pub(crate) fn all_visible_now(&self) -> bool {
        self.tuples_visible && self.dead_items == 0
    }

    fn bits(&self) -> Visibility {
        match (self.all_visible_now(), self.oldest_xid == Xid::NEVER) {
            (false, _) => Visibility::Unknown,
            (true, false) => Visibility::AllVisible,
            (true, true) => Visibility::AllFrozen,
        }
    }
}

impl Page {
    pub(crate) fn summarize(&self, view: View, freeze_before: Xid) -> PageSummary {
        let not_removable = self.dead_tuples(view);
        let (mut oldest_xid, mut freezable, mut all_old) = (Xid::NEVER, 0, true);
        for item in &self.items {
            let xmin = item.xmin.xid();
            oldest_xid = oldest_xid.min(xmin);
            freezable += u32::from(xmin < freeze_before);
            all_old &= (xmin < view.horizon) | item.xmin.is_none();
        }
        for item in self.unsettled().map(|at| &self.items[at]) {
            oldest_xid = oldest_xid.min(item.xmax.xid());
            freezable += u32::from(item.xmin.xid() >= freeze_before && item.is_freezable(freeze_before));
        }
        PageSummary {
            live: u32::from(self.extent.tuples + self.tuples) - not_removable,
            not_removable,
            dead_items: self.dead.into(),
            tuples_visible: all_old && not_removable == 0,
            oldest_xid,
            freezable,
        }
    }

    fn freeze(&mut self, before: Xid) {
        for item in self.items.iter_mut().filter(|item| item.is_freezable(before)) {
            item.xmin = Stamp::NONE;
            if item.xmax.is_aborted() && item.xmax.xid() < before {
                item.xmax = Stamp::NONE;
            }
        }
    }
}

impl Heap {
    /// The first pass over a page: hints, prunes and freezes it, and lists its dead line pointers in `dead`.
    pub fn vacuum_page(
        &mut self,
        block: BlockNumber,
        cutoffs: Cutoffs,
        has_indexes: bool,
        io: &mut Io<'_>,
        dead: &mut Vec<u16>,
    ) -> PageScan {
        let (buffer, view, rules) = (self.page_ref(block), View::reading(cutoffs.oldest_xmin), self.rules);
        io.read_in_ring(buffer);
        let page = &mut self.pages[block as usize];
        let bytes_before = page.content_bytes();
        let pruned = page.prune(view, !has_indexes && rules.prune_freezes, &rules);
        let mut imaged = pruned.hinted > 0 && io.hint(buffer, bytes_before);
        self.garbage = self.garbage + u64::from(pruned.made_dead) - u64::from(pruned.removed + pruned.freed_dead);
        if !rules.prune_freezes {
            imaged |= self.log_prune(buffer, &pruned, 0, io);
        } else if pruned.changed() || (pruned.header_changed && io.storage.hints_logged()) {
            imaged |= io.needs_image(buffer);
        }

        let page = &mut self.pages[block as usize];
        let freeze_before = if rules.page_level_freezing { cutoffs.oldest_xmin } else { cutoffs.freeze_limit };
        let mut summary = page.summarize(view, freeze_before);
        let opportune = rules.page_level_freezing && imaged && summary.tuples_visible;
        let frozen = if opportune || summary.oldest_xid < cutoffs.freeze_limit { summary.freezable } else { 0 };
        if frozen > 0 {
            page.freeze(freeze_before);
            summary = page.summarize(view, freeze_before);
        }
        let has_tuples = summary.live + summary.not_removable > 0;
        let judging_ns = f64::from(summary.live + summary.not_removable + pruned.removed) * io.costs().heap_tuple_ns;
        let changing_ns =
            f64::from(pruned.hinted) * io.costs().hint_ns + f64::from(pruned.removed) * io.costs().prune_ns;
        io.work(buffer.weight * (judging_ns + changing_ns));
        dead.clear();
        if summary.dead_items > 0 {
            dead.extend(page.items.iter().zip(1..).filter(|(item, _)| item.state() == State::Dead).map(|(_, at)| at));
        }
        if rules.prune_freezes {
            self.log_prune(buffer, &pruned, frozen, io);
        } else if frozen > 0 {
            let plans = if rules.page_level_freezing { 1 } else { frozen };
            let offset_bytes = if rules.page_level_freezing { 1 + 2 * frozen } else { 0 };
            io.record(buffer.weight, FREEZE_RECORD_BYTES);
            io.change(buffer, plans * FREEZE_PLAN_BYTES + offset_bytes, page.content_bytes());
        }

        let visibility = if has_indexes || dead.is_empty() {
            self.set_visibility(block, summary.bits(), pruned.changed() || frozen > 0, io)
        } else {
            let change = self.free_items(block, dead, view, io);
            dead.clear();
            change
        };
        let PageSummary { live, not_removable, dead_items, oldest_xid, .. } = summary;
        PageScan {
            removed: pruned.removed,
            live,
            not_removable,
            frozen,
            was_past_limit: frozen > 0 && !opportune,
            dead_items,
            oldest_xid,
            has_tuples,
            visibility,
        }
    }

    /// The second pass over a page: frees the dead line pointers at `offsets`, which no index points at any more.
    pub fn vacuum_items(
        &mut self,
        block: BlockNumber,
        offsets: &[u16],
        view: View,
        io: &mut Io<'_>,
    ) -> VisibilityChange {
        io.read_in_ring(self.page_ref(block));
        let change = self.free_items(block, offsets, view, io);
        self.record_free_space(block, io);
        change
    }

    /// Refreshes the upper levels of the free space map for some blocks.
    pub fn vacuum_free_space(&mut self, blocks: Range<BlockNumber>, io: &mut Io<'_>) {
        let blocks = blocks.start..blocks.end.min(self.blocks());
        if blocks.is_empty() {
            return;
        }
        let (first, last) = (self.free_space_ref(blocks.start), self.free_space_ref(blocks.end - 1));
        for block in first.block..=last.block {
            io.read(PageRef { block, ..first });
        }
        let changed = self.free_space.refresh(blocks);
        for block in 0..2 {
            let upper = PageRef { file: self.files.free_space_upper, block, weight: 1.0 };
            io.read(upper);
            if changed {
                io.hint(upper, PAGE_BYTES);
            }
        }
    }

    fn free_items(&mut self, block: BlockNumber, offsets: &[u16], view: View, io: &mut Io<'_>) -> VisibilityChange {
        let buffer = self.page_ref(block);
        let page = &mut self.pages[block as usize];
        offsets.iter().for_each(|offset| page.release(*offset));
        page.dead -= offsets.len() as u16;
        self.garbage -= offsets.len() as u64;
        if self.rules.vacuum_trims_pointers {
            page.trim(1);
        }
        io.record(buffer.weight, self.rules.wal.free_pointers);
        io.change(buffer, 2 * offsets.len() as u32, page.content_bytes());
        page.hint_all(view);
        let summary = page.summarize(view, Xid(0));
        io.work(buffer.weight * (offsets.len() as f64 + f64::from(summary.live)) * io.costs().line_pointer_ns);
        self.set_visibility(block, summary.bits(), true, io)
    }

    /// Logs a pruning with the tuples frozen in it; true if an image went with it.
    fn log_prune(&self, buffer: PageRef, pruned: &Pruned, frozen: u32, io: &mut Io<'_>) -> bool {
        let content_bytes = self.pages[buffer.block as usize].content_bytes();
        if !pruned.changed() && frozen == 0 {
            return pruned.header_changed && io.hint(buffer, content_bytes);
        }
        let conflicts = self.rules.prune_freezes && (pruned.conflicts || frozen > 0);
        let freeze_bytes = if frozen > 0 { 4 + FREEZE_PLAN_BYTES + 2 * frozen } else { 0 };
        io.record(buffer.weight, self.rules.wal.prune + if conflicts { CONFLICT_XID_BYTES } else { 0 });
        io.change(buffer, pruned.payload_bytes(&self.rules) + freeze_bytes, content_bytes)
    }

    /// Raises a page's bits. `just_logged` says that a record for the page was written in this visit.
    pub(crate) fn set_visibility(
        &mut self,
        block: BlockNumber,
        bits: Visibility,
        just_logged: bool,
        io: &mut Io<'_>,
    ) -> VisibilityChange {
        let (from, buffer) = (self.visibility.get(block), self.page_ref(block));
        if bits <= from {
            return VisibilityChange { from, to: from };
        }
        self.visibility.set(block, bits);
        let mut map_bytes = 0;
        if self.rules.prune_sets_visibility && just_logged {
            map_bytes = MAP_REFERENCE_BYTES;
        } else {
            io.record(buffer.weight, VISIBLE_RECORD_BYTES);
        }
        if io.storage.hints_logged() {
            io.change(buffer, map_bytes, self.pages[block as usize].content_bytes());
        } else {
            io.dirty(buffer);
        }
        io.change(self.map_ref(block), 0, PAGE_BYTES);
        VisibilityChange { from, to: bits }
    }
}

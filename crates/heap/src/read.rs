//! What reading does to a heap: hint bits and on-access pruning. Mirrors `heap_page_prune_opt` and
//! `heap_hot_search_buffer`.

use vacsim_buffers::Io;
use vacsim_pg::Xid;
use vacsim_pg::page::{BlockNumber, PAGE_BYTES};
use vacsim_tidstore::{Tid, prefetch_value};
use vacsim_xact::View;

use crate::page::{Item, State, Status};
use crate::{Heap, Visibility};

/// What an index entry leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chain {
    /// A live tuple.
    Live,
    /// Only versions that some snapshot may still see.
    RecentlyDead,
    /// Nothing that anyone can see.
    Dead,
}

/// One statement's reading.
#[derive(Clone, Copy, Debug)]
pub struct Reader {
    /// How it judges tuples.
    pub view: View,
    /// It does not modify the table.
    pub read_only: bool,
    /// The page that its scan is on.
    pub pinned: Option<BlockNumber>,
    /// What its pruning takes off `n_dead_tup`.
    pub reclaimed: u64,
}

impl Reader {
    /// A statement that has read nothing yet.
    pub fn new(view: View, read_only: bool) -> Self {
        Self { view, read_only, pinned: None, reclaimed: 0 }
    }
}

impl Heap {
    /// Moves an index scan to a page, and prunes it if that looks worth while.
    #[inline]
    pub fn visit(&mut self, block: BlockNumber, reader: &mut Reader, io: &mut Io<'_>) {
        if reader.pinned.replace(block) != Some(block) {
            io.read(self.page_ref(block));
            self.prune_if_worthwhile(block, reader, io);
        }
    }

    /// Follows the HOT chain at `root`, hinting its members. The page has been read.
    #[inline]
    pub fn follow(&mut self, root: Tid, view: View, io: &mut Io<'_>) -> Chain {
        let buffer = self.page_ref(root.block);
        let page = &mut self.pages[root.block as usize];
        if page.is_extent() {
            return Chain::Live;
        }
        let (mut offset, mut chain, mut hinted) = (root.offset, Chain::Dead, false);
        while offset != 0 && chain != Chain::Live {
            let item = page.item(offset);
            if item.state() == State::Normal {
                hinted |= item.hint(view);
                chain = match item.status(view) {
                    Status::Live => Chain::Live,
                    Status::RecentlyDead => Chain::RecentlyDead,
                    Status::Dead => chain,
                };
            }
            offset = item.link();
        }
        if hinted {
            io.hint(buffer, page.content_bytes());
        }
        chain
    }

    /// Reads a page for a sequential scan, and lists its visible tuples by row and offset.
    pub fn scan_page(&mut self, block: BlockNumber, reader: &mut Reader, io: &mut Io<'_>, found: &mut Vec<(u32, u16)>) {
        let (buffer, view) = (self.page_ref(block), reader.view);
        io.read_in_ring(buffer);
        self.prune_if_worthwhile(block, reader, io);
        reader.pinned = Some(block);
        let page = &mut self.pages[block as usize];
        if page.hint_all(view) {
            io.hint(buffer, page.content_bytes());
        }
        found.clear();
        found.extend((0..page.extent.tuples).map(|n| (page.extent.first_row.wrapping_add(n.into()), n + 1)));
        let visible = |item: &Item| {
            item.state() == State::Normal && item.status(view) == Status::Live && item.xmin.xid() != view.own
        };
        found.extend(page.items.iter().zip(1..).filter(|(item, _)| visible(item)).map(|(item, at)| (item.row, at)));
    }

    /// Reads a page for ANALYZE, and returns its live tuples, and its dead ones and dead line pointers.
    pub fn sample_page(&mut self, block: BlockNumber, view: View, io: &mut Io<'_>) -> (u32, u32) {
        let buffer = self.page_ref(block);
        io.read_in_ring(buffer);
        let page = &mut self.pages[block as usize];
        if page.hint_all(view) {
            io.hint(buffer, page.content_bytes());
        }
        let dead = page.dead_tuples(view);
        (u32::from(page.extent.tuples + page.tuples) - dead, dead + u32::from(page.dead))
    }

    /// Starts to load a page's header into the processor's cache.
    #[inline]
    pub fn prefetch_page(&self, block: BlockNumber) {
        let page = self.pages.as_ptr().wrapping_add(block as usize);
        prefetch_value(page);
        prefetch_value(page.wrapping_add(1));
    }

    /// The same for a tuple, and for the end of its page, where a new version may go.
    #[inline]
    pub fn prefetch_tuple(&self, tid: Tid) {
        let items = &self.pages[tid.block as usize].items;
        prefetch_value(items.as_ptr().wrapping_add(usize::from(tid.offset) - 1));
        prefetch_value(items.as_ptr().wrapping_add(items.len()));
    }

    /// Whether a reader would set hint bits on a page.
    pub fn lacks_hints(&self, block: BlockNumber) -> bool {
        let page = &self.pages[block as usize];
        page.unsettled().any(|at| page.items[at].lacks_hints())
    }

    #[inline]
    fn prune_if_worthwhile(&mut self, block: BlockNumber, reader: &mut Reader, io: &mut Io<'_>) {
        let page = &self.pages[block as usize];
        if page.prune_xid < reader.view.horizon
            && (page.full || page.free_bytes() < self.reserve_bytes.max(PAGE_BYTES / 10))
        {
            self.prune_on_access(block, reader, io);
        }
    }

    fn prune_on_access(&mut self, block: BlockNumber, reader: &mut Reader, io: &mut Io<'_>) {
        let buffer = self.page_ref(block);
        let page = &mut self.pages[block as usize];
        let bytes_before = page.content_bytes();
        let pruned = page.prune(reader.view, false, &self.rules);
        if pruned.hinted > 0 {
            io.hint(buffer, bytes_before);
        }
        if pruned.changed() {
            io.record(buffer.weight, self.rules.wal.prune);
            io.change(buffer, pruned.payload_bytes(&self.rules), page.content_bytes());
        } else if pruned.header_changed {
            io.hint(buffer, page.content_bytes());
        }
        self.garbage = self.garbage + u64::from(pruned.made_dead) - u64::from(pruned.removed);
        reader.reclaimed += u64::from(pruned.removed.saturating_sub(pruned.made_dead));
        if self.rules.prune_sets_visibility && reader.read_only {
            let costs_an_image = !pruned.changed() && io.storage.hints_logged() && io.needs_image(buffer);
            if !costs_an_image && page.summarize(reader.view, Xid(0)).all_visible_now() {
                self.set_visibility(block, Visibility::AllVisible, pruned.changed(), io);
                self.record_free_space(block, io);
            }
        }
    }
}

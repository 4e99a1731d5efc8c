//! A table's heap: its pages, its maps and its size.

use vacsim_buffers::{FileId, Io, PageRef, Storage};
use vacsim_pg::page::{BlockNumber, PAGE_BYTES, SLOTS_PER_FSM_PAGE, fillfactor_reserve};
use vacsim_pg::{Rules, Xid};
use vacsim_tidstore::Tid;
use vacsim_xact::View;

use crate::page::{Page, State, Status};
use crate::visibility::{covering_page, map_page};
use crate::{FreeSpaceMap, Visibility, VisibilityMap};

/// The forks of a heap.
#[derive(Clone, Copy, Debug)]
pub struct HeapFiles {
    main: FileId,
    visibility: FileId,
    free_space: FileId,
    /// The upper pages of the free space map.
    pub(crate) free_space_upper: FileId,
}

impl HeapFiles {
    /// Creates them.
    pub fn new(storage: &mut Storage) -> Self {
        let [main, visibility, free_space, free_space_upper] = [(); 4].map(|()| storage.create_file());
        Self { main, visibility, free_space, free_space_upper }
    }

    /// Drops all their buffers.
    pub fn clear(&self, storage: &mut Storage) {
        for file in [self.main, self.visibility, self.free_space, self.free_space_upper] {
            storage.truncate(file, 0);
        }
    }
}

/// The heap of one table.
#[derive(Clone, Debug)]
pub struct Heap {
    pub(crate) pages: Vec<Page>,
    pub(crate) visibility: VisibilityMap,
    pub(crate) free_space: FreeSpaceMap,
    pub(crate) files: HeapFiles,
    pub(crate) rules: Rules,
    pub(crate) weight: f64,
    pub(crate) reserve_bytes: u32,
    /// Each backend's target block.
    pub(crate) targets: Vec<Option<BlockNumber>>,
    /// The page that a load is filling.
    pub(crate) loading: BlockNumber,
    pub(crate) live: u64,
    pub(crate) garbage: u64,
}

impl Heap {
    /// An empty heap, each of whose pages stands for `weight` real ones.
    pub fn new(files: HeapFiles, rules: Rules, fillfactor: u32, weight: f64) -> Self {
        Self {
            pages: Vec::new(),
            visibility: VisibilityMap::default(),
            free_space: FreeSpaceMap::new(weight),
            files,
            rules,
            weight,
            reserve_bytes: fillfactor_reserve(fillfactor),
            targets: Vec::new(),
            loading: 0,
            live: 0,
            garbage: 0,
        }
    }

    /// Simulated pages.
    pub fn blocks(&self) -> BlockNumber {
        self.pages.len() as BlockNumber
    }

    /// Real pages that a simulated one stands for.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// Real pages. A last page that is still filling stands for fewer than the others.
    pub fn real_pages(&self) -> f64 {
        let Some(last) = self.pages.last() else { return 0.0 };
        let filled = f64::from(last.content_bytes()) / f64::from(PAGE_BYTES - self.reserve_bytes);
        (self.pages.len() - 1) as f64 * self.weight + (filled.min(1.0) * self.weight).max(1.0)
    }

    /// Simulated live tuples.
    pub fn live_tuples(&self) -> u64 {
        self.live
    }

    /// Simulated dead tuples and dead line pointers.
    pub fn garbage(&self) -> u64 {
        self.garbage
    }

    /// The visibility map.
    pub fn visibility(&self) -> &VisibilityMap {
        &self.visibility
    }

    /// Follows the rules of another version from now on.
    pub fn set_rules(&mut self, rules: Rules) {
        self.rules = rules;
    }

    /// Applies a new fillfactor to later writes.
    pub fn set_fillfactor(&mut self, fillfactor: u32) {
        self.reserve_bytes = fillfactor_reserve(fillfactor);
    }

    /// Makes every backend forget its target block, as a relcache invalidation does.
    pub fn forget_targets(&mut self) {
        self.targets.clear();
    }

    /// Makes one backend forget it, as disconnecting does.
    pub fn forget_target(&mut self, backend: usize) {
        self.targets.iter_mut().skip(backend).take(1).for_each(|target| *target = None);
    }

    /// Simulated dead tuples that a snapshot at `horizon` may still see.
    pub fn recently_dead(&self, horizon: Xid) -> u64 {
        let tuples = self.pages.iter().flat_map(|page| &page.items).filter(|item| item.state() == State::Normal);
        tuples.filter(|item| item.status(View::reading(horizon)) == Status::RecentlyDead).count() as u64
    }

    /// The buffer of a heap page.
    #[inline]
    pub fn page_ref(&self, block: BlockNumber) -> PageRef {
        PageRef { file: self.files.main, block, weight: self.weight }
    }

    /// The page of the visibility map that covers a heap page.
    #[inline]
    pub fn map_ref(&self, block: BlockNumber) -> PageRef {
        map_page(self.files.visibility, block, self.weight)
    }

    pub(crate) fn free_space_ref(&self, block: BlockNumber) -> PageRef {
        covering_page(self.files.free_space, block, self.weight, SLOTS_PER_FSM_PAGE)
    }

    /// Whether a page has a line pointer in use.
    pub fn is_in_use(&self, block: BlockNumber) -> bool {
        self.pages[block as usize].has_used_pointer()
    }

    /// `RecordPageWithFreeSpace`.
    pub fn record_free_space(&mut self, block: BlockNumber, io: &mut Io<'_>) {
        let leaf = self.free_space_ref(block);
        io.read(leaf);
        io.hits(self.weight - leaf.weight);
        if self.free_space.record(block, self.pages[block as usize].free_bytes()) {
            io.hint(leaf, PAGE_BYTES);
        }
    }

    /// Cuts the heap down to `blocks` pages.
    pub fn truncate(&mut self, blocks: BlockNumber, storage: &mut Storage) {
        for block in blocks..self.blocks() {
            self.free_space.record(block, 0);
        }
        self.free_space.refresh(blocks..self.blocks());
        self.pages.truncate(blocks as usize);
        self.visibility.truncate(blocks);
        self.forget_targets();
        storage.truncate(self.files.main, blocks);
    }

    /// Whether an index may point at this line pointer.
    pub fn is_root(&self, tid: Tid) -> bool {
        self.pages.get(tid.block as usize).is_some_and(|page| match page.items.get(usize::from(tid.offset) - 1) {
            Some(item) => item.state() != State::Unused && !item.is_heap_only(),
            None => usize::from(tid.offset) <= page.pointers(),
        })
    }

    /// Recounts every page.
    ///
    /// # Panics
    /// If a running count is wrong, or the visibility map claims more than is true at `horizon`.
    pub fn verify(&self, horizon: Xid) {
        let (mut live, mut garbage) = (0, 0);
        for (block, page) in (0..).zip(&self.pages) {
            let mut page = page.clone();
            let page = page.unpack();
            let count = |state| page.items.iter().filter(|item| item.state() == state).count() as u64;
            let tuples = || page.items.iter().filter(|item| item.state() == State::Normal);
            let page_live = tuples().filter(|item| item.status(View::reading(horizon)) == Status::Live).count() as u64;
            let page_garbage = count(State::Normal) - page_live + count(State::Dead);
            let counts = [State::Normal, State::Dead, State::Unused].map(count);
            assert_eq!(counts, [page.tuples, page.dead, page.unused].map(u64::from), "pointers of page {block}");
            let marked = page.unsettled().filter(|at| !page.items[*at].is_settled()).count();
            assert_eq!(marked, tuples().filter(|item| !item.is_settled()).count(), "marks of page {block}");
            assert_eq!(tuples().map(|item| item.bytes).sum::<u16>(), page.tuple_bytes, "bytes of page {block}");
            assert!(page.content_bytes() <= PAGE_BYTES, "page {block} overflows");
            let bits = self.visibility.get(block);
            assert!(bits == Visibility::Unknown || page_garbage == 0, "all-visible page {block} holds garbage");
            for item in tuples().filter(|item| bits != Visibility::Unknown && !item.xmin.is_none()) {
                assert!(bits == Visibility::AllVisible && item.xmin.xid() < horizon, "the map lies about page {block}");
            }
            (live, garbage) = (live + page_live, garbage + page_garbage);
        }
        assert_eq!((live, garbage), (self.live, self.garbage), "live and dead tuples");
    }
}

//! How many tuples fit on a page beside the line pointers that earlier ones have left.

use vacsim_heap::BYTES_PER_CATEGORY;
use vacsim_pg::page::{HEAP_USABLE_BYTES, LINE_POINTER_BYTES, MAX_LINE_POINTERS, PAGE_BYTES, fillfactor_reserve};

use crate::chance::{positive_part, whole_part};
use crate::effect::Growth;

pub(super) const USABLE_BYTES: f64 = HEAP_USABLE_BYTES as f64;
pub(super) const POINTER_BYTES: f64 = LINE_POINTER_BYTES as f64;
pub(super) const MAX_POINTERS: f64 = MAX_LINE_POINTERS as f64;

/// Most rows have stopped growing once their mean length is this share of the last.
const GROWN_SHARE: f64 = 0.99;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Packing {
    reserve_bytes: f64,
    /// The part of a tuple for which a page has room in vain, if tuples differ in length.
    waste: Option<f64>,
    /// The length at which rows stop growing, and so are all alike again.
    grown_bytes: f64,
    /// The standard deviation of their lengths on the way there.
    spread_bytes: f64,
}

/// The tuples and the line pointers of a page, on average.
#[derive(Clone, Copy, Debug)]
pub(super) struct Page {
    pub(super) tuple_bytes: f64,
    /// Pointers that are in use and have no tuple: dead ones and redirects.
    pub(super) bare_pointers: f64,
    /// All pointers, the unused ones too.
    pub(super) pointers: f64,
}

impl Page {
    pub(super) fn empty(tuple_bytes: f64) -> Self {
        Self { tuple_bytes, bare_pointers: 0.0, pointers: 0.0 }
    }
}

impl Packing {
    pub(crate) fn new(fillfactor: u32, waste: Option<f64>) -> Self {
        Self {
            reserve_bytes: fillfactor_reserve(fillfactor).into(),
            waste,
            grown_bytes: f64::INFINITY,
            spread_bytes: 0.0,
        }
    }

    pub(crate) fn with_fillfactor(self, fillfactor: u32) -> Self {
        Self { reserve_bytes: fillfactor_reserve(fillfactor).into(), ..self }
    }

    /// For rows that grow at random times. Their spread is taken when they are three quarters grown.
    pub(crate) fn with_growth(self, Growth { by_bytes, to_bytes, updates }: Growth) -> Self {
        Self { grown_bytes: to_bytes, spread_bytes: by_bytes * ((updates - 1.0) * 0.75).sqrt(), ..self }
    }

    /// Its waste, unless the tuples of a page are all of one length.
    fn waste(&self, page: Page) -> Option<f64> {
        self.waste.filter(|_| page.tuple_bytes < GROWN_SHARE * self.grown_bytes)
    }

    /// The tuples that fit if some bytes stay free. The bare pointers vary from page to page, which blurs the count.
    fn fitting(&self, page: Page, free_bytes: f64) -> f64 {
        let Page { tuple_bytes, bare_pointers, pointers } = page;
        let room_bytes = USABLE_BYTES - free_bytes;
        let with_new_pointers = (room_bytes - POINTER_BYTES * bare_pointers) / (tuple_bytes + POINTER_BYTES);
        let tuples = with_new_pointers.min((room_bytes - POINTER_BYTES * pointers) / tuple_bytes);
        let blur = || POINTER_BYTES * bare_pointers.max(pointers - tuples).sqrt() / tuple_bytes;
        self.waste(page).map_or_else(|| whole_part(tuples, blur()), |waste| tuples - waste).clamp(1.0, MAX_POINTERS)
    }

    /// The tuples that updates can bring a page to.
    pub(super) fn capacity(&self, page: Page) -> f64 {
        self.fitting(page, 0.0)
    }

    /// Those that inserts can.
    pub(super) fn filled(&self, page: Page) -> f64 {
        self.fitting(page, self.reserve_bytes)
    }

    /// The tuples below which the free space map offers a page, since it rounds what is free down.
    pub(super) fn offered(&self, page: Page) -> f64 {
        let (need_bytes, step_bytes) = (page.tuple_bytes + self.reserve_bytes, f64::from(BYTES_PER_CATEGORY));
        self.fitting(page, (need_bytes / step_bytes).ceil() * step_bytes - page.tuple_bytes)
    }

    /// The tuples of some length on a freshly filled page.
    pub(crate) fn rows_per_page(&self, tuple_bytes: f64) -> f64 {
        self.filled(Page::empty(tuple_bytes))
    }

    /// Whether inserts leave no room for an update.
    pub(super) fn fills_up(&self, tuple_bytes: f64) -> f64 {
        let page = Page::empty(tuple_bytes);
        (1.0 - (self.capacity(page) - self.filled(page))).max(0.0)
    }

    /// The share of the pages that have too much room to be pruned, and yet too little for a version, once they are as
    /// full of versions as they can be. That takes a tuple of more than a tenth of a page.
    pub(super) fn prunes_too_late(&self, page: Page) -> f64 {
        let (bytes, limit_bytes) = (page.tuple_bytes + POINTER_BYTES, self.pruning_bytes());
        match self.waste(page) {
            Some(_) => positive_part(bytes - limit_bytes, self.spread_bytes) / bytes,
            None if bytes <= limit_bytes => 0.0,
            None => f64::from((USABLE_BYTES - POINTER_BYTES * page.bare_pointers) % bytes >= limit_bytes),
        }
    }

    /// Whether inserts leave a page before it is full enough to be pruned.
    pub(super) fn fills_before_pruning(&self, tuple_bytes: f64) -> bool {
        self.reserve_bytes + tuple_bytes >= self.pruning_bytes()
    }

    /// A statement prunes a page that has less room than this.
    fn pruning_bytes(&self) -> f64 {
        self.reserve_bytes.max(f64::from(PAGE_BYTES / 10))
    }

    /// The new versions that a page with so many `tuples` takes before a statement prunes it; 0 if it is so full that
    /// every statement does.
    pub(super) fn versions_until_pruning(&self, page: Page, tuples: f64) -> f64 {
        let free_bytes =
            USABLE_BYTES - tuples * page.tuple_bytes - POINTER_BYTES * (tuples + page.bare_pointers).max(page.pointers);
        let spare_bytes = free_bytes - self.pruning_bytes();
        if spare_bytes < 0.0 { 0.0 } else { f64::from((spare_bytes / page.tuple_bytes) as u32 + 1) }
    }
}

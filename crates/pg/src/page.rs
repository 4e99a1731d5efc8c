//! Page arithmetic of a 64-bit build with 8 kB pages.

/// A page's position in its relation.
pub type BlockNumber = u32;

/// Bytes in a page.
pub const PAGE_BYTES: u32 = 8192;
/// Bytes of a heap page left for line pointers and tuples.
pub const HEAP_USABLE_BYTES: u32 = 8168;
/// Bytes of one line pointer.
pub const LINE_POINTER_BYTES: u32 = 4;
/// `MaxHeapTuplesPerPage`, which limits line pointers of every state.
pub const MAX_LINE_POINTERS: usize = 291;
/// Heap pages that one page of the visibility map covers.
pub const HEAP_PAGES_PER_VM_PAGE: u64 = 32_672;
/// Slots of one page of the free space map.
pub const SLOTS_PER_FSM_PAGE: u64 = 4069;

/// `MAXALIGN`.
pub const fn align8(bytes: u32) -> u32 {
    bytes.next_multiple_of(8)
}

/// Bytes that a fillfactor keeps free on a page.
pub const fn fillfactor_reserve(fillfactor: u32) -> u32 {
    PAGE_BYTES * (100 - fillfactor) / 100
}

/// Tuples of an aligned size on a freshly filled heap page.
pub fn tuples_per_page(tuple_bytes: u32, fillfactor: u32) -> u32 {
    let room = HEAP_USABLE_BYTES - fillfactor_reserve(fillfactor);
    (room / (tuple_bytes + LINE_POINTER_BYTES)).clamp(1, MAX_LINE_POINTERS as u32)
}

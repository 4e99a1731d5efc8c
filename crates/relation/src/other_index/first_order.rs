//! GiST, BRIN and hash indexes, to first order.
//!
//! Such an index is a count of entries and of pages. It grows when the entries need more room than it has ever had, and
//! never shrinks. Dead entries are taken to lie evenly over its pages, which overstates the pages that vacuum dirties
//! when the dead rows share keys.

use vacsim_btree::DeadTids;
use vacsim_buffers::{FileId, Io, PageRef};
use vacsim_heap::Heap;
use vacsim_pg::page::{BlockNumber, PAGE_BYTES};

use super::IndexWork;
use crate::values::{mix, unit};
use crate::{IndexDef, IndexPass, Method};

const USABLE_BYTES: f64 = 8150.0;
const RECORD_BYTES: u32 = 50;
const HASH_ENTRY_BYTES: f64 = 20.0;
/// How full pages are after splits at random; hash indexes aim a little higher.
const SPLIT_FILL: f64 = 0.69;
const CONTENT_BYTES: u32 = (SPLIT_FILL * PAGE_BYTES as f64) as u32;
const BRIN_RANGE_PAGES: f64 = 128.0;

#[derive(Clone, Debug)]
pub(crate) struct FirstOrder {
    method: Method,
    file: FileId,
    weight: f64,
    tuple_bytes: f64,
    /// Entries for each heap tuple that it holds, and the share of the tuples that it holds.
    keys_per_row: f64,
    share: f64,
    /// Real heap tuples indexed.
    tuples: f64,
    pages: f64,
    /// Real heap pages that BRIN has summarized.
    summarized_pages: f64,
    draws: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct FirstOrderScan {
    block: BlockNumber,
    /// Real dead entries on a page, on average.
    dead_per_page: f64,
}

impl FirstOrder {
    pub(super) fn new(index: &IndexDef, tuple_bytes: u32, file: FileId, weight: f64) -> Self {
        Self {
            method: index.method,
            file,
            weight,
            tuple_bytes: f64::from(tuple_bytes + 4),
            keys_per_row: index.keys_per_row,
            share: index.share(),
            tuples: 0.0,
            pages: 2.0,
            summarized_pages: 0.0,
            draws: 0,
        }
    }

    pub(super) fn build(&mut self, tuples: f64, real_pages: Option<f64>, heap_pages: f64) {
        (self.tuples, self.summarized_pages) = (tuples * self.weight, heap_pages);
        let packed = self.packed_pages(self.tuples, heap_pages);
        self.pages = real_pages.unwrap_or(packed).max(2.0);
        // The model's sizes are rough, so a given one sets the bytes of an entry.
        if self.pages < packed {
            self.keys_per_row *= self.pages / packed;
        }
    }

    pub(super) fn packed_pages(&self, tuples: f64, heap_pages: f64) -> f64 {
        let entries = tuples * self.keys_per_row;
        let bytes = match self.method {
            Method::Hash => entries * HASH_ENTRY_BYTES / SPLIT_FILL,
            Method::Brin => heap_pages / BRIN_RANGE_PAGES * (2.0 * self.tuple_bytes - 6.0) + USABLE_BYTES,
            _ => entries * self.tuple_bytes / SPLIT_FILL,
        };
        1.0 + (bytes / USABLE_BYTES).ceil().max(1.0)
    }

    pub(super) fn real_pages(&self) -> f64 {
        self.pages
    }

    pub(super) fn page_ref(&self, block: BlockNumber) -> PageRef {
        let weight = (self.pages - f64::from(block) * self.weight).clamp(1.0, self.weight);
        PageRef { file: self.file, block, weight }
    }

    pub(super) fn insert(&mut self, io: &mut Io<'_>) {
        self.tuples += self.weight;
        if self.method == Method::Brin {
            io.hits(2.0 * self.weight);
        } else {
            self.draws += 1;
            let page = self.page_ref((unit(mix(self.draws)) * self.pages / self.weight) as BlockNumber);
            io.hits(self.weight * self.pages.log(200.0).ceil().max(1.0));
            io.read(page);
            io.record(self.weight, RECORD_BYTES);
            io.change(page, self.tuple_bytes as u32, CONTENT_BYTES);
        }
        self.pages = self.pages.max(self.packed_pages(self.tuples, self.summarized_pages));
    }

    pub(super) fn add_tuples(&mut self, tuples: f64) -> IndexWork {
        self.tuples += tuples;
        self.pages = self.pages.max(self.packed_pages(self.tuples, self.summarized_pages));
        let changed = if self.method == Method::Brin { 0.0 } else { tuples };
        let mut work = IndexWork { changed, content_bytes: CONTENT_BYTES.into(), ..IndexWork::default() };
        work.log(changed, f64::from(RECORD_BYTES) + self.tuple_bytes);
        work
    }

    pub(super) fn vacuum_all(&mut self, dead: Option<f64>, after_round: bool, heap_pages: f64) -> IndexWork {
        if !self.is_scanned_by(dead.map_or(IndexPass::Cleanup { after_round }, |_| IndexPass::BulkDelete(0))) {
            return IndexWork::default();
        }
        let (dead, entries) = (dead.unwrap_or(0.0).min(self.tuples), self.tuples * self.keys_per_row);
        let changed = -self.pages * (-dead * self.keys_per_row / self.pages).exp_m1();
        let mut work = IndexWork {
            read: self.pages,
            changed,
            entries,
            content_bytes: CONTENT_BYTES.into(),
            ..IndexWork::default()
        };
        work.log(changed, RECORD_BYTES.into());
        self.tuples -= dead;
        if self.method == Method::Brin {
            work.read += (heap_pages - std::mem::replace(&mut self.summarized_pages, heap_pages)).max(0.0);
        }
        work
    }

    fn is_scanned_by(&self, pass: IndexPass) -> bool {
        !matches!(
            (self.method, pass),
            (Method::Brin, IndexPass::BulkDelete(_))
                | (Method::Hash, IndexPass::Cleanup { .. })
                | (Method::Gist, IndexPass::Cleanup { after_round: true })
        )
    }

    pub(super) fn begin_pass(&mut self, pass: IndexPass, heap: &Heap, io: &mut Io<'_>) -> Option<FirstOrderScan> {
        let dead_tuples = match pass {
            _ if !self.is_scanned_by(pass) => return None,
            IndexPass::BulkDelete(dead) => (dead as f64 * self.weight * self.share).min(self.tuples),
            IndexPass::Cleanup { .. } => 0.0,
        };
        if self.method == Method::Brin {
            let first = (self.summarized_pages / self.weight) as BlockNumber;
            (first..heap.blocks()).for_each(|block| io.read_in_ring(heap.page_ref(block)));
            self.summarized_pages = heap.real_pages();
        }
        self.tuples -= dead_tuples;
        Some(FirstOrderScan { block: 0, dead_per_page: dead_tuples * self.keys_per_row / self.pages })
    }

    pub(super) fn scan_next(
        &mut self,
        scan: &mut FirstOrderScan,
        dead: Option<DeadTids<'_>>,
        io: &mut Io<'_>,
    ) -> Option<f64> {
        if f64::from(scan.block) * self.weight >= self.pages {
            return None;
        }
        let page = self.page_ref(scan.block);
        scan.block += 1;
        self.draws += 1;
        io.read_in_ring(page);
        io.work(dead.map_or(0.0, |dead| page.weight * dead.shuffled_ns * self.tuples * self.keys_per_row / self.pages));
        if unit(mix(self.draws)) < -(-scan.dead_per_page).exp_m1() {
            io.record(page.weight, RECORD_BYTES);
            io.change(page, 2 * scan.dead_per_page.ceil() as u32, CONTENT_BYTES);
        }
        Some(page.weight)
    }
}

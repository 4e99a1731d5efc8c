//! Indexes other than B-trees. They are modelled by counts, and know no single entry.

mod first_order;
mod gin;
mod gin_size;

use vacsim_btree::{DeadTids, IndexStats};
use vacsim_buffers::{FileId, Io, Meter, PageRef};
use vacsim_heap::Heap;
use vacsim_pg::page::BlockNumber;

use crate::{IndexDef, IndexPass, Method};
use first_order::{FirstOrder, FirstOrderScan};
use gin::{Gin, GinScan};
use gin_size::Keys;

/// So many distinct keys are as good as one for each entry.
const MAX_DISTINCT: f64 = 1e15;
/// For a table that starts empty.
const USUAL_ROWS_PER_PAGE: f64 = 50.0;

/// What some upkeep of an index takes, whatever shared buffers hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct IndexWork {
    /// Pages that it goes through.
    pub read: f64,
    /// Times that it changes a page of the trees.
    pub changed: f64,
    /// Those of them whose records hold the whole page.
    pub logged_whole: f64,
    /// The bytes in use on such a page.
    pub content_bytes: f64,
    /// TIDs that it looks at.
    pub entries: f64,
    /// Its sure hits, and its WAL without the images that a checkpoint calls for.
    pub meter: Meter,
}

impl IndexWork {
    fn log(&mut self, records: f64, bytes_each: f64) {
        self.meter.wal_records += records;
        self.meter.wal_bytes += records * bytes_each;
    }
}

/// An index that is not a B-tree.
#[derive(Clone, Debug)]
pub struct OtherIndex {
    model: Model,
    weight: f64,
    /// The share of the rows that it holds.
    share: f64,
}

#[derive(Clone, Debug)]
enum Model {
    Gin(Box<Gin>),
    FirstOrder(FirstOrder),
}

#[derive(Clone, Debug)]
pub(crate) enum OtherScan {
    Gin(GinScan),
    FirstOrder(FirstOrderScan),
}

impl OtherIndex {
    pub(crate) fn new(index: &IndexDef, tuple_bytes: u32, distinct: f64, file: FileId, weight: f64) -> Self {
        let model = if index.method == Method::Gin {
            let keys = Keys {
                distinct: (distinct * index.keys_per_row).clamp(1.0, MAX_DISTINCT),
                per_row: index.keys_per_row,
                bytes: tuple_bytes.into(),
                rows_per_heap_page: USUAL_ROWS_PER_PAGE,
            };
            Model::Gin(Box::new(Gin::new(keys, file, weight)))
        } else {
            Model::FirstOrder(FirstOrder::new(index, tuple_bytes, file, weight))
        };
        Self { model, weight, share: index.share() }
    }

    /// Fills it with so many simulated tuples.
    pub fn build(&mut self, tuples: f64, real_pages: Option<f64>, heap_pages: f64) {
        match &mut self.model {
            Model::Gin(gin) => gin.build(tuples * self.weight, real_pages, heap_pages),
            Model::FirstOrder(index) => index.build(tuples, real_pages, heap_pages),
        }
    }

    /// Its size after REINDEX, for so many tuples on so many pages.
    pub fn packed_pages(&self, tuples: f64, heap_pages: f64) -> f64 {
        match &self.model {
            Model::Gin(gin) => gin.packed_pages(tuples),
            Model::FirstOrder(index) => index.packed_pages(tuples, heap_pages),
        }
    }

    /// Its size.
    pub fn real_pages(&self) -> f64 {
        match &self.model {
            Model::Gin(gin) => gin.real_pages(),
            Model::FirstOrder(index) => index.real_pages(),
        }
    }

    pub(crate) fn blocks(&self) -> BlockNumber {
        (self.real_pages() / self.weight).ceil() as BlockNumber
    }

    pub(crate) fn page_ref(&self, block: BlockNumber) -> PageRef {
        match &self.model {
            Model::Gin(gin) => gin.page_ref(block),
            Model::FirstOrder(index) => index.page_ref(block),
        }
    }

    pub(crate) fn insert(&mut self, io: &mut Io<'_>) {
        match &mut self.model {
            Model::Gin(gin) => gin.insert(io),
            Model::FirstOrder(index) => index.insert(io),
        }
    }

    /// Moves GIN's pending list into its trees.
    pub(crate) fn merge_pending(&mut self, io: &mut Io<'_>) {
        if let Model::Gin(gin) = &mut self.model {
            gin.merge_pending(io);
        }
    }

    pub(crate) fn begin_pass(&mut self, pass: IndexPass, heap: &Heap, io: &mut Io<'_>) -> Option<OtherScan> {
        match &mut self.model {
            Model::Gin(gin) => Some(OtherScan::Gin(gin.begin_pass(pass, self.share, io))),
            Model::FirstOrder(index) => index.begin_pass(pass, heap, io).map(OtherScan::FirstOrder),
        }
    }

    pub(crate) fn scan_next(
        &mut self,
        scan: &mut OtherScan,
        dead: Option<DeadTids<'_>>,
        io: &mut Io<'_>,
    ) -> Option<f64> {
        match (&mut self.model, scan) {
            (Model::Gin(gin), OtherScan::Gin(scan)) => gin.scan_next(scan, dead, io),
            (Model::FirstOrder(index), OtherScan::FirstOrder(scan)) => index.scan_next(scan, dead, io),
            _ => None,
        }
    }

    /// Adds so many real tuples at once.
    pub fn add_tuples(&mut self, tuples: f64) -> IndexWork {
        match &mut self.model {
            Model::Gin(gin) => gin.add_rows(tuples),
            Model::FirstOrder(index) => index.add_tuples(tuples),
        }
    }

    /// Notes that so many real tuples have come and gone. Only GIN keeps a trace of them, which is their keys.
    pub fn pass_through(&mut self, tuples: f64) {
        if let Model::Gin(gin) = &mut self.model {
            gin.pass_through(tuples);
        }
    }

    /// Whether it has a pending list that is not empty.
    pub fn has_pending(&self) -> bool {
        matches!(&self.model, Model::Gin(gin) if gin.has_pending())
    }

    /// Merges all of that at once.
    pub fn merge_all(&mut self) -> IndexWork {
        if let Model::Gin(gin) = &mut self.model { gin.merge_all(1.0) } else { IndexWork::default() }
    }

    /// A whole pass of a vacuum at once: the bulk deletion of so many real tuples, or else the cleanup.
    pub fn vacuum_all(&mut self, dead: Option<f64>, after_round: bool, heap_pages: f64) -> IndexWork {
        match &mut self.model {
            Model::Gin(gin) => gin.vacuum_all(dead),
            Model::FirstOrder(index) => index.vacuum_all(dead, after_round, heap_pages),
        }
    }

    /// Fills in the index's line of the log entry.
    pub fn end_pass(&self, stats: &mut IndexStats) {
        match &self.model {
            Model::Gin(gin) => gin.end_pass(stats),
            Model::FirstOrder(index) => stats.pages = index.real_pages(),
        }
    }
}

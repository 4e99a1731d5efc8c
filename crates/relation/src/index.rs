//! An index of any access method: the keys that rows give it, and its part in a vacuum.

use vacsim_btree::{BTree, BulkDelete, DeadTids, Entry, IndexFiles, IndexStats, NULL_KEY, Recycling, Shape, Used};
use vacsim_buffers::{Io, PageRef, Storage};
use vacsim_heap::Heap;
use vacsim_pg::{Rules, Xid};

use crate::layout::shape_of;
use crate::other_index::{OtherIndex, OtherScan};
use crate::pass::IndexPass;
use crate::queue::QueueHead;
use crate::values::ValueSource;
use crate::{ColumnDef, IndexDef, Method, Predicate};

/// Bits of a key. The top one is left clear, so that only NULL gives the highest.
const KEY_BITS: u32 = 63;

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Unbuilt,
    Tree(Box<BTree>),
    Other(OtherIndex),
}

/// One index of a table.
#[derive(Clone, Debug)]
pub struct Index {
    pub(crate) definition: IndexDef,
    pub(crate) body: Body,
    pub(crate) files: IndexFiles,
    shape: Shape,
    /// The key columns that fit into a key, each with its bits.
    parts: Vec<(usize, u32)>,
    /// Real distinct keys.
    distinct: f64,
    weight: f64,
    /// Real pages that no simulated page stands for; negative if too many are simulated. A build fills whole pages with
    /// whole entries, and so comes only near a given size.
    unsimulated_pages: f64,
    /// Share of the rows that it holds.
    pub(crate) share: f64,
    pub(crate) head: Option<Box<QueueHead>>,
}

/// A vacuum's scan of one index.
#[derive(Clone, Debug)]
pub struct IndexScan(Scan);

#[derive(Clone, Debug)]
enum Scan {
    Tree(BulkDelete),
    Other(OtherScan),
}

/// What an index is built to be like; freshly built by default.
#[derive(Clone, Copy, Default)]
pub(crate) struct IndexState {
    pub(crate) real_pages: Option<f64>,
    pub(crate) deleted_share: f64,
    pub(crate) uneven: f64,
}

impl Index {
    pub(crate) fn new(definition: IndexDef, storage: &mut Storage) -> Self {
        let (files, shape) = (IndexFiles::new(storage), Shape::plain(16, false));
        let share = definition.share();
        Self {
            definition,
            body: Body::Unbuilt,
            files,
            shape,
            parts: Vec::new(),
            distinct: 1.0,
            weight: 1.0,
            unsimulated_pages: 0.0,
            share,
            head: None,
        }
    }

    pub(crate) fn empty(
        &mut self,
        columns: &[ColumnDef],
        sources: &[ValueSource],
        rules: Rules,
        weight: f64,
        storage: &mut Storage,
    ) {
        self.files.clear(storage);
        let mut bits_left = KEY_BITS;
        self.parts.clear();
        for column in &self.definition.columns {
            let bits = sources[*column].bits().min(bits_left);
            self.parts.extend((bits > 0).then_some((*column, bits)));
            bits_left -= bits;
        }
        self.shape = shape_of(&self.definition, columns, self.parts[1..].iter().map(|(_, bits)| bits).sum());
        self.distinct = self
            .definition
            .columns
            .iter()
            .map(|column| ValueSource::new(&columns[*column], 1.0, 0).distinct())
            .product();
        (self.weight, self.unsimulated_pages) = (weight, 0.0);
        self.body = match self.definition.method {
            Method::Btree => Body::Tree(Box::new(BTree::new(self.files, self.shape, rules, weight))),
            _ => Body::Other(OtherIndex::new(
                &self.definition,
                self.shape.tuple_bytes,
                self.distinct,
                self.files.main,
                weight,
            )),
        };
    }

    pub(crate) fn build(&mut self, live: Vec<Entry>, dead: Vec<Entry>, state: IndexState, heap_pages: f64) {
        let IndexState { real_pages, deleted_share, uneven } = state;
        match &mut self.body {
            Body::Tree(tree) => {
                let blocks = |pages: f64| 1 + ((pages - 1.0) / self.weight).round() as u32;
                // A metapage and a root are what any small index is built with.
                let in_use = real_pages.filter(|pages| *pages > 2.0).map(|pages| pages * (1.0 - deleted_share));
                tree.build(live, dead, in_use.map(|pages| Used { blocks: blocks(pages), uneven }));
                if let Some(pages) = real_pages.filter(|_| deleted_share > 0.0) {
                    tree.add_free_pages(blocks(pages));
                }
            }
            Body::Other(other) => other.build((live.len() + dead.len()) as f64, real_pages, heap_pages),
            Body::Unbuilt => {}
        }
        self.unsimulated_pages = real_pages.map_or(0.0, |pages| pages.max(1.0) - self.simulated_pages());
    }

    /// The share of its pages that have been deleted and not yet used again.
    pub(crate) fn deleted_share(&self) -> f64 {
        self.tree().map_or(0.0, |tree| (tree.deleted_pages() / tree.real_pages()).min(1.0))
    }

    /// What CREATE INDEX says of it.
    pub fn definition(&self) -> &IndexDef {
        &self.definition
    }

    /// The sizes of its tuples.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The different keys that it can have; infinite if each row has a new one.
    pub fn distinct_keys(&self) -> f64 {
        self.distinct
    }

    /// Its counts, unless it is a B-tree.
    pub fn other(&self) -> Option<&OtherIndex> {
        if let Body::Other(other) = &self.body { Some(other) } else { None }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// Its columns, the included ones among them.
    pub fn column_count(&self) -> usize {
        self.definition.columns.len() + self.definition.include.len()
    }

    /// Its access method.
    pub fn method(&self) -> Method {
        self.definition.method
    }

    pub(crate) fn is_partial(&self) -> bool {
        self.definition.predicate.is_some()
    }

    pub(crate) fn finds_rows(&self) -> bool {
        self.method() == Method::Btree && self.definition.columns[0] == 0 && !self.is_partial()
    }

    pub(crate) fn tree(&self) -> Option<&BTree> {
        if let Body::Tree(tree) = &self.body { Some(tree) } else { None }
    }

    #[inline]
    pub(crate) fn tree_mut(&mut self) -> Option<&mut BTree> {
        if let Body::Tree(tree) = &mut self.body { Some(tree) } else { None }
    }

    /// The key of a row with these stored values; none if a partial index leaves the row out.
    #[inline]
    pub(crate) fn key(&self, id: u64, stored: &[u64], sources: &[ValueSource]) -> Option<u64> {
        let value = |column: usize| sources[column].slot.map_or_else(|| sources[column].value(id), |slot| stored[slot]);
        if self
            .definition
            .predicate
            .is_some_and(|Predicate { column, condition }| !sources[column].meets(condition, value(column), id))
        {
            return None;
        }
        Some(match self.parts[..] {
            [(column, _)] => value(column),
            _ => self
                .parts
                .iter()
                .fold(0, |key, (column, bits)| key << bits | sources[*column].narrowed(value(*column), *bits)),
        })
    }

    /// Whether adding this key makes a unique check.
    pub(crate) fn checks(&self, key: u64) -> bool {
        self.definition.unique && key != NULL_KEY
    }

    /// Real pages.
    pub fn real_pages(&self) -> f64 {
        self.simulated_pages() + self.unsimulated_pages
    }

    fn simulated_pages(&self) -> f64 {
        match &self.body {
            Body::Tree(tree) => tree.real_pages(),
            Body::Other(other) => other.real_pages(),
            Body::Unbuilt => 0.0,
        }
    }

    /// Real pages after REINDEX, for a table of so many rows and pages.
    pub fn packed_pages(&self, rows: f64, heap_pages: f64) -> f64 {
        self.pages_for(rows * self.share, heap_pages)
    }

    /// The same for so many entries.
    pub fn pages_for(&self, entries: f64, heap_pages: f64) -> f64 {
        match &self.body {
            Body::Other(other) => other.packed_pages(entries, heap_pages),
            _ => {
                let keys = if self.distinct.is_finite() {
                    -self.distinct * (-entries / self.distinct).exp_m1()
                } else {
                    entries
                };
                self.shape.packed_pages(entries, entries / keys.max(1.0))
            }
        }
    }

    pub(crate) fn pages(&self) -> Box<dyn Iterator<Item = PageRef> + '_> {
        match &self.body {
            Body::Tree(tree) => Box::new((0..tree.blocks()).map(|block| tree.page_ref(block))),
            Body::Other(other) => Box::new((0..other.blocks()).map(|block| other.page_ref(block))),
            Body::Unbuilt => Box::new(std::iter::empty()),
        }
    }

    /// Whether a parallel worker can do a pass.
    pub fn supports_parallel(&self, pass: IndexPass) -> bool {
        match (self.method(), pass) {
            (method, IndexPass::BulkDelete(_)) => method != Method::Brin,
            (Method::Btree | Method::Gist, IndexPass::Cleanup { after_round }) => !after_round,
            (method, IndexPass::Cleanup { .. }) => method != Method::Hash,
        }
    }

    /// Starts a pass; none if it needs no scan.
    pub fn begin_pass(&mut self, pass: IndexPass, heap: &Heap, horizon: Xid, io: &mut Io<'_>) -> Option<IndexScan> {
        let scan = match (&mut self.body, pass) {
            (Body::Tree(tree), IndexPass::Cleanup { after_round: true }) => {
                tree.save_cleanup_info(io);
                None
            }
            (Body::Tree(tree), IndexPass::Cleanup { .. }) if !tree.needs_cleanup_scan(horizon, io) => None,
            (Body::Tree(tree), _) => Some(Scan::Tree(tree.begin_scan())),
            (Body::Other(other), _) => other.begin_pass(pass, heap, io).map(Scan::Other),
            (Body::Unbuilt, _) => None,
        };
        scan.map(IndexScan)
    }

    /// Vacuums the next page, and returns the real pages that it stands for; none at the end.
    pub fn scan_next(
        &mut self,
        scan: &mut IndexScan,
        dead: Option<DeadTids<'_>>,
        xids: Recycling,
        io: &mut Io<'_>,
    ) -> Option<f64> {
        match (&mut self.body, &mut scan.0) {
            (Body::Tree(tree), Scan::Tree(scan)) => tree.scan_next(scan, dead, xids, io),
            (Body::Other(other), Scan::Other(scan)) => other.scan_next(scan, dead, io),
            _ => None,
        }
    }

    /// Ends a scan, and brings the vacuum's figures up to date.
    pub fn end_pass(
        &mut self,
        scan: IndexScan,
        pass: IndexPass,
        horizon: Xid,
        stats: &mut IndexStats,
        io: &mut Io<'_>,
    ) {
        if let (Body::Tree(tree), Scan::Tree(scan)) = (&mut self.body, scan.0) {
            tree.end_scan(scan, horizon, stats, io);
            if matches!(pass, IndexPass::Cleanup { .. }) {
                tree.save_cleanup_info(io);
            }
        }
        if let Body::Other(other) = &self.body {
            other.end_pass(stats);
        }
        if let (Some(head), IndexPass::BulkDelete(_)) = (&mut self.head, pass) {
            head.forget_removed(horizon);
        }
    }

    /// Forgets a scan that was cancelled.
    pub fn abandon_pass(&mut self) {
        if let Some(tree) = self.tree_mut() {
            tree.abandon_scan();
        }
    }

    /// What an automatic ANALYZE does to it.
    pub fn after_analyze(&mut self, io: &mut Io<'_>) {
        if let Body::Other(other) = &mut self.body {
            other.merge_pending(io);
        }
    }
}

//! ANALYZE. Mirrors `acquire_sample_rows` and `do_analyze_rel`.
//!
//! A miniature has too few pages for a sample of the real size. It reports the true counts, which the real sample
//! comes close to, and pays for as many real pages as that sample reads.

use vacsim_buffers::PageRef;
use vacsim_pg::Setting;
use vacsim_pg::page::BlockNumber;
use vacsim_relation::{Counts, mix, unit};
use vacsim_xact::{HolderId, Reach, Transactions, View};

use crate::ledger::Phase;
use crate::{Context, Ledger, Server};

const ROWS_PER_TARGET: f64 = 300.0;
/// Buffer hits in the catalogs, for the table and for each column.
const CATALOG_HITS: f64 = 60.0;
const CATALOG_HITS_PER_COLUMN: f64 = 15.0;
/// With fewer simulated pages than this in the sample, it glances at this many and changes none.
const MIN_SAMPLE_BLOCKS: f64 = 64.0;

/// The rows that an ANALYZE samples, and so the most pages that it reads.
pub fn sample_rows(server: &Server) -> f64 {
    ROWS_PER_TARGET * server.settings.get(Setting::DefaultStatisticsTarget)
}

/// The buffer hits in the catalogs of an ANALYZE of so many columns.
pub fn analyze_catalog_hits(columns: f64) -> f64 {
    CATALOG_HITS + CATALOG_HITS_PER_COLUMN * columns
}

/// One ANALYZE of one table.
#[derive(Clone, Debug)]
pub struct Analyze {
    /// Its work so far.
    pub ledger: Ledger,
    database: usize,
    snapshot: HolderId,
    seed: u64,
    next: BlockNumber,
    blocks: BlockNumber,
    /// Simulated pages still to be chosen, and the real ones that each stands for.
    wanted: f64,
    real_pages_each: f64,
    pages: f64,
    sampled: f64,
    live: f64,
    dead: f64,
    computed: bool,
}

impl Analyze {
    /// Takes its snapshot, and is then ready for its first step.
    pub fn begin(database: usize, seed: u64, context: &mut Context<'_>) -> Self {
        let heap = &context.relation.heap;
        let (pages, blocks) = (heap.real_pages(), heap.blocks());
        let sample_pages = pages.min(sample_rows(context.server));
        let wanted = (sample_pages / heap.weight()).ceil().max(MIN_SAMPLE_BLOCKS).min(blocks.into());
        Self {
            ledger: Ledger::default(),
            database,
            snapshot: context.server.transactions.hold(Reach::Database(database), 0),
            seed,
            next: 0,
            blocks,
            wanted,
            real_pages_each: sample_pages / wanted.max(1.0),
            pages,
            sampled: 0.0,
            live: 0.0,
            dead: 0.0,
            computed: false,
        }
    }

    /// Reads one page; true once the ANALYZE has ended.
    pub fn step(&mut self, context: &mut Context<'_>) -> bool {
        context.backend.process.is_unlogged = context.relation.is_unlogged();
        let is_chosen = |block: &BlockNumber| {
            unit(mix(self.seed ^ u64::from(*block))) * f64::from(self.blocks - block) < self.wanted
        };
        if let Some(block) = (self.next..self.blocks).find(is_chosen) {
            self.sample(block, context);
        } else if !std::mem::replace(&mut self.computed, true) {
            self.compute(context);
        } else {
            self.finish(context);
            return true;
        }
        false
    }

    /// Ends it early.
    pub fn cancel(self, transactions: &mut Transactions) {
        transactions.release(self.snapshot);
    }

    fn sample(&mut self, block: BlockNumber, context: &mut Context<'_>) {
        let view = View::reading(context.server.transactions.horizon(self.database));
        let (heap, io) = (&mut context.relation.heap, &mut context.backend.process.io(&mut context.server.storage));
        let mut share = self.real_pages_each / heap.weight();
        if share < 0.5 {
            io.glance(PageRef { weight: self.real_pages_each, ..heap.page_ref(block) }, heap.lacks_hints(block));
            share = 1.0;
        } else {
            let (live, dead) = heap.sample_page(block, view, io);
            io.work(heap.weight() * f64::from(live + dead) * io.costs().sample_tuple_ns);
            (self.live, self.dead) = (self.live + f64::from(live), self.dead + f64::from(dead));
        }
        (self.next, self.wanted, self.sampled) = (block + 1, self.wanted - 1.0, self.sampled + 1.0);
        self.pay(self.real_pages_each, share, context);
    }

    fn compute(&mut self, context: &mut Context<'_>) {
        let sample_rows = sample_rows(context.server);
        let (relation, io) = (&mut *context.relation, &mut context.backend.process.io(&mut context.server.storage));
        let spread = self.pages / self.sampled.max(1.0);
        (self.live, self.dead) = if relation.weight() > 1.0 {
            (relation.live_rows(), relation.dead_rows())
        } else {
            ((self.live * spread + relation.remainder_rows()).round(), (self.dead * spread).round())
        };
        let columns = relation.column_count() as f64;
        let rows = self.live.min(sample_rows);
        io.hits(analyze_catalog_hits(columns));
        io.work(rows * columns * io.costs().sample_value_ns);
        relation.indexes.iter_mut().for_each(|index| index.after_analyze(io));
        // Merging GIN's pending list has a delay point at each key, for which it logs one record.
        let points = 1.0 + io.process.meter.wal_records;
        self.pay(points, 1.0, context);
    }

    fn finish(&mut self, context: &mut Context<'_>) {
        let relation = &mut *context.relation;
        relation.update_class(self.pages.round(), self.live);
        let counts = Counts { live: self.live, dead: self.dead, modified: 0.0, ..relation.statistics.counts() };
        relation.statistics.set(counts, context.backend.clock);
        context.server.transactions.release(self.snapshot);
        context.server.transactions.consume(1);
    }

    fn pay(&mut self, points: f64, share: f64, context: &mut Context<'_>) {
        let timed = self.ledger.settle(context.backend, points, share, context.server, &context.conditions);
        self.ledger.phase(Phase::ScanHeap).add(&timed);
    }
}

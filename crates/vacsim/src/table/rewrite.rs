//! What ALTER TABLE, TRUNCATE, REINDEX, VACUUM FULL and REPACK do to a table.
//!
//! A rewrite happens at once, and returns the work for which the command then keeps its lock. The statements
//! that go on beside a concurrent one so change the new table, as their replay would. That replay takes no time here.

use vacsim_buffers::{CpuCosts, Meter};
use vacsim_pg::page::PAGE_BYTES;
use vacsim_relation::Counts;

use super::Table;
use super::model::Rebuild;
use crate::ids::RelKind;
use crate::plan::StorageParameters;
use crate::world::World;

/// What a concurrent repack logs for each row beyond the row itself, since it inserts them one by one.
const ROW_RECORD_BYTES: f64 = 30.0;

impl Table {
    pub(crate) fn alter(&mut self, changes: &StorageParameters, world: &mut World) {
        self.parameters.alter(changes);
        self.model.set_fillfactor(self.parameters.main.fillfactor(), world);
        self.read_policy(&world.server.settings);
    }

    /// pg_upgrade loses the cumulative statistics. The ANALYZE after it finds the live and the dead rows again.
    pub(crate) fn upgrade(&mut self, world: &mut World) {
        self.model.meet_settings(world);
        for kind in self.kinds() {
            self.model.advance_to(kind, world.now, true);
            let counts = self.model.statistics(kind, world.now).counts;
            self.model.set_counts(kind, Counts { inserted: 0.0, modified: 0.0, ..counts }, None, world.now);
        }
    }

    /// The work of reading the heap, and of building the index at a position from it.
    pub(crate) fn scan_work(&mut self, index: Option<usize>, concurrently: bool, world: &World) -> Meter {
        let figures = self.model.figures(RelKind::Main, world.now);
        let Some(index) = index else { return rewrite_work(figures.heap_pages, 0.0, 0.0) };
        let (_, pages) = self.model.sizes(RelKind::Main, world.now)[1 + index];
        let mut work = rewrite_work(figures.heap_pages, pages, figures.live_rows);
        if concurrently {
            work += rewrite_work(figures.heap_pages + pages, 0.0, figures.live_rows);
        }
        self.as_logged(work)
    }

    /// TRUNCATE. The ids go on from where they were.
    pub(crate) fn truncate(&mut self, world: &mut World) {
        self.model.rebuild(Rebuild::Empty, world);
        let transactions = &world.server.transactions;
        for kind in self.kinds() {
            self.model.advance_to(kind, world.now, true);
            let modified = self.model.statistics(kind, world.now).counts.modified;
            self.model.set_counts(kind, Counts { modified, ..Counts::default() }, Some(-1.0), world.now);
            let class = self.model.class_mut(kind);
            class.relfrozenxid = class.relfrozenxid.max(transactions.horizon(self.database.index()));
            class.relminmxid = transactions.multixact_horizon();
        }
    }

    pub(crate) fn reindex(&mut self, concurrently: bool, world: &mut World) -> Meter {
        self.model.rebuild(Rebuild::Indexes, world);
        let mut work = Meter::default();
        for kind in self.kinds() {
            let (build, entries) = self.index_work(kind, world);
            work += build;
            if concurrently {
                // Validation sorts the new index's TIDs, and reads the heap again for the rows that it lacks.
                work += rewrite_work(build.reads + build.written, 0.0, entries);
            }
        }
        self.as_logged(work)
    }

    /// VACUUM FULL or REPACK. It leaves the statistics as they are. It copies the dead tuples that the horizon keeps,
    /// unless it is concurrent.
    pub(crate) fn rewrite(&mut self, concurrently: bool, world: &mut World) -> Meter {
        let (transactions, mut work) = (&world.server.transactions, Meter::default());
        for kind in self.kinds() {
            work += rewrite_work(self.model.figures(kind, world.now).heap_pages, 0.0, 0.0);
            let class = self.model.class_mut(kind);
            class.relfrozenxid = class.relfrozenxid.max(transactions.horizon(self.database.index()).before(1));
            class.relminmxid = class.relminmxid.max(transactions.multixact_horizon());
        }
        self.model.rebuild(if concurrently { Rebuild::Concurrently } else { Rebuild::Exclusively }, world);
        for kind in self.kinds() {
            let (figures, counts) =
                (self.model.figures(kind, world.now), self.model.statistics(kind, world.now).counts);
            self.model.set_counts(kind, counts, Some(figures.live_rows), world.now);
            work += rewrite_work(0.0, figures.heap_pages, figures.live_rows);
            work += self.index_work(kind, world).0;
            if concurrently {
                work.wal_records += figures.live_rows;
                work.wal_bytes += figures.live_rows * ROW_RECORD_BYTES;
            }
        }
        self.as_logged(work)
    }

    /// The work of building a relation's indexes, and their entries.
    fn index_work(&mut self, kind: RelKind, world: &World) -> (Meter, f64) {
        let (indexes, figures) = (self.model.relation(kind).indexes.len() as f64, self.model.figures(kind, world.now));
        let entries = indexes * figures.live_rows;
        (rewrite_work(indexes * figures.heap_pages, figures.index_pages, entries), entries)
    }

    /// Some work on the table, without its WAL if the table is unlogged.
    fn as_logged(&self, work: Meter) -> Meter {
        if self.model.relation(RelKind::Main).is_unlogged() {
            Meter { wal_bytes: 0.0, wal_records: 0.0, ..work }
        } else {
            work
        }
    }
}

/// Reading `read_pages`, and writing and logging `written_pages` of `tuples` new tuples.
fn rewrite_work(read_pages: f64, written_pages: f64, tuples: f64) -> Meter {
    Meter {
        reads: read_pages,
        read_requests: read_pages / 16.0,
        dirtied: written_pages,
        written: written_pages,
        wal_bytes: written_pages * f64::from(PAGE_BYTES),
        tuple_work_ns: tuples * CpuCosts::REWRITE_TUPLE,
        ..Meter::default()
    }
}

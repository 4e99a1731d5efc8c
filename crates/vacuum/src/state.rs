//! What a vacuum knows as it goes, and the bookkeeping that all of its phases share.

use vacsim_btree::IndexStats;
use vacsim_heap::{Cutoffs, Visibility, VisibilityChange};
use vacsim_pg::Xid;
use vacsim_pg::page::BlockNumber;
use vacsim_relation::{IndexPass, IndexScan, Relation};

use crate::dead_items::DeadItems;
use crate::ledger::{Phase, TimedWork};
use crate::skipping::Skipper;
use crate::{Backend, Conditions, Ledger, Request, Server, VacuumReport};

/// What one step of a VACUUM or ANALYZE works with.
#[derive(Debug)]
pub struct Context<'a> {
    /// The process.
    pub backend: &'a mut Backend,
    /// The table.
    pub relation: &'a mut Relation,
    /// The server.
    pub server: &'a mut Server,
    /// What the rest of the server leaves to it.
    pub conditions: Conditions,
}

#[derive(Clone, Debug)]
pub(crate) enum State {
    ScanHeap,
    Indexes(IndexPhase),
    /// The second pass, from a block on.
    VacuumHeap(BlockNumber),
    Truncate {
        has_waited: bool,
    },
    Finish,
}

/// What a vacuum knows of one index.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct IndexProgress {
    pub(crate) stats: Option<IndexStats>,
    pub(crate) accesses: f64,
}

/// One VACUUM of one table.
#[derive(Clone, Debug)]
pub struct Vacuum {
    /// Its log entry, complete once it has ended, but for the names and what only autovacuum knows.
    pub report: VacuumReport,
    /// Its work so far.
    pub ledger: Ledger,
    /// The longest that it held the exclusive lock to truncate.
    pub truncation_lock_s: f64,
    pub(crate) request: Request,
    pub(crate) state: State,
    pub(crate) cutoffs: Cutoffs,
    pub(crate) multixact_cutoff: u64,
    pub(crate) skipper: Skipper,
    pub(crate) dead: DeadItems,
    pub(crate) counts: ScanCounts,
    pub(crate) indexes: Vec<IndexProgress>,
    pub(crate) vacuums_indexes: bool,
    pub(crate) planned_workers: u32,
    pub(crate) offsets: Vec<u16>,
    /// The first block whose free space the upper levels of the map do not show yet.
    pub(crate) unrefreshed: BlockNumber,
}

impl Vacuum {
    /// Pays for the work since the last payment, which had `points` delay points.
    pub(crate) fn pay(&mut self, phase: Phase, points: f64, share: f64, context: &mut Context<'_>) {
        let timed = self.ledger.settle(context.backend, points, share, context.server, &context.conditions);
        self.ledger.phase(phase).add(&timed);
    }

    pub(crate) fn check_failsafe(&mut self, context: &mut Context<'_>) -> bool {
        if !self.report.failsafe && Request::trips_failsafe(&context.relation.class, context.server) {
            (self.report.failsafe, self.vacuums_indexes, context.backend.unthrottled) = (true, false, true);
            if context.server.rules.failsafe_drops_ring {
                context.backend.process.drop_ring();
            }
        }
        self.report.failsafe
    }

    pub(crate) fn end_round(&mut self, context: &mut Context<'_>) {
        self.dead.clear();
        self.refresh_free_space(context);
    }

    pub(crate) fn refresh_free_space(&mut self, context: &mut Context<'_>) {
        let blocks = std::mem::replace(&mut self.unrefreshed, self.skipper.next)..self.skipper.next;
        context.relation.heap.vacuum_free_space(blocks, &mut context.backend.process.io(&mut context.server.storage));
    }

    /// The real pages behind a heap block, which are fewer for the last one.
    pub(crate) fn real_pages_of(&self, block: BlockNumber, weight: f64) -> f64 {
        (self.counts.pages - f64::from(block) * weight).clamp(1.0, weight)
    }
}

/// Counts at real size.
#[derive(Clone, Debug)]
pub(crate) struct ScanCounts {
    /// Pages of the heap at the start.
    pub(crate) pages: f64,
    pub(crate) scanned: f64,
    pub(crate) eagerly_scanned: f64,
    pub(crate) frozen_pages: f64,
    pub(crate) lp_dead_pages: f64,
    pub(crate) set_visible: f64,
    pub(crate) set_frozen: f64,
    pub(crate) frozen_were_visible: f64,
    pub(crate) live: f64,
    pub(crate) catalog_hits: f64,
    /// The oldest XID left on a scanned page.
    pub(crate) oldest_xid: Xid,
    /// A page has been frozen only because of the freeze limit.
    pub(crate) met_limit: bool,
    /// The block after the last scanned one that has a tuple.
    pub(crate) nonempty_blocks: BlockNumber,
}

impl ScanCounts {
    pub(crate) fn new(pages: f64, oldest_xid: Xid) -> Self {
        Self {
            pages,
            scanned: 0.0,
            eagerly_scanned: 0.0,
            frozen_pages: 0.0,
            lp_dead_pages: 0.0,
            set_visible: 0.0,
            set_frozen: 0.0,
            frozen_were_visible: 0.0,
            live: 0.0,
            catalog_hits: 0.0,
            oldest_xid,
            met_limit: false,
            nonempty_blocks: 0,
        }
    }

    pub(crate) fn count_visibility(&mut self, VisibilityChange { from, to }: VisibilityChange, pages: f64) {
        if from != to {
            self.set_visible += if from == Visibility::Unknown { pages } else { 0.0 };
            self.set_frozen += if to == Visibility::AllFrozen { pages } else { 0.0 };
            self.frozen_were_visible += if from == Visibility::AllVisible { pages } else { 0.0 };
        }
    }
}

/// One process of a pass over the indexes.
#[derive(Clone, Debug)]
pub(crate) struct Participant {
    pub(crate) backend: Backend,
    pub(crate) current: Option<(usize, IndexScan)>,
    pub(crate) done: bool,
    pub(crate) timed: TimedWork,
}

#[derive(Clone, Debug)]
pub(crate) struct IndexPhase {
    pub(crate) pass: IndexPass,
    /// The leader first. While the pass lasts, the vacuum's own backend only shows the earliest clock of these.
    pub(crate) participants: Vec<Participant>,
    /// Indexes not yet begun, the next one last: those that only the leader may take, and the others.
    pub(crate) leader_only: Vec<usize>,
    pub(crate) unclaimed: Vec<usize>,
}

impl IndexPhase {
    /// Hands the pass on to new processes that start at a time.
    pub(crate) fn restart(&mut self, backend: impl Fn() -> Backend) {
        self.participants.iter_mut().for_each(|participant| participant.backend = backend());
    }

    pub(crate) fn workers(&self) -> u32 {
        self.participants[1..].iter().filter(|participant| !participant.done).count() as u32
    }
}

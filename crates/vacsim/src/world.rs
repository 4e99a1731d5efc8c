//! The server apart from its tables: all that a table can see of a run.

use index_vec::IndexVec;
use vacsim_autovacuum::{ModifiedPages, Trigger};
use vacsim_buffers::Storage;
use vacsim_mean_field::{Buffers, PageDemand, Surroundings, xid_number};
use vacsim_pg::{Rules, Setting, SimTime};
use vacsim_vacuum::Server;
use vacsim_xact::{Multixacts, Transactions};

use crate::databases::Databases;
use crate::holds::Holds;
use crate::ids::DatabaseId;
use crate::locks::LockManager;
use crate::plan::Plan;
use crate::queue::EventQueue;
use crate::scenario::TriggerKind;
use crate::snapshots::Snapshots;
use crate::workers::Workers;

/// Transactions that loading and freezing the tables leaves between them and the start.
const SETUP_XIDS: u64 = 5;

pub(crate) struct World {
    pub(crate) now: SimTime,
    /// The seed of every random stream.
    pub(crate) seed: u64,
    pub(crate) queue: EventQueue,
    pub(crate) server: Server,
    pub(crate) databases: Databases,
    pub(crate) holds: Holds,
    pub(crate) locks: LockManager,
    pub(crate) workers: Workers,
    /// The pages that the mean-field tables use.
    pub(crate) page_demand: PageDemand,
    /// The snapshots that their ANALYZEs have held, in each database.
    snapshots: IndexVec<DatabaseId, Snapshots>,
    /// A trigger in the place of PostgreSQL's.
    pub(crate) trigger: Option<Box<dyn Trigger>>,
}

impl World {
    pub(crate) fn new(plan: &Plan, seed: u64) -> Self {
        let settings = plan.settings.clone();
        let rules = Rules::of(plan.major);
        let mut transactions = Transactions::new(&rules);
        let members = plan.cluster.multixact_members.unwrap_or(Multixacts::DEFAULT_MEMBERS);
        transactions.multixacts = Multixacts::new(&rules, plan.cluster.multixact_rate, members);
        transactions.consume(SETUP_XIDS);
        transactions.set_defer(settings.get(Setting::VacuumDeferCleanupAge) as u64);
        let storage = Storage::new(&settings, plan.machine);
        Self {
            now: SimTime::ZERO,
            seed,
            queue: EventQueue::default(),
            server: Server { rules, storage, settings, transactions },
            databases: Databases::new(plan),
            holds: Holds::default(),
            locks: LockManager::default(),
            workers: Workers::default(),
            page_demand: PageDemand::default(),
            snapshots: vec![Snapshots::default(); plan.databases.len()].into(),
            trigger: (plan.trigger == TriggerKind::ModifiedPages).then(|| Box::new(ModifiedPages) as _),
        }
    }

    /// The server as a mean-field table in a database meets it. Its brief holds are the snapshots of
    /// ANALYZE but for those that it has `followed`, and the longer holds that it has `blurred`.
    pub(crate) fn surroundings(&self, database: DatabaseId, followed: Snapshots, blurred: Snapshots) -> Surroundings {
        let Server { settings, storage, transactions, .. } = &self.server;
        let ((held_at, lag_s), (checkpoint_s, writing_share)) =
            (transactions.holds_on(database.index()), storage.checkpoint_pace());
        Surroundings {
            xid: xid_number(transactions.next()),
            xid_rate: if transactions.is_stopped() { 0.0 } else { transactions.xid_rate() },
            held_at: held_at.map(xid_number),
            lag_s,
            brief_holds: self.snapshots[database].lately(self.now, followed, blurred),
            buffers: Buffers {
                keeps_s: self.page_demand.keeps_s(storage.capacity_pages(), self.server.vacuum_ring_pages()),
                checkpoint_s,
                writing_share,
                logs_images: settings.is_on(Setting::FullPageWrites),
                logs_hints: storage.hints_logged(),
            },
            naptime_s: settings.get(Setting::AutovacuumNaptime),
        }
    }

    /// Notes a snapshot that was held for so long and has just ended, without having held the horizon.
    pub(crate) fn note_snapshot(&mut self, database: DatabaseId, seconds: f64) {
        self.snapshots[database].add(seconds, self.now);
    }

    #[inline]
    pub(crate) fn advance_to(&mut self, time: SimTime) {
        self.now = self.now.max(time);
        self.server.advance(self.now);
    }
}

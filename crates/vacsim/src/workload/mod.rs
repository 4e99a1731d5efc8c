//! The workloads: their rates over time, and the streams of transactions that reach each table.
//!
//! Traffic that meets a lock or the XID stop is lost, not queued: a real application's connections run out as well.

mod life;
mod pick;
mod statement;
mod stream;

use index_vec::IndexVec;
use vacsim_pg::SimTime;
use vacsim_xact::HolderId;

use crate::ids::{TableId, WorkloadId};
use crate::plan::WorkloadPlan;
use crate::queue::EventKind;
use crate::world::World;
pub(crate) use life::LifeStream;
pub(crate) use statement::QueueWalks;
pub(crate) use stream::{StreamTarget, Transacted, WorkloadStream};

#[derive(Clone, Debug, Default)]
struct WorkloadState {
    /// Transactions a second at present.
    rate: f64,
    tables: Vec<TableId>,
    /// What keeps the horizon behind while its transactions run.
    holders: Vec<HolderId>,
}

pub(crate) struct Workloads {
    workloads: IndexVec<WorkloadId, WorkloadState>,
    /// Those that have not ended.
    running: usize,
}

impl Workloads {
    pub(crate) fn new(count: usize) -> Self {
        Self { workloads: vec![WorkloadState::default(); count].into(), running: count }
    }

    pub(crate) fn have_ended(&self) -> bool {
        self.running == 0
    }

    pub(crate) fn rate(&self, workload: WorkloadId) -> f64 {
        self.workloads[workload].rate
    }

    /// The tables whose streams must follow its rate.
    pub(crate) fn tables(&self, workload: WorkloadId) -> &[TableId] {
        &self.workloads[workload].tables
    }

    pub(crate) fn add_table(&mut self, workload: WorkloadId, table: TableId) {
        let tables = &mut self.workloads[workload].tables;
        if tables.last() != Some(&table) {
            tables.push(table);
        }
    }

    pub(crate) fn drop_table(&mut self, workload: WorkloadId, table: TableId) {
        self.workloads[workload].tables.retain(|other| *other != table);
    }

    /// Takes a workload to its present rate.
    pub(crate) fn change_rate(&mut self, id: WorkloadId, plan: &WorkloadPlan, world: &mut World) {
        let (rate, next) = plan.rates.at(world.now);
        let workload = &mut self.workloads[id];
        let (old_rate, transactions) = (std::mem::replace(&mut workload.rate, rate), &mut world.server.transactions);
        transactions.add_xid_rate((rate - old_rate) * plan.xids());
        let (old, new) = (plan.multixacts(old_rate), plan.multixacts(rate));
        if new.ids != old.ids {
            transactions.multixacts.add_rate(new.ids - old.ids, new.members - old.members);
        }
        workload.holders.drain(..).for_each(|holder| transactions.release(holder));
        let trailing = plan.long_transactions.iter().filter(|long| long.lag_s(rate) > 0.0);
        workload.holders.extend(trailing.map(|long| transactions.trail(long.reach, long.lag_s(rate))));
        if next == SimTime::NEVER && rate == 0.0 {
            self.running -= 1;
        }
        world.queue.schedule(next, EventKind::RateChange(id));
    }
}

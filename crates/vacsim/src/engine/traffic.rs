//! The workloads on the clock.

use vacsim_pg::SimTime;
use vacsim_xact::Multixacts;

use super::parts::Parts;
use super::wraparound::watch_limits;
use crate::ids::{StreamId, TableId, WorkloadId};
use crate::queue::{EventKind, Ticket};

pub(super) fn change_rate(Parts { plan, world, tables, workloads, .. }: &mut Parts, workload: WorkloadId) {
    workloads.change_rate(workload, &plan.workloads[workload], world);
    for id in workloads.tables(workload) {
        let table = tables.change(*id);
        for stream in table.streams.iter_mut().filter(|stream| stream.workload == workload) {
            stream.workload_rate = workloads.rate(workload);
        }
        table.update_traffic(world);
    }
}

/// Takes the XIDs and multixacts that no workload accounts for to the next step of the server's growth.
pub(super) fn grow_cluster(Parts { plan, world, .. }: &mut Parts) {
    let Some(growth) = plan.growth else { return };
    let ((before, _), (factor, next)) = (growth.step_at(world.now - SimTime::from_nanos(1)), growth.step_at(world.now));
    let (cluster, transactions) = (&plan.cluster, &mut world.server.transactions);
    transactions.add_xid_rate((factor - before) * cluster.xid_rate);
    let ids = (factor - before) * cluster.multixact_rate;
    transactions.multixacts.add_rate(ids, ids * cluster.multixact_members.unwrap_or(Multixacts::DEFAULT_MEMBERS));
    world.queue.schedule(next, EventKind::Growth);
}

#[inline]
pub(super) fn arrive(parts: &mut Parts, table: TableId, id: StreamId, ticket: Ticket) {
    let Some(writes) = parts.tables[table].model.awaits(id, ticket) else { return };
    if writes && parts.world.server.transactions.is_stopped() {
        watch_limits(parts);
    } else {
        parts.tables.change(table).arrive(id, &mut parts.world);
    }
}

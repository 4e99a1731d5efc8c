//! The workloads on the clock.

use super::parts::Parts;
use super::wraparound::watch_limits;
use crate::ids::{StreamId, TableId, WorkloadId};
use crate::queue::Ticket;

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

#[inline]
pub(super) fn arrive(parts: &mut Parts, table: TableId, id: StreamId, ticket: Ticket) {
    let Some(writes) = parts.tables[table].model.awaits(id, ticket) else { return };
    if writes && parts.world.server.transactions.is_stopped() {
        watch_limits(parts);
    } else {
        parts.tables.change(table).arrive(id, &mut parts.world);
    }
}

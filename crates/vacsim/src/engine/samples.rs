//! Reading the server and its tables for the time series.

use super::parts::Parts;
use crate::ids::RelId;
use crate::jobs::Jobs;
use crate::queue::EventKind;
use crate::recorder::{RelationPoint, ServerPoint};
use crate::tables::Tables;
use crate::world::World;

pub(super) fn take(Parts { world, tables, jobs, device, recorder, .. }: &mut Parts) {
    let points: Vec<_> =
        tables.relation_ids().into_iter().map(|id| (id, relation_point(id, tables, jobs, world))).collect();
    device.read(world.server.storage.machine().device_s(&tables.workload_io(world.now)), world.now);
    if let Some(next) = recorder.sample(server_point(world), &points) {
        world.queue.schedule(next, EventKind::Sample);
    }
}

pub(super) fn server_point(world: &World) -> ServerPoint {
    let transactions = &world.server.transactions;
    ServerPoint {
        time: world.now,
        worker_s: world.workers.busy.at(world.now),
        xid_age: world.databases.ages(transactions).xid,
        multixact_age: transactions.multixacts.age(),
        held_s: world.holds.held_s(world.now),
        horizon_age: transactions.cluster_horizon().age(transactions.next()),
    }
}

/// A relation at present. This takes the peak of its dead tuples since the last call.
pub(super) fn relation_point(id: RelId, tables: &mut Tables, jobs: &Jobs, world: &World) -> RelationPoint {
    let state = tables.refresh(id, world).state;
    let table = tables.read(id.table);
    let (peak, figures) = (table.model.take_dead_peak(id.kind, world.now), table.model.figures(id.kind, world.now));
    let live_tuples = table.model.statistics(id.kind, world.now).counts.live;
    let count = |count: f64| if table.is_dropped { 0 } else { count.round() as u64 };
    let dead_seconds = table.model.history(id.kind, world.now).dead_seconds;
    let (old_heap, old_indexes) = jobs.old_sizes(id).and_then(<[f64]>::split_first).unwrap_or((&0.0, &[]));
    RelationPoint {
        dead_tuples: count(state.dead_tuples),
        dead_tuples_peak: count(peak),
        peak_before_drop: peak.round() as u64,
        dead_seconds,
        vacuum_threshold: count(state.vacuum_threshold),
        live_tuples: count(live_tuples),
        heap_pages: count(figures.heap_pages.max(*old_heap)),
        index_pages: count(figures.index_pages.max(old_indexes.iter().sum())),
        xid_age: count(state.xid_age as f64),
        all_visible_share: figures.visible_share as f32,
        queue_walk: figures.queue_walk.map(|entries| entries as u64),
    }
}

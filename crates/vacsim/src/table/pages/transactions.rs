//! The transactions of the workloads, as they arrive.

use super::Pages;
use crate::ids::StreamId;
use crate::queue::EventKind;
use crate::workload::{StreamTarget, Transacted};
use crate::world::World;

impl Pages {
    /// Gives the streams new rates, and schedules their next transactions.
    pub(super) fn set_stream_rates(&mut self, rates: &[f64], world: &mut World) {
        for ((id, stream), rate) in self.streams.iter_mut_enumerated().zip(rates) {
            stream.count_down(world.now);
            stream.rate = *rate;
            stream.ticket = world.queue.schedule(stream.next_arrival(), EventKind::Arrival(self.id, id));
        }
    }

    /// Runs the transaction that has arrived, and schedules the next; true if a backend then reported to the statistics.
    #[inline]
    pub(super) fn run_transaction(&mut self, id: StreamId, world: &mut World) -> bool {
        if id == self.life_timer() {
            let has_reported = self.run_life(world);
            self.schedule_life(true, world);
            return has_reported;
        }
        let Self { database, relation, process, walks, streams, .. } = self;
        let (last_id, stream) = (relation.ids().1, &mut streams[id]);
        let Transacted { backend, rows } =
            stream.transact(StreamTarget { database: *database, relation, process, walks }, &mut world.server);
        stream.draw_gap(world.now);
        stream.ticket = world.queue.schedule(stream.next_arrival(), EventKind::Arrival(self.id, id));
        self.rows_worked_on += rows;
        let has_reported = self.end_transaction(backend, world);
        let has_inserted = self.life.is_some() && self.relation.ids().1 != last_id;
        has_reported | (has_inserted && self.run_life(world))
    }

    /// Closes the counts of a backend's transaction; true if it then reported to the statistics.
    #[inline]
    pub(super) fn end_transaction(&mut self, backend: usize, world: &World) -> bool {
        if let Some(toast) = &mut self.relation.toast {
            toast.statistics.end_transaction(backend, world.now, &world.server.rules);
        }
        self.relation.statistics.end_transaction(backend, world.now, &world.server.rules)
    }
}

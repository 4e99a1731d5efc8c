//! The lives of a table's rows on the clock.

use vacsim_pg::SimTime;

use super::Pages;
use crate::ids::StreamId;
use crate::queue::EventKind;
use crate::workload::{LifeStream, StreamTarget};
use crate::world::World;

impl Pages {
    /// The timer of its life counts as one more stream.
    pub(super) fn life_timer(&self) -> StreamId {
        self.streams.next_idx()
    }

    /// Sets that timer, or calls it off unless stages `can_run`.
    pub(super) fn schedule_life(&mut self, can_run: bool, world: &mut World) {
        let timer = self.life_timer();
        let Some(life) = &mut self.life else { return };
        let relation = &mut self.relation;
        relation.age_rows(world.now);
        let inserts_per_s = self.streams.iter().map(|stream| stream.new_rows_per_s(relation.live_rows())).sum();
        let next = if can_run { life.next_time(world.now, relation, inserts_per_s) } else { SimTime::NEVER };
        life.ticket = world.queue.schedule(next, EventKind::Arrival(self.id, timer));
    }

    /// Lets each stage take the rows that are due; true if a backend then reported to the statistics.
    pub(super) fn run_life(&mut self, world: &mut World) -> bool {
        let mut has_reported = false;
        self.relation.age_rows(world.now);
        for stage in 0..self.life.as_ref().map_or(0, LifeStream::stage_count) {
            let Self { database, relation, process, walks, life: Some(life), .. } = self else { break };
            let target = StreamTarget { database: *database, relation, process, walks };
            let Some(done) =
                life.takes_turn(stage, world.now).then(|| life.transact(stage, target, &mut world.server)).flatten()
            else {
                continue;
            };
            self.rows_worked_on += done.rows;
            if life.interval(stage) >= SimTime::from_millis(world.server.rules.stats_interval_ms) {
                // Its backend has been idle for longer than the statistics' timer runs, and so reports at once.
                self.kinds().for_each(|kind| self.get_mut(kind).statistics.end_session(world.now));
                has_reported = true;
            } else {
                has_reported |= self.end_transaction(done.backend, world);
            }
        }
        has_reported
    }
}

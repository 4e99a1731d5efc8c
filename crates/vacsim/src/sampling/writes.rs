//! Transactions and steps on a table, and the effort that they take.

use vacsim_buffers::Meter;

use super::policy::SamplingPolicy;
use super::table::Table;
use crate::ids::StreamId;
use crate::plan::{RowChange, WritePlan};
use crate::table::IdRange;
use crate::world::World;

impl Table {
    /// Runs the transactions that have arrived.
    #[inline]
    pub(crate) fn arrive(&mut self, stream: StreamId, world: &mut World) {
        let (rows, has_reported) = self.pages.arrive(stream, self.burst_rows(), world);
        self.probes.count_rows(rows as f64, self.tuples_per_row);
        if has_reported {
            self.note_change(world);
            if self.probes.is_review_due() {
                self.review(false, world);
            }
        }
    }

    /// The real rows that may be worked on at one instant.
    #[inline]
    fn burst_rows(&self) -> f64 {
        let threshold = self.pages.states[0].policy.vacuum_threshold(self.pages.relation.live_rows());
        self.probes.allowance.burst_rows.min(threshold / SamplingPolicy::BURSTS_PER_CYCLE)
    }

    /// Prepares for a step that writes to the table. Without traffic between them, routine steps make no cycle.
    pub(crate) fn prepare_write(&mut self, disturbs: bool, world: &mut World) {
        if disturbs || self.pages.traffic.rate == 0.0 {
            self.disturb(world);
        }
    }

    /// Runs such a step, unless the table is extrapolated, whose cycles include it. Returns its I/O if it `disturbs`.
    /// That of a routine step counts as traffic, and so is extrapolated with it.
    pub(crate) fn write(&mut self, plan: &WritePlan, ids: IdRange, disturbs: bool, world: &mut World) -> Option<Meter> {
        if let RowChange::Insert { rows } = plan.change {
            self.counts.add_step_inserts(rows);
        }
        if self.is_extrapolated() {
            return None;
        }
        let work = self.pages.write(plan, ids, world);
        self.probes.spent += work.accesses() / self.pages.relation.weight() * SamplingPolicy::STEP_EFFORT;
        for kind in self.pages.kinds() {
            self.pages.get_mut(kind).0.statistics.end_session(world.now);
        }
        self.note_change(world);
        if disturbs || !self.probes.adapts() {
            return Some(work);
        }
        self.pages.process.meter += work;
        None
    }
}

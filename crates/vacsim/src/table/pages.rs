//! A table or partition with its TOAST table, its streams of transactions, and how each relation stands with
//! autovacuum.

use index_vec::IndexVec;
use vacsim_autovacuum::Policy;
use vacsim_buffers::Process;
use vacsim_pg::{Settings, SimTime, Xid};
use vacsim_relation::{Churn, Contents, Relation};
use vacsim_vacuum::Server;

use super::state::RelationState;
use crate::flow::Flow;
use crate::ids::{DatabaseId, RelId, RelKind, StreamId, TableId};
use crate::plan::StorageParameters;
use crate::queue::{EventKind, Ticket};
use crate::workload::{LifeStream, QueueWalks, StreamTarget, Transacted, WorkloadStream};
use crate::world::World;

/// How long a statement on a cached row keeps its table locked.
const STATEMENT_S: f64 = 150e-6;

pub(crate) struct PageModel {
    pub(crate) id: TableId,
    pub(crate) database: DatabaseId,
    /// The table, which owns its TOAST table.
    pub(crate) relation: Relation,
    /// By [`RelKind`].
    pub(crate) states: Vec<RelationState>,
    pub(crate) parameters: StorageParameters,
    pub(crate) churn: Churn,
    pub(crate) streams: IndexVec<StreamId, WorkloadStream>,
    pub(crate) life: Option<LifeStream>,
    /// Its workloads' backends, as the buffer manager sees them.
    pub(crate) process: Process,
    /// Real row operations.
    pub(crate) traffic: Flow,
    /// Share of the time during which a statement has it locked.
    pub(crate) busy: f64,
    pub(crate) walks: QueueWalks,
    pub(crate) created: SimTime,
    pub(crate) is_dropped: bool,
}

impl PageModel {
    /// The relations that it has.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = RelKind> + use<> {
        RelKind::ALL.into_iter().take(self.states.len())
    }

    pub(crate) fn relation_ids(&self) -> impl Iterator<Item = RelId> + use<> {
        let table = self.id;
        self.kinds().map(move |kind| RelId { table, kind })
    }

    #[inline]
    pub(crate) fn get(&self, kind: RelKind) -> (&Relation, &RelationState) {
        let relation = match kind {
            RelKind::Main => &self.relation,
            RelKind::Toast => self.relation.toast.as_deref().expect("it has a TOAST table"),
        };
        (relation, &self.states[kind.index()])
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, kind: RelKind) -> (&mut Relation, &mut RelationState) {
        let relation = match kind {
            RelKind::Main => &mut self.relation,
            RelKind::Toast => self.relation.toast.as_deref_mut().expect("it has a TOAST table"),
        };
        (relation, &mut self.states[kind.index()])
    }

    pub(crate) fn relations(&self) -> impl Iterator<Item = &Relation> {
        std::iter::once(&self.relation).chain(self.relation.toast.as_deref())
    }

    /// Works the thresholds out again, after a change of settings or storage parameters.
    pub(crate) fn read_policy(&mut self, settings: &Settings) {
        for (kind, state) in RelKind::ALL.into_iter().zip(&mut self.states) {
            state.options = self.parameters.in_force(kind);
            state.policy = Policy::new(settings, &state.options, kind == RelKind::Toast);
        }
    }

    /// Sets the streams' rates by the present state of things. Their transactions are scheduled if `is_simulated`.
    pub(crate) fn set_stream_rates(&mut self, is_simulated: bool, world: &mut World) {
        let writes_wait = world.locks.blocks_writes(self.id) || world.databases.is_stopped();
        let (mut rows_s, mut statements_s) = (0.0, 0.0);
        for (id, stream) in self.streams.iter_mut_enumerated() {
            if is_simulated {
                stream.count_down(world.now);
            } else {
                stream.pause_until(world.now);
            }
            let is_held_up = self.is_dropped || (stream.writes && writes_wait);
            stream.rate = if is_held_up { 0.0 } else { stream.workload_rate * stream.share };
            let next = if is_simulated { stream.next_arrival() } else { SimTime::NEVER };
            stream.ticket = world.queue.schedule(next, EventKind::Arrival(self.id, id));
            rows_s += stream.rate * stream.rows;
            statements_s += stream.rate * stream.statements.len() as f64;
        }
        self.traffic.set_rate(rows_s, world.now);
        self.busy = -(-statements_s * STATEMENT_S).exp_m1();
        self.schedule_life(is_simulated && !writes_wait, world);
    }

    /// Runs one transaction of a stream, now or with an XID from the `past`. Its counts are left open.
    #[inline]
    pub(crate) fn transact(&mut self, stream: StreamId, server: &mut Server, past: Option<Xid>) -> Transacted {
        let Self { database, relation, process, walks, .. } = self;
        let last_id = relation.ids().1;
        let mut done =
            self.streams[stream].transact(StreamTarget { database: *database, relation, process, walks }, server, past);
        if let Some(xid) = past {
            done.rows += self.replay_life(self.relation.ids().1 - last_id, xid, server);
        }
        done
    }

    /// Whether the event with this ticket has not been called off, and if so whether it writes.
    #[inline]
    pub(crate) fn awaits(&self, stream: StreamId, ticket: Ticket) -> Option<bool> {
        match self.streams.get(stream) {
            Some(stream) => (stream.ticket == ticket).then_some(stream.writes),
            None => self.life.as_ref().filter(|life| life.ticket == ticket).map(|_| true),
        }
    }

    /// Whether anything reads from the head of a queue.
    pub(crate) fn picks_oldest(&self) -> bool {
        self.streams.iter().any(WorkloadStream::picks_oldest)
            || self.life.as_ref().is_some_and(LifeStream::picks_oldest)
    }

    /// Runs the transaction that has arrived, with those after it that fit in `burst_rows` real rows, and schedules the
    /// next. Returns their simulated rows, and whether a backend then reported to the statistics.
    #[inline]
    pub(crate) fn arrive(&mut self, id: StreamId, burst_rows: f64, world: &mut World) -> (u64, bool) {
        if id == self.life_timer() {
            let outcome = self.run_life(world);
            self.schedule_life(true, world);
            return outcome;
        }
        let (last_id, transactions) = (self.relation.ids().1, self.streams[id].burst(burst_rows));
        let Transacted { backend, mut rows } = self.transact(id, &mut world.server, None);
        for _ in 1..transactions {
            rows += self.transact(id, &mut world.server, None).rows;
        }
        let stream = &mut self.streams[id];
        stream.draw_gap(transactions, world.now);
        stream.ticket = world.queue.schedule(stream.next_arrival(), EventKind::Arrival(self.id, id));
        let has_reported = self.end_transaction(backend, world);
        if self.life.is_none() || self.relation.ids().1 == last_id {
            return (rows, has_reported);
        }
        let (stage_rows, stage_has_reported) = self.run_life(world);
        (rows + stage_rows, has_reported || stage_has_reported)
    }

    /// Closes the counts of a backend's transaction; true if it then reported to the statistics.
    #[inline]
    pub(super) fn end_transaction(&mut self, backend: usize, world: &World) -> bool {
        if let Some(toast) = &mut self.relation.toast {
            toast.statistics.end_transaction(backend, world.now, &world.server.rules);
        }
        self.relation.statistics.end_transaction(backend, world.now, &world.server.rules)
    }

    /// Notes that something other than vacuum has changed a relation.
    #[inline]
    pub(crate) fn note_change(&mut self, kind: RelKind, now: SimTime) {
        self.states[kind.index()].idle_vacuums = 0;
        self.note_visibility(kind, now);
    }

    #[inline]
    pub(crate) fn note_visibility(&mut self, kind: RelKind, now: SimTime) {
        let (relation, state) = self.get_mut(kind);
        state.visible.set_rate(relation.visible_shares().0, now);
    }

    /// Real ids that have been given out.
    pub(crate) fn real_ids(&self) -> f64 {
        self.relation.ids().1 as f64 * self.relation.weight()
    }

    /// DROP TABLE.
    pub(crate) fn drop_pages(&mut self, world: &mut World) {
        let next = world.server.transactions.next();
        self.relation.load(&Contents::fresh(0.0), None, 1.0, (next, next), &mut world.server.storage);
        for kind in self.kinds() {
            let statistics = &mut self.get_mut(kind).0.statistics;
            statistics.collect(world.now, true);
            statistics.set(Default::default(), world.now);
        }
        self.is_dropped = true;
    }
}

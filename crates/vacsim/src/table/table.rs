//! A table or partition with its TOAST table: its parameters, its streams of transactions, and its model.

use index_vec::IndexVec;
use vacsim_autovacuum::Policy;
use vacsim_buffers::Meter;
use vacsim_pg::{Settings, SimTime};
use vacsim_relation::Counts;

use super::bursts::Bursts;
use super::model::{NewHold, Rebuild, StepWrite, TableModel};
use super::state::RelationState;
use crate::ids::{DatabaseId, RelId, RelKind, StreamId, TableId, WorkloadId};
use crate::plan::StorageParameters;
use crate::scenario::{Operation, Pick};
use crate::world::World;

/// How long a statement on a cached row keeps its table locked.
const STATEMENT_S: f64 = 150e-6;

/// The statements of one workload that reach a table together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stream {
    pub(crate) workload: WorkloadId,
    /// The workload's transactions a second, and the part of them that reaches this table: not all for a partition.
    pub(crate) workload_rate: f64,
    pub(crate) share: f64,
    /// What its first statement does, by which a partition's share is worked out.
    pub(crate) operation: Operation,
    pub(crate) pick: Pick,
    pub(super) statements: usize,
    pub(super) writes: bool,
    pub(super) bursts: Option<Bursts>,
}

pub(crate) struct Table {
    pub(crate) id: TableId,
    pub(crate) database: DatabaseId,
    pub(crate) model: Box<dyn TableModel>,
    /// By [`RelKind`].
    pub(super) states: Vec<RelationState>,
    pub(super) parameters: StorageParameters,
    pub(crate) streams: IndexVec<StreamId, Stream>,
    /// Share of the time during which a statement has it locked; 0 without traffic.
    pub(crate) busy: f64,
    pub(crate) created: SimTime,
    pub(crate) is_dropped: bool,
    /// By [`RelKind`], the pages of the heap and then of each index when the clock started or it was created.
    pub(super) start_sizes: Vec<Vec<f64>>,
}

impl Table {
    /// The relations that it has.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = RelKind> + use<> {
        RelKind::ALL.into_iter().take(self.states.len())
    }

    pub(crate) fn relation_ids(&self) -> impl Iterator<Item = RelId> + use<> {
        let table = self.id;
        self.kinds().map(move |kind| RelId { table, kind })
    }

    #[inline]
    pub(crate) fn state(&self, kind: RelKind) -> &RelationState {
        &self.states[kind.index()]
    }

    #[inline]
    pub(crate) fn state_mut(&mut self, kind: RelKind) -> &mut RelationState {
        &mut self.states[kind.index()]
    }

    pub(crate) fn start_sizes(&self, kind: RelKind) -> &[f64] {
        &self.start_sizes[kind.index()]
    }

    pub(super) fn note_start_sizes(&mut self, now: SimTime) {
        let of_relation = |kind| self.model.sizes(kind, now).into_iter().map(|(pages, _)| pages).collect();
        self.start_sizes = RelKind::ALL.into_iter().take(self.states.len()).map(of_relation).collect();
    }

    /// Works the thresholds out again, after a change of settings or storage parameters.
    pub(crate) fn read_policy(&mut self, settings: &Settings) {
        for (kind, state) in RelKind::ALL.into_iter().zip(&mut self.states) {
            state.options = self.parameters.in_force(kind);
            state.policy = Policy::new(settings, &state.options, kind == RelKind::Toast);
        }
    }

    /// Takes over new rates of its streams, or a lock or stop that holds them up.
    pub(crate) fn update_traffic(&mut self, world: &mut World) {
        for (position, Stream { bursts, workload_rate, share, .. }) in self.streams.iter_mut().enumerate() {
            if let Some(bursts) = bursts {
                bursts.note_rate(*workload_rate, |transactions| self.model.feels(position, transactions * *share));
            }
        }
        let can_write = !(self.is_dropped || world.locks.blocks_writes(self.id) || world.databases.is_stopped());
        let is_held_up = |stream: &Stream| self.is_dropped || (stream.writes && !can_write);
        let own_rate = |stream: &Stream| stream.bursts.and_then(|it| it.steady_rate).unwrap_or(stream.workload_rate);
        let rate = |stream: &Stream| if is_held_up(stream) { 0.0 } else { own_rate(stream) * stream.share };
        let rates: Vec<f64> = self.streams.iter().map(rate).collect();
        let statements_s: f64 =
            self.streams.iter().zip(&rates).map(|(stream, rate)| rate * stream.statements as f64).sum();
        if self.busy > 0.0 {
            self.states.iter_mut().for_each(|state| state.idle_vacuums = 0);
        }
        self.busy = -(-statements_s * STATEMENT_S).exp_m1();
        self.model.set_rates(&rates, can_write, world);
    }

    /// Runs the transaction that has arrived.
    #[inline]
    pub(crate) fn arrive(&mut self, stream: StreamId, world: &mut World) {
        if self.model.arrive(stream, world) {
            self.note_change(world);
        }
    }

    /// Runs the statement of a step, and returns its I/O.
    pub(crate) fn write(&mut self, write: StepWrite<'_>, world: &mut World) -> Meter {
        let work = self.model.write(write, world);
        self.note_change(world);
        work
    }

    /// The horizon has been let go, or is held anew.
    pub(crate) fn meet_hold(&mut self, hold: Option<NewHold>, world: &mut World) {
        self.model.meet_hold(hold, self.vacuum_threshold(), world);
    }

    /// The dead tuples that make it due.
    pub(crate) fn vacuum_threshold(&self) -> f64 {
        self.states[0].policy.vacuum_threshold(f64::from(self.model.class(RelKind::Main).reltuples).max(0.0))
    }

    /// DROP TABLE.
    pub(crate) fn drop_pages(&mut self, world: &mut World) {
        self.model.rebuild(Rebuild::Empty, world);
        self.kinds().for_each(|kind| self.model.set_counts(kind, Counts::default(), None, world.now));
        self.is_dropped = true;
    }
}

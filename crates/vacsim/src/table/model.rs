//! What the engine asks of a table's model. There are two: the pages, and the mean field.

use vacsim_buffers::Meter;
use vacsim_pg::SimTime;
use vacsim_relation::{Class, Counts, Relation, Writes};
use vacsim_vacuum::{Analyze, Backend, Conditions, Position, Replay, Request, Vacuum, VacuumReport};

use crate::ids::{RelKind, StepId, StreamId};
use crate::plan::WritePlan;
use crate::queue::Ticket;
use crate::report::{Sampling, TableReport};
use crate::workload::QueueWalks;
use crate::world::World;

/// What a worker can see of a relation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Statistics {
    pub(crate) counts: Counts,
    /// What chance adds to the dead tuples at present, if those are a mean.
    pub(crate) dead_deviation: f64,
    pub(crate) pages: f64,
    pub(crate) visible_pages: f64,
}

/// A relation's size and state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Figures {
    pub(crate) heap_pages: f64,
    pub(crate) index_pages: f64,
    pub(crate) live_rows: f64,
    pub(crate) dead_rows: f64,
    pub(crate) visible_share: f64,
    /// The dead entries before the head of its queue, if it is read as one.
    pub(crate) queue_walk: Option<f64>,
}

/// What has happened to a relation since the clock started.
#[derive(Clone, Copy, Debug)]
pub(crate) struct History {
    pub(crate) writes: Writes,
    /// The integrals over time of `n_dead_tup` and of the all-visible share.
    pub(crate) dead_seconds: f64,
    pub(crate) visible_seconds: f64,
    pub(crate) walks: QueueWalks,
}

/// Where a partition's real ids lie among those of its whole table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IdRange {
    pub(crate) before: f64,
    pub(crate) in_all: f64,
}

/// A task under way.
pub(crate) enum Work {
    /// Page by page.
    Vacuum(Box<Vacuum>),
    Analyze(Box<Analyze>),
    /// An amount that is known as it begins.
    Replay(Replay),
    /// A vacuum of that kind, and whether the failsafe has kept it from the indexes.
    Priced {
        replay: Replay,
        has_tripped: bool,
    },
}

/// The process that begins a task, and what the server leaves to it.
pub(crate) struct Shift<'a> {
    pub(crate) backend: &'a mut Backend,
    pub(crate) conditions: Conditions,
    pub(crate) world: &'a mut World,
}

/// A hold on the horizon that has just begun.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NewHold {
    /// About so long.
    pub(crate) length: SimTime,
    /// The time until the next one like it, if it recurs.
    pub(crate) every: Option<SimTime>,
}

/// One run of a step's statement.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StepWrite<'a> {
    pub(crate) step: StepId,
    pub(crate) plan: &'a WritePlan,
    pub(crate) ids: IdRange,
    /// The time until the next one like it, if it recurs.
    pub(crate) every: Option<SimTime>,
}

/// How a heap is written anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rebuild {
    /// Not at all, but only its indexes.
    Indexes,
    /// With its live rows.
    Concurrently,
    /// With the dead ones that the horizon keeps, too.
    Exclusively,
    Empty,
}

/// A table with its TOAST table. A table gets its model when it is created, and keeps it.
pub(crate) trait TableModel: Send {
    /// A relation's definition and indexes.
    fn relation(&self, kind: RelKind) -> &Relation;
    fn class(&self, kind: RelKind) -> &Class;
    fn class_mut(&mut self, kind: RelKind) -> &mut Class;

    /// Takes in what has been reported to the statistics by now, or with `all` whatever any backend still holds.
    fn advance_to(&mut self, kind: RelKind, now: SimTime, all: bool);
    fn statistics(&mut self, kind: RelKind, now: SimTime) -> Statistics;
    /// Overwrites the statistics, and with `reltuples` the catalog row.
    fn set_counts(&mut self, kind: RelKind, counts: Counts, reltuples: Option<f64>, now: SimTime);
    /// The time before which no counter passes its limit, unless the table is changed.
    fn next_due(&mut self, kind: RelKind, limits: Counts, now: SimTime) -> SimTime;
    /// When a counter that is above its limit now passed it, but not before `since`.
    fn due_since(&self, kind: RelKind, limits: Counts, since: SimTime, now: SimTime) -> SimTime;
    /// For how long the counters that a vacuum or an ANALYZE has set stay as they are, if the model does not know.
    fn report_delay(&self, world: &World) -> SimTime;

    /// Sets the transactions a second of each stream, and whether the stages of the life can run.
    fn set_rates(&mut self, rates: &[f64], can_write: bool, world: &mut World);

    /// Whether so many transactions of a stream at once do more to it than they would as a steady flow.
    fn feels(&self, _stream: usize, _transactions: f64) -> bool {
        true
    }
    /// The horizon has been let go, or is held anew. `threshold` is the dead tuples that make it due.
    fn meet_hold(&mut self, hold: Option<NewHold>, threshold: f64, world: &mut World);
    /// A checkpoint has written every page, and has left a share of them in shared buffers if that is given.
    fn meet_checkpoint(&mut self, resident: Option<f64>, world: &mut World);
    /// Runs the statement of a step, and returns its I/O.
    fn write(&mut self, write: StepWrite<'_>, world: &mut World) -> Meter;
    /// Real ids that have been given out.
    fn ids(&mut self, world: &mut World) -> f64;
    fn set_fillfactor(&mut self, fillfactor: u32, world: &mut World);
    /// The server has other settings or another version from now on.
    fn meet_settings(&mut self, world: &mut World);
    fn rebuild(&mut self, how: Rebuild, world: &mut World);

    fn begin_vacuum(&mut self, kind: RelKind, request: Request, resumed: Option<Position>, shift: Shift<'_>) -> Work;
    /// Writes its log entry, and returns for how long it held the exclusive lock.
    fn end_vacuum(&mut self, kind: RelKind, work: &mut Work, report: &mut VacuumReport, world: &mut World) -> f64;
    /// So many dead tuples make the table due for a vacuum.
    fn begin_analyze(&mut self, kind: RelKind, seed: u64, threshold: f64, shift: Shift<'_>) -> Work;
    fn end_analyze(&mut self, kind: RelKind, elapsed_s: f64, world: &mut World);
    /// Ends a vacuum or an ANALYZE early.
    fn cancel(&mut self, kind: RelKind, work: Work, world: &mut World);

    /// Forgets what happened before the clock started.
    fn start_clock(&mut self);
    fn figures(&mut self, kind: RelKind, now: SimTime) -> Figures;
    /// The highest `n_dead_tup` since this was last called.
    fn take_dead_peak(&mut self, kind: RelKind, now: SimTime) -> f64;
    fn history(&mut self, kind: RelKind, now: SimTime) -> History;
    /// The I/O of its workloads so far.
    fn workload_io(&mut self, now: SimTime) -> Meter;
    /// The pages of the heap and then of each index, each with what a rewrite would leave of them.
    fn sizes(&mut self, kind: RelKind, now: SimTime) -> Vec<(f64, f64)>;
    /// How it has been simulated, and the error of the figures in a report of it.
    fn sampling(&self, report: &TableReport) -> Sampling;

    /// A relation for work on its pages, if the model has any.
    fn pages(&mut self, _kind: RelKind) -> Option<&mut Relation> {
        None
    }

    /// Whether the arrival with this ticket has not been called off, and if so whether it writes.
    fn awaits(&self, _stream: StreamId, _ticket: Ticket) -> Option<bool> {
        None
    }

    /// Runs the transaction that has arrived; true if a backend then reported to the statistics.
    fn arrive(&mut self, _stream: StreamId, _world: &mut World) -> bool {
        false
    }
}

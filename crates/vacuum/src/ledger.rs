//! What a vacuum has done and how long that took, by phase; and doing the same amount of work again.

use vacsim_buffers::Meter;
use vacsim_pg::{SimTime, nearest_count};

use crate::{Backend, Conditions, PhaseTimes, Server, TimeSplit, VacuumReport};

/// Delay points that a replay pays for at once, and the most steps that it takes for a phase.
const POINTS_PER_STEP: f64 = 2000.0;
const MAX_STEPS: f64 = 32.0;
/// A phase that has been timed before is not cut into steps shorter than this.
const MIN_STEP_S: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    ScanHeap,
    VacuumIndexes,
    VacuumHeap,
    Cleanup,
    Truncate,
}

/// Work on the critical path: of a parallel phase, that of the slowest process.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TimedWork {
    pub(crate) work: Meter,
    pub(crate) points: f64,
    pub(crate) time: TimeSplit,
}

impl TimedWork {
    fn scaled(self, factor: f64) -> Self {
        Self { work: self.work * factor, points: self.points * factor, ..self }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.work += other.work;
        self.points += other.points;
        self.time += other.time;
    }
}

/// The work of one VACUUM or ANALYZE.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// All of it, that of parallel workers included.
    pub total: Meter,
    pub(crate) phases: [TimedWork; 5],
}

impl Ledger {
    /// Work that has no phases.
    pub fn of(work: Meter, delay_points: f64) -> Self {
        let mut ledger = Self { total: work, ..Self::default() };
        ledger.phases[0] = TimedWork { work, points: delay_points, ..TimedWork::default() };
        ledger
    }

    /// Multiplies the work on the heap, and that on the indexes.
    pub fn scale(&mut self, heap: f64, indexes: f64) {
        // What parallel workers did beside the critical path was work on indexes.
        self.total = self.total * indexes;
        for (phase, timed) in [Phase::ScanHeap, Phase::VacuumHeap].map(|phase| (phase, self.phases[phase as usize])) {
            self.total += timed.work * (heap - indexes);
            *self.phase(phase) = timed.scaled(heap);
        }
        for phase in [Phase::VacuumIndexes, Phase::Cleanup, Phase::Truncate] {
            *self.phase(phase) = self.phase(phase).scaled(indexes);
        }
    }

    /// Pays for what a backend has done since it last paid. Of a weighted page, only `share` is real.
    pub(crate) fn settle(
        &mut self,
        backend: &mut Backend,
        points: f64,
        share: f64,
        server: &Server,
        conditions: &Conditions,
    ) -> TimedWork {
        let work = backend.process.take_meter() * share;
        self.total += work;
        backend.used += work;
        TimedWork { work, points, time: backend.pay(&work, points, server, conditions) }
    }

    pub(crate) fn phase(&mut self, phase: Phase) -> &mut TimedWork {
        &mut self.phases[phase as usize]
    }

    /// Seconds that it took.
    pub fn elapsed_s(&self) -> f64 {
        self.phases.iter().map(|phase| phase.time.total_s()).sum()
    }

    /// Writes the times and the buffer and WAL counters into a log entry.
    pub fn fill(&self, report: &mut VacuumReport) {
        let [scan_heap_s, vacuum_indexes_s, vacuum_heap_s, cleanup_s, truncate_s] =
            self.phases.map(|phase| phase.time.total_s());
        report.phases = PhaseTimes { scan_heap_s, vacuum_indexes_s, vacuum_heap_s, cleanup_s, truncate_s };
        report.time = TimeSplit::default();
        self.phases.iter().for_each(|phase| report.time += phase.time);
        report.elapsed_s = self.elapsed_s();
        let total = self.total;
        [report.buffer_hits, report.buffer_reads, report.buffer_dirtied, report.buffer_written] =
            [total.hits, total.reads, total.dirtied, total.written].map(nearest_count);
        [report.wal_records, report.wal_fpi, report.wal_fpi_bytes, report.wal_bytes] =
            [total.wal_records, total.wal_fpi, total.wal_fpi_bytes, total.wal_bytes].map(nearest_count);
    }
}

/// An amount of work, done without touching a page. It takes as long as the present conditions make it.
#[derive(Clone, Debug)]
pub struct Replay {
    /// The work, and the time that it has taken so far.
    pub ledger: Box<Ledger>,
    /// For each phase. Each step meets the conditions anew.
    steps: [f64; 5],
    phase: usize,
    steps_done: f64,
}

impl Replay {
    /// Starts on the work of a ledger.
    pub fn new(mut ledger: Box<Ledger>) -> Self {
        let steps = ledger.phases.each_ref().map(|phase| {
            let by_time = if phase.time.total_s() > 0.0 { phase.time.total_s() / MIN_STEP_S } else { MAX_STEPS };
            f64::from((phase.points / POINTS_PER_STEP).min(by_time).min(MAX_STEPS - 1.0) as u32 + 1)
        });
        for phase in &mut ledger.phases {
            phase.time = TimeSplit { lock_s: phase.time.lock_s, ..TimeSplit::default() };
        }
        Self { ledger, steps, phase: 0, steps_done: 0.0 }
    }

    /// Does a part; true once nothing is left.
    pub fn step(&mut self, backend: &mut Backend, server: &mut Server, conditions: &Conditions) -> bool {
        let Some(phase) = self.ledger.phases.get_mut(self.phase) else {
            // What parallel workers did beside the critical path.
            let mut beside = self.ledger.total;
            self.ledger.phases.iter().for_each(|phase| beside += phase.work * -1.0);
            backend.used += beside;
            server.storage.add_skipped_work(&beside);
            return true;
        };
        let steps = self.steps[self.phase];
        let work = phase.work * steps.recip();
        phase.time += backend.pay(&work, phase.points / steps, server, conditions);
        if phase.time.lock_s > 0.0 {
            backend.clock += SimTime::from_secs_f64(phase.time.lock_s / steps);
        }
        backend.used += work;
        server.storage.add_skipped_work(&work);
        self.steps_done += 1.0;
        if self.steps_done >= steps {
            let has_work = |phase: &TimedWork| phase.work != Meter::default() || phase.time.lock_s > 0.0;
            let later = self.ledger.phases[self.phase + 1..].iter().position(has_work);
            (self.phase, self.steps_done) = (later.map_or(usize::MAX, |later| self.phase + 1 + later), 0.0);
        }
        false
    }
}

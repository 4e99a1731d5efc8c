//! What a vacuum has done and how long that took, by phase.

use vacsim_buffers::Meter;
use vacsim_pg::nearest_count;

use crate::{Backend, Conditions, PhaseTimes, Server, TimeSplit, VacuumReport};

/// A part of a vacuum, as its log entry times it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The first heap pass.
    ScanHeap,
    /// Bulk deletion.
    VacuumIndexes,
    /// The second heap pass.
    VacuumHeap,
    /// Index cleanup and the catalog updates.
    Cleanup,
    /// Truncation.
    Truncate,
}

/// Work on the critical path: of a parallel phase, that of the slowest process.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TimedWork {
    pub(crate) work: Meter,
    pub(crate) points: f64,
    pub(crate) time: TimeSplit,
    /// Parallel workers beside that process.
    pub(crate) workers: u32,
}

impl TimedWork {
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

    /// Adds work with so many delay points to a phase.
    pub fn add(&mut self, phase: Phase, work: Meter, points: f64) {
        self.total += work;
        self.phase(phase).add(&TimedWork { work, points, ..TimedWork::default() });
    }

    /// Adds a pass over some indexes, each with its work and its delay points. The leader and its `workers` take them
    /// in turn.
    pub fn add_index_pass(&mut self, phase: Phase, indexes: impl Iterator<Item = (Meter, f64)>, workers: u32) {
        let by_length = |a: &TimedWork, b: &TimedWork| a.points.total_cmp(&b.points);
        let mut processes = vec![TimedWork::default(); 1 + workers as usize];
        for (work, points) in indexes {
            self.total += work;
            let first_free = processes.iter_mut().min_by(|a, b| by_length(a, b)).expect("there is a leader");
            first_free.add(&TimedWork { work, points, ..TimedWork::default() });
        }
        self.phase(phase).add(processes.iter().max_by(|a, b| by_length(a, b)).expect("there is a leader"));
        self.phase(phase).workers = workers;
    }

    /// Adds a wait for the lock that truncation needs.
    pub fn add_lock_wait(&mut self, seconds: f64) {
        self.phase(Phase::Truncate).time.lock_s += seconds;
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
        TimedWork { work, points, time: backend.pay(&work, points, server, conditions), workers: 0 }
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
        fill_times(&self.phases.map(|phase| phase.time), report);
        fill_counters(&self.total, report);
    }
}

pub(crate) fn fill_times(times: &[TimeSplit; 5], report: &mut VacuumReport) {
    let [scan_heap_s, vacuum_indexes_s, vacuum_heap_s, cleanup_s, truncate_s] = times.map(|time| time.total_s());
    report.phases = PhaseTimes { scan_heap_s, vacuum_indexes_s, vacuum_heap_s, cleanup_s, truncate_s };
    report.time = TimeSplit::default();
    times.iter().for_each(|time| report.time += *time);
    report.elapsed_s = times.iter().map(TimeSplit::total_s).sum();
}

pub(crate) fn fill_counters(total: &Meter, report: &mut VacuumReport) {
    [report.buffer_hits, report.buffer_reads, report.buffer_dirtied, report.buffer_written] =
        [total.hits, total.reads, total.dirtied, total.written].map(nearest_count);
    [report.wal_records, report.wal_fpi, report.wal_fpi_bytes, report.wal_bytes] =
        [total.wal_records, total.wal_fpi, total.wal_fpi_bytes, total.wal_bytes].map(nearest_count);
}

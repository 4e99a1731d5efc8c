//! Turning the work of a [`Ledger`] into time, without touching a page.

use std::sync::Arc;

use vacsim_buffers::Meter;
use vacsim_pg::SimTime;

use crate::ledger::{TimedWork, fill_counters, fill_times};
use crate::{Backend, Conditions, Ledger, Phase, Position, Server, TimeSplit, VacuumReport};

/// A phase is paid for in steps of about so many seconds, but in no more than so many. Each step meets the other workers
/// anew.
const STEP_S: f64 = 2.0;
const MAX_STEPS: f64 = 16.0;
/// But no step is so long that the failsafe would come much too late.
const LONGEST_STEP_S: f64 = 600.0;

/// An amount of work under way. It takes as long as the conditions make it.
#[derive(Clone, Debug)]
pub struct Replay {
    ledger: Arc<Ledger>,
    times: [TimeSplit; 5],
    /// The share of each phase that is still to be done.
    left: [f64; 5],
    phase: usize,
    /// What the failsafe has spared it.
    spared: Meter,
    has_failsafe: bool,
}

impl Replay {
    /// Starts on the work of a ledger.
    pub fn new(ledger: Arc<Ledger>) -> Self {
        let has_work = |phase: &TimedWork| phase.work != Meter::default() || phase.time.lock_s > 0.0;
        let left = ledger.phases.each_ref().map(|phase| f64::from(has_work(phase)));
        Self { ledger, times: Default::default(), left, phase: 0, spared: Meter::default(), has_failsafe: false }
    }

    /// Leaves out what a vacuum had done before the clock started.
    pub fn resume_at(&mut self, Position { scanned, indexes, vacuumed }: Position) {
        let indexes = if vacuumed > 0.0 { 1.0 } else { indexes };
        for (left, done) in self.left.iter_mut().zip([scanned, indexes, vacuumed]) {
            *left *= 1.0 - done;
        }
    }

    /// Drops the cost delay and what is left of index vacuuming. True if some of that was left.
    pub fn trip_failsafe(&mut self, backend: &mut Backend) -> bool {
        (backend.unthrottled, self.has_failsafe) = (true, true);
        let was_unfinished = self.left[Phase::VacuumIndexes as usize] > 0.0;
        for phase in Phase::VacuumIndexes as usize..if was_unfinished { self.left.len() } else { 0 } {
            self.spared += self.ledger.phases[phase].work * std::mem::take(&mut self.left[phase]);
        }
        was_unfinished
    }

    /// Does a part; true if nothing was left.
    pub fn step(&mut self, backend: &mut Backend, server: &mut Server, conditions: &Conditions) -> bool {
        if let Some(at) = (self.phase..self.left.len()).find(|at| self.left[*at] > 0.0) {
            let phase = &self.ledger.phases[at];
            let length_s = conditions.throttle.seconds(&phase.work, server);
            let steps = (length_s / STEP_S).min(MAX_STEPS).max(length_s / LONGEST_STEP_S);
            let share = if self.left[at] * steps < 1.5 { self.left[at] } else { steps.recip() };
            let (work, lock_s) = (phase.work * share, phase.time.lock_s * share);
            backend.sharing_processes = f64::from(1 + phase.workers);
            self.times[at] += TimeSplit { lock_s, ..backend.pay(&work, phase.points * share, server, conditions) };
            backend.sharing_processes = 1.0;
            backend.clock += SimTime::from_secs_f64(lock_s);
            backend.used += work;
            server.storage.add_wal(work.wal_bytes);
            (self.phase, self.left[at]) = (at, self.left[at] - share);
            // Its end must wait for whatever else happens before its clock.
            return false;
        }
        if self.ledger.phases.iter().any(|phase| phase.workers > 0) {
            let mut of_workers = self.ledger.total;
            self.ledger.phases.iter().for_each(|phase| of_workers += phase.work * -1.0);
            backend.used += of_workers;
            server.storage.add_wal(of_workers.wal_bytes);
        }
        true
    }

    /// Parallel workers that it is using.
    pub fn workers_running(&self) -> u32 {
        self.ledger.phases[self.phase].workers
    }

    /// Seconds that it has taken.
    pub fn elapsed_s(&self) -> f64 {
        self.times.iter().map(TimeSplit::total_s).sum()
    }

    /// Its hits and reads.
    pub fn accesses(&self) -> f64 {
        self.ledger.total.accesses()
    }

    /// Writes the times and the buffer and WAL counters into a log entry.
    pub fn fill(&self, report: &mut VacuumReport) {
        let mut total = self.ledger.total;
        total += self.spared * -1.0;
        report.failsafe |= self.has_failsafe;
        fill_times(&self.times, report);
        fill_counters(&total, report);
    }
}

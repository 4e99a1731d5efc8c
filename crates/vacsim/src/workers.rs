//! Autovacuum's workers on the clock: the pool, its launcher's next wake-up, and how busy it has been.

use vacsim_autovacuum::WorkerPool;
use vacsim_pg::{Settings, SimTime};

use crate::flow::Flow;
use crate::ids::{DatabaseId, RelId};
use crate::queue::{EventKind, EventQueue};

/// What a worker can claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    Catalogs(DatabaseId),
    Relation(RelId),
}

#[derive(Default)]
pub(crate) struct Workers {
    pub(crate) pool: WorkerPool<Claim>,
    has_started: bool,
    /// The database that idle workers take to be quiet, and until when.
    pub(crate) look_ahead: Option<(DatabaseId, SimTime)>,
    /// Workers running, as a rate whose total is its integral over time.
    pub(crate) busy: Flow,
    /// Its rate is 1 while no slot is free.
    pub(crate) all_busy: Flow,
}

impl Workers {
    pub(crate) fn has_started(&self) -> bool {
        self.has_started
    }

    /// The seconds for which every worker had been busy by a time, as far as their last change tells.
    pub(crate) fn all_busy_s_at(&self, time: SimTime) -> f64 {
        self.all_busy.at(time)
    }

    /// Sets when the launcher wakes next, and calls off the time that was set before.
    pub(crate) fn wake_at(&mut self, time: SimTime, queue: &mut EventQueue) {
        queue.schedule(time, EventKind::Launcher);
        self.has_started = true;
    }

    /// Takes note of a change in the number of workers that run, or that may.
    pub(crate) fn count(&mut self, settings: &Settings, now: SimTime) {
        self.busy.set_rate(self.pool.running() as f64, now);
        self.all_busy.set_rate(f64::from(self.pool.running() >= settings.autovacuum_workers()), now);
    }
}

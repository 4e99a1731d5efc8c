//! The launcher with its workers: which run, what each has listed and claimed, and its share of the cost limit.
//! Mirrors `AutoVacuumShmem` and the bookkeeping of `do_autovacuum`.
//!
//! A worker lists the tables of its database once. It then takes them in turn: it passes over one that another worker
//! has claimed, has its caller check the next one again, and claims it if it still needs work.

use std::collections::VecDeque;

use vacsim_pg::{Rules, Setting, Settings, SimTime, TableOptions};

use crate::balance::{CostShare, balance};
use crate::launcher::{Launcher, Urgency};

/// How long a worker takes to connect and read `pg_class`.
const WORKER_START: SimTime = SimTime::from_millis(30);
/// While a database is forced and every other slot is taken, a worker that finds nothing to do is followed at once by the
/// next. One slow worker stands for a run of those, since statistics change no faster than this.
const RACING_START: SimTime = SimTime::from_millis(1000);
/// With autovacuum off, a worker is asked for whenever so many XIDs or multixact IDs have been used.
const IDS_PER_SIGNAL: u64 = 65_536;

/// A worker's place among `autovacuum_max_workers`, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkerSlot(pub u32);

/// What the launcher sees of the cluster when it wakes.
#[derive(Clone, Copy, Debug)]
pub struct ClusterState {
    /// The database that is furthest past a freeze max age, if any is.
    pub forced: Option<usize>,
    /// XIDs and multixact IDs used so far.
    pub ids_used: u64,
    /// The same, each second.
    pub id_rate: f64,
    /// A random number from 0 to 1.
    pub chance: f64,
    /// No worker would find anything to do in the forced database before this time.
    pub quiet_until: SimTime,
}

/// A worker that has been started.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// Its slot.
    pub slot: WorkerSlot,
    /// Its database.
    pub database: usize,
    /// When it can list its tables.
    pub ready: SimTime,
    /// Its start has been put off because the database is quiet.
    pub looks_ahead: bool,
}

#[derive(Clone, Debug)]
struct Worker<T> {
    ready: SimTime,
    /// None until it has listed its tables.
    list: Option<VecDeque<T>>,
    claim: Option<T>,
    cost: Option<CostShare>,
}

/// The workers of one server. `T` names what a worker can claim.
#[derive(Clone, Debug)]
pub struct WorkerPool<T> {
    /// None while autovacuum is off.
    launcher: Option<Launcher>,
    slots: Vec<Option<Worker<T>>>,
    running: usize,
    launches: u64,
    /// When the latest worker to exit had been ready. If it found nothing to do, that is also when it exited.
    exited_ready: SimTime,
    /// With autovacuum off, the count of IDs at which a worker was last asked for, in units of [`IDS_PER_SIGNAL`].
    signalled: u64,
    futile_launches: u32,
}

impl<T> Default for WorkerPool<T> {
    fn default() -> Self {
        Self {
            launcher: None,
            slots: Vec::new(),
            running: 0,
            launches: 0,
            exited_ready: SimTime::ZERO,
            signalled: 0,
            futile_launches: 0,
        }
    }
}

impl<T: Copy + PartialEq> WorkerPool<T> {
    /// Starts, stops or reloads the launcher, as the settings say. `databases` are those that take its turns.
    pub fn reload(&mut self, settings: &Settings, databases: impl DoubleEndedIterator<Item = usize>, now: SimTime) {
        if !settings.is_on(Setting::Autovacuum) || !settings.is_on(Setting::TrackCounts) {
            self.launcher = None;
        } else if let Some(launcher) = &mut self.launcher {
            launcher.reload(settings, now);
        } else {
            self.launcher = Some(Launcher::start(settings, databases, now));
        }
    }

    /// Puts the launcher `share` of the way through its round, as on a server that has been up.
    pub fn skip_ahead(&mut self, share: f64) {
        if let Some(launcher) = &mut self.launcher {
            launcher.skip_ahead(share);
        }
    }

    /// Whether the launcher runs.
    pub fn has_launcher(&self) -> bool {
        self.launcher.is_some()
    }

    /// Whether a worker can still be started without more IDs being used.
    pub fn can_launch(&self, ids_used: u64) -> bool {
        self.has_launcher() || self.signalled != ids_used / IDS_PER_SIGNAL
    }

    /// Workers that are running.
    pub fn running(&self) -> usize {
        self.running
    }

    /// Workers started so far.
    pub fn launches(&self) -> u64 {
        self.launches
    }

    /// Launches for a forced database, with no other worker running, since a frozen XID last moved.
    pub fn futile_launches(&self) -> u32 {
        self.futile_launches
    }

    /// Notes that a frozen XID has moved. Limits that are still exceeded ask for the next worker at once.
    pub fn note_progress(&mut self) {
        (self.futile_launches, self.signalled) = (0, 0);
    }

    /// Wakes the launcher. Returns the worker that it starts, if it does, and when it wakes next.
    pub fn wake(&mut self, now: SimTime, settings: &Settings, cluster: ClusterState) -> (Option<Launch>, SimTime) {
        let ClusterState { forced, ids_used, id_rate, chance, quiet_until } = cluster;
        let free_slots = settings.autovacuum_workers().saturating_sub(self.running);
        let (database, next) = if let Some(launcher) = &mut self.launcher {
            launcher.wake(now, Urgency { free_slots, forced, chance })
        } else {
            let signal = ids_used / IDS_PER_SIGNAL;
            let is_asked = free_slots > 0 && std::mem::replace(&mut self.signalled, signal) != signal;
            let sleep_s = (IDS_PER_SIGNAL as f64 / id_rate).clamp(0.1, 60.0);
            (forced.filter(|_| is_asked), now + SimTime::from_secs_f64(sleep_s))
        };
        let Some(database) = database else { return (None, next) };
        if forced.is_some() && self.running == 0 {
            self.futile_launches += 1;
        }
        let is_racing = forced.is_some() && free_slots == 1 && now == self.exited_ready;
        let racing_starts = ((quiet_until - now).as_nanos() / RACING_START.as_nanos()).max(1);
        let start = if is_racing { SimTime::from_nanos(racing_starts * RACING_START.as_nanos()) } else { WORKER_START };
        let ready = now + start;
        (Some(Launch { slot: self.occupy_slot(ready), database, ready, looks_ahead: start > RACING_START }), next)
    }

    /// Ends a worker's look ahead, because the database is no longer quiet. Returns when it is ready, if that is sooner.
    pub fn hurry(&mut self, slot: WorkerSlot, now: SimTime) -> Option<SimTime> {
        let worker = self.worker(slot);
        let racing_starts = (worker.ready - now).as_nanos() / RACING_START.as_nanos();
        worker.ready = worker.ready - SimTime::from_nanos(racing_starts * RACING_START.as_nanos());
        (racing_starts > 0).then_some(worker.ready)
    }

    /// Adds a worker that was at work on a table before the launcher was started, if a slot is free.
    pub fn adopt(&mut self, table: T, settings: &Settings) -> Option<WorkerSlot> {
        let slot = (self.running < settings.autovacuum_workers()).then(|| self.occupy_slot(SimTime::ZERO))?;
        self.set_list(slot, VecDeque::from([table]));
        Some(slot)
    }

    fn occupy_slot(&mut self, ready: SimTime) -> WorkerSlot {
        let free = self.slots.iter().position(Option::is_none).unwrap_or(self.slots.len());
        if free == self.slots.len() {
            self.slots.push(None);
        }
        self.slots[free] = Some(Worker { ready, list: None, claim: None, cost: None });
        self.running += 1;
        self.launches += 1;
        WorkerSlot(free as u32)
    }

    fn worker(&mut self, slot: WorkerSlot) -> &mut Worker<T> {
        self.slots[slot.0 as usize].as_mut().expect("a slot is used only while its worker runs")
    }

    /// Whether a worker has listed its tables.
    pub fn has_listed(&mut self, slot: WorkerSlot) -> bool {
        self.worker(slot).list.is_some()
    }

    /// Gives a worker its tables, in the order in which it takes them.
    pub fn set_list(&mut self, slot: WorkerSlot, list: VecDeque<T>) {
        self.worker(slot).list = Some(list);
    }

    /// Gives up a worker's claim, and returns the next on its list that no other worker has claimed.
    pub fn next_unclaimed(&mut self, slot: WorkerSlot) -> Option<T> {
        self.worker(slot).claim = None;
        loop {
            let next = self.worker(slot).list.as_mut()?.pop_front()?;
            if !self.slots.iter().flatten().any(|worker| worker.claim == Some(next)) {
                return Some(next);
            }
        }
    }

    /// Claims a table for a worker, which takes its cost parameters from the table's `options`.
    pub fn claim(&mut self, slot: WorkerSlot, table: T, settings: &Settings, options: &TableOptions) {
        let worker = self.worker(slot);
        (worker.claim, worker.cost) = (Some(table), Some(CostShare::new(settings, options)));
    }

    /// A worker's cost parameters, once it has claimed a table.
    pub fn cost(&self, slot: WorkerSlot) -> Option<CostShare> {
        self.slots[slot.0 as usize].as_ref()?.cost
    }

    /// Divides the cost limit among the workers anew.
    pub fn balance(&mut self, settings: &Settings, rules: &Rules) {
        let shares = self.slots.iter_mut().flatten().filter_map(|worker| worker.cost.as_mut());
        balance(settings, rules, &mut shares.collect::<Vec<_>>());
    }

    /// Frees a worker's slot.
    pub fn exit(&mut self, slot: WorkerSlot) {
        self.exited_ready = self.worker(slot).ready;
        self.slots[slot.0 as usize] = None;
        self.running -= 1;
    }
}

#[cfg(test)]
mod tests {
    use vacsim_pg::Major;

    use super::*;

    #[test]
    fn one_worker_stands_for_all_that_would_find_nothing_to_do() {
        let (settings, mut pool) = (Settings::new(Major::default()), WorkerPool::<u8>::default());
        pool.reload(&settings, 0..3, SimTime::ZERO);
        let _busy = [(); 2].map(|()| pool.occupy_slot(SimTime::ZERO));
        let mut launch = |now: SimTime, quiet_s: u64| {
            let quiet_until = now + SimTime::from_secs(quiet_s);
            let cluster = ClusterState { forced: Some(0), ids_used: 0, id_rate: 0.0, chance: 1.0, quiet_until };
            let Launch { slot, ready, .. } = pool.wake(now, &settings, cluster).0.unwrap();
            pool.exit(slot);
            ready
        };
        let first = launch(SimTime::from_secs(20), 0);
        let second = launch(first, 0);
        assert_eq!([second - first, launch(second, 12) - second], [1, 12].map(SimTime::from_secs));
    }

    #[test]
    fn two_idle_workers_in_turn_both_look_ahead_until_they_are_hurried() {
        let (settings, mut pool) = (Settings::new(Major::default()), WorkerPool::<u8>::default());
        pool.reload(&settings, 0..3, SimTime::ZERO);
        let times = [0, 20_000, 20_010].map(SimTime::from_millis);
        let [_busy, first, second] = times.map(|ready| pool.occupy_slot(ready));
        let launches = [(first, times[1]), (second, times[2])].map(|(slot, now)| {
            pool.exit(slot);
            let quiet_until = SimTime::from_secs(45);
            let cluster = ClusterState { forced: Some(0), ids_used: 0, id_rate: 0.0, chance: 1.0, quiet_until };
            pool.wake(now, &settings, cluster).0.unwrap()
        });
        assert_eq!(launches.map(|launch| launch.ready), [45_000, 44_010].map(SimTime::from_millis));
        assert_eq!(pool.hurry(launches[1].slot, SimTime::from_millis(30_500)), Some(SimTime::from_millis(31_010)));
    }

    #[test]
    fn a_worker_passes_over_a_table_that_another_has_claimed() {
        let (settings, mut pool) = (Settings::new(Major::default()), WorkerPool::default());
        let [first, second] = [(); 2].map(|()| pool.occupy_slot(SimTime::ZERO));
        pool.set_list(first, ["orders", "items"].into());
        pool.set_list(second, ["orders", "items"].into());
        assert_eq!(pool.next_unclaimed(first), Some("orders"));
        pool.claim(first, "orders", &settings, &TableOptions::default());
        assert_eq!(pool.next_unclaimed(second), Some("items"));
        assert_eq!(pool.next_unclaimed(second), None);
    }
}

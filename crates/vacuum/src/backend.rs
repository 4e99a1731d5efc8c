//! The process that vacuums, and how its work becomes time. Mirrors `vacuum_delay_point` and `compute_parallel_delay`.
//!
//! Parallel workers each sleep for their own cost, in batches of an equal part of the limit; the shared balance that
//! times those sleeps is left out, since it does not change their sum. Up to 18 the sleeps overlap, so that four
//! processes get four times the limit. From 19 each sleeps as if its part were the whole limit.

use vacsim_buffers::{Meter, Process, Storage};
use vacsim_pg::{PageCosts, Rules, Setting, Settings, SimTime};
use vacsim_xact::Transactions;

use crate::TimeSplit;

/// The ring before it became a setting.
const FIXED_RING_KIB: f64 = 256.0;
/// A sleep is never longer than so many delays.
const MAX_SLEEP_DELAYS: f64 = 4.0;
/// How far back an idle device's unused capacity can be drawn on: caches and credits absorb a short burst.
const DEVICE_BURST: SimTime = SimTime::from_secs(1);
/// Reads that a read stream has under way at once: the default `io_workers`.
const STREAM_READS: f64 = 3.0;

/// What every process of one server shares.
#[derive(Clone, Debug)]
pub struct Server {
    /// Its settings.
    pub settings: Settings,
    /// Its version's rules.
    pub rules: Rules,
    /// Its buffers, WAL and device.
    pub storage: Storage,
    /// Its transactions.
    pub transactions: Transactions,
}

impl Server {
    /// `autovacuum_multixact_freeze_max_age`, lowered if many multixact members are in use.
    pub fn multixact_freeze_max_age(&self) -> u64 {
        self.transactions.multixacts.freeze_max_age(self.settings.get(Setting::AutovacuumMultixactFreezeMaxAge) as u64)
    }

    /// What some work counts towards the cost limit.
    pub fn vacuum_cost(&self, work: &Meter) -> f64 {
        PageCosts::of(&self.settings).total(work.hits, work.reads, work.dirtied)
    }

    /// The buffers in the ring of a vacuum or an ANALYZE; 0 if it has none.
    pub fn vacuum_ring_pages(&self) -> f64 {
        let ring_kib = self.settings.try_get(Setting::VacuumBufferUsageLimit).unwrap_or(FIXED_RING_KIB);
        (ring_kib / 8.0).min(self.storage.shared_buffers() / 8.0).floor()
    }

    /// Lets background work and the flow of XIDs go on until `now`.
    #[inline]
    pub fn advance(&mut self, now: SimTime) {
        self.storage.advance(now);
        self.transactions.advance(now);
    }
}

/// The cost delay's two parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Throttle {
    /// The sleep for one limit's worth of cost; 0 turns throttling off.
    pub delay_ms: f64,
    /// The cost limit.
    pub limit: f64,
}

impl Throttle {
    /// About how long some work takes under it, on an idle machine.
    pub fn seconds(self, work: &Meter, server: &Server) -> f64 {
        let sleep_s =
            if self.delay_ms > 0.0 { server.vacuum_cost(work) / self.limit * self.delay_ms * 1e-3 } else { 0.0 };
        sleep_s + server.storage.machine().cpu_s(work)
    }
}

/// What the rest of the server leaves to one vacuum at present.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    /// Its throttle, after balancing.
    pub throttle: Throttle,
    /// Its share of the device's limits.
    pub device_share: f64,
    /// Share of the time during which some statement holds a lock on its table.
    pub table_busy: f64,
    /// Parallel workers that it could start.
    pub free_workers: u32,
}

/// An autovacuum worker, a parallel worker, or a backend that runs a command.
#[derive(Clone, Debug)]
pub struct Backend {
    /// When it is ready for its next step.
    pub clock: SimTime,
    /// What it has used, with its parallel workers. Its owner takes this as it likes.
    pub used: Meter,
    pub(crate) process: Process,
    /// Processes that share its cost limit and the machine's cores, itself included.
    pub(crate) sharing_processes: f64,
    /// The failsafe has turned its delay off.
    pub(crate) unthrottled: bool,
    balance: f64,
    device_clock: SimTime,
}

impl Backend {
    /// A new process, with its ring.
    pub fn new(server: &Server, clock: SimTime) -> Self {
        let process = Process::with_vacuum_ring(server.vacuum_ring_pages());
        Self {
            clock,
            used: Meter::default(),
            process,
            sharing_processes: 1.0,
            unthrottled: false,
            balance: 0.0,
            device_clock: clock,
        }
    }

    /// Starts on another table.
    pub fn reset_cost(&mut self) {
        (self.balance, self.unthrottled) = (0.0, false);
    }

    /// Moves the clock on by what some work takes that has `points` delay points, evenly spread.
    pub fn pay(&mut self, work: &Meter, points: f64, server: &Server, conditions: &Conditions) -> TimeSplit {
        let machine = server.storage.machine();
        let cpu_s = machine.cpu_s(work) * (self.sharing_processes / machine.cores).max(1.0);
        let sleep_s = self.sleep_s(work, points, server, conditions.throttle);
        let mut io_s = machine.latency_s(work, if server.rules.read_streams { STREAM_READS } else { 1.0 });
        let device_s = machine.device_s(work) * self.sharing_processes / conditions.device_share;
        if device_s > 0.0 {
            self.device_clock = self.device_clock.max(self.clock - DEVICE_BURST) + SimTime::from_secs_f64(device_s);
            io_s = io_s.max((self.device_clock - self.clock).as_secs_f64() - cpu_s - sleep_s);
        }
        self.clock += SimTime::from_secs_f64(cpu_s + sleep_s + io_s);
        TimeSplit { sleep_s, cpu_s, io_s, lock_s: 0.0 }
    }

    fn sleep_s(&mut self, work: &Meter, points: f64, server: &Server, Throttle { delay_ms, limit }: Throttle) -> f64 {
        if delay_ms <= 0.0 || self.unthrottled {
            return 0.0;
        }
        let cost = server.vacuum_cost(work);
        let batch = limit / self.sharing_processes;
        if points <= 0.0 || cost <= 0.0 || self.balance + cost < batch {
            self.balance += cost;
            return 0.0;
        }
        let overshoot_s = server.storage.machine().sleep_overshoot_us * 1e-6;
        let own_limit = if server.rules.parallel_workers_share_limit { batch } else { limit };
        let sleep_for = |balance: f64| delay_ms * 1e-3 * (balance / own_limit).min(MAX_SLEEP_DELAYS) + overshoot_s;
        let each = cost / points;
        let until_first = ((batch - self.balance) / each).ceil().max(1.0).min(points);
        let first_s = sleep_for(self.balance + until_first * each);
        let between = (batch / each).ceil();
        let sleeps = ((points - until_first) / between).floor();
        self.balance = (points - until_first - sleeps * between) * each;
        first_s + sleeps * sleep_for(between * each)
    }
}

#[cfg(test)]
mod tests {
    use vacsim_buffers::MachineProfile;
    use vacsim_pg::Major;

    use super::*;

    fn sleep_s(pages_at_once: f64, dirtied: f64, limit: f64) -> f64 {
        let settings = Settings::new(Major::default());
        let mut machine = MachineProfile::named("cached").unwrap();
        machine.sleep_overshoot_us = 0.0;
        let storage = Storage::new(&settings, machine);
        let rules = Rules::of(settings.major());
        let server = Server { rules, settings, storage, transactions: Transactions::new(&rules) };
        let throttle = Throttle { delay_ms: 2.0, limit };
        let conditions = Conditions { throttle, device_share: 1.0, table_busy: 0.0, free_workers: 0 };
        let work = Meter { hits: 2.0, dirtied, ..Meter::default() } * pages_at_once;
        let mut backend = Backend::new(&server, SimTime::ZERO);
        (0..(10_000.0 / pages_at_once) as u32)
            .map(|_| backend.pay(&work, pages_at_once, &server, &conditions).sleep_s)
            .sum()
    }

    #[test]
    fn a_weighted_page_sleeps_as_long_as_its_real_ones() {
        assert!((sleep_s(1.0, 1.0, 200.0) - 2.2).abs() < 1e-6);
        assert!((sleep_s(125.0, 1.0, 200.0) - 2.2).abs() < 1e-6);
    }

    #[test]
    fn cost_beyond_four_limits_is_forgiven() {
        assert!((sleep_s(100.0, 1.0, 2.0) - 10_000.0 * 0.008).abs() < 1e-6);
    }
}

//! Where a vacuum's time went, as far as its entry tells.

use vacsim_pg::{Major, PageCosts, Setting, Settings};

use super::limit::Limit;
use super::vacuum::LoggedVacuum;

/// Times are cut to hundredths, so a shorter vacuum's cannot be told apart.
const MIN_ELAPSED_S: f64 = 0.05;

/// The cost delay's settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Throttle {
    costs: PageCosts,
    /// Sleep for one unit of cost.
    automatic_s: f64,
    manual_s: f64,
}

impl Throttle {
    /// As a server has them.
    pub fn of(settings: &Settings) -> Self {
        use Setting::{VacuumCostDelay, VacuumCostLimit};
        Self {
            costs: PageCosts::of(settings),
            automatic_s: settings.autovacuum_cost_delay_ms() / 1e3 / settings.autovacuum_cost_limit(),
            manual_s: settings.get(VacuumCostDelay) / 1e3 / settings.get(VacuumCostLimit),
        }
    }

    /// The defaults of the version that wrote an entry. Before 13, those of 13.
    fn usual(vacuum: &LoggedVacuum) -> Self {
        static USUAL: std::sync::LazyLock<[Throttle; 2]> = std::sync::LazyLock::new(|| {
            [Major::OLDEST, Major::NEWEST].map(|major| Throttle::of(&Settings::new(major)))
        });
        USUAL[usize::from(vacuum.lp_dead_pages.is_some())]
    }

    /// The least that a vacuum slept: as if no other worker had shared its cost limit.
    pub fn sleep_s(&self, vacuum: &LoggedVacuum) -> f64 {
        let pages = [vacuum.buffer_hits, vacuum.buffer_reads, vacuum.buffer_dirtied];
        let [hits, reads, dirtied] = pages.map(|pages| pages.unwrap_or(0) as f64);
        let cost = self.costs.total(hits, reads, dirtied);
        match vacuum.automatic {
            _ if vacuum.failsafe => 0.0,
            true => cost * self.automatic_s,
            false => cost * self.manual_s,
        }
    }
}

/// A vacuum's time, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TimeSpent {
    /// Computing.
    pub cpu_s: f64,
    /// Asleep in the cost delay.
    pub sleep_s: f64,
    /// Waiting for reads and writes.
    pub io_s: f64,
    /// Waiting for either of the two; the entry does not say which.
    pub unexplained_s: f64,
}

impl TimeSpent {
    /// Without the server's cost settings, the defaults. `None` if the vacuum was too short to tell.
    pub(super) fn of(vacuum: &LoggedVacuum, throttle: Option<Throttle>) -> Option<Self> {
        let cpu_s = vacuum.cpu_s().filter(|_| vacuum.elapsed_s >= MIN_ELAPSED_S)?;
        let idle_s = (vacuum.elapsed_s - cpu_s).max(0.0);
        let min_sleep_s = throttle.unwrap_or_else(|| Throttle::usual(vacuum)).sleep_s(vacuum).min(idle_s);
        let is_unthrottled = min_sleep_s == 0.0 && (vacuum.failsafe || !vacuum.automatic || throttle.is_some());
        let sleep_s = match (vacuum.delay_s, vacuum.io_s()) {
            (Some(delay_s), _) => delay_s,
            _ if is_unthrottled => 0.0,
            (None, Some(io_s)) => (idle_s - io_s).max(0.0),
            (None, None) => {
                return Some(Self { cpu_s, sleep_s: min_sleep_s, io_s: 0.0, unexplained_s: idle_s - min_sleep_s });
            }
        };
        Some(Self { cpu_s, sleep_s, io_s: (idle_s - sleep_s).max(0.0), unexplained_s: 0.0 })
    }

    /// The whole.
    pub fn total_s(&self) -> f64 {
        self.cpu_s + self.sleep_s + self.io_s + self.unexplained_s
    }

    /// The largest part.
    pub fn limit(&self) -> Limit {
        let parts = [
            (Limit::Cpu, self.cpu_s),
            (Limit::ThrottleOrIo, self.unexplained_s),
            (Limit::Io, self.io_s),
            (Limit::Throttle, self.sleep_s),
        ];
        parts.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(Limit::Cpu, |(limit, _)| limit)
    }

    pub(super) fn add(&mut self, other: Self) {
        self.cpu_s += other.cpu_s;
        self.sleep_s += other.sleep_s;
        self.io_s += other.io_s;
        self.unexplained_s += other.unexplained_s;
    }
}

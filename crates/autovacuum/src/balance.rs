//! How workers share the cost limit. Mirrors `autovac_balance_cost` and `AutoVacuumUpdateCostLimit`.

use vacsim_pg::{Rules, Settings, TableOption, TableOptions};

/// One worker's cost parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CostShare {
    /// Its delay.
    pub delay_ms: f64,
    /// Its limit after balancing.
    pub limit: f64,
    base_limit: f64,
    own_delay_ms: Option<f64>,
    own_limit: Option<f64>,
}

impl CostShare {
    /// The parameters of a worker that starts on a table.
    pub fn new(settings: &Settings, options: &TableOptions) -> Self {
        let own_delay_ms = options.get(TableOption::AutovacuumVacuumCostDelay);
        let own_limit = options.get(TableOption::AutovacuumVacuumCostLimit);
        let mut share = Self { delay_ms: 0.0, limit: 0.0, base_limit: 0.0, own_delay_ms, own_limit };
        share.read(settings);
        share
    }

    fn read(&mut self, settings: &Settings) {
        self.delay_ms = self.own_delay_ms.unwrap_or(settings.autovacuum_cost_delay_ms());
        self.base_limit = self.own_limit.unwrap_or(settings.autovacuum_cost_limit());
        self.limit = self.base_limit;
    }

    /// A table with a cost parameter of its own is outside the share.
    fn is_balanced(&self) -> bool {
        self.own_delay_ms.is_none() && self.own_limit.is_none()
    }
}

/// Sets the limit of every worker.
pub fn balance(settings: &Settings, rules: &Rules, workers: &mut [&mut CostShare]) {
    if rules.live_cost_reload {
        let balanced = workers.iter().filter(|worker| worker.is_balanced()).count() as f64;
        for worker in workers {
            worker.read(settings);
            if worker.is_balanced() {
                worker.limit = (worker.base_limit / balanced).trunc().max(1.0);
            }
        }
    } else if settings.autovacuum_cost_delay_ms() > 0.0 {
        let takes_part = |worker: &CostShare| worker.is_balanced() && worker.delay_ms > 0.0;
        let asked: f64 =
            workers.iter().filter(|worker| takes_part(worker)).map(|worker| worker.base_limit / worker.delay_ms).sum();
        let available = settings.autovacuum_cost_limit() / settings.autovacuum_cost_delay_ms();
        for worker in workers.iter_mut().filter(|worker| takes_part(worker)) {
            worker.limit = (available * worker.base_limit / asked).trunc().clamp(1.0, worker.base_limit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits_after_raising_it(version: i64) -> [f64; 3] {
        let mut settings = Settings::new(version.try_into().unwrap());
        let [mut a, mut b, mut c] = [CostShare::new(&settings, &TableOptions::default()); 3];
        settings.set("autovacuum_vacuum_cost_limit", &"3000".into()).unwrap();
        balance(&settings, &Rules::of(settings.major()), &mut [&mut a, &mut b, &mut c]);
        [a.limit, b.limit, c.limit]
    }

    #[test]
    fn a_higher_limit_reaches_running_workers_from_16_on() {
        assert_eq!(limits_after_raising_it(15), [200.0; 3]);
        assert_eq!(limits_after_raising_it(16), [1000.0; 3]);
    }
}

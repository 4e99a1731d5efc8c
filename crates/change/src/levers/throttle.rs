//! The levers of the cost limit and the cost delay.

use vacsim_pg::human::significant;
use vacsim_pg::{Setting, TableOption};

use super::edits::round_down;
use super::server::{Levers, Relation, relations};
use crate::edits::Edits;

const DEFAULT_DELAY_MS: f64 = 2.0;
/// Shorter sleeps are mostly the timer's overshoot.
const MIN_DELAY_MS: f64 = 0.2;
const MAX_DELAY_MS: f64 = 100.0;
/// One sleep lasts at most four delays, so a limit far below the cost of dirtying a page is not kept.
const MIN_COST_LIMIT: f64 = 20.0;
const MAX_COST_LIMIT: f64 = 10_000.0;
const THROTTLE: [TableOption; 2] = [TableOption::AutovacuumVacuumCostLimit, TableOption::AutovacuumVacuumCostDelay];

impl Levers<'_> {
    /// The cost that a table's autovacuum may incur in a second of sleep; infinite without a delay.
    pub fn cost_per_second(&self, table: &Relation) -> f64 {
        let (limit, delay_ms) = self.throttle(table);
        limit / delay_ms * 1e3
    }

    /// The same for a table without a throttle of its own.
    pub fn server_cost_per_second(&self) -> f64 {
        self.settings.autovacuum_cost_limit() / self.settings.autovacuum_cost_delay_ms() * 1e3
    }

    /// Whether a table's own cost limit or delay makes its vacuums slower than the server's would.
    pub fn has_slow_throttle(&self, table: &Relation) -> bool {
        self.cost_per_second(table) < self.server_cost_per_second()
    }

    /// Gives those of the tables that have a slower throttle of their own the server's.
    pub fn reset_slow_throttles(&self, tables: &[impl AsRef<Relation>]) -> Edits {
        let tables = relations(tables);
        let slow: Vec<_> = tables.iter().copied().filter(|table| self.has_slow_throttle(table)).collect();
        self.reset(&slow, &THROTTLE)
    }

    /// Lets the tables' autovacuums work about `factor` times as fast, or slower for a factor below 1.
    pub fn pace(&self, tables: &[impl AsRef<Relation>], factor: f64) -> Edits {
        let tables = relations(tables);
        use TableOption::{AutovacuumVacuumCostDelay as Delay, AutovacuumVacuumCostLimit as Limit};
        let mut edits = Edits::new();
        for table in tables {
            let (option, setting, value) = match paced(self.throttle(table), factor) {
                Some(Pace::Limit(limit)) => (Limit, Setting::AutovacuumVacuumCostLimit, limit),
                Some(Pace::DelayMs(delay)) => (Delay, Setting::AutovacuumVacuumCostDelay, delay),
                None => continue,
            };
            let has_own = table.options.get(Limit).or(table.options.get(Delay)).is_some();
            edits.extend(if has_own { self.set_on(table, option, value) } else { self.set(setting, value) });
        }
        edits
    }

    /// Lets the tables' autovacuums incur no more than this cost in a second of sleep. Those with a faster throttle of
    /// their own share the server's again, since a throttle of its own adds to the others.
    pub fn throttle_at_most(&self, tables: &[impl AsRef<Relation>], cost_s: f64) -> Edits {
        let tables = relations(tables);
        let fast: Vec<_> = tables.iter().copied().filter(|table| self.cost_per_second(table) > cost_s).collect();
        let mut edits = self.reset(&fast, &THROTTLE);
        if self.server_cost_per_second() > cost_s {
            let least_delay_ms = round_down(2.5 * MIN_COST_LIMIT / cost_s * 1e3).clamp(DEFAULT_DELAY_MS, MAX_DELAY_MS);
            let delay_ms = self.settings.autovacuum_cost_delay_ms().max(least_delay_ms);
            let limit = significant(cost_s * delay_ms / 1e3, 2).floor().clamp(1.0, MAX_COST_LIMIT);
            if delay_ms != self.settings.autovacuum_cost_delay_ms() {
                edits.extend(self.set(Setting::AutovacuumVacuumCostDelay, delay_ms));
            }
            if limit != self.settings.autovacuum_cost_limit() {
                edits.extend(self.set(Setting::AutovacuumVacuumCostLimit, limit));
            }
        }
        edits
    }
}

#[derive(Debug, PartialEq)]
enum Pace {
    Limit(f64),
    DelayMs(f64),
}

/// The one parameter to move. A long delay goes first, because it also makes vacuum's I/O come in bursts.
fn paced((limit, delay_ms): (f64, f64), factor: f64) -> Option<Pace> {
    if factor < 1.0 {
        let slower = Pace::Limit((limit * factor / 10.0).floor().max(1.0) * 10.0);
        return if delay_ms == 0.0 { Some(Pace::DelayMs(DEFAULT_DELAY_MS)) } else { (limit > 10.0).then_some(slower) };
    }
    // Delays are round numbers, which are too far apart for a small step.
    if factor >= 2.0 && delay_ms >= 2.0 * DEFAULT_DELAY_MS {
        Some(Pace::DelayMs(DEFAULT_DELAY_MS.max(round_down(delay_ms / factor))))
    } else if delay_ms > 0.0 && limit < MAX_COST_LIMIT {
        Some(Pace::Limit(significant(limit * factor, 2).ceil().min(MAX_COST_LIMIT)))
    } else {
        (delay_ms > MIN_DELAY_MS).then(|| Pace::DelayMs(round_down(delay_ms / factor).max(MIN_DELAY_MS)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pace_moves_by_one_parameter_until_none_is_left() {
        assert_eq!(paced((200.0, 20.0), 5.0), Some(Pace::DelayMs(2.0)));
        assert_eq!(paced((200.0, 2.0), 5.0), Some(Pace::Limit(1000.0)));
        assert_eq!(paced((10_000.0, 2.0), 2.0), Some(Pace::DelayMs(1.0)));
        assert_eq!(paced((37.0, 20.0), 1.2), Some(Pace::Limit(44.0)));
        assert_eq!(paced((200.0, 0.0), 5.0), None);
        assert_eq!(paced((200.0, 2.0), 0.33), Some(Pace::Limit(60.0)));
    }
}

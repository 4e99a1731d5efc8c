//! Integrals over time.

use vacsim_pg::SimTime;

/// A quantity that grows at a rate which changes now and then.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Flow {
    pub(crate) rate: f64,
    total: f64,
    since: SimTime,
}

impl Flow {
    #[inline]
    pub(crate) fn at(&self, now: SimTime) -> f64 {
        self.total + self.rate * (now - self.since).as_secs_f64()
    }

    pub(crate) fn set_rate(&mut self, rate: f64, now: SimTime) {
        *self = Self { rate, total: self.at(now), since: now };
    }
}

//! How often transactions come, and how far behind those that take time keep the horizon.

use vacsim_pg::{Calendar, SimTime};
use vacsim_xact::Reach;

use crate::scenario::{GrowthRate, Workload};

/// From this length on, transactions hold the horizon one by one.
pub(super) const MIN_HOLD: SimTime = SimTime::from_secs(5);

/// A workload's rate over time.
#[derive(Clone, Debug)]
pub(crate) struct Rates {
    pub(super) workload: Workload,
    /// That of its tables or of the server.
    pub(super) growth: Option<GrowthRate>,
    pub(super) calendar: Calendar,
}

impl Rates {
    /// Transactions a second at a time, and when that next may change.
    pub(crate) fn at(&self, time: SimTime) -> (f64, SimTime) {
        self.workload.rate_on(&self.calendar, self.growth, time)
    }
}

/// Transactions that take time, and come with those of a workload.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LongTransactions {
    pub(crate) reach: Reach,
    pub(super) length: SimTime,
    /// How many come with each of the workload's own.
    pub(super) each: f64,
}

impl LongTransactions {
    /// The average age in seconds of the oldest one that is running, if they are short; 0 while none is.
    pub(crate) fn lag_s(&self, workload_rate: f64) -> f64 {
        let (rate, length_s) = (workload_rate * self.each, self.length.as_secs_f64());
        if self.length < MIN_HOLD && rate > 0.0 { length_s + (-rate * length_s).exp_m1() / rate } else { 0.0 }
    }
}

/// When the long transactions of a workload begin: evenly, at its rate.
#[derive(Clone, Debug)]
pub(crate) struct Pace {
    pub(super) rates: Rates,
    pub(super) each: f64,
    pub(super) min_gap: SimTime,
    pub(super) end: SimTime,
}

impl Pace {
    /// The time by which `count` of them have come since `from`.
    pub(super) fn time_of(&self, mut count: f64, from: SimTime) -> Option<SimTime> {
        let mut time = from;
        while time < self.end {
            let (rate, change) = self.rates.at(time);
            let coming = rate * self.each * (change.min(self.end) - time).as_secs_f64();
            if coming >= count {
                return Some(time + SimTime::from_secs_f64(count / (rate * self.each)));
            }
            (count, time) = (count - coming, change);
        }
        None
    }

    pub(super) fn time_after(&self, now: SimTime) -> Option<SimTime> {
        Some(self.time_of(1.0, now)?.max(now + self.min_gap)).filter(|next| *next < self.end)
    }
}

//! A workload that runs for a moment again and again. A large table meets it as a steady flow.

use vacsim_pg::SimTime;

use crate::scenario::Workload;

/// Bursts that come less often are followed one by one.
const MAX_PERIOD: SimTime = SimTime::from_secs(900);

#[derive(Clone, Copy, Debug)]
pub(super) struct Bursts {
    every_s: f64,
    length_s: f64,
    is_running: bool,
    /// The transactions a second that stand for the latest burst until the next, if the table does not feel that.
    pub(super) steady_rate: Option<f64>,
}

impl Bursts {
    /// If they go on all through the run.
    pub(super) fn of(workload: &Workload) -> Option<Self> {
        let recurs = workload.recurs.filter(|recurs| recurs.every <= MAX_PERIOD && recurs.length < recurs.every)?;
        let (every_s, length_s) = (recurs.every.as_secs_f64(), recurs.length.as_secs_f64());
        let is_lasting = workload.from.or(workload.until).is_none() && workload.changes.is_empty();
        let has_curve = !workload.daily.is_empty() || !workload.weekly.is_empty();
        (is_lasting && !has_curve).then_some(Self { every_s, length_s, is_running: false, steady_rate: None })
    }

    /// Follows the workload's rate. `feels` is asked about a burst's transactions as it begins, so none counts twice.
    pub(super) fn note_rate(&mut self, rate: f64, feels: impl FnOnce(f64) -> bool) {
        if rate > 0.0 && !self.is_running {
            let transactions = rate * self.length_s;
            self.steady_rate = (!feels(transactions)).then_some(transactions / self.every_s);
        }
        self.is_running = rate > 0.0;
    }
}

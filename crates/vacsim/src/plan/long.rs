//! Transactions that take time. Their changes happen at once, and what is left to model is what they hold meanwhile.
//!
//! Long ones become holds that recur at the pace of their workload. Short ones come too often for that, and keep the
//! horizon behind by the average age of the oldest that is running.

use vacsim_pg::SimTime;
use vacsim_xact::Reach;

use super::pace::{MIN_HOLD, Pace};
use super::{HoldPlan, Plan, StepAction, StepPlan};
use crate::scenario::Action;

/// Of those that overlap, no more than so many are followed. The others would hardly move the horizon.
const MAX_OVERLAP: u64 = 8;

fn hold(reach: Reach, length: SimTime) -> StepAction {
    let kind = if matches!(reach, Reach::Writer(_)) { Action::HoldXid } else { Action::HoldSnapshot };
    StepAction::Hold(HoldPlan { kind, reach, age: 0, length })
}

impl Plan {
    /// Adds a recurring hold, after the scenario's own steps, for each kind of long transaction.
    pub(super) fn add_long_transactions(&mut self) {
        let mut steps = Vec::new();
        for workload in &self.workloads {
            let end = self.duration.into_iter().chain(workload.given.until).min().unwrap_or_default();
            for long in workload.long_transactions.iter().filter(|long| long.length >= MIN_HOLD) {
                let min_gap = SimTime::from_nanos(long.length.as_nanos() / MAX_OVERLAP);
                let pace = Pace { rates: workload.rates.clone(), each: long.each, min_gap, end };
                let Some(first) = pace.time_of(0.5, SimTime::ZERO) else { continue };
                let every = pace.time_after(first).map(|next| next - first);
                let (action, pace) = (hold(long.reach, long.length), Some(Box::new(pace)));
                steps.push(StepPlan { pace, ..StepPlan::implied(action, Some(first), every, Some(end)) });
            }
        }
        let ends = self.workloads.iter().filter_map(|workload| workload.given.until);
        let until = Some(self.duration.or(ends.max()).unwrap_or_default());
        for table in &self.tables {
            for (stage, length) in table.life.iter().filter_map(|stage| Some((stage, stage.every.and(stage.length)?))) {
                // A batch does not begin before the last one has ended.
                let (at, every) = (stage.first_batch(), stage.every.max(Some(length)));
                let action = hold(Reach::Writer(table.database.index()), length);
                steps.push(StepPlan::implied(action, at, every, until));
            }
        }
        self.steps.extend(steps);
    }
}

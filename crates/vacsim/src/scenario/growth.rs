//! `growth`: traffic that rises or falls by a steady share.

use std::fmt;
use std::str::FromStr;

use vacsim_pg::{SimTime, human};

use super::{Scenario, Table, TableNames, Workload};

const PERIODS: [(&str, u32); 4] = [("day", 1), ("week", 7), ("month", 30), ("year", 365)];
/// Rates follow growth in steps of this factor, each centred on the smooth curve.
const STEP: f64 = 1.02;

/// A share by which traffic grows in each period, with compounding. Written `8%/month`; a month is 30 days.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GrowthRate {
    percent: f64,
    period: (&'static str, u32),
}

/// Text that is not a [`GrowthRate`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a growth; write from -99% to 1000% for each day, week, month or year, such as \"8%/month\"")]
pub struct ParseGrowthError(String);

impl GrowthRate {
    /// By this share every 30 days, to three digits: 0.08 is `8%/month`. None beyond -99% and 1000%.
    pub fn monthly(share: f64) -> Option<Self> {
        format!("{}%/month", human::significant(share * 100.0, 3)).parse().ok()
    }

    /// The traffic at a time, as a multiple of that at the start.
    pub fn factor_at(self, time: SimTime) -> f64 {
        (self.per_second() * time.as_secs_f64()).exp()
    }

    /// The traffic at a time, as a multiple of its mean until then.
    pub fn end_over_mean(self, time: SimTime) -> f64 {
        let exponent = self.per_second() * time.as_secs_f64();
        if exponent == 0.0 { 1.0 } else { exponent / -(-exponent).exp_m1() }
    }

    fn per_second(self) -> f64 {
        (self.percent / 100.0).ln_1p() / (f64::from(self.period.1) * SimTime::DAY.as_secs_f64())
    }

    /// The factor of the step that holds a time, and when the next step begins.
    pub(crate) fn step_at(self, time: SimTime) -> (f64, SimTime) {
        let half = SimTime::from_secs_f64(STEP.ln() / self.per_second().abs() / 2.0).as_nanos();
        let steps = (time.as_nanos() / half).div_ceil(2);
        let [middle, end] = [2 * steps, 2 * steps + 1].map(|halves| SimTime::from_nanos(half.saturating_mul(halves)));
        (self.factor_at(middle), end)
    }
}

impl FromStr for GrowthRate {
    type Err = ParseGrowthError;

    fn from_str(text: &str) -> Result<Self, ParseGrowthError> {
        let read = || {
            let (percent, period) = text.split_once('%')?;
            let percent = percent.trim().parse().ok().filter(|percent| (-99.0..=1000.0).contains(percent))?;
            let period = period.trim().strip_prefix('/')?.trim();
            Some(Self { percent, period: PERIODS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(period))? })
        };
        read().ok_or_else(|| ParseGrowthError(text.to_owned()))
    }
}

impl fmt::Display for GrowthRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%/{}", self.percent, self.period.0)
    }
}

vacsim_pg::serde_as_text!(GrowthRate);

impl Scenario {
    /// Whether any of its traffic grows or shrinks.
    pub fn has_growth(&self) -> bool {
        let of_tables = self.tables.iter().map(|table| table.growth);
        let all = of_tables.chain(self.workloads.iter().map(|workload| workload.growth)).chain([self.growth]);
        all.flatten().any(|growth| growth.percent != 0.0)
    }

    /// A workload's own growth; or else the fastest of its tables' own; or else the server's.
    pub fn growth_of(&self, workload: &Workload, names: &TableNames<'_>) -> Option<GrowthRate> {
        let of_tables = workload.transaction.iter().filter_map(|one| self.tables[names.position(&one.table)?].growth);
        workload.growth.or_else(|| of_tables.max_by(|a, b| a.per_second().total_cmp(&b.per_second()))).or(self.growth)
    }

    /// The growth of what a recurring step inserts into a table, or without one of the XIDs that it uses.
    pub fn growth_of_steps(&self, table: Option<&Table>) -> Option<GrowthRate> {
        table.and_then(|table| table.growth).or(self.growth)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steps_add_up_to_the_smooth_curve() {
        let (growth, month) = ("100%/month".parse::<GrowthRate>().unwrap(), SimTime::from_secs(30 * 86_400));
        let (mut time, mut total_s) = (SimTime::ZERO, 0.0);
        assert_eq!(growth.step_at(time).0, 1.0);
        while time < month {
            let (factor, next) = growth.step_at(time);
            total_s += factor * (next.min(month) - time).as_secs_f64();
            time = next;
        }
        assert!((total_s / month.as_secs_f64() * 2f64.ln() - 1.0).abs() < 1e-3);
        assert_eq!("0%/year".parse::<GrowthRate>().unwrap().step_at(month), (1.0, SimTime::NEVER));
    }
}

//! Many short holds, such as the snapshots of ANALYZE, as a rate and a length.

use vacsim_mean_field::BriefHolds;
use vacsim_pg::SimTime;

/// Those of the present period and the one before count.
const PERIOD: SimTime = SimTime::from_secs(3600);

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    seconds: f64,
    squares: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Snapshots {
    period: u64,
    earlier: Sums,
    present: Sums,
}

impl Snapshots {
    fn at(self, now: SimTime) -> Self {
        let period = now.as_nanos() / PERIOD.as_nanos();
        match period - self.period {
            0 => self,
            1 => Self { period, earlier: self.present, present: Sums::default() },
            _ => Self { period, ..Self::default() },
        }
    }

    pub(crate) fn add(&mut self, seconds: f64, now: SimTime) {
        *self = self.at(now);
        self.present.seconds += seconds;
        self.present.squares += seconds * seconds;
    }

    /// Equal holds that keep as many tuples for as long as these have, `but_for` some of them and with some `more`.
    pub(crate) fn lately(self, now: SimTime, but_for: Self, more: Self) -> BriefHolds {
        let [all, but_for, more] = [self, but_for, more].map(|snapshots| snapshots.at(now));
        let sum = |of: fn(&Sums) -> f64| {
            let both = |snapshots: Self| of(&snapshots.earlier) + of(&snapshots.present);
            both(all) - both(but_for) + both(more)
        };
        let (seconds, since_s) = (sum(|sums| sums.seconds), all.period.saturating_sub(1) as f64 * PERIOD.as_secs_f64());
        if seconds <= 1e-6 {
            return BriefHolds::default();
        }
        let length_s = sum(|sums| sums.squares) / seconds;
        BriefHolds { per_s: seconds / length_s / (now.as_secs_f64() - since_s).max(seconds), length_s }
    }
}

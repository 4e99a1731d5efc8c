//! The cumulative statistics, as offsets from a relation's true counts. Vacuum and ANALYZE overwrite the counters, and
//! from then on they move as the true counts do.

use vacsim_pg::SimTime;
use vacsim_relation::Counts;

use crate::reading::{Reading, Totals};
use crate::timeline::Point;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Statistics {
    offsets: Counts,
    /// When the offset of the dead tuples was last set, and its integral until then.
    set_at: SimTime,
    offset_seconds: f64,
    dead_peak: f64,
}

impl Statistics {
    #[inline]
    pub(crate) fn counts(&self, reading: &Reading) -> Counts {
        let Counts { live, dead, inserted, modified } = self.offsets;
        Counts {
            live: (reading.live + live).max(0.0),
            dead: (reading.dead + dead).max(0.0),
            inserted: reading.inserted + inserted,
            modified: reading.modified + modified,
        }
    }

    #[inline]
    pub(crate) fn set(&mut self, counts: Counts, reading: &Reading, now: SimTime) {
        (self.offset_seconds, self.set_at) = (self.offset_seconds(now), now);
        self.offsets = counts
            - Counts { live: reading.live, dead: reading.dead, inserted: reading.inserted, modified: reading.modified };
        self.note_dead(reading);
    }

    /// Notes that readings count their writes from 0 again, after these `totals`.
    pub(crate) fn carry(&mut self, totals: &Totals) {
        self.offsets.inserted += totals.writes.inserts;
        self.offsets.modified += totals.modified;
    }

    pub(crate) fn offset_seconds(&self, now: SimTime) -> f64 {
        self.offset_seconds + self.offsets.dead * (now - self.set_at).as_secs_f64()
    }

    #[inline]
    pub(crate) fn note_dead(&mut self, reading: &Reading) {
        self.dead_peak = self.dead_peak.max(reading.dead + self.offsets.dead);
    }

    /// The highest `n_dead_tup` since this was last called.
    pub(crate) fn take_dead_peak(&mut self, reading: &Reading) -> f64 {
        let dead = self.counts(reading).dead;
        std::mem::replace(&mut self.dead_peak, dead).max(dead)
    }

    /// When one of the counters first passes its limit along some points, from so many seconds on. The dead tuples
    /// are so many standard `deviations` above their mean.
    pub(crate) fn first_above(&self, limits: Counts, deviations: f64, points: &[Point], from_s: f64) -> Option<f64> {
        let limits = limits - self.offsets;
        let excesses = |Point { reading, .. }: &Point| {
            [
                reading.dead + deviations * reading.dead_variance.sqrt() - limits.dead,
                reading.inserted - limits.inserted,
                reading.modified - limits.modified,
            ]
        };
        points.windows(2).filter(|pair| pair[1].seconds >= from_s).find_map(|pair| {
            let crossings = excesses(&pair[0]).into_iter().zip(excesses(&pair[1])).filter(|(_, after)| *after > 0.0);
            let share = crossings
                .map(|(before, after)| if before < 0.0 { before / (before - after) } else { 0.0 })
                .reduce(f64::min)?;
            Some((pair[0].seconds + share * (pair[1].seconds - pair[0].seconds)).max(from_s))
        })
    }
}

//! What a table's counters have added up to between any two times.

use vacsim_ingest::statistics::{Counters, Reading};

/// Sums over the intervals that no reset has cut.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sum {
    pub(crate) seconds: f64,
    pub(crate) counts: Counters,
    /// `n_dead_tup`, summed over time.
    pub(crate) dead_seconds: f64,
}

/// The running sum at each reading.
pub(crate) struct Totals(Vec<(f64, Sum)>);

impl Sum {
    fn combine(&self, other: &Self, operation: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            seconds: operation(self.seconds, other.seconds),
            dead_seconds: operation(self.dead_seconds, other.dead_seconds),
            counts: self.counts.combine(&other.counts, operation),
        }
    }
}

impl Totals {
    pub(crate) fn of(readings: &[Reading]) -> Self {
        let mut running = vec![(readings.first().map_or(0.0, |first| first.at_s), Sum::default())];
        let mut sum = Sum::default();
        for (from, to) in readings.iter().zip(readings.iter().skip(1)) {
            if let Some(counts) = to.since(from) {
                let seconds = to.at_s - from.at_s;
                let dead_seconds = seconds * (from.state.dead + to.state.dead) / 2.0;
                sum = sum.combine(&Sum { seconds, counts, dead_seconds }, |sum, more| sum + more);
            }
            running.push((to.at_s, sum));
        }
        Self(running)
    }

    /// The times of the readings.
    pub(crate) fn times_s(&self) -> impl DoubleEndedIterator<Item = f64> {
        self.0.iter().map(|(at_s, _)| *at_s)
    }

    /// Writes are taken to be even between two readings.
    pub(crate) fn between(&self, from_s: f64, to_s: f64) -> Sum {
        self.until(to_s).combine(&self.until(from_s), |to, from| to - from)
    }

    fn until(&self, at_s: f64) -> Sum {
        let after = self.0.partition_point(|(time_s, _)| *time_s <= at_s);
        match (self.0[..after].last(), self.0.get(after)) {
            (Some((from_s, from)), Some((to_s, to))) => {
                from.combine(to, |from, to| from + (to - from) * (at_s - from_s) / (to_s - from_s))
            }
            (last, _) => last.map(|(_, sum)| *sum).unwrap_or_default(),
        }
    }
}

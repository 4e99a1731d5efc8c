//! What is due when. It rests on the server's clock and on the store, so a daemon and cron keep the same times.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use vacsim_live::capture::{Arrival, Depth};

/// Sizes are read with every so many samples, or after so long if that is sooner.
const SIZED_SAMPLES: f64 = 5.0;
const SIZED_S: f64 = 300.0;
/// Each size opens a relation and its files, so on a server with more relations than this they are read more seldom.
const SIZED_RELATIONS: f64 = 2000.0;
/// But never more than so many times as seldom.
const MOST_SELDOM: f64 = 12.0;
/// The bounds of the time between two readings of statements and pages. In between, it is as long as the watch so far.
const SHORTEST_WINDOW_S: f64 = 60.0;
const LONGEST_WINDOW_S: f64 = 6.0 * 3600.0;
/// A sample that is meant for a time reaches the server's clock a little before or after it.
pub(crate) const JITTER_S: f64 = 1.0;
/// Cron is less punctual.
const CRON_JITTER_S: f64 = 10.0;

/// When a watch samples and forecasts.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// The time between samples.
    pub every: Duration,
    /// How long it goes on; for ever if `None`. With zero it takes one sample.
    pub length: Option<Duration>,
    /// The time between forecasts, which is also the length of the shortest.
    pub forecast_every: Duration,
}

/// When each kind of thing was last read of a server.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    pub(crate) first_at_s: f64,
    pub(crate) last_at_s: f64,
    /// The time between the last two samples.
    pub(crate) pause_s: f64,
    pub(crate) sized_at_s: f64,
    samples_since_sizes: u32,
    opened_at_s: f64,
    /// Everything was read then, so a forecast can start from there.
    pub(crate) closed_at_s: f64,
}

impl Progress {
    pub(crate) fn after(before: Option<Self>, at_s: f64, is_sized: bool, is_opened: bool, is_closed: bool) -> Self {
        let before = before.unwrap_or(Self { first_at_s: at_s, last_at_s: at_s, closed_at_s: at_s, ..Self::default() });
        // After a clock was set back, no time may lie ahead.
        let latest = |is_now: bool, earlier_s: f64| if is_now { at_s } else { earlier_s.min(at_s) };
        Self {
            first_at_s: before.first_at_s.min(at_s),
            last_at_s: at_s,
            pause_s: at_s - before.last_at_s,
            sized_at_s: latest(is_sized, before.sized_at_s),
            samples_since_sizes: if is_sized { 0 } else { before.samples_since_sizes + 1 },
            opened_at_s: latest(is_opened, before.opened_at_s),
            closed_at_s: latest(is_closed, before.closed_at_s),
        }
    }

    /// How many whole periods lie between the first sample and a time.
    pub(crate) fn periods(&self, at_s: f64, period: Duration) -> f64 {
        ((at_s - self.first_at_s + JITTER_S) / period.as_secs_f64()).floor()
    }

    /// What to read at a time. Everything is read for each forecast, and as a watch ends in `left_s`.
    pub(crate) fn due(&self, Arrival { at_s, relations }: Arrival, period: Duration, left_s: f64) -> Depth {
        let periods = self.periods(at_s, period);
        let left_s = left_s.min(self.first_at_s + (periods + 1.0) * period.as_secs_f64() - at_s);
        let window_s = (self.closed_at_s - self.first_at_s).clamp(SHORTEST_WINDOW_S, LONGEST_WINDOW_S);
        let has_passed = |since_s: f64, length_s: f64| at_s - since_s + JITTER_S >= length_s;
        // The window before a forecast is the one that counts, so it is not left short.
        let is_ripe = has_passed(self.closed_at_s, window_s)
            && has_passed(self.opened_at_s, SHORTEST_WINDOW_S)
            && left_s >= window_s / 2.0;
        let seldom = (relations / SIZED_RELATIONS).clamp(1.0, MOST_SELDOM).floor();
        let samples = f64::from(self.samples_since_sizes + 1);
        let is_set_back = at_s < self.last_at_s;
        if is_ripe || is_set_back || left_s <= 0.0 || periods > self.periods(self.closed_at_s, period) {
            Depth::Everything
        } else if samples >= SIZED_SAMPLES * seldom || has_passed(self.sized_at_s, SIZED_S * seldom - CRON_JITTER_S) {
            Depth::Sizes
        } else {
            Depth::Counters
        }
    }
}

/// The watcher's clock, in Unix seconds.
pub(crate) fn now_s() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(86_400);

    /// The minutes of a watch with a sample in each at which it reads at least so much.
    fn minutes(depth: Depth, relations: f64, length: u32) -> Vec<u32> {
        let mut progress = Progress::after(None, 0.0, true, true, false);
        let is_read = |minute: &u32| {
            let (at_s, left_s) = (f64::from(minute * 60), f64::from((length - minute) * 60));
            let due = progress.due(Arrival { at_s, relations }, DAY, left_s);
            let is_all = due == Depth::Everything;
            progress = Progress::after(Some(progress), at_s, due >= Depth::Sizes, is_all, is_all);
            due >= depth
        };
        (1..=length).filter(is_read).collect()
    }

    #[test]
    fn everything_is_read_ever_more_seldom_and_for_each_forecast_and_at_the_end() {
        let first_day = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 872, 1232, 1440];
        assert_eq!(minutes(Depth::Everything, 500.0, 2900), [&first_day[..], &[1800, 2160, 2520, 2880, 2900]].concat());
        assert_eq!(minutes(Depth::Everything, 500.0, 9), [1, 2, 4, 9]);
    }

    #[test]
    fn the_sizes_of_many_relations_are_read_more_seldom() {
        let late = |relations| minutes(Depth::Sizes, relations, 2880).iter().filter(|minute| **minute > 1440).count();
        assert_eq!([late(500.0), late(10_000.0), late(1e6)], [288, 60, 24]);
    }
}

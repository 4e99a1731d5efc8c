//! What is due when. It rests on the server's clock and on the store, so a daemon and cron keep the same times.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use vacsim_live::capture::Depth;

/// Sizes are read with every so many samples, or after so long if that is sooner.
const SIZED_SAMPLES: u32 = 5;
const SIZED_S: f64 = 290.0;
/// The bounds of the time between two readings of statements and pages. In between, it is as long as the watch so far.
const SHORTEST_WINDOW_S: f64 = 60.0;
const LONGEST_WINDOW_S: f64 = 6.0 * 3600.0;
/// A sample that is meant for a time reaches the server's clock a little before or after it.
pub(crate) const JITTER_S: f64 = 1.0;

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
    pub(crate) fn due(&self, at_s: f64, period: Duration, left_s: f64) -> Depth {
        let periods = self.periods(at_s, period);
        let left_s = left_s.min(self.first_at_s + (periods + 1.0) * period.as_secs_f64() - at_s);
        let window_s = (self.closed_at_s - self.first_at_s).clamp(SHORTEST_WINDOW_S, LONGEST_WINDOW_S);
        let has_passed = |since_s: f64, length_s: f64| at_s - since_s + JITTER_S >= length_s;
        // The window before a forecast is the one that counts, so it is not left short.
        let is_ripe = has_passed(self.closed_at_s, window_s)
            && has_passed(self.opened_at_s, SHORTEST_WINDOW_S)
            && left_s >= window_s / 2.0;
        let is_set_back = at_s < self.last_at_s;
        if is_ripe || is_set_back || left_s <= 0.0 || periods > self.periods(self.closed_at_s, period) {
            Depth::Everything
        } else if self.samples_since_sizes + 1 >= SIZED_SAMPLES || has_passed(self.sized_at_s, SIZED_S) {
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

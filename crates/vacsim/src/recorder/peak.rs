//! The highest rate of I/O over any ten seconds.
//!
//! Work arrives as spans of time, each at a steady rate, and spans overlap. The bytes in the last ten seconds then rise
//! and fall in straight lines, which bend only where a span enters or leaves the window. So the peak is at such a bend.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use vacsim_pg::{SimTime, nearest_count};

const WINDOW: SimTime = SimTime::from_secs(10);
const MIN_SPAN: SimTime = SimTime::from_millis(1);

/// It counts in whole numbers, so that what enters the window leaves it without a remainder.
#[derive(Clone, Debug, Default)]
pub(super) struct PeakRate {
    /// When the spans under way end, each with the change of the slope in bytes a second.
    ends: BinaryHeap<Reverse<(SimTime, i64)>>,
    /// Each start and end is undone as it leaves the window, and so these come in order.
    leaving: VecDeque<(SimTime, i64)>,
    at: SimTime,
    slope_bytes_s: i64,
    /// Bytes in the window that ends `at`, in billionths.
    in_window: i128,
    peak: i128,
}

impl PeakRate {
    /// Spans must come in the order of their starts.
    pub(super) fn add(&mut self, from: SimTime, until: SimTime, bytes: f64) {
        if bytes <= 0.0 {
            return;
        }
        self.advance_to(from);
        let (from, length) = (from.max(self.at), (until.max(from) - from).max(MIN_SPAN));
        let (until, rate) = (from + length, nearest_count(bytes / length.as_secs_f64()) as i64);
        self.enter(from, rate);
        self.ends.push(Reverse((until, -rate)));
    }

    fn advance_to(&mut self, time: SimTime) {
        while let Some(&Reverse((at, change))) = self.ends.peek().filter(|end| end.0.0 <= time) {
            self.ends.pop();
            self.enter(at, change);
        }
        self.leave_until(time);
    }

    fn enter(&mut self, at: SimTime, change: i64) {
        self.leave_until(at);
        self.bend(at, change);
        self.leaving.push_back((at + WINDOW, -change));
    }

    fn leave_until(&mut self, time: SimTime) {
        while let Some(&(at, change)) = self.leaving.front().filter(|(at, _)| *at <= time) {
            self.leaving.pop_front();
            self.bend(at, change);
        }
    }

    fn bend(&mut self, at: SimTime, change: i64) {
        self.in_window += i128::from(self.slope_bytes_s) * i128::from((at - self.at).as_nanos());
        self.peak = self.peak.max(self.in_window);
        self.slope_bytes_s += change;
        self.at = at;
    }

    pub(super) fn bytes_s(&self) -> u64 {
        let mut rest = self.clone();
        rest.advance_to(SimTime::NEVER);
        (rest.peak / i128::from(WINDOW.as_nanos())) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn peak(spans: &[(u64, u64, f64)]) -> u64 {
        let mut peak = PeakRate::default();
        for (from_s, until_s, bytes) in spans {
            peak.add(SimTime::from_secs(*from_s), SimTime::from_secs(*until_s), *bytes);
        }
        peak.bytes_s()
    }

    #[test]
    fn a_burst_is_spread_over_the_window_and_overlapping_work_adds_up() {
        assert_eq!(peak(&[(0, 1, 1000.0)]), 100);
        assert_eq!(peak(&[(0, 100, 1000.0)]), 10);
        assert_eq!(peak(&[(0, 100, 1000.0), (95, 100, 500.0), (3600, 3700, 2000.0)]), 60);
    }
}

//! How many rows are younger than some age.

use std::collections::VecDeque;

use vacsim_pg::SimTime;

/// Points that are kept for one length of the window. Between them, rows are taken to arrive evenly.
const POINTS: f64 = 256.0;

/// The rows inserted in a window of time that ends at the present.
#[derive(Clone, Debug)]
pub struct RecentBirths {
    window_s: f64,
    /// Oldest first, from the last one before the window to the present.
    points: VecDeque<Point>,
}

#[derive(Clone, Copy, Debug)]
struct Point {
    time_s: f64,
    /// Rows inserted from the start of the clock until then.
    born: f64,
}

impl RecentBirths {
    /// A window before which rows came at a steady rate.
    pub fn new(window: SimTime, past_inserts_per_s: f64) -> Self {
        let window_s = window.as_secs_f64();
        let points = [-window_s, 0.0].map(|time_s| Point { time_s, born: time_s * past_inserts_per_s });
        Self { window_s, points: points.into() }
    }

    /// Notes that so many rows have been `born` by `now`, and returns those that are in the window.
    #[inline]
    pub fn observe(&mut self, now: SimTime, born: f64) -> f64 {
        if self.window_s == 0.0 {
            return 0.0;
        }
        let (time_s, last) = (now.as_secs_f64(), self.points.len() - 1);
        if self.points[last].time_s - self.points[last - 1].time_s < self.window_s / POINTS {
            self.points.pop_back();
        }
        self.points.push_back(Point { time_s, born });
        let start_s = time_s - self.window_s;
        while self.points[1].time_s <= start_s {
            self.points.pop_front();
        }
        let (before, after) = (self.points[0], self.points[1]);
        let part = (start_s - before.time_s) / (after.time_s - before.time_s);
        (born - before.born - part * (after.born - before.born)).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_follows_a_change_of_rate() {
        let mut births = RecentBirths::new(SimTime::from_secs(100), 10.0);
        let mut young = Vec::new();
        for tenth in 0..=3000 {
            let born = 3.0 * tenth.min(1500) as f64;
            young.push(births.observe(SimTime::from_millis(100 * tenth), born).round());
        }
        assert_eq!([0, 500, 1000, 2000, 3000].map(|tenth| young[tenth]), [1000.0, 2000.0, 3000.0, 1500.0, 0.0]);
        assert!(births.points.len() <= POINTS as usize + 2);
    }
}

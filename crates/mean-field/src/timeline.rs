//! The way of a relation from its last change on, worked out as far ahead as anyone has asked.
//!
//! The steps depend only on the state and the traffic, never on who looks and when. So a time series changes nothing,
//! and a long run begins as a short one does.

use crate::design::Design;
use crate::reading::{Reading, Totals, between};
use crate::state::{State, Traffic};

/// The end of a step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Point {
    /// Since the change.
    pub(crate) seconds: f64,
    pub(crate) reading: Reading,
}

/// The points before and after so many seconds, and how far that lies between them.
#[inline]
fn place_among(points: &[Point], seconds: f64) -> (usize, usize, f64) {
    let before = points.partition_point(|point| point.seconds <= seconds).saturating_sub(1);
    let Some(after) = points.get(before + 1) else { return (before, before, 0.0) };
    (before, before + 1, (seconds - points[before].seconds) / (after.seconds - points[before].seconds))
}

#[inline]
pub(crate) fn reading_among(points: &[Point], seconds: f64) -> Reading {
    let (before, after, share) = place_among(points, seconds);
    between(points[before].reading, points[after].reading, share)
}

#[derive(Clone, Debug)]
pub(crate) struct Timeline {
    /// At the change.
    origin: State,
    /// The first is the origin's. A batch makes two at one time.
    points: Vec<Point>,
    /// What the statements have done at each.
    totals: Vec<Totals>,
    /// At the last point but one and at the last, where those are not the origin.
    behind: Option<State>,
    front: Option<State>,
    /// Nothing happens after the last point.
    has_ended: bool,
    /// For so long the origin stands for itself, since another change is about to come.
    paused_s: Option<f64>,
}

impl Timeline {
    pub(crate) fn new(origin: State) -> Self {
        let mut timeline = Self {
            origin,
            points: Vec::new(),
            totals: Vec::new(),
            behind: None,
            front: None,
            has_ended: false,
            paused_s: None,
        };
        timeline.restart();
        timeline
    }

    pub(crate) fn origin(&self) -> &State {
        &self.origin
    }

    /// The state at the end of the step that has been worked out last.
    pub(crate) fn front(&self) -> &State {
        self.front.as_ref().unwrap_or(&self.origin)
    }

    /// Changes the origin, and forgets what followed from it.
    pub(crate) fn change<T>(&mut self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.origin);
        self.restart();
        result
    }

    fn restart(&mut self) {
        let origin = &mut self.origin;
        (origin.totals, origin.reading.inserted, origin.reading.modified) = (Totals::default(), 0.0, 0.0);
        self.points.clear();
        self.points.push(Point { seconds: 0.0, reading: origin.reading });
        self.totals.clear();
        self.totals.push(origin.totals);
        (self.behind, self.front, self.has_ended, self.paused_s) = (None, None, false, None);
    }

    /// Works out no step for readings in the next so many seconds, or with none does so again.
    pub(crate) fn pause(&mut self, seconds: Option<f64>) {
        self.paused_s = seconds;
    }

    /// Works out one more step.
    fn extend(&mut self, design: &Design, traffic: &Traffic) {
        let end_s = self.front().next_time_s(design, traffic);
        if end_s.is_infinite() {
            self.has_ended = true;
            return;
        }
        let mut next = self.front().clone();
        next.flow_to(end_s, design, traffic);
        self.add_point(&next);
        if next.run_batches(design, traffic) {
            self.add_point(&next);
        }
        self.behind = self.front.replace(next);
    }

    fn add_point(&mut self, state: &State) {
        self.points.push(Point { seconds: state.time_s - self.origin.time_s, reading: state.reading });
        self.totals.push(state.totals);
    }

    /// Works steps out until one ends after so many seconds since the change, or with `or_then` at that time.
    #[inline]
    fn reach(&mut self, seconds: f64, or_then: bool, design: &Design, traffic: &Traffic) {
        let is_short = |last: &Point| last.seconds < seconds || last.seconds == seconds && !or_then;
        while !self.has_ended && self.points.last().is_some_and(is_short) && Some(seconds) > self.paused_s {
            self.extend(design, traffic);
        }
    }

    #[inline]
    pub(crate) fn reading(&mut self, seconds: f64, design: &Design, traffic: &Traffic) -> Reading {
        self.reach(seconds, true, design, traffic);
        reading_among(&self.points, seconds)
    }

    pub(crate) fn totals(&mut self, seconds: f64, design: &Design, traffic: &Traffic) -> Totals {
        self.reach(seconds, true, design, traffic);
        let (before, after, share) = place_among(&self.points, seconds);
        let (earlier, later) = (&self.totals[before], &self.totals[after]);
        let (before, after) = (&self.points[before], &self.points[after]);
        let (now, since_s) = (between(before.reading, after.reading, share), seconds - before.seconds);
        // Pages lose their all-visible bits fastest at first, so that share sags below a straight line.
        let straight = (after.seconds - before.seconds) * between(before.reading, after.reading, 0.5).visible_share();
        let sag = straight - (later.visible_seconds - earlier.visible_seconds);
        Totals {
            dead_seconds: earlier.dead_seconds + since_s * (before.reading.dead + now.dead) / 2.0,
            visible_seconds: earlier.visible_seconds + since_s * between(before.reading, now, 0.5).visible_share()
                - sag * share * share * (3.0 - 2.0 * share),
            ..between(*earlier, *later, share)
        }
    }

    /// The pages of each index, after so many seconds.
    pub(crate) fn index_pages(&mut self, seconds: f64, design: &Design, traffic: &Traffic) -> Vec<f64> {
        let all = self.reading(seconds, design, traffic).index_pages;
        let states = [&self.origin, self.behind.as_ref().unwrap_or(&self.origin), self.front()];
        let [before, after] =
            if states[1].reading.index_pages <= all { [states[1], states[2]] } else { [states[0], states[1]] };
        let share = crate::chance::ratio(
            all - before.reading.index_pages,
            after.reading.index_pages - before.reading.index_pages,
        );
        before
            .indexes
            .iter()
            .zip(&after.indexes)
            .map(|(before, after)| between(before.pages(), after.pages(), share))
            .collect()
    }

    /// The points from the last one that is not after so many seconds on, with at least one after that if any comes.
    pub(crate) fn points_from(&mut self, seconds: f64, design: &Design, traffic: &Traffic) -> &[Point] {
        self.reach(seconds, false, design, traffic);
        &self.points[place_among(&self.points, seconds).0..]
    }

    /// The reading after so many seconds, if that has been worked out.
    pub(crate) fn known_reading(&self, seconds: f64) -> Option<Reading> {
        self.points.last().filter(|last| last.seconds > seconds).map(|_| reading_among(&self.points, seconds))
    }

    /// The state that is nearest to so many seconds among those at hand, with a number that tells it from the others.
    pub(crate) fn nearest(&self, seconds: f64) -> (usize, &State) {
        let distance = |at: usize| (self.points[at].seconds - seconds).abs();
        let point = (0..self.points.len()).rev().min_by(|a, b| distance(*a).total_cmp(&distance(*b))).unwrap_or(0);
        let states = [Some(&self.origin), self.behind.as_ref(), self.front.as_ref()].into_iter().flatten();
        let apart = |state: &State| (state.time_s - self.origin.time_s - self.points[point].seconds).abs();
        (point, states.min_by(|a, b| apart(a).total_cmp(&apart(b))).unwrap_or(&self.origin))
    }

    pub(crate) fn points(&self) -> &[Point] {
        &self.points
    }

    /// Moves the origin on by so many seconds, and returns what the statements have done by then.
    pub(crate) fn advance(&mut self, seconds: f64, design: &Design, traffic: &Traffic) -> Totals {
        let end_s = self.origin.time_s + seconds;
        let reached = [self.front.take(), self.behind.take()].into_iter().flatten().find(|state| state.time_s <= end_s);
        let state = &mut self.origin;
        reached.into_iter().for_each(|reached| *state = reached);
        while state.time_s < end_s {
            let step_end_s = state.next_time_s(design, traffic).min(end_s);
            state.flow_to(step_end_s, design, traffic);
            state.time_s = step_end_s;
            state.run_batches(design, traffic);
        }
        let totals = state.totals;
        self.restart();
        totals
    }
}

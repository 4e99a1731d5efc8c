//! An episode that stands for the time after it.
//!
//! The scheduler still starts each vacuum and times it. So the rerun waits for it at the start and at the end of each,
//! and hurries on if it is early.

use std::sync::Arc;

use vacsim_buffers::Meter;
use vacsim_pg::SimTime;
use vacsim_vacuum::Ledger;

use super::episode::{Episode, PastVacuum};
use crate::reading::{Reading, Totals};
use crate::timeline::{Point, reading_among};
use crate::vacuum::Begun;

/// It waits so long before a moment at which the readings jump.
const JUST_BEFORE_S: f64 = 1e-5;
/// A vacuum is overdue after so many naptimes and this share of the wait for it. Its table then lacks a worker.
const LATE_NAPTIMES: f64 = 2.0;
const LATE_SHARE: f64 = 0.15;

#[derive(Clone, Debug)]
pub(crate) struct Rerun {
    episode: Episode,
    /// What statements do in a second.
    pub(super) rates: Totals,
    pub(super) until: SimTime,
    naptime_s: f64,
    /// A moment on the clock, and its place in the episode, which goes on beyond the end of that.
    at: SimTime,
    at_s: f64,
    /// The vacuums and the ANALYZEs that have been rerun.
    vacuums: usize,
    analyzes: usize,
    /// The place at which it must wait for the scheduler, and for how long it may.
    stop_s: f64,
    patience_s: f64,
}

impl Rerun {
    /// Begins as the episode ends, when statements have `done` so much.
    pub(super) fn new(episode: Episode, mut done: Totals, until: SimTime, naptime_s: f64) -> Self {
        done += episode.done_before * -1.0;
        let mut rerun = Self {
            rates: done * episode.length_s().recip(),
            at: episode.began_at + SimTime::from_secs_f64(episode.length_s()),
            episode,
            until,
            naptime_s,
            at_s: 0.0,
            vacuums: 0,
            analyzes: 0,
            stop_s: f64::INFINITY,
            patience_s: f64::INFINITY,
        };
        rerun.await_vacuum();
        rerun
    }

    pub(super) fn has_vacuums(&self) -> bool {
        !self.episode.vacuums.is_empty()
    }

    /// The vacuum that comes next or is running, and the place at which its turn of the episode begins.
    #[inline]
    fn next_vacuum(&self) -> Option<(&PastVacuum, f64)> {
        let turns = self.vacuums.checked_div(self.episode.vacuums.len())?;
        Some((&self.episode.vacuums[self.vacuums % self.episode.vacuums.len()], turns as f64 * self.episode.length_s()))
    }

    fn await_vacuum(&mut self) {
        if let Some(began_s) = self.next_vacuum().map(|(vacuum, turn_s)| turn_s + vacuum.began_s) {
            self.stop_s = began_s - JUST_BEFORE_S;
            self.patience_s = LATE_NAPTIMES * self.naptime_s + LATE_SHARE * (began_s - self.at_s);
        }
    }

    /// The place of a time, if it had not had to wait.
    #[inline]
    fn place_s(&self, now: SimTime) -> f64 {
        self.at_s + (now - self.at).as_secs_f64()
    }

    fn time_of(&self, place_s: f64) -> SimTime {
        self.at + SimTime::from_secs_f64((place_s - self.at_s).max(0.0))
    }

    #[inline]
    pub(crate) fn is_overdue(&self, now: SimTime) -> bool {
        self.place_s(now) > self.stop_s + self.patience_s
    }

    /// Whether the next vacuum is due. The look that began it in the episode decides that, and not the counters.
    #[inline]
    pub(crate) fn is_due(&self, now: SimTime) -> bool {
        self.place_s(now) >= self.stop_s - self.naptime_s / 2.0
    }

    /// The turns of the episode that have passed, and the seconds since.
    #[inline]
    fn turns(&self, now: SimTime) -> (f64, f64) {
        let (place_s, length_s) = (self.place_s(now).min(self.stop_s).max(0.0), self.episode.length_s());
        let turns = (place_s / length_s) as u64 as f64;
        (turns, place_s - turns * length_s)
    }

    /// What so many turns add to the counters of a reading.
    #[inline]
    fn written_in(&self, turns: f64) -> Reading {
        let seconds = turns * self.episode.length_s();
        Reading {
            inserted: seconds * self.rates.writes.inserts,
            modified: seconds * self.rates.modified,
            ..Reading::default()
        }
    }

    #[inline]
    pub(crate) fn reading(&self, now: SimTime) -> Reading {
        let (turns, seconds) = self.turns(now);
        let mut reading = reading_among(&self.episode.points, seconds);
        reading += self.written_in(turns);
        reading
    }

    /// When something first holds from a time on, up to the next vacuum or the end of the present turn. `find` gets the
    /// points of that stretch, what their readings lack, and the seconds at which to begin.
    pub(crate) fn first(
        &self,
        from: SimTime,
        find: impl FnOnce(&[Point], &Reading, f64) -> Option<f64>,
    ) -> Result<SimTime, SimTime> {
        let ((turns, seconds), points) = (self.turns(from), &self.episode.points);
        let turn_s = turns * self.episode.length_s();
        let end_s = (self.stop_s - turn_s).min(self.episode.length_s());
        let [first, last] = [seconds, end_s].map(|limit_s| points.partition_point(|point| point.seconds <= limit_s));
        let stretch = &points[first.saturating_sub(1)..(last + 1).min(points.len())];
        let due_s = (self.stop_s - self.naptime_s / 2.0).min(turn_s + end_s);
        find(stretch, &self.written_in(turns), seconds)
            .map(|seconds| self.time_of(due_s.min(turn_s + seconds)))
            .ok_or(self.time_of(due_s))
    }

    /// Begins the next vacuum, if it is of that kind.
    pub(crate) fn begin_vacuum(&mut self, is_aggressive: bool, now: SimTime) -> Option<Arc<Begun>> {
        let (vacuum, turn_s) = self.next_vacuum().filter(|(past, _)| past.vacuum.report.aggressive == is_aggressive)?;
        let (began_s, ended_s, vacuum) = (vacuum.began_s, vacuum.ended_s, vacuum.vacuum.clone());
        (self.at, self.at_s) = (now, turn_s + began_s - JUST_BEFORE_S);
        (self.stop_s, self.patience_s) = (turn_s + ended_s - JUST_BEFORE_S, f64::INFINITY);
        Some(vacuum)
    }

    /// Ends it, and returns the reading that it leaves and its dead tuples that are not removable.
    pub(crate) fn end_vacuum(&mut self, now: SimTime) -> Option<(Reading, u64)> {
        let (vacuum, turn_s) = self.next_vacuum()?;
        let (mut reading, not_removable) = (vacuum.reading, vacuum.not_removable);
        reading += self.written_in(turn_s / self.episode.length_s());
        (self.at, self.at_s) = (now, self.place_s(now).max(turn_s + vacuum.ended_s + JUST_BEFORE_S));
        self.vacuums += 1;
        self.await_vacuum();
        Some((reading, not_removable))
    }

    /// The work of the next ANALYZE, if the episode had any.
    pub(crate) fn next_analyze(&mut self) -> Option<Arc<Ledger>> {
        self.analyzes += 1;
        Some(self.episode.analyzes[self.analyzes.checked_rem(self.episode.analyzes.len())?].clone())
    }

    pub(super) fn work_of(&self, statement: usize) -> Meter {
        self.episode.work.get(&statement).copied().unwrap_or_default()
    }

    pub(crate) fn wal_bytes_per_s(&self) -> f64 {
        self.rates.meter.wal_bytes
    }

    pub(crate) fn dead_peak(&self) -> f64 {
        self.episode.dead_peak
    }
}

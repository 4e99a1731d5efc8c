//! Stretches of time that need not be worked out again, in a relation that something keeps disturbing.
//!
//! No cycle is like the last where holders or jobs come every few minutes. But an episode with many of them is like the
//! next, once the sizes have settled. The state then stays at the end of one episode while the clock goes through it
//! again and again, and the disturbances that it has met already pass it by. Any other change ends that.

mod episode;
mod rerun;

use vacsim_buffers::Meter;
use vacsim_pg::SimTime;

use crate::chance::ratio;
use crate::index::Index;
use crate::reading::Totals;
use crate::repeats::{Bounds, MAX_LAG, Sizes};
use crate::timeline::Point;
use crate::{MeanField, Surroundings};
use episode::Episode;
pub(crate) use episode::PastVacuum;
pub(crate) use rerun::Rerun;

/// What comes less often than this is a change of its own each time.
const MAX_PERIOD_S: f64 = 3600.0;
/// An episode has at least so many of the rarest disturbance, and ends where their number fits its length to this share.
const PERIODS: f64 = 16.0;
const COUNT_TOLERANCE: f64 = 0.01;
/// It also has this share of the time since the last change, so that chance matters ever less.
const SHARE_OF_TIME: f64 = 0.002;
/// No rerun is longer than so many times the time since the last change.
const MAX_STRETCH: f64 = 7.0;
/// An index that is not a B-tree grows on in a rerun, by up to this share. Its vacuums stay as they were.
const MAX_COUNTED_GROWTH: f64 = 0.1;
/// No rerun is so long that its episode's own drift would add up to more than this, should that begin a trend.
const MAX_JUMP: f64 = 0.25;

#[derive(Clone, Debug, Default)]
pub(crate) struct Episodes {
    /// When the disturbances began, the time between two of the rarest, and a time at which that one comes.
    since: SimTime,
    period_s: f64,
    comes_at_s: f64,
    /// The XID at which the horizon has been held since the last change that does not recur.
    rare_hold: Option<f64>,
    recording: Option<Episode>,
    pub(crate) rerun: Option<Rerun>,
    /// The seconds that have been rerun.
    rerun_s: f64,
    /// The episodes in a row that have changed a size too much for a rerun.
    unsettled: u32,
    /// Of the sizes so far, and the share by which they have moved in the present episode.
    bounds: Option<Bounds>,
    drift: f64,
    last_drift: Option<f64>,
    /// The highest of the fewest dead tuples that the episodes have had, and whether the last one had a vacuum.
    dead_floor: f64,
    had_vacuums: bool,
}

impl Episodes {
    /// Drops all but the hold that is still on.
    fn forget(&mut self) {
        *self = Self { rare_hold: self.rare_hold, ..Self::default() };
    }

    /// The episode that is being worked out, if any.
    pub(crate) fn recording(&mut self) -> Option<&mut Episode> {
        self.recording.as_mut()
    }

    /// Whether the episode would be long enough if it ended at some time, and have its due of the rarest disturbance.
    fn can_end(&self, at: SimTime) -> bool {
        let Some(episode) = &self.recording else { return false };
        let length_s = (at - episode.began_at).as_secs_f64();
        let phase = |time: SimTime| (time.as_secs_f64() - self.comes_at_s).rem_euclid(self.period_s);
        length_s >= (PERIODS * self.period_s).max(SHARE_OF_TIME * (at - self.since).as_secs_f64())
            && (phase(at) - phase(episode.began_at)).abs() <= COUNT_TOLERANCE * length_s
    }

    /// For how long an episode that has just ended may stand for what follows.
    fn allowed_s(&mut self, episode: &Episode, counted_pages: f64) -> f64 {
        let has_vacuums = !episode.vacuums.is_empty();
        if has_vacuums != std::mem::replace(&mut self.had_vacuums, has_vacuums) {
            self.dead_floor = 0.0;
        }
        let piled = (episode.dead_floor - self.dead_floor).max(0.0) / episode.dead_peak.max(1.0);
        self.dead_floor = self.dead_floor.max(episode.dead_floor);
        let drift = std::mem::take(&mut self.drift).max(piled);
        // Chance moves a bound now and then, and a trend does in every episode.
        let trend = self.last_drift.replace(drift).map_or(drift, |last| last.min(drift));
        let so_far_s = (episode.began_at - self.since).as_secs_f64() + episode.length_s();
        let counted_growth = ratio(counted_pages - episode.counted_pages, counted_pages);
        let turns =
            (MAX_LAG / trend - self.rerun_s / episode.length_s()).min(MAX_COUNTED_GROWTH / counted_growth.max(0.0));
        (turns.min(MAX_JUMP / drift) * episode.length_s()).min(MAX_STRETCH * so_far_s)
    }
}

impl MeanField {
    /// Changes it in a way that recurs after so many seconds, if it does. None if a rerun has that change already.
    pub(crate) fn disturb<T>(
        &mut self,
        every_s: Option<f64>,
        now: SimTime,
        around: Surroundings,
        change: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        // A hold that does not recur makes all rare that happens up to its end.
        let rare_hold = self.episodes.rare_hold;
        let every_s = every_s.filter(|every_s| *every_s <= MAX_PERIOD_S);
        let (Some(every_s), None) = (every_s, rare_hold) else {
            self.forget_episodes(now);
            let is_rare = every_s.is_none() || rare_hold == around.held_at;
            self.episodes.rare_hold = around.held_at.filter(|_| is_rare);
            return Some(change(self));
        };
        if self.episodes.rerun.as_ref().is_some_and(|rerun| !rerun.has_vacuums()) {
            self.follow_rerun(now, around.xid);
        }
        if self.episodes.rerun.is_some() {
            return None;
        }
        let result = change(self);
        self.note_period(every_s, now);
        if self.episodes.recording.as_ref().is_some_and(|episode| episode.vacuums.is_empty() && !episode.follows_vacuum)
            && !self.maintenance.is_vacuuming()
        {
            self.try_rerun(now);
        }
        Some(result)
    }

    /// Notes that something disturbs it after each so many seconds, beside the batches of its life.
    pub(crate) fn note_period(&mut self, every_s: f64, now: SimTime) {
        let state = self.timeline.origin();
        let (batch_period_s, next_batch_s) = state.population.rarest_batches(&self.design);
        let period_s = every_s.max(batch_period_s);
        let comes_at_s = if every_s > batch_period_s {
            now.as_secs_f64()
        } else {
            self.origin_at.as_secs_f64() + next_batch_s - state.time_s
        };
        if period_s > MAX_PERIOD_S || self.episodes.rare_hold.is_some() {
            self.episodes.forget();
        } else if period_s > self.episodes.period_s {
            if self.episodes.period_s == 0.0 {
                self.episodes.since = now;
                self.begin_episode(false);
            }
            self.episodes.period_s = period_s;
        }
        if period_s == self.episodes.period_s {
            self.episodes.comes_at_s = comes_at_s;
        }
    }

    /// Whether something keeps disturbing it while its sizes keep moving.
    pub fn is_unsettled(&self) -> bool {
        self.episodes.unsettled > 1
    }

    /// Notes that what has happened so far is no guide to what follows.
    pub(crate) fn forget_episodes(&mut self, now: SimTime) {
        self.end_rerun(now);
        self.episodes.forget();
    }

    fn counted_pages(&self) -> f64 {
        self.timeline.origin().indexes.iter().map(Index::counted_pages).sum()
    }

    fn note_sizes(&mut self) {
        let mut sizes = Sizes { last_rows: 0.0, ..self.sizes() };
        sizes.index_pages -= self.counted_pages();
        let episodes = &mut self.episodes;
        episodes.drift += episodes.bounds.get_or_insert(Bounds::of(&sizes)).widen(&sizes);
    }

    fn begin_episode(&mut self, follows_vacuum: bool) {
        self.note_sizes();
        self.episodes.drift = 0.0;
        self.episodes.recording = Some(Episode::new(self.origin_at, self.done, self.counted_pages(), follows_vacuum));
    }

    /// Adds its way from the timeline's origin up to so many seconds to the episode.
    pub(crate) fn note_way(&mut self, until_s: f64) {
        let Some(episode) = &mut self.episodes.recording else { return };
        let origin_s = (self.origin_at - episode.began_at).as_secs_f64();
        let last = self.timeline.known_reading(until_s).map(|reading| Point { seconds: until_s, reading });
        for point in self.timeline.points().iter().take_while(|point| point.seconds <= until_s).chain(&last) {
            let reading = point.reading.after(&self.done);
            episode.add(Point { seconds: origin_s + point.seconds, reading }, self.statistics.counts(&reading).dead);
        }
    }

    /// Notes a vacuum that has just had its effect, at the timeline's origin unless it was futile.
    pub(crate) fn note_vacuum(&mut self, vacuum: impl FnOnce(SimTime) -> PastVacuum, is_futile: bool, now: SimTime) {
        self.note_period(0.0, now);
        match &mut self.episodes.recording {
            Some(episode) if episode.follows_vacuum => {
                episode.vacuums.push(vacuum(episode.began_at));
                if episode.vacuums.len() > 1 && !is_futile {
                    self.try_rerun(now);
                }
            }
            Some(episode) if is_futile => episode.vacuums.push(vacuum(episode.began_at)),
            Some(_) => self.begin_episode(true),
            None => {}
        }
    }

    /// Ends the episode at the timeline's origin if it is long enough, and reruns it if the sizes have settled.
    fn try_rerun(&mut self, now: SimTime) {
        self.note_sizes();
        if !self.episodes.can_end(self.origin_at) {
            return;
        }
        self.note_way(0.0);
        let Some(episode) = self.episodes.recording.take() else { return };
        let allowed_s = self.episodes.allowed_s(&episode, self.counted_pages());
        self.episodes.unsettled = if allowed_s < episode.length_s() { self.episodes.unsettled + 1 } else { 0 };
        if self.episodes.unsettled > 0 {
            return self.begin_episode(episode.follows_vacuum);
        }
        let reading = self.reading(now);
        let counts = self.counts(&reading);
        self.timeline.change(|state| state.release(None));
        self.traffic.around.held_at = None;
        let until = self.origin_at + SimTime::from_secs_f64(allowed_s);
        self.episodes.rerun = Some(Rerun::new(episode, self.done, until, self.traffic.around.naptime_s));
        self.set_counts(counts, now);
    }

    /// Moves the origin along a rerun, to a moment that is like the end of its episode.
    pub(crate) fn follow_rerun(&mut self, now: SimTime, xid: f64) {
        let seconds = self.seconds_to(now);
        let Some(rerun) = &mut self.episodes.rerun else { return };
        let totals = rerun.rates * seconds;
        self.done += totals;
        let (is_over, has_vacuums, writes) = (now >= rerun.until, rerun.has_vacuums(), totals.writes);
        (self.origin_at, self.origin_xid) = (now, xid);
        self.episodes.rerun_s += seconds;
        self.maintenance.note_repeated(seconds, &totals);
        if self.counted_pages() > 0.0 {
            let tuples = writes.inserts + writes.updates - writes.hot_updates;
            self.index_pages_seen = self.timeline.change(|state| state.pass_through(tuples));
        }
        if is_over {
            self.end_rerun(now);
            self.episodes.recording.iter_mut().for_each(|episode| episode.follows_vacuum = has_vacuums);
        }
    }

    /// Goes on from the state that the rerun has kept, with the statistics that it has reached.
    pub(crate) fn end_rerun(&mut self, now: SimTime) {
        let Some(rerun) = self.episodes.rerun.take() else { return };
        let reading = rerun.reading(now);
        self.index_pages_seen = self.index_pages_seen.max(reading.index_pages);
        self.maintenance.forget();
        self.begin_episode(false);
        self.set_counts(self.counts(&reading), now);
    }

    /// What its statements have done since the origin, if that is in a rerun.
    pub(crate) fn rerun_totals(&self, now: SimTime) -> Option<Totals> {
        Some(self.episodes.rerun.as_ref()?.rates * self.seconds_to(now))
    }

    /// The I/O of a statement that a rerun has already.
    pub(crate) fn rerun_work(&self, statement: usize) -> Meter {
        self.episodes.rerun.as_ref().map_or_else(Meter::default, |rerun| rerun.work_of(statement))
    }
}

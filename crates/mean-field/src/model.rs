//! One relation on the clock: its traffic, its statistics and the commands on it.

use vacsim_buffers::Meter;
use vacsim_pg::{Rules, SimTime};
use vacsim_relation::{Class, Contents, Counts};

use crate::chance::{MOST_DEVIATIONS, deviations};
use crate::design::{Description, Design};
use crate::episodes::Episodes;
use crate::maintenance::Maintenance;
use crate::population::{Blurred, Population};
use crate::reading::{Reading, Totals};
use crate::rows::Ids;
use crate::state::{Rewrite, State, Traffic};
use crate::statistics::Statistics;
use crate::timeline::Timeline;
use crate::{Action, Buffers, Choice, PageDemand, Statement, Surroundings, xid_number};

/// Two times differ if the shorter is less than this share of the longer.
const OUTLIVED_RATIO: f64 = 0.6;
/// Shared buffers that keep a page for so many cycles and checkpoints might as well keep it for ever.
const REMEMBERED_CYCLES: f64 = 4.0;

/// A table or its TOAST table, as the distribution of its pages.
#[derive(Clone, Debug)]
pub struct MeanField {
    /// Its row in `pg_class`.
    pub class: Class,
    pub(crate) design: Design,
    pub(crate) traffic: Traffic,
    pub(crate) timeline: Timeline,
    /// The time and the next XID at which the timeline begins.
    pub(crate) origin_at: SimTime,
    pub(crate) origin_xid: f64,
    /// What statements had done by then.
    pub(crate) done: Totals,
    pub(crate) statistics: Statistics,
    pub(crate) maintenance: Maintenance,
    pub(crate) episodes: Episodes,
    /// The most pages that its indexes have been seen with. A file never shrinks.
    pub(crate) index_pages_seen: f64,
    /// The batches that its timeline has as a flow. Its statistics follow them one by one.
    blurred: Vec<Blurred>,
}

/// The rows that one statement takes at once.
#[derive(Clone, Copy, Debug)]
pub enum Bulk {
    /// So many new ones.
    Insert(f64),
    /// A share of those whose ids are above `low`, up to `high`.
    Among {
        /// The id before the first.
        low: f64,
        /// The last id.
        high: f64,
        /// The share.
        share: f64,
    },
}

impl MeanField {
    /// A table with some contents, and its TOAST table if it has one. Each starts with the catalog row that the
    /// description's table has.
    pub fn of_table(
        description: Description<'_>,
        contents: [&Contents; 2],
        now: SimTime,
        around: Surroundings,
    ) -> Vec<Self> {
        let designs = std::iter::once(Design::of_table(description)).chain(Design::of_toast(description));
        let of_relation = |(design, own): (Design, &Contents)| {
            let (now_s, class) = (now.as_secs_f64(), design.relation.class);
            let population = Population::new(&design, contents[0].rows, contents[0].ids_gone, now_s, around.naptime_s);
            let state = State::new(&design, population, own, now_s, (xid_number(class.relfrozenxid), around.xid));
            Self {
                class,
                traffic: Traffic { rates: vec![0.0; design.first_stage()], lives_on: true, around },
                design,
                timeline: Timeline::new(state),
                origin_at: now,
                origin_xid: around.xid,
                done: Totals::default(),
                statistics: Statistics::default(),
                maintenance: Maintenance::default(),
                episodes: Episodes::default(),
                index_pages_seen: 0.0,
                blurred: Vec::new(),
            }
        };
        let mut relations: Vec<Self> = designs.zip(contents).map(of_relation).collect();
        relations.iter_mut().for_each(|relation| relation.change(now, around, |_, _| {}));
        relations
    }

    #[inline]
    pub(crate) fn seconds_to(&self, now: SimTime) -> f64 {
        (now - self.origin_at).as_secs_f64()
    }

    /// How it stands at a time that is not before its last change.
    #[inline]
    pub fn reading(&mut self, now: SimTime) -> Reading {
        if self.episodes.rerun.as_ref().is_some_and(|rerun| rerun.is_overdue(now)) {
            self.end_rerun(now);
        }
        let reading = match &self.episodes.rerun {
            Some(rerun) => rerun.reading(now),
            None => self.timeline.reading(self.seconds_to(now), &self.design, &self.traffic),
        };
        Reading { index_pages: reading.index_pages.max(self.index_pages_seen), ..reading }
    }

    /// What its statements have done by then.
    pub fn totals(&mut self, now: SimTime) -> Totals {
        let mut totals = self
            .rerun_totals(now)
            .unwrap_or_else(|| self.timeline.totals(self.seconds_to(now), &self.design, &self.traffic));
        totals += self.done;
        totals.dead_seconds += self.statistics.offset_seconds(now);
        totals
    }

    /// Its statistics, at the time of a reading.
    #[inline]
    pub fn counts(&self, reading: &Reading) -> Counts {
        self.statistics.counts(reading)
    }

    /// By how much the dead tuples are off their mean at the time of a reading.
    ///
    /// Whether a table is due at one look or the next is a matter of chance. So each naptime takes the next of a
    /// sequence of deviations that covers their distribution evenly. In a rerun, chance has decided already.
    #[inline]
    pub fn dead_deviation(&self, reading: &Reading, now: SimTime) -> f64 {
        if let Some(rerun) = &self.episodes.rerun {
            return if rerun.is_due(now) { f64::INFINITY } else { f64::NEG_INFINITY };
        }
        let naptimes = (now.as_secs_f64() / self.traffic.around.naptime_s + 0.25) as u64;
        deviations(naptimes, reading.prunable_pages.max(reading.dead - reading.prunable)) * reading.dead_variance.sqrt()
            + self.lead_of_batches(now)
    }

    /// By how many dead tuples the batches that it takes as a flow have run ahead of that.
    pub(crate) fn lead_of_batches(&self, now: SimTime) -> f64 {
        self.blurred.iter().map(|batches| batches.lead(now.as_secs_f64())).sum()
    }

    /// Overwrites them.
    pub fn set_counts(&mut self, counts: Counts, now: SimTime) {
        let reading = self.reading(now);
        self.statistics.set(counts, &reading, now);
    }

    /// The highest `n_dead_tup` since this was last called.
    pub fn take_dead_peak(&mut self, now: SimTime) -> f64 {
        let reading = self.reading(now);
        self.statistics
            .take_dead_peak(&reading)
            .max(self.episodes.rerun.as_ref().map_or(0.0, |rerun| rerun.dead_peak()))
    }

    /// The time before which no counter passes its limit, unless it is changed. The live rows have none.
    pub fn quiet_until(&mut self, limits: Counts, now: SimTime) -> SimTime {
        if self.episodes.rerun.is_some() {
            let found = self.above_in_rerun(Counts { dead: f64::INFINITY, ..limits }, now);
            return found.map_or(now, |(Ok(time) | Err(time))| time);
        }
        let (seconds, most_lead) = (self.seconds_to(now), self.blurred.iter().map(|batches| batches.tuples / 2.0));
        let limits = Counts { dead: limits.dead - most_lead.sum::<f64>(), ..limits };
        let points = self.timeline.points_from(seconds, &self.design, &self.traffic);
        let known_s = points.last().map(|point| point.seconds).filter(|known_s| *known_s > seconds);
        let until_s = self.statistics.first_above(limits, MOST_DEVIATIONS, points, seconds).or(known_s);
        until_s.map_or(SimTime::NEVER, |until_s| self.origin_at + SimTime::from_secs_f64(until_s))
    }

    /// When a counter passed its limit, as far back as the last change and not before `since`.
    pub fn above_since(&self, limits: Counts, since: SimTime) -> Option<SimTime> {
        if let Some(found) = self.above_in_rerun(limits, since) {
            return found.ok();
        }
        let seconds = self.statistics.first_above(limits, 0.0, self.timeline.points(), self.seconds_to(since))?;
        Some(self.origin_at + SimTime::from_secs_f64(seconds))
    }

    /// In a rerun, when a counter passes its limit, or else how far that has been looked for.
    fn above_in_rerun(&self, limits: Counts, from: SimTime) -> Option<Result<SimTime, SimTime>> {
        Some(self.episodes.rerun.as_ref()?.first(from, |points, lacking, from_s| {
            let lacking = Counts { inserted: lacking.inserted, modified: lacking.modified, ..Counts::default() };
            self.statistics.first_above(limits - lacking, 0.0, points, from_s)
        }))
    }

    /// How far along its timeline it is. In a rerun, that stays at its origin.
    pub(crate) fn timeline_s(&self, now: SimTime) -> f64 {
        if self.episodes.rerun.is_some() { 0.0 } else { self.seconds_to(now) }
    }

    /// The pages of each index, as it is and after REINDEX on a heap of so many pages.
    pub fn index_sizes(&mut self, now: SimTime, heap_pages: f64) -> Vec<(f64, f64)> {
        let (pages, live) =
            (self.timeline.index_pages(self.timeline_s(now), &self.design, &self.traffic), self.reading(now).live);
        let state = self.timeline.front();
        let packed = |(at, given): (usize, &vacsim_relation::Index)| {
            state.indexes[at].packed_pages(given, live, state.reading.live, heap_pages)
        };
        pages.into_iter().zip(self.design.relation.indexes.iter().enumerate().map(packed)).collect()
    }

    /// The pages that the live rows would fill after VACUUM FULL.
    pub fn packed_pages(&mut self, now: SimTime) -> f64 {
        let (live, heap) = (self.reading(now).live, &self.timeline.front().heap);
        (live.round() / heap.packing.rows_per_page(heap.mean_bytes().unwrap_or(self.design.new_bytes))).ceil()
    }

    /// The relation without its rows.
    pub fn relation(&self) -> &vacsim_relation::Relation {
        &self.design.relation
    }

    /// Whether anything reads it from the head of a queue.
    pub fn is_queue(&self) -> bool {
        self.design.queue_index.is_some()
    }

    /// The highest id that had been given out at its last change.
    pub fn last_id(&self) -> f64 {
        self.timeline.origin().population.last_id
    }

    /// Whether so many rows at once are too many to be taken as a steady flow.
    pub fn feels_batch(&self, rows: f64) -> bool {
        self.timeline.origin().population.feels_batch(rows)
    }

    /// How often the page of a write is written, each second.
    pub fn writes_per_page_s(&self) -> f64 {
        self.timeline.origin().heap.writes_per_page_s()
    }

    /// Whether shared buffers or checkpoints are no longer as it takes them to be.
    pub fn has_outlived(&self, buffers: &Buffers, now: SimTime) -> bool {
        let own = &self.traffic.around.buffers;
        let differ = |a: f64, b: f64| a.min(b) < OUTLIVED_RATIO * a.max(b);
        let is_written = self.traffic.rates.iter().any(|rate| *rate > 0.0);
        let keeps_s = |buffers: &Buffers| {
            buffers.keeps_s.min(REMEMBERED_CYCLES * self.maintenance.cycle_s(now).max(own.checkpoint_s))
        };
        is_written && (differ(keeps_s(own), keeps_s(buffers)) || differ(own.checkpoint_s, buffers.checkpoint_s))
    }

    /// Whether it takes the horizon to be held.
    pub fn is_held(&self) -> bool {
        self.traffic.around.held_at.is_some()
    }

    /// The pages that it uses at present, and its bytes of WAL a second. It may have taken over from other partitions.
    pub fn demand(&mut self, is_partition: bool, now: SimTime) -> (PageDemand, f64) {
        if self.traffic.rates.iter().all(|rate| *rate == 0.0) {
            return Default::default();
        }
        let wal_bytes_per_s = match &self.episodes.rerun {
            Some(rerun) => rerun.wal_bytes_per_s(),
            None => {
                self.timeline.pause(None);
                self.timeline.points_from(self.seconds_to(now), &self.design, &self.traffic);
                let (origin, front) = (self.timeline.origin(), self.timeline.front());
                front.totals.meter.wal_bytes / (front.time_s - origin.time_s)
            }
        };
        let state = self.timeline.front();
        (state.demand(is_partition.then_some(state.time_s - state.created_s)), wal_bytes_per_s)
    }

    /// Whether a statement or a stage takes its rows by their age.
    pub fn goes_by_age(&self) -> bool {
        let by_age = |statement: &&Statement| matches!(statement.choice, Choice::Oldest | Choice::Newest(_));
        self.design.statements.iter().filter(by_age).any(|statement| statement.action != Action::Insert)
    }

    /// Whether updates make its rows longer.
    pub fn has_growing_rows(&self) -> bool {
        self.design.effects.iter().any(|effect| effect.growth.is_some())
    }

    /// Whether its rows have a life.
    pub fn has_life(&self) -> bool {
        !self.design.stages.is_empty()
    }

    /// The dead entries before the head of its queue, as far as they have been worked out.
    pub fn known_queue_walk(&self, now: SimTime) -> f64 {
        let rerun = self.episodes.rerun.as_ref().map(|rerun| rerun.reading(now));
        rerun.or_else(|| self.timeline.known_reading(self.seconds_to(now))).map_or(0.0, |reading| reading.queue_walk)
    }

    /// Moves the timeline's origin to the present.
    pub(crate) fn advance(&mut self, now: SimTime, around: Surroundings) {
        let seconds = self.seconds_to(now);
        if let Some(reading) = self.timeline.known_reading(seconds) {
            self.index_pages_seen = self.index_pages_seen.max(reading.index_pages);
        }
        let since_xid = self.timeline.origin().xid;
        self.note_way(seconds);
        let totals = self.timeline.advance(seconds, &self.design, &self.traffic);
        self.done += totals;
        self.statistics.carry(&totals);
        let (origin_xid, repeated) = (self.origin_xid, self.maintenance.take_repeated());
        self.timeline.change(|state| {
            state.reach_xid((since_xid, origin_xid), around.xid);
            state.pass_repeated(repeated, &self.design);
            state.release(around.held_at);
            state.read(&self.design);
        });
        self.statistics.note_dead(&self.timeline.origin().reading);
        (self.origin_at, self.origin_xid, self.traffic.around) = (now, around.xid, around);
        self.note_way(0.0);
    }

    /// Changes it in a way that does not recur.
    pub(crate) fn change(&mut self, now: SimTime, around: Surroundings, change: impl FnOnce(&mut State, &Design)) {
        self.disturb(None, now, around, |own| own.change_state(now, around, change));
    }

    /// Moves it to the present and changes it there, so that its earlier cycles are no guide.
    fn change_state<T>(
        &mut self,
        now: SimTime,
        around: Surroundings,
        change: impl FnOnce(&mut State, &Design) -> T,
    ) -> T {
        self.catch_up(now);
        self.advance(now, around);
        self.maintenance.forget();
        let (result, totals) = self.timeline.change(|state| {
            (state.changed_s, state.last_wait_s) = (state.time_s, 0.0);
            let result = change(state, &self.design);
            state.read(&self.design);
            (result, state.totals)
        });
        self.done += Totals { meter: Meter::default(), ..totals };
        self.statistics.carry(&totals);
        self.statistics.note_dead(&self.timeline.origin().reading);
        result
    }

    /// Takes note of a change in the server around it, such as the start or the end of a hold.
    pub fn meet(&mut self, now: SimTime, around: Surroundings) {
        self.change(now, around, |_, _| {});
    }

    /// The same, for a change that comes again after so many seconds if those are given.
    pub fn meet_again(&mut self, every_s: Option<f64>, now: SimTime, around: Surroundings) {
        self.disturb(every_s, now, around, |own| own.change_state(now, around, |_, _| {}));
    }

    /// Sets the rows a second of each statement, and whether the stages of its life can run; true if that is a change.
    pub fn set_traffic(&mut self, rates: &[f64], lives_on: bool, now: SimTime, around: Surroundings) -> bool {
        let is_change = (rates, lives_on) != (&self.traffic.rates[..], self.traffic.lives_on);
        if is_change {
            self.meet(now, around);
            self.traffic.rates.copy_from_slice(rates);
            self.traffic.lives_on = lives_on;
            let of_inserts =
                self.design.statements.iter().zip(rates).filter(|(given, _)| given.action == Action::Insert);
            let inserts_per_s: f64 = of_inserts.map(|(given, rate)| rate * (1.0 - given.rollback)).sum();
            self.blurred = self.timeline.origin().population.blurred(&self.design, inserts_per_s * f64::from(lives_on));
        }
        is_change
    }

    /// Runs the statement at a position, and returns its I/O. It runs again after so many seconds if those are given.
    pub fn write(
        &mut self,
        statement: usize,
        rows: Bulk,
        every_s: Option<f64>,
        now: SimTime,
        around: Surroundings,
    ) -> Meter {
        let run = |state: &mut State, design: &Design| {
            let activity = match rows {
                Bulk::Insert(rows) => state.population.insert_at_once(design, statement, rows),
                Bulk::Among { low, high, share } => {
                    state.population.sweep_at_once(design, statement, Ids::new(low, high), share)
                }
            };
            state.apply(&activity, 0.0, design, &around)
        };
        let work = self.disturb(every_s, now, around, |own| {
            let work = own.change_state(now, around, run);
            own.episodes.recording().map(|episode| episode.work.insert(statement, work));
            work
        });
        work.unwrap_or_else(|| self.rerun_work(statement))
    }

    /// Notes that a share of its pages is in shared buffers, if that is given, and that a checkpoint has written all.
    pub fn set_buffers(&mut self, resident: Option<f64>, now: SimTime, around: Surroundings) {
        let clean_for_s = 2.0 * around.buffers.checkpoint_s;
        self.change(now, around, |state, _| {
            state.heap.set_buffers(resident, clean_for_s);
            state.indexes.iter_mut().for_each(|index| index.set_buffers(resident, clean_for_s));
        });
    }

    /// Follows the rules of another version from now on.
    pub fn set_rules(&mut self, rules: Rules, now: SimTime, around: Surroundings) {
        self.meet(now, around);
        self.design.rules = rules;
    }

    /// Applies a new fillfactor to later writes.
    pub fn set_fillfactor(&mut self, fillfactor: u32, now: SimTime, around: Surroundings) {
        self.design.packing = self.design.packing.with_fillfactor(fillfactor);
        let packing = self.design.packing;
        self.change(now, around, |state, _| state.heap.packing = packing);
    }

    /// Writes the indexes anew, and the heap too with `heap`. The statistics stay as they are.
    pub fn rewrite(&mut self, heap: Option<Rewrite>, now: SimTime, around: Surroundings) {
        self.meet(now, around);
        let reading = self.reading(now);
        let counts = self.counts(&reading);
        self.change(now, around, |state, design| state.rewrite(heap, design, &around));
        self.index_pages_seen = 0.0;
        self.set_counts(counts, now);
    }

    /// Forgets what happened before the clock started.
    pub fn start_clock(&mut self) {
        (self.done, self.episodes) = Default::default();
        let reading = self.timeline.origin().reading;
        self.statistics.take_dead_peak(&reading);
    }
}

//! A relation at one moment, and how a step of time moves it on.

use vacsim_buffers::Meter;
use vacsim_relation::{Contents, Writes};

use crate::amounts::amounts;
use crate::chance::ratio;
use crate::design::Design;
use crate::heap::Heap;
use crate::index::Index;
use crate::population::{Activity, Population};
use crate::reading::{Reading, Totals, between};
use crate::rows::{Pick, Rows};
use crate::step::{Step, without_wal};
use crate::{Action, Choice, PageDemand, Statement, Surroundings, xid_number};

/// The first step after a change is so long that a busy page is written about this often, and that no more than this
/// share of the rows is. Later steps are so many times as long as the time since the change.
const FIRST_WRITES_PER_PAGE: f64 = 0.7;
const FIRST_SHARE_OF_ROWS: f64 = 0.1;
const STEP_GROWTH: f64 = 2.0;
/// No step needs to be shorter than these shares of the last wait for a vacuum, and of a naptime.
const MIN_SHARE_OF_WAIT: f64 = 0.05;
const MIN_NAPTIMES: f64 = 0.25;
/// Steps grow by this factor once they have passed so many times the first, while no vacuum comes.
const LATER_GROWTH: f64 = 0.3;
const DOUBLINGS: f64 = 8.0;

/// How a heap is written anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rewrite {
    /// Without any row.
    Truncate,
    /// With the live rows.
    Concurrent,
    /// With those and the dead ones that the horizon keeps.
    Exclusive {
        /// No XID in the new heap is older.
        relfrozenxid: vacsim_pg::Xid,
    },
}

amounts! {
    /// Cycles that stood for themselves again, while the state stayed as it was.
    pub(crate) struct Repeated {
        seconds: f64,
        /// The tuples of new rows.
        inserts: f64,
    }
}

/// What the statements do, and the server around them.
#[derive(Clone, Debug)]
pub(crate) struct Traffic {
    /// Rows a second, for each statement.
    pub(crate) rates: Vec<f64>,
    /// No lock and no shortage of XIDs keeps the stages of the life from running.
    pub(crate) lives_on: bool,
    pub(crate) around: Surroundings,
}

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub(crate) time_s: f64,
    /// The next XID by then, as far as it can be foreseen.
    pub(crate) xid: f64,
    pub(crate) created_s: f64,
    pub(crate) changed_s: f64,
    /// When its last vacuum began, and when that ended.
    pub(crate) cycle_began_s: f64,
    pub(crate) vacuumed_s: f64,
    /// How long it waited for its last vacuum, if nothing has happened to it since but its traffic.
    pub(crate) last_wait_s: f64,
    /// The highest id and the next XID as it began.
    pub(crate) first_birth: (f64, f64),
    /// The ids that would have been given out in the cycles that were repeated.
    pub(crate) repeated_ids: f64,
    pub(crate) population: Population,
    pub(crate) heap: Heap,
    pub(crate) indexes: Vec<Index>,
    /// The XIDs between which the held tuples died.
    pub(crate) held_xids: Option<(f64, f64)>,
    /// Since the last change.
    pub(crate) totals: Totals,
    pub(crate) reading: Reading,
}

impl State {
    /// Builds the heap and the indexes for some rows. Unfrozen XIDs lie from `oldest_xid` on.
    pub(crate) fn new(
        design: &Design,
        population: Population,
        contents: &Contents,
        time_s: f64,
        (oldest_xid, xid): (f64, f64),
    ) -> Self {
        let mut rows = Rows::default();
        population.by_age().for_each(|(_, of_age)| rows.add_all(&of_age.scaled(design.tuples_per_row)));
        let heap = Heap::new(&rows, contents, design.packing, design.new_bytes, (oldest_xid, xid));
        let indexes =
            (0..design.orders.len()).map(|at| Index::new(at, design, &population, contents, heap.pages())).collect();
        let mut state = Self {
            time_s,
            xid,
            created_s: time_s,
            changed_s: time_s,
            cycle_began_s: time_s,
            vacuumed_s: time_s,
            last_wait_s: 0.0,
            first_birth: (population.last_id, xid),
            repeated_ids: 0.0,
            population,
            heap,
            indexes,
            held_xids: Some((xid - 1.0, xid - 1.0)),
            totals: Totals::default(),
            reading: Reading::default(),
        };
        state.read(design);
        state
    }

    /// Brings its reading up to date.
    pub(crate) fn read(&mut self, design: &Design) {
        let heap = self.heap.figures();
        self.reading = Reading {
            live: self.population.rows.count() * design.tuples_per_row,
            dead: heap.dead_tuples,
            prunable: heap.prunable_tuples,
            prunable_pages: heap.prunable_pages,
            dead_variance: heap.dead_variance,
            heap_pages: heap.pages,
            visible_pages: heap.visible_pages,
            frozen_pages: heap.frozen_pages,
            index_pages: self.indexes.iter().map(Index::pages).sum(),
            queue_walk: design.queue_index.map_or(0.0, |at| self.indexes[at].dead_entries()),
            inserted: self.totals.writes.inserts,
            modified: self.totals.modified,
        };
    }

    /// The horizon is at an XID, or is not held. What died before it can go.
    pub(crate) fn release(&mut self, held_at: Option<f64>) {
        let Some((first, last)) = self.held_xids else { return };
        let share = held_at.filter(|xid| *xid <= last).map_or(1.0, |xid| ratio(xid - first, last - first).max(0.0));
        if share > 0.0 {
            self.heap.release(share);
            self.indexes.iter_mut().for_each(|index| index.release(share));
            self.held_xids = held_at.filter(|_| share < 1.0).map(|xid| (xid, last));
        }
    }

    /// Corrects the XIDs that were foreseen from `since` on, which was really `began`, now that the next one is known.
    pub(crate) fn reach_xid(&mut self, (since, began): (f64, f64), xid: f64) {
        if self.xid > since {
            let factor = (xid - began) / (self.xid - since);
            let corrected =
                |foreseen: f64| if foreseen >= since { began + (foreseen - since) * factor } else { foreseen };
            self.heap.correct_xids(corrected);
            self.held_xids = self.held_xids.map(|(first, last)| (corrected(first), corrected(last)));
        }
        self.xid = xid;
    }

    /// Notes time that was not worked out, in which the leaves of random keys would have wandered.
    pub(crate) fn pass_repeated(&mut self, Repeated { seconds, inserts }: Repeated, design: &Design) {
        self.indexes.iter_mut().filter(|_| seconds > 0.0).for_each(|index| index.age(seconds));
        self.repeated_ids += inserts / design.tuples_per_row;
    }

    /// Notes that so many tuples have come and gone in a rerun, and returns the pages that its indexes have then.
    pub(crate) fn pass_through(&mut self, tuples: f64) -> f64 {
        self.indexes.iter_mut().for_each(|index| index.pass_through(tuples));
        self.reading.index_pages = self.indexes.iter().map(Index::pages).sum();
        self.reading.index_pages
    }

    /// Writes the indexes anew, and the heap if it is told how.
    pub(crate) fn rewrite(&mut self, heap: Option<Rewrite>, design: &Design, around: &Surroundings) {
        let mut population = self.population.clone();
        match heap {
            Some(Rewrite::Truncate) => population.truncate(),
            _ => population.set_bytes(self.heap.mean_bytes().unwrap_or(design.new_bytes)),
        }
        let (dead, oldest_xid) = match heap {
            Some(Rewrite::Exclusive { relfrozenxid }) => (self.heap.held_tuples(), xid_number(relfrozenxid)),
            None => (self.heap.held_tuples(), around.xid),
            Some(_) => (0.0, around.xid),
        };
        let contents = Contents { dead, all_visible: Some(0.0), ..Contents::fresh(0.0) };
        let new = Self::new(design, population, &contents, self.time_s, (oldest_xid, around.xid));
        self.indexes = new.indexes;
        if heap.is_some() {
            (self.population, self.heap) = (new.population, new.heap);
        }
    }

    /// When its next step ends; infinite if nothing will ever happen.
    pub(crate) fn next_time_s(&self, design: &Design, traffic: &Traffic) -> f64 {
        let has_young_rows = traffic.lives_on && self.population.has_young_rows();
        let rows_per_s: f64 = traffic.rates.iter().sum::<f64>() * (1 + design.stages.len()) as f64;
        let batch_s = if traffic.lives_on { self.population.next_batch_s() } else { f64::INFINITY };
        if rows_per_s == 0.0 && !has_young_rows {
            return if self.population.rows.count() > 0.0 { batch_s } else { f64::INFINITY };
        }
        let rows_per_s = if rows_per_s > 0.0 {
            rows_per_s
        } else {
            design.past_inserts_per_s.max(self.population.rows.count() / design.longest_age_s)
        };
        let by_rows_s = FIRST_SHARE_OF_ROWS * self.population.rows.count() / rows_per_s;
        // The heap knows how its pages are written only once they have been.
        let is_by_chance =
            |statement: &Statement| statement.action != Action::Insert && statement.choice != Choice::Oldest;
        let of_statements =
            design.statements.iter().zip(&traffic.rates).filter(|(statement, _)| is_by_chance(statement));
        let evenly_per_s =
            ratio(of_statements.map(|(statement, rate)| rate / statement.batch_rows).sum(), self.reading.heap_pages);
        let by_pages_s = FIRST_WRITES_PER_PAGE / self.heap.writes_per_page_s().max(evenly_per_s);
        let first_s = by_rows_s.min(by_pages_s).max(MIN_NAPTIMES * traffic.around.naptime_s);
        let (first_s, since_s) = (first_s.max(MIN_SHARE_OF_WAIT * self.last_wait_s), self.time_s - self.changed_s);
        let longest_s = (DOUBLINGS * first_s).max(LATER_GROWTH * since_s);
        batch_s.min(self.time_s + (STEP_GROWTH * since_s).clamp(first_s, longest_s))
    }

    /// Lets the traffic run until a time that is not beyond the next batch.
    pub(crate) fn flow_to(&mut self, time_s: f64, design: &Design, traffic: &Traffic) {
        let seconds = time_s - self.time_s;
        if seconds <= 0.0 {
            return;
        }
        let rows = |at: usize| traffic.rates[at] * seconds;
        let activity = if traffic.lives_on || traffic.rates.iter().any(|rate| *rate > 0.0) {
            self.population.flow(design, rows, time_s, traffic.lives_on)
        } else {
            Activity::default()
        };
        let before = self.reading;
        self.apply(&activity, seconds, design, &traffic.around);
        let queue_picks: f64 = activity
            .picks
            .iter()
            .filter(|pick| design.walks_queue(pick.effect))
            .map(|pick| pick.rows / design.effects[pick.effect].clump)
            .sum();
        let totals = &mut self.totals;
        totals.dead_seconds += seconds * (before.dead + self.reading.dead) / 2.0;
        totals.visible_seconds += seconds * between(before, self.reading, 0.5).visible_share();
        totals.queue_picks += queue_picks;
        totals.walked_entries += queue_picks * (before.queue_walk + self.reading.queue_walk) / 2.0;
    }

    /// Runs the batches of its life that are due; true if there were any.
    pub(crate) fn run_batches(&mut self, design: &Design, traffic: &Traffic) -> bool {
        let is_due = traffic.lives_on && self.population.next_batch_s() <= self.time_s;
        if is_due {
            let activity = self.population.run_batches(design, self.time_s);
            self.apply(&activity, 0.0, design, &traffic.around);
        }
        is_due
    }

    /// Lets what happens to the rows in so many seconds, or in one statement, happen to the pages. Returns its I/O.
    pub(crate) fn apply(&mut self, activity: &Activity, seconds: f64, design: &Design, around: &Surroundings) -> Meter {
        let xids = (self.xid, self.xid + around.xid_rate * seconds);
        let is_held = around.held_at.is_some() || seconds == 0.0;
        let step = Step {
            design,
            around,
            activity,
            seconds,
            xids,
            is_held,
            since_vacuum_s: self.time_s - self.vacuumed_s,
            last_id: self.population.last_id,
        };
        self.heap.pass(seconds);
        let outcome = self.heap.apply(&step);
        let mut meter = outcome.meter;
        self.indexes.iter_mut().for_each(|index| index.apply(&step, &outcome, &mut meter));
        let meter = if design.relation.is_unlogged() { without_wal(meter) } else { meter };
        self.count(activity, outcome.hot_share(), design);
        self.totals.meter += meter;
        (self.time_s, self.xid) = (self.time_s + seconds, xids.1);
        if is_held {
            self.held_xids = Some((self.held_xids.map_or(xids.0, |(first, _)| first), xids.1));
            self.release(around.held_at);
        }
        self.read(design);
        self.totals.visible_seconds -= seconds * ratio(outcome.visible_sag, self.reading.heap_pages);
        meter
    }

    fn count(&mut self, activity: &Activity, hot_share: f64, design: &Design) {
        let totals = &mut self.totals;
        for insertion in &activity.insertions {
            let tuples = insertion.rows * design.tuples_per_row;
            totals.writes.inserts += tuples;
            totals.modified += tuples * design.effects[insertion.effect].commits;
        }
        for Pick { effect, rows, .. } in &activity.picks {
            let effect = &design.effects[*effect];
            let (tuples, none) = (rows * design.tuples_per_row * effect.reach, Writes::default());
            // The rows of a delete are those that it does take.
            let (writes, committed) = match effect.action {
                Action::Update => {
                    (Writes { updates: tuples, hot_updates: tuples * hot_share, ..none }, tuples * effect.commits)
                }
                Action::Delete => (Writes { deletes: ratio(tuples, effect.commits), ..none }, tuples),
                Action::Replace => (
                    Writes { inserts: tuples, deletes: tuples, reinserts: tuples, ..none },
                    2.0 * tuples * effect.commits,
                ),
                _ => continue,
            };
            totals.writes += writes;
            totals.modified += committed;
        }
    }

    /// The pages that it uses. Earlier partitions were used like it until so many seconds ago.
    pub(crate) fn demand(&self, earlier_s: Option<f64>) -> PageDemand {
        let mut demand = PageDemand::default();
        let of_heap = self.heap.add_demand(&mut demand);
        let swept_per_s = of_heap + self.indexes.iter().map(|index| index.add_demand(&mut demand)).sum::<f64>();
        earlier_s.into_iter().for_each(|before_s| demand.add_stream(swept_per_s, before_s));
        demand
    }
}

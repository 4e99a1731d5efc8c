//! What the probes have learnt of a table or a TOAST table: the course of its dead tuples between two vacuums, and
//! what those vacuums did. Progress is measured in traffic, the table's real row operations, so that it holds at any
//! rate.

use std::collections::VecDeque;

use vacsim_autovacuum::TableState;
use vacsim_pg::SimTime;
use vacsim_relation::{Counts, Relation, Writes};
use vacsim_vacuum::Ledger;

use crate::report::{Cause, VacuumReport};

const MOST_VACUUMS: usize = 64;
/// How far the traffic before a vacuum, and the size of its indexes, may be from those of the one that it repeats.
const TOLERANCE: f64 = 1.35;

/// The dead tuples from the end of one vacuum to the start of the next: `base + rise * share ^ power`.
#[derive(Clone, Copy, Debug)]
struct Cycle {
    traffic: f64,
    /// The traffic after which the table was due.
    due: f64,
    base: f64,
    rise: f64,
    power: f64,
}

impl Cycle {
    /// Past its end, `lasting` of each unit of traffic is added.
    fn dead(&self, traffic: f64, lasting: f64) -> f64 {
        let share = traffic / self.traffic;
        self.base
            + if share < 1.0 {
                self.rise * share.powf(self.power)
            } else {
                self.rise + lasting * (traffic - self.traffic)
            }
    }
}

#[derive(Clone, Debug)]
struct Recorded {
    /// The traffic since the vacuum before.
    traffic: f64,
    /// None if the table was not simulated all that time.
    cycle: Option<Cycle>,
    index_pages: f64,
    /// Boxed, so that a search among many stays in the cache.
    work: Box<(VacuumReport, Ledger)>,
    /// Whether it was automatic, aggressive and under the failsafe.
    kind: (bool, bool, bool),
    cause: Cause,
    /// The age that it left relfrozenxid with, if it moved it.
    xid_age: Option<u64>,
}

/// The running totals of one part at some moment of a probe.
#[derive(Clone, Debug)]
pub(crate) struct PartMark {
    pub(crate) writes: Writes,
    pub(crate) live: f64,
    pub(crate) dead_seconds: f64,
    pub(crate) visible_seconds: f64,
    /// The greatest sizes so far, of the heap and then of each index.
    pub(crate) sizes: Vec<f64>,
}

/// What a unit of traffic does.
#[derive(Clone, Debug, Default)]
pub(super) struct Rates {
    pub(super) writes: Writes,
    pub(super) live: f64,
    pub(super) growth: Vec<f64>,
    /// For a table that had no vacuum: its dead tuples, and how they creep up.
    pub(super) dead_level: f64,
    pub(super) dead_slope: f64,
    pub(super) visible: f64,
}

/// The end of the latest vacuum.
#[derive(Clone, Copy, Debug, Default)]
struct Closing {
    traffic: f64,
    time: SimTime,
    dead: f64,
    dead_seconds: f64,
    /// The table has been simulated ever since, and was in its stride by then.
    is_watched: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Probe {
    vacuums: VecDeque<Recorded>,
    longest_cycle: f64,
    /// The recorded vacuum whose cycle a sleeping table is in, and the one that it is repeating.
    turn: usize,
    repeating: usize,
    closing: Closing,
    /// The traffic before the running vacuum, and its cycle.
    opening: (f64, Option<Cycle>),
    /// The dead rows that the latest simulated vacuum left in the miniature.
    leftover: f64,
    pub(crate) analyze: Option<Ledger>,
    pub(super) rates: Rates,
    /// The traffic from which the dead tuples creep up.
    pub(super) creep_from: f64,
    /// Real pages and rows that the table gained while it slept, and that its miniature lacks.
    extra_pages: Vec<f64>,
    pub(crate) extra_rows: f64,
}

impl Probe {
    /// The real pages of the heap and then of each index.
    pub(crate) fn sizes<'a>(&'a self, relation: &'a Relation) -> impl Iterator<Item = f64> + 'a {
        let simulated =
            std::iter::once(relation.heap.real_pages()).chain(relation.indexes.iter().map(|index| index.real_pages()));
        simulated.enumerate().map(|(at, pages)| pages + self.extra_pages.get(at).unwrap_or(&0.0))
    }

    fn index_pages(&self, relation: &Relation) -> f64 {
        self.sizes(relation).skip(1).sum()
    }

    /// The share by which the real table has outgrown its miniature.
    pub(crate) fn drift(&self, relation: &Relation) -> f64 {
        let pages = self
            .extra_pages
            .iter()
            .zip(self.sizes(relation))
            .map(|(extra, pages)| extra / pages.max(16.0 * relation.weight()));
        pages.fold(self.extra_rows.abs() / relation.live_rows().max(64.0 * relation.weight()), f64::max)
    }

    pub(crate) fn forget_growth(&mut self) {
        (self.extra_pages, self.extra_rows) = Default::default();
    }

    pub(crate) fn forget_index_growth(&mut self) {
        self.extra_pages.truncate(1);
    }

    /// Forgets every vacuum, after a change that makes them no guide.
    pub(crate) fn forget_vacuums(&mut self) {
        (self.vacuums, self.longest_cycle, self.analyze) = Default::default();
        self.lose_sight();
    }

    /// Notes that the cycle under way is not to be recorded.
    pub(crate) fn lose_sight(&mut self) {
        (self.closing.is_watched, self.opening.1) = (false, None);
    }

    /// Prepares for sleep, in which the cycles that ended after `since_s` come round. On a plateau there are none.
    pub(crate) fn settle(&mut self, since_s: f64, on_plateau: bool, traffic: f64) {
        let is_recent = |vacuum: &Recorded| vacuum.work.0.start_s + vacuum.work.0.elapsed_s > since_s;
        if on_plateau || self.vacuums.iter().any(|vacuum| vacuum.cycle.is_some() && is_recent(vacuum)) {
            self.vacuums
                .iter_mut()
                .filter(|vacuum| on_plateau || !is_recent(vacuum))
                .for_each(|vacuum| vacuum.cycle = None);
        }
        self.find_longest_cycle();
        (self.turn, self.creep_from) = (self.next_turn(self.vacuums.len()), traffic);
    }

    /// The mean all-visible share.
    pub(crate) fn visible_share(&self) -> f64 {
        self.rates.visible
    }

    fn next_turn(&self, from: usize) -> usize {
        (from..self.vacuums.len())
            .chain(0..from.min(self.vacuums.len()))
            .find(|at| self.vacuums[*at].cycle.is_some())
            .unwrap_or(usize::MAX)
    }

    fn cycle(&self) -> Option<(Cycle, Cause)> {
        self.vacuums.get(self.turn).and_then(|vacuum| Some((vacuum.cycle?, vacuum.cause)))
    }

    /// The traffic of the longest cycle; 0 if there is none.
    pub(crate) fn longest_cycle(&self) -> f64 {
        self.longest_cycle
    }

    fn find_longest_cycle(&mut self) {
        let cycles = self.vacuums.iter().filter_map(|vacuum| vacuum.cycle);
        self.longest_cycle = cycles.map(|cycle| cycle.traffic).fold(0.0, f64::max);
    }

    /// The traffic at which a sleeping table is due, and why. None if its counters must tell.
    #[inline]
    pub(crate) fn due_at(&self) -> Option<(f64, Cause)> {
        self.cycle().map(|(cycle, cause)| (self.closing.traffic + cycle.due, cause))
    }

    /// The traffic from the present one on until a sleeping table may need a vacuum or an ANALYZE.
    pub(crate) fn traffic_until_due(&self, state: &TableState, traffic: f64) -> f64 {
        let Writes { inserts, updates, deletes, .. } = self.rates.writes;
        let by_counters = ((state.vacuum_threshold - state.dead_tuples) / self.rates.dead_slope)
            .min((state.insert_threshold - state.inserted_tuples) / inserts);
        let until_vacuum = self.due_at().map_or(by_counters, |(due, _)| due - traffic);
        until_vacuum.min((state.analyze_threshold - state.modified_tuples) / (inserts + updates + deletes))
    }

    fn dead_at(&self, traffic: f64) -> f64 {
        // Pruning takes HOT versions off the count, and nothing but vacuum takes the others.
        let Writes { updates, hot_updates, deletes, .. } = self.rates.writes;
        match self.cycle() {
            Some((cycle, _)) => cycle.dead(traffic - self.closing.traffic, updates - hot_updates + deletes),
            None => self.rates.dead_level + self.rates.dead_slope * (traffic - self.creep_from),
        }
    }

    /// Moves a sleeping table on from one traffic and time to another.
    pub(crate) fn extrapolate(
        &mut self,
        relation: &mut Relation,
        (from, then): (f64, SimTime),
        (to, now): (f64, SimTime),
    ) {
        let (writes, rows) = (self.rates.writes * (to - from), self.rates.live * (to - from));
        relation.statistics.writes += writes;
        relation.unsimulated_rows += rows;
        self.extra_rows += rows;
        self.extra_pages.resize(self.rates.growth.len().max(self.extra_pages.len()), 0.0);
        self.extra_pages.iter_mut().zip(&self.rates.growth).for_each(|(pages, growth)| *pages += growth * (to - from));
        let (mut counts, dead) = (relation.statistics.counts(), self.dead_at(to));
        // The mean first, so that the integral over time comes out right.
        counts.dead = (self.dead_at(from) + 4.0 * self.dead_at((from + to) / 2.0) + dead) / 6.0;
        relation.statistics.set(counts, then);
        counts += Counts {
            live: rows,
            dead: 0.0,
            inserted: writes.inserts,
            modified: writes.inserts + writes.updates + writes.deletes,
        };
        relation.statistics.set(Counts { dead, ..counts }, now);
    }

    /// Notes the start of a vacuum. `due` is the traffic at which the table became due, if that is why it runs.
    pub(crate) fn open(&mut self, relation: &Relation, traffic: f64, due: Option<f64>, now: SimTime) {
        let (last, statistics) = (self.closing, &relation.statistics);
        let (since, rise) = (traffic - last.traffic, statistics.counts().dead - last.dead);
        let mean_rise =
            (statistics.dead_seconds(now) - last.dead_seconds) / (now - last.time).as_secs_f64() - last.dead;
        let power = if mean_rise * rise > 0.0 { (rise / mean_rise - 1.0).clamp(0.05, 4.0) } else { 1.0 };
        let due = due.map_or(f64::INFINITY, |due| (due - last.traffic).clamp(0.0, since));
        self.opening = (
            since,
            (last.is_watched && since > 0.0).then_some(Cycle { traffic: since, due, base: last.dead, rise, power }),
        );
    }

    /// A recorded vacuum that the one just opened can repeat.
    pub(crate) fn recall(
        &mut self,
        relation: &Relation,
        automatic: bool,
        aggressive: bool,
        failsafe: bool,
    ) -> Option<(VacuumReport, Ledger)> {
        let (traffic, count) = (self.opening.0, self.vacuums.len());
        let least_pages = self.index_pages(relation) / TOLERANCE - 2.0 * relation.weight();
        let fits = |at: &usize| {
            let Recorded { kind, traffic: recorded, index_pages, .. } = &self.vacuums[*at];
            *kind == (automatic, aggressive, failsafe)
                && (traffic / TOLERANCE..=traffic * TOLERANCE).contains(recorded)
                && *index_pages >= least_pages
        };
        self.repeating = std::iter::once(self.turn).filter(|turn| *turn < count).chain((0..count).rev()).find(fits)?;
        Some(*self.vacuums[self.repeating].work.clone())
    }

    /// The age that the vacuum being repeated left relfrozenxid with, if it moved it.
    pub(crate) fn repeated_xid_age(&self) -> Option<u64> {
        self.vacuums.get(self.repeating)?.xid_age
    }

    /// Records the simulated vacuum that has just ended.
    pub(crate) fn record(&mut self, relation: &Relation, report: &VacuumReport, ledger: Ledger, xid_age: u64) {
        let (traffic, cycle) = std::mem::take(&mut self.opening);
        // One that cleared up after an earlier one did more than its own traffic called for.
        let cleared = std::mem::replace(&mut self.leftover, relation.dead_rows()) - self.leftover;
        if cycle.is_none() && cleared > report.lp_dead_items.max(report.tuples_removed) as f64 / 2.0 {
            return;
        }
        // A forced vacuum cuts a cycle short, and will not come at the same traffic again.
        let cycle = cycle.filter(|_| !report.wraparound);
        let xid_age = (report.relfrozenxid_advance > 0).then_some(xid_age);
        self.vacuums.push_back(Recorded {
            traffic,
            cycle,
            index_pages: self.index_pages(relation),
            work: Box::new((report.clone(), ledger)),
            kind: (report.automatic, report.aggressive, report.failsafe),
            cause: report.cause,
            xid_age,
        });
        if self.vacuums.len() > MOST_VACUUMS {
            // Keep some of each sort.
            let cycles = self.vacuums.iter().filter(|vacuum| vacuum.cycle.is_some()).count();
            let oldest = self.vacuums.iter().position(|vacuum| vacuum.cycle.is_some() == (cycles > MOST_VACUUMS / 2));
            self.vacuums.remove(oldest.unwrap_or(0));
        }
        self.find_longest_cycle();
    }

    /// Notes the end of any vacuum.
    pub(crate) fn close(&mut self, relation: &Relation, traffic: f64, now: SimTime, is_watched: bool) {
        let (dead, dead_seconds) = (relation.statistics.counts().dead, relation.statistics.dead_seconds(now));
        self.closing = Closing { traffic, time: now, dead, dead_seconds, is_watched };
        (self.turn, self.creep_from) = (self.next_turn(self.turn.saturating_add(1)), traffic);
        if self.rates.dead_slope > 0.0 {
            self.rates.dead_level = dead;
        }
    }
}

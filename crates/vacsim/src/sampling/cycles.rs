//! The extrapolated model. It holds what probes have learnt of each relation: the course of its dead tuples between two vacuums, and
//! what those vacuums did. Progress is measured in traffic, the table's real row operations, so that it holds at any
//! rate.

use std::collections::VecDeque;

use vacsim_autovacuum::TableState;
use vacsim_buffers::Meter;
use vacsim_pg::SimTime;
use vacsim_relation::{Class, Contents, Counts, Relation, Writes};
use vacsim_vacuum::Ledger;

use super::futile::FutileVacuums;
use super::policy::SamplingPolicy;
use super::work::{Factors, VacuumKind, VacuumWork};
use crate::report::Cause;
use crate::table::SkippedRows;
use crate::workload::QueueWalks;

/// What the probes have learnt of one table.
#[derive(Clone, Debug, Default)]
pub(super) struct CycleModel {
    /// By [`RelKind`](crate::ids::RelKind).
    pub(super) relations: Vec<Cycles>,
    /// Each stream's share of the traffic that the probes met.
    pub(super) mix: Vec<f64>,
    /// The probes met a table that was filling, and its life or its keys have since put an end to that.
    pub(super) has_filled: bool,
    /// What a unit of traffic costs, and does at the head of a queue.
    pub(super) meter: Meter,
    pub(super) walks: QueueWalks,
}

impl CycleModel {
    /// Whether the probes are a guide to a mix of traffic.
    pub(super) fn has_met(&self, mix: &[f64]) -> bool {
        let change: f64 = mix.iter().zip(&self.mix).map(|(new, old)| (new - old).abs()).sum();
        change <= SamplingPolicy::MIX_TOLERANCE && !self.mix.is_empty()
    }
}

/// A moment of a table's life.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Progress {
    pub(super) traffic: f64,
    pub(super) time: SimTime,
}

/// The start of the running vacuum.
#[derive(Clone, Copy, Debug, Default)]
struct Opening {
    /// The traffic since the vacuum before.
    traffic: f64,
    cycle: Option<Cycle>,
}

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
    fn at(&self, traffic: f64, lasting: f64) -> CyclePoint {
        let (within, beyond) = (traffic.min(self.traffic), (traffic - self.traffic).max(0.0));
        let share = within / self.traffic;
        let risen = self.rise * if share > 0.0 && share < 1.0 { share.powf(self.power) } else { share };
        let of_rise = risen * within / (self.power + 1.0);
        CyclePoint {
            dead: self.base + risen + lasting * beyond,
            integral: self.base * traffic + of_rise + beyond * (self.rise + lasting * beyond / 2.0),
        }
    }
}

/// The dead tuples after some traffic of a cycle, and their integral over that traffic.
#[derive(Clone, Copy, Debug)]
struct CyclePoint {
    dead: f64,
    integral: f64,
}

#[derive(Clone, Debug)]
struct Recorded {
    /// The traffic since the vacuum before.
    traffic: f64,
    /// None if the table was not simulated all that time.
    cycle: Option<Cycle>,
    heap_pages: f64,
    index_pages: f64,
    work: VacuumWork,
    kind: VacuumKind,
    cause: Cause,
    /// The age that it left relfrozenxid with, if it moved it.
    xid_age: Option<u64>,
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
pub(super) struct Cycles {
    vacuums: VecDeque<Recorded>,
    longest_cycle: f64,
    /// The recorded vacuum whose cycle an extrapolated table is in, and the one that it is repeating.
    turn: Option<usize>,
    repeating: Option<usize>,
    closing: Closing,
    opening: Opening,
    /// The dead rows that the latest simulated vacuum left in the miniature.
    leftover: f64,
    pub(super) analyze: Option<Box<Ledger>>,
    pub(super) rates: Rates,
    /// The traffic from which the dead tuples creep up.
    pub(super) creep_from: f64,
    /// Real pages and rows that the table gained while it was extrapolated, and that its miniature lacks.
    extra_pages: Vec<f64>,
    pub(super) extra_rows: f64,
    /// The extra heap pages whose rows reltuples counts. relpages counts only those of the miniature.
    counted_pages: f64,
    /// Real pages by which the miniature missed the sizes that it was built for, since it has only whole pages.
    rounding: Vec<f64>,
    /// The least share of a heap page that a miniature's live row takes; 0 if the table is no miniature.
    min_pages_per_row: f64,
    pub(super) futile: Option<FutileVacuums>,
    /// Tuples that vacuums have reported as removed, less all those that it started with.
    pub(super) removed: f64,
    /// The share by which the latest simulated vacuum overestimated the live rows.
    pub(super) estimate_bias: f64,
}

impl Cycles {
    /// The real pages of the heap and then of each index.
    pub(super) fn sizes<'a>(&'a self, relation: &'a Relation) -> impl Iterator<Item = f64> + 'a {
        simulated_sizes(relation).enumerate().map(|(at, pages)| {
            // A miniature that has shrunk has lost the pages that it had too many.
            let rounding = self.rounding.get(at).copied().filter(|rounding| pages + rounding > 0.0);
            let pages = pages + rounding.unwrap_or(0.0) + self.extra_pages.get(at).unwrap_or(&0.0);
            // In a miniature of a page or two, the rounding can outweigh the rows.
            if at == 0 { pages.max(self.min_heap_pages(relation)) } else { pages }
        })
    }

    fn min_heap_pages(&self, relation: &Relation) -> f64 {
        (relation.live_rows().round() * self.min_pages_per_row).ceil()
    }

    /// Notes that a miniature has been built for some contents.
    pub(super) fn note_build(&mut self, relation: &Relation, contents: &Contents) {
        self.forget_growth();
        self.min_pages_per_row = 0.0;
        if relation.weight() > 1.0 {
            let given =
                contents.heap_pages.map_or(f64::MAX, |pages| (1.0 - 1e-12) * pages / relation.live_rows().max(1.0));
            self.min_pages_per_row = relation.max_rows_per_page().recip().min(given);
            let wanted = std::iter::once(contents.heap_pages).chain(contents.index_pages.iter().copied());
            let missed = |(wanted, built): (Option<f64>, f64)| wanted.map_or(0.0, |wanted| wanted - built);
            self.rounding = wanted.zip(simulated_sizes(relation)).map(missed).collect();
        }
    }

    pub(super) fn heap_pages(&self, relation: &Relation) -> f64 {
        self.sizes(relation).next().unwrap_or(0.0).max(1.0)
    }

    fn index_pages(&self, relation: &Relation) -> f64 {
        self.sizes(relation).skip(1).sum()
    }

    /// The share by which the real table has outgrown its miniature.
    pub(super) fn drift(&self, relation: &Relation) -> f64 {
        if self.extra_rows == 0.0 && self.extra_pages.iter().all(|extra| *extra == 0.0) {
            return 0.0;
        }
        let pages = self
            .extra_pages
            .iter()
            .zip(self.sizes(relation))
            .map(|(extra, pages)| extra / pages.max(16.0 * relation.weight()));
        pages.fold(self.extra_rows.abs() / relation.live_rows().max(64.0 * relation.weight()), f64::max)
    }

    /// Takes the pages that a miniature has gained by catching up off those that it lacks. `before` are its sizes then.
    pub(super) fn note_catch_up(&mut self, relation: &mut Relation, before: &[f64]) {
        let gains: Vec<f64> =
            self.sizes(relation).zip(before).map(|(pages, before)| (pages - before).max(0.0)).collect();
        self.count_growth_in(&mut relation.class, gains[0]);
        self.extra_pages.iter_mut().zip(gains).for_each(|(extra, gain)| *extra = (*extra - gain).max(0.0));
    }

    /// Notes that a vacuum or an ANALYZE has set reltuples.
    pub(super) fn note_count(&mut self) {
        self.counted_pages = self.extra_pages.first().copied().unwrap_or(0.0);
    }

    /// Adds the pages that the miniature gains to relpages, as far as reltuples has their rows. Vacuum takes the pages
    /// that it skips to be as full as those two say.
    pub(super) fn count_growth_in(&mut self, class: &mut Class, gained_pages: f64) {
        let counted = gained_pages.min(self.counted_pages);
        self.counted_pages -= counted;
        let factor = 1.0 + counted / class.relpages.max(1.0);
        for pages in [&mut class.relpages, &mut class.relallvisible, &mut class.relallfrozen] {
            *pages = (*pages * factor).round();
        }
    }

    pub(super) fn forget_growth(&mut self) {
        (self.extra_pages, self.extra_rows, self.counted_pages, self.rounding, self.futile) = Default::default();
    }

    pub(super) fn forget_index_growth(&mut self) {
        self.extra_pages.truncate(1);
        self.rounding.truncate(1);
    }

    /// Forgets every vacuum, after a change that makes them no guide.
    pub(super) fn forget_vacuums(&mut self) {
        (self.vacuums, self.longest_cycle, self.analyze, self.futile) = Default::default();
        self.skip_cycle();
    }

    /// Notes that the cycle under way is not to be recorded.
    pub(super) fn skip_cycle(&mut self) {
        (self.closing.is_watched, self.opening.cycle) = (false, None);
    }

    /// Prepares for extrapolation, in which the cycles that ended after `since_s` come round. On a plateau there are none.
    pub(super) fn settle(&mut self, since_s: f64, on_plateau: bool, traffic: f64) {
        let is_recent = |vacuum: &Recorded| vacuum.work.report.start_s + vacuum.work.report.elapsed_s > since_s;
        if on_plateau || self.vacuums.iter().any(|vacuum| vacuum.cycle.is_some() && is_recent(vacuum)) {
            self.vacuums
                .iter_mut()
                .filter(|vacuum| on_plateau || !is_recent(vacuum))
                .for_each(|vacuum| vacuum.cycle = None);
        }
        self.find_longest_cycle();
        (self.turn, self.creep_from) = (self.next_turn(self.vacuums.len()), traffic);
    }

    fn creeps(&self) -> bool {
        self.cycle().is_none() && self.rates.dead_slope > 0.0
    }

    /// Dead tuples that have crept up have no place in the cycles or on the plateau of another mix.
    pub(super) fn can_go_on_as(&self, earlier: &Self) -> bool {
        !self.creeps() || earlier.creeps()
    }

    /// Takes over the vacuums and rates of an earlier mix, from the present traffic on. The sizes stay.
    pub(super) fn go_on_as(&mut self, earlier: &Self, traffic: f64) {
        let dead = self.dead_at(traffic);
        let progress =
            self.cycle().map_or(0.0, |(cycle, _)| ((traffic - self.closing.traffic) / cycle.traffic).min(1.0));
        (self.vacuums, self.longest_cycle, self.turn) = (earlier.vacuums.clone(), earlier.longest_cycle, earlier.turn);
        (self.rates, self.creep_from, self.repeating) = (earlier.rates.clone(), traffic, None);
        if let Some((cycle, _)) = self.cycle() {
            self.closing.traffic = traffic - progress * cycle.traffic;
        } else if self.creeps() {
            self.rates.dead_level = dead;
        }
    }

    /// The mean all-visible share.
    pub(super) fn visible_share(&self) -> f64 {
        self.rates.visible
    }

    fn next_turn(&self, from: usize) -> Option<usize> {
        (from..self.vacuums.len()).chain(0..from.min(self.vacuums.len())).find(|at| self.vacuums[*at].cycle.is_some())
    }

    fn cycle(&self) -> Option<(Cycle, Cause)> {
        self.vacuums.get(self.turn?).and_then(|vacuum| Some((vacuum.cycle?, vacuum.cause)))
    }

    /// The traffic of the longest cycle; 0 if there is none.
    pub(super) fn longest_cycle(&self) -> f64 {
        self.longest_cycle
    }

    fn find_longest_cycle(&mut self) {
        let cycles = self.vacuums.iter().filter_map(|vacuum| vacuum.cycle);
        self.longest_cycle = cycles.map(|cycle| cycle.traffic).fold(0.0, f64::max);
    }

    /// The traffic at which an extrapolated table is due, and why. None if its counters must tell.
    #[inline]
    pub(super) fn due_at(&self) -> Option<(f64, Cause)> {
        self.cycle().map(|(cycle, cause)| (self.closing.traffic + cycle.due, cause))
    }

    /// The traffic from the present one on until an extrapolated table may need a vacuum or an ANALYZE.
    pub(super) fn traffic_until_due(&self, state: &TableState, traffic: f64) -> f64 {
        let Writes { inserts, updates, deletes, .. } = self.rates.writes;
        let by_counters = ((state.vacuum_threshold - state.dead_tuples) / self.rates.dead_slope)
            .min((state.insert_threshold - state.inserted_tuples) / inserts);
        let until_vacuum = self.due_at().map_or(by_counters, |(due, _)| due - traffic);
        until_vacuum.min((state.analyze_threshold - state.modified_tuples) / (inserts + updates + deletes))
    }

    /// What a unit of traffic adds to the dead tuples for good. Pruning takes HOT versions off the count, and nothing
    /// but vacuum takes the others.
    fn lasting_dead(&self) -> f64 {
        let Writes { updates, hot_updates, deletes, .. } = self.rates.writes;
        updates - hot_updates + deletes
    }

    fn dead_at(&self, traffic: f64) -> f64 {
        match self.cycle() {
            Some((cycle, _)) => cycle.at(traffic - self.closing.traffic, self.lasting_dead()).dead,
            None => self.rates.dead_level + self.rates.dead_slope * (traffic - self.creep_from),
        }
    }

    /// The mean of the dead tuples from one traffic to another, and their number then.
    fn dead_between(&self, from: f64, to: f64) -> (f64, f64) {
        match self.cycle().filter(|_| to - from >= 1.0) {
            Some((cycle, _)) => {
                let [start, end] = [from, to].map(|at| cycle.at(at - self.closing.traffic, self.lasting_dead()));
                ((end.integral - start.integral) / (to - from), end.dead)
            }
            None => (self.dead_at((from + to) / 2.0), self.dead_at(to)),
        }
    }

    /// Moves an extrapolated table on from one traffic and time to another.
    pub(super) fn extrapolate(
        &mut self,
        relation: &mut Relation,
        Progress { traffic: from, time: then }: Progress,
        Progress { traffic: to, time: now }: Progress,
        limited: Option<SkippedRows>,
    ) {
        let (mut writes, live) = (self.rates.writes * (to - from), relation.live_rows());
        let trend = self.rates.live * (to - from);
        let mut rows = trend.max(-live);
        // Deletes stop when no row is left.
        writes.deletes = (writes.deletes - (rows - trend).max(0.0)).max(0.0);
        if let Some(limited) = limited {
            (writes, rows) = (limited.writes, limited.gained);
        }
        relation.statistics.writes += writes;
        relation.unsimulated_rows += rows;
        self.extra_rows += rows;
        let growing_traffic = if trend > 0.0 && rows < trend { (to - from) * rows.max(0.0) / trend } else { to - from };
        self.extra_pages.resize(self.rates.growth.len().max(self.extra_pages.len()), 0.0);
        self.extra_pages
            .iter_mut()
            .zip(&self.rates.growth)
            .for_each(|(pages, growth)| *pages += growth * growing_traffic);
        let (mut counts, (mean_dead, dead)) = (relation.statistics.counts(), self.dead_between(from, to));
        // The mean first, so that the integral over time comes out right.
        counts.dead = mean_dead;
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
    pub(super) fn open(&mut self, relation: &Relation, traffic: f64, due: Option<f64>, now: SimTime) {
        self.repeating = None;
        let (last, statistics) = (self.closing, &relation.statistics);
        let (since, rise) = (traffic - last.traffic, statistics.counts().dead - last.dead);
        let mean_rise =
            (statistics.dead_seconds(now) - last.dead_seconds) / (now - last.time).as_secs_f64() - last.dead;
        let power = if mean_rise * rise > 0.0 { (rise / mean_rise - 1.0).clamp(0.05, 1000.0) } else { 1.0 };
        let due = due.map_or(f64::INFINITY, |due| (due - last.traffic).clamp(0.0, since));
        let cycle = Cycle { traffic: since, due, base: last.dead, rise, power };
        self.opening = Opening { traffic: since, cycle: (last.is_watched && since > 0.0).then_some(cycle) };
    }

    /// The work of the vacuum just opened, if it can repeat a recorded one. With `at_any_rate`, the nearest one of its
    /// kind serves even if it is not near.
    pub(super) fn recall(&mut self, relation: &Relation, wanted: VacuumKind, at_any_rate: bool) -> Option<VacuumWork> {
        let (traffic, count, index_pages) = (self.opening.traffic, self.vacuums.len(), self.index_pages(relation));
        let min_pages = index_pages / SamplingPolicy::REPEAT_TOLERANCE - 2.0 * relation.weight();
        let distance = |at: usize| {
            let ratio = traffic.max(1.0) / self.vacuums[at].traffic.max(1.0);
            ratio.max(ratio.recip())
        };
        let is_of_its_kind = |at: &usize| self.vacuums[*at].kind == wanted;
        let is_near = |at: &usize| {
            distance(*at) <= SamplingPolicy::REPEAT_TOLERANCE && self.vacuums[*at].index_pages >= min_pages
        };
        let candidates =
            || self.turn.filter(|turn| *turn < count).into_iter().chain((0..count).rev()).filter(is_of_its_kind);
        let nearest = || candidates().min_by(|a, b| distance(*a).total_cmp(&distance(*b)));
        self.repeating = candidates().find(is_near).or_else(|| at_any_rate.then(nearest).flatten());

        let recorded = &self.vacuums[self.repeating?];
        let tuples = traffic.max(1.0) / recorded.traffic.max(1.0);
        // Changes fall on pages by chance, so more of them reach ever fewer pages that none had reached.
        let heap_pages = self.heap_pages(relation);
        let reached = (recorded.work.report.pages_scanned as f64 / recorded.heap_pages).clamp(1e-9, 1.0);
        let reached_now = 1.0 - (1.0 - reached).powf(tuples * recorded.heap_pages / heap_pages);
        Some(recorded.work.scaled(Factors {
            tuples,
            heap_pages: reached_now * heap_pages / (reached * recorded.heap_pages),
            index_pages: index_pages.max(1.0) / recorded.index_pages.max(1.0),
        }))
    }

    /// The age that the vacuum being repeated left relfrozenxid with, if it moved it.
    pub(super) fn repeated_xid_age(&self) -> Option<u64> {
        self.vacuums.get(self.repeating?)?.xid_age
    }

    /// Records the simulated vacuum that has just ended.
    pub(super) fn record(&mut self, relation: &Relation, work: VacuumWork, xid_age: u64, max_recorded: usize) {
        let report = &work.report;
        let Opening { traffic, cycle } = std::mem::take(&mut self.opening);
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
            heap_pages: self.heap_pages(relation),
            index_pages: self.index_pages(relation),
            kind: work.kind(),
            cause: report.cause,
            work,
            xid_age,
        });
        if self.vacuums.len() > max_recorded {
            // Keep some of each sort.
            let cycles = self.vacuums.iter().filter(|vacuum| vacuum.cycle.is_some()).count();
            let oldest = self.vacuums.iter().position(|vacuum| vacuum.cycle.is_some() == (cycles > max_recorded / 2));
            self.vacuums.remove(oldest.unwrap_or(0));
        }
        self.find_longest_cycle();
    }

    /// Notes the end of any vacuum.
    pub(super) fn close(&mut self, relation: &Relation, traffic: f64, now: SimTime, is_watched: bool) {
        let (dead, dead_seconds) = (relation.statistics.counts().dead, relation.statistics.dead_seconds(now));
        self.note_count();
        self.closing = Closing { traffic, time: now, dead, dead_seconds, is_watched };
        (self.turn, self.creep_from) = (self.next_turn(self.turn.map_or(0, |turn| turn + 1)), traffic);
        if self.rates.dead_slope > 0.0 {
            self.rates.dead_level = dead;
        }
    }
}

fn simulated_sizes(relation: &Relation) -> impl Iterator<Item = f64> + '_ {
    std::iter::once(relation.heap.real_pages()).chain(relation.indexes.iter().map(|index| index.real_pages()))
}

//! A heap, as a few segments of pages.

mod crowding;
mod fill;
mod freeze;
mod load;
mod packing;
mod segment;
mod start;
mod vacuum;
mod write;

use vacsim_buffers::Meter;
use vacsim_heap::wal::{INSERT_RECORD_BYTES, UNLOGGED_HEADER_BYTES};

use crate::chance::{NOTHING, at_least_one, ratio};
use crate::extents::{Extent, Likeness, fit_picks, join};
use crate::population::new_rows;
use crate::recency::{Recency, Visits};
use crate::rows::{Cohort, Pick, Rows};
use crate::step::{Step, log_records};
use crate::{Action, PageDemand};
use crowding::Crowding;
pub(crate) use freeze::Births;
pub(crate) use packing::Packing;
use segment::{Rates, Segment};
pub(crate) use vacuum::{HeapScan, Orders};

/// Twice as many add about one in a hundred to the figures that agree with the pages.
const MAX_SEGMENTS: usize = 20;

#[derive(Debug)]
pub(crate) struct Heap {
    /// In the order of their blocks.
    segments: Vec<Segment>,
    pub(crate) packing: Packing,
    /// The pages up to the last one that the latest step filled. The newest rows are there.
    filled_to: f64,
    /// The pages on which statements that go through it in order have stopped. Each has been written in part.
    edge_pages: f64,
    /// The rows that got a page in the latest step, and those of them that got a new one.
    placed: f64,
    extended: f64,
}

impl Clone for Heap {
    /// Leaves room for the cuts of a step, since segments are too large to move cheaply.
    fn clone(&self) -> Self {
        let mut segments = Vec::with_capacity(2 * MAX_SEGMENTS);
        segments.extend_from_slice(&self.segments);
        Self { segments, ..*self }
    }
}

/// Tuples that need a page.
#[derive(Clone, Debug, Default)]
struct Arrivals {
    rows: Rows,
    /// Versions that die within the step, and those of them whose update changes no indexed value.
    dead: f64,
    may_be_hot: f64,
    are_updates: bool,
    /// They are not pruned in time to make room for the next, and so need more than a line pointer.
    dead_take_space: bool,
    crowding: Crowding,
}

/// What came of the writes of one step.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome {
    pub(crate) updates: f64,
    /// Those that stayed on their page.
    stayed: f64,
    pub(crate) hot_updates: f64,
    pub(crate) meter: Meter,
    /// The rows of a freshly filled page.
    pub(crate) rows_per_page: f64,
    /// The heap's pages, and the share of the rows that are written which lie in the order of their ids.
    pub(crate) pages: f64,
    pub(crate) ordered_share: f64,
    /// The share of the new tuples that went to old pages.
    pub(crate) reusing_share: f64,
    /// By how many the all-visible pages are below the mean of those at its start and its end, on average.
    pub(crate) visible_sag: f64,
    ordered_visits: f64,
    visits: f64,
    /// For each pick, the rows that have left their page so far.
    picked: Vec<Option<Cohort>>,
    moved: Arrivals,
    replaced: Arrivals,
}

impl Outcome {
    pub(crate) fn stayed_share(&self) -> f64 {
        ratio(self.stayed, self.updates)
    }

    pub(crate) fn hot_share(&self) -> f64 {
        ratio(self.hot_updates, self.updates)
    }
}

/// A heap's figures at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HeapFigures {
    pub(crate) pages: f64,
    pub(crate) visible_pages: f64,
    pub(crate) frozen_pages: f64,
    pub(crate) dead_tuples: f64,
    /// Those that the next statement on their page may prune.
    pub(crate) prunable_tuples: f64,
    pub(crate) prunable_pages: f64,
    pub(crate) dead_variance: f64,
}

impl Heap {
    pub(crate) fn pages(&self) -> f64 {
        self.segments.iter().map(Segment::pages).sum()
    }

    pub(crate) fn figures(&self) -> HeapFigures {
        let mut figures = HeapFigures::default();
        for segment in &self.segments {
            let (pages, garbage, dead_tuples) =
                (&segment.sums.pages, &segment.sums.garbage, segment.dead_tuples(&self.packing));
            figures.pages += pages.all;
            figures.visible_pages += pages.visible;
            figures.frozen_pages += pages.visible.min(pages.all - pages.unfrozen).max(0.0);
            figures.dead_tuples += dead_tuples;
            let prunable = dead_tuples - garbage.items - garbage.held;
            figures.prunable_tuples += prunable;
            if segment.sums.rates.writes > 0.0 {
                // A page is anywhere between two prunings.
                let prunable_pages = pages.all.min(prunable);
                figures.prunable_pages += prunable_pages;
                figures.dead_variance +=
                    garbage.items * segment.clump + prunable * (ratio(prunable, prunable_pages) - 1.0).max(0.0) / 3.0;
            }
        }
        figures.visible_pages *= (1.0 - figures.pages.max(1.0).recip()).powf(self.edge_pages);
        figures.frozen_pages = figures.frozen_pages.min(figures.visible_pages);
        figures
    }

    pub(crate) fn held_tuples(&self) -> f64 {
        self.segments.iter().map(|segment| segment.sums.garbage.held).sum()
    }

    /// The mean length of the live tuples, if there are any.
    pub(crate) fn mean_bytes(&self) -> Option<f64> {
        let sum = |of: fn(&Segment) -> f64| {
            self.segments.iter().map(|segment| segment.rows.count() * of(segment)).sum::<f64>()
        };
        let (first, rows) = (self.segments.first()?.tuple_bytes, sum(|_| 1.0));
        let mean = ratio(sum(|segment| segment.tuple_bytes), rows);
        (rows > NOTHING).then_some(if (mean - first).abs() < 1e-6 { first } else { mean })
    }

    /// How often the page of a write is written, each second.
    pub(crate) fn writes_per_page_s(&self) -> f64 {
        let writes = || self.segments.iter().map(|segment| (segment.sums.rates.writes, segment));
        ratio(
            writes().map(|(writes, segment)| writes * segment.per_page(writes)).sum(),
            writes().map(|(writes, _)| writes).sum(),
        )
    }

    /// Lets the statements of a step write and read.
    pub(crate) fn apply(&mut self, step: &Step<'_>) -> Outcome {
        let mut outcome =
            Outcome { rows_per_page: self.packing.rows_per_page(step.design.new_bytes), ..Outcome::default() };
        outcome.moved.are_updates = true;
        (self.filled_to, self.placed, self.extended) = (0.0, 0.0, 0.0);
        let swept = step.activity.picks.iter().filter(|pick| pick.is_sweep).map(|pick| pick.rows).fold(0.0, f64::max);
        self.edge_pages = at_least_one(step.activity.born.count()) + at_least_one(swept);
        if step.is_held && step.seconds > 0.0 {
            self.set_empty_pages_apart();
        }
        self.insert(step, &mut outcome.meter);
        for Segment { sums, .. } in self.segments.iter_mut().filter(|_| step.seconds > 0.0) {
            sums.rates = Rates { swept: sums.rates.swept, ..Rates::default() };
        }
        // A row is deleted in its turn after whatever else happens to it, wherever that has moved it.
        let comes_last = |pick: &&Pick| pick.is_sweep && step.effect(pick).action == Action::Delete;
        // But the rows that an early stage of a life deletes never reach the later ones.
        let stages = step.design.first_stage()..step.design.effects.len().saturating_sub(1);
        let comes_first = |pick: &&Pick| comes_last(pick) && stages.contains(&pick.effect);
        let all = step.activity.picks.iter().filter(|pick| step.effect(pick).reach > 0.0);
        self.meet(all.clone().filter(comes_first), step, &mut outcome);
        let picks = all.clone().filter(|pick| !comes_first(pick));
        self.meet(picks.clone().filter(|pick| !comes_last(pick)), step, &mut outcome);
        for arrivals in [std::mem::take(&mut outcome.moved), std::mem::take(&mut outcome.replaced)] {
            outcome.hot_updates += self.place(arrivals, -0.5, step, &mut outcome.meter);
        }
        self.meet(picks.clone().filter(comes_last), step, &mut outcome);
        let scans = all.filter(|pick| step.effect(pick).is_seq_scan).map(|pick| pick.rows / step.effect(pick).clump);
        self.scan_sequentially(scans.sum(), step, &mut outcome.meter);
        self.join_segments(step);
        (outcome.pages, outcome.ordered_share) = (self.pages(), ratio(outcome.ordered_visits, outcome.visits));
        outcome.reusing_share = ratio(self.placed - self.extended, self.placed);
        outcome
    }

    /// Lets time pass for what has been used so far. A step's own visits are then noted at their ages.
    pub(crate) fn pass(&mut self, seconds: f64) {
        for Segment { sums, .. } in self.segments.iter_mut().filter(|_| seconds > 0.0) {
            sums.used.pass(seconds);
            sums.changes.written.pass(seconds);
            sums.rates.swept = 0.0;
        }
    }

    /// Behind a hold, updates fill the pages that have a row, and leave the others their room.
    fn set_empty_pages_apart(&mut self) {
        for at in (0..self.segments.len()).rev() {
            if let Some(empty) = self.segments[at].take_empty_pages(&self.packing) {
                self.segments.insert(at, empty);
            }
        }
    }

    fn insert(&mut self, step: &Step<'_>, meter: &mut Meter) {
        let (design, activity) = (step.design, step.activity);
        let tuples = activity.insertions.iter().map(|insertion| insertion.rows).sum::<f64>() * design.tuples_per_row;
        let rows = Rows::of(new_rows(design, activity.born, design.tuples_per_row * activity.committed_share));
        let aborted = (tuples - rows.count()).max(0.0);
        log_records(meter, tuples, f64::from(INSERT_RECORD_BYTES - UNLOGGED_HEADER_BYTES) + design.new_bytes);
        meter.hits += tuples;
        let is_crowded = tuples > 0.0 && self.packing.fills_before_pruning(design.new_bytes);
        let crowding = if is_crowded { Crowding::of(step) } else { Crowding::default() };
        self.place(
            Arrivals { rows, dead: aborted, dead_take_space: true, crowding, ..Arrivals::default() },
            0.5,
            step,
            meter,
        );
    }

    fn meet<'a>(&mut self, picks: impl Iterator<Item = &'a Pick> + Clone, step: &Step<'_>, outcome: &mut Outcome) {
        if picks.clone().next().is_none() {
            return;
        }
        let picks = fit_picks(&mut self.segments, picks, true, step);
        outcome.picked.resize(picks.len(), None);
        for segment in &mut self.segments {
            segment.meet(&picks, step, &self.packing, outcome);
        }
        for (pick, cohort) in picks.iter().zip(outcome.picked.drain(..)) {
            let arrivals =
                if step.effect(pick).action == Action::Replace { &mut outcome.replaced } else { &mut outcome.moved };
            cohort.into_iter().for_each(|cohort| arrivals.rows.add(cohort.moved(false)));
        }
    }

    /// Statements that read the whole heap prune it, and keep it in shared buffers if it fits.
    fn scan_sequentially(&mut self, scans: f64, step: &Step<'_>, meter: &mut Meter) {
        if scans <= 0.0 {
            return;
        }
        let scans = if step.seconds > 0.0 { scans } else { 1.0 };
        for segment in &mut self.segments {
            let (pages, per_page) = (segment.pages(), if step.seconds > 0.0 { scans } else { 0.0 });
            let visits = Visits { per_page, ..Visits::in_order(pages * scans.min(1.0), pages, step.seconds) };
            step.charge(&visits, 0.0, &segment.sums.used, pages, 0.0, meter);
            meter.hits += scans * pages;
            segment.sums.used.visit(&visits);
            let reads = ratio(scans * pages, step.seconds);
            segment.sums.rates += Rates { visits: reads, reads, ..Rates::default() };
        }
    }

    fn join_segments(&mut self, step: &Step<'_>) {
        let total = |of: fn(&Segment) -> f64| self.segments.iter().map(of).sum::<f64>().max(NOTHING);
        let activity = |segment: &Segment| segment.sums.rates.visits + segment.sums.rates.swept;
        let (pages, all_activity, live) =
            (total(Segment::pages), total(activity), total(|segment| segment.rows.count()));
        let unvacuumed = total(|segment| segment.pages() - segment.sums.pages.visible);
        let (last_id, xid) = (step.activity.born.high, step.xids.1);
        let rows_per_page = self.packing.rows_per_page(step.design.new_bytes);
        let mean_rate = total(|segment| segment.sums.rates.visits) / pages;
        let likeness = |segment: &Segment| {
            let (sums, of_pages) = (&segment.sums, |amount: f64| segment.per_page(amount));
            let rate = of_pages(sums.rates.visits);
            let id_age =
                segment.rows.mean_id().filter(|_| step.design.ids_matter).map_or(0.0, |id| ratio(last_id - id, live));
            let xid_age = if sums.pages.unfrozen > NOTHING { (xid - segment.oldest_xid).max(0.0) } else { 0.0 };
            Likeness {
                weight: segment.pages() / pages
                    + activity(segment) / all_activity
                    + (segment.pages() - sums.pages.visible) / unvacuumed,
                traits: [
                    2.0 * of_pages(segment.rows.count()) * segment.tuple_bytes / rows_per_page / step.design.new_bytes,
                    of_pages(sums.garbage.items + sums.garbage.held).min(2.0 * rows_per_page) / rows_per_page,
                    of_pages(sums.pages.visible),
                    of_pages(sums.pages.offered),
                    0.5 * of_pages(sums.pages.full),
                    0.5 * of_pages(sums.pages.unfrozen),
                    2.0 * ratio(rate, rate + mean_rate),
                    2.0 * id_age / (1.0 + id_age),
                    0.5 * xid_age / (xid_age + xid.abs() / 4.0 + 1.0),
                ],
            }
        };
        join(&mut self.segments, MAX_SEGMENTS, likeness);
    }

    /// The horizon lets a share of the dead tuples go that it has kept.
    pub(crate) fn release(&mut self, share: f64) {
        for Segment { sums, .. } in &mut self.segments {
            let (pages, garbage) = (&mut sums.pages, &mut sums.garbage);
            let (tuples, hot) = (garbage.held * share, garbage.held_hot * share);
            (garbage.held, garbage.held_hot) = (garbage.held - tuples, garbage.held_hot - hot);
            garbage.items += tuples - hot;
            garbage.released += tuples;
            garbage.released_hot += hot;
            let emptied = pages.full_while_held * share;
            pages.full_while_held -= emptied;
            pages.full = (pages.full - emptied).max(0.0) * (-tuples / pages.all).exp();
            pages.settled += share * (pages.all - pages.settled);
            sums.offered_room += tuples * pages.offered / pages.all;
        }
    }

    /// Adds the pages that it uses, and returns those a second that the latest step went through in order.
    pub(crate) fn add_demand(&self, demand: &mut PageDemand) -> f64 {
        for segment @ Segment { sums, .. } in &self.segments {
            demand.add_pages(segment.pages(), segment.per_page(sums.rates.visits), &sums.used);
        }
        self.segments.iter().map(|segment| segment.sums.rates.swept).sum()
    }

    /// Notes that a share of the pages is in shared buffers, and that none has been written for so long.
    pub(crate) fn set_buffers(&mut self, resident: Option<f64>, clean_for_s: f64) {
        for Segment { sums, .. } in &mut self.segments {
            sums.used = resident.map_or(sums.used, |share| Recency::at(share * sums.pages.all, 0.0));
            sums.changes.note_checkpoint(clean_for_s);
        }
    }
}

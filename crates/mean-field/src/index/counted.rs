//! A GIN, GiST, BRIN or hash index. The page model knows only its counts too, and the same code keeps them.

use vacsim_btree::IndexStats;
use vacsim_buffers::Meter;
use vacsim_relation::{IndexWork, OtherIndex};
use vacsim_vacuum::{LookupCosts, Phase};

use crate::chance::{at_least_one, ratio};
use crate::heap::Outcome;
use crate::last_change::LastChange;
use crate::recency::{Recency, Visits};
use crate::scan::Scan;
use crate::step::Step;
use crate::{Action, PageDemand};

#[derive(Clone, Debug)]
pub(crate) struct Counted {
    pub(super) index: OtherIndex,
    /// The share of the rows that it holds.
    share: f64,
    /// The pages by which its model began larger than it was measured.
    pub(super) surplus_pages: f64,
    written: Recency,
    visits_per_s: f64,
}

impl Counted {
    pub(super) fn new(index: OtherIndex, share: f64, measured_pages: Option<f64>) -> Self {
        let surplus_pages = measured_pages.map_or(0.0, |pages| index.real_pages() - pages);
        Self { index, share, surplus_pages, written: Recency::default(), visits_per_s: 0.0 }
    }

    pub(super) fn apply(&mut self, step: &Step<'_>, heap: &Outcome, meter: &mut Meter) {
        let inserted: f64 = step.activity.insertions.iter().map(|insertion| insertion.rows).sum();
        let replacing = step.activity.picks.iter().filter(|pick| step.effect(pick).action == Action::Replace);
        let tuples = inserted + replacing.map(|pick| pick.rows).sum::<f64>() + heap.updates - heap.hot_updates;
        let (work, pages) = (self.index.add_tuples(tuples * self.share), self.index.real_pages());
        let share = at_least_one(work.changed / pages);
        let per_page = if step.seconds > 0.0 { work.changed / pages } else { 0.0 };
        let visits = Visits { seconds: step.seconds, pages: share * pages, share, per_page, ago_s: 0.0 };
        self.written.pass(step.seconds);
        step.charge(&visits, 1.0, &self.written, pages, work.content_bytes, meter);
        self.written.visit(&visits);
        self.visits_per_s = ratio(work.changed, step.seconds);
        *meter += work.meter;
    }

    /// Notes that so many tuples of the heap have come and gone.
    pub(super) fn pass_through(&mut self, tuples: f64) {
        self.index.pass_through(tuples * self.share);
    }

    /// Moves GIN's pending list into its trees.
    pub(super) fn merge_pending(&mut self, scan: &mut Scan<'_>) {
        let work = self.index.merge_all();
        self.charge(work, scan);
    }

    /// One pass of a vacuum: the bulk deletion of so many dead tuples, or else the cleanup.
    pub(super) fn vacuum(
        &mut self,
        dead: Option<(f64, LookupCosts)>,
        after_round: bool,
        heap_pages: f64,
        scan: &mut Scan<'_>,
    ) -> IndexStats {
        if dead.is_some() || !after_round {
            self.merge_pending(scan);
        }
        let work = self.index.vacuum_all(dead.map(|(tuples, _)| tuples * self.share), after_round, heap_pages);
        scan.meter.tuple_work_ns +=
            dead.map_or(0.0, |(_, lookups)| work.entries * (lookups.outside_ns + lookups.ordered_ns));
        self.charge(work, scan);
        let mut stats = IndexStats::default();
        self.index.end_pass(&mut stats);
        stats
    }

    fn charge(&mut self, work: IndexWork, scan: &mut Scan<'_>) {
        let (pages, began_s) = (self.index.real_pages(), scan.elapsed_s());
        let changes_per_s = self.visits_per_s / pages + scan.cycle_s.recip();
        let ages = self.written.after(0.0, 0.0);
        let was_written = ratio(self.written.pages, work.changed.min(pages)).min(1.0);
        let last = LastChange { written: was_written, ..LastChange::at(ages, changes_per_s) };
        let resident = if scan.buffers.keeps_s.is_finite() { was_written * ages.resident(scan.buffers) } else { 1.0 };
        scan.read(work.read, resident, 1.0);
        scan.change(work.changed.min(pages), resident, last.dirty(0.0, scan.buffers));
        scan.meter += work.meter;
        scan.points += work.meter.wal_records;
        let (logged, length_s) = ((work.changed.min(pages) - work.logged_whole).max(0.0), scan.elapsed_s() - began_s);
        scan.log_pages(Phase::VacuumIndexes, logged, work.content_bytes, last, length_s);
        self.written.visit(&Visits::in_order(work.changed.min(pages), pages, 0.0));
    }

    pub(super) fn add_demand(&self, demand: &mut PageDemand) -> f64 {
        demand.add_pages(self.index.real_pages(), self.visits_per_s / self.index.real_pages(), &self.written);
        0.0
    }
}

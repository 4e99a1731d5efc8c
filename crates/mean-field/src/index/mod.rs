//! An index of any access method.

mod btree;
mod counted;
mod keys;
mod leaves;

use vacsim_btree::IndexStats;
use vacsim_buffers::Meter;
use vacsim_relation::Contents;
use vacsim_vacuum::LookupCosts;

use crate::PageDemand;
use crate::Surroundings;
use crate::chance::ratio;
use crate::design::Design;
use crate::heap::Outcome;
use crate::population::Population;
use crate::rows::Rows;
use crate::scan::Scan;
use crate::step::Step;
use btree::BTree;
use counted::Counted;
use keys::Keys;
pub(crate) use keys::Order;

#[derive(Clone, Debug)]
pub(crate) enum Index {
    BTree(BTree),
    Counted(Box<Counted>),
}

impl Index {
    /// The index at a position, over some rows and the dead tuples of some `contents`.
    pub(crate) fn new(
        position: usize,
        design: &Design,
        population: &Population,
        contents: &Contents,
        heap_pages: f64,
    ) -> Self {
        let (given, mut rows) = (&design.relation.indexes[position], Rows::default());
        for (stages, of_age) in population.by_age() {
            rows.add_all(&of_age.scaled(design.tuples_per_row * design.ages[stages].indexed[position]));
        }
        let share = given.definition().share();
        let (dead, pages) =
            ((contents.dead - contents.hot_dead) * share, contents.index_pages.get(position).copied().flatten());
        if let Some(other) = given.other() {
            let mut index = other.clone();
            index.build(rows.count() + dead, pages, heap_pages);
            return Self::Counted(Box::new(Counted::new(index, share, pages)));
        }
        let pages = pages.unwrap_or_else(|| given.pages_for(rows.count() + dead, heap_pages));
        let keys = Keys::new(given, design.relation.definition(), design.orders[position]);
        let deleted_share = contents.index_deleted_shares.get(position).copied().unwrap_or(0.0);
        Self::BTree(BTree::new(position, keys, rows, dead, pages, deleted_share))
    }

    pub(crate) fn pages(&self) -> f64 {
        match self {
            Self::BTree(tree) => tree.pages,
            Self::Counted(counted) => counted.index.real_pages() - counted.surplus_pages,
        }
    }

    /// Its pages after REINDEX, for so many rows. It holds the same share of those as of the `present` ones.
    pub(crate) fn packed_pages(&self, given: &vacsim_relation::Index, rows: f64, present: f64, heap_pages: f64) -> f64 {
        match self {
            Self::BTree(tree) if given.definition().predicate.is_some() => {
                given.pages_for(rows * ratio(tree.live_entries(), present), heap_pages)
            }
            Self::BTree(_) => given.pages_for(rows.round(), heap_pages),
            Self::Counted(counted) => counted.index.packed_pages(rows * given.definition().share(), heap_pages),
        }
    }

    /// The entries that a vacuum would remove or find held, if it is a B-tree.
    pub(crate) fn dead_entries(&self) -> f64 {
        if let Self::BTree(tree) = self { tree.dead_entries() } else { 0.0 }
    }

    /// Lets the statements of a step add and end entries, given how they fared in the `heap`.
    pub(crate) fn apply(&mut self, step: &Step<'_>, heap: &Outcome, meter: &mut Meter) {
        match self {
            Self::BTree(tree) => tree.apply(step, heap, meter),
            Self::Counted(counted) => counted.apply(step, heap, meter),
        }
    }

    /// The horizon lets a share of the dead tuples go that it has kept.
    pub(crate) fn release(&mut self, share: f64) {
        self.tree().into_iter().for_each(|tree| tree.release(share));
    }

    /// Prices one of so many `rounds` over so many pages of all indexes, which remove so many dead tuples in all.
    pub(crate) fn bulk_delete(
        &mut self,
        tuples: f64,
        rounds: (f64, f64),
        lookups: LookupCosts,
        scan: &mut Scan<'_>,
    ) -> IndexStats {
        match self {
            Self::BTree(tree) => tree.bulk_delete(rounds, lookups, scan),
            Self::Counted(counted) => counted.vacuum(Some((tuples, lookups)), false, 0.0, scan),
        }
    }

    /// Prices the cleanup, and returns the index's line of the log entry if that scans it.
    pub(crate) fn clean_up(&mut self, after_round: bool, heap_pages: f64, scan: &mut Scan<'_>) -> Option<IndexStats> {
        scan.meter.hits += 1.0;
        if let Self::Counted(counted) = self { Some(counted.vacuum(None, after_round, heap_pages, scan)) } else { None }
    }

    /// What an automatic ANALYZE does to it.
    pub(crate) fn after_analyze(&mut self, scan: &mut Scan<'_>) {
        if let Self::Counted(counted) = self {
            counted.merge_pending(scan);
        }
    }

    /// Ends a vacuum that has removed the marked entries. See [`BTree::end_vacuum`].
    pub(crate) fn end_vacuum(&mut self, around: &Surroundings, recycles_at_once: bool) {
        self.tree().into_iter().for_each(|tree| tree.end_vacuum(around, recycles_at_once));
    }

    pub(crate) fn cancel_vacuum(&mut self) {
        self.tree().into_iter().for_each(BTree::cancel_vacuum);
    }

    pub(crate) fn mark_for_vacuum(&mut self) {
        self.tree().into_iter().for_each(BTree::mark_for_vacuum);
    }

    /// Lets its leaves wander as they would in so many seconds.
    pub(crate) fn age(&mut self, seconds: f64) {
        self.tree().into_iter().for_each(|tree| tree.age(seconds));
    }

    /// Its pages, unless it is a B-tree. Those of the others can be kept up to date in a rerun.
    pub(crate) fn counted_pages(&self) -> f64 {
        if let Self::Counted(_) = self { self.pages() } else { 0.0 }
    }

    /// Notes that so many tuples of the heap have come and gone in a rerun.
    pub(crate) fn pass_through(&mut self, tuples: f64) {
        if let Self::Counted(counted) = self {
            counted.pass_through(tuples);
        }
    }

    /// Whether an ANALYZE would find a pending list to merge.
    pub(crate) fn has_pending(&self) -> bool {
        matches!(self, Self::Counted(counted) if counted.index.has_pending())
    }

    /// Adds the pages that it uses, and returns those a second that the latest step went through in order.
    pub(crate) fn add_demand(&self, demand: &mut PageDemand) -> f64 {
        match self {
            Self::BTree(tree) => tree.add_demand(demand),
            Self::Counted(counted) => counted.add_demand(demand),
        }
    }

    /// Notes that a share of the pages is in shared buffers, and that none has been written for so long.
    pub(crate) fn set_buffers(&mut self, resident: Option<f64>, clean_for_s: f64) {
        self.tree().into_iter().for_each(|tree| tree.set_buffers(resident, clean_for_s));
    }

    fn tree(&mut self) -> Option<&mut BTree> {
        if let Self::BTree(tree) = self { Some(tree) } else { None }
    }
}

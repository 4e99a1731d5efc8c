//! A table with both of its models, and what can be read of it under either.

use vacsim_pg::{SimTime, Xid};
use vacsim_relation::{Layout, Relation, Writes};

use super::allowance::Size;
use super::budget::Budgets;
use super::counts::FixedCounts;
use super::cycles::{CycleModel, Cycles, Progress};
use super::probes::Probes;
use crate::flow::Flow;
use crate::ids::RelKind;
use crate::plan::Plan;
use crate::report::Sampling;
use crate::table::{NewTable, PageModel, SkippedRows};
use crate::workload::Workloads;
use crate::world::World;

/// The model that moves a table on at present. The other keeps its state meanwhile.
#[derive(Clone, Copy, Debug)]
pub(super) enum TableModel {
    Detailed(Purpose),
    Extrapolated(Skip),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Its cycles are recorded. At a fixed scale this never ends.
    Probe,
    /// One vacuum is simulated, because no recorded one could stand in for it.
    OneVacuum,
}

/// A stretch of extrapolated time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Skip {
    /// The next XID when it began, and the time.
    pub(super) first_xid: Xid,
    pub(super) began: SimTime,
    /// How far the counters have been brought.
    pub(super) reached: Progress,
    /// The traffic when it began, and by [`RelKind`] at the latest vacuum that the miniature has missed.
    pub(super) first_traffic: f64,
    pub(super) vacuumed_traffic: [Option<f64>; 2],
    /// The bytes of WAL a second that the server has been told of.
    pub(super) wal_rate: f64,
}

/// A table or partition, with both of its models.
pub(crate) struct Table {
    pub(crate) pages: PageModel,
    pub(super) cycles: CycleModel,
    /// What was learnt of other mixes of traffic since anything else disturbed it, the latest first.
    pub(super) earlier_mixes: Vec<CycleModel>,
    pub(super) model: TableModel,
    pub(super) probes: Probes,
    /// Its rate is 1 while the table is extrapolated.
    pub(super) skipped: Flow,
    pub(super) max_weight: f64,
    /// The dead rows that its last two vacuums met, since anything disturbed it.
    pub(super) dead_before_vacuums: [f64; 2],
    pub(super) counts: FixedCounts,
    /// By [`RelKind`], the real pages of the heap and then of each index when the clock started.
    start_sizes: Vec<Vec<f64>>,
    pub(super) rebuilds: u32,
    /// Vacuums that achieved nothing, and repeated a simulated one although the table was detailed.
    pub(super) futile_repeats: u64,
    /// With those of its TOAST table.
    pub(super) tuples_per_row: f64,
}

impl Table {
    pub(crate) fn create(
        new: NewTable,
        plan: &Plan,
        budgets: &Budgets,
        workloads: &Workloads,
        world: &mut World,
    ) -> Self {
        let (mut allowance, given) = (budgets.allowance(new, plan, world.now), &plan.tables[new.family]);
        let mut contents = RelKind::ALL.map(|kind| given.contents(kind, new.share));
        let pages = contents.iter().flat_map(|contents| contents.index_pages.iter().chain([&contents.heap_pages]));
        let size = Size { live: contents[0].rows, dead: contents[0].dead, pages: pages.flatten().sum(), held_s: 0.0 };
        let weight = allowance.weight(size, 1.0);
        contents[0].min_rows = allowance.min_live_rows(weight, size);
        let pages = new.load(&contents[0], weight, budgets.oldest_holder_age, plan, workloads, world);
        allowance.periods.routine = allowance.periods.routine.max(pages.longest_batch_interval());
        let mut cycles = CycleModel { relations: vec![Cycles::default(); pages.states.len()], ..CycleModel::default() };
        for ((cycles, relation), contents) in cycles.relations.iter_mut().zip(pages.relations()).zip(&contents) {
            cycles.note_build(relation, contents);
        }
        let mut table = Self {
            cycles,
            earlier_mixes: Vec::new(),
            model: TableModel::Detailed(Purpose::Probe),
            probes: Probes::new(allowance),
            skipped: Flow::default(),
            max_weight: weight,
            dead_before_vacuums: [0.0; 2],
            counts: FixedCounts::of(given, plan),
            start_sizes: Vec::new(),
            rebuilds: 0,
            futile_repeats: 0,
            tuples_per_row: 1.0 + Layout::new(&given.definition).chunks_per_row() as f64,
            pages,
        };
        table.note_start();
        table
    }

    pub(super) fn note_start(&mut self) {
        self.start_sizes = self.pages.kinds().map(|kind| self.sizes(kind).collect()).collect();
        for (cycles, relation) in self.cycles.relations.iter_mut().zip(self.pages.relations()) {
            cycles.removed = -relation.dead_rows() - relation.live_rows();
        }
    }

    #[inline]
    pub(crate) fn is_extrapolated(&self) -> bool {
        matches!(self.model, TableModel::Extrapolated(_))
    }

    pub(super) fn relations(&self) -> impl Iterator<Item = (&Relation, &Cycles)> {
        self.pages.relations().zip(&self.cycles.relations)
    }

    /// The real pages of a relation's heap and then of each index.
    pub(crate) fn sizes(&self, kind: RelKind) -> impl Iterator<Item = f64> + '_ {
        self.cycles.relations[kind.index()].sizes(self.pages.get(kind).0)
    }

    /// The same when the clock started, or when the table was created.
    pub(crate) fn start_sizes(&self, kind: RelKind) -> &[f64] {
        &self.start_sizes[kind.index()]
    }

    /// Whether it has been a miniature, or it or a vacuum of it has been extrapolated.
    pub(super) fn is_sampled(&self) -> bool {
        self.max_weight > 1.0 || self.probes.count > 1 || self.futile_repeats > 0 || self.is_extrapolated()
    }

    /// The shortcuts that it has got so far, without their error.
    pub(super) fn shortcuts(&self, now: SimTime) -> Sampling {
        let skipped_share = if now > SimTime::ZERO { self.skipped.at(now) / now.as_secs_f64() } else { 0.0 };
        Sampling {
            scale: self.max_weight,
            skipped_share,
            probes: self.probes.count,
            effort: self.probes.spent as u64,
            ..Sampling::default()
        }
    }

    /// The rows written to a relation so far.
    pub(crate) fn writes(&self, kind: RelKind, now: SimTime) -> Writes {
        let simulated = self.pages.get(kind).0.statistics.writes;
        if kind == RelKind::Main && self.is_sampled() { self.counts.correct(simulated, now) } else { simulated }
    }

    /// Notes that the heap, or only the indexes, have been written anew.
    pub(crate) fn note_rewrite(&mut self, of_heap: bool) {
        let forget = if of_heap { Cycles::forget_growth } else { Cycles::forget_index_growth };
        self.cycles.relations.iter_mut().for_each(forget);
    }

    /// Brings the counters up to the present, if the table is extrapolated.
    pub(super) fn extrapolate(&mut self, now: SimTime) {
        let TableModel::Extrapolated(skip) = &mut self.model else { return };
        let present = Progress { traffic: self.pages.traffic.at(now), time: now };
        let from = std::mem::replace(&mut skip.reached, present);
        if from == present {
            return;
        }
        let traffic = present.traffic - from.traffic;
        let (rates, main_rows) = (&self.cycles.relations[0].rates, self.pages.relation.live_rows());
        let limited = self.pages.skip_rows(rates.writes * traffic, (now - from.time).as_secs_f64(), now);
        let was_filling = rates.live > rates.writes.inserts / 2.0;
        self.cycles.has_filled |= was_filling && limited.is_some_and(|rows| rows.gained < rates.live * traffic / 2.0);
        self.pages.process.meter += self.cycles.meter * traffic;
        self.pages.walks.picks += self.cycles.walks.picks * traffic;
        self.pages.walks.entries += self.cycles.walks.entries * traffic;
        for kind in self.pages.kinds() {
            let (relation, state) = self.pages.get_mut(kind);
            let cycles = &mut self.cycles.relations[kind.index()];
            let of_toast = |rows: SkippedRows| SkippedRows {
                writes: cycles.rates.writes * traffic,
                gained: rows.gained * relation.live_rows() / main_rows.max(1.0),
            };
            let limited = if kind == RelKind::Main { limited } else { limited.map(of_toast) };
            cycles.extrapolate(relation, from, present, limited);
            if traffic != 0.0 {
                state.idle_vacuums = 0;
            }
        }
    }
}

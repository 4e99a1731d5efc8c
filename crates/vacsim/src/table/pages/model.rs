//! The pages as a [`TableModel`].

use vacsim_buffers::Meter;
use vacsim_pg::SimTime;
use vacsim_relation::{Class, Counts, Relation};
use vacsim_vacuum::{Analyze, Context, Position, Request, Vacuum, VacuumReport};

use super::Pages;
use crate::ids::{RelKind, StreamId};
use crate::queue::Ticket;
use crate::report::{Sampling, TableReport};
use crate::table::error;
use crate::table::model::{Figures, History, NewHold, Rebuild, Shift, Statistics, StepWrite, TableModel, Work};
use crate::workload::{LifeStream, WorkloadStream};
use crate::world::World;

impl TableModel for Pages {
    fn relation(&self, kind: RelKind) -> &Relation {
        self.get(kind)
    }

    fn class(&self, kind: RelKind) -> &Class {
        &self.get(kind).class
    }

    fn class_mut(&mut self, kind: RelKind) -> &mut Class {
        &mut self.get_mut(kind).class
    }

    fn advance_to(&mut self, kind: RelKind, now: SimTime, all: bool) {
        self.get_mut(kind).statistics.collect(now, all);
        self.note_visibility(kind, now);
    }

    fn statistics(&mut self, kind: RelKind, _now: SimTime) -> Statistics {
        let relation = self.get(kind);
        let [pages, visible_pages] = [relation.heap.blocks(), relation.heap.visibility().visible_pages()]
            .map(|blocks| f64::from(blocks) * relation.weight());
        Statistics { dead_deviation: 0.0, counts: relation.statistics.counts(), pages, visible_pages }
    }

    fn set_counts(&mut self, kind: RelKind, counts: Counts, reltuples: Option<f64>, now: SimTime) {
        let relation = self.get_mut(kind);
        if let Some(reltuples) = reltuples {
            relation.update_class(relation.heap.real_pages().round(), reltuples);
        }
        if counts != relation.statistics.counts() {
            relation.statistics.collect(now, true);
            relation.statistics.set(counts, now);
        }
    }

    fn next_due(&mut self, kind: RelKind, _limits: Counts, _now: SimTime) -> SimTime {
        if self.get(kind).statistics.has_pending() { SimTime::ZERO } else { SimTime::NEVER }
    }

    /// It is assessed whenever its statistics change.
    fn due_since(&self, _kind: RelKind, _limits: Counts, _since: SimTime, now: SimTime) -> SimTime {
        now
    }

    fn report_delay(&self, _world: &World) -> SimTime {
        SimTime::ZERO
    }

    fn set_rates(&mut self, rates: &[f64], can_write: bool, world: &mut World) {
        self.set_stream_rates(rates, world);
        self.schedule_life(can_write, world);
    }

    /// Each transaction looks at the horizon by itself.
    fn meet_hold(&mut self, _hold: Option<NewHold>, _threshold: f64, _world: &mut World) {}

    /// Its pages are in shared buffers one by one.
    fn meet_checkpoint(&mut self, _resident: Option<f64>, _world: &mut World) {}

    fn write(&mut self, StepWrite { plan, ids, .. }: StepWrite<'_>, world: &mut World) -> Meter {
        let work = self.run_step(plan, ids, world);
        for kind in self.kinds() {
            self.get_mut(kind).statistics.end_session(world.now);
            self.note_visibility(kind, world.now);
        }
        work
    }

    fn ids(&mut self, _world: &mut World) -> f64 {
        self.relation.ids().1 as f64 * self.relation.weight()
    }

    fn set_fillfactor(&mut self, fillfactor: u32, _world: &mut World) {
        self.relation.set_fillfactor(fillfactor);
    }

    fn meet_settings(&mut self, world: &mut World) {
        self.relation.set_rules(world.server.rules);
    }

    fn rebuild(&mut self, how: Rebuild, world: &mut World) {
        self.write_anew(how, &mut world.server);
    }

    fn begin_vacuum(&mut self, kind: RelKind, request: Request, resumed: Option<Position>, shift: Shift<'_>) -> Work {
        if kind == RelKind::Main && self.relation.weight() > 1.0 {
            let rows_per_cycle = self.relation.statistics.counts().inserted / self.relation.weight();
            self.streams.iter_mut().for_each(|stream| stream.fit_windows(rows_per_cycle));
        }
        let context = &mut context(self.get_mut(kind), shift);
        let mut vacuum = Vacuum::begin(request, context);
        resumed.into_iter().for_each(|position| vacuum.resume_at(position, context));
        Work::Vacuum(Box::new(vacuum))
    }

    fn end_vacuum(&mut self, kind: RelKind, work: &mut Work, report: &mut VacuumReport, world: &mut World) -> f64 {
        let Work::Vacuum(vacuum) = work else { unreachable!("a vacuum ends in the model that began it") };
        self.note_visibility(kind, world.now);
        *report = std::mem::take(&mut vacuum.report);
        vacuum.truncation_lock_s
    }

    fn begin_analyze(&mut self, kind: RelKind, seed: u64, _threshold: f64, shift: Shift<'_>) -> Work {
        let database = self.database.index();
        Work::Analyze(Box::new(Analyze::begin(database, seed, &mut context(self.get_mut(kind), shift))))
    }

    /// Its last step has done all.
    fn end_analyze(&mut self, _kind: RelKind, _elapsed_s: f64, _world: &mut World) {}

    fn cancel(&mut self, kind: RelKind, work: Work, world: &mut World) {
        match work {
            Work::Vacuum(vacuum) => vacuum.cancel(self.get_mut(kind)),
            Work::Analyze(analyze) => analyze.cancel(&mut world.server.transactions),
            Work::Replay(_) | Work::Priced { .. } => {}
        }
    }

    fn start_clock(&mut self) {
        self.kinds().for_each(|kind| self.get_mut(kind).statistics.start());
    }

    fn figures(&mut self, kind: RelKind, _now: SimTime) -> Figures {
        let relation = self.get(kind);
        let is_queue = self.streams.iter().any(WorkloadStream::picks_oldest)
            || self.life.as_ref().is_some_and(LifeStream::picks_oldest);
        Figures {
            heap_pages: self.heap_pages(kind),
            index_pages: relation.indexes.iter().map(|index| index.real_pages()).sum(),
            live_rows: relation.live_rows(),
            dead_rows: relation.dead_rows(),
            visible_share: self.visible[kind.index()].rate,
            queue_walk: (is_queue && kind == RelKind::Main).then_some(self.walks.last),
        }
    }

    fn take_dead_peak(&mut self, kind: RelKind, _now: SimTime) -> f64 {
        self.get_mut(kind).statistics.take_dead_peak()
    }

    fn history(&mut self, kind: RelKind, now: SimTime) -> History {
        let statistics = &self.get(kind).statistics;
        History {
            writes: statistics.writes,
            dead_seconds: statistics.dead_seconds(now),
            visible_seconds: self.visible[kind.index()].at(now),
            walks: if kind == RelKind::Main { self.walks } else { Default::default() },
        }
    }

    fn workload_io(&mut self, _now: SimTime) -> Meter {
        self.process.meter
    }

    fn sizes(&mut self, kind: RelKind, _now: SimTime) -> Vec<(f64, f64)> {
        let relation = self.get(kind);
        let packed_pages = relation.packed_pages();
        let indexes = relation
            .indexes
            .iter()
            .map(|index| (index.real_pages(), index.packed_pages(relation.live_rows(), packed_pages)));
        std::iter::once((self.heap_pages(kind), packed_pages)).chain(indexes).collect()
    }

    fn sampling(&self, report: &TableReport) -> Sampling {
        let scale = self.relation.weight();
        Sampling {
            scale,
            skipped_share: 0.0,
            probes: 1,
            effort: self.rows_worked_on,
            error: error::of_miniature(scale, report),
        }
    }

    #[inline]
    fn pages(&mut self, kind: RelKind) -> Option<&mut Relation> {
        Some(self.get_mut(kind))
    }

    #[inline]
    fn awaits(&self, stream: StreamId, ticket: Ticket) -> Option<bool> {
        match self.streams.get(stream) {
            Some(stream) => (stream.ticket == ticket).then_some(stream.writes),
            None => self.life.as_ref().filter(|life| life.ticket == ticket).map(|_| true),
        }
    }

    #[inline]
    fn arrive(&mut self, stream: StreamId, world: &mut World) -> bool {
        let has_reported = self.run_transaction(stream, world);
        self.kinds().filter(|_| has_reported).for_each(|kind| self.note_visibility(kind, world.now));
        has_reported
    }
}

fn context<'a>(relation: &'a mut Relation, Shift { backend, conditions, world }: Shift<'a>) -> Context<'a> {
    Context { backend, relation, server: &mut world.server, conditions }
}

//! The mean field as a [`TableModel`].

use vacsim_buffers::Meter;
use vacsim_mean_field::{Rewrite, Workplace, xid_number};
use vacsim_pg::SimTime;
use vacsim_relation::{Class, Counts, Relation};
use vacsim_vacuum::{Position, Replay, Request, VacuumReport};

use super::MeanFields;
use super::describe::{Source, bulk};
use crate::ids::RelKind;
use crate::report::{Sampling, TableReport};
use crate::table::error::{self, Shape};
use crate::table::model::{
    Figures, History, IdRange, NewHold, Rebuild, Shift, Statistics, StepWrite, TableModel, Work,
};
use crate::workload::QueueWalks;
use crate::world::World;

/// A table follows the snapshot of its own ANALYZE if that takes so long, and keeps such a share of the dead tuples
/// that make it due or a version on most pages. Any other is one of many brief holds.
const FOLLOWED_SHARE: f64 = 0.15;
const FOLLOWED_FROM_S: f64 = 3.0;
/// The period of a change that only follows from another, such as the end of a hold.
const PART_OF_ANOTHER: Option<f64> = Some(0.0);

impl TableModel for MeanFields {
    fn relation(&self, kind: RelKind) -> &Relation {
        self.get(kind).relation()
    }

    fn class(&self, kind: RelKind) -> &Class {
        &self.get(kind).class
    }

    fn class_mut(&mut self, kind: RelKind) -> &mut Class {
        &mut self.get_mut(kind).class
    }

    /// Its statistics are a function of the time.
    fn advance_to(&mut self, _kind: RelKind, _now: SimTime, _all: bool) {}

    fn statistics(&mut self, kind: RelKind, now: SimTime) -> Statistics {
        let field = self.get_mut(kind);
        let reading = field.reading(now);
        Statistics {
            counts: field.counts(&reading),
            dead_deviation: field.dead_deviation(&reading, now),
            pages: reading.heap_pages,
            visible_pages: reading.visible_pages,
        }
    }

    fn set_counts(&mut self, kind: RelKind, counts: Counts, reltuples: Option<f64>, now: SimTime) {
        let field = self.get_mut(kind);
        let reading = field.reading(now);
        reltuples.into_iter().for_each(|reltuples| field.update_class(reading.heap_pages.round(), reltuples, &reading));
        field.set_counts(counts, now);
    }

    fn next_due(&mut self, kind: RelKind, limits: Counts, now: SimTime) -> SimTime {
        self.get_mut(kind).quiet_until(limits, now)
    }

    fn due_since(&self, kind: RelKind, limits: Counts, since: SimTime, now: SimTime) -> SimTime {
        self.get(kind).above_since(limits, since).map_or(now, |then| then.min(now))
    }

    /// Its counters move all the time, but a backend's next report is half an interval away on average.
    fn report_delay(&self, world: &World) -> SimTime {
        SimTime::from_millis(world.server.rules.stats_interval_ms / 2)
    }

    fn set_rates(&mut self, rates: &[f64], can_write: bool, world: &mut World) {
        let of_source = |source: &Source| {
            if let Source::Stream { position, rows } = source { rates[*position] * rows } else { 0.0 }
        };
        let (rows_per_s, now): (Vec<f64>, SimTime) = (self.sources.iter().map(of_source).collect(), world.now);
        self.rows_per_s = rows_per_s.iter().sum();
        let around = self.place.surroundings(world);
        for member in &mut self.relations {
            if member.field.set_traffic(&rows_per_s, can_write, now, around) {
                member.publish(world);
            }
        }
        self.meet_buffers(world);
    }

    fn feels(&self, stream: usize, transactions: f64) -> bool {
        let rows = |source: &Source| match source {
            Source::Stream { position, rows } if *position == stream => *rows,
            _ => 0.0,
        };
        self.get(RelKind::Main).feels_batch(transactions * self.sources.iter().map(rows).sum::<f64>())
    }

    fn meet_hold(&mut self, hold: Option<NewHold>, threshold: f64, world: &mut World) {
        let (is_noticed, every_s) = match hold {
            Some(hold) => (self.follows(hold, threshold, world.now), hold.every.map(SimTime::as_secs_f64)),
            None => (self.relations.iter().any(|member| member.field.is_held()), PART_OF_ANOTHER),
        };
        if is_noticed {
            let now = world.now;
            self.change(world, |field, around| field.meet_again(every_s, now, around));
        }
        self.meet_buffers(world);
    }

    fn meet_checkpoint(&mut self, resident: Option<f64>, world: &mut World) {
        let now = world.now;
        self.change(world, |field, around| field.set_buffers(resident, now, around));
    }

    fn write(&mut self, StepWrite { step, plan, ids, every }: StepWrite<'_>, world: &mut World) -> Meter {
        let statement =
            self.sources.iter().position(|source| *source == Source::Step(step)).expect("a table knows its steps");
        let (now, every_s, mut work) = (world.now, every.map(SimTime::as_secs_f64), Meter::default());
        let heap_ids = self.get(RelKind::Main).last_id();
        self.change(world, |field, around| {
            // A heap and its TOAST table rerun different stretches, in which neither counts ids.
            let ids = IdRange { in_all: ids.in_all - heap_ids + field.last_id(), ..ids };
            work += field.write(statement, bulk(plan, ids, now), every_s, now, around);
        });
        world.server.transactions.consume(1);
        world.server.storage.add_wal(work.wal_bytes);
        work
    }

    fn ids(&mut self, world: &mut World) -> f64 {
        let now = world.now;
        self.change(world, |field, around| field.meet_again(PART_OF_ANOTHER, now, around));
        self.get(RelKind::Main).last_id()
    }

    fn set_fillfactor(&mut self, fillfactor: u32, world: &mut World) {
        let around = self.place.surroundings(world);
        self.get_mut(RelKind::Main).set_fillfactor(fillfactor, world.now, around);
    }

    fn meet_settings(&mut self, world: &mut World) {
        let (rules, now) = (world.server.rules, world.now);
        self.change(world, |field, around| field.set_rules(rules, now, around));
    }

    fn rebuild(&mut self, how: Rebuild, world: &mut World) {
        let now = world.now;
        self.change(world, |field, around| {
            let heap = match how {
                Rebuild::Indexes => None,
                Rebuild::Concurrently => Some(Rewrite::Concurrent),
                Rebuild::Exclusively => Some(Rewrite::Exclusive { relfrozenxid: field.class.relfrozenxid }),
                Rebuild::Empty => Some(Rewrite::Truncate),
            };
            field.rewrite(heap, now, around);
        });
    }

    fn begin_vacuum(&mut self, kind: RelKind, request: Request, resumed: Option<Position>, shift: Shift<'_>) -> Work {
        let member = &mut self.relations[kind.index()];
        member.vacuums += 1;
        // The pages that it uses change as its rows move, and so ever more slowly.
        if member.vacuums >= member.publishes_at {
            member.publishes_at = member.vacuums + 1 + member.vacuums / 4;
            self.relations.iter_mut().for_each(|member| member.publish(shift.world));
        }
        self.relations.iter_mut().for_each(|member| member.republish(shift.world));
        let (place, world) = (self.place, &*shift.world);
        let member = &mut self.relations[kind.index()];
        if member.field.is_queue() {
            member.longest_walk = member.longest_walk.max(member.field.known_queue_walk(world.now));
        }
        let ledger = member.field.begin_vacuum(&request, workplace(&shift), world.now, || place.surroundings(world));
        let mut replay = Replay::new(ledger);
        resumed.into_iter().for_each(|position| replay.resume_at(position));
        Work::Priced { replay, has_tripped: false }
    }

    fn end_vacuum(&mut self, kind: RelKind, work: &mut Work, report: &mut VacuumReport, world: &mut World) -> f64 {
        let Work::Priced { replay, has_tripped } = work else {
            unreachable!("a vacuum ends in the model that began it")
        };
        let (place, member) = (self.place, &mut self.relations[kind.index()]);
        let lock_s =
            member.field.end_vacuum(report, *has_tripped, &world.server, world.now, || place.surroundings(world));
        replay.fill(report);
        lock_s
    }

    fn begin_analyze(&mut self, kind: RelKind, _seed: u64, threshold: f64, shift: Shift<'_>) -> Work {
        self.relations.iter_mut().for_each(|member| member.republish(shift.world));
        let (place, world) = (self.place, &*shift.world);
        let ledger = self.get_mut(kind).begin_analyze(workplace(&shift), world.now, || place.surroundings(world));
        let length_s = shift.conditions.throttle.seconds(&ledger.total, &world.server);
        if length_s > FOLLOWED_FROM_S
            && (length_s * self.rows_per_s > FOLLOWED_SHARE * threshold
                || length_s * self.get(kind).writes_per_page_s() > 0.5)
        {
            let now = world.now;
            self.place.analyzed_from = Some(xid_number(world.server.transactions.next()));
            let every_s = Some((now - self.place.analyzed_at).as_secs_f64());
            self.change(shift.world, |field, around| field.meet_again(every_s, now, around));
        }
        self.place.analyzed_at = shift.world.now;
        Work::Replay(Replay::new(ledger))
    }

    fn end_analyze(&mut self, kind: RelKind, elapsed_s: f64, world: &mut World) {
        let around = self.place.analyzed_from.take().map(|_| self.place.surroundings(world));
        self.get_mut(kind).end_analyze(world.now, around);
        world.note_snapshot(self.place.database, elapsed_s);
        if around.is_some() {
            self.place.followed.add(elapsed_s, world.now);
            self.meet_hold(None, 0.0, world);
        }
        world.server.transactions.consume(1);
    }

    fn cancel(&mut self, kind: RelKind, work: Work, world: &mut World) {
        self.place.analyzed_from.take_if(|_| matches!(work, Work::Replay(_)));
        if matches!(work, Work::Priced { .. }) {
            let around = self.place.surroundings(world);
            self.get_mut(kind).cancel_vacuum(world.now, around);
        }
    }

    fn start_clock(&mut self) {
        self.relations.iter_mut().for_each(|member| member.field.start_clock());
    }

    fn figures(&mut self, kind: RelKind, now: SimTime) -> Figures {
        let field = self.get_mut(kind);
        let reading = field.reading(now);
        Figures {
            heap_pages: reading.heap_pages,
            index_pages: reading.index_pages,
            live_rows: reading.live,
            dead_rows: reading.dead,
            visible_share: reading.visible_share(),
            queue_walk: field.is_queue().then_some(reading.queue_walk),
        }
    }

    fn take_dead_peak(&mut self, kind: RelKind, now: SimTime) -> f64 {
        self.get_mut(kind).take_dead_peak(now)
    }

    fn history(&mut self, kind: RelKind, now: SimTime) -> History {
        let member = &mut self.relations[kind.index()];
        let (totals, last) = (member.field.totals(now), member.field.reading(now).queue_walk);
        History {
            writes: totals.writes,
            dead_seconds: totals.dead_seconds,
            visible_seconds: totals.visible_seconds,
            walks: QueueWalks {
                picks: totals.queue_picks,
                entries: totals.walked_entries,
                last,
                peak: member.longest_walk.max(last),
            },
        }
    }

    fn workload_io(&mut self, now: SimTime) -> Meter {
        let mut all = Meter::default();
        self.relations.iter_mut().for_each(|member| all += member.field.totals(now).meter);
        all
    }

    fn sizes(&mut self, kind: RelKind, now: SimTime) -> Vec<(f64, f64)> {
        let field = self.get_mut(kind);
        let (reading, packed_pages) = (field.reading(now), field.packed_pages(now));
        std::iter::once((reading.heap_pages, packed_pages)).chain(field.index_sizes(now, packed_pages)).collect()
    }

    fn sampling(&self, report: &TableReport) -> Sampling {
        let main = &self.relations[RelKind::Main.index()];
        let shape = Shape {
            goes_by_age: main.field.goes_by_age(),
            has_growing_rows: main.field.has_growing_rows(),
            has_toast: self.relations.len() > 1,
            is_partition: main.is_partition,
        };
        Sampling { scale: 1.0, skipped_share: 1.0, probes: 0, effort: 0, error: error::of_mean_field(shape, report) }
    }
}

fn workplace<'a>(shift: &'a Shift<'_>) -> Workplace<'a> {
    let conditions = &shift.conditions;
    Workplace {
        server: &shift.world.server,
        throttle: conditions.throttle,
        table_busy: conditions.table_busy,
        free_workers: conditions.free_workers,
    }
}

//! The scenario's steps. An insert, update or delete step takes no time, however many rows it changes.

use vacsim_buffers::Process;
use vacsim_heap::{Reader, Writer};
use vacsim_pg::{Setting, SimTime};
use vacsim_relation::{Relation, Session, mix, unit};
use vacsim_xact::Stamp;

use super::Engine;
use super::agenda::Happening;
use super::define::positions;
use crate::Event;
use crate::scenario::{Action, Filter, Step};

const READ_RING_PAGES: f64 = 32.0;
/// Process slots of a server beyond `max_connections`, by which the wide ring is limited.
const OTHER_PROCESSES: f64 = 74.0;
/// The backend of steps, apart from those of workloads.
const BACKEND: usize = 0;

/// A filter on the simulated ids of one table, whose real ids follow `ids_before` others.
fn selector(
    filter: Filter,
    relation: &Relation,
    ids_before: f64,
    ids_in_all: f64,
    seed: u64,
) -> impl Fn(u64) -> bool + use<> {
    let weight = relation.weight();
    let edge = move |real_id: f64| ((real_id - ids_before) / weight).round().max(0.0) as u64;
    let ids = relation.ids().1;
    move |id| match filter {
        Filter::All => true,
        Filter::First(last) => id <= edge(last as f64),
        Filter::After(last) => id > edge(last as f64),
        Filter::Keep(newest) => id <= edge(ids_in_all - newest as f64),
        // A period that the miniature cannot hold often enough shrinks with it.
        Filter::Every { every, take } if weight > 1.0 && every > ids / 16 => {
            ((id as f64 * weight) as u64 + ids_before as u64) % every < take
        }
        Filter::Every { every, take } => (id + ids_before as u64) % every < take,
        Filter::Random(share) => unit(mix(seed ^ id)) < share,
    }
}

impl Engine {
    pub(super) fn run_timed_step(&mut self, position: usize) {
        let step = &self.scenario.steps[position];
        match step.every.map(|every| self.now + every).filter(|next| step.until.is_none_or(|until| *next < until)) {
            Some(next) => drop(self.agenda.schedule(next, Happening::Step(position as u32))),
            None => self.steps_ahead -= 1,
        }
        self.emit(|_| Event::Step { position });
        self.run_step(position, true);
    }

    pub(super) fn run_step(&mut self, position: usize, on_the_clock: bool) {
        let step = self.scenario.steps[position].clone();
        match (step.action, self.step_tables[position]) {
            (Action::Insert | Action::Update | Action::Delete, Some(source)) => self.write(&step, source),
            (_, Some(source)) => self.start_command(position, source, on_the_clock),
            (Action::Checkpoint, _) => self.server.storage.checkpoint(self.now),
            (Action::Restart, _) => self.server.storage.restart(self.now),
            (Action::Prewarm, _) => self.prewarm(),
            (Action::ConsumeXids, _) => {
                self.server.transactions.consume(step.count.unwrap_or(0));
                self.watch_xids();
            }
            (Action::Set, _) => {
                let mut settings = self.server.settings.clone();
                // The scenario has been validated, so every one is accepted.
                step.settings.iter().for_each(|(name, value)| drop(settings.set(name, value)));
                self.reload(settings);
            }
            _ => self.hold(position),
        }
    }

    fn prewarm(&mut self) {
        let mut process = Process::default();
        let mut io = process.io(&mut self.server.storage);
        self.tables
            .iter()
            .flat_map(|table| table.parts())
            .flat_map(|(relation, _)| relation.pages())
            .for_each(|page| io.read(page));
        self.step_io += process.meter;
    }

    fn write(&mut self, step: &Step, source: usize) {
        if self.server.transactions.is_stopped() {
            return;
        }
        let mut members = self.families[source].members.clone();
        members.iter().for_each(|at| self.disturb_by(*at, step));
        let ids_of =
            |engine: &Self, at: usize| engine.tables[at].relation.ids().1 as f64 * engine.tables[at].relation.weight();
        let mut ids_before = self.families[source].ids_dropped;
        let ids_in_all = ids_before + members.iter().map(|at| ids_of(self, *at)).sum::<f64>();
        if step.action == Action::Insert {
            members.drain(..members.len() - 1);
        }
        for at in members {
            let seed = mix(mix(self.options.seed) ^ self.server.transactions.next().0);
            let is_chosen =
                selector(step.filter.unwrap_or(Filter::All), &self.tables[at].relation, ids_before, ids_in_all, seed);
            ids_before += ids_of(self, at);
            self.write_table(step, source, at, is_chosen, unit(seed));
            for target in self.targets_of(at) {
                self.tables[at].part(target.toast).0.statistics.end_session(self.now);
                self.assess(target);
                self.note_change(target);
            }
        }
    }

    fn write_table(&mut self, step: &Step, source: usize, at: usize, is_chosen: impl Fn(u64) -> bool, chance: f64) {
        let (now, mut process) = (self.now, self.scanning_process(self.tables[at].relation.heap.real_pages()));
        let table = &mut self.tables[at];
        let (relation, (xid, view)) = (&mut table.relation, self.server.transactions.begin(table.database));
        let writer = Writer { stamp: Stamp::new(xid, step.rollback), backend: BACKEND };
        let session =
            &mut Session { reader: Reader::new(view, false), writer, io: process.io(&mut self.server.storage) };
        if step.action == Action::Insert {
            // Rounding by chance keeps many small inserts into a miniature right in sum.
            for _ in 0..(step.rows.unwrap_or(0) as f64 / relation.weight() + chance) as u64 {
                relation.insert(session);
                session.io.storage.advance(now);
            }
        } else {
            let set = relation.assignment(positions(&self.scenario.tables[source], &step.set), step.shift);
            let change = |relation: &mut Relation, id: u64, session: &mut Session<'_>| {
                if is_chosen(id) && (!step.by_index || relation.fetch(id, session)) {
                    match step.action {
                        Action::Update => relation.update(id, &set, step.by_index, session),
                        _ => relation.delete(id, session),
                    }
                    session.io.storage.advance(now);
                }
            };
            if step.by_index {
                let (first, last) = relation.ids();
                (first..=last).for_each(|id| change(relation, id, session));
            } else {
                relation.scan(session, change);
            }
        }
        relation.heap.forget_target(BACKEND);
        self.step_io += process.meter;
    }

    /// A backend for a sequential scan, which uses a ring on a large table. Mirrors `GetAccessStrategy`.
    fn scanning_process(&self, table_pages: f64) -> Process {
        let (settings, buffers) = (&self.server.settings, self.server.storage.shared_buffers());
        let mut ring_pages = READ_RING_PAGES;
        if self.server.rules.wide_read_ring {
            let wanted =
                ring_pages + settings.get(Setting::IoCombineLimit) * settings.get(Setting::EffectiveIoConcurrency);
            ring_pages =
                wanted.min(buffers / (settings.get(Setting::MaxConnections) + OTHER_PROCESSES)).max(ring_pages);
        }
        Process::with_read_ring(if table_pages > buffers / 4.0 { ring_pages.min(buffers / 8.0).floor() } else { 0.0 })
    }

    pub(super) fn schedule_step(&mut self, position: usize) {
        let step = &self.scenario.steps[position];
        let first = step.at.or(step.every).unwrap_or(SimTime::ZERO);
        self.agenda.schedule(first, Happening::Step(position as u32));
        self.steps_ahead += 1;
    }
}

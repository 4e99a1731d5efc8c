//! An INSERT, UPDATE or DELETE step on one table. It takes no time, however many rows it changes.

use vacsim_buffers::{Meter, Process};
use vacsim_heap::{Reader, Writer};
use vacsim_pg::Setting;
use vacsim_relation::{Relation, Session, mix, unit};
use vacsim_vacuum::Server;
use vacsim_xact::Stamp;

use super::Pages;
use crate::plan::{RowChange, WritePlan};
use crate::scenario::Filter;
use crate::table::IdRange;
use crate::world::World;

const READ_RING_PAGES: f64 = 32.0;
/// Process slots of a server beyond `max_connections`, by which the wide ring is limited.
const OTHER_PROCESSES: f64 = 74.0;
/// The backend of steps, apart from those of workloads.
const BACKEND: usize = 0;

impl IdRange {
    /// The id in this partition that stands for a real one of the whole table.
    fn simulated(self, real_id: f64, weight: f64) -> u64 {
        ((real_id - self.before) / weight).round().max(0.0) as u64
    }
}

impl Pages {
    /// Runs the statement, and returns its I/O. Its counts are left open.
    pub(super) fn run_step(&mut self, plan: &WritePlan, ids: IdRange, world: &mut World) -> Meter {
        let (now, relation, server) = (world.now, &mut self.relation, &mut world.server);
        let seed = mix(mix(world.seed) ^ server.transactions.next().0);
        let mut process = scanning_process(relation.heap.real_pages(), server);
        process.is_unlogged = relation.is_unlogged();
        let (xid, view) = server.transactions.begin(self.database.index());
        let writer = Writer { stamp: Stamp::new(xid, plan.rollback), backend: BACKEND };
        let session = &mut Session { reader: Reader::new(view, false), writer, io: process.io(&mut server.storage) };
        if let RowChange::Insert { rows } = plan.change {
            // Rounding by chance keeps many small inserts into a miniature right in sum.
            for _ in 0..(rows as f64 / relation.weight() + unit(seed)) as u64 {
                relation.insert(session);
                session.io.storage.advance(now);
            }
        } else {
            let is_chosen = selector(plan.filter, relation, ids, seed);
            let set = match &plan.change {
                RowChange::Update { set } => Some(relation.assignment(set.columns.clone(), set.shift)),
                _ => None,
            };
            let change = |relation: &mut Relation, id: u64, session: &mut Session<'_>| {
                if is_chosen(id) && (!plan.by_index || relation.fetch(id, session)) {
                    match &set {
                        Some(set) => relation.update(id, set, plan.by_index, session),
                        None => relation.delete(id, session),
                    }
                    session.io.storage.advance(now);
                }
            };
            if plan.by_index {
                let (mut first, mut last) = relation.ids();
                if let Some((before, end)) = plan.batches.map(|batches| batches.bounds_at(now)) {
                    let [before, end] = [before, end].map(|id| ids.simulated(id as f64, relation.weight()));
                    (first, last) = (first.max(before + 1), last.min(end));
                }
                (first..=last).for_each(|id| change(relation, id, session));
            } else {
                relation.scan(session, change);
            }
        }
        relation.heap.forget_target(BACKEND);
        process.meter
    }
}

/// A filter on the simulated ids of one table.
fn selector(filter: Filter, relation: &Relation, range: IdRange, seed: u64) -> impl Fn(u64) -> bool + use<> {
    let (weight, ids) = (relation.weight(), relation.ids().1);
    let edge = move |real_id: f64| range.simulated(real_id, weight);
    move |id| match filter {
        Filter::All => true,
        Filter::First(last) => id <= edge(last as f64),
        Filter::After(last) => id > edge(last as f64),
        Filter::Keep(newest) => id <= edge(range.in_all - newest as f64),
        // A period that the miniature cannot hold often enough shrinks with it.
        Filter::Every { every, take } if weight > 1.0 && every > ids / 16 => {
            ((id as f64 * weight) as u64 + range.before as u64) % every < take
        }
        Filter::Every { every, take } => (id + range.before as u64) % every < take,
        Filter::Random(share) => unit(mix(seed ^ id)) < share,
    }
}

/// A backend for a sequential scan, which uses a ring on a large table. Mirrors `GetAccessStrategy`.
fn scanning_process(table_pages: f64, server: &Server) -> Process {
    let (settings, buffers) = (&server.settings, server.storage.shared_buffers());
    let mut ring_pages = READ_RING_PAGES;
    if server.rules.wide_read_ring {
        let wanted = ring_pages + settings.get(Setting::IoCombineLimit) * settings.get(Setting::EffectiveIoConcurrency);
        ring_pages = wanted.min(buffers / (settings.get(Setting::MaxConnections) + OTHER_PROCESSES)).max(ring_pages);
    }
    Process::with_read_ring(if table_pages > buffers / 4.0 { ring_pages.min(buffers / 8.0).floor() } else { 0.0 })
}

//! The mean-field model of a table, and its part in what all tables share: buffers, WAL and the horizon.

mod describe;
mod model;

use vacsim_mean_field::{Description, MeanField, PageDemand, Surroundings};
use vacsim_pg::SimTime;
use vacsim_relation::Relation;

use super::{NewHold, NewTable};
use crate::ids::{DatabaseId, RelKind};
use crate::plan::Plan;
use crate::snapshots::Snapshots;
use crate::world::World;
use describe::Source;

/// A hold goes unnoticed if it keeps less than this share of the dead tuples that make the table due, and if fewer than
/// this share of the writes come to a page that has been written since it began.
const UNNOTICED_SHARE: f64 = 0.04;
/// The first of those shares for a table that is growing, to which the same holds matter less each day.
const PASSING_SHARE: f64 = 0.15;
/// Holds that recur within so many seconds can be taken together.
const MAX_BLURRED_PERIOD_S: f64 = 3600.0;
/// The share by which a relation grows before its demand is worked out again.
const NOTICED_GROWTH: f64 = 0.03;

pub(super) struct MeanFields {
    place: Place,
    /// By [`RelKind`].
    relations: Vec<Member>,
    sources: Vec<Source>,
    /// Rows a second that its workloads write.
    rows_per_s: f64,
}

/// A table's place in the server.
#[derive(Clone, Copy)]
struct Place {
    database: DatabaseId,
    /// The XID at which its own ANALYZE holds the horizon, if that runs for long enough to be followed.
    analyzed_from: Option<f64>,
    /// The snapshots that have been followed in this way.
    followed: Snapshots,
    /// When its last ANALYZE began.
    analyzed_at: SimTime,
    /// The recurring holds that it takes as brief ones, and the length of the longest.
    blurred: Snapshots,
    blurred_s: f64,
    /// When the last of the other holds is expected to end.
    follows_until: SimTime,
}

impl Place {
    fn surroundings(&self, world: &World) -> Surroundings {
        let around = world.surroundings(self.database, self.followed, self.blurred);
        let is_followed =
            |xid: &f64| world.now < self.follows_until || around.xid - xid >= 2.0 * self.blurred_s * around.xid_rate;
        let held_at = around.held_at.filter(is_followed).into_iter().chain(self.analyzed_from).reduce(f64::min);
        Surroundings { held_at, ..around }
    }
}

struct Member {
    field: MeanField,
    /// What the server has been told of it.
    demand: PageDemand,
    wal_bytes_per_s: f64,
    published_pages: f64,
    /// Older partitions of its table were used before it.
    is_partition: bool,
    /// Its vacuums so far, and the longest walk to the head of its queue.
    vacuums: u64,
    publishes_at: u64,
    longest_walk: f64,
}

impl MeanFields {
    /// Gives a `relation` that has no rows yet those of its start.
    pub(super) fn new(new: NewTable, relation: &Relation, plan: &Plan, world: &mut World) -> Self {
        let given = &plan.tables[new.family];
        let (statements, sources) = describe::statements(given, plan);
        let description = Description {
            table: relation,
            statements: &statements,
            batches: &describe::batches(given),
            typical_rows: describe::typical_rows(given, plan),
            rules: world.server.rules,
        };
        let [contents, toast] = RelKind::ALL.map(|kind| given.contents(kind, new.share));
        // The dead tuples of the start stay held until it is known whether anything holds them.
        let place = Place {
            database: given.database,
            analyzed_from: None,
            followed: Snapshots::default(),
            analyzed_at: world.now,
            blurred: Snapshots::default(),
            blurred_s: 0.0,
            follows_until: SimTime::ZERO,
        };
        let around = place.surroundings(world);
        let around = Surroundings {
            held_at: Some(around.xid - 1.0).filter(|_| world.now == Default::default()).or(around.held_at),
            ..around
        };
        let member = |field| Member {
            field,
            demand: PageDemand::default(),
            wal_bytes_per_s: 0.0,
            published_pages: 0.0,
            is_partition: given.partitions.is_some(),
            vacuums: 0,
            publishes_at: 0,
            longest_walk: 0.0,
        };
        let relations =
            MeanField::of_table(description, [&contents, &toast], world.now, around).into_iter().map(member).collect();
        Self { place, relations, sources, rows_per_s: 0.0 }
    }

    #[inline]
    fn get(&self, kind: RelKind) -> &MeanField {
        &self.relations[kind.index()].field
    }

    #[inline]
    fn get_mut(&mut self, kind: RelKind) -> &mut MeanField {
        &mut self.relations[kind.index()].field
    }

    /// Whether it follows a hold that has begun, where so many dead tuples make it due.
    fn follows(&mut self, NewHold { length, every }: NewHold, threshold: f64, now: SimTime) -> bool {
        let (main, length_s) = (self.get(RelKind::Main), length.as_secs_f64());
        let share = if main.is_unsettled() { PASSING_SHARE } else { UNNOTICED_SHARE };
        let keeps_many =
            if self.rows_per_s == 0.0 { main.has_life() } else { length_s * self.rows_per_s > share * threshold };
        let fills_pages = self.rows_per_s > 0.0 && length_s * main.writes_per_page_s() > UNNOTICED_SHARE;
        let place = &mut self.place;
        if !keeps_many && every.is_some_and(|every| every.as_secs_f64() <= MAX_BLURRED_PERIOD_S) {
            place.blurred.add(length_s, now);
            place.blurred_s = place.blurred_s.max(length_s);
            return false;
        }
        place.follows_until = place.follows_until.max(now + length);
        keeps_many || fills_pages
    }

    /// Takes note of it if shared buffers or checkpoints have changed much, as they do when traffic begins.
    fn meet_buffers(&mut self, world: &mut World) {
        if self.rows_per_s == 0.0 {
            return;
        }
        let (now, around) = (world.now, self.place.surroundings(world));
        for member in self.relations.iter_mut().filter(|member| member.field.has_outlived(&around.buffers, now)) {
            member.field.meet(world.now, around);
            member.publish(world);
        }
    }

    /// Changes each relation, given the server around it.
    fn change(&mut self, world: &mut World, mut change: impl FnMut(&mut MeanField, Surroundings)) {
        let around = self.place.surroundings(world);
        self.relations.iter_mut().for_each(|member| change(&mut member.field, around));
    }
}

impl Member {
    fn pages(&mut self, now: SimTime) -> f64 {
        let reading = self.field.reading(now);
        reading.heap_pages + reading.index_pages
    }

    /// Does so again if it has grown or shrunk.
    fn republish(&mut self, world: &mut World) {
        if (self.pages(world.now) - self.published_pages).abs() > NOTICED_GROWTH * self.published_pages + 8.0 {
            self.publish(world);
        }
    }

    /// Tells the server of the buffers that it needs, and of the WAL that it writes.
    fn publish(&mut self, world: &mut World) {
        let (demand, wal_bytes_per_s) = self.field.demand(self.is_partition, world.now);
        self.published_pages = self.pages(world.now);
        world.page_demand.replace(&self.demand, &demand);
        world.server.storage.add_wal_rate(wal_bytes_per_s - self.wal_bytes_per_s);
        (self.demand, self.wal_bytes_per_s) = (demand, wal_bytes_per_s);
    }
}

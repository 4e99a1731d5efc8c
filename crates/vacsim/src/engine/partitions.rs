//! Creating tables; and for partitioned ones, rolling creation, and which partitions a statement reaches.
//!
//! Partitions are ordinary tables. A statement's rate is divided among them by the rows that they hold, anew several
//! times in each period.

use vacsim_pg::SimTime;

use super::partition_drop;
use super::parts::Parts;
use crate::ids::{FamilyId, RelKind};
use crate::queue::EventKind;
use crate::report::TableReport;
use crate::scenario::{Operation, Pick};
use crate::table::Stream;
use crate::tables::Family;

const ROUTINGS_PER_PERIOD: u64 = 16;

/// Creates a table, or the next partition of one, with `share` of the rows that the scenario starts it with.
pub(super) fn create_table(
    Parts { plan, world, tables, workloads, recorder, .. }: &mut Parts,
    family: FamilyId,
    share: f64,
) {
    let new = tables.create(family, share, plan, workloads, world);
    let table = &tables[new.id];
    world.databases.add_table(table.database, new.id);
    world.locks.add_table();
    table.streams.iter().for_each(|stream| workloads.add_table(stream.workload, new.id));
    let names = |kind: RelKind| TableReport {
        database: plan.databases[table.database].clone(),
        table: new.name(kind, plan),
        source: family.index(),
        is_toast: kind == RelKind::Toast,
        ..TableReport::default()
    };
    recorder.add_table(table.kinds().map(names));
}

pub(super) fn roll(parts: &mut Parts, family: FamilyId) {
    let Some(partitions) = &parts.plan.tables[family].partitions else { return };
    let (period, routings) = (u128::from(partitions.every.as_nanos()), parts.tables.families[family].routings);
    if routings > 0 && routings.is_multiple_of(ROUTINGS_PER_PERIOD) && !partition_drop::is_waiting(parts, family) {
        create_table(parts, family, 0.0);
        partition_drop::drop_expired(parts, family);
    }
    route(parts, family, routings.is_multiple_of(ROUTINGS_PER_PERIOD));
    parts.tables.families[family].routings += 1;
    let next = u64::try_from(u128::from(routings + 1) * period / u128::from(ROUTINGS_PER_PERIOD));
    parts.world.queue.schedule(next.map_or(SimTime::NEVER, SimTime::from_nanos), EventKind::Routing(family));
}

/// A partition's place among the live rows of its table.
#[derive(Clone, Copy, Debug)]
struct Place {
    /// Rows in older partitions, in this one, and in all.
    older: f64,
    own: f64,
    total: f64,
    partitions: f64,
    is_newest: bool,
}

impl Place {
    /// The share of a statement's runs that reach the partition.
    fn share(self, operation: Operation, pick: Pick) -> f64 {
        let Self { older, own, total, partitions, is_newest } = self;
        // The share of the ids from `low` to `high`, counted over all partitions, that are in this one.
        let overlap = |low: f64, high: f64| ((older + own).min(high) - older.max(low)).max(0.0) / (high - low).max(1.0);
        match pick {
            _ if operation == Operation::Insert || total == 0.0 => f64::from(is_newest),
            // A new partition soon holds a narrow window by itself.
            Pick::Newest(ids) if ids as f64 * ROUTINGS_PER_PERIOD as f64 <= total / partitions => f64::from(is_newest),
            Pick::Newest(ids) => overlap((total - ids as f64).max(0.0), total),
            Pick::Oldest | Pick::Zipf(_) => overlap(0.0, 1.0),
            Pick::Hot { hot, share } => share * overlap(0.0, hot * total) + (1.0 - share) * overlap(hot * total, total),
            _ => overlap(0.0, total),
        }
    }
}

/// Statements only move on to newer partitions, so within a period those that none reached at its start are left alone.
fn route(Parts { world, tables, .. }: &mut Parts, family: FamilyId, is_new_period: bool) {
    let Family { members, oldest_reached, unreached_rows, .. } = &tables.families[family];
    let (first, mut older) = if is_new_period {
        (0, 0.0)
    } else {
        (members.partition_point(|id| Some(*id) < *oldest_reached), *unreached_rows)
    };
    let (partitions, members) = (members.len() as f64, members[first..].to_vec());
    let rows: Vec<f64> =
        members.iter().map(|id| tables.read(*id).model.figures(RelKind::Main, world.now).live_rows).collect();
    let (total, mut has_reached) = (older + rows.iter().sum::<f64>(), !is_new_period);
    for (id, own) in members.iter().zip(rows) {
        let place = Place { older, own, total, partitions, is_newest: members.last() == Some(id) };
        let share_of = |stream: &Stream| place.share(stream.operation, stream.pick);
        if place.is_newest || tables[*id].streams.iter().any(|stream| stream.share != share_of(stream)) {
            let table = tables.change(*id);
            table.streams.iter_mut().for_each(|stream| stream.share = share_of(stream));
            table.update_traffic(world);
        }
        if !has_reached && (place.is_newest || tables[*id].streams.iter().any(|stream| stream.share > 0.0)) {
            let family = &mut tables.families[family];
            (family.oldest_reached, family.unreached_rows, has_reached) = (Some(*id), older, true);
        }
        older += own;
    }
}

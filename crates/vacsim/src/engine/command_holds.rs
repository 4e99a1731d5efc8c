//! Commands hold the horizon too. Mirrors `LockAcquireExtended`.
//!
//! A request for an exclusive lock gets its XID before it waits, since standbys must replay the lock. So DDL holds the
//! horizon from its request to its end, even while it does nothing but wait.

use vacsim_pg::SimTime;
use vacsim_xact::Reach;

use super::parts::Parts;
use crate::holds::HoldSource;
use crate::ids::JobId;
use crate::jobs::Role;
use crate::plan::HoldPlan;
use crate::scenario::Action;
use crate::table::NewHold;

fn source_of(parts: &Parts, job: JobId) -> Option<HoldSource> {
    match parts.jobs[job].role {
        Role::Command(step) => Some(HoldSource::Command(step)),
        Role::PartitionDrop(family) => Some(HoldSource::PartitionDrop(family)),
        Role::Worker { .. } => None,
    }
}

pub(super) fn begin(parts: &mut Parts, job: JobId, kind: Action, reach: Reach) {
    let Some(source) = source_of(parts, job).filter(|source| !parts.world.holds.is_open(*source)) else { return };
    let (hold, world) = (HoldPlan { kind, reach, age: 0, length: SimTime::NEVER }, &mut parts.world);
    world.holds.begin(source, &hold, &parts.plan, &mut world.server.transactions, world.now);
}

/// Tells the tables behind a job's hold when that is likely to end.
pub(super) fn expect_end(parts: &mut Parts, job: JobId, end: SimTime) {
    if let Some(reach) = source_of(parts, job).and_then(|source| parts.world.holds.reach_of(source)) {
        parts.tables.note_hold(reach, NewHold { length: end - parts.world.now, every: None }, &mut parts.world);
    }
}

pub(super) fn end(parts: &mut Parts, job: JobId) {
    let Some(source) = source_of(parts, job).filter(|source| parts.world.holds.is_open(*source)) else { return };
    let Parts { world, tables, .. } = parts;
    world.holds.end(source, &mut world.server.transactions, world.now);
    tables.note_release(world);
}

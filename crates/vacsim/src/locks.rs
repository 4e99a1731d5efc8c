//! Table locks: who holds each, and who waits. Mirrors the wait queue of `ProcSleep`.
//!
//! Only vacuums and commands take locks here. The application's statements take no time, so they only ask whether a
//! command stands in their way.

use std::collections::BTreeMap;

use index_vec::IndexVec;
use vacsim_pg::SimTime;

use crate::ids::{JobId, RelId, RelKind, TableId};
use crate::queue::Ticket;
use crate::report::StallKind;

#[derive(Clone, Copy, Debug)]
pub(crate) struct LockRequest {
    pub(crate) relation: RelId,
    /// It needs the TOAST table too.
    pub(crate) is_exclusive: bool,
    /// It makes the application's statements wait.
    pub(crate) blocks_queries: bool,
}

/// A job's wait for a lock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LockWait {
    pub(crate) request: LockRequest,
    pub(crate) since: SimTime,
    pub(crate) kind: StallKind,
    /// Its `deadlock_timeout`.
    pub(crate) timeout: Ticket,
}

#[derive(Clone, Copy, Debug, Default)]
struct TableLocks {
    /// By [`RelKind`].
    holders: [Option<JobId>; 2],
    /// Commands that hold or await a lock for which the table's writes must wait.
    blockers: u32,
}

#[derive(Debug, Default)]
pub(crate) struct LockManager {
    tables: IndexVec<TableId, TableLocks>,
    /// A wait lasts until the lock is granted, however often the job is woken.
    waits: BTreeMap<JobId, LockWait>,
    /// The jobs that sleep, in the order in which they came.
    sleepers: Vec<JobId>,
}

impl LockManager {
    pub(crate) fn add_table(&mut self) {
        self.tables.push(TableLocks::default());
    }

    #[inline]
    pub(crate) fn is_locked(&self, relation: RelId) -> bool {
        self.tables[relation.table].holders[relation.kind.index()].is_some()
    }

    /// Whether a table or its TOAST table is locked.
    pub(crate) fn is_in_use(&self, table: TableId) -> bool {
        self.tables[table].holders.iter().any(Option::is_some)
    }

    /// Whether anyone holds or awaits a relation's lock.
    pub(crate) fn is_contested(&self, relation: RelId) -> bool {
        self.is_locked(relation) || self.waits.values().any(|wait| wait.request.relation == relation)
    }

    pub(crate) fn blocks_writes(&self, table: TableId) -> bool {
        self.tables[table].blockers > 0
    }

    /// Notes that a command has asked for a lock behind which writes queue, from now until [`Self::unblock_writes`].
    pub(crate) fn block_writes(&mut self, table: TableId) {
        self.tables[table].blockers += 1;
    }

    pub(crate) fn unblock_writes(&mut self, table: TableId) {
        self.tables[table].blockers = self.tables[table].blockers.saturating_sub(1);
    }

    /// The job in the way of a request.
    pub(crate) fn conflicting_holder(&self, request: LockRequest) -> Option<JobId> {
        let holders = self.tables[request.relation.table].holders;
        let of_either = holders.into_iter().flatten().next().filter(|_| request.is_exclusive);
        holders[request.relation.kind.index()].or(of_either)
    }

    pub(crate) fn wait_of(&self, job: JobId) -> Option<LockWait> {
        self.waits.get(&job).copied()
    }

    pub(crate) fn waits(&self) -> impl Iterator<Item = (JobId, LockWait)> + '_ {
        self.waits.iter().map(|(job, wait)| (*job, *wait))
    }

    /// Puts a job to sleep until the table's lock is released. If it has waited before, only its timeout is new.
    pub(crate) fn enqueue(&mut self, job: JobId, wait: LockWait) {
        self.waits.entry(job).or_insert(wait).timeout = wait.timeout;
        self.sleepers.push(job);
    }

    /// Grants a request that has no conflicting holder, and returns the wait that this ends.
    pub(crate) fn grant(&mut self, job: JobId, request: LockRequest) -> Option<LockWait> {
        for kind in RelKind::ALL {
            if request.is_exclusive || kind == request.relation.kind {
                self.tables[request.relation.table].holders[kind.index()] = Some(job);
            }
        }
        self.waits.remove(&job)
    }

    /// Releases a job's locks on a table, and returns the jobs to wake, which then ask again.
    pub(crate) fn release(&mut self, job: JobId, table: TableId) -> Vec<JobId> {
        for holder in &mut self.tables[table].holders {
            holder.take_if(|holder| *holder == job);
        }
        let waits_for_it =
            |job: &mut JobId| self.waits.get(job).is_some_and(|wait| wait.request.relation.table == table);
        self.sleepers.extract_if(.., waits_for_it).collect()
    }

    /// Ends a job's wait without the lock.
    pub(crate) fn withdraw(&mut self, job: JobId) {
        self.waits.remove(&job);
        self.sleepers.retain(|sleeper| *sleeper != job);
    }

    /// Ends the waits for a table that is dropped.
    pub(crate) fn forget_waits_for(&mut self, table: TableId) {
        self.waits.retain(|_, wait| wait.request.relation.table != table);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(kind: RelKind, blocks_queries: bool) -> LockRequest {
        LockRequest { relation: RelId { table: TableId::new(0), kind }, is_exclusive: blocks_queries, blocks_queries }
    }

    #[test]
    fn ddl_waits_for_a_vacuum_of_the_toast_table_and_a_vacuum_of_the_table_does_not() {
        let (mut locks, vacuum, ddl) = (LockManager::default(), JobId::new(0), JobId::new(1));
        locks.add_table();
        locks.grant(vacuum, request(RelKind::Toast, false));
        assert_eq!(locks.conflicting_holder(request(RelKind::Main, false)), None);
        let request = request(RelKind::Main, true);
        assert_eq!(locks.conflicting_holder(request), Some(vacuum));

        let since = SimTime::from_secs(3);
        locks.enqueue(ddl, LockWait { request, since, kind: StallKind::BehindCommand, timeout: Ticket::default() });
        assert!(locks.is_contested(request.relation));
        assert_eq!(locks.release(vacuum, TableId::new(0)), [ddl]);
        assert_eq!(locks.grant(ddl, request).map(|wait| wait.since), Some(since));
    }
}

//! Who blocks whom, from rows of `pg_locks` and `pg_stat_activity`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::activity::{open_for_s, table_name};
use super::cells;
use super::field::Field;
use super::observations::{Observations, TableName};
use super::row::{Notation, Row};
use crate::locks::{self, LockQueue, Process};
use crate::statement::Statement;

/// A table by its name or its OID.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Relation {
    Named(TableName),
    Oid(u32),
}

/// What all rows say of one process.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Party {
    since_s: Option<f64>,
    query: Option<String>,
    /// It waits for a table's lock.
    is_waiting: bool,
    waited_s: Option<f64>,
    wanted: Option<Relation>,
    mode: Option<String>,
    blocked_by: Vec<u32>,
    /// The tables that it has locked, each with whether that is a vacuum's lock or a stronger one. A result that names
    /// no table is about one.
    held: Vec<(Option<Relation>, bool)>,
}

impl Party {
    fn statement(&self) -> Statement<'_> {
        Statement::new(self.query.as_deref().unwrap_or_default())
    }

    fn table(&self) -> Option<Relation> {
        self.wanted.clone().or_else(|| self.statement().table(None).map(Relation::Named))
    }

    fn is_exclusive(&self) -> bool {
        self.mode.as_deref().map_or(self.statement().is_exclusive(), locks::is_exclusive)
    }

    /// A vacuum that waits its turn keeps nobody out.
    fn is_in_queue(&self) -> bool {
        self.is_waiting && self.mode.as_deref() != Some("ShareUpdateExclusiveLock") && !self.statement().is_vacuum()
    }
}

impl Observations {
    pub(super) fn add_party(&mut self, row: &Row<'_>, at_s: Option<f64>, notation: Notation) {
        let Some(pid) = row.text(Field::Pid).and_then(|pid| pid.parse().ok()) else { return };
        let blocked_by = locks::pids(row.text(Field::BlockedBy).unwrap_or_default());
        if let Some((query, blocker)) = row.text(Field::BlockingQuery).zip(blocked_by.first()) {
            self.parties.entry(*blocker).or_default().query = Some(query.to_owned());
        }
        let party = self.parties.entry(pid).or_default();
        let time = |field| row.time(field, notation).ok().flatten();
        party.since_s = time(Field::Started).or(party.since_s);
        party.query = row.text(Field::Query).map(str::to_owned).or(party.query.take());
        // The query's time is nearer to that of its wait than the transaction's is.
        let query_s = row.text(Field::QueryDuration).and_then(cells::interval);
        let query_s = query_s.or(at_s.zip(time(Field::QueryStarted)).map(|(now, then)| now - then));
        party.waited_s = query_s.or(party.waited_s).or(open_for_s(row, at_s, notation));

        let oid = row.text(Field::Relid).or(row.text(Field::Table)).and_then(|oid| oid.parse().ok()).map(Relation::Oid);
        let named = table_name(row).filter(|name| name.name.parse::<u32>().is_err());
        let relation = named.map(|name| Relation::Named(TableName { database: None, ..name })).or(oid);
        let is = |field, word: &str| row.text(field).map(|cell| cell.eq_ignore_ascii_case(word));
        let is_of_a_table = is(Field::LockType, "relation")
            .or(is(Field::WaitEvent, "relation").filter(|_| row.flag(Field::IsGranted) != Some(true)));
        let waits = (row.flag(Field::IsGranted).map(|is_granted| !is_granted))
            .or(row.flag(Field::IsWaiting))
            .or(is(Field::WaitType, "Lock"))
            .unwrap_or(!blocked_by.is_empty() || is(Field::WaitEvent, "relation") == Some(true));
        let mode = row.text(Field::Mode);
        if !is_of_a_table.unwrap_or(!(row.has(Field::Table) || row.has(Field::Relid)) || relation.is_some()) {
            return;
        }
        if waits {
            (party.is_waiting, party.wanted) = (true, relation.or(party.wanted.take()));
            party.mode = mode.map(str::to_owned).or(party.mode.take());
            party.blocked_by.extend(blocked_by);
        } else if let Some(mode) = mode {
            party.held.push((relation, mode == "ShareUpdateExclusiveLock" || locks::is_exclusive(mode)));
        }
    }

    /// The queue of each table that a process waits for.
    pub fn lock_queues(&self) -> Vec<LockQueue> {
        let mut waiting: Vec<_> = self.parties.iter().filter(|(_, party)| party.is_in_queue()).collect();
        waiting.sort_by_key(|(_, party)| {
            Reverse((party.is_exclusive(), party.waited_s.map(|seconds| (seconds * 1e3) as u64)))
        });
        let mut queues: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        for (pid, party) in waiting {
            // A query may wait for a table that is not the first one that it names.
            let is_behind = |first: &&u32| {
                let same_table = party.table().is_none_or(|table| Some(table) == self.parties[*first].table());
                party.blocked_by.contains(first) || same_table
            };
            match queues.keys().find(is_behind).copied() {
                Some(first) => queues.entry(first).or_default().push(*pid),
                None => _ = queues.insert(*pid, Vec::new()),
            }
        }
        queues.into_iter().map(|(first, behind)| self.lock_queue(first, behind)).collect()
    }

    fn lock_queue(&self, pid: u32, behind: Vec<u32>) -> LockQueue {
        let (request, nobody) = (&self.parties[&pid], Party::default());
        let (table, party) = (request.table(), |pid: &u32| self.parties.get(pid).unwrap_or(&nobody));
        let named = request.statement().table(None);
        let is_strong =
            |party: &Party| party.held.iter().find(|(held, _)| held.is_none() || *held == table).map(|(_, is)| *is);
        let vacuums_it =
            |party: &Party| party.statement().is_vacuum() && named.is_some() && party.statement().table(None) == named;
        let others = self.parties.iter().filter(|(_, party)| !party.is_waiting);
        let holders = others.filter(|(_, party)| is_strong(party).is_some() || vacuums_it(party)).map(|(pid, _)| pid);
        let listed = request.blocked_by.iter().filter(|pid| !behind.contains(pid));
        let candidates: Vec<_> = if request.blocked_by.is_empty() { holders.collect() } else { listed.collect() };
        let blocker =
            candidates.into_iter().max_by_key(|pid| (party(pid).statement().is_forced_vacuum(), is_strong(party(pid))));
        LockQueue {
            oid: if let Some(Relation::Oid(oid)) = table { Some(oid) } else { None },
            table: if let Some(Relation::Named(name)) = table { Some(name) } else { named },
            request: Process { pid, since_s: request.since_s },
            is_exclusive: request.is_exclusive(),
            blocker: blocker.map(|pid| Process { pid: *pid, since_s: party(pid).since_s }),
            is_behind_forced_vacuum: blocker.is_some_and(|pid| party(pid).statement().is_forced_vacuum()),
            behind,
            waited_s: request.waited_s,
            has_ended: false,
        }
    }
}

//! What a look shows to be going on: holders of the horizon, vacuums under way, and queues for locks.

use std::collections::BTreeMap;

use vacsim::report::StallKind;
use vacsim_findings::facts::{Holder, Queue, Session, Stall};
use vacsim_ingest::import::Progress;
use vacsim_ingest::locks;
use vacsim_ingest::statistics::{self, HolderKind, LockWait, Oid, Pulse};

use crate::state::{TableState, holder_kind};

/// The position of each table, by its database and OID.
pub(super) type Positions<'a> = BTreeMap<(&'a str, Oid), usize>;

/// Each holder once, as it was last seen: a process goes on to other transactions. One that has written also has a
/// snapshot, and counts as a writer.
pub(super) fn holders(pulses: &[&Pulse]) -> Vec<Holder> {
    let mut seen = BTreeMap::<(HolderKind, &str), Holder>::new();
    let mut first_seen = BTreeMap::new();
    for (position, pulse) in pulses.iter().enumerate() {
        for holder in &pulse.holders {
            let is_same_process = |other: &&statistics::Holder| other.who == holder.who;
            let own = || pulse.holders.iter().filter(is_same_process);
            if holder.kind == HolderKind::Snapshot && own().any(|other| other.kind == HolderKind::Writer) {
                continue;
            }
            // A slot's two horizons are two holders.
            let oldest =
                own().filter(|_| holder.kind == HolderKind::Writer).map(|it| it.age).fold(holder.age, u32::max);
            let first_s = *first_seen.entry((holder.kind, &holder.name, holder.xid)).or_insert(pulse.at_s);
            let parts: Vec<_> =
                [&holder.user, &holder.application, &holder.state].into_iter().flatten().cloned().collect();
            let is_process = matches!(holder.kind, HolderKind::Writer | HolderKind::Snapshot);
            let latest = Holder {
                kind: holder_kind(holder.kind),
                name: holder.name.clone(),
                database: holder.database.clone(),
                xid_age: Some(oldest.into()),
                held_s: Some(pulse.at_s - holder.since_s.unwrap_or(first_s).min(first_s)),
                open: position + 1 == pulses.len(),
                detail: (!parts.is_empty()).then(|| parts.join(", ")),
                state: holder.state.clone(),
                xid: Some(holder.xid),
                since_s: holder.since_s,
                step: None,
            };
            seen.insert((if is_process { HolderKind::Writer } else { holder.kind }, &holder.name), latest);
        }
    }
    seen.into_values().collect()
}

pub(super) fn stalls(pulse: &Pulse, positions: &Positions<'_>) -> Vec<Stall> {
    let mut by_table = BTreeMap::<_, Vec<&LockWait>>::new();
    pulse
        .lock_waits
        .iter()
        .for_each(|wait| by_table.entry((wait.database.as_deref(), wait.oid)).or_default().push(wait));
    let stall = |((database, oid), waits): ((Option<&str>, Oid), Vec<&LockWait>)| {
        let is_exclusive = |wait: &&&LockWait| locks::is_exclusive(&wait.mode);
        // A VACUUM that waits its turn keeps nobody out.
        let first = *waits
            .iter()
            .find(is_exclusive)
            .or_else(|| waits.iter().find(|it| it.mode != "ShareUpdateExclusiveLock"))?;
        let is_forced =
            |pid| pulse.vacuums.iter().any(|it| u32::try_from(it.pid) == Ok(pid) && it.is_wraparound == Some(true));
        let blocker =
            first.blockers.iter().filter(|blocker| blocker.pid > 0).max_by_key(|blocker| is_forced(blocker.pid));
        let queue = Queue {
            request: Session { pid: first.pid, since_s: first.transaction_since_s, xid: None },
            is_exclusive: is_exclusive(&&first),
            blocker: blocker.map(|blocker| Session { pid: blocker.pid, since_s: blocker.since_s, xid: None }),
            behind: first.queued.saturating_sub(1),
            behind_pids: waits.iter().map(|wait| wait.pid).filter(|pid| *pid != first.pid).collect(),
            has_ended: false,
        };
        let duration_s = pulse.at_s - first.since_s?;
        Some(Stall {
            table: positions.get(&(database?, oid)).copied(),
            label: format!("relation {oid}"),
            kind: match blocker {
                Some(blocker) if is_forced(blocker.pid) => StallKind::BehindForcedVacuum,
                _ if queue.is_exclusive => StallKind::BehindCommand,
                _ => StallKind::ExclusiveLock,
            },
            duration_s,
            total_s: duration_s,
            queue: Some(queue),
            evidence: Vec::from_iter(blocker.and_then(|it| {
                Some(format!("Process {} is {}.", it.pid, it.state.as_ref().filter(|state| *state != "active")?))
            })),
            ..Stall::default()
        })
    };
    by_table.into_iter().filter_map(stall).collect()
}

pub(super) fn vacuums(pulses: &[&Pulse], positions: &Positions<'_>, tables: &[TableState<'_>]) -> Vec<Vec<Progress>> {
    let reading = |at_s: f64, row: &statistics::Progress| {
        let by_bytes = row.dead_tuple_bytes.zip(row.max_dead_tuple_bytes).zip(row.dead_items);
        Progress {
            at_s: Some(at_s),
            pid: u32::try_from(row.pid).ok(),
            table: positions.get(&(row.database.as_str(), row.oid)).map(|at| tables[*at].name.clone()),
            database: Some(row.database.clone()),
            oid: Some(row.oid),
            phase: row.phase.clone(),
            blocks_total: row.heap_blks_total,
            blocks_scanned: row.heap_blks_scanned,
            blocks_vacuumed: row.heap_blks_vacuumed,
            index_passes: row.index_vacuum_count,
            indexes: row.indexes_processed.zip(row.indexes_total),
            dead_items: row.dead_items,
            dead_capacity: row.max_dead_tuples.or(by_bytes.map(|((used, limit), items)| items * limit / used)),
            array_capacity: row.max_dead_tuples,
            elapsed_s: row.started_at_s.map(|started| at_s - started),
            is_automatic: row.is_autovacuum,
            is_forced: row.is_wraparound == Some(true),
        }
    };
    let history = |last: &statistics::Progress| {
        let is_same = |row: &&statistics::Progress| {
            (row.pid, row.oid, row.started_at_s) == (last.pid, last.oid, last.started_at_s)
        };
        pulses.iter().filter_map(|pulse| Some(reading(pulse.at_s, pulse.vacuums.iter().find(is_same)?))).collect()
    };
    pulses.last().into_iter().flat_map(|pulse| &pulse.vacuums).map(history).collect()
}

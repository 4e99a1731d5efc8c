//! Which holder of the horizon is to blame, how to name it, and how to release it.

use vacsim::scenario::Action;
use vacsim_pg::Setting;
use vacsim_pg::human::{duration, number};

use crate::facts::{Facts, Holder, HolderKind, Table};
use crate::remedy::Remedy;
use crate::statements;

/// Programs whose transaction is long by design, and whose work is lost if it is ended.
const BACKUPS: [&str; 4] = ["pg_dump", "pg_restore", "pg_basebackup", "pg_repack"];

/// The holders that count: those of a run, and on a real server those that still hold.
///
/// A session is left out if its snapshot is old only because a transaction with that XID is still open. So is one that
/// only waits for a lock, which is the victim of a stall.
pub(crate) fn suspects<'a>(facts: &'a Facts<'_>) -> impl Iterator<Item = &'a Holder> {
    let queues = || facts.stalls.iter().filter_map(|stall| stall.queue.as_ref()).filter(|queue| !queue.has_ended);
    let waits = move |pid| queues().any(|queue| queue.request.pid == pid || queue.behind_pids.contains(&pid));
    let counts = move |holder: &&Holder| {
        let is_echo = facts.holders.iter().any(|it| is_echo_of(holder, it));
        holder.open && !is_echo && !holder.session().is_some_and(|session| waits(session.pid))
    };
    facts.holders.iter().filter(move |holder| facts.is_run() || counts(holder))
}

fn is_echo_of(session: &Holder, writer: &Holder) -> bool {
    let is_as_old = session.xid_age.is_some() && session.xid_age == writer.xid_age;
    let is_echo = match session.kind {
        HolderKind::Snapshot => session.xid.zip(writer.xid).map_or(is_as_old, |(own, other)| own == other),
        // Its own XID is newer, and its age is that of its snapshot.
        HolderKind::Writer => is_as_old && session.held_s < writer.held_s,
        _ => false,
    };
    is_echo && writer.open && matches!(writer.kind, HolderKind::Writer | HolderKind::Prepared)
}

/// Whether a holder can keep a table's dead rows. A session in another database can only through the snapshots that
/// are taken in this one while its XID is open.
fn reaches(facts: &Facts<'_>, holder: &Holder, table: &Table) -> bool {
    let is_here = |it: &Holder| it.database.as_ref().zip(table.name.database.as_ref()).is_none_or(|(a, b)| a == b);
    let is_before_cutoff = match holder.xid.zip(table.kept.as_ref().and_then(|kept| kept.cutoff)) {
        Some((xid, cutoff)) => xid.wrapping_sub(cutoff).cast_signed() <= 0,
        None => true,
    };
    is_before_cutoff
        && match holder.kind {
            HolderKind::LogicalSlot => table.is_catalog(),
            HolderKind::Slot | HolderKind::Standby => true,
            _ => is_here(holder) || facts.holders.iter().any(|it| it.open && is_here(it) && is_echo_of(it, holder)),
        }
}

/// The holders that can keep a table's dead rows, the oldest first.
pub(crate) fn of_table<'a>(facts: &'a Facts<'_>, table: &'a Table) -> impl Iterator<Item = &'a Holder> {
    suspects(facts).filter(move |holder| reaches(facts, holder, table))
}

/// For how long a holder has held the horizon. A slot states no time, so that is its age at the rate of XIDs.
pub(crate) fn lag_s(facts: &Facts<'_>, holder: &Holder) -> Option<f64> {
    if holder.kind.is_transaction() || holder.step.is_some() {
        return holder.held_s;
    }
    let by_age = holder.xid_age? as f64 / facts.xids.rate.filter(|rate| *rate > 0.0)?;
    Some(by_age.max(holder.held_s.unwrap_or(0.0)))
}

/// The holder that keeps a table's dead rows. One that is younger than the launcher's round keeps few, unless it is
/// going nowhere or a vacuum has already had to leave them.
pub(crate) fn keeping<'a>(facts: &'a Facts<'_>, table: &'a Table) -> Option<&'a Holder> {
    if facts.is_run() {
        return of_table(facts, table).max_by(|a, b| a.held_s.partial_cmp(&b.held_s).expect("times are numbers"));
    }
    of_table(facts, table).find(|holder| {
        let is_idle =
            holder.kind == HolderKind::Prepared || holder.state.as_ref().is_some_and(|it| it.contains("idle in"));
        let enough_s = if is_idle || table.kept.is_some() { 1.0 } else { facts.server.naptime_s() };
        lag_s(facts, holder).is_none_or(|lag_s| lag_s >= enough_s)
    })
}

/// The holder that is why XID age has passed `autovacuum_freeze_max_age`.
pub fn pins_age<'a>(facts: &'a Facts<'_>) -> Option<&'a Holder> {
    let bar = facts.setting(Setting::AutovacuumFreezeMaxAge).max(facts.xids.age? / 2.0);
    suspects(facts)
        .filter(|holder| holder.xid_age.is_some_and(|age| age as f64 > bar))
        .min_by_key(|holder| std::cmp::Reverse(holder.xid_age))
}

/// Who holds, as the subject of a sentence.
pub(crate) fn subject(holder: &Holder) -> String {
    let Some(step) = &holder.step else {
        let who = match holder.kind {
            HolderKind::Snapshot => format!("The snapshot of process {}", holder.name),
            HolderKind::Writer => format!("The open transaction of process {}", holder.name),
            HolderKind::Prepared => format!("The prepared transaction \"{}\"", holder.name),
            HolderKind::Slot => format!("The replication slot \"{}\"", holder.name),
            HolderKind::LogicalSlot => format!("The logical slot \"{}\"", holder.name),
            HolderKind::Standby => format!("The standby behind process {}", holder.name),
        };
        let details: Vec<_> =
            holder.database.iter().map(|name| format!("in {name}")).chain(holder.detail.clone()).collect();
        return if details.is_empty() { who } else { format!("{who} ({})", details.join(", ")) };
    };
    let who = match step.action {
        Action::ReplicationSlot if holder.kind == HolderKind::LogicalSlot => "A logical replication slot",
        Action::ReplicationSlot => "A replication slot",
        Action::StandbyFeedback => "A query on a standby, through hot_standby_feedback,",
        Action::HoldXid => "An open or prepared transaction",
        Action::Insert | Action::Update | Action::Delete => "A long statement",
        Action::Ddl | Action::Truncate => "DDL, which has an XID from its lock request on,",
        Action::Vacuum => "VACUUM FULL",
        Action::Repack => "A repack",
        Action::Reindex => "REINDEX",
        _ => "A long transaction's snapshot",
    };
    step.number.map_or(format!("{who} (by its `for`)"), |number| format!("{who} (step {number})"))
}

/// `The prepared transaction "pay-17" (in shop) holds the xmin horizon for 3 h so far, at an age of 4.1M XIDs.`
pub(crate) fn account(facts: &Facts<'_>, holder: &Holder) -> String {
    let lag_s = lag_s(facts, holder).filter(|lag_s| *lag_s >= 1.0).map(f64::round);
    let time = duration(lag_s.unwrap_or(0.0));
    let span = match &holder.step {
        Some(step) if holder.recurs() => {
            Some(format!(" again and again, for {} in all and up to {time} at a time", duration(step.total_s)))
        }
        Some(_) => Some(format!(" for {time}{}", if holder.open { " and to the end" } else { "" })),
        None => lag_s.map(|_| format!(" for {time} so far")),
    };
    let age =
        holder.xid_age.map(|age| format!(" {} an age of {} XIDs", facts.tense("up to", "at"), number(age as f64)));
    let which = if holder.kind == HolderKind::LogicalSlot { "horizon of the catalogs" } else { "xmin horizon" };
    format!("{} holds the {which}{}.", subject(holder), span.into_iter().chain(age).collect::<Vec<_>>().join(","))
}

/// How to do away with a holder. Unless it `does_harm` that can be seen, even ending a session is left to the reader.
pub(crate) fn release(facts: &Facts<'_>, holder: &Holder, does_harm: bool) -> Remedy {
    let timeouts = match facts.major().number() {
        17.. => "transaction_timeout",
        _ => "idle_in_transaction_session_timeout and statement_timeout",
    };
    let is_active = holder.state.as_deref() == Some("active");
    let remedy = match (holder.kind, holder.step.as_ref().map(|step| step.action)) {
        (_, Some(Action::Insert | Action::Update | Action::Delete)) => {
            Remedy::new("Do its work in batches, each in a transaction of its own.")
        }
        (_, Some(Action::Ddl | Action::Truncate | Action::Vacuum | Action::Repack | Action::Reindex)) => {
            Remedy::new("Run it at a quiet hour and with a lock_timeout, or on one partition at a time.")
        }
        (HolderKind::Standby, _) => {
            Remedy::new("End the standby's long query, or turn hot_standby_feedback off there.")
        }
        (HolderKind::Slot, _) if is_active => Remedy::new(
            "A standby is using this slot, so keep it. End the long query on that standby, or turn \
             hot_standby_feedback off there.",
        ),
        (HolderKind::LogicalSlot, _) if is_active => Remedy::new("Its consumer is connected; let that catch up."),
        (HolderKind::Slot | HolderKind::LogicalSlot, step) => {
            Remedy::new("Let the slot's consumer catch up, or drop the slot; the consumer must then be set up anew.")
                .running(step.is_none().then(|| statements::drop_slot(&holder.name)))
        }
        (HolderKind::Prepared, _) => {
            Remedy::new("Ask its transaction manager whether it must commit; if not, roll it back.")
                .running([statements::rollback_prepared(&holder.name, holder.database.as_deref())])
        }
        _ if holder.recurs() => Remedy::new(format!("Shorten those transactions, and bound them with {timeouts}.")),
        (HolderKind::Snapshot | HolderKind::Writer, _) => {
            let is_backup = holder.detail.as_ref().is_some_and(|it| BACKUPS.iter().any(|name| it.contains(name)));
            let end = holder.session().map(statements::end_transaction).map(|end| match () {
                _ if is_backup => end.only_if("its dump or copy may fail, and can be run again"),
                // An open transaction whose xmin is not shown may have none.
                _ if does_harm && (holder.xid_age.is_some() || holder.xid.is_some()) => end,
                _ => end.only_if("its work may be lost"),
            });
            Remedy::new(format!("End that transaction, which rolls its work back, and bound the next with {timeouts}."))
                .running(end)
        }
    };
    match &holder.step {
        Some(step) => remedy.trying(step.without.clone()).running([crate::queries::HOLDERS]),
        None => remedy,
    }
}

//! Multixact IDs, or the space for their members, run short.

use vacsim_change::{Edits, round_down};
use vacsim_pg::Setting;
use vacsim_pg::human::{duration, number, percent};

use crate::facts::{Facts, Holder, HolderKind, Refusal, Table};
use crate::finding::{Figure, Finding, FindingKind, Severity};
use crate::limits::{self, WRAPAROUND_AGE};
use crate::remedy::{MAX_STATEMENTS, Remedy, together};
use crate::statements::Statement;
use crate::wording::{of_the_way, onset, wait_and_length};
use crate::{holders, queries, runbook};

const MAX_AGE: Setting = Setting::AutovacuumMultixactFreezeMaxAge;
const DEFAULT_MAX_AGE: f64 = 4e8;
const MIN_MAX_AGE: f64 = 1e4;
/// Members in use that are critical, as a share of their space.
const CRITICAL_SHARE: f64 = 0.75;
const FREEZE_ALL: &str = "SET vacuum_multixact_freeze_min_age = 0;\nSET vacuum_multixact_freeze_table_age = 0;";

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    let Some(severity) = severity(facts) else { return Vec::new() };
    let (age, members) = (facts.multixacts.age.unwrap_or(0.0), facts.members.age.unwrap_or(0.0));
    // The age at which this many members to a multixact force a vacuum, or else the setting does.
    let forced_at =
        facts.setting(MAX_AGE).min(facts.rules().multixact_member_thresholds.0 / (members / age.max(1.0)).max(1.0));
    // Where every table ages alike, the slowest to vacuum keeps the age up.
    let mut tables = facts.worst(
        |table| table.multixact_age > Some(forced_at.min(age / 2.0)),
        |table| table.multixact_age.unwrap_or(0.0) + table.vacuums.longest_s,
    );
    tables.truncate(if facts.is_run() { 1 } else { usize::MAX });
    let (cause, lasting) = cause(facts, &tables, forced_at);
    let remedy = if facts.is_run() { lasting } else { by_hand(facts, &tables).then(lasting) };
    let finding = Finding::about(FindingKind::MultixactWraparound, severity, &symptom(facts), &tables)
        .stating(Figure::MultixactAge, facts.multixacts.age)
        .because(cause)
        .shown_by(facts.members.evidence.iter().chain(&facts.multixacts.evidence).cloned());
    vec![finding.mended_by(facts, remedy)]
}

/// The share of the members' space that is used. From PostgreSQL 19 it cannot run out.
fn member_share(facts: &Facts<'_>) -> Option<f64> {
    Some(facts.members.age? / facts.rules().multixact_member_limits?.1)
}

fn severity(facts: &Facts<'_>) -> Option<Severity> {
    let (ids, members) = (&facts.multixacts, &facts.members);
    if ids.refusal.or(members.refusal).is_some() || members.is_warned || member_share(facts) >= Some(CRITICAL_SHARE) {
        return Some(Severity::Critical);
    }
    let forces = member_share(facts).is_some() && members.age >= Some(facts.rules().multixact_member_thresholds.0);
    let by_age = ids.age.and_then(|age| limits::severity_of_age(age, facts.setting(MAX_AGE)));
    by_age.max((forces || ids.is_warned).then_some(Severity::Warning))
}

fn symptom(facts: &Facts<'_>) -> String {
    let (age, members) = (facts.multixacts.age, &facts.members);
    let reach = match (member_share(facts), age) {
        _ if members.refusal == Some(Refusal::Now) => "The space for multixact members is exhausted".to_owned(),
        (Some(share), Some(age)) if share > 1.01 * age / WRAPAROUND_AGE => format!(
            "Multixact members fill {}{} of their space, at an age of only {}",
            facts.tense("", "about "),
            percent(share.min(1.0)),
            number(age)
        ),
        _ if members.is_warned => "The space for multixact members is nearly exhausted".to_owned(),
        (_, Some(age)) => {
            format!("Multixact age {} {}, {}", facts.tense("reaches", "is"), number(age), of_the_way(age))
        }
        (_, None) => "The oldest multixact is far in the past".to_owned(),
    };
    let when = match facts.multixacts.refusal.or(members.refusal) {
        Some(Refusal::Simulated { from_s, for_s }) => format!(" {}, for {}", onset(from_s), duration(for_s)),
        Some(Refusal::Now) => String::new(),
        None => return reach,
    };
    format!("Statements that share a row's lock, such as the checks of foreign keys, fail{when}. {reach}")
}

/// The transaction that stayed open for most of the time in which the age built up.
fn holder<'a>(facts: &'a Facts<'_>, forced_at: f64) -> Option<&'a Holder> {
    let (rate, bar) = (facts.multixacts.rate?, forced_at.max(facts.multixacts.age? / 2.0));
    // One that was old at the start has been open for longer than the run saw.
    let open_s = |holder: &Holder| {
        let by_age = holder.xid_age.zip(facts.xids.rate).map_or(0.0, |(age, rate)| age as f64 / rate.max(1e-9));
        holder.held_s.unwrap_or(0.0).max(if facts.is_run() { by_age } else { 0.0 })
    };
    let has_xid = |holder: &&Holder| holder.kind.is_transaction() && holder.kind != HolderKind::Snapshot;
    holders::suspects(facts).filter(has_xid).find(|holder| open_s(holder) * rate > bar)
}

fn cause(facts: &Facts<'_>, tables: &[&Table], forced_at: f64) -> (String, Remedy) {
    let (server, setting) = (&facts.server, facts.setting(MAX_AGE));
    if let Some(holder) = holder(facts, forced_at) {
        let (who, time) = (holders::subject(holder), duration(holder.held_s.unwrap_or(0.0)));
        let cause = format!("{who} holds the oldest multixact for {time}, and no vacuum in any database can pass it.");
        return (cause, holders::release(facts, holder, true).after("No autovacuum setting helps."));
    }
    // An age that forces vacuums while there is still ample time.
    let safe = round_down(forced_at / 2.0).clamp(MIN_MAX_AGE, DEFAULT_MAX_AGE);
    let is_late = forced_at < setting || forced_at > DEFAULT_MAX_AGE;
    let lower = format!("autovacuum_multixact_freeze_max_age to {}, which takes a restart", number(safe));
    if facts.multixacts.age.is_some_and(|age| age <= 1.1 * forced_at) {
        let sooner = if forced_at < setting { ", or before half of the members' space is used" } else { "" };
        let cause = format!(
            "Nothing forces a vacuum before autovacuum_multixact_freeze_max_age = {}{sooner}.",
            number(setting)
        );
        return (cause, Remedy::new(format!("Lower {lower}.")).changing(facts, &server.set(MAX_AGE, safe)));
    }
    let sooner = if is_late { server.set(MAX_AGE, safe) } else { Edits::new() };
    let Some(slowest) = tables.first().filter(|table| facts.is_run() || table.vacuums.longest_s > server.naptime_s())
    else {
        let cause = "Foreign keys and SELECT FOR SHARE lock rows together, and only an aggressive vacuum of every old \
                     table frees those multixacts.";
        let remedy = if is_late { format!("Then lower {lower}.") } else { String::new() };
        return (cause.to_owned(), Remedy::new(remedy).changing(facts, &sooner));
    };
    let cause = format!(
        "A vacuum is forced at a multixact age of {}, but that of {} {}.",
        number(forced_at),
        slowest.label,
        wait_and_length(slowest)
    );
    let text = format!(
        "Let forced vacuums finish sooner{}.",
        if is_late { format!(", and lower {lower}") } else { String::new() }
    );
    let emergency = "In an emergency, cancel the oldest table's autovacuum, behind which a manual one would queue, and run \
                     VACUUM (INDEX_CLEANUP off) on it.";
    let remedy = Remedy::new(text).changing(facts, &together([server.pace(tables, 10.0), sooner]));
    (cause, remedy.then(Remedy::new(facts.tense(emergency, ""))))
}

fn by_hand(facts: &Facts<'_>, tables: &[&Table]) -> Remedy {
    let vacuumable = tables.iter().filter(|table| !table.is_temporary()).take(MAX_STATEMENTS);
    let each = vacuumable.flat_map(|table| {
        [Statement::about(&table.name, FREEZE_ALL)].into_iter().chain(runbook::freeze_by_hand(facts, table))
    });
    Remedy::new("End long transactions, and vacuum the tables with the oldest multixacts by hand.")
        .running([queries::OLDEST_MULTIXACTS])
        .running(each)
}

//! What accounts for a table's pile of dead tuples.
//!
//! A pile is what gathers below the trigger, what dies while the table waits and while it is vacuumed, and what vacuum
//! must leave. A cause is named only if its own part is a large share of the whole. Those that no pace of vacuum cures
//! come first.

use crate::facts::{Facts, Holder, Source, Table};
use crate::holders;
use crate::limits::{self, FEW_DEAD, LAX_SHARE, MANY_DEAD, MANY_PAGES, OVERDUE};

/// A cause accounts for a pile if it made this share of it.
const LARGE_SHARE: f64 = 0.25;
/// Where nothing shows why, a table is overdue only at this many times its trigger, since a vacuum may be under way.
const SURELY_OVERDUE: f64 = 2.0;
/// With no other evidence, this many times is more than a slow or a late vacuum leaves.
const FAR_OVERDUE: f64 = 10.0;
/// A vacuum that ended within this time counts as recent.
const RECENT_S: f64 = 3600.0;
const FEW_KEPT: f64 = 1000.0;
/// A vacuum that must leave this share of the trigger is soon followed by another.
const KEPT_SHARE_OF_TRIGGER: f64 = 0.75;
const DEFAULT_SCALE_FACTOR: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    SwitchedOff,
    Held,
    /// Lock requests end its autovacuums, or keep them from starting.
    LockedOut,
    /// It is due while every worker is busy.
    Starved,
    /// Much of the pile dies while a vacuum runs.
    SlowVacuum,
    /// It is long overdue, and nothing shows why.
    Unreached,
    LateTrigger,
    /// Much of the pile dies between two visits of the launcher.
    Naptime,
}

/// Whether, and how surely, the horizon keeps a table's dead tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Held {
    Surely,
    /// It is far overdue although it gets vacuums, and the input lists no holders.
    Probably,
}

pub(crate) fn of(facts: &Facts<'_>, table: &Table) -> Option<Cause> {
    let naptime_s = facts.server.naptime_s();
    let (vacuums, peak) = (&table.vacuums, table.dead_peak());
    let is_overdue = table.peak_to_threshold() >= OVERDUE && limits::is_burden(peak, table.rows());
    let accounts = |seconds: f64| is_overdue && table.dying_in(seconds) >= LARGE_SHARE * peak;
    let is_slow = vacuums.are_outrun
        || accounts(vacuums.longest_s)
            && vacuums.longest_s >= naptime_s
            && Some(table.dying_in(vacuums.longest_s)) >= table.threshold;
    let is_starved = match vacuums.wait_for_worker_s {
        Some(wait_s) => accounts(wait_s) && wait_s >= (3.0 * naptime_s).max(vacuums.longest_s / 2.0),
        None => is_overdue && vacuums.running.is_none() && facts.all_busy_share == Some(1.0),
    };
    Some(match () {
        _ if table.is_temporary() => return None,
        _ if hold_accounts_for_pile(facts, table) => Cause::Held,
        _ if table.now.is_some() && facts.server.autovacuum_is_off(&table.relation) => Cause::SwitchedOff,
        _ if vacuums.cancelled + vacuums.skipped > vacuums.count.max(1) => Cause::LockedOut,
        _ if is_starved && (!is_slow || vacuums.wait_for_worker_s >= Some(vacuums.longest_s)) => Cause::Starved,
        _ if is_slow => Cause::SlowVacuum,
        _ if is_unreached(facts, table) => Cause::Unreached,
        _ if is_late(table) => Cause::LateTrigger,
        _ if waits_for_launcher(facts, table) => Cause::Naptime,
        _ => return None,
    })
}

/// The tables whose piles have a cause, the largest pile first.
pub(crate) fn tables<'a>(facts: &'a Facts<'_>, cause: Cause) -> Vec<&'a Table> {
    facts.worst(|table| of(facts, table) == Some(cause), Table::dead_peak)
}

pub(crate) fn held(facts: &Facts<'_>, table: &Table) -> Option<Held> {
    if let Some(kept) = table.kept.as_ref().filter(|kept| kept.is_reported) {
        // A hold does no less harm because the trigger is later than the default.
        let trigger = table.threshold.unwrap_or(f64::MAX).min((DEFAULT_SCALE_FACTOR * table.rows()).max(FEW_DEAD));
        let usual = table.dying_in(facts.server.naptime_s()).min(table.dead_peak() / 2.0);
        let matters = kept.is_futile || kept.tuples >= KEPT_SHARE_OF_TRIGGER * trigger;
        return (matters && kept.tuples >= FEW_KEPT.max(usual)).then_some(Held::Surely);
    }
    let (now, times) = (table.now?, table.now?.dead / table.threshold?.max(1.0));
    if facts.is_run() || times <= 1.0 || !limits::is_burden(now.dead, table.rows()) {
        return None;
    }
    let is_served = !facts.server.autovacuum_is_off(&table.relation);
    let is_left = table.kept.is_some();
    match holders::keeping(facts, table) {
        Some(_) if is_left || is_served && times >= SURELY_OVERDUE => Some(Held::Surely),
        _ if facts.source == Source::Look || !is_served => None,
        _ if times < SURELY_OVERDUE || table.vacuums.running.is_some() => None,
        _ if is_left => Some(Held::Surely),
        _ => table.vacuums.last_ago_s.map_or(times >= FAR_OVERDUE, |ago_s| ago_s <= RECENT_S).then_some(Held::Probably),
    }
}

/// The dead tuples that the horizon keeps, or may.
pub(crate) fn kept_tuples(table: &Table) -> f64 {
    table.kept.as_ref().map(|kept| kept.tuples).or(table.now.map(|now| now.dead)).unwrap_or(0.0)
}

/// The tables whose dead tuples the horizon keeps, the worst first, and those that it has let go last.
pub(crate) fn held_tables<'a>(facts: &'a Facts<'_>) -> Vec<&'a Table> {
    let mut tables = facts.worst(|table| held(facts, table).is_some(), kept_tuples);
    tables.sort_by_key(|table| table.kept.as_ref().is_some_and(|kept| kept.has_ended));
    tables
}

/// The holder that is to blame for a table's dead tuples or for the server's age.
pub fn held_by<'a>(facts: &'a Facts<'_>) -> Option<&'a Holder> {
    holders::pins_age(facts).or_else(|| holders::keeping(facts, held_tables(facts).first()?))
}

/// Under a late trigger, or behind busy workers, a pile would form without the hold too.
fn hold_accounts_for_pile(facts: &Facts<'_>, table: &Table) -> bool {
    let is_over = table.kept.as_ref().is_some_and(|kept| kept.is_passing || kept.has_ended);
    let trigger = table.threshold.filter(|_| table.now.is_some()).unwrap_or(0.0);
    !is_over
        && kept_tuples(table) >= (KEPT_SHARE_OF_TRIGGER * trigger).max(LARGE_SHARE * table.dead_peak())
        && held(facts, table).is_some()
}

/// Whether most of the workers' time goes on vacuums that the horizon makes futile. No pace of vacuum helps then.
pub(crate) fn hold_fills_workers(facts: &Facts<'_>) -> bool {
    let busy_s = |tables: &[&Table]| tables.iter().map(|table| table.vacuums.busy_s).sum::<f64>();
    let (held, all): (_, Vec<_>) = (tables(facts, Cause::Held), facts.tables.iter().collect());
    holders::pins_age(facts).is_some() || busy_s(&held) > busy_s(&all) / 2.0
}

/// Whether its longest vacuum and wait are likely those after a hold, and say nothing of its usual ones.
pub(crate) fn is_swollen_by_hold(table: &Table) -> bool {
    table.kept.as_ref().is_some_and(|kept| kept.is_passing && kept.tuples > 2.0 * table.dead_peak())
}

fn is_unreached(facts: &Facts<'_>, table: &Table) -> bool {
    let Some(now) = table.now.filter(|_| table.vacuums.running.is_none()) else { return false };
    let is_overdue = table.threshold.is_some_and(|line| now.dead >= SURELY_OVERDUE * line)
        && limits::is_burden(now.dead, table.rows());
    match facts.source {
        Source::Run => false,
        Source::Look => is_overdue && table.vacuums.wait_s >= Some(3.0 * facts.server.naptime_s()),
        Source::Files => is_overdue,
    }
}

fn is_late(table: &Table) -> bool {
    let Some(pile) = table.gathered else { return false };
    let hides_pages = table.all_visible.zip(table.heap).is_some_and(|((mean, least), heap)| {
        mean < 0.5 && (1.0 - least) * heap.pages >= MANY_PAGES && table.threshold >= Some(LAX_SHARE * table.rows())
    });
    // Without its rows the trigger is not known, but so many are too many under any.
    limits::is_late(pile) || hides_pages && pile.dead >= FEW_DEAD || pile.rows.is_none() && pile.dead >= MANY_DEAD
}

fn waits_for_launcher(facts: &Facts<'_>, table: &Table) -> bool {
    let naptime_s = facts.server.naptime_s();
    let bar = FEW_DEAD.max(table.rows() / 2.0).max(2.0 * table.threshold.unwrap_or(f64::MAX));
    naptime_s > 5.0 && table.dead_peak().min(table.dying_in(naptime_s)) >= bar
}

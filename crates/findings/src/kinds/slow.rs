//! What a slow vacuum looks like, whether the throttle or the device slows it.

use vacsim_pg::human::{duration, number, percent};

use crate::cause::{self, Cause};
use crate::facts::{Facts, Table};
use crate::finding::{Figure, Finding, FindingKind, Severity};
use crate::wording::{duty, trigger};

/// A vacuum this long is worth a word. A run shows that its table keeps up, so there it must be four times as long.
const LONG_VACUUM_S: f64 = 3600.0;
pub(crate) const LONG_RUN_VACUUM_S: f64 = 4.0 * LONG_VACUUM_S;

/// The finding without its cause and remedy, and its tables: those whose vacuums mostly sleep, or those whose do not.
pub(super) fn vacuums<'a>(facts: &'a Facts<'_>, kind: FindingKind) -> Option<(Finding, Vec<&'a Table>)> {
    let is_behind = |table: &Table| cause::of(facts, table) == Some(Cause::SlowVacuum);
    let long_s = if facts.is_run() { LONG_RUN_VACUUM_S } else { LONG_VACUUM_S };
    let is_slow = |table: &Table| {
        let is_long = table.vacuums.longest_s >= long_s && !cause::is_swollen_by_hold(table);
        table.vacuums.sleep_share.is_some_and(|share| (share >= 0.5) == (kind == FindingKind::ThrottleBound))
            && match cause::of(facts, table) {
                Some(Cause::Held | Cause::SwitchedOff | Cause::LockedOut) => false,
                cause => is_long || cause == Some(Cause::SlowVacuum),
            }
    };
    let mut tables =
        facts.worst(is_slow, |table| if is_behind(table) { table.dead_peak() } else { table.vacuums.longest_s });
    tables.sort_by_key(|table| !is_behind(table));
    let worst = *tables.first().filter(|_| !cause::hold_fills_workers(facts))?;
    let (longest_s, longest) = (worst.vacuums.longest_s, duration(worst.vacuums.longest_s));
    let takes = format!("A vacuum of {} takes up to {longest}", worst.label);
    let finding = match is_behind(worst) {
        true if worst.vacuums.are_outrun => {
            Finding::about(kind, Severity::Warning, &(takes + ", and cannot keep up"), &tables)
        }
        true => Finding::of_peak(kind, facts, &tables, &format!(", because a vacuum takes up to {longest}")),
        false if longest_s >= 12.0 * long_s => Finding::about(kind, Severity::Warning, &takes, &tables),
        false => Finding::about(kind, Severity::Notice, &takes, &tables),
    };
    let busy_s = |table: &Table| table.vacuums.busy_s;
    let behind_s: f64 = tables.iter().filter(|table| is_behind(table)).map(|table| busy_s(table)).sum();
    let finding = finding
        .stating(Figure::LongestVacuumS, longest_s)
        .shown_by(evidence(worst))
        .leading_to(behind_s > facts.tables.iter().map(busy_s).sum::<f64>() / 2.0, &[FindingKind::Starved]);
    Some((finding, tables))
}

fn evidence(table: &Table) -> impl Iterator<Item = String> {
    let vacuums = &table.vacuums;
    let split = vacuums.time.map(|time| {
        let [sleep, io, cpu] = [time.sleep_s, time.io_s, time.cpu_s]
            .map(|part_s| percent(part_s / (time.sleep_s + time.io_s + time.cpu_s + time.lock_s)));
        format!("Its vacuums sleep for {sleep}, wait for I/O for {io} and compute for {cpu} of their time.")
    });
    let deaths = table.threshold.filter(|_| table.dead_rate > Some(0.0)).map(|_| {
        let died = number(table.dying_in(vacuums.longest_s).round());
        format!("{died} tuples die during its longest vacuum, and it is due at {}.", trigger(table))
    });
    split.into_iter().chain(vacuums.evidence.clone()).chain(duty(table)).chain(deaths)
}

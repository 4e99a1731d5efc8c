//! Vacuums run often, cost much and achieve little.

use vacsim_change::round_down;
use vacsim_pg::TableOption;
use vacsim_pg::human::{bytes, number, percent};

use crate::cause::{self, Cause};
use crate::facts::{Facts, Table};
use crate::finding::{Figure, Finding, FindingKind, Severity};
use crate::remedy::{MAX_STATEMENTS, Remedy, together};
use crate::wording::{duty, trigger};

/// Vacuums that write this share of the server's WAL, and at least a gigabyte, are a large part of its load.
const MUCH_WAL_SHARE: f64 = 1.0 / 3.0;
const MUCH_WAL_BYTES: f64 = 1e9;
/// The share of a table's rows at which it is better due.
const WANTED_SHARE: f64 = 0.03;

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    let removes_under = |table: &Table, share: f64| {
        let vacuums = &table.vacuums;
        vacuums.count >= 10
            && vacuums.forced < vacuums.count / 2
            && !vacuums.are_manual
            && table.new_rows.is_none()
            && table.threshold.is_some_and(|line| vacuums.cleared.max(line) < share * table.rows())
            && matches!(cause::of(facts, table), None | Some(Cause::SlowVacuum))
    };
    let is_eager = |table: &Table| removes_under(table, WANTED_SHARE / 2.0);
    let wal_bytes: f64 =
        facts.tables.iter().filter(|table| is_eager(table)).filter_map(|it| it.vacuums.wal_bytes).sum();
    let wal_share = facts.wal_bytes.map(|all| wal_bytes / all).filter(|_| wal_bytes >= MUCH_WAL_BYTES);
    let is_costly = |table: &Table| {
        table.vacuums.busy_share >= Some(0.1) && removes_under(table, 0.005)
            || wal_share >= Some(MUCH_WAL_SHARE)
                && is_eager(table)
                && table.vacuums.wal_bytes >= Some(wal_bytes / 100.0)
    };
    let tables = facts.worst(is_costly, |table| table.vacuums.busy_s);
    let Some(worst) = tables.first() else { return Vec::new() };
    let vacuums = &worst.vacuums;
    let symptom = format!(
        "{} is vacuumed {} times, to remove {} of its rows each time",
        worst.label,
        number(vacuums.count as f64),
        percent(vacuums.cleared / worst.rows())
    );
    let later = |table: &&Table| {
        let dead = round_down((WANTED_SHARE * table.rows()).max(1.0)).min(1e9);
        facts.server.set_on(&table.relation, TableOption::AutovacuumVacuumThreshold, dead)
    };
    let remedy = Remedy::new("Raise the table's trigger to a few percent of its rows.")
        .changing(facts, &together(tables.iter().take(MAX_STATEMENTS).map(later)));
    let finding = Finding::about(FindingKind::TooFrequent, Severity::Notice, &symptom, &tables)
        .stating(Figure::Vacuums, vacuums.count as f64)
        .because(format!(
            "It is due at only {}, and a vacuum reads every index whole however few there are.",
            trigger(worst)
        ))
        .shown_by(duty(worst))
        .shown_by(wal_share.map(|share| {
            format!("Such vacuums write {} of WAL, {} of the server's.", bytes(wal_bytes), percent(share))
        }));
    vec![finding.mended_by(facts, remedy)]
}

//! Rows about what is going on: vacuums under way, and the holders of the horizon.

use vacsim_pg::page::PAGE_BYTES;

use super::cells;
use super::error::ImportError;
use super::field::{Field, Figure};
use super::observations::{HolderRow, Progress, SlotRow, TableName};
use super::row::{Notation, Row};
use crate::statement::Statement;
use crate::statistics::HolderKind;

/// The table that a row names. `relid::regclass` keeps the heading `relid`.
pub(super) fn table_name(row: &Row<'_>) -> Option<TableName> {
    let named = row.text(Field::Table).or(row.text(Field::Name));
    let name = named.or(row.text(Field::Relid).filter(|relid| relid.parse::<u32>().is_err()))?;
    let database = row.text(Field::Database).map(str::to_owned);
    Some(match row.text(Field::Schema) {
        Some(schema) => TableName::new(database, schema, name.strip_prefix(&format!("{schema}.")).unwrap_or(name)),
        None => TableName::parse(database, name),
    })
}

/// For how long its transaction has been open. It is at least as old as its query.
pub(super) fn open_for_s(row: &Row<'_>, at_s: Option<f64>, notation: Notation) -> Option<f64> {
    let by = |length, start| {
        let since = || Some(at_s? - row.time(start, notation).ok()??);
        row.text(length).and_then(cells::interval).or_else(since)
    };
    by(Field::Duration, Field::Started).or_else(|| by(Field::QueryDuration, Field::QueryStarted))
}

fn statement<'r>(row: &'r Row<'_>) -> Option<Statement<'r>> {
    row.text(Field::Query).map(Statement::new)
}

pub(super) fn progress(row: &Row<'_>, at_s: Option<f64>, notation: Notation) -> Result<Option<Progress>, ImportError> {
    let Some(phase) = row.text(Field::Phase) else { return Ok(None) };
    let count = |field| row.count(field, notation);
    let id = |field| count(field).ok().flatten().map(|id| id as u32);
    // The usual query of this view sums the statement up as `user`, `regular` or `wraparound`.
    let mode = row.text(Field::Mode).filter(|mode| ["user", "regular", "wraparound"].contains(mode));
    let statement = statement(row);
    let size = |field| row.amount(field, notation).filter(|bytes| *bytes > 0.0);
    let blocks =
        |field, bytes| Ok(count(field)?.or(size(bytes).map(|bytes| bytes / f64::from(PAGE_BYTES))).unwrap_or_default());
    let heap = [Figure::HeapBytes, Figure::Bytes].map(Field::Figure).into_iter().find(|field| row.has(*field));
    let by_bytes =
        || Some(count(Field::DeadItems).ok()?? * size(Field::DeadCapacityBytes)? / size(Field::DeadItemBytes)?);
    let database = row.text(Field::Database).map(str::to_owned);
    Ok(Some(Progress {
        at_s,
        pid: id(Field::Pid),
        table: table_name(row).or_else(|| statement?.table(database.clone())),
        database,
        oid: id(Field::Relid),
        phase: phase.to_ascii_lowercase(),
        blocks_total: blocks(
            Field::BlocksTotal,
            heap.filter(|_| row.has(Field::ScannedBytes)).unwrap_or(Field::BlocksTotal),
        )?,
        blocks_scanned: blocks(Field::BlocksScanned, Field::ScannedBytes)?,
        blocks_vacuumed: blocks(Field::BlocksVacuumed, Field::VacuumedBytes)?,
        index_passes: count(Field::IndexPasses)?.unwrap_or_default(),
        indexes: count(Field::IndexesProcessed)?.zip(count(Field::IndexesTotal)?),
        dead_items: count(Field::DeadItems)?,
        dead_capacity: count(Field::DeadCapacity)?.or_else(by_bytes),
        array_capacity: count(Field::DeadCapacity)?,
        elapsed_s: open_for_s(row, at_s, notation),
        is_automatic: statement.map(Statement::is_autovacuum).or(mode.map(|mode| mode != "user")),
        is_forced: statement.is_some_and(Statement::is_forced_vacuum) || mode == Some("wraparound"),
    }))
}

/// A vacuum that a row of `pg_stat_activity` shows.
pub(super) fn vacuum(row: &Row<'_>, at_s: Option<f64>, notation: Notation) -> Option<Progress> {
    // An idle session's query is its last one.
    let is_running = row.text(Field::State).is_none_or(|state| state == "active") && !is_waiting(row);
    let statement = statement(row).filter(|statement| statement.is_vacuum() && is_running)?;
    let database = row.text(Field::Database).map(str::to_owned);
    Some(Progress {
        at_s,
        pid: row.text(Field::Pid).and_then(|pid| pid.parse().ok()),
        table: statement.table(database.clone()),
        database,
        elapsed_s: open_for_s(row, at_s, notation),
        is_automatic: Some(statement.is_autovacuum()),
        is_forced: statement.is_forced_vacuum(),
        ..Progress::default()
    })
}

fn is_waiting(row: &Row<'_>) -> bool {
    row.text(Field::WaitType) == Some("Lock")
}

/// `None` for a session that holds nothing: an idle one, or a vacuum, whose snapshot others ignore.
pub(super) fn session(row: &Row<'_>, at_s: Option<f64>, notation: Notation) -> Option<HolderRow> {
    let text = |field| row.text(field).unwrap_or_default().to_ascii_lowercase();
    let is_vacuum = statement(row).is_some_and(|it| it.is_vacuum() || it.is_autovacuum());
    let is_standby =
        row.has(Field::Replication) || text(Field::BackendType) == "walsender" || text(Field::State) == "streaming";
    let ids = [Field::Xid, Field::Xmin, Field::XminAge, Field::Figure(Figure::XidAge)];
    let is_holding = match ids.into_iter().any(|field| row.has(field)) {
        true => ids.into_iter().any(|field| row.text(field).is_some()),
        // A query has a snapshot for as long as it runs.
        false => {
            text(Field::State).contains("in transaction")
                || text(Field::State) == "active" && !is_standby && !is_waiting(row)
        }
    };
    if is_vacuum || text(Field::BackendType).starts_with("autovacuum") || !is_holding {
        return None;
    }
    let kind = if row.text(Field::Xid).is_some() { HolderKind::Writer } else { HolderKind::Snapshot };
    let name =
        row.text(Field::Pid).or(row.text(Field::Application)).map_or(format!("of line {}", row.line), str::to_owned);
    Some(holder(if is_standby { HolderKind::Standby } else { kind }, &name, row, at_s, notation))
}

/// `None` for a slot that is lost, or holds no horizon.
pub(super) fn slot_holder(row: &Row<'_>, at_s: Option<f64>, notation: Notation) -> Option<HolderRow> {
    let is_set = |field| row.text(field).is_some();
    let has_age = is_set(Field::XminAge) || is_set(Field::Figure(Figure::XidAge));
    let kind = match () {
        _ if row.text(Field::WalStatus) == Some("lost") => return None,
        _ if is_set(Field::Xmin) || !row.has(Field::Xmin) && has_age => HolderKind::Slot,
        _ if is_set(Field::CatalogXmin) || is_set(Field::CatalogXminAge) => HolderKind::LogicalSlot,
        _ => return None,
    };
    Some(holder(kind, row.text(Field::Slot)?, row, at_s, notation))
}

pub(super) fn slot(row: &Row<'_>, notation: Notation) -> Option<SlotRow> {
    let (name, wal_bytes) = (row.text(Field::Slot)?.to_owned(), row.amount(Field::KeptWal, notation)?);
    Some(SlotRow { name, is_active: row.flag(Field::IsActive) != Some(false), wal_bytes })
}

pub(super) fn prepared(row: &Row<'_>, at_s: Option<f64>, notation: Notation) -> Option<HolderRow> {
    Some(holder(HolderKind::Prepared, row.text(Field::Gid)?, row, at_s, notation))
}

/// A row that names its own kind.
pub(super) fn listed_holder(row: &Row<'_>, at_s: Option<f64>, notation: Notation) -> Option<HolderRow> {
    let kind = serde_json::from_value(row.text(Field::Kind)?.to_ascii_lowercase().into()).ok()?;
    Some(holder(kind, row.text(Field::Name)?, row, at_s, notation))
}

fn holder(kind: HolderKind, name: &str, row: &Row<'_>, at_s: Option<f64>, notation: Notation) -> HolderRow {
    let age = |field| row.count(field, notation).ok().flatten();
    let ages = [Field::Figure(Figure::XidAge), Field::XminAge].map(age);
    let ids = [Field::Xid, Field::Xmin, Field::CatalogXmin];
    let activity = row.flag(Field::IsActive).map(|is_active| if is_active { "active" } else { "inactive" });
    HolderRow {
        kind,
        name: name.to_owned(),
        database: row.text(Field::Database).map(str::to_owned),
        xid_age: ages.into_iter().flatten().reduce(f64::max).or(age(Field::CatalogXminAge)),
        xid: ids.into_iter().find_map(|field| row.text(field)?.parse().ok()),
        held_s: open_for_s(row, at_s, notation).filter(|_| kind != HolderKind::Standby),
        started_at_s: row.time(Field::Started, notation).ok().flatten(),
        state: row.text(Field::State).or(activity).map(str::to_owned),
    }
}

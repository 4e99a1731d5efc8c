//! Rows about what is going on: vacuums under way, and the holders of the horizon.

use super::cells;
use super::error::ImportError;
use super::field::{Field, Figure};
use super::observations::{HolderRow, Progress, TableName};
use super::row::{Notation, Row};
use crate::statistics::HolderKind;

/// The table that a row names. `relid::regclass` keeps the heading `relid`.
pub(super) fn table_name(row: &Row<'_>) -> Option<TableName> {
    let name = row.text(Field::Table).or(row.text(Field::Relid).filter(|relid| relid.parse::<u32>().is_err()))?;
    let database = row.text(Field::Database).map(str::to_owned);
    Some(match row.text(Field::Schema) {
        Some(schema) => TableName { database, schema: schema.to_owned(), name: name.to_owned() },
        None => TableName::parse(database, name),
    })
}

fn open_for_s(row: &Row<'_>, at_s: Option<f64>, notation: Notation) -> Option<f64> {
    let started_at_s = row.time(Field::Started, notation).ok().flatten();
    row.text(Field::Duration).and_then(cells::interval).or(at_s.zip(started_at_s).map(|(now, then)| now - then))
}

pub(super) fn progress(row: &Row<'_>, at_s: Option<f64>, notation: Notation) -> Result<Option<Progress>, ImportError> {
    let Some(phase) = row.text(Field::Phase) else { return Ok(None) };
    let count = |field| row.count(field, notation);
    let id = |field| count(field).ok().flatten().map(|id| id as u32);
    let query = row.text(Field::Query).map(str::to_ascii_lowercase);
    let vacuumed = query.as_ref().and(row.text(Field::Query)).filter(|query| query.starts_with("autovacuum:"));
    let vacuumed = vacuumed.and_then(|query| query.split(' ').find(|word| word.contains('.')));
    let database = row.text(Field::Database).map(str::to_owned);
    Ok(Some(Progress {
        at_s,
        pid: id(Field::Pid),
        table: table_name(row).or_else(|| Some(TableName::parse(database.clone(), vacuumed?))),
        database,
        oid: id(Field::Relid),
        phase: phase.to_ascii_lowercase(),
        blocks_total: count(Field::BlocksTotal)?.unwrap_or_default(),
        blocks_scanned: count(Field::BlocksScanned)?.unwrap_or_default(),
        blocks_vacuumed: count(Field::BlocksVacuumed)?.unwrap_or_default(),
        index_passes: count(Field::IndexPasses)?.unwrap_or_default(),
        indexes: count(Field::IndexesProcessed)?.zip(count(Field::IndexesTotal)?),
        dead_items: count(Field::DeadItems)?,
        dead_capacity: count(Field::DeadCapacity)?,
        array_capacity: count(Field::DeadCapacity)?,
        elapsed_s: open_for_s(row, at_s, notation),
        is_automatic: query.as_ref().map(|query| !query.starts_with("vacuum") && query != "user"),
        is_forced: query.is_some_and(|query| query.contains("wraparound")),
    }))
}

/// `None` for a row that holds nothing: an idle session, a lost slot, or a vacuum, whose snapshot others ignore.
pub(super) fn holder(row: &Row<'_>, at_s: Option<f64>, notation: Notation) -> Option<HolderRow> {
    let age = |field| row.count(field, notation).ok().flatten();
    let ages = [Field::Figure(Figure::XidAge), Field::XminAge].map(age);
    let xid_age = ages.into_iter().flatten().reduce(f64::max);
    let text = |field| row.text(field).unwrap_or_default().to_ascii_lowercase();
    let is_set = |field| row.text(field).is_some();
    let (kind, name) = if let Some(slot) = row.text(Field::Slot) {
        let holds_rows = is_set(Field::Xmin) || (!row.has(Field::Xmin) && xid_age.is_some());
        let holds_catalogs = is_set(Field::CatalogXmin) || is_set(Field::CatalogXminAge);
        if text(Field::WalStatus) == "lost" || !(holds_rows || holds_catalogs) {
            return None;
        }
        (if holds_rows { HolderKind::Slot } else { HolderKind::LogicalSlot }, slot)
    } else if let Some(gid) = row.text(Field::Gid) {
        (HolderKind::Prepared, gid)
    } else if let Some(pid) = row.text(Field::Pid) {
        let is_vacuum = ["autovacuum", "vacuum"].iter().any(|word| text(Field::Query).starts_with(word));
        let has_ids = [Field::Xid, Field::Xmin, Field::XminAge].into_iter().any(|field| row.has(field));
        let is_open = if has_ids {
            is_set(Field::Xid) || is_set(Field::Xmin)
        } else {
            text(Field::State).contains("in transaction")
        };
        if is_vacuum || text(Field::BackendType).starts_with("autovacuum") || !(is_open || xid_age.is_some()) {
            return None;
        }
        let is_standby = text(Field::BackendType) == "walsender" || text(Field::State) == "streaming";
        let kind = if is_set(Field::Xid) { HolderKind::Writer } else { HolderKind::Snapshot };
        (if is_standby { HolderKind::Standby } else { kind }, pid)
    } else {
        (serde_json::from_value(text(Field::Kind).into()).ok()?, row.text(Field::Table)?)
    };
    let ids = [Field::Xid, Field::Xmin, Field::CatalogXmin];
    let activity = row.flag(Field::IsActive).map(|is_active| if is_active { "active" } else { "inactive" });
    Some(HolderRow {
        kind,
        name: name.to_owned(),
        database: row.text(Field::Database).map(str::to_owned),
        xid_age: xid_age.or(age(Field::CatalogXminAge)),
        xid: ids.into_iter().find_map(|field| row.text(field)?.parse().ok()),
        held_s: open_for_s(row, at_s, notation),
        started_at_s: row.time(Field::Started, notation).ok().flatten(),
        state: row.text(Field::State).or(activity).map(str::to_owned),
    })
}

//! Reading one row of each kind of result.

use std::collections::HashSet;

use super::activity;
use super::bloat::{self, Measured};
use super::error::ImportError;
use super::field::{Field, Figure};
use super::kinds::ResultKind;
use super::observations::{IndexRow, Observations, TableName};
use super::row::{Notation, Row};
use super::table_history::TableHistory;

type Result<T> = std::result::Result<T, ImportError>;

impl Observations {
    /// Gives what was not understood of the row. `seen` are the tables of its result that state no time.
    pub(super) fn add_row(
        &mut self,
        kind: ResultKind,
        (position, row): (usize, &Row<'_>),
        notation: Notation,
        default_name: &str,
        seen: &mut HashSet<(ResultKind, TableName)>,
    ) -> Result<Option<&'static str>> {
        let at_s = row.time(Field::Time, notation)?;
        self.latest_s = self.latest_s.into_iter().chain(at_s).reduce(f64::max);
        let name = activity::table_name(row);
        // Tables of several schemas may share a name. A table's bloat is repeated for each of its indexes.
        let is_second =
            at_s.is_none() && !row.has(Field::Index) && !seen.insert((kind, name.clone().unwrap_or_default()));
        let place = match row.line {
            _ if !is_second => String::new(),
            0 => format!(" (row {})", position + 1),
            line => format!(" (line {line})"),
        };
        let name = name.map(|name| TableName { name: name.name + &place, ..name });
        let default_name = &format!("{default_name}{place}");
        match kind {
            ResultKind::Tables if row.has(Field::Time) && at_s.is_none() => {
                return Err(ImportError::new(row.line, "collectedAt is empty; fill it in, or remove the row"));
            }
            ResultKind::Tables => self.table(name, row, default_name).add(row, at_s, notation)?,
            ResultKind::Databases => {
                let name = row.text(Field::Database).unwrap_or_default();
                self.databases.entry(name.to_owned()).or_default().add(row, at_s, notation)?;
            }
            ResultKind::Indexes if row.has(Field::IndexBloatFactor) => {}
            ResultKind::Indexes => {
                let sizes =
                    [Figure::IndexBytes, Figure::HeapBytes, Figure::Bytes].map(|size| row.figure(size, notation));
                let needs = [Field::IsUnique, Field::IsPrimary, Field::IsReplicaIdentity, Field::IsExclusion];
                self.indexes.push(IndexRow {
                    scans: row.count(Field::IndexScans, notation)?,
                    is_needed: needs.into_iter().any(|field| row.flag(field) == Some(true)),
                    bytes: sizes.into_iter().flatten().flatten().next(),
                    ..index(row, default_name)
                });
            }
            ResultKind::Bloat if row.flag(Field::IsUnsure) == Some(true) => {
                return Ok(Some("an estimate of bloat that is marked is_na"));
            }
            ResultKind::Bloat => return Ok(self.add_bloat(name, row, at_s, notation, default_name)),
            ResultKind::Progress => self.progress.extend(activity::progress(row, at_s, notation)?),
            ResultKind::Locks => self.add_party(row, at_s, notation),
            ResultKind::Sessions => {
                self.progress.extend(activity::vacuum(row, at_s, notation));
                self.holders.extend(activity::session(row, at_s, notation));
                self.add_party(row, at_s, notation);
            }
            ResultKind::Slots => {
                self.holders.extend(activity::slot_holder(row, at_s, notation));
                self.slots.extend(activity::slot(row, notation));
            }
            ResultKind::Prepared => self.holders.extend(activity::prepared(row, at_s, notation)),
            ResultKind::Holders => match activity::listed_holder(row, at_s, notation) {
                Some(holder) => self.holders.push(holder),
                None => return Ok(Some("a holder of no known kind")),
            },
        }
        Ok(None)
    }

    fn table(&mut self, name: Option<TableName>, row: &Row<'_>, default_name: &str) -> &mut TableHistory {
        let database = row.text(Field::Database).map(str::to_owned);
        let is_nameless = name.is_none();
        let stand_in = || TableName { database, schema: "public".to_owned(), name: default_name.to_owned() };
        let table = self.tables.entry(name.unwrap_or_else(stand_in)).or_default();
        table.is_nameless = is_nameless;
        table
    }

    /// A table whose row names no database is that of the only one known.
    fn known_as(&self, name: TableName) -> TableName {
        let mut databases = self.tables.keys().map(|known| &known.database);
        let (first, last) = (databases.next(), databases.next_back());
        let only = first.filter(|first| last.is_none_or(|last| last == *first)).cloned().flatten();
        let placed = TableName { database: name.database.clone().or(only), ..name.clone() };
        if self.tables.contains_key(&placed) { placed } else { name }
    }

    fn add_bloat(
        &mut self,
        name: Option<TableName>,
        row: &Row<'_>,
        at_s: Option<f64>,
        notation: Notation,
        default_name: &str,
    ) -> Option<&'static str> {
        let mut is_whole = true;
        for measured in bloat::read(row, notation) {
            is_whole &= match measured {
                Measured::Heap(Some(bloat)) => {
                    let name = name.clone().map(|name| self.known_as(name));
                    let table = self.table(name, row, default_name);
                    let is_measured = row.has(Field::FreeBytes) || row.has(Field::FreePercent);
                    table.set(
                        if is_measured { Figure::BloatShare } else { Figure::EstimatedBloatShare },
                        at_s,
                        bloat.share,
                    );
                    if let Some(bytes) = bloat.bytes.filter(|_| table.heap_bytes().is_none()) {
                        table.set(Figure::Bytes, at_s, bytes);
                    }
                    bloat.share == 0.0 || table.heap_bytes().is_some()
                }
                Measured::Index(Some(bloat)) => {
                    let (bytes, bloat_share) = (bloat.bytes, Some(bloat.share));
                    self.indexes.push(IndexRow { bytes, bloat_share, ..index(row, default_name) });
                    bloat.share == 0.0 || bytes.is_some()
                }
                _ => false,
            };
        }
        (!is_whole).then_some("bloat without the size that it is a part of")
    }
}

/// An index whose table is not named has only a schema.
fn index(row: &Row<'_>, default_name: &str) -> IndexRow {
    let database = row.text(Field::Database).map(str::to_owned);
    let own = TableName::parse(database, row.text(Field::Index).unwrap_or(default_name));
    let schema = row.text(Field::Schema).map_or(own.schema, str::to_owned);
    let table = activity::table_name(row).unwrap_or(TableName { database: own.database, schema, name: String::new() });
    IndexRow { table, name: own.name, scans: None, is_needed: false, bytes: None, bloat_share: None }
}

//! What each column of a result stands for: by the query above it, by its heading, and by what it holds.

use std::borrow::Cow;
use std::rc::Rc;

use super::error::ImportError;
use super::field::{self, Field, Figure};
use super::grid::Grid;
use super::row::{Row, is_null};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Column {
    Known(Field),
    /// It says what another says, has no values, or cannot hide trouble.
    Passed,
    /// It holds objects of JSON, as in pgwatch's tables, and stands for their keys.
    Objects,
    Unknown,
}

pub(super) struct Columns(Vec<Column>);

impl Columns {
    /// A name that is listed, or that the query explains, goes before one that only resembles it.
    pub(super) fn of(grid: &Grid<'_>) -> Result<Self, ImportError> {
        let mut columns = vec![Column::Unknown; grid.headings.len()];
        let same_before = |at: usize| grid.headings[..at].iter().filter(|it| **it == grid.headings[at]).count();
        let sure = |at: usize| {
            let explained = grid.query.as_ref().and_then(|query| query.field(&grid.headings[at], same_before(at)));
            // `relid::regclass AS table` is what its alias says.
            explained.filter(|field| *field != Field::Relid).or_else(|| Field::named(&grid.headings[at]))
        };
        let (named, others): (Vec<_>, Vec<_>) = (0..columns.len()).partition(|at| sure(*at).is_some());
        for at in named.into_iter().chain(others) {
            let first = grid.column(at).find(|cell| !is_null(cell));
            let field = sure(at).or_else(|| Field::of_heading(&grid.headings[at]));
            let Some(field) = field.and_then(|field| by_content(field, &grid.headings[at], first.unwrap_or_default()))
            else {
                columns[at] = match first {
                    Some(cell) if cell.starts_with("{\"") => Column::Objects,
                    Some(_) if !field::is_irrelevant(&grid.headings[at]) => Column::Unknown,
                    _ => Column::Passed,
                };
                continue;
            };
            let is_counter = matches!(field, Field::Figure(figure) if figure < Figure::XidAge);
            columns[at] = match columns.iter().position(|other| *other == Column::Known(field)) {
                Some(other) if sure(at).is_some() && is_counter && !grid.column(other).eq(grid.column(at)) => {
                    let message =
                        format!("columns {} and {} both give {}; remove one", other + 1, at + 1, field.name());
                    return Err(ImportError::new(grid.line, message));
                }
                // psql heads both age(backend_xid) and age(backend_xmin) with `age`.
                Some(_) if field == Field::Figure(Figure::XidAge) => Column::Known(Field::XminAge),
                Some(other) if same_before(at) > 0 && !grid.column(other).eq(grid.column(at)) => Column::Unknown,
                Some(_) => Column::Passed,
                None => Column::Known(field),
            };
        }
        Ok(Self(columns))
    }

    pub(super) fn has(&self, field: Field) -> bool {
        self.0.contains(&Column::Known(field))
    }

    pub(super) fn has_objects(&self) -> bool {
        self.0.contains(&Column::Objects)
    }

    /// The headings that stand for nothing known.
    pub(super) fn unknown<'g>(&self, grid: &'g Grid<'_>) -> impl Iterator<Item = &'g str> {
        self.0
            .iter()
            .zip(&grid.headings)
            .filter(|(column, _)| **column == Column::Unknown)
            .map(|(_, heading)| &**heading)
    }

    /// Takes the rows out of the result.
    pub(super) fn rows<'a>(&self, grid: &mut Grid<'a>) -> Result<Vec<Row<'a>>, ImportError> {
        let known = |column: &Column| if let Column::Known(field) = column { Some(*field) } else { None };
        let named = self
            .0
            .iter()
            .zip(&grid.headings)
            .filter_map(|(column, heading)| Some((known(column)?, heading.to_string())));
        let (headings, mut rows): (Rc<[_]>, _) = (named.collect(), Vec::new());
        let unit = |(column, heading): (&Column, &Cow<'_, str>)| {
            known(column).filter(|it| it.is_size()).and(field::unit(heading))
        };
        let units: Vec<_> = self.0.iter().zip(&grid.headings).map(unit).collect();
        for mut line in std::mem::take(&mut grid.rows) {
            let (count, columns) = (line.cells.len(), self.0.len());
            if count > columns || count < columns && grid.separator == Some(' ') {
                let fix = match grid.separator {
                    Some(' ') | None => "separate the cells with | or commas".to_owned(),
                    Some(separator) => format!("put quotes around a cell that holds {separator:?}"),
                };
                return Err(ImportError::new(
                    line.number,
                    format!("this row has {count} cells and the header {columns}; {fix}"),
                ));
            }
            line.cells.resize(columns, Cow::Borrowed(""));
            let mut row = Row::new(line.number, Rc::clone(&headings));
            for ((column, cell), unit) in self.0.iter().zip(line.cells).zip(&units) {
                match (column, unit.filter(|_| cell.ends_with(|last: char| last.is_ascii_digit()))) {
                    (Column::Known(field), Some(unit)) => row.add(*field, format!("{cell} {unit}").into()),
                    (Column::Known(field), None) => row.add(*field, cell),
                    (Column::Objects, _) => row.add_object(&serde_json::from_str(&cell).unwrap_or_default()),
                    _ => {}
                }
            }
            grid.watched_at.into_iter().for_each(|time| row.add(Field::Time, time.into()));
            for (field, text) in grid.query.iter().flat_map(|query| &query.givens) {
                row.add(*field, text.clone().into());
            }
            row.name_the_index();
            rows.push(row);
        }
        Ok(rows)
    }
}

/// A heading may stand for either of two things, which its first value tells apart.
fn by_content(field: Field, heading: &str, first: &str) -> Option<Field> {
    let is_count = !first.is_empty() && first.len() < 9 && first.bytes().all(|byte| byte.is_ascii_digit());
    let says_last = heading.to_ascii_lowercase().contains("last");
    Some(match field {
        Field::Figure(Figure::LastAutovacuum) if is_count && !says_last => Field::Figure(Figure::Autovacuums),
        Field::Figure(Figure::LastVacuum) if is_count && !says_last => Field::Figure(Figure::ManualVacuums),
        Field::Figure(Figure::XidAge) if first.contains(':') || first.contains("day") => Field::Duration,
        Field::Figure(Figure::Dead | Figure::Live | Figure::HotUpdates) if first.ends_with('%') => return None,
        Field::IsWaiting if first.contains(':') => Field::QueryDuration,
        Field::BloatFactor if first.ends_with('%') => Field::WastedPercent,
        Field::BloatFactor if first.ends_with(['B', 's']) => Field::WastedBytes,
        // `pg_locks.relation` is an OID.
        Field::Table if heading == "relation" && first.parse::<u32>().is_ok() => Field::Relid,
        // The `index` of a listing of sizes is the size of a table's indexes.
        Field::Index if first.starts_with(|it: char| it.is_ascii_digit()) && first.ends_with(['B', 's']) => {
            Field::Figure(Figure::IndexBytes)
        }
        Field::Table if first.starts_with(|it: char| it.is_ascii_digit()) && first.ends_with('B') => {
            Field::Figure(Figure::Bytes)
        }
        _ => field,
    })
}

//! A row of a result, with its cells known by what they stand for.

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::{Map, Value};

use super::cells::{self, DayOrder, Numbers};
use super::error::ImportError;
use super::field::{Field, Figure};
use super::grid::Grid;

/// How clients show NULL.
const NULLS: [&str; 11] = ["", "null", "(null)", "[null]", "<null>", "\\n", "¤", "∅", "-", "never", "none"];

pub(super) struct Row<'a> {
    pub(super) line: usize,
    /// Empty cells too, since a column without a value says something.
    cells: Vec<(Field, Cow<'a, str>)>,
    /// What the input calls its columns, for messages.
    headings: Rc<[(Field, String)]>,
}

/// How a text writes numbers and dates. What one cell leaves open, the others settle.
#[derive(Clone, Copy)]
pub(super) struct Notation {
    pub(super) numbers: Numbers,
    pub(super) order: DayOrder,
}

impl Notation {
    pub(super) fn of(rows: &[Row<'_>]) -> Self {
        let cells = |wanted: fn(Field) -> bool| {
            rows.iter()
                .flat_map(|row| &row.cells)
                .filter(move |(field, _)| wanted(*field))
                .map(|(_, cell)| cell.as_ref())
        };
        Self {
            numbers: Numbers::of(cells(|field| matches!(field, Field::Figure(figure) if figure < Figure::Reltuples))),
            order: DayOrder::of(cells(|field| {
                field == Field::Time || matches!(field, Field::Figure(f) if f.is_time())
            })),
        }
    }
}

/// The rows of a result. A cell that holds a JSON object, as in pgwatch's tables, stands for its keys.
pub(super) fn of_grid<'a>(grid: &mut Grid<'a>) -> Result<Vec<Row<'a>>, ImportError> {
    let columns = columns(grid)?;
    let named =
        columns.iter().zip(&grid.headings).filter_map(|(field, heading)| Some(((*field)?, heading.to_string())));
    let (headings, mut rows): (Rc<[_]>, _) = (named.collect(), Vec::new());
    for mut line in std::mem::take(&mut grid.rows) {
        let fits =
            line.cells.len() == columns.len() || (line.cells.len() < columns.len() && grid.separator != Some(' '));
        if !fits && !columns.contains(&Some(Field::Query)) {
            let fix = match grid.separator {
                Some(' ') | None => "separate the cells with | or commas".to_owned(),
                Some(separator) => format!("put quotes around a cell that holds {separator:?}"),
            };
            let message = format!("this row has {} cells and the header {}; {fix}", line.cells.len(), columns.len());
            return Err(ImportError::new(line.number, message));
        }
        line.cells.resize(columns.len(), Cow::Borrowed(""));
        let mut row = Row { line: line.number, cells: Vec::new(), headings: Rc::clone(&headings) };
        for (field, cell) in columns.iter().zip(line.cells) {
            match field {
                Some(field) => row.cells.push((*field, cell)),
                None if cell.starts_with('{') => row.add_object(&serde_json::from_str(&cell).unwrap_or_default()),
                None => {}
            }
        }
        row.cells.extend(grid.watched_at.filter(|_| !row.has(Field::Time)).map(|time| (Field::Time, time.into())));
        rows.push(row);
    }
    Ok(rows)
}

/// The field of each column. A listed name goes before one that only resembles it.
fn columns(grid: &Grid<'_>) -> Result<Vec<Option<Field>>, ImportError> {
    let cells = |at: usize| grid.rows.iter().map(move |row| row.cells.get(at).map_or("", AsRef::as_ref));
    let by_content = |at: usize, field| {
        let first = cells(at).find(|cell| !is_null(cell)).unwrap_or_default();
        let is_count = !first.is_empty() && first.len() < 9 && first.bytes().all(|byte| byte.is_ascii_digit());
        let says_last = grid.headings[at].to_ascii_lowercase().contains("last");
        Some(match field {
            Field::Figure(Figure::LastAutovacuum) if is_count && !says_last => Field::Figure(Figure::Autovacuums),
            Field::Figure(Figure::LastVacuum) if is_count && !says_last => Field::Figure(Figure::ManualVacuums),
            Field::Figure(Figure::XidAge) if first.contains(':') => Field::Duration,
            Field::Figure(Figure::Dead | Figure::Live | Figure::HotUpdates) if first.ends_with('%') => return None,
            _ => field,
        })
    };
    let named = grid.headings.iter().enumerate().map(|(at, heading)| by_content(at, Field::named(heading)?));
    let mut columns: Vec<_> = named.collect();
    for at in 0..columns.len() {
        let Some(field) = columns[at].or_else(|| by_content(at, Field::resembling(&grid.headings[at])?)) else {
            continue;
        };
        let was_named = columns[at].take().is_some();
        let rival = columns.iter().position(|other| *other == Some(field)).filter(|other| *other < at || !was_named);
        let is_counter = matches!(field, Field::Figure(figure) if figure < Figure::XidAge);
        match rival {
            Some(other) if was_named && is_counter && !cells(other).eq(cells(at)) => {
                let message = format!("columns {} and {} both give {}; remove one", other + 1, at + 1, field.name());
                return Err(ImportError::new(grid.line, message));
            }
            // psql heads both age(backend_xid) and age(backend_xmin) with `age`.
            Some(_) if field == Field::Figure(Figure::XidAge) => columns[at] = Some(Field::XminAge),
            Some(_) => {}
            None => columns[at] = Some(field),
        }
    }
    Ok(columns)
}

pub(super) fn is_null(cell: &str) -> bool {
    NULLS.iter().any(|null| cell.eq_ignore_ascii_case(null))
}

impl Row<'_> {
    /// A row as `row_to_json` writes it.
    pub(super) fn of_object(object: &Map<String, Value>) -> Self {
        let mut row = Self { line: 0, cells: Vec::new(), headings: Rc::new([]) };
        row.add_object(object);
        row
    }

    fn add_object(&mut self, object: &Map<String, Value>) {
        for (key, value) in object {
            let text = match value {
                Value::Object(inner) => {
                    self.add_object(inner);
                    continue;
                }
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            let field = Field::named(key).or_else(|| Field::resembling(key)).filter(|field| !self.has(*field));
            self.cells.extend(field.map(|field| (field, text.into())));
        }
    }

    /// Whether there is such a column.
    pub(super) fn has(&self, field: Field) -> bool {
        self.cells.iter().any(|(own, _)| *own == field)
    }

    pub(super) fn figures(&self) -> impl Iterator<Item = Figure> {
        self.cells.iter().filter_map(|(field, _)| if let Field::Figure(figure) = field { Some(*figure) } else { None })
    }

    /// A cell that is not NULL.
    pub(super) fn text(&self, field: Field) -> Option<&str> {
        self.cells.iter().find(|(own, _)| *own == field).map(|(_, cell)| cell.as_ref()).filter(|cell| !is_null(cell))
    }

    /// A cell that is true or false, as clients write those.
    pub(super) fn flag(&self, field: Field) -> Option<bool> {
        self.text(field).map(|cell| ["1", "t", "true", "y", "yes"].iter().any(|yes| cell.eq_ignore_ascii_case(yes)))
    }

    fn refusal(&self, field: Field, cell: &str, fix: &str) -> ImportError {
        let cell: String = cell.chars().take(40).collect();
        let name = self.headings.iter().find(|(own, _)| *own == field).map_or(field.name(), |(_, heading)| heading);
        ImportError::new(Some(self.line).filter(|line| *line > 0), format!("{name} is {cell:?}; {fix}"))
    }

    pub(super) fn count(&self, field: Field, notation: Notation) -> Result<Option<f64>, ImportError> {
        let read =
            |cell| notation.numbers.count(cell).ok_or_else(|| self.refusal(field, cell, "give a whole number from 0"));
        self.text(field).map(read).transpose()
    }

    pub(super) fn time(&self, field: Field, notation: Notation) -> Result<Option<f64>, ImportError> {
        let read = |cell| cells::time(cell, notation.order).map_err(|fix| self.refusal(field, cell, fix));
        self.text(field).map(read).transpose()
    }

    /// A figure. One that a verdict can do without is dropped if it cannot be read.
    pub(super) fn figure(&self, figure: Figure, notation: Notation) -> Result<Option<f64>, ImportError> {
        let field = Field::Figure(figure);
        let Some(cell) = self.text(field) else { return Ok(figure.is_time().then_some(0.0)) };
        Ok(match figure {
            _ if figure.is_time() => cells::time(cell, notation.order).ok(),
            _ if figure.is_size() => notation.numbers.size(cell),
            // This is `age(0)`: a partitioned table, a view and an index have no relfrozenxid.
            Figure::XidAge | Figure::MultixactAge if notation.numbers.count(cell) == Some(i32::MAX.into()) => None,
            Figure::Reltuples => notation.numbers.amount(cell),
            _ => match notation.numbers.abbreviated(cell) {
                Some(count) => Some(count),
                None => self.count(field, notation)?,
            },
        })
    }
}

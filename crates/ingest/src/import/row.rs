//! A row of a result, with its cells known by what they stand for.

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::{Map, Value};

use super::cells::{self, DayOrder, Numbers};
use super::error::ImportError;
use super::field::{self, Field, Figure};

/// How clients show NULL.
const NULLS: [&str; 11] = ["", "null", "(null)", "[null]", "<null>", "\\n", "¤", "∅", "-", "never", "none"];

pub(super) struct Row<'a> {
    pub(super) line: usize,
    /// Empty cells too, since a column without a value says something.
    cells: Vec<(Field, Cow<'a, str>)>,
    /// What the input calls its columns, for messages.
    headings: Rc<[(Field, String)]>,
    /// The keys of its objects that stand for nothing known.
    pub(super) unknown: Vec<String>,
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

pub(super) fn is_null(cell: &str) -> bool {
    NULLS.iter().any(|null| cell.eq_ignore_ascii_case(null))
}

impl<'a> Row<'a> {
    pub(super) fn new(line: usize, headings: Rc<[(Field, String)]>) -> Self {
        Self { line, cells: Vec::new(), headings, unknown: Vec::new() }
    }

    /// Adds a cell, unless there is such a column already.
    pub(super) fn add(&mut self, field: Field, cell: Cow<'a, str>) {
        if !self.has(field) {
            self.cells.push((field, cell));
        }
    }

    /// A row as `row_to_json` writes it.
    pub(super) fn of_object(object: &Map<String, Value>) -> Self {
        let mut row = Self::new(0, Rc::new([]));
        row.add_object(object);
        row
    }

    pub(super) fn add_object(&mut self, object: &Map<String, Value>) {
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
            match Field::of_heading(key) {
                // pgwatch's `dbname` is then its own name for the server.
                Some(Field::Database) if key == "real_dbname" => self.cells.insert(0, (Field::Database, text.into())),
                Some(Field::Database) => self.cells.push((Field::Database, text.into())),
                Some(field) => self.add(field, text.into()),
                None if field::is_irrelevant(key) || is_null(&text) => {}
                None => self.unknown.push(key.clone()),
            }
        }
    }

    /// Whether there is such a column.
    pub(super) fn has(&self, field: Field) -> bool {
        self.cells.iter().any(|(own, _)| *own == field)
    }

    /// In a listing of tables and indexes, the name in a row whose type is `index` is that of an index.
    pub(super) fn name_the_index(&mut self) {
        if self.has(Field::Index) || !matches!(self.text(Field::Kind), Some("index" | "i")) {
            return;
        }
        let named = if self.has(Field::Name) { Field::Name } else { Field::Table };
        let Some(cell) = self.cells.iter_mut().find(|(field, _)| *field == named) else { return };
        // Heroku writes `table::index`.
        match cell.1.split_once("::").map(|(table, index)| (table.to_owned(), index.to_owned())) {
            Some((table, index)) => {
                cell.1 = table.into();
                self.cells.push((Field::Index, index.into()));
            }
            None => cell.0 = Field::Index,
        }
    }

    /// Its columns that have a value.
    pub(super) fn fields(&self) -> impl Iterator<Item = Field> {
        self.cells.iter().filter(|(_, cell)| !is_null(cell)).map(|(field, _)| *field)
    }

    /// pgwatch's name for the server that the row is from.
    pub(super) fn server(&self) -> Option<&str> {
        self.cells.iter().filter(|(field, _)| *field == Field::Database).nth(1).map(|(_, cell)| cell.as_ref())
    }

    /// What the input calls a column.
    pub(super) fn heading(&self, field: Field) -> &str {
        self.headings.iter().find(|(own, _)| *own == field).map_or(field.name(), |(_, heading)| heading)
    }

    /// A number, a percentage without its sign, or a size in bytes.
    pub(super) fn amount(&self, field: Field, notation: Notation) -> Option<f64> {
        let cell = self.text(field)?.trim_end_matches(['%', ' ']);
        let (sign, cell) = cell.strip_prefix('-').map_or((1.0, cell), |cell| (-1.0, cell));
        Some(sign * if field.is_size() { notation.numbers.size(cell) } else { Numbers::FRACTIONS.amount(cell) }?)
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
        let name = self.heading(field);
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

    /// Whether a cell that a verdict can do without has a value that cannot be read.
    pub(super) fn is_garbled(&self, field: Field, notation: Notation) -> bool {
        let Some(cell) = self.text(field) else { return false };
        match field {
            _ if field.is_size() => self.amount(field, notation).is_none(),
            Field::Figure(figure) if figure.is_time() => cells::time(cell, notation.order).is_err(),
            Field::Started | Field::QueryStarted => cells::time(cell, notation.order).is_err(),
            Field::Duration | Field::QueryDuration => cells::interval(cell).is_none(),
            Field::XminAge | Field::CatalogXminAge => notation.numbers.count(cell).is_none(),
            _ => false,
        }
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
            Figure::NoAutovacuum | Figure::IsPartitionRoot => self.flag(field).map(f64::from),
            Figure::Reltuples => notation.numbers.amount(cell),
            _ => match notation.numbers.abbreviated(cell) {
                Some(count) => Some(count),
                None => self.count(field, notation)?,
            },
        })
    }
}

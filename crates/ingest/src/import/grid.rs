//! One result of a query, as headings and rows of text.

use std::borrow::Cow;
use std::rc::Rc;

use super::field::Field;
use super::query::Query;
use super::series::Series;
use crate::layout::{self, split};

const SEPARATORS: [char; 5] = ['|', '\t', ';', ',', ' '];

/// How a result is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// Headings above a rule: psql's aligned and wrapped output, Markdown, and the boxes of other clients.
    Ruled,
    /// CSV, or psql's unaligned output.
    Delimited,
    /// A record of psql's expanded output.
    Record,
    /// Lines of `name: value`, with no mark around them.
    List,
}

#[derive(Debug)]
pub(super) struct Grid<'a> {
    /// The line of its headings, from 1.
    pub(super) line: usize,
    pub(super) shape: Shape,
    /// `None` if each figure has a line of its own.
    pub(super) separator: Option<char>,
    /// A rule stands above its headings too, and so may follow any row.
    pub(super) is_boxed: bool,
    pub(super) headings: Vec<Cow<'a, str>>,
    pub(super) rows: Vec<Line<'a>>,
    /// The time in the title that `\watch` writes.
    pub(super) watched_at: Option<&'a str>,
    /// The query above it.
    pub(super) query: Option<Rc<Query>>,
    /// The column of statements, whose text may hold the separator.
    pub(super) statements: Option<usize>,
}

#[derive(Debug)]
pub(super) struct Line<'a> {
    pub(super) number: usize,
    pub(super) cells: Vec<Cow<'a, str>>,
}

impl<'a> Grid<'a> {
    pub(super) fn new(line: usize, shape: Shape) -> Self {
        let (headings, rows) = Default::default();
        Self {
            line,
            shape,
            separator: None,
            is_boxed: false,
            headings,
            rows,
            watched_at: None,
            query: None,
            statements: None,
        }
    }

    pub(super) fn is_heading(cell: &str) -> bool {
        Field::of_heading(cell).is_some() || Series::headed(cell).is_some()
    }

    /// The line as headings. Unless it stands above a rule or answers a query, two of them must mean something.
    pub(super) fn headed(line: &'a str, number: usize, is_ruled: bool, is_answer: bool) -> Option<Self> {
        let candidates = SEPARATORS.into_iter().rev().map(|separator| (separator, split(line, separator)));
        let counted = candidates
            .map(|(separator, cells)| (cells.iter().filter(|it| Self::is_heading(it)).count(), separator, cells));
        let is_meant = |(known, separator, cells): &(usize, char, Vec<Cow<'_, str>>)| match separator {
            '|' if is_ruled => cells.len() > 1 || *known == 1 || is_answer,
            // A sentence may have two such words too, among many others.
            ' ' => *known > 1 && *known * 2 > cells.len() && !line.contains(['|', ',', ';', '\t', ':', '=']),
            _ => {
                let has_figure = cells.iter().any(|cell| cell.starts_with(|first: char| first.is_ascii_digit()));
                *known > 1 || is_answer && cells.len() > 2 && !has_figure
            }
        };
        let (_, separator, headings) = counted.filter(is_meant).max_by_key(|(known, ..)| *known)?;
        // `relname|name` and `state|active` are lines of a record.
        let starts_pair = |cell| matches!(Field::of_heading(cell), Some(Field::Table | Field::State | Field::Kind));
        let is_value =
            |cell| matches!(Field::of_heading(cell), Some(Field::Name | Field::Table | Field::IsActive | Field::Index));
        if !is_ruled && matches!(&headings[..], [name, value] if starts_pair(name) && is_value(value)) {
            return None;
        }
        let statements = headings.iter().position(|heading| Field::of_heading(heading) == Some(Field::Query));
        let shape = if is_ruled { Shape::Ruled } else { Shape::Delimited };
        Some(Self { headings, separator: Some(separator), statements, ..Self::new(number, shape) })
    }

    /// Whether the cells of a line are a row. One that is `sure` has a number in it, and so is no heading.
    pub(super) fn takes(&self, line: &str, cells: &[Cow<'_, str>], sure: bool) -> bool {
        let numbers = cells.iter().filter(|cell| cell.starts_with(|first: char| first.is_ascii_digit())).count();
        let fits = cells.len() == self.headings.len() && self.separator != Some(' ');
        let is_row = match sure {
            true => numbers > 1 || (numbers == 1 && fits),
            false => fits && (line.contains(|it: char| it.is_ascii_digit()) || self.separator == Some('|')),
        };
        // A spreadsheet's error, such as #N/A, is no comment.
        is_row && !(line.starts_with('#') && (!fits || line.contains("# ")))
    }

    pub(super) fn add_field(&mut self, name: &'a str, value: &'a str) {
        if self.rows.is_empty() {
            self.rows.push(Line { number: self.line, cells: Vec::new() });
        }
        self.headings.push(name.into());
        self.rows[0].cells.push(layout::bare(value).into());
    }

    pub(super) fn column(&self, at: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().map(move |row| row.cells.get(at).map_or("", AsRef::as_ref))
    }
}

//! Deciding what each line of a text is, before any is read: a query, a part of a result, or something else.
//!
//! A result is known by its shape: a rule under its headings, psql's line above a record, a query before it, or two
//! headings that mean something. One text may hold several, with prompts and prose between them.

use std::borrow::Cow;
use std::rc::Rc;

use super::error::ImportError;
use super::field::{self, Field};
use super::grid::{Grid, Line, Shape};
use super::query::Query;
use crate::layout::{self, is_footer, is_rule, starts_query, starts_record};

/// Rows in one file.
const MAX_ROWS: usize = 1_000_000;
/// Lines that one quoted cell may span. A quote that is still open after them was a stray one.
const MAX_CELL_LINES: usize = 200;

/// What a line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It is a part of the result at this position.
    Result(usize),
    /// A query, a rule, a footer, a comment or a blank.
    Frame,
    Other,
}

pub(super) struct Blocks<'a> {
    /// The results, in their order. One may have no rows.
    pub(super) grids: Vec<Grid<'a>>,
    /// The role of each line.
    pub(super) roles: Vec<Role>,
}

pub(super) fn read(text: &str) -> Result<Blocks<'_>, ImportError> {
    let mut scanner = Scanner { lines: text.lines().collect(), ..Scanner::default() };
    while scanner.roles.len() < scanner.lines.len() {
        let (role, count) = scanner.next();
        scanner.roles.extend(std::iter::repeat_n(role, count));
        if scanner.rows + scanner.grids.len() > MAX_ROWS {
            let message = "a file may have at most a million rows; keep fewer times or tables";
            return Err(ImportError::new(scanner.roles.len(), message));
        }
    }
    Ok(Blocks { grids: scanner.grids, roles: scanner.roles })
}

#[derive(Default)]
struct Scanner<'a> {
    lines: Vec<&'a str>,
    roles: Vec<Role>,
    grids: Vec<Grid<'a>>,
    rows: usize,
    /// The last result may get more lines.
    is_open: bool,
    /// Nothing but rules has come since its last line.
    is_adjacent: bool,
    /// The text of a query that has not ended.
    typed: Option<String>,
    /// The query whose result comes next, or is being read.
    query: Option<Rc<Query>>,
    /// No result has followed that query yet.
    awaits_result: bool,
    /// Nor has any other line.
    is_below_query: bool,
    watched_at: Option<&'a str>,
}

impl<'a> Scanner<'a> {
    fn line(&self, at: usize) -> &'a str {
        self.lines.get(at).map_or("", |line| layout::without_quoting(line))
    }

    fn open(&mut self) -> Option<&mut Grid<'a>> {
        self.grids.last_mut().filter(|_| self.is_open)
    }

    /// The role of the next line, and how many lines share it.
    fn next(&mut self) -> (Role, usize) {
        let at = self.roles.len();
        let (line, is_ruled) = (self.line(at), is_rule(self.line(at + 1)));
        if self.take_query(line, is_ruled) {
            return (Role::Frame, 1);
        }
        if starts_record(line) {
            return (self.begin(Grid::new(at + 1, Shape::Record)), 1);
        }
        if is_footer(line) || line.contains("(every ") {
            self.watched_at = line.split_once("(every ").map(|(time, _)| time.trim()).or(self.watched_at);
            self.is_open = false;
            return (Role::Frame, 1);
        }
        if !line.contains(char::is_alphanumeric) && !self.goes_on(line) {
            self.is_adjacent &= is_rule(line);
            return (Role::Frame, 1);
        }
        if !is_ruled && self.starts_unmarked_record(at) {
            self.begin(Grid::new(at + 1, Shape::Record));
        }
        let taken = self.take_row(at, is_ruled, true);
        let taken = taken.or_else(|| Some((self.take_headings(at, is_ruled)?, 1)));
        let taken = taken.or_else(|| self.take_row(at, is_ruled, false)).or_else(|| Some((self.take_field(at)?, 1)));
        (self.is_adjacent, self.is_below_query) = (taken.is_some(), false);
        taken.unwrap_or((if layout::is_remark(line) { Role::Frame } else { Role::Other }, 1))
    }

    fn take_query(&mut self, line: &str, is_ruled: bool) -> bool {
        let is_cell = |grid: &Grid<'_>| grid.shape == Shape::Delimited && grid.statements.is_some();
        let starts = starts_query(line)
            && !(self.is_adjacent && self.grids.last().is_some_and(is_cell) && line.contains(['|', '\t']));
        let has_ended = is_ruled || line.is_empty() || starts_record(line) || is_rule(line);
        let is_part = starts || self.typed.is_some() && !has_ended;
        if is_part {
            *self.typed.get_or_insert_default() += &format!(" {}", layout::without_prompt(line));
            self.is_open = false;
        }
        if !is_part || line.contains([';', '\\']) {
            // A command such as \x or \watch leaves the query as it is.
            if let Some(text) = self.typed.take().filter(|text| !text.trim_start().starts_with('\\')) {
                (self.query, self.awaits_result) = (Query::parse(&text).map(Rc::new), true);
                self.is_below_query = true;
            }
        }
        is_part
    }

    fn begin(&mut self, grid: Grid<'a>) -> Role {
        // A query has one result, or under \watch several alike.
        let is_alike =
            |last: &Grid<'_>| last.headings == grid.headings || grid.separator.is_none() && last.shape == grid.shape;
        let is_another_result = grid.shape == Shape::Record && layout::is_first_record(self.line(grid.line - 1));
        if !self.awaits_result
            && (!self.grids.last().is_some_and(is_alike) || is_another_result && self.watched_at.is_none())
        {
            self.query = None;
        }
        self.grids.push(Grid { watched_at: self.watched_at, query: self.query.clone(), ..grid });
        (self.is_open, self.is_adjacent, self.awaits_result) = (true, true, false);
        Role::Result(self.grids.len() - 1)
    }

    /// Unaligned or as CSV, an expanded record is only lines such as `pid|7`, and their names show that it is one.
    fn starts_unmarked_record(&self, at: usize) -> bool {
        let name = |at: usize| {
            let (name, _) = self.line(at).split_once(['|', ','])?;
            (Grid::is_heading(name) || field::is_irrelevant(name)).then_some(name)
        };
        let is_pair = self.line(at).matches(['|', ',']).count() == 1;
        let goes_on = self.is_adjacent
            && self.is_open
            && self.grids.last().is_some_and(|grid| grid.headings.first().map(AsRef::as_ref) != name(at));
        is_pair && !goes_on && name(at).is_some() && name(at + 1).is_some_and(|next| Some(next) != name(at))
    }

    /// Whether a line without words is the rest of a record's value.
    fn goes_on(&mut self, line: &str) -> bool {
        !is_rule(line) && line.starts_with(layout::BARS) && self.open().is_some_and(|grid| grid.shape == Shape::Record)
    }

    fn take_headings(&mut self, at: usize, is_ruled: bool) -> Option<Role> {
        let line = self.line(at);
        let is_in_record = self.is_adjacent && self.open().is_some_and(|grid| grid.shape == Shape::Record);
        if is_in_record && (!is_ruled || line.starts_with(layout::BARS)) {
            return None;
        }
        let is_answer = self.is_below_query && self.query.is_some();
        let mut grid = Grid::headed(line, at + 1, is_ruled, is_answer)?;
        grid.is_boxed = at > 0 && is_rule(self.line(at - 1));
        Some(self.begin(grid))
    }

    /// A row is `sure` if it cannot be a line of headings.
    fn take_row(&mut self, at: usize, is_ruled: bool, sure: bool) -> Option<(Role, usize)> {
        let (is_adjacent, grid) = (self.is_adjacent, self.grids.last().filter(|_| self.is_open)?);
        let separator = grid.separator?;
        let (mut cells, count) = match grid.shape {
            Shape::Ruled if separator == '|' => {
                layout::aligned_row(&self.lines[at..], grid.headings.len(), grid.statements)
            }
            _ => self.delimited_row(at, grid, separator),
        };
        let is_within = grid.shape == Shape::Ruled && separator == '|' && is_adjacent && (!is_ruled || grid.is_boxed);
        let is_row = match cells.len() == grid.headings.len() {
            true if is_within => true,
            _ => {
                (is_adjacent || grid.headings.len() > 1)
                    && grid.takes(self.line(at), &cells, sure)
                    && !(is_ruled && !grid.is_boxed && !is_adjacent)
            }
        };
        if !is_row {
            return None;
        }
        while cells.len() > grid.headings.len() && cells.last().is_some_and(|cell| cell.is_empty()) {
            cells.pop();
        }
        let is_total = separator != '|' && layout::is_total(&cells);
        self.open()?.rows.extend((!is_total).then_some(Line { number: at + 1, cells }));
        self.rows += 1;
        Some((Role::Result(self.grids.len() - 1), count))
    }

    /// The cells of a row and its lines. A statement in it may have several.
    fn delimited_row(&self, at: usize, grid: &Grid<'_>, separator: char) -> (Vec<Cow<'a, str>>, usize) {
        let split =
            |text| layout::with_text_joined(layout::split(text, separator), grid.headings.len(), grid.statements);
        let first = self.line(at);
        let is_whole = |text: &str| match separator {
            '|' | '\t' => grid.statements.is_none() || text.matches(separator).count() + 1 >= grid.headings.len(),
            _ => text.matches('"').count().is_multiple_of(2),
        };
        if is_whole(first) || !first.contains(separator) {
            return (split(first), 1);
        }
        let mut text = first.to_owned();
        for (count, next) in (2..MAX_CELL_LINES).zip(&self.lines[at + 1..]) {
            text = format!("{text} {next}");
            if is_whole(&text) {
                let cells =
                    layout::with_text_joined(layout::split(&text, separator), grid.headings.len(), grid.statements);
                return (cells.into_iter().map(|cell| cell.into_owned().into()).collect(), count);
            }
        }
        (split(first), 1)
    }

    /// A line of a record, or of a list such as `n_dead_tup: 5`.
    fn take_field(&mut self, at: usize) -> Option<Role> {
        let (line, is_adjacent) = (self.line(at), self.is_adjacent);
        let record = self.open().filter(|grid| grid.separator.is_none());
        let is_in_record = is_adjacent && record.as_ref().is_some_and(|grid| grid.shape == Shape::Record);
        let has_name = layout::field(line).is_some_and(|(name, _)| {
            name.chars().all(|it| it.is_alphanumeric() || "_? ".contains(it)) && line.contains(['|', '│', ','])
        });
        let ends_in_statement =
            |grid: &&mut Grid<'_>| grid.headings.last().is_some_and(|it| Field::named(it) == Some(Field::Query));
        let unmarked = Some(line).filter(|_| !has_name && record.as_ref().is_some_and(ends_in_statement));
        if let Some((grid, more)) = record.filter(|_| is_in_record).zip(layout::rest_of_value(line).or(unmarked)) {
            layout::join(grid.rows.first_mut()?.cells.last_mut()?, more);
            return Some(Role::Result(self.grids.len() - 1));
        }
        let (name, value) = layout::field(line)?;
        if !(is_in_record && has_name || Grid::is_heading(name) && !value.eq_ignore_ascii_case("value")) {
            return None;
        }
        let is_repeated =
            |grid: &Grid<'_>| grid.shape == Shape::List && grid.headings.iter().any(|known| known == name);
        if self.open().is_none_or(|grid| {
            grid.separator.is_some() || is_repeated(grid) || grid.shape == Shape::Record && !is_in_record
        }) {
            self.begin(Grid::new(at + 1, Shape::List));
        }
        self.open()?.add_field(name, value);
        Some(Role::Result(self.grids.len() - 1))
    }
}

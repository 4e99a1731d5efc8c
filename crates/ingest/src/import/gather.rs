//! Adding a text to the observations, and accounting for every part of it.

use serde_json::{Deserializer, Value};

use super::blocks::{self, Role};
use super::columns::Columns;
use super::error::ImportError;
use super::field::{self, Field, Figure};
use super::grid::{Grid, Shape};
use super::kinds::ResultKind;
use super::observations::Observations;
use super::row::{Notation, Row};
use super::table_history::TableHistory;
use crate::settings;

type Result<T> = std::result::Result<T, ImportError>;

/// Parts of one text that are listed as unread. The rest are counted.
const MAX_UNREAD: usize = 100;
const LISTED_HEADINGS: usize = 6;

/// What became of a text.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Added {
    /// Whether it had any statistics.
    pub has_statistics: bool,
    /// Its other lines, in their places. Settings may stand there.
    pub rest: String,
    /// The results, columns and rows that were not understood, each with its line.
    pub unread: Vec<(Option<usize>, String)>,
    /// The same for figures that stand in no result. In a file of settings, those are its other settings.
    pub stray: Vec<(Option<usize>, String)>,
}

impl Added {
    /// Line 0 is none. What recurs is listed once.
    pub(super) fn miss(&mut self, line: usize, what: String) {
        match self.unread.len() {
            _ if self.unread.iter().any(|(_, known)| *known == what) => {}
            ..MAX_UNREAD => self.unread.push(((line > 0).then_some(line), what)),
            MAX_UNREAD => self.unread.push(((line > 0).then_some(line), "more from here on".to_owned())),
            _ => {}
        }
    }
}

impl Observations {
    /// Adds the statistics in a text. A table that it does not name is called `table`.
    pub fn add(&mut self, text: &str, table: &str) -> Result<Added> {
        let (start, mut added) = (text.trim_start(), Added::default());
        let is_json = start.starts_with(['{', '[']);
        if is_json && start.contains("\"resultType\"") || start.starts_with("{\"status\"") {
            self.add_prometheus(text, &mut added)?;
        } else if is_json
            && let Ok(documents) = Deserializer::from_str(text).into_iter().collect::<serde_json::Result<Vec<Value>>>()
        {
            let (mut rows, mut others) = (Vec::new(), Added::default());
            documents.iter().for_each(|document| objects(document, &mut rows, &mut others));
            self.add_result(&rows, &[], table, &mut added)?;
            added.stray = others.unread;
            added.rest = if rows.is_empty() { text } else { "" }.to_owned();
        } else {
            self.add_blocks(text, table, &mut added)?;
        }
        self.drop_partition_roots();
        self.tables.values().filter(|table| table.is_nameless).try_for_each(TableHistory::check_is_one_table)?;
        Ok(added)
    }

    fn add_blocks(&mut self, text: &str, table: &str, added: &mut Added) -> Result<()> {
        let blocks = blocks::read(text)?;
        let fates = blocks.grids.into_iter().map(|grid| self.add_grid(grid, table, added));
        let fates: Vec<_> = fates.collect::<Result<_>>()?;
        let mut is_listed = false;
        for ((number, line), role) in (1..).zip(text.lines()).zip(blocks.roles) {
            let fate = match role {
                _ if self.add_metric(line, number, added) => Fate::Taken,
                Role::Result(position) => fates[position],
                Role::Frame => Fate::Left,
                Role::Other => Fate::Stray,
            };
            // A paragraph is listed once.
            is_listed &= fate == Fate::Stray || fate == Fate::Left && !line.trim().is_empty();
            if fate == Fate::Stray && !is_listed && has_figures(line) && !settings::is_mentioned(line) {
                let what = "figures that belong to no known result".to_owned();
                added.stray.extend((added.stray.len() < MAX_UNREAD).then_some((Some(number), what)));
                is_listed = true;
            }
            added.rest.extend([if fate == Fate::Taken { "" } else { line }, "\n"]);
        }
        Ok(())
    }

    fn add_grid(&mut self, mut grid: Grid<'_>, table: &str, added: &mut Added) -> Result<Fate> {
        let has_headings = |field| grid.headings.iter().any(|heading| Field::named(heading) == Some(field));
        if has_headings(Field::Setting) && !has_headings(Field::Table) {
            return Ok(Fate::Left);
        }
        if self.add_columns(&grid, added)? {
            return Ok(Fate::Taken);
        }
        let columns = Columns::of(&grid)?;
        let is_given = |field| grid.query.iter().flat_map(|query| &query.givens).any(|(given, _)| *given == field);
        let mut kinds = ResultKind::all(|field| columns.has(field) || is_given(field));
        // Any file of YAML may have an `age`, a `name` and a `size`, or an `app` and a `state`.
        kinds.retain(|kind| match kind {
            ResultKind::Tables if grid.shape == Shape::List && !columns.has(Field::Table) => {
                grid.headings.iter().any(|heading| heading.contains(['_', ' ']))
                    || columns.has(Field::Figure(Figure::Dead))
                    || is_given(Field::Table)
            }
            ResultKind::Sessions => grid.shape != Shape::List || columns.has(Field::Pid),
            ResultKind::Databases => {
                columns.has(Field::Database) || grid.query.is_some() || grid.headings.iter().any(|it| it.len() > 8)
            }
            _ => true,
        });
        if kinds.is_empty() && !columns.has_objects() {
            return Ok(unknown_fate(&grid, added));
        }
        let unknown: Vec<_> = columns.unknown(&grid).map(str::to_owned).collect();
        let (line, rows) = (grid.line, columns.rows(&mut grid)?);
        let mut own = Added::default();
        self.add_result(&rows, &unknown, table, &mut own)?;
        // That a view has no rows is an answer too.
        let is_answer = !rows.is_empty() || grid.shape == Shape::Ruled || !kinds.contains(&ResultKind::Tables);
        added.has_statistics |= own.has_statistics || rows.is_empty() && is_answer;
        self.header_line = self.header_line.or((!rows.is_empty()).then_some(line));
        for (at, what) in own.unread {
            added.miss(if what.starts_with("the column") { line } else { at.unwrap_or(line) }, what);
        }
        Ok(if is_answer { Fate::Taken } else { Fate::Stray })
    }

    /// `unknown` are the headings that stand for no field.
    fn add_result(&mut self, rows: &[Row<'_>], unknown: &[String], table: &str, added: &mut Added) -> Result<()> {
        let (notation, mut seen) = (Notation::of(rows), Default::default());
        for (position, row) in rows.iter().enumerate() {
            let kinds = ResultKind::all(|field| row.has(field));
            if kinds.is_empty() {
                added.miss(row.line, "a row of no known kind".to_owned());
                continue;
            }
            added.has_statistics = true;
            let unknown = unknown.iter().filter(|_| position == 0).chain(&row.unknown).map(String::as_str);
            let unused = row.fields().filter(|field| !kinds.iter().any(|kind| kind.reads(*field)));
            for heading in unknown.chain(unused.map(|field| row.heading(field))) {
                if !field::restates(heading, |field| row.has(field)) {
                    added.miss(row.line, format!("the column {heading:?}"));
                }
            }
            for field in row.fields().filter(|field| row.is_garbled(*field, notation)) {
                added.miss(row.line, format!("a value of {:?}", row.heading(field)));
            }
            for kind in kinds {
                let server = self.of_server(row.server());
                if let Some(what) = server.add_row(kind, (position, row), notation, table, &mut seen)? {
                    added.miss(row.line, what.to_owned());
                }
            }
        }
        Ok(())
    }
}

/// What becomes of the lines of a block.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    /// They are read or listed as unread, and are no settings.
    Taken,
    /// They are for the reader of settings, or say nothing.
    Left,
    /// They may be anything.
    Stray,
}

fn unknown_fate(grid: &Grid<'_>, added: &mut Added) -> Fate {
    let cells = || grid.headings.iter().chain(grid.rows.iter().flat_map(|row| &row.cells));
    let is_of_a_table =
        grid.headings.iter().any(|heading| matches!(Field::named(heading), Some(Field::Table | Field::Query)));
    if !is_of_a_table && cells().any(|cell| settings::is_mentioned(cell)) {
        return Fate::Left;
    }
    if !matches!(grid.shape, Shape::Ruled | Shape::Record) {
        return Fate::Stray;
    }
    if !grid.rows.is_empty() {
        let mut headings: Vec<_> = grid.headings.iter().take(LISTED_HEADINGS).map(|heading| &**heading).collect();
        headings.extend((grid.headings.len() > LISTED_HEADINGS).then_some("..."));
        added.miss(grid.line, format!("a result of no known kind, with the columns {}", headings.join(", ")));
    }
    Fate::Taken
}

/// Whether a line has more than the small numbers of a sentence: a long one, one with a unit, or cells.
fn has_figures(line: &str) -> bool {
    let words: Vec<_> = line.split([' ', '\t']).collect();
    let is_number = |word: &str| word.starts_with(|first: char| first.is_ascii_digit());
    let is_large = |word: &str| {
        word.chars().filter(char::is_ascii_digit).count() >= 4
            || is_number(word) && word.ends_with(['%', 'B', 'M', 'k'])
    };
    let units = ["GB", "MB", "TB", "million", "billion"];
    words.iter().any(|word| is_large(word))
        || words.windows(2).any(|pair| is_number(pair[0]) && units.iter().any(|unit| pair[1].starts_with(unit)))
        || line.contains(['|', '\t']) && line.contains(|it: char| it.is_ascii_digit())
}

/// The objects of a document that are rows. Those that hold figures and are none go to `others`.
fn objects(node: &Value, rows: &mut Vec<Row<'static>>, others: &mut Added) {
    match node {
        Value::Array(nodes) => nodes.iter().for_each(|node| objects(node, rows, others)),
        Value::Object(fields) => {
            let row = Row::of_object(fields);
            if !ResultKind::all(|field| row.has(field)).is_empty() {
                return rows.push(row);
            }
            if fields.values().all(|value| !value.is_array() && !value.is_object())
                && fields.values().any(Value::is_number)
            {
                let keys: Vec<_> = fields.keys().take(LISTED_HEADINGS).map(String::as_str).collect();
                others.miss(0, format!("an object of no known kind, with the keys {}", keys.join(", ")));
            }
            fields.values().for_each(|node| objects(node, rows, others));
        }
        _ => {}
    }
}

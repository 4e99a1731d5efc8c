//! Telling what each result is about, and adding it to the observations.

use std::collections::HashSet;

use serde_json::{Deserializer, Value};

use super::activity;
use super::cells::{self, DayOrder, Numbers};
use super::error::ImportError;
use super::field::{Field, Figure};
use super::grid::{self, Grid};
use super::observations::{IndexRow, Observations, TableHistory, TableName};
use super::row::{self, Notation, Row};
use super::series::{self, Answer, Series};

type Result<T> = std::result::Result<T, ImportError>;

/// The view that a result is of.
#[derive(Clone, Copy, PartialEq)]
enum View {
    Tables,
    Databases,
    Indexes,
    Progress,
    Holders,
}

impl View {
    fn of(row: &Row<'_>) -> Option<Self> {
        let has = |fields: &[Field]| fields.iter().any(|field| row.has(*field));
        let has_age = row.figures().any(|figure| matches!(figure, Figure::XidAge | Figure::MultixactAge));
        let counters = row.figures().filter(|figure| *figure <= Figure::InsertsSinceVacuum).count();
        let is_named = has(&[Field::Table, Field::Relid]);
        Some(match () {
            _ if row.has(Field::Phase) && has(&[Field::BlocksTotal, Field::Pid, Field::Relid, Field::Table]) => {
                Self::Progress
            }
            _ if has(&[Field::Slot, Field::Gid, Field::Pid])
                || (row.has(Field::Kind) && has_age && row.has(Field::Started)) =>
            {
                Self::Holders
            }
            _ if row.has(Field::Index) && row.has(Field::IndexScans) => Self::Indexes,
            _ if counters > 1 || (is_named && (counters > 0 || has_age || row.has(Field::Options))) => Self::Tables,
            _ if is_named && row.figures().any(|figure| figure >= Figure::Reltuples) => Self::Tables,
            _ if has_age && row.has(Field::Database) => Self::Databases,
            _ => return None,
        })
    }
}

/// What became of a text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Added {
    /// Whether it had any statistics.
    pub has_statistics: bool,
    /// Its other lines, in their places. Settings may stand there.
    pub rest: String,
}

impl Observations {
    /// Adds the statistics in a text. A table that it does not name is called `table`.
    pub fn add(&mut self, text: &str, table: &str) -> Result<Added> {
        let start = text.trim_start();
        if start.starts_with(['{', '[']) && start.contains("\"resultType\"") || start.starts_with("{\"status\"") {
            return Ok(Added { has_statistics: true, rest: self.add_prometheus(text)? });
        }
        if start.starts_with(['{', '['])
            && let Ok(documents) = Deserializer::from_str(text).into_iter().collect::<serde_json::Result<Vec<Value>>>()
        {
            let mut rows = Vec::new();
            documents.iter().for_each(|document| objects(document, &mut rows));
            self.add_rows(&rows, Notation::of(&rows), table)?;
            return Ok(Added {
                has_statistics: !rows.is_empty(),
                rest: if rows.is_empty() { text } else { "" }.to_owned(),
            });
        }
        let mut rest: Vec<_> = text.lines().map(|line| if self.add_metric(line) { "" } else { line }).collect();
        let mut results = Vec::new();
        for mut grid in grid::read(text)? {
            let rows = if self.add_columns(&grid)? { Vec::new() } else { row::of_grid(&mut grid)? };
            if rows.first().is_none_or(|first| View::of(first).is_some()) {
                rest[grid.line - 1..grid.end].fill("");
                self.header_line = self.header_line.or(rows.first().map(|_| grid.line));
                results.push(rows);
            }
        }
        for rows in &results {
            self.add_rows(rows, Notation::of(rows), table)?;
        }
        self.tables.values().filter(|table| table.is_nameless).try_for_each(TableHistory::check_is_one_table)?;
        Ok(Added { has_statistics: !rest.iter().copied().eq(text.lines()), rest: rest.join("\n") })
    }

    fn add_rows(&mut self, rows: &[Row<'_>], notation: Notation, default_name: &str) -> Result<()> {
        let mut untimed = HashSet::new();
        for row in rows {
            let at_s = row.time(Field::Time, notation)?;
            let name = activity::table_name(row);
            match View::of(row) {
                Some(View::Tables) if row.flag(Field::IsPartitionRoot) == Some(true) => {}
                Some(View::Tables) if row.has(Field::Time) && at_s.is_none() => {
                    return Err(ImportError::new(row.line, "collectedAt is empty; fill it in, or remove the row"));
                }
                Some(View::Tables) => {
                    let database = row.text(Field::Database).map(str::to_owned);
                    let stand_in =
                        || TableName { database, schema: "public".to_owned(), name: default_name.to_owned() };
                    let (is_nameless, mut name) = (name.is_none(), name.unwrap_or_else(stand_in));
                    // Tables of several schemas may share a name.
                    if at_s.is_none() && !untimed.insert(name.clone()) {
                        name = name.numbered(row.line);
                    }
                    let table = self.tables.entry(name).or_default();
                    table.is_nameless = is_nameless;
                    table.add(row, at_s, notation)?;
                }
                Some(View::Databases) => {
                    let name = row.text(Field::Database).unwrap_or_default();
                    self.databases.entry(name.to_owned()).or_default().add(row, at_s, notation)?;
                }
                Some(View::Indexes) => {
                    let sizes = [Figure::IndexBytes, Figure::HeapBytes].map(|size| row.figure(size, notation));
                    self.indexes.push(IndexRow {
                        table: name.unwrap_or_default(),
                        name: row.text(Field::Index).unwrap_or_default().to_owned(),
                        scans: row.count(Field::IndexScans, notation)?.unwrap_or_default(),
                        is_needed: [Field::IsUnique, Field::IsPrimary, Field::IsReplicaIdentity, Field::IsExclusion]
                            .into_iter()
                            .any(|field| row.flag(field) == Some(true)),
                        bytes: sizes.into_iter().flatten().flatten().next(),
                    });
                }
                Some(View::Progress) => self.progress.extend(activity::progress(row, at_s, notation)?),
                Some(View::Holders) => self.holders.extend(activity::holder(row, at_s, notation)),
                None => {}
            }
        }
        Ok(())
    }

    /// Answers of Prometheus, one after the other. Gives back the series that are settings.
    fn add_prometheus(&mut self, text: &str) -> Result<String> {
        let (mut settings, mut known) = (String::new(), 0);
        let refusal = |error: serde_json::Error| {
            ImportError::new(
                error.line(),
                format!("this is not a whole answer of Prometheus ({error}); export it again"),
            )
        };
        let answers: Vec<Answer> = match text.trim_start().starts_with('[') {
            true => serde_json::from_str(text).map_err(refusal)?,
            false => Deserializer::from_str(text).into_iter().collect::<serde_json::Result<_>>().map_err(refusal)?,
        };
        for answer in answers {
            if let Some(error) = answer.error {
                return Err(ImportError::new(None, format!("Prometheus answered with an error: {error}")));
            }
            for samples in &answer.data.result {
                let name = samples.metric.get("__name__").filter(|name| name.starts_with("pg_settings_"));
                settings
                    .extend(name.zip(samples.points().last()).map(|(name, (_, value))| format!("{name} {value}\n")));
                let Some(series) = Series::labelled(&samples.metric) else { continue };
                self.add_series(&series, samples.points().map(|(at_s, value)| (Some(at_s), value)));
                known += 1;
            }
        }
        if known == 0 && settings.is_empty() {
            let message = "this is an answer of Prometheus, but no series is a table's counter; query \
                           {__name__=~\"pg_stat_user_tables_.*\"} as it is, since rate() and sum() drop the name";
            return Err(ImportError::new(None, message));
        }
        Ok(settings)
    }

    /// A line of an exporter's page.
    fn add_metric(&mut self, line: &str) -> bool {
        let Some((labels, sample)) = series::labels(line) else { return false };
        let value =
            sample.split(' ').next().and_then(|value| value.parse::<f64>().ok()).filter(|value| value.is_finite());
        let found = Series::labelled(&labels).zip(value);
        found.map(|(series, value)| self.add_series(&series, [(None, value)].into_iter())).is_some()
    }

    /// Grafana's CSV, which has a time and then a column for each series.
    fn add_columns(&mut self, grid: &Grid<'_>) -> Result<bool> {
        let columns = grid.headings.iter().enumerate().filter_map(|(at, heading)| Some((at, Series::headed(heading)?)));
        let columns: Vec<_> = columns.collect();
        let time = grid.headings.iter().position(|heading| Field::named(heading) == Some(Field::Time));
        let Some(time) = time.filter(|_| !columns.is_empty()) else { return Ok(false) };
        let cells = |at: usize| grid.rows.iter().map(move |row| row.cells.get(at).map_or("", AsRef::as_ref));
        let order = DayOrder::of(cells(time));
        let times = grid.rows.iter().zip(cells(time)).map(|(row, cell)| {
            cells::time(cell, order).map_err(|fix| ImportError::new(row.number, format!("the time is {cell:?}; {fix}")))
        });
        let times: Vec<_> = times.collect::<Result<_>>()?;
        if let Some(row) = grid.rows.iter().find(|row| row.cells.len() > grid.headings.len()) {
            return Err(ImportError::new(row.number, "this row has more cells than the header; export it unformatted"));
        }
        let is_plain = |cell: &&str| !cell.contains(char::is_alphabetic);
        let numbers = Numbers::of(columns.iter().flat_map(|(at, _)| cells(*at)).filter(is_plain));
        for (at, series) in &columns {
            let mut points = Vec::new();
            for ((cell, at_s), line) in cells(*at).zip(&times).zip(&grid.rows) {
                if row::is_null(cell) || ["NaN", "undefined", "No data"].contains(&cell) {
                    continue;
                }
                let rounded = if series.figure.is_size() { None } else { numbers.abbreviated(cell) };
                if rounded.is_some() {
                    self.note(
                        "The export is formatted, which rounds its counters; save it without \"Formatted data\".",
                    );
                }
                let value = rounded.or_else(|| numbers.size(cell)).ok_or_else(|| {
                    ImportError::new(line.number, format!("{cell:?} is not a number; export the data unformatted"))
                })?;
                points.push((Some(*at_s), value));
            }
            self.add_series(series, points.into_iter());
        }
        Ok(true)
    }

    fn add_series(&mut self, series: &Series, points: impl Iterator<Item = (Option<f64>, f64)>) {
        let database = series.database.clone();
        let history = match (&series.table, series.schema.clone()) {
            (Some(name), Some(schema)) => {
                self.tables.entry(TableName { database, schema, name: name.clone() }).or_default()
            }
            (Some(name), None) => self.tables.entry(TableName::parse(database, name)).or_default(),
            (None, _) => self.databases.entry(database.unwrap_or_default()).or_default(),
        };
        let mut has_rival = false;
        for (at_s, value) in points {
            let figures = history.at(at_s);
            let known = figures.get(series.figure).unwrap_or(value);
            has_rival |= known != value;
            figures.set(series.figure, known.max(value).max(0.0));
        }
        if has_rival {
            self.note(
                "Several servers report the same table. The highest figures were taken, as a standby counts no writes.",
            );
        }
    }
}

impl TableHistory {
    /// Rows without names may be those of several tables, whose counters then jump up and down.
    fn check_is_one_table(&self) -> Result<()> {
        let counters = [Figure::Inserts, Figure::Updates, Figure::Deletes];
        let pairs = self.readings().zip(self.readings().skip(1)).map(|((_, before), (_, after))| (before, after));
        let falls = pairs.filter(|(before, after)| {
            counters.iter().any(|figure| after.get(*figure).is_some_and(|now| Some(now) < before.get(*figure)))
        });
        let lines: Vec<_> = falls.map(|(_, after)| after.line).collect();
        if lines.len() * 4 <= self.readings().count().max(4) {
            return Ok(());
        }
        let message = "the counters fall here, and too often for resets; give running totals, and a column relname if \
                       there are several tables";
        Err(ImportError::new(lines[0], message))
    }

    fn add(&mut self, row: &Row<'_>, at_s: Option<f64>, notation: Notation) -> Result<()> {
        if let Some(options) = row.text(Field::Options) {
            let options = options.split(|c| "{}[]\", ".contains(c)).filter(|option| option.contains('='));
            self.options = options.map(str::to_owned).collect();
        }
        let figures = self.at(at_s);
        for figure in row.figures() {
            let Some(value) = row.figure(figure, notation)? else { continue };
            if at_s.is_some() && figure <= Figure::HotUpdates && figures.get(figure).is_some_and(|known| known != value)
            {
                let message = format!(
                    "it has the time of line {} but other figures; give times in full, and a column relname if there \
                     are several tables",
                    figures.line
                );
                return Err(ImportError::new(row.line, message));
            }
            figures.set(figure, value);
        }
        figures.line = row.line;
        Ok(())
    }
}

/// The objects of a document that are rows.
fn objects(node: &Value, rows: &mut Vec<Row<'static>>) {
    match node {
        Value::Array(nodes) => nodes.iter().for_each(|node| objects(node, rows)),
        Value::Object(fields) => match Some(Row::of_object(fields)).filter(|row| View::of(row).is_some()) {
            Some(row) => rows.push(row),
            None => fields.values().for_each(|node| objects(node, rows)),
        },
        _ => {}
    }
}

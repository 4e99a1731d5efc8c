//! The exports of monitoring: answers of Prometheus, an exporter's page, and Grafana's CSV.
//!
//! They may be about several servers, which are never merged.

use serde_json::Deserializer;

use super::cells::{self, DayOrder, Numbers};
use super::error::ImportError;
use super::field::{self, Field, Figure};
use super::gather::Added;
use super::grid::Grid;
use super::observations::{Observations, TableName};
use super::row;
use super::series::{self, Answer, Labels, Series, Source};

type Result<T> = std::result::Result<T, ImportError>;

const SETTINGS: &str = "pg_settings_";

impl Observations {
    /// The observations of the server of that name. What names none is about this one.
    pub(super) fn of_server(&mut self, name: Option<&str>) -> &mut Self {
        self.has_unlabelled |= name.is_none();
        let Some(name) = name else { return self };
        self.is_labelled |= self.server.as_deref().is_none_or(|own| own == name);
        if self.server.get_or_insert_with(|| name.to_owned()) == name {
            return self;
        }
        self.other_servers.entry(name.to_owned()).or_insert_with(|| Self::about(Some(name.to_owned())))
    }

    /// An exporter is an `instance`, and may watch several servers. Only some of its series name the `server`.
    fn of_source(&mut self, source: &Source) -> &mut Self {
        let name = match source {
            Source { instance: Some(instance), server: Some(server) } => {
                let first = self.first_watched.entry(instance.clone()).or_insert_with(|| server.clone());
                Some(if first == server { instance.clone() } else { format!("{instance}/{server}") })
            }
            _ => source.instance.clone().or(source.server.clone()),
        };
        self.of_server(name.as_deref())
    }

    /// Answers of Prometheus, one after the other.
    pub(super) fn add_prometheus(&mut self, text: &str, added: &mut Added) -> Result<()> {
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
            for samples in answer.data.result {
                self.add_samples(&samples.metric, samples.points().map(|(at_s, value)| (Some(at_s), value)), 0, added);
            }
        }
        if !added.has_statistics {
            let message = "this is an answer of Prometheus, but no series is a table's counter; query \
                           {__name__=~\"pg_stat_user_tables_.*\"} as it is, since rate() and sum() drop the name";
            return Err(ImportError::new(None, message));
        }
        Ok(())
    }

    /// A line of an exporter's page.
    pub(super) fn add_metric(&mut self, line: &str, number: usize, added: &mut Added) -> bool {
        let Some((labels, sample)) = series::labels(line) else { return false };
        let Some(value) = sample.split(' ').next().and_then(|value| value.parse::<f64>().ok()) else { return false };
        self.add_samples(&labels, value.is_finite().then_some((None, value)).into_iter(), number, added);
        true
    }

    fn add_samples(
        &mut self,
        labels: &Labels,
        points: impl Iterator<Item = (Option<f64>, f64)>,
        line: usize,
        added: &mut Added,
    ) {
        let name = labels.get("__name__").map_or("", String::as_str);
        if name.starts_with(SETTINGS) {
            let settings = &mut self.of_source(&Source::of(labels)).settings;
            settings.extend(points.last().map(|(_, value)| format!("{name} {value}\n")));
        } else if let Some(series) = Series::labelled(labels) {
            self.add_series(&series, points);
        } else {
            if !field::is_irrelevant_metric(name) && labels.get("is_part_root").is_none_or(|flag| flag == "0") {
                added.miss(
                    line,
                    if name.is_empty() { "a series without a name".to_owned() } else { format!("the series {name}") },
                );
            }
            return;
        }
        added.has_statistics = true;
    }

    /// Grafana's CSV, which has a time and then a column for each series.
    pub(super) fn add_columns(&mut self, grid: &Grid<'_>, added: &mut Added) -> Result<bool> {
        let columns = grid.headings.iter().enumerate().filter_map(|(at, heading)| Some((at, Series::headed(heading)?)));
        let columns: Vec<_> = columns.collect();
        let time = grid.headings.iter().position(|heading| Field::named(heading) == Some(Field::Time));
        let Some(time) = time.filter(|_| !columns.is_empty()) else { return Ok(false) };
        for (at, heading) in grid.headings.iter().enumerate() {
            if at != time && columns.iter().all(|(known, _)| *known != at) && !field::is_irrelevant_metric(heading) {
                added.miss(grid.line, format!("the column {:?}", heading.split('{').next().unwrap_or_default()));
            }
        }
        added.has_statistics = true;
        let cells = |at: usize| grid.column(at);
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
        let (own, database) = (self.of_source(&series.source), series.database.clone());
        let history = match (&series.table, &series.schema) {
            (Some(name), Some(schema)) => own.tables.entry(TableName::new(database, schema, name)).or_default(),
            (Some(name), None) => own.tables.entry(TableName::parse(database, name)).or_default(),
            (None, _) => own.databases.entry(database.unwrap_or_default()).or_default(),
        };
        if history.extend(series.figure, points) {
            own.note("Several series report the same table, and name no server. The highest figures were taken.");
        }
    }

    /// pgwatch adds a partitioned table's partitions up under its name, so that each would count twice.
    pub(super) fn drop_partition_roots(&mut self) {
        self.tables.retain(|_, table| table.latest(Figure::IsPartitionRoot) != Some(1.0));
        self.other_servers.values_mut().for_each(Self::drop_partition_roots);
    }
}

//! A watched server's past on the clock of the forecast, and earlier forecasts beside what came.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use vacsim::Scenario;
use vacsim::scenario::Figure;
use vacsim_pg::page::PAGE_BYTES;
use vacsim_pg::{Calendar, human};
use vacsim_render::charts::catalogue::{Graph, Line, Marker, Role, Subject};
use vacsim_watch::{EarlierForecast, HeldFigure, Hindsight, Past, TablePast};

const PAGE: f64 = PAGE_BYTES as f64;
/// The latest events that are marked on a chart.
const MAX_MARKERS: usize = 6;
const MAX_REVIEWED: usize = 12;

/// What the page is told once.
#[derive(Serialize)]
pub(super) struct Summary {
    /// Before the start, and so below 0.
    first_s: f64,
    /// The lengths of the earlier forecasts, the shortest first.
    lengths: Vec<Length>,
}

#[derive(Serialize)]
struct Length {
    length_s: f64,
    forecasts: usize,
    figures: u64,
    in_tolerance: u64,
}

/// The earlier forecasts of one table, the latest first.
#[derive(Serialize)]
pub(super) struct Review {
    headings: Vec<&'static str>,
    rows: Vec<Reviewed>,
}

#[derive(Serialize)]
struct Reviewed {
    made: String,
    table: String,
    figures: Vec<Held>,
    /// What was changed on the server meanwhile, if a figure was missed.
    after: Option<String>,
}

#[derive(Serialize)]
struct Held {
    forecast: String,
    observed: String,
    is_missed: bool,
}

pub(super) fn summary(past: &Past, scenario: &Scenario) -> Summary {
    let start_s = scenario.calendar().nominal_start_s() as f64;
    let lengths = by_length(past).map(|forecasts| Length {
        length_s: forecasts[0].length_s,
        forecasts: forecasts.len(),
        figures: forecasts.iter().map(|it| it.figures).sum(),
        in_tolerance: forecasts.iter().map(|it| it.figures - it.misses.len() as u64).sum(),
    });
    Summary { first_s: past.times_s.first().map_or(0.0, |first_s| first_s - start_s), lengths: lengths.collect() }
}

fn by_length(past: &Past) -> impl Iterator<Item = &[EarlierForecast]> {
    past.forecasts.chunk_by(|a, b| a.length_s == b.length_s)
}

/// The past with its forecasts of one length.
pub(super) struct Looking<'a> {
    past: &'a Past,
    forecasts: &'a [EarlierForecast],
    calendar: Calendar,
    /// By database and name, the position in the scenario of each table, or of its parent if it is gone.
    sources: HashMap<(&'a str, &'a str), usize>,
}

/// The positions of some tables in the scenario; none for the whole server.
type Chosen<'a> = Option<&'a BTreeSet<usize>>;

impl<'a> Looking<'a> {
    pub(super) fn new(past: &'a Past, scenario: &Scenario, ahead: usize) -> Self {
        let known = scenario.tables.iter().map(|table| (table.database(), table.qualified_name()));
        let known: HashMap<_, usize> = known.zip(0..).collect();
        let sources = past.tables.iter().filter_map(|table| {
            let position = |name: &String| known.get(&(table.database.as_str(), name.clone())).copied();
            let position = position(&table.table).or_else(|| position(table.parent.as_ref()?))?;
            Some(((table.database.as_str(), table.table.as_str()), position))
        });
        let forecasts = by_length(past).nth(ahead).unwrap_or_default();
        Self { past, forecasts, calendar: scenario.calendar(), sources: sources.collect() }
    }

    fn is_among(&self, chosen: Chosen<'_>, database: &str, table: &str) -> bool {
        chosen.is_none_or(|chosen| self.sources.get(&(database, table)).is_some_and(|at| chosen.contains(at)))
    }

    fn since_start_s(&self, at_s: f64) -> f64 {
        at_s - self.calendar.nominal_start_s() as f64
    }

    /// Adds what was seen, what was expected, and what was changed on the server.
    pub(super) fn add_to(&self, graph: &mut Graph, chosen: Chosen<'_>) {
        let sum: fn(f64, f64) -> f64 = |a, b| a + b;
        let seen = match graph.subject {
            Subject::DeadTuples => self.seen(chosen, |table| &table.dead_tuples, sum, 1.0),
            Subject::Size => self.seen(chosen, |table| &table.pages, sum, PAGE),
            Subject::XidAge => self.seen(chosen, |table| &table.xid_age, f64::max, 1.0),
            _ => return,
        };
        graph.lines.push(seen);
        graph.lines.extend(self.forecasts.iter().filter_map(|forecast| self.expected(graph.subject, forecast, chosen)));
        let events =
            self.past.events.iter().rev().filter(|event| match event.database.as_ref().zip(event.table.as_ref()) {
                Some((database, table)) => chosen.is_some() && self.is_among(chosen, database, table),
                None => true,
            });
        let markers = events
            .map(|it| Marker { at_s: self.since_start_s(it.at), label: it.what.trim_end_matches('.').to_owned() });
        graph.markers.extend(markers.take(MAX_MARKERS));
        graph.markers.sort_by(|a, b| a.at_s.total_cmp(&b.at_s));
    }

    fn seen(
        &self,
        chosen: Chosen<'_>,
        of: fn(&TablePast) -> &[Option<f64>],
        join: fn(f64, f64) -> f64,
        unit: f64,
    ) -> Line {
        let tables: Vec<_> =
            self.past.tables.iter().filter(|it| self.is_among(chosen, &it.database, &it.table)).collect();
        let points = self.past.times_s.iter().enumerate().filter_map(|(at, time_s)| {
            let value = tables.iter().filter_map(|table| of(table)[at]).reduce(join)?;
            Some((self.since_start_s(*time_s), unit * value))
        });
        Line::new("seen", Role::Seen, points)
    }

    fn of_tables(&self, forecast: &'a EarlierForecast, chosen: Chosen<'_>) -> Vec<&'a Hindsight> {
        forecast.tables.iter().filter(|it| self.is_among(chosen, &it.database, &it.table)).collect()
    }

    /// A forecast keeps its size at the end and its mean of the dead tuples, and so is a straight line.
    fn expected(&self, subject: Subject, forecast: &'a EarlierForecast, chosen: Chosen<'_>) -> Option<Line> {
        let tables = Some(self.of_tables(forecast, chosen)).filter(|tables| !tables.is_empty())?;
        let dead = tables.iter().flat_map(|table| &table.figures).filter(|held| held.figure == Figure::DeadTuples);
        let values = match subject {
            Subject::DeadTuples => [dead.map(|held| held.forecast).sum(); 2],
            Subject::Size => [0, 1].map(|end| PAGE * tables.iter().map(|table| table.pages[end]).sum::<f64>()),
            _ => return None,
        };
        let times_s = [forecast.at_s, forecast.at_s + forecast.length_s].map(|at_s| self.since_start_s(at_s));
        Some(Line::new("earlier forecast", Role::Expected, times_s.into_iter().zip(values)))
    }

    pub(super) fn review(&self, chosen: &BTreeSet<usize>) -> Option<Review> {
        let all = self
            .forecasts
            .iter()
            .flat_map(|it| self.of_tables(it, Some(chosen)).into_iter().map(move |table| (it, table)));
        let all: Vec<_> = all.take(MAX_REVIEWED).collect();
        let row = |(forecast, table): &(&EarlierForecast, &Hindsight)| {
            let mut misses =
                forecast.misses.iter().filter(|it| (&it.database, &it.table) == (&table.database, &table.table));
            Reviewed {
                made: human::date(forecast.at_s, self.calendar.offset_s(self.since_start_s(forecast.at_s))),
                table: table.table.clone(),
                figures: table.figures.iter().map(held).collect(),
                after: misses.find_map(|miss| miss.after.clone()),
            }
        };
        let headings = all.first()?.1.figures.iter().map(|held| held.figure.label()).collect();
        Some(Review { headings, rows: all.iter().map(row).collect() })
    }
}

fn held(held: &HeldFigure) -> Held {
    let show = |value: f64| match held.figure {
        Figure::HeapGrowth | Figure::IndexGrowth => human::bytes(value * PAGE),
        _ => human::number(value),
    };
    Held { forecast: show(held.forecast), observed: show(held.observed), is_missed: held.is_missed }
}

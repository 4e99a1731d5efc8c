//! Forecasts whose time has passed, each beside what came.

use vacsim::scenario::Figure;
use vacsim_diagnose::watched::Miss;
use vacsim_ingest::statistics::Statistics;

use super::predict::{Forecast, TableForecast};
use super::score::Scored;
use crate::error::Result;
use crate::events::qualified;
use crate::past::Sizes;
use crate::store::{Entry, Store};
use crate::totals::Totals;

/// Of each length.
const MAX_FORECASTS: usize = 30;
/// A forecast may end this share of its length after the start of the next, since samples are not punctual.
const OVERLAP: f64 = 0.1;

/// A forecast that has been scored.
#[derive(Clone, Debug, Default)]
pub struct EarlierForecast {
    /// When it was made, in seconds since 1970.
    pub at_s: f64,
    /// How far it looked.
    pub length_s: f64,
    /// Its figures that could be held against the server.
    pub figures: u64,
    /// Those that were not in tolerance.
    pub misses: Vec<Miss>,
    /// The tables that were still known at its end.
    pub tables: Vec<Hindsight>,
}

/// What was forecast for a table, and what came.
#[derive(Clone, Debug, Default)]
pub struct Hindsight {
    /// Its database.
    pub database: String,
    /// `schema.name`, as it is called now.
    pub table: String,
    /// Its pages at the start, and those that were expected at the end. TOAST is not forecast, and counts as it was seen.
    pub pages: [f64; 2],
    /// The figures that are scored.
    pub figures: Vec<HeldFigure>,
}

/// One figure of a forecast, held against the server.
#[derive(Clone, Copy, Debug)]
pub struct HeldFigure {
    /// Which.
    pub figure: Figure,
    /// As it was forecast.
    pub forecast: f64,
    /// As it came.
    pub observed: f64,
    /// The forecast's score counts it as a miss.
    pub is_missed: bool,
}

/// Those made since a time. `statistics` has what was seen since then.
pub(crate) fn earlier(
    store: &Store,
    server: &Entry,
    statistics: &Statistics,
    from_s: f64,
) -> Result<Vec<EarlierForecast>> {
    let mut chosen = Vec::new();
    for of_length in store.scored_times(server, from_s)?.chunk_by(|a, b| a.1 == b.1) {
        let mut times = of_length.to_vec();
        times.dedup_by(|(at_s, length_s), (next_s, _)| *at_s + (1.0 - OVERLAP) * *length_s > *next_s);
        for (at_s, length_s) in times.into_iter().take(MAX_FORECASTS) {
            let (forecast, scored) = store.scored_forecast(server, at_s, length_s)?;
            let tables =
                forecast.tables.iter().filter_map(|it| hindsight(&forecast, it, &scored, statistics)).collect();
            chosen.push(EarlierForecast { at_s, length_s, figures: scored.figures, misses: scored.misses, tables });
        }
    }
    Ok(chosen)
}

fn hindsight(
    forecast: &Forecast,
    table: &TableForecast,
    scored: &Scored,
    statistics: &Statistics,
) -> Option<Hindsight> {
    let (database, end_s) = (statistics.databases.get(&table.database)?, forecast.at_s + forecast.length_s);
    let named = || database.tables().find(|(it, _)| qualified(it) == table.table);
    let (definition, relation) = database.tables().find(|(it, _)| it.oid == table.oid).or_else(named)?;
    let sum = Some(Totals::of(&relation.readings).between(forecast.at_s, end_s)).filter(|sum| sum.seconds > 0.0)?;
    let [before, after] = [forecast.at_s, end_s].map(|time_s| Sizes::at(database, definition, time_s));
    let (start, expected) = (table.start, table.figures);
    let figures = [
        (Figure::Autovacuums, expected.autovacuums, sum.counts.autovacuums),
        (Figure::DeadTuples, expected.dead_tuples_mean, sum.dead_seconds / sum.seconds),
        (Figure::HeapGrowth, expected.end.heap - start.heap, after.heap - start.heap),
        (Figure::IndexGrowth, expected.end.indexes - start.indexes, after.indexes - start.indexes),
    ];
    // The score was made from more samples, so where it kept a figure, that one is shown.
    let held = |(figure, forecast, observed): (Figure, f64, f64)| {
        let is_ours = |it: &&Miss| {
            (&it.database, &it.table, it.figure.as_str()) == (&table.database, &table.table, figure.label())
        };
        let miss = scored.misses.iter().find(is_ours);
        HeldFigure {
            figure,
            forecast,
            observed: miss.map_or(observed.round(), |it| it.observed),
            is_missed: miss.is_some(),
        }
    };
    Some(Hindsight {
        database: table.database.clone(),
        table: qualified(definition),
        pages: [start.heap + start.indexes + before.toast, expected.end.heap + expected.end.indexes + after.toast],
        figures: figures.map(held).into(),
    })
}

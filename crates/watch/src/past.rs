//! What a server has done, and what was forecast for it, to be drawn beside today's forecast.

use vacsim_diagnose::watched::Event;
use vacsim_ingest::statistics::{Database, Definition, Oid, Relation};

use crate::error::Result;
use crate::events::qualified;
use crate::forecast::{EarlierForecast, earlier};
use crate::store::{Entry, Span, Store};
use crate::totals::Totals;

/// Older samples are left out.
const LONGEST_S: f64 = 90.0 * 86_400.0;
/// The past is cut into this many equal stretches, if it has as many samples.
const STRETCHES: usize = 240;

/// The last months of a server.
#[derive(Clone, Debug, Default)]
pub struct Past {
    /// Evenly spaced, in seconds since 1970.
    pub times_s: Vec<f64>,
    /// Its tables, also those that are gone.
    pub tables: Vec<TablePast>,
    /// What happened to it, the oldest first.
    pub events: Vec<Event>,
    /// Forecasts whose time has passed: the shortest first, and then the latest. Those of one length do not overlap.
    pub forecasts: Vec<EarlierForecast>,
}

/// One table. Each series runs parallel to [`Past::times_s`], and has no value where the table was not seen.
#[derive(Clone, Debug, Default)]
pub struct TablePast {
    /// Its database.
    pub database: String,
    /// `schema.name`.
    pub table: String,
    /// The same of the table that it is a partition of.
    pub parent: Option<String>,
    /// The mean of `n_dead_tup` since the time before.
    pub dead_tuples: Vec<Option<f64>>,
    /// Pages with its indexes and its TOAST table.
    pub pages: Vec<Option<f64>>,
    /// `age(relfrozenxid)`.
    pub xid_age: Vec<Option<f64>>,
}

/// The past of a server, from about so many of its samples.
pub fn past(store: &Store, server: &Entry, samples: usize) -> Result<Past> {
    let Some((first_s, last_s)) = server.span_s() else { return Ok(Past::default()) };
    let from_s = first_s.max(last_s - LONGEST_S);
    let statistics = store.statistics(server, Span { from_s, samples, ..Span::ALL })?;
    let stretches = (statistics.pulses.len() / statistics.databases.len().max(1)).clamp(1, STRETCHES);
    let times_s: Vec<_> =
        (0..=stretches).map(|at| last_s - (last_s - from_s) * (1.0 - at as f64 / stretches as f64)).collect();
    let mut tables = Vec::new();
    for (name, database) in &statistics.databases {
        tables.extend(database.tables().map(|(table, relation)| of_table(name, database, table, relation, &times_s)));
    }
    let (events, forecasts) = (store.events(server, from_s)?, earlier(store, server, &statistics, from_s)?);
    Ok(Past { times_s, tables, events, forecasts })
}

fn of_table(name: &str, database: &Database, table: &Definition, relation: &Relation, times_s: &[f64]) -> TablePast {
    let (totals, readings) = (Totals::of(&relation.readings), &relation.readings);
    let life_s = readings.first().zip(readings.last()).map_or(0.0..=-1.0, |(first, last)| first.at_s..=last.at_s);
    let series = |value: &dyn Fn(usize, f64) -> Option<f64>| {
        times_s.iter().enumerate().map(|(at, time_s)| value(at, *time_s).filter(|_| life_s.contains(time_s))).collect()
    };
    let ages: Vec<_> = readings.iter().map(|reading| (reading.at_s, reading.state.xid_age)).collect();
    TablePast {
        database: name.to_owned(),
        table: qualified(table),
        parent: table.parent.as_ref().map(|parent| format!("{}.{}", parent.schema, parent.name)),
        dead_tuples: series(&|at, time_s| {
            let sum = totals.between(times_s[at.checked_sub(1)?], time_s);
            (sum.seconds > 0.0).then(|| sum.dead_seconds / sum.seconds)
        }),
        pages: series(&|_, time_s| {
            (time_s >= first_size_s(database, table.oid)).then(|| Sizes::at(database, table, time_s).all())
        }),
        xid_age: series(&|_, time_s| between_readings(&ages, time_s)),
    }
}

/// The pages of a table's parts at one time.
pub(crate) struct Sizes {
    pub(crate) heap: f64,
    pub(crate) indexes: f64,
    pub(crate) toast: f64,
}

impl Sizes {
    pub(crate) fn at(database: &Database, table: &Definition, time_s: f64) -> Self {
        // An index that was added later must not be counted from the start.
        let exists = |oid| first_size_s(database, oid) <= time_s.max(first_size_s(database, table.oid));
        let pages = |oid: Oid| between_readings(&database.relations.get(&oid)?.sizes, time_s).filter(|_| exists(oid));
        Self {
            heap: pages(table.oid).unwrap_or_default(),
            indexes: table.indexes.iter().filter_map(|index| pages(index.oid)).sum(),
            toast: table.toast.into_iter().chain(table.toast_index).filter_map(pages).sum(),
        }
    }

    fn all(&self) -> f64 {
        self.heap + self.indexes + self.toast
    }
}

/// When a relation's size was first read.
fn first_size_s(database: &Database, oid: Oid) -> f64 {
    database.relations.get(&oid).and_then(|relation| relation.sizes.first()).map_or(f64::MAX, |(at_s, _)| *at_s)
}

/// On the straight line between the readings around a time; before the first and after the last, as those are.
fn between_readings(readings: &[(f64, u32)], time_s: f64) -> Option<f64> {
    let after = readings.partition_point(|(at_s, _)| *at_s <= time_s);
    match (readings[..after].last(), readings.get(after)) {
        (Some(&(from_s, from)), Some(&(to_s, to))) => {
            Some(f64::from(from) + (f64::from(to) - f64::from(from)) * (time_s - from_s) / (to_s - from_s))
        }
        (last, first) => last.or(first).map(|(_, value)| f64::from(*value)),
    }
}

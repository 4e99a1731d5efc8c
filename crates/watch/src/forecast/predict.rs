//! A forecast: what `vacsim import` and `vacsim run` would have said at one time.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use vacsim::report::TableReport;
use vacsim::{Report, RunOptions, Scenario, SimTime, simulate};
use vacsim_infer::Inference;
use vacsim_ingest::statistics::{Database, Definition, Oid, Statistics};

use crate::basis::Basis;
use crate::events::qualified;
use crate::lineage;

/// It is stored as JSON, so a field that is added needs a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Forecast {
    pub(crate) at_s: f64,
    pub(crate) length_s: f64,
    pub(crate) findings: Vec<Expected>,
    /// Why it has no figures.
    pub(crate) error: Option<String>,
    pub(super) tables: Vec<TableForecast>,
}

/// A finding of a forecast.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Expected {
    pub(crate) kind: String,
    pub(crate) severity: String,
    pub(crate) first_s: f64,
    pub(crate) symptom: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct TableForecast {
    pub(super) database: String,
    pub(super) oid: Oid,
    pub(super) table: String,
    /// As they were seen. Growth counts from these, so a scenario that starts at a wrong size is off too.
    pub(super) start: Pages,
    pub(super) figures: Figures,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Pages {
    pub(super) heap: f64,
    pub(super) indexes: f64,
}

/// What a table does in some time.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Figures {
    pub(super) writes: f64,
    pub(super) autovacuums: f64,
    pub(super) dead_tuples_mean: f64,
    pub(super) hot_share: f64,
    pub(super) end: Pages,
}

impl Pages {
    /// As last read.
    pub(super) fn of(database: &Database, table: &Definition) -> Self {
        let pages = |oid| database.relations.get(&oid).and_then(|relation| relation.pages).map_or(0.0, f64::from);
        Self { heap: pages(table.oid), indexes: table.indexes.iter().map(|index| pages(index.oid)).sum() }
    }
}

/// One of each length. One that fails is kept with its reason, so that it is not tried again and again.
pub(super) fn forecasts(basis: Basis, at_s: f64, lengths: &[Duration]) -> Vec<Forecast> {
    let statistics = &basis.statistics;
    let scenario = guarded(|| {
        let mut inference = Inference::new(statistics).map_err(|error| error.to_string())?;
        basis.history.into_iter().for_each(|history| inference.follow(history));
        inference.fit(|_| true);
        Ok(inference.draft().scenario)
    });
    let of_length = |length: &Duration| {
        let blank = Forecast { at_s, length_s: length.as_secs_f64(), ..Forecast::default() };
        let forecast = guarded(|| run(scenario.clone()?, statistics, blank.clone()));
        forecast.unwrap_or_else(|error| Forecast { error: Some(error), ..blank })
    };
    lengths.iter().map(of_length).collect()
}

/// A fault in the model must not end a watch of months.
fn guarded<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("vacsim met a fault of its own".to_owned()))
}

fn run(mut scenario: Scenario, statistics: &Statistics, blank: Forecast) -> Result<Forecast, String> {
    scenario.duration = Some(SimTime::from_secs_f64(blank.length_s));
    let report = simulate(&scenario, RunOptions::default()).map_err(|error| error.to_string())?;
    let findings = vacsim_advisor::findings(&scenario, &report).into_iter().map(|finding| Expected {
        kind: finding.kind.name().to_owned(),
        severity: finding.severity.name().to_owned(),
        first_s: finding.first_s.unwrap_or_default(),
        symptom: finding.symptom,
    });
    Ok(Forecast { findings: findings.collect(), tables: tables(statistics, &report), ..blank })
}

fn tables(statistics: &Statistics, report: &Report) -> Vec<TableForecast> {
    let reports = report.tables.iter().filter(|it| !it.dropped);
    let reports: HashMap<_, _> = reports.map(|it| ((it.database.as_str(), it.table.as_str()), it)).collect();
    let mut tables = Vec::new();
    for (name, database) in &statistics.databases {
        for (definition, _) in lineage::present(database) {
            let (table, start) = (qualified(definition), Pages::of(database, definition));
            let report = reports.get(&(name.as_str(), table.as_str()));
            let figures = report.map_or(Figures { end: start, ..Figures::default() }, |report| figures(report));
            tables.push(TableForecast { database: name.clone(), oid: definition.oid, table, start, figures });
        }
    }
    tables
}

fn figures(table: &TableReport) -> Figures {
    Figures {
        writes: (table.inserts + table.updates + table.deletes) as f64,
        autovacuums: table.autovacuums as f64,
        dead_tuples_mean: table.dead_tuples_mean.round(),
        hot_share: table.hot_updates as f64 / table.updates.max(1) as f64,
        end: Pages { heap: table.heap_pages as f64, indexes: table.index_pages as f64 },
    }
}

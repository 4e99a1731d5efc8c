//! One recording of an application: its export, the setting that was changed, and what the server then did.

use std::collections::BTreeMap;

use serde::Deserialize;
use vacsim::report::{Range, TableReport};
use vacsim::{Report, RunOptions, Scenario, SimTime, simulate};
use vacsim_advisor::{Runner, add_ranges};
use vacsim_infer::Inference;
use vacsim_ingest::import;

use super::figure::{Figure, Forecast};
use crate::accuracy::quantile;
use crate::{Result, read};

const SEEDS: [u64; 3] = [1, 2, 3];

/// An `app.toml`.
#[derive(Deserialize)]
pub struct Application {
    change: BTreeMap<String, toml::Value>,
    /// The rows of each table that keeps a steady size.
    #[serde(default)]
    pub steady: BTreeMap<String, f64>,
}

#[derive(Deserialize)]
struct Recording {
    watch_s: u64,
    tables: BTreeMap<String, Watched>,
}

#[derive(Deserialize)]
pub(super) struct Watched {
    pub(super) start: Counts,
    pub(super) end: Counts,
    pub(super) dead_tuples_mean: f64,
    pub(super) vacuum_buffer_accesses: f64,
}

#[derive(Deserialize)]
pub(super) struct Counts {
    updates: f64,
    hot_updates: f64,
    autovacuums: f64,
    heap_pages: f64,
    index_pages: f64,
}

impl Counts {
    pub(super) fn of(table: &TableReport) -> Self {
        let [updates, hot_updates, autovacuums, heap_pages, index_pages] =
            [table.updates, table.hot_updates, table.autovacuums, table.heap_pages, table.index_pages]
                .map(|it| it as f64);
        Self { updates, hot_updates, autovacuums, heap_pages, index_pages }
    }
}

impl Application {
    /// The one in a folder of `fixtures`, such as `apps/django`.
    pub fn at(folder: &str) -> Result<Self> {
        Ok(toml::from_str(&read(format!("fixtures/{folder}/app.toml"))?)?)
    }
}

/// The scenario that `vacsim import` makes of the export of an application in a folder of `fixtures`.
pub fn imported(folder: &str, round: &str) -> Result<Scenario> {
    inferred(&read(format!("fixtures/{folder}/{round}/export.jsonl"))?)
}

pub(super) fn inferred(export: &str) -> Result<Scenario> {
    let statistics = import::read(export, "export")?;
    let mut inference = Inference::new(&statistics)?;
    inference.fit(|_| true);
    Ok(inference.draft().scenario)
}

pub(super) fn forecasts(folder: &str, round: &str) -> Result<Vec<Forecast>> {
    let recording: Recording = serde_json::from_str(&read(format!("fixtures/{folder}/{round}/observed.json"))?)?;
    let mut scenario = imported(folder, round)?;
    for (setting, value) in Application::at(folder)?.change {
        scenario.apply(&format!("{setting}={}", value.to_string().trim_matches('"')))?;
    }
    forecasts_of(folder.rsplit('/').next().unwrap_or(folder), scenario, recording.watch_s, &recording.tables)
}

/// The median of the seeds, with the ranges of the first. Agreeing on next to nothing is no figure.
pub(super) fn forecasts_of(
    name: &str,
    mut scenario: Scenario,
    watch_s: u64,
    tables: &BTreeMap<String, Watched>,
) -> Result<Vec<Forecast>> {
    scenario.duration = Some(SimTime::from_secs(watch_s));
    scenario.apply("machine.storage=cached")?;
    let run = |seed| Ok(simulate(&scenario, RunOptions::default().with_seed(seed))?);
    let mut reports = SEEDS.into_iter().map(run).collect::<Result<Vec<Report>>>()?;
    add_ranges(&scenario, &mut reports[0], &Runner::new(RunOptions::default()))?;

    let mut forecasts = Vec::new();
    for (table, watched) in tables {
        let runs = reports.iter().map(|report| report.tables.iter().find(|it| it.table == *table));
        let runs = runs.collect::<Option<Vec<_>>>().ok_or_else(|| format!("{name}: {table} was not imported"))?;
        for figure in Figure::ALL {
            let forecast = Forecast {
                subject: format!("{name} {table}"),
                figure,
                predicted: quantile(runs.iter().map(|run| watched.predicted(figure, run)).collect(), 0.5),
                range: watched.range(figure, runs[0]),
                real: watched.real(figure),
            };
            forecasts.extend(forecast.is_sizeable().then_some(forecast));
        }
    }
    Ok(forecasts)
}

impl Watched {
    fn real(&self, figure: Figure) -> f64 {
        let (start, end) = (&self.start, &self.end);
        match figure {
            Figure::Autovacuums => end.autovacuums - start.autovacuums,
            Figure::DeadTuples => self.dead_tuples_mean,
            Figure::HotShare => (end.hot_updates - start.hot_updates) / (end.updates - start.updates).max(1.0),
            Figure::HeapGrowth => end.heap_pages - start.heap_pages,
            Figure::IndexGrowth => end.index_pages - start.index_pages,
            Figure::BufferAccesses => self.vacuum_buffer_accesses,
        }
    }

    /// Growth is from the real size at the start, so a wrong starting size counts too.
    fn predicted(&self, figure: Figure, table: &TableReport) -> f64 {
        match figure {
            Figure::Autovacuums => table.autovacuums as f64,
            Figure::DeadTuples => table.dead_tuples_mean,
            Figure::HotShare => table.hot_updates as f64 / table.updates.max(1) as f64,
            Figure::HeapGrowth => table.heap_pages as f64 - self.start.heap_pages,
            Figure::IndexGrowth => table.index_pages as f64 - self.start.index_pages,
            Figure::BufferAccesses => (table.totals.buffer_hits + table.totals.buffer_reads) as f64,
        }
    }

    fn range(&self, figure: Figure, table: &TableReport) -> Option<Range> {
        let growth = |size: Range, start: f64| Range { low: size.low - start, high: size.high - start };
        let range = table.range.as_ref()?;
        Some(match figure {
            Figure::Autovacuums => range.autovacuums,
            Figure::DeadTuples => range.dead_tuples_mean,
            Figure::HotShare => range.hot_share,
            Figure::HeapGrowth => growth(range.heap_pages, self.start.heap_pages),
            Figure::IndexGrowth => growth(range.index_pages, self.start.index_pages),
            Figure::BufferAccesses => range.vacuum_buffer_accesses,
        })
    }
}

//! The mean-field model against the pages, on the scenarios under `fixtures/scale`.
//!
//! The pages take minutes, so their figures are kept in a file, which `accuracy --write pages` writes anew.

use std::collections::BTreeMap;

use rayon::prelude::*;
use vacsim::report::TableReport;
use vacsim::{Report, RunOptions, Scale, simulate};

use super::Tolerance::{self, Sum};
use super::{Verdict, table};
use crate::{Result, read, scenario};

/// Where the figures of the pages are kept.
pub const PAGES_FILE: &str = "fixtures/scale/pages.json";

/// Each scenario, with the rows that one simulated row stands for. It is more than one where all would take hours.
const SCENARIOS: [(&str, u64); 15] = [
    ("sampling-uniform", 1),
    ("sampling-recent", 1),
    ("sampling-queue", 1),
    ("sampling-small-busy", 1),
    ("toast-updates", 1),
    ("toast-inserts", 1),
    ("after-a-hold", 1),
    ("retention", 5),
    ("recent-updates", 10),
    ("updated-soon", 10),
    ("growing-rows", 250),
    ("upsert-fill", 400),
    ("daily-hold", 250),
    ("daily-hold-hot", 30),
    ("daily-partitions", 20),
];

/// A figure's name, how to read it, and how near it must be.
type Figure = (&'static str, fn(&TableReport) -> f64, Tolerance);

const FIGURES: [Figure; 6] = [
    ("dead_tuples_mean", |table| table.dead_tuples_mean, Sum(0.1, 50.0)),
    ("hot_updates", |table| table.hot_updates as f64, Sum(0.1, 1000.0)),
    ("heap_pages", |table| table.heap_pages as f64, Sum(0.05, 4.0)),
    ("index_pages", |table| table.index_pages as f64, Sum(0.1, 6.0)),
    ("autovacuums", |table| table.autovacuums as f64, Sum(0.1, 1.0)),
    ("vacuum_seconds", |table| table.vacuum_seconds, Sum(0.15, 1.0)),
];

/// By scenario and table, and then by the figure's name.
type Figures = BTreeMap<String, BTreeMap<String, f64>>;

/// Of each table that was written to, and of only the first such partition.
fn figures(name: &str, report: &Report) -> Figures {
    let is_written = |table: &&TableReport| !table.dropped && table.inserts + table.updates + table.deletes > 1000;
    let of_table = |table: &TableReport| {
        let figures = FIGURES.iter().map(|(figure, of, _)| ((*figure).to_owned(), (10.0 * of(table)).round() / 10.0));
        (format!("{name}: {}", table.table.split_once('.').map_or("", |(_, name)| name)), figures.collect())
    };
    let mut tables: Vec<&TableReport> = report.tables.iter().filter(is_written).collect();
    tables.dedup_by_key(|table| (table.source, table.is_toast));
    tables.into_iter().map(of_table).collect()
}

fn run_all(scale: impl Fn(u64) -> Scale + Sync) -> Result<Figures> {
    let scenarios =
        SCENARIOS.iter().map(|(name, weight)| Ok((*name, *weight, scenario(format!("fixtures/scale/{name}.toml"))?)));
    let run = |(name, weight, scenario): &(&str, u64, _)| {
        simulate(scenario, RunOptions::default().with_scale(scale(*weight))).map(|report| figures(name, &report))
    };
    let runs: std::result::Result<Vec<Figures>, _> =
        scenarios.collect::<Result<Vec<_>>>()?.par_iter().map(run).collect();
    Ok(runs?.into_iter().flatten().collect())
}

/// Runs every scenario on pages, and returns the text of [`PAGES_FILE`].
pub fn run_on_pages() -> Result<String> {
    Ok(serde_json::to_string_pretty(&run_all(Scale::Fixed)?)? + "\n")
}

/// Runs every scenario in the mean-field model, and holds each table's figures against those that were kept.
pub fn judge() -> Result<Vec<[Verdict; 6]>> {
    let (pages, found): (Figures, Figures) = (serde_json::from_str(&read(PAGES_FILE)?)?, run_all(|_| Scale::Quick)?);
    let of_table = |(subject, right): (&String, &BTreeMap<String, f64>)| {
        let found = found.get(subject).ok_or(format!("{subject} is missing"))?;
        Ok(FIGURES.map(|(figure, _, tolerance)| Verdict::new(subject, figure, found[figure], right[figure], tolerance)))
    };
    pages.iter().map(of_table).collect()
}

/// A row of errors for each table.
pub fn markdown(tables: &[[Verdict; 6]]) -> String {
    let rows = tables.iter().map(|verdicts| {
        let errors = verdicts.iter().map(|verdict| verdict.cells()[4..].join(" ").trim_end().to_owned());
        std::iter::once(verdicts[0].subject.clone()).chain(errors).collect()
    });
    let header =
        ["Table", "Mean dead tuples", "HOT updates", "Heap pages", "Index pages", "Autovacuums", "Vacuum seconds"];
    table(1, &header, rows)
}

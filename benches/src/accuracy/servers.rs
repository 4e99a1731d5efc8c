//! The mean-field model against the exact engine on whole servers: how far the busy tables' figures are off, whether their stated
//! error covers that, and whether the findings are the same.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use rayon::prelude::*;
use vacsim::report::TableReport;
use vacsim::{Report, RunOptions, Scale, Scenario, simulate};
use vacsim_advisor::findings;

use super::{quantile, random_server, table};

/// The servers of the accuracy page.
pub const SEEDS: RangeInclusive<u64> = 1..=30;
const SCALES: [Scale; 2] = [Scale::Auto, Scale::Quick];
const FIGURES: [&str; 6] =
    ["Mean dead tuples", "Heap pages", "Index pages", "Vacuums", "Vacuum seconds", "Mean all-visible share"];

/// One figure of one table.
#[derive(Clone, Copy, Debug)]
struct Figure {
    sampled: f64,
    exact: f64,
    /// The stated error, as an amount.
    stated: f64,
    /// A difference that is too small to matter, however large a share it is.
    negligible: f64,
}

impl Figure {
    /// As a share of the exact figure.
    fn error(self) -> f64 {
        let difference = (self.sampled - self.exact).abs();
        if difference <= self.negligible { 0.0 } else { difference / self.exact }
    }
}

/// One server at one scale.
struct Outcome {
    /// For each busy table, in the order of [`FIGURES`].
    tables: Vec<[Figure; 6]>,
    has_same_findings: bool,
}

fn figures(sampled: &TableReport, exact: &TableReport) -> [Figure; 6] {
    let error = sampled.sampling.error;
    let figure = |of: fn(&TableReport) -> f64, error: f64, negligible: f64| Figure {
        sampled: of(sampled),
        exact: of(exact),
        stated: error * of(sampled),
        negligible,
    };
    let one_vacuum_s = exact.vacuum_seconds / exact.totals.count.max(1) as f64;
    [
        figure(|table| table.dead_tuples_mean, error.dead_tuples_mean, 20.0),
        figure(|table| table.heap_pages as f64, error.heap_pages, 2.0),
        figure(|table| table.index_pages as f64, error.index_pages, 2.0),
        figure(|table| table.totals.count as f64, error.vacuums, 1.0),
        figure(|table| table.vacuum_seconds, error.vacuum_seconds, one_vacuum_s),
        Figure { stated: error.all_visible_share, ..figure(|table| table.all_visible_share_mean, 0.0, 0.02) },
    ]
}

fn compare(seed: u64) -> Result<[Outcome; 2], vacsim::Error> {
    let scenario = Scenario::from_toml(&random_server::scenario(seed))?;
    let run = |scale| simulate(&scenario, RunOptions::default().with_scale(scale));
    let found = |report: &Report| -> BTreeSet<String> {
        findings(&scenario, report).iter().map(|finding| format!("{:?} {:?}", finding.kind, finding.severity)).collect()
    };
    let exact = run(Scale::Fixed(1))?;
    let outcome = |sampled: Report| {
        let is_busy = |table: &TableReport| !table.dropped && table.inserts + table.updates + table.deletes > 0;
        let pairs = sampled.tables.iter().zip(&exact.tables).filter(|(_, exact)| is_busy(exact));
        let tables = pairs.map(|(sampled, exact)| figures(sampled, exact)).collect();
        Outcome { tables, has_same_findings: found(&sampled) == found(&exact) }
    };
    Ok([outcome(run(SCALES[0])?), outcome(run(SCALES[1])?)])
}

/// Runs the servers of some seeds on all cores, and gives a table of errors for each scale.
pub fn markdown(seeds: RangeInclusive<u64>) -> Result<String, vacsim::Error> {
    let servers: Vec<[Outcome; 2]> = seeds.into_par_iter().map(compare).collect::<Result<_, _>>()?;
    let of_scale = |(at, scale): (usize, &Scale)| {
        let tables: Vec<[Figure; 6]> = servers.iter().flat_map(|server| server[at].tables.iter().copied()).collect();
        let by_figure = FIGURES.iter().enumerate().map(|(at, name)| row(name, tables.iter().map(|table| table[at])));
        let rows = by_figure.chain([row("All", tables.iter().flatten().copied())]);
        let header = [
            "Figure",
            "Within 10%",
            "Beyond 35%",
            "Ninth decile",
            "Worst",
            "Within the stated error",
            "Median stated error",
        ];
        let same = servers.iter().filter(|server| server[at].has_same_findings).count();
        let (table, servers, tables) = (table(1, &header, rows), servers.len(), tables.len());
        format!(
            "`--scale {scale}`, {tables} busy tables. {same} of the {servers} servers get the same findings.\n\n{table}"
        )
    };
    Ok(SCALES.iter().enumerate().map(of_scale).collect::<Vec<_>>().join("\n"))
}

fn row(name: &str, figures: impl Iterator<Item = Figure>) -> Vec<String> {
    // Agreeing on nothing earns nothing.
    let figures: Vec<Figure> = figures.filter(|figure| figure.sampled.max(figure.exact) > 0.0).collect();
    let count = |holds: fn(&Figure) -> bool| figures.iter().filter(|figure| holds(figure)).count();
    let share = |holds| format!("{:.1}%", 100.0 * count(holds) as f64 / figures.len() as f64);
    let error_at =
        |share| format!("{:.0}%", 100.0 * quantile(figures.iter().map(|figure| figure.error()).collect(), share));
    let stated = figures.iter().map(|figure| figure.stated / figure.sampled.max(f64::MIN_POSITIVE));
    vec![
        name.to_owned(),
        share(|figure| figure.error() <= 0.1),
        format!("{} of {}", count(|figure| figure.error() > 0.35), figures.len()),
        error_at(0.9),
        error_at(1.0),
        share(|figure| (figure.sampled - figure.exact).abs() <= figure.stated),
        format!("{:.0}%", 100.0 * quantile(stated.collect(), 0.5)),
    ]
}

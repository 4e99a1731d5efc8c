//! `--scale auto` against the exact engine.

use std::time::Instant;

use vacsim::{Report, RunOptions, Scale, simulate};

use super::Tolerance::Either;
use super::{Verdict, table};
use crate::{Result, scenario};

/// The scenarios `fixtures/scale/sampling-*.toml`.
pub const NAMES: [&str; 4] = ["uniform", "recent", "queue", "small-busy"];
const TOLERANCE: f64 = 0.05;

/// One scenario at both scales.
pub struct Comparison {
    /// How many times faster the sampled run was.
    pub speed_up: f64,
    /// Five figures for each table.
    pub tables: Vec<[Verdict; 5]>,
}

/// Runs a scenario at both scales.
pub fn compare(name: &str) -> Result<Comparison> {
    let scenario = scenario(format!("fixtures/scale/sampling-{name}.toml"))?;
    let timed = |scale| -> Result<(Report, f64)> {
        let began = Instant::now();
        Ok((simulate(&scenario, RunOptions::default().with_scale(scale))?, began.elapsed().as_secs_f64()))
    };
    let ((exact, exact_s), (sampled, sampled_s)) = (timed(Scale::Fixed(1))?, timed(Scale::Auto)?);
    let tables = exact.tables.iter().zip(&sampled.tables).map(|(exact, sampled)| {
        let subject = format!("{name}: {}", exact.table.trim_start_matches("public."));
        let one_vacuum_s = exact.vacuum_seconds / exact.autovacuums.max(1) as f64;
        [
            ("dead_tuples_mean", sampled.dead_tuples_mean, exact.dead_tuples_mean, 0.0),
            ("heap_pages", sampled.heap_pages as f64, exact.heap_pages as f64, 0.0),
            ("index_pages", sampled.index_pages as f64, exact.index_pages as f64, 0.0),
            ("autovacuums", sampled.autovacuums as f64, exact.autovacuums as f64, 1.0),
            ("vacuum_seconds", sampled.vacuum_seconds, exact.vacuum_seconds, one_vacuum_s),
        ]
        .map(|(figure, sampled, exact, amount)| {
            Verdict::new(&subject, figure, sampled, exact, Either(TOLERANCE, amount))
        })
    });
    Ok(Comparison { speed_up: exact_s / sampled_s, tables: tables.collect() })
}

/// A row of errors for each table.
pub fn markdown(comparisons: &[Comparison]) -> String {
    let rows = comparisons.iter().flat_map(|comparison| {
        comparison.tables.iter().map(|verdicts| {
            let errors = verdicts.iter().map(|verdict| verdict.cells()[4..].join(" ").trim_end().to_owned());
            [verdicts[0].subject.clone(), format!("{:.0}x", comparison.speed_up)].into_iter().chain(errors).collect()
        })
    });
    table(
        1,
        &["Table", "Faster", "Mean dead tuples", "Heap pages", "Index pages", "Autovacuums", "Vacuum seconds"],
        rows,
    )
}

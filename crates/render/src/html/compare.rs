//! The page of a comparison.

use vacsim_advisor::Comparison;
use vacsim_pg::human::counted;

use super::document::Document;
use super::page::Page;
use crate::advice::compare::{conditions, difference_table, notes, troubles, verdict};
use crate::charts::compare::{courses, differences, label};
use crate::charts::run::RunCharts;
use crate::summary;

/// The variants that get a verdict and charts of their own.
const DETAILED_VARIANTS: usize = 12;

/// A comparison: what each variant does to the baseline's findings and figures. `source` names the scenario.
pub fn compare(comparison: &Comparison, source: &str) -> Page {
    let mut page = Document::default();
    page.section("Findings");
    for (position, outcome) in comparison.variants.iter().enumerate().take(DETAILED_VARIANTS) {
        let (tone, sentences) = verdict(comparison, position);
        page.verdict(tone, &label(outcome), &sentences);
    }
    page.section("Differences");
    body(&mut page, comparison);
    page.notes(&notes(comparison));
    let variants = counted(comparison.variants.len().saturating_sub(1) as u64, "variant");
    page.finish("Autovacuum comparison", source, &format!("A baseline and {variants}; {}", conditions(comparison)))
}

/// The figures and charts, and then a fold for each variant.
pub(super) fn body(page: &mut Document, comparison: &Comparison) {
    page.charts(differences(comparison));
    page.charts(courses(comparison));
    let columns: Vec<_> = comparison.variants.iter().map(label).enumerate().collect();
    page.table(&difference_table(&columns, &comparison.differences));
    if !comparison.tables.is_empty() {
        page.heading("Tables that differ");
        page.table(&difference_table(&columns, &comparison.tables));
    }
    page.section("Each in detail");
    let Some(baseline) = comparison.variants.first() else { return };
    let worst = summary::ranked(&baseline.report, &baseline.findings).into_iter().next();
    for (position, outcome) in comparison.variants.iter().enumerate().take(DETAILED_VARIANTS) {
        let (charts, name) = (RunCharts::of(&outcome.report).wide(), label(outcome));
        let dead_tuples = worst.as_ref().and_then(|worst| {
            let mut tables = outcome.report.tables.iter();
            let table = tables.find(|t| (&t.database, &t.table) == (&worst.table.database, &worst.table.table))?;
            Some(charts.dead_tuples(&format!("{}, {name}", worst.name), table))
        });
        page.fold(position, (&name, &troubles(outcome)), comparison.variants.len() <= 2, |fold| {
            outcome.findings.iter().for_each(|finding| fold.finding(finding, None));
            let title = format!("Workers: {name}");
            let workers = charts.timeline(&title).unwrap_or_else(|| charts.busy_workers(&title));
            fold.charts(dead_tuples.into_iter().chain([workers]));
        });
    }
}

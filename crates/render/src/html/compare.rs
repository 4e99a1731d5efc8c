//! The page of a comparison.

use vacsim_advisor::{Comparison, Difference, Outcome};

use super::Page;
use super::document::Document;
use crate::charts::axis::figure;
use crate::charts::compare::{courses, differences, label};
use crate::charts::run::RunCharts;
use crate::charts::sentence_case;
use crate::human::{change, counted, duration};
use crate::summary;
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, Tone};

const HEADLINE_DIFFERENCES: usize = 3;
/// The variants that get a verdict and charts of their own.
const DETAILED_VARIANTS: usize = 12;
/// A figure that moves by less than this share is not coloured.
const SLIGHT_CHANGE: f64 = 0.05;

/// A comparison: what each variant does to the baseline's findings and figures. `source` names the scenario.
pub fn compare(comparison: &Comparison, source: &str) -> Page {
    let mut page = Document::default();
    page.section("Findings");
    for (position, outcome) in comparison.variants.iter().enumerate().take(DETAILED_VARIANTS) {
        let (tone, sentences) = match position {
            0 => (Tone::Plain, vec![troubles(outcome)]),
            _ => verdict(comparison, position),
        };
        page.verdict(tone, &label(outcome), &sentences);
    }
    page.section("Differences");
    body(&mut page, comparison);
    page.notes(&notes(comparison));
    let variants = counted(comparison.variants.len().saturating_sub(1) as u64, "variant");
    page.finish("Autovacuum comparison", source, &format!("A baseline and {variants}; {}", conditions(comparison)))
}

/// How the baseline was run.
pub(super) fn conditions(comparison: &Comparison) -> String {
    let Some(Outcome { report, .. }) = comparison.variants.first() else { return String::new() };
    let seeds = counted(comparison.seeds.len() as u64, "seed");
    format!("PostgreSQL {}, {} simulated, {seeds}", report.postgres, duration(report.duration_s))
}

/// What any of the variants rests on, each sentence once.
pub(super) fn notes(comparison: &Comparison) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    comparison.variants.iter().flat_map(|outcome| &outcome.notes).filter(|note| seen.insert(*note)).cloned().collect()
}

/// The figures and charts, and then a fold for each variant.
pub(super) fn body(page: &mut Document, comparison: &Comparison) {
    page.charts(differences(comparison));
    page.charts(courses(comparison));
    page.table(&difference_table(comparison, &comparison.differences));
    if !comparison.tables.is_empty() {
        page.heading("Tables that differ");
        page.table(&difference_table(comparison, &comparison.tables));
    }
    page.section("Each in detail");
    let Some(baseline) = comparison.variants.first() else { return };
    let worst = summary::ranked(&baseline.report, &baseline.findings).into_iter().next();
    for (position, outcome) in comparison.variants.iter().enumerate().take(DETAILED_VARIANTS) {
        let (charts, name) = (RunCharts { report: &outcome.report, wide: true }, label(outcome));
        let dead_tuples = worst.as_ref().and_then(|worst| {
            let mut tables = outcome.report.tables.iter();
            let table = tables.find(|t| (&t.database, &t.table) == (&worst.table.database, &worst.table.table))?;
            Some(charts.dead_tuples(&format!("{}, {name}", worst.name), table))
        });
        page.fold(position, (&name, &troubles(outcome)), comparison.variants.len() <= 2, |fold| {
            outcome.findings.iter().for_each(|finding| fold.finding(finding, None));
            fold.charts(dead_tuples.into_iter().chain(charts.timeline(&format!("Workers: {name}"))));
        });
    }
}

fn troubles(outcome: &Outcome) -> String {
    let titles: Vec<_> = outcome.findings.iter().map(|finding| finding.kind.title()).collect();
    if titles.is_empty() { "All clear.".to_owned() } else { format!("{}.", titles.join("; ")) }
}

fn verdict(comparison: &Comparison, position: usize) -> (Tone, Vec<String>) {
    let (baseline, variant) = (&comparison.variants[0], &comparison.variants[position]);
    let has = |outcome: &Outcome, kind| outcome.findings.iter().any(|finding| finding.kind == kind);
    let titles = |from: &Outcome, other: &Outcome, shared: bool| -> Vec<_> {
        from.findings.iter().filter(|f| has(other, f.kind) == shared).map(|f| f.kind.title()).collect()
    };
    let [gone, left, new] =
        [titles(baseline, variant, false), titles(variant, baseline, true), titles(variant, baseline, false)];
    let tone = match () {
        _ if !new.is_empty() => Tone::Warn,
        _ if !gone.is_empty() => Tone::Good,
        _ => Tone::Plain,
    };
    let lists = [("Cures", gone), ("Leaves", left), ("Brings", new)].into_iter().filter(|(_, list)| !list.is_empty());
    let findings: Vec<_> = lists.map(|(verb, list)| format!("{verb}: {}.", list.join("; "))).collect();
    let moved = comparison.differences.iter().filter(|difference| has_moved(difference, position));
    let moves = moved.take(HEADLINE_DIFFERENCES).map(|Difference { metric, values, .. }| {
        let [from, to] = [0, position].map(|at| figure(values[at].mean, metric.unit()));
        format!("{}: from {from} to {to}.", sentence_case(metric.label()))
    });
    let moves = Some(moves.collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty());
    let findings = if findings.is_empty() { troubles(variant) } else { findings.join(" ") };
    (tone, vec![findings, moves.unwrap_or_else(|| "No figure differs by enough to matter.".to_owned())])
}

fn has_moved(difference: &Difference, position: usize) -> bool {
    let (before, after) = (difference.values[0].mean, difference.values[position].mean);
    difference.notable && (after - before).abs() > SLIGHT_CHANGE * before
}

fn difference_table(comparison: &Comparison, differences: &[Difference]) -> Table {
    let headings = comparison.variants.iter().map(|outcome| (label(outcome), Right));
    let mut rows = Table::new([(String::new(), Left)].into_iter().chain(headings));
    for difference in differences {
        let Difference { metric, values, .. } = difference;
        let name = difference.table.iter().map(String::as_str).chain([metric.label()]).collect::<Vec<_>>().join(": ");
        let cell = |position: usize| {
            let (before, after) = (values[0].mean, values[position].mean);
            let tone = match metric.more_is_better().filter(|_| has_moved(difference, position)) {
                Some(more) if more == (after > before) => Tone::Good,
                Some(_) => Tone::Bad,
                None => Tone::Plain,
            };
            let change = if position == 0 { String::new() } else { format!(" ({})", change(before, after)) };
            Cell::toned(tone, figure(after, metric.unit()) + &change)
        };
        rows.row([name.into()].into_iter().chain((0..values.len()).map(cell)));
    }
    rows
}

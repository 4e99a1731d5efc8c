//! The charts of a baseline beside its variants. A variant has the same colour in all of them.

use vacsim::report::RelationName;
use vacsim_advisor::{Comparison, Difference, Outcome};

use super::bars::{self, Bar};
use super::catalogue::{Graph, Side, Subject};
use super::chart::Chart;
use super::graph::{self, Placing};
use super::label::sentence_case;
use super::palette::{GREY, PALETTE};

const BAR_CHARTS: usize = 6;
/// More bars than this would be a table, and the page has one.
const MAX_BARS: usize = 24;

fn colored(comparison: &Comparison) -> impl Iterator<Item = (String, plotters::style::RGBColor)> {
    (0..comparison.variants.len())
        .map(|position| name(comparison, position))
        .zip([GREY].into_iter().chain(PALETTE.into_iter().cycle()))
}

/// The differences that matter most.
pub(crate) fn differences(comparison: &Comparison) -> Vec<Chart> {
    let chart = |difference: &Difference| {
        let bars = colored(comparison).zip(&difference.values).take(MAX_BARS);
        let bars = bars.map(|((name, color), value)| Bar { name, color, value: *value });
        bars::chart(&sentence_case(difference.metric.label()), difference.metric.unit(), &bars.collect::<Vec<_>>())
    };
    comparison.differences.iter().filter(|difference| difference.notable).take(BAR_CHARTS).map(chart).collect()
}

/// The whole server over time.
pub(crate) fn courses(comparison: &Comparison) -> Vec<Chart> {
    let subjects = [Subject::DeadTuples, Subject::Size, Subject::XidAge, Subject::VacuumIo, Subject::Workers];
    let sides = sides(comparison);
    let graphs: Vec<_> = subjects.into_iter().map(|it| it.graph(&sides)).filter(|graph| graph.top() > 0.0).collect();
    // Of an odd number, the first takes a whole line, so that the others pair up.
    graphs
        .iter()
        .enumerate()
        .map(|(position, graph)| draw(comparison, graph, position == 0 && graphs.len() % 2 == 1))
        .collect()
}

/// The charts of the baseline's first finding that has one, and of the first that a variant brings.
pub(crate) fn trouble(comparison: &Comparison) -> Vec<Chart> {
    let (variants, sides) = (&comparison.variants, sides(comparison));
    let graph = |finding| Graph::of_finding(finding, &sides);
    let old = variants.iter().take(1).flat_map(|baseline| &baseline.findings).find_map(graph);
    let mut graphs: Vec<_> =
        old.into_iter().chain(variants.iter().flat_map(Outcome::brought).find_map(graph)).collect();
    graphs.dedup();
    graphs.iter().map(|graph| draw(comparison, graph, true)).collect()
}

/// The dead tuples of a table, given by its short and its full name, if it has any.
pub(crate) fn dead_tuples(comparison: &Comparison, table: (&str, &RelationName)) -> Option<Chart> {
    let graph = Subject::DeadTuples.graph_of(Some(table), &sides(comparison));
    (graph.top() > 0.0).then(|| draw(comparison, &graph, true))
}

/// As many variants as there are colours.
fn sides(comparison: &Comparison) -> Vec<Side<'_>> {
    let shown = comparison.variants.iter().take(1 + PALETTE.len());
    shown
        .enumerate()
        .map(|(position, outcome)| Side::new(&heading(comparison, position), &outcome.report, None))
        .collect()
}

fn draw(comparison: &Comparison, graph: &Graph, wide: bool) -> Chart {
    let end_s = comparison.variants.iter().map(|outcome| outcome.report.duration_s).fold(0.0, f64::max);
    let start_s = comparison.variants.first().and_then(|baseline| graph::local_start_s(&baseline.calendar));
    let runs: Vec<_> = colored(comparison).take(1 + PALETTE.len()).collect();
    graph::of_runs(graph, Placing { wide, start_s, end_s }, &runs)
}

/// A short name for each side, which leaves room for them side by side.
pub(crate) fn heading(comparison: &Comparison, position: usize) -> String {
    match (position, comparison.variants.len()) {
        (0, 2) => "before".to_owned(),
        (_, 2) => "after".to_owned(),
        (0, _) => "baseline".to_owned(),
        _ => format!("#{position}"),
    }
}

/// In a chart, each of several variants also has what tells one of autovacuum's settings from another.
fn name(comparison: &Comparison, position: usize) -> String {
    let heading = heading(comparison, position);
    let label = label(&comparison.variants[position]).replace("autovacuum_vacuum_", "").replace("autovacuum_", "");
    if heading.starts_with('#') { format!("{heading} {label}") } else { heading }
}

/// A variant's name, which says so if PostgreSQL lacks what it uses.
pub(crate) fn label(outcome: &Outcome) -> String {
    format!("{}{}", outcome.label, if outcome.hypothetical { " (hypothetical)" } else { "" })
}

//! The charts of a baseline beside its variants. A variant has the same colour in all of them.

use vacsim_advisor::{Comparison, Difference, Outcome};

use super::bars::{self, Bar};
use super::catalogue::{Side, Subject};
use super::chart::Chart;
use super::graph::{self, Placing};
use super::label::sentence_case;
use super::palette::{GREY, PALETTE};

const BAR_CHARTS: usize = 6;
/// More bars than this would be a table, and the page has one.
const MAX_BARS: usize = 24;

fn colored(comparison: &Comparison) -> impl Iterator<Item = (&Outcome, plotters::style::RGBColor)> {
    comparison.variants.iter().zip([GREY].into_iter().chain(PALETTE.into_iter().cycle()))
}

/// The differences that matter most.
pub(crate) fn differences(comparison: &Comparison) -> Vec<Chart> {
    let chart = |difference: &Difference| {
        let bars = colored(comparison).zip(&difference.values).take(MAX_BARS);
        let bars = bars.map(|((outcome, color), value)| Bar { name: short_label(outcome), color, value: *value });
        bars::chart(&sentence_case(difference.metric.label()), difference.metric.unit(), &bars.collect::<Vec<_>>())
    };
    comparison.differences.iter().filter(|difference| difference.notable).take(BAR_CHARTS).map(chart).collect()
}

/// The whole server over time, with a line for as many variants as there are colours.
pub(crate) fn courses(comparison: &Comparison) -> Vec<Chart> {
    let end_s = comparison.variants.iter().map(|outcome| outcome.report.duration_s).fold(0.0, f64::max);
    let start_s = comparison.variants.first().and_then(|baseline| graph::local_start_s(&baseline.calendar));
    let (sides, runs): (Vec<_>, Vec<_>) = (colored(comparison).take(1 + PALETTE.len()))
        .map(|(outcome, color)| (Side::new(&short_label(outcome), &outcome.report, None), (label(outcome), color)))
        .unzip();
    let subjects = [Subject::DeadTuples, Subject::Size, Subject::XidAge, Subject::VacuumIo, Subject::Workers];
    let graphs: Vec<_> = subjects.into_iter().map(|it| it.graph(&sides)).filter(|graph| graph.top() > 0.0).collect();
    // Of an odd number, the first takes a whole line, so that the others pair up.
    let placing = |position: usize| Placing { wide: position == 0 && graphs.len() % 2 == 1, start_s, end_s };
    graphs.iter().enumerate().map(|(position, graph)| graph::of_runs(graph, placing(position), &runs)).collect()
}

/// Beside a bar there is room only for what tells one of autovacuum's settings from another.
fn short_label(outcome: &Outcome) -> String {
    label(outcome).replace("autovacuum_vacuum_", "").replace("autovacuum_", "")
}

/// A variant's name, which says so if PostgreSQL lacks what it uses.
pub(crate) fn label(outcome: &Outcome) -> String {
    format!("{}{}", outcome.label, if outcome.hypothetical { " (hypothetical)" } else { "" })
}

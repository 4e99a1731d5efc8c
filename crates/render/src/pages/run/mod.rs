//! One run.

mod detail;
mod queries;
mod server;
mod tables;
mod tiles;
mod timeline;
mod view;

use vacsim::{Report, Scenario};
use vacsim_advisor::{Finding, FindingKind, Headroom, Milestone, Severity};
use vacsim_pg::human::{date, duration};

use super::finding::{self, Action};
use crate::charts::Chart;
use crate::charts::run::RunCharts;
use crate::document::{Card, Detail, Document};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Table, Tone};

/// The findings that get a chart each.
const CHARTED_FINDINGS: usize = 3;

/// A run, and what was found in it.
#[derive(Clone, Copy, Debug)]
pub struct Forecast<'a> {
    /// What was run.
    pub scenario: &'a Scenario,
    /// What came of it.
    pub report: &'a Report,
    /// What is wrong in it.
    pub findings: &'a [Finding],
    /// The scenario's arguments, already quoted, for the commands that findings offer.
    pub source: &'a str,
    /// How much more load it can take.
    pub headroom: Option<&'a Headroom>,
    /// The positions in the scenario of the only tables to describe, each in full; none for all.
    pub only: &'a [usize],
}

impl<'a> Forecast<'a> {
    /// Of all tables, and without a headroom.
    pub fn new(scenario: &'a Scenario, report: &'a Report, findings: &'a [Finding], source: &'a str) -> Self {
        Self { scenario, report, findings, source, headroom: None, only: &[] }
    }

    fn has(&self, kind: FindingKind) -> bool {
        self.findings.iter().any(|finding| finding.kind == kind)
    }

    fn charts(&self) -> RunCharts<'a> {
        RunCharts::of(self.report).dated(self.scenario)
    }
}

/// The findings, what happens when, the tables and the server.
pub fn run(run: Forecast<'_>, detail: Detail) -> Document {
    let Forecast { scenario, report, findings, source, .. } = run;
    let subject = scenario.origin.server.as_deref().unwrap_or(source);
    let mut document = Document::new("Autovacuum forecast", subject, server::headline(scenario, report), detail);
    document.is_cut = document.is_screen();
    let milestones = vacsim_advisor::timeline(scenario, report, findings);
    if findings.is_empty() {
        document.card(verdict(report, &milestones));
    }
    // The charts of the trouble come after all the remedies, which they would push out of sight.
    finding::cards(&mut document, findings, Action::Try(source));
    let troubles = if detail == Detail::Page { troubles(run) } else { Vec::new() };
    document.charts(|| troubles.clone());
    timeline::add(&mut document, run, &milestones);
    if let Some(at_s) = scenario.origin.at_s {
        document.section("As captured", date(at_s as f64, scenario.origin.utc_offset_s)).tiles(tiles::at_start(report));
    }
    if detail == Detail::Page {
        server::add(&mut document, run, &troubles);
        tables::add(&mut document, run, &troubles);
    } else {
        tables::add(&mut document, run, &troubles);
        server::add(&mut document, run, &troubles);
    }
    if !document.is_screen() {
        let stalls = server::stall_table(report, detail == Detail::All);
        document.section("Stalls", "the longest first").table(stalls, 0);
        settings(&mut document, scenario);
    }
    document.notes(&server::notes(report), if findings.len() > 1 { 1 } else { super::NOTES });
    document
}

/// The charts that show the first findings, each once. An odd one takes a whole line.
fn troubles(run: Forecast<'_>) -> Vec<Chart> {
    let mut titles = std::collections::HashSet::new();
    let charted = run.findings.iter().filter_map(|finding| Some((finding, run.charts().of_finding(finding)?)));
    let charted: Vec<_> =
        charted.filter(|(_, chart)| titles.insert(chart.title.clone())).take(CHARTED_FINDINGS).collect();
    let first = charted.first().filter(|_| charted.len() % 2 == 1).and_then(|it| run.charts().wide().of_finding(it.0));
    let others = charted.into_iter().skip(first.iter().len()).map(|(_, chart)| chart);
    first.clone().into_iter().chain(others).collect()
}

/// Those of some charts that the page has not yet shown.
fn others(charts: impl IntoIterator<Item = Chart>, shown: &[Chart]) -> Vec<Chart> {
    charts.into_iter().filter(|chart| shown.iter().all(|shown| shown.title != chart.title)).collect()
}

/// What a run without findings is told. It says nothing of the time that it did not reach.
fn verdict(report: &Report, milestones: &[Milestone]) -> Card {
    let time = duration(report.duration_s);
    let coming = milestones.iter().find(|it| it.severity == Some(Severity::Critical));
    match coming {
        _ if report.interrupted => Card::new(
            Tone::Warn,
            "Interrupted",
            [format!("The first {time} have no finding. The rest was not simulated.")],
        ),
        Some(coming) => {
            let sentence = format!(
                "Nothing is wrong in the {time} simulated. At its rates, after {}: {}",
                duration(coming.at_s),
                coming.what
            );
            Card::new(Tone::Warn, "Trouble lies ahead", [sentence]).with_severity(Some(Severity::Warning))
        }
        None => Card::new(Tone::Good, "All clear", [format!("Nothing is wrong in the {time} simulated.")]),
    }
}

fn settings(document: &mut Document, scenario: &Scenario) {
    let mut rows = Table::new([("set for", Left), ("name", Left), ("value", Right)]);
    let tables = scenario.tables.iter().map(|table| (table.name.as_str(), &table.options));
    for (owner, parameters) in [("the server", &scenario.settings)].into_iter().chain(tables) {
        for (name, value) in parameters {
            rows.row([owner, name, &value.to_string()]);
        }
    }
    let which = if rows.is_empty() { "Every setting" } else { "Every other setting" };
    document.section("Settings", "").table(rows, 0);
    document.aside(format!("{which} starts at the default of PostgreSQL {}.", scenario.postgres));
}

//! The summary of a run.

use vacsim::scenario::Doubt;
use vacsim::{Report, Scenario};
use vacsim_advisor::{Finding, Headroom, timeline};

use super::page::Page;
use crate::summary::{self, TableView};
use crate::terminal::{TextOptions, Tone};

/// Up to this many tables are described in full; more get a line each.
const DETAILED_TABLES: usize = 2;
const LISTED_TABLES: usize = 10;
const LISTED_STALLS: usize = 3;

/// The summary of a run. `source` is the scenario's arguments, already quoted, for the commands that findings offer.
pub fn run(scenario: &Scenario, report: &Report, findings: &[Finding], source: &str, options: TextOptions) -> String {
    run_of(scenario, report, findings, source, options, &[], None)
}

/// The same with only the tables at these positions in the scenario, each in full. With no position, all.
pub fn run_of(
    scenario: &Scenario,
    report: &Report,
    findings: &[Finding],
    source: &str,
    options: TextOptions,
    tables: &[usize],
    headroom: Option<&Headroom>,
) -> String {
    let mut page = Page::new(options);
    let mut views = summary::ranked(report, findings);
    views.retain(|view| tables.is_empty() || tables.contains(&view.table.source));
    if views
        .iter()
        .filter_map(|view| scenario.tables.get(view.table.source)?.doubt.as_ref())
        .any(Doubt::leaves_bloat_open)
    {
        let aside = ": the input does not show how much of these tables is bloat, so trust no single figure";
        page.table("Ranges", aside, &summary::range_table(&views[..views.len().min(page.most(LISTED_TABLES))]));
        page.gap();
    }
    if findings.is_empty() {
        let (tone, title, sentence) = summary::verdict(report);
        page.paragraph(tone, &format!("{title}. "), &sentence);
    }
    page.timeline(&timeline(scenario, report, findings), &scenario.calendar());
    for (position, finding) in findings.iter().enumerate() {
        page.finding(position, finding);
        if !finding.compare.is_empty() {
            page.command(format!("vacsim compare {source}"), &finding.compare);
        }
        if options.all {
            page.sql("   SQL       ", &finding.sql);
        }
    }
    page.heading(&summary::headline(scenario, report), "");
    page.facts(&summary::dates(scenario, report));
    page.facts(headroom.map(|headroom| ("Headroom", headroom.summary.clone())).as_slice());
    page.facts(&summary::server_facts(report));
    if views.len() <= DETAILED_TABLES || !tables.is_empty() {
        views.iter().for_each(|view| in_full(&mut page, view));
    } else {
        a_line_each(&mut page, &views);
    }
    page.table("Longest stalls", "", &summary::stall_table(report, page.most(LISTED_STALLS)));
    page.notes(&summary::notes(report));
    page.finish()
}

fn in_full(page: &mut Page, view: &TableView<'_>) {
    page.heading(&view.name, &format!(": {}", view.caption()));
    page.facts(&view.facts());
    page.facts(view.sampling().as_slice());
    if page.options.all && !view.vacuums.is_empty() {
        page.rows(&view.vacuum_table(usize::MAX));
    }
}

fn a_line_each(page: &mut Page, views: &[TableView<'_>]) {
    let (shown, aside) = page.part(views.len(), LISTED_TABLES, "worst");
    let shown = &views[..shown];
    page.table("Tables at the end of the run", &aside, &summary::state_table(shown));
    page.table("Their vacuums", ", and where the time went", &summary::work_table(shown));
    page.table("Buffers for each call", " of their statements", &summary::query_table(shown, page.options.all));
    page.table("Their ranges", ", over the choices that the statistics leave open", &summary::range_table(shown));
    if let Some(advice) = shown.iter().find_map(|view| view.table.range.as_ref()?.narrowed_by.as_ref()) {
        page.paragraph(Tone::Faint, "  Narrow it: ", advice);
    }
}

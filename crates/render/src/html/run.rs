//! The page of one run.

use vacsim::{Report, Scenario};
use vacsim_advisor::{Finding, timeline};
use vacsim_pg::human::{counted, date};

use super::document::Document;
use super::page::Page;
use super::tiles;
use crate::charts::run::RunCharts;
use crate::summary::{self, TableView};
use crate::terminal::Align::{Left, Right};
use crate::terminal::Table;

/// The worst tables get every chart and their last vacuums.
const FULL_TABLES: usize = 10;
/// The tables after them get their dead tuples and their size, until the page has grown to this.
const DETAIL_BYTES: usize = 4_400_000;
const DETAILED_TABLES: usize = 250;
const OPEN_TABLES: usize = 2;
const LISTED_VACUUMS: usize = 20;
const LISTED_STALLS: usize = 20;

/// A run: the state today, findings, the server, then each table. `source` is the scenario's arguments, already quoted.
pub fn run(scenario: &Scenario, report: &Report, findings: &[Finding], source: &str) -> Page {
    let (views, charts) = (summary::ranked(report, findings), RunCharts::of(report).dated(scenario));
    let mut page = Document::default();
    let origin = &scenario.origin;
    if let Some(at_s) = origin.at_s {
        page.heading(&format!("As captured on {}", date(at_s as f64, origin.utc_offset_s)));
        page.tiles(&tiles::at_start(report));
    }
    let lines = summary::timeline::lines(&timeline(scenario, report, findings), &scenario.calendar(), LISTED_VACUUMS);
    if !lines.is_empty() {
        page.section("What happens when");
        page.facts(&lines.into_iter().map(|line| (line.when, line.what)).collect::<Vec<_>>());
    }
    page.section("Findings");
    if findings.is_empty() {
        let (tone, title, sentence) = summary::verdict(report);
        page.verdict(tone, title, &[sentence]);
    }
    for finding in findings {
        page.finding(finding, Some(source));
    }
    server(&mut page, scenario, charts, &views);
    tables(&mut page, charts, &views);
    let stalls = summary::stall_table(report, LISTED_STALLS);
    if !stalls.is_empty() {
        page.section("Longest stalls");
        page.table(&stalls);
    }
    settings(&mut page, scenario);
    page.notes(&summary::notes(report));
    page.finish("Autovacuum forecast", origin.server.as_deref().unwrap_or(source), &summary::headline(scenario, report))
}

/// The worst table's dead tuples lead the server's charts, unless its trouble lies elsewhere.
fn leads(view: &TableView<'_>) -> bool {
    view.table.dead_tuples_peak > 0
}

fn server(page: &mut Document, scenario: &Scenario, half: RunCharts<'_>, views: &[TableView<'_>]) {
    let (report, wide) = (half.report, half.wide());
    page.section("The forecast");
    page.tiles(&tiles::over_run(report));
    let lead = match views.first().filter(|worst| leads(worst)) {
        Some(worst) => wide.dead_tuples(&worst.name, worst.table),
        None => wide.all_dead_tuples(),
    };
    let load = half.busy_workers("Load on the workers");
    let charts = [lead, half.all_sizes(), half.xid_age(scenario), half.vacuum_io(), load];
    page.charts(charts.into_iter().chain(wide.timeline("Workers by vacuum phase")));
    page.facts(&[summary::dates(scenario, report), summary::server_facts(report)].concat());
}

fn tables(page: &mut Document, charts: RunCharts<'_>, views: &[TableView<'_>]) {
    // The details come first, because the overview links to as many of them as fit.
    let mut details = Document::default();
    let mut detailed = 0;
    for view in views.iter().take(DETAILED_TABLES) {
        if page.size() + details.size() > DETAIL_BYTES {
            break;
        }
        let open = detailed < OPEN_TABLES;
        details.fold(detailed, (&view.name, &view.caption()), open, |fold| table(fold, charts, view, detailed));
        detailed += 1;
    }
    if views.len() > 1 {
        page.section("Tables at the end");
        page.linked_table(&summary::state_table(views), detailed);
        let ranges = summary::range_table(views);
        if !ranges.is_empty() {
            page.heading("Their ranges, over the loads that fit the capture");
            page.table(&ranges);
        }
        let queries = summary::query_table(views, false);
        if !queries.is_empty() {
            page.heading("Buffers for each call of the statements that pay for dead rows");
            page.table(&queries);
        }
        if views.iter().any(|view| view.table.totals.count > 0) {
            page.heading("Their vacuums, and where the time went");
            page.table(&summary::work_table(views));
        }
    }
    page.section(if views.len() == 1 { "The table" } else { "Each table" });
    page.append(details);
    if detailed < views.len() {
        let rest = counted((views.len() - detailed) as u64, "more table");
        page.aside(&format!("Not shown: {rest}. --format csv has a line for each."));
    }
}

fn table(page: &mut Document, charts: RunCharts<'_>, view: &TableView<'_>, rank: usize) {
    let (name, table) = (view.name.as_str(), view.table);
    page.facts(&[view.facts(), view.sampling().into_iter().collect()].concat());
    let mut drawn =
        vec![(rank > 0 || !leads(view)).then(|| charts.dead_tuples(name, table)), Some(charts.size(name, table))];
    if rank < FULL_TABLES {
        let queue = charts.queue_walk(name, table);
        drawn.extend([Some(charts.all_visible(name, table)), Some(charts.table_xid_age(name, table)), queue]);
    }
    page.charts(drawn.into_iter().flatten());
    if rank < FULL_TABLES && !view.vacuums.is_empty() {
        page.heading(if view.table.totals.count > LISTED_VACUUMS as u64 { "Its last vacuums" } else { "Its vacuums" });
        page.table(&view.vacuum_table(LISTED_VACUUMS));
    }
}

fn settings(page: &mut Document, scenario: &Scenario) {
    let mut rows = Table::new([("set for", Left), ("name", Left), ("value", Right)]);
    let tables = scenario.tables.iter().map(|table| (table.name.as_str(), &table.options));
    for (owner, parameters) in [("the server", &scenario.settings)].into_iter().chain(tables) {
        for (name, value) in parameters {
            rows.row([owner, name, &value.to_string()]);
        }
    }
    page.section("Settings");
    page.table(&rows);
    let which = if rows.is_empty() { "Every setting" } else { "Every other setting" };
    page.aside(&format!("{which} starts at the default of PostgreSQL {}.", scenario.postgres));
}

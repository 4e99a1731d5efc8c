//! What is shown of the chosen table: its charts, the server's, and what its statements pay.

use std::collections::BTreeSet;

use serde::Serialize;
use vacsim::report::{StatementCost, TableReport};
use vacsim_advisor::{Evaluation, Names};
use vacsim_render::charts::catalogue::{Graph, Side, Subject};
use vacsim_watch::Past;

use super::past::{Looking, Review};
use super::tables::ByName;
use crate::shown::Shown;

#[derive(Serialize)]
pub(crate) struct Detail {
    /// Its rows at the start, and at the end with the changes.
    rows: [u64; 2],
    table_charts: Vec<Graph>,
    server_charts: Vec<Graph>,
    /// The worst trouble shows only in a chart of the server.
    server_leads: bool,
    statements: Vec<Statement>,
    /// For each side, the mean share of its rows that an index-only scan fetches from the heap. Empty without indexes.
    heap_fetch_shares: Vec<f64>,
    /// What was forecast for it before, if a watch has.
    review: Option<Review>,
}

#[derive(Serialize)]
struct Statement {
    what: String,
    /// None for a side that does not run it.
    sides: Vec<Option<StatementCost>>,
}

/// Of the table at a position in the scenario. `ahead` chooses among the lengths of earlier forecasts.
pub(crate) fn detail(shown: &Shown, position: usize, past: Option<&Past>, ahead: usize) -> Detail {
    let (scenario, sides) = (shown.before.scenario(), shown.sides());
    let partitions = scenario.tables.get(position).map(|table| scenario.partitions_of(&table.name));
    let sources: BTreeSet<_> = partitions.into_iter().flatten().chain([position]).collect();
    let is_ours = |table: &TableReport| sources.contains(&table.source);
    let is_heap = |table: &TableReport| is_ours(table) && !table.is_toast;

    // The order follows the findings of the server as it is, so that charts stay in their places at a change.
    let findings = &shown.before.outcome().findings;
    let troubles: Vec<_> = findings.iter().filter_map(|finding| Subject::of_finding(finding.kind)).collect();
    let by_trouble = |mut subjects: [Subject; 5]| {
        subjects.sort_by_key(|subject| troubles.iter().position(|it| it == subject).unwrap_or(usize::MAX));
        subjects
    };
    let of_family = by_trouble(Subject::OF_TABLES).map(|subject| match subject {
        Subject::Size | Subject::XidAge => graph(&sides, subject, Some(&is_ours)),
        _ => graph(&sides, subject, Some(&is_heap)),
    });
    let (mut table_charts, mut server_charts) =
        (Vec::from(of_family), Vec::from(by_trouble(Subject::OF_SERVER).map(|subject| graph(&sides, subject, None))));
    let looking = past.map(|past| Looking::new(past, scenario, ahead));
    if let Some(looking) = &looking {
        table_charts.iter_mut().for_each(|graph| looking.add_to(graph, Some(&sources)));
        server_charts.iter_mut().for_each(|graph| looking.add_to(graph, None));
    }
    table_charts.splice(..0, blamed_parts(&sides, &is_ours));
    [&mut table_charts, &mut server_charts].into_iter().for_each(|charts| charts.retain(|graph| graph.top() > 0.0));

    let rows_at_end = tables(&shown.after, &is_heap).map(|table| table.true_live_tuples).sum();
    Detail {
        rows: [sources.iter().filter_map(|at| scenario.tables.get(*at)).map(|table| table.rows).sum(), rows_at_end],
        table_charts,
        server_charts,
        server_leads: troubles.first().is_some_and(|subject| !Subject::OF_TABLES.contains(subject)),
        statements: statements(&sides, &is_heap),
        heap_fetch_shares: sides.iter().filter_map(|side| heap_fetch_share(side, &is_heap)).collect(),
        review: looking.and_then(|looking| looking.review(&sources)),
    }
}

type Choice<'a> = &'a dyn Fn(&TableReport) -> bool;

fn tables<'a>(side: &'a Evaluation, is_chosen: Choice<'_>) -> impl Iterator<Item = &'a TableReport> {
    side.outcome().report.tables.iter().filter(move |table| is_chosen(table))
}

/// Of some tables, or of the whole server.
fn graph<'a>(sides: &[&'a Evaluation], subject: Subject, choice: Option<Choice<'_>>) -> Graph {
    let side = |run: &&'a Evaluation| {
        let server = Side::new(&run.outcome().label, &run.outcome().report, Some(run.scenario()));
        match choice {
            Some(is_chosen) => server.of_tables(tables(run, is_chosen)),
            None => server,
        }
    };
    subject.graph(&sides.iter().map(side).collect::<Vec<_>>())
}

/// A finding gives the figures of one partition or TOAST table, which the family's sum would hide.
fn blamed_parts(sides: &[&Evaluation], is_ours: Choice<'_>) -> Vec<Graph> {
    let mut graphs: Vec<Graph> = Vec::new();
    for side in sides {
        let (outcome, known) = (side.outcome(), ByName::of(&side.outcome().report));
        for finding in &outcome.findings {
            let worst = known.of_finding(finding).next().filter(|table| is_ours(table));
            let subject = Subject::of_finding(finding.kind).filter(|subject| Subject::OF_TABLES.contains(subject));
            let Some((worst, subject)) = worst.zip(subject) else { continue };
            let is_summed = |table: &TableReport| is_ours(table) && (subject != Subject::DeadTuples || !table.is_toast);
            if worst.is_toast || tables(side, &is_summed).count() > 1 {
                let mut graph =
                    graph(sides, subject, Some(&|it| (&it.database, &it.table) == (&worst.database, &worst.table)));
                graph.title =
                    format!("{}: {}", graph.title, Names::of(&outcome.report).short(&worst.database, &worst.table));
                let is_new = graphs.iter().all(|known| known.title != graph.title);
                graphs.extend(is_new.then_some(graph));
            }
        }
    }
    graphs
}

/// Of a statement that reaches several partitions, the dearest counts.
fn statements(sides: &[&Evaluation], is_chosen: Choice<'_>) -> Vec<Statement> {
    let mut all: Vec<Statement> = Vec::new();
    for (at, side) in sides.iter().enumerate() {
        for cost in tables(side, is_chosen).flat_map(|table| &table.statements) {
            let is_same = |other: &StatementCost| (other.workload, other.position) == (cost.workload, cost.position);
            let row = all.iter().position(|row| row.sides.iter().flatten().any(is_same)).unwrap_or_else(|| {
                all.push(Statement { what: cost.what.clone(), sides: vec![None; sides.len()] });
                all.len() - 1
            });
            if all[row].sides[at].as_ref().is_none_or(|known| known.buffers_peak < cost.buffers_peak) {
                all[row].sides[at] = Some(cost.clone());
            }
        }
    }
    all
}

fn heap_fetch_share(side: &Evaluation, is_chosen: Choice<'_>) -> Option<f64> {
    let indexed = tables(side, is_chosen).filter(|table| !table.indexes.is_empty());
    let parts = indexed.map(|table| (table.heap_fetch_share_mean, table.heap_pages as f64));
    let (fetched, all) =
        parts.fold((0.0, 0.0), |(fetched, all), (share, pages)| (fetched + share * pages, all + pages));
    (all > 0.0).then(|| fetched / all)
}

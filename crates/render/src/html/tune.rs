//! The page of tuning's advice.

use vacsim_advisor::Tuning;

use super::document::Document;
use super::{Page, compare};
use crate::charts::axis::figure;
use crate::human::{counted, number};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Cell, Table, Tone};

/// Advice: what is wrong, what to change, and the evidence that it works. `source` names the scenario.
pub fn tune(tuning: &Tuning, source: &str) -> Page {
    let mut page = Document::default();
    page.section("Findings");
    verdict(&mut page, tuning);
    let before = tuning.comparison.variants.first().map_or(&[][..], |outcome| &outcome.findings);
    before.iter().for_each(|finding| page.finding(finding, None));
    if !tuning.changes.is_empty() {
        page.section("Changes");
        page.table(&changes(tuning));
        page.script("To make them", &tuning.sql);
        page.script("To take them back", &tuning.undo);
    }
    page.section("Goals");
    page.table(&goals(tuning));
    if !tuning.confirmations.is_empty() {
        page.heading("Tried on runs that the search did not see");
        page.table(&confirmations(tuning));
    }
    if !tuning.changes.is_empty() {
        page.section("Before and after");
        compare::body(&mut page, &tuning.comparison);
    }
    page.notes(&[tuning.notes.clone(), compare::notes(&tuning.comparison)].concat());
    let runs = counted(tuning.runs as u64, "simulation");
    page.finish("Autovacuum advice", source, &format!("{}; {runs}", compare::conditions(&tuning.comparison)))
}

fn verdict(page: &mut Document, tuning: &Tuning) {
    let changes = counted(tuning.changes.len() as u64, "change");
    let (tone, title) = match (tuning.met, tuning.changes.is_empty()) {
        (true, true) => (Tone::Good, "Every goal is met as things are".to_owned()),
        (true, false) => (Tone::Good, format!("Every goal is met with {changes}")),
        (false, true) => (Tone::Bad, "The goals are not met, and no setting helps".to_owned()),
        (false, false) => (Tone::Bad, format!("Not every goal is met, even with {changes}")),
    };
    let restarts: Vec<_> = tuning.changes.iter().filter(|c| c.needs_restart).map(|c| c.name.as_str()).collect();
    let restart = (!tuning.changes.is_empty()).then(|| match restarts[..] {
        [] => "No restart is needed.".to_owned(),
        _ => format!("A restart is needed for {}.", restarts.join(", ")),
    });
    page.verdict(tone, &title, &tuning.binds.iter().cloned().chain(restart).collect::<Vec<_>>());
}

fn changes(tuning: &Tuning) -> Table {
    let mut rows = Table::new([("set for", Left), ("name", Left), ("from", Right), ("to", Right), ("why", Left)]);
    for change in &tuning.changes {
        rows.row([
            change.table.as_deref().unwrap_or("the server"),
            &change.name,
            &change.from,
            &change.to,
            &change.reason,
        ]);
    }
    rows
}

fn goals(tuning: &Tuning) -> Table {
    let mut rows = Table::new([
        ("goal", Left),
        ("hardest for", Left),
        ("limit", Right),
        ("before", Right),
        ("after", Right),
        ("", Left),
    ]);
    for goal in &tuning.goals {
        let figures = [goal.limit, goal.before, goal.after].map(|value| figure(value, goal.unit).into());
        let names = [goal.name.as_str(), goal.table.as_deref().unwrap_or("the server")].map(Cell::from);
        rows.row(names.into_iter().chain(figures).chain([met(goal.met)]));
    }
    rows
}

fn confirmations(tuning: &Tuning) -> Table {
    let mut rows = Table::new([("seed", Right), ("load", Right), ("goals", Left), ("", Left)]);
    for run in &tuning.confirmations {
        rows.row([
            run.seed.to_string().into(),
            format!("{}x", number(run.load)).into(),
            met(run.met),
            run.misses.join(" ").into(),
        ]);
    }
    rows
}

fn met(met: bool) -> Cell {
    if met { Cell::toned(Tone::Good, "met") } else { Cell::toned(Tone::Bad, "missed") }
}

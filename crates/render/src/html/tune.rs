//! The page of tuning's advice.

use vacsim_advisor::Tuning;

use super::compare;
use super::document::Document;
use super::page::Page;
use crate::advice::tune::{conditions, confirmations, goals, notes, schedules, scripts, verdict};
use crate::terminal::Align::{Left, Right};
use crate::terminal::Table;

/// Advice: what is wrong, what to change, and the evidence that it works. `source` names the scenario.
pub fn tune(tuning: &Tuning, source: &str) -> Page {
    let mut page = Document::default();
    page.section("Findings");
    let (tone, title, sentences) = verdict(tuning);
    page.verdict(tone, &title, &sentences);
    // Beside the advice, a finding's own remedy would read as a second one. It stands under "before" instead.
    if tuning.changes.is_empty() {
        let before = tuning.comparison.variants.first().map_or(&[][..], |outcome| &outcome.findings);
        before
            .iter()
            .filter(|it| tuning.still_found.contains(&it.kind))
            .for_each(|finding| page.finding(finding, None));
    } else {
        page.section("Changes");
        page.table(&changes(tuning));
        scripts(tuning).iter().for_each(|(title, script)| page.script(title, script));
    }
    schedules(tuning).iter().for_each(|(title, lines)| page.script(title, lines));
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
    page.notes(&notes(tuning));
    page.finish("Autovacuum advice", source, &conditions(tuning))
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

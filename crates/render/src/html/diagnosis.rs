//! A server's present state.

use vacsim_advisor::FindingKind;
use vacsim_diagnose::Diagnosis;

use super::document::Document;
use super::page::Page;
use crate::summary::{present, watched};

/// The findings, the runbook, the state, and what could not be seen.
pub fn diagnosis(diagnosis: &Diagnosis) -> Page {
    let mut page = Document::default();
    page.section("Findings");
    if let Some((tone, title, sentence)) = present::verdict(diagnosis) {
        page.verdict(tone, title, &[sentence]);
    }
    for mut finding in diagnosis.findings.iter().cloned() {
        // The runbook has the same statements, with their reasons.
        if finding.kind == FindingKind::Wraparound && !diagnosis.runbook.is_empty() {
            finding.sql.clear();
        }
        page.finding(&finding, None);
    }
    page.facts(&present::facts(diagnosis));
    if !diagnosis.runbook.is_empty() {
        page.section("Runbook");
    }
    for (number, step) in (1..).zip(&diagnosis.runbook) {
        let title = format!("{number}. {}", present::step(step));
        if step.sql.is_empty() { page.heading(&title) } else { page.script(&title, &step.sql.join("\n")) }
    }
    if let Some(why) = &diagnosis.explanation {
        page.section("Why this table");
        page.facts(&present::explanation(why));
    }
    for (title, list) in diagnosis.watched.iter().flat_map(watched::lists).filter(|(_, list)| !list.is_empty()) {
        page.section(title);
        page.list(&list);
    }
    let tables = present::tables(&diagnosis.tables);
    let key = present::table_key(&tables);
    for (title, table) in [
        ("Databases", present::databases(diagnosis, usize::MAX)),
        ("Holders of the horizon", present::holders(diagnosis, usize::MAX)),
        ("Vacuums under way", present::running(diagnosis)),
        ("Tables", tables),
    ] {
        if !table.is_empty() {
            page.section(title);
            page.table(&table);
        }
    }
    if !key.is_empty() {
        page.aside(&key);
    }
    if !diagnosis.unread.is_empty() {
        page.section("Not read");
        page.list(&present::unread(diagnosis));
    }
    if !diagnosis.unseen.is_empty() {
        page.section("Not seen");
        page.list(&diagnosis.unseen);
    }
    if let Some(query) = &diagnosis.next_query {
        page.section("To learn more");
        if present::is_in_a_finding(diagnosis, &query.sql) {
            page.list(&[format!("Give vacsim diagnose the result of the first query above too. {}", query.why)]);
        } else {
            page.script(&format!("Give vacsim diagnose the result of this query too. {}", query.why), &query.sql);
        }
    }
    page.notes(&diagnosis.notes);
    page.finish("Diagnosis", diagnosis.server.as_deref().unwrap_or("Present state"), &present::headline(diagnosis))
}
